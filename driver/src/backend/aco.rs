//! Tries programs on ACO: its allocation goes to the checker, and its code is searched for hazards and run.

use wavecheck_amd::descriptor::{Descriptor, Setting};
use wavecheck_amd::object::{Argument, ArgumentKind, CodeObject, Kernel};
use wavecheck_amd::target::Target;
use wavecheck_check::hazards::{self, Findings, Hazard};
use wavecheck_core::program::Space;
use wavecheck_interop::glsl;
use wavecheck_interop::radv::{self, BuildError, Radv};
use wavecheck_interop::tool::ToolError;

use crate::backend::{Case, Effort, Judgement, Oracle, refusal, run, without_hazard, without_panic};
use crate::foreign::{self, Extras};
use crate::report::{OnFault, Source, Status};

/// All that a wave can have: RADV does not log how many it asks for.
const REGISTERS: [u16; 3] = [102, 256, 0];
const ADDRESS_BYTES: u32 = 8;

/// The GLSL of cases for one target and wave size.
fn source(target: Target, cases: &[&Case]) -> String {
    glsl::shader(target, cases[0].options.wave, &Vec::from_iter(cases.iter().map(|it| &it.program)))
}

/// One outcome for each of some cases that share their target and wave size.
pub(crate) fn judge(radv: &Radv, target: Target, cases: &[&Case]) -> Result<Vec<Judgement>, ToolError> {
    let Some(wave) = cases.first().map(|it| it.options.wave) else { return Ok(Vec::new()) };
    let around = |at: usize, own: Judgement| {
        Ok([judge(radv, target, &cases[..at])?, vec![own], judge(radv, target, &cases[at + 1..])?].concat())
    };
    if let Some((at, why)) =
        cases.iter().enumerate().find_map(|(at, it)| Some((at, glsl::obstacle(&it.program, wave)?)))
    {
        return around(at, Judgement::Undecided(why.to_owned()));
    }
    match radv.build(target, wave, &source(target, cases), cases.len()) {
        Ok(logs) => {
            let log = |at: usize| logs.get(at).map_or("", String::as_str);
            Ok(cases
                .iter()
                .enumerate()
                .map(|(at, case)| without_panic(|| judge_log(target, case, log(at))))
                .collect())
        }
        Err(BuildError::Driver(at, error)) => around(at.min(cases.len() - 1), refusal(&error)),
        Err(BuildError::Setup(error @ ToolError::TimedOut { .. })) if cases.len() == 1 => {
            Ok(vec![refusal(&error)])
        }
        Err(BuildError::Setup(ToolError::TimedOut { .. })) => {
            Ok(cases.chunks(1).map(|one| judge(radv, target, one)).collect::<Result<Vec<_>, _>>()?.concat())
        }
        Err(BuildError::Setup(error)) => Err(error),
    }
}

fn judge_log(target: Target, case: &Case, log: &str) -> Result<(), Judgement> {
    let undecided = |why: &str| Judgement::Undecided(why.to_owned());
    let code = radv::machine_code(log)
        .ok_or_else(|| undecided("RADV's log has no machine code that can be read"))?;
    let kernel = kernel(target, case);
    let allocation = check_allocation(target, log);
    let waits = without_hazard(hazards_of(target, kernel.descriptor, &code));
    let ran = if log.contains("storage:vgpr_spill") || log.contains("storage:scratch") {
        Err(undecided("the shader uses scratch memory, which RADV sets up from its own tables"))
    } else if !radv::has_constant_in_sgprs(log) && log.contains("load_push_constant") {
        Err(undecided("this RADV passes push constants in a way that is not known"))
    } else {
        run(case, &CodeObject::of_code(target, code, kernel), 0, Effort::Thorough)
    };
    let failures = [allocation, ran, waits].into_iter().filter_map(Result::err);
    failures.min_by_key(|it| it.kind().is_none()).map_or(Ok(()), Err)
}

/// ACO waits for a VGPR along the edges that lanes take, and the search follows those of the wave: round both sides
/// of a branch, or from the lanes that leave a loop to those that stay. So such waits are left to the runs.
fn hazards_of(target: Target, descriptor: Descriptor, code: &[u8]) -> Findings {
    let mut findings = hazards::amd::check_kernel(target, descriptor, code);
    let may_be_of_no_lane = |it: &&mut Hazard| {
        it.code == "missing-wait" && it.register.starts_with('v') && !it.register.starts_with("vcc")
    };
    for hazard in findings.hazards.iter_mut().filter(may_be_of_no_lane) {
        hazard.doubt = Some("a wait is missing only on a path that no run takes, and perhaps no lane");
    }
    findings
}

fn check_allocation(target: Target, log: &str) -> Result<(), Judgement> {
    let source = Source { name: "RADV's log", text: log };
    let checked = foreign::aco::check(source, Some(target.name()), Extras::default(), OnFault::default());
    match checked.map_or_else(Some, |all| all.into_iter().find_map(|it| it.report)) {
        None => Ok(()),
        Some(report) if report.status == Status::Fault => {
            Err(Judgement::fault(Oracle::Checker, &report.code, report.message))
        }
        Some(report) => Err(Judgement::Undecided(report.message)),
    }
}

/// One whose waves start as RADV's do. The shader's push constant is the address of the arguments, and the queue's
/// address stands in for that of the driver's tables.
fn kernel(target: Target, Case { program, options, .. }: &Case) -> Kernel {
    let buffers = || program.buffers.values();
    let shared: usize =
        buffers().filter(|it| it.space == Space::Shared).map(|it| it.bytes(options.wave)).sum();
    let descriptor = Descriptor::new(target, options.wave, REGISTERS, shared as u32, 0)
        .with(Setting::QUEUE_POINTER, 1)
        .with(Setting::IEEE_MODE, 0);
    let argument = |(index, _)| Argument {
        offset: index * ADDRESS_BYTES,
        size: ADDRESS_BYTES,
        kind: ArgumentKind::Buffer,
        type_name: None,
    };
    let arguments = (0..).zip(buffers().filter(|it| it.space.is_global())).map(argument).collect();
    Kernel { arguments, ..Kernel::bare(descriptor) }
}
