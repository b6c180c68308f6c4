//! The back end for AMD GPUs.
//!
//! [`select`] turns a program into an allocation problem, with its exec masks. Once that is allocated,
//! [`Listing::new`] makes machine instructions of both, [`Listing::insert_waits`] adds the waits, and
//! [`Listing::assemble`] encodes them.

mod builder;
mod dependencies;
mod edits;
mod errata;
mod forms;
pub(crate) mod listing;
mod select;
mod selected;
mod shorten;
mod spacing;
pub(crate) mod template;
mod waits;

use wavecheck_amd::target::Target;

pub use edits::lower_edit;
pub use listing::{EmitError, Listing};
pub use select::select;

pub type Options = crate::target::Options<Target>;
pub type Selected = crate::selected::Selected<Target>;
