//! Checks LLVM's register allocation and frame lowering, in two MIR files or by running llc on IR.

use rayon::prelude::*;
use wavecheck_amd::machine;
use wavecheck_check::Undefined;
use wavecheck_interop::llc::Passes;
pub use wavecheck_interop::mir::Stage;
use wavecheck_interop::mir::{Function, Ir, Module};

use super::allocation::{self, Faulty};
pub use super::ir::{CheckedIr, IrFile};
use super::{Checked, Extras, Scope, frames};
use crate::report::{Diagnostic, OnFault, Report, Source, Status};
use crate::target::{self, Claim};

/// What is proved of a function that holds at `stage`.
pub fn scope(stage: Stage) -> Scope {
    match stage {
        Stage::Allocation => {
            Scope { proves: allocation::PROVES, leaves_open: allocation::LEAVES_OPEN.into() }
        }
        Stage::FrameLowering => Scope { proves: frames::PROVES, leaves_open: frames::LEAVES_OPEN.into() },
    }
}

/// Two MIR files of the same functions.
pub struct Files<'a> {
    pub stage: Stage,
    pub before: Source<'a>,
    pub after: Source<'a>,
    /// The value of `--target`. The files must name no other GPU.
    pub cpu: Option<&'a str>,
    /// Those of the llc that printed the files just before and after the stage, if that is known.
    pub passes: Option<&'a Passes>,
}

impl<'a> Files<'a> {
    /// Checks the functions in parallel. An error means that a file is not what it should be.
    pub fn check(&self, extras: Extras) -> Result<Vec<Checked>, Report> {
        self.check_and_tell(extras, OnFault::default())
    }

    /// As [`Files::check`], but each fault is also told as it is found.
    pub fn check_and_tell(&self, extras: Extras, on_fault: OnFault) -> Result<Vec<Checked>, Report> {
        let results = self.check_with(&|_| None, extras, on_fault)?;
        Ok(results.into_iter().map(|(checked, _)| checked).collect())
    }

    /// Also gives what is needed to look for each fault of allocation in other MIR.
    pub(super) fn check_with(
        &self,
        find_undefined: &(dyn Fn(&machine::Function) -> Option<Undefined> + Sync),
        extras: Extras,
        on_fault: OnFault,
    ) -> Result<Vec<(Checked, Option<Faulty<'a>>)>, Report> {
        let files = [self.before, self.after];
        let [before, after] = files.map(|source| {
            Module::read(source.text).map_err(|error| Diagnostic::from(error).finish_in(source))
        });
        let (before, after) = (before?, after?);
        let lacks = |file: Source, name: &str| {
            Diagnostic::new(Status::BadInput, "not-a-pair", format!("{} has no function `{name}`", file.name))
                .finish()
        };
        let (ours, theirs) = (before.indices(), after.indices());
        if let Some(name) = theirs.keys().filter(|name| !ours.contains_key(*name)).min() {
            return Err(lacks(self.before, name));
        }
        let read = |index| {
            let first =
                before.function(index).map_err(|error| Diagnostic::from(error).finish_in(self.before))?;
            let other = theirs.get(first.name).ok_or_else(|| lacks(self.after, first.name))?;
            let second =
                after.function(*other).map_err(|error| Diagnostic::from(error).finish_in(self.after))?;
            Ok::<_, Report>([first, second])
        };
        let each = |index| {
            let found = self.check_function(read(index)?, after.ir(), find_undefined, extras)?;
            found.0.report.iter().for_each(|report| on_fault.tell(report));
            Ok(found)
        };
        // Collected first, so that the error is the same whatever the threads do.
        (0..before.function_count()).into_par_iter().map(each).collect::<Vec<_>>().into_iter().collect()
    }

    /// `ir` is that of the second file.
    pub(super) fn check_function(
        &self,
        functions: [Function<'a>; 2],
        ir: &Ir,
        find_undefined: &(dyn Fn(&machine::Function) -> Option<Undefined> + Sync),
        extras: Extras,
    ) -> Result<(Checked, Option<Faulty<'a>>), Report> {
        // llc writes its `-mcpu` into each function of the IR, so IR that names none is for its generic GPU.
        // Without the IR only allocation can be checked, which is the same on every GPU.
        let has_ir = ir.functions().next().is_some();
        let unnamed = (has_ir || self.stage == Stage::Allocation).then(|| target::generic_gpu(ir.triple()));
        let cpu = self.gpu_of(&functions).map_err(Diagnostic::finish)?.or(unnamed.map(String::from));
        let cpu = &cpu.ok_or_else(|| target::unnamed().finish())?;
        let (functions, files) = (functions.map(|it| it.machine), [self.before, self.after]);
        match self.stage {
            Stage::Allocation => allocation::check_function(functions, find_undefined, cpu, files, extras),
            Stage::FrameLowering => Ok((frames::check_function(functions, cpu, files, self.passes)?, None)),
        }
    }

    fn gpu_of(&self, functions: &[Function; 2]) -> Result<Option<String>, Diagnostic> {
        let named = functions.iter().zip([self.before, self.after]).map(|(function, file)| {
            Claim::of(function.attributes.get("target-cpu").filter(|it| !it.is_empty()), file.name)
        });
        let Some(gpu) = target::resolve(named.chain([Claim::of(self.cpu, "--target")]).flatten())? else {
            return Ok(None);
        };
        Ok(Some(if self.passes.is_some() { gpu } else { gpu.known_to_llvm()? }.processor))
    }
}
