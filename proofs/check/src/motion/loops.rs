//! The invariants of a loop, found by partition refinement (Alpern, Wegman and Zadeck, 1988).
//!
//! At first nothing is taken to change. Each back edge that refutes an assumption weakens it, and the proof runs again.
//! The assumptions are kept apart from the values that enter the loop, so an outer loop does not start an inner one anew.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::join::{Layout, State};
use super::term::{Node, Term, Terms};
use super::value::Value;
use crate::condition::Condition;

/// The number by which [`Layout::reached_by`] knows the way into a loop.
const ENTRY_EDGE: usize = u32::MAX as usize;

/// What is assumed of one value at the head.
#[derive(Clone, Copy, Default)]
struct Assumption {
    /// None if it never changes. Values of one class that enter equal stay equal.
    class: Option<u32>,
    /// It is a lane mask, and stays within this dword of the exec that enters.
    within_exec: Option<usize>,
    /// It enters as 0, and has just the lanes that have left that dword of exec. So exec is known again after the loop.
    has_left: Option<usize>,
    /// The second function's value that it enters as, since it enters undefined.
    partner: Option<usize>,
}

#[derive(Default)]
pub(super) struct Loop {
    assumptions: Vec<Assumption>,
    classes: u32,
    /// The terms that last entered, and the bits of that exec.
    entering: Vec<Term>,
    exec: Vec<Condition>,
    /// Whether a partner was one of several.
    pub(super) is_guess: bool,
}

impl Loop {
    /// Turns the state that enters into the one at the start of any iteration.
    pub(super) fn generalize(&mut self, terms: &mut Terms, layout: Layout, state: &mut State) {
        self.assumptions.resize(state.values.len(), Assumption::default());
        state.values.iter_mut().for_each(|it| *it = it.seen_by(state.present[0], &mut terms.conditions));
        self.entering = state.values.iter().map(|it| it.term).collect();
        self.exec = layout.exec().map(|at| terms.bit(self.entering[at])).collect();
        for at in layout.ours().filter(|&at| state.values[at].term == Term::UNDEFINED) {
            let partner = self.assumptions[at].partner;
            self.entering[at] = partner.map_or(Term::UNDEFINED, |it| self.entering[it]);
        }
        let mut names = FxHashMap::default();
        for (at, value) in state.values.iter_mut().enumerate() {
            let (Assumption { class, within_exec, .. }, entering) = (self.assumptions[at], self.entering[at]);
            let Some(class) = class else {
                value.term = entering;
                continue;
            };
            let apart = (layout.is_open() && entering == Term::UNDEFINED).then_some(at);
            let term = *names.entry((class, entering, apart)).or_insert_with(|| {
                let name = terms.add(Node::Carried { node: layout.node, class: at as u32 });
                let Some(dword) = within_exec.filter(|&it| is_within(terms, entering, self.exec[it])) else {
                    return name;
                };
                let free = terms.bit(name);
                let bounded = terms.conditions.and(free, self.exec[dword]);
                terms.mask(bounded)
            });
            let lanes = layout
                .is_vector(at)
                .then(|| layout.reached_by(terms, ENTRY_EDGE, state.present[0], value.lanes));
            *value = Value::new(term, lanes.unwrap_or(Condition::ALWAYS));
        }
        let left = self.lanes_that_left(terms, layout, &state.values);
        for (at, value) in state.values.iter_mut().enumerate() {
            if let Some(dword) = self.assumptions[at].has_left.filter(|_| self.entering[at] == Term::ZERO) {
                value.term = left[dword];
            }
        }
    }

    /// By the dword of exec, which is among `values`.
    fn lanes_that_left(&self, terms: &mut Terms, layout: Layout, values: &[Value]) -> SmallVec<[Term; 2]> {
        let left = |(at, &entered): (usize, &Condition)| {
            let active = terms.bit(values[at].term);
            let left = terms.conditions.choose(active, Condition::NEVER, entered);
            terms.mask(left)
        };
        layout.exec().zip(&self.exec).map(left).collect()
    }

    /// Lanes that have left the loop keep what a value was in an earlier iteration.
    pub(super) fn confine(&self, terms: &mut Terms, layout: Layout, head: &mut State) {
        for (at, value) in head.values.iter_mut().enumerate() {
            if layout.is_vector(at) && self.assumptions[at].class.is_some() {
                value.lanes = terms.conditions.and(value.lanes, head.present[0]);
            }
        }
    }

