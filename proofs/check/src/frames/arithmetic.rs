//! Arithmetic on terms. Sums are kept in a normal form, so that any way to compute an address gives the same term.

use std::ops::RangeInclusive;

use wavecheck_amd::machine::{Alu, TruthTable};

use super::term::{Addends, Node, Operator, Term, Terms};

const MINUS_ONE: u32 = u32::MAX;

impl Terms<'_> {
    pub(super) fn value(&mut self, alu: Alu, arguments: [Term; 3]) -> Term {
        self.lifted(arguments, &|terms, arguments| {
            let simplified = terms.simplified(alu, arguments);
            simplified.unwrap_or_else(|| terms.add(Node::Apply(Operator::Value(alu), arguments)))
        })
    }

    /// The flag of an operation on one dword.
    pub(super) fn flag(&mut self, alu: Alu, arguments: [Term; 3]) -> Term {
        self.lifted(arguments, &|terms, mut arguments| {
            let most: u64 = arguments.iter().fold(0, |sum, &it| terms.max(it).saturating_add(sum));
            match alu {
                Alu::Add if most <= u32::MAX.into() => return Term::ZERO,
                Alu::AddSigned if most <= i32::MAX as u64 => return Term::ZERO,
                Alu::Add | Alu::AddSigned => arguments.sort_unstable(),
                Alu::Subtract | Alu::SubtractSigned => {}
                _ => {
                    let value = terms.value(alu, arguments);
                    return terms.is_not_zero(value);
                }
            }
            terms.add(Node::Apply(Operator::Flag(alu), arguments))
        })
    }

    pub(super) fn is_not_zero(&mut self, term: Term) -> Term {
        match self.as_sum(term) {
            (constant, addends) if addends.is_empty() => self.constant((constant != 0).into()),
            (0, addends) if addends.len() == 1 && self.max(addends[0].0) == 1 => addends[0].0,
            _ => self.apply(Operator::Flag(Alu::Bitwise(TruthTable::FIRST)), [term, Term::ZERO, Term::ZERO]),
        }
    }

    pub(super) fn plus(&mut self, a: Term, b: Term) -> Term {
        self.value(Alu::Add, [a, b, Term::ZERO])
    }

    pub(super) fn minus(&mut self, a: Term, b: Term) -> Term {
        self.value(Alu::Subtract, [a, b, Term::ZERO])
    }

    pub(super) fn with_constant(&mut self, alu: Alu, a: Term, b: u32) -> Term {
        let b = self.constant(b);
        self.value(alu, [a, b, Term::ZERO])
    }

    pub(super) fn not(&mut self, term: Term) -> Term {
        self.minus(Term::ONES, term)
    }

    /// How many of its low bits are known to be zero.
    pub(super) fn trailing_zeros(&self, term: Term) -> u32 {
        let (constant, addends) = self.as_sum(term);
        addends.iter().fold(constant, |all, (_, factor)| all | factor).trailing_zeros()
    }

    /// The signed bounds of `a - b`, where these differ only by constants and by rounding down to a power of two.
    pub(super) fn distance(&mut self, a: Term, b: Term) -> Option<RangeInclusive<i64>> {
        let (mut rest, mut slack) = (self.minus(a, b), [0, 0]);
        for (addend, factor) in self.as_sum(rest).1 {
            let &Node::Apply(Operator::Value(Alu::ShiftRight), [rounded, shift, _]) = self.node(addend)
            else {
                continue;
            };
            let unit = 1_u32.checked_shl(self.as_constant(shift)?)?;
            let sign = [1, MINUS_ONE].into_iter().find(|sign| sign.wrapping_mul(unit) == factor)?;
            // Rounding takes off the low bits, of which those below `step` are known.
            let (constant, addends) = self.as_sum(rounded);
            let step = 1 << addends.iter().fold(unit, |all, (_, factor)| all | factor).trailing_zeros();
            let [least, most] = [constant % step, unit - step + constant % step].map(i64::from);
            slack = if sign == 1 {
                [slack[0] - most, slack[1] - least]
            } else {
                [slack[0] + least, slack[1] + most]
            };
            rest = self.sum(0, &[(rest, 1), (addend, factor.wrapping_neg()), (rounded, sign)]);
        }
        let middle = i64::from(self.as_constant(rest)?.cast_signed());
        Some(middle + slack[0]..=middle + slack[1])
    }

    pub(super) fn as_sum(&self, term: Term) -> (u32, Addends) {
        match self.node(term) {
            Node::Sum { constant, addends } => (*constant, addends.clone()),
            _ => (0, [(term, 1)].into_iter().collect()),
        }
    }

    fn sum(&mut self, mut constant: u32, parts: &[(Term, u32)]) -> Term {
        let mut all = Addends::new();
        for &(part, scale) in parts {
            let (own, addends) = self.as_sum(part);
            constant = constant.wrapping_add(own.wrapping_mul(scale));
            for (addend, factor) in addends {
                let factor = factor.wrapping_mul(scale);
                match all.binary_search_by_key(&addend, |it| it.0) {
                    Ok(at) => all[at].1 = all[at].1.wrapping_add(factor),
                    Err(at) => all.insert(at, (addend, factor)),
                }
            }
        }
        all.retain(|(_, factor)| *factor != 0);
        match (constant, &all[..]) {
            (0, &[(only, 1)]) => only,
            _ => self.add(Node::Sum { constant, addends: all }),
        }
    }

    fn simplified(&mut self, alu: Alu, [a, b, c]: [Term; 3]) -> Option<Term> {
        let known = [a, b].map(|it| self.as_constant(it));
        // The hardware takes the low five bits of a shift count or a bit's index.
        let count = known[1].map(|it| it % u32::BITS);
        Some(match alu {
            Alu::Add | Alu::AddSigned => self.sum(0, &[(a, 1), (b, 1), (c, 1)]),
            Alu::Subtract | Alu::SubtractSigned => self.sum(0, &[(a, 1), (b, MINUS_ONE), (c, MINUS_ONE)]),
            Alu::MultiplyAdd24 if self.max(a).max(self.max(b)) >= 1 << 24 => return None,
            Alu::MultiplyAdd24 => {
                let product = known[1].map(|factor| (a, factor)).or(known[0].map(|factor| (b, factor)))?;
                self.sum(0, &[product, (c, 1)])
            }
            Alu::ShiftLeft => self.sum(0, &[(a, 1 << count?)]),
            Alu::ShiftRight => self.shifted_right(a, count?),
            Alu::Bitwise(table) => match known {
                [Some(a), Some(b)] => self.constant(table.apply(a, b)),
                [Some(a), None] => self.bitwise(b, [0, !0].map(|b| table.apply(a, b)))?,
                [None, Some(b)] => self.bitwise(a, [0, !0].map(|a| table.apply(a, b)))?,
                [None, None] if a == b => self.bitwise(a, [0, !0].map(|a| table.apply(a, a)))?,
                [None, None] => return None,
            },
            Alu::Select if self.max(c) > 1 => return None,
            Alu::Select => self.sum(known[1]?, &[(c, known[0]?.wrapping_sub(known[1]?))]),
            Alu::TestBit => self.split(a, 1).filter(|_| count == Some(0))?[1],
            Alu::ClearBit => self.bitwise(a, [0, !(1 << count?)])?,
        })
    }

    /// The bits of `if_set` where `term` has a 1, and those of `if_clear` elsewhere.
    fn bitwise(&mut self, term: Term, [if_clear, if_set]: [u32; 2]) -> Option<Term> {
        Some(match (if_clear, if_set) {
            _ if if_clear == if_set => self.constant(if_set),
            (MINUS_ONE, 0) => self.not(term),
            (0, mask) if mask.wrapping_neg().is_power_of_two() => {
                let bits = mask.trailing_zeros();
                let quotient = self.shifted_right(term, bits);
                self.sum(0, &[(quotient, 1 << bits)])
            }
            (0, mask) if (mask + 1).is_power_of_two() => self.split(term, mask.count_ones())?[1],
            (bits, MINUS_ONE) if u32::BITS - bits.leading_zeros() <= self.trailing_zeros(term) => {
                self.sum(bits, &[(term, 1)])
            }
            _ => return None,
        })
    }

    fn shifted_right(&mut self, term: Term, bits: u32) -> Term {
        match self.split(term, bits) {
            _ if bits == 0 => term,
            Some([high, _]) if self.max(high) <= u32::MAX.into() => {
                let (constant, mut addends) = self.as_sum(high);
                addends.iter_mut().for_each(|(_, factor)| *factor >>= bits);
                self.sum(constant >> bits, &addends)
            }
            _ => {
                let bits = self.constant(bits);
                self.add(Node::Apply(Operator::Value(Alu::ShiftRight), [term, bits, Term::ZERO]))
            }
        }
    }

    /// The term without its low `bits`, and those alone, if no carry goes from the one part to the other.
    fn split(&mut self, term: Term, bits: u32) -> Option<[Term; 2]> {
        let ((constant, addends), unit) = (self.as_sum(term), 1_u32 << bits);
        let (high, low): (Addends, Addends) = addends.into_iter().partition(|(_, factor)| factor % unit == 0);
        let parts = [self.sum(constant - constant % unit, &high), self.sum(constant % unit, &low)];
        (self.max(parts[1]) < unit.into()).then_some(parts)
    }
}
