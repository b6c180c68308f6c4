//! The float algorithms that take more than a line. They follow the pseudocode of AMD's ISA guides, and to
//! a solver each is an uninterpreted function.

use half::f16;
use wavecheck_core::float::Float;

/// The fraction of 2 / π, 64 bits at a time.
const TWO_OVER_PI: [u64; 19] = [
    0xa2f9_836e_4e44_1529,
    0xfc27_57d1_f534_ddc0,
    0xdb62_9599_3c43_9041,
    0xfe51_63ab_debb_c561,
    0xb724_6e3a_424d_d2e0,
    0x0649_2eea_09d1_921c,
    0xfe1d_eb1c_b129_a73e,
    0xe882_35f5_2ebb_4484,
    0xe99c_7026_b45f_7e41,
    0x3991_d639_8353_39f4,
    0x9c84_5f8b_bdf9_283b,
    0x1ff8_97ff_de05_980f,
    0xef2f_118b_5a0a_6d1f,
    0x6d36_7ecf_27cb_09b7,
    0x4f46_3f66_9e5f_ea2d,
    0x7527_bac7_ebe5_f17b,
    0x3d07_39f7_8a52_92ea,
    0x6bfb_5fb1_1f8d_5d08,
    0x5603_3046_fc7b_6bab,
];

/// The `segment`th 53 bits of 2 / π among those that matter when `x` is multiplied by it.
pub(super) fn segment_of_two_over_pi(x: f64, segment: u32) -> f64 {
    let skipped = (segment % 32) as i32 * 53 + (x.exponent() - 1077).max(0);
    // The hardware has 1,201 bits.
    let bit = |at: i32| if at < 1201 { TWO_OVER_PI[at as usize / 64] >> (63 - at % 64) & 1 } else { 0 };
    let bits = (skipped..skipped + 53).fold(0, |bits, at| bits << 1 | bit(at));
    libm::ldexp(bits as f64, -53 - skipped + if x.exponent() >= 1968 { 128 } else { 0 })
}

pub(super) fn fract<F: Float>(x: F) -> F {
    let (rounded, one) = (F::narrow(x.wide() - x.wide().floor()), F::narrow(1.0));
    if rounded == one { F::decode(one.encode() - 1) } else { rounded }
}

pub(super) fn ldexp<F: Float>(x: F, exponent: i32) -> F {
    F::narrow(libm::ldexp(x.wide(), exponent))
}

/// The mantissa and the exponent. An infinity and a NaN have the exponent 0.
pub(super) fn frexp(x: f64) -> (f64, i32) {
    if x.is_finite() { libm::frexp(x) } else { (x, 0) }
}

/// The sine of so many whole turns.
pub(super) fn sin_of_turns(turns: f64) -> f64 {
    let near = turns - turns.round();
    let near = if near.abs() > 0.25 { 0.5_f64.copysign(near) - near } else { near };
    if turns == 0.0 { turns } else { libm::sin(near * std::f64::consts::TAU) }
}

pub(super) fn cos_of_turns(turns: f64) -> f64 {
    sin_of_turns(0.25 - (turns - turns.round()).abs())
}

/// The power of two by which the steps of a division are scaled.
fn division_scale<F: Float>() -> i32 {
    if F::WIDTH == 32 { 64 } else { 128 }
}

/// Scales `x`, which is one of the other two, so that no step of the division meets a denormal. The
/// flag says that the quotient must be scaled back.
pub(super) fn div_scale<F: Float>([x, denominator, numerator]: [F; 3]) -> (F, bool) {
    let (scale, is_single) = (division_scale::<F>(), F::WIDTH == 32);
    let scaled_if = |which: F, by: i32| if x == which { ldexp(x, by) } else { x };
    let is_tiny = |quotient: f64| denominator.wide().is_finite() && F::narrow(quotient).exponent() == 0;
    let has_tiny_reciprocal = is_tiny(1.0 / denominator.wide());
    let has_tiny_quotient = is_tiny(numerator.wide() / denominator.wide());
    if numerator.wide() == 0.0 || denominator.wide() == 0.0 {
        (F::narrow(f64::NAN), false)
    } else if numerator.exponent() - denominator.exponent() >= if is_single { 96 } else { 768 } {
        (scaled_if(denominator, scale), true)
    } else if denominator.exponent() == 0 {
        (ldexp(x, scale), false)
    } else if has_tiny_reciprocal && has_tiny_quotient {
        (scaled_if(denominator, -scale), true)
    } else if has_tiny_reciprocal {
        (ldexp(x, -scale), false)
    } else if has_tiny_quotient {
        (scaled_if(numerator, scale), true)
    } else if numerator.exponent() <= if is_single { 23 } else { 53 } {
        (ldexp(x, scale), false)
    } else {
        (x, false)
    }
}

