//! Vector operations on floats.

use half::{bf16, f16};

use crate::exec::float::{self, Float, approximated, round_to_half};
use crate::exec::lanewise::{Meaning, Operand, flagged, map1, map2, map3};

pub(super) fn float(name: &str) -> Option<Meaning> {
    conversion(name).or_else(|| match name.rsplit_once('_')? {
        (stem, "f16") => arithmetic::<f16>(stem),
        (stem, "f32") => arithmetic::<f32>(stem),
        (stem, "f64") => arithmetic::<f64>(stem),
        _ => None,
    })
}

/// An `f64` has over twice the bits of the shorter formats, so one operation in it and then one
/// rounding give the correctly rounded result.
fn arithmetic<F: Float>(stem: &str) -> Option<Meaning> {
    fn unary<F: Float>(f: impl Fn(f64) -> f64 + Send + Sync + 'static) -> Meaning {
        map1(move |a: F| F::narrow(f(a.wide())))
    }
    fn binary<F: Float>(f: impl Fn(f64, f64) -> f64 + Send + Sync + 'static) -> Meaning {
        map2(move |a: F, b: F| F::narrow(f(a.wide(), b.wide())))
    }
    let inexact = |f: fn(f64) -> f64| map1(move |a: F| approximated(a, f));
    let has_zero = |a: F, b: F| a.wide() == 0.0 || b.wide() == 0.0;
    Some(match stem {
        "add" => binary::<F>(|a, b| a + b),
        "sub" => binary::<F>(|a, b| a - b),
        "subrev" => binary::<F>(|a, b| b - a),
        "mul" => binary::<F>(|a, b| a * b),
        "mul_dx9_zero" => binary::<F>(|a, b| if a == 0.0 || b == 0.0 { 0.0 } else { a * b }),
        "fma" | "fmac" | "fmaak" | "fmamk" => map3(F::fma),
        "fma_dx9_zero" | "fmac_dx9_zero" => {
            map3(move |a, b, c: F| if has_zero(a, b) { c } else { F::fma(a, b, c) })
        }
        "fma_legacy" => map3(F::fma),
        "mad" | "mac" | "madak" | "madmk" | "mad_legacy" => map3(float::unfused::<F>),
        "mad_dx9_zero" | "mac_dx9_zero" => {
            map3(move |a, b, c: F| if has_zero(a, b) { c } else { float::unfused(a, b, c) })
        }
        "min_num" | "max_num" | "minimum" | "maximum" => map2(float::extreme::<F>(stem)),
        "min3_num" | "max3_num" | "minimum3" | "maximum3" => {
            let extreme = float::extreme::<F>(&stem.replace('3', ""));
            map3(move |a, b, c| extreme(extreme(a, b), c))
        }
        "minmax_num" | "maxmin_num" | "minimummaximum" | "maximumminimum" => {
            let mut both =
                if stem.ends_with("_num") { ["min_num", "max_num"] } else { ["minimum", "maximum"] };
            both.rotate_left(usize::from(stem.starts_with("max")));
            let [first, second] = both.map(float::extreme::<F>);
            map3(move |a, b, c| second(first(a, b), c))
        }
        "min" => map2(float::min::<F>),
        "max" => map2(float::max::<F>),
        "min3" => map3(|a: F, b, c| float::min(float::min(a, b), c)),
        "max3" => map3(|a: F, b, c| float::max(float::max(a, b), c)),
        "minmax" => map3(|a: F, b, c| float::max(float::min(a, b), c)),
        "maxmin" => map3(|a: F, b, c| float::min(float::max(a, b), c)),
        "med3" | "med3_num" => map3(float::median::<F>),
        "floor" => unary::<F>(f64::floor),
        "ceil" => unary::<F>(f64::ceil),
        "trunc" => unary::<F>(f64::trunc),
        "rndne" => unary::<F>(f64::round_ties_even),
        "fract" => map1(float::fract::<F>),
        "ldexp" if F::KIND.width == 16 => map2(|a: F, exponent: i16| float::ldexp(a, exponent.into())),
        "ldexp" => map2(float::ldexp::<F>),
        "frexp_mant" => map1(|a: F| float::frexp(a).0),
        "frexp_exp_i16" => map1(|a: F| float::frexp(a).1 as i16),
        "frexp_exp_i32" => map1(|a: F| float::frexp(a).1),
        "rcp" | "rcp_iflag" => inexact(f64::recip),
        "rsq" => inexact(|a| a.sqrt().recip()),
        "sqrt" => inexact(f64::sqrt),
        "exp" | "exp_legacy" => inexact(libm::exp2),
        "log" | "log_legacy" => inexact(libm::log2),
        "sin" => unary::<F>(float::sin_of_turns),
        "cos" => unary::<F>(|turns| float::sin_of_turns(0.25 - (turns - turns.round()).abs())),
        "div_scale" => flagged(|a: F, b, c, _| float::div_scale(a, b, c)).without_flag_in(),
        "div_fmas" => {
            flagged(|a: F, b, c, scaled| (float::div_fmas(a, b, c, scaled), false)).without_flag_out()
        }
        "div_fixup" | "div_fixup_legacy" => map3(float::div_fixup::<F>),
        _ => return None,
    })
}

