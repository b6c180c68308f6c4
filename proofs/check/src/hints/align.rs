//! Finds which instruction of the allocated function is which.
//!
//! Each block is read from its end. Where the two differ, the allocator has rematerialized an instruction
//! just before a use, or dropped one whose uses it all served so. The use says which instruction that
//! is: it is matched already, and wants a certain value in the register that the line writes.

use std::cell::OnceCell;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use wavecheck_amd::machine::{Body, Flags, Function, HALF, Operand};
use wavecheck_core::problem::{Edit, Location};

use super::definitions::{Definitions, Signature, Unit, Wanted};
use crate::kernel::demand::Unread;
use crate::kernel::shape::Shape;
use crate::kernel::steps::{Step, location};
use crate::kernel::{Claim, Pair};

struct Aligner<'f> {
    before: &'f Function<'f>,
    after: &'f Function<'f>,
    /// For each instruction of the first function that the second should have.
    signatures: &'f [Option<Signature>],
    unread: &'f Unread,
    unit: Unit,
    claims: Vec<Option<Claim>>,
    guesses: Vec<usize>,
    /// Whether each instruction of the first function has been found to be rematerialized or dropped.
    is_moved: Vec<bool>,
    /// Made when the two first differ.
    definitions: OnceCell<Definitions<'f>>,
    /// What the rest of the block reads from each location.
    wanted: FxHashMap<Location, Wanted>,
}

/// A claim for each instruction of the second function that can be explained, and those whose claims are guesses.
/// `by_use` follows uses from block to block, and does so even where the two functions look alike.
pub(super) fn align(pair: &Pair, unread: &Unread, by_use: bool) -> (Vec<Option<Claim>>, Vec<usize>) {
    let Pair { before, after, .. } = *pair;
    if !by_use && let Some(claims) = one_for_one(pair) {
        return (claims, Vec::new());
    }
    let signature = |(at, inst)| before.survives_allocation(inst).then(|| Signature::of(before, at));
    let signatures: Vec<_> = before.body.insts.iter().enumerate().map(signature).collect();
    let mut aligner = Aligner {
        before,
        after,
        signatures: &signatures,
        unread,
        unit: Unit::of(&after.body),
        claims: vec![None; after.body.insts.len()],
        guesses: Vec::new(),
        is_moved: vec![false; signatures.len()],
        definitions: OnceCell::new(),
        wanted: FxHashMap::default(),
    };
    let blocks = &before.body.blocks;
    let mut wanted_on_entry = vec![FxHashMap::default(); blocks.len()];
    for block in if by_use { successors_first(&before.body) } else { (0..blocks.len()).rev().collect() } {
        aligner.wanted.clear();
        aligner.wanted.extend(blocks[block].successors.iter().flat_map(|&next| &wanted_on_entry[next]));
        aligner.block(block, &pair.steps.blocks[block]);
        if by_use {
            wanted_on_entry[block] = aligner.wanted.clone();
        }
    }
    (aligner.claims, aligner.guesses)
}

/// The claims for two functions that have the same instructions in the same order.
fn one_for_one(pair: &Pair) -> Option<Vec<Option<Claim>>> {
    let Pair { before, after, .. } = *pair;
    let mut claims = vec![None; after.body.insts.len()];
    for (block, steps) in before.body.blocks.iter().zip(&pair.steps.blocks) {
        let mut originals =
            block.insts.clone().filter(|&at| before.survives_allocation(&before.body.insts[at]));
        for &(line, _) in steps.iter().filter(|(_, step)| matches!(step, Step::Inst)) {
            let at = originals.next().filter(|&at| Shape::of(before, at) == Shape::of(after, line))?;
            claims[line] = Some(Claim::Original(at));
        }
        if originals.next().is_some() {
            return None;
        }
    }
    Some(claims)
}

