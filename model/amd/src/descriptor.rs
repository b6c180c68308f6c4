//! The 64 bytes that tell the hardware how to start a kernel's waves.
//!
//! The layout is that of "Kernel Descriptor" in LLVM's AMDGPUUsage.

use std::ops::Range;

use wavecheck_core::lanes::WaveSize;
use wavecheck_core::value::low_bits;

use crate::isa::code;
use crate::target::{Feature, Target};

/// A bit field of a [`Descriptor`].
#[derive(Clone, Copy, Debug)]
pub struct Setting {
    byte: usize,
    bit: u32,
    width: u32,
}

const RSRC3: usize = 44;
const RSRC1: usize = 48;
const RSRC2: usize = 52;
const PROPERTIES: usize = 56;

impl Setting {
    pub const SHARED_BYTES: Setting = Setting::at(0, 0, 32);
    /// Scratch memory for each lane.
    pub const PRIVATE_BYTES: Setting = Setting::at(4, 0, 32);
    pub const ARGUMENT_BYTES: Setting = Setting::at(8, 0, 32);
    /// From the descriptor to the first instruction, in two's complement.
    pub const ENTRY_OFFSET: Setting = Setting::at(16, 0, 64);
    /// Where the AGPRs start in a unified file, in fours, less one.
    const ACCUMULATOR_OFFSET: Setting = Setting::at(RSRC3, 0, 6);
    pub const VGPR_GRANULES: Setting = Setting::at(RSRC1, 0, 6);
    const SGPR_GRANULES: Setting = Setting::at(RSRC1, 6, 4);
    /// Two bits each: rounding of f32, rounding of f16 and f64, and denormals of the same two.
    pub const FLOAT_MODE: Setting = Setting::at(RSRC1, 12, 8);
    pub const DX10_CLAMP: Setting = Setting::at(RSRC1, 21, 1);
    pub const IEEE_MODE: Setting = Setting::at(RSRC1, 23, 1);
    pub const FP16_OVERFLOW: Setting = Setting::at(RSRC1, 26, 1);
    const MEMORY_ORDERED: Setting = Setting::at(RSRC1, 30, 1);
    pub const SCRATCH: Setting = Setting::at(RSRC2, 0, 1);
    /// The workgroup's ids follow this many SGPRs.
    pub const USER_SGPRS: Setting = Setting::at(RSRC2, 1, 5);
    pub const GROUP_ID: [Setting; 3] =
        [Setting::at(RSRC2, 7, 1), Setting::at(RSRC2, 8, 1), Setting::at(RSRC2, 9, 1)];
    /// A register that describes the workgroup follows those.
    pub const GROUP_INFO: Setting = Setting::at(RSRC2, 10, 1);
    /// The last dimension for which a lane gets its id in the workgroup.
    pub const LAST_ITEM_ID: Setting = Setting::at(RSRC2, 11, 2);
    pub const SCRATCH_BUFFER: Setting = Setting::at(PROPERTIES, 0, 1);
    pub const DISPATCH_POINTER: Setting = Setting::at(PROPERTIES, 1, 1);
    pub const QUEUE_POINTER: Setting = Setting::at(PROPERTIES, 2, 1);
    pub const ARGUMENT_POINTER: Setting = Setting::at(PROPERTIES, 3, 1);
    pub const DISPATCH_ID: Setting = Setting::at(PROPERTIES, 4, 1);
    pub const FLAT_SCRATCH_INIT: Setting = Setting::at(PROPERTIES, 5, 1);
    pub const PRIVATE_SIZE: Setting = Setting::at(PROPERTIES, 6, 1);
    const WAVE32: Setting = Setting::at(PROPERTIES, 10, 1);
    pub const DYNAMIC_STACK: Setting = Setting::at(PROPERTIES, 11, 1);
    /// So many dwords of the arguments follow the other user SGPRs, from this dword on.
    pub const PRELOAD_LENGTH: Setting = Setting::at(PROPERTIES, 16, 7);
    pub const PRELOAD_OFFSET: Setting = Setting::at(PROPERTIES, 23, 9);
    /// The waves of a workgroup may run on different compute units, and so have no LDS.
    pub const SPLIT_GROUP: Setting = Setting::at(RSRC3, 16, 1);
    /// The waves of a workgroup may run on either compute unit of a WGP.
    pub const WGP_MODE: Setting = Setting::at(RSRC1, 29, 1);

