//! Eviction, spilling, reloading and rematerialization.
//!
//! The unit with the furthest next use is evicted, which is Belady's rule as Braun and Hack extend it to
//! control flow in "Register Spilling and Live-Range Splitting for SSA-Form Programs" (2009). As there, a
//! use beyond a loop's exit counts as far away. Unlike there, distances are not a data-flow analysis but
//! are read off the scan order, and are weighted by what it costs to get the unit back.
//!
//! Guarantees that a unit loses its register only when it is reloadable. One with several definitions is
//! stored where it is evicted. One with a single definition is only marked, and `emit` stores it there.

use std::ops::Range;

use log::debug;
use wavecheck_core::problem::InstId;

use super::{Action, Assigner, FirstSpill};
use crate::alloc::lists::Lists;
use crate::alloc::lower::{Position, Step, StepKind, Stream, Unit, UnitOperand};
use crate::alloc::regset::{Reg, RegSet};

/// How much further away a use counts for each loop that must end first.
const LOOP_EXIT: u64 = 1 << 24;

/// Where each unit is read. Only a function that spills needs this.
pub(super) struct Uses {
    positions: Lists<Position>,
    /// For each unit, how many of its reads the scan has passed.
    passed: Vec<u32>,
}

impl Uses {
    fn new(stream: &Stream) -> Uses {
        let mut pairs = Vec::with_capacity(stream.occurrences as usize);
        for step in 0..stream.steps.len() as u32 {
            let reads = stream.operands_of(step).iter().filter(|operand| operand.role.reads());
            pairs.extend(reads.flat_map(|operand| operand.units()).map(|unit| (unit, step * 2)));
        }
        Uses { positions: Lists::group(stream.units.len(), &pairs), passed: vec![0; stream.units.len()] }
    }

    /// The reads of `unit` before `now`, and the rest. `now` must never decrease.
    fn around(&mut self, unit: Unit, now: Position) -> (&[Position], &[Position]) {
        let (positions, passed) = (&self.positions[unit], &mut self.passed[unit as usize]);
        while positions.get(*passed as usize).is_some_and(|&position| position < now) {
            *passed += 1;
        }
        positions.split_at(*passed as usize)
    }
}

