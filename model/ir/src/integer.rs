//! Integer arithmetic in one lane. It is generic over its [`Bits`], so the interpreter and the proofs run the same text.

use wavecheck_core::bits::Truth;

use crate::bits::{Bits, Fixed};
use crate::{Flags, Scalar, low_bits, signed};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Sign {
    Unsigned,
    Signed,
}

/// The operations that can leave their type's range.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ring {
    Add,
    Sub,
    Mul,
    Shl,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IntegerOp {
    Wrapping(Ring),
    Saturating(Ring, Sign),
    Overflows(Ring, Sign),
    Div(Sign),
    Rem(Sign),
    Shr(Sign),
    And,
    Or,
    Xor,
    Nand,
    Min(Sign),
    Max(Sign),
    ThreeWay(Sign),
    /// The second operand of these three says whether their edge case is poison.
    Abs,
    LeadingZeros,
    TrailingZeros,
    CountOnes,
    SwapBytes,
    ReverseBits,
    FunnelLeft,
    FunnelRight,
    IncrementWrap,
    DecrementWrap,
    ConditionalSub,
}

/// Bits 0, 1 and 2 of `outcomes` say whether it holds of equal, greater and less.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Predicate {
    outcomes: u8,
    sign: Sign,
}

impl Predicate {
    /// In the order of LLVM's numbers, which start at 32.
    pub const NAMES: [&str; 10] = ["eq", "ne", "ugt", "uge", "ult", "ule", "sgt", "sge", "slt", "sle"];

    pub fn nth(index: usize) -> Option<Predicate> {
        let outcomes = *[1, 6, 2, 3, 4, 5, 2, 3, 4, 5].get(index)?;
        Some(Predicate { outcomes, sign: if index < 6 { Sign::Unsigned } else { Sign::Signed } })
    }

    /// Whether it holds, and whether that is poison.
    #[inline(always)]
    pub fn on_bits<B: Bits>(self, flags: Flags, a: B, b: B) -> (B::Truth, B::Truth) {
        let holds = match self.outcomes {
            1 | 6 => a.equals(b),
            2 | 5 => b.less(self.sign, a),
            _ => a.less(self.sign, b),
        };
        let is_negated = matches!(self.outcomes, 3 | 5 | 6);
        (holds.xor(is_negated.into()), flags.promise(Flags::SAMESIGN, || (a ^ b).is_negative()))
    }

    #[inline(always)]
    pub fn apply(self, width: u32, flags: Flags, a: Scalar, b: Scalar) -> Scalar {
        let order = match (a, b) {
            (Scalar::Exact(a), Scalar::Exact(b)) => {
                let (holds, is_poison) =
                    self.on_bits(flags, Fixed::constant(width, a), Fixed::constant(width, b));
                return if is_poison { Scalar::Poison } else { holds.into() };
            }
            (Scalar::Address { object, offset }, Scalar::Address { object: other, offset: to })
                if object == other && (0..1 << 24).contains(&(offset | to)) =>
            {
                offset.cmp(&to)
            }
            // Only LDS and scratch, whose pointers are short, can have a variable at 0.
            (Scalar::Address { offset: 0.., .. }, Scalar::ZERO)
                if width == 64 && self.sign == Sign::Unsigned =>
            {
                std::cmp::Ordering::Greater
            }
            _ => return Scalar::vague(&[a, b]),
        };
        (self.outcomes >> (order as i8).rem_euclid(3) & 1 == 1).into()
    }
}

impl Flags {
    /// Whether a promise is made and broken.
    #[inline(always)]
    pub fn promise<T: Truth>(self, flag: Flags, is_broken: impl FnOnce() -> T) -> T {
        if self.intersects(flag) { is_broken() } else { false.into() }
    }
}

/// The amount of a shift, and whether it is too large. The result is then poison, so the amount may as well wrap as the
/// machine's does.
#[inline(always)]
fn amount<B: Bits>(by: B) -> (B, B::Truth) {
    let width = by.width();
    (by & by.like(u128::from(width.next_power_of_two()) - 1), !by.less(Sign::Unsigned, by.like(width.into())))
}

impl Ring {
    /// With whether it is poison.
    #[inline(always)]
    fn wrapped<B: Bits>(self, a: B, b: B) -> (B, B::Truth) {
        match self {
            Ring::Add => (a.plus(b), false.into()),
            Ring::Sub => (a.minus(b), false.into()),
            Ring::Mul => (a.times(b), false.into()),
            Ring::Shl => (a.shifted_left(amount(b).0), amount(b).1),
        }
    }

