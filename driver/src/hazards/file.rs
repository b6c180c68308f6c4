//! The hazard check of all the code in a file.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rayon::prelude::*;
use serde::Serialize;
use wavecheck_amd::target::Target as AmdTarget;
use wavecheck_check::hazards::amd::{self, Slack};
use wavecheck_check::hazards::rules::Selection;
use wavecheck_check::hazards::xe;
use wavecheck_core::lanes::WaveSize;
use wavecheck_impl::target::Target;
use wavecheck_interop::code_object;
use wavecheck_xe::target::Target as IntelTarget;

use super::baseline::Allowance;
use super::finding::within;
use super::object::Object;
use super::{Baseline, Count, Origin, Summary, not_checked};
use crate::code::{CodeFile, SourceLines, Unit, UnitError};
use crate::report::{Diagnostic, Outcome, Report, Status};

#[derive(Clone, Default)]
pub struct Options {
    pub rules: Selection,
    pub baseline: Option<Arc<Baseline>>,
    /// Also look for waits that are stronger than they need be.
    pub finds_slack: bool,
}

/// What one file has come to.
#[derive(Default, Serialize)]
pub struct FileSummary {
    pub file: String,
    pub checked: Summary,
    /// Of a GPU that has two wave sizes, the lanes that were taken where neither the file nor `--wave` said.
    pub assumed_wave: Option<usize>,
    pub reports: Vec<Report>,
    /// Notes on the waits that could be weaker, if those were asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub slack: Option<Vec<Report>>,
}

#[derive(Serialize)]
pub struct Files {
    pub files: Vec<Outcome<FileSummary>>,
    /// The sums over the files.
    pub rules: BTreeMap<&'static str, Count>,
    /// The hazards of their GPUs that the check does not look for.
    pub not_checked: Vec<&'static str>,
}

/// Follows the check of a library, which can take minutes.
pub trait Observer: Sync {
    /// So many more bytes of code have been checked.
    fn advance(&self, _bytes: usize) {}

    /// All the faults so far, after each code object. They do not point at source lines yet.
    fn found(&self, _faults: Vec<Report>) {}
}

impl Observer for () {}

/// The verdict on the file called `name`, which may not have opened.
pub fn of_file(
    name: &str,
    file: Result<&CodeFile, &Report>,
    options: &Options,
    observer: &dyn Observer,
) -> Outcome<FileSummary> {
    let checked = Summary { baseline: Allowance::new(options.baseline.clone()), ..Summary::default() };
    let empty = FileSummary { file: name.to_owned(), checked, ..FileSummary::default() };
    let summary = match file {
        Ok(file) => Check { file, options, observer, summary: empty, slack: Vec::new() }.run(),
        Err(report) => FileSummary { reports: vec![report.clone()], ..empty },
    };
    Outcome::new(summary.reports.iter().map(|report| report.status).max().unwrap_or(Status::Holds), summary)
}

pub fn of_files(files: Vec<Outcome<FileSummary>>) -> Outcome<Files> {
    Outcome::of_all(files).map(|files| {
        let mut rules = BTreeMap::<_, Count>::new();
        for (&rule, own) in files.iter().flat_map(|file| &file.details.checked.rules) {
            let sum = rules.entry(rule).or_default();
            *sum = Count {
                faults: sum.faults + own.faults,
                undecided: sum.undecided + own.undecided,
                files: sum.files + own.files,
            };
        }
        let targets = files.iter().flat_map(|file| &file.details.checked.targets).map(String::as_str);
        Files { not_checked: not_checked(BTreeSet::from_iter(targets)), rules, files }
    })
}

struct Check<'a> {
    file: &'a CodeFile,
    options: &'a Options,
    observer: &'a dyn Observer,
    summary: FileSummary,
    /// Each with its address and the words for its function. An error says why a function was left out.
    slack: Vec<(u64, String, Result<Slack, String>)>,
}

