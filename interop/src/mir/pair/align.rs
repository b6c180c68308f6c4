//! Finds which instruction of the allocated function is which.
//!
//! Each block is read from its end. Where the two differ, the allocator has repeated an instruction
//! just before a use, or dropped one whose uses it all served so. The use says which instruction that
//! is: it is matched already, and wants a certain value in the register that the line writes.

use std::cell::OnceCell;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use wavecheck_core::problem::{Edit, Location, Operation};

use super::demand::unread_halves;
use super::makers::{Makers, Unit, Wanted};
use super::matching::{Extra, ExtraKind, Matching};
use super::signature::{Signature, is_general, is_identity_copy, is_repeatable, starts_with_general};
use super::slots::Slots;
use super::steps::{Reader, Step, Steps};
use super::{Look, Refusal, Side, location};
use crate::mir::body::{Body, Flags, Inst, Operand};
use crate::mir::halves::HALF;
use crate::mir::module::Function;
use crate::mir::opcode::Role;

struct Aligner<'a, 'f> {
    before: &'f Function<'a>,
    after: &'f Function<'a>,
    /// For each instruction of the first function that the second should have.
    signatures: &'f [Option<Signature>],
    unit: Unit,
    matching: Matching,
    operations: FxHashMap<Signature, Operation>,
    /// Made when the two first differ.
    makers: OnceCell<Makers<'a, 'f>>,
    /// What the rest of the block reads from each place.
    wanted: FxHashMap<Location, Wanted>,
}

/// Whether the second function has a line for this one.
fn is_kept(function: &Function, inst: &Inst) -> bool {
    match inst.role {
        Role::Debug | Role::Bundle | Role::Kill => false,
        Role::Undefine => !starts_with_general(function, inst, 1),
        Role::Copy => !starts_with_general(function, inst, 2) && !is_identity_copy(function, inst),
        _ => true,
    }
}

fn is_constant(function: &Function, inst: &Inst) -> bool {
    function
        .body
        .operands(inst)
        .iter()
        .skip(1)
        .all(|it| it.text.starts_with("implicit") || !is_general(function, it))
}

pub(super) fn align(
    before: &Function,
    after: &Function,
    slots: &Slots,
    look: Look,
) -> Result<Matching, Refusal> {
    let (insts, operands) = (before.body.insts.len(), before.body.operands.len());
    let signature = |inst| is_kept(before, inst).then(|| Signature::of(before, inst));
    let signatures: Vec<_> = before.body.insts.iter().map(signature).collect();
    let mut aligner = Aligner {
        before,
        after,
        signatures: &signatures,
        unit: Unit::of(&after.body),
        matching: Matching {
            partners: vec![None; insts],
            operations: vec![None; insts],
            places: vec![None; operands],
            unread: if look == Look::Quick { FxHashMap::default() } else { unread_halves(before) },
            follows_flags: look != Look::Quick,
            ..Matching::default()
        },
        operations: FxHashMap::default(),
        makers: OnceCell::new(),
        wanted: FxHashMap::default(),
    };
    let mut reader = Reader::new(after, slots);
    let mut blocks: Vec<Steps> =
        (0..before.body.blocks.len()).map(|block| reader.block(block)).collect::<Result<_, _>>()?;
    aligner.matching.exec_copy = reader.used_exec_copy();
    let is_literal = look != Look::Careful
        && blocks.iter().enumerate().all(|(block, steps)| aligner.is_unchanged(block, steps));
    let mut wanted_on_entry = vec![FxHashMap::default(); blocks.len()];
    let order = if look == Look::Careful {
        successors_first(&before.body)
    } else {
        (0..blocks.len()).rev().collect()
    };
    for block in order {
        aligner.wanted.clear();
        aligner
            .wanted
            .extend(before.body.blocks[block].successors.iter().flat_map(|&next| &wanted_on_entry[next]));
        aligner.block(block, std::mem::take(&mut blocks[block]), is_literal)?;
        if look == Look::Careful {
            wanted_on_entry[block] = aligner.wanted.clone();
        }
    }
    aligner.matching.extras.reverse();
    aligner.matching.extras.sort_by_key(|extra| extra.before.0);
    Ok(aligner.matching)
}

/// Each block after those that follow it, loops aside. LLVM's own order may put a use above its definition.
fn successors_first(body: &Body) -> Vec<usize> {
    let (mut order, mut is_seen) = (Vec::new(), vec![false; body.blocks.len()]);
    let mut pending: Vec<(usize, bool)> = (0..body.blocks.len()).rev().map(|block| (block, false)).collect();
    while let Some((block, is_done)) = pending.pop() {
        if is_done {
            order.push(block);
        } else if !std::mem::replace(&mut is_seen[block], true) {
            pending.push((block, true));
            pending.extend(body.blocks[block].successors.iter().map(|&next| (next, false)));
        }
    }
    order
}

