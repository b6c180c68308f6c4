//! What llc has made of a module, loaded so that its functions can be run.

use std::ops::Range;

use rustc_hash::FxHashMap;
use wavecheck_amd::target::{Feature, Target};
use wavecheck_core::lanes::WaveSize;
use wavecheck_interop::code_object::{self, Unlinked};
use wavecheck_interop::llc::{Llc, WAVE_FEATURES};
use wavecheck_interop::mir::{Entry, Module, Stage};
use wavecheck_ir::Function;

use crate::report::Diagnostic;
use crate::target::Build;

/// Where the image lies: past all the memory that an input can point to.
pub(super) const IMAGE: u64 = 0x7000_0000_0000;

/// The features of llc that say how the hardware starts a wave.
const HARDWARE_FEATURES: [(&str, Feature); 3] = [
    ("architected-sgprs", Feature::GroupIdsInTtmps),
    ("architected-flat-scratch", Feature::ArchitectedFlatScratch),
    ("packed-tid", Feature::PackedItemIds),
];

pub(super) struct Binary {
    pub(super) loaded: Unlinked,
    /// The `-mattr` of the llc that built it.
    features: Vec<String>,
    pub(super) triple: String,
    pub(super) llc: Llc,
}

/// How each function is started, by its name.
#[derive(Default)]
pub(super) struct Entries {
    pub(super) all: FxHashMap<String, Entry>,
    /// Whether some function is known to need none of an implicit argument, which then may have no register.
    pub(super) drops_implicit_arguments: bool,
}

impl Entries {
    pub(super) fn read(mir: &str) -> Entries {
        let all = Module::read(mir).map(|it| it.entries().map(|(name, it)| (name.to_owned(), it)).collect());
        Entries { all: all.unwrap_or_default(), drops_implicit_arguments: mir.contains("\"amdgpu-no-") }
    }
}

impl Binary {
    pub(super) fn build(llc: &Llc, ir: &[u8]) -> Result<Binary, Diagnostic> {
        Binary::load(llc, &llc.object(ir)?.stdout)
    }

    pub(super) fn load(llc: &Llc, bytes: &[u8]) -> Result<Binary, Diagnostic> {
        let mut loaded = code_object::load_unlinked(bytes, IMAGE)
            .map_err(|it| crate::kernel::refusal("llc's object", it))?;
        let flags = llc.read_flags();
        loaded.object.sram_ecc &= !flags.features.iter().any(|it| it.starts_with("-sram"));
        let triple =
            flags.triple.or(flags.arch).unwrap_or_else(|| wavecheck_interop::llc::DEFAULT_TRIPLE.to_owned());
        Ok(Binary { loaded, features: flags.features, triple, llc: llc.clone() })
    }

    /// Runs llc again. `build` has the passes.
    pub(super) fn entries(&self, build: &Build, ir: &[u8]) -> Entries {
        Entries::read(
            &self.llc.mir("", ir, &build.passes.around(Stage::FrameLowering)[1]).unwrap_or_default(),
        )
    }

    pub(super) fn target(&self) -> Target {
        self.loaded.object.target
    }

    /// Where a function or a variable is in the image. A private one has no symbol.
    pub(super) fn place_of(&self, name: &str) -> Option<Range<u64>> {
        self.loaded.symbols.get(name.trim_start_matches('\u{1}')).cloned()
    }

    /// Whether a feature is on or off for a function, if anything says.
    pub(super) fn feature(&self, function: Option<&Function>, name: &str) -> Option<bool> {
        let own = function.and_then(|it| it.attribute("target-features")).unwrap_or_default();
        let all = own.split(',').chain(self.features.iter().map(String::as_str));
        all.rev().find(|it| it.get(1..) == Some(name)).map(|it| it.starts_with('+'))
    }

    pub(super) fn wave(&self, function: Option<&Function>) -> WaveSize {
        let chosen = WAVE_FEATURES.into_iter().find(|(name, _)| self.feature(function, name) == Some(true));
        chosen.map_or(self.target().default_wave_size(), |(_, wave)| wave)
    }

    /// Whether a function is for the GPU that the object names, and for no invented variant of it.
    pub(super) fn suits(&self, function: &Function) -> bool {
        let own = function.attribute("target-cpu").filter(|it| !it.is_empty());
        let is_invented = |&(name, feature): &(&str, Feature)| {
            self.feature(Some(function), name).is_some_and(|it| it != self.target().has(feature))
        };
        own.is_none_or(|it| it.parse::<Target>().ok() == Some(self.target()))
            && !HARDWARE_FEATURES.iter().any(is_invented)
    }
}
