//! Looks for an input on which a truth holds, with as little as possible in z3's query.
//!
//! It is abstraction and refinement (Clarke and others, 2000). At first a query has no assumption, and each product,
//! quotient, float operation, ballot and input in it is a variable of its own. If that cannot hold, nothing can. If it
//! can, z3's model is evaluated exactly, and what it has got wrong joins the next query.

mod context;
pub(crate) mod floats;
mod lemmas;
mod query;
pub(crate) mod samples;
mod sweep;

use std::time::{Duration, Instant};

use rustc_hash::FxHashSet;

pub(crate) use self::context::Context;
use self::query::{Model, Query};
pub(crate) use self::sweep::sweep;
use crate::expr::evaluate::Valuation;
use crate::expr::{Expr, Op, SourceKind, cone, lanes};

/// So many models may be corrected at one point each, for functions of which z3 has no theory.
const MOST_POINT_ROUNDS: u32 = 3;
/// Assumptions join a query so many at a time.
const MOST_NEW_ASSUMPTIONS: usize = 64;
/// An iteration that starts from an approximate reciprocal is almost never proved, so it gets this share of the time.
const SHARE_OF_ITERATIONS: u32 = 10;

#[derive(Clone, Copy)]
pub(crate) struct Question<'a> {
    pub(crate) wanted: Expr,
    pub(crate) context: Option<&'a Context>,
    /// Whether the assumptions must hold also in the lanes that `wanted` says nothing of.
    pub(crate) is_for_whole_wave: bool,
    /// The terms that `wanted` compares. What both are made of is the last to be explained to z3.
    pub(crate) sides: Option<[Expr; 2]>,
    pub(crate) deadline: Instant,
}

pub(crate) enum Answer {
    Never,
    Found(Box<Valuation>),
    Unknown(String),
}

impl Question<'_> {
    pub(crate) fn new(wanted: Expr, deadline: Instant) -> Self {
        Question { wanted, context: None, is_for_whole_wave: false, sides: None, deadline }
    }
}

pub(crate) const OUT_OF_TIME: &str = "z3 ran out of time";
const APPROXIMATE: &str = "it rests on the error of an approximate instruction";

fn shared(sides: [Expr; 2]) -> FxHashSet<Expr> {
    let first = FxHashSet::from_iter(cone([sides[0]], |_| true));
    cone([sides[1]], |_| true).into_iter().filter(|it| first.contains(it)).collect()
}

fn is_costly(op: &Op) -> bool {
    matches!(op, Op::Product | Op::Quotient(_) | Op::Remainder(_) | Op::Apply(_)) || op.binds_lane()
}

/// Whether `wanted` cannot hold even if all that both sides are made of could be anything.
pub(crate) fn is_impossible_locally(wanted: Expr, sides: [Expr; 2], deadline: Instant) -> bool {
    let shared = shared(sides);
    let is_opaque = |term: Expr| match &term.node().op {
        Op::Constant(_) | Op::Lane | Op::Extract(_) | Op::Concat | Op::Fill | Op::Not => false,
        op => is_costly(op) || shared.contains(&term),
    };
    matches!(Query::new(&[wanted], is_opaque).solve(deadline), Ok(None))
}

struct Search<'a> {
    question: Question<'a>,
    asserted: FxHashSet<Expr>,
    /// The costly terms that z3 has been told the meaning of.
    explained: FxHashSet<Expr>,
    point_rounds: u32,
    is_hurried: bool,
}

pub(crate) fn search(question: &Question) -> Answer {
    let asserted = FxHashSet::from_iter([question.wanted]);
    let mut search = Search {
        question: *question,
        asserted,
        explained: FxHashSet::default(),
        point_rounds: 0,
        is_hurried: false,
    };
    loop {
        match search.round() {
            Ok(None) => {}
            Ok(Some(answer)) => return answer,
            Err(_) if search.is_hurried => {
                return Answer::Unknown(APPROXIMATE.to_owned());
            }
            Err(why) => return Answer::Unknown(why),
        }
    }
}

