//! Inputs that are valid by construction, drawn from [`arbitrary`]'s bytes.
//!
//! Every driver uses these: proptest, `cargo fuzz` and `wavecheck fuzz` differ only in where the bytes
//! come from. Once the bytes run out each choice is the simplest, so shorter input gives a smaller case.

mod instruction;
mod kernel;
mod problem;
mod program;

use arbitrary::Unstructured;
use wavecheck_core::seeded::Palette;

pub use instruction::Instruction;
pub use kernel::Sample;
pub use problem::RawProblem;
pub use program::{any_case, case, case_for_waves};

/// Enough bytes for the largest cases.
pub const SEED_BYTES: usize = 4096;

/// The bytes that a seed stands for.
pub fn bytes_of(seed: u64) -> Vec<u8> {
    (0..SEED_BYTES as u64 / 4).flat_map(|index| Palette::Noise.word(seed, index).to_le_bytes()).collect()
}

/// Choices that cannot fail.
pub(crate) struct Dice<'a, 'b>(pub(crate) &'a mut Unstructured<'b>);

impl Dice<'_, '_> {
    /// A number below `count`, which is not zero.
    pub(crate) fn below(&mut self, count: usize) -> usize {
        self.0.choose_index(count).unwrap_or(0)
    }

    pub(crate) fn within(&mut self, range: std::ops::RangeInclusive<usize>) -> usize {
        range.start() + self.below(range.end() + 1 - range.start())
    }

    /// True about once in `count` times.
    pub(crate) fn one_in(&mut self, count: usize) -> bool {
        self.below(count) == count - 1
    }

    pub(crate) fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())]
    }

    /// An index, as likely as its weight. None if all are zero.
    pub(crate) fn weighted(&mut self, weights: &[usize]) -> Option<usize> {
        let mut left = self.below(weights.iter().sum::<usize>().max(1));
        weights.iter().position(|&weight| left.checked_sub(weight).map(|rest| left = rest).is_none())
    }

    pub(crate) fn choose<'c, T>(&mut self, items: &'c [T]) -> Option<&'c T> {
        items.get(self.below(items.len().max(1)))
    }

    pub(crate) fn bits(&mut self) -> u64 {
        self.0.arbitrary().unwrap_or(0)
    }
}
