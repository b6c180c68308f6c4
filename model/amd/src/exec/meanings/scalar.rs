//! Scalar operations. Their flag is `scc`.

use half::f16;

use super::compare::compare;
use super::{extract, found};
use crate::exec::form::Form;
use crate::exec::lanewise::{Meaning, Operand, flagged, flagging, formed, map1, map2, test};

/// By a name without its `s_`. An operation that updates its result reads it as its last source.
pub(super) fn scalar(name: &str) -> Option<Meaning> {
    if let Some(comparison) = name.strip_prefix("cmp_").or(name.strip_prefix("cmpk_")) {
        return compare(comparison);
    }
    let shifted_sum = |by: u32| {
        flagging(move |a: u32, b: u32| {
            ((a << by).wrapping_add(b), (u64::from(a) << by) + u64::from(b) > u32::MAX.into())
        })
    };
    Some(match name {
        "movk_i32" => return scalar("mov_b32"),
        "cmovk_i32" => return scalar("cmov_b32"),
        "add_u32" => flagging(u32::overflowing_add).upward(),
        "sub_u32" => flagging(u32::overflowing_sub).upward(),
        "add_i32" | "addk_i32" => flagging(i32::overflowing_add).upward(),
        "sub_i32" => flagging(i32::overflowing_sub).upward(),
        "addc_u32" => flagged(|a: u32, b: u32, (), carry| a.carrying_add(b, carry)).upward(),
        "subb_u32" => flagged(|a: u32, b: u32, (), borrow| a.borrowing_sub(b, borrow)).upward(),
        "mul_i32" | "mulk_i32" => map2(u32::wrapping_mul).upward(),
        "mul_hi_u32" | "mul_hi_i32" | "add_nc_u64" | "sub_nc_u64" | "mul_u64" => return super::vector(name),
        "min_i32" => flagging(|a: i32, b: i32| (a.min(b), a < b)),
        "min_u32" => flagging(|a: u32, b: u32| (a.min(b), a < b)),
        "max_i32" => flagging(|a: i32, b: i32| (a.max(b), a >= b)),
        "max_u32" => flagging(|a: u32, b: u32| (a.max(b), a >= b)),
        "abs_i32" => nonzero(|a: i32, ()| a.wrapping_abs()),
        "absdiff_i32" => nonzero(|a: i32, b: i32| a.wrapping_sub(b).wrapping_abs()),
        "lshl1_add_u32" => shifted_sum(1),
        "lshl2_add_u32" => shifted_sum(2),
        "lshl3_add_u32" => shifted_sum(3),
        "lshl4_add_u32" => shifted_sum(4),
        "sext_i32_i8" => map1(|a: u32| i32::from(a as i8)).bitwise(),
        "sext_i32_i16" => map1(|a: u32| i32::from(a as i16)).bitwise(),
        "pack_ll_b32_b16" => map2(|a: u32, b: u32| a & 0xffff | b << 16).bitwise(),
        "pack_lh_b32_b16" => map2(|a: u32, b: u32| a & 0xffff | b & !0xffff).bitwise(),
        "pack_hl_b32_b16" => map2(|a: u32, b: u32| a >> 16 | b << 16).bitwise(),
        "pack_hh_b32_b16" => map2(|a: u32, b: u32| a >> 16 | b & !0xffff).bitwise(),
        "bitreplicate_b64_b32" => {
            map1(|a: u32| (0..32).fold(0, |all, bit| all | (3 * u64::from(a >> bit & 1)) << (2 * bit)))
                .bitwise()
        }
        "cls_i32" => return super::vector(name),
        "cvt_hi_f32_f16" => map1(|a: u32| f16::from_bits((a >> 16) as u16).to_f32()),
        _ if name.starts_with("cvt_") || name.ends_with("_f32") || name.ends_with("_f16") => {
            return super::vector(name);
        }
        _ => match name.rsplit_once('_')? {
            (stem, "b32" | "u32") => return logic::<u32>(stem).or_else(|| unsigned_32(stem)),
            (stem, "b64" | "u64") => return logic::<u64>(stem).or_else(|| unsigned_64(stem)),
            ("ashr", "i32") => nonzero(i32::wrapping_shr).shifting(),
            ("ashr", "i64") => nonzero(i64::wrapping_shr).shifting(),
            ("bfe", "i32") => nonzero(|a: i32, b: u32| extract!(i32, a, b, b >> 16 & 127)).extracting(),
            ("bfe", "i64") => nonzero(|a: i64, b: u32| extract!(i64, a, b, b >> 16 & 127)).extracting(),
            ("cls_i32", "i64") => map1(|a: i64| found((a ^ a >> 63).leading_zeros(), 64)),
            _ => return None,
        },
    })
}