    const fn at(byte: usize, bit: u32, width: u32) -> Setting {
        Setting { byte, bit, width }
    }
}

/// A kernel descriptor, as it lies in a code object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Descriptor(pub [u8; Descriptor::BYTES]);

impl Descriptor {
    pub const BYTES: usize = 64;

    /// The SGPR in which [`Descriptor::new`] puts the workgroup's x id. It is the sixteenth because
    /// gfx1100 starts a wave of 32 lanes rightly only if it is given at least 16 SGPRs.
    pub const GROUP_ID_SGPR: u16 = 15;

    /// Where a kernel from [`Descriptor::new`] that must set up its scratch finds the address for that,
    /// and its wave's offset from there.
    pub const SCRATCH_SGPRS: [u16; 2] = [2, Self::GROUP_ID_SGPR + 1];

    /// A descriptor whose waves start with the address of the arguments in `s[0:1]`, the workgroup's x id
    /// in [`Descriptor::GROUP_ID_SGPR`] and the lane's x id in `v0`. Floats round to nearest and keep
    /// denormals. `registers` are the counts of SGPRs, VGPRs and AGPRs.
    pub fn new(
        target: Target,
        wave: WaveSize,
        registers: [u16; 3],
        shared_bytes: u32,
        private_bytes: u32,
    ) -> Descriptor {
        let [sgprs, vgprs, agprs] = registers;
        let granules = |count: u16, granule| u64::from(count.div_ceil(granule).max(1) - 1);
        // `vcc`, `xnack_mask` and `flat_scratch` come on top.
        let all_sgprs = sgprs.max(Self::SCRATCH_SGPRS[1] + 1) + 6;
        let settings = [
            (Setting::SHARED_BYTES, shared_bytes.into()),
            (Setting::PRIVATE_BYTES, private_bytes.into()),
            (Setting::SCRATCH, (private_bytes > 0).into()),
            (
                Setting::FLAT_SCRATCH_INIT,
                (private_bytes > 0 && !target.has(Feature::ArchitectedFlatScratch)).into(),
            ),
            (Setting::WAVE32, (wave == WaveSize::W32).into()),
            (
                Setting::VGPR_GRANULES,
                granules(target.vector_registers(vgprs, agprs), target.descriptor_vgpr_granule(wave)),
            ),
            (
                Setting::SGPR_GRANULES,
                if target.has(Feature::FixedSgprs) { 0 } else { granules(all_sgprs, 8) },
            ),
            (
                Setting::ACCUMULATOR_OFFSET,
                if target.has(Feature::UnifiedVgprs) { granules(vgprs, 4) } else { 0 },
            ),
            (Setting::FLOAT_MODE, 0xf0),
            (Setting::DX10_CLAMP, target.has(Feature::IeeeMode).into()),
            (Setting::IEEE_MODE, target.has(Feature::IeeeMode).into()),
            (Setting::MEMORY_ORDERED, target.has(Feature::StoreCounter).into()),
            (Setting::ARGUMENT_POINTER, 1),
            (Setting::USER_SGPRS, Self::GROUP_ID_SGPR.into()),
            (Setting::GROUP_ID[0], 1),
        ];
        let blank = Descriptor([0; Descriptor::BYTES]);
        settings.into_iter().fold(blank, |descriptor, (setting, value)| descriptor.with(setting, value))
    }

    pub fn get(&self, setting: Setting) -> u64 {
        self.word(setting.byte) >> setting.bit & low_bits(setting.width)
    }

    pub fn has(&self, setting: Setting) -> bool {
        self.get(setting) != 0
    }

    /// # Panics
    /// If `value` does not fit.
    pub fn with(mut self, setting: Setting, value: u64) -> Descriptor {
        assert!(value <= low_bits(setting.width), "{value} does not fit {setting:?}");
        let word = self.word(setting.byte) ^ (self.get(setting) ^ value) << setting.bit;
        self.0[setting.byte..][..8].copy_from_slice(&word.to_le_bytes());
        self
    }

    pub fn wave(&self) -> WaveSize {
        if self.has(Setting::WAVE32) { WaveSize::W32 } else { WaveSize::W64 }
    }

