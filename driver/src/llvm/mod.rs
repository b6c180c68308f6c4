//! Verifies wavecheck's allocator on LLVM IR, beside LLVM's own build.

mod differences;
mod inline_assembly;

use serde::Serialize;
use wavecheck_amd::banks::Caps;
use wavecheck_amd::descriptor::Setting;
use wavecheck_amd::object::CodeObject;
use wavecheck_amd::target::Target;
use wavecheck_interop::llc::{self, Llc};
use wavecheck_interop::mir::Stage;
use wavecheck_interop::tool::ToolError;

use crate::compare::{self, Comparison};
use crate::mir::{self, Allocated};
use crate::page::Page;
use crate::report::{Diagnostic, OnFault, Report, Source, Status};
use crate::statistics::Statistics;
use crate::target::{Build, Gpus};
use crate::{hazards, kernel};
use inline_assembly::Calls;

const NAMES: [&str; 2] = ["LLVM's build", "wavecheck's build"];

#[derive(Clone, Default)]
pub struct Options<'a> {
    pub llc: Llc,
    /// Needed only if neither the IR nor llc's flags name one. They must not name another.
    pub target: Option<Target>,
    pub caps: Caps,
    pub seed: u64,
    /// The bound on loops, if z3 is to give a second opinion.
    pub smt_rounds: Option<u32>,
    /// Gets each function.
    pub page: Option<&'a Page>,
    pub on_fault: OnFault<'a>,
}

/// A file whose every function passed the checker, the problem executor and the hazard check.
#[derive(Clone, Debug, Serialize)]
pub struct Verified {
    pub functions: Vec<Function>,
    /// The proof does not hinge on these, so one that compared nothing takes nothing from it.
    pub kernels: Vec<Comparison>,
    /// Why there are none, if LLVM's own build cannot be linked or loaded.
    pub not_run: Option<String>,
    /// The hazards that the hazard check does not look for.
    pub unchecked_hazards: Vec<&'static str>,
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
    /// LLVM's and then wavecheck's, or else why LLVM's own cannot be linked or loaded.
    pub objects: Result<[CodeObject; 2], String>,
    /// What has made the objects.
    llc: Llc,
    target: Target,
    /// wavecheck's build, linked if it can be.
    file: Vec<u8>,
    calls: Vec<Calls>,
}

/// Allocates `ir`, checks and executes each function, lets llc finish, looks for hazards, and runs the two builds.
pub fn verify(name: &str, ir: &[u8], options: &Options) -> Result<Verified, Report> {
    let in_file = |diagnostic: Diagnostic| diagnostic.finish().in_file(name);
    let Builds { functions, objects, llc, target, file, calls } = builds(name, ir, options)?;
    let diagnostics =
        hazards::of_object(&file, &inline_assembly::tail_callers(&calls)).map_err(in_file)?.diagnostics();
    let hazard = diagnostics
        .into_iter()
        .rev()
        .max_by_key(Diagnostic::status)
        .map(|it| in_file(it.note(format!("in {}", NAMES[1]))));
    hazard.iter().for_each(|report| options.on_fault.tell(report));
    let (kernels, differences, not_run) = match objects {
        Ok([theirs, ours]) => {
            let terms = compare::Options {
                names: NAMES,
                seed: options.seed,
                is_exact: true,
                is_brief: true,
                ..Default::default()
            };
            let kernels = compare::kernels(&theirs, &ours, &terms).map_err(in_file)?;
            let build = |flags: &[&str]| {
                let linked = llc.with(flags).build(target, ir).and_then(llc::link).ok()?;
                kernel::read(NAMES[0], &linked).ok()
            };
            let others = || differences::OTHER_ALLOCATORS.into_iter().filter_map(build).collect();
            let reach_assembly = inline_assembly::reaching(&calls);
            let differences = differences::reports(&kernels, &reach_assembly, &theirs, &terms, others);
            (kernels, differences, None)
        }
        Err(why) => (Vec::new(), Vec::new(), Some(why)),
    };
    let differences = differences.into_iter().map(|report| report.in_file(name));
    match hazard.into_iter().chain(differences).rev().max_by_key(|report| report.status) {
        Some(report) => Err(report),
        None => Ok(Verified {
            functions,
            kernels,
            not_run,
            unchecked_hazards: hazards::not_checked([target.name()]),
        }),
    }
}

/// All of [`verify`] but the hazard check and the runs.
pub fn builds(name: &str, ir: &[u8], options: &Options) -> Result<Builds, Report> {
    let in_file = |diagnostic: Diagnostic| diagnostic.finish().in_file(name);
    let job = Job::new(name, ir, options).map_err(in_file)?;
    let (ours, theirs) = rayon::join(|| job.own_build(), || job.emitter.llc.build(job.target, ir));
    let OwnBuild { functions, object, calls, has_lost_padding } = ours?;
    let theirs = match llc::link(theirs.map_err(|error| in_file(error.in_file(name).into()))?) {
        Ok(linked) => kernel::read(NAMES[0], &linked).map_err(|diagnostic| diagnostic.message().to_owned()),
        Err(error @ ToolError::Failed { .. }) => Err(error.to_string()),
        Err(error) => return Err(in_file(error.into())),
    };
    let theirs = match theirs {
        Ok(theirs) => theirs,
        Err(why) => {
            return Ok(Builds {
                functions,
                objects: Err(why),
                llc: job.emitter.llc,
                target: job.target,
                file: object,
                calls,
            });
        }
    };
    let file = llc::link(object).map_err(refused_output).map_err(in_file)?;
    let ours = kernel::read(NAMES[1], &file).map_err(in_file)?;
    let ours = if has_lost_padding { with_user_sgprs_of(&theirs, ours) } else { ours };
    Ok(Builds {
        functions,
        objects: Ok([theirs, ours]),
        llc: job.emitter.llc,
        target: job.target,
        file,
        calls,
    })
}

