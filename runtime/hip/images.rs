//! How long an image of GPU code is. HIP's calls give only its start, so its headers must tell.

use crate::protocol::Bytes;
use crate::system::{self, PAGE_BYTES};

/// As much of the image as is mapped. The server judges whether that is sound.
pub(crate) unsafe fn copy_of(start: u64) -> Bytes {
    /// Enough for the server to say what else it is.
    const UNKNOWN_BYTES: u64 = 64;
    let image = Image(start);
    let mut size = image.size().unwrap_or(UNKNOWN_BYTES);
    if !system::is_mapped(start, size) {
        let mut ends = (PAGE_BYTES - start % PAGE_BYTES..size).step_by(PAGE_BYTES as usize);
        size = ends.by_ref().take_while(|&end| system::is_mapped(start + end - 1, 1)).last().unwrap_or(0);
    }
    Bytes(image.bytes(0, size).unwrap_or_default().to_vec())
}

struct Image(u64);

impl Image {
    fn bytes(&self, offset: u64, size: u64) -> Option<&[u8]> {
        let start =
            self.0.checked_add(offset).filter(|&start| size != 0 && system::is_mapped(start, size))?;
        Some(unsafe { std::slice::from_raw_parts(start as *const u8, size as usize) })
    }

    fn number(&self, offset: u64, size: u64) -> Option<u64> {
        Some(self.bytes(offset, size)?.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte)))
    }

    fn size(&self) -> Option<u64> {
        match self.bytes(0, 4)? {
            b"\x7fELF" => self.elf_size(),
            b"__CL" => self.bundle_size(),
            b"CCOB" => match self.number(4, 2)? {
                // Version 1 gives only the size before compression, which adds little at worst.
                1 => Some(self.number(8, 4)? + PAGE_BYTES),
                2 => self.number(8, 4),
                _ => self.number(8, 8),
            },
            _ => None,
        }
    }

    fn elf_size(&self) -> Option<u64> {
        const HEADER_BYTES: u64 = 64;
        const NO_BITS: u64 = 8;
        let (table, count) = (self.number(0x28, 8)?, self.number(0x3c, 2)?);
        let mut end = table.checked_add(count * HEADER_BYTES)?;
        for header in (table..end).step_by(HEADER_BYTES as usize) {
            if self.number(header + 4, 4)? != NO_BITS {
                end = end.max(self.number(header + 24, 8)?.checked_add(self.number(header + 32, 8)?)?);
            }
        }
        Some(end)
    }

    /// After the magic comes a count, and for each entry its offset, its size and an id with its length.
    fn bundle_size(&self) -> Option<u64> {
        let (mut at, mut end) = (32, 0);
        for _ in 0..self.number(24, 8).filter(|&count| count < 1 << 16)? {
            end = end.max(self.number(at, 8)?.checked_add(self.number(at + 8, 8)?)?);
            at = (at + 24).checked_add(self.number(at + 16, 8)?)?;
        }
        Some(end.max(at))
    }
}
