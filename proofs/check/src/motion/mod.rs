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
//! `alias` says which those are, and `modes` checks the one pass that changes which lanes run.
//!
//! Each pair of paths must have the same stores and side effects, and end in the same decision.
//!
//! A function means what MIR does: a lane follows the edges of the control-flow graph, and a write to a vector register
//! ends the life of its old value. Each vector value carries the lanes that it has reached, as a condition on one
//! lane's mask bits. An instruction must find its sources in all the lanes in which it found them before.

mod alias;
mod code;
mod decode;
mod evaluate;
mod explain;
mod join;
mod liveness;
mod loops;
mod memory;
mod modes;
mod partners;
mod parts;
mod placement;
mod product;
mod proof;
mod term;
#[cfg(test)]
mod tests;
mod units;
mod value;
mod verdict;

use wavecheck_amd::machine::{Flags, Function};

use alias::Alias;
pub use alias::Ir;
use code::Pair;
use decode::Liveness;
use memory::{LazyPointers, Order};
pub use modes::check as check_modes;
use product::{Cuts, Product};
pub use verdict::{Failure, Fault, FaultKind, Undecided};

/// Proves that `after` gives each store, side effect and branch of `before` the same values, in the same lanes.
/// `ir` is asked for only if it has to tell two accesses apart.
pub fn check<'m>(
    before: &Function,
    after: &Function,
    ir: &'m dyn Fn() -> Option<Ir<'m>>,
) -> Result<(), Failure> {
    if modes::are_lowered_between(before, after) {
        return modes::check(before, after);
    }
    let (pair, pointers) = (decode::pair(before, after, Liveness::Ignored)?, LazyPointers::new(ir));
    let holds_with = |liveness| {
        decode::pair(before, after, liveness).is_ok_and(|it| search(&it, Alias::May, &pointers).is_ok())
    };
    let failure = match search(&pair, Alias::Unknown, &pointers) {
        Ok(())
            if pair.has_virtual_registers
                || !liveness::has_new_undeclared(&pair)
                || holds_with(Liveness::Demanded) =>
        {
            return Ok(());
        }
        Ok(()) => return Err(Undecided::DeclaredDead.into()),
        Err(Failure::Fault(Fault { after: Some(inst), .. })) => {
            search(&pair, Alias::May, &pointers).err().unwrap_or(Undecided::MayAlias(inst).into())
        }
        Err(failure) => failure,
    };
    let excuse = match pair.has_virtual_registers {
        true => may_only_reorder(before, after).then_some(Liveness::Doubted),
        false => Some(Liveness::Believed),
    };
    Err(match failure {
        _ if pair.expands_compounds() => Undecided::Expanded.into(),
        Failure::Fault(_) | Failure::Undecided(Undecided::Guessed)
            if let Some(inst) = pair.new_operation() =>
        {
            Undecided::Rewritten(inst).into()
        }
        Failure::Undecided(Undecided::OtherBranches) if let Some(fault) = pair.inverted_branch() => {
            fault.into()
        }
        Failure::Fault(_) if pair.moves_a_break => Undecided::MovedBreak.into(),
        Failure::Fault(_) if excuse.is_some_and(holds_with) => Undecided::DeclaredDead.into(),
        failure => failure,
    })
}

/// Whether the first function already fills its tuples in place, and the second has the same blocks and has lost no copy.
fn may_only_reorder(before: &Function, after: &Function) -> bool {
    before.body.has_edges_of(&after.body)
        && after.body.insts.len() >= before.body.insts.len()
        && before.body.operands.iter().any(|it| it.has(Flags::DEF | Flags::UNDEF))
}

/// Any of these attempts that succeeds is a proof. The likeliest comes first, and tells of a failure.
fn search(pair: &Pair, ordered: Alias, pointers: &LazyPointers) -> Result<(), Failure> {
    // Where no access has moved, that is quicker than telling each apart from every store.
    let [ours, theirs] = pair.sides.each_ref().map(|it| it.body.accesses.iter().map(|it| it.text));
    let is_proved = |product| proof::prove(pair, &product, Order::Total, pointers).is_ok();
    if ours.eq(theirs) && Product::new(pair, Cuts::AtJoins).is_ok_and(is_proved) {
        return Ok(());
    }
    let attempts =
        [Cuts::AtJoins, Cuts::AtBranches].map(|cuts| [(cuts, Order::From(ordered)), (cuts, Order::Total)]);
    let mut failure = None;
    for (cuts, order) in attempts.into_iter().flatten() {
        match Product::new(pair, cuts).and_then(|product| proof::prove(pair, &product, order, pointers)) {
            Ok(()) => return Ok(()),
            // Before allocation no pass merges or duplicates tails, so the other attempts would only take time.
            Err(next)
                if pair.has_virtual_registers
                    && !matches!(next, Failure::Undecided(Undecided::OtherBranches)) =>
            {
                return Err(failure.unwrap_or(next));
            }
            Err(next) => failure.get_or_insert(next),
        };
    }
    Err(failure.expect("there was an attempt"))
}
