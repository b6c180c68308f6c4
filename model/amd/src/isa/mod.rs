//! The instruction set as data: tables, decoded instructions, and their text.
//!
//! Everything here is made from the files in `tables/`, which `docs/instruction-tables.md` describes.

pub mod constant;
mod decode;
mod inst;
mod load;
mod operand;
mod print;
mod row;
mod table;

pub use decode::{DecodeError, branch_target, decode, unpack};
pub use inst::{BuildError, Inst};
pub use operand::{InlineFloat, Notation, Operand, Special, Type, code};
pub use print::Printed;
pub use row::{Codec, Layout, MAX_SLOTS, MAX_WORDS, Modifier, Opcode, OperandSpec, Role, Row, Slot, Values};
pub(crate) use table::table_of;
pub use table::{Counts, Table};
