//! `wavecheck check`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use clap::Args;
use serde_json::json;
use wavecheck::foreign::llvm::{self, CheckedIr, Files, Stage};
use wavecheck::foreign::{Checked, Extras, aco};
use wavecheck::judge::Judged;
use wavecheck::report::{Draft, Source, Status};

use super::files;
use super::flags::{Html, Jobs, LlcFlags};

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

impl Check {
    pub(super) fn run(self) -> Result<Status> {
        self.jobs.start()?;
        let (functions, unchecked) = self.html.with_page(|page| {
            let draw = |name: &str, judged: Judged, text: &str, verdict: &_| {
                page.into_iter().for_each(|page| page.add(name, judged, text, verdict))
            };
            let extras = Extras { confirms: self.confirm, inspect: Some(&draw) };
            Ok(match &self.after {
                None if files::is_llvm_ir(&self.input) => self.llvm_ir(extras)?,
                _ if self.llc != LlcFlags::default() || self.save_mir.is_some() => {
                    bail!("llc is run only on LLVM IR")
                }
                Some(after) => (self.mir(after, extras)?, Vec::new()),
                None if files::is_mir(&self.input) => {
                    bail!("give the MIR from after allocation too")
                }
                None => {
                    let (name, text) = (self.input.display().to_string(), files::read_text(&self.input)?);
                    (
                        aco::check(Source { name: &name, text: &text }, self.target.as_deref(), extras)?,
                        Vec::new(),
                    )
                }
            })
        })?;
        let Some(status) = functions.iter().map(|function| function.status).max() else {
            return Err(Draft::new(
                Status::Undecided,
                "no-functions",
                format!("{} has no function to check", self.input.display()),
            )
            .finish()
            .into());
        };
        if self.json {
            let seconds: f64 = functions.iter().map(|function| function.check_seconds).sum();
            files::print(
                json!({ "status": status, "check_seconds": seconds, "functions": functions, "unchecked_passes": unchecked }),
            )?;
            return Ok(status);
        }
        functions.iter().flat_map(|function| &function.report).for_each(files::complain);
        for stage in functions.chunk_by(|a, b| a.stage == b.stage) {
            let count = |status| stage.iter().filter(|function| function.status == status).count();
            let [holds, faults, undecided] = [Status::Holds, Status::Fault, Status::Undecided].map(count);
            let name = self.after.as_ref().unwrap_or(&self.input).display();
            files::print(format_args!(
                "{name}: {} holds in {holds} functions, has faults in {faults}, and is undecided in {undecided}",
                stage[0].stage
            ))?;
        }
        if !unchecked.is_empty() {
            files::print(format_args!(
                "not checked: the passes before allocation, and {}",
                unchecked.join(", ")
            ))?;
        }
        Ok(status)
    }

    fn mir(&self, after: &Path, extras: Extras) -> Result<Vec<Checked>> {
        let (names, texts) = (
            [&self.input, after].map(|path| path.display().to_string()),
            [files::read_text(&self.input)?, files::read_text(after)?],
        );
        let [before, after] = [0, 1].map(|side| Source { name: &names[side], text: &texts[side] });
        let stage = if self.frames { Stage::FrameLowering } else { Stage::Allocation };
        Ok(Files { stage, before, after, cpu: self.target.as_deref(), passes: None }.check(extras)?)
    }

    fn llvm_ir(&self, extras: Extras) -> Result<(Vec<Checked>, Vec<String>)> {
        let stem = self
            .save_mir
            .as_deref()
            .unwrap_or(Path::new(""))
            .join(self.input.file_stem().unwrap_or_default());
        let stages = [Stage::Allocation, Stage::FrameLowering];
        let CheckedIr { functions, unchecked, texts } = llvm::check_ir(
            &self.input.display().to_string(),
            &stem.display().to_string(),
            &files::read_ir(&self.input)?,
            &self.llc.llc(),
            self.target.as_deref(),
            &stages,
            extras,
        )?;
        if let Some(folder) = &self.save_mir {
            let made = std::fs::create_dir_all(folder)
                .with_context(|| format!("cannot make the folder {}", folder.display()));
            let save = |(name, text): &(String, String)| files::write(name.as_ref(), text.as_bytes());
            files::carry_on(made.and_then(|()| texts.iter().try_for_each(save)));
        }
        Ok((functions, unchecked))
    }
}
