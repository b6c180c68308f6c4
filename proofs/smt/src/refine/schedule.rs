//! The order in which a control-flow graph is run on terms: each node once for all the ways that lead to it, and
//! each loop unrolled.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use wavecheck_ir::order;

use crate::expr::Expr;

/// What is known on some ways to a node.
pub(super) trait Way {
    /// When one of them is taken.
    fn guard(&self) -> Expr;
    fn joined(self, other: Self) -> Self;
}

impl Way for Expr {
    fn guard(&self) -> Expr {
        *self
    }

    fn joined(self, other: Expr) -> Expr {
        (self | other).canonical()
    }
}

/// A place in the order, and for the next round of a loop that ends there, its header's. Inner loops come first.
type Turn = (usize, Option<Reverse<usize>>);

pub(super) struct Schedule<W> {
    places: Vec<usize>,
    /// For each header, the place of its last latch.
    ends: Vec<usize>,
    /// For each header, its rounds so far, and the guard of the last.
    rounds: Vec<(u32, Expr)>,
    most_rounds: u32,
    waiting: BTreeMap<Turn, (usize, W)>,
    /// When a loop would go on past the bound.
    pub(super) beyond: Expr,
}

impl<W: Way> Schedule<W> {
    /// It starts at node 0.
    pub(super) fn new(successors: &[Vec<usize>], most_rounds: u32, start: W) -> Schedule<W> {
        let places = order::places(successors);
        let mut ends = places.clone();
        for (from, &to) in
            successors.iter().enumerate().flat_map(|(from, all)| all.iter().map(move |to| (from, to)))
        {
            ends[to] = ends[to].max(places[from]);
        }
        let (rounds, waiting) =
            (vec![(0, true.into()); places.len()], BTreeMap::from([((0, None), (0, start))]));
        Schedule { places, ends, rounds, most_rounds, waiting, beyond: false.into() }
    }

    /// Whether an edge goes back to the header of a loop.
    pub(super) fn goes_back(&self, from: usize, to: usize) -> bool {
        self.places[to] <= self.places[from]
    }

    pub(super) fn take_edge(&mut self, from: usize, to: usize, way: W) {
        if way.guard().is_false() {
            return;
        }
        let place = self.places[to];
        let turn =
            if self.goes_back(from, to) { (self.ends[to], Some(Reverse(place))) } else { (place, None) };
        let all = match self.waiting.remove(&turn) {
            Some((_, earlier)) => way.joined(earlier),
            None => way,
        };
        self.waiting.insert(turn, (to, all));
    }

    /// A round counts only if the last could have been the final one, so a loop with a constant count is run to its end.
    pub(super) fn next(&mut self) -> Option<(usize, W)> {
        loop {
            let ((_, header), (node, way)) = self.waiting.pop_first()?;
            let (rounds, last) = self.rounds[node];
            let rounds = header.map_or(0, |_| rounds + u32::from(last != way.guard()));
            self.rounds[node] = (rounds, way.guard());
            if rounds <= self.most_rounds {
                return Some((node, way));
            }
            self.beyond = self.beyond | way.guard();
        }
    }
}
