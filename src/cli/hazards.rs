//! `wavecheck hazards`.

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Args;
use indicatif::{ProgressBar, ProgressStyle};
use wavecheck_driver::hazards::{self, FileSummary, Observer};
use wavecheck_driver::report::{Outcome, Report, counted};

use super::code::Reading;
use super::flags::Jobs;
use super::{files, signals};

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

impl Hazards {
    pub(super) fn run(self) -> Result<Outcome> {
        self.jobs.start()?;
        let outcome = hazards::of_files(self.files.iter().map(|path| self.check(path)).collect());
        Ok(files::conclude(outcome, self.json, |all| {
            if !all.not_checked.is_empty() {
                files::say(format_args!("not checked: {}", all.not_checked.join("; ")));
            }
        }))
    }

    /// Text is printed a file at a time. JSON waits for the last.
    fn check(&self, path: &Path) -> Outcome<FileSummary> {
        let (name, file) = (path.display().to_string(), self.reading.open(path));
        let style = ProgressStyle::with_template("{spinner} {bytes} of code").expect("the template is valid");
        let progress = Progress { name: &name, bar: ProgressBar::no_length().with_style(style) };
        let outcome = hazards::of_file(&name, file.as_ref(), &progress);
        progress.bar.finish_and_clear();
        if !self.json {
            print(&outcome.details);
        }
        outcome
    }
}

fn print(FileSummary { file, checked, assumed_wave, reports }: &FileSummary) {
    reports.iter().for_each(files::complain);
    signals::release(file);
    let verdict = if reports.is_empty() { "no wait is missing" } else { "see above" };
    let assumption = assumed_wave.map(|lanes| format!(" (wave{lanes} assumed: see --wave)"));
    files::say(format_args!(
        "{file}: {} in {}; {verdict}{}",
        counted(checked.instructions, "instruction"),
        counted(checked.functions, "function"),
        assumption.unwrap_or_default()
    ));
}

struct Progress<'a> {
    name: &'a str,
    bar: ProgressBar,
}

impl Observer for Progress<'_> {
    fn advance(&self, bytes: usize) {
        self.bar.inc(bytes as u64);
    }

    fn found(&self, faults: Vec<Report>) {
        signals::hold(self.name, faults.into_iter().map(|fault| fault.rendered).collect());
    }
}
