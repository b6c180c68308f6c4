//! Memory: bytes that know whether they are defined, and a global address space of bounded buffers.

use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::launch::{Cause, Sink, Space};
use crate::seeded::{Accessor, Contents, Seeded};
use crate::value::Value;

/// A run of bytes, such as a workgroup's shared memory or a lane's scratch.
#[derive(Clone, Debug, Default)]
pub struct Bytes {
    bits: Vec<u8>,
    undefined: Vec<u8>,
}

impl Bytes {
    pub fn undefined(size: usize) -> Bytes {
        Bytes { bits: vec![0; size], undefined: vec![u8::MAX; size] }
    }

    pub fn size(&self) -> usize {
        self.bits.len()
    }

    /// Loads `size` bytes, at most 8, least significant first. `None` is out of bounds.
    #[inline]
    pub fn load(&self, offset: u64, size: usize) -> Option<Value> {
        let range = self.range(offset, size)?;
        let read = |bytes: &[u8]| match bytes.try_into() {
            Ok(word) => u32::from_le_bytes(word).into(),
            Err(_) => bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte)),
        };
        Some(Value { bits: read(&self.bits[range.clone()]), undefined: read(&self.undefined[range]) })
    }

    /// Stores the low `size` bytes of `value`. `None` is out of bounds.
    #[inline]
    pub fn store(&mut self, offset: u64, size: usize, value: Value) -> Option<()> {
        let range = self.range(offset, size)?;
        let write = |bytes: &mut [u8], bits: u64| match <&mut [u8; 4]>::try_from(&mut *bytes) {
            Ok(word) => *word = (bits as u32).to_le_bytes(),
            Err(_) => bytes.copy_from_slice(&bits.to_le_bytes()[..size]),
        };
        write(&mut self.bits[range.clone()], value.bits);
        write(&mut self.undefined[range], value.undefined);
        Some(())
    }

    #[inline]
    fn range(&self, offset: u64, size: usize) -> Option<Range<usize>> {
        let start = usize::try_from(offset).ok()?;
        Some(start..start.checked_add(size).filter(|&end| end <= self.size())?)
    }
}

/// Why global memory refused an access.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    OutOfBounds,
    ReadOnly,
    /// The value to be stored has undefined bits.
    Undefined,
}

impl Refusal {
    /// `place` names the address.
    pub fn cause(self, space: Space, place: String) -> Cause {
        match self {
            Refusal::OutOfBounds => Cause::OutOfBounds { space, place },
            Refusal::ReadOnly => Cause::ReadOnly { place },
            Refusal::Undefined => Cause::Undefined(Sink::Store),
        }
    }
}

/// Global memory, as a reference executor sees it. An access has at most 8 bytes, least significant first.
/// `lane` says who makes it: `None` is no work item, as for a scalar load with exec empty.
pub trait GlobalMemory {
    fn load(&self, address: u64, size: usize, lane: Option<usize>) -> Result<Value, Refusal>;

    fn store(&self, address: u64, size: usize, value: Value, lane: usize) -> Result<(), Refusal>;

    /// Replaces a value by `new` of it, in one indivisible step, and returns the old one.
    fn update(&self, address: u64, size: usize, lane: usize, new: Update) -> Result<Value, Refusal>;

    /// An address in words, as in `byte 256 of argument 1 (256 bytes)`.
    fn describe(&self, address: u64) -> String;
}

/// What an atomic operation makes of the old value.
pub type Update<'a> = &'a dyn Fn(Value) -> Value;

/// The bytes of a buffer, which are all defined. Workgroups that run in parallel share them.
#[derive(Debug)]
struct Words {
    words: Vec<AtomicU32>,
    size: u64,
}

impl Words {
    fn new(mut bytes: Vec<u8>) -> Words {
        let size = bytes.len() as u64;
        bytes.resize(bytes.len().next_multiple_of(4), 0);
        Words {
            words: bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word).into()).collect(),
            size,
        }
    }

    #[inline]
    fn has(&self, offset: u64, size: usize) -> bool {
        offset <= self.size && size as u64 <= self.size - offset
    }

    #[inline]
    fn load(&self, offset: u64, size: usize) -> u64 {
        let word = |offset: u64| u64::from(self.words[offset as usize / 4].load(Relaxed));
        if size == 4 && offset.is_multiple_of(4) {
            return word(offset);
        }
        (offset..offset + size as u64).rev().fold(0, |bits, at| bits << 8 | word(at) >> (at % 4 * 8) & 0xff)
    }

    #[inline]
    fn store(&self, offset: u64, size: usize, bits: u64) {
        if size == 4 && offset.is_multiple_of(4) {
            return self.words[offset as usize / 4].store(bits as u32, Relaxed);
        }
        for (at, byte) in (offset..).zip(bits.to_le_bytes()).take(size) {
            let (word, shift) = (&self.words[at as usize / 4], at % 4 * 8);
            word.fetch_xor((word.load(Relaxed) ^ u32::from(byte) << shift) & 0xff << shift, Relaxed);
        }
    }
}

