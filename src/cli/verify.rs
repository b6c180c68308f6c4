//! `wavecheck verify`.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::Args;
use rayon::prelude::*;
use wavecheck_driver::llvm;
use wavecheck_driver::page::Page;
use wavecheck_driver::report::{Outcome, Report, Source, Status, counted};
use wavecheck_driver::verify::{self, Setup, Verification};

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
    /// Also have z3 prove a program's instruction selection for AMD, and decide each allocation for runs with at most so many rounds in each loop [default: 2]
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

impl Verify {
    pub(super) fn run(self) -> Result<Outcome> {
        self.jobs.start()?;
        let outcome = verify::of_files(self.html.with_page(|page| {
            let named = |path: &PathBuf| (path.display().to_string(), self.verify(path, page));
            Ok(self.files.par_iter().map(named).collect())
        })?);
        let solved_rounds = self.smt.filter(|_| outcome.status() == Status::Holds);
        Ok(files::conclude(outcome, self.json, |all| {
            all.files.iter().for_each(|file| print(&file.details.file, &file.details.result));
            if let Some(rounds) = solved_rounds {
                let rounds = counted(rounds, "round");
                files::say(format_args!("z3 agrees, for all runs with at most {rounds} in each loop"));
            }
        }))
    }

    fn verify(&self, path: &Path, page: Option<&Page>) -> Result<Verification, Report> {
        let verified =
            if files::is_llvm_ir(path) { self.llvm_ir(path, page) } else { self.program(path, page) };
        verified.map_err(report_of).inspect_err(|report| signals::hold_faults().tell(report))
    }

    fn llvm_ir(&self, path: &Path, page: Option<&Page>) -> Result<Verification> {
        let name = path.display().to_string();
        ensure!(
            self.machine.gpu.wave.is_none(),
            "{name}: LLVM IR states its own wave size, so --wave cannot be given"
        );
        ensure!(
            !self.compiler.is_llc(),
            "{name}: `wavecheck check` is the command that judges llc on LLVM IR"
        );
        if let Some(backend) = self.compiler.only_for_programs() {
            anyhow::bail!("{name}: --backend {backend} takes only `.wave` programs");
        }
        let options = llvm::Options {
            llc: self.compiler.llc.llc(),
            target: self.machine.gpu.amd()?,
            caps: self.machine.caps.into(),
            seed: self.seed,
            smt_rounds: self.smt,
            page,
            on_fault: signals::hold_faults(),
        };
        Ok(Verification::Llvm(llvm::verify(&name, &files::read_ir(path)?, &options)?))
    }

    fn program(&self, path: &Path, page: Option<&Page>) -> Result<Verification> {
        ensure!(
            !files::is_problem(path),
            "`wavecheck check` and `wavecheck alloc` are the commands for a problem"
        );
        let (name, text) = (path.display().to_string(), files::read_text(path)?);
        let (backend, options) = self.compiler.for_machine(self.machine)?;
        let setup = Setup { backend, options, seed: self.seed, smt_rounds: self.smt, page };
        Ok(verify::program(Source { name: &name, text: &text }, &setup)?)
    }
}

fn print(file: &str, verification: &Verification) {
    match verification {
        Verification::Report(report) => files::complain(report),
        Verification::OtherBackend => {
            files::say(format_args!("{file}: holds. That build stores what the interpreter does"))
        }
        Verification::Program(it) => files::say(format_args!(
            "{file}: holds. {}; {} of {} ran, and stored {} as the interpreter does",
            it.statistics,
            it.reached,
            counted(it.machine_instructions, "instruction"),
            counted(it.words, "word")
        )),
        Verification::Llvm(verified) => print_llvm(file, verified),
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
