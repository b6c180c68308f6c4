//! The rules of `tables/wait-states` that apply to a target.

use std::ops::{BitAnd, BitOr, Sub};

use wavecheck_core::lanes::WaveSize;

use super::{Facts, Halves, Touch};
use crate::isa::stored::{Exception, Registers, WaitRule};
use crate::isa::syntax::HardwareBits;
use crate::isa::{self, Inst, Modifier, Opcode, Port, Role, Slot, Special, Type, code};
use crate::op::{Direction, Element, Factors, Kind, Op, Segment};
use crate::target::{Feature, Target};

/// Two instructions that must be kept apart.
pub struct Rule {
    pub name: &'static str,
    /// Whether only vector instructions count as wait states.
    pub counts_vector_only: bool,
    /// Its place among those of its target.
    index: usize,
    /// Its place among all.
    line: u16,
    registers: [Registers; 2],
    adds_passes: bool,
    states: i32,
    exception: Option<Exception>,
}

pub(super) fn of(target: Target) -> Vec<Rule> {
    let has = |name| Feature::named(name).is_some_and(|feature| target.has(feature));
    let applies =
        |rule: &WaitRule<'static>| rule.features.iter().all(|&(name, is_needed)| has(name) == is_needed);
    let own = (0..).zip(isa::wait_rules()).filter(|(_, rule)| applies(rule));
    let rule = |(index, (line, stored)): (usize, (u16, WaitRule<'static>))| {
        assert!(index < u128::BITS as usize, "{target} has more wait rules than a set can hold");
        let WaitRule { name, registers, states, adds_passes, counts_vector_only, exception, .. } = stored;
        Rule { name, counts_vector_only, index, line, registers, adds_passes, states, exception }
    };
    own.enumerate().map(rule).collect()
}

/// Rules, by their places among those of a target.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct RuleSet(u128);

impl RuleSet {
    pub(super) fn having(rules: &[Rule], side: usize, row: Opcode) -> RuleSet {
        let has = |rule: &&Rule| {
            row.wait_rules[side].contains(&rule.line) && !rule.registers[side].are_never_in(row)
        };
        RuleSet::of(rules.iter().filter(has))
    }

    pub fn of<'r>(rules: impl IntoIterator<Item = &'r Rule>) -> RuleSet {
        RuleSet(rules.into_iter().fold(0, |set, rule| set | 1 << rule.index))
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    #[inline]
    pub fn contains(self, rule: &Rule) -> bool {
        self.0 >> rule.index & 1 == 1
    }

    #[inline]
    pub fn among(mut self, rules: &[Rule]) -> impl Iterator<Item = &Rule> {
        std::iter::from_fn(move || {
            let at = self.0.trailing_zeros() as usize;
            self.0 &= self.0.wrapping_sub(1);
            rules.get(at)
        })
    }
}

impl BitAnd for RuleSet {
    type Output = RuleSet;
    fn bitand(self, other: RuleSet) -> RuleSet {
        RuleSet(self.0 & other.0)
    }
}

impl Sub for RuleSet {
    type Output = RuleSet;
    fn sub(self, other: RuleSet) -> RuleSet {
        RuleSet(self.0 & !other.0)
    }
}

impl BitOr for RuleSet {
    type Output = RuleSet;
    fn bitor(self, other: RuleSet) -> RuleSet {
        RuleSet(self.0 | other.0)
    }
}

/// How many wait states an instruction is.
#[inline]
pub fn wait_states(inst: &Inst) -> u32 {
    if inst.opcode.op.kind == Kind::Nop { (inst.values[0] & 15) + 1 } else { 1 }
}

/// MFMAs of one pipe run one after the other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MatrixPipe {
    Xdl,
    Single,
    Double,
}

impl MatrixPipe {
    pub(super) fn of(target: Target, op: &Op) -> Option<MatrixPipe> {
        Some(match op.matrix().filter(|it| !it.is_wmma)?.factors {
            Factors::Of(Element::F64) => MatrixPipe::Double,
            Factors::Of(Element::F32) if target.has(Feature::Cdna3Matrix) => MatrixPipe::Single,
            _ => MatrixPipe::Xdl,
        })
    }
}

impl Facts {
    /// For how many wait states an MFMA of this row keeps its pipe busy.
    #[inline]
    pub fn passes(&self, inst: &Inst) -> u32 {
        let is_narrow = [Modifier::Cbsz, Modifier::Blgp].iter().all(|&it| inst.modifier(it) >= 2);
        self.passes[usize::from(is_narrow)]
    }
}

