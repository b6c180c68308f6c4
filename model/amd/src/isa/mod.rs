//! The instruction set as data: tables, decoded instructions, and their text.
//!
//! Everything here is made from the files in `tables/`, which `docs/instruction-tables.md` describes.

mod inst;
mod operand;
mod row;
mod table;

pub use inst::{BuildError, Inst};
pub use operand::{InlineFloat, Notation, Operand, Special, Type, code};
pub use row::{Codec, Layout, MAX_SLOTS, MAX_WORDS, Modifier, Opcode, OperandSpec, Role, Row, Slot, Values};
pub use table::Table;
pub(crate) use table::table_of;
