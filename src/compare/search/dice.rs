//! Choices that follow from a seed, and from nothing else.

use wavecheck_core::seeded::mix;

pub(super) struct Dice(pub(super) u64);

impl Dice {
    pub(super) fn bits(&mut self) -> u64 {
        self.0 = mix(self.0);
        self.0
    }

    /// From `least` to `most`, with both included.
    pub(super) fn between(&mut self, least: i64, most: i64) -> i64 {
        least + (self.bits() % (most.max(least).abs_diff(least) + 1)) as i64
    }

    pub(super) fn one_in(&mut self, count: u64) -> bool {
        self.bits().is_multiple_of(count)
    }

    pub(super) fn among<'a, T>(&mut self, choices: &'a [T]) -> Option<&'a T> {
        choices.get((self.bits() as usize).checked_rem(choices.len())?)
    }

    pub(super) fn pick<T: Copy, const N: usize>(&mut self, choices: [T; N]) -> T {
        choices[self.bits() as usize % N]
    }

    pub(super) fn weighted<T: Copy, const N: usize>(&mut self, choices: [(u64, T); N]) -> T {
        let mut left = self.bits() % choices.iter().map(|(weight, _)| weight).sum::<u64>();
        let mut is_hit = |weight: u64| left.checked_sub(weight).map(|rest| left = rest).is_none();
        choices.iter().find(|(weight, _)| is_hit(*weight)).unwrap_or(&choices[0]).1
    }
}