impl Search<'_> {
    /// None if there is to be another.
    fn round(&mut self) -> Result<Option<Answer>, String> {
        let mut asserted = Vec::from_iter(self.asserted.iter().copied());
        asserted.sort_unstable();
        if asserted.iter().any(|it| it.is_false()) {
            return Ok(Some(Answer::Never));
        }
        let is_opaque = |term: Expr| {
            let op = &term.node().op;
            op.binds_lane() || is_costly(op) && !self.explained.contains(&term)
        };
        let query = Query::new(&asserted, is_opaque);
        let Some(model) = query.solve(self.question.deadline)? else { return Ok(Some(Answer::Never)) };
        let start = self.question.context.map_or(&[][..], |it| &it.typical);
        let (mut believed, conflicts) = model.valuation(start);
        let mut new = conflicts;
        for (filler, seed) in samples::FILLERS_OF_MODELS {
            let mut exact = believed.refilled(filler, seed);
            let holds = exact.holds(self.question.wanted);
            let broken = self.broken_assumptions(&model, &mut exact, holds);
            if holds && broken.is_empty() {
                return Ok(Some(Answer::Found(Box::new(exact))));
            }
            new.extend(broken);
        }
        new.extend(lemmas::congruences(&model.costly, &mut believed));
        new.extend(model.costly.iter().flat_map(|&it| lemmas::facts(it)).filter(|&it| !believed.holds(it)));
        if !self.assert(new) {
            self.explain(&model, &mut believed)?;
        }
        Ok(None)
    }

    /// Whether any is new.
    fn assert(&mut self, truths: impl IntoIterator<Item = Expr>) -> bool {
        let count = self.asserted.len();
        self.asserted.extend(truths.into_iter().filter(|it| !it.is_true()));
        self.asserted.len() > count
    }

    fn broken_assumptions(&self, model: &Model, exact: &mut Valuation, is_wanted: bool) -> Vec<Expr> {
        let Some(context) = self.question.context else { return Vec::new() };
        let mut broken = Vec::from_iter(context.here.iter().copied().filter(|&it| !exact.holds(it)));
        let mut others = model.other_lanes();
        if self.question.is_for_whole_wave && is_wanted && broken.is_empty() {
            others.extend((0..lanes()).map(Expr::lane_numbered));
        }
        for lane in others {
            let number = exact.value(lane) as u32;
            let there = context.everywhere.iter().filter(|&&it| exact.value_in(it, number) == 0);
            broken.extend(there.take(MOST_NEW_ASSUMPTIONS).map(|it| it.at(lane)));
        }
        // One that is in the query already still counts, since the model is then no counterexample.
        broken.sort_by_key(|it| self.asserted.contains(it));
        broken.truncate(if self.question.is_for_whole_wave { usize::MAX } else { MOST_NEW_ASSUMPTIONS });
        broken
    }

    /// Tells z3 what some of the terms that it has got wrong mean.
    fn explain(&mut self, model: &Model, believed: &mut Valuation) -> Result<(), String> {
        let open = Vec::from_iter(model.costly.iter().copied().filter(|it| !self.explained.contains(it)));
        let wrong =
            Vec::from_iter(open.iter().copied().filter(|&it| believed.value(it) != believed.unforced(it)));
        let (votes, wrong): (Vec<_>, Vec<_>) = wrong.into_iter().partition(|it| it.node().op.binds_lane());
        if !votes.is_empty() {
            self.assert(votes.iter().map(|&it| lemmas::in_all_lanes(it)));
            self.explained.extend(votes);
            return Ok(());
        }
        let shared = self.question.sides.map(shared).unwrap_or_default();
        let is_own = |it: &Expr| !shared.contains(it) && !it.node().op.binds_lane();
        let chosen = match wrong.iter().any(is_own) {
            true => open.into_iter().filter(is_own).collect(),
            false => wrong,
        };
        if chosen.is_empty() {
            return Err("it rests on which NaN an instruction gives, or on how far off it is".to_owned());
        }
        let (known, unknown): (Vec<_>, Vec<_>) =
            chosen.into_iter().partition(|&it| floats::lacking(it).is_none());
        let below = cone(known.iter().copied(), |it| !shared.contains(&it));
        let lacking = unknown
            .iter()
            .chain(&below)
            .filter(|it| !shared.contains(it))
            .find_map(|&it| floats::lacking(it));
        if let Some(name) = lacking.or_else(|| floats::lacking(*unknown.first()?)) {
            self.point_rounds += 1;
            let points = Vec::from_iter(unknown.iter().map(|&it| lemmas::at_point(it, believed)));
            let goes_on = self.point_rounds <= MOST_POINT_ROUNDS && self.assert(points);
            return goes_on
                .then_some(())
                .ok_or_else(|| format!("it rests on `{name}`, of which z3 has no theory"));
        }
        let is_error = |it: &Expr| matches!(it.node().op, Op::Input(source, _) if source.kind == SourceKind::Disturbance);
        let inputs = cone([self.question.wanted], |it| !shared.contains(&it));
        if !self.is_hurried
            && !self.question.is_for_whole_wave
            && inputs.iter().filter(|it| !shared.contains(it)).any(is_error)
        {
            let left = self.question.deadline.saturating_duration_since(Instant::now());
            (self.is_hurried, self.question.deadline) = (true, Instant::now() + left / SHARE_OF_ITERATIONS);
        }
        self.explained.extend(known);
        Ok(())
    }
}

/// The earlier of a deadline and so long from now.
pub(crate) fn within(deadline: Instant, time: Duration) -> Instant {
    deadline.min(Instant::now() + time)
}
