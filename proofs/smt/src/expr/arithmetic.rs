//! Products, quotients, shifts, comparisons and tables.

use std::rc::Rc;

use wavecheck_ir::low_bits;

use super::linear::{Linear, bound_of_sum};
use super::{Call, Expr, Node, Op, Sign, lanes, remembered};

/// The machine multiplies in limbs of this many bits.
const LIMB_BITS: u32 = 32;

/// The most that a node can be.
pub(super) fn bound(node: &Node) -> u128 {
    let most = |n: usize| node.operands[n].most();
    let known = match node.op {
        Op::Constant(bits) => Some(bits),
        Op::Extract(start) => Some(most(0) >> start),
        Op::Concat => Some(node.operands.iter().rfold(0_u128, |all, it| all << it.width() | it.most())),
        Op::And => node.operands.iter().map(|it| it.most()).min(),
        Op::Select | Op::Merge => Some(most(1).max(most(2))),
        Op::Sum(ref factors) => bound_of_sum(node, factors),
        Op::Product => most(0).checked_mul(most(1)),
        Op::ShiftRight(Sign::Unsigned) | Op::Remainder(Sign::Unsigned) => Some(most(0)),
        Op::Lookup(ref table) => table.iter().max().map(|&it| it.into()),
        _ => None,
    };
    known.unwrap_or(u128::MAX).min(low_bits(node.width))
}

/// The two without the bits on top that only extend both.
fn narrowed(sign: Sign, both: [Expr; 2]) -> [Expr; 2] {
    let [a, b] = both.map(|it| it.significant_bits(sign));
    both.map(|it| it.extract(0, a.max(b)))
}

impl Expr {
    pub(crate) fn times(self, other: Expr) -> Expr {
        let width = self.width();
        if let Some((term, factor)) =
            other.value().map(|it| (self, it)).or(self.value().map(|it| (other, it)))
        {
            return Expr::sum(width, [(term, factor)], 0);
        }
        let (ours, theirs) = (self.limbs(), other.limbs());
        let pairs = ours.iter().flat_map(|a| theirs.iter().map(move |b| (a.0 + b.0, a.1, b.1)));
        let terms = pairs.filter(|it| it.0 < width).map(|(start, a, b)| {
            let (term, factor) = a.times_limb(b, width - start);
            (term, factor << start)
        });
        Expr::sum(width, terms, 0)
    }

    /// Each with its first bit, and without the zeros at either end.
    fn limbs(self) -> Vec<(u32, Expr)> {
        let limb = |start: u32| {
            let limb = self.extract(start, LIMB_BITS.min(self.width() - start)).trimmed();
            match limb.pieces()[..] {
                [(_, low), (zeros, _), ..] if low.is_false() => {
                    (start + zeros, limb.extract(zeros, limb.width() - zeros))
                }
                _ => (start, limb),
            }
        };
        (0..self.width()).step_by(LIMB_BITS as usize).map(limb).collect()
    }

    /// A term and a factor, of which so many bits are needed.
    fn times_limb(self, other: Expr, needed: u32) -> (Expr, u128) {
        for (a, b) in [(self, other), (other, self)] {
            let node = a.node();
            match node.op {
                Op::Constant(bits) => return (b, bits),
                Op::Fill => return (node.operands[0].select(b, b.like(0)), low_bits(node.width)),
                _ if node.width == 1 => return (a.select(b, b.like(0)), 1),
                _ => {}
            }
        }
        let width = needed.next_power_of_two().max(8).min(self.width() + other.width());
        let mut both = [self, other].map(|it| it.extract(0, width.min(it.width())));
        both.sort_unstable();
        (Expr::plain(Op::Product, width, &both), 1)
    }

    pub(crate) fn quotient(self, sign: Sign, divisor: Expr) -> Expr {
        match divisor.value().filter(|it| sign == Sign::Unsigned && it.is_power_of_two()) {
            Some(power) => self.shifted_right(sign, Expr::constant(8, power.ilog2().into())),
            None => Expr::plain(Op::Quotient(sign), self.width(), &[self, divisor]),
        }
    }

    pub(crate) fn remainder(self, sign: Sign, divisor: Expr) -> Expr {
        match divisor.value().filter(|it| sign == Sign::Unsigned && it.is_power_of_two()) {
            Some(power) => self & self.like(power - 1),
            None => Expr::plain(Op::Remainder(sign), self.width(), &[self, divisor]),
        }
    }

    pub(crate) fn shifted_left(self, by: Expr) -> Expr {
        let width = self.width();
        match by.value().map(|it| it.min(width.into()) as u32) {
            Some(0) => self,
            Some(by) if by == width => self.like(0),
            Some(by) => Expr::concat([Expr::zero(by), self.extract(0, width - by)]),
            None if self.is_false() => self,
            None => Expr::plain(Op::ShiftLeft, width, &[self, by.trimmed()]),
        }
    }

    pub(crate) fn shifted_right(self, sign: Sign, by: Expr) -> Expr {
        let (width, bits) = (self.width(), self.significant_bits(sign));
        match by.value().map(|it| it.min(width.into()) as u32) {
            _ if sign == Sign::Signed && self.top_bit().is_false() => self.shifted_right(Sign::Unsigned, by),
            Some(by) if by < width => self.extract(by, width - by).extended(sign, width),
            Some(_) if sign == Sign::Signed => self.top_bit().fill(width),
            Some(_) => self.like(0),
            None if self.is_false() => self,
            None => Expr::plain(Op::ShiftRight(sign), bits, &[self.extract(0, bits), by.trimmed()])
                .extended(sign, width),
        }
    }

