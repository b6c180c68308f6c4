//! What allocation must leave alone in an instruction, and which instructions it may rematerialize.

use std::hash::{Hash, Hasher};

use wavecheck_amd::machine::{Flags, Function, Inst, Operand, OperandKind, Physical, Register, Traits};

/// An instruction without the general registers that it names. Two with equal shapes do the same to their operands.
#[derive(Clone, Copy)]
pub(crate) struct Shape<'f> {
    function: &'f Function<'f>,
    inst: &'f Inst<'f>,
}

#[derive(PartialEq, Eq, Hash)]
enum OperandShape<'f> {
    General,
    /// Frame lowering moves the scratch descriptor, so a part of a stack register goes by the size of that
    /// register, its offset there, and its own size.
    StackRegister([u16; 3]),
    Immediate(i64),
    Block(u32),
    Stack(u32),
    /// By its offset, since reading MIR back renumbers it.
    FixedStack(Option<i64>),
    Metadata,
    Text(&'f str),
}

impl<'f> Shape<'f> {
    pub(crate) fn of(function: &'f Function<'f>, index: usize) -> Shape<'f> {
        Shape { function, inst: &function.body.insts[index] }
    }

    /// The opcode, and whether it could be rematerialized for all that it loads.
    fn operation(self) -> ([&'f str; 2], bool) {
        let name =
            if self.inst.is(Traits::MATRIX) { self.inst.name_without_form() } else { [self.inst.name, ""] };
        (name, self.is_pure())
    }

    fn is_pure(self) -> bool {
        let body = &self.function.body;
        self.inst.is(Traits::PURE)
            && (!body.touches_memory(self.inst) || body.loads_invariant_memory(self.inst))
    }

    /// Each explicit operand, with its position and whether it is a result. The opcode implies the others.
    fn operands(self) -> impl Iterator<Item = (usize, bool, OperandShape<'f>)> {
        let explicit =
            self.function.body.operands(self.inst).iter().enumerate().filter(|(_, it)| it.is_explicit());
        explicit.map(move |(position, operand)| (position, operand.has(Flags::DEF), self.operand(operand)))
    }

    fn operand(self, operand: &Operand<'f>) -> OperandShape<'f> {
        let function = self.function;
        match operand.kind {
            OperandKind::Register(_) if function.is_general(operand) => OperandShape::General,
            OperandKind::Register(_) => {
                let part = operand
                    .tuple()
                    .and_then(|it| Some((it.bytes, function.reserved.stack_register_with(it)?.bytes)));
                part.map_or(OperandShape::Text(operand.register_name()), |(part, whole)| {
                    OperandShape::StackRegister([whole.len, part.offset - whole.offset, part.len])
                })
            }
            OperandKind::Immediate(value) => OperandShape::Immediate(value),
            OperandKind::Block(position) => OperandShape::Block(position),
            OperandKind::Stack(number) => OperandShape::Stack(number),
            OperandKind::FixedStack(number) => OperandShape::FixedStack(
                function.frame.fixed_objects.iter().find(|it| it.number == number).map(|it| it.offset),
            ),
            OperandKind::Metadata => OperandShape::Metadata,
            OperandKind::CallMask(_)
            | OperandKind::Subregister(_)
            | OperandKind::Annotation
            | OperandKind::Other => OperandShape::Text(operand.text),
        }
    }

    /// Whether an allocator may run it again or leave it out. It has one result, and that depends only on sources
    /// which the checker follows, which never change, or which are `$mode`. This allows more than LLVM does.
    pub(crate) fn is_rematerializable(self) -> bool {
        let [result, sources @ ..] = self.function.body.operands(self.inst) else { return false };
        let is_input = |operand: &Operand| {
            let Some(it) = operand.register() else { return true };
            let is_followed = match it.register {
                Register::Physical(Physical::Exec(_)) => it.flags.contains(Flags::IMPLICIT),
                Register::Physical(
                    Physical::Scc | Physical::M0 | Physical::Mode | Physical::Null | Physical::ReadOnly,
                ) => true,
                _ => self.function.is_general(operand),
            };
            let is_tied = result.register().is_some_and(|result| result.register == it.register);
            is_followed && !is_tied && !it.flags.contains(Flags::DEF)
        };
        self.is_pure()
            && result.has(Flags::DEF)
            && self.function.is_general(result)
            && sources.iter().all(is_input)
    }
}

impl PartialEq for Shape<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.operation() == other.operation() && self.operands().eq(other.operands())
    }
}

impl Eq for Shape<'_> {}

impl Hash for Shape<'_> {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.operation().hash(hasher);
        self.operands().for_each(|operand| operand.hash(hasher));
    }
}
