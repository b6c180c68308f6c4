//! The verdict of `check`: the stages of another compiler, from any input that shows them.

mod baseline;
mod one_pass;
mod whole_back_end;

use std::str::FromStr;

use serde::{Deserialize, Serialize};
use wavecheck_interop::llc::{Llc, Pass, Passes};

pub use self::baseline::Baseline;
use crate::execution::{self, Coverage};
use crate::foreign::llvm::{self, Files, IrFile};
use crate::foreign::{Checked, Extras, Scope, aco, aco_values, no_functions, problems, values};
use crate::judge::Judged;
use crate::page::Page;
use crate::report::{Diagnostic, OnFault, Outcome, Report, Source, Status};

/// What can be checked, in the order in which a compiler runs them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Stage {
    /// Register allocation.
    Allocation,
    /// Frame lowering.
    Frames,
    /// The other passes that only move, rename or reorder values.
    Values,
    /// The final code is legal, and lacks no wait.
    Hazards,
    /// The final code does what the IR does, on inputs that are searched for.
    Execution,
    /// The same for all inputs, with loops unrolled to a bound. It needs a build with Z3.
    Smt,
}

impl Stage {
    pub(crate) const ALL: [Stage; 6] =
        [Stage::Allocation, Stage::Frames, Stage::Values, Stage::Hazards, Stage::Execution, Stage::Smt];

    /// Those that run on LLVM IR if none is named.
    const USUAL: [Stage; 5] =
        [Stage::Allocation, Stage::Frames, Stage::Values, Stage::Hazards, Stage::Execution];

    /// As `--stage` and the JSON spell it.
    pub fn name(self) -> &'static str {
        match self {
            Stage::Allocation => "allocation",
            Stage::Frames => "frames",
            Stage::Values => values::NAME,
            Stage::Hazards => execution::HAZARDS,
            Stage::Execution => execution::EXECUTION,
            Stage::Smt => execution::SMT,
        }
    }

    /// None unless it lies between two places at which llc is stopped.
    fn of_llvm(self) -> Option<llvm::Stage> {
        match self {
            Stage::Allocation => Some(llvm::Stage::Allocation),
            Stage::Frames => Some(llvm::Stage::FrameLowering),
            Stage::Values | Stage::Hazards | Stage::Execution | Stage::Smt => None,
        }
    }

    fn needs_final_code(self) -> bool {
        self >= Stage::Hazards
    }

    fn has(self, function: &Checked) -> bool {
        function.stage == self.of_llvm().map_or(self.name(), llvm::Stage::name)
    }
}

impl FromStr for Stage {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Stage, &'static str> {
        let stage = Stage::ALL.into_iter().find(|stage| stage.name() == name);
        stage.ok_or("the stages are `allocation`, `frames`, `values`, `hazards`, `execution` and `smt`")
    }
}

#[derive(Clone, Copy)]
pub enum Input<'a> {
    /// LLVM IR, on which llc is run. Reports call its MIR `STEM.before-greedy.mir` and so on.
    Ir { name: &'a str, stem: &'a str, ir: &'a [u8], llc: &'a Llc },
    /// MIR from before one stage and from after it.
    Mir { before: Source<'a>, after: Source<'a> },
    /// MIR, on which llc is to run the passes of its `-run-pass`.
    OnePass { mir: Source<'a>, llc: &'a Llc },
    /// A RADV log with ACO's dumps.
    RadvLog(Source<'a>),
    /// Allocation problems as text, each with its allocation.
    Problems(Source<'a>),
}

#[derive(Clone, Copy, Default)]
pub struct Options<'a> {
    /// The GPU, if the input names none.
    pub target: Option<&'a str>,
    /// Empty for the default: all but `smt` for LLVM IR, `allocation` and `values` for a RADV log,
    /// and else allocation.
    pub stages: &'a [Stage],
    /// Whether the problem executor is to look for a run that shows each fault of allocation.
    pub confirms: bool,
    /// For the inputs of `execution`.
    pub seed: u64,
    /// Adds the stage `smt` to the others, with these limits.
    pub smt: Option<crate::smt::Limits>,
    /// Whether to leave out the search for the pass at fault in the final code, which takes a dozen runs of llc.
    pub spares_blame: bool,
    /// Whether [`Summary::mir`] is to have the MIR around each stage even if all holds, which takes three more runs of llc.
    pub keeps_mir: bool,
    /// What it has is left out of the verdict.
    pub baseline: Option<&'a Baseline>,
    /// Gets each function.
    pub page: Option<&'a Page>,
    pub on_fault: OnFault<'a>,
}

