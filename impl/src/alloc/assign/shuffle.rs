//! Meets a step's requirements: spills first, then one parallel copy, then reloads.
//!
//! In that order no source is overwritten before it is read: a spill only reads a register, and a reload
//! only writes one. A unit that is in the way is moved to a free register, which splits its live range,
//! and is spilled only if there is none.

use log::debug;
use smallvec::SmallVec;

use super::repair::Requirements;
use super::{Action, Assigner};
use crate::alloc::lower::Unit;
use crate::alloc::parallel_copy::{Sequential, sequentialize};
use crate::alloc::regset::{Reg, RegSet};

/// A register that is to get a unit.
#[derive(Clone, Copy)]
struct PendingMove {
    unit: Unit,
    to: Reg,
    /// None if the unit must be reloaded.
    from: Option<Reg>,
}

impl Assigner<'_> {
    /// Afterwards each wanted unit is where it is wanted, and each that is not `dying` is also
    /// somewhere that the step does not write.
    pub(super) fn shuffle(&mut self, required: &Requirements, dying: &[Unit]) {
        let wanted = required.wanted.iter();
        let mut pending_moves: SmallVec<[PendingMove; 16]> =
            wanted.map(|&(to, unit)| PendingMove { unit, to, from: self.file.reg(unit) }).collect();
        pending_moves.iter().for_each(|pending| self.file.unassign(pending.unit));
        let contested = required.filled | required.written;
        let mut displaced: SmallVec<[(Unit, Reg); 16]> =
            (self.file.occupied() & contested).iter().map(|reg| (self.file.occupant(reg), reg)).collect();
        displaced.iter().for_each(|&(unit, _)| self.file.unassign(unit));

        // A unit that is wanted in several registers lives on in one that the step does not write: its
        // own, if that is among them.
        for stays in [true, false] {
            for &PendingMove { unit, to, from } in &pending_moves {
                if (from == Some(to)) == stays
                    && !required.written.contains(to)
                    && self.file.reg(unit).is_none()
                {
                    self.file.assign(unit, to);
                }
            }
        }
        // A unit that outlives the step, but is wanted only where a result goes, needs another register.
        for &PendingMove { unit, from, .. } in &pending_moves {
            match from.filter(|_| self.file.reg(unit).is_none() && !dying.contains(&unit)) {
                Some(from) if !contested.contains(from) => self.file.assign(unit, from),
                Some(from) if !displaced.contains(&(unit, from)) => displaced.push((unit, from)),
                _ => {}
            }
        }
        // The last in line are spilled, so those had best be the cheapest.
        if displaced.len() > (self.usable - contested - self.file.occupied()).len() {
            displaced.sort_by_cached_key(|&(unit, _)| self.eviction_priority(unit));
        }
        for (unit, from) in displaced {
            match self.eviction_target(unit, RegSet::ALL - contested - self.file.occupied()) {
                Some(to) => {
                    debug!(
                        "{}: {} makes way, to {}",
                        self.inst(),
                        self.names().unit(unit),
                        self.names().reg(to)
                    );
                    self.preferred.insert(to);
                    self.file.assign(unit, to);
                    pending_moves.push(PendingMove { unit, to, from: Some(from) });
                }
                None => {
                    debug!(
                        "{}: {} must make way, and no register is free",
                        self.inst(),
                        self.names().unit(unit)
                    );
                    self.spill(unit, from);
                }
            }
        }
        self.emit_parallel_copy(&pending_moves);
    }

    fn emit_parallel_copy(&mut self, pending_moves: &[PendingMove]) {
        let mut moves: SmallVec<[(Reg, Reg); 16]> = SmallVec::new();
        let mut busy = self.file.occupied();
        for &PendingMove { to, from, .. } in pending_moves {
            self.assignment.used.insert(to);
            if let Some(from) = from {
                busy.insert(to);
                moves.extend((from != to).then_some((to, from)));
            }
        }
        let can_swap = self.problem.banks[self.stream.group.bank].can_swap;
        // Where the bank cannot swap, a cycle goes through a free register, or else through a spill slot.
        let spare = (self.usable - busy).lowest();
        let unit_from = |reg: Reg| pending_moves.iter().find(|it| it.from == Some(reg)).map(|it| it.unit);
        let mut in_slot = None;
        sequentialize(&moves, can_swap, |step| match (step, spare) {
            (Sequential::Move { to, from }, _) => self.emit(Action::Move { to, from }),
            (Sequential::Swap(pair), _) => self.emit(Action::Swap(pair)),
            (Sequential::Save(from), Some(to)) => {
                self.assignment.used.insert(to);
                self.emit(Action::Move { to, from });
            }
            (Sequential::Restore(to), Some(from)) => self.emit(Action::Move { to, from }),
            (Sequential::Save(from), None) => {
                in_slot = unit_from(from);
                in_slot.into_iter().for_each(|unit| self.spill(unit, from));
            }
            (Sequential::Restore(to), None) => {
                in_slot.into_iter().for_each(|unit| self.reload(&[(to, unit)]))
            }
        });
        self.reload(
            &pending_moves
                .iter()
                .filter(|it| it.from.is_none())
                .map(|it| (it.to, it.unit))
                .collect::<SmallVec<[_; 16]>>(),
        );
    }
}
