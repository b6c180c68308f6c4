//! Numbers the values of both functions where paths meet. Units that are equal on every edge get one name.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::code::Pair;
use super::partners::Choice;
use super::term::{Node, Term, Terms};
use super::units::Unit;
use super::value::Value;
use crate::condition::Condition;

/// Both functions, at the start of a node.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct State {
    /// Those of the live units of the first function, and then of the second.
    pub(super) values: Vec<Value>,
    /// The lanes whose own path leads here, in each.
    pub(super) present: [Condition; 2],
}

/// Which unit each value of a [`State`] is in.
#[derive(Clone, Copy)]
pub(super) struct Layout<'l> {
    pub(super) pair: &'l Pair<'l>,
    pub(super) node: u32,
    pub(super) live: [&'l [Unit]; 2],
    pub(super) choice: Choice<'l>,
}

impl Layout<'_> {
    pub(super) fn ours(self) -> std::ops::Range<usize> {
        0..self.live[0].len()
    }

    pub(super) fn theirs(self) -> std::ops::Range<usize> {
        self.live[0].len()..self.live[0].len() + self.live[1].len()
    }

    pub(super) fn unit(self, at: usize) -> Unit {
        self.live[0].get(at).copied().unwrap_or_else(|| self.live[1][at - self.live[0].len()])
    }

    pub(super) fn is_vector(self, at: usize) -> bool {
        self.pair.units.is_vector(self.unit(at))
    }

    /// Where the first function has each dword of exec.
    pub(super) fn exec(self) -> impl Iterator<Item = usize> {
        self.pair.exec.units().map(move |unit| self.live[0].binary_search(&unit).expect("exec is live"))
    }

    pub(super) fn is_open(self) -> bool {
        matches!(self.choice, Choice::Open)
    }

    /// Where the second function has the partner of the value at `at`, or else the same unit.
    pub(super) fn twin(self, at: usize) -> Option<usize> {
        let partner =
            if let Choice::Guided(it) = self.choice { it.get(&(self.node, at)).copied() } else { None };
        partner.or_else(|| Some(self.live[0].len() + self.live[1].binary_search(&self.unit(at)).ok()?))
    }

    /// The values of the second function that may stand for the one at `at`, the likeliest first.
    pub(super) fn candidates(self, at: usize) -> impl Iterator<Item = usize> {
        self.twin(at)
            .into_iter()
            .chain(self.theirs().filter(move |&it| self.is_vector(it) == self.is_vector(at)))
    }

    /// The lanes that a vector value has reached, if it has `lanes` on one of the node's edges. On any other it may have all.
    pub(super) fn reached_by(
        self,
        terms: &mut Terms,
        edge: usize,
        present: Condition,
        lanes: Condition,
    ) -> Condition {
        let arrives = terms.conditions.choose(present, lanes, Condition::ALWAYS);
        if arrives == Condition::ALWAYS {
            return arrives;
        }
        let came_by = terms.add(Node::CameBy { node: self.node, edge: edge as u32 });
        let came_by = terms.bit(came_by);
        terms.conditions.choose(came_by, arrives, Condition::ALWAYS)
    }
}

type Incoming = SmallVec<[Term; 4]>;

