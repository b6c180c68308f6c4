//! The GPUs that wavecheck knows, and the facts about each that are not instructions.

use std::fmt;
use std::str::FromStr;

use wavecheck_core::lanes::WaveSize;

use crate::isa::{self, Table};
use Family::*;

/// The most work items that a workgroup can have.
pub const MAX_GROUP: u32 = 1024;

/// One GPU, such as `gfx1101`. The default is `gfx1100`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Target(u8);

/// GPUs that share an instruction table. Those that share a feature are mostly neighbours.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Family {
    /// Vega.
    Gfx900,
    Gfx906,
    /// CDNA 1 to 4.
    Gfx908,
    Gfx90a,
    Gfx942,
    Gfx950,
    /// RDNA 2 to 4.
    Gfx1030,
    Gfx1100,
    Gfx1201,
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

/// The first of each family stands for it.
const CHIPS: [Chip; 22] = [
    chip("gfx1100", Gfx1100, 0x41, (1536, 24)),
    chip("gfx1101", Gfx1100, 0x46, (1536, 24)),
    chip("gfx1102", Gfx1100, 0x47, (1024, 16)),
    chip("gfx1103", Gfx1100, 0x44, (1024, 16)),
    chip("gfx900", Gfx900, 0x2c, (512, 8)),
    chip("gfx902", Gfx900, 0x2d, (512, 8)),
    chip("gfx909", Gfx900, 0x31, (512, 8)),
    chip("gfx90c", Gfx900, 0x32, (512, 8)),
    chip("gfx906", Gfx906, 0x2f, (512, 8)),
    chip("gfx908", Gfx908, 0x30, (512, 8)),
    chip("gfx90a", Gfx90a, 0x3f, (1024, 16)),
    chip("gfx942", Gfx942, 0x4c, (1024, 16)),
    chip("gfx950", Gfx950, 0x4f, (1024, 16)),
    chip("gfx1030", Gfx1030, 0x36, (1024, 16)),
    chip("gfx1031", Gfx1030, 0x37, (1024, 16)),
    chip("gfx1032", Gfx1030, 0x38, (1024, 16)),
    chip("gfx1033", Gfx1030, 0x39, (1024, 16)),
    chip("gfx1034", Gfx1030, 0x3e, (1024, 16)),
    chip("gfx1035", Gfx1030, 0x3d, (1024, 16)),
    chip("gfx1036", Gfx1030, 0x45, (1024, 16)),
    chip("gfx1201", Gfx1201, 0x4e, (1536, 24)),
    chip("gfx1200", Gfx1201, 0x48, (1536, 24)),
];

impl Family {
    pub(crate) const COUNT: usize = Gfx1201 as usize + 1;

    /// The others run waves of 64 lanes only, have no `null`, and take no literal in a long instruction.
    pub fn is_rdna(self) -> bool {
        self >= Gfx1030
    }

    /// How many SGPRs a wave can name, without `vcc`.
    pub fn sgprs(self) -> u16 {
        if self.is_rdna() { 106 } else { 102 }
    }

    pub fn has_agprs(self) -> bool {
        (Gfx908..=Gfx950).contains(&self)
    }

    /// The AGPRs follow the VGPRs in one file, and every tuple of either starts at an even register.
    pub fn has_unified_vgprs(self) -> bool {
        (Gfx90a..=Gfx950).contains(&self)
    }

    /// A lane's three ids are in `v0`, and not in a register each.
    pub fn packs_item_ids(self) -> bool {
        self.has_unified_vgprs() || self >= Gfx1100
    }

    /// Otherwise a kernel must point `flat_scratch` at its scratch memory itself.
    pub fn sets_up_scratch(self) -> bool {
        matches!(self, Gfx942 | Gfx950 | Gfx1100 | Gfx1201)
    }

    /// An operand can be any byte or half of a register, by SDWA. Later families can name each half.
    pub fn has_sdwa(self) -> bool {
        self < Gfx1100
    }

