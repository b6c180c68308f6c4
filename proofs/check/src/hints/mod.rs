//! Guesses at how a function came to be another. Nothing in this folder is trusted.
//!
//! It only makes hints, and hands back the verdict that [`crate::kernel`] or [`crate::frames`] gives on one of
//! them. A mistake here can leave a right function undecided or raise a false alarm. It cannot cause a pass.

mod align;
mod dataflow;
mod definitions;
pub mod frames;

use wavecheck_core::problem::Site;

use crate::kernel::{Hint, Pair};
use crate::outcome::Outcome;
use crate::refusal::Refusal;
use crate::undefined::Undefined;
use crate::verdict::Verdict;

/// A way of making a hint.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Strategy {
    /// Instructions that are alike and in the same order are taken to be the same. It is the fastest.
    InOrder,
    /// Each instruction is known by what its result is used for. Adds the demanded bits and the flags.
    ByUse,
    /// As [`Strategy::InOrder`], with the demanded bits and the flags. An instruction's use can mislead.
    InOrderWithDataflow,
}

/// The kernel's outcome for one hint.
pub struct Attempt<'f> {
    pub outcome: Outcome<'f>,
    /// Whether it is a fault of a rematerialization whose original could only be guessed, and so may be none.
    pub rests_on_a_guess: bool,
}

impl Attempt<'_> {
    pub fn holds(&self) -> bool {
        self.outcome.verdict == Verdict::Holds
    }

    /// The fault, unless it rests on a guess.
    pub fn fault(&self) -> Option<&crate::Fault> {
        match &self.outcome.verdict {
            Verdict::Fault(fault) if !self.rests_on_a_guess => Some(fault),
            _ => None,
        }
    }
}

/// A hint, and the instructions of the second function whose claims are guesses.
pub fn propose(pair: &Pair, strategy: Strategy) -> (Hint, Vec<usize>) {
    let mut hint = Hint::default();
    let mut unread = Default::default();
    if strategy != Strategy::InOrder {
        let demanded;
        (demanded, unread) = dataflow::demanded(pair);
        (hint.demanded, hint.flags) = (Some(demanded), Some(dataflow::flags(&pair.before.body)));
    }
    let (claims, guesses) = align::align(pair, &unread, strategy == Strategy::ByUse);
    (Hint { claims, ..hint }, guesses)
}

pub fn attempt<'f>(pair: &Pair<'f>, strategy: Strategy) -> Result<Attempt<'f>, Refusal> {
    let (hint, guesses) = propose(pair, strategy);
    let outcome = pair.check(&hint)?;
    let is_guess = |site| matches!(site, Site::Edit(index) if guesses.contains(&outcome.edit_lines[index]));
    let rests_on_a_guess = matches!(&outcome.verdict, Verdict::Fault(fault) if fault.sites().any(is_guess));
    Ok(Attempt { outcome, rests_on_a_guess })
}

/// Tries one strategy after another, until the kernel proves the allocation right. If none does, this gives what
/// came of [`Strategy::ByUse`]. `undefined` is asked only once that has shown a fault, and is then set in `pair`.
pub fn search<'f>(
    pair: &mut Pair<'f>,
    undefined: impl FnOnce() -> Option<Undefined>,
) -> Result<Attempt<'f>, Refusal> {
    let proof = |pair: &Pair<'f>, strategy| attempt(pair, strategy).ok().filter(Attempt::holds);
    if let Some(proof) = proof(pair, Strategy::InOrder) {
        return Ok(proof);
    }
    let mut by_use = attempt(pair, Strategy::ByUse)?;
    if let Some(undefined) = by_use.fault().and_then(|_| undefined()) {
        pair.undefined = undefined;
        by_use = attempt(pair, Strategy::ByUse)?;
    }
    Ok(if by_use.holds() { by_use } else { proof(pair, Strategy::InOrderWithDataflow).unwrap_or(by_use) })
}
