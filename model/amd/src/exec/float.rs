//! Floating-point operations that take more than a line. They follow the pseudocode of AMD's manuals.

use half::f16;
pub(super) use wavecheck_core::float::round_to_half;

use super::lanewise::Operand;

/// A format whose values an `f64` holds exactly.
pub(super) trait Float: Operand + PartialOrd {
    const FRACTION_BITS: u32;
    fn wide(self) -> f64;
    /// Rounds to nearest.
    fn narrow(wide: f64) -> Self;
    /// With the payload of a NaN, which [`Operand::encode`] drops.
    fn raw(self) -> u64;
    /// `a * b + c`, rounded once.
    fn fma(a: Self, b: Self, c: Self) -> Self;

    /// The exponent field.
    fn exponent(self) -> i32 {
        (self.raw() >> Self::FRACTION_BITS) as i32 & Self::top_exponent()
    }

    fn top_exponent() -> i32 {
        (1 << (Self::KIND.width - 1 - Self::FRACTION_BITS)) - 1
    }

    fn is_denormal(self) -> bool {
        self.exponent() == 0 && self.wide() != 0.0
    }

    fn is_signalling(self) -> bool {
        self.wide().is_nan() && self.raw() >> (Self::FRACTION_BITS - 1) & 1 == 0
    }
}

impl Float for f16 {
    const FRACTION_BITS: u32 = 10;
    fn wide(self) -> f64 {
        self.to_f64_const()
    }
    fn narrow(wide: f64) -> f16 {
        round_to_half(wide)
    }
    fn raw(self) -> u64 {
        self.to_bits().into()
    }
    fn fma(a: f16, b: f16, c: f16) -> f16 {
        round_to_half(sum_to_odd(a.wide() * b.wide(), c.wide()))
    }
}

impl Float for f32 {
    const FRACTION_BITS: u32 = 23;
    #[inline]
    fn wide(self) -> f64 {
        self.into()
    }
    #[inline]
    fn narrow(wide: f64) -> f32 {
        wide as f32
    }
    fn raw(self) -> u64 {
        self.to_bits().into()
    }
    #[inline]
    fn fma(a: f32, b: f32, c: f32) -> f32 {
        sum_to_odd(a.wide() * b.wide(), c.wide()) as f32
    }
}

impl Float for f64 {
    const FRACTION_BITS: u32 = 52;
    fn wide(self) -> f64 {
        self
    }
    fn narrow(wide: f64) -> f64 {
        wide
    }
    fn raw(self) -> u64 {
        self.to_bits()
    }
    fn fma(a: f64, b: f64, c: f64) -> f64 {
        a.mul_add(b, c)
    }
}

/// A sum that can be rounded again to a much shorter format.
#[inline]
pub(super) fn sum_to_odd(a: f64, b: f64) -> f64 {
    wavecheck_core::float::sum(a, b).to_odd()
}

/// A quiet NaN loses to a number, and -0 is less than 0.
pub(super) fn min<F: Float>(a: F, b: F) -> F {
    pick(a, b, a < b || a == b && a.wide().is_sign_negative())
}

pub(super) fn max<F: Float>(a: F, b: F) -> F {
    pick(a, b, a > b || a == b && a.wide().is_sign_positive())
}

fn pick<F: Float>(a: F, b: F, a_wins: bool) -> F {
    if a.is_signalling() || !b.is_signalling() && (a_wins || b.wide().is_nan()) { a } else { b }
}

/// `min_num` and `max_num` pass over any NaN. `minimum` and `maximum` give one.
pub(super) fn extreme<F: Float>(name: &str) -> impl Fn(F, F) -> F + use<F> {
    let (is_least, spreads_nan) = (name.starts_with("min"), name.ends_with("mum"));
    move |a, b| match (a.wide().is_nan(), b.wide().is_nan()) {
        (false, false) if is_least => min(a, b),
        (false, false) => max(a, b),
        (is_a, _) if is_a == spreads_nan => a,
        _ => b,
    }
}

