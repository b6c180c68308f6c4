//! The bytes of an allocation, which are all defined, and which threads share.
//!
//! Loads acquire and stores release, so a wave that sees another's flag also sees what that one stored before.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};

#[derive(Debug)]
pub(super) struct Words(pub(super) Vec<AtomicU32>);

impl Words {
    pub(super) fn new(mut bytes: Vec<u8>) -> Words {
        bytes.resize(bytes.len().next_multiple_of(4), 0);
        Words(bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word).into()).collect())
    }

    /// `None` if the host has no room.
    pub(super) fn zeros(bytes: u64) -> Option<Words> {
        let (mut words, count) = (Vec::new(), usize::try_from(bytes.div_ceil(4)).ok()?);
        words.try_reserve_exact(count).ok()?;
        words.resize_with(count, AtomicU32::default);
        Some(Words(words))
    }

    /// The word at `offset`, if the access is exactly that.
    #[inline]
    pub(super) fn whole(&self, offset: u64, size: usize) -> Option<&AtomicU32> {
        (size == 4 && offset.is_multiple_of(4)).then(|| &self.0[offset as usize / 4])
    }

    #[inline]
    pub(super) fn load(&self, offset: u64, size: usize) -> u64 {
        if let Some(word) = self.whole(offset, size) {
            return word.load(Acquire).into();
        }
        let byte = |at: u64| u64::from(self.0[at as usize / 4].load(Acquire)) >> (at % 4 * 8) & 0xff;
        (offset..offset + size as u64).rev().fold(0, |bits, at| bits << 8 | byte(at))
    }

    #[inline]
    pub(super) fn store(&self, offset: u64, size: usize, bits: u64) {
        if let Some(word) = self.whole(offset, size) {
            return word.store(bits as u32, Release);
        }
        for (at, byte) in (offset..).zip(bits.to_le_bytes()).take(size) {
            // Another thread may be storing to the word's other bytes.
            let (word, shift) = (&self.0[at as usize / 4], at % 4 * 8);
            word.update(AcqRel, Acquire, |old| old & !(0xff << shift) | u32::from(byte) << shift);
        }
    }

    pub(super) fn read(&self, offset: u64, size: usize) -> Vec<u8> {
        let (offset, skipped) = (offset as usize, offset as usize % 4);
        let words = self.0[offset / 4..(offset + size).div_ceil(4)].iter();
        let mut bytes = Vec::from_iter(words.map(|word| word.load(Acquire).to_le_bytes())).into_flattened();
        bytes.truncate(skipped + size);
        bytes.drain(..skipped);
        bytes
    }

    pub(super) fn write(&self, mut offset: u64, mut bytes: &[u8]) {
        while !bytes.is_empty() {
            let whole = bytes.first_chunk().filter(|_| offset.is_multiple_of(4));
            let (size, bits) = whole.map_or((1, bytes[0].into()), |&word| (4, u32::from_le_bytes(word)));
            self.store(offset, size, bits.into());
            (offset, bytes) = (offset + size as u64, &bytes[size..]);
        }
    }
}
