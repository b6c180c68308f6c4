//! The misuses of values that the compiler cannot see.

use super::{DataType, Kind, Shortage};

/// Why a value or a view cannot be had. Each `value` is a [description](super::Value::description).
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ValueError {
    /// There is no room.
    #[error(transparent)]
    Shortage(Box<Shortage>),
    /// The count of a request is 0, or more than any GPU has room for.
    #[error("a value cannot have {0} elements of {1:?}")]
    Count(usize, DataType),
    /// A chunk's width is 0.
    #[error("a chunk needs at least one register")]
    EmptyChunk,
    /// An alignment is no power of two.
    #[error("an alignment must be a power of two, and {0} is none")]
    Alignment(u32),
    /// A phase, the first number, is not below its alignment.
    #[error("no register has phase {0} at an alignment of {1}")]
    Phase(u32, u32),
    /// No arithmetic takes an operand of this kind.
    #[error("no arithmetic takes an operand of the kind {0:?}")]
    NoResult(Kind),
    /// A view is asked for that would be empty.
    #[error("this view of {0} would be empty")]
    EmptyView(String),
    /// An index is past the end.
    #[error("{value} has {count} {unit}s, so there is no {unit} {index}")]
    Index {
        /// The value that was indexed.
        value: String,
        /// What was counted: registers or elements.
        unit: &'static str,
        /// The index that was asked for.
        index: usize,
        /// How many there are.
        count: usize,
    },
    /// A view, or the parts of a split, name this register of a value twice.
    #[error("register {1} of {0} is named twice")]
    Repeated(String, usize),
    /// A bitfield is empty, leaves its value, or crosses from one register to the next.
    #[error("{value} has no field of {width} bits at bit {offset}: one must lie in it, and in one register")]
    Field {
        /// The value that was cut.
        value: String,
        /// The field's first bit.
        offset: u32,
        /// Its number of bits.
        width: u32,
    },
    /// Segments are asked of a type that has none.
    #[error("{0} is of no packed type, so it has no segments")]
    NotPacked(String),
    /// A range of segments is empty, leaves its value, or crosses from one register to the next.
    #[error("{0} has no segments {1:?} in one register")]
    Segments(String, std::ops::Range<u32>),
    /// Whole registers are asked of a bitfield.
    #[error("{0} is a bitfield, and has no whole register")]
    IsBitField(String),
    /// A value's bits are no whole number of elements of this type.
    #[error("{0} is no whole number of elements of {1:?}")]
    Retyped(String, DataType),
    /// A placeholder is split.
    #[error("{0} has no registers to hand over")]
    NotAllocated(String),
    /// A value is split or released while so many other views of it are alive.
    #[error("{0} cannot give up its registers: {1} other view{s} alive", s = if *.1 == 1 { " is" } else { "s are" })]
    StillViewed(String, usize),
}
