//! `wavecheck hazards`.

mod explain;
mod print;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use clap::Args;
use indicatif::{ProgressBar, ProgressStyle};
use rayon::prelude::*;
use wavecheck_driver::hazards::rules::{Rule, Selection};
use wavecheck_driver::hazards::{self, Baseline, FileSummary, Files, Observer, Options};
use wavecheck_driver::report::{Diagnostic, Outcome, Report, Source, counted};

use super::code::{Reading, read_assembly};
use super::flags::Jobs;
use super::{files, signals};

/// What is taken from a folder.
const CODE_EXTENSIONS: [&str; 10] = ["a", "amdgcn", "asm", "co", "elf", "hsaco", "o", "s", "so", "zebin"];
/// So many files for each thread are checked side by side, before their results are printed in order.
const FILES_AT_ONCE: usize = 8;

/// Find missing waits on every path of machine code, without running it
///
/// In a library, `--target` picks the code objects for one GPU.
#[derive(Args)]
pub(super) struct Hazards {
    /// Code objects, zebins, bundles, libraries, executables or archives; assembly text; raw code; or folders of them
    #[arg(required_unless_present = "explain")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    reading: Reading,
    /// Also check the rules that rest only on LLVM's caution
    #[arg(long)]
    strict: bool,
    /// Do not check these rules
    #[arg(long, value_name = "RULE", value_delimiter = ',', value_parser = explain::rule)]
    allow: Vec<&'static Rule>,
    /// Report only the findings that this file, from --write-baseline, does not have
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// Write all findings to this file, for --baseline
    #[arg(long, value_name = "FILE", conflicts_with_all = ["baseline", "fix"])]
    write_baseline: Option<PathBuf>,
    /// Write one file of assembly text again, with the smallest waits added. The verdict is on the new text
    #[arg(long, conflicts_with_all = ["json", "sarif", "summary", "slack"])]
    fix: bool,
    /// Where --fix writes [default: standard output]
    #[arg(short, long, requires = "fix")]
    output: Option<PathBuf>,
    /// Also list the waits that are stronger than any rule needs
    #[arg(long, conflicts_with_all = ["sarif", "summary"])]
    slack: bool,
    /// Give a rule's source and an example. With no rule, list them all
    #[arg(long, value_name = "RULE", exclusive = true, value_parser = explain::rule)]
    explain: Option<Option<&'static Rule>>,
    #[command(flatten)]
    jobs: Jobs,
    /// Print only the counts by rule
    #[arg(long, conflicts_with_all = ["json", "sarif"])]
    summary: bool,
    /// Print the results as JSON
    #[arg(long, conflicts_with = "sarif")]
    json: bool,
    /// Print the results as SARIF 2.1.0
    #[arg(long)]
    sarif: bool,
}

impl Hazards {
    pub(super) fn run(self) -> Result<Outcome> {
        if let Some(rule) = self.explain {
            rule.map_or_else(explain::list, explain::one);
            return Ok(Outcome::DONE);
        }
        self.jobs.start()?;
        let rules = Selection::new(self.strict, self.allow.iter().copied());
        let baseline = self.baseline.as_deref().map(read_baseline).transpose()?.map(Arc::new);
        let options = Options { rules, baseline, finds_slack: self.slack };
        if self.fix {
            return self.fix(&options);
        }
        let (paths, passed_over) = self.paths()?;
        let mut checked = Vec::with_capacity(paths.len());
        for some in paths.chunks(FILES_AT_ONCE * rayon::current_num_threads()) {
            let outcomes: Vec<_> =
                some.par_iter().map(|path| self.check(path, &options, paths.len() == 1)).collect();
            if !(self.json || self.sarif) {
                outcomes.iter().for_each(|outcome| print::file(outcome, self.summary));
            }
            checked.extend(outcomes);
        }
        let outcome = hazards::of_files(checked);
        if let Some(path) = &self.write_baseline {
            files::carry_on(files::write(path, Baseline::of(&outcome.details).to_string().as_bytes()));
        }
        Ok(files::conclude(outcome, self.json, |all| self.conclude(all, passed_over)))
    }

    fn conclude(&self, all: &Files, passed_over: usize) {
        if self.sarif {
            return files::say(hazards::sarif(all));
        }
        if self.summary || all.files.len() > 1 {
            print::summary(all);
        }
        if passed_over > 0 {
            let extensions = CODE_EXTENSIONS.join(" .");
            files::say(format_args!(
                "passed over: {} not ending in .{extensions}",
                counted(passed_over, "file")
            ));
        }
        let allowed = self.allow.iter().map(|rule| format!("the rule {}", rule.name));
        let not_checked = Vec::from_iter(all.not_checked.iter().map(|it| it.to_string()).chain(allowed));
        if !not_checked.is_empty() {
            files::say(format_args!("not checked: {}", not_checked.join("; ")));
        }
    }

    /// The files that are named and the code in the folders, and how many other files those have.
    fn paths(&self) -> Result<(Vec<PathBuf>, usize)> {
        files::in_folders(&self.files, |path| CODE_EXTENSIONS.contains(&&*files::extension(path)))
    }

    fn check(&self, path: &Path, options: &Options, shows_progress: bool) -> Outcome<FileSummary> {
        let (name, file) = (path.display().to_string(), self.reading.open(path));
        let style = ProgressStyle::with_template("{spinner} {bytes} of code").expect("the template is valid");
        let bar =
            if shows_progress { ProgressBar::no_length().with_style(style) } else { ProgressBar::hidden() };
        let progress = Progress { name: &name, bar };
        let outcome = hazards::of_file(&name, file.as_ref(), options, &progress);
        progress.bar.finish_and_clear();
        outcome
    }

    fn fix(&self, options: &Options) -> Result<Outcome> {
        let [path] = &self.files[..] else { bail!("--fix takes one file") };
        ensure!(
            !path.is_dir() && files::is_assembly(path),
            "--fix needs assembly text, and {} is none",
            path.display()
        );
        let fixed = hazards::fix(path, read_assembly(path)?, &self.reading.options(), options)?;
        files::write(
            self.output.as_deref().unwrap_or(files::STANDARD_STREAM.as_ref()),
            fixed.text.as_bytes(),
        )?;
        let reports = &fixed.outcome.details.reports;
        reports.iter().for_each(files::complain);
        let verdict = if reports.is_empty() {
            "no wait is missing now"
        } else {
            "the above is left, at the lines of the new text"
        };
        files::remark(format_args!("{}: {} added; {verdict}", path.display(), counted(fixed.added, "line")));
        Ok(fixed.outcome.map(drop))
    }
}

fn read_baseline(path: &Path) -> Result<Baseline> {
    let (name, text) = (path.display().to_string(), files::read_text(path)?);
    Ok(Baseline::read(&text)
        .map_err(|error| Diagnostic::from(error).finish_in(Source { name: &name, text: &text }))?)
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