/// An operation that sets `scc` if its result is not zero.
fn nonzero<A: Operand, B: Operand, R: Operand>(f: impl Fn(A, B) -> R + Send + Sync + 'static) -> Meaning {
    flagging(move |a, b| (f(a, b), f(a, b).encode() != 0))
}

/// The functions of two masks, which also combine a source with exec.
pub(in crate::exec) fn logic<T: Operand>(name: &str) -> Option<Meaning> {
    let meaning = match name {
        "not" => formed::<T, (), T>(|| Form::Not),
        "and" => formed::<T, T, T>(|| Form::And),
        "or" => formed::<T, T, T>(|| Form::Or),
        "xor" => formed::<T, T, T>(|| Form::Xor),
        "nand" => formed::<T, T, T>(|| Form::Nand),
        "nor" => formed::<T, T, T>(|| Form::Nor),
        "xnor" => formed::<T, T, T>(|| Form::Xnor),
        "and_not0" => formed::<T, T, T>(|| Form::AndNotFirst),
        "and_not1" => formed::<T, T, T>(|| Form::AndNotSecond),
        "or_not0" => formed::<T, T, T>(|| Form::OrNotFirst),
        "or_not1" => formed::<T, T, T>(|| Form::OrNotSecond),
        _ => return None,
    };
    Some(meaning.bitwise().with_flag_out())
}

macro_rules! unsigned {
    ($name:ident, $ty:ty) => {
        fn $name(stem: &str) -> Option<Meaning> {
            const BITS: u32 = <$ty>::BITS;
            let bit = |index: u32| (1 as $ty) << (index % BITS);
            let quads = |a: $ty| (0..BITS / 4).filter(move |quad| a >> (4 * quad) & 15 != 0);
            Some(match stem {
                "mov" => formed::<$ty, (), $ty>(|| Form::Move).bitwise(),
                "cselect" | "cmov" => formed::<$ty, $ty, $ty>(|| Form::FirstIfFlag).bitwise(),
                "lshl" => nonzero(<$ty>::wrapping_shl).shifting(),
                "lshr" => nonzero(<$ty>::wrapping_shr).shifting(),
                "bfe" => nonzero(|a: $ty, b: u32| extract!($ty, a, b, b >> 16 & 127)).extracting(),
                "bfm" => map2(move |width: u32, start: u32| (bit(width) - 1).wrapping_shl(start)),
                "brev" => map1(<$ty>::reverse_bits).bitwise(),
                "bcnt0_i32" => nonzero(|a: $ty, ()| a.count_zeros()),
                "bcnt1_i32" => nonzero(|a: $ty, ()| a.count_ones()),
                "ff0_i32" => map1(|a: $ty| found(a.trailing_ones(), BITS)),
                "ctz_i32" => map1(|a: $ty| found(a.trailing_zeros(), BITS)),
                "clz_i32" => map1(|a: $ty| found(a.leading_zeros(), BITS)),
                "bitset0" => map2(move |index: u32, a: $ty| a & !bit(index)).shifting_first(),
                "bitset1" => map2(move |index: u32, a: $ty| a | bit(index)).shifting_first(),
                "bitcmp0" => test(move |a: $ty, index: u32| a & bit(index) == 0).shifting(),
                "bitcmp1" => test(move |a: $ty, index: u32| a & bit(index) != 0).shifting(),
                "wqm" => formed::<$ty, (), $ty>(|| Form::WholeQuads).with_flag_out(),
                "quadmask" => nonzero(move |a: $ty, ()| quads(a).fold(0 as $ty, |all, quad| all | 1 << quad)),
                _ => return None,
            })
        }
    };
}
unsigned!(unsigned_32, u32);
unsigned!(unsigned_64, u64);
