//! `wavecheck reduce` on LLVM IR. llvm-reduce makes the candidates, and calls this program to test each.
//!
//! Removing values lowers the pressure, so a fault of spilling stays only if the caps follow. The test
//! therefore also tries a candidate under lower caps, and saves whatever fails, with its caps.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use serde::{Deserialize, Serialize};
use wavecheck_driver::report::{Draft, Status};
use wavecheck_driver::symptom::{Setting, Symptom};
use wavecheck_driver::target::{Build, Gpus};
use wavecheck_interop::mir::Ir;
use wavecheck_interop::tool::clock::Instant;
use wavecheck_interop::tool::{TemporaryFolder, Tool, ToolError};

use super::files;
use super::reduce::Reduce;

/// Each cap's attribute, and the value at which it binds nothing.
const CAPS: [(&str, u16); 2] = [("amdgpu-num-vgpr", 256), ("amdgpu-num-sgpr", 108)];
/// The passes that remove code. The others only tidy, and are slow.
const REMOVING: &str = "strip-debug-info,functions,function-bodies,simplify-conditionals-true,simplify-conditionals-false,\
                        unreachable-basic-blocks,basic-blocks,simplify-cfg,instructions,simplify-instructions,operands-skip";
const TIDYING: &str =
    "functions,global-variables,metadata,named-metadata,arguments,module-data,instruction-flags";

/// How far each of [`CAPS`] is lowered for a candidate, in sixteenths or at least in registers.
type Lowering = [u16; 2];
const STEADY: &[Lowering] = &[[0, 0]];
const FOLLOWING: &[Lowering] = &[[0, 0], [1, 0], [2, 0], [0, 2]];

/// What the test needs to know, besides the lowerings to try.
#[derive(Serialize, Deserialize)]
struct Job {
    symptom: Symptom,
    setting: Setting,
    /// Always holds the smallest IR that is known to fail.
    best: PathBuf,
}

/// The test that llvm-reduce runs. It succeeds if the candidate still fails
#[derive(Args)]
pub(super) struct StillFails {
    job: PathBuf,
    candidate: PathBuf,
}

impl StillFails {
    pub(super) fn run(self) -> Result<Status> {
        let (job, drops): (Job, Vec<Lowering>) = serde_json::from_slice(&files::read(&self.job)?)?;
        files::inherit_output(&job.best);
        Ok(if job.accepts(&files::read_text(&self.candidate)?, &drops)? {
            Status::Holds
        } else {
            Status::Undecided
        })
    }
}

