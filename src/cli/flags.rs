//! Flags that mean the same in every command that has them.

use std::num::NonZeroUsize;

use clap::Args;
use wavecheck::amd::target::Target;
use wavecheck::model::lanes::WaveSize;
use wavecheck::program::Options;

/// What to compile for.
#[derive(Args, Clone, Copy)]
pub(super) struct Machine {
    /// The GPU [default: the one that the file names, or gfx1100]
    #[arg(long)]
    pub(super) target: Option<Target>,
    /// Lanes in a wave [default: the target's own]
    #[arg(long, value_name = "32|64", value_parser = wave_size)]
    pub(super) wave: Option<WaveSize>,
    #[command(flatten)]
    pub(super) caps: Caps,
}

impl Machine {
    pub(super) fn options(self) -> Options {
        let target = self.target.unwrap_or_default();
        Options { target, wave: self.wave.unwrap_or(target.default_wave_size()), caps: self.caps.into() }
    }
}

#[derive(Args, Clone, Copy)]
pub(super) struct Caps {
    /// Use at most this many vector registers
    #[arg(long, value_name = "N")]
    pub(super) max_vgprs: Option<u16>,
    /// Use at most this many scalar registers
    #[arg(long, value_name = "N")]
    pub(super) max_sgprs: Option<u16>,
}

impl From<Caps> for wavecheck::amd::banks::Caps {
    fn from(caps: Caps) -> Self {
        Self { vgprs: caps.max_vgprs, sgprs: caps.max_sgprs }
    }
}

#[derive(Args, Clone, Copy)]
pub(super) struct Jobs {
    /// Threads to use [default: one for each core]
    #[arg(long, short, value_name = "N")]
    jobs: Option<NonZeroUsize>,
}

impl Jobs {
    /// Sizes the pool that every parallel iterator then uses.
    pub(super) fn start(self) -> anyhow::Result<()> {
        let threads = self.jobs.map_or(0, NonZeroUsize::get);
        Ok(rayon::ThreadPoolBuilder::new().num_threads(threads).use_current_thread().build_global()?)
    }
}

/// The value parser of `--wave`.
pub(super) fn wave_size(text: &str) -> Result<WaveSize, &'static str> {
    match text {
        "32" => Ok(WaveSize::W32),
        "64" => Ok(WaveSize::W64),
        _ => Err("a wave has 32 or 64 lanes"),
    }
}
