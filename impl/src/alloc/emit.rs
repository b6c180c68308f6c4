//! Gives the spilled units their slots, and turns the groups' actions into an allocation's edits.
//!
//! Guarantees that units share a slot only if their live intervals are disjoint, which is a linear scan
//! with no limit on colours. A unit with one definition is spilled right after it, wherever it was
//! evicted. That store runs under the exec mask of the definition, so it covers exactly the lanes that
//! have the value.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use cranelift_entity::EntityRef;
use log::debug;
use smallvec::smallvec;
use wavecheck_core::problem::{Allocation, Edit, InstId, Layout, Location, Problem};

use super::assign::{Action, Assignment};
use super::banks::Banks;
use super::liveness::Liveness;
use super::lower::{ExplicitMove, InsertPoint, StepKind, Stream, Unit};
use super::regset::Reg;

/// Orders the edits of one point.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Phase {
    BeforeStep,
    Move,
    AfterStep,
}

/// One group's part of the answer.
pub(super) struct AssignedGroup<'a> {
    pub(super) stream: &'a Stream,
    pub(super) assignment: Assignment,
    /// For each spilled unit, which of the bank's register-sized slots it has.
    slots: Vec<u32>,
    /// How many slots the bank has, with those of the groups before.
    pub(super) slots_end: u32,
}

impl<'a> AssignedGroup<'a> {
    /// Takes slots from `first_slot` on.
    pub(super) fn new(
        stream: &'a Stream,
        live: &Liveness,
        assignment: Assignment,
        first_slot: u32,
    ) -> AssignedGroup<'a> {
        let mut spilled: Vec<Unit> =
            (0..).zip(&assignment.spilled).filter(|(_, is)| **is).map(|(unit, _)| unit).collect();
        spilled.sort_by_key(|&unit| live.intervals[unit as usize].start);
        let mut slots = vec![0; if spilled.is_empty() { 0 } else { stream.units.len() }];
        let mut in_use = BinaryHeap::<Reverse<(u32, u32)>>::new();
        let (mut free, mut slots_end) = (BinaryHeap::new(), first_slot);
        for unit in spilled {
            let interval = live.intervals[unit as usize];
            while let Some(&Reverse((_, slot))) =
                in_use.peek().filter(|Reverse((end, _))| *end <= interval.start)
            {
                in_use.pop();
                free.push(Reverse(slot));
            }
            let Reverse(slot) = free.pop().unwrap_or(Reverse(slots_end));
            slots_end = slots_end.max(slot + 1);
            debug!("{} gets spill slot {slot}", stream.names.unit(unit));
            slots[unit as usize] = slot;
            in_use.push(Reverse((interval.end, slot)));
        }
        AssignedGroup { stream, assignment, slots, slots_end }
    }

    fn edits(&self, problem: &Problem, banks: &Banks, edits: &mut Vec<(InsertPoint, Phase, Edit)>) {
        let (bank, lanes) = (self.stream.group.bank, self.stream.group.reach.lanes());
        let bytes = problem.banks[bank].register_bytes;
        let register = |reg: Reg| Location::Register { bank, offset: reg * bytes };
        let slot = |unit: Unit| banks.slot(bank, self.slots[unit as usize]);
        let moved = |to, from| Edit::Move { to, from, bytes, lanes };
        edits.extend(self.assignment.actions.iter().map(|&(point, action)| {
            let edit = match action {
                Action::Move { to, from } => moved(register(to), register(from)),
                Action::Copy { to, from, lanes } => {
                    Edit::Move { to: register(to), from: register(from), bytes, lanes }
                }
                Action::Swap(pair) => Edit::Swap { bank, offsets: pair.map(|reg| reg * bytes), bytes, lanes },
                Action::Spill { unit, from } => moved(slot(unit), register(from)),
                Action::Reload { unit, to } => moved(register(to), slot(unit)),
                Action::Rematerialize { inst, to } => {
                    Edit::Rematerialize { inst, locations: smallvec![register(to)] }
                }
            };
            (point, Phase::BeforeStep, edit)
        }));
        let units = (0..self.slots.len()).filter(|&unit| self.assignment.spilled[unit]);
        for unit in units.filter(|&unit| self.stream.units[unit].writes == 1) {
            let Some(definition) = self.assignment.definitions[unit] else { continue };
            let step = self.stream.steps[definition.step as usize];
            // An edit goes before an instruction, so a store after this one belongs to the next. A copy
            // is itself an edit, which the phase orders.
            let is_code = !matches!(step.kind, StepKind::Copy(_) | StepKind::Move);
            let point = InsertPoint {
                inst: InstId::new(step.point.inst.index() + usize::from(is_code)),
                ..step.point
            };
            edits.push((point, Phase::AfterStep, moved(slot(unit as Unit), register(definition.reg))));
        }
    }
}

/// `locations` holds those of the operands, and then those of the ends of the explicit moves.
pub(super) fn emit(
    problem: &Problem,
    groups: &[AssignedGroup],
    banks: &Banks,
    explicit_moves: &[ExplicitMove],
    mut locations: Vec<Option<Location>>,
) -> Allocation {
    let mut edits = Vec::new();
    let mut allocation = Allocation::default();
    for group in groups {
        group.edits(problem, banks, &mut edits);
        for &inst in &group.assignment.omitted {
            allocation.omitted.insert(inst);
            locations[problem.operand_indices(inst)].fill(None);
        }
    }
    for &ExplicitMove { point, to, from, bytes, lanes } in explicit_moves {
        if let (Some(to), Some(from)) = (locations[to as usize], locations[from as usize])
            && to != from
        {
            edits.push((point, Phase::Move, Edit::Move { to, from, bytes, lanes }));
        }
    }
    // The sort is stable, which keeps the order within each parallel copy.
    edits.sort_by_key(|&(point, phase, _)| (point, phase));
    allocation.edits = edits.into_iter().map(|(point, _, edit)| (point.inst, edit)).collect();
    allocation.edits.dedup_by(|(inst, next), (earlier, edit)| inst == earlier && absorb(problem, edit, next));
    problem.banks.keys().for_each(|bank| allocation.slot_bytes[bank] = banks.slot_bytes(bank));
    locations.truncate(problem.all_operands().len());
    Allocation { locations, ..allocation }
}

/// Makes one move of two that fill an aligned pair of scalar registers, as one instruction can.
fn absorb(problem: &Problem, edit: &mut Edit, next: &Edit) -> bool {
    let (
        Edit::Move { to, from, bytes, .. },
        &Edit::Move { to: next_to, from: next_from, bytes: next_bytes, .. },
    ) = (edit, next)
    else {
        return false;
    };
    let bank = &problem.banks[to.bank()];
    let (low_to, low_from) = ((*to).min(next_to), (*from).min(next_from));
    let is_pair = |low: Location, ends: [Location; 2]| {
        matches!(low, Location::Register { bank, .. } if bank == to.bank())
            && low.offset().is_multiple_of(2 * usize::from(*bytes))
            && ends.contains(&low.plus(*bytes))
    };
    let merges = bank.layout == Layout::Scalar
        && [*bytes, next_bytes] == [bank.register_bytes; 2]
        && (*to == low_to) == (*from == low_from)
        && is_pair(low_to, [*to, next_to])
        && is_pair(low_from, [*from, next_from]);
    if merges {
        (*to, *from, *bytes) = (low_to, low_from, *bytes * 2);
    }
    merges
}
