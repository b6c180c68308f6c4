//! From claims to a verdict.

use std::time::{Duration, Instant};

use rustc_hash::{FxHashMap, FxHashSet};

use super::claims::Claim;
use super::{Budget, Finder, Verdict};
use crate::expr::evaluate::Valuation;
use crate::expr::{Expr, Op, Rewriter, SourceKind, cone, lanes, listing};
use crate::solve::samples::samples;
use crate::solve::{self, Answer, Context, OUT_OF_TIME, Question, search, within};

/// A claim that takes longer is put off until equal terms have been joined.
const FIRST_TRY: Duration = Duration::from_millis(500);
/// With more terms than this, equal ones are joined before any try.
const LARGE: usize = 1500;
/// So many claims are searched for a counterexample that can be replayed.
const MOST_DOUBTS: usize = 3;
/// Fewer samples than this tell too few terms apart.
const LEAST_SAMPLES: usize = 8;

pub(super) struct Problem {
    /// They hold in every lane.
    pub(super) assumptions: Vec<Expr>,
    /// Whether the followed lane runs at all.
    pub(super) is_active: Expr,
    /// Those about a lane that runs, and those about one that does not.
    pub(super) claims: [Vec<Claim>; 2],
    /// When the specification, and when the code, goes past the bound on loops.
    pub(super) beyond: [Expr; 2],
    /// Whether something else has been bounded.
    pub(super) is_bounded: bool,
    pub(super) typical: Vec<(Expr, u128)>,
}

/// What a caller knows of counterexamples.
pub(super) trait Replay {
    type Fault;

    /// The sets of further assumptions under which one is sought, the plainest first. `inputs` are all that are read.
    fn preferences(&self, inputs: &[Expr]) -> Vec<Vec<Expr>>;
    /// Values that put the followed lane in a launch which can be run.
    fn first_item(&self) -> Vec<(Expr, u128)>;
    /// Runs both sides on an input that meets the set with this number.
    fn replay(&mut self, preference: usize, input: &mut Valuation) -> Option<Self::Fault>;
}

struct Decision<'a, R> {
    context: Context,
    is_active: Expr,
    samples: Vec<Valuation>,
    replay: &'a mut R,
    deadline: Instant,
}

impl Claim {
    fn terms(&self) -> [Expr; 4] {
        [self.premise, self.conclusion, self.sides[0], self.sides[1]]
    }

    fn with_terms(&self, [premise, conclusion, wanted, found]: [Expr; 4]) -> Claim {
        Claim { what: self.what.clone(), premise, conclusion, sides: [wanted, found] }
    }

    fn broken(&self) -> Expr {
        self.premise & !self.conclusion
    }
}

/// The same in a wave that has only the followed lane, and that nothing disturbs.
fn alone(truth: Expr, is_active: Expr) -> Expr {
    let (mut rewriter, mut votes) = (Rewriter::default(), FxHashMap::default());
    let mut rewritten = |term: Expr, votes: &FxHashMap<Expr, Expr>| {
        let change = |old: Expr, new: Expr| match new.node().op {
            Op::Input(source, _) if source.kind == SourceKind::Disturbance => new.like(0),
            _ if old == is_active => true.into(),
            _ => votes.get(&old).copied().unwrap_or(new),
        };
        rewriter.rewrite(term, |it| !it.node().op.binds_lane(), change)
    };
    for term in cone([truth], |_| true).into_iter().filter(|it| it.node().op.binds_lane()) {
        let (node, vote) = (term.node(), rewritten(term.node().operands[0], &votes));
        let value = match node.op {
            Op::Ballot(first) => vote.resized(lanes()).shifted_left(Expr::lane()).extract(first, node.width),
            Op::First => vote.select(Expr::lane(), term.like(0)),
            _ => vote,
        };
        votes.insert(term, value);
    }
    rewritten(truth, &votes)
}

