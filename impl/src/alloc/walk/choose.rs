//! Picks among free registers.

use std::ops::Range;

use super::Walk;
use crate::alloc::liveness::Interval;
use crate::alloc::regset::{Reg, RegSet};
use crate::alloc::steps::{Piece, Position, Window};

impl Walk<'_> {
    /// A place among `open` for a result. None if there is none within the preferred registers.
    pub(super) fn choose(&mut self, window: &Window, open: RegSet) -> Option<Reg> {
        let (stream, count) = (self.stream, window.count);
        let shape = &stream.shapes[window.shape as usize];
        if let Some(start) = shape.fixed {
            return open.contains_run(start, count).then_some(start);
        }
        let open = open & self.preferred;
        let fits = |start: Reg| shape.starts.contains(start) && open.contains_run(start, count);
        if let Some(hint) = self.plan.hints[window.first as usize].filter(|&hint| fits(hint)) {
            return Some(hint);
        }
        let bundle = stream.bundle_of(window.first);
        if bundle.len() > count.into()
            && let Some(start) = self.replan(bundle, window.first, open).filter(|&start| fits(start))
        {
            return Some(start);
        }
        let end = self.end_of(window.pieces());
        let open = self.spared_by_calls(open, end);
        let [onward, back] = self.plan.hints_of_partners(stream, window.first);
        let hints = [onward, back, shape.hint];
        let mut starts = shape.starts & open.run_starts(count);
        if self.step < self.lingering.1 {
            starts = Some(starts & (open - self.lingering.0).run_starts(count))
                .filter(|it| !it.is_empty())
                .unwrap_or(starts);
        }
        let mut hints = hints.into_iter().flatten().filter(|&hint| starts.contains(hint));
        hints.find(|&hint| self.free_until(hint, count) >= end).or_else(|| {
            let demanding = &stream.shapes[stream.pieces[window.first as usize].shape as usize];
            self.least_wanted(starts & demanding.starts, count, end).or_else(|| starts.lowest())
        })
    }

    /// A new register among `open` for a piece that must leave its own.
    pub(super) fn refuge(&mut self, piece: Piece, open: RegSet) -> Option<Reg> {
        let end = self.end_of(piece..piece + 1);
        let open = self.spared_by_calls(open & self.usable, end);
        let hint = self.plan.hints[piece as usize].filter(|&hint| open.contains(hint));
        hint.or_else(|| self.least_wanted(open & self.preferred, 1, end)).or_else(|| open.lowest())
    }

    /// Where `piece` should go when the plan for its tuple has fallen through: beside a part that is
    /// already there, or else in a gap with room for all of it.
    fn replan(&mut self, bundle: Range<Piece>, piece: Piece, open: RegSet) -> Option<Reg> {
        let members = bundle.clone().zip(0..);
        let placed = members.clone().find_map(|(member, at)| self.file.reg(member)?.checked_sub(at));
        let start = placed.or_else(|| {
            let end = self.end_of(bundle.clone());
            let starts = self.stream.bundle_starts(bundle.clone(), self.spared_by_calls(open, end));
            self.least_wanted(starts, bundle.len() as u16, end)
        })?;
        members.for_each(|(member, at)| self.plan.hints[member as usize] = Some(start + at));
        self.plan.hints[piece as usize]
    }

    /// A run that nobody has booked before `end`, or else the one that is booked latest.
    ///
    /// Where registers are rationed, it is the one booked soonest after `end`, which leaves longer gaps to
    /// longer lives. Elsewhere it is the lowest.
    fn least_wanted(&mut self, starts: RegSet, count: u16, end: Position) -> Option<Reg> {
        let unbooked = starts & (RegSet::ALL - self.plan.booked).run_starts(count);
        let mut best = unbooked.lowest().map(|start| (false, Position::MAX, start));
        for start in (starts - unbooked).iter() {
            let until = self.free_until(start, count);
            if !self.is_rationed && until >= end {
                return unbooked.lowest().into_iter().chain([start]).min();
            }
            let misfit =
                (until < end, if until == Position::MAX { until } else { until.abs_diff(end) }, start);
            best = Some(best.map_or(misfit, |best| best.min(misfit)));
        }
        best.map(|(.., start)| start)
    }

    fn free_until(&mut self, start: Reg, count: u16) -> Position {
        let now = self.now() + 1;
        (start..start + count).map(|reg| self.plan.free_until(reg, now)).min().unwrap_or(Position::MAX)
    }

    fn end_of(&self, pieces: Range<Piece>) -> Position {
        pieces.map(|piece| self.live.hulls[piece as usize].end).max().unwrap_or(0)
    }

    /// Those of `open` that the calls before `end` leave alone, if there are any.
    fn spared_by_calls(&self, open: RegSet, end: Position) -> RegSet {
        let crosses = self.stream.has_call_within(Interval { start: self.now() + 1, end });
        if crosses && !(open - self.clobbered).is_empty() { open - self.clobbered } else { open }
    }
}
