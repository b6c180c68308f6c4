//! Flags that mean the same in every command that has them.

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::{Args, ValueEnum};
use wavecheck_amd::target as amd;
use wavecheck_core::lanes::WaveSize;
use wavecheck_driver::backend::Backend;
use wavecheck_driver::page::Page;
use wavecheck_driver::program::Options;
use wavecheck_driver::report::Diagnostic;
use wavecheck_driver::smt;
use wavecheck_driver::target::ProgramTarget;
use wavecheck_impl::alloc::FastPaths;
use wavecheck_impl::target::Target;
use wavecheck_interop::llc::Llc;
use wavecheck_interop::radv::Radv;
use wavecheck_xe::target as xe;

#[derive(Args, Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Gpu {
    /// The GPU [default: the one that the file names, or gfx1100]
    #[arg(long)]
    pub(super) target: Option<Target>,
    /// Lanes in a wave [default: the target's own]
    #[arg(long, visible_alias = "simd", value_name = "8|16|32|64", value_parser = wave_size)]
    pub(super) wave: Option<WaveSize>,
}

impl Gpu {
    /// The target, if one is given and it is Intel's.
    pub(super) fn intel(self) -> Option<xe::Target> {
        if let Some(Target::Xe(target)) = self.target { Some(target) } else { None }
    }

    /// The target if one is given, for work that only AMD's can do.
    pub(super) fn amd(self) -> anyhow::Result<Option<amd::Target>> {
        if let Some(target) = self.intel() {
            anyhow::bail!("this input needs an AMD target, and {target} is Intel's");
        }
        Ok(if let Some(Target::Amd(target)) = self.target { Some(target) } else { None })
    }

    /// `wave` is what a file says. The flag wins over it.
    fn wave_on(self, target: Target, wave: Option<WaveSize>) -> anyhow::Result<WaveSize> {
        let wave = self.wave.or(wave).unwrap_or(target.default_wave_size());
        anyhow::ensure!(target.wave_sizes().contains(&wave), "{target} has no waves of {wave} lanes");
        Ok(wave)
    }
}

/// What to compile for.
#[derive(Args, Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Machine {
    #[command(flatten)]
    pub(super) gpu: Gpu,
    #[command(flatten)]
    pub(super) caps: Caps,
    /// Allocate without the short cuts, as a quarter of the fuzzer's cases do
    #[arg(long)]
    no_fast_paths: bool,
}

impl Machine {
    pub(super) fn options(self) -> anyhow::Result<Options> {
        let target = self.gpu.target.unwrap_or_default();
        let wave = self.gpu.wave_on(target, None)?;
        let fast_paths = if self.no_fast_paths { FastPaths::Off } else { FastPaths::On };
        Ok(Options { target, wave, caps: self.caps.into(), fast_paths })
    }
}

/// Which llc to run, and how.
#[derive(Args, Clone, Default, PartialEq, Eq)]
pub(super) struct LlcFlags {
    /// The llc to run [default: llc-22]
    #[arg(long, value_name = "PATH")]
    llc: Option<PathBuf>,
    /// Flags for llc
    #[arg(last = true, value_name = "LLC_FLAGS")]
    flags: Vec<OsString>,
}

impl LlcFlags {
    pub(super) fn llc(&self) -> Llc {
        Llc { program: self.llc.clone(), flags: self.flags.clone() }
    }
}

#[derive(Args, Clone, Default, PartialEq, Eq)]
pub(super) struct Compiler {
    /// Whose back end is tried [default: own]
    #[arg(long)]
    backend: Option<BackendName>,
    #[command(flatten)]
    pub(super) llc: LlcFlags,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum BackendName {
    Own,
    Llc,
    Ocloc,
    Aco,
}

impl Compiler {
    pub(super) fn is_llc(&self) -> bool {
        self.backend == Some(BackendName::Llc)
    }

    /// The name of the back end, if it is one that takes only programs, and no caps.
    pub(super) fn only_for_programs(&self) -> Option<&'static str> {
        match self.backend? {
            BackendName::Ocloc => Some("ocloc"),
            BackendName::Aco => Some("aco"),
            BackendName::Own | BackendName::Llc => None,
        }
    }

    pub(super) fn is_customised(&self) -> bool {
        self.llc != LlcFlags::default()
    }

    /// This, with the back end of `other` if it names none itself.
    pub(super) fn or_backend_of(&self, other: &Compiler) -> Compiler {
        Compiler { backend: self.backend.or(other.backend), llc: self.llc.clone() }
    }

