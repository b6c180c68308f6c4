//! The compilers that programs are tried on, and what can be wrong with each.

pub mod aco;
pub mod case;
pub mod llc;
pub mod ocloc;
pub mod pipeline;
pub mod stages;

use std::cell::RefCell;
use std::fmt;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use wavecheck_check::Verdict;
use wavecheck_check::execute::{Runs, execute};
use wavecheck_check::hazards::{Findings, Hazard};
use wavecheck_core::lanes::WaveSize;
use wavecheck_core::problem::{Allocation, Problem};
use wavecheck_impl::alloc::AllocError;
use wavecheck_impl::engine::Kernels;
use wavecheck_impl::target::{Options, Target};
use wavecheck_interop::llc::Llc;
use wavecheck_interop::radv::Radv;
use wavecheck_interop::tool::ToolError;
use wavecheck_launch::Cause;

pub use case::{Case, Dialect};
use pipeline::{PALETTES, RunFailure, Runner};
use stages::Selected;

#[derive(Clone, Debug)]
pub enum Backend {
    Own,
    Llc(Llc),
    Ocloc,
    Aco(Radv),
}

/// What noticed a fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Oracle {
    /// The compiler crashed, or refused valid input.
    Compiler,
    Checker,
    ProblemExecutor,
    /// The search for missing waits.
    Hazards,
    /// The model met something that no kernel may do.
    Model,
    /// The code stores something else than the program does.
    Interpreter,
}

impl Oracle {
    /// Whether it needs the machine code to be run.
    pub fn runs_code(self) -> bool {
        matches!(self, Oracle::Model | Oracle::Interpreter)
    }
}

impl fmt::Display for Oracle {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(
            ["compiler", "checker", "executor", "hazard check", "model", "interpreter"][*self as usize],
        )
    }
}

/// Two faults of one kind count as the same while a case is reduced.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Kind {
    pub oracle: Oracle,
    /// Such as `stale-lanes`, or the place of a panic.
    pub code: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    pub kind: Kind,
    pub message: String,
}

/// What the oracles make of one case.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Judgement {
    Holds,
    Fault(Fault),
    /// With the reason.
    Undecided(String),
}

impl Judgement {
    pub fn fault(oracle: Oracle, code: &str, message: impl ToString) -> Judgement {
        Judgement::Fault(Fault { kind: Kind { oracle, code: code.to_owned() }, message: message.to_string() })
    }

    pub fn kind(&self) -> Option<&Kind> {
        if let Judgement::Fault(fault) = self { Some(&fault.kind) } else { None }
    }
}

/// How much is spent on one case.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effort {
    /// The checker, and a run on one kind of input.
    Quick,
    /// All that `verify` does.
    Thorough,
    /// The same, but no more than it takes to see a fault that this oracle notices.
    For(Oracle),
}

impl Effort {
    fn executes(self) -> bool {
        self != Effort::Quick && !matches!(self, Effort::For(oracle) if oracle < Oracle::ProblemExecutor)
    }
}

impl Backend {
    pub fn dialect(&self) -> Dialect {
        match self {
            Backend::Own => Dialect::Whole,
            Backend::Llc(_) | Backend::Ocloc => Dialect::Llvm,
            Backend::Aco(_) => Dialect::Vulkan,
        }
    }

    pub fn has(&self, target: Target) -> bool {
        match (self, target) {
            (Backend::Aco(_), Target::Amd(target)) => Radv::has(target),
            (Backend::Llc(_) | Backend::Aco(_), Target::Xe(_)) | (Backend::Ocloc, Target::Amd(_)) => false,
            _ => true,
        }
    }

    /// The wave sizes of `target` that it builds for. llc's flags may leave only one, or none.
    pub fn wave_sizes(&self, target: Target) -> Vec<WaveSize> {
        let mut sizes = target.wave_sizes().to_vec();
        if let Backend::Llc(llc) = self {
            let flags = llc.read_flags();
            let is_for_target = flags.cpu.as_ref().is_none_or(|cpu| cpu == target.name());
            sizes.retain(|&size| is_for_target && flags.waves().all(|asked| asked == size));
        }
        sizes
    }

    /// One for each instruction table of one vendor, of those that it builds for. An older llc lacks some.
    pub fn default_targets(&self) -> Vec<Target> {
        let all: Vec<Target> = match self {
            Backend::Ocloc => wavecheck_xe::target::Target::ALL.map(Target::Xe).into(),
            _ => wavecheck_amd::target::Target::of_each_family().map(Target::Amd).collect(),
        };
        let mut targets = Vec::from_iter(
            all.into_iter().filter(|&target| self.has(target) && !self.wave_sizes(target).is_empty()),
        );
        // An llc that cannot say has some fault, which the campaign will find.
        if let Backend::Llc(llc) = self
            && let Ok(gpus) = llc.gpus()
            && targets.iter().any(|target| gpus.iter().any(|gpu| gpu == target.name()))
        {
            targets.retain(|target| gpus.iter().any(|gpu| gpu == target.name()));
        }
        targets
    }

