//! The GPUs that wavecheck knows, and the facts about each that are not instructions.

use std::fmt;
use std::str::FromStr;

use wavecheck_core::lanes::WaveSize;

use crate::isa::{self, Table};

/// One GPU, such as `gfx1101`. The default is `gfx1100`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Target(u8);

/// GPUs that share an instruction table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Family {
    /// RDNA 3.
    Gfx1100,
}

struct Chip {
    name: &'static str,
    family: Family,
    elf_machine: u32,
    /// The VGPRs of one SIMD, which its waves share, counted in registers of 32 lanes.
    vgpr_file: u16,
    /// How many of those are handed out at a time.
    vgpr_granule: u16,
}

const fn chip(name: &'static str, family: Family, elf_machine: u32, vgprs: (u16, u16)) -> Chip {
    Chip { name, family, elf_machine, vgpr_file: vgprs.0, vgpr_granule: vgprs.1 }
}

const CHIPS: [Chip; 4] = [
    chip("gfx1100", Family::Gfx1100, 0x41, (1536, 24)),
    chip("gfx1101", Family::Gfx1100, 0x46, (1536, 24)),
    chip("gfx1102", Family::Gfx1100, 0x47, (1024, 16)),
    chip("gfx1103", Family::Gfx1100, 0x44, (1024, 16)),
];

/// What the members of a family have in common.
struct Limits {
    wave_sizes: &'static [WaveSize],
    sgprs: u16,
    vgprs: u16,
    waves_per_simd: u16,
    shared_bytes: u32,
}

const GFX1100_LIMITS: Limits = Limits {
    wave_sizes: &[WaveSize::W32, WaveSize::W64],
    sgprs: 106,
    vgprs: 256,
    waves_per_simd: 16,
    shared_bytes: 64 << 10,
};

impl Target {
    pub const GFX1100: Target = Target(0);

    pub fn all() -> impl Iterator<Item = Target> + Clone {
        (0..CHIPS.len() as u8).map(Target)
    }

    pub fn of_each_family() -> impl Iterator<Item = Target> {
        Target::all()
            .filter(|target| Target::all().find(|first| first.family() == target.family()) == Some(*target))
    }

    /// The target that the `e_flags` of a code object name.
    pub fn from_elf_flags(flags: u32) -> Option<Target> {
        Target::all().find(|target| target.elf_machine() == flags & 0xff)
    }

    fn chip(self) -> &'static Chip {
        &CHIPS[usize::from(self.0)]
    }

    fn limits(self) -> &'static Limits {
        match self.family() {
            Family::Gfx1100 => &GFX1100_LIMITS,
        }
    }

    /// The name that LLVM's `-mcpu` takes.
    pub fn name(self) -> &'static str {
        self.chip().name
    }

    pub fn family(self) -> Family {
        self.chip().family
    }

    /// The instruction table, which is read on first use.
    pub fn table(self) -> &'static Table {
        isa::table_of(self.family())
    }

    /// `EF_AMDGPU_MACH`, the low byte of a code object's `e_flags`.
    pub fn elf_machine(self) -> u32 {
        self.chip().elf_machine
    }

    /// The wave sizes that the target runs, the default first.
    pub fn wave_sizes(self) -> &'static [WaveSize] {
        self.limits().wave_sizes
    }

    pub fn default_wave_size(self) -> WaveSize {
        self.wave_sizes()[0]
    }

    /// How many SGPRs a wave can name, without `vcc`.
    pub fn sgprs(self) -> u16 {
        self.limits().sgprs
    }

    /// How many VGPRs a wave can name.
    pub fn vgprs(self) -> u16 {
        self.limits().vgprs
    }

    /// The most shared memory (LDS) that a workgroup can have.
    pub fn shared_bytes(self) -> u32 {
        self.limits().shared_bytes
    }

    /// How many different SGPRs and literals one instruction that does `operation` can read.
    pub fn constant_bus(self, operation: &str) -> usize {
        match operation {
            "v_lshlrev_b64" | "v_lshrrev_b64" | "v_ashrrev_i64" => 1,
            _ if operation.starts_with("v_") => 2,
            _ => usize::MAX,
        }
    }

    /// How many neighbouring lanes `ds_bpermute_b32` can reach.
    pub fn permute_lanes(self) -> usize {
        32
    }

    /// How many SIMDs the waves of one workgroup are spread over: those of a pair of compute units,
    /// or of one.
    pub fn simds_per_group(self, in_one_unit: bool) -> u16 {
        if in_one_unit { 2 } else { 4 }
    }

    /// A wave is given its VGPRs in multiples of this.
    pub fn vgpr_granule(self, wave: WaveSize) -> u16 {
        per_wave(self.chip().vgpr_granule, wave)
    }

    /// The unit in which a kernel descriptor counts VGPRs.
    pub fn descriptor_vgpr_granule(self, wave: WaveSize) -> u16 {
        per_wave(8, wave)
    }

    /// How many waves that use `vgprs` registers each fit on one SIMD.
    pub fn occupancy(self, wave: WaveSize, vgprs: u16) -> u16 {
        let given = vgprs.clamp(1, self.vgprs()).next_multiple_of(self.vgpr_granule(wave));
        (per_wave(self.chip().vgpr_file, wave) / given).min(self.limits().waves_per_simd)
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
#[error("unknown target `{0}`; the targets are {known}", known = CHIPS.map(|chip| chip.name).join(", "))]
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
        assert!("gfx11".parse::<Target>().unwrap_err().to_string().contains("gfx1100, gfx1101"));
    }

    #[test]
    fn occupancy_falls_in_steps_of_the_granule() {
        let steps: Vec<_> = Target::GFX1100.occupancy_steps(WaveSize::W32).collect();
        assert_eq!(steps, [96, 120, 144, 168, 192, 216, 240, 256]);
    }
}