    pub(crate) fn is(self, bits: u128) -> Expr {
        self.equals(self.like(bits))
    }

    pub(crate) fn equals(self, other: Expr) -> Expr {
        debug_assert_eq!(self.width(), other.width());
        // A constant comes second.
        let [a, b] = if (self.value().is_some(), self) < (other.value().is_some(), other) {
            [self, other]
        } else {
            [other, self]
        };
        remembered(Call::Equal(a, b), || a.simpler_equality(b), || Expr::plain(Op::Equal, 1, &[a, b]))
    }

    fn simpler_equality(self, other: Expr) -> Option<Expr> {
        let (node, width) = (self.node(), self.width());
        let [a, b] = narrowed(Sign::Unsigned, narrowed(Sign::Signed, [self, other]));
        let are_masks =
            width == lanes() && (a.is_mask() || b.is_mask()) && !a.is_varying() && !b.is_varying();
        let operand = |n: usize| node.operands[n];
        Some(match (&node.op, other.value()) {
            _ if self == other => true.into(),
            _ if width == 1 => !(self ^ other),
            _ if a != self => a.equals(b),
            _ if are_masks => !(a.lane_bit() ^ b.lane_bit()).any(),
            (_, Some(bits)) if bits > self.most() => false.into(),
            (Op::Concat, Some(bits)) => {
                Expr::all(self.pieces().into_iter().map(|(start, piece)| piece.is(bits >> start)))
            }
            (Op::Not, Some(bits)) => operand(0).is(!bits),
            (Op::Select, Some(bits)) if operand(1).value().or(operand(2).value()).is_some() => {
                operand(0).select(operand(1).is(bits), operand(2).is(bits))
            }
            _ => self.equal_difference(other)?,
        })
    }

    fn equal_difference(self, other: Expr) -> Option<Expr> {
        let width = self.width();
        let mut linear = Linear::of(width, [(self, 1), (other, u128::MAX)], 0);
        let zeros = linear.terms.iter().map(|it| it.1.trailing_zeros()).min().unwrap_or(u32::MAX);
        if linear.terms.is_empty() || linear.constant.trailing_zeros() < zeros {
            return Some((linear.constant == 0).into());
        }
        [self, other].iter().any(|it| matches!(it.node().op, Op::Sum(_))).then_some(())?;
        if linear.terms[0].1 >> (width - 1) == 1 {
            linear.negate();
        }
        let constant = Expr::constant(width, std::mem::take(&mut linear.constant).wrapping_neg());
        Some(match (linear.term(), &linear.terms[..]) {
            (_, &[(a, 1), (b, factor)]) if factor == low_bits(width) && constant.is_false() => {
                let mut both = [a, b].map(|it| it.resized(width));
                both.sort_unstable();
                Expr::plain(Op::Equal, 1, &both)
            }
            (sum, _) if matches!(sum.node().op, Op::Sum(_)) => Expr::plain(Op::Equal, 1, &[sum, constant]),
            (simpler, _) => simpler.equals(constant),
        })
    }

    pub(crate) fn less(self, sign: Sign, other: Expr) -> Expr {
        debug_assert_eq!(self.width(), other.width());
        let [a, b] = narrowed(Sign::Signed, [self, other]);
        if sign == Sign::Signed && [a, b].iter().all(|it| it.top_bit().is_false()) {
            return a.less(Sign::Unsigned, b);
        }
        let [a, b] = if sign == Sign::Unsigned { narrowed(sign, [a, b]) } else { [a, b] };
        let greatest = low_bits(a.width()) >> u32::from(sign == Sign::Signed);
        match (sign, a.value(), b.value()) {
            _ if a == b || a.value() == Some(greatest) => false.into(),
            (_, Some(bits), None) => !b.less(sign, a.like(bits.wrapping_add(1))),
            (Sign::Signed, _, Some(0)) => a.top_bit(),
            (Sign::Unsigned, _, Some(0)) => false.into(),
            (Sign::Unsigned, _, Some(bits)) if a.most() < bits => true.into(),
            (Sign::Unsigned, _, Some(1)) => a.is(0),
            _ => Expr::plain(Op::Less(sign), 1, &[a, b]),
        }
    }

    /// Unsigned `<`.
    pub(crate) fn below(self, other: Expr) -> Expr {
        self.less(Sign::Unsigned, other)
    }

    /// The entry of the table that this is the index of.
    pub(crate) fn look_up(self, table: &[u64], width: u32) -> Expr {
        let (index, entry) = (self.trimmed(), |at: u64| table.get(at as usize).copied().unwrap_or(0));
        let node = index.node();
        if let Op::Lookup(inner) = &node.op
            && node.operands[0].most() < inner.len() as u128
        {
            return node.operands[0].look_up(&Vec::from_iter(inner.iter().map(|&it| entry(it))), width);
        }
        let reached = (table.len() as u128).min(index.most().saturating_add(1)) as usize;
        let table = Rc::from_iter(table[..reached].iter().map(|it| it & low_bits(width) as u64));
        let is_whole = index.most() < reached as u128;
        match &table[..] {
            [first, ..] if is_whole && table.iter().all(|it| it == first) => {
                Expr::constant(width, (*first).into())
            }
            _ if is_whole && table.iter().copied().eq(0..reached as u64) => index.resized(width),
            _ => Expr::plain(Op::Lookup(table), width, &[index]),
        }
    }
}
