//! The pipelines that join the model, the back ends, the checkers and other compilers, and every verdict that they reach.

pub mod alloc;
pub mod array;
pub mod backend;
pub mod check;
pub mod code;
pub mod compare;
pub mod compile;
pub mod execution;
pub mod foreign;
pub mod generated;
pub mod hazards;
pub mod judge;
pub mod kernel;
pub mod llvm;
pub mod mir;
pub mod page;
pub mod program;
#[cfg(feature = "smt")]
pub mod proofs;
pub mod report;
pub mod smt;
pub mod statistics;
pub mod symptom;
pub mod target;
pub mod verify;
