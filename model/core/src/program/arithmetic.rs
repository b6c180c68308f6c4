//! What the operations on scalars give in one lane. Values are their bits, zero-extended to 64.
//!
//! They are generic over a [`Number`], so the interpreter and the proofs of instruction selection run the same text.

use half::f16;

use super::{Binary, Compare, Convert, Scalar, Unary};
use crate::number::Number;

/// Evaluates an expression in which `$F` is the float type that a scalar stands for.
macro_rules! with_float {
    ($ty:expr, $F:ident => $then:expr) => {
        if $ty == Scalar::F16 {
            type $F = f16;
            $then
        } else {
            type $F = f32;
            $then
        }
    };
}

/// The result of float arithmetic, which has only one NaN.
fn canonical<B: Number>(ty: Scalar, result: B) -> B {
    B::select(with_float!(ty, F => result.is_nan::<F>()), B::wide(ty.nan()), result)
}

fn less_signed<B: Number>(ty: Scalar, a: B, b: B) -> B::Truth {
    a.sign_extend(ty.bits()).less_signed(b.sign_extend(ty.bits()))
}

pub fn unary<B: Number>(op: Unary, ty: Scalar, a: B) -> B {
    let sign = B::wide(1 << (ty.bits() - 1));
    let result = match op {
        Unary::Not => !a,
        Unary::Neg => B::from(0).wrapping_sub(a),
        Unary::Popcount => a.count_ones(),
        Unary::FNeg => a ^ sign,
        Unary::FAbs => a & !sign,
    };
    result.low(ty.bits())
}

pub fn binary<B: Number>(op: Binary, ty: Scalar, a: B, b: B) -> B {
    let amount = b.masked(ty.bits() - 1);
    let result = match op {
        Binary::Add => a.wrapping_add(b),
        Binary::Sub => a.wrapping_sub(b),
        Binary::Mul => a.wrapping_mul(b),
        Binary::And => a & b,
        Binary::Or => a | b,
        Binary::Xor => a ^ b,
        Binary::Shl => a.shift_left(amount),
        Binary::LShr => a.shift_right(amount),
        Binary::AShr => a.sign_extend(ty.bits()).shift_right_signed(amount),
        Binary::SMin => B::select(less_signed(ty, a, b), a, b),
        Binary::SMax => B::select(less_signed(ty, a, b), b, a),
        Binary::UMin => B::select(a.below(b), a, b),
        Binary::UMax => B::select(a.below(b), b, a),
        Binary::FAdd => canonical(ty, with_float!(ty, F => a.float_add::<F>(b))),
        Binary::FSub => canonical(ty, with_float!(ty, F => a.float_sub::<F>(b))),
        Binary::FMul => canonical(ty, with_float!(ty, F => a.float_mul::<F>(b))),
    };
    result.low(ty.bits())
}

pub fn fma<B: Number>(ty: Scalar, [a, b, c]: [B; 3]) -> B {
    canonical(ty, with_float!(ty, F => a.float_fma::<F>(b, c)))
}

pub fn compare<B: Number>(op: Compare, ty: Scalar, a: B, b: B) -> B::Truth {
    let less = |a: B, b: B| with_float!(ty, F => a.float_less::<F>(b));
    let equal = || with_float!(ty, F => a.float_equal::<F>(b));
    match op {
        Compare::Eq => a.equals(b),
        Compare::Ne => !a.equals(b),
        Compare::SLt => less_signed(ty, a, b),
        Compare::SLe => !less_signed(ty, b, a),
        Compare::SGt => less_signed(ty, b, a),
        Compare::SGe => !less_signed(ty, a, b),
        Compare::ULt => a.below(b),
        Compare::ULe => !b.below(a),
        Compare::UGt => b.below(a),
        Compare::UGe => !a.below(b),
        Compare::FEq => equal(),
        Compare::FNe => !equal(),
        Compare::FLt => less(a, b),
        Compare::FLe => less(a, b) | equal(),
        Compare::FGt => less(b, a),
        Compare::FGe => less(b, a) | equal(),
    }
}

pub fn convert<B: Number>(op: Convert, from: Scalar, to: Scalar, a: B) -> B {
    let clamped = |least: i64, most: i64| {
        let whole = with_float!(from, F => a.float_to_integer::<F>());
        let below_top = binary(Binary::SMin, Scalar::I64, whole, B::wide(most as u64));
        binary(Binary::SMax, Scalar::I64, below_top, B::wide(least as u64))
    };
    let result = match op {
        Convert::ZExt | Convert::Trunc | Convert::Bitcast => a,
        Convert::SExt => a.sign_extend(from.bits()),
        Convert::SToF => with_float!(to, R => a.sign_extend(from.bits()).float_from_integer::<R>()),
        Convert::UToF => with_float!(to, R => a.float_from_integer::<R>()),
        Convert::FToS => clamped(i32::MIN.into(), i32::MAX.into()),
        Convert::FToU => clamped(0, u32::MAX.into()),
        Convert::FConvert => {
            canonical(to, with_float!(from, F => with_float!(to, R => a.float_convert::<F, R>())))
        }
    };
    result.low(to.bits())
}

#[cfg(test)]
mod tests {
    use super::Scalar::{F16, F32, I8, I32};
    use super::*;

    #[test]
    fn binary_operations_wrap_and_round_to_even() {
        for (op, ty, a, b, result) in [
            (Binary::Add, I8, 0xff, 2, 1),
            (Binary::Mul, I32, 0x1_0001, 0x1_0000, 0x1_0000),
            (Binary::Shl, I32, 1, 33, 2),
            (Binary::AShr, I8, 0x80, 7, 0xff),
            (Binary::SMin, I8, 0x80, 1, 0x80),
            (Binary::UMin, I8, 0x80, 1, 1),
            (Binary::FAdd, F16, 0x6800, 0x3c00, 0x6800), // 2048 + 1 is a tie
            (Binary::FAdd, F16, 0x6801, 0x3c00, 0x6802),
            (Binary::FMul, F16, 0x0400, 0x3800, 0x0200), // subnormal
            (Binary::FSub, F32, 0x7f80_0000, 0x7f80_0000, 0x7fc0_0000),
        ] {
            assert_eq!(binary::<u64>(op, ty, a, b), result, "{op:?} {a:#x} {b:#x}");
        }
        // (1 + 2^-23)^2 - (1 + 2^-22) is 2^-46, which rounding the product would lose.
        assert_eq!(fma::<u64>(F32, [0x3f80_0001, 0x3f80_0001, 0xbf80_0002]), 0x2880_0000);
    }

    #[test]
    fn conversions_saturate_and_a_nan_is_unordered() {
        for (op, from, to, a, result) in [
            (Convert::SExt, I8, I32, 0x80, 0xffff_ff80),
            (Convert::UToF, I32, F32, 0xffff_ffff, 0x4f80_0000),
            (Convert::FToS, F32, I32, 0xbfc0_0000, 0xffff_ffff), // -1.5
            (Convert::FToS, F32, I32, 0x7f80_0000, 0x7fff_ffff),
            (Convert::FToU, F32, I32, 0x7fc0_0000, 0),
            (Convert::FConvert, F32, F16, 0x477f_f000, 0x7c00), // 65520 rounds to infinity
        ] {
            assert_eq!(convert::<u64>(op, from, to, a), result, "{op:?} {a:#x}");
        }
        let floats = Compare::ALL.iter().filter(|op| op.is_float());
        assert!(floats.filter(|&&op| compare::<u64>(op, F16, 0x7e00, 0x7e00)).eq([&Compare::FNe]));
    }
}
