//! The pipelines that join the model, the back ends, the checkers and other compilers, and every verdict that they reach.

pub mod aco;
pub mod backend;
pub mod compare;
pub mod disassembly;
pub mod foreign;
pub mod generated;
pub mod hazards;
pub mod judge;
pub mod kernel;
pub mod llvm;
pub mod mir;
pub mod page;
pub mod program;
pub mod report;
pub mod source_lines;
pub mod statistics;
pub mod symptom;
pub mod target;