    /// What programs and oracles leave out for this compiler.
    pub fn omits(&self) -> Option<&'static str> {
        match self {
            Backend::Own => None,
            Backend::Llc(_) => Some(
                "initial exec masks, helper lanes, reductions and scans, and waits on paths that no run takes",
            ),
            Backend::Aco(_) => {
                Some("initial exec masks, helper lanes, reductions and scans, `fma`, and register caps")
            }
            Backend::Ocloc => Some(
                "initial exec masks, helper lanes, reductions and scans, and registers and waits on paths that no run takes",
            ),
        }
    }

    pub fn takes_caps(&self) -> bool {
        matches!(self, Backend::Own | Backend::Llc(_))
    }

    /// How many cases are best judged at once.
    pub fn batch(&self) -> usize {
        if let Backend::Own = self { 1 } else { 64 }
    }

    /// One outcome for each case. An error means that the compiler could not be run at all.
    pub fn judge(&self, cases: &[Case], effort: Effort) -> Result<Vec<Judgement>, ToolError> {
        if let Backend::Own = self {
            return Ok(cases.iter().map(|case| without_panic(|| own(case, effort))).collect());
        }
        let mut outcomes = vec![Judgement::Holds; cases.len()];
        let mut order: Vec<usize> = (0..cases.len()).collect();
        let machine = |&at: &usize| (cases[at].options.target.name(), cases[at].options.wave);
        order.sort_by_key(machine);
        for module in order.chunk_by(|a, b| machine(a) == machine(b)) {
            let alike: Vec<&Case> = module.iter().map(|&at| &cases[at]).collect();
            let Options { target, wave, .. } = alike[0].options;
            let judged = match (self, target) {
                _ if !self.wave_sizes(target).contains(&wave) => {
                    let why =
                        format!("with its flags this compiler builds no waves of {wave} lanes for {target}");
                    vec![Judgement::Undecided(why); alike.len()]
                }
                (Backend::Llc(llc), Target::Amd(target)) => llc::judge(llc, target, &alike, effort)?,
                (Backend::Aco(radv), Target::Amd(target)) => aco::judge(radv, target, &alike)?,
                (Backend::Ocloc, Target::Xe(target)) => ocloc::judge(target, &alike)?,
                (_, target) => {
                    vec![Judgement::Undecided(format!("this compiler has no {target}")); alike.len()]
                }
            };
            module.iter().zip(judged).for_each(|(&at, outcome)| outcomes[at] = outcome);
        }
        Ok(outcomes)
    }

    pub fn judge_one(&self, case: &Case) -> Result<Judgement, ToolError> {
        Ok(self.judge(std::slice::from_ref(case), Effort::Thorough)?.remove(0))
    }
}

fn own(case: &Case, effort: Effort) -> Result<(), Judgement> {
    let selected = Selected::new(&case.program, case.options);
    if effort != Effort::Quick {
        selected
            .problem()
            .validate_for_allocation()
            .map_err(|error| Judgement::fault(Oracle::Compiler, "invalid-problem", error))?;
    }
    let allocation = selected.allocate().map_err(|error| match error {
        AllocError::DoesNotFit { .. } | AllocError::CannotSpill { .. } | AllocError::OverPressure { .. }
            if !case.has_enough_registers() =>
        {
            Judgement::Undecided(error.to_string())
        }
        _ => Judgement::fault(Oracle::Compiler, "not-allocated", error),
    })?;
    let emit = || {
        let code = selected.listing(&allocation).and_then(|it| it.with_waits()?.code(&case.program));
        code.map_err(|error| Judgement::fault(Oracle::Compiler, "not-encodable", error))
    };
    // Most candidates of a reduction run well, and then the slower oracles have nothing to add.
    if matches!(effort, Effort::For(oracle) if oracle.runs_code())
        && run(case, &*emit()?.loaded(), 0, effort).is_ok()
    {
        return Ok(());
    }
    judge_allocation(selected.problem(), &allocation, Some(case.seed).filter(|_| effort.executes()))?;
    if matches!(effort, Effort::For(Oracle::Checker | Oracle::ProblemExecutor)) {
        return Ok(());
    }
    let code = emit()?;
    without_hazard(code.hazards())?;
    if effort == Effort::For(Oracle::Hazards) { Ok(()) } else { run(case, &*code.loaded(), 0, effort) }
}