/// To an integer they round toward zero, saturate, and give 0 for a NaN, as Rust's casts do.
fn conversion(name: &str) -> Option<Meaning> {
    let byte = |index: usize| {
        map1(move |a: u32| f32::from(a.to_le_bytes()[index])).steered_by([0xff << (8 * index), 0, 0])
    };
    let fused = |a: f32, b: f32, c: f32| float::sum_to_odd(a.wide() * b.wide(), c.wide());
    let halves = |pair: u32| [pair, pair >> 16].map(|half| f16::decode(half.into()).wide());
    Some(match name {
        "cvt_f32_i32" => map1(|a: i32| a as f32),
        "cvt_f32_u32" => map1(|a: u32| a as f32),
        "cvt_f64_i32" => map1(|a: i32| f64::from(a)),
        "cvt_f64_u32" => map1(|a: u32| f64::from(a)),
        "cvt_f16_i16" => map1(|a: i16| round_to_half(a.into())),
        "cvt_f16_u16" => map1(|a: u16| round_to_half(a.into())),
        "cvt_i32_f32" => map1(|a: f32| a as i32),
        "cvt_u32_f32" => map1(|a: f32| a as u32),
        "cvt_i32_f64" => map1(|a: f64| a as i32),
        "cvt_u32_f64" => map1(|a: f64| a as u32),
        "cvt_i16_f16" => map1(|a: f16| a.wide() as i16),
        "cvt_u16_f16" => map1(|a: f16| a.wide() as u16),
        "cvt_floor_i32_f32" => map1(|a: f32| a.floor() as i32),
        "cvt_nearest_i32_f32" => map1(|a: f32| (a.wide() + 0.5).floor() as i32),
        "cvt_f32_f16" => map1(|a: f16| a.wide() as f32),
        "cvt_f16_f32" => map1(|a: f32| round_to_half(a.into())),
        "cvt_f32_f64" => map1(|a: f64| a as f32),
        "cvt_f64_f32" => map1(|a: f32| f64::from(a)),
        "cvt_f32_ubyte0" => byte(0),
        "cvt_f32_ubyte1" => byte(1),
        "cvt_f32_ubyte2" => byte(2),
        "cvt_f32_ubyte3" => byte(3),
        "cvt_pk_rtz_f16_f32" => map2(|a, b| {
            (float::truncate_to_half(a).encode() | float::truncate_to_half(b).encode() << 16) as u32
        }),
        "cvt_pk_f16_f32" => map2(|a: f32, b: f32| {
            (round_to_half(a.into()).encode() | round_to_half(b.into()).encode() << 16) as u32
        }),
        "cvt_pk_bf16_f32" => map2(|a: f32, b: f32| {
            let [low, high] = [a, b].map(|it| u32::from(bf16::from_f32(f32::decode(it.encode())).to_bits()));
            low | high << 16
        }),
        "cvt_f32_bf16" => map1(|a: u16| u32::from(a) << 16).bitwise(),
        "cvt_off_f32_i4" => map1(|a: i32| (a << 28 >> 28) as f32 / 16.0),
        "trig_preop_f64" => map2(float::segment_of_two_over_pi),
        "mad_mix_f32" => map3(float::unfused::<f32>),
        "mad_mixlo_f16" | "mad_mixhi_f16" => {
            map3(|a: f32, b, c| round_to_half(float::unfused(a, b, c).into()))
        }
        "fma_mix_f32" => map3(f32::fma),
        "fma_mixlo_f16" | "fma_mixhi_f16" => map3(move |a, b, c| round_to_half(fused(a, b, c))),
        "dot2_f32_bf16" | "dot2acc_f32_bf16" => map3(|a: u32, b: u32, c: f32| {
            let [a, b] =
                [a, b].map(|pair| [pair << 16, pair & !0xffff].map(|bits| f32::from_bits(bits).wide()));
            (a[0] * b[0] + a[1] * b[1] + c.wide()) as f32
        }),
        "dot2_f32_f16" | "dot2acc_f32_f16" => map3(move |a, b, c: f32| {
            let ([a_low, a_high], [b_low, b_high]) = (halves(a), halves(b));
            (a_low * b_low + a_high * b_high + c.wide()) as f32
        }),
        _ => return None,
    })
}
