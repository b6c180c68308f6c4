//! Why a problem has no allocation.

use std::collections::BTreeSet;

use wavecheck_core::problem::{BankId, InstId, Part, Problem, ValueId};

use super::assign::FirstSpill;
use super::lower::{Stream, UnitOperand};
use super::regset::MAX_REGISTERS;

/// Why a problem has no allocation.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum AllocError {
    #[error("the allocator cannot take this instruction: {reason}")]
    Unsupported { inst: InstId, reason: &'static str },
    /// The instruction needs more registers at once than a bank has, even with all else spilled.
    #[error("this instruction does not fit the {registers} `{prefix}` registers that it may use")]
    DoesNotFit { inst: InstId, prefix: String, registers: usize, parts: Vec<Part> },
    #[error("the `{prefix}` registers do not suffice, and there is nowhere to spill them")]
    CannotSpill { prefix: String },
    /// A bank that is never spilled has too few registers for what is `live` at the instruction.
    #[error("the `{prefix}` registers cannot hold all that is live here, and cannot be spilled")]
    OverPressure { inst: InstId, prefix: String, live: Vec<Part> },
    #[error("a bank has more than {MAX_REGISTERS} registers")]
    BankTooLarge,
}

impl AllocError {
    /// The instruction at fault, if one is.
    pub fn inst(&self) -> Option<InstId> {
        match *self {
            AllocError::Unsupported { inst, .. }
            | AllocError::DoesNotFit { inst, .. }
            | AllocError::OverPressure { inst, .. } => Some(inst),
            AllocError::CannotSpill { .. } | AllocError::BankTooLarge => None,
        }
    }

    /// The same error, about a problem in which the instructions have other numbers.
    pub fn renumbered(mut self, number: impl FnOnce(InstId) -> InstId) -> AllocError {
        if let AllocError::Unsupported { inst, .. }
        | AllocError::DoesNotFit { inst, .. }
        | AllocError::OverPressure { inst, .. } = &mut self
        {
            *inst = number(*inst);
        }
        self
    }

    /// Where a unit first had to be spilled, with the units that were live there.
    pub(super) fn over_pressure(
        problem: &Problem,
        stream: &Stream,
        FirstSpill { inst, units }: &FirstSpill,
    ) -> AllocError {
        let owns = |operand: &&UnitOperand| operand.units().any(|unit| units.contains(&unit));
        let operands = stream
            .operands
            .iter()
            .filter(owns)
            .filter_map(|it| problem.all_operands().get(it.location as usize));
        let values: BTreeSet<ValueId> = operands.map(|it| it.part.value).collect();
        let live = values.into_iter().map(|value| Part::new(value, 0, problem.values[value].bytes)).collect();
        AllocError::OverPressure {
            inst: *inst,
            prefix: problem.banks[stream.group.bank].prefix.to_string(),
            live,
        }
    }

    pub(super) fn does_not_fit(
        problem: &Problem,
        inst: InstId,
        bank: BankId,
        registers: usize,
    ) -> AllocError {
        let parts = problem.operands(inst).iter().map(|operand| operand.part);
        let parts = parts.filter(|part| problem.values[part.value].bank == bank).collect();
        AllocError::DoesNotFit { inst, prefix: problem.banks[bank].prefix.to_string(), registers, parts }
    }
}
