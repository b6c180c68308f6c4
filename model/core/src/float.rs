//! IEEE 754's formats, and what it takes to round once: results that keep what an `f64` loses.

use half::{bf16, f16};

/// A format whose values an `f64` holds exactly.
pub trait Float: Copy + PartialOrd + 'static {
    const NAME: &str;
    const WIDTH: u32;
    const FRACTION_BITS: u32;
    const SIGN_BIT: u64 = 1 << (Self::WIDTH - 1);
    const QUIET_BIT: u64 = 1 << (Self::FRACTION_BITS - 1);
    const INFINITY_BITS: u64 = Self::SIGN_BIT - (1 << Self::FRACTION_BITS);
    const NAN_BITS: u64 = Self::INFINITY_BITS | Self::QUIET_BIT;
    /// The exponent field of an infinity.
    const TOP_EXPONENT: i32 = (Self::INFINITY_BITS >> Self::FRACTION_BITS) as i32;

    fn decode(bits: u64) -> Self;
    /// Every NaN becomes the same one, so that no result depends on the host's choice of payload.
    fn encode(self) -> u64;
    fn wide(self) -> f64;
    /// Rounds to nearest.
    fn narrow(wide: f64) -> Self;

    /// `a * b + c`, rounded once.
    fn fma(a: Self, b: Self, c: Self) -> Self;

    /// The exponent field.
    fn exponent(self) -> i32 {
        (self.encode() >> Self::FRACTION_BITS) as i32 & Self::TOP_EXPONENT
    }
}

macro_rules! formats {
    ($($float:ident in $bits:ty, $wide:expr, $narrow:expr, $fma:expr;)*) => {$(
        impl Float for $float {
            const NAME: &str = stringify!($float);
            const WIDTH: u32 = <$bits>::BITS;
            const FRACTION_BITS: u32 = $float::MANTISSA_DIGITS - 1;

            #[inline]
            fn decode(bits: u64) -> $float {
                $float::from_bits(bits as $bits)
            }

            #[inline]
            fn encode(self) -> u64 {
                u64::from(if self.is_nan() { Self::NAN_BITS as $bits } else { self.to_bits() })
            }

            #[inline]
            fn wide(self) -> f64 {
                $wide(self)
            }

            #[inline]
            fn narrow(wide: f64) -> $float {
                $narrow(wide)
            }

            #[inline]
            fn fma(a: $float, b: $float, c: $float) -> $float {
                $fma(a, b, c)
            }
        }
    )*};
}

formats! {
    f16 in u16, f16::to_f64_const, round_to_half, short_fma;
    bf16 in u16, bf16::to_f64_const, round_to_bfloat, short_fma;
    f32 in u32, f64::from, |wide| wide as f32, f32::mul_add;
    f64 in u64, f64::from, f64::from, f64::mul_add;
}

/// The product of two shorter floats is exact in an `f64`.
#[inline]
fn short_fma<F: Float>(a: F, b: F, c: F) -> F {
    F::narrow(sum(a.wide() * b.wide(), c.wide()).to_odd())
}

/// To nearest, and ties to even.
#[inline]
pub fn round_to_half(x: f64) -> f16 {
    f16::from_f64_const(with_sticky_bit(x))
}

#[inline]
pub fn round_to_bfloat(x: f64) -> bf16 {
    bf16::from_f64_const(with_sticky_bit(x))
}

/// `half` looks only at the upper 32 bits, and so would take a number just past a tie for the tie.
#[inline]
fn with_sticky_bit(x: f64) -> f64 {
    let bits = x.to_bits();
    f64::from_bits(bits | u64::from(bits as u32 != 0) << 32)
}

/// The true result is `nearest + rest`, where only the sign of `rest` counts.
#[derive(Clone, Copy)]
pub struct Exact {
    pub nearest: f64,
    pub rest: f64,
}

impl From<f64> for Exact {
    fn from(nearest: f64) -> Exact {
        Exact { nearest, rest: 0.0 }
    }
}

impl From<i128> for Exact {
    fn from(integer: i128) -> Exact {
        let nearest = integer as f64;
        Exact { nearest, rest: (integer - nearest as i128) as f64 }
    }
}

impl Exact {
    /// Between 0 and 1. A NaN becomes 0.
    pub fn saturated(self) -> Exact {
        match self.nearest {
            1.0.. if self.nearest > 1.0 || self.rest >= 0.0 => 1.0.into(),
            nearest if nearest > 0.0 => self,
            _ => 0.0.into(),
        }
    }

    /// Makes the last bit 1 if anything is lost, so that rounding to a much shorter format gives what
    /// rounding once would (Boldo and Melquiond, 2008).
    #[inline]
    pub fn to_odd(self) -> f64 {
        let Exact { nearest, rest } = self;
        let (is_inexact, is_too_large) = (rest.abs() > 0.0, (rest < 0.0) != nearest.is_sign_negative());
        let toward_zero = nearest.to_bits().wrapping_sub(is_too_large.into());
        if is_inexact { f64::from_bits(toward_zero | 1) } else { nearest }
    }
}

/// Knuth's sum without error.
#[inline]
pub fn sum(a: f64, b: f64) -> Exact {
    let nearest = a + b;
    let b_part = nearest - a;
    Exact { nearest, rest: (a - (nearest - b_part)) + (b - b_part) }
}

pub fn product(a: f64, b: f64) -> Exact {
    Exact { nearest: a * b, rest: a.mul_add(b, -(a * b)) }
}

/// `a * b + c`. The rest follows Boldo and Muller, 2011.
pub fn fused(a: f64, b: f64, c: f64) -> Exact {
    let (nearest, product) = (a.mul_add(b, c), product(a, b));
    let low = sum(c, product.rest);
    let high = sum(product.nearest, low.nearest);
    Exact { nearest, rest: (high.nearest - nearest) + high.rest + low.rest }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check_every_tie(largest: u16, value: fn(u16) -> f64, round: fn(f64) -> u16) {
        for below in 0..largest {
            let tie = (value(below) + value(below + 1)) / 2.0;
            let rounded = [tie.next_down(), tie, tie.next_up()].map(round);
            assert_eq!(rounded, [below, below.next_multiple_of(2), below + 1], "{tie:e}");
        }
    }

    quickcheck::quickcheck! {
        fn an_fma_rounds_once(a: f32, b: f32, c: f32) -> bool {
            [c, -a * b].into_iter().all(|c| short_fma(a, b, c).encode() == a.mul_add(b, c).encode())
        }
    }

    #[test]
    fn the_last_bit_breaks_a_tie() {
        check_every_tie(0x7bff, |bits| f16::from_bits(bits).into(), |x| round_to_half(x).to_bits());
        check_every_tie(0x7f7f, |bits| bf16::from_bits(bits).into(), |x| round_to_bfloat(x).to_bits());
    }
}
