//! `wavecheck check`.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use clap::Args;
use serde_json::json;
use wavecheck::foreign::llvm::{CheckedIr, Files, IrFile, Stage};
use wavecheck::foreign::{Checked, Extras, aco};
use wavecheck::judge::Judged;
use wavecheck::report::{Draft, Source, Status};

use super::flags::{Html, Jobs, LlcFlags};
use super::{files, signals};

/// Check another compiler's register allocation, on every path and with no inputs
///
/// Give LLVM IR (`.ll` or `.bc`), on which llc is run; or MIR from before and after allocation; or a
/// RADV log with ACO's dumps.
#[derive(Args)]
pub(super) struct Check {
    /// LLVM IR, ACO dumps, or MIR from before allocation
    input: PathBuf,
    /// MIR from after allocation
    after: Option<PathBuf>,
    /// The GPU, if the file does not name one. It can be any that llc has
    #[arg(long)]
    target: Option<String>,
    /// The two MIR files are from just before and just after `prologepilog`
    #[arg(long, requires = "after")]
    frames: bool,
    /// Have the problem executor look for a run that shows each fault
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

/// Each function's result, and the passes that were not checked.
type Results = (Vec<Checked>, Vec<String>);

impl Check {
    pub(super) fn run(self) -> Result<Status> {
        self.jobs.start()?;
        let (functions, unchecked) = self.html.with_page(|page| {
            let draw = |name: &str, judged: Judged, text: &str, verdict: &_| {
                page.into_iter().for_each(|page| page.add(name, judged, text, verdict))
            };
            self.check(Extras { confirms: self.confirm, inspect: Some(&draw) })
        })?;
        let Some(status) = functions.iter().map(|function| function.status).max() else {
            let why = format!("{} has no function to check", self.input.display());
            return Err(Draft::new(Status::Undecided, "no-functions", why).finish().into());
        };
        if self.json {
            let seconds: f64 = functions.iter().map(|function| function.check_seconds).sum();
            files::say(
                json!({ "status": status, "check_seconds": seconds, "functions": functions, "unchecked_passes": unchecked }),
            );
        } else {
            self.print(&functions, &unchecked);
        }
        Ok(status)
    }

    fn check(&self, extras: Extras) -> Result<Results> {
        if files::is_llvm_ir(&self.input) {
            ensure!(self.after.is_none(), "LLVM IR is checked one file at a time; only MIR comes as a pair");
            return self.llvm_ir(extras);
        }
        ensure!(!files::is_program(&self.input), "`wavecheck verify` is the command for a `.wave` program");
        ensure!(self.llc == LlcFlags::default() && self.save_mir.is_none(), "llc is run only on LLVM IR");
        let functions = match &self.after {
            Some(after) => self.mir(after, extras)?,
            None if files::is_mir(&self.input) => bail!("give the MIR from after allocation too"),
            None => self.aco(extras)?,
        };
        Ok((functions, Vec::new()))
    }

    fn aco(&self, extras: Extras) -> Result<Vec<Checked>> {
        let (name, text) = (self.input.display().to_string(), files::read_text(&self.input)?);
        let log = Source { name: &name, text: &text };
        Ok(aco::check(log, self.target.as_deref(), extras, signals::hold_faults())?)
    }

    fn mir(&self, after: &Path, extras: Extras) -> Result<Vec<Checked>> {
        let names = [&self.input, after].map(|path| path.display().to_string());
        let texts = [files::read_text(&self.input)?, files::read_text(after)?];
        let [before, after] = [0, 1].map(|side| Source { name: &names[side], text: &texts[side] });
        let stage = if self.frames { Stage::FrameLowering } else { Stage::Allocation };
        let pair = Files { stage, before, after, cpu: self.target.as_deref(), passes: None };
        Ok(pair.check_and_tell(extras, signals::hold_faults())?)
    }

    fn llvm_ir(&self, extras: Extras) -> Result<Results> {
        let folder = self.save_mir.as_deref();
        let stem = folder.unwrap_or(Path::new("")).join(self.input.file_stem().unwrap_or_default());
        let file = IrFile {
            name: &self.input.display().to_string(),
            stem: &stem.display().to_string(),
            ir: &files::read_ir(&self.input)?,
            llc: &self.llc.llc(),
            cpu: self.target.as_deref(),
        };
        let CheckedIr { functions, unchecked, texts } =
            file.check(&[Stage::Allocation, Stage::FrameLowering], extras, signals::hold_faults())?;
        if let Some(folder) = folder {
            let save = |(name, text): &(String, String)| files::write(name.as_ref(), text.as_bytes());
            files::carry_on(files::make_folder(folder).and_then(|()| texts.iter().try_for_each(save)));
        }
        Ok((functions, unchecked))
    }

    fn print(&self, functions: &[Checked], unchecked: &[String]) {
        functions.iter().flat_map(|function| &function.report).for_each(files::complain);
        let name = self.after.as_ref().unwrap_or(&self.input).display();
        for stage in functions.chunk_by(|a, b| a.stage == b.stage) {
            let count = |status| stage.iter().filter(|function| function.status == status).count();
            let [holds, faults, undecided] = [Status::Holds, Status::Fault, Status::Undecided].map(count);
            files::say(format_args!(
                "{name}: {} holds in {holds} functions, has faults in {faults}, and is undecided in {undecided}",
                stage[0].stage
            ));
        }
        if !unchecked.is_empty() {
            files::say(format_args!(
                "not checked: the passes before allocation, and {}",
                unchecked.join(", ")
            ));
        }
    }
}
