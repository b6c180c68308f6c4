//! What ACO, the compiler of Mesa's RADV, prints between its passes.

mod input;
mod listing;
mod log;
mod lower;
mod moves;
mod opcode;
mod origins;
mod program;
mod read;

pub use input::Input;
pub use listing::{Listing, Misread};
pub use log::{is_log, read_log, shaders};
pub use lower::{Lowered, lower};
pub use moves::Cost;
pub use origins::wrong_operand;
pub use read::{Dump, Shader};