impl Aligner<'_, '_> {
    fn is_unchanged(&self, block: usize, steps: &Steps) -> bool {
        let theirs = steps
            .iter()
            .filter(|(_, step)| matches!(step, Step::Inst))
            .map(|&(line, _)| Signature::of(self.after, &self.after.body.insts[line]));
        self.signatures[self.before.body.blocks[block].insts.clone()].iter().flatten().copied().eq(theirs)
    }

    fn block(&mut self, block: usize, steps: Steps, is_literal: bool) -> Result<(), Refusal> {
        let insts = self.before.body.blocks[block].insts.clone();
        let mut pending: Vec<usize> = insts.clone().filter(|&at| self.signatures[at].is_some()).collect();
        // The last match: its line, the instruction after it, and how many extras there were.
        let (mut next, mut married) = (insts.end, None);
        for (line, step) in steps.into_iter().rev() {
            let kind = match step {
                Step::Edit(edit) => {
                    self.follow(&edit);
                    ExtraKind::Edit(edit)
                }
                Step::Inst if is_literal => {
                    next = pending.pop().unwrap_or(next);
                    self.marry(next, line);
                    continue;
                }
                Step::Inst => match self.explain(line, &pending, next, insts.end)? {
                    // Of two lines for one instruction, the earlier is the original.
                    Explanation::Repeat { of, .. }
                        if let Some((later, after, first_extra)) = married.filter(|_| of == next) =>
                    {
                        let extras = &mut self.matching.extras;
                        let kind = ExtraKind::Repeat { of, is_guess: false };
                        extras.insert(first_extra, Extra { before: (block, after), line: later, kind });
                        extras[first_extra..].iter_mut().for_each(|extra| extra.before.1 = after);
                        married = Some((line, after, extras.len()));
                        self.make_pure(of);
                        self.marry(of, line);
                        self.want_inputs(of, line);
                        continue;
                    }
                    Explanation::Repeat { of, is_guess } => {
                        self.make_pure(of);
                        self.want_inputs(of, line);
                        ExtraKind::Repeat { of, is_guess }
                    }
                    Explanation::Is(position) => {
                        pending.drain(position + 1..).try_for_each(|dropped| self.drop_inst(dropped))?;
                        married = Some((line, next, self.matching.extras.len()));
                        next = pending.remove(position);
                        self.marry(next, line);
                        self.want_inputs(next, line);
                        continue;
                    }
                },
            };
            self.matching.extras.push(Extra { before: (block, next), line, kind });
        }
        pending.into_iter().try_for_each(|dropped| self.drop_inst(dropped))
    }

    /// `pending` are the instructions that are not matched yet, and `next` is the last that was.
    fn explain(
        &self,
        line: usize,
        pending: &[usize],
        next: usize,
        block_end: usize,
    ) -> Result<Explanation, Refusal> {
        let inst = &self.after.body.insts[line];
        let (signature, is_constant) = (Signature::of(self.after, inst), is_constant(self.after, inst));
        let result = self.after.body.operands(inst).first().and_then(Operand::tuple);
        let wanted = result.and_then(|it| {
            self.unit.locations(location(it), it.bytes.len).find_map(|at| self.wanted.get(&at).copied())
        });
        if let Some(&last) = pending.last()
            && self.signatures[last] == Some(signature)
            && (!is_constant && wanted.is_none_or(|it| self.may_make(last, it)) || !self.is_repeatable(last))
        {
            return Ok(Explanation::Is(pending.len() - 1));
        }
        let makers = self.makers.get_or_init(|| Makers::new(self.before, self.signatures, self.unit));
        let Some(candidates) = makers.repeatable(signature) else {
            let message = "the function had no such instruction here before allocation";
            let unmatched = || Refusal::unsupported(Side::After, self.after, inst.text, message);
            return self.nearest(pending, signature).map(Explanation::Is).ok_or_else(unmatched);
        };
        let latest = candidates[candidates.partition_point(|&at| at < next).saturating_sub(1)];
        // Constants are all alike, so each is taken for a repeat, and its original for dropped.
        if is_constant {
            return Ok(Explanation::Repeat { of: latest, is_guess: false });
        }
        let maker = wanted.and_then(|wanted| makers.of(makers.seen_from(wanted, block_end), signature));
        Ok(match (maker, self.nearest(pending, signature)) {
            (Some(of), Some(position))
                if pending[position] == of
                    && pending[position + 1..].iter().all(|&at| self.may_be_dropped(at)) =>
            {
                Explanation::Is(position)
            }
            (Some(of), _) if self.is_repeatable(of) => Explanation::Repeat { of, is_guess: false },
            (_, Some(position)) => Explanation::Is(position),
            (_, None) => Explanation::Repeat { of: latest, is_guess: candidates.len() > 1 },
        })
    }

