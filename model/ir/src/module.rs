//! A module, with its names resolved and its constant expressions folded.

use rustc_hash::FxHashMap;
use wavecheck_core::source::Span;

use crate::bits::{Bits, Fixed};
use crate::integer::Sign;
use crate::{AddressSpace, Flags, Leaf, Operation, Scalar, Type, float};

#[derive(Clone, Debug, Default)]
pub struct Module {
    /// A [`Scalar::Address`] into a global variable, or of a function, has its index here.
    pub symbols: Vec<Symbol>,
    /// The tuples of metadata, by their numbers.
    pub metadata: FxHashMap<u32, Vec<Member>>,
}

/// What a tuple of metadata holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Member {
    Node(u32),
    Number(u64),
    Other,
}

/// The metadata by which an access says what it does not alias. Each is the number of a tuple.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct AliasTags {
    pub tbaa: Option<u32>,
    pub scopes: Option<u32>,
    pub noalias: Option<u32>,
}

#[derive(Clone, Debug)]
pub struct Symbol {
    pub name: String,
    pub definition: Definition,
}

#[derive(Clone, Debug)]
pub enum Definition {
    Variable(Variable),
    Function(Box<Function>),
    /// A function that another module defines.
    External,
    /// It uses something that is not modelled, which this names.
    Unsupported {
        what: String,
        is_function: bool,
    },
}

#[derive(Clone, Debug)]
pub struct Variable {
    pub space: AddressSpace,
    pub bytes: u64,
    pub align: u64,
    pub is_constant: bool,
    pub initial: Initial,
}

#[derive(Clone, Debug)]
pub enum Initial {
    /// Another module or the host gives it.
    External,
    Undefined,
    /// Each by its offset, in order. What lies between them is zero.
    Values(Vec<(u64, Leaf, Scalar)>),
}

impl Module {
    /// Those that can be interpreted, each with the index of its symbol.
    pub fn functions(&self) -> impl Iterator<Item = (u32, &Function)> {
        (0..self.symbols.len() as u32).filter_map(|index| Some((index, self.function(index)?)))
    }

    pub fn function(&self, symbol: u32) -> Option<&Function> {
        match &self.symbols.get(symbol as usize)?.definition {
            Definition::Function(function) => Some(function),
            _ => None,
        }
    }

    pub fn variable(&self, symbol: u32) -> Option<&Variable> {
        match &self.symbols.get(symbol as usize)?.definition {
            Definition::Variable(variable) => Some(variable),
            _ => None,
        }
    }

    pub fn symbol_named(&self, name: &str) -> Option<u32> {
        self.symbols.iter().position(|symbol| symbol.name == name).map(|index| index as u32)
    }
}

#[derive(Clone, Debug)]
pub struct Function {
    /// As the text spells it. Empty for C's.
    pub convention: String,
    /// Whether only this module can call it.
    pub is_local: bool,
    pub parameters: Vec<Parameter>,
    pub result: Type,
    pub result_attributes: ValueAttributes,
    /// A word with what is in its brackets, or a quoted key with its value.
    pub attributes: Vec<(String, String)>,
    pub required_group: Option<[u32; 3]>,
    /// The entry is first.
    pub blocks: Vec<Block>,
    /// How many leaves all its values have.
    pub slots: usize,
    /// The pointers that it defines or uses, by their names with `%` or, if they are constants, by their text.
    pub pointers: FxHashMap<String, Source>,
    /// Its `define` line.
    pub span: Span,
}

impl Function {
    pub fn attribute(&self, key: &str) -> Option<&str> {
        self.attributes.iter().rfind(|it| it.0 == key).map(|it| it.1.as_str())
    }

    pub fn instructions(&self) -> impl Iterator<Item = &Instruction> {
        self.blocks.iter().flat_map(|block| &block.instructions)
    }

    /// For each block.
    pub fn successors(&self) -> Vec<Vec<usize>> {
        self.blocks.iter().map(|block| block.terminator.exit.successors()).collect()
    }

    /// Those of its instructions, phis and terminators.
    pub fn operands(&self) -> impl Iterator<Item = &Operand> {
        self.blocks.iter().flat_map(|block| {
            let incoming = block.phis.iter().flat_map(|phi| phi.incoming.iter().map(|it| &it.1));
            block
                .instructions
                .iter()
                .flat_map(|it| &it.operands)
                .chain(incoming)
                .chain(&block.terminator.operand)
        })
    }

    pub fn uses(&self, slot: usize) -> bool {
        self.operands().any(|operand| operand.source == Source::Slot(slot))
    }
}

