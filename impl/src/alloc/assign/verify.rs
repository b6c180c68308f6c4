//! The invariants of the register file, which builds with debug assertions check after each step.
//!
//! The allocation checker says that a value was lost. These say at which step the scan went wrong.
//! A check takes time in proportion to the occupied registers.

use super::Assigner;
use crate::alloc::lower::{Role, StepKind, UnitOperand};
use crate::alloc::regset::{Reg, RegSet};

impl Assigner<'_> {
    /// Each operand is in its class, and each tied result is where its read is.
    pub(super) fn verify_operands(&self, operands: &[UnitOperand], starts: &[Reg]) {
        assert_eq!(operands.len(), starts.len());
        for (operand, &start) in operands.iter().zip(starts).filter(|(it, _)| it.role != Role::Undefine) {
            let is_legal = self.stream.classes[operand.class as usize].starts.contains(start)
                && operand.tie.is_none_or(|read| starts[usize::from(read)] == start);
            assert!(
                is_legal,
                "{}: {} breaks its constraint",
                self.inst(),
                self.names().operand(operand, start)
            );
        }
    }

    /// Each occupied register holds a unit that is recorded there, that is still live, and that no
    /// call has just destroyed. Nothing is left at the end of a block.
    pub(super) fn verify_register_file(&self) {
        let kind = self.stream.steps[self.step as usize].kind;
        let clobbered = match kind {
            StepKind::Call => self.clobbered_by_call(),
            _ => RegSet::EMPTY,
        };
        for reg in self.file.occupied().iter() {
            let unit = self.file.occupant(reg);
            let is_result =
                || self.assignment.definitions[unit as usize].is_some_and(|it| it.step == self.step);
            let complaint = if self.file.reg(unit) != Some(reg) {
                "is recorded elsewhere"
            } else if self.live.intervals[unit as usize].end <= self.now() + 1 {
                "is past its live range"
            } else if clobbered.contains(reg) && !is_result() {
                "was clobbered by the call"
            } else if kind == StepKind::BlockEnd {
                "is not live out of the block"
            } else {
                continue;
            };
            panic!(
                "after {}: {} in {} {complaint}",
                self.inst(),
                self.names().unit(unit),
                self.names().reg(reg)
            );
        }
    }
}
