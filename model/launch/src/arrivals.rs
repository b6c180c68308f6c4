//! Loads that go straight into LDS, and have not been waited for.
//!
//! The model makes such a load at once. But its bytes may change at any time until its wave has waited, so till
//! then no wave may touch them, and for races they count as stored both at the load and at the wait.

use std::collections::VecDeque;

use crate::{Cause, Workgroup};
use wavecheck_core::value::Value;

/// A dword of LDS that a load is changing.
struct Arrival {
    address: u64,
    /// The instruction that issued it.
    origin: u64,
    /// How many operations were before it on its wave's counter.
    place: u64,
}

#[derive(Default)]
pub struct Arrivals {
    /// For each wave, the oldest first.
    waves: Vec<VecDeque<Arrival>>,
    /// For each byte, how many change it. It is empty until there has been one.
    counts: Vec<u32>,
}

impl Arrivals {
    /// Fails if a load into any of these bytes is outstanding.
    #[inline]
    pub fn check(&self, address: u64, size: usize) -> Result<(), Cause> {
        if self.counts.is_empty() { Ok(()) } else { self.check_others(address, size, None) }
    }

    fn check_others(&self, address: u64, size: usize, except: Option<usize>) -> Result<(), Cause> {
        if self.counts.iter().skip(address as usize).take(size).all(|&count| count == 0) {
            return Ok(());
        }
        let others = self.waves.iter().enumerate().filter(|(wave, _)| Some(*wave) != except);
        let overlaps = |it: &&Arrival| it.address < address + size as u64 && address < it.address + 4;
        let found = others.flat_map(|(_, arrivals)| arrivals).find(overlaps);
        found.map_or(Ok(()), |it| Err(Cause::Arriving { byte: address.max(it.address), load: it.origin }))
    }
}

impl Workgroup {
    /// Loads a dword into LDS for the wave whose turn it is, unless that is out of bounds. `origin` is the
    /// instruction, and `place` the number of operations before it on the wave's counter.
    pub fn load_into_lds(
        &mut self,
        address: u64,
        value: Value,
        origin: u64,
        place: u64,
    ) -> Result<bool, Cause> {
        let Some(old) = self.lds.load(address, 4) else { return Ok(false) };
        self.races.note_store(address, 4, old, value)?;
        // It cannot matter when the same value arrives.
        if old == value {
            return Ok(true);
        }
        // A wave's own loads arrive in order.
        self.arrivals.check_others(address, 4, Some(self.wave))?;
        let Arrivals { waves, counts } = &mut self.arrivals;
        counts.resize(self.lds.size(), 0);
        counts[address as usize..][..4].iter_mut().for_each(|count| *count += 1);
        waves.resize_with(waves.len().max(self.wave + 1), VecDeque::new);
        waves[self.wave].push_back(Arrival { address, origin, place });
        Ok(self.lds.store(address, 4, value).is_some())
    }

    /// The wave whose turn it is knows that the first `retired` operations on its counter are done.
    #[inline]
    pub fn land_in_lds(&mut self, retired: u64) -> Result<(), Cause> {
        let Arrivals { waves, counts } = &mut self.arrivals;
        let Some(arrivals) = waves.get_mut(self.wave) else { return Ok(()) };
        for Arrival { address, .. } in arrivals.drain(..arrivals.partition_point(|it| it.place < retired)) {
            counts[address as usize..][..4].iter_mut().for_each(|count| *count -= 1);
            self.races.note_store(address, 4, Value::new(0), Value::new(u32::MAX.into()))?;
        }
        Ok(())
    }
}
