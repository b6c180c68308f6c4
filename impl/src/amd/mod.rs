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

use wavecheck_amd::target::Target;
use wavecheck_core::problem::Allocation;

use crate::alloc::{AllocError, allocate_with};

pub use edits::lower_edit;
pub use listing::{EmitError, Listing};
pub use select::select;
pub use selected::Selected;

pub type Options = crate::target::Options<Target>;

impl Selected {
    pub fn allocate(&self) -> Result<Allocation, AllocError> {
        allocate_with(&self.problem, self.options.fast_paths)
    }
}
