//! Memory: bytes that know whether they are defined, and what an executor sees of global memory.

use std::ops::Range;

use crate::launch::{Cause, Ordering, Sink, Space, Workgroup};
use crate::value::Value;

/// A run of bytes, such as a workgroup's LDS or a lane's scratch.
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
    Freed,
    /// The value to be stored has undefined bits.
    Undefined,
}

impl Refusal {
    /// `place` names the address.
    pub fn cause(self, space: Space, place: String) -> Cause {
        match self {
            Refusal::OutOfBounds => Cause::OutOfBounds { space, place },
            Refusal::ReadOnly => Cause::ReadOnly { place },
            Refusal::Freed => Cause::UseAfterFree { place },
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

    /// Ends an instruction of the wave whose turn it is. The accesses since the last call were its own, and this
    /// fails if they race.
    fn retire(&self, _group: &mut Workgroup, _instruction: u64, _: Ordering) -> Result<(), Cause> {
        Ok(())
    }

    /// Whether a kernel may read a clock. Two builds that do cannot be compared.
    fn has_clock(&self) -> bool {
        true
    }

    /// An address in words, as in `byte 256 of argument 1 (256 bytes)`.
    fn describe(&self, address: u64) -> String;
}

/// What an atomic operation makes of the old value.
pub type Update<'a> = &'a dyn Fn(Value) -> Value;