    /// Where memory has error correction, a load of one half of a register clears the other.
    pub fn loads_keep_halves(self) -> bool {
        self == Gfx900 || self.is_rdna()
    }

    /// A store takes a place among the loads that `vmcnt` counts.
    pub(crate) fn counts_stores_with_loads(self) -> bool {
        !self.is_rdna()
    }

    /// Shared and scalar memory have a counter and a wait instruction each.
    pub fn has_separate_waits(self) -> bool {
        self >= Gfx1201
    }

    /// The workgroup's ids are in `ttmp9` and `ttmp7`.
    pub fn has_group_ids_in_ttmps(self) -> bool {
        self >= Gfx1201
    }

    /// `m0` has the code 124 and `null` 125, where later families have them the other way round.
    pub(crate) fn has_m0_first(self) -> bool {
        self < Gfx1100
    }
}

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
        if self.family().is_rdna() { &[WaveSize::W32, WaveSize::W64] } else { &[WaveSize::W64] }
    }

    pub fn default_wave_size(self) -> WaveSize {
        self.wave_sizes()[0]
    }

    /// How many SGPRs a wave can name, without `vcc`.
    pub fn sgprs(self) -> u16 {
        self.family().sgprs()
    }

    /// How many VGPRs a wave can name.
    pub fn vgprs(self) -> u16 {
        256
    }

    /// The most shared memory (LDS) that a workgroup can have.
    pub fn shared_bytes(self) -> u32 {
        if self.family() == Gfx950 { 160 << 10 } else { 64 << 10 }
    }

    /// How many different SGPRs and literals one instruction that does `operation` can read.
    pub fn constant_bus(self, operation: &str) -> usize {
        match operation {
            "v_lshlrev_b64" | "v_lshrrev_b64" | "v_ashrrev_i64" => 1,
            _ if operation.starts_with("v_") => 1 + usize::from(self.family().is_rdna()),
            _ => usize::MAX,
        }
    }

    /// How many neighbouring lanes `ds_bpermute_b32` can reach.
    pub fn permute_lanes(self) -> usize {
        if matches!(self.family(), Gfx1030 | Gfx1100) { 32 } else { 64 }
    }

    /// How many SIMDs the waves of one workgroup are spread over. In RDNA those are a pair of compute
    /// units', or one's.
    pub fn simds_per_group(self, in_one_unit: bool) -> u16 {
        if in_one_unit && self.family().is_rdna() { 2 } else { 4 }
    }

    /// A wave is given its VGPRs in multiples of this.
    fn vgpr_granule(self, wave: WaveSize) -> u16 {
        per_wave(self.chip().vgpr_granule, wave)
    }

    /// The unit in which a kernel descriptor counts VGPRs.
    pub(crate) fn descriptor_vgpr_granule(self, wave: WaveSize) -> u16 {
        per_wave(if self.family().has_unified_vgprs() { 16 } else { 8 }, wave)
    }

    /// How many vector registers a wave takes up with so many VGPRs and AGPRs.
    pub fn vector_registers(self, vgprs: u16, agprs: u16) -> u16 {
        if agprs > 0 && self.family().has_unified_vgprs() {
            vgprs.max(1).next_multiple_of(crate::banks::AGPR_ALIGN) + agprs
        } else {
            vgprs.max(agprs)
        }
    }

    /// How many waves that use `vgprs` registers each fit on one SIMD.
    pub fn occupancy(self, wave: WaveSize, vgprs: u16) -> u16 {
        let most = match self.family() {
            family if family.is_rdna() => 16,
            family if family.has_unified_vgprs() => 8,
            _ => 10,
        };
        let given = vgprs.max(1).next_multiple_of(self.vgpr_granule(wave));
        (per_wave(self.chip().vgpr_file, wave) / given).clamp(1, most)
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