    #[inline(always)]
    pub(crate) fn overflows<B: Bits>(self, sign: Sign, a: B, b: B) -> B::Truth {
        let result = self.wrapped(a, b).0;
        match (self, sign) {
            (Ring::Add, Sign::Signed) => ((a ^ result) & (b ^ result)).is_negative(),
            (Ring::Sub, Sign::Signed) => ((a ^ b) & (a ^ result)).is_negative(),
            (Ring::Add, Sign::Unsigned) => result.less(sign, a),
            (Ring::Sub, Sign::Unsigned) => a.less(sign, b),
            (Ring::Mul, _) => a.product_overflows(sign, b),
            (Ring::Shl, _) => !result.shifted_right(sign, amount(b).0).equals(a),
        }
    }

    /// The end of the range that an overflow has passed.
    fn limit<B: Bits>(self, sign: Sign, a: B) -> B {
        let greatest = a.like(low_bits(a.width()) >> 1);
        match sign {
            Sign::Unsigned if self == Ring::Sub => a.like(0),
            Sign::Unsigned => a.like(u128::MAX),
            Sign::Signed => B::select(a.is_negative(), !greatest, greatest),
        }
    }
}

impl IntegerOp {
    /// Whether it has undefined behaviour.
    #[inline(always)]
    pub fn traps<B: Bits>(self, dividend: B, divisor: B) -> B::Truth {
        let (IntegerOp::Div(sign) | IntegerOp::Rem(sign)) = self else { return false.into() };
        let overflows = dividend.is(1 << (dividend.width() - 1)) & divisor.is(u128::MAX);
        divisor.is(0) | overflows & (sign == Sign::Signed).into()
    }

    /// Whether it may have undefined behaviour on these operands.
    #[inline(always)]
    pub fn may_trap(self, width: u32, dividend: Scalar, divisor: Scalar) -> bool {
        let worst = |it: Scalar, bits: u128| Fixed::constant(width, it.exact().unwrap_or(bits));
        self.traps(worst(dividend, 1 << (width - 1)), worst(divisor, 0))
    }

    /// Whether several of them, applied to one value, give the same in any order.
    pub fn commutes(self) -> bool {
        use IntegerOp::*;
        matches!(self, Wrapping(Ring::Add | Ring::Sub) | And | Or | Xor | Min(_) | Max(_))
    }

    /// `widths` are those of the operands and of the result.
    #[inline(always)]
    pub fn apply(self, [width, result]: [u32; 2], flags: Flags, operands: [Scalar; 3]) -> Scalar {
        match (self, operands) {
            (_, [a, b, _]) if self.may_trap(width, a, b) => Scalar::Poison,
            (_, [Scalar::Exact(a), Scalar::Exact(b), Scalar::Exact(c)]) => Scalar::unless_poison(
                self.on_bits(result, flags, [a, b, c].map(|it| Fixed::constant(width, it))),
            ),
            (IntegerOp::Wrapping(Ring::Add), [Scalar::Address { object, offset }, Scalar::Exact(by), _])
                if flags.is_empty() =>
            {
                Scalar::Address { object, offset: offset.wrapping_add(signed(by, width) as i64) }
            }
            (
                IntegerOp::Wrapping(Ring::Sub),
                [Scalar::Address { object, offset }, Scalar::Address { object: other, offset: from }, _],
            ) if object == other && flags.is_empty() => {
                Scalar::Exact(offset.wrapping_sub(from) as u128 & low_bits(width))
            }
            _ => Scalar::vague(&operands),
        }
    }