/// `a * b + c` with two roundings. It takes every denormal for zero, whatever the mode.
pub(super) fn unfused<F: Float>(a: F, b: F, c: F) -> F {
    let rounded = |wide| without_denormal(F::narrow(wide));
    let [a, b, c] = [a, b, c].map(|it| without_denormal(it).wide());
    rounded(rounded(a * b).wide() + c)
}

fn without_denormal<F: Float>(x: F) -> F {
    if x.is_denormal() { F::narrow(0.0_f64.copysign(x.wide())) } else { x }
}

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

pub(super) fn median<F: Float>(a: F, b: F, c: F) -> F {
    if [a, b, c].iter().any(|it| it.wide().is_nan()) {
        min(min(a, b), c)
    } else {
        max(min(a, b), min(max(a, b), c))
    }
}

pub(super) fn fract<F: Float>(x: F) -> F {
    let (rounded, one) = (F::narrow(x.wide() - x.wide().floor()), F::narrow(1.0));
    if rounded == one { F::decode(one.raw() - 1) } else { rounded }
}

pub(super) fn ldexp<F: Float>(x: F, exponent: i32) -> F {
    F::narrow(libm::ldexp(x.wide(), exponent))
}

/// The mantissa and the exponent. An infinity and a NaN have the exponent 0.
pub(super) fn frexp<F: Float>(x: F) -> (F, i32) {
    let (mantissa, exponent) = libm::frexp(x.wide());
    if x.wide().is_finite() { (F::narrow(mantissa), exponent) } else { (x, 0) }
}

/// Whether `x` is in one of the classes that `mask` has a bit for.
pub(super) fn is_in_class<F: Float>(x: F, mask: u32) -> bool {
    let wide = x.wide();
    let size = if wide.is_infinite() {
        3
    } else if x.is_denormal() {
        1
    } else {
        2 * u32::from(wide != 0.0)
    };
    let class = match wide.is_nan() {
        true => u32::from(!x.is_signalling()),
        false if wide.is_sign_negative() => 5 - size,
        false => 6 + size,
    };
    mask >> class & 1 == 1
}

/// A function that the hardware only approximates. The model gives the exact result, rounded. As in
/// the hardware, an `f32` denormal counts as zero on the way in and on the way out.
pub(super) fn approximated<F: Float>(x: F, exact: impl Fn(f64) -> f64) -> F {
    let flushed = |x: F| if F::KIND.width == 32 { without_denormal(x) } else { x };
    flushed(F::narrow(exact(flushed(x).wide())))
}

/// The sine of so many whole turns.
pub(super) fn sin_of_turns(turns: f64) -> f64 {
    let near = turns - turns.round();
    let near = if near.abs() > 0.25 { 0.5_f64.copysign(near) - near } else { near };
    if turns == 0.0 { turns } else { libm::sin(near * std::f64::consts::TAU) }
}

/// The power of two by which the steps of a division are scaled.
fn division_scale<F: Float>() -> i32 {
    if F::KIND.width == 32 { 64 } else { 128 }
}

