//! Finds which instruction of the allocated function is which.
//!
//! Each block is read from its end. Where the two differ, the allocator has repeated an instruction
//! just before a use, or dropped one whose uses it all served so. The use says which instruction that
//! is: it is matched already, and wants a certain value in the register that the line writes.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use wavecheck_amd::banks::DWORD;
use wavecheck_core::problem::{Edit, Lanes, Location, Operation};

use super::signature::{Signature, is_general, is_repeatable};
use super::steps::{Reader, Slots, Step};
use super::{Extra, ExtraKind, Matching, Refusal, Side, location};
use crate::mir::body::{Flags, Inst, Operand, Register};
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
    wanted: FxHashMap<Location, Name>,
}

#[derive(Default)]
struct Index {
    repeatable: FxHashMap<Signature, Vec<usize>>,
    /// The copies and the repeatable instructions that write each register.
    writers: FxHashMap<Name, SmallVec<[usize; 1]>>,
}

/// Whether the second function has a line for this one.
fn is_kept(function: &Function, inst: &Inst) -> bool {
    let operands = function.body.operands(inst);
    let is_plain =
        |count: usize| operands.len() >= count && operands[..count].iter().all(|it| is_general(function, it));
    match inst.role {
        Role::Debug | Role::Bundle | Role::Kill => false,
        Role::Undefine => !is_plain(1),
        Role::Copy => !is_plain(2),
        _ => true,
    }
}

pub(super) fn align(before: &Function, after: &Function, slots: &Slots) -> Result<Matching, Refusal> {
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
            extras: Vec::new(),
        },
        operations: FxHashMap::default(),
        index: None,
        wanted: FxHashMap::default(),
    };
    let exec_copy = after.info_register("sgprForEXECCopy").and_then(|it| it.tuple());
    let mut reader = Reader { function: after, slots, exec_copy, lanes: Lanes::Running };
    for block in 0..before.body.blocks.len() {
        let first_extra = aligner.matching.extras.len();
        aligner.block(block, reader.block(block)?)?;
        aligner.matching.extras[first_extra..].reverse();
    }
    Ok(aligner.matching)
}

impl Aligner<'_, '_> {
    fn block(&mut self, block: usize, steps: SmallVec<[(usize, Step); 16]>) -> Result<(), Refusal> {
        let insts = self.before.body.blocks[block].insts.clone();
        let mut pending: Vec<usize> = insts.clone().filter(|&at| self.signatures[at].is_some()).collect();
        let mut next = insts.end;
        self.wanted.clear();
        for (line, step) in steps.into_iter().rev() {
            let kind = match step {
                Step::Edit(edit) => {
                    self.follow(&edit);
                    ExtraKind::Edit(edit)
                }
                Step::Inst => match self.explain(line, &pending, next)? {
                    Explanation::Repeat { of, is_guess } => {
                        self.make_pure(of);
                        self.want_inputs(of, line);
                        ExtraKind::Repeat { of, is_guess }
                    }
                    Explanation::Is(position) => {
                        pending.drain(position + 1..).try_for_each(|dropped| self.drop_inst(dropped))?;
                        next = pending.remove(position);
                        self.marry(next, line);
                        continue;
                    }
                },
            };
            self.matching.extras.push(Extra { before: (block, next), line, kind });
        }
        pending.into_iter().try_for_each(|dropped| self.drop_inst(dropped))
    }

    /// `pending` are the instructions that are not matched yet, and `next` is the last that was.
    fn explain(&mut self, line: usize, pending: &[usize], next: usize) -> Result<Explanation, Refusal> {
        let (before, inst) = (self.before, &self.after.body.insts[line]);
        let signature = Signature::of(self.after, inst);
        let last =
            pending.len().checked_sub(1).filter(|&last| self.signatures[pending[last]] == Some(signature));
        let result = self.after.body.operands(inst).first().and_then(Operand::tuple);
        let wanted = result
            .and_then(|it| dwords(location(it), it.bytes.len).find_map(|at| self.wanted.get(&at).copied()));
        let writes_wanted = |at: usize| wanted.is_none_or(|wanted| self.written_by(at).contains(&wanted));
        let is_constant = self
            .after
            .body
            .operands(inst)
            .iter()
            .skip(1)
            .filter(|it| !it.text.starts_with("implicit"))
            .all(|it| !is_general(self.after, it));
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
        Ok(match (wanted.and_then(|wanted| self.maker(wanted, signature, next)), nearest(&self.signatures)) {
            (Some(of), Some(position)) if pending[position] == of => Explanation::Is(position),
            (Some(of), _) => Explanation::Repeat { of, is_guess: false },
            (None, Some(position)) => Explanation::Is(position),
            (None, None) => Explanation::Repeat { of: latest, is_guess: count > 1 },
        })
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
                if signature.is_some() || inst.role == Role::Copy {
                    self.written_by(at)
                        .into_iter()
                        .for_each(|name| index.writers.entry(name).or_default().push(at));
                }
            }
            index
        });
        self.index.insert(index)
    }

    /// The instruction with this signature whose result `wanted` is, or is a copy of.
    fn maker(&self, wanted: Name, signature: Signature, next: usize) -> Option<usize> {
        let (mut pending, writers) = (vec![wanted], &self.index.as_ref()?.writers);
        for _ in 0..MAX_COPIES {
            let name = pending.pop()?;
            let all = writers.get(&name).map_or(&[][..], |all| all);
            let (earlier, later) = all.split_at(all.partition_point(|&at| at < next));
            if let Some(&at) =
                earlier.iter().rev().chain(later).find(|&&at| self.signatures[at] == Some(signature))
            {
                return Some(at);
            }
            for &copy in later.iter().chain(earlier).filter(|&&at| self.signatures[at].is_none()) {
                let (source, place) = (
                    self.before.body.operands(&self.before.body.insts[copy]).get(1)?,
                    self.written_by(copy).iter().position(|&it| it == name)?,
                );
                pending.extend(names(source, self.width(source)).nth(place));
            }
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
        self.want_inputs(at, line);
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
            self.wanted.extend(dwords(location(tuple), bytes.len).zip(names(operand, bytes.len)));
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