    /// Weakens the assumptions that `back` refutes, and says whether there were any. `head` is what they gave.
    pub(super) fn weaken(&mut self, terms: &mut Terms, layout: Layout, head: &State, back: &State) -> bool {
        let mut next =
            Vec::from_iter(back.values.iter().map(|it| it.seen_by(back.present[0], &mut terms.conditions)));
        if !layout.is_open() && self.find_partners(layout, &next) {
            return true;
        }
        for at in layout.ours() {
            if next[at].term == Term::UNDEFINED && head.values[at].term != Term::UNDEFINED {
                let equal = layout.candidates(at).filter(|&it| head.values[it].term == head.values[at].term);
                let becomes = Vec::from_iter(equal.map(|it| next[it].term));
                self.is_guess |= layout.twin(at).is_none() && becomes.iter().any(|&it| it != becomes[0]);
                if layout.twin(at).is_some() || !becomes.contains(&Term::UNDEFINED) {
                    next[at].term = becomes.first().copied().unwrap_or(head.values[at].term);
                }
            }
        }
        let left = self.lanes_that_left(terms, layout, &next);
        let loses_lanes = lost_lanes(terms, layout, head, &next, back.present[0]);
        let (mut classes, mut successors, mut has_changed) =
            (FxHashMap::default(), FxHashMap::default(), false);
        for at in 0..next.len() {
            let (term, assumption) = (head.values[at].term, &mut self.assumptions[at]);
            let becomes = (next[at].term, loses_lanes[at].then_some(at));
            let stays_within =
                |terms: &mut Terms, dword: usize| is_within(terms, becomes.0, self.exec[dword]);
            if assumption.class.is_none() {
                if becomes == (term, None) {
                    continue;
                }
                let is_mask = !layout.is_vector(at) && matches!(terms.node(becomes.0), Node::Mask(_));
                assumption.within_exec = (0..self.exec.len()).find(|&it| is_mask && stays_within(terms, it));
                assumption.has_left = left.iter().position(|&it| is_mask && it == becomes.0);
                has_changed = true;
            } else {
                let is_refuted = assumption.within_exec.take_if(|it| !stays_within(terms, *it)).is_some()
                    | assumption.has_left.take_if(|it| left[*it] != becomes.0).is_some();
                has_changed |= is_refuted || *successors.entry(term).or_insert(becomes) != becomes;
            }
            assumption.class = Some(*classes.entry((assumption.class, term, becomes)).or_insert_with(|| {
                self.classes += 1;
                self.classes
            }));
        }
        has_changed
    }

    /// A value of the first function that enters undefined may be in a register that enters with any other.
    fn find_partners(&mut self, layout: Layout, next: &[Value]) -> bool {
        let mut has_found = false;
        for at in layout
            .ours()
            .filter(|&at| self.entering[at] == Term::UNDEFINED && next[at].term != Term::UNDEFINED)
        {
            let equal = Vec::from_iter(layout.candidates(at).filter(|&it| next[it].term == next[at].term));
            let is_needed = self.assumptions[at].partner.is_none()
                && equal.iter().all(|&it| self.entering[it] != Term::UNDEFINED);
            let twin = layout.twin(at).filter(|&it| self.entering[it] != Term::UNDEFINED);
            let is_needed = is_needed || twin.is_some() && self.assumptions[at].partner.is_none();
            if let Some(partner) = twin.or(equal.first().copied()).filter(|_| is_needed) {
                self.assumptions[at] = Assumption { partner: Some(partner), ..self.assumptions[partner] };
                self.is_guess |=
                    twin.is_none() && equal.iter().any(|&it| self.entering[it] != self.entering[partner]);
                has_found = true;
            }
        }
        has_found
    }
}

fn is_within(terms: &mut Terms, mask: Term, bound: Condition) -> bool {
    let bit = terms.bit(mask);
    terms.conditions.implies(bit, bound)
}

/// Which values of the second function come round in fewer lanes than the first function's do.
fn lost_lanes(
    terms: &mut Terms,
    layout: Layout,
    head: &State,
    next: &[Value],
    present: Condition,
) -> Vec<bool> {
    let loses = |at: usize| {
        let conditions = &mut terms.conditions;
        if layout.ours().contains(&at)
            || next[at].term == Term::UNDEFINED
            || conditions.implies(present, next[at].lanes)
        {
            return false;
        }
        let needed = conditions.and(present, head.values[at].lanes);
        let mut equal = layout
            .ours()
            .filter(|&it| (head.values[it].term, next[it].term) == (head.values[at].term, next[at].term))
            .peekable();
        equal.peek().is_some()
            && !equal.any(|it| {
                let had = conditions.and(needed, next[it].lanes);
                conditions.implies(had, next[at].lanes)
            })
    };
    (0..next.len()).map(loses).collect()
}
