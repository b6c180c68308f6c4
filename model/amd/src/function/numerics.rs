//! The float algorithms that take more than a line. They follow the pseudocode of AMD's ISA guides, but for
//! what docs/errata.md lists. To a solver each is an uninterpreted function.

use half::f16;
use wavecheck_core::float::Float;

use super::Kind;
use super::rounding::Rounding;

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
    // The pseudocode has 1,201 bits.
    let bit = |at: i32| if at < 1201 { TWO_OVER_PI[at as usize / 64] >> (63 - at % 64) & 1 } else { 0 };
    let bits = (skipped..skipped + 53).fold(0, |bits, at| bits << 1 | bit(at));
    let scale = -53 - skipped + if x.exponent() >= 1968 { 128 } else { 0 };
    f64::from_bits(Rounding::TOWARD_ZERO.fma(Kind { width: 64, float: true }, [bits as f64, 1.0, 0.0], scale))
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
fn division_scale(width: u32) -> i32 {
    if width == 32 { 64 } else { 128 }
}

/// Scales `x`, which is one of the other two, so that no step of the division meets a denormal. The
/// flag says that the quotient must be scaled back. The hardware looks only at exponents.
pub(super) fn div_scale<F: Float>([x, denominator, numerator]: [F; 3]) -> (F, bool) {
    let (scale, is_single) = (division_scale(F::WIDTH), F::WIDTH == 32);
    let (far, small) = if is_single { (96, 24) } else { (768, 53) };
    let apart = numerator.exponent() - denominator.exponent();
    let has_tiny_reciprocal = denominator.exponent() >= F::TOP_EXPONENT - 2;
    let ([of_denominator, of_numerator], flag) = match apart {
        _ if apart >= far => ([scale, 0], true),
        _ if denominator.exponent() == 0 => ([scale; 2], false),
        _ if apart <= -far && has_tiny_reciprocal => ([-scale, 0], true),
        _ if apart <= -far => ([0, scale], true),
        _ if has_tiny_reciprocal => ([-scale; 2], false),
        _ if numerator.exponent() <= small => ([scale; 2], false),
        _ => ([0; 2], false),
    };
    let scaled = ldexp(x, if x == denominator { of_denominator } else { of_numerator });
    (if numerator.wide() == 0.0 || denominator.wide() == 0.0 { F::narrow(f64::NAN) } else { scaled }, flag)
}

/// The power of two that undoes [`div_scale`].
pub(super) fn scale_of_quotient(width: u32, quotient: f64) -> i32 {
    division_scale(width) * if quotient.abs() < 2.0 { -1 } else { 1 }
}

/// The last step of a division, which scales before it rounds.
pub(super) fn div_fmas<F: Float>([a, b, quotient]: [F; 3], is_scaled: bool) -> F {
    if !is_scaled {
        return F::fma(a, b, quotient);
    }
    let (kind, scale) = (Kind { width: F::WIDTH, float: true }, scale_of_quotient(F::WIDTH, quotient.wide()));
    F::decode(Rounding::NEAREST.fma(kind, [a, b, quotient].map(F::wide), scale))
}

/// Whether the exponents alone show that a quotient rounds to zero. For `f16` the hardware does not look.
pub(super) fn underflows(kind: Kind, denominator: f64, numerator: f64) -> bool {
    let (exponent, least): (fn(f64) -> i32, _) = match kind.width {
        16 => return false,
        32 => (|x| (x as f32).exponent(), -150),
        _ => (f64::exponent, -1075),
    };
    exponent(numerator) - exponent(denominator) < least
}

/// Gives a quotient its sign, and puts the special cases right.
pub(super) fn div_fixup<F: Float>([quotient, denominator, numerator]: [F; 3]) -> F {
    let (kind, ieee) = (Kind { width: F::WIDTH, float: true }, numerator.wide() / denominator.wide());
    let is_ordinary = |x: F| x.wide().is_finite() && x.wide() != 0.0;
    F::narrow(match quotient.wide() {
        _ if !is_ordinary(numerator) || !is_ordinary(denominator) => ieee,
        _ if underflows(kind, denominator.wide(), numerator.wide()) => 0.0_f64.copysign(ieee),
        quotient if !quotient.is_finite() => f64::INFINITY.copysign(ieee),
        quotient => quotient.copysign(ieee),
    })
}

/// The longest component of a vector, or the last of several. A denormal counts as zero.
pub(super) fn major_axis(vector: [f32; 3]) -> usize {
    let [x, y, z] = vector.map(|it| if it.is_subnormal() { 0.0 } else { it.abs() });
    if z >= x && z >= y { 2 } else { usize::from(y >= x) }
}

/// The face of a cube that a vector points to, the two coordinates on that face, and twice the major axis.
pub(super) fn cube(vector @ [x, y, z]: [f32; 3]) -> [f32; 4] {
    let axis = major_axis(vector);
    let face = 2 * axis + usize::from(vector[axis] <= -f32::MIN_POSITIVE);
    let [s, t] = [[-z, -y], [z, -y], [x, z], [x, -z], [x, -y], [-x, -y]][face];
    [face as f32, s, t, 2.0 * vector[axis]]
}

/// Whether `v_mullit_f32` multiplies.
pub(super) fn is_lit([_, factor, light]: [f64; 3]) -> bool {
    factor > f32::MIN.into() && light > 0.0
}

pub(super) fn mul_lit(sources @ [a, b, _]: [f32; 3]) -> f32 {
    match is_lit(sources.map(f64::from)) {
        false => f32::MIN,
        true if a == 0.0 || b == 0.0 => 0.0,
        true => a * b,
    }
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
