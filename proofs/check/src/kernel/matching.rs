//! Checks a hint's claims of which instruction is which.

use rustc_hash::FxHashMap;
use wavecheck_amd::machine::{Flags, Function, Inst, Physical, Tuple};
use wavecheck_core::problem::{Edit, Operation};

use super::shape::Shape;
use super::steps::Step;
use super::{Claim, Pair};
use crate::refusal::{Refusal, Side};

/// How the instructions of the first function, each by its index, fare in the second.
pub(super) struct Matching {
    /// The instruction that each has become.
    pub(super) partners: Vec<Option<u32>>,
    /// Set for those that are rematerialized or left out. Equal shapes have equal numbers.
    pub(super) operations: Vec<Option<Operation>>,
    /// The register of each operand of those that have partners.
    pub(super) registers: Vec<Option<Tuple>>,
    /// What else the second function has, in order.
    pub(super) insertions: Vec<Insertion>,
}

pub(super) struct Insertion {
    pub(super) block: usize,
    /// The instruction of the first function that it comes before. That may be the block's end.
    pub(super) before: usize,
    /// The instruction of the second function.
    pub(super) line: usize,
    pub(super) inserted: Inserted,
}

pub(super) enum Inserted {
    Edit(Edit),
    Rematerialized(usize),
}

struct Verifier<'p, 'f> {
    pair: &'p Pair<'f>,
    matching: Matching,
    operations: FxHashMap<Shape<'f>, Operation>,
    /// Found when it first matters.
    changes_mode: Option<bool>,
}

pub(super) fn verify(pair: &Pair, claims: &[Option<Claim>]) -> Result<Matching, Refusal> {
    let body = &pair.before.body;
    let matching = Matching {
        partners: vec![None; body.insts.len()],
        operations: vec![None; body.insts.len()],
        registers: vec![None; body.operands.len()],
        insertions: Vec::new(),
    };
    let mut verifier = Verifier { pair, matching, operations: FxHashMap::default(), changes_mode: None };
    (0..body.blocks.len()).rev().try_for_each(|block| verifier.block(block, claims))?;
    verifier.matching.insertions.reverse();
    Ok(verifier.matching)
}

impl Verifier<'_, '_> {
    /// Goes backward, so that each insertion knows the original that follows it.
    fn block(&mut self, block: usize, claims: &[Option<Claim>]) -> Result<(), Refusal> {
        let (before, after) = (self.pair.before, self.pair.after);
        let mut unmatched = before.body.blocks[block].insts.clone();
        for &(line, ref step) in self.pair.steps.blocks[block].iter().rev() {
            let is_alike = |at: usize| {
                before.body.insts.get(at).is_some_and(|it| before.survives_allocation(it))
                    && Shape::of(before, at) == Shape::of(after, line)
            };
            let inserted = match (step, claims.get(line).copied().flatten()) {
                (Step::Edit(edit), _) => Inserted::Edit(edit.clone()),
                (Step::Inst, Some(Claim::Original(at))) if unmatched.contains(&at) && is_alike(at) => {
                    (at + 1..unmatched.end).try_for_each(|skipped| self.leave_out(skipped))?;
                    self.pair_up(at, line);
                    unmatched.end = at;
                    continue;
                }
                (Step::Inst, Some(Claim::Rematerialized(of)))
                    if is_alike(of) && Shape::of(before, of).is_rematerializable() =>
                {
                    self.rematerialize(of, line)?;
                    Inserted::Rematerialized(of)
                }
                (Step::Inst, _) => {
                    let message = "the function had no such instruction here before allocation";
                    return Err(Refusal::unsupported(
                        Side::After,
                        after,
                        after.body.insts[line].text,
                        message,
                    ));
                }
            };
            self.matching.insertions.push(Insertion { block, before: unmatched.end, line, inserted });
        }
        unmatched.try_for_each(|skipped| self.leave_out(skipped))
    }

    fn pair_up(&mut self, at: usize, line: usize) {
        let (ours, theirs) = (&self.pair.before.body, &self.pair.after.body);
        self.matching.partners[at] = Some(line as u32);
        let registers = &mut self.matching.registers[ours.operand_indices(&ours.insts[at])];
        for (register, operand) in registers.iter_mut().zip(theirs.operands(&theirs.insts[line])) {
            *register = operand.tuple();
        }
    }

    fn leave_out(&mut self, at: usize) -> Result<(), Refusal> {
        let before = self.pair.before;
        if Shape::of(before, at).is_rematerializable() {
            self.make_pure(at);
        } else if before.survives_allocation(&before.body.insts[at]) {
            let message = "the allocated function does not have this instruction";
            return Err(Refusal::unsupported(Side::Before, before, before.body.insts[at].text, message));
        }
        Ok(())
    }

    /// The checker does not follow `$mode`, so it must be the same everywhere.
    fn rematerialize(&mut self, of: usize, line: usize) -> Result<(), Refusal> {
        let (before, after) = (self.pair.before, self.pair.after);
        let changes_mode = || before.body.insts.iter().any(|inst| names_mode(before, inst, Flags::DEF));
        if names_mode(before, &before.body.insts[of], Flags::empty())
            && *self.changes_mode.get_or_insert_with(changes_mode)
        {
            let message =
                "this rematerializes an instruction that reads `$mode`, in a function that changes it";
            return Err(Refusal::unsupported(Side::After, after, after.body.insts[line].text, message));
        }
        self.make_pure(of);
        Ok(())
    }

    fn make_pure(&mut self, at: usize) {
        let next = Operation(self.operations.len() as u32);
        self.matching.operations[at] =
            Some(*self.operations.entry(Shape::of(self.pair.before, at)).or_insert(next));
    }
}

fn names_mode(function: &Function, inst: &Inst, flags: Flags) -> bool {
    function.body.operands(inst).iter().any(|it| it.physical() == Some(Physical::Mode) && it.has(flags))
}
