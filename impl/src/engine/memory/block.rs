//! The contents of one allocation, and which of their bits are undefined.
//!
//! A block that is *strict* refuses undefined bits. One that *tracks* them takes them, as hardware does, since right
//! programs copy padding and leave unused results in scratch buffers. It remembers who stored them, for whoever
//! later finds that they matter.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::{Mutex, OnceLock};

use wavecheck_core::memory::Bytes;
use wavecheck_core::value::{Value, low_bits};
use wavecheck_launch::{Refusal, Update};

use super::words::Words;
use super::{Accessor, locked};

const UNWRITTEN: u64 = u64::from_le_bytes([Bytes::UNWRITTEN; 8]);

/// The store of an undefined value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Origin {
    /// As [`Memory::launches`](super::Memory::launches) counts them.
    pub launch: u64,
    pub by: Accessor,
}

/// A range of memory, with all that is known of it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Snapshot {
    pub bytes: Vec<u8>,
    /// A mask for each byte. It is empty if all are defined.
    pub undefined: Vec<u8>,
    /// By their offsets in the range.
    pub origins: Vec<(u64, Origin)>,
}

#[derive(Debug)]
pub(in crate::engine) struct Shadow {
    /// The undefined bits of a word that has never been written: all or none.
    initial: u64,
    /// The bits that differ from that, so that an untouched page of the shadow takes no memory.
    changed: Words,
    /// By the first undefined byte of each store. One whose byte has since been defined is stale.
    origins: Mutex<BTreeMap<u64, Origin>>,
}

impl Shadow {
    fn new(initial: u64, changed: Words) -> Shadow {
        Shadow { initial, changed, origins: Mutex::default() }
    }

    #[inline]
    fn undefined(&self, offset: u64, size: usize) -> u64 {
        (self.changed.load(offset, size) ^ self.initial) & low_bits(8 * size as u32)
    }

    #[inline]
    pub(in crate::engine) fn are_defined(&self, words: Range<usize>) -> bool {
        self.changed.all()[words].iter().all(|word| word.load(Relaxed) == self.initial as u32)
    }

    #[inline]
    pub(in crate::engine) fn define(&self, words: Range<usize>) {
        self.changed.all()[words].iter().for_each(|word| word.store(self.initial as u32, Relaxed));
    }

    /// Whether a store looks like that of a struct: padding follows a field in its word, or fills up 8 bytes.
    fn is_padding(&self, offset: u64, size: usize, value: Value) -> bool {
        let is_copy = (value.bits ^ UNWRITTEN) & value.undefined == 0;
        let is_whole_bytes = value.undefined.to_le_bytes().iter().all(|&byte| byte == 0 || byte == 0xff);
        if value.undefined & 1 == 0 {
            return is_copy || is_whole_bytes;
        }
        is_copy && size == 4 && offset % 8 == 4 && self.undefined(offset - 4, 1) == 0
    }

    fn origins_in(&self, range: Range<u64>) -> Vec<(u64, Origin)> {
        let origins = locked(&self.origins);
        let current = origins.range(range).filter(|&(&offset, _)| self.undefined(offset, 1) != 0);
        current.map(|(&offset, &origin)| (offset, origin)).collect()
    }

    fn replace_origins(&self, range: Range<u64>, new: impl IntoIterator<Item = (u64, Origin)>) {
        let mut origins = locked(&self.origins);
        origins.extract_if(range, |_, _| true).for_each(drop);
        origins.extend(new);
    }
}

#[derive(Debug)]
pub(super) struct Block {
    pub(super) words: Words,
    pub(super) is_strict: bool,
    /// There is none while every bit is defined.
    shadow: OnceLock<Shadow>,
}

impl Block {
    pub(super) fn strict(words: Words) -> Block {
        Block { words, is_strict: true, shadow: OnceLock::new() }
    }

    pub(super) fn tracked(words: Words) -> Block {
        Block { is_strict: false, ..Block::strict(words) }
    }

    /// `None` if the host has no room.
    pub(super) fn uninitialised(size: u64) -> Option<Block> {
        let shadow = Shadow::new(u64::MAX, Words::zeros(size)?).into();
        Some(Block { shadow, ..Block::tracked(Words::zeros(size)?) })
    }

    #[inline]
    pub(super) fn shadow(&self) -> Option<&Shadow> {
        self.shadow.get()
    }

    fn made_shadow(&self) -> Result<&Shadow, Refusal> {
        if let Some(shadow) = self.shadow() {
            return Ok(shadow);
        }
        let words = (!self.is_strict).then(|| Words::zeros(4 * self.words.all().len() as u64)).flatten();
        let words = words.ok_or(Refusal::Undefined)?;
        Ok(self.shadow.get_or_init(|| Shadow::new(0, words)))
    }

    pub(super) fn define_all(&mut self) {
        self.shadow.take();
    }

    #[inline]
    pub(super) fn load(&self, offset: u64, size: usize) -> Value {
        let bits = self.words.load(offset, size);
        let undefined = self.shadow().map_or(0, |shadow| shadow.undefined(offset, size));
        Value { bits: if bits & undefined == 0 { bits | UNWRITTEN & undefined } else { bits }, undefined }
    }

