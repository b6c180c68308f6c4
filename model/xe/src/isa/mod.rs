//! Instructions: what they are made of, their formats, and their text.

mod inst;
mod names;
mod op;
mod operand;
mod swsb;

pub use inst::{Descriptor, Detail, Flag, Inst, Message, Options, Predicate};
pub use names::{Condition, MathFn, Named, PredicateControl, Sfid, SyncFn};
pub use op::{Form, Op};
pub use operand::{Base, Operand, Reg, RegOperand, Strides, Type};
pub use swsb::{Distance, PipeName, Swsb, Token, TokenUse};
