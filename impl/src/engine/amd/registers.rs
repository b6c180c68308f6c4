//! Vector registers, laid out so that the host's vector instructions can work on them.

use std::ops::{Index, IndexMut};

use wavecheck_core::lanes::LaneMask;
use wavecheck_core::value::Value;

use crate::engine::blocks::{BLOCK_LANES, lanes_where, sweep};

/// A word for each of 64 lanes.
#[derive(Clone, Copy, Debug)]
#[repr(align(64))]
pub(super) struct Row(pub(super) [u32; 64]);

impl Default for Row {
    fn default() -> Row {
        Row([0; 64])
    }
}

impl Index<usize> for Row {
    type Output = u32;

    #[inline(always)]
    fn index(&self, lane: usize) -> &u32 {
        &self.0[lane]
    }
}

impl IndexMut<usize> for Row {
    #[inline(always)]
    fn index_mut(&mut self, lane: usize) -> &mut u32 {
        &mut self.0[lane]
    }
}

impl Row {
    /// Changes the words of `lanes`, and leaves the others alone.
    #[inline(always)]
    fn update(&mut self, lanes: LaneMask, new: impl Fn(usize, u32) -> u32) {
        sweep(lanes, lanes, |lane, is_on| {
            let (old, new) = (self[lane], new(lane, self[lane]));
            self[lane] = if is_on { new } else { old };
            false
        });
    }
}

/// A 32-bit register in each of 64 lanes. It starts undefined.
#[derive(Clone, Debug)]
pub(super) struct VectorRegister {
    /// Whether they are defined or not.
    pub(super) bits: Row,
    /// The lanes with an undefined bit. Operations on the others never touch `undefined_bits`.
    tainted: LaneMask,
    /// Meaningful in the `tainted` lanes only.
    undefined_bits: Row,
}

impl Default for VectorRegister {
    fn default() -> VectorRegister {
        VectorRegister {
            bits: Row::default(),
            tainted: LaneMask::first(64),
            undefined_bits: Row([u32::MAX; 64]),
        }
    }
}

impl VectorRegister {
    /// The lanes in which some bit is undefined.
    #[inline]
    pub(super) fn tainted(&self) -> LaneMask {
        self.tainted
    }

    /// The lanes in which one of these bits is.
    #[inline(always)]
    pub(super) fn tainted_in(&self, field: u32) -> LaneMask {
        lanes_where(self.tainted, |lane| self.undefined_bits[lane] & field != 0)
    }

    #[inline]
    pub(super) fn get(&self, lane: usize) -> Value {
        let undefined = if self.tainted.contains(lane) { self.undefined_bits[lane] } else { 0 };
        Value { bits: self.bits[lane].into(), undefined: undefined.into() }
    }

    /// Writes the low 32 bits of `value`.
    #[inline]
    pub(super) fn set(&mut self, lane: usize, value: Value) {
        let undefined = value.undefined as u32;
        self.bits[lane] = value.bits as u32;
        self.undefined_bits[lane] = undefined;
        self.tainted = (self.tainted - LaneMask::only(lane)) | LaneMask(u64::from(undefined != 0) << lane);
    }

    /// The masked write: defines `lanes`, and leaves the others alone.
    #[inline(always)]
    pub(super) fn set_lanes(&mut self, lanes: LaneMask, value: impl Fn(usize) -> u32) {
        self.bits.update(lanes, |lane, _| value(lane));
        self.tainted = self.tainted - lanes;
    }

    #[inline(always)]
    pub(super) fn set_row(&mut self, lanes: LaneMask, values: &Row) {
        // A masked store is slow to load from, so a wave with all its lanes on gets a plain one.
        match lanes.0 {
            u64::MAX => self.bits = *values,
            0xffff_ffff => self.bits.0[..BLOCK_LANES].copy_from_slice(&values.0[..BLOCK_LANES]),
            _ => self.bits.update(lanes, |lane, _| values[lane]),
        }
        self.tainted = self.tainted - lanes;
    }

    /// The same for some of its bits.
    #[inline(always)]
    pub(super) fn set_field(&mut self, lanes: LaneMask, field: u32, value: impl Fn(usize) -> u32) {
        self.bits.update(lanes, |lane, old| old & !field | value(lane) & field);
        self.undefined_bits.update(lanes & self.tainted, |_, old| old & !field);
        self.tainted = self.tainted_in(u32::MAX);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    quickcheck::quickcheck! {
        fn a_masked_write_defines_its_lanes_and_no_others(lanes: u64) -> bool {
            let (mut register, lanes) = (VectorRegister::default(), LaneMask(lanes));
            register.set_lanes(lanes, |_| 7);
            (0..64).all(|lane| register.get(lane).defined() == lanes.contains(lane).then_some(7))
        }

        fn two_halves_define_a_word(low: u64, high: u64) -> bool {
            let (mut register, low, high) = (VectorRegister::default(), LaneMask(low), LaneMask(high));
            register.set_field(low, 0xffff, |_| 7);
            register.set_field(high, 0xffff_0000, |_| 7);
            let all = LaneMask::first(64);
            register.tainted() == all - (low & high) && register.tainted_in(0x100) == all - low
        }
    }
}
