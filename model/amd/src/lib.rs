//! AMD GPU instructions: tables, decoding and execution.

#![forbid(unsafe_code)]

pub mod aco;
pub mod banks;
pub mod descriptor;
pub mod exec;
pub mod function;
pub mod isa;
pub mod machine;
pub mod object;
pub mod op;
pub mod target;
pub mod timing;
