//! Finds which instruction of the allocated function is which.
//!
//! Each block is read from its end. Where the two differ, the allocator has repeated an instruction
//! just before a use, or dropped one whose uses it all served so. The use says which instruction that
//! is: it is matched already, and wants a certain value in the register that the line writes.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use wavecheck_amd::banks::DWORD;
use wavecheck_core::problem::{Edit, Location, Operation};

use super::signature::{Signature, is_general, is_repeatable, starts_with_general};
use super::slots::Slots;
use super::steps::{Reader, Step, Steps};
use super::{Extra, ExtraKind, Look, Matching, Refusal, Side, location};
use crate::mir::body::{Body, Flags, Inst, Operand, Register};
use crate::mir::module::Function;
use crate::mir::opcode::Role;
use crate::mir::register::{Bytes, RegisterClass, Tuple};

/// How many copies are followed back from a use to the instruction that made its value.
const MAX_COPIES: usize = 16;

/// One dword of a register of the first function.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Name {
    Virtual(u32, u16),
    Physical(Location),
}

/// A dword, as the instruction of the first function with this index reads it.
type Wanted = (Name, usize);

/// The dwords that an operand of the first function names, if its width is `len`.
fn names(operand: &Operand, len: u16) -> impl Iterator<Item = Name> {
    let register = operand.register().map(|it| it.register);
    (0..len).step_by(DWORD.into()).filter_map(move |byte| match register? {
        Register::Virtual { number, part } => {
            Some(Name::Virtual(number, (part.map_or(0, |it| it.offset) + byte) / DWORD))
        }
        Register::Physical(physical) => Some(Name::Physical(location(physical.tuple()?).plus(byte))),
    })
}

fn dwords(first: Location, bytes: u16) -> impl Iterator<Item = Location> {
    (0..bytes).step_by(DWORD.into()).map(move |byte| first.plus(byte))
}

struct Aligner<'a, 'f> {
    before: &'f Function<'a>,
    after: &'f Function<'a>,
    /// For each instruction of the first function that the second should have.
    signatures: Vec<Option<Signature>>,
    matching: Matching,
    operations: FxHashMap<Signature, Operation>,
    /// Made when the two first differ.
    index: Option<Index>,
    /// What the rest of the block reads from each place.
    wanted: FxHashMap<Location, Wanted>,
}

#[derive(Default)]
struct Index {
    repeatable: FxHashMap<Signature, Vec<usize>>,
    /// The instructions that write each register.
    writers: FxHashMap<Name, SmallVec<[usize; 1]>>,
}

