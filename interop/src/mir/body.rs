//! The blocks, instructions and operands of a machine function.

use std::ops::Range;

use smallvec::SmallVec;

use super::opcode::{Role, TERMINATOR_SUFFIX};
use super::register::{Bytes, Physical, RegisterClass, Tuple};

/// Every text in it is a slice of the file, so `Span::of` gives its place.
#[derive(Clone, Debug, Default)]
pub struct Body<'a> {
    pub blocks: Vec<Block<'a>>,
    pub insts: Vec<Inst<'a>>,
    pub(super) operands: Vec<Operand<'a>>,
    /// The class of each virtual register that has one, by number.
    pub(super) classes: Vec<Option<&'a str>>,
    /// The virtual registers that go by a name. They have the last numbers.
    pub(super) named: Vec<&'a str>,
}

impl<'a> Body<'a> {
    /// Results first, as they are printed.
    pub fn operands(&self, inst: &Inst<'a>) -> &[Operand<'a>] {
        &self.operands[self.operand_indices(inst)]
    }

    /// Where the operands of `inst` are among those of the whole body.
    pub(super) fn operand_indices(&self, inst: &Inst<'a>) -> Range<usize> {
        inst.operands.start as usize..inst.operands.end as usize
    }

    /// The register operands of `inst`.
    pub fn registers(&self, inst: &Inst<'a>) -> impl Iterator<Item = RegisterOperand> + Clone {
        self.operands(inst).iter().filter_map(Operand::register)
    }

    /// The position of the block that has the instruction with this index.
    pub(super) fn block_of(&self, inst: usize) -> usize {
        self.blocks.partition_point(|block| block.insts.end <= inst)
    }

    pub fn class(&self, virtual_register: u32) -> Option<&'a str> {
        *self.classes.get(virtual_register as usize)?
    }

    /// Such as `%7`.
    pub(super) fn virtual_name(&self, number: u32) -> String {
        match (number as usize + self.named.len())
            .checked_sub(self.classes.len())
            .and_then(|at| self.named.get(at))
        {
            Some(name) => format!("%{name}"),
            None => format!("%{number}"),
        }
    }

    /// The bytes that an operand names, in its virtual register or in its file of general registers.
    pub(super) fn bytes(&self, operand: &Operand) -> Option<Bytes> {
        match operand.register()?.register {
            Register::Virtual { number, part } => {
                let whole = Bytes { offset: 0, len: RegisterClass::parse(self.class(number)?)?.bytes };
                Some(part.unwrap_or(whole)).filter(|&part| whole.contains(part))
            }
            Register::Physical(physical) => physical.tuple().map(|it| it.bytes),
        }
    }

    /// Where the terminators of a block start: its branches, and the changes of exec that go with them.
    pub(super) fn first_terminator(&self, block: &Block) -> usize {
        let ends_block = |inst: &&Inst| {
            matches!(inst.role, Role::Branch(_) | Role::Return) || inst.opcode.ends_with(TERMINATOR_SUFFIX)
        };
        block.insts.end - self.insts[block.insts.clone()].iter().rev().take_while(ends_block).count()
    }
}

#[derive(Clone, Debug, Default)]
pub struct Block<'a> {
    /// The `N` of `bb.N`, which need not be its position.
    pub number: u32,
    /// Its first line.
    pub label: &'a str,
    /// Its `successors:` line, if it has one.
    pub successors_line: Option<&'a str>,
    /// By position.
    pub successors: SmallVec<[usize; 2]>,
    /// Each with its text, which may end in a lane mask.
    pub live_ins: Vec<(Physical, &'a str)>,
    /// Its part of [`Body::insts`].
    pub insts: Range<usize>,
}

#[derive(Clone, Debug)]
pub struct Inst<'a> {
    /// Its line, without the space around it.
    pub text: &'a str,
    pub opcode: &'a str,
    pub role: Role,
    /// Whether it stands between the braces of the bundle that an earlier instruction heads.
    pub bundled: bool,
    pub(super) operands: Range<u32>,
}

impl<'a> Inst<'a> {
    /// What it says of the memory that it touches.
    pub(super) fn memory(&self) -> Option<&'a str> {
        self.text.split_once(" :: ").map(|(_, memory)| memory)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Operand<'a> {
    /// With its flags.
    pub text: &'a str,
    pub kind: OperandKind,
}

impl Operand<'_> {
    pub fn register(&self) -> Option<RegisterOperand> {
        match self.kind {
            OperandKind::Register(register) => Some(register),
            _ => None,
        }
    }

    /// The general physical registers that it names.
    pub(super) fn tuple(&self) -> Option<Tuple> {
        if let Register::Physical(physical) = self.register()?.register { physical.tuple() } else { None }
    }

    pub(super) fn is_exec(&self) -> bool {
        self.register().is_some_and(RegisterOperand::is_exec)
    }

    /// The same with the whole of its virtual register.
    pub(super) fn without_subregister(&self) -> Option<Self> {
        let RegisterOperand { register: Register::Virtual { number, .. }, flags } = self.register()? else {
            return None;
        };
        let register = Register::Virtual { number, part: None };
        Some(Operand { kind: OperandKind::Register(RegisterOperand { register, flags }), ..*self })
    }

    pub(super) fn has(&self, flags: Flags) -> bool {
        self.register().is_some_and(|it| it.flags.contains(flags))
    }

    pub(super) fn is_explicit(&self) -> bool {
        self.kind != OperandKind::Annotation
            && self.register().is_none_or(|it| !it.flags.contains(Flags::IMPLICIT))
    }

    /// Its value, if it is an immediate that is not negative.
    pub(super) fn number(&self) -> Option<u32> {
        self.text.parse().ok()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OperandKind {
    Register(RegisterOperand),
    Immediate,
    /// A block, by position.
    Block(u32),
    /// `%stack.N`.
    Stack(u32),
    /// `%fixed-stack.N`.
    FixedStack(u32),
    /// The registers that a call preserves, such as `csr_amdgpu`.
    RegisterMask,
    /// Something that the instruction carries and does not compute with: `debug-location !7`.
    Annotation,
    /// A symbol, metadata, a string and so on.
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RegisterOperand {
    pub register: Register,
    pub flags: Flags,
}

impl RegisterOperand {
    pub(super) fn is_exec(self) -> bool {
        matches!(self.register, Register::Physical(Physical::Exec(_)))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Register {
    /// `part` is the subregister, if one is named.
    Virtual {
        number: u32,
        part: Option<Bytes>,
    },
    Physical(Physical),
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Flags: u16 {
        /// A result, wherever it is printed.
        const DEF = 1;
        /// Printed before the `=`.
        const LEADING = 1 << 1;
        const IMPLICIT = 1 << 2;
        /// A read ignores the value. A write to a part leaves the rest undefined.
        const UNDEF = 1 << 3;
        const DEAD = 1 << 4;
        const KILLED = 1 << 5;
        const EARLY_CLOBBER = 1 << 6;
        /// A read of what the same bundle wrote.
        const INTERNAL = 1 << 7;
        const RENAMABLE = 1 << 8;
        const DEBUG = 1 << 9;
    }
}
