//! The instruction set as data: tables, decoded instructions, and their text.
//!
//! Everything here is made from the files in `tables/`, which `docs/instruction-tables.md` describes.

pub mod constant;
mod decode;
mod image;
mod inst;
mod load;
mod modifier;
mod operand;
mod print;
mod row;
mod rules;
pub mod syntax;
mod table;

pub use decode::{DecodeError, branch_target, decode, unpack};
pub use inst::{BuildError, Inst};
pub use modifier::{Modifier, Spelling, Style};
pub use operand::{InlineFloat, Notation, Operand, Special, Type, code};
pub use print::Printed;
pub use row::{Codec, Layout, MAX_SLOTS, MAX_WORDS, Opcode, OperandSpec, Role, Row, Slot, Values};
pub use rules::Rule;
pub(crate) use table::table_of;
pub use table::{Counts, Table};
