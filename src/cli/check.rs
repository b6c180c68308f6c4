//! `wavecheck check`.

mod summary;

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use clap::{Args, ValueEnum};
use serde::Serialize;
use wavecheck_driver::foreign::llvm::{self, Files, IrFile};
use wavecheck_driver::foreign::{Extras, aco, no_functions};
use wavecheck_driver::judge::Judged;
use wavecheck_driver::report::{Draft, Source, Status};

use super::flags::{Html, Jobs, LlcFlags};
use super::{files, signals};
pub(super) use summary::counted;
use summary::{LlcRun, Summary};

/// Check another compiler's register allocation and frame lowering, on every path and with no inputs
///
/// Give LLVM IR (`.ll` or `.bc`), on which llc is run; or MIR from before and after a stage; or a
/// RADV log with ACO's dumps.
#[derive(Args)]
pub(super) struct Check {
    /// LLVM IR, ACO dumps, or MIR from before the stage
    input: PathBuf,
    /// MIR from after the stage
    after: Option<PathBuf>,
    /// The GPU, if the file does not name one. It can be any that llc has, or a target id
    #[arg(long)]
    target: Option<String>,
    /// What to check [default: for LLVM IR all, and else allocation]
    #[arg(long = "stage", value_name = "A,B", value_delimiter = ',', value_parser = stage)]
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

/// In the order in which a compiler runs them.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
enum Stage {
    Allocation,
    Frames,
}

impl Stage {
    fn name(self) -> &'static str {
        match self {
            Stage::Allocation => "allocation",
            Stage::Frames => "frames",
        }
    }

    fn of_llvm(self) -> llvm::Stage {
        match self {
            Stage::Allocation => llvm::Stage::Allocation,
            Stage::Frames => llvm::Stage::FrameLowering,
        }
    }
}

fn stage(name: &str) -> Result<Stage, &'static str> {
    Stage::from_str(name, false).map_err(|_| "the stages that can be checked are `allocation` and `frames`")
}

impl Check {
    pub(super) fn run(self) -> Result<Status> {
        self.jobs.start()?;
        let summary = self.html.with_page(|page| {
            let draw = |name: &str, judged: Judged, text: &str, verdict: &_| {
                page.into_iter().for_each(|page| page.add(name, judged, text, verdict))
            };
            let summary = self.check(Extras { confirms: self.confirm, inspect: Some(&draw) })?;
            let frames = summary.functions.iter().filter(|it| it.stage == Stage::Frames.of_llvm().name());
            for (page, function) in frames.filter_map(|function| Some((page?, function))) {
                page.add_verdict(
                    &format!("the {} of `{}`", function.stage, function.name),
                    function.report.as_ref(),
                );
            }
            Ok(summary)
        })?;
        let Some(status) = summary.status() else {
            return Err(no_functions(&self.input.display().to_string()).finish().into());
        };
        if self.json {
            files::say(summary.json());
        } else {
            summary.print(self.after.as_ref().unwrap_or(&self.input), self.verbose);
        }
        Ok(status)
    }

    /// Those that were asked for, each once and in order, or else `default`.
    fn stages(&self, default: &[Stage]) -> Vec<Stage> {
        let asked = if self.frames { &[Stage::Frames] } else { &self.stages[..] };
        let chosen = if asked.is_empty() { default } else { asked };
        Stage::value_variants().iter().copied().filter(|stage| chosen.contains(stage)).collect()
    }

    fn check(&self, extras: Extras) -> Result<Summary> {
        if files::is_llvm_ir(&self.input) {
            ensure!(self.after.is_none(), "LLVM IR is checked one file at a time; only MIR comes as a pair");
            return self.llvm_ir(extras);
        }
        ensure!(!files::is_program(&self.input), "`wavecheck verify` is the command for a `.wave` program");
        ensure!(self.llc == LlcFlags::default() && self.save_mir.is_none(), "llc is run only on LLVM IR");
        match (&self.after, &self.stages(&[Stage::Allocation])[..]) {
            (Some(after), &[stage]) => self.mir(after, stage, extras),
            (Some(_), _) => bail!("two MIR files have one stage between them: give only that to --stage"),
            (None, _) if files::is_mir(&self.input) => bail!("give the MIR from after allocation too"),
            (None, [Stage::Allocation]) => self.aco(extras),
            (None, _) => bail!("a RADV log has only the stage `allocation`"),
        }
    }

    fn aco(&self, extras: Extras) -> Result<Summary> {
        let (name, text) = (self.input.display().to_string(), files::read_text(&self.input)?);
        let (log, cpu) = (Source { name: &name, text: &text }, self.target.as_deref());
        let functions = aco::check(log, cpu, extras, signals::hold_faults())?;
        Ok(Summary { functions, stages: vec![(Stage::Allocation, aco::scope(cpu))], llc: None })
    }

    fn mir(&self, after: &Path, stage: Stage, extras: Extras) -> Result<Summary> {
        let names = [&self.input, after].map(|path| path.display().to_string());
        let texts = [files::read_text(&self.input)?, files::read_text(after)?];
        let [before, after] = [0, 1].map(|side| Source { name: &names[side], text: &texts[side] });
        let pair = Files { stage: stage.of_llvm(), before, after, cpu: self.target.as_deref(), passes: None };
        let functions = pair.check_and_tell(extras, signals::hold_faults())?;
        if stage == Stage::Allocation
            && texts[0] == texts[1]
            && functions.iter().all(|it| it.status == Status::Holds)
        {
            let why = "the two files are the same, so no allocation lies between them";
            return Err(Draft::new(Status::Undecided, "not-a-pair", why).finish().into());
        }
        let mut scope = llvm::scope(pair.stage);
        scope.leaves_open.push("the passes before the first file and after the second");
        Ok(Summary { functions, stages: vec![(stage, scope)], llc: None })
    }

    fn llvm_ir(&self, extras: Extras) -> Result<Summary> {
        let folder = self.save_mir.as_deref();
        let stem = folder.unwrap_or(Path::new("")).join(self.input.file_stem().unwrap_or_default());
        let file = IrFile {
            name: &self.input.display().to_string(),
            stem: &stem.display().to_string(),
            ir: &files::read_ir(&self.input)?,
            llc: &self.llc.llc(),
            cpu: self.target.as_deref(),
        };
        let stages = self.stages(Stage::value_variants());
        let checked = file.check(
            &Vec::from_iter(stages.iter().map(|it| it.of_llvm())),
            extras,
            signals::hold_faults(),
        )?;
        if let Some(folder) = folder {
            let save = |(name, text): &(String, String)| files::write(name.as_ref(), text.as_bytes());
            files::carry_on(
                files::make_folder(folder).and_then(|()| checked.texts.iter().try_for_each(save)),
            );
        }
        Ok(Summary {
            stages: stages.into_iter().map(|stage| (stage, checked.scope(stage.of_llvm()))).collect(),
            llc: Some(LlcRun { machine: checked.machine(), passes: checked.build.passes }),
            functions: checked.functions,
        })
    }
}
