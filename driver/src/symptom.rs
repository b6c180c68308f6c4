//! What is wrong with the build of some LLVM IR, in a form that a reducer can look for again.

use serde::{Deserialize, Serialize};
use wavecheck_amd::banks::Caps;
use wavecheck_amd::object::CodeObject;
use wavecheck_amd::target::Target;
use wavecheck_interop::lit;
use wavecheck_interop::llc::{self, Llc};
use wavecheck_interop::tool::Tool;

use crate::check::{self, Input, Stage};
use crate::compare;
use crate::report::{Diagnostic, Report, Status, printable};
use crate::target::{Build, Gpus};
use crate::{kernel, llvm};

/// What reports call the IR.
const CANDIDATE: &str = "candidate";

/// A way of finding a fault, with no GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Test {
    /// What `check` does.
    Check(Stage),
    /// llc's build stores something else than its build at `-O0`.
    AgainstUnoptimised,
    /// What `verify` does.
    Verify,
}

/// How the IR is built and run.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Setting {
    pub llc: Llc,
    /// Needed only if the IR names none.
    pub cpu: Option<String>,
    pub max_vgprs: Option<u16>,
    pub max_sgprs: Option<u16>,
    pub seed: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Symptom {
    pub test: Test,
    /// The kind of fault, such as `stale-lanes`.
    pub code: String,
    /// How undefined the original was. A candidate may be no more so.
    undefined: usize,
    /// How many null pointers it had. IR may use one for global memory, but no GPU has memory there.
    nulls: usize,
}

impl Symptom {
    /// The first fault that any test finds. If none does, the first reason for which one could not tell.
    pub fn of(ir: &[u8], setting: &Setting) -> Result<Option<Symptom>, Report> {
        let mut obstacle = None;
        for test in Stage::ALL.map(Test::Check).into_iter().chain([Test::AgainstUnoptimised, Test::Verify]) {
            match test.run(ir, setting, Blame::Spared) {
                Err(Report { status: Status::Fault, code, .. }) => {
                    return Ok(Some(Symptom { test, code, undefined: undefinedness(ir)?, nulls: nulls(ir) }));
                }
                other => obstacle = obstacle.or(other.err()),
            }
        }
        obstacle.map_or(Ok(None), Err)
    }

    pub fn is_in(&self, ir: &[u8], setting: &Setting) -> bool {
        if self.test == Test::Check(Stage::Execution) && nulls(ir) > self.nulls {
            return false;
        }
        let fails = self
            .test
            .run(ir, setting, Blame::Spared)
            .is_err_and(|it| it.status == Status::Fault && it.code == self.code);
        // A proved stage has to be right whatever the program means, and `execution` takes only defined runs.
        fails
            && (matches!(self.test, Test::Check(_)) || undefinedness(ir).is_ok_and(|it| it <= self.undefined))
    }

    /// Whether the fault may go away with the register pressure.
    pub fn needs_pressure(&self) -> bool {
        !matches!(self.test, Test::Check(Stage::Hazards | Stage::Execution))
    }

    /// `ir` as a test for lit, with a RUN line and the report as a comment. None if llc is not what is at fault.
    pub fn lit_test(&self, ir: &str, setting: &Setting) -> Option<String> {
        let report = (self.test != Test::Verify)
            .then(|| self.test.run(ir.as_bytes(), setting, Blame::Sought).err())??;
        let build =
            Build::of(CANDIDATE, ir.as_bytes(), &setting.llc, setting.cpu.as_deref(), Gpus::EachItsOwn)
                .ok()?;
        lit_test(ir, &build.llc, &report)
    }
}

/// `ir` under the RUN line of `llc`, with `report` as a comment. None if a line cannot hold the flags.
pub fn lit_test(ir: &str, llc: &Llc, report: &Report) -> Option<String> {
    let remarks = report.places.iter().take(1).map(|it| &it.remark);
    let lines = [&report.message].into_iter().chain(remarks).chain(&report.notes);
    let comment =
        String::from_iter(lines.flat_map(|it| it.lines()).map(|it| format!("; {}\n", printable(it))));
    Some(format!("{}\n\n{comment}\n{ir}", lit::run_line(&llc.command_flags())?))
}

/// Whether the pass at fault in the final code is looked for, which takes a dozen runs of llc.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Blame {
    Sought,
    Spared,
}

impl Test {
    fn run(
        self,
        ir: &[u8],
        Setting { llc, cpu, max_vgprs, max_sgprs, seed }: &Setting,
        blame: Blame,
    ) -> Result<(), Report> {
        let setup = || {
            let build = Build::of(CANDIDATE, ir, llc, cpu.as_deref(), Gpus::One);
            build.and_then(|build| Ok((build.target()?, build.llc))).map_err(Diagnostic::finish)
        };
        let reports: Vec<Option<Report>> = match self {
            Test::Check(stage) => {
                let options = check::Options {
                    target: cpu.as_deref(),
                    stages: &[stage],
                    seed: *seed,
                    spares_blame: blame == Blame::Spared,
                    ..Default::default()
                };
                let checked =
                    check::check(Input::Ir { name: CANDIDATE, stem: CANDIDATE, ir, llc }, &options)?;
                checked.details.functions.into_iter().map(|it| it.report).collect()
            }
            Test::AgainstUnoptimised => {
                let ((target, llc), names) = (setup()?, ["the build at -O0", "the build with these flags"]);
                let builds = build(&llc.unoptimised(), target, ir)
                    .and_then(|plain| Ok([plain, build(&llc, target, ir)?]));
                let compared = builds.and_then(|[plain, asked]| {
                    compare::kernels(
                        &plain,
                        &asked,
                        &compare::Options { names, seed: *seed, ..Default::default() },
                    )
                });
                compared.map_err(Diagnostic::finish)?.into_iter().map(|it| it.report).collect()
            }
            Test::Verify => {
                let caps = Caps { vgprs: *max_vgprs, sgprs: *max_sgprs };
                let (target, llc) = setup()?;
                let options =
                    llvm::Options { llc, target: Some(target), caps, seed: *seed, ..Default::default() };
                return llvm::verify(CANDIDATE, ir, &options).map(drop);
            }
        };
        reports.into_iter().flatten().rev().max_by_key(|report| report.status).map_or(Ok(()), Err)
    }
}

fn build(llc: &Llc, target: Target, ir: &[u8]) -> Result<CodeObject, Diagnostic> {
    kernel::read("llc's build", &llc::link(llc.build(target, ir)?)?)
}

fn nulls(ir: &[u8]) -> usize {
    String::from_utf8_lossy(ir).matches(" null").count()
}

/// Counts what LLVM itself can show to be undefined. The model adds what only a run shows: a reference
/// build that faults, or that stores undefined bits, is compared with nothing.
fn undefinedness(ir: &[u8]) -> Result<usize, Report> {
    let opt = Tool::llvm("opt")
        .args(["-S", "-passes=function(lint,sroa,instcombine<no-verify-fixpoint>,simplifycfg)"]);
    let output = opt.run(ir).map_err(|error| Diagnostic::from(error).finish())?;
    let text = String::from_utf8_lossy(&output.stdout);
    // A vector is built up from poison.
    let lines =
        text.lines().filter(|line| !line.contains("insertelement") && !line.contains("shufflevector"));
    let words = lines.flat_map(|line| line.split(|c: char| c.is_whitespace() || ",()<>[]".contains(c)));
    Ok(words.filter(|word| matches!(*word, "poison" | "undef" | "unreachable")).count()
        + output.stderr.matches("Undefined ").count())
}
