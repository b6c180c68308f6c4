//! The stage `values` of a RADV log: ACO's exec masks, and the moves that its copies become.

use std::collections::BTreeSet;
use std::time::Instant;

use rayon::prelude::*;
use wavecheck_amd::aco::{EXEC, FIRST_VGPR, FinalCode, Inst, M0, Program, Role, SCC, Stage, VCC};
use wavecheck_amd::target::Target;
use wavecheck_check::aco::masks::{self, Kind, Selectors};
use wavecheck_check::aco::{Failure, Undecided, copies};
use wavecheck_core::source::{ParseError, Span};
use wavecheck_interop::aco::{self, Listing, Misread, Shader};

use super::aco::{cut_short, shader_name};
use super::values::NAME;
use super::{Checked, Scope};
use crate::report::{Diagnostic, OnFault, Report, Source, Status};

const PROVES: &str = "each block runs in the lanes that its edges call for, and copies move the right bytes";
const LEAVES_OPEN: [&str; 2] =
    ["what other instructions compute, and where the final branches go", "that loops end"];

/// What a log may lack, or a shader may have, that narrows the proof.
const NO_SELECTION: &str = "that exec is narrowed by the selected conditions, and whether a lane is discarded or demoted, for which add `preoptir` to RADV_DEBUG";
const RENAMED: &str = "that exec is narrowed by the selected conditions where spilling has renamed them, or the optimizer, which `novn,noopt` in ACO_DEBUG turns off";
const NO_NIR: &str = "that waves start with all lanes where ACO relies on it, since the log has no NIR";
const MOVED_LINEAR: &str = "the moves of linear VGPRs";
/// These leave out one of the two checks.
const NO_CODE: &str =
    "the copies of a shader that has no whole disassembly in the log, though its exec masks are";
const NO_GPU: &str = "the copies of a shader whose code the model cannot read, though its exec masks are";

/// The passes between two of RADV's dumps that can change exec masks or copies.
const INSERTION: &str = "insert_exec_mask";
const SPILLING: [&str; 2] = [INSERTION, "spill"];
const AFTER_SELECTION: [&str; 5] = ["lower_phis", "value_numbering", "optimize", INSERTION, SPILLING[1]];
const ALLOCATION: [&str; 2] = ["schedule_program", "register_allocation"];
const LOWERING: &str = "lower_to_hw_instr";
const AFTER_ALLOCATION: [&str; 4] = ["optimize_postRA", "ssa_elimination", LOWERING, "emit_program"];

pub struct Options<'a> {
    /// Otherwise a check that the log lacks the input of is only named as left out.
    pub is_asked_for: bool,
    /// The GPU that `--target` names.
    pub cpu: Option<&'a str>,
    /// The verdicts of the stage `allocation`, in the order of the shaders.
    pub allocations: &'a [Checked],
    pub on_fault: OnFault<'a>,
}

struct Finding {
    diagnostic: Box<Diagnostic>,
    pass: Option<&'static str>,
    passes: &'static [&'static str],
}

impl From<Diagnostic> for Finding {
    fn from(diagnostic: Diagnostic) -> Finding {
        Finding { diagnostic: diagnostic.into(), pass: None, passes: &[] }
    }
}

/// A shader whose copies cannot be checked has a verdict only if its masks are wrong, or the stage was asked for.
pub fn check(log: Source, options: &Options) -> Result<(Vec<Checked>, Scope), Report> {
    let shaders = aco::read_log(log.text).map_err(|error| Diagnostic::from(error).finish_in(log))?;
    let lines = log.lines();
    let each = |(index, shader): (usize, &Result<Shader, ParseError>)| {
        let (name, started, mut gaps) = (shader_name(index), Instant::now(), Vec::new());
        let is_allocated = options.allocations.get(index).is_none_or(|it| it.status != Status::Fault);
        let finding = match shader {
            Ok(shader) => check_shader(shader, is_allocated, options, &mut gaps).err(),
            Err(cut) => Some(cut_short(cut).into()),
        };
        let lack = gaps.iter().find(|it| [NO_CODE, NO_GPU].contains(it));
        let finding = finding.or_else(|| Some(unsupported(format!("not checked: {}", lack?)).into()));
        let is_fault = finding.as_ref().is_some_and(|it| it.diagnostic.status() == Status::Fault);
        // What is cut short or wrongly allocated has its report in the other stage.
        if !options.is_asked_for && !is_fault && (lack.is_some() || shader.is_err() || !is_allocated) {
            return (None, gaps);
        }
        let (pass, passes) = finding.as_ref().map_or((None, &[][..]), |it| (it.pass, it.passes));
        let report = finding.map(|it| it.diagnostic.note(format!("in {name}")).finish_among(&lines));
        report.iter().for_each(|report| options.on_fault.tell(report));
        let instructions = shader.as_ref().map_or(0, |it| it.after.instructions());
        let checked = Checked {
            pass: pass.map(str::to_owned),
            passes: passes.iter().map(|&it| it.to_owned()).collect(),
            ..Checked::new(&name, NAME, instructions, started.elapsed(), report)
        };
        (Some(checked), gaps)
    };
    let (checked, gaps): (Vec<_>, Vec<_>) = shaders.par_iter().enumerate().map(each).unzip();
    let leaves_open =
        BTreeSet::from_iter(gaps.into_iter().flatten()).into_iter().chain(LEAVES_OPEN).collect();
    Ok((checked.into_iter().flatten().collect(), Scope { proves: PROVES, leaves_open }))
}

