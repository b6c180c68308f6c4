//! The rules of `tables/wait-states` that apply to a target.

use std::ops::{BitAnd, BitOr};

use wavecheck_core::lanes::WaveSize;

use super::{Facts, Halves, Touch};
use crate::isa::stored::{Exception, Registers, WaitRule};
use crate::isa::syntax::HardwareBits;
use crate::isa::{self, Inst, Modifier, Opcode, Operand, Port, Role, Slot, Special, code};
use crate::op::{Direction, Kind, Segment};
use crate::target::{Feature, Target};

/// Two instructions that must be kept apart.
pub struct Rule {
    pub name: &'static str,
    /// The function of LLVM's hazard recognizer that has it.
    pub source: &'static str,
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
        let WaitRule { name, source, registers, states, adds_passes, counts_vector_only, exception, .. } =
            stored;
        Rule { name, source, counts_vector_only, index, line, registers, adds_passes, states, exception }
    };
    own.enumerate().map(rule).collect()
}

/// Rules, by their places among those of a target.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RuleSet(u128);

impl RuleSet {
    pub(super) fn having(rules: &[Rule], side: usize, row: Opcode) -> RuleSet {
        let has = |rule: &&Rule| {
            row.wait_rules[side].contains(&rule.line) && !rule.registers[side].are_never_in(row)
        };
        RuleSet(rules.iter().filter(has).map(|rule| 1 << rule.index).sum())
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

impl Rule {
    /// 1 if it counts only vector instructions, and 0 if it counts all.
    #[inline]
    pub fn clock(&self) -> usize {
        self.counts_vector_only.into()
    }

    /// The most wait states that it can ask for.
    pub fn reach(&self) -> u32 {
        self.states.unsigned_abs() + 16 * u32::from(self.adds_passes)
    }

    /// How many must follow `first`, whose row has these facts.
    #[inline]
    pub fn states(&self, first: &Inst, facts: &Facts) -> u32 {
        let is_narrow = || [Modifier::Cbsz, Modifier::Blgp].iter().all(|&it| first.modifier(it) >= 2);
        let passes = if self.adds_passes { facts.passes[usize::from(is_narrow())] } else { 0 };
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

impl Registers {
    #[inline]
    fn has(self, role: Role) -> bool {
        match self {
            Registers::VectorResults | Registers::ScalarResults => role != Role::Read,
            Registers::VectorSources | Registers::ScalarSources => role != Role::Write,
            _ => true,
        }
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
                all.filter(|it| matches!(it.port, Port::Src0 | Port::Src1)).find_map(|it| look(it.halves))
            }
            Registers::Exec => look(Halves::of(Special::ExecLo, 2)),
            Registers::Vcc => look(Halves::of(Special::VccLo, 2)),
            Registers::M0 => look(Halves::of(Special::M0, 1)),
            Registers::M0IfUsed => {
                let is_used = [Modifier::Lds, Modifier::Gds].iter().any(|&it| inst.modifier(it) != 0)
                    || inst.opcode.op.memory().is_some_and(|it| it.direction == Direction::WithLds);
                is_used.then(|| Halves::of(Special::M0, 1)).and_then(look)
            }
            Registers::Hardware => match inst.named(Port::Simm) {
                Some(Operand::Imm(bits)) => {
                    look(Halves::registers(code::OFF + 1 + HardwareBits::of(bits as u32).register, 1))
                }
                _ => None,
            },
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