impl Assigner<'_> {
    fn uses_around(&mut self, unit: Unit) -> (&[Position], &[Position]) {
        let now = self.now();
        self.uses.get_or_insert_with(|| Uses::new(self.stream)).around(unit, now)
    }

    /// Whether a step in `positions`, which lie ahead, reads `unit`.
    pub(super) fn is_read_within(&mut self, unit: Unit, positions: Range<Position>) -> bool {
        let (_, ahead) = self.uses_around(unit);
        ahead.get(ahead.partition_point(|&it| it < positions.start)).is_some_and(|&it| it < positions.end)
    }

    /// A read by the step in hand does not count.
    fn next_use_distance(&mut self, unit: Unit) -> u64 {
        let (stream, cfg, block, now) = (self.stream, self.cfg, self.block, self.now());
        let (behind, ahead) = self.uses_around(unit);
        let next = ahead.iter().copied().find(|&it| it > now).unwrap_or(Position::MAX);
        let current = ahead.first().filter(|&&it| it == now);
        let mut exits = 0;
        for around in cfg.loops_around(block) {
            let (start, end) =
                (stream.positions_of(around.header).start, stream.positions_of(around.last).end);
            if next < end {
                break;
            }
            // A use earlier in the loop comes again after the back edge.
            if let Some(&again) = behind.get(behind.partition_point(|&position| position < start)).or(current)
            {
                return exits + u64::from(end - now) + u64::from(again - start);
            }
            exits += LOOP_EXIT;
        }
        exits + u64::from(next - now)
    }

    /// Higher for a unit that is better to evict: one that is far from use and cheap to get back.
    pub(super) fn eviction_priority(&mut self, unit: Unit) -> u64 {
        let is_stored = self.file.residence(unit).is_reloadable || self.is_stored_when_written(unit);
        // Rematerializing touches no memory, and a unit that is stored already costs only the reload.
        let weight = if self.rematerializable(unit).is_some() { 8 } else { 1 + u64::from(is_stored) };
        self.next_use_distance(unit) * weight
    }

    /// Frees one of `candidates`, which are occupied.
    pub(super) fn evict_furthest(&mut self, candidates: RegSet) -> Option<Reg> {
        debug_assert!(
            (candidates - self.file.occupied()).is_empty(),
            "only an occupied register can be freed"
        );
        let reg = candidates.iter().max_by_key(|&reg| self.eviction_priority(self.file.occupant(reg)))?;
        self.evict(reg);
        Some(reg)
    }

    pub(super) fn evict(&mut self, reg: Reg) {
        let unit = self.file.occupant(reg);
        debug!(
            "{}: evicts {} from {}: {}",
            self.inst(),
            self.names().unit(unit),
            self.names().reg(reg),
            self.describe_next_use(unit)
        );
        self.note_if_unread(unit);
        self.spill(unit, reg);
        self.file.unassign(unit);
    }

    #[cold]
    pub(super) fn describe_next_use(&mut self, unit: Unit) -> String {
        let (stream, now) = (self.stream, self.now());
        let next = self.uses_around(unit).1.iter().find(|&&it| it > now);
        let next = next.map_or("an earlier instruction".to_owned(), |&it| {
            stream.steps[it as usize / 2].point.inst.to_string()
        });
        format!("its next use is at {next}, for a priority of {}", self.eviction_priority(unit))
    }

    /// Notes a constant that is evicted before its first use, for [`Assigner::omit_unread_constants`].
    fn note_if_unread(&mut self, unit: Unit) {
        let (Some(_), Some(definition), now) =
            (self.rematerializable(unit), self.assignment.definitions[unit as usize], self.now())
        else {
            return;
        };
        let is_in_this_block = self.stream.steps_of(self.block).contains(&definition.step);
        let (behind, ahead) = self.uses_around(unit);
        if is_in_this_block
            && behind.last().is_none_or(|&read| read < definition.step * 2)
            && ahead.first() != Some(&now)
        {
            self.assignment.unread.push(unit);
        }
    }

    /// A constant that loses all its registers before anything has read it need not be made there.
    pub(super) fn omit_unread_constants(&mut self) {
        let mut unread = std::mem::take(&mut self.assignment.unread);
        unread.retain(|&unit| !self.assignment.spilled[unit as usize]);
        unread.sort_unstable();
        let constants = unread
            .iter()
            .filter_map(|&unit| self.rematerializable(unit).filter(|(_, made)| made.first == unit));
        let whole =
            constants.filter(|(_, made)| made.units().all(|unit| unread.binary_search(&unit).is_ok()));
        self.assignment.omitted = whole.map(|(inst, _)| inst).collect();
        self.assignment
            .omitted
            .iter()
            .for_each(|inst| debug!("{inst}: is omitted, since every use rematerializes it"));
    }

    /// Makes sure that `unit`, now in `from`, can be had again.
    pub(super) fn spill(&mut self, unit: Unit, from: Reg) {
        if !self.file.residence(unit).is_reloadable && self.rematerializable(unit).is_none() {
            let inst = self.inst();
            let held = self.file.occupied().iter().map(|reg| self.file.occupant(reg));
            self.assignment
                .first_spill
                .get_or_insert_with(|| FirstSpill { inst, units: held.chain([unit]).collect() });
            self.assignment.spilled[unit as usize] = true;
            if self.stream.units[unit as usize].writes > 1 {
                self.emit(Action::Spill { unit, from });
            } else {
                debug!("{inst}: {} will be spilled at its definition", self.names().unit(unit));
            }
        }
        self.file.mark_reloadable(unit);
    }

    /// Brings each unit to its register. A constant is rematerialized if all of it is wanted in one place.
    pub(super) fn reload(&mut self, mut wanted: &[(Reg, Unit)]) {
        while let [(to, unit), ..] = *wanted {
            let is_whole = |(_, made): &(InstId, UnitOperand)| {
                self.stream.classes[made.class as usize].starts.contains(to)
                    && (to..).zip(made.units()).eq(wanted.iter().copied().take(made.count.into()))
            };
            let (action, count) = match self.rematerializable(unit).filter(is_whole) {
                Some((inst, made)) => (Action::Rematerialize { inst, to }, made.count),
                None => {
                    self.assignment.spilled[unit as usize] = true;
                    (Action::Reload { unit, to }, 1)
                }
            };
            self.emit(action);
            wanted = &wanted[count.into()..];
        }
    }

    fn is_stored_when_written(&self, unit: Unit) -> bool {
        self.assignment.spilled[unit as usize] && self.stream.units[unit as usize].writes == 1
    }

    /// The instruction that makes `unit` from nothing, with all that it makes.
    fn rematerializable(&self, unit: Unit) -> Option<(InstId, UnitOperand)> {
        let info = &self.stream.units[unit as usize];
        let step = self.assignment.definitions[unit as usize]
            .filter(|_| info.writes == 1 && info.fixed.is_none())?
            .step;
        let Step { kind: StepKind::Constant, point, .. } = self.stream.steps[step as usize] else {
            return None;
        };
        Some((point.inst, *self.stream.operands_of(step).last()?))
    }
}