    /// The back end for programs, and the targets and wave size that these flags name together with `--target`
    /// and `--wave`. The targets are empty if none is named.
    pub(super) fn backend(
        &self,
        targets: &[Target],
        wave: Option<WaveSize>,
    ) -> anyhow::Result<(Backend, Vec<Target>, Option<WaveSize>)> {
        anyhow::ensure!(
            self.is_llc() || !self.is_customised(),
            "for programs, --llc and its flags need --backend llc"
        );
        let backend = match self.backend {
            Some(BackendName::Llc) => Backend::Llc(self.llc.llc()),
            Some(BackendName::Ocloc) => Backend::Ocloc,
            Some(BackendName::Aco) => Backend::Aco(super::radv::host()?),
            Some(BackendName::Own) | None => Backend::Own,
        };
        if let Some(target) = targets.iter().find(|&&target| !backend.has(target)) {
            anyhow::ensure!(
                !matches!(backend, Backend::Aco(_)),
                "aco takes {}, and not {target}",
                Radv::gpus()
            );
            anyhow::bail!("this back end has no {target}: llc takes AMD's targets, and ocloc Intel's");
        }
        let Backend::Llc(llc) = backend else { return Ok((backend, targets.to_vec(), wave)) };
        let amd = |&target| if let Target::Amd(target) = target { Some(target) } else { None };
        let asked: Vec<amd::Target> = targets.iter().filter_map(amd).collect();
        let ProgramTarget { llc, targets, wave } =
            ProgramTarget::of(&llc, &asked, wave).map_err(Diagnostic::finish)?;
        Ok((Backend::Llc(llc), targets.into_iter().map(Target::Amd).collect(), wave))
    }

    /// The back end and the options for one program.
    pub(super) fn for_machine(&self, machine: Machine) -> anyhow::Result<(Backend, Options)> {
        if let Some(name) = self.only_for_programs().filter(|_| machine.caps != Caps::default()) {
            anyhow::bail!("{name} takes no caps on registers");
        }
        let (backend, targets, wave) = self.backend(machine.gpu.target.as_slice(), machine.gpu.wave)?;
        let options = Machine { gpu: Gpu { target: targets.first().copied(), wave }, ..machine }.options()?;
        anyhow::ensure!(
            backend.has(options.target),
            "ocloc needs one of Intel's targets: give one with --target"
        );
        Ok((backend, options))
    }
}

#[derive(Args, Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Caps {
    /// Use at most this many vector registers
    #[arg(long, value_name = "N")]
    pub(super) max_vgprs: Option<u16>,
    /// Use at most this many scalar registers
    #[arg(long, value_name = "N")]
    pub(super) max_sgprs: Option<u16>,
}

impl From<Caps> for wavecheck_amd::banks::Caps {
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
    pub(super) fn count(self) -> usize {
        self.jobs.or_else(|| std::thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get)
    }

    /// Sizes the pool that every parallel iterator then uses.
    pub(super) fn start(self) -> anyhow::Result<()> {
        Ok(rayon::ThreadPoolBuilder::new().num_threads(self.count()).use_current_thread().build_global()?)
    }
}

#[derive(Args)]
pub(super) struct Html {
    /// Write a web page of the code beside its live ranges, with any fault marked
    #[arg(long, value_name = "OUT")]
    html: Option<PathBuf>,
}

impl Html {
    pub(super) fn is_asked_for(&self) -> bool {
        self.html.is_some()
    }

    /// Hands `work` a page if one is wanted, and writes that however the work ends.
    pub(super) fn with_page<T>(
        &self,
        work: impl FnOnce(Option<&Page>) -> anyhow::Result<T>,
    ) -> anyhow::Result<T> {
        let Some(path) = &self.html else { return work(None) };
        let page = Page::default();
        let result = work(Some(&page));
        if !page.is_empty() {
            super::files::carry_on(super::files::write(path, page.finish().as_bytes()));
        }
        result
    }
}

/// The value parser of `--wave`.
pub(super) fn wave_size(text: &str) -> Result<WaveSize, &'static str> {
    text.parse().ok().and_then(WaveSize::new).ok_or("a wave has 8, 16, 32 or 64 lanes")
}

/// Whether z3 is to prove it for all inputs, and how hard it tries.
#[derive(Args, Clone, Copy)]
pub(super) struct Smt {
    /// Also have z3 prove it for all inputs, in runs with at most so many rounds in each loop [default: 2]
    #[arg(long, value_name = "ROUNDS", num_args = 0..=1, require_equals = true, default_missing_value = "2", value_parser = clap::value_parser!(u32).range(1..=1000))]
    smt: Option<u32>,
    /// How long a proof of one function may take [default: 10]
    #[arg(long, value_name = "SECONDS", value_parser = clap::value_parser!(u32).range(1..))]
    patience: Option<u32>,
}

impl Smt {
    /// None if no proof is asked for. `is_implied` says that another flag asks for one.
    pub(super) fn limits(self, is_implied: bool) -> anyhow::Result<Option<smt::Limits>> {
        let (is_wanted, usual) = (is_implied || self.smt.is_some(), smt::Limits::default());
        anyhow::ensure!(is_wanted || self.patience.is_none(), "--patience is for --smt");
        let patience = self.patience.map_or(usual.patience, |it| std::time::Duration::from_secs(it.into()));
        Ok(is_wanted.then_some(smt::Limits { rounds: self.smt.unwrap_or(usual.rounds), patience }))
    }
}
