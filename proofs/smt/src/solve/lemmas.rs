//! What is true of the terms that a query has as variables.

use rustc_hash::FxHashMap;
use wavecheck_core::bits::Truth;

use super::floats;
use crate::expr::evaluate::Valuation;
use crate::expr::{Expr, Op, Sign, lanes};

fn same(a: Expr, b: Expr) -> Expr {
    let width = a.width().max(b.width());
    a.resized(width).equals(b.resized(width))
}

/// For terms that have one operation and equal operands in a model, but other values: that they are equal then.
pub(super) fn congruences(terms: &[Expr], believed: &mut Valuation) -> Vec<Expr> {
    let (mut firsts, mut lemmas) = (FxHashMap::default(), Vec::new());
    for &term in terms.iter().filter(|it| !it.node().op.binds_lane()) {
        let node = term.node();
        let mut operands = Vec::from_iter(node.operands.iter().map(|&it| (believed.value(it), it)));
        if node.op == Op::Product || matches!(node.op, Op::Apply(function) if function.commutes()) {
            operands[..2].sort_unstable();
        }
        // The low bits of a product do not depend on how many more there are.
        let width = if node.op == Op::Product { 0 } else { node.width };
        let key = (node.op.clone(), width, Vec::from_iter(operands.iter().map(|it| it.0)));
        let (first, theirs) = firsts.entry(key).or_insert((term, operands.clone()));
        let [a, b] = [term, *first].map(|it| it.extract(0, node.width.min(first.width())));
        if believed.value(a) != believed.value(b) {
            lemmas.push(
                Expr::all(operands.iter().zip(theirs).map(|(a, b)| same(a.1, b.1))).implies(a.equals(b)),
            );
        }
    }
    lemmas
}

/// Truths that cost z3 far less than the term's meaning does.
pub(super) fn facts(term: Expr) -> Vec<Expr> {
    let (node, lane) = (term.node(), Expr::lane());
    let operand = node.operands[0];
    match node.op {
        Op::Any => vec![operand.implies(term), term.implies(operand.at(operand.first()))],
        Op::First => vec![operand.implies(!lane.below(term) & operand.at(term))],
        Op::Ballot(first) => {
            let place = lane.minus(Expr::lane_numbered(first));
            let is_inside = place.resized(8).below(Expr::constant(8, node.width.into()));
            vec![is_inside.implies(term.shifted_right(Sign::Unsigned, place).bit(0).equals(operand))]
        }
        Op::Apply(_) => floats::facts(term),
        _ => Vec::new(),
    }
}

/// The meaning of a term that binds the lane.
pub(super) fn in_all_lanes(term: Expr) -> Expr {
    let node = term.node();
    let vote = |lane: u32| node.operands[0].at(Expr::lane_numbered(lane));
    match node.op {
        Op::Ballot(first) => Expr::all((0..node.width).map(|it| term.bit(it).equals(vote(first + it)))),
        Op::Any => term.equals(Expr::one_of((0..lanes()).map(vote))),
        _ => term.equals(
            (0..lanes()).rfold(term.like(0), |later, it| vote(it).select(term.like(it.into()), later)),
        ),
    }
}

/// The value of a term, for the operands that it has in a model.
pub(super) fn at_point(term: Expr, believed: &mut Valuation) -> Expr {
    let are_these = Expr::all(term.node().operands.iter().map(|&it| it.is(believed.value(it))));
    are_these.implies(term.is(believed.unforced(term)))
}
