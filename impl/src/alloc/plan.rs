//! Books registers ahead of the walk for the pieces that a greedy choice serves badly: those of
//! tuples, those with fixed places, and those that are written more than once.
//!
//! A plan is only advice. The walk follows it where it can and repairs where it cannot.

use std::ops::Range;

use smallvec::SmallVec;

use super::liveness::{Interval, Liveness};
use super::regset::{Reg, RegSet};
use super::steps::{NO_PIECE, Piece, Position, Stream};

/// How many copies and ties are followed in search of a hint.
const PARTNER_LINKS: usize = 4;

pub(super) struct Plan {
    pub(super) hints: Vec<Option<Reg>>,
    bookings: Vec<Bookings>,
    /// The registers that may have a booking ahead.
    pub(super) booked: RegSet,
}

/// When one register is spoken for.
#[derive(Clone, Default)]
struct Bookings {
    /// Disjoint and rising.
    intervals: SmallVec<[Interval; 4]>,
    /// Those before this index ended before the time last asked about.
    passed: usize,
}

impl Bookings {
    /// `now` must not fall between calls.
    fn ahead(&mut self, now: Position) -> &[Interval] {
        while self.intervals.get(self.passed).is_some_and(|interval| interval.end <= now) {
            self.passed += 1;
        }
        &self.intervals[self.passed..]
    }

    fn has_room(&mut self, now: Position, segments: &[Interval]) -> bool {
        let mut ahead = self.ahead(now);
        segments.iter().all(|segment| {
            if ahead.first().is_some_and(|booked| booked.end <= segment.start) {
                ahead = &ahead[ahead.partition_point(|booked| booked.end <= segment.start)..];
            }
            ahead.first().is_none_or(|booked| segment.end <= booked.start)
        })
    }

    fn book(&mut self, segments: &[Interval]) {
        for &segment in segments {
            let at = self.intervals.partition_point(|booked| booked.start < segment.start);
            self.intervals.insert(at, segment);
        }
    }
}

impl Plan {
    /// Plans within `registers`, and keeps what lives across a call out of `clobbered`.
    pub(super) fn new(stream: &Stream, live: &Liveness, registers: RegSet, clobbered: RegSet) -> Plan {
        let mut plan =
            Plan { hints: vec![None; stream.pieces.len()], bookings: Vec::new(), booked: RegSet::EMPTY };
        let mut bundles = Vec::new();
        let mut next = 0;
        while next < stream.pieces.len() as Piece {
            let bundle = stream.bundle_of(next);
            next = bundle.end;
            let starts = bundle.clone().filter_map(|piece| Some(live.segments[piece].first()?.start));
            let Some(start) = starts.min() else { continue };
            if bundle.clone().any(|piece| stream.pieces[piece as usize].fixed.is_some()) {
                bundle.for_each(|piece| plan.book_fixed(stream, live, piece));
            } else {
                bundles.push((start, bundle.start, bundle.end));
            }
        }
        bundles.sort_unstable();
        for (start, first, end) in bundles {
            let segments = || (first..end).flat_map(|piece| &live.segments[piece]);
            let crosses_call = segments().any(|&segment| stream.has_call_within(segment));
            let allowed = if crosses_call { registers - clobbered } else { registers };
            plan.book_bundle(stream, live, first..end, start, allowed);
        }
        plan.bookings.iter_mut().for_each(|bookings| bookings.passed = 0);
        plan
    }

    fn book_fixed(&mut self, stream: &Stream, live: &Liveness, piece: Piece) {
        let Some(reg) = stream.pieces[piece as usize].fixed else { return };
        self.hints[piece as usize] = Some(reg);
        if self.has_room(reg, 0, &live.segments[piece]) {
            self.book(reg, &live.segments[piece]);
        }
    }

    fn has_room(&mut self, reg: Reg, now: Position, segments: &[Interval]) -> bool {
        self.bookings.get_mut(usize::from(reg)).is_none_or(|bookings| bookings.has_room(now, segments))
    }

    fn book(&mut self, reg: Reg, segments: &[Interval]) {
        if self.bookings.len() <= reg.into() {
            self.bookings.resize(usize::from(reg) + 1, Bookings::default());
        }
        self.booked.insert(reg);
        self.bookings[usize::from(reg)].book(segments);
    }

    fn book_bundle(
        &mut self,
        stream: &Stream,
        live: &Liveness,
        bundle: Range<Piece>,
        now: Position,
        allowed: RegSet,
    ) {
        let starts = stream.bundle_starts(bundle.clone(), allowed);
        let members = || bundle.clone().zip(0..);
        let preferred = members()
            .flat_map(|(piece, at)| self.hints_of_partners(stream, piece).map(|hint| hint?.checked_sub(at)))
            .flatten();
        let class_hint = stream.shapes[stream.pieces[bundle.start as usize].shape as usize].hint;
        let preferred: SmallVec<[Reg; 4]> =
            preferred.chain(class_hint).filter(|&start| starts.contains(start)).collect();
        let found = preferred.into_iter().chain(starts.iter()).find(|&start| {
            members().all(|(piece, at)| self.has_room(start + at, now, &live.segments[piece]))
        });
        let Some(start) = found else { return };
        for (piece, at) in members() {
            self.hints[piece as usize] = Some(start + at);
            self.book(start + at, &live.segments[piece]);
        }
    }

    /// The registers planned for something that `piece` is copied or tied to, and from.
    pub(super) fn hints_of_partners(&self, stream: &Stream, piece: Piece) -> [Option<Reg>; 2] {
        [0, 1].map(|way| {
            let partner = |&piece: &Piece| {
                Some(stream.pieces[piece as usize].partners[way]).filter(|&it| it != NO_PIECE)
            };
            std::iter::successors(partner(&piece), partner)
                .take(PARTNER_LINKS)
                .find_map(|partner| self.hints[partner as usize])
        })
    }

    /// The position from which `reg` is next spoken for. `now` must not fall between calls.
    pub(super) fn free_until(&mut self, reg: Reg, now: Position) -> Position {
        let next = self.bookings.get_mut(usize::from(reg)).and_then(|bookings| bookings.ahead(now).first());
        if next.is_none() {
            self.booked.remove(reg);
        }
        next.map_or(Position::MAX, |booked| booked.start)
    }
}
