//! The end-to-end tests that need only Rust. Plain `cargo test` runs them.

#[path = "../common/mod.rs"]
mod common;

mod allocator;
mod corpus;
mod frames;
mod fuzzing;
mod hazards;
mod intel_back_end;
mod intel_model;
mod manual;
mod pipeline;
mod strided;
mod syntax;
mod values;
mod wait_rules;
#[cfg(not(feature = "smt"))]
mod without_z3;
mod xe_hazards;
