//! Runs unmodified HIP programs on the model.
//!
//! A program loads the small library in `hip/` in place of AMD's, and that sends each call to a [`Server`] in this
//! process. Each of the program's processes has a device of its own, which those that it forks share.

mod allocations;
mod callers;
mod findings;
mod image;
mod launches;
#[path = "../hip/protocol.rs"]
mod protocol;
mod saved;
mod server;
mod session;
mod shared;

pub use findings::{Finding, Summary};
pub use saved::SavedLaunch;
pub use server::{Options, Server};
