//! The words for the variants of enums, which the parser and the printer share.

use wavecheck_core::problem::{Access, Decision, Layout};

pub(super) struct Keywords<T: 'static>(&'static [(&'static str, T)]);

pub(super) const LAYOUTS: Keywords<Layout> =
    Keywords(&[("scalar", Layout::Scalar), ("across", Layout::Across), ("along", Layout::Along)]);

pub(super) const ACCESSES: Keywords<Access> = Keywords(&[
    ("use", Access::Read),
    ("late-use", Access::LateRead),
    ("undef-use", Access::Mention),
    ("def", Access::Write),
    ("early-def", Access::EarlyWrite),
]);

pub(super) const DECISIONS: Keywords<Decision> = Keywords(&[
    ("opaque", Decision::Opaque),
    ("exec-zero", Decision::FirstIfNoLaneRuns),
    ("mask-zero", Decision::FirstIfEmpty { is_flag: false }),
    ("flag-zero", Decision::FirstIfEmpty { is_flag: true }),
]);

impl<T: Copy + PartialEq> Keywords<T> {
    pub(super) fn meaning(&self, word: &str) -> Option<T> {
        self.0.iter().find(|(it, _)| *it == word).map(|&(_, meaning)| meaning)
    }

    pub(super) fn word(&self, meaning: T) -> &'static str {
        self.0.iter().find(|(_, it)| *it == meaning).expect("each variant has a word").0
    }

    pub(super) fn words(&self) -> Vec<&'static str> {
        self.0.iter().map(|&(word, _)| word).collect()
    }
}
