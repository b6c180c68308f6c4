//! Atomic operations: from the value in memory and the data to the new value in memory.

use half::f16;

use super::integers::extreme;
use crate::exec::float::round_to_half;
use crate::exec::lanewise::{Meaning, Operand, map2, map3};

macro_rules! unsigned {
    ($ty:ty, $stem:expr) => {
        match $stem {
            "swap" | "storexchg" => map2(|_: $ty, new: $ty| new).bitwise(),
            "cmpswap" | "cmpstore" => {
                map3(|old: $ty, new: $ty, expected: $ty| if old == expected { new } else { old })
            }
            "cmpst" => map3(|old: $ty, expected: $ty, new: $ty| if old == expected { new } else { old }),
            "cond_sub" => map2(|old: $ty, data: $ty| old.checked_sub(data).unwrap_or(old)),
            "add" => map2(<$ty>::wrapping_add),
            "sub" => map2(<$ty>::wrapping_sub),
            "rsub" => map2(|old: $ty, data: $ty| data.wrapping_sub(old)),
            "csub" | "sub_clamp" => map2(<$ty>::saturating_sub),
            "and" => map2(|old: $ty, data: $ty| old & data).bitwise(),
            "or" => map2(|old: $ty, data: $ty| old | data).bitwise(),
            "xor" => map2(|old: $ty, data: $ty| old ^ data).bitwise(),
            "mskor" => map3(|old: $ty, cleared: $ty, set: $ty| old & !cleared | set).bitwise(),
            "inc" => map2(|old: $ty, limit: $ty| if old >= limit { 0 } else { old + 1 }),
            "dec" => map2(|old: $ty, limit: $ty| if old == 0 || old > limit { limit } else { old - 1 }),
            stem => return extreme::<$ty>(stem),
        }
    };
}

/// By the operation's stem and type, such as `add` and `u32`.
pub(in crate::exec) fn atomic(stem: &str, ty: &str) -> Option<Meaning> {
    Some(match ty {
        "b32" | "u32" => unsigned!(u32, stem),
        "b64" | "u64" => unsigned!(u64, stem),
        "i32" => return extreme::<i32>(stem),
        "i64" => return extreme::<i64>(stem),
        "f32" | "f64" if matches!(stem, "add" | "min" | "max" | "min_num" | "max_num") => {
            return super::vector(&format!("{stem}_{ty}"));
        }
        "f16" if stem == "pk_add" => map2(|old: u32, data: u32| {
            let sum = |shift: u32| {
                [old, data].iter().map(|it| f64::from(f16::from_bits((it >> shift) as u16))).sum()
            };
            (round_to_half(sum(0)).encode() | round_to_half(sum(16)).encode() << 16) as u32
        }),
        _ => return None,
    })
}
