//! `wavecheck verify`.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::Args;
use rayon::prelude::*;
use serde::Serialize;
use serde_json::json;
use wavecheck_driver::backend::{Backend, Case};
use wavecheck_driver::page::Page;
use wavecheck_driver::report::{Draft, Report, Source, Status};
use wavecheck_driver::{llvm, program};

use super::check::counted;
use super::flags::{Compiler, Html, Jobs, Machine};
use super::{diff, files, report_of, signals};

/// Compile programs or LLVM IR with wavecheck's back end, and show that the result is right
///
/// A `.wave` program is compiled, checked, and run beside the interpreter. LLVM IR (`.ll` or `.bc`)
/// is allocated by wavecheck, checked, executed, finished by llc, searched for hazards, and run beside LLVM's own build.
#[derive(Args)]
pub(super) struct Verify {
    /// `.wave` programs, or LLVM IR
    #[arg(required_unless_present = "example", default_value_if("example", "true", files::EXAMPLE))]
    files: Vec<PathBuf>,
    /// Verify a program that is built in. `wavecheck compile example:collatz --emit program` shows it
    #[arg(long, conflicts_with = "files")]
    example: bool,
    #[command(flatten)]
    machine: Machine,
    /// Chooses the inputs of the runs
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Also have z3 decide each allocation, for runs with at most so many rounds in each loop [default: 2]
    #[arg(long, value_name = "ROUNDS", num_args = 0..=1, require_equals = true, default_missing_value = "2", conflicts_with = "backend", value_parser = clap::value_parser!(u32).range(1..))]
    smt: Option<u32>,
    #[command(flatten)]
    html: Html,
    #[command(flatten)]
    jobs: Jobs,
    /// Print the results as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    compiler: Compiler,
}

#[derive(Serialize)]
#[serde(rename_all = "kebab-case")]
enum Outcome {
    Program(program::Verified),
    OtherBackend,
    Llvm(llvm::Verified),
    Report(Report),
}

impl Outcome {
    fn status(&self) -> Status {
        if let Outcome::Report(report) = self { report.status } else { Status::Holds }
    }
}

impl Verify {
    pub(super) fn run(self) -> Result<Status> {
        self.jobs.start()?;
        let outcomes: Vec<Outcome> = self
            .html
            .with_page(|page| Ok(self.files.par_iter().map(|path| self.verify(path, page)).collect()))?;
        let status = outcomes.iter().map(Outcome::status).max().unwrap_or_default();
        let results = self.files.iter().map(|path| path.display().to_string()).zip(&outcomes);
        if self.json {
            let files: Vec<_> = results
                .map(|(file, it)| json!({ "file": file, "status": it.status(), "result": it }))
                .collect();
            files::say(json!({ "status": status, "files": files }));
            return Ok(status);
        }
        results.for_each(|(file, outcome)| print(&file, outcome));
        if let Some(rounds) = self.smt.filter(|_| status == Status::Holds) {
            files::say(format_args!("z3 agrees, for all runs with at most {rounds} rounds in each loop"));
        }
        Ok(status)
    }

    fn verify(&self, path: &Path, page: Option<&Page>) -> Outcome {
        let verified =
            if files::is_llvm_ir(path) { self.llvm_ir(path, page) } else { self.program(path, page) };
        let verified = verified.map_err(report_of).inspect_err(|report| signals::hold_faults().tell(report));
        verified.unwrap_or_else(Outcome::Report)
    }

    fn llvm_ir(&self, path: &Path, page: Option<&Page>) -> Result<Outcome> {
        let name = path.display().to_string();
        ensure!(
            self.machine.gpu.wave.is_none(),
            "{name}: LLVM IR states its own wave size, so --wave cannot be given"
        );
        ensure!(
            !self.compiler.is_llc(),
            "{name}: `wavecheck check` is the command that judges llc on LLVM IR"
        );
        ensure!(!self.compiler.is_ocloc(), "{name}: --backend ocloc takes only `.wave` programs");
        let options = llvm::Options {
            llc: self.compiler.llc.llc(),
            target: self.machine.gpu.amd()?,
            caps: self.machine.caps.into(),
            seed: self.seed,
            smt_rounds: self.smt,
            page,
            on_fault: signals::hold_faults(),
        };
        Ok(Outcome::Llvm(llvm::verify(&name, &files::read_ir(path)?, &options)?))
    }

    fn program(&self, path: &Path, page: Option<&Page>) -> Result<Outcome> {
        let (name, text) = (path.display().to_string(), files::read_text(path)?);
        let (backend, options) = self.compiler.for_machine(self.machine)?;
        let verify = || -> Result<_, Draft> {
            let program = wavecheck_core::program::parse(&text)?;
            if !matches!(backend, Backend::Own) {
                program::verify_on(&backend, &Case { program, options, seed: self.seed })?;
                return Ok(Outcome::OtherBackend);
            }
            let compiled = program::Compiled::unchecked(&program, options)?;
            page.into_iter().for_each(|page| page.check_and_add(&name, compiled.judged(), &text));
            compiled.judged().check_and_solve(self.smt)?;
            let verified = compiled.verify(self.seed)?;
            if verified.words == 0 {
                return Err(program::no_stores());
            }
            Ok(Outcome::Program(verified))
        };
        Ok(verify().map_err(|draft| draft.finish_in(Source { name: &name, text: &text }).in_file(&name))?)
    }
}

fn print(file: &str, outcome: &Outcome) {
    match outcome {
        Outcome::Report(report) => files::complain(report),
        Outcome::OtherBackend => {
            files::say(format_args!("{file}: holds. That build stores what the interpreter does"))
        }
        Outcome::Program(it) => files::say(format_args!(
            "{file}: holds. {}; {} of {} instructions ran, and stored {} words as the interpreter does",
            it.statistics, it.reached, it.machine_instructions, it.words
        )),
        Outcome::Llvm(verified) => print_llvm(file, verified),
    }
}

fn print_llvm(file: &str, verified: &llvm::Verified) {
    let llvm::Verified { functions, kernels, not_run, unchecked_hazards } = verified;
    let compared = kernels.iter().filter(|kernel| kernel.status == Status::Holds).count();
    files::say(format_args!(
        "{file}: holds. allocation and hazards: {} proved; {compared} of {} compared with LLVM's build",
        counted(functions.len(), "function"),
        counted(kernels.len(), "kernel")
    ));
    if let Some(why) = not_run {
        format!("undecided: no kernel was run, since {why}")
            .lines()
            .for_each(|line| files::say(format_args!("  {line}")));
    }
    files::say(
        "  not checked: llc's passes before allocation, and its later ones beyond the waits and these runs",
    );
    files::say(format_args!("  not checked for hazards: {}", unchecked_hazards.join("; ")));
    for llvm::Function { statistics, executed } in functions {
        let share = (100.0 * executed).floor();
        files::say(format_args!("  {}: {statistics}; the executor ran {share}% of it", statistics.name));
        for comparison in kernels.iter().filter(|kernel| kernel.kernel == statistics.name) {
            files::say(format_args!("    {}", diff::summary(comparison)));
        }
    }
}
