//! The operations, and what each means.
//!
//! Integer arithmetic wraps. Float arithmetic rounds to nearest, ties to even, and keeps subnormal
//! numbers. Where it gives a NaN, that is always the positive quiet one without payload: `0x7e00`
//! or `0x7fc00000`. Operations that only move bits keep a NaN as it is.

use smallvec::{SmallVec, smallvec};

use super::{BufferId, Scalar, ValueId, Values};

/// Declares an enum together with the word for each variant in the text form.
macro_rules! keywords {
    ($(#[$doc:meta])* $name:ident { $($(#[$variant_doc:meta])* $variant:ident $word:literal),* $(,)? }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum $name { $($(#[$variant_doc])* $variant),* }

        impl $name {
            pub const ALL: &[$name] = &[$($name::$variant),*];

            pub const fn keyword(self) -> &'static str {
                match self { $($name::$variant => $word),* }
            }

            pub fn from_keyword(word: &str) -> Option<$name> {
                match word { $($word => Some($name::$variant),)* _ => None }
            }
        }
    };
}
pub(super) use keywords;

/// What defines one value. Unless a variant says otherwise, the result can be uniform only if all
/// operands are.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Op {
    /// The lane's number in the wave, as an `i32`. Never uniform.
    LaneId,
    /// The number of lanes in the wave, as an `i32`.
    WaveSize,
    /// The operand, of any type.
    Copy(ValueId),
    Unary(Unary, ValueId),
    Binary(Binary, ValueId, ValueId),
    /// `a * b + c` on `f16` or `f32`, rounded once.
    Fma(ValueId, ValueId, ValueId),
    Compare(Compare, ValueId, ValueId),
    Convert(Convert, ValueId),
    /// `if_true` where the `i1` condition holds, or else `if_false`. Any type.
    Select {
        condition: ValueId,
        if_true: ValueId,
        if_false: ValueId,
    },
    /// A vector of these elements.
    Vector(Values),
    Extract {
        vector: ValueId,
        index: u8,
    },
    /// `vector` with `element` in the place of the one at `index`.
    Insert {
        vector: ValueId,
        index: u8,
        element: ValueId,
    },
    /// A value of any type but `i1`. Can be uniform only from an input buffer.
    Load(Address),
    /// Like a load, from the row that the `i32` `lane`, modulo the wave's size, has in a shared
    /// buffer. That lane need not be active. Never uniform.
    LoadFrom {
        address: Address,
        lane: ValueId,
    },
    /// An `i64` with a bit for each active lane in which the `i1` operand holds. Can always be uniform.
    Ballot(ValueId),
    /// An `i1` from an `i1`. Can always be uniform.
    Vote(Vote, ValueId),
    /// The operand, of any type but `i1`, as the lowest active lane has it. Can always be uniform.
    First(ValueId),
    /// `value`, of any type but `i1`, as the `i32` `lane`, modulo the wave's size, has it. All zero
    /// bits if that lane is inactive. Can be uniform only if `lane` is.
    Shuffle {
        value: ValueId,
        lane: ValueId,
    },
    /// An `i1` that holds in helper lanes. Never uniform.
    IsHelper,
    /// `value`, of any type but `i1`, as another lane of the quad has it. All zero bits if that lane
    /// is inactive. `index` is below 4. Never uniform.
    Quad {
        op: Quad,
        value: ValueId,
        index: u8,
    },
    /// `op` over `value`, as some active lanes of the cluster have it. That is an `i32` or an `i64`,
    /// or an `i1` for `And`, `Or` and `Xor`. Can be uniform only as a reduction of the whole wave.
    Combine {
        over: Over,
        op: Binary,
        value: ValueId,
        /// How many neighbouring lanes make a cluster: a power of two up to [`Op::WHOLE_WAVE`].
        cluster: u8,
    },
}

/// A place in a row of a buffer. For a type `ty`, it starts at byte
/// `index * ty.stride() % row_bytes`, so it is always aligned and in bounds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Address {
    pub buffer: BufferId,
    /// An `i32`.
    pub index: ValueId,
}

keywords! {
    /// The operand is a scalar of the result's type.
    Unary {
        /// On integers and `i1`.
        Not "not",
        Neg "neg",
        /// The number of set bits.
        Popcount "popcount",
        /// Flips a float's sign bit, also a NaN's.
        FNeg "fneg",
        /// Clears a float's sign bit, also a NaN's.
        FAbs "fabs",
    }
}

keywords! {
    /// Both operands are scalars of the result's type. `And`, `Or` and `Xor` also take `i1`. A
    /// shift's amount is taken modulo the width.
    Binary {
        Add "add", Sub "sub", Mul "mul",
        And "and", Or "or", Xor "xor",
        Shl "shl", LShr "lshr", AShr "ashr",
        SMin "smin", SMax "smax", UMin "umin", UMax "umax",
        FAdd "fadd", FSub "fsub", FMul "fmul",
    }
}

keywords! {
    /// An `i1` from two integers, or two floats, of one type. With a NaN, only `FNe` holds.
    Compare {
        Eq "eq", Ne "ne",
        SLt "slt", SLe "sle", SGt "sgt", SGe "sge",
        ULt "ult", ULe "ule", UGt "ugt", UGe "uge",
        FEq "feq", FNe "fne", FLt "flt", FLe "fle", FGt "fgt", FGe "fge",
    }
}

