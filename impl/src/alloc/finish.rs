//! Gives the spilled pieces their slots, and turns the walks' actions into an allocation's edits.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use cranelift_entity::EntityRef;
use smallvec::smallvec;
use wavecheck_core::problem::{Allocation, BankId, Edit, InstId, Layout, Location, Problem, Spills};

use super::liveness::Liveness;
use super::regset::Reg;
use super::steps::{Moment, Piece, StepKind, Stream, Transfer};
use super::walk::{Action, Outcome};

/// Orders the edits of one moment.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Phase {
    BeforeStep,
    Transfer,
    AfterStep,
}

/// One group's part of the answer.
pub(super) struct Assigned<'a> {
    pub(super) stream: &'a Stream,
    pub(super) outcome: Outcome,
    /// For each spilled piece, which of the bank's register-sized slots it has.
    slots: Vec<u32>,
}

impl<'a> Assigned<'a> {
    /// Takes slots from `slot_count` on, and adds to it. Pieces whose hulls do not meet share one.
    pub(super) fn new(
        stream: &'a Stream,
        live: &Liveness,
        outcome: Outcome,
        slot_count: &mut u32,
    ) -> Assigned<'a> {
        let mut spilled: Vec<Piece> =
            (0..).zip(&outcome.spilled).filter(|(_, is)| **is).map(|(piece, _)| piece).collect();
        spilled.sort_by_key(|&piece| live.hulls[piece as usize].start);
        let mut slots = vec![0; if spilled.is_empty() { 0 } else { stream.pieces.len() }];
        let mut in_use = BinaryHeap::<Reverse<(u32, u32)>>::new();
        let mut free = BinaryHeap::new();
        for piece in spilled {
            let hull = live.hulls[piece as usize];
            while let Some(&Reverse((_, slot))) = in_use.peek().filter(|Reverse((end, _))| *end <= hull.start)
            {
                in_use.pop();
                free.push(Reverse(slot));
            }
            let Reverse(slot) =
                free.pop().unwrap_or_else(|| Reverse(std::mem::replace(slot_count, *slot_count + 1)));
            slots[piece as usize] = slot;
            in_use.push(Reverse((hull.end, slot)));
        }
        Assigned { stream, outcome, slots }
    }

    /// `hosts` are the registers that hold the slots, where the bank spills to another.
    fn edits(&self, problem: &Problem, hosts: &[Reg], edits: &mut Vec<(Moment, Phase, Edit)>) {
        let (bank, lanes) = (self.stream.group.bank, self.stream.group.reach.lanes());
        let bytes = problem.banks[bank].register_bytes;
        let register = |reg: Reg| Location::Register { bank, offset: reg * bytes };
        let slot = |piece: Piece| {
            let index = self.slots[piece as usize];
            let host = match (problem.banks[bank].spills, hosts.get(index as usize)) {
                (Spills::ToLanes(host), _) => host,
                (Spills::ToBank(other), Some(reg)) => {
                    return Location::Register { bank: other, offset: reg * bytes };
                }
                _ => return Location::Slot { bank, offset: (index - hosts.len() as u32) * u32::from(bytes) },
            };
            let (at, lane) = (index as usize / problem.wave.lanes(), index as usize % problem.wave.lanes());
            Location::Lane {
                bank: host,
                offset: hosts[at] * problem.banks[host].register_bytes,
                lane: lane as u8,
            }
        };
        let moved = |to, from| Edit::Move { to, from, bytes, lanes };
        edits.extend(self.outcome.actions.iter().map(|&(moment, action)| {
            let edit = match action {
                Action::Move { to, from } => moved(register(to), register(from)),
                Action::Swap(pair) => Edit::Swap { bank, offsets: pair.map(|reg| reg * bytes), bytes, lanes },
                Action::Store { piece, from } => moved(slot(piece), register(from)),
                Action::Reload { piece, to } => moved(register(to), slot(piece)),
                Action::Repeat { inst, to } => Edit::Repeat { inst, locations: smallvec![register(to)] },
            };
            (moment, Phase::BeforeStep, edit)
        }));
        let pieces = (0..self.slots.len()).filter(|&piece| self.outcome.spilled[piece]);
        for piece in pieces.filter(|&piece| self.stream.pieces[piece].writes == 1) {
            let Some(definition) = self.outcome.definitions[piece] else { continue };
            let step = self.stream.steps[definition.step as usize];
            let is_code = !matches!(step.kind, StepKind::Rename | StepKind::Transfer);
            let moment =
                Moment { inst: InstId::new(step.moment.inst.index() + usize::from(is_code)), ..step.moment };
            edits.push((moment, Phase::AfterStep, moved(slot(piece as Piece), register(definition.reg))));
        }
    }
}

/// `locations` holds those of the operands, and then those of the ends of the transfers.
pub(super) fn finish<'a>(
    problem: &Problem,
    groups: &[Assigned],
    hosts: impl Fn(BankId) -> &'a [Reg],
    transfers: &[Transfer],
    mut locations: Vec<Option<Location>>,
) -> Allocation {
    let mut edits = Vec::new();
    let mut allocation = Allocation::default();
    for group in groups {
        group.edits(problem, hosts(group.stream.group.bank), &mut edits);
        for &inst in &group.outcome.omitted {
            allocation.omitted.insert(inst);
            locations[problem.operand_indices(inst)].fill(None);
        }
    }
    for &Transfer { moment, to, from, bytes, lanes } in transfers {
        if let (Some(to), Some(from)) = (locations[to as usize], locations[from as usize])
            && to != from
        {
            edits.push((moment, Phase::Transfer, Edit::Move { to, from, bytes, lanes }));
        }
    }
    edits.sort_by_key(|&(moment, phase, _)| (moment, phase));
    allocation.edits = edits.into_iter().map(|(moment, _, edit)| (moment.inst, edit)).collect();
    allocation.edits.dedup_by(|(inst, next), (earlier, edit)| inst == earlier && absorb(problem, edit, next));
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