#[derive(Clone, Debug)]
pub struct Parameter {
    pub name: String,
    pub ty: Type,
    pub slot: usize,
    pub attributes: ValueAttributes,
}

/// The attributes of a parameter or a result, and the metadata of a load that says the same.
#[derive(Clone, Debug, Default)]
pub struct ValueAttributes {
    pub is_inreg: bool,
    pub extension: Option<Extension>,
    /// The type that the pointer's own copy has.
    pub by_value: Option<Type>,
    pub by_reference: Option<Type>,
    pub align: Option<u64>,
    pub is_noundef: bool,
    pub is_nonnull: bool,
    pub is_noalias: bool,
    /// It is poison outside all of these, if there are any. Each leaves out its end, and may wrap.
    pub ranges: Vec<(u128, u128)>,
    /// It is poison in these classes of `llvm.is.fpclass`.
    pub excluded_classes: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extension {
    Zero,
    Sign,
}

#[derive(Clone, Debug)]
pub struct Block {
    pub phis: Vec<Phi>,
    pub instructions: Vec<Instruction>,
    pub terminator: Terminator,
}

#[derive(Clone, Debug)]
pub struct Phi {
    pub slot: usize,
    pub flags: Flags,
    /// By the block that it comes from.
    pub incoming: Vec<(usize, Operand)>,
}

#[derive(Clone, Debug)]
pub struct Instruction {
    pub operation: Operation,
    pub operands: Vec<Operand>,
    pub ty: Type,
    /// That of its first leaf.
    pub slot: usize,
    pub flags: Flags,
    /// The error that `!fpmath` allows, in units in the last place.
    pub ulps: u32,
    pub attributes: Option<Box<ValueAttributes>>,
    pub tags: AliasTags,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Terminator {
    pub exit: Exit,
    /// What it switches on, or returns.
    pub operand: Option<Operand>,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum Exit {
    /// A branch is a switch with one case or none.
    Switch {
        cases: Vec<(u128, usize)>,
        default: usize,
    },
    Return,
    Unreachable,
}

impl Exit {
    pub fn successors(&self) -> Vec<usize> {
        match self {
            Exit::Switch { cases, default } => cases.iter().map(|case| case.1).chain([*default]).collect(),
            Exit::Return | Exit::Unreachable => Vec::new(),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Operand {
    pub ty: Type,
    /// The first leaf of `ty`, and how many it has.
    pub leaf: Leaf,
    pub count: usize,
    pub source: Source,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Source {
    Slot(usize),
    Constant(Vec<Scalar>),
}

impl Operand {
    pub fn new(ty: Type, source: Source) -> Operand {
        Operand { leaf: ty.first_leaf(), count: ty.leaf_count(), ty, source }
    }

    /// Empty unless it is a constant.
    pub fn constants(&self) -> &[Scalar] {
        if let Source::Constant(leaves) = &self.source { leaves } else { &[] }
    }
}

impl Initial {
    pub fn values(&self) -> &[(u64, Leaf, Scalar)] {
        if let Initial::Values(values) = self { values } else { &[] }
    }
}

impl ValueAttributes {
    /// Whether an integer or a pointer is poison by them.
    pub fn are_broken_by<B: Bits>(&self, leaf: Leaf, bits: B) -> B::Truth {
        let is_outside = |&(start, end): &(u128, u128)| {
            !bits.minus(bits.like(start)).less(Sign::Unsigned, bits.like(end.wrapping_sub(start)))
        };
        match leaf {
            Leaf::Integer(_) => {
                self.ranges.iter().map(is_outside).reduce(|a, b| a & b).unwrap_or(false.into())
            }
            Leaf::Pointer(_) => {
                let misalignment = bits & bits.like(u128::from(self.align.unwrap_or(1).max(1)) - 1);
                bits.is(0) & self.is_nonnull.into() | !misalignment.is(0)
            }
            Leaf::Float(_) => false.into(),
        }
    }

    /// A value that has passed them.
    pub fn applied(&self, leaf: Leaf, value: Scalar) -> Scalar {
        let is_broken = match (leaf, value) {
            (Leaf::Float(format), _) => {
                value != Scalar::Unknown && float::classes(format, value) & self.excluded_classes != 0
            }
            (_, Scalar::Exact(bits)) => self.are_broken_by(leaf, Fixed::constant(leaf.width(), bits)),
            _ => false,
        };
        if is_broken { Scalar::Poison } else { value }
    }
}
