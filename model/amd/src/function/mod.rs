//! What each arithmetic instruction does to one lane.
//!
//! `list.rs` names the functions, and the other files define each in about a line, generic over a
//! [`Number`]. So the reference, the engine and z3 all run the same text. To add a function, give it a
//! line in `list.rs`, and the compiler asks for its definition.

mod address;
mod atomic;
mod compare;
mod define;
mod floats;
mod integers;
mod list;
mod matrix;
mod mode;
#[cfg(test)]
mod names;
mod nans;
mod numerics;
mod operand;
mod recode;
mod rounding;
mod scalar;
#[cfg(test)]
mod tests;
mod texel;
mod tolerance;

use half::f16;
use wavecheck_core::number::Number;
use wavecheck_core::value::{Spread, Value, low_bits};
use wavecheck_launch::Returns;

pub use self::address::{BufferDescriptor, BufferOperands, BufferReader, BufferRules, Location};
use self::define::Define;
pub use self::define::{Inputs, LaneFunction, Visitor};
pub use self::list::{
    AtomicOp, BitOp, Conversion, Extreme, FloatDot, FloatOp, Format, Function, Integer, IntegerOp, Logic,
    MixedOp, NanRule, Precision, Recoding, Relation, Saturation, ScalarOp, Test, VectorOp, Width,
};
pub use self::matrix::{Encoding, block_scale};
pub use self::mode::{Mode, OutputModifiers, flush_denormal};
pub use self::operand::{Kind, Operand};
pub use self::texel::{FormatCodes, Texel};
pub use self::tolerance::Tolerance;

/// Evaluates an expression in which `$T` is the Rust type that a value of one of the lists stands for.
macro_rules! with_type {
    ($T:ident = $value:ident: Width, $then:expr) => {
        with_type!($T, $value, $then, Width: B16 u16, B32 u32, B64 u64)
    };
    ($T:ident = $value:ident: Integer, $then:expr) => {
        with_type!($T, $value, $then, Integer: U16 u16, I16 i16, U32 u32, I32 i32, U64 u64, I64 i64)
    };
    ($T:ident = $value:ident: Precision, $then:expr) => {
        with_type!($T, $value, $then, Precision: F16 f16, F32 f32, F64 f64)
    };
    ($T:ident, $value:ident, $then:expr, $list:ident: $($variant:ident $type:ty),*) => {
        match $value {
            $($list::$variant => {
                type $T = $type;
                $then
            })*
        }
    };
}

impl Function {
    /// Hands the function's definition to `visitor`. `B` must have 64 bits.
    pub fn visit<B: Number, V: Visitor<B>>(self, visitor: V) -> V::Output {
        let on = Define::new(self, visitor);
        match self {
            Self::Logic(op, ty) => with_type!(T = ty: Width, on.logic::<T>(op)),
            Self::ScalarLogic(op, ty) => with_type!(T = ty: Width, on.scalar_logic::<T>(op)),
            Self::TruthTable(table, ty) => with_type!(T = ty: Width, on.truth_table::<T>(table)),
            Self::Integer(op, ty) => with_type!(T = ty: Integer, on.integer::<T>(op)),
            Self::IntegerExtreme(op, ty) => with_type!(T = ty: Integer, on.integer_extreme::<T>(op)),
            Self::CompareIntegers(test, ty) => with_type!(T = ty: Integer, on.compare::<T>(test)),
            Self::Dot(width, signs) => on.dot(width.into(), signs),
            Self::SaturatingDot(width, signs) => on.saturating().dot(width.into(), signs),
            Self::Vector(op) => on.vector(op),
            Self::Saturating(op) => on.saturating().vector(op),
            Self::Scalar(op) => on.scalar(op),
            Self::ScalarBits(op, ty) => with_type!(T = ty: Width, on.scalar_bits::<T>(op)),
            Self::Atomic(op, ty) => with_type!(T = ty: Width, on.atomic::<T>(op)),
            Self::Float(op, ty) => with_type!(T = ty: Precision, on.float::<T>(op)),
            Self::FloatExtreme(op, rule, ty) => {
                with_type!(T = ty: Precision, on.float_extreme::<T>(op, rule))
            }
            Self::CompareFloats(test, ty) => with_type!(T = ty: Precision, on.compare::<T>(test)),
            Self::MixedFloat(op) => on.mixed_float(op),
            Self::Convert(op) => on.convert(op),
            Self::Recode(recoding) => on.recode(recoding),
            Self::FloatDot(dot) => on.float_dot(dot),
        }
    }

    /// The result and the flag.
    pub fn apply<B: Number>(self, inputs: Inputs<B>) -> (B, B::Truth) {
        self.visit(inputs)
    }
}

/// A function, with what it takes and gives.
///
/// A flag is a carry, a condition or the outcome of a comparison: one bit of a lane mask for a vector
/// instruction, and SCC for a scalar one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Meaning {
    pub function: Function,
    pub sources: [Kind; 3],
    pub result: Kind,
    pub reads_flag: bool,
    pub writes_flag: bool,
    /// Which bits of the sources each bit of the result needs, once the steering bits are known.
    pub spread: Spread,
    /// The bits of each source that say where others go, as a shift's amount does.
    pub steering: [u32; 3],
    /// Whether the float mode may bear on it.
    pub has_floats: bool,
    /// For each source and then the result, whether a denormal is kept in every mode.
    pub unflushed: [bool; 4],
}

impl Meaning {
    /// What it tells its wave, as an atomic operation.
    pub fn returns(&self, is_read: bool) -> Returns {
        Returns::of(is_read, 1 + usize::from(self.sources[2].width > 0))
    }

    pub fn of(function: Function) -> Meaning {
        function.visit::<u64, _>(define::Describe)
    }

    /// The result and the flag, with their undefined bits. The last input is the flag.
    pub fn apply(&self, inputs: [Value; 4]) -> [Value; 2] {
        self.apply_with(inputs, |inputs| self.function.apply(inputs))
    }

    /// As [`Meaning::apply`], for a caller that has the function at hand.
    #[inline]
    pub fn apply_with(
        &self,
        inputs: [Value; 4],
        function: impl Fn(Inputs<u64>) -> (u64, bool),
    ) -> [Value; 2] {
        let on_bits = |[a, b, c, flag]: [u64; 4]| {
            let (result, flag) = function(Inputs { sources: [a, b, c], flag: flag != 0 });
            [result, flag.into()]
        };
        let [result, flag] = on_bits(inputs.map(|input| input.bits));
        let is_adrift =
            inputs.iter().zip(self.steering).any(|(input, bits)| input.undefined & u64::from(bits) != 0);
        let undefined = if is_adrift { Spread::Everywhere } else { self.spread }.undefined(inputs, on_bits);
        [
            Value { bits: result, undefined: undefined[0] & low_bits(self.result.width) },
            Value { bits: flag, undefined: undefined[1] & 1 },
        ]
    }
}