    #[inline]
    pub(super) fn store(&self, offset: u64, size: usize, value: Value, by: Origin) -> Result<(), Refusal> {
        let value = value.field(0, 8 * size as u32);
        if value.undefined != 0 {
            self.note_undefined(offset, size, value, by)?;
        }
        self.words.store(offset, size, value.bits);
        self.shadow().inspect(|shadow| shadow.changed.store(offset, size, value.undefined ^ shadow.initial));
        Ok(())
    }

    #[cold]
    fn note_undefined(&self, offset: u64, size: usize, value: Value, by: Origin) -> Result<(), Refusal> {
        let (shadow, first) = (self.made_shadow()?, offset + u64::from(value.undefined.trailing_zeros() / 8));
        let origin = (!shadow.is_padding(offset, size, value)).then_some((first, by));
        shadow.replace_origins(offset..offset + size as u64, origin);
        Ok(())
    }

    /// An atomic operation that the host can do in one step: on a whole word that is and stays defined.
    pub(super) fn update_word(&self, offset: u64, size: usize, new: Update) -> Option<Value> {
        let is_defined = self.shadow().is_none_or(|shadow| shadow.undefined(offset, size) == 0);
        let word = self.words.whole(offset, size).filter(|_| is_defined)?;
        let changed = |old: u32| Some(new(Value::new(old.into())).field(0, 32).defined()? as u32);
        Some(Value::new(word.try_update(AcqRel, Acquire, changed).ok()?.into()))
    }

    /// A copy from the host, whose bytes are all defined.
    pub(super) fn write(&self, offset: u64, bytes: &[u8]) {
        self.words.write(offset, bytes);
        self.shadow()
            .inspect(|shadow| shadow.changed.write(offset, &vec![shadow.initial as u8; bytes.len()]));
    }

    pub(super) fn origins_in(&self, range: Range<u64>) -> Vec<(u64, Origin)> {
        self.shadow().map(|shadow| shadow.origins_in(range)).unwrap_or_default()
    }

    pub(super) fn snapshot(&self, offset: u64, size: usize) -> Snapshot {
        let masks = |shadow: &Shadow| {
            Vec::from_iter(shadow.changed.read(offset, size).into_iter().map(|it| it ^ shadow.initial as u8))
        };
        let undefined = self.shadow().map(masks).filter(|masks| masks.iter().any(|&mask| mask != 0));
        let origins = self.origins_in(offset..offset + size as u64).into_iter();
        Snapshot {
            bytes: self.words.read(offset, size),
            undefined: undefined.unwrap_or_default(),
            origins: origins.map(|(at, origin)| (at - offset, origin)).collect(),
        }
    }

    /// A strict block takes the bytes as defined.
    pub(super) fn restore(&self, offset: u64, Snapshot { bytes, undefined, origins }: &Snapshot) {
        self.write(offset, bytes);
        let Some(Ok(shadow)) = (!undefined.is_empty()).then(|| self.made_shadow()) else { return };
        let masks = undefined.iter().take(bytes.len()).map(|mask| mask ^ shadow.initial as u8);
        shadow.changed.write(offset, &Vec::from_iter(masks));
        let origins = origins.iter().map(|&(at, origin)| (offset + at, origin));
        shadow.replace_origins(offset..offset + bytes.len() as u64, origins);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const BY: Origin = Origin {
        launch: 7,
        by: Accessor { instruction: 0, group: 0, barriers: 0, wave: 0, lane: 0, is_atomic: false },
    };

    #[test]
    fn padding_is_copied_without_blame_and_other_undefined_values_with_it() {
        let unwritten = Block::uninitialised(4).unwrap().load(0, 4);
        let computed = Value { bits: unwritten.bits + 1, ..unwritten };
        let with_field = unwritten.with_field(0, 8, Value::new(1));
        for (words, blamed) in [
            ([with_field, Value::new(1)], &[][..]),
            ([Value::new(1), unwritten], &[]),
            ([Value::new(1), computed], &[4]),
            ([Value::new(1), Value::UNDEFINED], &[4]),
            ([unwritten, Value::new(1)], &[0]),
            ([unwritten, unwritten], &[0, 4]),
        ] {
            let block = Block::tracked(Words::new(vec![0; 8]));
            [0, 4].into_iter().zip(words).for_each(|(at, word)| block.store(at, 4, word, BY).unwrap());
            assert_eq!(Vec::from_iter(block.origins_in(0..8).iter().map(|it| it.0)), blamed, "{words:?}");
            assert_eq!(block.load(4, 4).undefined, words[1].undefined & low_bits(32));
        }
    }

    #[test]
    fn a_snapshot_carries_undefined_bits_and_a_write_defines_them() {
        let (from, to) = (Block::uninitialised(12).unwrap(), Block::tracked(Words::new(vec![0; 12])));
        from.write(0, &[1, 2]);
        from.store(4, 2, Value::UNDEFINED, BY).unwrap();
        to.restore(3, &from.snapshot(1, 5));
        assert_eq!(to.load(2, 8).undefined, 0xffff_ffff_0000);
        assert_eq!(to.origins_in(0..12), [(6, BY)]);
        to.write(6, &[0]);
        assert_eq!(to.origins_in(0..12), []);
    }
}
