//! Vector operations on integers and on plain bits.

use super::{extract, found};
use crate::exec::form::Form;
use crate::exec::lanewise::{Meaning, Operand, flagged, flagging, formed, map1, map2, map3};

fn low_24(a: u32) -> u64 {
    u64::from(a & 0xff_ffff)
}

fn signed_24(a: i32) -> i64 {
    i64::from(a << 8 >> 8)
}

pub(super) fn integer(name: &str) -> Option<Meaning> {
    bits(name)
        .map(Meaning::bitwise)
        .or_else(|| shift(name))
        .or_else(|| sum(name).map(Meaning::upward))
        .or_else(|| other(name))
}

/// Each bit of the result comes from one bit of each operand.
fn bits(name: &str) -> Option<Meaning> {
    Some(match name {
        "mov_b16" => formed::<u16, (), u16>(|| Form::Move),
        "mov_b32" | "accvgpr_b32" => formed::<u32, (), u32>(|| Form::Move),
        "mov_b64" => formed::<u64, (), u64>(|| Form::Move),
        "not_b16" => formed::<u16, (), u16>(|| Form::Not),
        "not_b32" => formed::<u32, (), u32>(|| Form::Not),
        "and_b16" => formed::<u16, u16, u16>(|| Form::And),
        "and_b32" => formed::<u32, u32, u32>(|| Form::And),
        "or_b16" => formed::<u16, u16, u16>(|| Form::Or),
        "or_b32" => formed::<u32, u32, u32>(|| Form::Or),
        "xor_b16" => formed::<u16, u16, u16>(|| Form::Xor),
        "xor_b32" => formed::<u32, u32, u32>(|| Form::Xor),
        "xnor_b32" => formed::<u32, u32, u32>(|| Form::Xnor),
        "or3_b32" => map3(|a: u32, b: u32, c: u32| a | b | c),
        "xor3_b32" => map3(|a: u32, b: u32, c: u32| a ^ b ^ c),
        "and_or_b32" => map3(|a: u32, b: u32, c: u32| a & b | c),
        "bfi_b32" => map3(|mask: u32, a: u32, b: u32| mask & a | !mask & b),
        "bfrev_b32" => map1(u32::reverse_bits),
        "cndmask_b16" => formed::<u16, u16, u16>(|| Form::SecondIfFlag),
        "cndmask_b32" => formed::<u32, u32, u32>(|| Form::SecondIfFlag),
        "pack_b32_f16" => map2(|a: u16, b: u16| u32::from(a) | u32::from(b) << 16),
        "cvt_u32_u16" => map1(|a: u16| u32::from(a)),
        "cvt_i32_i16" => map1(|a: i16| i32::from(a)),
        _ => return None,
    })
}

fn shift(name: &str) -> Option<Meaning> {
    let joined = |high: u32, low: u32| u64::from(high) << 32 | u64::from(low);
    Some(match name {
        "lshlrev_b16" => map2(|by: u16, a: u16| a.wrapping_shl(by.into())).shifting_first(),
        "lshrrev_b16" => map2(|by: u16, a: u16| a.wrapping_shr(by.into())).shifting_first(),
        "ashrrev_i16" => map2(|by: u16, a: i16| a.wrapping_shr(by.into())).shifting_first(),
        "lshlrev_b32" => map2(|by: u32, a: u32| a.wrapping_shl(by)).shifting_first(),
        "lshrrev_b32" => map2(|by: u32, a: u32| a.wrapping_shr(by)).shifting_first(),
        "ashrrev_i32" => map2(|by: u32, a: i32| a.wrapping_shr(by)).shifting_first(),
        "lshlrev_b64" => map2(|by: u32, a: u64| a.wrapping_shl(by)).shifting_first(),
        "lshrrev_b64" => map2(|by: u32, a: u64| a.wrapping_shr(by)).shifting_first(),
        "ashrrev_i64" => map2(|by: u32, a: i64| a.wrapping_shr(by)).shifting_first(),
        "lshl_or_b32" => map3(|a: u32, by: u32, c: u32| a.wrapping_shl(by) | c).shifting(),
        "bfe_u32" => {
            map3(|a: u32, start: u32, width: u32| extract!(u32, a, start, width % 32)).steered_by([0, 31, 31])
        }
        "bfe_i32" => {
            map3(|a: i32, start: u32, width: u32| extract!(i32, a, start, width % 32)).steered_by([0, 31, 31])
        }
        "alignbit_b32" => {
            map3(move |a, b, by: u32| (joined(a, b) >> (by % 32)) as u32).steered_by([0, 0, 31])
        }
        "alignbyte_b32" => {
            map3(move |a, b, by: u32| (joined(a, b) >> (by % 4 * 8)) as u32).steered_by([0, 0, 3])
        }
        "perm_b32" => {
            map3(move |a, b, choices: u32| permute(joined(a, b), choices)).steered_by([0, 0, u32::MAX])
        }
        _ => return None,
    })
}

