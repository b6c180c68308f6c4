//! Allocation problems on random register files, with every kind of operand that no front end of ours
//! may have asked for yet. Any one instruction fits the registers, so each problem has an allocation.

mod instructions;

use arbitrary::{Arbitrary, Unstructured};
use cranelift_entity::EntityRef;
use wavecheck_core::lanes::WaveSize;
use wavecheck_core::problem::{
    Bank, BankId, BlockId, Class, Constraint, Decision, Kind, Layout, MaskEffect, MaskRef, OccupancyStep,
    Operand, Part, Problem, RegisterSet, Spills, Value, ValueId,
};
use wavecheck_impl::alloc::FastPaths;

use super::Dice;

/// The most registers that one operand has, and that all of one instruction have with their alignment.
const WIDEST: usize = 4;
const LEAST_REGISTERS: usize = 16;
const MAX_DEPTH: usize = 4;

#[derive(Clone, Debug)]
pub struct RawProblem {
    pub problem: Problem,
    pub fast_paths: FastPaths,
}

impl<'a> Arbitrary<'a> for RawProblem {
    fn arbitrary(bytes: &mut Unstructured<'a>) -> arbitrary::Result<RawProblem> {
        let mut dice = Dice(bytes);
        let (layout, wave) = match dice.below(4) {
            3 => (Layout::Along, dice.pick(&[WaveSize::W8, WaveSize::W16])),
            _ => (Layout::Across, dice.pick(&[WaveSize::W32, WaveSize::W64])),
        };
        let [has_parts, has_whole_wave, has_calls, is_slow] = [(); 4].map(|()| dice.one_in(3));
        let to_lanes = layout == Layout::Across && dice.one_in(2);
        let scalars = bank(
            &mut dice,
            "s",
            Layout::Scalar,
            if to_lanes { Spills::ToLanes(BankId::new(1)) } else { Spills::ToSlots },
            0,
        );
        // Whole-wave values and spilled scalars have registers that nothing else may use.
        let vectors = bank(
            &mut dice,
            "v",
            layout,
            Spills::ToSlots,
            4 * usize::from(to_lanes) + LEAST_REGISTERS * usize::from(has_whole_wave),
        );
        let mut problem = Problem::new(wave, [scalars, vectors].into_iter().collect());
        if dice.one_in(4) {
            let spare = bank(&mut dice, "a", layout, Spills::Never, 0);
            problem.banks[BankId::new(1)].spills = Spills::ToBank(problem.banks.push(spare));
        }
        let destroyed = |bank: &Bank| {
            (0..usize::from(bank.registers) - 6).filter(|_| !dice.one_in(3)).collect::<RegisterSet>()
        };
        let clobber = problem.banks.values().map(destroyed).collect();
        problem.clobbers.push(clobber);
        let budget = dice.within(0..=80);
        let mut generator =
            Generator { dice, problem, values: [Vec::new(), Vec::new()], budget, has_parts, has_calls };
        generator.declare_values(has_whole_wave && layout == Layout::Across);
        generator.region(0, budget);
        generator.use_some();
        generator.end(Decision::Opaque);
        Ok(RawProblem {
            problem: generator.problem,
            fast_paths: if is_slow { FastPaths::Off } else { FastPaths::On },
        })
    }
}

fn bank(dice: &mut Dice, prefix: &'static str, layout: Layout, spills: Spills, extra: usize) -> Bank {
    let count = LEAST_REGISTERS + extra + dice.below(4) * dice.below(8);
    let reserved = WIDEST * dice.below(2);
    Bank {
        allocatable: (reserved..reserved + count).collect(),
        can_swap: dice.one_in(2),
        spills,
        occupancy: if dice.one_in(2) {
            vec![OccupancyStep { registers: count as u16, waves: 1 }]
        } else {
            Vec::new()
        },
        ..Bank::new(prefix, layout, if layout == Layout::Along { 32 } else { 4 }, (reserved + count) as u16)
    }
}

struct Generator<'a, 'b> {
    dice: Dice<'a, 'b>,
    problem: Problem,
    /// For each bank, those that instructions choose from.
    values: [Vec<ValueId>; 2],
    budget: usize,
    /// Whether operands may be smaller than a register.
    has_parts: bool,
    has_calls: bool,
}

impl Generator<'_, '_> {
    fn declare_values(&mut self, has_whole_wave: bool) {
        for bank in [0, 1] {
            let register = self.problem.banks[BankId::new(bank)].register_bytes;
            for index in 0..self.dice.within(2..=20) {
                let bytes = if self.has_parts && self.dice.one_in(4) {
                    register / 2
                } else {
                    register * self.dice.pick(&[1, 1, 2, 4, 3, 6])
                };
                let whole_wave = has_whole_wave && bank == 1 && index % 8 == 1 && bytes <= 2 * register;
                self.values[bank].push(
                    self.problem.values.push(Value { whole_wave, ..Value::new(BankId::new(bank), bytes) }),
                );
            }
        }
    }

    fn class(&mut self, bank: BankId, align: u16) -> Constraint {
        let class = Class::new(align, self.problem.banks[bank].allocatable.clone());
        let known = self.problem.classes.iter().find(|(_, it)| **it == class).map(|(id, _)| id);
        Constraint::Class(known.unwrap_or_else(|| self.problem.classes.push(class)))
    }

