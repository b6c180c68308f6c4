//! Bytes that know whether they are defined.

use std::ops::Range;

use crate::value::Value;

/// A run of bytes, such as a workgroup's LDS or a lane's scratch.
#[derive(Clone, Debug, Default)]
pub struct Bytes {
    bits: Vec<u8>,
    undefined: Vec<u8>,
}

impl Bytes {
    /// What a byte that was never written reads as. It tells a plain copy of that from a result that was computed from it.
    pub const UNWRITTEN: u8 = 0xa5;

    pub fn undefined(size: usize) -> Bytes {
        Bytes { bits: vec![Bytes::UNWRITTEN; size], undefined: vec![u8::MAX; size] }
    }

    #[inline]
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

    /// Some bytes, if they are in bounds and wholly defined.
    #[inline(always)]
    pub fn defined(&self, offset: u64, size: usize) -> Option<&[u8]> {
        let range = self.range(offset, size)?;
        (self.undefined[range.clone()].iter().fold(0, |all, bits| all | bits) == 0).then(|| &self.bits[range])
    }

    /// All the bytes, and the undefined bits of each.
    #[inline]
    pub fn parts(&self) -> [&[u8]; 2] {
        [&self.bits, &self.undefined]
    }

    #[inline]
    pub fn parts_mut(&mut self) -> [&mut [u8]; 2] {
        [&mut self.bits, &mut self.undefined]
    }

    /// A bit for each of at most 64 bytes that is undefined, or other than in `new`.
    #[inline(always)]
    pub fn differences(&self, offset: u64, new: &[u8]) -> Option<u64> {
        let range = self.range(offset, new.len())?;
        let (bits, undefined) = (&self.bits[range.clone()], &self.undefined[range]);
        let mut all = 0;
        for n in 0..new.len() {
            all |= u64::from(bits[n] ^ new[n] | undefined[n] != 0) << n;
        }
        Some(all)
    }

    /// Stores bytes that are all defined.
    #[inline(always)]
    pub fn define(&mut self, offset: u64, new: &[u8]) -> Option<()> {
        let range = self.range(offset, new.len())?;
        self.bits[range.clone()].copy_from_slice(new);
        self.undefined[range].fill(0);
        Some(())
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
