//! Runs llc on IR, and checks the MIR that it prints around each stage.

use std::sync::OnceLock;
use std::time::Duration;

use rayon::prelude::*;
use wavecheck_amd::machine::{Function, Role};
use wavecheck_check::Undefined;
use wavecheck_interop::llc::{DEFAULT_TRIPLE, Llc, Pass};
use wavecheck_interop::mir::{Module, Stage};
use wavecheck_interop::tool::ToolError;

use super::llvm::{self, Files};
use super::{Checked, Extras, Scope, blame};
use crate::report::{Diagnostic, OnFault, Report, Source, Status};
use crate::target::{self, Build, Gpus};

/// LLVM IR, and how llc is to build it.
pub struct IrFile<'a> {
    pub name: &'a str,
    /// Reports call the MIR files `STEM.before-greedy.mir` and so on.
    pub stem: &'a str,
    pub ir: &'a [u8],
    pub llc: &'a Llc,
    /// The value of `--target`. Neither llc's flags nor the IR may name another GPU.
    pub cpu: Option<&'a str>,
}

/// What llc made of some IR on its way, and what was found in that.
pub struct CheckedIr {
    /// There is at least one for each stage.
    pub functions: Vec<Checked>,
    pub build: Build,
    /// Each MIR text that reports point into, under its name there.
    pub texts: Vec<(String, String)>,
}

impl CheckedIr {
    /// What is proved of a function that holds at `stage`.
    pub fn scope(&self, stage: Stage) -> Scope {
        let mut scope = llvm::scope(stage);
        // An llc that stops early never learns which registers a callee uses, as one that runs to its end does.
        if stage == Stage::Allocation && self.has_calls() {
            scope
                .leaves_open
                .push("the allocation of callers under IPRA, which llc uses only when it is not stopped");
        }
        scope
    }

    fn has_calls(&self) -> bool {
        let Some(module) = self.first_module() else { return false };
        let calls = |function: &Function| function.body.insts.iter().any(|inst| inst.role() == Role::Call);
        (0..module.function_count())
            .into_par_iter()
            .any(|index| module.function(index).is_ok_and(|it| calls(&it)))
    }

    fn first_module(&self) -> Option<Module<'_>> {
        Module::read(&self.texts.first()?.1).ok()
    }

    /// The triple and the GPUs that llc has built for.
    pub fn machine(&self) -> String {
        let module = self.first_module();
        let ir = module.as_ref().map(Module::ir).cloned().unwrap_or_default();
        let mut gpus: Vec<&str> = target::gpu_claims(&ir, "").map(|claim| claim.value).collect();
        if module.is_none() {
            gpus.extend(self.build.gpu.as_ref().map(|it| &*it.processor));
        }
        if gpus.is_empty() || ir.functions().any(|it| it.get("target-cpu").is_none()) {
            gpus.push("llc's generic GPU");
        }
        let flags = self.build.llc.read_flags();
        format!("{} ({})", gpus.join(", "), flags.triple.or(flags.arch).as_deref().unwrap_or(DEFAULT_TRIPLE))
    }
}

impl IrFile<'_> {
    pub fn build(&self) -> Result<Build, Report> {
        Build::of(self.name, self.ir, self.llc, self.cpu, Gpus::EachItsOwn).map_err(Diagnostic::finish)
    }

    /// Runs llc twice for each of `stages`. Only a fault takes more runs.
    pub fn check(
        &self,
        build: Build,
        stages: &[Stage],
        extras: Extras,
        on_fault: OnFault,
    ) -> Result<CheckedIr, Report> {
        let (mut functions, mut texts) = (Vec::<Checked>::new(), Vec::new());
        // One stage after the other, so that a fault is told before llc is run past it again.
        for &stage in stages {
            let outcome = self.mir_around(&build, stage).and_then(|texts| {
                let [before, after] = texts.each_ref().map(|(name, text)| Source { name, text });
                let files = Files { stage, before, after, cpu: None, passes: Some(&build.passes) };
                Ok((self.check_stage(&build, &files, extras, on_fault)?, texts))
            });
            match outcome {
                Ok((checked, _)) if checked.is_empty() => return Err(super::no_functions(self.name).finish()),
                Ok((checked, around)) => {
                    functions.extend(checked);
                    texts.extend(around);
                }
                // A wrong allocation may well be what llc fails on later, and that must not hide it.
                Err(report) if functions.iter().any(|it| it.status == Status::Fault) => {
                    let stopped = Checked::new(self.name, stage.name(), 0, Duration::ZERO, Some(report));
                    functions.push(Checked { status: Status::Undecided, ..stopped });
                }
                Err(report) => return Err(report),
            }
        }
        Ok(CheckedIr { functions, build, texts })
    }

    fn check_stage(
        &self,
        build: &Build,
        files: &Files,
        extras: Extras,
        on_fault: OnFault,
    ) -> Result<Vec<Checked>, Report> {
        // The coalescer may give undefined bytes the name of defined ones, which only its input shows.
        let (text, uncoalesced) = (OnceLock::new(), OnceLock::new());
        let read = || {
            let stop = build.passes.coalescer()?.stop_before();
            let module =
                Module::read(text.get_or_init(|| build.mir(self.ir, &stop).unwrap_or_default())).ok()?;
            Some((module.indices(), module))
        };
        let find_undefined = |function: &Function| {
            let (indices, module) = uncoalesced.get_or_init(read).as_ref()?;
            Some(Undefined::of(function, &module.function(*indices.get(function.name)?).ok()?.machine))
        };
        let (mut checked, faulty): (Vec<_>, Vec<_>) =
            files.check_with(&find_undefined, extras, on_fault)?.into_iter().unzip();
        let faults = checked.iter_mut().zip(faulty).filter_map(|(checked, faulty)| Some((checked, faulty?)));
        let mir_after = |pass: &Pass| build.mir(self.ir, &pass.stop_after()).ok();
        blame::of_allocation(faults.collect(), build.passes.of(Stage::Allocation), mir_after);
        Ok(checked)
    }

    /// The MIR from before a stage and from after it, each under its name.
    fn mir_around(&self, build: &Build, stage: Stage) -> Result<[(String, String); 2], Report> {
        let named_text = |stop: &str| {
            let name = format!("{}.{}.mir", self.stem, stop.replace("-stop-", "").replace([',', '='], "-"));
            build.mir(self.ir, stop).map(|text| (name, text)).map_err(|error| self.failure(build, error))
        };
        let [first, last] = build.passes.around(stage);
        let (before, after) = rayon::join(|| named_text(&first), || named_text(&last));
        Ok([before?, after?])
    }

    fn failure(&self, build: &Build, error: ToolError) -> Report {
        let diagnostic = Diagnostic::from(error.in_file(self.name));
        match build.llc.read_flags().stop {
            // The input is good for all that the user asked of llc.
            Some(stop) if build.mir(self.ir, &stop).is_ok() => diagnostic
                .with_status(Status::Undecided)
                .note(format!("llc gets as far as {stop}, but the check needs more")),
            _ => diagnostic,
        }
        .finish()
    }
}
