//! AMD GPU instructions: tables, decoding and execution.

#![forbid(unsafe_code)]

pub mod isa;
pub mod target;
