//! Checks the allocations of other compilers.

pub mod aco;
pub mod aco_values;
mod allocation;
mod blame;
mod frames;
mod ir;
pub mod llvm;
pub(crate) mod one_run;
pub mod problems;
pub mod values;

use std::time::{Duration, Instant};

use serde::Serialize;
use wavecheck_check::Verdict;

use crate::judge::Judged;
use crate::report::{Diagnostic, Report, Status};

/// How many seeds the problem executor tries for a run that shows a fault.
const CONFIRMING_SEEDS: u64 = 16;

/// What the check of one function found.
#[derive(Clone, Debug, Serialize)]
pub struct Checked {
    pub name: String,
    /// What was checked, such as `allocation`.
    pub stage: &'static str,
    pub status: Status,
    pub instructions: usize,
    /// Matching and checking, without reading.
    pub check_seconds: f64,
    pub report: Option<Report>,
    /// The pass before which the fault is absent and after which it is present, if one was seen to be that.
    /// An allocator counts as one pass with the rewriter that applies its assignment.
    pub pass: Option<String>,
    /// The shortest run of passes of which the same was seen.
    pub passes: Vec<String>,
    /// Only in the stage `smt`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outcome: Option<crate::smt::Outcome>,
}

impl Checked {
    pub(crate) fn new(
        name: &str,
        stage: &'static str,
        instructions: usize,
        time: Duration,
        report: Option<Report>,
    ) -> Checked {
        let status = report.as_ref().map_or(Status::Holds, |report| report.status);
        Checked {
            name: name.to_owned(),
            stage,
            status,
            instructions,
            check_seconds: time.as_secs_f64(),
            report,
            pass: None,
            passes: Vec::new(),
            outcome: None,
        }
    }
}

/// What a stage proves of a function that holds, and what it leaves open.
#[derive(Clone, Debug)]
pub struct Scope {
    pub proves: &'static str,
    pub leaves_open: Vec<&'static str>,
}

/// The report of a file that has nothing to give a verdict on.
pub fn no_functions(file: &str) -> Diagnostic {
    Diagnostic::new(Status::Undecided, "no-functions", format!("{file} has no function to check"))
}

pub type Inspect<'a> = dyn Fn(&str, Judged, &str, &Verdict) + Sync + 'a;

/// What to do besides checking.
#[derive(Clone, Copy, Default)]
pub struct Extras<'a> {
    /// Whether the problem executor is to look for a run that shows each fault.
    pub confirms: bool,
    /// Is shown each function, the text that its spans point into, and the verdict.
    pub inspect: Option<&'a Inspect<'a>>,
}

impl Extras<'_> {
    /// Runs the checker. Returns its verdict, how long that took, and any report.
    fn judge(self, name: &str, judged: Judged, text: &str) -> (Verdict, Duration, Option<Diagnostic>) {
        let started = Instant::now();
        let verdict = wavecheck_check::check(judged.problem, judged.allocation);
        let (time, diagnostic) = (started.elapsed(), self.describe(name, judged, text, &verdict));
        (verdict, time, diagnostic)
    }

    /// The report of a verdict that stands, unless it holds.
    fn describe(self, name: &str, judged: Judged, text: &str, verdict: &Verdict) -> Option<Diagnostic> {
        let diagnostic = judged.verdict(verdict);
        self.inspect.into_iter().for_each(|inspect| inspect(name, judged, text, verdict));
        let confirmed = |diagnostic: Diagnostic| match (0..CONFIRMING_SEEDS)
            .find_map(|seed| judged.execute(seed).err())
        {
            Some(_) => diagnostic.note("the problem executor confirms it"),
            None => diagnostic.note("the problem executor found no run that shows it"),
        };
        let diagnostic = diagnostic.map(|diagnostic| {
            if self.confirms && diagnostic.status() == Status::Fault {
                confirmed(diagnostic)
            } else {
                diagnostic
            }
        });
        diagnostic.map(|diagnostic| diagnostic.note(format!("in {name}")))
    }
}