impl Job {
    fn accepts(&self, candidate: &str, drops: &[Lowering]) -> Result<bool> {
        let best = files::read_text(&self.best)?;
        let caps = CAPS.map(|(key, _)| Ir::read(&best).least(key));
        for drop in drops {
            let mut ir = candidate.to_owned();
            for (((key, loose), cap), by) in CAPS.into_iter().zip(caps).zip(drop) {
                let from = cap.or((*by > 0).then_some(loose));
                if let Some(cap) = from.map(|from| from.saturating_sub(by * (from / 16).max(1)).max(1)) {
                    ir = Ir::read(&ir).with_attribute(key, &cap.to_string());
                }
            }
            if self.symptom.is_in(ir.as_bytes(), &self.setting) {
                // llvm-reduce also tests its own input again, which may be larger.
                if instructions(&ir) <= instructions(&best) {
                    files::write(&self.best, ir.as_bytes())?;
                }
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// One run of llvm-reduce. Returns whether it removed an instruction.
    fn round(&self, passes: &str, drops: &[Lowering], folder: &Path, deadline: Instant) -> Result<bool> {
        let ([job, input, output], before) = (
            ["job.json", "input.ll", "output.ll"].map(|name| folder.join(name)),
            files::read_text(&self.best)?,
        );
        files::write(&job, &serde_json::to_vec(&(self, drops))?)?;
        files::write(&input, before.as_bytes())?;
        let tool = Tool::llvm("llvm-reduce")
            .temporary_files_in(folder)
            .arg("--test")
            .arg(std::env::current_exe()?)
            .args(["--test-arg", "still-fails", "--test-arg"])
            .arg(job);
        let tool = tool
            .args([
                "--delta-passes",
                passes,
                "--max-pass-iterations=1",
                "--skip-verify-interesting-after-counting-chunks",
                "-o",
            ])
            .args([output, input]);
        match tool.timeout(deadline.saturating_duration_since(Instant::now())).run("") {
            Ok(_) => Ok(instructions(&files::read_text(&self.best)?) < instructions(&before)),
            Err(ToolError::TimedOut { .. }) => Ok(false),
            Err(error) => Err(error.into()),
        }
    }

    /// Makes the caps as low as still fails.
    fn tighten(&self, deadline: Instant) -> Result<()> {
        let drops = [[8, 0], [4, 0], [2, 0], [1, 0], [0, 4], [0, 2]];
        loop {
            let before = files::read_text(&self.best)?;
            if Instant::now() >= deadline
                || !self.accepts(&before, &drops)?
                || files::read_text(&self.best)? == before
            {
                return Ok(());
            }
        }
    }
}

fn instructions(ir: &str) -> usize {
    ir.lines().filter(|line| line.starts_with("  ") && !line.trim_start().starts_with('#')).count()
}

pub(super) fn reduce(command: &Reduce) -> Result<Status> {
    let (subject, deadline) =
        (&command.subject, Instant::now() + Duration::from_secs(command.seconds.into()));
    let (name, caps) = (subject.input.display(), subject.machine.caps);
    ensure!(
        subject.machine.gpu.wave.is_none(),
        "LLVM IR states its own wave size, so --wave cannot be given"
    );
    let cpu = subject.machine.gpu.amd()?.map(|target| target.name().to_owned());
    let setting = Setting {
        llc: subject.compiler.llc.llc(),
        cpu,
        max_vgprs: caps.max_vgprs,
        max_sgprs: caps.max_sgprs,
        seed: subject.seed.unwrap_or(0),
    };
    let given = files::read_ir(&subject.input)?;
    // Each test does this for its candidate, but only here can a conflict name the user's file.
    Build::of(&name.to_string(), &given, &setting.llc, setting.cpu.as_deref(), Gpus::EachItsOwn)
        .map_err(Draft::finish)?;
    // This gives bitcode as text, and text in the form that the candidates have.
    let ir = String::from_utf8(Tool::llvm("opt").arg("-S").run(given)?.stdout)
        .context("opt did not print text")?;
    let Some(symptom) = Symptom::of(ir.as_bytes(), &setting)? else {
        bail!("{name} does not fail with these flags, so there is nothing to keep");
    };
    let folder = TemporaryFolder::new().context("cannot make a temporary folder")?;
    // An interrupted run leaves its best so far in the output, where that is a file.
    let is_file = files::is_replaceable(&command.output);
    let best = if is_file { command.output.clone() } else { folder.path().join("best.ll") };
    files::write(&best, ir.as_bytes())?;
    let job = Job { symptom, setting, best };
    let round = |passes, drops| {
        let has_shrunk = job.round(passes, drops, folder.path(), deadline)?;
        command.save_progress(files::read_text(&job.best)?);
        anyhow::Ok(has_shrunk)
    };
    loop {
        while round(REMOVING, STEADY)? {}
        job.tighten(deadline)?;
        if !round(REMOVING, FOLLOWING)? {
            break;
        }
    }
    round(TIDYING, STEADY)?;
    let reduced = files::read_text(&job.best)?;
    command.save_result(&reduced)?;
    files::remark(format_args!(
        "{name}: from {} instructions to {}, and still {}",
        instructions(&ir),
        instructions(&reduced),
        job.symptom.code
    ));
    Ok(Status::Holds)
}
