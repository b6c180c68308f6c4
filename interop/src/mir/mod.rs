//! LLVM's machine IR, as llc prints it around register allocation.
//!
//! [`Module`] reads the text in place. [`lower`] turns a function into an allocation problem, and
//! [`Lowered::write`] prints the function again with an allocation applied. Only register operands
//! change; whatever else a line holds is kept as it was.

pub mod body;
mod convention;
mod frame;
mod halves;
mod ir;
mod limits;
mod lower;
pub mod machine;
mod module;
pub mod opcode;
mod pair;
mod read_body;
pub mod register;
mod stand_ins;
mod undefined;
mod write;
mod yaml;

pub use ir::{Attributes, Ir};
pub use lower::{LowerError, Lowered, lower};
pub use module::{Function, Module};
pub use pair::{Look, Paired, Refusal, Side, Stage, pair};
