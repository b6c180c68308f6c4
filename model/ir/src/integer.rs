//! Integer arithmetic in one lane. Each function is pure, and gives None for poison.

use crate::{Flags, Scalar, low_bits, signed};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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

    #[inline(always)]
    pub fn apply(self, width: u32, flags: Flags, a: Scalar, b: Scalar) -> Scalar {
        let order = match (a, b) {
            (Scalar::Exact(a), Scalar::Exact(b))
                if flags.contains(Flags::SAMESIGN) && (a ^ b) >> (width - 1) != 0 =>
            {
                return Scalar::Poison;
            }
            (Scalar::Exact(a), Scalar::Exact(b)) => self.sign.compare(width, a, b),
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

impl Sign {
    #[inline]
    fn compare(self, width: u32, a: u128, b: u128) -> std::cmp::Ordering {
        if self == Sign::Signed { signed(a, width).cmp(&signed(b, width)) } else { a.cmp(&b) }
    }
}

impl Ring {
    #[inline(always)]
    fn wrapped(self, width: u32, a: u128, b: u128) -> Option<u128> {
        match self {
            Ring::Add => Some(a.wrapping_add(b)),
            Ring::Sub => Some(a.wrapping_sub(b)),
            Ring::Mul => Some(a.wrapping_mul(b)),
            Ring::Shl => (b < width.into()).then(|| a << b),
        }
    }

    #[inline]
    fn overflows(self, sign: Sign, width: u32, a: u128, b: u128) -> bool {
        let (x, y) = (signed(a, width), signed(b, width));
        let leaves_signed = |exact: Option<i128>| exact.is_none_or(|it| signed(it as u128, width) != it);
        let leaves_unsigned = |exact: Option<u128>| exact.is_none_or(|it| it > low_bits(width));
        match (self, sign) {
            (Ring::Add, Sign::Signed) => leaves_signed(x.checked_add(y)),
            (Ring::Sub, Sign::Signed) => leaves_signed(x.checked_sub(y)),
            (Ring::Mul, Sign::Signed) => leaves_signed(x.checked_mul(y)),
            (Ring::Shl, Sign::Signed) => signed(a << b, width) >> b != x,
            (Ring::Add, Sign::Unsigned) => leaves_unsigned(a.checked_add(b)),
            (Ring::Sub, Sign::Unsigned) => a < b,
            (Ring::Mul, Sign::Unsigned) => leaves_unsigned(a.checked_mul(b)),
            (Ring::Shl, Sign::Unsigned) => (a << b & low_bits(width)) >> b != a,
        }
    }

    /// The end of the range that an overflow has passed.
    fn limit(self, sign: Sign, width: u32, a: u128) -> u128 {
        match sign {
            Sign::Unsigned if self == Ring::Sub => 0,
            Sign::Unsigned => u128::MAX,
            Sign::Signed => (low_bits(width) >> 1) + u128::from(signed(a, width) < 0),
        }
    }
}

impl IntegerOp {
    /// Whether it may have undefined behaviour on these operands.
    #[inline(always)]
    pub fn may_trap(self, width: u32, dividend: Scalar, divisor: Scalar) -> bool {
        let (IntegerOp::Div(sign) | IntegerOp::Rem(sign)) = self else { return false };
        let may_be_least = dividend.exact().is_none_or(|it| it == 1 << (width - 1));
        divisor
            .exact()
            .is_none_or(|it| it == 0 || sign == Sign::Signed && it == low_bits(width) && may_be_least)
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
            (_, [Scalar::Exact(a), Scalar::Exact(b), Scalar::Exact(c)]) => self
                .on_bits(width, flags, [a, b, c])
                .map_or(Scalar::Poison, |it| Scalar::Exact(it & low_bits(result))),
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

    #[inline(always)]
    fn on_bits(self, width: u32, flags: Flags, [a, b, c]: [u128; 3]) -> Option<u128> {
        let unless = |is_poison: bool, result: u128| (!is_poison).then_some(result);
        let (x, y, spare) = (signed(a, width), signed(b, width), 128 - width);
        let is_exact = flags.contains(Flags::EXACT);
        let funnel = |by: u32| a.unbounded_shl(by) | b.unbounded_shr(width - by);
        match self {
            IntegerOp::Wrapping(ring) => {
                let result = ring.wrapped(width, a, b)?;
                let breaks = |flag, sign| flags.contains(flag) && ring.overflows(sign, width, a, b);
                unless(breaks(Flags::NUW, Sign::Unsigned) || breaks(Flags::NSW, Sign::Signed), result)
            }
            IntegerOp::Saturating(ring, sign) => {
                let result = ring.wrapped(width, a, b)?;
                Some(if ring.overflows(sign, width, a, b) { ring.limit(sign, width, a) } else { result })
            }
            IntegerOp::Overflows(ring, sign) => Some(ring.overflows(sign, width, a, b).into()),
            IntegerOp::Div(Sign::Unsigned) => unless(is_exact && a % b != 0, a / b),
            IntegerOp::Div(Sign::Signed) => unless(is_exact && x % y != 0, (x / y) as u128),
            IntegerOp::Rem(Sign::Unsigned) => Some(a % b),
            IntegerOp::Rem(Sign::Signed) => Some((x % y) as u128),
            IntegerOp::Shr(_) if b >= width.into() || is_exact && a >> b << b != a => None,
            IntegerOp::Shr(Sign::Unsigned) => Some(a >> b),
            IntegerOp::Shr(Sign::Signed) => Some((x >> b) as u128),
            IntegerOp::And => Some(a & b),
            IntegerOp::Or => unless(flags.contains(Flags::DISJOINT) && a & b != 0, a | b),
            IntegerOp::Xor => Some(a ^ b),
            IntegerOp::Nand => Some(!(a & b)),
            IntegerOp::Min(sign) => Some(if sign.compare(width, a, b).is_lt() { a } else { b }),
            IntegerOp::Max(sign) => Some(if sign.compare(width, a, b).is_gt() { a } else { b }),
            IntegerOp::ThreeWay(sign) => Some(sign.compare(width, a, b) as i128 as u128),
            IntegerOp::Abs => unless(b != 0 && a == 1 << (width - 1), x.unsigned_abs()),
            IntegerOp::LeadingZeros => unless(b != 0 && a == 0, (a.leading_zeros() - spare).into()),
            IntegerOp::TrailingZeros => unless(b != 0 && a == 0, a.trailing_zeros().min(width).into()),
            IntegerOp::CountOnes => Some(a.count_ones().into()),
            IntegerOp::SwapBytes => Some(a.swap_bytes() >> spare),
            IntegerOp::ReverseBits => Some(a.reverse_bits() >> spare),
            IntegerOp::FunnelLeft => Some(funnel((c % u128::from(width)) as u32)),
            IntegerOp::FunnelRight => Some(funnel(width - (c % u128::from(width)) as u32)),
            IntegerOp::IncrementWrap => Some(if a >= b { 0 } else { a + 1 }),
            IntegerOp::DecrementWrap => Some(if a == 0 || a > b { b } else { a - 1 }),
            IntegerOp::ConditionalSub => Some(a.checked_sub(b).unwrap_or(a)),
        }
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
