//! The instructions that are neither phis nor terminators.

use wavecheck_ir::float::{FloatOp, FloatPredicate};
use wavecheck_ir::integer::Predicate;
use wavecheck_ir::{
    AddressSpace, Elementwise, Flags, Instruction, Leaf, Operand, Operation, Scalar, Source, Transfer, Type,
    intrinsic,
};

use super::body::Names;
use super::constants::Step;
use super::lexer::skip;
use super::{Parsed, Reader};

/// An operation, its operands and the type of its result.
pub(super) type Parts = (Operation, Vec<Operand>, Type);

const BOOLEAN: Leaf = Leaf::Integer(1);
const ORDERINGS: [&str; 6] = ["unordered", "monotonic", "acquire", "release", "acq_rel", "seq_cst"];

/// Whether a statement can start with this word.
pub(super) fn is_opcode(word: &str) -> bool {
    const OTHERS: &str = "ret br switch unreachable phi call tail musttail notail fneg freeze icmp fcmp select bitcast \
        getelementptr extractelement insertelement shufflevector extractvalue insertvalue alloca load store fence cmpxchg atomicrmw";
    OTHERS.split(' ').any(|it| it == word) || intrinsic::instruction(word).is_some()
}

fn constant(width: u32, bits: u64) -> Operand {
    Operand::new(Type::Leaf(Leaf::Integer(width)), Source::Constant(vec![Scalar::from(bits)]))
}

