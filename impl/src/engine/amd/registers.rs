//! Vector registers, laid out so that the host's vector instructions can work on them.

use wavecheck_core::lanes::LaneMask;
use wavecheck_core::value::Value;

/// How many lanes are computed at a time. A wave is one block or two.
pub(super) const BLOCK_LANES: usize = 32;

/// One 32-bit register in [`BLOCK_LANES`] neighbouring lanes.
pub(super) type Block = [u32; BLOCK_LANES];

/// A 32-bit register in each of 64 lanes. It starts undefined.
#[derive(Clone, Debug)]
pub(super) struct VectorRegister {
    blocks: [Block; 2],
    /// The lanes with an undefined bit. Operations on the others never touch `undefined_bits`.
    tainted: LaneMask,
    /// Meaningful in the `tainted` lanes only.
    undefined_bits: [u32; 64],
}

impl Default for VectorRegister {
    fn default() -> VectorRegister {
        let blocks = [[0; BLOCK_LANES]; 2];
        VectorRegister { blocks, tainted: LaneMask::first(64), undefined_bits: [u32::MAX; 64] }
    }
}

impl VectorRegister {
    /// The lanes in which some bit is undefined.
    #[inline]
    pub(super) fn tainted(&self) -> LaneMask {
        self.tainted
    }

    #[inline]
    pub(super) fn get(&self, lane: usize) -> Value {
        let undefined = if self.tainted.contains(lane) { self.undefined_bits[lane] } else { 0 };
        Value { bits: self.bits(lane).into(), undefined: undefined.into() }
    }

    /// Writes the low 32 bits of `value`.
    #[inline]
    pub(super) fn set(&mut self, lane: usize, value: Value) {
        let undefined = value.undefined as u32;
        self.blocks.as_flattened_mut()[lane] = value.bits as u32;
        self.undefined_bits[lane] = undefined;
        self.tainted = (self.tainted - LaneMask::only(lane)) | LaneMask(u64::from(undefined != 0) << lane);
    }

    /// The bits in one lane, whether defined or not.
    #[inline]
    pub(super) fn bits(&self, lane: usize) -> u32 {
        self.blocks.as_flattened()[lane]
    }

    /// The same in a block of lanes.
    #[inline]
    pub(super) fn block(&self, block: usize) -> &Block {
        &self.blocks[block]
    }

    /// The masked write: defines those of `lanes` that lie in `block`, and leaves the others alone.
    #[inline]
    pub(super) fn set_block(&mut self, block: usize, lanes: LaneMask, values: &Block) {
        let on = lanes.in_block(block);
        if on == u32::MAX {
            self.blocks[block] = *values;
        } else {
            for (lane, (old, new)) in self.blocks[block].iter_mut().zip(values).enumerate() {
                *old = if on & 1 << lane != 0 { *new } else { *old };
            }
        }
        self.tainted = self.tainted - LaneMask::from_block(block, on);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    quickcheck::quickcheck! {
        fn a_masked_write_defines_its_lanes_and_no_others(lanes: u64) -> bool {
            let (mut register, lanes) = (VectorRegister::default(), LaneMask(lanes));
            (0..2).for_each(|block| register.set_block(block, lanes, &[7; BLOCK_LANES]));
            (0..64).all(|lane| register.get(lane).defined() == lanes.contains(lane).then_some(7))
        }
    }
}