/// The last step of a division, which undoes [`div_scale`] before it rounds.
pub(super) fn div_fmas<F: Float>([a, b, quotient]: [F; 3], is_scaled: bool) -> F {
    let sum = F::fma(a, b, quotient);
    if !is_scaled {
        return sum;
    }
    let scale = division_scale::<F>() * if quotient.exponent() > F::TOP_EXPONENT / 2 { 1 } else { -1 };
    let result = ldexp(sum, scale);
    // Rounding twice goes wrong only where the first lands halfway between two denormals.
    let lost = sum.wide() - libm::ldexp(result.wide(), -scale);
    let other = ldexp(F::narrow(sum.wide() + lost), scale);
    let is_halfway = lost != 0.0 && libm::ldexp(other.wide(), -scale) == sum.wide() + lost;
    let error = a.wide().mul_add(b.wide(), quotient.wide() - sum.wide());
    if is_halfway && error != 0.0 && (error < 0.0) == (lost < 0.0) { other } else { result }
}

/// Gives a quotient its sign, and puts the special cases right.
pub(super) fn div_fixup<F: Float>([quotient, denominator, numerator]: [F; 3]) -> F {
    let ieee = numerator.wide() / denominator.wide();
    let is_ordinary = |x: F| x.wide().is_finite() && x.wide() != 0.0;
    let underflows =
        numerator.exponent() - denominator.exponent() < -(F::TOP_EXPONENT / 2 + F::FRACTION_BITS as i32);
    F::narrow(match quotient.wide() {
        _ if !is_ordinary(numerator) || !is_ordinary(denominator) => ieee,
        _ if underflows => 0.0_f64.copysign(ieee),
        quotient if !quotient.is_finite() => f64::INFINITY.copysign(ieee),
        quotient => quotient.copysign(ieee),
    })
}

/// Rounds toward zero.
pub(super) fn truncate_to_half([x]: [f32; 1]) -> f16 {
    let nearest = f16::narrow(x.into());
    if nearest.wide().abs() > x.wide().abs() { f16::from_bits(nearest.to_bits() - 1) } else { nearest }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The sequence that LLVM emits for `n / d`.
    fn divide<F: Float>(n: F, d: F) -> F {
        let ((den, _), (num, is_scaled)) = (div_scale([d, d, n]), div_scale([n, d, n]));
        let (minus_den, one) = (F::narrow(-den.wide()), F::narrow(1.0));
        let refine = |r: F| F::fma(F::fma(minus_den, r, one), r, r);
        let r = refine(refine(F::narrow(den.wide().recip())));
        let q = F::narrow(num.wide() * r.wide());
        let q = F::fma(F::fma(minus_den, q, num), r, q);
        div_fixup([div_fmas([F::fma(minus_den, q, num), r, q], is_scaled), d, n])
    }

    #[test]
    fn the_division_helpers_round_correctly() {
        let noise = |index| u64::from(wavecheck_core::seeded::Palette::Noise.word(1, index));
        for index in (0..200_000).step_by(4) {
            let (n, d) = (f32::decode(noise(index)), f32::decode(noise(index + 1)));
            assert_eq!(divide(n, d).encode(), (n / d).encode(), "{n:e} / {d:e}");
            let [n, d] = [index, index + 2].map(|at| f64::decode(noise(at) << 32 | noise(at + 1)));
            assert_eq!(divide(n, d).encode(), (n / d).encode(), "{n:e} / {d:e}");
        }
    }
}
