//! Finds races on LDS: two waves touch one byte with no barrier between, and one changes it.
//!
//! Atomic operations race only with loads and stores, and a compare-and-swap with no load, since the loop around one
//! starts with that. They also order waves: one that reads an atomic's result is taken to follow all that have done one.
//!
//! A barrier orders what a wave has finished when it signals. So a store that is then in flight counts as made
//! after the barrier too, as does any access between the signal and the wait of a split barrier.

use std::ops::Range;

use crate::{Cause, Progress, Returns};
use wavecheck_core::value::{Value, low_bits};

/// A set of the waves of a workgroup.
pub(crate) type Waves = u64;

/// Places in each of a wave's two queues to LDS: that whose operations end in order, and the other.
type InFlight = [Range<u64>; 2];

#[derive(Clone, Copy, Default)]
struct Uses {
    /// The number of barriers before them, plus one.
    interval: u32,
    /// That of the last store which changed it.
    ticket: u32,
    readers: Waves,
    /// Those that wrote the value which the byte has now.
    writers: Waves,
    /// Those that have changed it atomically.
    updaters: Waves,
}

/// An access between a signal and a wait.
struct Late {
    wave: Waves,
    bytes: Range<usize>,
    is_store: bool,
}

/// Its default watches nothing, as for a workgroup of one wave.
#[derive(Default)]
pub struct Races {
    bytes: Vec<Uses>,
    interval: u32,
    wave: Waves,
    /// The waves that have done an atomic operation since the last barrier.
    released: Waves,
    /// Whether the last was a compare-and-swap.
    compares: bool,
    /// For each wave, those that it is known to follow, and itself.
    followed: Vec<Waves>,
    signalled: Waves,
    late: Vec<Late>,
    /// The queue and the place of the store that is being made, as a number. It is 0 if that ends at once.
    ticket: u32,
    /// For each wave, the places that were in flight at its signal of the last barrier, and of the next.
    in_flight: Vec<[InFlight; 2]>,
}

impl Races {
    /// For a workgroup of so many waves, with so many bytes of LDS.
    pub(crate) fn new(waves: usize, bytes: usize) -> Races {
        if waves == 1 {
            return Races::default();
        }
        Races {
            bytes: vec![Uses::default(); bytes],
            in_flight: vec![Default::default(); waves],
            ..Races::default()
        }
    }

    #[inline]
    pub(crate) fn followed(&self) -> Waves {
        self.wave | self.followed.get(self.wave.trailing_zeros() as usize).unwrap_or(&0)
    }

    pub(crate) fn pass_barrier(&mut self) {
        (self.interval, self.released) = (self.interval.wrapping_add(1), 0);
        self.followed.clear();
        self.signalled = 0;
        self.in_flight.iter_mut().for_each(|[last, next]| *last = std::mem::take(next));
        for Late { wave, bytes, is_store } in self.late.drain(..) {
            for uses in self.bytes.iter_mut().take(bytes.end).skip(bytes.start) {
                uses.renew(self.interval, &self.in_flight);
                *if is_store { &mut uses.writers } else { &mut uses.readers } |= wave;
            }
        }
    }

    pub(crate) fn has_signalled(&self) -> bool {
        self.signalled & self.wave != 0
    }

    /// The wave whose turn it is signals the barrier, while these places are in flight. Says
    /// whether it is the first to do so.
    pub fn signal(&mut self, in_flight: InFlight) -> Result<bool, Cause> {
        // A wave that is alone has no barrier.
        let Some([_, next]) = self.in_flight.get_mut(self.wave.trailing_zeros() as usize) else {
            return Ok(true);
        };
        *next = in_flight;
        if self.has_signalled() {
            return Err(Cause::Unsupported("a second signal of a barrier, with no wait between".into()));
        }
        self.signalled |= self.wave;
        Ok(self.signalled == self.wave)
    }

    /// The wave whose turn it is waits at the barrier.
    pub fn wait(&self) -> Result<Progress, Cause> {
        (self.in_flight.is_empty() || self.has_signalled())
            .then_some(Progress::AtBarrier)
            .ok_or(Cause::Unsignalled)
    }

    /// The stores that follow have this queue and place. With none they end at once.
    #[inline]
    pub fn count_stores_at(&mut self, place: Option<(usize, u64)>) {
        self.ticket =
            place.and_then(|(queue, place)| u32::try_from(2 * place + queue as u64 + 1).ok()).unwrap_or(0);
    }

