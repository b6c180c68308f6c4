//! The registers that an instruction reads and writes, down to halves.

use std::fmt;
use std::ops::Range;

use smallvec::SmallVec;
use wavecheck_core::lanes::WaveSize;

use super::Facts;
use crate::isa::{Inst, Modifier, Operand, Port, Role, Special, Type, code};
use crate::op::{Class, Direction, Event, Half, Op, Part, Segment, Unit};
use crate::target::Target;

/// Halves of registers: `2 * n` is the low one of the register whose operand code is `n`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Halves {
    pub start: u16,
    pub end: u16,
}

impl Halves {
    pub fn registers(first: u32, count: u32) -> Halves {
        Halves { start: 2 * first as u16, end: 2 * (first + count) as u16 }
    }

    pub fn of(special: Special, count: u32) -> Halves {
        Halves::registers(special as u32, count)
    }

    #[inline]
    pub fn shared_with(self, other: Halves) -> Option<Halves> {
        let (start, end) = (self.start.max(other.start), self.end.min(other.end));
        (start < end).then_some(Halves { start, end })
    }

    /// The whole registers that these are in.
    #[inline]
    pub fn whole(self) -> Halves {
        Halves { start: self.start & !1, end: self.end.next_multiple_of(2) }
    }

    /// The operand codes of those.
    #[inline]
    pub fn codes(self) -> Range<u32> {
        u32::from(self.start / 2)..u32::from(self.end.div_ceil(2))
    }

    /// These, and the rest of their file.
    pub fn and_above(self) -> Halves {
        let file = [code::SGPRS, code::VGPRS, code::AGPRS]
            .into_iter()
            .find(|it| it.contains(&(self.start / 2).into()));
        Halves { end: file.map_or(self.end, |file| 2 * file.end as u16), ..self }
    }

    pub fn is_vector(self) -> bool {
        u32::from(self.start / 2) >= code::VGPRS.start
    }
}