/// Whether the second function has a line for this one.
fn is_kept(function: &Function, inst: &Inst) -> bool {
    match inst.role {
        Role::Debug | Role::Bundle | Role::Kill => false,
        Role::Undefine => !starts_with_general(function, inst, 1),
        Role::Copy => !starts_with_general(function, inst, 2),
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
    let mut aligner = Aligner {
        before,
        after,
        signatures: before
            .body
            .insts
            .iter()
            .map(|inst| is_kept(before, inst).then(|| Signature::of(before, inst)))
            .collect(),
        matching: Matching {
            partners: vec![None; insts],
            operations: vec![None; insts],
            places: vec![None; operands],
            ..Matching::default()
        },
        operations: FxHashMap::default(),
        index: None,
        wanted: FxHashMap::default(),
    };
    let mut reader = Reader::new(after, slots);
    let mut blocks: Vec<Steps> =
        (0..before.body.blocks.len()).map(|block| reader.block(block)).collect::<Result<_, _>>()?;
    aligner.matching.exec_copy = reader.used_exec_copy();
    let is_literal = look == Look::Quick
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
                        extras.insert(
                            first_extra,
                            Extra {
                                before: (block, after),
                                line: later,
                                kind: ExtraKind::Repeat { of, is_guess: false },
                            },
                        );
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
        &mut self,
        line: usize,
        pending: &[usize],
        next: usize,
        block_end: usize,
    ) -> Result<Explanation, Refusal> {
        let (before, inst) = (self.before, &self.after.body.insts[line]);
        let signature = Signature::of(self.after, inst);
        let last =
            pending.len().checked_sub(1).filter(|&last| self.signatures[pending[last]] == Some(signature));
        let result = self.after.body.operands(inst).first().and_then(Operand::tuple);
        let wanted = result
            .and_then(|it| dwords(location(it), it.bytes.len).find_map(|at| self.wanted.get(&at).copied()));
        // Several blocks may follow and want different things, so what one of them wants is only a hint.
        // It counts against an instruction that was repeated elsewhere, and so may be gone from here.
        let is_elsewhere = |reader: usize| {
            pending.last().is_some_and(|&at| before.body.block_of(at) != before.body.block_of(reader))
        };
        let writes_wanted = |at: usize| {
            wanted.is_none_or(|(name, reader)| {
                is_elsewhere(reader) && !self.may_be_dropped(at) || self.written_by(at).contains(&name)
            })
        };
        let is_constant = is_constant(self.after, inst);
        if let Some(last) = last.filter(|&last| {
            !is_constant && writes_wanted(pending[last])
                || !is_repeatable(before, &before.body.insts[pending[last]])
        }) {
            return Ok(Explanation::Is(last));
        }
        // Only repeatable instructions can have been dropped on the way to this one.
        let nearest = |signatures: &[Option<Signature>]| {
            let is_end = |&position: &usize| {
                signatures[pending[position]] == Some(signature)
                    || !is_repeatable(before, &before.body.insts[pending[position]])
            };
            (0..pending.len())
                .rev()
                .find(is_end)
                .filter(|&position| signatures[pending[position]] == Some(signature))
        };
        let candidates = self
            .index()
            .repeatable
            .get(&signature)
            .map(|all| (all[all.partition_point(|&at| at < next).saturating_sub(1)], all.len()));
        let Some((latest, count)) = candidates else {
            let unmatched = || {
                Refusal::unsupported(
                    Side::After,
                    self.after,
                    inst.text,
                    "the function had no such instruction here before allocation",
                )
            };
            return nearest(&self.signatures).map(Explanation::Is).ok_or_else(unmatched);
        };
        // Constants are all alike, so each is taken for a repeat, and its original for dropped.
        if is_constant {
            return Ok(Explanation::Repeat { of: latest, is_guess: false });
        }
        Ok(
            match (
                wanted.and_then(|wanted| self.maker(self.seen_from(wanted, block_end), signature)),
                nearest(&self.signatures),
            ) {
                (Some(of), Some(position))
                    if pending[position] == of
                        && pending[position + 1..].iter().all(|&at| self.may_be_dropped(at)) =>
                {
                    Explanation::Is(position)
                }
                (Some(of), _) if is_repeatable(before, &before.body.insts[of]) => {
                    Explanation::Repeat { of, is_guess: false }
                }
                (_, Some(position)) => Explanation::Is(position),
                (_, None) => Explanation::Repeat { of: latest, is_guess: count > 1 },
            },
        )
    }

    /// Whether there is a sign that the allocator had no need of an instruction.
    fn may_be_dropped(&self, at: usize) -> bool {
        self.matching.operations[at].is_some() || is_constant(self.before, &self.before.body.insts[at])
    }

    fn width(&self, operand: &Operand) -> u16 {
        match operand.register().map(|it| it.register) {
            Some(Register::Virtual { part: Some(Bytes { len, .. }), .. }) => len,
            Some(Register::Virtual { number, .. }) => {
                self.before.body.class(number).and_then(RegisterClass::parse).map_or(DWORD, |it| it.bytes)
            }
            _ => operand.tuple().map_or(0, |it| it.bytes.len),
        }
    }

    fn written_by(&self, at: usize) -> SmallVec<[Name; 4]> {
        let result = self.before.body.operands(&self.before.body.insts[at]).first();
        result.into_iter().flat_map(|result| names(result, self.width(result))).collect()
    }

    fn index(&mut self) -> &Index {
        let index = self.index.take().unwrap_or_else(|| {
            let mut index = Index::default();
            for (at, inst) in self.before.body.insts.iter().enumerate() {
                let signature = self.signatures[at].filter(|_| is_repeatable(self.before, inst));
                signature
                    .into_iter()
                    .for_each(|signature| index.repeatable.entry(signature).or_default().push(at));
                if self.before.body.registers(inst).next().is_some_and(|it| it.flags.contains(Flags::DEF)) {
                    self.written_by(at)
                        .into_iter()
                        .for_each(|name| index.writers.entry(name).or_default().push(at));
                }
            }
            index
        });
        self.index.insert(index)
    }

    /// What another block reads comes from this one, which ends at `end`, if it is written here.
    fn seen_from(&self, (name, reader): Wanted, end: usize) -> Wanted {
        let blocks = &self.before.body.blocks;
        let insts = &blocks[blocks.partition_point(|block| block.insts.end < end)].insts;
        let writers = self.index.as_ref().and_then(|index| index.writers.get(&name));
        let is_written_here = writers.is_some_and(|all| all.iter().any(|at| insts.contains(at)));
        (name, if is_written_here && !insts.contains(&reader) { end - 1 } else { reader })
    }

    /// The instruction with this signature whose result `wanted` is, or is a copy of.
    fn maker(&self, wanted: Wanted, signature: Signature) -> Option<usize> {
        let (mut pending, writers, body) = (vec![wanted], &self.index.as_ref()?.writers, &self.before.body);
        for _ in 0..MAX_COPIES {
            let (name, reader) = pending.pop()?;
            let all = writers.get(&name).map_or(&[][..], |all| all);

            let (earlier, later) = all.split_at(all.partition_point(|&at| at < reader));
            // A write earlier in the reader's own block is the only one that can reach it.
            let start = body.blocks[body.block_of(reader)].insts.start;
            let count = if earlier.last().is_some_and(|&at| at >= start) { 1 } else { all.len() };
            let reaching = earlier.iter().rev().chain(later).copied().take(count);
            if let Some(at) = reaching.clone().find(|&at| self.signatures[at] == Some(signature)) {
                return Some(at);
            }
            let first = pending.len();
            for copy in reaching.filter(|&at| body.insts[at].role == Role::Copy) {
                let (source, place) = (
                    body.operands(&body.insts[copy]).get(1)?,
                    self.written_by(copy).iter().position(|&it| it == name)?,
                );
                pending.extend(names(source, self.width(source)).nth(place).map(|name| (name, copy)));
            }
            pending[first..].reverse();
        }
        None
    }

    fn make_pure(&mut self, at: usize) {
        let next = Operation(self.operations.len() as u32);
        self.matching.operations[at] =
            self.signatures[at].map(|signature| *self.operations.entry(signature).or_insert(next));
    }

    fn drop_inst(&mut self, at: usize) -> Result<(), Refusal> {
        let inst = &self.before.body.insts[at];
        if !is_repeatable(self.before, inst) {
            return Err(Refusal::unsupported(
                Side::Before,
                self.before,
                inst.text,
                "the allocated function does not have this instruction",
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
        let pairs = ours.operands(&ours.insts[at]).iter().zip(theirs.operands(&theirs.insts[line]));
        let pairs = pairs.filter_map(|(ours, theirs)| {
            Some((ours, ours.register()?.flags.contains(Flags::DEF), theirs.tuple()?))
        });
        for (_, _, tuple) in pairs.clone().filter(|&(_, writes, _)| writes) {
            dwords(location(tuple), tuple.bytes.len).for_each(|at| _ = self.wanted.remove(&at));
        }
        for (operand, _, tuple @ Tuple { bytes, .. }) in pairs.filter(|&(_, writes, _)| !writes) {
            self.wanted.extend(
                dwords(location(tuple), bytes.len).zip(names(operand, bytes.len).map(|name| (name, at))),
            );
        }
    }

    fn follow(&mut self, edit: &Edit) {
        if let Edit::Move { to, from, bytes, .. } = *edit {
            let moved: SmallVec<[_; 4]> = dwords(to, bytes)
                .zip(dwords(from, bytes))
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
