//! wavecheck shows whether a GPU back end is right, with no GPU.
//!
//! This crate is the public face of the kit: it joins the parts that it re-exports.

pub use wavecheck_amd as amd;
pub use wavecheck_check as check;
pub use wavecheck_core as model;
pub use wavecheck_driver::{
    compare, foreign, generated, hazards, judge, kernel, llvm, mir, page, program, report, statistics,
    symptom, target,
};
pub use wavecheck_fuzz as fuzz;
pub use wavecheck_impl as backend;
pub use wavecheck_interop as interop;
pub use wavecheck_xe as xe;