    /// The result, which has the width `result`, and whether it is poison.
    #[inline(always)]
    pub fn on_bits<B: Bits>(self, result: u32, flags: Flags, [a, b, c]: [B; 3]) -> (B, B::Truth) {
        let (zero, one, width) = (a.like(0), a.like(1), a.like(a.width().into()));
        let (defined, below) = (|it: B| (it, false.into()), |a: B, b: B| a.less(Sign::Unsigned, b));
        let (bits, is_poison) = match self {
            IntegerOp::Wrapping(ring) => {
                let breaks = |flag, sign| flags.promise(flag, || ring.overflows(sign, a, b));
                let (bits, is_poison) = ring.wrapped(a, b);
                (bits, is_poison | breaks(Flags::NUW, Sign::Unsigned) | breaks(Flags::NSW, Sign::Signed))
            }
            IntegerOp::Saturating(ring, sign) => {
                let (bits, is_poison) = ring.wrapped(a, b);
                (B::select(ring.overflows(sign, a, b), ring.limit(sign, a), bits), is_poison)
            }
            IntegerOp::Overflows(ring, sign) => defined(B::of_truth(ring.overflows(sign, a, b), result)),
            IntegerOp::Div(sign) => {
                (a.quotient(sign, b), flags.promise(Flags::EXACT, || !a.remainder(sign, b).is(0)))
            }
            IntegerOp::Rem(sign) => defined(a.remainder(sign, b)),
            IntegerOp::Shr(sign) => {
                let (by, is_too_far) = amount(b);
                let bits = a.shifted_right(sign, by);
                (bits, is_too_far | flags.promise(Flags::EXACT, || !bits.shifted_left(by).equals(a)))
            }
            IntegerOp::And => defined(a & b),
            IntegerOp::Or => (a | b, flags.promise(Flags::DISJOINT, || !(a & b).is(0))),
            IntegerOp::Xor => defined(a ^ b),
            IntegerOp::Nand => defined(!(a & b)),
            IntegerOp::Min(sign) => defined(B::select(a.less(sign, b), a, b)),
            IntegerOp::Max(sign) => defined(B::select(a.less(sign, b), b, a)),
            IntegerOp::ThreeWay(sign) => {
                defined(B::of_truth(b.less(sign, a), result).minus(B::of_truth(a.less(sign, b), result)))
            }
            IntegerOp::Abs => {
                (B::select(a.is_negative(), zero.minus(a), a), !b.is(0) & a.is(1 << (a.width() - 1)))
            }
            IntegerOp::LeadingZeros => (a.leading_zeros(), !b.is(0) & a.is(0)),
            IntegerOp::TrailingZeros => (a.reversed(1).leading_zeros(), !b.is(0) & a.is(0)),
            IntegerOp::CountOnes => defined(a.count_ones()),
            IntegerOp::SwapBytes => defined(a.reversed(8)),
            IntegerOp::ReverseBits => defined(a.reversed(1)),
            IntegerOp::FunnelLeft => {
                defined(a.funnel_right(b, width.minus(c.remainder(Sign::Unsigned, width))))
            }
            IntegerOp::FunnelRight => defined(a.funnel_right(b, c.remainder(Sign::Unsigned, width))),
            IntegerOp::IncrementWrap => defined(B::select(below(a, b), a.plus(one), zero)),
            IntegerOp::DecrementWrap => defined(B::select(a.is(0) | below(b, a), b, a.minus(one))),
            IntegerOp::ConditionalSub => defined(B::select(below(a, b), a, a.minus(b))),
        };
        (bits.extended(Sign::Unsigned, result), is_poison)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_pair_of_bytes_agrees_with_rust() {
        use {IntegerOp::*, Sign::*};
        type Reference = fn(u8, u8) -> Option<u8>;
        let cases: [(IntegerOp, Flags, Reference); 10] = [
            (Wrapping(Ring::Add), Flags::NUW, u8::checked_add),
            (Wrapping(Ring::Mul), Flags::NSW, |a, b| Some((a as i8).checked_mul(b as i8)? as u8)),
            (Wrapping(Ring::Sub), Flags::NSW, |a, b| Some((a as i8).checked_sub(b as i8)? as u8)),
            (Wrapping(Ring::Shl), Flags::empty(), |a, b| a.checked_shl(b.into())),
            (Saturating(Ring::Sub, Signed), Flags::empty(), |a, b| {
                Some((a as i8).saturating_sub(b as i8) as u8)
            }),
            (Saturating(Ring::Add, Signed), Flags::empty(), |a, b| {
                Some((a as i8).saturating_add(b as i8) as u8)
            }),
            (Saturating(Ring::Sub, Unsigned), Flags::empty(), |a, b| Some(a.saturating_sub(b))),
            (Rem(Signed), Flags::empty(), |a, b| Some((a as i8).checked_rem(b as i8)? as u8)),
            (Shr(Signed), Flags::empty(), |a, b| Some((a as i8).checked_shr(b.into())? as u8)),
            (FunnelRight, Flags::empty(), |a, b| Some((u16::from_be_bytes([a, b]) >> 3) as u8)),
        ];
        for (op, flags, reference) in cases {
            for [a, b] in (0..=u16::MAX).map(u16::to_le_bytes) {
                let got = op.apply([8, 8], flags, [a, b, 11].map(|it| Scalar::Exact(it.into())));
                assert_eq!(
                    got,
                    reference(a, b).map_or(Scalar::Poison, |it| Scalar::Exact(it.into())),
                    "{op:?} {a} {b}"
                );
            }
        }
    }
}
