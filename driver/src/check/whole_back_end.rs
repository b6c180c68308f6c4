//! Checks all that llc does with a module of IR.

use std::time::Duration;

use super::{Job, Options, Stage, Summary, names};
use crate::execution::{self, Coverage, Final};
use crate::foreign::llvm::{self, IrFile};
use crate::foreign::{Checked, no_functions};
use crate::report::{Diagnostic, Report, Status};
use crate::smt;

impl Job<'_> {
    pub(super) fn ir(&self, file: &IrFile) -> Result<Summary, Report> {
        if !file.llc.read_flags().run_passes.is_empty() {
            return Err(Diagnostic::bad_input("`-run-pass` takes MIR, and this is LLVM IR").finish());
        }
        let (mut stages, build) = (self.stages(&Stage::ALL), file.build()?);
        if !build.has_functions {
            // What has no function may be no IR either.
            build
                .mir(file.ir, &build.passes.around(llvm::Stage::Allocation)[0])
                .map_err(|it| Diagnostic::from(it.in_file(file.name)))?;
            return Err(no_functions(file.name).finish());
        }
        let unmodelled = build.unmodelled().filter(|_| stages.iter().any(|it| it.of_llvm().is_none()));
        if let Some(why) =
            unmodelled.as_ref().filter(|_| !self.options.stages.is_empty() || stages.contains(&Stage::Smt))
        {
            return Err(Diagnostic::new(Status::Undecided, "unsupported", why).finish());
        }
        stages.retain(|it| unmodelled.is_none() || it.of_llvm().is_some());
        let of_llvm = Vec::from_iter(stages.iter().filter_map(|stage| stage.of_llvm()));
        let Options { seed, spares_blame, on_fault, .. } = *self.options;
        let job = execution::Job {
            name: file.name,
            ir: file.ir,
            build: &build,
            seed,
            blames: !spares_blame,
            on_fault,
        };
        let (checked, last) = rayon::join(
            || file.check_in(build.clone(), &of_llvm, self.extras, on_fault),
            || (of_llvm.len() < stages.len()).then(|| Final::build(job)),
        );
        let mut checked = checked?;
        let (mut coverage, limits) = (None, self.options.smt.unwrap_or_default());
        match last {
            Some(Ok(last)) => {
                checked
                    .texts
                    .last()
                    .filter(|_| stages.contains(&Stage::Frames))
                    .into_iter()
                    .for_each(|(_, mir)| last.learn(mir));
                coverage = self.final_code(&last, &stages, &mut checked.functions);
                if stages.contains(&Stage::Smt) {
                    checked.functions.extend(last.smt(limits, &checked.functions));
                }
            }
            Some(Err(error)) if of_llvm.is_empty() => return Err(error.finish().in_file(file.name)),
            // The IR was good for the other stages.
            Some(Err(error)) => {
                let report = error
                    .with_status(Status::Undecided)
                    .note("llc makes no object, so its final code is not checked")
                    .finish();
                checked.functions.push(Checked::new(
                    file.name,
                    stages[of_llvm.len()].name(),
                    0,
                    Duration::ZERO,
                    Some(report),
                ));
            }
            None => {}
        }
        let scope = |stage: Stage| {
            stage.of_llvm().map_or_else(|| execution::scope(stage.name()), |it| checked.scope(it))
        };
        let scopes = Vec::from_iter(stages.into_iter().map(|stage| (stage, scope(stage))));
        let (machine, passes) = (checked.machine(), &checked.build.passes);
        let mut summary = Summary {
            machine: Some(machine),
            unmodelled,
            unchecked_passes: names(passes.later_outside(&of_llvm)),
            passes_before_allocation: names(passes.before_allocation()),
            mir: checked.texts,
            ..Summary::new(checked.functions, scopes, Some(passes))
        };
        summary
            .stages
            .iter_mut()
            .filter(|it| it.stage == Stage::Execution)
            .for_each(|it| it.coverage = coverage.take());
        let bounded = summary
            .functions
            .iter()
            .filter(|it| it.outcome == Some(smt::Outcome::ProvedUpToTheBound))
            .count();
        summary
            .stages
            .iter_mut()
            .filter(|it| it.stage == Stage::Smt && bounded > 0)
            .for_each(|it| it.bounded = Some((bounded, limits.bound())));
        Ok(summary)
    }

    fn final_code(&self, last: &Final, stages: &[Stage], functions: &mut Vec<Checked>) -> Option<Coverage> {
        functions.extend(stages.contains(&Stage::Hazards).then(|| last.hazards()).into_iter().flatten());
        let (tested, coverage) = stages.contains(&Stage::Execution).then(|| last.execution(functions))?;
        // Testing proves nothing, so by default it only adds faults.
        if tested.is_empty() && !self.options.stages.is_empty() {
            let reasons =
                coverage.not_tested.iter().map(|(why, names)| format!("{}: {why}", names.join(", ")));
            let nothing = Diagnostic::new(
                Status::Undecided,
                "nothing-compared",
                "no function could be run on any input",
            );
            let report = reasons.fold(nothing, Diagnostic::note).finish();
            functions.push(Checked::new("", execution::EXECUTION, 0, Duration::ZERO, Some(report)));
        }
        functions.extend(tested);
        Some(coverage)
    }
}
