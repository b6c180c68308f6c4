//! Decides what leaves the registers, by the distance to its next use (Belady; Braun and Hack).

use std::ops::Range;

use wavecheck_core::problem::InstId;

use super::{Action, Walk};
use crate::alloc::lists::Lists;
use crate::alloc::regset::{Reg, RegSet};
use crate::alloc::steps::{Piece, Position, Step, StepKind, Stream, Window};

/// How much further away a use counts for each loop that must end first.
const LOOP_EXIT: u64 = 1 << 24;

/// Where each piece is read. Only a function that spills needs this.
pub(super) struct Uses {
    positions: Lists<Position>,
    /// For each piece, how many of its reads the walk has passed.
    passed: Vec<u32>,
}

impl Uses {
    fn new(stream: &Stream) -> Uses {
        let mut pairs = Vec::with_capacity(stream.touches as usize);
        for step in 0..stream.steps.len() as u32 {
            let reads = stream.windows_of(step).iter().filter(|window| window.role.reads());
            pairs.extend(reads.flat_map(|window| window.pieces()).map(|piece| (piece, step * 2)));
        }
        Uses { positions: Lists::group(stream.pieces.len(), &pairs), passed: vec![0; stream.pieces.len()] }
    }

    /// The reads of `piece` before `now`, and the rest. `now` must not fall between calls.
    fn around(&mut self, piece: Piece, now: Position) -> (&[Position], &[Position]) {
        let (positions, passed) = (&self.positions[piece], &mut self.passed[piece as usize]);
        while positions.get(*passed as usize).is_some_and(|&position| position < now) {
            *passed += 1;
        }
        positions.split_at(*passed as usize)
    }
}

impl Walk<'_> {
    fn uses_around(&mut self, piece: Piece) -> (&[Position], &[Position]) {
        let now = self.now();
        self.uses.get_or_insert_with(|| Uses::new(self.stream)).around(piece, now)
    }

    /// Whether a step in `positions`, which lie ahead, reads `piece`.
    pub(super) fn is_read_within(&mut self, piece: Piece, positions: Range<Position>) -> bool {
        let (_, ahead) = self.uses_around(piece);
        ahead.get(ahead.partition_point(|&it| it < positions.start)).is_some_and(|&it| it < positions.end)
    }

    /// A read by the step in hand does not count.
    fn next_use_distance(&mut self, piece: Piece) -> u64 {
        let (stream, flow, block, now) = (self.stream, self.flow, self.block, self.now());
        let (behind, ahead) = self.uses_around(piece);
        let next = ahead.iter().copied().find(|&it| it > now).unwrap_or(Position::MAX);
        let current = ahead.first().filter(|&&it| it == now);
        let mut exits = 0;
        for around in flow.loops_around(block) {
            let (start, end) =
                (stream.positions_of(around.header).start, stream.positions_of(around.last).end);
            if next < end {
                break;
            }
            if let Some(&again) = behind.get(behind.partition_point(|&position| position < start)).or(current)
            {
                return exits + u64::from(end - now) + u64::from(again - start);
            }
            exits += LOOP_EXIT;
        }
        exits + u64::from(next - now)
    }

    /// Higher for a piece that is better to evict: one that is far from use and cheap to get back.
    pub(super) fn eviction_merit(&mut self, piece: Piece) -> u64 {
        let is_stored = self.file.place(piece).saved || self.is_stored_when_written(piece);
        let weight = if self.repeatable(piece).is_some() { 8 } else { 1 + u64::from(is_stored) };
        self.next_use_distance(piece) * weight
    }

    /// Frees one of `candidates`, which are occupied.
    pub(super) fn evict_furthest(&mut self, candidates: RegSet) -> Option<Reg> {
        let reg = candidates.iter().max_by_key(|&reg| self.eviction_merit(self.file.owner(reg)))?;
        self.evict(reg);
        Some(reg)
    }

    pub(super) fn evict(&mut self, reg: Reg) {
        let piece = self.file.owner(reg);
        self.note_if_unread(piece);
        self.save(piece, reg);
        self.file.lift(piece);
    }

    fn note_if_unread(&mut self, piece: Piece) {
        let (Some(_), Some(definition), now) =
            (self.repeatable(piece), self.outcome.definitions[piece as usize], self.now())
        else {
            return;
        };
        let is_in_this_block = self.stream.steps_of(self.block).contains(&definition.step);
        let (behind, ahead) = self.uses_around(piece);
        if is_in_this_block
            && behind.last().is_none_or(|&read| read < definition.step * 2)
            && ahead.first() != Some(&now)
        {
            self.outcome.unread.push(piece);
        }
    }

    /// A constant that loses all its registers before anything has read it need not be made there.
    pub(super) fn omit_unread_constants(&mut self) {
        let mut unread = std::mem::take(&mut self.outcome.unread);
        unread.retain(|&piece| !self.outcome.spilled[piece as usize]);
        unread.sort_unstable();
        let constants =
            unread.iter().filter_map(|&piece| self.repeatable(piece).filter(|(_, made)| made.first == piece));
        let whole =
            constants.filter(|(_, made)| made.pieces().all(|piece| unread.binary_search(&piece).is_ok()));
        self.outcome.omitted = whole.map(|(inst, _)| inst).collect();
    }

    /// Makes sure that `piece`, now in `from`, can be had again.
    pub(super) fn save(&mut self, piece: Piece, from: Reg) {
        if !self.file.place(piece).saved && self.repeatable(piece).is_none() {
            let held = self.file.occupied().iter().map(|reg| self.file.owner(reg));
            self.outcome.first_crowd.get_or_insert_with(|| {
                (self.stream.steps[self.step as usize].moment.inst, held.chain([piece]).collect())
            });
            self.outcome.spilled[piece as usize] = true;
            if self.stream.pieces[piece as usize].writes > 1 {
                self.emit(Action::Store { piece, from });
            }
        }
        self.file.mark_saved(piece);
    }

    /// Brings each piece to its register. A constant is made again if all of it is wanted in one place.
    pub(super) fn reload(&mut self, mut wanted: &[(Reg, Piece)]) {
        while let [(to, piece), ..] = *wanted {
            let is_whole = |(_, made): &(InstId, Window)| {
                self.stream.shapes[made.shape as usize].starts.contains(to)
                    && (to..).zip(made.pieces()).eq(wanted.iter().copied().take(made.count.into()))
            };
            let (action, count) = match self.repeatable(piece).filter(is_whole) {
                Some((inst, made)) => (Action::Repeat { inst, to }, made.count),
                None => {
                    self.outcome.spilled[piece as usize] = true;
                    (Action::Reload { piece, to }, 1)
                }
            };
            self.emit(action);
            wanted = &wanted[count.into()..];
        }
    }

    fn is_stored_when_written(&self, piece: Piece) -> bool {
        self.outcome.spilled[piece as usize] && self.stream.pieces[piece as usize].writes == 1
    }

    /// The instruction that makes `piece` from nothing, with all that it makes.
    fn repeatable(&self, piece: Piece) -> Option<(InstId, Window)> {
        let info = &self.stream.pieces[piece as usize];
        let step = self.outcome.definitions[piece as usize]
            .filter(|_| info.writes == 1 && info.fixed.is_none())?
            .step;
        let Step { kind: StepKind::Constant, moment, .. } = self.stream.steps[step as usize] else {
            return None;
        };
        Some((moment.inst, *self.stream.windows_of(step).last()?))
    }
}
