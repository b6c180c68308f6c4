//! `wavecheck check`.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use clap::Args;
use wavecheck_driver::check::{self, Input, Options, Stage, StageSummary, Summary};
use wavecheck_driver::report::{Outcome, Source, counted};

use super::flags::{Html, Jobs, LlcFlags};
use super::{files, signals};

/// Check another compiler's register allocation and frame lowering, on every path and with no inputs
///
/// Give LLVM IR (`.ll` or `.bc`), on which llc is run; or MIR from before and after a stage; or a
/// RADV log with ACO's dumps; or any compiler's allocation as a `.problem`.
#[derive(Args)]
pub(super) struct Check {
    /// LLVM IR, ACO dumps, problems, or MIR from before the stage
    input: PathBuf,
    /// MIR from after the stage
    after: Option<PathBuf>,
    /// The GPU, if the file does not name one. It can be any that llc has, or a target id
    #[arg(long)]
    target: Option<String>,
    /// What to check [default: for LLVM IR all, and else allocation]
    #[arg(long = "stage", value_name = "A,B", value_delimiter = ',')]
    stages: Vec<Stage>,
    /// The same as `--stage frames`: the two MIR files are from just before and just after `prologepilog`
    #[arg(long, requires = "after", conflicts_with = "stages")]
    frames: bool,
    /// List llc's passes: those that were checked, and those that were not
    #[arg(long, short)]
    verbose: bool,
    /// Have the problem executor look for a run that shows each fault of allocation
    #[arg(long)]
    confirm: bool,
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

impl Check {
    pub(super) fn run(self) -> Result<Outcome> {
        self.jobs.start()?;
        let outcome = self.html.with_page(|page| {
            let options = Options {
                target: self.target.as_deref(),
                stages: if self.frames { &[Stage::Frames] } else { &self.stages },
                confirms: self.confirm,
                page,
                on_fault: signals::hold_faults(),
            };
            if files::is_llvm_ir(&self.input) { self.llvm_ir(&options) } else { self.dumps(&options) }
        })?;
        Ok(files::conclude(outcome, self.json, |summary| self.print(summary)))
    }

    fn llvm_ir(&self, options: &Options) -> Result<Outcome<Summary>> {
        ensure!(self.after.is_none(), "LLVM IR is checked one file at a time; only MIR comes as a pair");
        let folder = self.save_mir.as_deref();
        let stem = folder.unwrap_or(Path::new("")).join(self.input.file_stem().unwrap_or_default());
        let input = Input::Ir {
            name: &self.input.display().to_string(),
            stem: &stem.display().to_string(),
            ir: &files::read_ir(&self.input)?,
            llc: &self.llc.llc(),
        };
        let outcome = check::check(input, options)?;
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
        ensure!(!files::is_program(&self.input), "`wavecheck verify` is the command for a `.wave` program");
        ensure!(self.llc == LlcFlags::default() && self.save_mir.is_none(), "llc is run only on LLVM IR");
        let (name, text) = (self.input.display().to_string(), files::read_text(&self.input)?);
        let first = Source { name: &name, text: &text };
        let input = match (&self.after, files::has_problems(&self.input, &text)) {
            (Some(_), true) => {
                bail!("a problem holds its own allocation, so it is checked one file at a time")
            }
            (Some(after), false) => {
                let after = Source { name: &after.display().to_string(), text: &files::read_text(after)? };
                return Ok(check::check(Input::Mir { before: first, after }, options)?);
            }
            (None, true) => Input::Problems(first),
            (None, false) if files::is_mir(&self.input) => bail!("give the MIR from after allocation too"),
            (None, false) => Input::RadvLog(first),
        };
        Ok(check::check(input, options)?)
    }

    /// A line for each stage, with what it proved and what it leaves open.
    fn print(&self, summary: &Summary) {
        summary.functions.iter().flat_map(|function| &function.report).for_each(files::complain);
        let file = self.after.as_ref().unwrap_or(&self.input).display();
        summary.machine.iter().for_each(|machine| files::say(format_args!("{file}: built for {machine}")));
        for stage in &summary.stages {
            files::say(format_args!("{file}: {}", counts(stage)));
            if self.verbose && summary.machine.is_some() {
                files::say(format_args!("  passes: {}", stage.passes.join(", ")));
            }
            if !stage.not_checked.is_empty() {
                files::say(format_args!("  not checked: {}", stage.not_checked.join("; ")));
            }
        }
        if summary.machine.is_some() {
            self.print_unchecked(&summary.passes_before_allocation, &summary.unchecked_passes);
        }
    }

    fn print_unchecked(&self, earlier: &[String], later: &[String]) {
        if self.verbose {
            files::say(format_args!("not checked, before allocation: {}", earlier.join(", ")));
            files::say(format_args!("not checked: {}", later.join(", ")));
        } else {
            let (earlier, later) = (earlier.len(), counted(later.len(), "other"));
            let passes = if earlier == 1 { "pass" } else { "passes" };
            files::say(format_args!(
                "not checked: {earlier} {passes} before allocation and {later} (--verbose lists them)"
            ));
        }
    }
}

/// Such as "allocation: 2 functions proved (...), 1 with a fault".
fn counts(stage: &StageSummary) -> String {
    let others = [(stage.faults, "with a fault"), (stage.undecided, "undecided")];
    let others = others.iter().filter(|(count, _)| *count > 0).map(|(count, how)| format!(", {count} {how}"));
    let claim = if stage.proved > 0 { format!(" ({})", stage.proves) } else { String::new() };
    let proved = counted(stage.proved, "function");
    format!("{}: {proved} proved{claim}{}", stage.stage.name(), String::from_iter(others))
}
