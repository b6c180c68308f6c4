//! A GPU of either vendor, and what to compile for.

use std::fmt;
use std::str::FromStr;

use wavecheck_amd::banks::Caps;
use wavecheck_amd::target as amd;
use wavecheck_core::lanes::WaveSize;
use wavecheck_xe::target as xe;

use crate::alloc::FastPaths;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Target {
    Amd(amd::Target),
    Xe(xe::Target),
}

impl Target {
    pub fn all() -> impl Iterator<Item = Target> {
        amd::Target::all().map(Target::Amd).chain(xe::Target::ALL.map(Target::Xe))
    }

    pub fn name(self) -> &'static str {
        match self {
            Target::Amd(target) => target.name(),
            Target::Xe(target) => target.name(),
        }
    }

    pub fn wave_sizes(self) -> &'static [WaveSize] {
        const SIMD: [WaveSize; 3] = [WaveSize::W16, WaveSize::W32, WaveSize::W8];
        match self {
            Target::Amd(target) => target.wave_sizes(),
            Target::Xe(target) => &SIMD[..target.simd_widths().len()],
        }
    }

    pub fn default_wave_size(self) -> WaveSize {
        match self {
            Target::Amd(target) => target.default_wave_size(),
            Target::Xe(_) => WaveSize::W16,
        }
    }
}

impl Default for Target {
    fn default() -> Target {
        Target::Amd(amd::Target::default())
    }
}

impl From<amd::Target> for Target {
    fn from(target: amd::Target) -> Target {
        Target::Amd(target)
    }
}

impl From<xe::Target> for Target {
    fn from(target: xe::Target) -> Target {
        Target::Xe(target)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("unknown target `{0}`; the targets are {known}", known = Target::all().map(Target::name).collect::<Vec<_>>().join(", "))]
pub struct UnknownTarget(String);

impl FromStr for Target {
    type Err = UnknownTarget;

    fn from_str(name: &str) -> Result<Target, UnknownTarget> {
        let known = name.parse().map(Target::Amd).or_else(|_| name.parse().map(Target::Xe));
        known.map_err(|_| UnknownTarget(name.to_owned()))
    }
}

impl fmt::Display for Target {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(self.name())
    }
}

/// What to compile for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Options<T = Target> {
    pub target: T,
    /// One of the target's.
    pub wave: WaveSize,
    /// On Intel targets, a vector register is a dword for each lane, and a scalar one is one dword.
    pub caps: Caps,
    pub fast_paths: FastPaths,
}

impl<T: Copy + Into<Target>> Options<T> {
    pub fn new(target: T) -> Options<T> {
        let wave = target.into().default_wave_size();
        Options { target, wave, caps: Caps::default(), fast_paths: FastPaths::On }
    }

    /// The same for another target, or for the same one by another type.
    pub fn on<U>(self, target: U) -> Options<U> {
        Options { target, wave: self.wave, caps: self.caps, fast_paths: self.fast_paths }
    }
}
