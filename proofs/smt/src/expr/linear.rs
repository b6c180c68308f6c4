//! Sums, as a factor for each of some terms and a constant.
//!
//! The form does not depend on the order of the additions, nor on whether a wide sum was made in one step or from its
//! halves and a carry. So two addresses that differ by a constant are seen to.

use wavecheck_ir::{low_bits, signed};

use super::slices::{MACHINE_WIDTHS, joined};
use super::{Expr, Node, Op, Sign, deeper};

/// A longer sum stays one term of the next, which bounds the work of a long chain.
const MOST_TERMS: usize = 512;

pub(super) struct Linear {
    width: u32,
    /// Each term counts as an unsigned number. Once it is [finished](Linear::of), they are in order and differ.
    pub(super) terms: Vec<(Expr, u128)>,
    pub(super) constant: u128,
}

/// The most that a sum can be, unless it may wrap.
pub(super) fn bound_of_sum(node: &Node, factors: &[u128]) -> Option<u128> {
    let mut terms = node.operands.iter().zip(factors);
    let constant = factors[node.operands.len()];
    let most = terms.try_fold(constant, |sum, (it, factor)| sum.checked_add(it.most().checked_mul(*factor)?));
    most.filter(|&it| it <= low_bits(node.width))
}

impl Linear {
    pub(super) fn of(width: u32, terms: impl IntoIterator<Item = (Expr, u128)>, constant: u128) -> Linear {
        let mut linear = Linear { width, terms: Vec::new(), constant };
        terms.into_iter().for_each(|(term, factor)| linear.add(term, factor));
        linear.gather();
        while linear.join_two() {
            linear.gather();
        }
        linear.constant &= low_bits(width);
        linear
    }

    fn add(&mut self, term: Expr, factor: u128) {
        let factor = factor & low_bits(self.width);
        if factor != 0 && deeper(|| self.add_parts(term, factor)).is_none() {
            self.terms.push((term, factor));
        }
    }

    /// None if the term has no simpler parts, and then nothing has been added.
    fn add_parts(&mut self, term: Expr, factor: u128) -> Option<()> {
        let (node, zeros) = (term.node(), factor.trailing_zeros());
        let (operands, counting) = (&node.operands[..], self.width - zeros);
        // Its top bit is then the last that counts, or does not count, so it makes no difference what it has lost.
        let may_wrap = node.width >= counting;
        let machine_width = MACHINE_WIDTHS.into_iter().find(|&it| it >= counting)?;
        let divided = |by: u32| (signed(factor, self.width) >> by) as u128;
        match node.op {
            Op::Constant(bits) => self.constant = self.constant.wrapping_add(bits.wrapping_mul(factor)),
            Op::Concat => term.pieces().into_iter().for_each(|(start, it)| self.add(it, factor << start)),
            Op::Fill => self.add(operands[0], factor.wrapping_mul(low_bits(node.width))),
            Op::Not => {
                self.constant = self.constant.wrapping_add(factor.wrapping_mul(low_bits(node.width)));
                self.add(operands[0], factor.wrapping_neg());
            }
            Op::Sum(ref factors)
                if operands.len() <= MOST_TERMS && (may_wrap || bound_of_sum(&node, factors).is_some()) =>
            {
                operands
                    .iter()
                    .zip(&factors[..])
                    .for_each(|(&it, own)| self.add(it, own.wrapping_mul(factor)));
                self.constant = self.constant.wrapping_add(factors[operands.len()].wrapping_mul(factor));
            }
            Op::Extract(0) if operands[0].most() <= low_bits(node.width) => self.add(operands[0], factor),
            // The high part of a number is the number less its low part.
            Op::Extract(start @ 1..)
                if start <= zeros
                    && (may_wrap || operands[0].most() >> start <= low_bits(node.width))
                    && matches!(operands[0].node().op, Op::Sum(_) | Op::Product) =>
            {
                let factor = divided(start);
                self.add(operands[0], factor);
                self.add(operands[0].extract(0, start), factor.wrapping_neg());
            }
            // A borrow, or a carry, is what a difference that has wrapped exceeds the true one by.
            Op::Less(Sign::Unsigned) if (16..=zeros).contains(&operands[0].width()) => {
                let (factor, [a, b]) = (divided(operands[0].width()), [operands[0], operands[1]]);
                [(a.minus(b), factor), (a, factor.wrapping_neg()), (b, factor)]
                    .into_iter()
                    .for_each(|(it, factor)| self.add(it, factor));
            }
            _ if may_wrap => {
                let fitted = match node.op {
                    Op::Input(..) => Expr::plain(node.op.clone(), machine_width, operands),
                    Op::Extract(0) => operands[0].extract(0, machine_width.min(operands[0].width())),
                    _ => term.extract(0, machine_width.min(node.width)),
                };
                self.add(Some(fitted).filter(|&it| it != term)?, factor);
            }
            _ => return None,
        }
        Some(())
    }

