//! Pre-colours the units that a greedy choice serves badly: those of tuples, those with fixed operands,
//! and those with several definitions, as the results of phis have.
//!
//! This is a linear scan over live ranges with holes, first fit, which never evicts or splits: a bundle
//! that does not fit gets no colour. Guarantees that two units are given one register only if their live
//! ranges do not interfere, or if fixed operands demand it. The result is only a hint. The assigner
//! follows it where it can, keeps other units out of its way, and repairs where it cannot.

use std::ops::Range;

use log::{debug, trace};
use smallvec::SmallVec;

use super::liveness::{Interval, Liveness};
use super::lower::{NO_UNIT, Position, Stream, Unit};
use super::regset::{Reg, RegSet};

/// How many copies and ties are followed in search of a hint.
const AFFINITY_DEPTH: usize = 4;

pub(super) struct Precolouring {
    /// For each unit. The assigner changes those that it finds it cannot keep.
    pub(super) hints: Vec<Option<Reg>>,
    interference: Vec<Interference>,
    /// The registers that may have a pre-coloured live range ahead.
    pub(super) coloured: RegSet,
}

/// The union of the live ranges that are pre-coloured with one register.
#[derive(Clone, Default)]
struct Interference {
    /// Disjoint and rising.
    intervals: SmallVec<[Interval; 4]>,
    /// Those before this index ended before the time last asked about.
    passed: usize,
}

impl Interference {
    /// `now` must never decrease.
    fn ahead(&mut self, now: Position) -> &[Interval] {
        while self.intervals.get(self.passed).is_some_and(|interval| interval.end <= now) {
            self.passed += 1;
        }
        &self.intervals[self.passed..]
    }

    fn is_free_for(&mut self, now: Position, segments: &[Interval]) -> bool {
        let mut ahead = self.ahead(now);
        segments.iter().all(|segment| {
            if ahead.first().is_some_and(|other| other.end <= segment.start) {
                ahead = &ahead[ahead.partition_point(|other| other.end <= segment.start)..];
            }
            ahead.first().is_none_or(|other| segment.end <= other.start)
        })
    }

    fn colour(&mut self, segments: &[Interval]) {
        for &segment in segments {
            let at = self.intervals.partition_point(|other| other.start < segment.start);
            debug_assert!(
                self.intervals.get(at).is_none_or(|next| segment.end <= next.start),
                "live ranges interfere"
            );
            self.intervals.insert(at, segment);
        }
    }
}

impl Precolouring {
    /// Colours within `registers`, and keeps what lives across a call out of `clobbered`.
    pub(super) fn new(
        stream: &Stream,
        live: &Liveness,
        registers: RegSet,
        clobbered: RegSet,
    ) -> Precolouring {
        let mut precolouring = Precolouring {
            hints: vec![None; stream.units.len()],
            interference: Vec::new(),
            coloured: RegSet::EMPTY,
        };
        let mut bundles = Vec::new();
        let mut next = 0;
        while next < stream.units.len() as Unit {
            let bundle = stream.bundle_of(next);
            next = bundle.end;
            let starts = bundle.clone().filter_map(|unit| Some(live.live_ranges[unit].first()?.start));
            let Some(start) = starts.min() else { continue };
            if bundle.clone().any(|unit| stream.units[unit as usize].fixed.is_some()) {
                bundle.for_each(|unit| precolouring.colour_fixed(stream, live, unit));
            } else {
                bundles.push((start, bundle.start, bundle.end));
            }
        }
        // Fixed units are done, since they have no choice. The rest go in the order of their starts.
        bundles.sort_unstable();
        for (start, first, end) in bundles {
            let segments = || (first..end).flat_map(|unit| &live.live_ranges[unit]);
            let crosses_call = segments().any(|&segment| stream.has_call_within(segment));
            let allowed = if crosses_call { registers - clobbered } else { registers };
            precolouring.colour_bundle(stream, live, first..end, start, allowed);
        }
        // The assigner asks again from the first position on.
        precolouring.interference.iter_mut().for_each(|it| it.passed = 0);
        precolouring
    }

    fn colour_fixed(&mut self, stream: &Stream, live: &Liveness, unit: Unit) {
        let Some(reg) = stream.units[unit as usize].fixed else { return };
        self.hints[unit as usize] = Some(reg);
        trace!("pre-colours {} with {}: a fixed operand", stream.names.unit(unit), stream.names.reg(reg));
        if self.is_free_for(reg, 0, &live.live_ranges[unit]) {
            self.colour(reg, &live.live_ranges[unit]);
        }
    }

    fn is_free_for(&mut self, reg: Reg, now: Position, segments: &[Interval]) -> bool {
        self.interference.get_mut(usize::from(reg)).is_none_or(|it| it.is_free_for(now, segments))
    }

    fn colour(&mut self, reg: Reg, segments: &[Interval]) {
        if self.interference.len() <= reg.into() {
            self.interference.resize(usize::from(reg) + 1, Interference::default());
        }
        self.coloured.insert(reg);
        self.interference[usize::from(reg)].colour(segments);
    }

    fn colour_bundle(
        &mut self,
        stream: &Stream,
        live: &Liveness,
        bundle: Range<Unit>,
        now: Position,
        allowed: RegSet,
    ) {
        let starts = stream.bundle_starts(bundle.clone(), allowed);
        let members = || bundle.clone().zip(0..);
        // Sharing the colour of a copy-related unit coalesces that copy.
        let preferred = members()
            .flat_map(|(unit, at)| self.affinity_hints(stream, unit).map(|hint| hint?.checked_sub(at)))
            .flatten();
        let class_hint = stream.classes[stream.units[bundle.start as usize].class as usize].hint;
        let preferred: SmallVec<[Reg; 4]> =
            preferred.chain(class_hint).filter(|&start| starts.contains(start)).collect();
        let found = preferred.into_iter().chain(starts.iter()).find(|&start| {
            members().all(|(unit, at)| self.is_free_for(start + at, now, &live.live_ranges[unit]))
        });
        let Some(start) = found else {
            return debug!(
                "cannot pre-colour {}: it interferes wherever it may go",
                stream.names.units(bundle)
            );
        };
        trace!("pre-colours {} with {}", stream.names.units(bundle.clone()), stream.names.reg(start));
        for (unit, at) in members() {
            self.hints[unit as usize] = Some(start + at);
            self.colour(start + at, &live.live_ranges[unit]);
        }
    }

    /// The colours of something that `unit` is copied or tied to, and from.
    pub(super) fn affinity_hints(&self, stream: &Stream, unit: Unit) -> [Option<Reg>; 2] {
        [0, 1].map(|way| {
            let partner =
                |&unit: &Unit| Some(stream.units[unit as usize].affinities[way]).filter(|&it| it != NO_UNIT);
            std::iter::successors(partner(&unit), partner)
                .take(AFFINITY_DEPTH)
                .find_map(|partner| self.hints[partner as usize])
        })
    }

    /// The position at which the next live range that is coloured `reg` starts. `now` must never decrease.
    pub(super) fn free_until(&mut self, reg: Reg, now: Position) -> Position {
        let next = self.interference.get_mut(usize::from(reg)).and_then(|it| it.ahead(now).first());
        if next.is_none() {
            self.coloured.remove(reg);
        }
        next.map_or(Position::MAX, |other| other.start)
    }
}
