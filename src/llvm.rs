//! Verifies wavecheck's allocator on LLVM IR, beside LLVM's own build.

use serde::Serialize;
use wavecheck_amd::banks::Caps;
use wavecheck_amd::descriptor::Setting;
use wavecheck_amd::object::CodeObject;
use wavecheck_amd::target::Target;
use wavecheck_interop::llc::{self, Llc};
use wavecheck_interop::mir::Ir;
use wavecheck_interop::tool::ToolError;

use crate::compare::{Comparison, Terms, compare};
use crate::kernel;
use crate::mir::{self, Allocated};
use crate::page::Page;
use crate::report::{Draft, OnFault, Report, Source, Status};
use crate::statistics::Statistics;

const NAMES: [&str; 2] = ["LLVM's build", "wavecheck's build"];

#[derive(Clone, Default)]
pub struct Options<'a> {
    pub llc: Llc,
    /// Needed only if the IR names none.
    pub target: Option<Target>,
    pub caps: Caps,
    pub seed: u64,
    /// The bound on loops, if z3 is to give a second opinion.
    pub smt_rounds: Option<u32>,
    /// Gets each function.
    pub page: Option<&'a Page>,
    pub on_fault: OnFault<'a>,
}

/// A file whose every function passed the checker and the problem executor.
#[derive(Clone, Debug, Serialize)]
pub struct Verified {
    pub functions: Vec<Function>,
    /// The allocation does not hinge on these, so one that reached no verdict takes nothing from it.
    pub kernels: Vec<Comparison>,
    /// Why there are none, if LLVM's own build cannot be linked.
    pub not_run: Option<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Function {
    #[serde(flatten)]
    pub statistics: Statistics,
    /// The share of its instructions that the problem executor ran.
    pub executed: f64,
}

/// The same IR, built with LLVM's allocator and with wavecheck's.
pub struct Builds {
    pub functions: Vec<Function>,
    /// LLVM's and then wavecheck's, or else why LLVM's own cannot be linked.
    pub objects: Result<[CodeObject; 2], String>,
}

/// Allocates `ir`, checks and executes each function, lets llc finish, and runs the two builds.
pub fn verify(name: &str, ir: &[u8], options: &Options) -> Result<Verified, Report> {
    let Builds { functions, objects } = builds(name, ir, options)?;
    let [theirs, ours] = match objects {
        Ok(objects) => objects,
        Err(why) => return Ok(Verified { functions, kernels: Vec::new(), not_run: Some(why) }),
    };
    // Inline assembly can read a register that it does not declare, and so see into the allocation.
    let has_assembly = std::str::from_utf8(ir).is_ok_and(|text| text.contains(" asm "));
    let excuse = has_assembly.then_some("but its inline assembly may depend on the choice of registers");
    let tell = |report: &Report| options.on_fault.tell(&report.clone().in_file(name));
    let kernels =
        compare(&theirs, &ours, Terms { names: NAMES, seed: options.seed, excuse }, OnFault(Some(&tell)))
            .map_err(|draft| draft.finish().in_file(name))?;
    match kernels.iter().find_map(|it| it.report.as_ref().filter(|report| report.status == Status::Fault)) {
        Some(report) => Err(report.clone().in_file(name)),
        None => Ok(Verified { functions, kernels, not_run: None }),
    }
}

/// All of [`verify`] but the runs.
pub fn builds(name: &str, ir: &[u8], options: &Options) -> Result<Builds, Report> {
    let in_file = |draft: Draft| draft.finish().in_file(name);
    let text = options.llc.readable(ir).map_err(|error| in_file(error.into()))?;
    let target = mir::choose_target(Ir::read(&text).target_cpu(), options.target).map_err(in_file)?;
    let (ours, theirs) = rayon::join(|| build(name, ir, target, options), || options.llc.build(target, ir));
    let (functions, ours) = ours?;
    let theirs = match llc::link(theirs.map_err(|error| in_file(error.into()))?) {
        Err(error @ ToolError::Failed { .. }) => {
            return Ok(Builds { functions, objects: Err(error.to_string()) });
        }
        linked => kernel::read(NAMES[0], &linked.map_err(|error| in_file(error.into()))?).map_err(in_file)?,
    };
    let ours = llc::link(ours)
        .map_err(refused_output)
        .and_then(|bytes| kernel::read(NAMES[1], &bytes))
        .map_err(in_file)?;
    let ours = with_user_sgprs_of(&theirs, ours);
    Ok(Builds { functions, objects: Ok([theirs, ours]) })
}

fn build(
    name: &str,
    ir: &[u8],
    target: Target,
    options: &Options,
) -> Result<(Vec<Function>, Vec<u8>), Report> {
    let before = options
        .llc
        .before_allocation(target, ir)
        .map_err(|error| Draft::from(error.in_file(name)).finish().in_file(name))?;
    let name = format!("{name} (as MIR from llc -stop-before=greedy)");
    let in_mir = |draft: Draft| draft.finish_in(Source { name: &name, text: &before }).in_file(&name);
    // LLVM's own build may take much longer, so a fault is told before that is waited for.
    let tell = |draft: &Draft| options.on_fault.tell(&in_mir(draft.clone()));
    let execute = |allocated: &Allocated| {
        let title = format!("`{}` of {name}", allocated.lowered.function.name);
        options.page.into_iter().for_each(|page| page.check_and_add(&title, allocated.judged(), &before));
        allocated.judged().check_and_solve(options.smt_rounds).inspect_err(tell)?;
        Ok(allocated.judged().execute(options.seed).inspect_err(tell)?.fraction())
    };
    let (file, shares) = mir::allocate_and(&before, Some(target), options.caps, execute).map_err(in_mir)?;
    let object =
        options.llc.finish(target, &file.text).map_err(refused_output).inspect_err(tell).map_err(in_mir)?;
    Ok((
        file.functions
            .into_iter()
            .zip(shares)
            .map(|(statistics, executed)| Function { statistics, executed })
            .collect(),
        object,
    ))
}

/// llc has made this MIR itself, so it is wavecheck's fault if llc will not take it back.
fn refused_output(error: ToolError) -> Draft {
    match error {
        ToolError::Failed { .. } | ToolError::Crashed { .. } => {
            Draft::new(Status::Fault, "refused-output", error)
        }
        _ => error.into(),
    }
}

/// When llc resumes from MIR it forgets the SGPRs that pad a kernel's inputs, and so describes the
/// workgroup's ids as being somewhere else than its code reads them.
fn with_user_sgprs_of(reference: &CodeObject, mut resumed: CodeObject) -> CodeObject {
    for kernel in &mut resumed.kernels {
        if let Some(original) = reference.kernel(&kernel.name) {
            kernel.descriptor =
                kernel.descriptor.with(Setting::USER_SGPRS, original.descriptor.get(Setting::USER_SGPRS));
        }
    }
    resumed
}
