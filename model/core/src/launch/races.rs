//! Finds races on LDS: two waves touch one byte with no barrier between, and one changes it.
//!
//! Atomic operations race with nothing, since an atomic load or store is an ordinary instruction. They
//! also order waves: one that reads an atomic's result is taken to follow all that have done one.

use super::stop::Cause;
use crate::value::Value;

/// A set of the waves of a workgroup.
type Waves = u64;

#[derive(Clone, Copy, Default)]
struct Uses {
    /// The number of barriers before them, plus one.
    interval: u32,
    readers: Waves,
    /// Those that wrote the value which the byte has now.
    writers: Waves,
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
}

impl Races {
    /// For a workgroup of so many waves, with so many bytes of LDS.
    pub(super) fn new(waves: usize, bytes: usize) -> Races {
        Races { bytes: vec![Uses::default(); if waves > 1 { bytes } else { 0 }], ..Races::default() }
    }

    fn followed(&self) -> Waves {
        self.wave | self.followed.get(self.wave.trailing_zeros() as usize).unwrap_or(&0)
    }

    pub(super) fn pass_barrier(&mut self) {
        (self.interval, self.released) = (self.interval.wrapping_add(1), 0);
        self.followed.clear();
    }

    pub(super) fn start_turn(&mut self, wave: usize) {
        self.wave = 1 << wave;
    }

    pub fn note_atomic(&mut self, is_read: bool) {
        self.released |= self.wave;
        if is_read && !self.bytes.is_empty() {
            self.followed.resize(Waves::BITS as usize, 0);
            self.followed[self.wave.trailing_zeros() as usize] |= self.released;
        }
    }

    #[inline]
    pub fn note_load(&mut self, address: u64, size: usize) -> Result<(), Cause> {
        let (wave, followed) = (self.wave, self.followed());
        self.visit(address, size, |_, uses| {
            uses.readers |= wave;
            if uses.writers & followed == 0 { uses.writers } else { 0 }
        })
    }

    #[inline]
    pub fn note_store(&mut self, address: u64, size: usize, old: Value, new: Value) -> Result<(), Cause> {
        // Bits that stay undefined are no change: nothing may depend on them.
        let changed =
            (old.bits ^ new.bits) & !(old.undefined & new.undefined) | old.undefined ^ new.undefined;
        let (wave, followed) = (self.wave, self.followed());
        self.visit(address, size, |byte, uses| {
            if changed >> (8 * byte) & 0xff == 0 {
                uses.writers |= if uses.writers == 0 { 0 } else { wave };
                return 0;
            }
            (uses.readers | std::mem::replace(&mut uses.writers, wave)) & !followed
        })
    }

    /// `update` gives the waves that the access races with.
    #[inline]
    fn visit(
        &mut self,
        address: u64,
        size: usize,
        update: impl Fn(usize, &mut Uses) -> Waves,
    ) -> Result<(), Cause> {
        for (byte, uses) in self.bytes.iter_mut().skip(address as usize).take(size).enumerate() {
            if uses.interval != self.interval {
                *uses = Uses { interval: self.interval, ..Uses::default() };
            }
            if let rivals @ 1.. = update(byte, uses) {
                return Err(Cause::Race { byte: address + byte as u64, wave: rivals.trailing_zeros() });
            }
        }
        Ok(())
    }
}
