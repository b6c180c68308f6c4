//! The GPUs that wavecheck knows, and the facts about each that are not instructions.

mod features;
mod processors;

use std::fmt;
use std::str::FromStr;

use wavecheck_core::lanes::WaveSize;

pub use self::features::{Feature, Features};
use self::processors::{Design, PROCESSORS};
use crate::isa::Table;

/// The most work items that a workgroup can have.
pub const MAX_GROUP: u32 = 1024;

/// One GPU, such as `gfx1101`. The default is `gfx1100`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Target(u8);

impl Target {
    pub const GFX1100: Target = Target(0);
    pub const COUNT: usize = PROCESSORS.len();

    pub fn all() -> impl Iterator<Item = Target> + Clone {
        (0..PROCESSORS.len() as u8).map(Target)
    }

    /// One target for each instruction table: the one that the table is named for.
    pub fn of_each_family() -> impl Iterator<Item = Target> {
        Target::all().filter(|target| target.name() == target.table_name())
    }

    /// The target that the `e_flags` of a code object name. A later version of a generic target may have other rules.
    pub fn from_elf_flags(flags: u32) -> Option<Target> {
        let [machine, _, _, version] = flags.to_le_bytes();
        Target::all().find(|it| it.elf_machine() == machine.into() && version <= it.generic_version())
    }

    /// Its place in [`Target::all`].
    pub const fn index(self) -> usize {
        self.0 as usize
    }

    #[inline]
    fn design(self) -> &'static Design {
        &PROCESSORS[self.index()].design
    }

    /// The name that LLVM's `-mcpu` takes.
    pub fn name(self) -> &'static str {
        PROCESSORS[self.index()].name
    }

    #[inline]
    pub fn has(self, feature: Feature) -> bool {
        self.features().has(feature)
    }

    #[inline]
    pub fn features(self) -> Features {
        self.design().features
    }

    /// The name of its file in `tables/`, without `.rows`.
    pub fn table_name(self) -> &'static str {
        self.design().table
    }

    /// `EF_AMDGPU_GENERIC_VERSION`, the high byte of a code object's `e_flags`. It is 0 for a real GPU.
    pub fn generic_version(self) -> u8 {
        self.design().generic_version
    }

    /// A version of LLVM that has this target, if the newest no longer does.
    pub fn older_llvm(self) -> Option<u32> {
        self.design().older_llvm
    }

    /// The instruction table, which the build script has stored.
    pub fn table(self) -> &'static Table {
        Table::of(self)
    }

    /// `EF_AMDGPU_MACH`, the low byte of a code object's `e_flags`.
    pub fn elf_machine(self) -> u32 {
        PROCESSORS[self.index()].elf_machine
    }

    /// The wave sizes that the target runs, the default first.
    pub fn wave_sizes(self) -> &'static [WaveSize] {
        if self.has(Feature::Wave32) { &[WaveSize::W32, WaveSize::W64] } else { &[WaveSize::W64] }
    }

    pub fn default_wave_size(self) -> WaveSize {
        self.wave_sizes()[0]
    }

    /// How many SGPRs a wave can name, without `vcc`.
    pub fn sgprs(self) -> u16 {
        self.features().sgprs()
    }

    /// How many VGPRs a wave can name.
    pub fn vgprs(self) -> u16 {
        256
    }

    /// The most LDS that a workgroup can have.
    pub fn shared_bytes(self) -> u32 {
        self.design().lds_bytes
    }

    /// How many neighbouring lanes `ds_bpermute_b32` can reach.
    pub fn permute_lanes(self) -> usize {
        if self.has(Feature::HalfWavePermute) { 32 } else { 64 }
    }

    /// How many SIMDs the waves of one workgroup are spread over. In RDNA those are a pair of compute
    /// units', or one's.
    pub fn simds_per_group(self, in_one_unit: bool) -> u16 {
        if in_one_unit && self.has(Feature::WgpMode) { 2 } else { 4 }
    }

    /// A wave is given its VGPRs in multiples of this.
    fn vgpr_granule(self, wave: WaveSize) -> u16 {
        per_wave(self.design().vgpr_granule, wave)
    }

    /// The unit in which a kernel descriptor counts VGPRs.
    pub(crate) fn descriptor_vgpr_granule(self, wave: WaveSize) -> u16 {
        per_wave(if self.has(Feature::UnifiedVgprs) { 16 } else { 8 }, wave)
    }

    /// How many vector registers a wave takes up with so many VGPRs and AGPRs.
    pub fn vector_registers(self, vgprs: u16, agprs: u16) -> u16 {
        if agprs > 0 && self.has(Feature::UnifiedVgprs) {
            vgprs.max(1).next_multiple_of(crate::banks::AGPR_ALIGN) + agprs
        } else {
            vgprs.max(agprs)
        }
    }

    /// How many waves that use `vgprs` registers each fit on one SIMD.
    pub fn occupancy(self, wave: WaveSize, vgprs: u16) -> u16 {
        let given = vgprs.max(1).next_multiple_of(self.vgpr_granule(wave));
        (per_wave(self.design().vgpr_file, wave) / given).clamp(1, self.design().wave_slots)
    }

    /// The VGPR counts, in rising order, past which one more register costs a wave or does not exist.
    pub fn occupancy_steps(self, wave: WaveSize) -> impl Iterator<Item = u16> {
        (1..=self.vgprs())
            .filter(move |&n| n == self.vgprs() || self.occupancy(wave, n + 1) < self.occupancy(wave, n))
    }
}

/// Converts a count of 32-lane registers to registers of the wave's size.
fn per_wave(registers: u16, wave: WaveSize) -> u16 {
    registers * 32 / wave.lanes() as u16
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("unknown target `{0}`; the targets are {known}", known = Vec::from_iter(Target::all().map(Target::name)).join(", "))]
pub struct UnknownTarget(pub String);

impl FromStr for Target {
    type Err = UnknownTarget;

    fn from_str(name: &str) -> Result<Target, UnknownTarget> {
        Target::all().find(|target| target.name() == name).ok_or_else(|| UnknownTarget(name.to_owned()))
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_target_is_found_by_its_name_and_by_its_elf_flags() {
        for target in Target::all() {
            assert_eq!(target.to_string().parse(), Ok(target));
            assert_eq!(Target::from_elf_flags(target.elf_machine() | 0x500), Some(target));
        }
        assert_eq!(Target::from_elf_flags(0x0200_0054), None);
        assert!("gfx11".parse::<Target>().unwrap_err().to_string().contains("gfx1100, gfx1101"));
    }

    #[test]
    fn occupancy_falls_in_steps_of_the_granule() {
        let steps: Vec<_> = Target::GFX1100.occupancy_steps(WaveSize::W32).collect();
        assert_eq!(steps, [96, 120, 144, 168, 192, 216, 240, 256]);
    }
}