impl Problem {
    pub(super) fn decide<R: Replay>(self, budget: &Budget, replay: &mut R) -> Verdict<R::Fault> {
        // No more reads look through merges, so they can become choices and be simplified as those.
        let mut rewriter = Rewriter::default();
        let unmerged = |_, new: Expr| match (new.node().op.clone(), &new.node().operands[..]) {
            (Op::Merge, &[condition, then, otherwise]) => condition.select(then, otherwise),
            _ => new,
        };
        let mut normal = |term: Expr| rewriter.rewrite(term, |_| true, unmerged);
        let [too_long, code_too_long] = self.beyond.map(&mut normal);
        let defined = Vec::from_iter(self.assumptions.iter().map(|&it| normal(it)).chain([!too_long]));
        let mut is_bounded = self.is_bounded;
        let mut doubt = None;
        for (claims, own) in self.claims.iter().zip([self.is_active, !self.is_active]) {
            let claims = Vec::from_iter(
                claims
                    .iter()
                    .filter(|it| !it.is_plain())
                    .map(|it| it.with_terms(it.terms().map(&mut normal))),
            );
            if claims.is_empty() && own != self.is_active {
                continue;
            }
            let mut decision =
                Decision::new([&defined[..], &[!code_too_long]].concat(), own, &self, budget, replay);
            match decision.all(claims) {
                Verdict::Proved { .. } => {}
                Verdict::Unknown(why) => doubt = doubt.or(Some(why)),
                refuted => return refuted,
            }
            if own == self.is_active && !code_too_long.is_false() {
                // Code that is still running when its specification has ended may never end.
                let context = Context::new(defined.clone(), own, self.typical.clone());
                let mut decision =
                    Decision { context, deadline: within(budget.deadline, 2 * FIRST_TRY), ..decision };
                let claim = Claim::that("it ends", true.into(), decision.context.simplified(!code_too_long));
                match decision.ask(&claim, decision.deadline) {
                    Answer::Never => {}
                    _ if let Some(fault) = decision.counterexample(&claim) => {
                        return Verdict::Refuted(fault, Finder::Solver);
                    }
                    _ => {
                        // More lanes or other waves may need more rounds, but one lane by itself must not.
                        let ends = decision.context.simplified(!alone(code_too_long, own));
                        let claim = Claim::that("it ends", true.into(), ends);
                        if !matches!(decision.ask(&claim, budget.deadline), Answer::Never) {
                            doubt = doubt
                                .or(Some("it is not shown that its loops end where they should".to_owned()));
                        }
                        is_bounded = true;
                    }
                }
            }
        }
        let mut decision =
            Decision::new([&defined[..], &[!code_too_long]].concat(), self.is_active, &self, budget, replay);
        match doubt.map_or_else(|| decision.is_possible(), Err) {
            Ok(true) => Verdict::Proved { is_bounded: is_bounded || !too_long.is_false() },
            Ok(false) => Verdict::Vacuous,
            Err(why) => Verdict::Unknown(why),
        }
    }
}

impl<'a, R: Replay> Decision<'a, R> {
    fn new(assumptions: Vec<Expr>, own: Expr, problem: &Problem, budget: &Budget, replay: &'a mut R) -> Self {
        let is_active = problem.is_active;
        let typical = [&[(is_active, (own == is_active).into())], &problem.typical[..]].concat();
        let samples = samples(&typical);
        Decision {
            context: Context::new(assumptions, own, typical),
            is_active: own,
            samples,
            replay,
            deadline: budget.deadline,
        }
    }

    fn is_allowed(context: &Context, input: &mut Valuation) -> bool {
        context.here.iter().all(|&it| input.holds(it))
    }

    fn is_possible(&mut self) -> Result<bool, String> {
        if self.samples.iter_mut().any(|it| Self::is_allowed(&self.context, it)) {
            return Ok(true);
        }
        match self.ask(&Claim::that("", true.into(), false.into()), self.deadline) {
            Answer::Never => Ok(false),
            Answer::Found(_) => Ok(true),
            Answer::Unknown(why) => Err(format!("no input is known on which it is defined: {why}")),
        }
    }

    fn ask(&self, claim: &Claim, deadline: Instant) -> Answer {
        search(&Question {
            context: Some(&self.context),
            sides: Some(claim.sides),
            ..Question::new(claim.broken(), deadline)
        })
    }

    fn simplified(&mut self, claims: Vec<Claim>) -> Vec<Claim> {
        let mut seen = FxHashSet::default();
        let simplified = claims.into_iter().map(|claim| {
            let [premise, conclusion, wanted, found] = claim.terms().map(|it| self.context.simplified(it));
            if premise.is_false() || conclusion.is_true() {
                return claim.with_terms([premise, conclusion, wanted, found]);
            }
            let [conclusion, wanted, found] = Context::under(premise, [conclusion, wanted, found]);
            claim.with_terms([premise, conclusion, wanted, found])
        });
        simplified.filter(|it| !it.broken().is_false() && seen.insert(it.broken())).collect()
    }