fn permute(bytes: u64, choices: u32) -> u32 {
    u32::from_le_bytes(choices.to_le_bytes().map(|choice| match choice {
        0..8 => (bytes >> (8 * choice)) as u8,
        8..12 => ((bytes >> (16 * (choice - 8) + 8)) as i8 >> 7) as u8,
        12 => 0,
        _ => u8::MAX,
    }))
}

/// No bit of the result depends on a higher bit of an operand.
fn sum(name: &str) -> Option<Meaning> {
    Some(match name {
        "add_nc_u16" | "add_nc_i16" | "add_u16" | "add_i16" => map2(u16::wrapping_add),
        "sub_nc_u16" | "sub_nc_i16" | "sub_u16" | "sub_i16" => map2(u16::wrapping_sub),
        "subrev_nc_u16" => map2(|a: u16, b: u16| b.wrapping_sub(a)),
        "mul_lo_u16" => map2(u16::wrapping_mul),
        "mad_u16" | "mad_i16" | "mad_legacy_u16" | "mad_legacy_i16" => {
            map3(|a: u16, b: u16, c: u16| a.wrapping_mul(b).wrapping_add(c))
        }
        "add_nc_u32" | "add_nc_i32" => map2(u32::wrapping_add),
        "sub_nc_u32" | "sub_nc_i32" => map2(u32::wrapping_sub),
        "subrev_nc_u32" => map2(|a: u32, b: u32| b.wrapping_sub(a)),
        "add_co_u32" => flagging(u32::overflowing_add),
        "sub_co_u32" => flagging(u32::overflowing_sub),
        "subrev_co_u32" => flagging(|a: u32, b: u32| b.overflowing_sub(a)),
        "add_co_ci_u32" => flagged(|a: u32, b: u32, (), carry| a.carrying_add(b, carry)),
        "sub_co_ci_u32" => flagged(|a: u32, b: u32, (), borrow| a.borrowing_sub(b, borrow)),
        "subrev_co_ci_u32" => flagged(|a: u32, b: u32, (), borrow| b.borrowing_sub(a, borrow)),
        "add3_u32" => map3(|a: u32, b: u32, c: u32| a.wrapping_add(b).wrapping_add(c)),
        "xad_u32" => map3(|a: u32, b: u32, c: u32| (a ^ b).wrapping_add(c)),
        "lshl_add_u32" => {
            map3(|a: u32, by: u32, c: u32| a.wrapping_shl(by).wrapping_add(c)).steered_by([0, 31, 0])
        }
        "lshl_add_u64" => {
            map3(|a: u64, by: u32, c: u64| (a << (by % 8)).wrapping_add(c)).steered_by([0, 7, 0])
        }
        "add_nc_u64" => map2(u64::wrapping_add),
        "sub_nc_u64" => map2(u64::wrapping_sub),
        "mul_u64" => map2(u64::wrapping_mul),
        "add_lshl_u32" => {
            map3(|a: u32, b: u32, by: u32| a.wrapping_add(b).wrapping_shl(by)).steered_by([0, 0, 31])
        }
        "mul_lo_u32" => map2(u32::wrapping_mul),
        "mul_u32_u24" => map2(|a, b| (low_24(a) * low_24(b)) as u32),
        "mul_i32_i24" => map2(|a, b| (signed_24(a) * signed_24(b)) as u32),
        "mad_u32_u24" => map3(|a, b, c: u32| c.wrapping_add((low_24(a) * low_24(b)) as u32)),
        "mad_i32_i24" => map3(|a, b, c: u32| c.wrapping_add((signed_24(a) * signed_24(b)) as u32)),
        "mad_u32_u16" => map3(|a: u16, b: u16, c: u32| c.wrapping_add(u32::from(a) * u32::from(b))),
        "mad_i32_i16" => map3(|a: i16, b: i16, c: i32| c.wrapping_add(i32::from(a) * i32::from(b))),
        "mad_u64_u32" => flagged(|a: u32, b: u32, c: u64, _| c.overflowing_add(u64::from(a) * u64::from(b)))
            .without_flag_in(),
        "mad_i64_i32" => flagged(|a: i32, b: i32, c: i64, _| {
            let sum = i128::from(c) + i128::from(a) * i128::from(b);
            (sum as i64, sum < 0)
        })
        .without_flag_in(),
        _ => return None,
    })
}