/// The name of the first register.
impl fmt::Display for Halves {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match Operand::from_code((self.start / 2).into(), 0) {
            Some(Operand::Sgpr(number)) => write!(out, "s{number}"),
            Some(Operand::Vgpr(number)) => write!(out, "v{number}"),
            Some(Operand::Agpr(number)) => write!(out, "a{number}"),
            Some(Operand::Ttmp(number)) => write!(out, "ttmp{number}"),
            Some(Operand::Special(Special::VccLo | Special::VccHi)) => out.write_str("vcc"),
            Some(Operand::Special(Special::ExecLo | Special::ExecHi)) => out.write_str("exec"),
            Some(Operand::Special(Special::M0)) => out.write_str("m0"),
            Some(Operand::Special(Special::Scc)) => out.write_str("scc"),
            None if self.start < 2 * code::AGPRS.start as u16 && self.is_vector() => out.write_str("an AGPR"),
            _ => out.write_str("the hardware register"),
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Touch {
    pub role: Role,
    pub halves: Halves,
    pub port: Port,
    /// It is a carry or a condition, with a bit for each lane.
    pub is_lane_mask: bool,
    /// No operand names it.
    pub is_implicit: bool,
}

/// What a row's operands do not show.
#[derive(Clone, Copy)]
pub(super) enum Hidden {
    Nothing,
    WritesExec,
    ReadsVcc,
    /// An export or an access to GDS reads exec only when its turn comes.
    ReadsExecLate,
    /// An image atomic has one operand for its data and its result, and may return nothing.
    MayReturn,
    /// It loads or stores just this half of its data.
    Half(Half),
    /// It loads some of a register, and does not read the rest that it keeps or clears.
    KeepsUnread,
}

impl Hidden {
    pub(super) fn of(target: Target, op: &Op) -> Hidden {
        match op.memory().map(|access| (access.direction, access.part)) {
            Some((Direction::Load, Part::Half(half))) if op.keeps_other_half(target) => Hidden::Half(half),
            Some((Direction::Load, Part::Half(_) | Part::Halves)) => Hidden::KeepsUnread,
            Some((_, Part::Half(half))) => Hidden::Half(half),
            Some((Direction::Atomic, _)) if op.memory().is_some_and(|it| it.segment == Segment::Image) => {
                Hidden::MayReturn
            }
            _ if op.event == Some(Event::Export) => Hidden::ReadsExecLate,
            _ if op.writes().exec => Hidden::WritesExec,
            _ if op.reads().vcc => Hidden::ReadsVcc,
            _ => Hidden::Nothing,
        }
    }
}

#[inline(always)]
pub fn touches(inst: &Inst, facts: &Facts, wave: WaveSize) -> SmallVec<[Touch; 6]> {
    let mut all = SmallVec::new();
    let half =
        |whole: Halves, which: u16| Halves { start: whole.start + which, end: whole.start + which + 1 };
    for (n, spec) in inst.opcode.operands().iter().enumerate() {
        let (port, is_lane_mask) = (spec.port, spec.ty == Type::Mask);
        let mut touch =
            |role, halves| all.push(Touch { role, halves, port, is_lane_mask, is_implicit: false });
        if let Type::ImageData | Type::ImageAddress = spec.ty {
            let role = if facts.returns_nothing(inst) { Role::Read } else { spec.role };
            inst.tuples(n).for_each(|(first, count)| touch(role, Halves::registers(first, count)));
            continue;
        }
        let Some(registers) = inst.registers(n, wave) else { continue };
        let whole = Halves::registers(registers.start, registers.len() as u32);
        let unread = if spec.role == Role::Read { Role::Read } else { Role::Write };
        match facts.hidden {
            _ if spec.half && whole.is_vector() => {
                touch(spec.role, half(whole, matches!(inst.operand(n), Operand::VgprHigh(_)).into()))
            }
            _ if spec.role != Role::Read && inst.modifier(Modifier::Lds) != 0 => {}
            Hidden::Half(which) if matches!(port, Port::Vdst | Port::Vdata | Port::Data0) => {
                touch(unread, half(whole, which as u16))
            }
            Hidden::KeepsUnread => touch(unread, whole),
            _ if spec.role == Role::Write
                && inst.opcode.has(Modifier::DstSel)
                && keeps_the_rest(inst)
                && whole.is_vector() =>
            {
                touch(Role::ReadWrite, whole)
            }
            _ => touch(spec.role, whole),
        }
    }
    let unnamed = |role, special| Touch {
        role,
        halves: Halves::of(special, Type::Mask.dwords(wave)),
        port: Port::Other,
        is_lane_mask: true,
        is_implicit: true,
    };
    match facts.hidden {
        Hidden::WritesExec => all.push(unnamed(Role::Write, Special::ExecLo)),
        Hidden::ReadsVcc => all.push(unnamed(Role::Read, Special::VccLo)),
        Hidden::ReadsExecLate => all.push(unnamed(Role::Read, Special::ExecLo)),
        _ if facts.goes_to_gds(inst) => all.push(unnamed(Role::Read, Special::ExecLo)),
        _ => {}
    }
    all
}

impl Facts {
    /// Whether this is an image atomic that does not ask for the old value.
    #[inline]
    pub(super) fn returns_nothing(&self, inst: &Inst) -> bool {
        matches!(self.hidden, Hidden::MayReturn)
            && (inst.modifier(Modifier::Glc) | inst.modifier(Modifier::Th)) & 1 == 0
    }

    #[inline]
    pub fn goes_to_gds(&self, inst: &Inst) -> bool {
        let op = &inst.opcode.op;
        op.unit == Unit::Lds && (inst.modifier(Modifier::Gds) != 0 || op.class == Some(Class::AlwaysGds))
    }
}

fn keeps_the_rest(inst: &Inst) -> bool {
    !inst.has_default(Modifier::DstSel) && inst.has_default(Modifier::DstUnused)
}
