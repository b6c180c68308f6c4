//! The Intel GPUs that wavecheck knows, and the facts about each that are not instructions.

use std::fmt;
use std::str::FromStr;

use Target::*;

/// GPUs that share an instruction set, the oldest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Target {
    Gen12Lp,
    XeHp,
    XeHpg,
    XeHpc,
}

/// The names of products, as ocloc spells them.
const PRODUCTS: [(&str, Target); 13] = [
    ("tgllp", Gen12Lp),
    ("tgl", Gen12Lp),
    ("rkl", Gen12Lp),
    ("adls", Gen12Lp),
    ("adlp", Gen12Lp),
    ("adln", Gen12Lp),
    ("dg1", Gen12Lp),
    ("xe_hp_sdv", XeHp),
    ("dg2", XeHpg),
    ("acm-g10", XeHpg),
    ("acm-g11", XeHpg),
    ("acm-g12", XeHpg),
    ("pvc", XeHpc),
];

impl Target {
    pub const ALL: [Target; 4] = [Gen12Lp, XeHp, XeHpg, XeHpc];

    pub fn name(self) -> &'static str {
        ["gen12lp", "xehp", "xehpg", "xehpc"][self as usize]
    }

    /// What iga64's `-p` takes.
    pub fn iga_platform(self) -> &'static str {
        ["12p1", "12p5", "12p71", "12p72"][self as usize]
    }

    /// What ocloc's `-device` takes.
    pub fn ocloc_device(self) -> &'static str {
        ["tgllp", "xe_hp_sdv", "dg2", "pvc"][self as usize]
    }

    /// The size of a general register, and of an accumulator.
    pub fn register_bytes(self) -> u32 {
        if self == XeHpc { 64 } else { 32 }
    }

    /// How many general registers a thread has, unless its kernel asks for more.
    pub fn registers(self) -> u32 {
        128
    }

    /// How many general registers a kernel can ask for.
    pub(crate) fn most_registers(self) -> u32 {
        if self == Gen12Lp { 128 } else { 256 }
    }

    /// The most shared local memory that a workgroup can have.
    pub fn slm_bytes(self) -> u32 {
        if self == XeHpc { 128 << 10 } else { 64 << 10 }
    }

    /// How many flag registers of 32 bits there are.
    pub(crate) fn flag_registers(self) -> u8 {
        if self == XeHpc { 4 } else { 2 }
    }

    /// The numbers of work items that one thread can run, the fewest first.
    pub fn simd_widths(self) -> &'static [u8] {
        if self == XeHpc { &[16, 32] } else { &[8, 16, 32] }
    }

    /// How many scoreboard tokens an instruction can name.
    pub(crate) fn encodable_tokens(self) -> u8 {
        if self == XeHpc { 32 } else { 16 }
    }

    /// How many scoreboard tokens a thread with 128 registers has.
    pub fn tokens(self) -> u8 {
        16
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("unknown target `{0}`; Intel's targets are {known}", known = Target::ALL.map(Target::name).join(", "))]
pub struct UnknownTarget(pub String);

impl FromStr for Target {
    type Err = UnknownTarget;

    fn from_str(name: &str) -> Result<Target, UnknownTarget> {
        let mut names = Target::ALL.map(|target| (target.name(), target)).into_iter().chain(PRODUCTS);
        names.find(|it| it.0 == name).map(|it| it.1).ok_or_else(|| UnknownTarget(name.to_owned()))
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
    fn a_target_is_found_by_its_name_and_by_its_device() {
        for target in Target::ALL {
            assert_eq!((target.name().parse(), target.ocloc_device().parse()), (Ok(target), Ok(target)));
        }
        assert!("xe2".parse::<Target>().unwrap_err().to_string().contains("gen12lp, xehp"));
    }
}
