//! What the operations on scalars give in one lane. Values are their bits, zero-extended.

use std::cmp::Ordering;

use half::f16;

use super::{Binary, Compare, Convert, Scalar, Unary};
use crate::float::round_to_half;

fn number(ty: Scalar, bits: u64) -> f64 {
    if ty == Scalar::F16 {
        f16::from_bits(bits as u16).to_f64_const()
    } else {
        f32::from_bits(bits as u32).into()
    }
}

/// An `f64` has over twice the bits of either format, so one operation in it is not rounded twice.
fn rounded(ty: Scalar, number: f64) -> u64 {
    match ty {
        _ if number.is_nan() => ty.nan(),
        Scalar::F16 => round_to_half(number).to_bits().into(),
        _ => (number as f32).to_bits().into(),
    }
}

pub(super) fn unary(op: Unary, ty: Scalar, a: u64) -> u64 {
    let sign = 1 << (ty.bits() - 1);
    ty.mask()
        & match op {
            Unary::Not => !a,
            Unary::Neg => a.wrapping_neg(),
            Unary::Popcount => a.count_ones().into(),
            Unary::FNeg => a ^ sign,
            Unary::FAbs => a & !sign,
        }
}

pub(super) fn binary(op: Binary, ty: Scalar, a: u64, b: u64) -> u64 {
    let amount = b % u64::from(ty.bits());
    ty.mask()
        & match op {
            Binary::Add => a.wrapping_add(b),
            Binary::Sub => a.wrapping_sub(b),
            Binary::Mul => a.wrapping_mul(b),
            Binary::And => a & b,
            Binary::Or => a | b,
            Binary::Xor => a ^ b,
            Binary::Shl => a << amount,
            Binary::LShr => a >> amount,
            Binary::AShr => (ty.signed(a) >> amount) as u64,
            Binary::SMin => ty.signed(a).min(ty.signed(b)) as u64,
            Binary::SMax => ty.signed(a).max(ty.signed(b)) as u64,
            Binary::UMin => a.min(b),
            Binary::UMax => a.max(b),
            Binary::FAdd => rounded(ty, number(ty, a) + number(ty, b)),
            Binary::FSub => rounded(ty, number(ty, a) - number(ty, b)),
            Binary::FMul => rounded(ty, number(ty, a) * number(ty, b)),
        }
}

pub(super) fn fma(ty: Scalar, operands: [u64; 3]) -> u64 {
    let [a, b, c] = operands.map(|bits| number(ty, bits));
    // In `f64` a sum of `f16` products is inexact only far from where `f16` values round.
    rounded(ty, if ty == Scalar::F16 { a * b + c } else { (a as f32).mul_add(b as f32, c as f32).into() })
}

pub(super) fn compare(op: Compare, ty: Scalar, a: u64, b: u64) -> bool {
    let (signed, float) = (ty.signed(a).cmp(&ty.signed(b)), || number(ty, a).partial_cmp(&number(ty, b)));
    match op {
        Compare::Eq => a == b,
        Compare::Ne => a != b,
        Compare::SLt => signed.is_lt(),
        Compare::SLe => signed.is_le(),
        Compare::SGt => signed.is_gt(),
        Compare::SGe => signed.is_ge(),
        Compare::ULt => a < b,
        Compare::ULe => a <= b,
        Compare::UGt => a > b,
        Compare::UGe => a >= b,
        Compare::FEq => float().is_some_and(Ordering::is_eq),
        Compare::FNe => float().is_none_or(Ordering::is_ne),
        Compare::FLt => float().is_some_and(Ordering::is_lt),
        Compare::FLe => float().is_some_and(Ordering::is_le),
        Compare::FGt => float().is_some_and(Ordering::is_gt),
        Compare::FGe => float().is_some_and(Ordering::is_ge),
    }
}

pub(super) fn convert(op: Convert, from: Scalar, to: Scalar, a: u64) -> u64 {
    to.mask()
        & match op {
            Convert::ZExt | Convert::Trunc | Convert::Bitcast => a,
            Convert::SExt => from.signed(a) as u64,
            Convert::SToF => rounded(to, from.signed(a) as f64),
            Convert::UToF => rounded(to, a as f64),
            Convert::FToS => number(from, a) as i32 as u64,
            Convert::FToU => (number(from, a) as u32).into(),
            Convert::FConvert => rounded(to, number(from, a)),
        }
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
            assert_eq!(binary(op, ty, a, b), result, "{op:?} {a:#x} {b:#x}");
        }
        // (1 + 2^-23)^2 - (1 + 2^-22) is 2^-46, which rounding the product would lose.
        assert_eq!(fma(F32, [0x3f80_0001, 0x3f80_0001, 0xbf80_0002]), 0x2880_0000);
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
            assert_eq!(convert(op, from, to, a), result, "{op:?} {a:#x}");
        }
        let floats = Compare::ALL.iter().filter(|op| op.is_float());
        assert!(floats.filter(|&&op| compare(op, F16, 0x7e00, 0x7e00)).eq([&Compare::FNe]));
    }
}
