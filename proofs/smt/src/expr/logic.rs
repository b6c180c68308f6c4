//! Bitwise logic and choices.

use std::ops::{BitAnd, BitOr, BitXor, Not, Range};

use wavecheck_core::bits::Truth;
use wavecheck_ir::low_bits;

use super::{Expr, Op, Sign};

/// Registers have this many bits, so that is the most that the machine's logic has in one piece.
const PIECE_BITS: u32 = 32;
/// A constant with more runs of equal bits is a pattern, and no mask of fields.
const MOST_RUNS: usize = 6;
const MOST_OPERANDS: usize = 32;

/// The longest runs of bits that are each the same in all of `constants`.
fn runs(width: u32, constants: &[u128]) -> Vec<Range<u32>> {
    let starts_run = |&bit: &u32| constants.iter().any(|it| (it >> bit ^ it >> (bit - 1)) & 1 == 1);
    between(Vec::from_iter([0].into_iter().chain((1..width).filter(starts_run)).chain([width])))
}

fn between(cuts: Vec<u32>) -> Vec<Range<u32>> {
    cuts.windows(2).map(|it| it[0]..it[1]).collect()
}

fn in_registers(width: u32) -> Vec<Range<u32>> {
    between((0..width).step_by(PIECE_BITS as usize).chain([width]).collect())
}

/// The parts of a term that are all zeros or all ones, each with that bit.
fn solid_runs(term: Expr) -> Vec<(Range<u32>, bool)> {
    let of_piece = |(start, piece): (u32, Expr)| {
        let bits = piece.value()?;
        let all = Some(runs(piece.width(), &[bits])).filter(|it| it.len() <= MOST_RUNS)?;
        Some(all.into_iter().map(move |it| (start + it.start..start + it.end, bits >> it.start & 1 == 1)))
    };
    term.pieces().into_iter().filter_map(of_piece).flatten().collect()
}

/// The parts in which an operation is best done, if it is simpler in parts.
fn parts_of_logic(op: &Op, operands: [Expr; 2]) -> Option<Vec<Range<u32>>> {
    let (width, solid) = (operands[0].width(), operands.map(solid_runs));
    if width > PIECE_BITS {
        return Some(in_registers(width));
    }
    let mut cuts =
        Vec::from_iter(solid.iter().flatten().flat_map(|it| [it.0.start, it.0.end]).chain([0, width]));
    cuts.sort_unstable();
    cuts.dedup();
    let parts = between(cuts);
    let bits = |part: &Range<u32>| {
        solid.each_ref().map(|runs| runs.iter().find(|it| it.0.contains(&part.start)).map(|it| it.1))
    };
    let is_constant = |[a, b]: [Option<bool>; 2]| {
        a.and(b).is_some() || *op != Op::Xor && [a, b].contains(&Some(*op == Op::Or))
    };
    let is_simpler = parts.iter().all(|it| bits(it) != [None; 2]) || parts.iter().map(bits).any(is_constant);
    (parts.len() > 1 && is_simpler).then_some(parts)
}

impl Expr {
    fn part(self, bits: &Range<u32>) -> Expr {
        self.extract(bits.start, bits.end - bits.start)
    }

    /// The operand, if it is a [`Op::Not`].
    pub(crate) fn negated_term(self) -> Option<Expr> {
        let node = self.node();
        (node.op == Op::Not).then(|| node.operands[0])
    }

    pub(super) fn logic(self, op: &Op, other: Expr) -> Expr {
        let width = self.width();
        debug_assert_eq!(width, other.width());
        if self.value().and(other.value()).is_some() {
            return Expr::plain(op.clone(), width, &[self, other]);
        }
        if let Some(parts) = (width > 1).then(|| parts_of_logic(op, [self, other])).flatten() {
            return Expr::concat(parts.iter().map(|it| self.part(it).logic(op, other.part(it))));
        }
        let (ones, mut operands) = (low_bits(width), Vec::new());
        let mut constant = if *op == Op::And { ones } else { 0 };
        for mut term in [self, other] {
            if let Some(inner) = term.negated_term().filter(|_| *op == Op::Xor) {
                (term, constant) = (inner, constant ^ ones);
            }
            let node = term.node();
            let is_nested = node.op == *op && node.operands.len() < MOST_OPERANDS;
            for &it in if is_nested { &node.operands[..] } else { std::slice::from_ref(&term) } {
                match (it.value(), op) {
                    (None, _) => operands.push(it),
                    (Some(bits), Op::And) => constant &= bits,
                    (Some(bits), Op::Or) => constant |= bits,
                    (Some(bits), _) => constant ^= bits,
                }
            }
        }
        operands.sort_unstable();
        if *op == Op::Xor {
            parity(width, &operands, constant)
        } else {
            lattice(op, width, operands, constant)
        }
    }

