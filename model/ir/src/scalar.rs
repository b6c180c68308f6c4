//! What is known of one integer, float or pointer in one lane.

use crate::bits::Fixed;
use crate::{Format, Leaf};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scalar {
    Exact(u128),
    /// A float whose [rank](Format::rank) is one of these two or between them.
    Between(i64, i64),
    /// A NaN of any sign and payload. Arithmetic gives one that signals only if it was given one.
    Nan {
        may_signal: bool,
    },
    /// A pointer into a variable, whose place the compiler chooses. It keeps this form as an integer.
    Address {
        object: u32,
        offset: i64,
    },
    /// Any value: `undef`, frozen poison, or what the interpreter cannot bound.
    Unknown,
    Poison,
}

#[inline]
pub fn low_bits(width: u32) -> u128 {
    u128::MAX >> (128 - width)
}

#[inline]
pub fn signed(bits: u128, width: u32) -> i128 {
    (bits << (128 - width)) as i128 >> (128 - width)
}

impl From<bool> for Scalar {
    fn from(truth: bool) -> Scalar {
        Scalar::Exact(truth.into())
    }
}

impl From<u64> for Scalar {
    fn from(bits: u64) -> Scalar {
        Scalar::Exact(bits.into())
    }
}

impl Scalar {
    pub const ZERO: Scalar = Scalar::Exact(0);

    #[inline]
    pub fn exact(self) -> Option<u128> {
        if let Scalar::Exact(bits) = self { Some(bits) } else { None }
    }

    #[inline(always)]
    pub(crate) fn unless_poison((number, is_poison): (Fixed, bool)) -> Scalar {
        if is_poison { Scalar::Poison } else { Scalar::Exact(number.bits()) }
    }

    /// The result of an operation that cannot say more, given operands of which some are not exact.
    pub fn vague(operands: &[Scalar]) -> Scalar {
        if operands.contains(&Scalar::Poison) { Scalar::Poison } else { Scalar::Unknown }
    }

    #[inline]
    pub fn between(format: Format, low: i64, high: i64) -> Scalar {
        if low == high { format.of_rank(low).into() } else { Scalar::Between(low, high) }
    }

    /// The least and the greatest rank of a float that is no NaN.
    #[inline]
    pub fn ranks(self, format: Format) -> Option<(i64, i64)> {
        match self {
            Scalar::Exact(bits) if !format.is_nan(bits as u64) => {
                Some((format.rank(bits as u64), format.rank(bits as u64)))
            }
            Scalar::Between(low, high) => Some((low, high)),
            _ => None,
        }
    }

    /// Whether a program may give `bits` for it. None if it may give anything, or an address.
    pub fn admits(self, leaf: Leaf, bits: u128) -> Option<bool> {
        match (self, leaf) {
            (Scalar::Exact(own), _) => Some(own == bits & low_bits(leaf.width())),
            (Scalar::Nan { .. }, Leaf::Float(format)) => Some(format.is_nan(bits as u64)),
            (Scalar::Between(low, high), Leaf::Float(format)) => {
                Some((low..=high).contains(&format.rank(bits as u64)))
            }
            _ => None,
        }
    }

    /// The same bits under another type of their width.
    #[inline]
    pub fn reinterpreted(self, from: Leaf, to: Leaf) -> Scalar {
        match self {
            Scalar::Between(..) | Scalar::Nan { .. } if from != to => Scalar::Unknown,
            Scalar::Address { .. } if matches!(to, Leaf::Float(_)) => Scalar::Unknown,
            _ => self,
        }
    }
}
