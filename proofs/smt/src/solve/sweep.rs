//! Makes one term of each two that are equal, from the inputs up, so that no query is about more than a small difference.
//!
//! This is SAT sweeping (Kuehlmann, 2004): concrete runs propose the pairs, and z3 proves each.

use std::time::{Duration, Instant};

use rustc_hash::{FxHashMap, FxHashSet};

use super::samples::signature;
use super::{Answer, Context, Question, is_impossible_locally, search, within};
use crate::expr::evaluate::Valuation;
use crate::expr::{Expr, Op, Rewriter, cone};

const TIME_FOR_A_PAIR: Duration = Duration::from_millis(400);
/// How many of the terms with its signature a term is tried against.
const MOST_TRIES: usize = 2;

struct Sweep<'a> {
    context: &'a Context,
    samples: &'a mut [Valuation],
    /// Inputs that have told two terms with one signature apart.
    separating: Vec<Valuation>,
    /// By their signature, the terms of each side.
    classes: FxHashMap<u64, [Vec<Expr>; 2]>,
    deadline: Instant,
}

/// Gives each of `roots` with the terms of its two `sides` joined where the assumptions make them equal.
/// The `samples` must meet those.
pub(crate) fn sweep(
    roots: &[Expr],
    sides: [&[Expr]; 2],
    context: &Context,
    samples: &mut [Valuation],
    deadline: Instant,
) -> Vec<Expr> {
    let enters = |it: Expr| !it.node().op.binds_lane();
    let cones = sides.map(|it| FxHashSet::from_iter(cone(it.iter().copied(), enters)));
    let mut sweep =
        Sweep { context, samples, separating: Vec::new(), classes: FxHashMap::default(), deadline };
    let mut rewriter = Rewriter::default();
    let mut change = |old: Expr, new: Expr| match cones.each_ref().map(|it| it.contains(&old)) {
        [false, false] => new,
        is_in => sweep.representative(new, is_in),
    };
    // In this order a term meets its like soon after both have got their new operands.
    for term in cone(roots.iter().copied(), enters) {
        rewriter.rewrite(term, enters, &mut change);
    }
    roots.iter().map(|&it| rewriter.rewrite(it, enters, &mut change)).collect()
}

impl Sweep<'_> {
    fn representative(&mut self, term: Expr, is_in: [bool; 2]) -> Expr {
        let op = term.node().op.clone();
        if Instant::now() > self.deadline || matches!(op, Op::Constant(_)) {
            return term;
        }
        let key = signature(term, self.samples);
        let first = self.samples[0].value(term);
        let is_constant = self.samples.iter_mut().all(|it| it.value(term) == first);
        let class = self.classes.entry(key).or_default();
        let others = &class[usize::from(is_in[0])];
        // Few samples hit the rare case of a test, so most that look constant are not. Addresses that meet are.
        let candidates = match is_in {
            [true, true] => Vec::new(),
            _ if others.contains(&term) => Vec::new(),
            _ if is_constant => Vec::from_iter((op == Op::Equal && first == 1).then(|| true.into())),
            _ => others.iter().rev().take(MOST_TRIES).copied().collect(),
        };
        let kept = candidates.into_iter().find(|&it| self.are_equal([it, term])).unwrap_or(term);
        for (side, _) in self.classes.entry(key).or_default().iter_mut().zip(is_in).filter(|it| it.1) {
            side.extend((!side.contains(&kept)).then_some(kept));
        }
        kept
    }

    fn are_equal(&mut self, sides @ [a, b]: [Expr; 2]) -> bool {
        if self.separating.iter_mut().any(|it| it.value(a) != it.value(b)) {
            return false;
        }
        let (wanted, deadline) = (!a.equals(b), within(self.deadline, TIME_FOR_A_PAIR));
        if wanted.is_false() || is_impossible_locally(wanted, sides, deadline) {
            return true;
        }
        match search(&Question {
            context: Some(self.context),
            sides: Some(sides),
            ..Question::new(wanted, deadline)
        }) {
            Answer::Never => return true,
            Answer::Found(input) => self.separating.push(*input),
            Answer::Unknown(_) => {}
        }
        false
    }
}
