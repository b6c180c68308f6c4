//! Choices that follow from a seed, and from nothing else.

pub(super) struct Dice(fastrand::Rng);

impl Dice {
    pub(super) fn new(seed: u64) -> Dice {
        Dice(fastrand::Rng::with_seed(seed))
    }

    pub(super) fn bits(&mut self) -> u64 {
        self.0.u64(..)
    }

    /// From `least` to `most`, with both included.
    pub(super) fn between(&mut self, least: i64, most: i64) -> i64 {
        self.0.i64(least..=most.max(least))
    }

    pub(super) fn one_in(&mut self, count: u64) -> bool {
        self.0.u64(..count.max(1)) == 0
    }

    pub(super) fn among<'a, T>(&mut self, choices: &'a [T]) -> Option<&'a T> {
        self.0.choice(choices)
    }

    pub(super) fn pick<T: Copy, const N: usize>(&mut self, choices: [T; N]) -> T {
        choices[self.0.usize(..N)]
    }

    pub(super) fn weighted<T: Copy, const N: usize>(&mut self, choices: [(u64, T); N]) -> T {
        let mut left = self.0.u64(..choices.iter().map(|(weight, _)| weight).sum::<u64>());
        let mut is_hit = |weight: u64| left.checked_sub(weight).map(|rest| left = rest).is_none();
        choices.iter().find(|(weight, _)| is_hit(*weight)).unwrap_or(&choices[0]).1
    }
}
