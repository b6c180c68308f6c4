//! The hazard check of all the code in a file.

use std::collections::BTreeSet;

use rayon::prelude::*;
use serde::Serialize;
use wavecheck_amd::target::Target as AmdTarget;
use wavecheck_check::hazards::xe;
use wavecheck_impl::target::Target;
use wavecheck_interop::code_object::{self, Function};
use wavecheck_xe::target::Target as IntelTarget;

use super::{Origin, Summary, not_checked};
use crate::code::{CodeFile, Unit, UnitError};
use crate::report::{Outcome, Report, Status};

/// What one file has come to.
#[derive(Default, Serialize)]
pub struct FileSummary {
    pub file: String,
    pub checked: Summary,
    /// Of a GPU that has two wave sizes, the lanes that were taken where neither the file nor `--wave` said.
    pub assumed_wave: Option<usize>,
    pub reports: Vec<Report>,
}

#[derive(Serialize)]
pub struct Files {
    pub files: Vec<Outcome<FileSummary>>,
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
    observer: &dyn Observer,
) -> Outcome<FileSummary> {
    let empty = FileSummary { file: name.to_owned(), ..FileSummary::default() };
    let summary = match file {
        Ok(file) => Check { file, observer, summary: empty }.run(),
        Err(report) => FileSummary { reports: vec![report.clone()], ..empty },
    };
    Outcome::new(summary.reports.iter().map(|report| report.status).max().unwrap_or(Status::Holds), summary)
}

pub fn of_files(files: Vec<Outcome<FileSummary>>) -> Outcome<Files> {
    Outcome::of_all(files).map(|files| {
        let targets = files.iter().flat_map(|file| &file.details.checked.targets).map(String::as_str);
        Files { not_checked: not_checked(BTreeSet::from_iter(targets)), files }
    })
}

struct Check<'a> {
    file: &'a CodeFile,
    observer: &'a dyn Observer,
    summary: FileSummary,
}

impl Check<'_> {
    fn run(mut self) -> FileSummary {
        let (file, mut unread) = (self.file, Vec::new());
        let visited = file.for_each_unit(&mut unread, |unit| self.unit(unit).map(|()| self.tell_faults()));
        let FileSummary { checked, reports, .. } = &mut self.summary;
        if !checked.holds() {
            let listing = file.source_lines();
            let found = checked.diagnostics_in(&listing.lines).into_iter();
            reports.extend(found.map(|diagnostic| diagnostic.finish_in(listing.source())));
        }
        reports.extend(unread.into_iter().chain(visited.err()));
        if checked.instructions == 0 && reports.is_empty() {
            reports.push(file.nothing_found());
        }
        self.summary
    }

    fn unit(&mut self, unit: Unit) -> Result<(), UnitError> {
        match unit {
            Unit::CodeObject(target, bytes) => {
                self.amd(target, code_object::functions(&code_object::with_jumps_resolved(bytes)?)?)?
            }
            Unit::Raw(Target::Amd(target), bytes) => {
                self.amd(target, vec![Function { name: "", address: 0, bytes, wave: None }])?
            }
            Unit::Zebin(module) => {
                let kernels = module.kernels.iter().map(|it| (it.name.as_str(), it.code.as_slice()));
                self.intel(module.target, &Vec::from_iter(kernels))
            }
            Unit::Raw(Target::Xe(target), bytes) => self.intel(target, &[("", bytes)]),
        }
        Ok(())
    }

    fn amd(&mut self, target: AmdTarget, functions: Vec<Function>) -> Result<(), Report> {
        let mut sized = Vec::with_capacity(functions.len());
        for function in functions {
            let wave = self.file.wave(target, function.wave)?;
            if function.wave.is_none() && !self.file.is_wave_given() && target.wave_sizes().len() > 1 {
                self.summary.assumed_wave = Some(wave.lanes());
            }
            sized.push((wave, function));
        }
        self.summary.checked.check(target, &sized, |bytes| self.observer.advance(bytes));
        Ok(())
    }

    /// `kernels` are names with their code.
    fn intel(&mut self, target: IntelTarget, kernels: &[(&str, &[u8])]) {
        let check = |&(_, code): &(&str, &[u8])| {
            let findings = xe::check(target, code);
            self.observer.advance(code.len());
            findings
        };
        let all: Vec<_> = kernels.par_iter().map(check).collect();
        for (&(function, _), findings) in kernels.iter().zip(all) {
            self.summary.checked.add(Origin { function, target: target.name(), address: 0 }, &findings);
        }
    }

    fn tell_faults(&self) {
        let faults = self.summary.checked.diagnostics().into_iter().filter(|it| it.status() == Status::Fault);
        let faults = Vec::from_iter(faults.map(|fault| fault.finish().in_file(&self.summary.file)));
        if !faults.is_empty() {
            self.observer.found(faults);
        }
    }
}
