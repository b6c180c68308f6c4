//! Selects among free registers.
//!
//! Any choice here is right, so this decides only the quality. In order it tries: the pre-coloured register,
//! one beside the rest of the unit's bundle, the colour of a copy-related unit, the class's hint, and the
//! gap between pre-coloured live ranges that fits best. Hints stand in for a coalescing pass.

use std::ops::Range;

use log::{Level, log_enabled, trace};
use wavecheck_core::problem::Problem;

use super::Assigner;
use crate::alloc::liveness::{Interval, Liveness};
use crate::alloc::lower::{Position, Stream, Unit, UnitOperand};
use crate::alloc::regset::{Reg, RegSet};

/// One register in this many is spent beyond need, where it costs no occupancy: it saves many moves.
const SLACK: usize = 33;

/// The registers to try to get by with: as many as the pressure needs, if more would cost occupancy.
pub(super) fn preferred_registers(
    problem: &Problem,
    stream: &Stream,
    live: &Liveness,
    usable: RegSet,
) -> RegSet {
    let occupancy = &problem.banks[stream.group.bank].occupancy;
    if occupancy.is_empty() {
        return usable;
    }
    // What lives across a call needs a callee-saved register, however high that is.
    let preserved = if stream.calls.is_empty() { RegSet::EMPTY } else { usable - stream.clobbered(problem) };
    let pressure = live.max_pressure();
    let step = occupancy.iter().map(|it| usize::from(it.registers)).find(|&it| it >= pressure);
    usable.lowest_few((pressure + pressure / SLACK).min(step.unwrap_or(pressure))) | preserved
}

impl Assigner<'_> {
    /// A first register among `open` for a result. None if there is none within the preferred registers.
    pub(super) fn select(&mut self, operand: &UnitOperand, open: RegSet) -> Option<Reg> {
        let (stream, count) = (self.stream, operand.count);
        let class = &stream.classes[operand.class as usize];
        if let Some(start) = class.fixed {
            return open.contains_run(start, count).then_some(start);
        }
        let open = open & self.preferred;
        let fits = |start: Reg| class.starts.contains(start) && open.contains_run(start, count);
        if let Some(hint) = self.precolouring.hints[operand.first as usize].filter(|&hint| fits(hint)) {
            return Some(self.selected(operand, hint, "it is pre-coloured"));
        }
        let bundle = stream.bundle_of(operand.first);
        if bundle.len() > count.into()
            && let Some(start) =
                self.recolour_bundle(bundle, operand.first, open).filter(|&start| fits(start))
        {
            return Some(self.selected(operand, start, "its bundle goes there"));
        }
        let end = self.end_of(operand.units());
        let open = self.call_preserved(open, end);
        let [onward, back] = self.precolouring.affinity_hints(stream, operand.first);
        let hints = [onward, back, class.hint];
        let mut starts = class.starts & open.run_starts(count);
        // Overwriting what the hardware is still reading would cost a wait.
        if self.step < self.lingering.1 {
            starts = Some(starts & (open - self.lingering.0).run_starts(count))
                .filter(|it| !it.is_empty())
                .unwrap_or(starts);
        }
        let mut hints = hints.into_iter().flatten().filter(|&hint| starts.contains(hint));
        if let Some(hint) = hints.find(|&hint| self.free_until(hint, count) >= end) {
            return Some(self.selected(operand, hint, "a hint"));
        }
        // A later use may have a narrower class, and meeting it now saves a copy then.
        let demanding = &stream.classes[stream.units[operand.first as usize].class as usize];
        let start = self.best_fit(starts & demanding.starts, count, end).or_else(|| starts.lowest())?;
        Some(self.selected(operand, start, "it fits best"))
    }

    #[inline(always)]
    fn selected(&self, operand: &UnitOperand, start: Reg, reason: &str) -> Reg {
        if log_enabled!(Level::Trace) {
            self.trace_selection(operand, start, reason);
        }
        start
    }

    #[cold]
    fn trace_selection(&self, operand: &UnitOperand, start: Reg, reason: &str) {
        trace!(
            "{}: selects {} for {}: {reason}",
            self.inst(),
            self.names().reg(start),
            self.names().unit(operand.first)
        );
    }

    /// A new register among `open` for a unit that must leave its own.
    pub(super) fn eviction_target(&mut self, unit: Unit, open: RegSet) -> Option<Reg> {
        let end = self.end_of(unit..unit + 1);
        let open = self.call_preserved(open & self.usable, end);
        let hint = self.precolouring.hints[unit as usize].filter(|&hint| open.contains(hint));
        hint.or_else(|| self.best_fit(open & self.preferred, 1, end)).or_else(|| open.lowest())
    }

    /// Where `unit` should go when its bundle cannot have its colour: beside a part that is
    /// already there, or else in a gap with room for all of it.
    fn recolour_bundle(&mut self, bundle: Range<Unit>, unit: Unit, open: RegSet) -> Option<Reg> {
        let members = bundle.clone().zip(0..);
        let placed = members.clone().find_map(|(member, at)| self.file.reg(member)?.checked_sub(at));
        let start = placed.or_else(|| {
            let end = self.end_of(bundle.clone());
            let starts = self.stream.bundle_starts(bundle.clone(), self.call_preserved(open, end));
            self.best_fit(starts, bundle.len() as u16, end)
        })?;
        members.for_each(|(member, at)| self.precolouring.hints[member as usize] = Some(start + at));
        self.precolouring.hints[unit as usize]
    }

    /// A run with no pre-coloured live range before `end`, or else the one whose next starts latest.
    ///
    /// Where registers limit occupancy, it is the one whose next starts soonest after `end`, which leaves
    /// longer gaps to longer live ranges. Elsewhere it is the lowest.
    fn best_fit(&mut self, starts: RegSet, count: u16, end: Position) -> Option<Reg> {
        let uncoloured = starts & (RegSet::ALL - self.precolouring.coloured).run_starts(count);
        let mut best = uncoloured.lowest().map(|start| (false, Position::MAX, start));
        for start in (starts - uncoloured).iter() {
            let until = self.free_until(start, count);
            if !self.limits_occupancy && until >= end {
                return uncoloured.lowest().into_iter().chain([start]).min();
            }
            let misfit =
                (until < end, if until == Position::MAX { until } else { until.abs_diff(end) }, start);
            best = Some(best.map_or(misfit, |best| best.min(misfit)));
        }
        best.map(|(.., start)| start)
    }

    fn free_until(&mut self, start: Reg, count: u16) -> Position {
        let now = self.now() + 1;
        (start..start + count)
            .map(|reg| self.precolouring.free_until(reg, now))
            .min()
            .unwrap_or(Position::MAX)
    }

    fn end_of(&self, units: Range<Unit>) -> Position {
        units.map(|unit| self.live.intervals[unit as usize].end).max().unwrap_or(0)
    }

    /// Those of `open` that the calls before `end` leave alone, if there are any.
    fn call_preserved(&self, open: RegSet, end: Position) -> RegSet {
        let crosses = self.stream.has_call_within(Interval { start: self.now() + 1, end });
        if crosses && !(open - self.clobbered).is_empty() { open - self.clobbered } else { open }
    }
}
