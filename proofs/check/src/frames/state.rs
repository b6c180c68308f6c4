//! The storage of both functions at one point, and reads and writes of it.

use std::ops::{Index, IndexMut};

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use wavecheck_amd::banks::DWORD;

use super::code::Registers;
use super::term::{Operator, Term, Terms};
use super::units::{StorageByte, Units};
use super::value::{Lanes, Value, Values};
use crate::refusal::Side;

impl Side {
    /// What storage holds that nothing has written, or that a call has destroyed.
    pub(super) fn absent(self) -> Value {
        if self == Side::Before { Value::UNDEFINED } else { Value::UNKNOWN }
    }
}

/// A value for each unit. Memory past the end has not been written.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct State([Vec<Value>; 2]);

impl State {
    pub(super) fn get(&self, side: Side, unit: usize) -> Value {
        self[side].get(unit).copied().unwrap_or(side.absent())
    }

    pub(super) fn set(&mut self, side: Side, unit: usize, value: Value) {
        if self[side].len() <= unit {
            self[side].resize(unit + 1, side.absent());
        }
        self[side][unit] = value;
    }
}

impl Index<Side> for State {
    type Output = Vec<Value>;

    fn index(&self, side: Side) -> &Vec<Value> {
        &self.0[side as usize]
    }
}

impl IndexMut<Side> for State {
    fn index_mut(&mut self, side: Side) -> &mut Vec<Value> {
        &mut self.0[side as usize]
    }
}

/// A write of the second function or the first that reached inactive lanes.
#[derive(Clone, Copy, Debug)]
pub(super) struct InactiveWrite {
    pub(super) side: Side,
    pub(super) unit: usize,
    pub(super) old: Value,
}

pub(super) struct Storage<'a> {
    pub(super) values: Values<'a>,
    pub(super) units: Units,
    pub(super) state: State,
    /// Those since the two functions were last in step, in order.
    pub(super) inactive_writes: Vec<InactiveWrite>,
    /// The units that were written in the active lanes only, since those last changed. Each has what it held before.
    pub(super) masked_writes: FxHashMap<(Side, usize), Value>,
}

impl Storage<'_> {
    pub(super) fn read_unit(&mut self, side: Side, place: StorageByte) -> Value {
        self.state.get(side, self.units.of(place))
    }

    pub(super) fn write_unit(&mut self, side: Side, place: StorageByte, value: Value, lanes: Lanes) {
        let unit = self.units.of(place);
        let (old, lanes) = (self.state.get(side, unit), if place.has_lanes() { lanes } else { Lanes::All });
        if lanes == Lanes::Active {
            self.masked_writes.entry((side, unit)).or_insert(old);
        } else if place.has_lanes() {
            if lanes == Lanes::All {
                self.masked_writes.remove(&(side, unit));
            }
            self.inactive_writes.push(InactiveWrite { side, unit, old });
        }
        let merged = self.values.merge(old, value, lanes);
        self.state.set(side, unit, merged);
    }

    pub(super) fn read_dword(&mut self, side: Side, place: StorageByte) -> Value {
        let halves = [place, place.plus(DWORD - self.units.grain)].map(|it| self.read_unit(side, it));
        if halves[0] == halves[1] {
            return halves[0];
        }
        self.values.map(halves, |terms, [low, high]| {
            if low == high { low } else { terms.apply(Operator::JoinHalves, [low, high, Term::ZERO]) }
        })
    }

    pub(super) fn write_dword(&mut self, side: Side, place: StorageByte, value: Value, lanes: Lanes) {
        for byte in (0..DWORD).step_by(self.units.grain.into()) {
            self.write_unit(side, place.plus(byte), value, lanes);
        }
    }

    pub(super) fn scalar(&mut self, side: Side, register: Registers) -> Term {
        self.read_unit(side, register.into()).scalar()
    }

    /// Moves `bytes` as one instruction does, so the two ranges may overlap.
    pub(super) fn copy(&mut self, side: Side, to: StorageByte, from: StorageByte, bytes: u16, lanes: Lanes) {
        let step = if to.has_lanes() { self.units.grain } else { DWORD };
        let mut starts: SmallVec<[u16; 32]> = (0..bytes).step_by(step.into()).collect();
        if to.offset > from.offset {
            starts.reverse();
        }
        for start in starts {
            let (to, from) = (to.plus(start), from.plus(start));
            let mut value =
                if to.has_lanes() { self.read_unit(side, from) } else { self.read_dword(side, from) };
            if to.is_high_half() != from.is_high_half() {
                let swap = |terms: &mut Terms, [term]: [Term; 1]| {
                    terms.apply(Operator::SwapHalves, [term, Term::ZERO, Term::ZERO])
                };
                value = self.values.map([value], swap);
            }
            self.write_unit(side, to, value, lanes);
        }
    }
}
