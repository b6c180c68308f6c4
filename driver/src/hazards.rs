//! Missing waits in whole files, as reports.

mod baseline;
mod file;
mod finding;
mod fix;
mod limits;
mod object;
mod sarif;

use std::collections::{BTreeMap, BTreeSet, HashSet};

pub use baseline::Baseline;
pub use file::{FileSummary, Files, Observer, Options, of_file, of_files};
pub use fix::{Fixed, fix};
pub use limits::not_checked;
pub use sarif::sarif;
use serde::Serialize;
use wavecheck_check::hazards::Findings;
pub use wavecheck_check::hazards::rules;
use wavecheck_interop::code_object::{self, ReadError};

use self::baseline::Allowance;
use self::finding::{Finding, What};
use self::object::Object;
use crate::code::SourceLines;
use crate::kernel;
use crate::report::{Diagnostic, Status};

/// Where some code is.
#[derive(Clone, Copy)]
pub struct Origin<'a> {
    /// Empty if it has no name.
    pub function: &'a str,
    pub target: &'a str,
    pub address: u64,
}

/// What many functions have come to.
#[derive(Default, Serialize)]
pub struct Summary {
    pub functions: usize,
    pub instructions: usize,
    /// The names of their GPUs.
    pub targets: BTreeSet<String>,
    /// By the name of each rule that is broken, or by `not-followed`.
    pub rules: BTreeMap<&'static str, Count>,
    /// How many findings the baseline has, which are left out of all the rest.
    pub known: usize,
    #[serde(skip)]
    findings: Vec<Finding>,
    /// For each kind of finding, the number of its first, and how many there are.
    #[serde(skip)]
    causes: BTreeMap<String, (usize, usize)>,
    #[serde(skip)]
    baseline: Allowance,
}

#[derive(Clone, Copy, Default, Serialize)]
pub struct Count {
    pub faults: usize,
    pub undecided: usize,
    pub files: usize,
}

/// Checks every function of a code object, linked or not, against the rules of the hardware. In the functions
/// that `tail_callers` names, a computed jump is a return or a tail call.
pub fn of_object(bytes: &[u8], tail_callers: &HashSet<String>) -> Result<Summary, Diagnostic> {
    let check = || -> Result<Summary, ReadError> {
        let (bytes, mut summary) = (code_object::with_jumps_resolved(bytes)?, Summary::default());
        let object = Object::read(&bytes, |target, own| {
            Ok::<_, ReadError>(own.unwrap_or(target.default_wave_size()))
        })?;
        object
            .with_tail_calls_in(tail_callers)
            .check(rules::Selection::hardware(), |_| {})
            .for_each(|(origin, findings)| summary.add(origin, &findings));
        Ok(summary)
    };
    check().map_err(|error| kernel::refusal("the code object", error))
}

impl Summary {
    pub fn add(&mut self, origin: Origin, findings: &Findings) {
        self.functions += 1;
        if !self.targets.contains(origin.target) {
            self.targets.insert(origin.target.to_owned());
        }
        self.instructions += findings.instructions;
        let hazards = findings.hazards.iter().cloned().map(What::Hazard);
        let unfollowed =
            findings.undecided.iter().cloned().map(|(offset, why)| What::NotFollowed { offset, why });
        for finding in hazards.chain(unfollowed).map(|what| Finding::new(origin, what)) {
            if self.baseline.take(&finding) {
                self.known += 1;
                continue;
            }
            let count = self.rules.entry(finding.rule()).or_insert(Count { files: 1, ..Count::default() });
            *(if finding.status() == Status::Fault { &mut count.faults } else { &mut count.undecided }) += 1;
            self.causes.entry(finding.cause()).or_insert((self.findings.len(), 0)).1 += 1;
            self.findings.push(finding);
        }
    }

    pub fn holds(&self) -> bool {
        self.findings.is_empty()
    }

    /// One for each cause, in the order in which they were found.
    pub fn diagnostics(&self) -> Vec<Diagnostic> {
        self.diagnostics_in(&SourceLines::default())
    }

    /// As [`Summary::diagnostics`], but an instruction that has a line is shown there, and not by its address.
    pub fn diagnostics_in(&self, lines: &SourceLines) -> Vec<Diagnostic> {
        let causes = BTreeMap::from_iter(self.causes.values().copied());
        let diagnostic =
            |(first, count): (usize, usize)| match (self.findings[first].diagnostic(lines), count - 1) {
                (diagnostic, 0) => diagnostic,
                (diagnostic, more) => diagnostic.note(format!("and {more} more of this kind")),
            };
        causes.into_iter().map(diagnostic).collect()
    }
}