/// Scales `x`, which is one of the other two, so that no step of the division meets a denormal. The
/// flag says that the quotient must be scaled back.
pub(super) fn div_scale<F: Float>(x: F, denominator: F, numerator: F) -> (F, bool) {
    let (scale, is_single) = (division_scale::<F>(), F::KIND.width == 32);
    let scaled_if = |which: F, by: i32| if x == which { ldexp(x, by) } else { x };
    let is_tiny = |quotient: f64| denominator.wide().is_finite() && F::narrow(quotient).exponent() == 0;
    let has_tiny_reciprocal = is_tiny(1.0 / denominator.wide());
    let has_tiny_quotient = is_tiny(numerator.wide() / denominator.wide());
    if numerator.wide() == 0.0 || denominator.wide() == 0.0 {
        (F::narrow(f64::NAN), false)
    } else if numerator.exponent() - denominator.exponent() >= if is_single { 96 } else { 768 } {
        (scaled_if(denominator, scale), true)
    } else if denominator.is_denormal() {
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
pub(super) fn div_fmas<F: Float>(a: F, b: F, quotient: F, is_scaled: bool) -> F {
    let sum = F::fma(a, b, quotient);
    if !is_scaled {
        return sum;
    }
    let scale = division_scale::<F>() * if quotient.exponent() > F::top_exponent() / 2 { 1 } else { -1 };
    let result = ldexp(sum, scale);
    // Rounding twice goes wrong only where the first lands halfway between two denormals.
    let lost = sum.wide() - libm::ldexp(result.wide(), -scale);
    let other = ldexp(F::narrow(sum.wide() + lost), scale);
    let is_halfway = lost != 0.0 && libm::ldexp(other.wide(), -scale) == sum.wide() + lost;
    let error = a.wide().mul_add(b.wide(), quotient.wide() - sum.wide());
    if is_halfway && error != 0.0 && (error < 0.0) == (lost < 0.0) { other } else { result }
}

/// Gives a quotient its sign, and puts the special cases right.
pub(super) fn div_fixup<F: Float>(quotient: F, denominator: F, numerator: F) -> F {
    let ieee = numerator.wide() / denominator.wide();
    let is_ordinary = |x: F| x.wide().is_finite() && x.wide() != 0.0;
    let underflows =
        numerator.exponent() - denominator.exponent() < -(F::top_exponent() / 2 + F::FRACTION_BITS as i32);
    F::narrow(match quotient.wide() {
        _ if !is_ordinary(numerator) || !is_ordinary(denominator) => ieee,
        _ if underflows => 0.0_f64.copysign(ieee),
        quotient if !quotient.is_finite() => f64::INFINITY.copysign(ieee),
        quotient => quotient.copysign(ieee),
    })
}

/// Rounds toward zero.
pub(super) fn truncate_to_half(x: f32) -> f16 {
    let nearest = round_to_half(x.into());
    if nearest.wide().abs() > x.wide().abs() { f16::from_bits(nearest.to_bits() - 1) } else { nearest }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The sequence that LLVM emits for `n / d`.
    fn divide<F: Float>(n: F, d: F) -> F {
        let ((den, _), (num, is_scaled)) = (div_scale(d, d, n), div_scale(n, d, n));
        let (minus_den, one) = (F::narrow(-den.wide()), F::narrow(1.0));
        let refine = |r: F| F::fma(F::fma(minus_den, r, one), r, r);
        let r = refine(refine(approximated(den, f64::recip)));
        let q = F::narrow(num.wide() * r.wide());
        let q = F::fma(F::fma(minus_den, q, num), r, q);
        div_fixup(div_fmas(F::fma(minus_den, q, num), r, q, is_scaled), d, n)
    }

    #[test]
    fn the_division_helpers_round_correctly() {
        let noise = |index| u64::from(wavecheck_core::seeded::Palette::Noise.word(1, index));
        for index in (0..800_000).step_by(4) {
            let (n, d) = (f32::decode(noise(index)), f32::decode(noise(index + 1)));
            assert_eq!(divide(n, d).encode(), (n / d).encode(), "{n:e} / {d:e}");
            let [n, d] = [index, index + 2].map(|at| f64::decode(noise(at) << 32 | noise(at + 1)));
            assert_eq!(divide(n, d).encode(), (n / d).encode(), "{n:e} / {d:e}");
        }
    }

    quickcheck::quickcheck! {
        fn an_fma_rounds_once(a: f32, b: f32, c: f32) -> bool {
            [c, -a * b].into_iter().all(|c| f32::fma(a, b, c).encode() == a.mul_add(b, c).encode())
        }
    }
}
