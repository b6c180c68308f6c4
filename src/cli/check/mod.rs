//! `wavecheck check`.

mod print;
mod units;

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use clap::Args;
use indicatif::ProgressBar;
use rayon::prelude::*;
use serde::Serialize;
use wavecheck_driver::check::{self, Baseline, Input, Options, Stage, Summary};
use wavecheck_driver::report::{Diagnostic, Outcome, Report, Source};
use wavecheck_interop::llc::Llc;

use self::units::Unit;
use super::flags::{Html, Jobs, LlcFlags, Smt};
use super::{files, report_of, signals};

/// Check another compiler's back end: its allocation, its frames, its passes that move values, its waits, and that its code does what the IR says
///
/// Give LLVM IR (`.ll` or `.bc`) or folders of it, on which llc is run; or MIR from before and after a stage; or MIR
/// and `-- -run-pass=PASS`; or a RADV log with ACO's dumps; or any compiler's allocation as a `.problem`.
#[derive(Args)]
pub(super) struct Check {
    /// LLVM IR, folders, ACO dumps, problems, or MIR from before a stage and from after it
    #[arg(required_unless_present = "build")]
    inputs: Vec<PathBuf>,
    /// Take llc's flags from the RUN lines of each file
    #[arg(long, conflicts_with = "build")]
    lit: bool,
    /// Check the HIP and OpenCL sources in this folder's `compile_commands.json`, or those among the inputs
    #[arg(short = 'p', value_name = "BUILD_DIR")]
    build: Option<PathBuf>,
    /// Report only what this file does not have
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// Record the findings in this file, for `--baseline`
    #[arg(long, value_name = "FILE")]
    write_baseline: Option<PathBuf>,
    /// Report only what this other llc does right
    #[arg(long, value_name = "PATH", conflicts_with = "baseline")]
    baseline_llc: Option<PathBuf>,
    /// The GPU, if the file does not name one. It can be any that llc has, or a target id
    #[arg(long)]
    target: Option<String>,
    /// What to check [default: for LLVM IR all but smt, for a RADV log allocation and values, and else allocation]
    #[arg(long = "stage", value_name = "A,B", value_delimiter = ',')]
    stages: Vec<Stage>,
    /// The same as `--stage frames`: the two MIR files are from just before and just after `prologepilog`
    #[arg(long, conflicts_with = "stages")]
    frames: bool,
    /// List llc's passes: those that were checked, and those that were not
    #[arg(long, short)]
    verbose: bool,
    /// Have the problem executor look for a run that shows each fault of allocation
    #[arg(long)]
    confirm: bool,
    /// Chooses the inputs of `execution`
    #[arg(long, default_value_t = 0)]
    seed: u64,
    #[command(flatten)]
    smt: Smt,
    /// Keep the MIR that llc prints in this folder
    #[arg(long, value_name = "DIR")]
    save_mir: Option<PathBuf>,
    #[command(flatten)]
    html: Html,
    #[command(flatten)]
    jobs: Jobs,
    /// Print the results as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    llc: LlcFlags,
}

/// One run of llc among many. It has a report if it came to no summary.
#[derive(Serialize)]
struct Run {
    file: String,
    flags: Vec<String>,
    #[serde(flatten)]
    summary: Option<Summary>,
    report: Option<Report>,
}

#[derive(Serialize)]
struct Runs {
    runs: Vec<Outcome<Run>>,
}

impl Check {
    pub(super) fn run(self) -> Result<Outcome> {
        self.jobs.start()?;
        let baseline = self.baseline.as_deref().map(read_baseline).transpose()?;
        let options = Options {
            target: self.target.as_deref(),
            stages: if self.frames { &[Stage::Frames] } else { &self.stages },
            keeps_mir: self.save_mir.is_some(),
            confirms: self.confirm,
            seed: self.seed,
            smt: self.smt.limits(self.stages.contains(&Stage::Smt))?,
            spares_blame: false,
            baseline: baseline.as_ref(),
            page: None,
            on_fault: signals::hold_faults(),
        };
        let are_modules = self.inputs.len() > 1 && self.inputs.iter().any(|it| files::is_llvm_ir(it));
        if self.lit || self.build.is_some() || are_modules || self.inputs.iter().any(|it| it.is_dir()) {
            return self.many(&options);
        }
        let outcome = self.html.with_page(|page| match &self.inputs[..] {
            [one] if files::is_llvm_ir(one) || files::is_mir(one) => {
                self.unit(&Unit::of_file(one), &Options { page, ..options })
            }
            _ => self.dumps(&Options { page, ..options }),
        })?;
        self.record([(&*self.inputs[0].display().to_string(), &outcome.details)]);
        let file = self.inputs[self.inputs.len() - 1].display().to_string();
        Ok(files::conclude(outcome, self.json, |summary| print::summary(&file, summary, self.verbose)))
    }