impl Check<'_> {
    fn run(mut self) -> FileSummary {
        let (file, mut unread) = (self.file, Vec::new());
        let visited = file.for_each_unit(&mut unread, |unit| self.unit(unit).map(|()| self.tell_faults()));
        let FileSummary { checked, reports, slack, .. } = &mut self.summary;
        let listing =
            if checked.holds() && self.slack.is_empty() { Default::default() } else { file.source_lines() };
        let found = checked.diagnostics_in(&listing.lines).into_iter();
        reports.extend(found.map(|diagnostic| diagnostic.finish_in(listing.source())));
        let line_starts = Vec::from_iter(listing.source().text.match_indices('\n').map(|(at, _)| at));
        for finding in &mut checked.findings {
            finding.line = listing
                .lines
                .span(finding.address())
                .map(|span| 1 + line_starts.partition_point(|&it| it < span.start));
        }
        let notes = self.slack.iter().map(|it| note_on_slack(it, &listing.lines).finish_in(listing.source()));
        *slack = self.options.finds_slack.then(|| notes.collect());
        reports.extend(unread.into_iter().chain(visited.err()));
        if checked.instructions == 0 && reports.is_empty() {
            reports.push(file.nothing_found());
        }
        self.summary
    }

    fn unit(&mut self, unit: Unit) -> Result<(), UnitError> {
        match unit {
            Unit::CodeObject(_, bytes) => {
                let bytes = code_object::with_jumps_resolved(bytes)?;
                let object = Object::read::<UnitError>(&bytes, |target, own| Ok(self.wave(target, own)?))?;
                self.amd(&object)
            }
            Unit::Raw(Target::Amd(target), bytes) => {
                let wave = self.wave(target, None)?;
                self.amd(&Object::bare(target, wave, bytes))
            }
            Unit::Zebin(module) => {
                let kernels = module.kernels.iter().map(|it| (it.name.as_str(), it.code.as_slice()));
                self.intel(module.target, &Vec::from_iter(kernels))
            }
            Unit::Raw(Target::Xe(target), bytes) => self.intel(target, &[("", bytes)]),
        }
        Ok(())
    }

    fn wave(&mut self, target: AmdTarget, own: Option<WaveSize>) -> Result<WaveSize, Report> {
        let wave = self.file.wave(target, own)?;
        if own.is_none() && !self.file.is_wave_given() && target.wave_sizes().len() > 1 {
            self.summary.assumed_wave = Some(wave.lanes());
        }
        Ok(wave)
    }

    fn amd(&mut self, object: &Object) {
        let (rules, observer) = (&self.options.rules, self.observer);
        for (origin, findings) in object.check(rules, |bytes| observer.advance(bytes)) {
            self.summary.checked.add(origin, &findings);
        }
        let functions = Vec::from_iter(object.functions().filter(|_| self.options.finds_slack));
        let all: Vec<_> = functions.par_iter().map(|(_, function)| amd::slack(function, rules)).collect();
        for ((origin, _), slack) in functions.into_iter().zip(all) {
            let each =
                slack.map_or_else(|why| vec![Err(why.to_string())], |all| all.into_iter().map(Ok).collect());
            self.slack.extend(
                each.into_iter().map(|it| (origin.address, within(origin.function, origin.target), it)),
            );
        }
    }

    /// `kernels` are names with their code.
    fn intel(&mut self, target: IntelTarget, kernels: &[(&str, &[u8])]) {
        let check = |&(_, code): &(&str, &[u8])| {
            let mut findings = xe::check(target, code);
            findings.hazards.retain(|it| self.options.rules.has(it.rule));
            self.observer.advance(code.len());
            findings
        };
        let all: Vec<_> = kernels.par_iter().map(check).collect();
        for (&(function, _), findings) in kernels.iter().zip(all) {
            self.summary.checked.add(Origin { function, target: target.name(), address: 0 }, &findings);
        }
        let refusal = || (0, within("", target.name()), Err("only AMD's code is searched".to_owned()));
        self.slack.extend(self.options.finds_slack.then(refusal));
    }

    fn tell_faults(&self) {
        let faults = self.summary.checked.diagnostics().into_iter().filter(|it| it.status() == Status::Fault);
        let faults = Vec::from_iter(faults.map(|fault| fault.finish().in_file(&self.summary.file)));
        if !faults.is_empty() {
            self.observer.found(faults);
        }
    }
}

fn note_on_slack(
    (base, within, slack): &(u64, String, Result<Slack, String>),
    lines: &SourceLines,
) -> Diagnostic {
    let Slack { wait, enough } = match slack {
        Ok(slack) => slack,
        Err(why) => {
            return Diagnostic::new(
                Status::Holds,
                "slack-not-sought",
                format!("no slack was sought{within}: {why}"),
            );
        }
    };
    let advice =
        enough.as_ref().map_or("no rule needs it".to_owned(), |enough| format!("`{enough}` would do"));
    let diagnostic = Diagnostic::new(
        Status::Holds,
        "slack",
        format!("`{}` is stronger than any rule needs{within}", wait.text),
    );
    let address = base.wrapping_add(wait.offset as u64);
    match lines.span(address) {
        Some(span) => diagnostic.at(span, advice),
        None => diagnostic.note(format!("{address:#x}: {advice}")),
    }
}
