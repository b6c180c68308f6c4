//! Instructions: what they are made of, their formats, and their text.

mod access;
pub mod compact;
mod decode;
mod float;
mod flow;
pub mod format;
mod inst;
mod listing;
mod names;
mod op;
mod operand;
mod print;
mod register;
mod swsb;

pub use access::{Access, Extent};
pub use decode::{DecodeError, decode, decode_all, size_of_next};
pub use flow::Successors;
pub use inst::{Descriptor, Detail, Flag, Inst, Message, Options, Predicate};
pub use listing::Listing;
pub use names::{Condition, MathFn, Named, PredicateControl, Sfid, SyncFn};
pub use op::{Form, Op};
pub use operand::{Base, Operand, RegOperand, Strides, Type};
pub use print::{OPTION_NAMES, Printed};
pub use register::Reg;
pub use swsb::{Distance, PipeName, Swsb, Token, TokenUse};