fn is_constant(function: &Function, at: usize) -> bool {
    let operands = function.body.operands(&function.body.insts[at]);
    operands.iter().skip(1).all(|it| !it.is_explicit() || !function.is_general(it))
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

impl Aligner<'_> {
    /// Stops at an instruction that it cannot explain, which the kernel then reports.
    fn block(&mut self, block: usize, steps: &[(usize, Step)]) {
        let insts = self.before.body.blocks[block].insts.clone();
        let mut pending: Vec<usize> = insts.clone().filter(|&at| self.signatures[at].is_some()).collect();
        // The last original that was matched, and its line.
        let (mut next, mut matched) = (insts.end, None);
        for &(line, ref step) in steps.iter().rev() {
            if let Step::Edit(edit) = step {
                self.follow(edit);
                continue;
            }
            let Some(explanation) = self.explain(line, &pending, next, insts.end) else { return };
            let of = match explanation {
                Explanation::Rematerialized { of, is_guess } => {
                    self.is_moved[of] = true;
                    self.claims[line] = Some(Claim::Rematerialized(of));
                    // Of two lines for one instruction, the earlier is the original.
                    match matched.as_mut().filter(|_| of == next) {
                        Some(later) => self.claims.swap(std::mem::replace(later, line), line),
                        None => self.guesses.extend(is_guess.then_some(line)),
                    }
                    of
                }
                Explanation::Is(position) => {
                    pending.drain(position + 1..).for_each(|dropped| self.is_moved[dropped] = true);
                    (next, matched) = (pending.remove(position), Some(line));
                    self.claims[line] = Some(Claim::Original(next));
                    next
                }
            };
            self.want_inputs(of, line);
        }
        pending.into_iter().for_each(|dropped| self.is_moved[dropped] = true);
    }

    /// `pending` are the instructions that are not matched yet, and `next` is the last that was.
    fn explain(&self, line: usize, pending: &[usize], next: usize, block_end: usize) -> Option<Explanation> {
        let inst = &self.after.body.insts[line];
        let (signature, is_constant) = (Signature::of(self.after, line), is_constant(self.after, line));
        let result = self.after.body.operands(inst).first().and_then(Operand::tuple);
        let wanted = result.and_then(|it| {
            self.unit.locations(location(it), it.bytes.len).find_map(|at| self.wanted.get(&at).copied())
        });
        if let Some(&last) = pending.last()
            && self.signatures[last] == Some(signature)
            && (!is_constant && wanted.is_none_or(|it| self.may_define(last, it))
                || !self.is_rematerializable(last))
        {
            return Some(Explanation::Is(pending.len() - 1));
        }
        let definitions =
            self.definitions.get_or_init(|| Definitions::new(self.before, self.signatures, self.unit));
        let Some(candidates) = definitions.rematerializable(signature) else {
            return self.nearest(pending, signature).map(Explanation::Is);
        };
        let latest = candidates[candidates.partition_point(|&at| at < next).saturating_sub(1)];
        // Constants are all alike, so each is taken for a rematerialization, and its original for dropped.
        if is_constant {
            return Some(Explanation::Rematerialized { of: latest, is_guess: false });
        }
        let definition =
            wanted.and_then(|wanted| definitions.of(definitions.seen_from(wanted, block_end), signature));
        Some(match (definition, self.nearest(pending, signature)) {
            (Some(of), Some(position))
                if pending[position] == of
                    && pending[position + 1..].iter().all(|&at| self.may_be_dropped(at)) =>
            {
                Explanation::Is(position)
            }
            (Some(of), _) if self.is_rematerializable(of) => {
                Explanation::Rematerialized { of, is_guess: false }
            }
            (_, Some(position)) => Explanation::Is(position),
            (_, None) => Explanation::Rematerialized { of: latest, is_guess: candidates.len() > 1 },
        })
    }

    /// Whether nothing speaks against the instruction `at` as the one that gives what is wanted.
    fn may_define(&self, at: usize, (name, reader): Wanted) -> bool {
        let body = &self.before.body;
        // Several blocks may follow and want different things, so what one of them wants is only a hint.
        // It counts against an instruction that was rematerialized elsewhere, and so may be gone from here.
        body.block_of(at) != body.block_of(reader) && !self.may_be_dropped(at)
            || self.unit.written_by(body, at).contains(&name)
    }

    /// The position of the last pending instruction with this signature, if all after it can have been dropped.
    fn nearest(&self, pending: &[usize], signature: Signature) -> Option<usize> {
        let is_alike = |at: usize| self.signatures[at] == Some(signature);
        let position = pending.iter().rposition(|&at| is_alike(at) || !self.is_rematerializable(at))?;
        is_alike(pending[position]).then_some(position)
    }

    fn is_rematerializable(&self, at: usize) -> bool {
        Shape::of(self.before, at).is_rematerializable()
    }

    /// Whether there is a sign that the allocator had no need of an instruction.
    fn may_be_dropped(&self, at: usize) -> bool {
        self.is_moved[at] || is_constant(self.before, at)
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
            let unread = self.unread.get(&index).copied().unwrap_or_default();
            let is_read = |at: Location| !unread.contains((at.offset() - first.offset()) / usize::from(HALF));
            let wanted = self.unit.locations(first, len).zip(self.unit.names(operand, len));
            self.wanted
                .extend(wanted.filter(|&(at, _)| is_read(at)).map(|(location, name)| (location, (name, at))));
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
    Rematerialized {
        of: usize,
        is_guess: bool,
    },
}
