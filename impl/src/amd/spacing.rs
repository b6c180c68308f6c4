//! Supplies the wait states that the rules ask for. Those still owed at the end of a block are given there.

use wavecheck_amd::isa::{BuildError, Inst, Opcode, Operand};
use wavecheck_amd::op::Unit;
use wavecheck_amd::target::Feature;
use wavecheck_amd::timing::{Halves, Rule, RuleSet, Timing, touches, wait_states};
use wavecheck_core::lanes::WaveSize;

use super::listing::Listing;

/// What one `s_nop` gives on every target.
const LONGEST_NOP: u32 = 8;

/// Registers by which a rule may still bind an instruction to a later one.
struct Held {
    rule: &'static Rule,
    first: Opcode,
    halves: Halves,
    /// When it is over, by the rule's clock.
    until: u32,
}

struct Spacer {
    timing: &'static Timing,
    wave: WaveSize,
    /// The rules whose second instruction is somewhere in the code.
    possible: RuleSet,
    held: Vec<Held>,
    /// The wait states so far, by all instructions and by vector instructions.
    clocks: [u32; 2],
    /// Each with the index of the instruction that it goes before.
    nops: Vec<(usize, Inst)>,
}

impl Spacer {
    /// Waits, before instruction `at`, until all that is in its way is over. Forgets what was over already.
    #[inline]
    fn settle(&mut self, at: usize, is_in_the_way: impl Fn(&Held) -> bool) -> Result<(), BuildError> {
        let (target, mut due) = (self.timing.target, self.clocks);
        let mut index = 0;
        while let Some(it) = self.held.get(index) {
            if it.until <= self.clocks[it.rule.clock()] {
                self.held.swap_remove(index);
                continue;
            } else if it.until > due[it.rule.clock()] && is_in_the_way(it) {
                due[it.rule.clock()] = it.until;
            }
            index += 1;
        }
        while self.clocks[0] < due[0] || self.clocks[1] < due[1] {
            let nop = match due[0].saturating_sub(self.clocks[0]).min(LONGEST_NOP) {
                // RDNA 1 discards `v_nop`.
                0 if target.has(Feature::Rdna1Errata) => {
                    Inst::build(target, "v_mov_b32", &[Operand::Vgpr(0); 2], &[])?
                }
                0 => Inst::build(target, "v_nop", &[], &[])?,
                count => Inst::build(target, "s_nop", &[Operand::Imm(count as i32 - 1)], &[])?,
            };
            self.pass(&nop);
            self.nops.push((at, nop));
        }
        Ok(())
    }

    fn pass(&mut self, inst: &Inst) {
        self.clocks = [
            self.clocks[0] + wait_states(inst),
            self.clocks[1] + u32::from(inst.opcode.op.unit == Unit::Vector),
        ];
    }

    fn step(&mut self, at: usize, inst: &Inst) -> Result<(), BuildError> {
        let facts = self.timing.facts(inst.opcode);
        let started = facts.as_first & self.possible;
        if started.is_empty() && (facts.as_second.is_empty() || self.held.is_empty()) {
            self.pass(inst);
            return Ok(());
        }
        let own = (inst, &touches(inst, facts, self.wave)[..]);
        self.settle(at, |it| {
            facts.as_second.contains(it.rule) && it.rule.meets(it.first, it.halves, own).is_some()
        })?;
        self.pass(inst);
        for rule in started.among(&self.timing.rules) {
            rule.for_each_held(own, |halves| {
                let until = self.clocks[rule.clock()] + rule.states(inst, facts);
                self.held.push(Held { rule, first: inst.opcode, halves, until });
            });
        }
        Ok(())
    }
}

impl Listing {
    pub(super) fn insert_wait_states(&mut self) -> Result<(), BuildError> {
        let (timing, wave) = (Timing::of(self.options.target), self.options.wave);
        self.insert_dependency_waits()?;
        let all = self.blocks.values().flat_map(|block| &block.insts);
        let possible = all.fold(RuleSet::default(), |all, inst| all | timing.facts(inst.opcode).as_second);
        for block in self.blocks.values_mut().filter(|_| !possible.is_empty()) {
            let mut spacer =
                Spacer { timing, wave, possible, held: Vec::new(), clocks: [0; 2], nops: Vec::new() };
            block.insts.iter().enumerate().try_for_each(|(at, inst)| spacer.step(at, inst))?;
            spacer.settle(block.insts.len(), |_| !block.successors.is_empty())?;
            block.insert(&spacer.nops);
        }
        Ok(())
    }
}
