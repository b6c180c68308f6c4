//! Static checks of one result, with no solver: a register allocation, a frame lowering, a pass that moves values, or the waits in machine code.
//!
//! A pass trusts everything here but [`hints`], whose guesses [`kernel`] and [`frames`] verify.

pub mod aco;
mod condition;
pub mod execute;
pub mod frames;
pub mod hazards;
pub mod hints;
pub mod kernel;
pub mod motion;
mod order;
mod outcome;
mod refusal;
mod rules;
mod undefined;
mod values;
mod verdict;
mod well_formed;

use wavecheck_core::problem::{Allocation, Problem};

pub use outcome::Outcome;
pub use refusal::{Refusal, Side};
pub use undefined::Undefined;
pub use verdict::{BrokenRule, Fault, Loss, LostLanes, LostValue, Rule, Undecided, Verdict};
pub use well_formed::{Malformed, well_formed};

/// Decides whether `allocation` is right for `problem`, which must pass [`Problem::validate`].
pub fn check(problem: &Problem, allocation: &Allocation) -> Verdict {
    if let Err(malformed) = well_formed(problem, allocation) {
        return Verdict::Fault(Fault::Malformed(malformed));
    }
    if let Err(broken) = rules::check(problem, allocation) {
        return Verdict::Fault(Fault::Broken(broken));
    }
    values::check(problem, allocation)
}
