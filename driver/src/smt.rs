//! What `--smt` is given, and how its outcomes are told.

use std::time::Duration;

use serde::Serialize;

use crate::report::{Diagnostic, counted};

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// How often a loop may go round, unless its count is a constant.
    pub rounds: u32,
    /// For one function.
    pub patience: Duration,
}

impl Default for Limits {
    fn default() -> Limits {
        Limits { rounds: 2, patience: Duration::from_secs(10) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    Proved,
    /// For the runs in which no loop goes round more often than the bound.
    ProvedUpToTheBound,
    Refuted,
    /// No input is defined.
    Vacuous,
    Unknown,
}

impl Limits {
    /// As in "proved up to 2 rounds of each loop".
    pub fn bound(self) -> String {
        format!("up to {} of each loop", counted(self.rounds, "round"))
    }
}

/// Fails if a proof is wanted of a build that has no solver.
pub(crate) fn require_solver(is_wanted: bool) -> Result<(), Diagnostic> {
    if is_wanted && !cfg!(feature = "smt") { Err(crate::judge::without_z3()) } else { Ok(()) }
}

/// The report of a function that is neither proved nor refuted.
#[cfg(feature = "smt")]
pub(crate) fn unknown(name: &str, why: &str) -> Diagnostic {
    Diagnostic::new(crate::report::Status::Undecided, "not-solved", format!("`{name}` is not proved: {why}"))
}

#[cfg(feature = "smt")]
mod solved {
    use wavecheck_smt::refine::{self, Finder, Verdict};

    use super::*;
    use crate::report::Status;

    impl From<Limits> for refine::Limits {
        fn from(Limits { rounds, patience }: Limits) -> refine::Limits {
            refine::Limits { rounds, patience }
        }
    }

    /// The outcome, and the report if it is no proof. `describe` gives that of a fault.
    pub(crate) fn told<Fault>(
        name: &str,
        verdict: &Verdict<Fault>,
        describe: impl FnOnce(&Fault) -> Diagnostic,
    ) -> (Outcome, Option<Diagnostic>) {
        match verdict {
            Verdict::Proved { is_bounded: false } => (Outcome::Proved, None),
            Verdict::Proved { is_bounded: true } => (Outcome::ProvedUpToTheBound, None),
            Verdict::Refuted(fault, finder) => {
                let note = match finder {
                    Finder::Solver => "z3 found this input, and both sides were run on it",
                    Finder::Sample => {
                        "a run that looked for equal terms met this input, and both sides were run on it"
                    }
                };
                (Outcome::Refuted, Some(describe(fault).note(note)))
            }
            Verdict::Vacuous => {
                let message =
                    format!("`{name}` has no run that is defined and stays within the bound on loops");
                (Outcome::Vacuous, Some(Diagnostic::new(Status::Undecided, "vacuous", message)))
            }
            Verdict::Unknown(why) => (Outcome::Unknown, Some(unknown(name, why))),
        }
    }
}

#[cfg(feature = "smt")]
pub(crate) use solved::told;