    fn swept(&mut self, claims: Vec<Claim>) -> Vec<Claim> {
        let (mut allowed, others): (Vec<_>, Vec<_>) = self
            .samples
            .iter_mut()
            .map(|it| (Self::is_allowed(&self.context, it), it.clone()))
            .partition(|it| it.0);
        allowed.extend(if allowed.len() < LEAST_SAMPLES { others } else { Vec::new() });
        let mut samples = Vec::from_iter(allowed.into_iter().map(|it| it.1));
        let roots = Vec::from_iter(claims.iter().flat_map(Claim::terms));
        let [wanted, found] = [0, 1].map(|side| Vec::from_iter(claims.iter().map(|it| it.sides[side])));
        let half = self.deadline.saturating_duration_since(Instant::now()) / 2;
        let swept =
            solve::sweep(&roots, [&wanted, &found], &self.context, &mut samples, Instant::now() + half);
        let claims = claims.iter().zip(swept.as_chunks().0).map(|(claim, &terms)| claim.with_terms(terms));
        self.simplified(claims.collect())
    }

    fn all(&mut self, claims: Vec<Claim>) -> Verdict<R::Fault> {
        let mut open = self.simplified(claims);
        let mut is_swept = cone(open.iter().map(Claim::broken), |_| true).len() > LARGE;
        open = if is_swept { self.swept(open) } else { open };
        open.reverse();
        let (mut doubts, mut runnable) =
            (Vec::new(), samples(&[&self.context.typical[..], &self.replay.first_item()].concat()));
        while let Some(claim) = open.pop().filter(|_| doubts.len() < MOST_DOUBTS) {
            let mut failing = runnable.iter_mut().filter_map(|it| {
                (it.holds(claim.broken()) && Self::is_allowed(&self.context, it)).then_some(it)
            });
            let sample = failing.next().cloned();
            let is_brief = !is_swept && sample.is_none();
            let why = match self.ask(
                &claim,
                if is_brief { within(self.deadline, FIRST_TRY) } else { self.share(sample.is_some()) },
            ) {
                Answer::Never => continue,
                Answer::Unknown(_) if is_brief => {
                    open.push(claim);
                    (open, is_swept) = (self.swept(open), true);
                    continue;
                }
                Answer::Found(_) if let Some(fault) = self.counterexample(&claim) => {
                    return Verdict::Refuted(fault, Finder::Solver);
                }
                Answer::Found(_) => "z3 has a counterexample, but no run of it shows a fault".to_owned(),
                Answer::Unknown(why) => why,
            };
            if let Some(fault) = sample.and_then(|mut it| self.replay_sample(&mut it)) {
                return Verdict::Refuted(fault, Finder::Sample);
            }
            log::debug!("it is not shown that {}, which fails if\n{}", claim.what, listing(claim.broken()));
            let is_over = why == OUT_OF_TIME;
            doubts.push(format!("it is not shown that {}: {why}", claim.what));
            if is_over {
                break;
            }
        }
        doubts.into_iter().next().map_or(Verdict::Proved { is_bounded: false }, Verdict::Unknown)
    }

    /// A claim that is known to fail leaves half of the time for a counterexample that can be replayed.
    fn share(&self, is_doomed: bool) -> Instant {
        if is_doomed {
            Instant::now() + self.deadline.saturating_duration_since(Instant::now()) / 2
        } else {
            self.deadline
        }
    }

    fn inputs(&self, claim: Option<&Claim>) -> Vec<Expr> {
        let roots = self.context.everywhere.iter().copied().chain(claim.map(Claim::broken));
        cone(roots, |_| true).into_iter().filter(|it| matches!(it.node().op, Op::Input(..))).collect()
    }

    /// The last preference asks for nothing, if a sample can be replayed at all.
    fn replay_sample(&mut self, sample: &mut Valuation) -> Option<R::Fault> {
        let last = self.replay.preferences(&[]).len().checked_sub(1)?;
        self.replay.replay(last, sample)
    }

    fn counterexample(&mut self, claim: &Claim) -> Option<R::Fault> {
        let preferences = self.replay.preferences(&self.inputs(Some(claim)));
        for (number, preference) in preferences.into_iter().enumerate() {
            let everywhere = [&self.context.everywhere[..], &preference].concat();
            let mut context = Context::new(everywhere, self.is_active, self.context.typical.clone());
            let wanted = context.simplified(claim.broken());
            let question = Question {
                context: Some(&context),
                sides: Some(claim.sides),
                is_for_whole_wave: true,
                ..Question::new(wanted, self.share(true))
            };
            match search(&question) {
                Answer::Found(mut input) => {
                    if let Some(fault) = self.replay.replay(number, &mut input) {
                        return Some(fault);
                    }
                }
                // A later one asks z3 the same with less help.
                Answer::Unknown(why) if why == OUT_OF_TIME => break,
                _ => {}
            }
        }
        None
    }
}