/// The state after `edges`, and whether it rests on a guess at what an undefined value has become.
pub(super) fn join(terms: &mut Terms, layout: Layout, edges: &[&State]) -> (State, bool) {
    if let [only] = edges {
        return ((*only).clone(), false);
    }
    let count = layout.theirs().end;
    let present = [0, 1].map(|side| {
        edges.iter().fold(Condition::NEVER, |all, it| terms.conditions.or(all, it.present[side]))
    });
    let seen = |at: usize, terms: &mut Terms| {
        SmallVec::<[Value; 4]>::from_iter(
            edges.iter().map(|it| it.values[at].seen_by(it.present[0], &mut terms.conditions)),
        )
    };
    let (mut values, mut incoming) = (vec![Value::UNDEFINED; count], vec![Incoming::new(); count]);
    let (mut names, mut is_guess) = (FxHashMap::<Incoming, Term>::default(), false);
    let mut copies = FxHashMap::default();
    // Where each lane has only one edge to come by, it does not matter which the wave took.
    let is_divergent =
        matches!(edges, [a, b] if terms.conditions.and(a.present[0], b.present[0]) == Condition::NEVER);
    let is_exec = |at: &usize| layout.pair.exec.units().contains(&layout.unit(*at));
    let execs = Vec::from_iter(
        (0..count).filter(is_exec).map(|at| Incoming::from_iter(edges.iter().map(|it| it.values[at].term))),
    );
    for at in layout.theirs().chain(layout.ours()) {
        let on_edges = seen(at, terms);
        incoming[at] = on_edges.iter().map(|it| it.term).collect();
        if on_edges.iter().all(|it| *it == on_edges[0]) {
            values[at] = on_edges[0];
            continue;
        }
        if matches!(layout.choice, Choice::Alike) && layout.is_vector(at) {
            let name = || terms.add(Node::Join { node: layout.node, class: at as u32 });
            values[at] = Value::everywhere(*copies.entry(on_edges).or_insert_with(name));
            continue;
        }
        // Where the first function's value is undefined on an edge, it is whatever the second has there.
        let (own, mut adopted) = (&incoming[at], None);
        let is_loose = layout.ours().contains(&at) && own.contains(&Term::UNDEFINED);
        if is_loose && !layout.is_open() {
            let fits = |&other: &usize| {
                own.iter()
                    .zip(&incoming[other])
                    .all(|(ours, theirs)| [*theirs, Term::UNDEFINED].contains(ours))
            };
            let fitting = Vec::from_iter(layout.candidates(at).filter(fits));
            let twin = layout.twin(at).filter(|it| fitting.first() == Some(it));
            adopted = twin
                .or(fitting.iter().copied().find(|&it| incoming[it] == *own))
                .or(fitting.first().copied());
            is_guess |= adopted.is_some_and(|it| incoming[it] != *own && twin.is_none());
            is_guess |=
                twin.is_none() && fitting.iter().any(|&it| values[it].term != values[fitting[0]].term);
        }
        let term = match (adopted, only_term(own, layout.is_vector(at))) {
            _ if is_loose && layout.is_open() => {
                terms.add(Node::Join { node: layout.node, class: at as u32 })
            }
            (Some(other), _) => values[other].term,
            (None, Some(only)) => only,
            (None, None) => *names.entry(own.clone()).or_insert_with(|| {
                let name = terms.add(Node::Join { node: layout.node, class: at as u32 });
                if execs.contains(own) { between(terms, name, own) } else { name }
            }),
        };
        // Of lanes that do not come here, such as those that have left a loop, no more is known than on the edges.
        let is_merged = !own.contains(&term) && on_edges.iter().any(|it| it.lanes != Condition::ALWAYS);
        let mut lanes = match is_merged && layout.is_vector(at) {
            true => present[0],
            false => on_edges.iter().fold(Condition::NEVER, |all, it| terms.conditions.or(all, it.lanes)),
        };
        for (index, (edge, value)) in edges.iter().zip(&on_edges).enumerate().filter(|_| layout.is_vector(at))
        {
            let reached = match is_divergent {
                true => terms.conditions.choose(edge.present[0], value.lanes, Condition::ALWAYS),
                false => layout.reached_by(terms, index, edge.present[0], value.lanes),
            };
            lanes = terms.conditions.and(lanes, reached);
        }
        values[at] = Value::new(term, lanes);
    }
    (State { values, present }, is_guess)
}

/// A vector value keeps its term where it is undefined on some edges, since its lanes tell which those are.
fn only_term(incoming: &[Term], is_vector: bool) -> Option<Term> {
    let mut counted = incoming.iter().filter(|&&it| !is_vector || it != Term::UNDEFINED);
    counted.next().filter(|&first| counted.all(|it| it == first)).copied()
}

/// Exec lies between the intersection and the union of those that come in. Knowing as much of every mask costs too much.
fn between(terms: &mut Terms, name: Term, incoming: &[Term]) -> Term {
    let (mut least, mut most) = (Condition::ALWAYS, Condition::NEVER);
    for &term in incoming {
        let bit = terms.bit(term);
        (least, most) = (terms.conditions.and(least, bit), terms.conditions.or(most, bit));
    }
    let free = terms.bit(name);
    let between = terms.conditions.choose(free, most, least);
    terms.mask(between)
}
