//! `wavecheck hazards`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Args;
use indicatif::{ProgressBar, ProgressStyle};
use rayon::prelude::*;
use serde_json::json;
use wavecheck_amd::target::Target as AmdTarget;
use wavecheck_check::hazards::xe;
use wavecheck_driver::hazards::{Origin, Summary, not_checked};
use wavecheck_driver::report::{Report, Status};
use wavecheck_impl::target::Target;
use wavecheck_interop::code_object::{self, Function};
use wavecheck_xe::target::Target as IntelTarget;

use super::code::{CodeFile, Reading, Unit};
use super::flags::Jobs;
use super::{files, report_of, signals};

/// Find missing waits on every path of machine code, without running it
///
/// In a library, `--target` picks the code objects for one GPU.
#[derive(Args)]
pub(super) struct Hazards {
    /// Code objects, zebins, bundles, libraries, executables or archives; assembly text; or raw code
    #[arg(required = true)]
    files: Vec<PathBuf>,
    #[command(flatten)]
    reading: Reading,
    #[command(flatten)]
    jobs: Jobs,
    /// Print the results as JSON
    #[arg(long)]
    json: bool,
}

/// What one file has come to.
#[derive(Default)]
struct Outcome {
    summary: Summary,
    reports: Vec<Report>,
    /// Of a GPU that has two wave sizes, the one that was taken where neither the file nor `--wave` said.
    assumed_lanes: Option<usize>,
}

impl Hazards {
    pub(super) fn run(self) -> Result<Status> {
        self.jobs.start()?;
        let (mut status, mut results, mut targets) = (Status::Holds, Vec::new(), BTreeSet::new());
        for path in &self.files {
            let (name, Outcome { summary, reports, assumed_lanes }) =
                (path.display().to_string(), self.check(path));
            let own = reports.iter().map(|it| it.status).max().unwrap_or_default();
            status = status.max(own);
            targets.extend(summary.targets.iter().cloned());
            if self.json {
                results.push(json!({
                    "file": name, "status": own, "checked": summary, "assumed_wave": assumed_lanes, "reports": reports
                }));
                continue;
            }
            reports.iter().for_each(files::complain);
            signals::release(&name);
            let verdict = if own == Status::Holds { "no wait is missing" } else { "see above" };
            let assumption = assumed_lanes.map(|lanes| format!(" (wave{lanes} assumed: see --wave)"));
            files::say(format_args!(
                "{name}: {} instructions in {} functions; {verdict}{}",
                summary.instructions,
                summary.functions,
                assumption.unwrap_or_default()
            ));
        }
        let not_checked = not_checked(targets.iter().map(String::as_str));
        if self.json {
            files::say(json!({ "status": status, "files": results, "not_checked": not_checked }));
        } else if !not_checked.is_empty() {
            files::say(format_args!("not checked: {}", not_checked.join("; ")));
        }
        Ok(status)
    }

    fn check(&self, path: &Path) -> Outcome {
        let file = match self.reading.open(path) {
            Ok(file) => file,
            Err(error) => return Outcome { reports: vec![report_of(error)], ..Outcome::default() },
        };
        let style = ProgressStyle::with_template("{spinner} {bytes} of code").expect("the template is valid");
        let progress = ProgressBar::no_length().with_style(style);
        let (mut check, mut unread) =
            (Check { file: &file, progress, outcome: Outcome::default() }, Vec::new());
        let checked = file.for_each_unit(&mut unread, |unit| {
            check.unit(unit).map(|()| hold_faults(&path.display().to_string(), &check.outcome.summary))
        });
        check.progress.finish_and_clear();
        let mut outcome = check.outcome;
        if !outcome.summary.holds() {
            let listing = file.source_lines();
            let drafts = outcome.summary.drafts_in(&listing.lines).into_iter();
            outcome.reports.extend(drafts.map(|draft| draft.finish_in(listing.source())));
        }
        outcome.reports.extend(unread.into_iter().chain(checked.err().map(report_of)));
        if outcome.summary.instructions == 0 && outcome.reports.is_empty() {
            outcome.reports.push(file.nothing_found());
        }
        outcome
    }
}

/// The check of one file.
struct Check<'a> {
    file: &'a CodeFile<'a>,
    progress: ProgressBar,
    outcome: Outcome,
}

impl Check<'_> {
    fn unit(&mut self, unit: Unit) -> Result<()> {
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

    fn amd(&mut self, target: AmdTarget, functions: Vec<Function>) -> Result<()> {
        let mut sized = Vec::with_capacity(functions.len());
        for function in functions {
            let wave = self.file.wave(target, function.wave)?;
            if function.wave.is_none() && !self.file.is_wave_given() && target.wave_sizes().len() > 1 {
                self.outcome.assumed_lanes = Some(wave.lanes());
            }
            sized.push((wave, function));
        }
        self.outcome.summary.check(target, &sized, |bytes| self.progress.inc(bytes as u64));
        Ok(())
    }

    /// `kernels` are names with their code.
    fn intel(&mut self, target: IntelTarget, kernels: &[(&str, &[u8])]) {
        let progress = &self.progress;
        let check = |&(_, code): &(&str, &[u8])| {
            let findings = xe::check(target, code);
            progress.inc(code.len() as u64);
            findings
        };
        for (&(function, _), findings) in
            kernels.iter().zip(kernels.par_iter().map(check).collect::<Vec<_>>())
        {
            self.outcome.summary.add(Origin { function, target: target.name(), address: 0 }, &findings);
        }
    }
}

/// A library has many code objects, and JSON waits for the last file.
fn hold_faults(name: &str, summary: &Summary) {
    let faults = summary.drafts().into_iter().filter(|draft| draft.status() == Status::Fault);
    let text: String = faults.map(|draft| draft.finish().in_file(name).rendered).collect();
    if !text.is_empty() {
        signals::hold(name, text);
    }
}