    fn many(&self, options: &Options) -> Result<Outcome> {
        ensure!(self.save_mir.is_none() && !self.html.is_asked_for(), "--save-mir and --html take one file");
        let (units, passed_over) = units::find(&self.inputs, self.lit, self.build.as_deref())?;
        let bar = ProgressBar::new(units.len() as u64);
        let run = |unit: &Unit| {
            let (file, llc) = (unit.name(), unit.llc(&self.llc.llc()));
            let flags = Vec::from_iter(llc.flags.iter().map(|it| it.to_string_lossy().into_owned()));
            let run = match self.unit(unit, options).map_err(report_of) {
                Ok(outcome) => outcome.map(|it| Run {
                    file,
                    flags,
                    summary: Some(Summary { mir: Vec::new(), ..it }),
                    report: None,
                }),
                Err(report) => {
                    Outcome::new(report.status, Run { file, flags, summary: None, report: Some(report) })
                }
            };
            (!self.json).then(|| bar.suspend(|| print::reports(&run.details)));
            bar.inc(1);
            run
        };
        let outcome =
            Outcome::of_all(units.par_iter().with_max_len(1).map(run).collect()).map(|runs| Runs { runs });
        bar.finish_and_clear();
        self.record(
            outcome
                .details
                .runs
                .iter()
                .filter_map(|it| Some((&*it.details.file, it.details.summary.as_ref()?))),
        );
        Ok(files::conclude(outcome, self.json, |all| print::sums(&all.runs, passed_over, self.verbose)))
    }

    fn record<'a>(&self, summaries: impl IntoIterator<Item = (&'a str, &'a Summary)>) {
        let Some(path) = &self.write_baseline else { return };
        let mut baseline = Baseline::beside(path);
        summaries.into_iter().for_each(|(file, summary)| baseline.add(file, summary));
        files::carry_on(files::write(path, baseline.to_string().as_bytes()));
    }

    fn unit(&self, unit: &Unit, options: &Options) -> Result<Outcome<Summary>> {
        let (folder, name, llc) = (self.save_mir.as_deref(), unit.name(), unit.llc(&self.llc.llc()));
        let stem = folder
            .unwrap_or(Path::new(""))
            .join(unit.path.file_stem().unwrap_or_default())
            .display()
            .to_string();
        let (ir, mir) = if unit.is_mir() {
            (Vec::new(), files::read_text(&unit.path)?)
        } else {
            (unit.ir()?, String::new())
        };
        let check = |llc: &Llc, options: &Options| match unit.is_mir() {
            true => check::check(Input::OnePass { mir: Source { name: &name, text: &mir }, llc }, options),
            false => check::check(Input::Ir { name: &name, stem: &stem, ir: &ir, llc }, options),
        };
        let mut of_old = Baseline::default();
        if let Some(old) = &self.baseline_llc {
            let quiet = Options { spares_blame: true, page: None, on_fault: Default::default(), ..*options };
            let outcome = check(&Llc { program: Some(old.clone()), ..llc.clone() }, &quiet);
            of_old.add(&name, &outcome.map_err(|it| it.with_note("with the llc of --baseline-llc"))?.details);
        }
        let outcome = check(&llc, &Options { baseline: options.baseline.or(Some(&of_old)), ..*options })?;
        if let Some(folder) = folder {
            let save = |(name, text): &(String, String)| files::write(name.as_ref(), text.as_bytes());
            files::carry_on(
                files::make_folder(folder).and_then(|()| outcome.details.mir.iter().try_for_each(save)),
            );
        }
        Ok(outcome)
    }

    /// What a compiler has printed of its own work.
    fn dumps(&self, options: &Options) -> Result<Outcome<Summary>> {
        let ([path] | [path, _]) = &self.inputs[..] else {
            bail!("only LLVM IR is checked many files at a time")
        };
        ensure!(!files::is_program(path), "`wavecheck verify` is the command for a `.wave` program");
        ensure!(
            self.llc == LlcFlags::default() && self.save_mir.is_none() && self.baseline_llc.is_none(),
            "llc is run only on LLVM IR"
        );
        let (name, text) = (path.display().to_string(), files::read_text(path)?);
        let first = Source { name: &name, text: &text };
        let input = match (self.inputs.get(1), files::has_problems(path, &text)) {
            (Some(_), true) => {
                bail!("a problem holds its own allocation, so it is checked one file at a time")
            }
            (Some(after), false) => {
                let after = Source { name: &after.display().to_string(), text: &files::read_text(after)? };
                return Ok(check::check(Input::Mir { before: first, after }, options)?);
            }
            (None, true) => Input::Problems(first),
            (None, false) => Input::RadvLog(first),
        };
        Ok(check::check(input, options)?)
    }
}

fn read_baseline(path: &Path) -> Result<Baseline> {
    let (name, text) = (path.display().to_string(), files::read_text(path)?);
    Ok(Baseline::read(path, &text)
        .map_err(|error| Diagnostic::from(error).finish_in(Source { name: &name, text: &text }))?)
}
