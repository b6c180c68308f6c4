//! Instructions that reach other lanes.

use wavecheck_core::lanes::LaneMask;
use wavecheck_core::value::Value;
use wavecheck_launch::{Sink, Stop};

use super::wave::{Wave, require};
use crate::exec::step::{Cross, Destination, Route, Shuffle, Source};

impl Wave {
    /// The crossbar of LDS joins `permute_lanes` neighbouring lanes.
    pub(super) fn cross(&mut self, cross: &Cross, permute_lanes: usize) -> Result<(), Stop> {
        let lane_number = |number: &Source| self.read(number, 0).field(0, self.size.lanes().ilog2());
        let writes = match *cross {
            Cross::ReadLane { ref from, lane, to } => {
                let first = Value::new(self.exec().lowest().unwrap_or(0) as u64);
                let lane = lane.as_ref().map_or(first, lane_number).defined();
                let value = lane.map_or(Value::UNDEFINED, |lane| self.read(from, lane as usize));
                return self.write_scalar(to, 32, value);
            }
            Cross::WriteLane { ref from, ref lane, to } => {
                vec![(to, require(lane_number(lane), Sink::Address, None)? as usize, self.read(from, 0))]
            }
            Cross::CountLower { ref mask, half, ref plus, to } => self.each_active(to, |lane| {
                let lower = self.read(mask, lane).field(0, lane.saturating_sub(32 * half) as u32);
                let both = lower.defined().zip(self.read(plus, lane).defined());
                Some(both.map_or(Value::UNDEFINED, |(lower, plus)| {
                    Value::new(plus + u64::from(lower.count_ones()))
                }))
            }),
            Cross::Gather { ref from, ref route, to } => {
                self.each_active(to, |lane| self.gathered(route, from, lane, permute_lanes))
            }
            Cross::Exchange { registers: [first, second], distance } => {
                let write = |lane: usize| {
                    let (to, from) = if lane & distance != 0 { (first, second) } else { (second, first) };
                    (to, lane, self.vectors[from][lane ^ distance])
                };
                self.exec().iter().map(write).collect()
            }
            Cross::Scatter { ref from, ref address, offset, to } => {
                // Of several lanes that send to one, the highest wins.
                let mut received = [Value::new(0); 64];
                for lane in self.exec().iter() {
                    let target = self.addressed_lane(address, offset, lane, permute_lanes);
                    received[require(target, Sink::Address, Some(lane))? as usize] = self.read(from, lane);
                }
                self.each_active(to, |lane| Some(received[lane]))
            }
        };
        writes.into_iter().for_each(|(to, lane, value)| self.write(Destination::whole(to), lane, value));
        Ok(())
    }

    /// The register, the lane and the value of each write. `None` leaves a lane alone.
    fn each_active(&self, to: usize, value: impl Fn(usize) -> Option<Value>) -> Vec<(usize, usize, Value)> {
        self.exec().iter().filter_map(|lane| Some((to, lane, value(lane)?))).collect()
    }

    /// What `lane` reads through DPP, unless it is not to be written.
    pub(super) fn shuffled(&self, shuffle: &Shuffle, source: &Source, lane: usize) -> Option<Value> {
        let readable = if shuffle.read_inactive { LaneMask::first(64) } else { self.exec() };
        match shuffle.from[lane].map(usize::from) {
            _ if !shuffle.enabled.contains(lane) => None,
            Some(from) if readable.contains(from) => Some(self.read(source, from)),
            _ => shuffle.zero_fill.then(|| source.select(Value::new(0))),
        }
    }

    fn gathered(&self, route: &Route, source: &Source, lane: usize, permute_lanes: usize) -> Option<Value> {
        let (from, zero_fill, read_inactive) = match *route {
            Route::Fixed(ref shuffle) => return self.shuffled(shuffle, source, lane),
            Route::Addressed { ref address, offset, read_inactive } => {
                (self.addressed_lane(address, offset, lane, permute_lanes), true, read_inactive)
            }
            Route::Row { ref choices, other_row, zero_fill, read_inactive } => {
                let row = Value::new((lane ^ (16 * usize::from(other_row))) as u64);
                (row.with_field(0, 4, self.read(&choices.of(lane), lane)), zero_fill, read_inactive)
            }
        };
        let Some(from) = from.defined().map(|from| from as usize) else { return Some(Value::UNDEFINED) };
        if read_inactive || self.exec().contains(from) {
            Some(self.read(source, from))
        } else {
            zero_fill.then(|| Value::new(0))
        }
    }

    /// The lane at a byte address, among those that the crossbar joins with `lane`.
    fn addressed_lane(&self, address: &Source, offset: u64, lane: usize, permute_lanes: usize) -> Value {
        let Some(address) = self.read(address, lane).field(0, 8).defined() else { return Value::UNDEFINED };
        Value::new(lane as u64).with_field(0, permute_lanes.ilog2(), Value::new((address + offset) / 4))
    }
}
