//! Compiles `.wave` programs, and verifies the result against the interpreter.

use std::time::{Duration, Instant};

use serde::Serialize;
use wavecheck_core::problem::{Allocation, InstId, Part};
use wavecheck_core::program::Program;
use wavecheck_core::source::Span;
pub use wavecheck_impl::target::Options;
use wavecheck_impl::target::Target;
use wavecheck_launch::Cause;

use crate::backend::pipeline::{RunFailure, Runner, changes_output};
use crate::backend::stages::{EmitError, KERNEL, Listing, Selected};
use crate::backend::{Backend, Case, Fault, Judgement, Oracle};
use crate::hazards::{Origin, Summary};
use crate::judge::{self, Judged, Origins};
use crate::kernel;
use crate::report::{Diagnostic, Status};
use crate::statistics::Statistics;

/// A program with its registers allocated.
pub struct Compiled<'a> {
    pub program: &'a Program,
    pub selected: Selected,
    pub allocation: Allocation,
    target: Target,
    time: Duration,
}

/// What [`Compiled::verify`] found right.
#[derive(Clone, Debug, Serialize)]
pub struct Verified {
    #[serde(flatten)]
    pub statistics: Statistics,
    /// How many words of output the runs changed, all as the interpreter did.
    pub words: usize,
    /// How many of the machine instructions ran, and how many there are.
    pub reached: usize,
    pub machine_instructions: usize,
}

impl<'a> Compiled<'a> {
    /// Selects and allocates a valid program. The allocation has passed the checker.
    pub fn new(program: &'a Program, options: Options) -> Result<Compiled<'a>, Diagnostic> {
        Compiled::unchecked(program, options)
            .and_then(|compiled| compiled.judged().check().map(|()| compiled))
    }

    pub fn unchecked(program: &'a Program, options: Options) -> Result<Compiled<'a>, Diagnostic> {
        if !options.target.wave_sizes().contains(&options.wave) {
            return Err(Diagnostic::new(
                Status::BadInput,
                "target",
                format!("{} has no waves of {} lanes", options.target, options.wave.lanes()),
            ));
        }
        let selected = Selected::new(program, options);
        let started = Instant::now();
        let allocation = selected.allocate().map_err(|error| judge::refusal(&error, &selected))?;
        Ok(Compiled { program, allocation, target: options.target, time: started.elapsed(), selected })
    }

    pub fn judged(&self) -> Judged<'_> {
        Judged { problem: self.selected.problem(), allocation: &self.allocation, origins: &self.selected }
    }

    /// The final instructions, with their waits.
    pub fn listing(&self) -> Result<Listing, Diagnostic> {
        Ok(self.selected.listing(&self.allocation)?.with_waits()?)
    }

    /// A loadable code object, or a zebin for an Intel target. Its kernel is `main`.
    pub fn code_object(&self) -> Result<Vec<u8>, Diagnostic> {
        Ok(self.listing()?.code(self.program)?.file())
    }

    /// Looks for missing waits in the final code.
    pub fn check_waits(&self) -> Result<(), Diagnostic> {
        let mut summary = Summary::default();
        let origin = Origin { function: KERNEL, target: self.target.name(), address: 0 };
        summary.add(origin, &self.listing()?.code(self.program)?.hazards());
        summary.diagnostics().into_iter().rev().max_by_key(Diagnostic::status).map_or(Ok(()), Err)
    }

    /// Executes the allocation, checks the waits, and then runs the code object beside the interpreter.
    pub fn verify(&self, seed: u64) -> Result<Verified, Diagnostic> {
        self.judged().execute(seed)?;
        self.check_waits()?;
        self.run(seed)
    }

    /// Runs the code object beside the interpreter, on several kinds of input.
    pub fn run(&self, seed: u64) -> Result<Verified, Diagnostic> {
        let object = kernel::read_any("the compiled program", &self.code_object()?)?;
        let mut runner = Runner::new(self.program, &*object, 0);
        let words = runner
            .run_all(seed)
            .map_err(|failure| run_failure(self.program, failure).note(format!("with seed {seed}")))?;
        let coverage = runner.executable.coverage();
        let statistics = Statistics::new(KERNEL, self.selected.problem(), &self.allocation, self.time);
        Ok(Verified {
            statistics,
            words,
            reached: coverage.reached,
            machine_instructions: coverage.instructions,
        })
    }
}

/// Builds a program with another compiler, and runs that beside the interpreter.
pub fn verify_on(backend: &Backend, case: &Case) -> Result<(), Diagnostic> {
    match backend.judge_one(case)? {
        Judgement::Holds if changes_output(&case.program, case.options.wave, case.seed) => Ok(()),
        Judgement::Holds => Err(no_stores()),
        Judgement::Fault(fault) => {
            let diagnostic = Diagnostic::new(Status::Fault, fault.kind.code, fault.message);
            let advice =
                "`compile --emit llvm` with the same flags gives the IR, and `check` on that shows the lines";
            Err(if fault.kind.oracle == Oracle::Checker { diagnostic.note(advice) } else { diagnostic })
        }
        Judgement::Undecided(why) => Err(Diagnostic::new(Status::Undecided, "not-judged", why)),
    }
}

/// The fault that a reduction of `case` has to keep. It is an error if there is none.
pub fn fault_to_keep(name: &str, backend: &Backend, case: &Case) -> Result<Fault, Diagnostic> {
    match backend.judge_one(case)? {
        Judgement::Fault(fault) => Ok(fault),
        Judgement::Holds if changes_output(&case.program, case.options.wave, case.seed) => {
            Err(nothing_to_keep(name))
        }
        Judgement::Holds => Err(no_stores()),
        Judgement::Undecided(why) => Err(Diagnostic::new(Status::Undecided, "no-fault", why)),
    }
}

/// The refusal to reduce a file that holds.
pub fn nothing_to_keep(name: &str) -> Diagnostic {
    Diagnostic::bad_input(format!("{name} does not fail with these flags, so there is nothing to keep"))
}

/// The report of a program whose build has no fault, but could hardly have shown one.
pub fn no_stores() -> Diagnostic {
    Diagnostic::new(
        Status::Undecided,
        "no-stores",
        "the program changes no output, so running it shows nothing",
    )
}

fn run_failure(program: &Program, failure: RunFailure) -> Diagnostic {
    match failure {
        RunFailure::Endless(limit) => Diagnostic::new(Status::Undecided, "step-limit", limit),
        // The program itself has ended, so its code has no excuse.
        RunFailure::Stopped(stop) if matches!(*stop.cause, Cause::StepLimit(_)) => {
            Diagnostic::from(stop).with_status(Status::Fault)
        }
        RunFailure::Stopped(stop) => stop.into(),
        RunFailure::Different { buffer, .. } => Diagnostic::new(
            Status::Fault,
            "wrong-result",
            "the compiled code does not store what the program does",
        )
        .at(program.buffers[buffer].span, failure),
    }
}

impl From<EmitError> for Diagnostic {
    fn from(error: EmitError) -> Diagnostic {
        Diagnostic::new(Status::Undecided, "not-encodable", error)
    }
}

impl Origins for Selected {
    fn inst_span(&self, inst: InstId) -> Option<Span> {
        self.span(inst)
    }

    fn inst_text(&self, inst: InstId) -> Option<String> {
        Some(self.text(inst).unwrap_or_else(|| "branch".to_owned()))
    }

    fn part_name(&self, part: Part) -> String {
        self.name(part)
    }
}
