//! Static checks of one result, with no solver: a register allocation, a frame lowering, or the waits in machine code.

pub mod execute;
pub mod frames;
pub mod hazards;
mod order;
mod rules;
mod values;
mod verdict;

use wavecheck_core::problem::{Allocation, Problem};

pub use verdict::{BrokenRule, Fault, Loss, LostLanes, LostValue, Rule, Undecided, Verdict};

/// Decides whether `allocation` is right for `problem`, which must pass [`Problem::validate`].
pub fn check(problem: &Problem, allocation: &Allocation) -> Verdict {
    if let Err(malformed) = allocation.validate(problem) {
        return Verdict::Fault(Fault::Malformed(malformed));
    }
    if let Err(broken) = rules::check(problem, allocation) {
        return Verdict::Fault(Fault::Broken(broken));
    }
    values::check(problem, allocation)
}
