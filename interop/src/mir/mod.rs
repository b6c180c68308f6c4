//! LLVM's MIR, as llc prints it.
//!
//! [`Module`] reads the text in place, as [machine IR](wavecheck_amd::machine). [`lower`] gives the problem of
//! allocating a function, and [`Lowered::write`] prints the function again with an allocation applied. Only
//! register operands change; whatever else a line holds is kept as it was.

mod entry;
mod header;
mod ir;
mod limits;
mod lowered;
mod memory;
mod module;
mod read_body;
pub mod register;
mod write;
mod yaml;

pub use entry::{Entry, Special};
pub use header::abi_of;
pub use ir::{Attributes, Ir};
pub use lowered::{Lowered, lower};
pub use module::{Function, Module, embedded_ir};
pub use wavecheck_amd::machine::lower::LowerError;

/// What lies between two MIR files.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Stage {
    Allocation,
    FrameLowering,
}

impl Stage {
    pub fn name(self) -> &'static str {
        if self == Stage::Allocation { "allocation" } else { "frame lowering" }
    }
}