    fn gather(&mut self) {
        self.terms.sort_unstable();
        let total = |like: &[(Expr, u128)]| like.iter().fold(0_u128, |sum, it| sum.wrapping_add(it.1));
        let totals =
            self.terms.chunk_by(|a, b| a.0 == b.0).map(|it| (it[0].0, total(it) & low_bits(self.width)));
        self.terms = totals.filter(|it| it.1 != 0).collect();
    }

    /// Makes one term of two that are neighbouring parts of it.
    fn join_two(&mut self) -> bool {
        let is_part = |it: &&(Expr, u128)| matches!(it.0.node().op, Op::Input(..) | Op::Extract(_));
        let parts = Vec::from_iter(self.terms.iter().filter(is_part).take(64).copied());
        let found = parts.iter().find_map(|&(low, factor)| {
            let next = factor.unbounded_shl(low.width()) & low_bits(self.width);
            let mut highs = parts.iter().filter(|it| it.1 == next && it.0 != low);
            highs.find_map(|&(high, _)| Some(([low, high], joined(low, high)?, factor)))
        });
        let Some((both, whole, factor)) = found else { return false };
        let count = self.terms.len();
        self.terms.retain(|it| !both.contains(&it.0));
        self.add(whole, factor);
        if self.terms.len() >= count {
            self.gather();
            return false;
        }
        true
    }

    pub(super) fn negate(&mut self) {
        let all = self.terms.iter_mut().map(|it| &mut it.1).chain([&mut self.constant]);
        all.for_each(|it| *it = it.wrapping_neg() & low_bits(self.width));
    }

    pub(super) fn term(&self) -> Expr {
        let (width, ones) = (self.width, low_bits(self.width));
        match self.terms[..] {
            [(only, factor)] if factor == ones && self.constant == ones => !only.resized(width),
            [(only, factor)] if factor == ones && self.constant == 0 && only.width() == 1 => only.fill(width),
            _ => self.side_by_side().unwrap_or_else(|| {
                let (operands, mut factors): (Vec<_>, Vec<_>) = self.terms.iter().copied().unzip();
                factors.push(self.constant);
                Expr::plain(Op::Sum(factors.into()), width, &operands)
            }),
        }
    }

    /// If no two of its terms have a bit in the same place.
    fn side_by_side(&self) -> Option<Expr> {
        let (mut taken, mut placed) = (self.constant, Vec::new());
        for &(term, factor) in &self.terms {
            let start = factor.is_power_of_two().then(|| factor.trailing_zeros())?;
            let width = term.width().min(self.width - start);
            (taken & low_bits(width) << start == 0).then_some(())?;
            taken |= low_bits(width) << start;
            placed.push((start, term, width));
        }
        let constant = Expr::constant(self.width, self.constant);
        Some(
            placed
                .into_iter()
                .fold(constant, |all, (start, term, width)| all.with_part(start, term.extract(0, width))),
        )
    }
}

impl Expr {
    /// Of terms of any widths, each as an unsigned number and with a factor.
    pub(crate) fn sum(width: u32, terms: impl IntoIterator<Item = (Expr, u128)>, constant: u128) -> Expr {
        Linear::of(width, terms, constant).term()
    }

    pub(crate) fn plus(self, other: Expr) -> Expr {
        match (self.value(), other.value()) {
            (_, Some(0)) => self,
            (Some(0), _) => other,
            _ => Expr::sum(self.width(), [(self, 1), (other, 1)], 0),
        }
    }

    pub(crate) fn minus(self, other: Expr) -> Expr {
        Expr::sum(self.width(), [(self, 1), (other, u128::MAX)], 0)
    }

    /// A term with no constant in its sum, and the constant.
    pub(crate) fn base_and_offset(self) -> (Expr, u128) {
        let mut linear = Linear::of(self.width(), [(self, 1)], 0);
        let offset = std::mem::take(&mut linear.constant);
        (linear.term(), offset)
    }

    /// Whether it is `other` plus terms that have nothing to do with that.
    pub(crate) fn is_based_on(self, other: Expr) -> bool {
        Linear::of(self.width(), [(self, 1)], 0).terms.contains(&(other, 1))
    }
}
