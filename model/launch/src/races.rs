//! Finds races on LDS: two waves touch one byte with no barrier between, and one changes it.
//!
//! Atomic operations race with nothing, since an atomic load or store is an ordinary instruction. They
//! also order waves: one that reads an atomic's result is taken to follow all that have done one.
//!
//! A barrier orders what a wave has finished when it signals. So a store that is then in flight counts as made
//! after the barrier too, as does any access between the signal and the wait of a split barrier.

use std::ops::Range;

use crate::{Cause, Progress};
use wavecheck_core::value::{Value, low_bits};

/// A set of the waves of a workgroup.
pub(crate) type Waves = u64;

#[derive(Clone, Copy, Default)]
struct Uses {
    /// The number of barriers before them, plus one.
    interval: u32,
    /// That of the last store which changed it.
    ticket: u32,
    readers: Waves,
    /// Those that wrote the value which the byte has now.
    writers: Waves,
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
    /// For each wave, those that it is known to follow, and itself.
    followed: Vec<Waves>,
    signalled: Waves,
    late: Vec<Late>,
    /// One more than the place on its wave's counter of the store that is being made, or 0 if it ends at once.
    ticket: u32,
    /// For each wave, the places that were in flight at its signal of the last barrier, and of the next.
    in_flight: Vec<[Range<u64>; 2]>,
}

impl Races {
    /// For a workgroup of so many waves, with so many bytes of LDS.
    pub(crate) fn new(waves: usize, bytes: usize) -> Races {
        if waves == 1 {
            return Races::default();
        }
        Races {
            bytes: vec![Uses::default(); bytes],
            in_flight: vec![[0..0, 0..0]; waves],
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

    /// The wave whose turn it is signals the barrier, while these places of its LDS counter are in flight. Says
    /// whether it is the first to do so.
    pub fn signal(&mut self, in_flight: Range<u64>) -> Result<bool, Cause> {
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

    /// The stores that follow have this place on their wave's LDS counter. With none they end at once.
    #[inline]
    pub fn count_stores_at(&mut self, place: Option<u64>) {
        self.ticket = place.and_then(|place| u32::try_from(place + 1).ok()).unwrap_or(0);
    }

    pub(crate) fn start_turn(&mut self, wave: usize) {
        self.wave = 1 << wave;
    }

    pub fn note_atomic(&mut self, is_read: bool) {
        self.released |= self.wave;
        if is_read {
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
        self.visit(address, size, false, |_, uses| {
            uses.readers |= wave;
            if uses.writers & followed == 0 { uses.writers } else { 0 }
        })
    }

    #[inline]
    pub fn note_store(&mut self, address: u64, size: usize, old: Value, new: Value) -> Result<(), Cause> {
        // Bits that stay undefined are no change: nothing may depend on them.
        let changed =
            (old.bits ^ new.bits) & !(old.undefined & new.undefined) | old.undefined ^ new.undefined;
        let (wave, followed, ticket) = (self.wave, self.followed(), self.ticket);
        self.visit(address, size, changed & low_bits(8 * size as u32) != 0, |byte, uses| {
            if changed >> (8 * byte) & 0xff == 0 {
                uses.writers |= if uses.writers == 0 { 0 } else { wave };
                return 0;
            }
            let rivals = (uses.readers | uses.writers) & !followed;
            if rivals == 0 {
                (uses.writers, uses.ticket) = (wave, ticket);
            }
            rivals
        })
    }

    /// `update` gives the waves that the access races with.
    #[inline]
    fn visit(
        &mut self,
        address: u64,
        size: usize,
        is_store: bool,
        update: impl Fn(usize, &mut Uses) -> Waves,
    ) -> Result<(), Cause> {
        if self.has_signalled() {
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
    fn renew(&mut self, interval: u32, in_flight: &[[Range<u64>; 2]]) {
        if self.interval != interval {
            let writers = if self.was_in_flight(in_flight) { self.writers } else { 0 };
            *self = Uses { interval, ticket: self.ticket, readers: 0, writers };
        }
    }

    #[inline]
    fn was_in_flight(&self, in_flight: &[[Range<u64>; 2]]) -> bool {
        let has = |place| in_flight[self.writers.trailing_zeros() as usize][0].contains(&place);
        self.writers.is_power_of_two() && u64::from(self.ticket).checked_sub(1).is_some_and(has)
    }
}