    fn end(&mut self, decision: Decision) -> BlockId {
        self.problem.push(Kind::Branch(decision), &[], &[]);
        self.problem.end_block()
    }

    /// The block that is open.
    fn here(&self) -> BlockId {
        BlockId::new(self.problem.blocks.len())
    }

    fn link(&mut self, from: BlockId, wave: &[BlockId], lanes: &[BlockId]) {
        (self.problem.blocks[from].successors, self.problem.blocks[from].lane_successors) =
            (wave.into(), lanes.into());
    }

    fn region(&mut self, depth: usize, count: usize) {
        for _ in 0..count {
            let Some(left) = self.budget.checked_sub(1) else { return };
            self.budget = left;
            match self.dice.below(12) {
                9 | 10 if depth < MAX_DEPTH => self.branch(depth),
                11 if depth < MAX_DEPTH => self.loop_statement(depth),
                _ => self.instruction(),
            }
        }
    }

    /// Returns the first block of a nested region, and the last, which ends with `decision` after `tail`.
    fn nested(&mut self, depth: usize, decision: Decision, tail: impl FnOnce(&mut Self)) -> [BlockId; 2] {
        let (first, count) = (self.here(), self.dice.below(8));
        self.region(depth + 1, count);
        tail(self);
        [first, self.end(decision)]
    }

    fn mask(&mut self) -> (Part, Constraint) {
        let (bank, bytes) = (BankId::new(0), self.problem.mask_bytes());
        (
            Part::new(self.problem.values.push(Value::new(bank, bytes)), 0, bytes),
            self.class(bank, bytes.max(4)),
        )
    }

    /// Saves exec, and switches any lanes off if `narrows`.
    fn save_exec(&mut self, (saved, class): (Part, Constraint), narrows: bool) {
        let effects = [MaskEffect::new(MaskRef::Operand(0), [MaskRef::Exec], |[exec]| exec), narrowing()];
        self.problem.push(
            Kind::Opaque,
            &[Operand::write(saved, class)],
            &effects[..1 + usize::from(narrows)],
        );
    }

    /// Makes a block that only sets exec to a function of itself and a saved mask.
    fn set_exec(
        &mut self,
        (saved, class): (Part, Constraint),
        function: fn([u8; 2]) -> u8,
        decision: Decision,
    ) -> BlockId {
        self.problem.push(
            Kind::Opaque,
            &[Operand::read(saved, class)],
            &[MaskEffect::new(MaskRef::Exec, [MaskRef::Exec, MaskRef::Operand(0)], function)],
        );
        self.end(decision)
    }

    fn branch(&mut self, depth: usize) {
        if self.dice.one_in(3) {
            let head = self.end(Decision::Opaque);
            let sides = [(); 2].map(|()| self.nested(depth, Decision::Opaque, |_| {}));
            let (firsts, join) = (sides.map(|[first, _]| first), [self.here()]);
            self.link(head, &firsts, &firsts);
            return sides.into_iter().for_each(|[_, last]| self.link(last, &join, &join));
        }
        let saved = self.mask();
        self.save_exec(saved, true);
        let head = self.end(Decision::FirstIfNoLaneRuns);
        let [then, then_last] = self.nested(depth, Decision::Opaque, |_| {});
        let otherwise = self.dice.one_in(2).then(|| {
            let between = self.set_exec(saved, |[exec, saved]| saved & !exec, Decision::FirstIfNoLaneRuns);
            (between, self.nested(depth, Decision::Opaque, |_| {}))
        });
        let (restore, join) = (self.set_exec(saved, |[_, saved]| saved, Decision::Opaque), self.here());
        let (after_then, others) =
            otherwise.map_or((restore, join), |(between, [first, _])| (between, first));
        self.link(head, &[after_then, then], &[then, others]);
        self.link(then_last, &[after_then], &[join]);
        self.link(restore, &[join], &[]);
        if let Some((between, [first, last])) = otherwise {
            self.link(between, &[restore, first], &[]);
            self.link(last, &[restore], &[join]);
        }
    }

    fn loop_statement(&mut self, depth: usize) {
        let saved = self.dice.one_in(2).then(|| self.mask());
        saved.into_iter().for_each(|saved| self.save_exec(saved, false));
        let before = self.end(Decision::Opaque);
        let decision = if saved.is_some() { Decision::FirstIfNoLaneRuns } else { Decision::Opaque };
        let [header, latch] = self.nested(depth, decision, |this| {
            if saved.is_some() {
                this.problem.push(Kind::Opaque, &[], &[narrowing()]);
            }
        });
        let done = self.here();
        if let Some(saved) = saved {
            self.set_exec(saved, |[_, saved]| saved, Decision::Opaque);
        }
        let after = self.here();
        self.link(before, &[header], &[header]);
        self.link(latch, &[done, header], &[header, after]);
        if done != after {
            self.link(done, &[after], &[]);
        }
    }
}

fn narrowing() -> MaskEffect {
    MaskEffect::new(MaskRef::Exec, [MaskRef::Exec, MaskRef::Unknown], |[exec, stays]| exec & stays)
}
