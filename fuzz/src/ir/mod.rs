//! Campaigns of LLVM IR against llc: functions are generated or mutated, built many to a module, and held against
//! the IR interpreter. What fails is shrunk, and sorted into groups.

mod blocks;
pub mod campaign;
pub mod corpus;
mod function;
pub mod generate;
pub mod group;
mod instruction;
mod judge;
mod mutate;
mod setting;
mod shrink;
mod types;

pub use function::{Function, module};
