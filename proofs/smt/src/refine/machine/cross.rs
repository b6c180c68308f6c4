//! Instructions that reach other lanes. They follow those of the reference executor.

use wavecheck_amd::exec::step::{Choices, Cross, Destination, Route, Shuffle, Source, Storage};
use wavecheck_core::lanes::LaneMask;
use wavecheck_ir::bits::Bits;

use super::State;
use super::state::selected;
use crate::expr::{Expr, Sign, lanes};

/// How many bits of `mask`, which is for one half of the wave, are set below the lane's own.
pub(in crate::refine) fn lanes_below(mask: Expr, half: usize) -> Expr {
    (mask & Expr::by_lane(32, |lane| LaneMask::first(lane).in_block(half).into())).count_ones()
}

impl State {
    /// What `lane` has of a source, and whether that lane may be read.
    fn in_lane(&self, source: &Source, lane: Expr, reads_inactive: bool) -> (Expr, Expr) {
        let (guard, may_read) =
            if reads_inactive { (self.path, true.into()) } else { (self.guard_of_lane(), self.exec) };
        (self.read(source, guard).at(lane), may_read.at(lane))
    }

    /// What the lane reads through DPP, and whether it is written.
    pub(super) fn shuffled(&self, shuffle: &Shuffle, source: &Source) -> (Expr, Expr) {
        let from = |lane: usize| shuffle.from[lane].filter(|&it| u32::from(it) < lanes());
        let other = Expr::by_lane(lanes().ilog2(), |lane| from(lane).map_or(lane as u64, u64::from));
        let (value, may_read) = self.in_lane(source, other, shuffle.read_inactive);
        let has_source = may_read & Expr::by_lane(1, |lane| from(lane).is_some().into());
        let is_enabled = Expr::by_lane(1, |lane| shuffle.enabled.contains(lane).into());
        match shuffle.zero_fill {
            true => (has_source.select(value, selected(source, Expr::zero(64))), is_enabled),
            false => (value, is_enabled & has_source),
        }
    }

    /// The lane at a byte address, among those that the crossbar joins with this one.
    fn addressed_lane(&self, address: &Source, offset: u64, permute_lanes: usize) -> Expr {
        let address = self.read(address, self.guard_of_lane()).extract(0, 8);
        Expr::lane().with_part(0, address.plus(address.like(offset.into())).extract(2, permute_lanes.ilog2()))
    }

    fn gathered(&self, route: &Route, source: &Source, permute_lanes: usize) -> (Expr, Expr) {
        let (from, zero_fill, read_inactive) = match *route {
            Route::Fixed(ref shuffle) => return self.shuffled(shuffle, source),
            Route::Addressed { ref address, offset, read_inactive } => {
                (self.addressed_lane(address, offset, permute_lanes), true, read_inactive)
            }
            Route::Row { ref choices, other_row, zero_fill, read_inactive } => {
                let choice = match choices {
                    Choices::Own(source) => self.read(source, self.guard_of_lane()),
                    Choices::Packed(words) => {
                        choice_in_row(Expr::concat(words.map(|it| self.read_scalar(&it))))
                    }
                };
                (lane_in_row(choice, other_row), zero_fill, read_inactive)
            }
        };
        let (value, may_read) = self.in_lane(source, from, read_inactive);
        if zero_fill { (may_read.select(value, value.like(0)), true.into()) } else { (value, may_read) }
    }

    pub(super) fn cross(&mut self, cross: &Cross, permute_lanes: usize) {
        let (guard, exec) = (self.guard_of_lane(), self.exec);
        let number = |source: &Source| self.read_scalar(source).resized(lanes().ilog2());
        let writes = match *cross {
            Cross::ReadLane { ref from, lane: Some(ref lane), to } => {
                return self.write_scalar(to, self.in_lane(from, number(lane), true).0);
            }
            Cross::ReadLane { ref from, lane: None, to } => {
                let [own, idle] = [(exec.first(), false), (Expr::lane_numbered(0), true)]
                    .map(|(lane, is_idle)| self.in_lane(from, lane, is_idle).0);
                return self.write_scalar(to, exec.any().simplest(self.path).merge(own, idle));
            }
            Cross::WriteLane { ref from, ref lane, to } => {
                vec![(to, Expr::lane().equals(number(lane)), self.read_scalar(from))]
            }
            Cross::CountLower { ref mask, half, ref plus, to } => {
                vec![(to, exec, lanes_below(self.read(mask, guard), half).plus(self.read(plus, guard)))]
            }
            Cross::Gather { ref from, ref route, to } => {
                let (value, is_written) = self.gathered(route, from, permute_lanes);
                vec![(to, exec & is_written, value)]
            }
            Cross::Exchange { registers: [first, second], distance } => {
                let (is_odd, other) =
                    (Expr::lane().bit(distance.ilog2()), Expr::lane() ^ Expr::lane_numbered(distance as u32));
                let theirs =
                    |register| self.in_lane(&Source::new(Storage::Vector(register), 32), other, true).0;
                vec![(first, exec & is_odd, theirs(second)), (second, exec & !is_odd, theirs(first))]
            }
            Cross::Scatter { ref from, ref address, offset, to } => {
                // Of several lanes that send to one, the highest wins.
                let (target, sent) =
                    (self.addressed_lane(address, offset, permute_lanes), self.read(from, guard));
                let received = (0..lanes()).map(Expr::lane_numbered).fold(sent.like(0), |lower, lane| {
                    (exec.at(lane) & target.at(lane).equals(Expr::lane())).select(sent.at(lane), lower)
                });
                vec![(to, exec, received)]
            }
        };
        writes.into_iter().for_each(|(to, mask, value)| self.write(Destination::whole(to), mask, value));
    }
}

/// The lane's own among sixteen choices of four bits.
pub(in crate::refine) fn choice_in_row(choices: Expr) -> Expr {
    choices.shifted_right(Sign::Unsigned, Expr::concat([Expr::zero(2), Expr::lane().extract(0, 4)]))
}

/// A lane of the own row of 16, or of its neighbour.
pub(in crate::refine) fn lane_in_row(choice: Expr, is_other_row: bool) -> Expr {
    (Expr::lane() ^ Expr::lane_numbered(16 * u32::from(is_other_row))).with_part(0, choice.extract(0, 4))
}
