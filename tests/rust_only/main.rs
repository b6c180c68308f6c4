//! The end-to-end tests that need only Rust. Plain `cargo test` runs them.

#[path = "../common/mod.rs"]
mod common;

mod allocator;
mod commands;
mod corpus;
mod diagnostics;
mod exec;
mod frames;
mod fuzzing;
mod hazards;
mod intel_back_end;
mod intel_model;
mod library;
mod manual;
mod pipeline;
mod problems;
mod released;
mod strided;
mod syntax;
mod values;
mod wait_rules;
mod xe_hazards;