impl Rule {
    /// 1 if it counts only vector instructions, and 0 if it counts all.
    #[inline]
    pub fn clock(&self) -> usize {
        self.counts_vector_only.into()
    }

    /// The most wait states that it can ask for, where no instruction takes more than so many passes.
    pub fn reach(&self, most_passes: u32) -> u32 {
        (most_passes * u32::from(self.adds_passes)).saturating_add_signed(self.states)
    }

    /// Whether it binds only by registers that both instructions have among their touches.
    pub fn is_between_touches(&self) -> bool {
        self.registers.iter().all(|it| it.are_touches())
    }

    /// Whether the first instruction must also write those, and whether the second must.
    pub fn needs_writes(&self) -> [bool; 2] {
        self.registers.map(|it| self.is_between_touches() && !it.has(Role::Read))
    }

    /// How many must follow `first`, whose row has these facts.
    #[inline]
    pub fn states(&self, first: &Inst, facts: &Facts) -> u32 {
        let passes = if self.adds_passes { facts.passes(first) } else { 0 };
        passes.saturating_add_signed(self.states)
    }

    /// The register by which it binds two instructions of the right kinds, if it does.
    #[inline]
    pub fn binds(&self, first: (&Inst, &[Touch]), second: (&Inst, &[Touch])) -> Option<Halves> {
        self.registers[0].find(first, |held| self.meets(first.0.opcode, held, second))
    }

    /// Hands `each` the registers by which it may bind `first`, which is of the right kind.
    #[inline]
    pub fn for_each_held(&self, first: (&Inst, &[Touch]), mut each: impl FnMut(Halves)) {
        self.registers[0].find(first, |held| {
            each(held);
            None
        });
    }

    /// The part of what an instruction of the row `first` holds by which it binds `second`, if it does.
    #[inline]
    pub fn meets(&self, first: Opcode, held: Halves, second: (&Inst, &[Touch])) -> Option<Halves> {
        let is_excepted = |theirs| match self.exception {
            None => false,
            Some(Exception::SameTuple) => theirs == held,
            Some(Exception::SameOperation) => first.operation == second.0.opcode.operation,
        };
        self.registers[1].find(second, |theirs| held.shared_with(theirs).filter(|_| !is_excepted(theirs)))
    }
}

/// The numbers of two hardware registers before RDNA, and the bit of the first that skips vector instructions.
const MODE: u32 = 1;
const TRAP_STATUS: u32 = 3;
const VSKIP_BIT: u32 = 28;

fn hardware_register(number: u32) -> Halves {
    Halves::registers(code::OFF + 1 + number, 1)
}

fn names(inst: &Inst, special: Special) -> bool {
    let mut operands = inst.opcode.operands().iter().zip(inst.values);
    operands.any(|(spec, value)| value == special as u32 && !matches!(spec.ty, Type::Imm(_)))
}

impl Registers {
    #[inline]
    fn has(self, role: Role) -> bool {
        match self {
            Registers::VectorResults | Registers::ScalarResults => role != Role::Read,
            Registers::VectorSources | Registers::ScalarSources => role != Role::Write,
            _ => true,
        }
    }

    fn are_touches(self) -> bool {
        use Registers::*;
        matches!(
            self,
            Vectors | VectorResults | VectorSources | ScalarResults | ScalarSources | ScalarConstants
        ) || matches!(self, Source(_) | Factors | WideData | PartialResults | ByteResults)
    }

    /// It is only to save time, so it need not know every case.
    fn are_never_in(self, row: Opcode) -> bool {
        match self {
            Registers::ScalarResults => {
                let is_vector = |slot: &Slot| {
                    let legal = slot.legal(WaveSize::W64);
                    !legal.is_empty() && legal.iter().all(|it| it.range.start >= code::VGPRS.start)
                };
                let mut operands = row.operands().iter().zip(&row.layout.slots);
                !row.op.writes().exec
                    && operands.all(|(spec, slot)| spec.role == Role::Read || is_vector(slot))
            }
            Registers::ZeroFlags | Registers::M0IfLdsDirect => {
                let special =
                    if matches!(self, Registers::ZeroFlags) { Special::Vccz } else { Special::LdsDirect };
                let takes_it = |slot: &Slot| {
                    slot.legal(WaveSize::W64).iter().any(|it| it.range.contains(&(special as u32)))
                };
                !row.layout.slots.iter().any(takes_it)
            }
            Registers::PartialResults => !row.has(Modifier::DstSel) && !row.has(Modifier::OpSel),
            _ => false,
        }
    }