fn check_shader(
    shader: &Shader,
    is_allocated: bool,
    options: &Options,
    gaps: &mut Vec<&str>,
) -> Result<(), Finding> {
    let (selected, allocated) = (shader.selected().map(|it| it.program()), shader.after.program());
    let mut masks = |program: &Program, passes| check_masks(shader, program, selected.as_ref(), passes, gaps);
    match shader.before.as_ref().map(|it| it.program()) {
        Some(spilled) => {
            let has_spills = spilled.insts().any(|it| it.role == Role::Spill);
            masks(&spilled, if has_spills { &SPILLING } else { &[INSERTION] })?;
            masks(&allocated, &ALLOCATION)?;
        }
        None => masks(&allocated, &[INSERTION, SPILLING[1], ALLOCATION[0], ALLOCATION[1]])?,
    }
    if !is_allocated {
        return Err(unsupported("the copies cannot be checked, since the allocation is wrong").into());
    }
    let code = match shader.listing().map(|it| decode(&it, &allocated, options.cpu)) {
        Some(Ok(code)) => code,
        Some(Err(Some(line))) => {
            let why = "the words of this line are not the instruction that its text shows";
            return Err(unsupported(why).at(line, "").into());
        }
        lacking => {
            gaps.push(if lacking.is_none() { NO_CODE } else { NO_GPU });
            return Ok(());
        }
    };
    gaps.extend(copies::moves_linear_vgprs(&allocated).then_some(MOVED_LINEAR));
    let Err(failure) = copies::check(&allocated, &code) else { return Ok(()) };
    // Only one pass makes moves, but others remove writes of exec.
    let is_of_move = match failure {
        Failure::Fault(copies::Fault::Missing { offset, .. }) => !(EXEC..EXEC + 2).contains(&(offset / 4)),
        Failure::Fault(fault) => matches!(fault, copies::Fault::OverSpills { .. }),
        Failure::Undecided(_) => false,
    };
    let Finding { diagnostic, pass, passes } =
        blamed(failure, |fault| of_copies(fault, &allocated), &AFTER_ALLOCATION);
    Err(match is_of_move {
        true => Finding {
            diagnostic: diagnostic.note(format!("of these, `{LOWERING}` makes the moves")).into(),
            pass: Some(LOWERING),
            passes,
        },
        false => Finding { diagnostic, pass, passes },
    })
}

/// `passes` are those that have run since the masks were last seen to be right.
fn check_masks(
    shader: &Shader,
    program: &Program,
    selected: Option<&Program>,
    passes: &'static [&'static str],
    gaps: &mut Vec<&str>,
) -> Result<(), Finding> {
    let selectors = Selectors::new(program, selected);
    gaps.extend(selectors.has_unconfirmed.then_some(if selected.is_some() { RENAMED } else { NO_SELECTION }));
    // ACO relies on a full exec if a workgroup is a whole number of waves, which only the shader's NIR shows.
    let size = shader.workgroup_size();
    let is_full =
        program.stage == Stage::Compute && size.is_none_or(|it| it % program.wave().lanes() as u32 == 0);
    let Err(failure) = masks::check(program, &selectors, is_full) else {
        let is_assumed = is_full && size.is_none() && masks::check(program, &selectors, false).is_err();
        gaps.extend(is_assumed.then_some(NO_NIR));
        return Ok(());
    };
    // The masks may be right for another condition, which an earlier pass could have put in.
    let is_of_condition =
        passes[0] == INSERTION && masks::check(program, &Selectors::new(program, None), is_full).is_ok();
    Err(blamed(failure, of_masks, if is_of_condition { &AFTER_SELECTION } else { passes }))
}