    /// `then` if this holds, and else `otherwise`.
    pub(crate) fn select(self, then: Expr, otherwise: Expr) -> Expr {
        self.choice(Op::Select, then, otherwise, |condition, then, otherwise| {
            let width = then.width();
            let bits = [then, otherwise].map(|it| it.significant_bits(Sign::Unsigned)).into_iter().max()?;
            let in_parts = |parts: Vec<Range<u32>>| {
                Expr::concat(parts.iter().map(|it| condition.select(then.part(it), otherwise.part(it))))
            };
            Some(match (then.value(), otherwise.value()) {
                (Some(0), Some(b)) if b == low_bits(width) => (!condition).fill(width),
                (Some(a), Some(0)) if a == low_bits(width) => condition.fill(width),
                _ if bits < width => in_parts(between(vec![0, bits, width])),
                _ if width > PIECE_BITS => in_parts(in_registers(width)),
                (Some(a), Some(b)) => in_parts(Some(runs(width, &[a, b])).filter(|it| it.len() <= 3)?),
                _ if width > 1 => return None,
                (Some(0), _) => !condition & otherwise,
                (Some(_), _) => condition | otherwise,
                (_, Some(0)) => condition & then,
                (_, Some(_)) => !condition | then,
                _ if then == !otherwise => condition ^ otherwise,
                _ => return None,
            })
        })
    }

    /// The same, where control flow or the exec mask makes the choice.
    pub(crate) fn merge(self, then: Expr, otherwise: Expr) -> Expr {
        self.choice(Op::Merge, then, otherwise, |_, _, _| None)
    }

    fn choice(self, op: Op, then: Expr, otherwise: Expr, rule: fn(Expr, Expr, Expr) -> Option<Expr>) -> Expr {
        debug_assert_eq!((self.width(), then.width()), (1, otherwise.width()));
        let (condition, then, otherwise) =
            self.negated_term().map_or((self, then, otherwise), |it| (it, otherwise, then));
        let arm = |term: Expr, side: usize| {
            let node = term.node();
            if node.op == op && node.operands[0] == condition { node.operands[side] } else { term }
        };
        match (arm(then, 1), arm(otherwise, 2)) {
            (then, otherwise) if condition.is_true() || then == otherwise => then,
            (_, otherwise) if condition.is_false() => otherwise,
            (then, otherwise) => rule(condition, then, otherwise)
                .unwrap_or_else(|| Expr::plain(op, then.width(), &[condition, then, otherwise])),
        }
    }

    pub(crate) fn all(truths: impl IntoIterator<Item = Expr>) -> Expr {
        truths.into_iter().fold(true.into(), BitAnd::bitand)
    }

    pub(crate) fn one_of(truths: impl IntoIterator<Item = Expr>) -> Expr {
        truths.into_iter().fold(false.into(), BitOr::bitor)
    }

    /// Truths that all hold exactly if this one does.
    pub(crate) fn conjuncts(self) -> Vec<Expr> {
        let (mut open, mut found) = (vec![self], Vec::new());
        while let Some(truth) = open.pop() {
            let (node, inner) = (truth.node(), truth.negated_term().map(Expr::node));
            match inner.filter(|it| it.op == Op::Or) {
                Some(inner) => open.extend(inner.operands.iter().map(|&it| !it)),
                None if node.op == Op::And => open.extend(&node.operands),
                None => found.extend((!truth.is_true()).then_some(truth)),
            }
        }
        found
    }
}

fn parity(width: u32, sorted: &[Expr], constant: u128) -> Expr {
    let odd = sorted.chunk_by(|a, b| a == b).filter(|it| it.len() % 2 == 1);
    let mut operands = Vec::from_iter(odd.map(|it| it[0]));
    let is_inverted = constant == low_bits(width);
    operands.extend((constant != 0 && !is_inverted).then(|| Expr::constant(width, constant)));
    let term = if let [only] = operands[..] { only } else { Expr::plain(Op::Xor, width, &operands) };
    if is_inverted { !term } else { term }
}

/// An [`Op::And`] or an [`Op::Or`].
fn lattice(op: &Op, width: u32, mut sorted: Vec<Expr>, constant: u128) -> Expr {
    let absorbing = if *op == Op::And { 0 } else { low_bits(width) };
    sorted.dedup();
    let has_opposite = |it: &Expr| it.negated_term().is_some_and(|it| sorted.binary_search(&it).is_ok());
    if constant == absorbing || sorted.iter().any(has_opposite) {
        return Expr::constant(width, absorbing);
    }
    sorted.extend((constant != absorbing ^ low_bits(width)).then(|| Expr::constant(width, constant)));
    if let [only] = sorted[..] { only } else { Expr::plain(op.clone(), width, &sorted) }
}

impl Not for Expr {
    type Output = Expr;
    fn not(self) -> Expr {
        let node = self.node();
        match node.op {
            Op::Not => node.operands[0],
            Op::Fill => (!node.operands[0]).fill(node.width),
            Op::Concat => Expr::concat(node.operands.iter().map(|&it| !it)),
            _ => Expr::plain(Op::Not, node.width, &[self]),
        }
    }
}

macro_rules! operators {
    ($($operator:ident $method:ident $op:ident;)*) => {$(
        impl $operator for Expr {
            type Output = Expr;
            fn $method(self, other: Expr) -> Expr {
                self.logic(&Op::$op, other)
            }
        }
    )*};
}

operators! { BitAnd bitand And; BitOr bitor Or; BitXor bitxor Xor; }

impl Truth for Expr {
    fn xor(self, other: Expr) -> Expr {
        self ^ other
    }
}