struct Job<'a> {
    name: &'a str,
    ir: &'a [u8],
    options: &'a Options<'a>,
    target: Target,
    /// The llc that makes the allocator's input, and the one that makes objects.
    selector: Build,
    emitter: Build,
}

struct OwnBuild {
    functions: Vec<Function>,
    object: Vec<u8>,
    calls: Vec<Calls>,
    has_lost_padding: bool,
}

impl<'a> Job<'a> {
    fn new(name: &'a str, ir: &'a [u8], options: &'a Options) -> Result<Job<'a>, Diagnostic> {
        let selector = Build::of(name, ir, &options.llc, options.target.map(Target::name), Gpus::One)?;
        if !selector.has_functions {
            // What seems empty may be no IR at all, which is for llc to say.
            let [stop, _] = selector.passes.around(Stage::Allocation);
            selector.mir(ir, &stop).map_err(|error| error.in_file(name))?;
            return Err(crate::foreign::no_functions("the file"));
        }
        let mut emitter = selector.clone();
        // LLVM 22's new pass manager has no pass that emits code.
        if selector.llc.read_flags().has_new_pass_manager {
            emitter.llc = selector.llc.with(["-enable-new-pm=false"]);
            emitter.passes = emitter.llc.passes("")?;
        }
        Ok(Job { name, ir, options, target: selector.target()?, selector, emitter })
    }

    fn own_build(&self) -> Result<OwnBuild, Report> {
        let Job { name, options, .. } = *self;
        let [stop, _] = self.selector.passes.around(Stage::Allocation);
        let before = (self.selector.mir(self.ir, &stop))
            .map_err(|error| Diagnostic::from(error.in_file(name)).finish().in_file(name))?;
        let name = format!("{name} (as MIR from llc {stop})");
        let in_mir = |diagnostic: Diagnostic| {
            diagnostic.finish_in(Source { name: &name, text: &before }).in_file(&name)
        };
        // LLVM's own build may take much longer, so a fault is told before that is waited for.
        let tell = |diagnostic: &Diagnostic| options.on_fault.tell(&in_mir(diagnostic.clone()));
        let execute = |allocated: &Allocated| {
            let title = format!("`{}` of {name}", allocated.lowered.function.name);
            options.page.into_iter().for_each(|page| page.check_and_add(&title, allocated.judged(), &before));
            allocated.judged().check_and_solve(options.smt_rounds).inspect_err(tell)?;
            let coverage = allocated.judged().execute(options.seed).inspect_err(tell)?;
            Ok((coverage.fraction(), Calls::of(&allocated.lowered.function)))
        };
        let (file, seen) =
            mir::allocate_and(&before, Some(self.target), options.caps, execute).map_err(in_mir)?;
        let (shares, calls): (Vec<f64>, Vec<Calls>) = seen.into_iter().unzip();
        let functions = file.functions.into_iter().zip(shares);
        Ok(OwnBuild {
            object: self.finish(&file.text).inspect_err(tell).map_err(in_mir)?,
            functions: functions.map(|(statistics, executed)| Function { statistics, executed }).collect(),
            calls,
            has_lost_padding: file.padding_lost.is_some(),
        })
    }

    /// That llc refuses an allocation is wavecheck's fault only if llc takes back one of its own.
    fn finish(&self, mir: &str) -> Result<Vec<u8>, Diagnostic> {
        let resume = |mir: &str| self.emitter.llc.resume(self.target, &self.emitter.passes, mir);
        let [_, stop] = self.emitter.passes.around(Stage::Allocation);
        resume(mir).map_err(refused_output).map_err(|diagnostic| {
            // llc prints this operand in wave32, and its own parser refuses it.
            let own =
                || resume(&self.emitter.mir(self.ir, &stop)?.replace("implicit $vcc_lo", "implicit $vcc"));
            if diagnostic.status() == Status::Fault && own().is_err() {
                diagnostic.excused("but llc cannot resume from its own allocation either")
            } else {
                diagnostic
            }
        })
    }
}

fn refused_output(error: ToolError) -> Diagnostic {
    match error {
        ToolError::Failed { .. } | ToolError::Crashed { .. } => {
            Diagnostic::new(Status::Fault, "refused-output", error)
        }
        _ => error.into(),
    }
}

/// For an llc whose MIR cannot hold the padding of a kernel's user SGPRs.
fn with_user_sgprs_of(reference: &CodeObject, mut resumed: CodeObject) -> CodeObject {
    for kernel in &mut resumed.kernels {
        if let Some(original) = reference.kernel(&kernel.name) {
            kernel.descriptor =
                kernel.descriptor.with(Setting::USER_SGPRS, original.descriptor.get(Setting::USER_SGPRS));
        }
    }
    resumed
}