keywords! {
    /// To the result's type.
    Convert {
        /// From an `i1` or an integer to a wider integer.
        ZExt "zext",
        /// From an `i1` or an integer to a wider integer.
        SExt "sext",
        /// From an integer to a narrower one, but not to `i1`.
        Trunc "trunc",
        /// From a signed `i32` to `f32`.
        SToF "stof",
        /// From an unsigned `i32` to `f32`.
        UToF "utof",
        /// From `f32` to a signed `i32`: toward zero, saturating, and 0 for a NaN.
        FToS "ftos",
        /// From `f32` to an unsigned `i32`: toward zero, saturating, and 0 for a NaN.
        FToU "ftou",
        /// From `f16` to `f32` or back. Counts as float arithmetic.
        FConvert "fconvert",
        /// The same bits, between any two types of one size but `i1`.
        Bitcast "bitcast",
    }
}

keywords! {
    /// Whether the operand holds in any, or in all, of the active lanes.
    Vote { Any "any", All "all" }
}

keywords! {
    /// Which lane of its quad a lane reads.
    Quad {
        /// The one whose number is its own, xor the index.
        Swap "quad_swap",
        /// The one with the index.
        Broadcast "quad_broadcast",
    }
}

keywords! {
    /// Which lanes of its cluster a lane combines.
    Over {
        All "reduce",
        /// Itself and those below it.
        UpToOwn "scan",
        /// Those below it. With none, the result is [`Binary::identity`].
        BelowOwn "scan_exclusive",
    }
}

impl Quad {
    pub fn source(self, lane: usize, index: u8) -> usize {
        (if self == Quad::Swap { lane } else { lane & !3 }) ^ usize::from(index)
    }
}

impl Binary {
    /// The operand that changes nothing, for the operations that can combine lanes in any order.
    pub fn identity(self, ty: Scalar) -> Option<u64> {
        Some(match self {
            Binary::Add | Binary::Or | Binary::Xor | Binary::UMax => 0,
            Binary::Mul => 1,
            Binary::And | Binary::UMin => ty.mask(),
            Binary::SMin => ty.mask() / 2,
            Binary::SMax => ty.mask() / 2 + 1,
            _ => return None,
        })
    }
}

impl Compare {
    pub fn is_float(self) -> bool {
        matches!(self, Self::FEq | Self::FNe | Self::FLt | Self::FLe | Self::FGt | Self::FGe)
    }
}

impl Op {
    /// The cluster that has every lane, in any wave size.
    pub const WHOLE_WAVE: u8 = 64;

    /// Whether one lane's result can depend on which others run, or on what they hold.
    pub fn crosses_lanes(&self) -> bool {
        matches!(
            self,
            Op::Ballot(_)
                | Op::Vote(..)
                | Op::First(_)
                | Op::Shuffle { .. }
                | Op::Quad { .. }
                | Op::Combine { .. }
        )
    }

    pub fn keyword(&self) -> &'static str {
        match *self {
            Op::LaneId => "lane_id",
            Op::WaveSize => "wave_size",
            Op::Copy(_) => "copy",
            Op::Unary(op, _) => op.keyword(),
            Op::Binary(op, ..) => op.keyword(),
            Op::Fma(..) => "fma",
            Op::Compare(op, ..) => op.keyword(),
            Op::Convert(op, _) => op.keyword(),
            Op::Select { .. } => "select",
            Op::Vector(_) => "vector",
            Op::Extract { .. } => "extract",
            Op::Insert { .. } => "insert",
            Op::Load(_) => "load",
            Op::LoadFrom { .. } => "load_from",
            Op::Ballot(_) => "ballot",
            Op::Vote(op, _) => op.keyword(),
            Op::First(_) => "first",
            Op::Shuffle { .. } => "shuffle",
            Op::IsHelper => "is_helper",
            Op::Quad { op, .. } => op.keyword(),
            Op::Combine { over, .. } => over.keyword(),
        }
    }

    /// The operands, in the order of the text form.
    pub fn operands(&self) -> Values {
        self.clone().operands_mut().into_iter().map(|operand| *operand).collect()
    }

    /// The same operation on other operands.
    pub fn map_operands(mut self, mut change: impl FnMut(ValueId) -> ValueId) -> Op {
        self.operands_mut().into_iter().for_each(|operand| *operand = change(*operand));
        self
    }

    fn operands_mut(&mut self) -> SmallVec<[&mut ValueId; 4]> {
        match self {
            Op::LaneId | Op::WaveSize | Op::IsHelper => smallvec![],
            Op::Copy(a)
            | Op::Unary(_, a)
            | Op::Convert(_, a)
            | Op::Extract { vector: a, .. }
            | Op::Load(Address { index: a, .. })
            | Op::Ballot(a)
            | Op::Vote(_, a)
            | Op::Quad { value: a, .. }
            | Op::Combine { value: a, .. }
            | Op::First(a) => smallvec![a],
            Op::Binary(_, a, b)
            | Op::Compare(_, a, b)
            | Op::Insert { vector: a, element: b, .. }
            | Op::LoadFrom { address: Address { index: a, .. }, lane: b }
            | Op::Shuffle { value: a, lane: b } => smallvec![a, b],
            Op::Fma(a, b, c) | Op::Select { condition: a, if_true: b, if_false: c } => smallvec![a, b, c],
            Op::Vector(elements) => elements.iter_mut().collect(),
        }
    }
}
