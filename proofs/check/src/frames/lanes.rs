//! Which lanes a write has reached, once exec has changed.

use super::code::Registers;
use super::evaluate::Machine;
use super::lockstep::Lockstep;
use super::state::InactiveWrite;
use super::term::{Operator, Term};
use super::value::{Cell, Lanes};
use super::verdict::Undecided;
use crate::refusal::Side;

impl Lockstep<'_, '_> {
    /// WWM turns every lane on, but the lanes that control flow has on stay the same.
    pub(super) fn follow_exec(&mut self) {
        let (exec, abi) = (self.machine.exec(Side::Before), &self.machine.lowering.abi);
        if abi.is_whole_wave
            && self.machine.active == [Term::UNKNOWN; 2]
            && self.machine.lanes(Side::Before) == Lanes::All
        {
            for (dword, register) in abi.exec().dwords().enumerate() {
                self.machine.active[dword] = self.machine.entry_value(register);
            }
            self.machine.active[abi.exec().dwords().count()..].fill(Term::ZERO);
        }
        if exec != self.machine.active && self.machine.lanes(Side::Before) != Lanes::All {
            self.seal_masked_writes();
            self.machine.active = exec;
        }
    }

    /// Makes the exec of each masked write a part of its value, before other lanes can read it. So a value that the two
    /// functions write under different masks differs, and so does a register that is saved for only some lanes.
    pub(super) fn seal_masked_writes(&mut self) {
        let machine = &mut self.machine;
        let writes = std::mem::take(&mut machine.storage.masked_writes);
        // No lane joins those that entered.
        if writes.is_empty() || machine.has_incoming_exec() {
            return;
        }
        let ([low, high], storage) = (machine.active, &mut machine.storage);
        for (&(side, unit), &old) in &writes {
            let value = storage.state.get(side, unit);
            // Frame lowering borrows a register and puts it back, and drops an addition of zero.
            let is_ordinary = storage.units.registers.get(unit).is_some_and(|&it| self.ordinary.contains(it));
            if value == old
                && is_ordinary
                && !Side::BOTH.iter().all(|&side| writes.contains_key(&(side, unit)))
            {
                continue;
            }
            let sealed = storage.values.build(storage.values.own_lanes(&[value]), |values, lane| {
                let cell = values.cell(value, lane);
                let is_written_by_number = lane.is_some() && cell.active == cell.inactive;
                if is_written_by_number {
                    cell
                } else {
                    Cell { active: values.terms.apply(Operator::Masked, [cell.active, low, high]), ..cell }
                }
            });
            storage.state.set(side, unit, sealed);
        }
    }

    /// A masked write does not end the life of a value in an inactive lane, and no live-in list shows that value.
    /// So inserted code must leave the inactive lanes of an ordinary register as they were, wherever a lane may wait.
    pub(super) fn check_inactive_lanes(&mut self, inst: usize) {
        let machine = &mut self.machine;
        let (writes, loads) = (
            std::mem::take(&mut machine.storage.inactive_writes),
            std::mem::take(&mut machine.inactive_loads),
        );
        if writes.is_empty() || machine.has_incoming_exec() {
            return;
        }
        let first_write = |side, unit| writes.iter().find(|it| (it.side, it.unit) == (side, unit));
        let Machine { storage, doubt, .. } = machine;
        for &InactiveWrite { side, unit, .. } in writes.iter().filter(|it| it.side == Side::After) {
            let is_ordinary =
                |it: &&Registers| self.ordinary.contains(**it) && first_write(Side::Before, unit).is_none();
            let Some(&register) = storage.units.registers.get(unit).filter(is_ordinary) else { continue };
            let first = first_write(side, unit).expect("this is one");
            let mut cells = storage.values.pairs([first.old, storage.state.get(side, unit)]);
            // Lanes that were saved before exec last changed are other lanes.
            let last_load = loads.iter().rfind(|[to, _]| *to == unit);
            let is_stale = last_load.is_some_and(|&[_, from]| first_write(side, from).is_none());
            if is_stale
                || cells.any(|(_, [old, new])| old.inactive != new.inactive || new.inactive == Term::UNKNOWN)
            {
                doubt.get_or_insert(Undecided::InactiveLanes { inst, register });
            }
        }
    }
}

impl Machine<'_, '_> {
    fn has_incoming_exec(&mut self) -> bool {
        self.lowering
            .abi
            .exec()
            .dwords()
            .zip(self.active)
            .all(|(register, active)| self.entry_value(register) == active)
    }
}
