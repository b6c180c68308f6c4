//! The Intel GPUs that wavecheck knows, and the facts about each that are not instructions.

mod features;

use std::fmt;
use std::str::FromStr;

use Target::*;

use self::features::Design;
pub use self::features::Feature;

/// GPUs that share an instruction set.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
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

    const fn design(self) -> &'static Design {
        match self {
            Gen12Lp => &features::GEN12LP,
            XeHp => &features::XEHP,
            XeHpg => &features::XEHPG,
            XeHpc => &features::XEHPC,
        }
    }

    #[inline(always)]
    pub const fn has(self, feature: Feature) -> bool {
        self.design().features >> feature as u32 & 1 == 1
    }

    pub fn name(self) -> &'static str {
        self.design().name
    }

    /// What iga64's `-p` takes.
    pub fn iga_platform(self) -> &'static str {
        self.design().iga_platform
    }

    /// What ocloc's `-device` takes.
    pub fn ocloc_device(self) -> &'static str {
        self.design().ocloc_device
    }

    /// The size of a general register, and of an accumulator.
    #[inline]
    pub fn register_bytes(self) -> u32 {
        self.design().register_bytes
    }

    /// How many general registers a thread has, unless its kernel asks for more.
    pub fn registers(self) -> u32 {
        128
    }

    /// How many general registers a kernel can ask for.
    pub(crate) fn most_registers(self) -> u32 {
        self.design().most_registers
    }

    /// The most shared local memory that a workgroup can have.
    pub fn slm_bytes(self) -> u32 {
        self.design().slm_bytes
    }

    /// How many flag registers of 32 bits there are.
    pub(crate) fn flag_registers(self) -> u8 {
        self.design().flag_registers
    }

    /// The numbers of work items that one thread can run, the fewest first.
    pub fn simd_widths(self) -> &'static [u8] {
        self.design().simd_widths
    }

    /// How many scoreboard tokens an instruction can name.
    pub(crate) fn encodable_tokens(self) -> u8 {
        self.design().encodable_tokens
    }

    /// See [`crate::scoreboard::Pipe::depth`].
    pub(crate) fn long_pipe_depth(self) -> u8 {
        self.design().long_pipe_depth
    }

    /// See [`crate::scoreboard::is_systolic_result_ready`].
    pub(crate) fn systolic_depth(self) -> u8 {
        self.design().systolic_depth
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