    /// Where the VGPRs and the AGPRs that each wave is given lie among all its vector registers.
    pub fn vector_files(&self, target: Target) -> [Range<usize>; 2] {
        let given = (self.get(Setting::VGPR_GRANULES) as usize + 1)
            * usize::from(target.descriptor_vgpr_granule(self.wave()));
        let (vgprs, all) = if target.has(Feature::UnifiedVgprs) {
            (given.min(4 * (self.get(Setting::ACCUMULATOR_OFFSET) as usize + 1)), given)
        } else {
            (given, given << usize::from(target.has(Feature::Agprs)))
        };
        [0..vgprs, vgprs..all]
    }

    /// How many SGPRs each wave is given. They are handed out in sixteens.
    pub fn sgprs(&self, target: Target) -> usize {
        let declared = (8 * (self.get(Setting::SGPR_GRANULES) as usize + 1)).next_multiple_of(16);
        if target.has(Feature::FixedSgprs) { code::TTMPS.start as usize } else { declared }
    }

    /// Something that it asks for and the model lacks. The fields that are neither here nor read by a launch
    /// change only scheduling, prefetching, or the order of image samples.
    pub fn unmodelled(&self, target: Target) -> Option<&'static str> {
        let has = |byte, bits: u32| self.word(byte) as u32 & bits != 0;
        let when = |feature, bits: u32| if target.has(feature) { bits } else { 0 };
        // The first AGPR and `SPLIT_GROUP`; or the size of the prefetch, and two hints.
        let known_in_rsrc3 = when(Feature::UnifiedVgprs, 0x1_003f)
            | when(Feature::WgpMode, 0x8000_03f0)
            | when(Feature::GroupIdsInTtmps, 0x2c00);
        let is_reserved = |byte: &usize| matches!(byte, 12..16 | 24..44 | 60..);
        let user_scratch = self.has(Setting::SCRATCH_BUFFER) || self.has(Setting::FLAT_SCRATCH_INIT);
        let lacks = [
            (has(RSRC2, 0x7f00_6000), "traps on exceptions"),
            (has(RSRC1, 0x0250_0000), "the privileged mode or a debugger's"),
            (has(RSRC3, when(Feature::WgpMode, 0xf)), "shared VGPRs"),
            (has(RSRC2, when(Feature::GroupIdsInTtmps, 0x40)), "dynamic VGPRs"),
            (self.get(Setting::LAST_ITEM_ID) == 3, "a fourth id of a work item"),
            (self.has(Setting::SPLIT_GROUP) && self.has(Setting::SHARED_BYTES), "LDS in a split workgroup"),
            (self.wave() == WaveSize::W32 && !target.has(Feature::Wave32), "32 lanes, which the GPU lacks"),
            (
                user_scratch && target.has(Feature::ArchitectedFlatScratch),
                "SGPRs for scratch that the GPU lacks",
            ),
            (
                self.has(Setting::PRELOAD_LENGTH) && !target.has(Feature::KernargPreload),
                "a preload that the GPU lacks",
            ),
            (has(RSRC1, 0x1800_0000) || has(RSRC2, 1 << 31) || has(RSRC3, !known_in_rsrc3), "a reserved bit"),
            (
                has(PROPERTIES, 0xf380) || (0..Self::BYTES).filter(is_reserved).any(|it| self.0[it] != 0),
                "a reserved bit",
            ),
        ];
        lacks.into_iter().find_map(|(is_asked, what)| is_asked.then_some(what))
    }

    fn word(&self, byte: usize) -> u64 {
        u64::from_le_bytes(std::array::from_fn(|n| self.0[byte + n]))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bit_that_the_model_lacks_is_named() {
        let target = Target::GFX1100;
        let usual = Descriptor::new(target, WaveSize::W32, [8, 8, 0], 0, 0);
        assert_eq!(usual.unmodelled(target), None);
        for (byte, bit, expected) in [
            (RSRC2, 26, Some("traps on exceptions")),
            (RSRC3, 0, Some("shared VGPRs")),
            (RSRC3, 4, None),
            (RSRC3, 10, Some("a reserved bit")),
            (RSRC1, 31, None),
            (PROPERTIES, 16, Some("a preload that the GPU lacks")),
            (24, 9, Some("a reserved bit")),
        ] {
            assert_eq!(usual.with(Setting::at(byte, bit, 1), 1).unmodelled(target), expected, "{byte}:{bit}");
        }
    }
}