impl<'a> Reader<'a, '_> {
    /// It has no slot yet. `first` is the first token of its statement.
    pub(super) fn instruction(&mut self, names: &mut Names<'a>, first: &'a str) -> Parsed<Instruction> {
        let _ = ["tail", "musttail", "notail"].iter().any(|it| self.tokens.eat(it));
        let (opcode, flags) = (self.tokens.take(), self.flags());
        let ((mut operation, operands, ty), of_call) = match opcode {
            "call" => self.call(names, first)?,
            _ => (self.parts(names, opcode)?, None),
        };
        if self.tokens.eat("syncscope") {
            skip(&mut self.tokens);
        }
        while ORDERINGS.iter().any(|it| self.tokens.eat(it)) {}
        let (span, suffix) = (self.tokens.since(first), self.suffix()?);
        if let Operation::Access { align, .. } | Operation::Allocate { align, .. } = &mut operation {
            *align = suffix.align.unwrap_or(*align);
        }
        let (flags, attributes) = (flags | suffix.flags, suffix.result.or(of_call).map(Box::new));
        Ok(Instruction {
            operation,
            operands,
            ty,
            slot: 0,
            flags,
            ulps: suffix.ulps,
            attributes,
            tags: suffix.tags,
            span,
        })
    }

    /// At least `N`, each with its type.
    fn operands<const N: usize>(&mut self, names: &mut Names<'a>) -> Parsed<Vec<Operand>> {
        let mut operands = vec![self.typed_value(names)?];
        while operands.len() < N {
            self.tokens.expect(",")?;
            operands.push(self.typed_value(names)?);
        }
        Ok(operands)
    }

    /// Two with one type before them.
    fn pair(&mut self, names: &mut Names<'a>) -> Parsed<Vec<Operand>> {
        let first = self.typed_value(names)?;
        self.tokens.expect(",")?;
        let second = self.value(names, &first.ty)?;
        Ok(vec![first, second])
    }

    fn parts(&mut self, names: &mut Names<'a>, opcode: &str) -> Parsed<Parts> {
        let typed = |operation, operands: Vec<Operand>, ty: fn(&[Operand]) -> Type| {
            let ty = ty(&operands);
            (operation, operands, ty)
        };
        let (of_first, of_second) = (|it: &[Operand]| it[0].ty.clone(), |it: &[Operand]| it[1].ty.clone());
        let (map, truths) = (Operation::Elementwise, |it: &[Operand]| it[0].ty.with_leaf(BOOLEAN));
        Ok(match (opcode, intrinsic::instruction(opcode)) {
            ("bitcast", function) | (_, function @ Some(Elementwise::Cast(_))) => {
                let operands = self.operands::<1>(names)?;
                self.tokens.expect("to")?;
                (function.map_or(Operation::Bitcast, map), operands, self.value_type()?)
            }
            (_, Some(function)) => typed(map(function), self.pair(names)?, of_first),
            ("fneg", _) => typed(map(Elementwise::Float(FloatOp::Neg)), self.operands::<1>(names)?, of_first),
            ("freeze", _) => typed(map(Elementwise::Freeze), self.operands::<1>(names)?, of_first),
            ("select", _) => typed(map(Elementwise::Select), self.operands::<3>(names)?, of_second),
            ("icmp", _) => {
                let named = |word| Predicate::nth(Predicate::NAMES.iter().position(|it| *it == word)?);
                typed(
                    map(Elementwise::Compare(self.tokens.read("a predicate", named)?)),
                    self.pair(names)?,
                    truths,
                )
            }
            ("fcmp", _) => {
                let number = self
                    .tokens
                    .read("a predicate", |word| FloatPredicate::NAMES.iter().position(|it| *it == word))?;
                typed(
                    map(Elementwise::CompareFloats(FloatPredicate(number as u8))),
                    self.pair(names)?,
                    truths,
                )
            }
            ("extractelement", _) => {
                typed(Operation::ExtractElement, self.operands::<2>(names)?, |it| Type::Leaf(it[0].leaf))
            }
            ("insertelement", _) => typed(Operation::InsertElement, self.operands::<3>(names)?, of_first),
            ("shufflevector", _) => {
                typed(Operation::Shuffle, self.operands::<3>(names)?, |it| it[2].ty.with_leaf(it[0].leaf))
            }
            ("extractvalue", _) => {
                let operands = self.operands::<1>(names)?;
                let (ty, first) = self.member(&operands[0].ty)?;
                (Operation::ExtractValue(first), operands, ty)
            }
            ("insertvalue", _) => {
                let operands = self.operands::<2>(names)?;
                typed(Operation::InsertValue(self.member(&operands[0].ty)?.1), operands, of_first)
            }
            ("getelementptr", _) => self.offset(names)?,
            ("fence", _) => (self.fence(), Vec::new(), Type::void()),
            _ => self.memory_parts(names, opcode)?,
        })
    }

    /// It only looks ahead.
    fn fence(&self) -> Operation {
        let mut tokens = self.tokens.clone();
        let scope = if tokens.eat("syncscope") { [(); 3].map(|()| tokens.take())[1] } else { "\"\"" };
        let (ordering, mut is_relaxed) = (tokens.take(), false);
        while tokens.eat(",") {
            is_relaxed |= [(); 2].map(|()| tokens.take())[0] == "!mmra";
        }
        match matches!(scope, "\"\"" | "\"agent\"" | "\"workgroup\"") && !is_relaxed {
            true => Operation::Fence { releases: ordering != "acquire", acquires: ordering != "release" },
            false => Operation::Nothing,
        }
    }

    fn memory_parts(&mut self, names: &mut Names<'a>, opcode: &str) -> Parsed<Parts> {
        let access = |transfer, align| Operation::Access { transfer, align };
        Ok(match opcode {
            "alloca" => {
                let element = self.ty()?;
                let count = if self.has_more_operands() { self.typed_value(names)? } else { constant(32, 1) };
                let mut rest = self.tokens.clone();
                let _ = rest.eat(",") && rest.eat("align") && !rest.take().is_empty() && rest.eat(",");
                if (Reader { tokens: rest, ..*self }).address_space()? != AddressSpace::Private {
                    return self.lacks("an `alloca` outside address space 5");
                }
                (
                    Operation::Allocate { align: element.align(), element },
                    vec![count],
                    Type::Leaf(Leaf::Pointer(AddressSpace::Private)),
                )
            }
            "load" => {
                let ty = self.value_type()?;
                self.tokens.expect(",")?;
                (access(Transfer::Load, ty.align()), self.operands::<1>(names)?, ty)
            }
            "store" => {
                let mut operands = self.operands::<2>(names)?;
                operands.reverse();
                (access(Transfer::Store, operands[1].ty.align()), operands, Type::void())
            }
            "cmpxchg" => {
                let operands = self.operands::<3>(names)?;
                let ty = Type::Struct {
                    members: [operands[1].ty.clone(), Type::Leaf(BOOLEAN)].into(),
                    is_packed: false,
                };
                (access(Transfer::CompareExchange, operands[1].ty.store_bytes()), operands, ty)
            }
            "atomicrmw" => {
                let update = self.tokens.read("an atomic operation", intrinsic::update)?;
                let operands = self.operands::<2>(names)?;
                let ty = operands[1].ty.clone();
                (access(Transfer::Update(update), ty.store_bytes()), operands, ty)
            }
            _ => return self.lacks(format!("the instruction `{opcode}`")),
        })
    }

    /// The member that the next indices lead to, and how many leaves come before it.
    fn member(&mut self, aggregate: &Type) -> Parsed<(Type, usize)> {
        let (mut ty, mut first) = (aggregate.clone(), 0);
        while self.has_more_operands() {
            let (member, before) = self.tokens.read("an index", |it| ty.member(it.parse().ok()?))?;
            (ty, first) = (member, first + before);
        }
        Ok((ty, first))
    }

    fn offset(&mut self, names: &mut Names<'a>) -> Parsed<Parts> {
        let (element, mut operands) = (self.ty()?, Vec::new());
        while operands.is_empty() && self.tokens.expect(",").map(|()| true)? || self.has_more_operands() {
            operands.push(self.typed_value(names)?);
        }
        let ty = operands
            .iter()
            .find(|it| matches!(it.ty, Type::Vector(..)))
            .unwrap_or(&operands[0])
            .ty
            .with_leaf(operands[0].leaf);
        let steps = self.steps(element, operands[1..].iter().map(|it| it.constants().first().copied()))?;
        let stride = |(step, index): (Step, &mut Operand)| match step {
            Step::Stride(stride) => stride,
            Step::Member(offset) => (*index = constant(64, offset), 1).1,
        };
        Ok((
            Operation::Offset { strides: steps.into_iter().zip(&mut operands[1..]).map(stride).collect() },
            operands,
            ty,
        ))
    }
}

/// An instruction that only holds a value to what its attributes promise.
pub(super) fn promise(
    operand: Operand,
    slot: usize,
    attributes: wavecheck_ir::ValueAttributes,
    span: wavecheck_core::source::Span,
) -> Instruction {
    let (operation, attributes) = (Operation::Elementwise(Elementwise::Copy), Some(Box::new(attributes)));
    Instruction {
        operation,
        ty: operand.ty.clone(),
        operands: vec![operand],
        slot,
        flags: Flags::empty(),
        ulps: 0,
        tags: Default::default(),
        attributes,
        span,
    }
}
