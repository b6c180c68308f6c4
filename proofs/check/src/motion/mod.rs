//! Whether a pass has only moved, renamed, reordered or duplicated values: the stage `values`.
//!
//! This is translation validation by value numbering, in the line of Necula (2000) and of Tristan, Govereau and Morrisett (2011).
//!
//! 1. `decode` gives each function as moves, mask operations and uninterpreted operations, in SSA form or not.
//! 2. `product` pairs the paths of the two, from branch to branch. So blocks may be split, merged and duplicated.
//! 3. `evaluate` runs each pair of paths on hash-consed terms. An operation has the same term wherever it stands, and
//!    `memory` makes the earlier stores that an access must follow a part of its term.
//! 4. `join` and `loops` number values across both functions where paths meet.
//!
//! Each pair of paths must have the same stores and side effects, and end in the same decision.
//!
//! A function means what MIR does: a lane follows the edges of the control-flow graph, and a write to a vector register
//! ends the life of its old value. Each vector value carries the lanes that it has reached, as a condition on one
//! lane's mask bits. An instruction must find its sources in all the lanes in which it found them before.

mod code;
mod decode;
mod evaluate;
mod explain;
mod join;
mod liveness;
mod loops;
mod memory;
mod product;
mod proof;
mod term;
#[cfg(test)]
mod tests;
mod units;
mod verdict;

use wavecheck_amd::machine::Function;

use memory::Order;
use product::{Cuts, Product};
pub use verdict::{Failure, Fault, FaultKind, Undecided};

/// Proves that `after` gives each store, side effect and branch of `before` the same values, in the same lanes.
pub fn check(before: &Function, after: &Function) -> Result<(), Failure> {
    let pair = decode::pair(before, after)?;
    let (by_joins, by_branches) = ((Cuts::AtJoins, Order::ByAliasing), (Cuts::AtBranches, Order::Total));
    let last = (Cuts::AtBranches, Order::ByAliasing);
    // Any of these that succeeds is a proof. The likeliest comes first, and tells of a failure.
    let keeps_blocks = pair.has_virtual_registers || before.body.has_edges_of(&after.body);
    let attempts = if keeps_blocks { [by_joins, last, by_branches] } else { [last, by_branches, by_joins] };
    let mut failure = None;
    for (cuts, order) in attempts {
        let outcome = Product::new(&pair, cuts).and_then(|product| proof::prove(&pair, &product, order));
        match outcome {
            Ok(()) => return Ok(()),
            Err(next) if matches!(failure, None | Some(Failure::Undecided(Undecided::OtherBranches))) => failure = Some(next),
            Err(_) => {}
        }
    }
    Err(match (failure.expect("there was an attempt"), pair.new_operation()) {
        (Failure::Fault(_) | Failure::Undecided(Undecided::Guessed), Some(inst)) => Undecided::Rewritten(inst).into(),
        (failure, _) => failure,
    })
}
