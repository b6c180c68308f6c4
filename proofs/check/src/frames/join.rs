//! The state at the head of a block, from those on its edges: value numbering across both functions.
//!
//! Two places get the same phi if they hold the same term on every edge (Alpern, Wegman and Zadeck, 1988).
//! Where the first function has nothing on an edge, it takes whatever makes it equal to a place of the second.

use std::cell::OnceCell;

use fixedbitset::FixedBitSet;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::state::State;
use super::term::{Node, Term, Terms};
use super::value::{Cell, Value, Values, rest_and_lanes};
use crate::refusal::Side;

/// What one place holds on each edge.
type Incoming = SmallVec<[Term; 4]>;

/// Only the `live` units of the first function are kept.
pub(super) fn join(values: &mut Values, block: usize, edges: &[&State], live: &FixedBitSet) -> State {
    let mut state = State::default();
    let mut phis = Phis { block: block as u32, by_incoming: FxHashMap::default() };
    let mut join_unit = |values: &mut Values, side: Side, unit: usize, after: Option<&Survivors>| {
        let incoming: SmallVec<[Value; 4]> = edges.iter().map(|edge| edge.get(side, unit)).collect();
        if incoming.iter().all(|&value| value == incoming[0]) {
            return incoming[0];
        }
        values.build(values.own_lanes(&incoming), |values, lane| {
            let cells: SmallVec<[Cell; 4]> = incoming.iter().map(|&value| values.cell(value, lane)).collect();
            let [active, inactive] = [false, true].map(|is_inactive| {
                let incoming: Incoming =
                    cells.iter().map(|it| if is_inactive { it.inactive } else { it.active }).collect();
                let place = place_number(side, unit, lane, is_inactive);
                let chosen = after.and_then(|after| after.agreeing(values, &phis, &incoming));
                chosen.unwrap_or_else(|| phis.of(&mut values.terms, incoming, place))
            });
            Cell { active, inactive }
        })
    };
    let count = |side: Side| edges.iter().map(|edge| edge[side].len()).max().unwrap_or(0);
    let after: Vec<Value> =
        (0..count(Side::After)).map(|unit| join_unit(values, Side::After, unit, None)).collect();
    let survivors = Survivors { after: &after, index: OnceCell::new() };
    state[Side::Before] = (0..count(Side::Before))
        .map(|unit| {
            if live.contains(unit) {
                join_unit(values, Side::Before, unit, Some(&survivors))
            } else {
                Value::UNDEFINED
            }
        })
        .collect();
    drop(survivors);
    state[Side::After] = after;
    state
}

fn place_number(side: Side, unit: usize, lane: Option<u8>, is_inactive: bool) -> u32 {
    let lane = lane.map_or(0, |lane| 1 + u32::from(lane));
    (unit as u32) << 9 | lane << 2 | u32::from(is_inactive) << 1 | side as u32
}

struct Phis {
    block: u32,
    by_incoming: FxHashMap<Incoming, Term>,
}

impl Phis {
    /// A phi is named after the first place that has it, so that it keeps its name from one round to the next.
    fn of(&mut self, terms: &mut Terms, incoming: Incoming, place: u32) -> Term {
        if incoming.iter().all(|&term| term == incoming[0]) {
            return incoming[0];
        }
        let (block, sort) = (self.block, terms.widest_sort(incoming.iter().copied()));
        *self.by_incoming.entry(incoming).or_insert_with(|| terms.add(Node::Phi { block, place, sort }))
    }

    /// On a back edge such a term is the phi of the round before, and not the one that the head now gives.
    fn is_own(&self, terms: &Terms, term: Term) -> bool {
        matches!(terms.node(term), Node::Phi { block, .. } if *block == self.block)
    }
}

/// The second function's state after the join.
struct Survivors<'s> {
    after: &'s [Value],
    index: OnceCell<SurvivorIndex>,
}

struct SurvivorIndex {
    held: FxHashSet<Term>,
    /// The phis that have a term on an edge, each with all that it has.
    phis: FxHashMap<(usize, Term), Vec<(Term, Incoming)>>,
}

impl Survivors<'_> {
    /// The terms of the second function that agree with `incoming` on every edge, if it leaves a choice.
    fn agreeing(&self, values: &mut Values, phis: &Phis, incoming: &Incoming) -> Option<Term> {
        let terms = &values.terms;
        let edge = incoming.iter().position(|&term| term != Term::UNDEFINED)?;
        if !incoming.iter().any(|&term| terms.is_open(term))
            || incoming.iter().all(|&term| term == incoming[0])
        {
            return None;
        }
        let index = self.index.get_or_init(|| SurvivorIndex::new(values, self.after, phis));
        let mut found = Vec::new();
        for choice in terms.choices(incoming[edge]) {
            let is_kept = index.held.contains(&choice) && !phis.is_own(terms, choice);
            found.extend(
                (is_kept && incoming.iter().all(|&ours| terms.agree(ours, choice))).then_some(choice),
            );
            let merged = index.phis.get(&(edge, choice)).into_iter().flatten();
            let agrees = |theirs: &Incoming| {
                incoming.iter().zip(theirs).all(|(&ours, &theirs)| terms.agree(ours, theirs))
            };
            found.extend(merged.filter(|(_, theirs)| agrees(theirs)).map(|(phi, _)| *phi));
        }
        (!found.is_empty()).then(|| values.terms.any_of(found))
    }
}

impl SurvivorIndex {
    fn new(values: &Values, after: &[Value], phis: &Phis) -> SurvivorIndex {
        let cells = after.iter().flat_map(|&value| {
            rest_and_lanes(values.own_lanes(&[value])).map(move |lane| values.cell(value, lane))
        });
        let held: FxHashSet<Term> = cells.flat_map(|cell| [cell.active, cell.inactive]).collect();
        let mut index = SurvivorIndex { phis: FxHashMap::default(), held };
        for (incoming, phi) in phis.by_incoming.iter().filter(|(_, phi)| index.held.contains(phi)) {
            for (edge, &term) in incoming.iter().enumerate() {
                index.phis.entry((edge, term)).or_default().push((*phi, incoming.clone()));
            }
        }
        index
    }
}
