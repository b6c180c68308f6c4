//! Operations that move values between lanes.

use wavecheck_amd::exec::step::{Cross, Destination, Route, Shuffle, Source};
use wavecheck_core::lanes::LaneMask;
use wavecheck_core::value::Value;
use wavecheck_launch::{Sink, Stop};

use super::wave::{Wave, require};

/// What each lane is to be given. `None` leaves a lane alone.
type Deliveries = [Option<Value>; 64];

impl Wave {
    #[inline(never)]
    pub(super) fn cross(&mut self, cross: &Cross) -> Result<(), Stop> {
        match *cross {
            Cross::ReadLane { ref from, ref lane, to } => {
                let first = self.exec().lowest().unwrap_or(0);
                let lane = lane.as_ref().map_or(Some(first), |lane| self.lane_number(lane));
                self.write_scalar(to, 32, lane.map_or(Value::UNDEFINED, |lane| self.read(from, lane)))
            }
            Cross::WriteLane { ref from, ref lane, to } => {
                let lane = require(self.lane_bits(lane), Sink::Address, None)? as usize;
                self.write(Destination::whole(to), lane, self.read_uniform(from));
                Ok(())
            }
            Cross::CountLower { ref mask, half, ref plus, to } => {
                let counts = self.for_active_lanes(|lane| {
                    let lower = u64::from(LaneMask::first(lane).in_block(half));
                    let mask = self.read(mask, lane).rearrange(|bits| bits & lower).defined();
                    let sum =
                        mask.zip(self.read(plus, lane).defined()).map(|(m, n)| u64::from(m.count_ones()) + n);
                    Some(sum.map_or(Value::UNDEFINED, Value::new))
                });
                self.deliver(&counts, to)
            }
            Cross::Gather { ref from, ref route, to } => {
                self.deliver(&self.for_active_lanes(|lane| self.routed(route, from, lane)), to)
            }
            Cross::Exchange { registers: [first, second], distance } => {
                let pairs = (0..64).filter(|lane| lane & distance != 0).map(|lane| (lane, lane - distance));
                for (high, low) in pairs {
                    let [a, b] = [self.vectors[first].get(high), self.vectors[second].get(low)];
                    for (register, lane, value) in [(first, high, b), (second, low, a)] {
                        if self.exec().contains(lane) {
                            self.vectors[register].set(lane, value);
                        }
                    }
                }
                Ok(())
            }
            Cross::Scatter { ref from, ref address, offset, to } => {
                let mut inboxes = [Value::default(); 64];
                for lane in self.exec().iter() {
                    let target =
                        require(self.addressed_lane(address, offset, lane), Sink::Address, Some(lane))?;
                    inboxes[target as usize] = self.read(from, lane);
                }
                self.deliver(&self.for_active_lanes(|lane| Some(inboxes[lane])), to)
            }
        }
    }

    pub(super) fn readable_by(&self, shuffle: &Shuffle) -> LaneMask {
        if shuffle.read_inactive { LaneMask::first(64) } else { self.exec() }
    }

    pub(super) fn shuffled(&self, shuffle: &Shuffle, source: &Source, lane: usize) -> Value {
        let from =
            shuffle.from[lane].map(usize::from).filter(|&from| self.readable_by(shuffle).contains(from));
        from.map_or(source.select(Value::default()), |from| self.read(source, from))
    }

    fn routed(&self, route: &Route, source: &Source, lane: usize) -> Option<Value> {
        let (from, zero_fill, read_inactive) = match *route {
            Route::Fixed(ref shuffle) => return Some(self.shuffled(shuffle, source, lane)),
            Route::Addressed { ref address, offset, read_inactive } => {
                (self.addressed_lane(address, offset, lane), true, read_inactive)
            }
            Route::Row { ref choices, other_row, zero_fill, read_inactive } => {
                let choice = self.read(&choices.of(lane), lane);
                let row = lane & !15 ^ if other_row { 16 } else { 0 };
                (Value::new(row as u64).with_field(0, 4, choice), zero_fill, read_inactive)
            }
        };
        match from.defined().map(|from| from as usize) {
            None => Some(Value::UNDEFINED),
            Some(from) if read_inactive || self.exec().contains(from) => Some(self.read(source, from)),
            Some(_) => zero_fill.then(Value::default),
        }
    }

    fn addressed_lane(&self, address: &Source, offset: u64, lane: usize) -> Value {
        let address = self.read(address, lane).field(0, 8).defined();
        let within = self.permute_lanes as u64 - 1;
        address.map_or(Value::UNDEFINED, |address| {
            Value::new(((address + offset) / 4) & within | lane as u64 & !within)
        })
    }

    fn lane_bits(&self, number: &Source) -> Value {
        self.read_uniform(number).field(0, self.mask_width().ilog2())
    }

    fn lane_number(&self, number: &Source) -> Option<usize> {
        self.lane_bits(number).defined().map(|lane| lane as usize)
    }

    fn for_active_lanes(&self, f: impl Fn(usize) -> Option<Value>) -> Deliveries {
        std::array::from_fn(|lane| self.exec().contains(lane).then(|| f(lane)).flatten())
    }

    fn deliver(&mut self, values: &Deliveries, to: usize) -> Result<(), Stop> {
        let to = Destination::whole(to);
        for (lane, value) in values.iter().enumerate() {
            value.iter().for_each(|&value| self.write(to, lane, value));
        }
        Ok(())
    }
}
