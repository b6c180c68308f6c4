//! The end-to-end tests that need other programs, such as llc, clang, ocloc, RADV or Python. `scripts/test` installs
//! those and runs them.

#[path = "../common/mod.rs"]
mod common;

mod aco_values;
mod allocator;
mod assembly_text;
mod cases;
mod commands;
mod containers;
mod diff;
mod everyday_files;
mod execution;
mod foreign;
mod frames;
mod fuzzing;
mod hazards;
mod iga;
mod intel_back_end;
mod intel_model;
mod intel_syntax;
mod ir_campaigns;
mod limits;
mod llc_commands;
mod manual;
mod nothing_lost;
mod pipeline;
mod races;
mod real_kernels;
mod runtime;
#[cfg(feature = "smt")]
mod smt;
mod syntax;
mod targets;
mod values;
