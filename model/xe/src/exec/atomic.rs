//! What atomic operations make of a word of memory.

use wavecheck_core::float::sum;
use wavecheck_core::value::{Spread, Value};

use super::floats::{self, Mode};
use crate::isa::Type;

/// The new value of memory, from the old one and up to two operands.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Atomic {
    Load,
    Store,
    Increment,
    Decrement,
    Add,
    Subtract,
    SubtractFrom,
    SignedMin,
    SignedMax,
    UnsignedMin,
    UnsignedMax,
    And,
    Or,
    Xor,
    CompareAndSwap,
    FloatAdd,
    FloatSubtract,
    FloatMin,
    FloatMax,
    FloatCompareAndSwap,
}

impl Atomic {
    pub(super) fn operands(self) -> usize {
        match self {
            Atomic::Load | Atomic::Increment | Atomic::Decrement => 0,
            Atomic::CompareAndSwap | Atomic::FloatCompareAndSwap => 2,
            _ => 1,
        }
    }

    /// On numbers of `size` bytes.
    pub(super) fn updated(self, old: Value, [a, b]: [Value; 2], size: usize) -> Value {
        let apply = |bits| [self.apply(bits, 8 * size as u32)];
        let is_bitwise = matches!(self, Atomic::Store | Atomic::And | Atomic::Or);
        let spread = if is_bitwise { Spread::Bitwise } else { Spread::Everywhere };
        let ([bits], [undefined]) =
            (apply([old, a, b].map(|it| it.bits)), spread.undefined([old, a, b], apply));
        Value { bits, undefined }.field(0, 8 * size as u32)
    }

    /// Memory knows nothing of `cr0`: floats round to nearest and keep their denormals.
    fn apply(self, [old, a, b]: [u64; 3], bits: u32) -> u64 {
        let signed = |number: &u64| (number << (64 - bits)) as i64;
        let ty = [Type::Hf, Type::F].into_iter().find(|it| it.bits() == bits).unwrap_or(Type::Df);
        let [x, y] = [old, a].map(|it| floats::value(ty, it));
        let either = |takes_new: bool, new: u64| if takes_new { new } else { old };
        match self {
            Atomic::Load => old,
            Atomic::Store => a,
            Atomic::Increment => old.wrapping_add(1),
            Atomic::Decrement => old.wrapping_sub(1),
            Atomic::Add => old.wrapping_add(a),
            Atomic::Subtract => old.wrapping_sub(a),
            Atomic::SubtractFrom => a.wrapping_sub(old),
            Atomic::SignedMin => std::cmp::min_by_key(old, a, signed),
            Atomic::SignedMax => std::cmp::max_by_key(old, a, signed),
            Atomic::UnsignedMin => old.min(a),
            Atomic::UnsignedMax => old.max(a),
            Atomic::And => old & a,
            Atomic::Or => old | a,
            Atomic::Xor => old ^ a,
            Atomic::CompareAndSwap => either(old == a, b),
            Atomic::FloatAdd => Mode::IEEE.rounded(ty, sum(x, y)),
            Atomic::FloatSubtract => Mode::IEEE.rounded(ty, sum(x, -y)),
            // A NaN loses to a number.
            Atomic::FloatMin => either(!y.is_nan() && (x.is_nan() || y.total_cmp(&x).is_lt()), a),
            Atomic::FloatMax => either(!y.is_nan() && (x.is_nan() || y.total_cmp(&x).is_gt()), a),
            Atomic::FloatCompareAndSwap => either(x == y, b),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn floats_are_compared_and_added_as_floats() {
        let float = |it: f32| u64::from(it.to_bits());
        for (op, bits, sources, expected) in [
            (Atomic::FloatAdd, 16, [0x3c00, 0x4000, 0], 0x4200),
            (Atomic::FloatSubtract, 64, [1_f64.to_bits(), 3_f64.to_bits(), 0], (-2_f64).to_bits()),
            (Atomic::FloatMin, 32, [float(-1.0), float(-2.0), 0], float(-2.0)),
            (Atomic::FloatMax, 32, [float(1.0), float(f32::NAN), 0], float(1.0)),
            (Atomic::FloatCompareAndSwap, 32, [float(0.0), float(-0.0), 7], 7),
            (Atomic::CompareAndSwap, 32, [float(0.0), float(-0.0), 7], 0),
            (Atomic::SignedMin, 16, [1, 0x8000, 0], 0x8000),
        ] {
            assert_eq!(op.apply(sources, bits), expected);
        }
    }
}
