//! Breaks allocations in the ways that allocators do, to show that the checks notice.
//!
//! A corruption need not make an allocation wrong: a dropped copy may have been needless.

use wavecheck_core::problem::{Allocation, Constraint, Edit, InstId, Layout, Location, Problem};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Corruption {
    /// The operand with this index among all is so many registers further on.
    Register { operand: usize, by: i16 },
    /// The edit with this index is left out.
    Dropped(usize),
    /// The move with this index leaves out its last register.
    Shortened(usize),
    /// The edit with this index runs on the other side of this change of exec.
    AcrossExec { edit: usize, change: InstId },
}

impl Corruption {
    /// Every operand in the next legal place up or down. The constraints alone cannot show these.
    pub fn registers(problem: &Problem, allocation: &Allocation) -> Vec<Corruption> {
        let operands = problem.all_operands().iter().zip(&allocation.locations).enumerate();
        let moved = operands.filter_map(|(index, (operand, location))| {
            let (Constraint::Class(class), Some(location)) = (operand.constraint, location) else {
                return None;
            };
            let (bank, class) = (&problem.banks[location.bank()], &problem.classes[class]);
            let step = class.align.div_ceil(bank.register_bytes) as i16;
            let is_legal = |by: &i16| {
                let mut registers = bank
                    .registers_at(location.offset(), operand.extent())
                    .map(|it| it.wrapping_add_signed((*by).into()));
                registers
                    .all(|register| class.registers.contains(register) && bank.allocatable.contains(register))
            };
            Some(Corruption::Register { operand: index, by: [-step, step].into_iter().find(is_legal)? })
        });
        moved.collect()
    }

    pub fn dropped(allocation: &Allocation) -> Vec<Corruption> {
        (0..allocation.edits.len()).map(Corruption::Dropped).collect()
    }

    pub fn shortened(problem: &Problem, allocation: &Allocation) -> Vec<Corruption> {
        let is_wide = |edit: &Edit| match *edit {
            Edit::Move { to, bytes, .. } => bytes > problem.banks[to.bank()].register_bytes,
            _ => false,
        };
        allocation
            .edits
            .iter()
            .enumerate()
            .filter(|(_, (_, edit))| is_wide(edit))
            .map(|(index, _)| Corruption::Shortened(index))
            .collect()
    }

    /// Every per-lane move, above the change of exec before it and below the one after it.
    pub fn across_exec(problem: &Problem, allocation: &Allocation) -> Vec<Corruption> {
        let changes: Vec<InstId> =
            problem.insts().keys().filter(|&inst| problem.changes_exec(inst)).collect();
        let is_per_lane = |edit: &Edit| match *edit {
            Edit::Move { to: Location::Register { bank, .. } | Location::Slot { bank, .. }, .. } => {
                problem.banks[bank].layout == Layout::Across
            }
            _ => false,
        };
        let moves = allocation.edits.iter().enumerate().filter(|(_, (_, edit))| is_per_lane(edit));
        let moved = moves.flat_map(|(edit, (before, _))| {
            let next = changes.partition_point(|change| change < before);
            changes[next.saturating_sub(1)..changes.len().min(next + 1)]
                .iter()
                .map(move |&change| Corruption::AcrossExec { edit, change })
        });
        moved.collect()
    }

    /// The lists above, one for each kind that this allocation has any of.
    pub fn kinds(problem: &Problem, allocation: &Allocation) -> Vec<Vec<Corruption>> {
        let all = [
            Self::registers(problem, allocation),
            Self::dropped(allocation),
            Self::shortened(problem, allocation),
            Self::across_exec(problem, allocation),
        ];
        all.into_iter().filter(|kind| !kind.is_empty()).collect()
    }

    pub fn applied(self, problem: &Problem, allocation: &Allocation) -> Allocation {
        let mut broken = allocation.clone();
        match self {
            Corruption::Register { operand, by } => {
                if let Some(Location::Register { bank, offset }) = &mut broken.locations[operand] {
                    *offset = offset.wrapping_add_signed(by * problem.banks[*bank].register_bytes as i16);
                }
            }
            Corruption::Dropped(index) => drop(broken.edits.remove(index)),
            Corruption::Shortened(index) => {
                if let Edit::Move { to, bytes, .. } = &mut broken.edits[index].1 {
                    *bytes -= problem.banks[to.bank()].register_bytes;
                }
            }
            Corruption::AcrossExec { edit, change } => {
                let (before, edit) = broken.edits.remove(edit);
                let (after, at) = (
                    InstId::from_u32(change.as_u32() + 1),
                    broken.edits.partition_point(|(inst, _)| *inst <= change),
                );
                broken.edits.insert(at, (if change < before { change } else { after }, edit));
            }
        }
        broken
    }
}
