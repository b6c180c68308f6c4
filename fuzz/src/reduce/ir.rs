//! Reduces LLVM IR. llvm-reduce makes the candidates, and calls a program that runs [`still_fails`] to test each.
//!
//! Removing values lowers the pressure, so a fault of spilling stays only if the caps follow. The test
//! therefore also tries a candidate under lower caps, and saves whatever fails, with its caps.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use wavecheck_driver::program::nothing_to_keep;
use wavecheck_driver::report::{Diagnostic, Outcome, Report, Status};
use wavecheck_driver::symptom::{Setting, Symptom};
use wavecheck_driver::target::{Build, Gpus};
use wavecheck_interop::mir::Ir;
use wavecheck_interop::tool::clock::Instant;
use wavecheck_interop::tool::{TemporaryFolder, Tool, ToolError};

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

/// Replaces the file that holds the smallest IR so far. An interrupt must leave it whole.
pub type Save<'a> = &'a dyn Fn(&Path, &str) -> Result<(), Report>;

pub struct Reduction<'a> {
    /// What the user calls the IR.
    pub name: &'a str,
    pub setting: Setting,
    pub deadline: Instant,
    /// A program, and the argument before the two paths that it is to hand to [`still_fails`].
    pub tester: (OsString, &'a str),
    /// The file that always holds the smallest IR so far. By default it is a temporary one.
    pub best: Option<PathBuf>,
    pub save: Save<'a>,
    /// Is shown the smallest IR after each run of llvm-reduce.
    pub on_round: &'a dyn Fn(String),
}

pub struct Reduced {
    pub ir: String,
    /// How many the IR had at first, and how many it has now.
    pub instructions: [usize; 2],
    /// The kind of fault that it still has.
    pub code: String,
}

/// Holds if the IR in the file `candidate` still has the fault that the file `job` describes.
pub fn still_fails(job: &Path, candidate: &Path, save: Save) -> Result<Outcome, Report> {
    let (job, drops): (Job, Vec<Lowering>) =
        serde_json::from_str(&read(job)?).map_err(Diagnostic::bad_input)?;
    let status =
        if job.accepts(&read(candidate)?, &drops, save)? { Status::Holds } else { Status::Undecided };
    Ok(Outcome::new(status, ()))
}

impl Reduction<'_> {
    /// `given` is text or bitcode. It is an error if it has no fault.
    pub fn run(self, given: Vec<u8>) -> Result<Reduced, Report> {
        let (name, setting) = (self.name, self.setting.clone());
        // Each test does this for its candidate, but only here can a conflict name the user's file.
        Build::of(name, &given, &setting.llc, setting.cpu.as_deref(), Gpus::EachItsOwn)?;
        // This gives bitcode as text, and text in the form that the candidates have.
        let printed = Tool::llvm("opt").arg("-S").run(given).map_err(Diagnostic::from)?.stdout;
        let ir = String::from_utf8(printed).map_err(|_| Diagnostic::bad_input("opt did not print text"))?;
        let symptom = Symptom::of(ir.as_bytes(), &setting)?.ok_or_else(|| nothing_to_keep(name))?;
        let folder = TemporaryFolder::new()
            .map_err(|error| Diagnostic::bad_input(format!("cannot make a temporary folder: {error}")))?;
        let best = self.best.clone().unwrap_or_else(|| folder.path().join("best.ll"));
        (self.save)(&best, &ir)?;
        let job = Job { symptom, setting, best };
        let round = |passes, drops| self.round(&job, passes, drops, folder.path());
        loop {
            while round(REMOVING, STEADY)? {}
            if !job.symptom.needs_pressure() {
                // No attribute holds a cap that the fault needs.
                round("attributes", STEADY)?;
                break;
            }
            job.tighten(self.deadline, self.save)?;
            if !round(REMOVING, FOLLOWING)? {
                break;
            }
        }
        round(TIDYING, STEADY)?;
        let reduced = read(&job.best)?;
        let instructions = [instructions(&ir), instructions(&reduced)];
        let ir = job.symptom.lit_test(&reduced, &job.setting).unwrap_or(reduced);
        Ok(Reduced { ir, instructions, code: job.symptom.code.to_string() })
    }

    /// One run of llvm-reduce. Returns whether it removed an instruction.
    fn round(&self, job: &Job, passes: &str, drops: &[Lowering], folder: &Path) -> Result<bool, Report> {
        let [job_file, input, output] = ["job.json", "input.ll", "output.ll"].map(|name| folder.join(name));
        let before = read(&job.best)?;
        write(&job_file, &serde_json::to_string(&(job, drops)).map_err(Diagnostic::bad_input)?)?;
        write(&input, &before)?;
        let (program, command) = &self.tester;
        let tool = Tool::llvm("llvm-reduce")
            .temporary_files_in(folder)
            .arg("--test")
            .arg(program)
            .args(["--test-arg", command, "--test-arg"])
            .arg(job_file)
            .args(["--delta-passes", passes, "--max-pass-iterations=1"])
            .args(["--skip-verify-interesting-after-counting-chunks", "-o"])
            .args([output, input]);
        let has_ended = match tool.timeout(self.deadline.saturating_duration_since(Instant::now())).run("") {
            Ok(_) => true,
            Err(ToolError::TimedOut { .. }) => false,
            Err(error) => return Err(Diagnostic::from(error).finish()),
        };
        let after = read(&job.best)?;
        let has_shrunk = has_ended && instructions(&after) < instructions(&before);
        (self.on_round)(after);
        Ok(has_shrunk)
    }
}

impl Job {
    fn accepts(&self, candidate: &str, drops: &[Lowering], save: Save) -> Result<bool, Report> {
        let best = read(&self.best)?;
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
                    save(&self.best, &ir)?;
                }
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Makes the caps as low as still fails.
    fn tighten(&self, deadline: Instant, save: Save) -> Result<(), Report> {
        let drops = [[8, 0], [4, 0], [2, 0], [1, 0], [0, 4], [0, 2]];
        loop {
            let before = read(&self.best)?;
            if Instant::now() >= deadline
                || !self.accepts(&before, &drops, save)?
                || read(&self.best)? == before
            {
                return Ok(());
            }
        }
    }
}

fn instructions(ir: &str) -> usize {
    ir.lines().filter(|line| line.starts_with("  ") && !line.trim_start().starts_with('#')).count()
}

fn read(path: &Path) -> Result<String, Diagnostic> {
    fs::read_to_string(path)
        .map_err(|error| Diagnostic::bad_input(format!("cannot read {}: {error}", path.display())))
}

fn write(path: &Path, text: &str) -> Result<(), Diagnostic> {
    fs::write(path, text)
        .map_err(|error| Diagnostic::bad_input(format!("cannot write {}: {error}", path.display())))
}
