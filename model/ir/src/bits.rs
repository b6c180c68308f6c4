//! Integers of 1 to 128 bits, which are numbers in the interpreter and terms in a proof.
//!
//! Code that is generic over them cannot branch on data. It gives a result, and beside it the truth that this is poison.

use std::ops::{BitAnd, BitOr, BitXor, Not};

use wavecheck_core::bits::Truth;

use crate::integer::Sign;
use crate::{low_bits, signed};

/// Every operation is total, as in SMT-LIB. Two operands have one width, save for the amount of a shift.
pub trait Bits:
    Copy + BitAnd<Output = Self> + BitOr<Output = Self> + BitXor<Output = Self> + Not<Output = Self>
{
    type Truth: Truth;

    fn constant(width: u32, bits: u128) -> Self;
    fn width(self) -> u32;
    /// Cut, or extended.
    fn extended(self, sign: Sign, width: u32) -> Self;
    fn plus(self, other: Self) -> Self;
    fn minus(self, other: Self) -> Self;
    fn times(self, other: Self) -> Self;
    fn product_overflows(self, sign: Sign, other: Self) -> Self::Truth;
    fn quotient(self, sign: Sign, divisor: Self) -> Self;
    fn remainder(self, sign: Sign, divisor: Self) -> Self;
    fn shifted_left(self, by: Self) -> Self;
    fn shifted_right(self, sign: Sign, by: Self) -> Self;
    /// The low half of this and `low` side by side, shifted by at most their width.
    fn funnel_right(self, low: Self, by: Self) -> Self;
    fn equals(self, other: Self) -> Self::Truth;
    fn less(self, sign: Sign, other: Self) -> Self::Truth;
    fn select(condition: Self::Truth, then: Self, otherwise: Self) -> Self;
    fn count_ones(self) -> Self;
    fn leading_zeros(self) -> Self;
    /// With its parts of 1 or 8 bits in the opposite order.
    fn reversed(self, unit: u32) -> Self;

    /// A constant as wide as this.
    #[inline(always)]
    fn like(self, bits: u128) -> Self {
        Self::constant(self.width(), bits)
    }

    #[inline(always)]
    fn is(self, bits: u128) -> Self::Truth {
        self.equals(self.like(bits))
    }

    #[inline(always)]
    fn is_negative(self) -> Self::Truth {
        self.less(Sign::Signed, self.like(0))
    }

    #[inline(always)]
    fn of_truth(truth: Self::Truth, width: u32) -> Self {
        Self::select(truth, Self::constant(width, 1), Self::constant(width, 0))
    }
}

/// A number of some width.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fixed {
    bits: u128,
    width: u32,
}

impl Fixed {
    #[inline(always)]
    pub fn bits(self) -> u128 {
        self.bits
    }

    #[inline(always)]
    fn signed(self) -> i128 {
        signed(self.bits, self.width)
    }

    #[inline(always)]
    fn amount(self) -> u32 {
        self.bits.min(128) as u32
    }
}

macro_rules! operators {
    ($($operator:ident $method:ident;)*) => {$(
        impl $operator for Fixed {
            type Output = Fixed;
            #[inline(always)]
            fn $method(self, other: Fixed) -> Fixed {
                Fixed { bits: self.bits.$method(other.bits), ..self }
            }
        }
    )*};
}

operators! { BitAnd bitand; BitOr bitor; BitXor bitxor; }

impl Not for Fixed {
    type Output = Fixed;
    #[inline(always)]
    fn not(self) -> Fixed {
        self.like(!self.bits)
    }
}

impl Bits for Fixed {
    type Truth = bool;

    #[inline(always)]
    fn constant(width: u32, bits: u128) -> Fixed {
        Fixed { bits: bits & low_bits(width), width }
    }

    #[inline(always)]
    fn width(self) -> u32 {
        self.width
    }

    #[inline(always)]
    fn extended(self, sign: Sign, width: u32) -> Fixed {
        Fixed::constant(width, if sign == Sign::Signed { self.signed() as u128 } else { self.bits })
    }

    #[inline(always)]
    fn plus(self, other: Fixed) -> Fixed {
        self.like(self.bits.wrapping_add(other.bits))
    }

    #[inline(always)]
    fn minus(self, other: Fixed) -> Fixed {
        self.like(self.bits.wrapping_sub(other.bits))
    }

    #[inline(always)]
    fn times(self, other: Fixed) -> Fixed {
        self.like(self.bits.wrapping_mul(other.bits))
    }

    #[inline(always)]
    fn product_overflows(self, sign: Sign, other: Fixed) -> bool {
        match sign {
            Sign::Signed => self.signed().checked_mul(other.signed()) != Some(self.times(other).signed()),
            Sign::Unsigned => self.bits.checked_mul(other.bits) != Some(self.times(other).bits),
        }
    }

    fn quotient(self, sign: Sign, divisor: Fixed) -> Fixed {
        self.like(match (sign, divisor.bits) {
            (Sign::Signed, 0) if self.is_negative() => 1,
            (_, 0) => u128::MAX,
            (Sign::Signed, _) => self.signed().wrapping_div(divisor.signed()) as u128,
            (Sign::Unsigned, _) => self.bits / divisor.bits,
        })
    }

    fn remainder(self, sign: Sign, divisor: Fixed) -> Fixed {
        self.minus(self.quotient(sign, divisor).times(divisor))
    }

    #[inline(always)]
    fn shifted_left(self, by: Fixed) -> Fixed {
        self.like(self.bits.unbounded_shl(by.amount()))
    }

    #[inline(always)]
    fn shifted_right(self, sign: Sign, by: Fixed) -> Fixed {
        match sign {
            Sign::Signed => self.like(self.signed().unbounded_shr(by.amount()) as u128),
            Sign::Unsigned => self.like(self.bits.unbounded_shr(by.amount())),
        }
    }

    fn funnel_right(self, low: Fixed, by: Fixed) -> Fixed {
        self.like(self.bits.unbounded_shl(self.width - by.amount()) | low.bits.unbounded_shr(by.amount()))
    }

    #[inline(always)]
    fn equals(self, other: Fixed) -> bool {
        self.bits == other.bits
    }

    #[inline(always)]
    fn less(self, sign: Sign, other: Fixed) -> bool {
        if sign == Sign::Signed { self.signed() < other.signed() } else { self.bits < other.bits }
    }

    #[inline(always)]
    fn select(condition: bool, then: Fixed, otherwise: Fixed) -> Fixed {
        if condition { then } else { otherwise }
    }

    fn count_ones(self) -> Fixed {
        self.like(self.bits.count_ones().into())
    }

    fn leading_zeros(self) -> Fixed {
        self.like((self.bits.leading_zeros() - (128 - self.width)).into())
    }

    fn reversed(self, unit: u32) -> Fixed {
        self.like(
            if unit == 1 { self.bits.reverse_bits() } else { self.bits.swap_bytes() } >> (128 - self.width),
        )
    }
}