    /// The first answer that `look` gives for these registers of an instruction.
    #[inline(always)]
    fn find(
        self,
        (inst, touches): (&Inst, &[Touch]),
        mut look: impl FnMut(Halves) -> Option<Halves>,
    ) -> Option<Halves> {
        let mut all = touches.iter();
        match self {
            Registers::Vectors | Registers::VectorResults | Registers::VectorSources => {
                all.filter(|it| it.halves.is_vector() && self.has(it.role)).find_map(|it| look(it.halves))
            }
            Registers::ScalarResults | Registers::ScalarSources => {
                all.filter(|it| !it.halves.is_vector() && self.has(it.role)).find_map(|it| look(it.halves))
            }
            Registers::ScalarConstants => all
                .filter(|it| !it.halves.is_vector() && it.role != Role::Write && !it.is_lane_mask)
                .find_map(|it| look(it.halves)),
            Registers::ZeroFlags => [(Special::Vccz, Special::VccLo), (Special::Execz, Special::ExecLo)]
                .into_iter()
                .filter(|&(flag, _)| names(inst, flag))
                .find_map(|(_, mask)| look(Halves::of(mask, 2))),
            Registers::Source(number) => {
                let is_in_result = number == 2 && inst.opcode.op.matrix().is_some_and(|it| it.is_sparse);
                let port = if is_in_result {
                    Port::Vdst
                } else {
                    [Port::Src0, Port::Src1, Port::Src2][usize::from(number)]
                };
                all.filter(|it| it.port == port).find_map(|it| look(it.halves))
            }
            Registers::Factors => {
                let has_index = inst.opcode.op.matrix().is_some_and(|it| it.is_sparse);
                all.filter(|it| {
                    matches!(it.port, Port::Src0 | Port::Src1) || has_index && it.port == Port::Src2
                })
                .find_map(|it| look(it.halves))
            }
            Registers::Exec => look(Halves::of(Special::ExecLo, 2)),
            Registers::Vcc => look(Halves::of(Special::VccLo, 2)),
            Registers::M0 => look(Halves::of(Special::M0, 1)),
            Registers::M0IfUsed => {
                let is_used = [Modifier::Lds, Modifier::Gds].iter().any(|&it| inst.modifier(it) != 0)
                    || inst.opcode.op.memory().is_some_and(|it| it.direction == Direction::WithLds);
                is_used.then(|| Halves::of(Special::M0, 1)).and_then(look)
            }
            Registers::M0IfLdsDirect => {
                names(inst, Special::LdsDirect).then(|| Halves::of(Special::M0, 1)).and_then(look)
            }
            Registers::Hardware => look(hardware_register(HardwareBits::named_by(inst)?.register)),
            Registers::Mode => look(hardware_register(MODE)),
            Registers::TrapStatus => look(hardware_register(TRAP_STATUS)),
            Registers::ModeIfVskip => {
                let HardwareBits { register, start, width } = HardwareBits::named_by(inst)?;
                // Code that saves and restores the whole register does not mean to change that bit.
                let is_meant = width < 32 || inst.literal >> VSKIP_BIT & 1 == 1;
                (register == MODE && (start..start + width).contains(&VSKIP_BIT) && is_meant)
                    .then(|| hardware_register(MODE))
                    .and_then(look)
            }
            Registers::ExecIfSize(bytes) => {
                (inst.size() >= bytes.into()).then(|| Halves::of(Special::ExecLo, 2)).and_then(look)
            }
            Registers::ExecIfOffsetHas(bits) => (inst.modifier(Modifier::Offset) & i32::from(bits) != 0)
                .then(|| Halves::of(Special::ExecLo, 2))
                .and_then(look),
            Registers::ByteResults => all
                .filter(|it| inst.modifier(Modifier::OpSel) & 12 != 0 && it.port == Port::Vdst)
                .find_map(|it| look(it.halves)),
            Registers::WideData => {
                let data = all.find(|it| it.port == Port::Vdata && it.role != Role::Write)?.halves;
                // The read of a scalar offset delays a buffer access for long enough.
                let is_delayed = inst.opcode.op.memory().is_some_and(|it| it.segment == Segment::Image)
                    || touches.iter().any(|it| it.port == Port::Soffset);
                (data.end - data.start > 4 && !is_delayed).then_some(data).and_then(look)
            }
            Registers::PartialResults => {
                let is_partial = inst.opcode.has(Modifier::DstSel) && !inst.has_default(Modifier::DstSel)
                    || inst.modifier(Modifier::OpSel) & 8 != 0;
                all.filter(|it| is_partial && it.port == Port::Vdst).find_map(|it| look(it.halves))
            }
        }
    }
}
