//! The units and the constants that operands stand for.

use rustc_hash::FxHashMap;
use wavecheck_amd::banks::{DWORD, File};
use wavecheck_amd::machine::{
    Bytes, Flags, Function, Inst, Operand, OperandKind, Physical, Register, Role, SpillTo,
};

use super::Decoder;
use crate::motion::code::Source;
use crate::motion::units::{Span, Storage};
use crate::refusal::Refusal;

/// The slot of a spill or a reload, and its bytes there.
fn slot(function: &Function, inst: &Inst) -> Option<(u32, Bytes)> {
    let [register, Operand { kind: OperandKind::Stack(object), .. }, rest @ ..] =
        function.body.operands(inst)
    else {
        return None;
    };
    // Only the spill of a vector has an offset, which follows the stack pointer.
    let offset = u16::try_from(rest.get(1).and_then(Operand::immediate).unwrap_or(0)).ok()?;
    let len = function.body.bytes(register)?.len;
    (offset % DWORD == 0 && offset.checked_add(len).is_some()).then_some((*object, Bytes { offset, len }))
}

/// That of each spill and reload.
pub(super) fn slots(function: &Function) -> impl Iterator<Item = (u32, Bytes)> {
    let is_slot = |it: &&Inst| matches!(it.role(), Role::Spill(SpillTo::Slot) | Role::Reload(SpillTo::Slot));
    function.body.insts.iter().filter(is_slot).filter_map(|it| slot(function, it))
}

pub(super) fn slot_bytes(function: &Function) -> FxHashMap<u32, u16> {
    let mut sizes = FxHashMap::<u32, u16>::default();
    for (object, bytes) in slots(function) {
        let size = sizes.entry(object).or_default();
        *size = bytes.end().max(*size);
    }
    sizes
}

impl Decoder<'_, '_> {
    /// None for what is no register, and for a register that holds no value.
    pub(super) fn span(&mut self, operand: &Operand) -> Result<Option<Span>, Refusal> {
        let Some(register) = operand.register() else { return Ok(None) };
        let of_pair = |pair: Span, bytes: Bytes| pair.part(bytes.offset / DWORD, bytes.len / DWORD);
        let span = match register.register {
            Register::Virtual { number, part } => {
                let whole = self.whole_virtual(operand, number)?;
                let bytes = self.function.body.bytes(operand);
                let bytes =
                    bytes.ok_or_else(|| self.unsupported(operand.text, "this register has no such part"))?;
                if !whole.is_vector && part.is_some_and(|it| it.offset % DWORD != 0) {
                    return Err(self.unsupported(operand.text, "the upper half of an SGPR is not followed"));
                }
                self.shared.units.within(whole, bytes)
            }
            Register::Physical(Physical::Tuple(tuple)) => {
                let span = self.shared.units.of_tuple(tuple);
                self.shared.named.insert_range(span.first as usize..span.units().end as usize);
                // In wave32 an implicit `$vcc` means its lower half.
                if span == Span::VCC && operand.has(Flags::IMPLICIT) {
                    span.part(0, self.shared.exec.len)
                } else {
                    span
                }
            }
            Register::Physical(Physical::Exec(_)) if operand.has(Flags::IMPLICIT) => self.shared.exec,
            Register::Physical(Physical::Exec(bytes)) => of_pair(Span::EXEC, bytes),
            Register::Physical(Physical::FlatScratch(bytes)) => of_pair(Span::FLAT_SCRATCH, bytes),
            Register::Physical(Physical::Scc) => Span::SCC,
            Register::Physical(Physical::M0) => Span::M0,
            Register::Physical(Physical::Mode) => Span::MODE,
            Register::Physical(
                Physical::Null | Physical::Placeholder | Physical::ReadOnly | Physical::Other,
            ) => return Ok(None),
        };
        Ok(Some(span))
    }

    fn whole_virtual(&mut self, operand: &Operand, number: u32) -> Result<Span, Refusal> {
        let class = self.function.body.class(number);
        let class =
            class.ok_or_else(|| self.unsupported(operand.text, "the class of this register is not known"))?;
        Ok(self.shared.units.of(Storage::Virtual(number), class.file != File::Scalar, class.bytes))
    }

    pub(super) fn result(&mut self, operand: &Operand) -> Result<Span, Refusal> {
        let discarded = operand.register().map(|_| Span::DISCARDED.part(0, self.shared.exec.len));
        self.span(operand)?.or(discarded).ok_or_else(|| self.unsupported(operand.text, "expected a register"))
    }

    pub(super) fn source(&mut self, operand: &Operand) -> Result<Source, Refusal> {
        Ok(match (self.span(operand)?, operand.kind) {
            (Some(span), _) if operand.has(Flags::UNDEF) => Source::Undefined(self.shared.units.bytes(span)),
            (Some(span), _) => Source::Units(span),
            (None, OperandKind::Immediate(value)) => Source::Constant(value),
            (None, OperandKind::Register(_)) => match operand.physical() {
                Some(Physical::Null) => Source::Constant(0),
                _ => Source::Symbol(self.shared.name(operand.register_name())),
            },
            // A pass may renumber these. Where a branch leads is compared by other means.
            (None, OperandKind::Block(_) | OperandKind::Metadata | OperandKind::CallMask(_)) => {
                Source::Constant(0)
            }
            (None, _) => Source::Symbol(self.shared.name(operand.text)),
        })
    }

    /// The units of the slot that a spill or a reload moves `registers` to or from.
    pub(super) fn slot(&mut self, inst: &Inst, is_vector: bool) -> Result<Span, Refusal> {
        let (object, bytes) = slot(self.function, inst)
            .ok_or_else(|| self.unsupported(inst.text, "this names no spill slot"))?;
        let whole = self.shared.units.of(
            Storage::Slot(object, self.shared.renames_slots.then_some(self.side)),
            is_vector,
            self.slot_bytes[&object],
        );
        Ok(self.shared.units.within(whole, bytes))
    }

    /// Units of the size of `like`, for the instruction in hand alone.
    pub(super) fn temporary(&mut self, like: Span) -> Span {
        let bytes = self.shared.units.bytes(like);
        self.shared.units.of(Storage::Temporary(0), like.is_vector, bytes)
    }
}