fn other(name: &str) -> Option<Meaning> {
    let bytes = |a: u32, b: u32| a.to_le_bytes().into_iter().zip(b.to_le_bytes());
    let distance = move |a, b| bytes(a, b).map(|(a, b)| u32::from(a.abs_diff(b))).sum::<u32>();
    let packed = |low: u16, high: u16| u32::from(low) | u32::from(high) << 16;
    Some(match name {
        "mul_hi_u32" => map2(|a: u32, b: u32| ((u64::from(a) * u64::from(b)) >> 32) as u32),
        "mul_hi_i32" => map2(|a: i32, b: i32| ((i64::from(a) * i64::from(b)) >> 32) as u32),
        "mul_hi_u32_u24" => map2(|a, b| ((low_24(a) * low_24(b)) >> 32) as u32),
        "mul_hi_i32_i24" => map2(|a, b| ((signed_24(a) * signed_24(b)) >> 32) as u32),
        "bcnt_u32_b32" => map2(|a: u32, b: u32| b.wrapping_add(a.count_ones())),
        "bfm_b32" => map2(|width: u32, start: u32| (1_u32.wrapping_shl(width) - 1).wrapping_shl(start)),
        "clz_i32_u32" => map1(|a: u32| found(a.leading_zeros(), 32)),
        "ctz_i32_b32" => map1(|a: u32| found(a.trailing_zeros(), 32)),
        "cls_i32" => map1(|a: i32| found((a ^ a >> 31).leading_zeros(), 32)),
        "sad_u8" => map3(move |a, b, c: u32| c.wrapping_add(distance(a, b))),
        "sad_hi_u8" => map3(move |a, b, c: u32| c.wrapping_add(distance(a, b) << 16)),
        "sad_u16" => map3(|a: u32, b: u32, c: u32| {
            c.wrapping_add((a & 0xffff).abs_diff(b & 0xffff) + (a >> 16).abs_diff(b >> 16))
        }),
        "sad_u32" => map3(|a: u32, b: u32, c: u32| c.wrapping_add(a.abs_diff(b))),
        "dot4_u32_u8" | "dot8_u32_u4" => dot_product(name.ends_with('8'), [false; 2]),
        "dot4_i32_i8" | "dot4c_i32_i8" | "dot8_i32_i4" | "dot8c_i32_i4" => {
            dot_product(name.ends_with('8'), [true; 2])
        }
        "lerp_u8" => map3(|a: u32, b: u32, c: u32| {
            let mean = |at: usize| {
                ([a, b, c & 0x0101_0101].iter().map(|it| it >> (8 * at) & 0xff).sum::<u32>() / 2) as u8
            };
            u32::from_le_bytes(std::array::from_fn(mean))
        }),
        "ashr_pk_i8_i32" => shifted_bytes(-128, 127),
        "ashr_pk_u8_i32" => shifted_bytes(0, 255),
        "cvt_pk_u16_u32" => map2(move |a: u32, b: u32| packed(a.min(0xffff) as u16, b.min(0xffff) as u16)),
        "cvt_pk_i16_i32" => map2(move |a: i32, b: i32| {
            packed(a.clamp(-0x8000, 0x7fff) as u16, b.clamp(-0x8000, 0x7fff) as u16)
        }),
        "sat_pk_u8_i16" => {
            map1(|a: u32| (a as i16).clamp(0, 255) as u16 | (((a >> 16) as i16).clamp(0, 255) as u16) << 8)
        }
        _ => match name.split_once('_')? {
            (stem, "u16") => return extreme::<u16>(stem),
            (stem, "i16") => return extreme::<i16>(stem),
            (stem, "u32") => return extreme::<u32>(stem),
            (stem, "i32") => return extreme::<i32>(stem),
            _ => return None,
        },
    })
}

