//! Whether a signed overflow in the source may explain a difference.
//!
//! Machine code does not show which integers are signed, so the evidence is indirect: which build wraps,
//! and which arguments are large.

use wavecheck_impl::engine::{Event, Parameter, Scalar};

use super::build::Ran;
use super::search::{Argument, Input, Magnitude};
use super::trial::Pair;

/// A build that runs so many times the instructions of the other is the one that keeps to the source.
const UNOPTIMISED: u64 = 2;

impl Pair<'_> {
    pub(super) fn may_overflow(&self, input: &Input, runs: [&Ran; 2]) -> bool {
        let has_floats = runs.iter().any(|run| run.has_seen(Event::Rounding));
        let wraps = runs.map(|run| run.has_seen(Event::SignedOverflow));
        let steps = runs.map(|run| run.steps.as_ref().ok());
        // An optimiser that takes an overflow to be impossible removes it: it folds a comparison, or widens an index.
        let is_optimised_away = (0..2).any(|side| {
            let is_plainer =
                steps[side].zip(steps[1 - side]).is_some_and(|(own, other)| *own > UNOPTIMISED * other);
            wraps[side] && !wraps[1 - side] && is_plainer
        });
        // Small numbers overflow only in kernels that mean them to, such as hashes.
        input.arguments.iter().enumerate().any(|(index, (argument, magnitude))| match argument {
            _ if *magnitude < Magnitude::Guessed => false,
            _ if is_optimised_away => true,
            _ if self.is_unsigned(index) => false,
            // Two optimised builds can differ in which of them widens an index that is made of sizes.
            Argument::Value { .. } => wraps.contains(&true),
            _ if *magnitude == Magnitude::Guessed && has_floats => false,
            _ => wraps[0] || wraps[1] && steps[1].is_none(),
        })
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