#[derive(Serialize)]
pub struct Summary {
    /// There is at least one, here or among the known.
    pub functions: Vec<Checked>,
    /// Those whose findings are in the baseline.
    pub known: Vec<Checked>,
    pub check_seconds: f64,
    pub stages: Vec<StageSummary>,
    /// The GPUs and the triple that llc built for, if it was run.
    pub machine: Option<String>,
    /// Why the stages that need a model of the GPU were left out, if they were.
    pub unmodelled: Option<String>,
    /// llc's passes from allocation on that are in no stage that was checked.
    pub unchecked_passes: Vec<String>,
    #[serde(skip)]
    pub passes_before_allocation: Vec<String>,
    /// Each MIR text from llc that reports point into, under its name there.
    #[serde(skip)]
    pub mir: Vec<(String, String)>,
}

/// How many functions came to each verdict in one stage, and what a proof there says.
#[derive(Serialize)]
pub struct StageSummary {
    pub stage: Stage,
    pub proved: usize,
    /// How many of those `smt` has proved only up to its bound, and the words for that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bounded: Option<(usize, String)>,
    /// How many `execution` has run on some input, and found no fault in.
    pub tested: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub coverage: Option<Coverage>,
    pub faults: usize,
    pub undecided: usize,
    pub proves: &'static str,
    pub not_checked: Vec<&'static str>,
    /// Those of llc, if it was run.
    #[serde(skip)]
    pub passes: Vec<String>,
}

/// Checks every function. An input that has none is undecided.
pub fn check(input: Input, options: &Options) -> Result<Outcome<Summary>, Report> {
    let draw = |name: &str, judged: Judged, text: &str, verdict: &_| {
        options.page.into_iter().for_each(|page| page.add(name, judged, text, verdict))
    };
    crate::smt::require_solver(options.smt.is_some() || options.stages.contains(&Stage::Smt))?;
    let job = Job { options, extras: Extras { confirms: options.confirms, inspect: Some(&draw) } };
    let (name, mut summary) = match input {
        Input::Ir { name, stem, ir, llc } => {
            (name, job.ir(&IrFile { name, stem, ir, llc, cpu: options.target })?)
        }
        Input::Mir { before, after } => (before.name, job.mir(before, after)?),
        Input::OnePass { mir, llc } => (mir.name, one_pass::check(mir, llc, options)?),
        Input::RadvLog(log) => (log.name, job.radv_log(log)?),
        Input::Problems(source) => (source.name, job.problems(source)?),
    };
    if let Some(page) = options.page {
        for function in summary.functions.iter().filter(|function| !Stage::Allocation.has(function)) {
            page.add_verdict(
                &format!("the {} of `{}`", function.stage, function.name),
                function.report.as_ref(),
            );
        }
    }
    options.baseline.into_iter().for_each(|baseline| summary.leave_out(|it| baseline.has(name, it)));
    let statuses = Vec::from_iter(
        summary.functions.iter().map(|it| it.status).chain(summary.known.iter().map(|_| Status::Holds)),
    );
    Outcome::worst_of(statuses, summary).ok_or_else(|| no_functions(name).finish())
}

struct Job<'a> {
    options: &'a Options<'a>,
    extras: Extras<'a>,
}