    /// Whether nothing speaks against the instruction `at` as the one that gives what is wanted.
    fn may_make(&self, at: usize, (name, reader): Wanted) -> bool {
        let body = &self.before.body;
        // Several blocks may follow and want different things, so what one of them wants is only a hint.
        // It counts against an instruction that was repeated elsewhere, and so may be gone from here.
        body.block_of(at) != body.block_of(reader) && !self.may_be_dropped(at)
            || self.unit.written_by(body, at).contains(&name)
    }

    /// The position of the last pending instruction with this signature, if all after it can have been dropped.
    fn nearest(&self, pending: &[usize], signature: Signature) -> Option<usize> {
        let is_alike = |at: usize| self.signatures[at] == Some(signature);
        let position = pending.iter().rposition(|&at| is_alike(at) || !self.is_repeatable(at))?;
        is_alike(pending[position]).then_some(position)
    }

    fn is_repeatable(&self, at: usize) -> bool {
        is_repeatable(self.before, &self.before.body.insts[at])
    }

    /// Whether there is a sign that the allocator had no need of an instruction.
    fn may_be_dropped(&self, at: usize) -> bool {
        self.matching.operations[at].is_some() || is_constant(self.before, &self.before.body.insts[at])
    }

    fn make_pure(&mut self, at: usize) {
        let next = Operation(self.operations.len() as u32);
        self.matching.operations[at] =
            self.signatures[at].map(|signature| *self.operations.entry(signature).or_insert(next));
    }

    fn drop_inst(&mut self, at: usize) -> Result<(), Refusal> {
        if !self.is_repeatable(at) {
            let message = "the allocated function does not have this instruction";
            return Err(Refusal::unsupported(
                Side::Before,
                self.before,
                self.before.body.insts[at].text,
                message,
            ));
        }
        self.make_pure(at);
        Ok(())
    }

    fn marry(&mut self, at: usize, line: usize) {
        let (ours, theirs) = (&self.before.body, &self.after.body);
        self.matching.partners[at] = Some(line as u32);
        let places = &mut self.matching.places[ours.operand_indices(&ours.insts[at])];
        places
            .iter_mut()
            .zip(theirs.operands(&theirs.insts[line]))
            .for_each(|(place, operand)| *place = operand.tuple());
    }

    fn want_inputs(&mut self, at: usize, line: usize) {
        let (ours, theirs) = (&self.before.body, &self.after.body);
        let named = ours.operand_indices(&ours.insts[at]).zip(theirs.operands(&theirs.insts[line]));
        let named = named.filter_map(|(index, theirs)| Some((index, &ours.operands[index], theirs.tuple()?)));
        for (.., tuple) in named.clone().filter(|(_, operand, _)| operand.has(Flags::DEF)) {
            self.unit.locations(location(tuple), tuple.bytes.len).for_each(|at| _ = self.wanted.remove(&at));
        }
        // Where nothing is read, the register may hold what a later instruction wants.
        for (index, operand, tuple) in named.filter(|(_, it, _)| !it.has(Flags::DEF) && !it.has(Flags::UNDEF))
        {
            let (first, len) = (location(tuple), tuple.bytes.len);
            let unread = self.matching.unread.get(&index).copied().unwrap_or_default();
            let is_read = |at: Location| !unread.contains((at.offset() - first.offset()) / usize::from(HALF));
            let wanted = self.unit.locations(first, len).zip(self.unit.names(operand, len));
            self.wanted
                .extend(wanted.filter(|&(at, _)| is_read(at)).map(|(place, name)| (place, (name, at))));
        }
    }

    fn follow(&mut self, edit: &Edit) {
        if let Edit::Move { to, from, bytes, .. } = *edit {
            let moved: SmallVec<[_; 4]> = self
                .unit
                .locations(to, bytes)
                .zip(self.unit.locations(from, bytes))
                .filter_map(|(to, from)| Some((from, self.wanted.remove(&to)?)))
                .collect();
            self.wanted.extend(moved);
        }
    }
}

enum Explanation {
    /// The pending instruction at this position. Those after it were dropped.
    Is(usize),
    Repeat {
        of: usize,
        is_guess: bool,
    },
}
