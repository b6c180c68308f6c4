//! The back end for Intel GPUs.
//!
//! [`select`] turns a program into an allocation problem, with its exec masks. Once that is allocated,
//! [`Listing::new`] makes machine instructions of both, [`Listing::insert_waits`] annotates them for the
//! scoreboard, and [`Listing::kernel`] encodes them.

pub mod annotate;
pub mod asm;
mod banks;
mod builder;
mod edits;
pub mod encode;
pub mod layout;
mod listing;
mod messages;
mod operand;
pub mod region;
mod select;
mod template;

use wavecheck_xe::target::Target;

pub use listing::{EmitError, Listing};
pub use select::select;

pub type Options = crate::target::Options<Target>;
pub type Selected = crate::selected::Selected<Target>;