impl Job<'_> {
    /// Those that were asked for, each once and in order, or else `default`.
    fn stages(&self, default: &[Stage]) -> Vec<Stage> {
        let chosen = if self.options.stages.is_empty() { default } else { self.options.stages };
        let is_added = |stage: &Stage| *stage == Stage::Smt && self.options.smt.is_some();
        Stage::ALL.into_iter().filter(|it| chosen.contains(it) || is_added(it)).collect()
    }

    fn refuse_other_stages(&self, input: &str) -> Result<(), Diagnostic> {
        match self.stages(&[Stage::Allocation])[..] {
            [Stage::Allocation] => Ok(()),
            _ => Err(Diagnostic::bad_input(format!("{input} has only the stage `allocation`"))),
        }
    }

    fn radv_log(&self, log: Source) -> Result<Summary, Report> {
        let (both, cpu, on_fault) =
            ([Stage::Allocation, Stage::Values], self.options.target, self.options.on_fault);
        let stages = self.stages(&both);
        if stages.iter().any(|it| !both.contains(it)) {
            return Err(
                Diagnostic::bad_input("a RADV log has only the stages `allocation` and `values`").finish()
            );
        }
        // A wrong allocation would look like a wrong copy, so `values` needs its verdicts too.
        let shows_allocation = stages.contains(&Stage::Allocation);
        let (extras, told) = if shows_allocation { (self.extras, on_fault) } else { Default::default() };
        let allocations = aco::check(log, cpu, extras, told)?;
        let options = aco_values::Options {
            is_asked_for: !self.options.stages.is_empty(),
            cpu,
            allocations: &allocations,
            on_fault,
        };
        let values = stages.contains(&Stage::Values).then(|| aco_values::check(log, &options)).transpose()?;
        let allocation = shows_allocation.then(|| (allocations, aco::scope(cpu)));
        let (functions, scopes): (Vec<_>, Vec<_>) = allocation.into_iter().chain(values).unzip();
        Ok(Summary::new(functions.concat(), stages.into_iter().zip(scopes), None))
    }

    fn problems(&self, source: Source) -> Result<Summary, Report> {
        self.refuse_other_stages("a problem")?;
        if self.options.target.is_some() {
            return Err(problems::has_its_own_machine("--target").finish());
        }
        let functions = problems::check(source, self.extras, self.options.on_fault)?;
        Ok(Summary::new(functions, [(Stage::Allocation, problems::scope())], None))
    }

    fn mir(&self, before: Source, after: Source) -> Result<Summary, Report> {
        let [stage] = self.stages(&[Stage::Allocation])[..] else {
            let why = "two MIR files have one stage between them: give only that to --stage";
            return Err(Diagnostic::bad_input(why).finish());
        };
        if stage == Stage::Values {
            let functions = values::of_files([before, after], None, self.options.on_fault)?;
            return Ok(Summary::new(functions, [(stage, values::scope())], None));
        }
        let of_llvm = stage
            .of_llvm()
            .ok_or_else(|| Diagnostic::bad_input(format!("`{}` needs LLVM IR", stage.name())).finish())?;
        let pair = Files { stage: of_llvm, before, after, cpu: self.options.target, passes: None };
        let functions = pair.check_and_tell(self.extras, self.options.on_fault)?;
        let all_hold = functions.iter().all(|function| function.status == Status::Holds);
        if stage == Stage::Allocation && all_hold && before.text == after.text {
            let why = "the two files are the same, so no allocation lies between them";
            return Err(Diagnostic::new(Status::Undecided, "not-a-pair", why).finish());
        }
        let mut scope = llvm::scope(pair.stage);
        scope.leaves_open.push("the passes before the first file and after the second");
        Ok(Summary::new(functions, [(stage, scope)], None))
    }
}

impl Summary {
    fn leave_out(&mut self, is_known: impl Fn(&Checked) -> bool) {
        self.known = self.functions.extract_if(.., |it| is_known(it)).collect();
        for stage in &mut self.stages {
            let count =
                |status| self.known.iter().filter(|it| stage.stage.has(it) && it.status == status).count();
            (stage.faults, stage.undecided) =
                (stage.faults - count(Status::Fault), stage.undecided - count(Status::Undecided));
        }
    }

    fn new(
        functions: Vec<Checked>,
        scopes: impl IntoIterator<Item = (Stage, Scope)>,
        passes: Option<&Passes>,
    ) -> Summary {
        let summarize = |(stage, scope): (Stage, Scope)| {
            let count = |status| functions.iter().filter(|it| stage.has(it) && it.status == status).count();
            StageSummary {
                stage,
                proved: if stage == Stage::Execution { 0 } else { count(Status::Holds) },
                tested: if stage == Stage::Execution { count(Status::Holds) } else { 0 },
                coverage: None,
                bounded: None,
                faults: count(Status::Fault),
                undecided: count(Status::Undecided),
                proves: scope.proves,
                not_checked: scope.leaves_open,
                passes: names(
                    passes.zip(stage.of_llvm()).into_iter().flat_map(|(passes, stage)| passes.of(stage)),
                ),
            }
        };
        Summary {
            stages: scopes.into_iter().map(summarize).collect(),
            check_seconds: functions.iter().map(|function| function.check_seconds).sum(),
            functions,
            known: Vec::new(),
            machine: None,
            unmodelled: None,
            unchecked_passes: Vec::new(),
            passes_before_allocation: Vec::new(),
            mir: Vec::new(),
        }
    }
}

fn names<'a>(passes: impl IntoIterator<Item = &'a Pass>) -> Vec<String> {
    passes.into_iter().map(|pass| pass.name.clone()).collect()
}
