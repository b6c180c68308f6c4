//! The bytes of an allocation, which threads share.
//!
//! Loads acquire and stores release, so a wave that sees another's flag also sees what that one stored before.

use std::fmt;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};

use wavecheck_core::value::low_bits;

/// Memory that something else owns, such as a mapping that another process shares.
pub type SharedWords = Box<dyn AsRef<[AtomicU32]> + Send + Sync>;

pub(super) enum Words {
    Own(Vec<AtomicU32>),
    Shared(SharedWords),
}

impl fmt::Debug for Words {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.all().fmt(f)
    }
}

/// The last is filled up with zeros.
pub(in crate::engine) fn words_of<C: FromIterator<AtomicU32>>(bytes: &[u8]) -> C {
    let (words, rest) = bytes.as_chunks();
    let last = (!rest.is_empty()).then(|| std::array::from_fn(|n| rest.get(n).copied().unwrap_or(0)));
    words.iter().copied().chain(last).map(|word| u32::from_le_bytes(word).into()).collect()
}

impl Words {
    pub(super) fn new(bytes: Vec<u8>) -> Words {
        Words::Own(words_of(&bytes))
    }

    /// `None` if the host has no room. Pages that are never touched take none.
    pub(super) fn zeros(bytes: u64) -> Option<Words> {
        bytemuck::try_zeroed_vec(usize::try_from(bytes.div_ceil(4)).ok()?).ok().map(Words::Own)
    }

    #[inline]
    pub(super) fn all(&self) -> &[AtomicU32] {
        match self {
            Words::Own(words) => words,
            Words::Shared(words) => (**words).as_ref(),
        }
    }

    /// The word at `offset`, if the access is exactly that.
    #[inline]
    pub(super) fn whole(&self, offset: u64, size: usize) -> Option<&AtomicU32> {
        (size == 4 && offset.is_multiple_of(4)).then(|| &self.all()[offset as usize / 4])
    }

    #[inline]
    pub(super) fn load(&self, offset: u64, size: usize) -> u64 {
        if let Some(word) = self.whole(offset, size) {
            return word.load(Acquire).into();
        }
        let byte = |at: u64| u64::from(self.all()[at as usize / 4].load(Acquire)) >> (at % 4 * 8) & 0xff;
        (offset..offset + size as u64).rev().fold(0, |bits, at| bits << 8 | byte(at))
    }

    #[inline]
    pub(super) fn store(&self, offset: u64, size: usize, bits: u64) {
        if let Some(word) = self.whole(offset, size) {
            return word.store(bits as u32, Release);
        }
        let (start, words) =
            (offset % 4 * 8, &self.all()[offset as usize / 4..(offset as usize + size).div_ceil(4)]);
        let [bits, field] = [bits, u64::MAX].map(|it| u128::from(it & low_bits(8 * size as u32)) << start);
        for (word, at) in words.iter().zip([0, 32, 64]) {
            // Another thread may be storing to the word's other bytes.
            word.update(AcqRel, Acquire, |old| old & !(field >> at) as u32 | (bits >> at) as u32);
        }
    }

    pub(super) fn read(&self, offset: u64, size: usize) -> Vec<u8> {
        let (offset, skipped) = (offset as usize, offset as usize % 4);
        let words = self.all()[offset / 4..(offset + size).div_ceil(4)].iter();
        let mut bytes = Vec::from_iter(words.map(|word| word.load(Acquire).to_le_bytes())).into_flattened();
        bytes.truncate(skipped + size);
        bytes.drain(..skipped);
        bytes
    }

    pub(super) fn write(&self, offset: u64, bytes: &[u8]) {
        let (head, rest) = bytes.split_at(bytes.len().min((offset.wrapping_neg() % 4) as usize));
        let ((words, tail), start) = (rest.as_chunks(), offset + head.len() as u64);
        let targets = self.all()[start as usize / 4..].iter();
        targets.zip(words).for_each(|(target, &word)| target.store(u32::from_le_bytes(word), Release));
        let ends = (offset..).zip(head).chain((start + 4 * words.len() as u64..).zip(tail));
        ends.for_each(|(at, &byte)| self.store(at, 1, byte.into()));
    }
}
