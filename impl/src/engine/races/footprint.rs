//! The bytes that one instruction touches, gathered by lines so that each line is looked up once.

use wavecheck_core::value::low_bits;
use wavecheck_launch::{Effect, Line};

/// The masks have a bit for each byte.
pub(super) struct Touch {
    pub(super) line: u64,
    pub(super) effect: Effect,
    pub(super) bytes: u64,
    pub(super) changed: u64,
}

#[derive(Default)]
pub(in crate::engine) struct Footprint(pub(super) Vec<Touch>);

impl Footprint {
    /// An access of at most a line's size.
    #[inline]
    pub(in crate::engine) fn add(&mut self, effect: Effect, address: u64, size: usize, changes: bool) {
        let (start, bytes) = (address % Line::BYTES, low_bits(size as u32));
        let mut add = |line, bytes| self.add_in_line(effect, line, bytes, if changes { bytes } else { 0 });
        add(address - start, bytes << start);
        if start + size as u64 > Line::BYTES {
            add(address - start + Line::BYTES, bytes >> (Line::BYTES - start));
        }
    }

    #[inline]
    pub(in crate::engine) fn add_in_line(&mut self, effect: Effect, line: u64, bytes: u64, changed: u64) {
        match self.0.last_mut() {
            Some(last) if (last.line, last.effect) == (line, effect) => {
                last.bytes |= bytes;
                last.changed |= changed;
            }
            _ => self.0.push(Touch { line, effect, bytes, changed }),
        }
    }
}
