//! The back end for AMD GPUs.
//!
//! [`select`] turns a program into an allocation problem, with its exec masks. Once that is allocated,
//! [`Listing::new`] makes machine instructions of both, [`Listing::insert_waits`] adds the waits, and
//! [`Listing::assemble`] encodes them.

mod builder;
mod dependencies;
mod edits;
mod listing;
mod select;
mod selected;
mod shorten;
mod spacing;
mod template;
mod waits;

use wavecheck_amd::banks::Caps;
use wavecheck_amd::target::Target;
use wavecheck_core::lanes::WaveSize;
use wavecheck_core::problem::Allocation;

use crate::alloc::{AllocError, FastPaths, allocate_with};

pub use edits::lower_edit;
pub use listing::{EmitError, Listing};
pub use select::select;
pub use selected::Selected;

/// What to compile for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Options {
    pub target: Target,
    /// One of the target's.
    pub wave: WaveSize,
    pub caps: Caps,
    pub fast_paths: FastPaths,
}

impl Options {
    pub fn new(target: Target) -> Options {
        Options { target, wave: target.default_wave_size(), caps: Caps::default(), fast_paths: FastPaths::On }
    }
}

impl Selected {
    pub fn allocate(&self) -> Result<Allocation, AllocError> {
        allocate_with(&self.problem, self.options.fast_paths)
    }
}
