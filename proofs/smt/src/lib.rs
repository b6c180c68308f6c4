//! Proofs with z3: about the code that wavecheck ships, and in [`refine`] about other compilers' output.
//!
//! A [`Property`] is ordinary Rust that calls the shipping code, generic over its bit vectors. Run on
//! terms it gives the query, and run on numbers it replays a counterexample.

mod allocation;
mod combining;
mod distinct;
mod encodings;
mod expr;
mod machine;
mod masks;
mod moves;
mod one_lane;
mod operands;
mod overlap;
mod property;
pub mod refine;
mod sharing;
mod solve;
mod sweep;
mod term;
mod values;
mod xe;

use wavecheck_amd::target::Target;

pub use allocation::Equivalence;
pub use property::{Claim, Outcome, Proof, Property, Settings};

/// Every proof that is about no one program.
pub fn proofs() -> Vec<Proof> {
    let of_targets = [
        encodings::proofs,
        distinct::proofs,
        moves::proofs,
        masks::proofs,
        combining::proofs,
        refine::selection::proofs,
    ]
    .into_iter()
    .flat_map(|of| Target::of_each_family().flat_map(of));
    [operands::proofs(), overlap::proofs(), sharing::proofs(), values::proofs(), xe::proofs()]
        .into_iter()
        .flatten()
        .chain(of_targets)
        .collect()
}