#[derive(Debug)]
struct Buffer {
    name: String,
    /// `None` for a buffer that lies in seeded memory.
    bytes: Option<Words>,
    /// `None` for one without bounds.
    size: Option<u64>,
    writable: Range<u64>,
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Each buffer starts in the middle of its own window of addresses. So an address finds its buffer
/// by a shift, and no 32-bit index, however wrong, reaches another buffer.
const WINDOW_BITS: u32 = 38;
const HALF_WINDOW: u64 = 1 << (WINDOW_BITS - 1);

/// The global address space.
#[derive(Debug, Default)]
pub struct Memory {
    buffers: Vec<Buffer>,
    seeded: Option<Mutex<Seeded>>,
    atomics: Mutex<()>,
}

impl Memory {
    /// Memory in which every address outside the bounded buffers can be read and written.
    pub fn seeded(seeded: Seeded) -> Memory {
        Memory { seeded: Some(seeded.into()), ..Memory::default() }
    }

    /// Adds a buffer, and returns its address.
    pub fn add(&mut self, name: impl Into<String>, contents: Vec<u8>) -> u64 {
        self.add_protected(name, contents, 0..u64::MAX)
    }

    /// Adds a buffer that takes stores at the `writable` offsets only.
    pub fn add_protected(&mut self, name: impl Into<String>, contents: Vec<u8>, writable: Range<u64>) -> u64 {
        let size = Some(contents.len() as u64);
        self.push(Buffer { name: name.into(), bytes: Some(Words::new(contents)), size, writable })
    }

    /// Names a part of seeded memory, far from every other buffer, and returns its address.
    pub fn add_unbounded(&mut self, name: impl Into<String>) -> u64 {
        self.push(Buffer { name: name.into(), bytes: None, size: None, writable: 0..u64::MAX })
    }

    /// Gives a part of seeded memory a name and contents of its own, and returns its address.
    pub fn add_seeded(&mut self, name: impl Into<String>, contents: Contents) -> u64 {
        let size = contents.bound();
        if let Some(mut seeded) = self.seeded_part() {
            seeded.fill(self.buffers.len(), contents);
        }
        self.push(Buffer { name: name.into(), bytes: None, size, writable: 0..u64::MAX })
    }

    /// The address that the next buffer will have.
    pub fn next_address(&self) -> u64 {
        ((self.buffers.len() as u64 + 1) << WINDOW_BITS) + HALF_WINDOW
    }

    fn push(&mut self, buffer: Buffer) -> u64 {
        let address = self.next_address();
        self.buffers.push(buffer);
        address
    }

    /// The index of the buffer whose window holds `address`, and the offset from its start.
    #[inline]
    pub fn locate(address: u64) -> (usize, u64) {
        let window = (address >> WINDOW_BITS) as usize;
        (window.wrapping_sub(1), (address % (2 * HALF_WINDOW)).wrapping_sub(HALF_WINDOW))
    }

    /// All the bytes of the bounded buffer at `address`.
    pub fn contents(&self, address: u64) -> Option<Vec<u8>> {
        let Words { words, size } = self.buffers.get(Self::locate(address).0)?.bytes.as_ref()?;
        let mut bytes =
            words.iter().map(|word| word.load(Relaxed).to_le_bytes()).collect::<Vec<_>>().into_flattened();
        bytes.truncate(*size as usize);
        Some(bytes)
    }

    /// The seeded part, with its record of stores.
    fn seeded_part(&self) -> Option<MutexGuard<'_, Seeded>> {
        self.seeded.as_ref().map(locked)
    }

    /// Takes the seeded part away. The buffers keep their names.
    pub fn take_seeded(&mut self) -> Option<Seeded> {
        self.seeded.take().map(|it| it.into_inner().unwrap_or_else(PoisonError::into_inner))
    }

