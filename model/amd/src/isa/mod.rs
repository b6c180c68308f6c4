//! The instruction set as data: tables, decoded instructions, and their text.
//!
//! Everything here is made from the files in `tables/`, which `docs/instruction-tables.md` describes.

pub mod constant;
mod decode;
mod image;
mod inst;
mod load;
mod modifier;
mod name;
mod operand;
mod print;
mod row;
mod rules;
pub(crate) mod stored;
pub mod syntax;
mod table;

pub use decode::{DecodeError, branch_target, decode, unpack};
pub use inst::{BuildError, Inst};
pub(crate) use load::{op_named, wait_rules};
pub use modifier::{Modifier, Spelling, Style};
pub use name::Name;
pub use operand::{InlineFloat, Notation, Operand, Special, Type, code};
pub use print::Printed;
pub use row::{Codec, Layout, MAX_SLOTS, MAX_WORDS, Opcode, OperandSpec, Port, Role, Row, Slot, Values};
pub use rules::Rule;
pub use stored::{PairSide, Suffix};
pub use table::{Counts, Table};
