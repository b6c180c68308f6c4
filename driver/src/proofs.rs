//! The verdict of `prove`: the z3 proofs about wavecheck itself.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use rayon::prelude::*;
use serde::Serialize;
use wavecheck_core::program::Program;
use wavecheck_impl::target::Target;
use wavecheck_smt::{Proof, Settings};

use crate::report::{Diagnostic, Outcome, Report, Status};

/// What every proof rests on, and what none covers.
const TRUSTED: [&str; 3] =
    ["z3 and rustc", "that the tables describe the hardware", "the model's meaning of each instruction"];
const NOT_PROVED: [&str; 5] = [
    "the allocator as a whole",
    "selection for Intel, and of literals, memory and operations across lanes",
    "wait insertion",
    "the checker",
    "Intel's text and field values",
];

#[derive(Clone, Copy)]
pub struct Options {
    /// When z3 gives a query up.
    pub timeout: Duration,
    /// Whether to start no more proofs once one does not hold.
    pub stops_at_first: bool,
    /// Whether to print each query as SMT-LIB.
    pub keeps_queries: bool,
}

/// What z3 made of one proof.
#[derive(Serialize)]
pub struct Attempt {
    pub name: String,
    /// One of [`Attempt::OUTCOMES`].
    pub outcome: &'static str,
    pub detail: String,
    pub seconds: f64,
    #[serde(skip)]
    pub status: Status,
}

impl Attempt {
    pub const OUTCOMES: [&str; 4] = ["proved", "refuted", "vacuous", "unknown"];
}

impl fmt::Display for Attempt {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}: {}: {}", self.name, self.outcome, self.detail)
    }
}

#[derive(Serialize)]
pub struct Summary {
    pub proofs: Vec<Attempt>,
    pub seconds: f64,
    pub trusted: &'static [&'static str],
    pub not_proved: &'static [&'static str],
}

/// The proofs that have `filter` in their names. It is an error if none has.
pub fn matching(filter: &str) -> Result<Vec<Proof>, Report> {
    let (chosen, others): (Vec<_>, Vec<_>) =
        wavecheck_smt::proofs().into_iter().partition(|proof| proof.name.contains(filter));
    if chosen.is_empty() {
        let families =
            BTreeSet::from_iter(others.iter().filter_map(|it| it.name.split_inclusive('/').next()));
        let families = Vec::from_iter(families).join(", ");
        return Err(Diagnostic::bad_input(format!(
            "no proof has that in its name; they start with {families}"
        ))
        .finish());
    }
    Ok(chosen)
}

/// Runs the proofs in parallel. `on_each` is shown each as it ends, with its query if that is kept.
pub fn prove(
    proofs: &[Proof],
    options: Options,
    on_each: impl Fn(&Attempt, Option<String>) + Sync,
) -> Outcome<Summary> {
    let (started, has_failed) = (Instant::now(), AtomicBool::new(false));
    let wanted =
        proofs.par_iter().with_max_len(1).filter(|_| !(options.stops_at_first && has_failed.load(Relaxed)));
    let attempts = wanted.map(|proof| {
        let (attempt, query) = attempt(proof, options);
        has_failed.fetch_or(attempt.status != Status::Holds, Relaxed);
        on_each(&attempt, query);
        Outcome::new(attempt.status, attempt)
    });
    Outcome::of_all(attempts.collect()).map(|attempts| Summary {
        proofs: attempts.into_iter().map(|attempt| attempt.details).collect(),
        seconds: started.elapsed().as_secs_f64(),
        trusted: &TRUSTED,
        not_proved: &NOT_PROVED,
    })
}

fn attempt(proof: &Proof, options: Options) -> (Attempt, Option<String>) {
    use wavecheck_smt::Outcome::{Proved, Refuted, Unknown, Vacuous};
    let started = Instant::now();
    let (outcome, query) =
        proof.run(Settings { timeout: options.timeout, keeps_query: options.keeps_queries });
    let (status, outcome, detail) = match outcome {
        Proved => (Status::Holds, "proved", String::new()),
        Refuted(counterexample) => (Status::Fault, "refuted", counterexample),
        Vacuous => (Status::Undecided, "vacuous", "no input meets its assumptions".to_owned()),
        Unknown(why) => (Status::Undecided, "unknown", why),
    };
    let seconds = started.elapsed().as_secs_f64();
    (Attempt { name: proof.name.clone(), outcome, detail, seconds, status }, query)
}

/// Proves instruction selection for each operation and type that a program has, if it is for AMD.
pub(crate) fn of_selection(program: &Program, options: crate::program::Options) -> Result<(), Diagnostic> {
    let Target::Amd(target) = options.target else { return Ok(()) };
    let limits = Options { timeout: Settings::default().timeout, stops_at_first: true, keeps_queries: false };
    let proofs = wavecheck_smt::refine::proofs_of_selection(program, options.on(target));
    match proofs.iter().map(|it| attempt(it, limits).0).find(|it| it.status != Status::Holds) {
        Some(it) => Err(Diagnostic::new(
            it.status,
            if it.status == Status::Fault { "refuted" } else { "not-solved" },
            it.to_string(),
        )),
        None => Ok(()),
    }
}
