//! Whether a signed overflow in the source may explain a difference.
//!
//! Machine code does not show which integers are signed, so the evidence is indirect: which build wraps,
//! and which arguments are large.

use wavecheck_core::launch::{Event, Parameter, Scalar};

use super::build::Ran;
use super::search::{Argument, Input, Magnitude};
use super::trial::Pair;

/// A build that runs so many times the instructions of the other is the one that keeps to the source.
const UNOPTIMISED: u64 = 2;

impl Pair<'_> {
    pub(super) fn may_overflow(&self, input: &Input, runs: [&Ran; 2]) -> bool {
        let has_floats = runs.iter().any(|run| run.has_seen(Event::Rounding));
        let (mut has_large_value, mut has_large_buffer) = (false, false);
        // Small numbers overflow only in kernels that mean them to, such as hashes.
        for (index, (argument, magnitude)) in input.arguments.iter().enumerate() {
            match (argument, magnitude) {
                _ if self.is_unsigned(index) => {}
                (Argument::Value { .. }, Magnitude::Guessed | Magnitude::Large) => has_large_value = true,
                (_, Magnitude::Guessed) => has_large_buffer |= !has_floats,
                (_, magnitude) => has_large_buffer |= *magnitude == Magnitude::Large,
            }
        }
        let [first, second] = runs.map(|run| run.has_seen(Event::SignedOverflow));
        // An optimiser can remove an overflow from the first build: it folds a comparison, or widens an
        // index that is made of sizes.
        let is_hidden = match runs.map(|run| run.steps.as_ref()) {
            [Ok(first), Ok(second)] => *second > UNOPTIMISED * first,
            _ => true,
        };
        has_large_value && (first || second) || has_large_buffer && (first || second && is_hidden)
    }

    /// Narrower types are promoted to `int`.
    fn is_unsigned(&self, index: usize) -> bool {
        let kernel = &self.builds[0].signature;
        let name = match kernel.parameters[index] {
            Parameter::Value { type_name, .. } => type_name,
            _ => kernel.pointees[index],
        };
        matches!(Scalar::of_opencl(name), Some((Scalar::Unsigned(4..), _)))
    }
}