fn without_hazard(findings: Findings) -> Result<(), Judgement> {
    if let Some(it) = findings.hazards.iter().find(|it| it.doubt.is_none()) {
        let Hazard { first, second, rule, .. } = it;
        let message = format!(
            "`{}` at {:#x} comes too soon after `{}` at {:#x}, by the rule `{rule}`",
            second.text, second.offset, first.text, first.offset
        );
        return Err(Judgement::fault(Oracle::Hazards, it.code, message));
    }
    let doubt = findings.hazards.iter().find_map(|it| it.doubt).map(str::to_owned);
    doubt
        .or(findings.undecided.into_iter().next().map(|(_, why)| why))
        .map_or(Ok(()), |why| Err(Judgement::Undecided(why)))
}

/// The fault of an outside compiler that gives no code for a valid program.
pub(crate) fn refusal(error: &ToolError) -> Judgement {
    match error {
        ToolError::TimedOut { .. } => Judgement::fault(Oracle::Compiler, "hang", error),
        ToolError::Crashed { .. } => Judgement::fault(Oracle::Compiler, "crash", error),
        _ => Judgement::fault(Oracle::Compiler, "refused", error),
    }
}

/// Runs the checker, and the problem executor too if it is given a seed.
pub fn judge_allocation(
    problem: &Problem,
    allocation: &Allocation,
    seed: Option<u64>,
) -> Result<(), Judgement> {
    match wavecheck_check::check(problem, allocation) {
        Verdict::Holds => {}
        Verdict::Fault(fault) => {
            return Err(Judgement::fault(
                Oracle::Checker,
                fault.code(),
                "the allocation does not pass the checker",
            ));
        }
        Verdict::Undecided(why) => return Err(Judgement::Undecided(why.to_string())),
    }
    let executed =
        seed.map(|seed| execute(problem, allocation, Runs { seed, ..Runs::default() })).transpose();
    executed.map(drop).map_err(|failure| Judgement::fault(Oracle::ProblemExecutor, "wrong-input", failure))
}

/// Runs one kernel of what an outside compiler has built, if that could be read.
pub(crate) fn run_named(
    case: &Case,
    object: Result<&impl Kernels, &impl ToString>,
    name: &str,
) -> Result<(), Judgement> {
    let object = object.map_err(|error| Judgement::Undecided(error.to_string()))?;
    let kernel = object.names().iter().position(|&it| it == name);
    let kernel =
        kernel.ok_or_else(|| Judgement::fault(Oracle::Compiler, "no-kernel", "the kernel is missing"))?;
    run(case, object, kernel, Effort::Thorough)
}

fn run(case: &Case, object: &dyn Kernels, kernel: usize, effort: Effort) -> Result<(), Judgement> {
    let mut runner = Runner::new(&case.program, object, kernel);
    let ran = if effort != Effort::Quick {
        runner.run_all(case.seed)
    } else {
        runner.run(case.seed, PALETTES[case.seed as usize % PALETTES.len()])
    };
    ran.map(drop).map_err(|failure| match &failure {
        RunFailure::Different { .. } => Judgement::fault(Oracle::Interpreter, "wrong-result", failure),
        RunFailure::Stopped(stop) if stop.cause.is_fault() || matches!(*stop.cause, Cause::StepLimit(_)) => {
            Judgement::fault(Oracle::Model, stop.cause.code(), failure)
        }
        RunFailure::Stopped(stop) => Judgement::Undecided(stop.cause.to_string()),
        RunFailure::Endless(_) => Judgement::Undecided(failure.to_string()),
    })
}

/// Turns a panic into a fault. Panics elsewhere are reported as ever.
pub(crate) fn without_panic(judge: impl FnOnce() -> Result<(), Judgement>) -> Judgement {
    thread_local! {
        /// While a case is being judged, what its panic said, if it has had one.
        static CAUGHT: RefCell<Option<Option<Judgement>>> = const { RefCell::new(None) };
    }
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let outer = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            let place = panic.location().map(|at| {
                format!(
                    "{}-{}",
                    at.file().rsplit('/').next().unwrap_or_default().replace('.', "-"),
                    at.line()
                )
            });
            let caught =
                Judgement::fault(Oracle::Compiler, &format!("panic-{}", place.unwrap_or_default()), panic);
            if CAUGHT.with_borrow_mut(|slot| slot.as_mut().map(|slot| *slot = Some(caught))).is_none() {
                outer(panic);
            }
        }));
    });
    CAUGHT.set(Some(None));
    let (result, caught) = (panic::catch_unwind(AssertUnwindSafe(judge)), CAUGHT.take().flatten());
    match result {
        Ok(result) => result.err().unwrap_or(Judgement::Holds),
        Err(_) => {
            caught.unwrap_or_else(|| Judgement::fault(Oracle::Compiler, "panic", "the compiler panicked"))
        }
    }
}