    pub(crate) fn start_turn(&mut self, wave: usize) {
        self.wave = 1 << wave;
    }

    pub fn note_atomic(&mut self, returns: Returns) {
        (self.released, self.compares) = (self.released | self.wave, returns == Returns::Comparison);
        if returns != Returns::Nothing {
            self.follow(self.released);
        }
    }

    pub(crate) fn follow(&mut self, waves: Waves) {
        self.followed.resize(self.in_flight.len(), 0);
        if let Some(followed) = self.followed.get_mut(self.wave.trailing_zeros() as usize) {
            *followed |= waves;
        }
    }

    #[inline]
    pub fn note_load(&mut self, address: u64, size: usize) -> Result<(), Cause> {
        let (wave, followed) = (self.wave, self.followed());
        self.visit(address, size, Some(false), |_, uses| {
            uses.readers |= wave;
            uses.updaters & !followed | if uses.writers & followed == 0 { uses.writers } else { 0 }
        })
    }

    #[inline(always)]
    pub fn note_store(&mut self, address: u64, size: usize, old: Value, new: Value) -> Result<(), Cause> {
        // Bits that stay undefined are no change: nothing may depend on them.
        let changed =
            (old.bits ^ new.bits) & !(old.undefined & new.undefined) | old.undefined ^ new.undefined;
        let (wave, followed, ticket) = (self.wave, self.followed(), self.ticket);
        self.visit(address, size, Some(changed & low_bits(8 * size as u32) != 0), |byte, uses| {
            if changed >> (8 * byte) & 0xff == 0 {
                uses.writers |= if uses.writers == 0 { 0 } else { wave };
                return 0;
            }
            let rivals = (uses.readers | uses.writers | uses.updaters) & !followed;
            if rivals == 0 {
                (uses.writers, uses.ticket) = (wave, ticket);
            }
            rivals
        })
    }

    /// For one lane of the atomic operation that was last noted.
    #[inline]
    pub fn note_update(&mut self, address: u64, size: usize, old: Value, new: Value) -> Result<(), Cause> {
        let (wave, followed) = (self.wave, self.followed());
        let meets_loads = !self.compares && (old != new || old.undefined != 0);
        self.visit(address, size, None, |_, uses| {
            uses.updaters |= if meets_loads { wave } else { 0 };
            let readers = if meets_loads { uses.readers & !followed } else { 0 };
            readers | if uses.writers & followed == 0 { uses.writers } else { 0 }
        })
    }

    /// `update` gives the waves that the access races with. An atomic one is neither a load nor a store.
    #[inline(always)]
    fn visit(
        &mut self,
        address: u64,
        size: usize,
        is_store: Option<bool>,
        update: impl Fn(usize, &mut Uses) -> Waves,
    ) -> Result<(), Cause> {
        if let Some(is_store) = is_store.filter(|_| self.has_signalled()) {
            self.late.push(Late {
                wave: self.wave,
                bytes: address as usize..address as usize + size,
                is_store,
            });
        }
        for (byte, uses) in self.bytes.iter_mut().skip(address as usize).take(size).enumerate() {
            uses.renew(self.interval, &self.in_flight);
            if let rivals @ 1.. = update(byte, uses) {
                let (byte, wave) = (address + byte as u64, rivals.trailing_zeros());
                let is_unawaited = rivals == uses.writers && uses.was_in_flight(&self.in_flight);
                return Err(if is_unawaited {
                    Cause::UnawaitedStore { byte, wave }
                } else {
                    Cause::Race { byte, wave }
                });
            }
        }
        Ok(())
    }
}

impl Uses {
    /// Forgets what the barriers before `interval` have ordered.
    #[inline]
    fn renew(&mut self, interval: u32, in_flight: &[[InFlight; 2]]) {
        if self.interval != interval {
            let writers = if self.was_in_flight(in_flight) { self.writers } else { 0 };
            *self = Uses { interval, ticket: self.ticket, readers: 0, writers, updaters: 0 };
        }
    }

    #[inline]
    fn was_in_flight(&self, in_flight: &[[InFlight; 2]]) -> bool {
        let has = |it: u64| {
            in_flight[self.writers.trailing_zeros() as usize][0][it as usize % 2].contains(&(it / 2))
        };
        self.writers.is_power_of_two() && u64::from(self.ticket).checked_sub(1).is_some_and(has)
    }
}
