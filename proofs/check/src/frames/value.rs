//! What a register or a dword of the stack holds in each lane.
//!
//! Exec is not known, so a value has one term for the lanes that are active and one for those that are not.
//! A lane that is written by its number has a pair of its own.

use rustc_hash::FxHashMap;

use super::term::{Term, Terms};
use crate::LostLanes;

/// What a lane holds if it is active, and what if it is not.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Cell {
    pub(super) active: Term,
    pub(super) inactive: Term,
}

impl Cell {
    pub(super) const fn both(term: Term) -> Cell {
        Cell { active: term, inactive: term }
    }
}

/// Equal values have equal representations.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Value {
    /// For the lanes with no cell of their own.
    pub(super) rest: Cell,
    own: u32,
}

impl Value {
    pub(super) const UNDEFINED: Value = Value::all(Term::UNDEFINED);
    pub(super) const UNKNOWN: Value = Value::all(Term::UNKNOWN);

    /// A scalar, or a vector with one term in all lanes.
    pub(super) const fn all(term: Term) -> Value {
        Value::of(Cell::both(term))
    }

    pub(super) const fn of(rest: Cell) -> Value {
        Value { rest, own: 0 }
    }

    pub(super) fn scalar(self) -> Term {
        self.rest.active
    }
}

/// The lanes that an instruction writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Lanes {
    All,
    Active,
    Inactive,
    Numbered(u64),
    /// Exec holds something else, so nothing is known of what is written.
    Unknown,
}

/// The lanes that have cells of their own, and those cells in order.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
struct OwnCells {
    lanes: u64,
    cells: Box<[Cell]>,
}

pub(super) struct Values<'a> {
    pub(super) terms: Terms<'a>,
    own: Vec<OwnCells>,
    handles: FxHashMap<OwnCells, u32>,
}

/// `None`, which stands for the other lanes, and then each lane of the mask.
pub(super) fn rest_and_lanes(mask: u64) -> impl Iterator<Item = Option<u8>> {
    let masks = std::iter::successors(Some(mask), |mask| Some(mask & mask.wrapping_sub(1)));
    [None]
        .into_iter()
        .chain(masks.take_while(|&mask| mask != 0).map(|mask| Some(mask.trailing_zeros() as u8)))
}

impl<'a> Values<'a> {
    pub(super) fn new() -> Values<'a> {
        Values { terms: Terms::new(), own: vec![OwnCells::default()], handles: FxHashMap::default() }
    }

    /// The lanes that have cells of their own in any of `values`.
    pub(super) fn own_lanes(&self, values: &[Value]) -> u64 {
        values.iter().fold(0, |all, value| all | self.own[value.own as usize].lanes)
    }

    pub(super) fn cell(&self, value: Value, lane: Option<u8>) -> Cell {
        let OwnCells { lanes, cells } = &self.own[value.own as usize];
        let own = lane.filter(|lane| lanes >> lane & 1 == 1);
        own.map_or(value.rest, |lane| cells[(lanes & ((1 << lane) - 1)).count_ones() as usize])
    }

    /// The value that has `cell` of each of `lanes`, and `cell` of `None` in the others.
    pub(super) fn build(&mut self, lanes: u64, mut cell: impl FnMut(&mut Self, Option<u8>) -> Cell) -> Value {
        let rest = cell(self, None);
        let (mut own, mut cells) = (0, Vec::new());
        for lane in rest_and_lanes(lanes).flatten() {
            let cell = cell(self, Some(lane));
            if cell != rest {
                own |= 1 << lane;
                cells.push(cell);
            }
        }
        if own == 0 {
            return Value::of(rest);
        }
        let own =
            *self.handles.entry(OwnCells { lanes: own, cells: cells.into() }).or_insert_with_key(|own| {
                self.own.push(own.clone());
                self.own.len() as u32 - 1
            });
        Value { rest, own }
    }

    /// Applies `function` in each lane.
    pub(super) fn map<const N: usize>(
        &mut self,
        values: [Value; N],
        function: impl Fn(&mut Terms<'a>, [Term; N]) -> Term,
    ) -> Value {
        self.build(self.own_lanes(&values), |this, lane| {
            let cells = values.map(|value| this.cell(value, lane));
            let [active, inactive] = [cells.map(|it| it.active), cells.map(|it| it.inactive)];
            let result = function(&mut this.terms, active);
            let inactive = if inactive == active { result } else { function(&mut this.terms, inactive) };
            Cell { active: result, inactive }
        })
    }

    /// `old`, with `new` written in `lanes`.
    pub(super) fn merge(&mut self, old: Value, new: Value, lanes: Lanes) -> Value {
        let numbered = match lanes {
            Lanes::All => return new,
            Lanes::Unknown => return Value::UNKNOWN,
            Lanes::Numbered(mask) => mask,
            Lanes::Active | Lanes::Inactive => 0,
        };
        self.build(self.own_lanes(&[old, new]) | numbered, |this, lane| {
            let [old, new] = [old, new].map(|value| this.cell(value, lane));
            match lanes {
                Lanes::Active => Cell { active: new.active, ..old },
                Lanes::Inactive => Cell { inactive: new.inactive, ..old },
                _ if lane.is_some_and(|lane| numbered >> lane & 1 == 1) => new,
                _ => old,
            }
        })
    }

    /// The term that `value` has in all of `lanes`, if there are such lanes and it has only one.
    pub(super) fn only_term(&self, value: Value, lanes: Lanes) -> Option<Term> {
        let (mask, has_rest) = match lanes {
            Lanes::Numbered(mask) => (mask, false),
            _ => (self.own_lanes(&[value]), true),
        };
        let named = rest_and_lanes(mask).filter(|lane| has_rest || lane.is_some());
        let mut terms =
            named.map(|lane| self.cell(value, lane)).flat_map(|Cell { active, inactive }| match lanes {
                Lanes::Active => [active; 2],
                Lanes::Inactive => [inactive; 2],
                _ => [active, inactive],
            });
        terms.next().filter(|&first| terms.all(|term| term == first))
    }

    /// Lanes in which the second value will not do for the first, and what each has there.
    pub(super) fn disagreement(&self, values: [Value; 2]) -> Option<(LostLanes, [Term; 2])> {
        let mut places = self.pairs(values).flat_map(|(lane, cells)| {
            let lanes = |rest| lane.map_or(rest, LostLanes::One);
            [
                (lanes(LostLanes::Active), cells.map(|it| it.active)),
                (lanes(LostLanes::Inactive), cells.map(|it| it.inactive)),
            ]
        });
        places.find(|&(_, [expected, found])| expected == Term::UNKNOWN || !self.terms.agree(expected, found))
    }

    /// The cells of two values, lane by lane.
    pub(super) fn pairs(&self, values: [Value; 2]) -> impl Iterator<Item = (Option<u8>, [Cell; 2])> {
        rest_and_lanes(self.own_lanes(&values)).map(move |lane| (lane, values.map(|it| self.cell(it, lane))))
    }
}
