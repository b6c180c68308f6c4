//! `wavecheck reduce`.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, bail};
use clap::{Args, Parser};
use wavecheck_driver::backend::{Case, Fault, Judgement};
use wavecheck_driver::program::fault_to_keep;
use wavecheck_driver::report::{Diagnostic, Outcome, Source, counted};
use wavecheck_fuzz::reduce::reduce_and_tell;
use wavecheck_interop::tool::clock::Instant;
use wavecheck_interop::wave;

use super::flags::{Compiler, Machine};
use super::{files, findings, reduce_ir, signals};

/// The subject under which a case is held.
const SMALLEST_CASE: &str = "smallest case";

/// Shrink a failing program or LLVM IR, and keep its fault
///
/// Give the flags under which it fails. A finding of `fuzz` has them in its first line, and needs none, but for any llc and flags for llc that it names.
#[derive(Args)]
pub(super) struct Reduce {
    /// Where the smallest case goes. A file always has the smallest so far
    #[arg(short, long)]
    pub(super) output: PathBuf,
    /// Stop after this long, with the smallest case so far
    #[arg(long, value_name = "N", default_value_t = 600)]
    pub(super) seconds: u32,
    #[command(flatten)]
    pub(super) subject: Subject,
}

/// A file, and how it is built.
#[derive(Parser, Clone)]
pub(super) struct Subject {
    /// A `.wave` program, or LLVM IR
    pub(super) input: PathBuf,
    #[command(flatten)]
    pub(super) machine: Machine,
    /// Chooses the inputs of the runs
    #[arg(long)]
    pub(super) seed: Option<u64>,
    #[command(flatten)]
    pub(super) compiler: Compiler,
}

impl Reduce {
    pub(super) fn run(self) -> Result<Outcome> {
        if files::is_llvm_ir(&self.subject.input) {
            if let Some(backend) = self.subject.compiler.only_for_programs() {
                anyhow::bail!("--backend {backend} takes only `.wave` programs");
            }
            return reduce_ir::reduce(&self);
        }
        let (name, text) = (self.subject.input.display().to_string(), files::read_text(&self.subject.input)?);
        let program = wave::parse(&text)
            .map_err(|error| Diagnostic::from(error).finish_in(Source { name: &name, text: &text }))?;
        let Subject { machine, seed, compiler, .. } = self.subject_of(&text)?;
        let (backend, options) = compiler.for_machine(machine)?;
        let case = Case { program, options, seed: seed.unwrap_or(0) };
        let fault = fault_to_keep(&name, &backend, &case).map_err(Diagnostic::finish)?;
        let (before, deadline) =
            (case.program.size(), Instant::now() + Duration::from_secs(self.seconds.into()));
        let finding = |case: &Case, fault: &Fault| findings::text(&self.output, case, &backend, fault);
        let save = |case: &Case, fault: &Fault| self.save_progress(finding(case, fault));
        save(&case, &fault);
        let case = reduce_and_tell(case, &backend, &fault.kind, deadline, || {}, save);
        let fault = if let Ok(Judgement::Fault(last)) = backend.judge_one(&case) { last } else { fault };
        self.save_result(&finding(&case, &fault))?;
        files::remark(format_args!(
            "{name}: from {} to {}, and still {}",
            counted(before, "statement"),
            case.program.size(),
            fault.kind.code
        ));
        Ok(Outcome::DONE)
    }

    /// Keeps the smallest case so far from an interrupt: in the output if that can be, and else for standard error.
    pub(super) fn save_progress(&self, text: String) {
        if files::is_replaceable(&self.output) && files::write(&self.output, text.as_bytes()).is_ok() {
            signals::release(SMALLEST_CASE);
        } else {
            signals::hold(SMALLEST_CASE, text);
        }
    }

    pub(super) fn save_result(&self, text: &str) -> Result<()> {
        files::write_finding(&self.output, text).map(|()| signals::release(SMALLEST_CASE))
    }

    /// The flags that were given, or else those of the file's own command.
    fn subject_of(&self, text: &str) -> Result<Subject> {
        let given = &self.subject;
        let is_bare = given.machine == Machine::default() && given.seed.is_none();
        let Some(words) = findings::replay_arguments(text).filter(|_| is_bare) else {
            return Ok(given.clone());
        };
        let subject = Subject::try_parse_from(["verify".to_owned()].into_iter().chain(words))?;
        // A file must not choose which program is run, or what that is told to do.
        if subject.compiler.is_customised() && given.compiler == Compiler::default() {
            bail!("this finding names an llc or its flags: give those of its first line on the command line");
        }
        Ok(Subject { compiler: given.compiler.or_backend_of(&subject.compiler), ..subject })
    }
}