#[cfg(test)]
mod tests {
    use crate::alloc::allocate;
    use crate::alloc::testing::{edits, function};

    /// Three values compete for two registers. `%a` starts in `v0` and `%b` in `v1`.
    #[test]
    fn the_cheapest_unit_is_evicted() {
        let third = "inst def %c; inst use %c";
        for (why, body, expected) in [
            (
                "the furthest next use goes, and is stored at its definition",
                format!("inst def %a; inst def %b; {third}; inst use %b; inst use %a; return"),
                &["inst1: move v.slot0 <- v0", "inst5: move v0 <- v.slot0"][..],
            ),
            (
                "whichever was defined first",
                format!("inst def %a; inst def %b; {third}; inst use %a; inst use %b; return"),
                &["inst2: move v.slot0 <- v1", "inst5: move v0 <- v.slot0"],
            ),
            (
                "a constant goes although it is nearer, and is rematerialized",
                format!("k: pure(k) def %a; inst def %b, use %a; {third}; inst use %a; inst use %b; return"),
                &["inst4: remat k @v0"],
            ),
            (
                "a unit with two definitions is stored where it is evicted",
                format!("inst def %a:fixed(v0); inst def %a, use %a; inst def %b; {third}; inst use %b; inst use %a; return"),
                &["inst3: move v.slot0 <- v0", "inst6: move v0 <- v.slot0"],
            ),
            (
                "a use in the next round is nearer than one after the loop",
                format!(
                    "block entry successors(loop); inst def %a; inst def %b; branch;
                     block loop successors(loop, exit); inst use %a; {third}; branch; block exit; inst use %b; return"
                ),
                &["inst2: move v.slot0 <- v1", "inst7: move v0 <- v.slot0"],
            ),
        ] {
            assert_eq!(edits(2, &body), expected, "{why}");
        }
    }

    #[test]
    fn a_constant_is_omitted_only_if_nothing_reads_the_original() {
        for (first_use, is_omitted) in [("", true), (", use %a", false)] {
            let body = format!(
                "pure(k) def %a; inst def %b{first_use}; inst def %c; inst use %b, use %c; return use %a"
            );
            let problem = function(2, &body).problem;
            let omitted = allocate(&problem).unwrap().omitted;
            assert_eq!(omitted.contains(problem.insts().keys().next().unwrap()), is_omitted);
        }
    }
}
