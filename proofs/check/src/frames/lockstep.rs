//! Runs a block of both functions, and keeps them in step at each original instruction.

use smallvec::SmallVec;

use super::code::{Access, Effect, Inst, RegisterMask, Registers, Source};
use super::evaluate::Machine;
use super::matching::is_same;
use super::term::{Node, Sort, Term, Terms};
use super::value::Value;
use super::verdict::{Failure, Fault};
use crate::refusal::Side;

/// An original instruction's result that is a longer sum is given a name, or terms would grow with the function.
const MAX_ADDENDS: usize = 3;

pub(super) struct Lockstep<'a, 'f> {
    pub(super) machine: Machine<'a, 'f>,
    pub(super) latest_partners: &'f [Option<u32>],
    /// The vector registers in whose inactive lanes the first function may keep values without naming those lanes.
    pub(super) ordinary: RegisterMask,
}

impl<'a> Lockstep<'a, '_> {
    pub(super) fn run_block(&mut self, block: usize) -> Result<(), Failure> {
        let lowering = self.machine.lowering;
        let mut theirs = lowering.after.blocks[block].insts.clone();
        self.machine.active = [Term::UNKNOWN; 2];
        self.follow_exec();
        for ours in lowering.before.blocks[block].insts.clone() {
            let Some(latest) = self.latest_partners[ours] else {
                self.machine.evaluate(Side::Before, ours)?;
                if lowering.restores_incoming_exec(ours) {
                    self.follow_exec();
                }
                continue;
            };
            let inst = &lowering.before.insts[ours];
            while theirs.start < latest as usize && !self.machine.is_partner(inst, theirs.start) {
                self.machine.evaluate(Side::After, theirs.start)?;
                theirs.start += 1;
            }
            self.machine.compare_inputs(inst, theirs.start)?;
            self.run_pair(inst, theirs.start)?;
            theirs.start += 1;
        }
        let last = theirs.end.saturating_sub(1);
        theirs.try_for_each(|index| self.machine.evaluate(Side::After, index))?;
        self.check_inactive_lanes(last);
        self.seal_masked_writes();
        Ok(())
    }

    fn run_pair(&mut self, before: &Inst<'a>, index: usize) -> Result<(), Failure> {
        match before.effect {
            // No lane waits at a return but the caller's, which the contract covers.
            Effect::Return | Effect::TailCall => self.machine.check_contract(before, index)?,
            _ => self.check_inactive_lanes(index),
        }
        let machine = &mut self.machine;
        let after = machine.inst(Side::After, index);
        let results = machine.shared_results(index);
        if let Effect::Call(mask) = before.effect {
            machine.clobber(&machine.lowering.masks[mask]);
        }
        machine.write_results(Side::Before, before, &results);
        machine.write_results(Side::After, after, &results);
        machine.undefine(before);
        machine.storage.inactive_writes.clear();
        machine.inactive_loads.clear();
        if before.writes(Registers::EXEC) {
            self.follow_exec();
        }
        Ok(())
    }
}

impl<'a> Machine<'a, '_> {
    /// An inserted instruction may look just like an original one. Its address or its inputs tell them apart.
    fn is_partner(&mut self, before: &Inst<'a>, index: usize) -> bool {
        let after = self.inst(Side::After, index);
        // Any address will do for one that is undefined, so an access must also look as it did.
        let looks_alike = || {
            let is_rewritten = before.sources.iter().any(|it| matches!(it, Source::Object(_)));
            before.results == after.results
                && (is_rewritten || before.sources[..Access::BASE] == after.sources[..Access::BASE])
        };
        is_same(before, after, &self.lowering.renamable)
            && match before.effect {
                Effect::Access(_) => looks_alike() && self.compare_addresses(before, index).is_ok(),
                _ => self.compare_inputs(before, index).is_ok(),
            }
    }

    /// Whether the second function's instruction with this index gets what `before` does.
    fn compare_inputs(&mut self, before: &Inst<'a>, index: usize) -> Result<(), Fault> {
        let (after, abi) = (self.inst(Side::After, index), &self.lowering.abi);
        let hidden: &[Registers] = match before.effect {
            Effect::Call(_) => &[abi.exec(), abi.stack_pointer, Registers::FLAT_SCRATCH],
            _ => &[abi.exec()],
        };
        for registers in hidden.iter().map(|&it| Source::Registers(it)) {
            self.compare_source(registers, registers, index)?;
        }
        let mut sources = before.sources.iter().zip(&after.sources);
        if let Effect::Access(_) = before.effect {
            self.compare_addresses(before, index)?;
            sources.nth(Access::DATA - 1);
        }
        sources.try_for_each(|(&ours, &theirs)| self.compare_source(ours, theirs, index))
    }

    /// With equal inputs, a pair has equal results. They are worked out where they can be, since exec and the
    /// stack pointer may come of them.
    fn shared_results(&mut self, index: usize) -> SmallVec<[Value; 4]> {
        let inst = self.inst(Side::After, index);
        let known = self.results(Side::After, inst).unwrap_or_default();
        let dwords = inst.results.iter().flat_map(|result| result.dwords());
        let result = |(at, register): (usize, Registers)| {
            let name = Node::Result { inst: index as u32, index: at as u32, sort: Sort::of(register) };
            let named = |terms: &mut Terms<'a>, [term]: [Term; 1]| {
                if term == Term::UNKNOWN || terms.as_sum(term).1.len() > MAX_ADDENDS {
                    terms.add(name.clone())
                } else {
                    term
                }
            };
            self.storage.values.map([known.get(at).copied().unwrap_or(Value::UNKNOWN)], named)
        };
        dwords.enumerate().map(result).collect()
    }

    fn clobber(&mut self, preserved: &RegisterMask) {
        for side in Side::BOTH {
            for unit in 0..self.storage.units.registers.len() {
                let piece = self.storage.units.registers[unit];
                if !preserved.contains(piece) {
                    let lanes = self.lanes_of(side, piece);
                    self.storage.write_unit(side, piece.into(), side.absent(), lanes);
                }
            }
        }
    }
}
