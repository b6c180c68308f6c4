//! What may be assumed, and the terms that this settles.

use rustc_hash::FxHashMap;

use crate::expr::{Expr, Rewriter};

/// Each pass lets what the last one has shown simplify the other assumptions.
const PASSES: usize = 3;

pub(crate) struct Context {
    /// They hold in every lane.
    pub(crate) everywhere: Vec<Expr>,
    /// All that holds in the followed lane, simplified.
    pub(crate) here: Vec<Expr>,
    /// Values for some inputs that the assumptions are likely to allow.
    pub(crate) typical: Vec<(Expr, u128)>,
    facts: Facts,
}

/// Truths whose values are known in the followed lane.
#[derive(Default)]
struct Facts {
    known: FxHashMap<Expr, bool>,
    rewriter: Rewriter,
}

impl Facts {
    fn learn(&mut self, truths: &[Expr]) {
        self.known.extend(truths.iter().map(|&it| it.negated_term().map_or((it, true), |it| (it, false))));
        self.rewriter = Rewriter::default();
    }

    /// What is known of this lane says nothing of the others, so ballots stay as they are.
    fn apply(&mut self, term: Expr) -> Expr {
        let known = |it: Expr| self.known.get(&it).map(|&holds| Expr::from(holds));
        self.rewriter.rewrite(
            term,
            |it| !it.node().op.binds_lane(),
            |old, new| known(old).or(known(new)).unwrap_or(new),
        )
    }

    /// One of the known truths, with the others applied inside it.
    fn inside(&mut self, truth: Expr) -> Expr {
        let atom = truth.negated_term().unwrap_or(truth);
        if atom.node().op.binds_lane() {
            return truth;
        }
        self.apply(atom);
        self.rewriter.with_new_operands(atom) ^ (atom != truth).into()
    }
}

impl Context {
    /// `own` holds in the followed lane alone.
    pub(crate) fn new(everywhere: Vec<Expr>, own: Expr, typical: Vec<(Expr, u128)>) -> Context {
        let mut here = Vec::from_iter(everywhere.iter().chain([&own]).flat_map(|it| it.conjuncts()));
        let mut facts = Facts::default();
        for _ in 0..PASSES {
            facts.learn(&here);
            here = here.iter().flat_map(|&it| facts.inside(it).conjuncts()).collect();
            here.sort_unstable();
            here.dedup();
        }
        facts.learn(&here);
        Context { everywhere, here, typical, facts }
    }

    /// A term that is the same wherever the assumptions hold.
    pub(crate) fn simplified(&mut self, term: Expr) -> Expr {
        self.facts.apply(term)
    }

    /// The same for terms that matter only where `premise` holds.
    pub(crate) fn under<const N: usize>(premise: Expr, terms: [Expr; N]) -> [Expr; N] {
        let mut facts = Facts::default();
        facts.learn(&premise.conjuncts());
        if facts.known.is_empty() { terms } else { terms.map(|it| facts.apply(it)) }
    }
}
