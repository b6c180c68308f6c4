//! What LLVM IR means for a workgroup of an AMD GPU, after LLVM's Language Reference and `AMDGPUUsage`.
//!
//! A value is exact, poison, or [one of a set](Scalar). A compiler is right if its code stays inside that set.
//! Where the set is not known the value is [`Scalar::Unknown`], which admits anything. A run that would have to
//! branch on such a value, or that has undefined behaviour or a race, [stops](interpret::Stop) and says nothing.

#![forbid(unsafe_code)]

pub mod bits;
pub mod cast;
pub mod float;
pub mod integer;
pub mod interpret;
pub mod intrinsic;
pub mod matrix;
pub mod memory;
mod module;
mod operation;
pub mod order;
mod scalar;
mod types;

pub use module::*;
pub use operation::*;
pub use scalar::{Scalar, low_bits, signed};
pub use types::{AddressSpace, Format, Leaf, Type};
