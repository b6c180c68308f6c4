//! The types of operands. Rust's own types stand for them, though the values are [`Number`]s.

use std::marker::PhantomData;

use half::f16;
use wavecheck_core::float::Float;
use wavecheck_core::number::Number;
use wavecheck_core::value::low_bits;

/// How a function understands the bits of an operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Kind {
    /// 0 for an operand that is not there.
    pub width: u32,
    pub float: bool,
}

/// These hold of a float. Bits above its width are ignored.
impl Kind {
    #[inline]
    pub(super) const fn fraction_bits(self) -> u32 {
        match self.width {
            16 => f16::FRACTION_BITS,
            32 => f32::FRACTION_BITS,
            _ => f64::FRACTION_BITS,
        }
    }

    #[inline]
    pub(super) const fn sign_bit(self) -> u64 {
        1 << (self.width - 1)
    }

    #[inline]
    pub const fn least_normal(self) -> u64 {
        1 << self.fraction_bits()
    }

    #[inline]
    pub(super) const fn quiet_bit(self) -> u64 {
        self.least_normal() / 2
    }

    #[inline]
    pub const fn infinity(self) -> u64 {
        self.sign_bit() - self.least_normal()
    }

    #[inline]
    pub(super) const fn one(self) -> u64 {
        self.sign_bit() / 2 - self.least_normal()
    }

    #[inline]
    pub const fn magnitude(self, x: u64) -> u64 {
        x & (self.sign_bit() - 1)
    }

    #[inline]
    pub(super) const fn is_nan(self, x: u64) -> bool {
        self.magnitude(x) > self.infinity()
    }

    pub(super) fn decode(self, x: u64) -> f64 {
        match self.width {
            16 => f16::decode(x).wide(),
            32 => f32::decode(x).wide(),
            _ => f64::decode(x),
        }
    }
}

pub trait Operand: 'static {
    const KIND: Kind;
    const SIGNED: bool = false;

    #[inline]
    fn has_nan(_bits: u64) -> bool {
        false
    }

    /// The operand's own bits, extended by its sign if it has one.
    #[inline]
    fn extend<B: Number>(bits: B) -> B {
        if Self::SIGNED { bits.sign_extend(Self::KIND.width) } else { bits.low(Self::KIND.width) }
    }

    #[inline]
    fn less<B: Number>(a: B, b: B) -> B::Truth {
        if Self::SIGNED { a.less_signed(b) } else { a.below(b) }
    }

    #[inline]
    fn equal<B: Number>(a: B, b: B) -> B::Truth {
        a.equals(b)
    }
}

impl Operand for () {
    const KIND: Kind = Kind { width: 0, float: false };
}

/// Two 16-bit floats in a word.
pub(super) struct Halves<F>(PhantomData<F>);

impl<F: Float> Operand for Halves<F> {
    const KIND: Kind = u32::KIND;

    #[inline]
    fn has_nan(bits: u64) -> bool {
        (bits & 0x7fff).max(bits >> 16 & 0x7fff) > F::INFINITY_BITS
    }
}

pub(super) trait IntegerOperand: Operand {
    /// The type of an amount to shift by.
    type Amount: Operand;
    const WIDTH: u32 = Self::KIND.width;
    const GREATEST: u64 = low_bits(Self::WIDTH - Self::SIGNED as u32);

    #[inline]
    fn least<B: Number>(a: B, b: B) -> B {
        B::select(Self::less(a, b), a, b)
    }

    #[inline]
    fn greatest<B: Number>(a: B, b: B) -> B {
        B::select(Self::less(a, b), b, a)
    }

    /// Shifts take their amounts modulo the width.
    #[inline]
    fn left<B: Number>(a: B, by: B) -> B {
        a.shift_left(by.masked(Self::WIDTH - 1))
    }

    #[inline]
    fn right<B: Number>(a: B, by: B) -> B {
        let by = by.masked(Self::WIDTH - 1);
        if Self::SIGNED { a.shift_right_signed(by) } else { a.shift_right(by) }
    }

    /// The sum, and whether it does not fit.
    #[inline]
    fn sum<B: Number>(a: B, b: B) -> (B, B::Truth) {
        let sum = Self::extend(a.wrapping_add(b));
        (sum, if Self::SIGNED { ((a ^ sum) & (b ^ sum)).bit(Self::WIDTH - 1) } else { sum.below(a) })
    }

    #[inline]
    fn difference<B: Number>(a: B, b: B) -> (B, B::Truth) {
        let rest = Self::extend(a.wrapping_sub(b));
        (rest, if Self::SIGNED { ((a ^ b) & (a ^ rest)).bit(Self::WIDTH - 1) } else { a.below(b) })
    }

    /// The value of this type that is nearest to a signed 64-bit number.
    #[inline]
    fn saturate<B: Number>(wide: B) -> B {
        let least = if Self::SIGNED { !Self::GREATEST } else { 0 };
        i64::greatest(i64::least(wide, B::wide(Self::GREATEST)), B::wide(least))
    }
}

pub(super) trait FloatOperand: Operand + Float {
    /// The type of an exponent or a mask of classes.
    type Integer: Operand;
}

macro_rules! integers {
    ($($integer:ty, shifted by $amount:ty;)*) => {$(
        impl Operand for $integer {
            const KIND: Kind = Kind { width: <$integer>::BITS, float: false };
            const SIGNED: bool = <$integer>::MIN != 0;
        }

        impl IntegerOperand for $integer {
            type Amount = $amount;
        }
    )*};
}

integers! {
    u16, shifted by u16; i16, shifted by u16;
    u32, shifted by u32; i32, shifted by u32;
    u64, shifted by u32; i64, shifted by u32;
}

macro_rules! floats {
    ($($float:ty, scaled by $integer:ty;)*) => {$(
        impl Operand for $float {
            const KIND: Kind = Kind { width: <$float as Float>::WIDTH, float: true };

            #[inline]
            fn has_nan(bits: u64) -> bool {
                Self::decode(bits).is_nan()
            }

            #[inline]
            fn less<B: Number>(a: B, b: B) -> B::Truth {
                a.float_less::<Self>(b)
            }

            #[inline]
            fn equal<B: Number>(a: B, b: B) -> B::Truth {
                a.float_equal::<Self>(b)
            }
        }

        impl FloatOperand for $float {
            type Integer = $integer;
        }
    )*};
}

floats! { f16, scaled by i16; f32, scaled by i32; f64, scaled by i32; }
