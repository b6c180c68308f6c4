//! The register allocator.

use wavecheck_core::problem::{Allocation, InstId, Problem, ValueId};

/// Why a problem has no allocation.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum AllocError {
    #[error("the allocator cannot take {inst}: {reason}")]
    Unsupported { inst: InstId, reason: &'static str },
    /// The instruction needs more registers at once than a bank has, even with all else spilled.
    #[error("{inst} does not fit the {registers} `{prefix}` registers that it may use")]
    DoesNotFit { inst: InstId, prefix: &'static str, registers: usize, live: Vec<ValueId> },
}

/// Allocates a problem that passes [`Problem::validate_for_allocation`].
pub fn allocate(problem: &Problem) -> Result<Allocation, AllocError> {
    let inst = problem.blocks.values().flat_map(|block| block.insts()).next();
    let reason = "assignment is not written yet";
    inst.map_or(Ok(Allocation::default()), |inst| Err(AllocError::Unsupported { inst, reason }))
}
