//! Supplies the wait states that the rules ask for. Those still owed at the end of a block are given there.

use smallvec::SmallVec;
use wavecheck_amd::isa::{BuildError, Inst, Operand};
use wavecheck_amd::timing::{RuleSet, Timing, Touch, Unit, touches, wait_states};

use super::Options;
use super::listing::Listing;

/// What one `s_nop` gives on every target.
const LONGEST_NOP: u32 = 8;

/// An instruction that some rule may still bind to a later one.
struct Recent {
    inst: Inst,
    touches: SmallVec<[Touch; 6]>,
    rules: RuleSet,
    /// The wait states since, by all instructions and by vector instructions.
    passed: [u32; 2],
}

struct Spacer {
    timing: &'static Timing,
    recent: Vec<Recent>,
    insts: Vec<Inst>,
}

impl Recent {
    /// How many more wait states of each kind are owed to `next`, or to any instruction if there is none.
    fn owed(&self, timing: &Timing, next: Option<(&Inst, &[Touch])>) -> [u32; 2] {
        let (mut owed, rules) =
            ([0; 2], next.map_or(self.rules, |(inst, _)| self.rules & timing.facts(inst.opcode).as_second));
        for rule in rules.among(&timing.rules) {
            let kind = usize::from(rule.counts_vector_only);
            let left = rule.states(&self.inst).saturating_sub(self.passed[kind]);
            if left > owed[kind]
                && next.is_none_or(|next| rule.binds((&self.inst, &self.touches), next).is_some())
            {
                owed[kind] = left;
            }
        }
        owed
    }
}

impl Spacer {
    fn settle(&mut self, next: Option<(&Inst, &[Touch])>) -> Result<(), BuildError> {
        let (timing, target) = (self.timing, self.timing.target);
        let most = |[a, b]: [u32; 2], [c, d]: [u32; 2]| [a.max(c), b.max(d)];
        let [mut states, vector] = self.recent.iter().map(|it| it.owed(timing, next)).fold([0; 2], most);
        for _ in 0..vector {
            self.push(Inst::build(target, "v_nop", &[], &[])?);
        }
        while let count @ 1.. = states.min(LONGEST_NOP) {
            self.push(Inst::build(target, "s_nop", &[Operand::Imm(count as i32 - 1)], &[])?);
            states -= count;
        }
        Ok(())
    }

    fn push(&mut self, inst: Inst) {
        let (timing, is_vector) = (self.timing, self.timing.facts(inst.opcode).unit == Unit::Vector);
        self.recent.retain_mut(|it| {
            it.passed = [it.passed[0] + wait_states(&inst), it.passed[1] + u32::from(is_vector)];
            it.owed(timing, None) != [0; 2]
        });
        self.insts.push(inst);
    }
}

impl Listing {
    pub(super) fn insert_wait_states(&mut self) -> Result<(), BuildError> {
        let (Options { target, wave, .. }, timing) = (self.options, Timing::of(self.options.target));
        self.insert_dependency_waits()?;
        let all = self.blocks.values().flat_map(|block| &block.insts);
        let possible = all.fold(RuleSet::default(), |all, inst| all | timing.facts(inst.opcode).as_second);
        for block in self.blocks.values_mut().filter(|_| !possible.is_empty()) {
            let mut spacer = Spacer {
                timing: Timing::of(target),
                recent: Vec::new(),
                insts: Vec::with_capacity(block.insts.len()),
            };
            for &inst in &block.insts {
                let (facts, touches) =
                    (timing.facts(inst.opcode), touches(&inst, timing.facts(inst.opcode), wave));
                spacer.settle(Some((&inst, &touches)))?;
                spacer.push(inst);
                let rules = (facts.as_first & possible).started_by(&timing.rules, &inst, &touches);
                spacer.recent.extend((!rules.is_empty()).then_some(Recent {
                    inst,
                    touches,
                    rules,
                    passed: [0; 2],
                }));
            }
            if !block.successors.is_empty() {
                spacer.settle(None)?;
            }
            block.insts = spacer.insts;
        }
        Ok(())
    }
}