fn shifted_bytes(least: i32, most: i32) -> Meaning {
    map3(move |a: i32, b: i32, by: u32| {
        u16::from_le_bytes([a, b].map(|it| it.wrapping_shr(by).clamp(least, most) as u8))
    })
}

/// Of bytes or else of nibbles, which are signed or not in each factor.
pub(in crate::exec) fn dot_product(of_bytes: bool, signed: [bool; 2]) -> Meaning {
    let width = if of_bytes { 8 } else { 4 };
    let part = move |word: u32, start: u32, is_signed| {
        if is_signed {
            extract!(i32, word as i32, start, width)
        } else {
            extract!(u32, word, start, width) as i32
        }
    };
    map3(move |a, b, c: i32| {
        (0..32)
            .step_by(width as usize)
            .fold(c, |sum, at| sum.wrapping_add(part(a, at, signed[0]) * part(b, at, signed[1])))
    })
}

/// Bit `4a + 2b + c` of the table is the result for those bits of the sources.
pub(in crate::exec) fn of_truth_table(table: u8, is_short: bool) -> Meaning {
    let apply = move |a: u32, b: u32, c: u32| {
        let literal = |source: u32, row: u8, bit: u8| if row & bit == 0 { !source } else { source };
        let rows = (0..8).filter(|row| table >> row & 1 == 1);
        rows.fold(0, |all, row| all | literal(a, row, 4) & literal(b, row, 2) & literal(c, row, 1))
    };
    if is_short {
        map3(move |a: u16, b: u16, c: u16| apply(a.into(), b.into(), c.into()) as u16)
    } else {
        map3(apply)
    }
    .bitwise()
}

pub(super) fn extreme<T: Operand + Ord>(stem: &str) -> Option<Meaning> {
    Some(match stem {
        "min" => map2(T::min),
        "max" => map2(T::max),
        "min3" => map3(|a: T, b, c| a.min(b).min(c)),
        "max3" => map3(|a: T, b, c| a.max(b).max(c)),
        "minmax" => map3(|a: T, b, c| a.min(b).max(c)),
        "maxmin" => map3(|a: T, b, c| a.max(b).min(c)),
        "med3" => map3(|a: T, b, c| a.min(b).max(a.max(b).min(c))),
        _ => return None,
    })
}

/// What an integer operation does with `clamp` set.
pub(in crate::exec) fn saturating(name: &str) -> Option<Meaning> {
    Some(match name {
        "add_nc_u16" | "add_u16" => map2(u16::saturating_add),
        "add_nc_i16" | "add_i16" => map2(i16::saturating_add),
        "sub_nc_u16" | "sub_u16" => map2(u16::saturating_sub),
        "sub_nc_i16" | "sub_i16" => map2(i16::saturating_sub),
        "add_nc_u32" => map2(u32::saturating_add),
        "add_nc_i32" => map2(i32::saturating_add),
        "sub_nc_u32" => map2(u32::saturating_sub),
        "sub_nc_i32" => map2(i32::saturating_sub),
        "subrev_nc_u32" => map2(|a: u32, b: u32| b.saturating_sub(a)),
        "add_co_u32" => flagging(|a: u32, b: u32| (a.saturating_add(b), a.checked_add(b).is_none())),
        "sub_co_u32" => flagging(|a: u32, b: u32| (a.saturating_sub(b), a < b)),
        "subrev_nc_u16" => map2(|a: u16, b: u16| b.saturating_sub(a)),
        _ => return None,
    })
}
