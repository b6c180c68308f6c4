//! Signed integers of 128 bits, made of two [`Number`]s of 64.
//!
//! Intel's ALU gives each source the value that its type and modifiers say, works exactly, and only then cuts
//! or saturates to the destination's type. With 64-bit types that takes more than 64 bits.

use std::ops::{Add, BitAnd, BitOr, BitXor, Mul, Neg, Not, Sub};

use wavecheck_core::number::Number;

#[derive(Clone, Copy)]
pub(super) struct Wide<B> {
    pub(super) low: B,
    pub(super) high: B,
}

impl Wide<u64> {
    pub(super) fn get(self) -> i128 {
        i128::from(self.high as i64) << 64 | i128::from(self.low)
    }
}

impl<B: Number> Wide<B> {
    #[inline]
    pub(super) fn constant(number: i128) -> Wide<B> {
        Wide { low: B::wide(number as u64), high: B::wide((number >> 64) as u64) }
    }

    #[inline]
    pub(super) fn unsigned(low: B) -> Wide<B> {
        const { assert!(B::BITS == 64) };
        Wide { low, high: 0.into() }
    }

    #[inline]
    pub(super) fn signed(low: B) -> Wide<B> {
        Wide { low, high: low.shift_right_signed(63.into()) }
    }

    #[inline]
    pub(super) fn select(condition: B::Truth, then: Wide<B>, otherwise: Wide<B>) -> Wide<B> {
        Wide {
            low: B::select(condition, then.low, otherwise.low),
            high: B::select(condition, then.high, otherwise.high),
        }
    }

    #[inline]
    pub(super) fn equals(self, other: Wide<B>) -> B::Truth {
        self.low.equals(other.low) & self.high.equals(other.high)
    }

    #[inline]
    pub(super) fn less(self, other: Wide<B>) -> B::Truth {
        self.high.less_signed(other.high) | self.high.equals(other.high) & self.low.below(other.low)
    }

    #[inline]
    pub(super) fn is_negative(self) -> B::Truth {
        self.high.bit(63)
    }

    /// By less than 64.
    #[inline]
    pub(super) fn shift_left(self, by: B) -> Wide<B> {
        let carried = (self.low >> 1).shift_right(B::from(63).wrapping_sub(by));
        Wide { low: self.low.shift_left(by), high: self.high.shift_left(by) | carried }
    }

    /// By less than 64. It keeps the sign.
    #[inline]
    pub(super) fn shift_right(self, by: B) -> Wide<B> {
        let carried = (self.high << 1).shift_left(B::from(63).wrapping_sub(by));
        Wide { low: self.low.shift_right(by) | carried, high: self.high.shift_right_signed(by) }
    }
}

impl<B: Number> Add for Wide<B> {
    type Output = Wide<B>;

    #[inline]
    fn add(self, other: Wide<B>) -> Wide<B> {
        let low = self.low.wrapping_add(other.low);
        Wide {
            low,
            high: self.high.wrapping_add(other.high).wrapping_add(B::from_truth(low.below(self.low))),
        }
    }
}

impl<B: Number> Sub for Wide<B> {
    type Output = Wide<B>;

    #[inline]
    fn sub(self, other: Wide<B>) -> Wide<B> {
        !(!self + other)
    }
}

impl<B: Number> Neg for Wide<B> {
    type Output = Wide<B>;

    #[inline]
    fn neg(self) -> Wide<B> {
        Wide::constant(0) - self
    }
}

impl<B: Number> Mul for Wide<B> {
    type Output = Wide<B>;

    #[inline]
    fn mul(self, other: Wide<B>) -> Wide<B> {
        let ([a0, a1], [b0, b1]) = ([self.low.low(32), self.low >> 32], [other.low.low(32), other.low >> 32]);
        let middle = |a: B, b: B| Wide::unsigned(a.wrapping_mul(b)).shift_left(32.into());
        let crossed = self.low.wrapping_mul(other.high).wrapping_add(self.high.wrapping_mul(other.low));
        let outer = Wide { low: a0.wrapping_mul(b0), high: a1.wrapping_mul(b1).wrapping_add(crossed) };
        outer + middle(a0, b1) + middle(a1, b0)
    }
}

impl<B: Number> Not for Wide<B> {
    type Output = Wide<B>;

    #[inline]
    fn not(self) -> Wide<B> {
        Wide { low: !self.low, high: !self.high }
    }
}

macro_rules! bitwise {
    ($($trait:ident $method:ident),*) => {$(
        impl<B: Number> $trait for Wide<B> {
            type Output = Wide<B>;

            #[inline]
            fn $method(self, other: Wide<B>) -> Wide<B> {
                Wide { low: self.low.$method(other.low), high: self.high.$method(other.high) }
            }
        }
    )*};
}

bitwise!(BitAnd bitand, BitOr bitor, BitXor bitxor);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_the_hosts_integers() {
        let sizes =
            [0, 1, 2, 0xffff_ffff, 1 << 32, 1 << 63, (1 << 64) - 1, 1 << 64, 0x1234_5678_9abc_def0_1357];
        let numbers = || sizes.into_iter().flat_map(|size: i128| [size, -size]);
        for (a, b) in numbers().flat_map(|a| numbers().map(move |b| (a, b))) {
            let (x, y, by) = (Wide::<u64>::constant(a), Wide::constant(b), b as u64 % 64);
            let found = [x + y, x - y, x * y, -x, x.shift_left(by), x.shift_right(by)].map(Wide::get);
            assert_eq!(found, [a + b, a - b, a.wrapping_mul(b), -a, a << by, a >> by], "{a} and {b}");
            assert_eq!([x.less(y), x.equals(y), x.is_negative()], [a < b, a == b, a < 0]);
        }
    }
}
