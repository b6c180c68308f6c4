//! What an instruction does to one lane's mask bits, read backward.
//!
//! Bits are named after the problem's values, not after registers, so a spilled mask needs no rule.
//! A mask gets a bit only once a condition depends on it.

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;
use wavecheck_core::problem::{
    BlockId, Decision, InstId, Kind, Layout, MaskEffect, MaskRef, Part, Problem, ValueId,
};

use crate::condition::{Bit, Condition, Conditions, Pairs, Substitution};

const EXEC: Bit = Bit(0);

pub(super) struct Masks<'a> {
    problem: &'a Problem,
    pub(super) conditions: Conditions,
    /// The lane is running.
    pub(super) on: Condition,
    pub(super) off: Condition,
    /// The masks in each value, by their offsets.
    bits: SecondaryMap<ValueId, SmallVec<[(u16, Bit); 1]>>,
    /// It counts down. Inner masks are met last and change most, which is cheapest near a diagram's root.
    next_bit: Bit,
    next_free: Bit,
}

impl<'a> Masks<'a> {
    pub(super) fn new(problem: &'a Problem) -> Masks<'a> {
        let mut conditions = Conditions::new();
        let on = conditions.is_set(EXEC);
        let off = conditions.not(on);
        Masks {
            problem,
            conditions,
            on,
            off,
            bits: SecondaryMap::new(),
            next_bit: Bit(Bit::FIRST_FREE.0 - 1),
            next_free: Bit::FIRST_FREE,
        }
    }

    /// What turns a condition that holds after `inst` into one that holds before it. None if they are the same.
    pub(super) fn before(&mut self, inst: InstId) -> Option<Substitution> {
        let (problem, mask_bytes) = (self.problem, self.problem.mask_bytes());
        let effect_on = |result| problem.effects(inst).iter().find(|effect| effect.result == result);
        let mut pairs = Pairs::new();
        self.next_free = Bit::FIRST_FREE;
        if let Some(effect) = effect_on(MaskRef::Exec) {
            pairs.push((EXEC, self.result_of(inst, effect)));
        }
        let operands = problem.operands(inst);
        // Where results overlap the last one counts, and the first pair for a bit is the one used.
        for (index, written) in operands.iter().enumerate().rev().filter(|(_, it)| it.access.writes()) {
            let part = written.part;
            for (offset, bit) in self.bits[part.value].clone() {
                if offset + mask_bytes <= part.offset || part.offset + part.bytes <= offset {
                    continue;
                }
                let within = offset.checked_sub(part.offset).filter(|at| at + mask_bytes <= part.bytes);
                let result = match (within, effect_on(MaskRef::Operand(index as u16))) {
                    (Some(_), Some(effect)) => self.result_of(inst, effect),
                    (Some(at), None) if problem.kind(inst) == Kind::Copy => {
                        let source = operands[index + 1].part;
                        self.bit_of(Part::new(source.value, source.offset + at, mask_bytes))
                    }
                    _ => self.free(),
                };
                pairs.push((bit, result));
            }
        }
        for fresh in operands.iter().filter(|operand| operand.fresh) {
            for (_, bit) in self.bits[fresh.part.value].clone() {
                pairs.push((bit, self.free()));
            }
        }
        (!pairs.is_empty()).then(|| self.conditions.substitution(pairs))
    }

    /// What holds when the wave leaves `block` for the successor with this index: for any lane, and
    /// for at least one.
    pub(super) fn on_edge(&mut self, block: BlockId, way: usize) -> [Condition; 2] {
        let Some(branch) = self.problem.blocks[block].insts().next_back() else {
            return [Condition::ALWAYS; 2];
        };
        match (self.problem.kind(branch), way) {
            (Kind::Branch(Decision::FirstIfNoLaneRuns), 0) => [self.off; 2],
            (Kind::Branch(Decision::FirstIfEmpty { is_flag }), _) if way == 0 || is_flag => {
                let bit = self.bit_of(self.problem.operands(branch)[0].part);
                if way == 0 {
                    [self.conditions.not(bit); 2]
                } else {
                    [self.conditions.or(self.off, bit), bit]
                }
            }
            _ => [Condition::ALWAYS; 2],
        }
    }

    fn result_of(&mut self, inst: InstId, effect: &MaskEffect) -> Condition {
        let mut rows: [Condition; 8] = std::array::from_fn(|row| {
            if effect.table >> row & 1 == 1 { Condition::ALWAYS } else { Condition::NEVER }
        });
        for (column, input) in effect.inputs.into_iter().enumerate() {
            let input = match input {
                MaskRef::Exec => self.on,
                MaskRef::Operand(index) => match self.problem.operands(inst)[usize::from(index)] {
                    operand if operand.access.reads() => self.bit_of(operand.part),
                    _ => self.free(),
                },
                MaskRef::Unknown => self.free(),
            };
            for row in 0..4 >> column {
                rows[row] = self.conditions.choose(input, rows[2 * row + 1], rows[2 * row]);
            }
        }
        rows[0]
    }

    fn bit_of(&mut self, mask: Part) -> Condition {
        if self.problem.layout(mask.value) != Layout::Scalar {
            return self.free();
        }
        let bits = &mut self.bits[mask.value];
        let bit =
            bits.iter().find(|&&(offset, _)| offset == mask.offset).map(|&(_, bit)| bit).unwrap_or_else(
                || {
                    bits.push((mask.offset, self.next_bit));
                    self.next_bit.0 -= 1;
                    bits[bits.len() - 1].1
                },
            );
        self.conditions.is_set(bit)
    }

    fn free(&mut self) -> Condition {
        self.next_free.0 += 1;
        self.conditions.is_set(self.next_free)
    }
}
