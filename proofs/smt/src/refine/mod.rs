//! Translation validation: whether machine code does only what its IR, or another build, allows.
//!
//! Both sides are run on [terms](crate::expr) from the same unknowns, for one arbitrary lane. That gives claims, such as
//! that a store leaves the right value, which are then [decided](decide). docs/proofs.md says what a proof means.

mod builds;
mod claims;
mod counterexample;
mod decide;
mod function;
mod ir;
mod launch;
mod machine;
mod memory;
mod schedule;
pub(crate) mod selection;
mod value;

use std::time::{Duration, Instant};

pub use self::builds::{Buffers, Equivalence, equivalent};
pub use self::counterexample::Counterexample;
pub use self::function::refines;
pub use self::ir::Ir;
pub use self::launch::{Launches, PlainLaunch};
pub use self::machine::Code;
pub use self::selection::proofs_of_selection;
use crate::expr::{self, Expr};

/// This bounds the memory that a proof takes.
const MOST_TERMS: usize = 3_000_000;

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// How often a loop may go round, unless its count is a constant.
    pub rounds: u32,
    /// For one function.
    pub patience: Duration,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict<Fault> {
    Proved {
        /// It says nothing of the runs in which a loop goes round more often.
        is_bounded: bool,
    },
    /// With what a run has shown.
    Refuted(Fault, Finder),
    /// No input is defined.
    Vacuous,
    Unknown(String),
}

/// What gave a counterexample.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Finder {
    Solver,
    /// One of the concrete runs that look for equal terms, after z3 had given none.
    Sample,
}

struct Budget {
    rounds: u32,
    deadline: Instant,
}

impl Budget {
    const SPENT: &str = "it is too long to follow in the time given";

    fn new(Limits { rounds, patience }: Limits) -> Budget {
        Budget { rounds, deadline: Instant::now() + patience }
    }

    fn check(&self) -> Result<(), String> {
        (expr::count() < MOST_TERMS && Instant::now() < self.deadline)
            .then_some(())
            .ok_or_else(|| Budget::SPENT.to_owned())
    }
}

/// It has one form for all the addresses that differ by a multiple of `align`.
fn is_aligned(address: Expr, align: u64) -> Expr {
    let (base, offset) = address.base_and_offset();
    match align.max(1).ilog2().min(address.width()) {
        0 => true.into(),
        bits => base.extract(0, bits).is(offset.wrapping_neg()),
    }
}