    /// While this is held, no other thread does an atomic operation.
    pub fn for_atomics(&self) -> MutexGuard<'_, ()> {
        locked(&self.atomics)
    }

    /// Loads `size` bytes, at most 8.
    #[inline]
    pub fn load(&self, address: u64, size: usize) -> Result<Value, Refusal> {
        self.load_by(address, size, None)
    }

    /// As [`Memory::load`], for a load that can race with others.
    #[inline]
    pub fn load_by(&self, address: u64, size: usize, by: Option<Accessor>) -> Result<Value, Refusal> {
        let (index, offset) = Self::locate(address);
        match self.buffers.get(index) {
            Some(Buffer { bytes: Some(bytes), .. }) => {
                bytes.has(offset, size).then(|| Value::new(bytes.load(offset, size)))
            }
            _ => self.seeded_at(address, size).map(|mut seeded| seeded.load(address, size, by)),
        }
        .ok_or(Refusal::OutOfBounds)
    }

    /// The seeded part, unless the access leaves a buffer in it that has bounds.
    fn seeded_at(&self, address: u64, size: usize) -> Option<MutexGuard<'_, Seeded>> {
        let (index, offset) = Self::locate(address);
        let bound = self.buffers.get(index).and_then(|buffer| buffer.size);
        self.seeded_part().filter(|_| bound.is_none_or(|bound| offset.saturating_add(size as u64) <= bound))
    }

    /// The words of the bounded buffer that `address` is in, and the address of the first. For a store,
    /// it must take stores everywhere.
    #[inline]
    pub fn words_around(&self, address: u64, for_store: bool) -> Option<(&[AtomicU32], u64)> {
        let (index, offset) = Self::locate(address);
        let Buffer { bytes, writable, .. } = self.buffers.get(index)?;
        let Words { words, size } = bytes.as_ref()?;
        let is_allowed = !for_store || writable.start == 0 && writable.end >= *size;
        is_allowed.then(|| (&words[..*size as usize / 4], address.wrapping_sub(offset)))
    }

    /// Stores the low `size` bytes of `value`. A bounded buffer refuses undefined bits; seeded memory
    /// records them, for whoever compares two runs to judge.
    #[inline]
    pub fn store(&self, address: u64, size: usize, value: Value, by: Accessor) -> Result<(), Refusal> {
        let (index, offset) = Self::locate(address);
        let Some(Buffer { bytes: Some(bytes), writable, .. }) = self.buffers.get(index) else {
            self.seeded_at(address, size).ok_or(Refusal::OutOfBounds)?.store(address, size, value, by);
            return Ok(());
        };
        bytes.has(offset, size).then_some(()).ok_or(Refusal::OutOfBounds)?;
        if offset < writable.start || offset + size as u64 > writable.end {
            return Err(Refusal::ReadOnly);
        }
        bytes.store(offset, size, value.field(0, 8 * size as u32).defined().ok_or(Refusal::Undefined)?);
        Ok(())
    }

    /// Replaces a value by `new` of it, and returns the old one.
    pub fn update(&self, address: u64, size: usize, by: Accessor, new: Update) -> Result<Value, Refusal> {
        let (_exclusive, by) = (self.for_atomics(), Accessor { is_atomic: true, ..by });
        let old = self.load_by(address, size, Some(by))?;
        self.store(address, size, new(old), by).map(|()| old)
    }

    /// An address in words, as in `byte 256 of argument 1 (256 bytes)`.
    pub fn describe(&self, address: u64) -> String {
        let (index, offset) = Self::locate(address);
        match self.buffers.get(index) {
            Some(Buffer { name, size: Some(size), .. }) => {
                format!("byte {} of {name} ({size} bytes)", offset as i64)
            }
            Some(Buffer { name, .. }) => format!("byte {} of {name}", offset as i64),
            None => format!("address {address:#x}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_buffer_refuses_what_it_must() {
        let mut memory = Memory::default();
        let base = memory.add_protected("table", vec![1, 2, 3, 4, 5, 6], 4..6);
        let store = |offset, value| memory.store(base + offset, 2, value, Accessor::default());
        assert_eq!(store(3, Value::new(0)), Err(Refusal::ReadOnly));
        assert_eq!(store(5, Value::new(0)), Err(Refusal::OutOfBounds));
        assert_eq!(store(4, Value { bits: 0, undefined: 0x100 }), Err(Refusal::Undefined));
        assert_eq!(store(4, Value { bits: 0x0908, undefined: 0x1_0000 }), Ok(()));
        assert_eq!(memory.load(base + 2, 4), Ok(Value::new(0x0908_0403)));
        assert_eq!(memory.load(base - 1, 1), Err(Refusal::OutOfBounds));
        assert_eq!(memory.load(0, 1), Err(Refusal::OutOfBounds));
        assert_eq!(memory.describe(base - 1), "byte -1 of table (6 bytes)");
    }
}
