//! Checks all that llc does with a module of IR.

use std::time::Duration;

use wavecheck_interop::llc::Pass;

use super::{Job, Options, Stage, Summary, names};
use crate::execution::{self, Coverage, Final};
use crate::foreign::llvm::{self, IrFile};
use crate::foreign::values::{self, Moved};
use crate::foreign::{Checked, no_functions, one_run};
use crate::report::{Diagnostic, Report, Status};
use crate::smt;

const NO_DUMPS: &str = "the passes that move values, under llc's new pass manager";

impl Job<'_> {
    pub(super) fn ir(&self, file: &IrFile) -> Result<Summary, Report> {
        if !file.llc.read_flags().run_passes.is_empty() {
            return Err(Diagnostic::bad_input("`-run-pass` takes MIR, and this is LLVM IR").finish());
        }
        let (mut stages, build) = (self.stages(&Stage::USUAL), file.build()?);
        if !build.has_functions {
            // What has no function may be no IR either.
            build
                .mir(file.ir, &build.passes.around(llvm::Stage::Allocation)[0])
                .map_err(|it| Diagnostic::from(it.in_file(file.name)))?;
            return Err(no_functions(file.name).finish());
        }
        let unmodelled = build.unmodelled().filter(|_| stages.iter().any(|it| it.needs_final_code()));
        if let Some(why) =
            unmodelled.as_ref().filter(|_| !self.options.stages.is_empty() || stages.contains(&Stage::Smt))
        {
            return Err(Diagnostic::new(Status::Undecided, "unsupported", why).finish());
        }
        stages.retain(|it| unmodelled.is_none() || !it.needs_final_code());
        // Its dumps go by other names, and it does not run all the passes yet.
        let lacks_dumps = stages.contains(&Stage::Values) && build.llc.read_flags().has_new_pass_manager;
        if lacks_dumps && self.options.stages.contains(&Stage::Values) {
            return Err(Diagnostic::new(
                Status::Undecided,
                "unsupported",
                format!("not checked: {NO_DUMPS}"),
            )
            .finish());
        }
        stages.retain(|&it| !lacks_dumps || it != Stage::Values);
        let first_on_final_code = stages.iter().copied().find(|it| it.needs_final_code());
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
        let whole_run = || {
            let mut dumps = stages.contains(&Stage::Values).then(|| values::dumps(file, &build));
            let object = dumps.as_mut().and_then(|it| it.as_mut().ok()?.1.take());
            (
                dumps.map(|it| it.map(|it| it.0)),
                first_on_final_code.map(|stage| (stage, Final::of(job, object))),
            )
        };
        let stopped_runs = || {
            let shows_mir = self.options.keeps_mir || self.options.page.is_some();
            let proved =
                (!shows_mir && !of_llvm.is_empty()).then(|| one_run::prove(file, &build, &of_llvm)).flatten();
            proved.map_or_else(|| file.check(build.clone(), &of_llvm, self.extras, on_fault), Ok)
        };
        let ((dumps, last), checked) = rayon::join(whole_run, stopped_runs);
        let mut checked = checked?;
        let mir = checked.texts.first().map(|it| &*it.1);
        let mut moved = match dumps.map(|it| values::of_ir(file, &build, it, mir, on_fault)).transpose() {
            Ok(moved) => moved.unwrap_or_default(),
            Err(report) if of_llvm.is_empty() => return Err(report),
            // The IR was good for the other stages.
            Err(report) => {
                let stopped = Checked::new(file.name, values::NAME, 0, Duration::ZERO, Some(report));
                Moved {
                    functions: vec![Checked { status: Status::Undecided, ..stopped }],
                    ..Moved::default()
                }
            }
        };
        checked.functions.append(&mut moved.functions);
        let (mut coverage, limits) = (None, self.options.smt.unwrap_or_default());
        match last {
            Some((_, Ok(last))) => {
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
            Some((stage, Err(error))) if stage == stages[0] => return Err(error.finish().in_file(file.name)),
            // The IR was good for the other stages.
            Some((stage, Err(error))) => {
                let report = error
                    .with_status(Status::Undecided)
                    .note("llc makes no object, so its final code is not checked")
                    .finish();
                checked.functions.push(Checked::new(
                    file.name,
                    stage.name(),
                    0,
                    Duration::ZERO,
                    Some(report),
                ));
            }
            None => {}
        }
        let scope = |stage: Stage| match stage.of_llvm() {
            Some(it) => checked.scope(it),
            None if stage == Stage::Values => values::scope(),
            None => execution::scope(stage.name()),
        };
        let is_unproved = |pass: &&Pass| moved.passes.iter().all(|it| it.instance != pass.instance);
        let mut scopes = Vec::from_iter(stages.into_iter().map(|stage| (stage, scope(stage))));
        scopes[0].1.leaves_open.extend(lacks_dumps.then_some(NO_DUMPS));
        let (machine, passes) = (checked.machine(), &checked.build.passes);
        let mut summary = Summary {
            machine: Some(machine),
            unmodelled,
            unchecked_passes: names(passes.later_outside(&of_llvm).filter(is_unproved)),
            passes_before_allocation: names(passes.before_allocation().iter().filter(is_unproved)),
            mir: checked.texts.into_iter().chain(moved.texts).collect(),
            ..Summary::new(checked.functions, scopes, Some(passes))
        };
        let bounded = summary
            .functions
            .iter()
            .filter(|it| it.outcome == Some(smt::Outcome::ProvedUpToTheBound))
            .count();
        for it in &mut summary.stages {
            match it.stage {
                Stage::Values => it.passes = names(&moved.passes),
                Stage::Execution => it.coverage = coverage.take(),
                Stage::Smt => it.bounded = (bounded > 0).then(|| (bounded, limits.bound())),
                _ => {}
            }
        }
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