/// The code as the GPU reads it that was named, or else as the first that reads all of it as the log does.
/// The error has the line that stops the likeliest GPU, unless the code may be for one that the model lacks.
fn decode(listing: &Listing, program: &Program, cpu: Option<&str>) -> Result<FinalCode, Option<Span>> {
    let gpus = Target::all().filter(|gpu| cpu.is_none_or(|cpu| cpu == gpu.name()));
    let mut furthest = None::<Misread>;
    for gpu in gpus.filter(|gpu| gpu.wave_sizes().contains(&program.wave())) {
        match listing.decode(gpu, program.wave()) {
            Ok(code) => return Ok(code),
            Err(it) => furthest = furthest.into_iter().chain([it]).max_by_key(|it| it.line.start),
        }
    }
    Err(furthest.filter(|it| it.is_other_move || cpu.is_some()).map(|it| it.line))
}

fn unsupported(why: impl ToString) -> Diagnostic {
    Diagnostic::new(Status::Undecided, "unsupported", why)
}

fn blamed<F>(
    failure: Failure<F>,
    describe: impl Fn(F) -> Diagnostic,
    passes: &'static [&'static str],
) -> Finding {
    let fault = match failure {
        Failure::Fault(fault) => describe(fault),
        Failure::Undecided(Undecided { why, at }) => {
            return at.into_iter().fold(unsupported(why), |it, at| it.at(at, "")).into();
        }
    };
    let all = Vec::from_iter(passes.iter().map(|it| format!("`{it}`"))).join(", ");
    let (pass, note) = match passes {
        [pass] => (Some(*pass), format!("the pass at fault is {all}")),
        _ => (None, format!("the pass at fault is one of {all}")),
    };
    Finding { diagnostic: fault.note(note).into(), pass, passes }
}

fn of_masks(masks::Fault { kind, block, at, exec_written }: masks::Fault) -> Diagnostic {
    let (message, remark) = match kind {
        Kind::ExtraLane => {
            (format!("BB{block} runs in a lane that is not in it"), "an extra lane is active here")
        }
        Kind::MissingLane => {
            (format!("BB{block} does not run in a lane that is in it"), "the lane is inactive here")
        }
        Kind::ActiveHelper => {
            (format!("BB{block} has a side effect in a helper lane"), "this needs exact mode")
        }
        Kind::MissingHelper => (
            format!("a derivative in BB{block} needs a helper lane that has been inactive"),
            "this and what comes before it need whole-quad mode",
        ),
        Kind::WrongQuads => (format!("BB{block} makes whole quads of other lanes than the live ones"), ""),
        Kind::Skipped(skipped) => {
            (format!("the wave skips BB{skipped}, though a lane is to run it"), "it goes on here")
        }
        Kind::EarlyExit => (format!("the wave ends in BB{block}, though a lane is alive"), ""),
    };
    let fault = Diagnostic::new(Status::Fault, "wrong-exec", message).at(at, remark);
    exec_written.into_iter().fold(fault, |it, at| it.at(at, "the last write of exec above it"))
}

fn of_copies(fault: copies::Fault, program: &Program) -> Diagnostic {
    let new = |message: &str| Diagnostic::new(Status::Fault, "wrong-copy", message);
    let with = |it: Diagnostic, (at, remark): (Option<Span>, &str)| {
        at.into_iter().fold(it, |it, at| it.at(at, remark))
    };
    match fault {
        copies::Fault::Missing { value, offset, wanted_by, read_at, written_at } => {
            let name = if value == 0 { "the block's mask".to_owned() } else { format!("%{value}") };
            let defines = |it: &&Inst| it.results.iter().any(|it| value > 0 && it.number == value);
            let copy = program.insts().find(defines).filter(|it| matches!(it.role, Role::Copy(_)));
            let places = [
                (written_at, "it was last written here"),
                (read_at, "it is read here"),
                (Some(wanted_by), if read_at.is_some() { "for this instruction" } else { "this needs it" }),
                (copy.map(|it| it.span), "this copy was to bring it"),
            ];
            places.into_iter().fold(new(&format!("{} does not hold {name}", place(offset))), with)
        }
        copies::Fault::WrongLanes { at, exec_written_at } => {
            let places = [(Some(at), ""), (exec_written_at, "exec was last written here")];
            places.into_iter().fold(new("this move runs in other lanes than its copy"), with)
        }
        copies::Fault::OverSpills { at } => {
            new("this move overwrites a VGPR that holds spilled SGPRs").at(at, "")
        }
    }
}

fn place(offset: u16) -> String {
    let named = [
        (VCC, "vcc_lo"),
        (VCC + 1, "vcc_hi"),
        (M0, "m0"),
        (EXEC, "exec"),
        (EXEC + 1, "exec_hi"),
        (SCC, "scc"),
    ];
    let register = match (offset / 4, named.iter().find(|it| it.0 == offset / 4)) {
        (_, Some((_, name))) => (*name).to_owned(),
        (number @ FIRST_VGPR.., _) => format!("v{}", number - FIRST_VGPR),
        (number, _) => format!("s{number}"),
    };
    if offset.is_multiple_of(4) { register } else { format!("byte {} of {register}", offset % 4) }
}
