//! What ACO, the compiler of Mesa's RADV, prints around register allocation.

mod lower;
mod origins;
mod read;

pub use lower::{Lowered, lower};
pub use origins::wrong_operand;
pub use read::{Dump, Shader, shaders};
