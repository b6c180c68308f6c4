//! Checks one pass on MIR. For `execution`, llc finishes the code with the pass and without it, and the two builds are compared.

use std::time::Duration;

use wavecheck_interop::llc::{self, Llc};

use super::{Options, Stage, Summary};
use crate::compare::{self, Comparison};
use crate::execution::{self, Coverage};
use crate::foreign::values::{self, Moved};
use crate::foreign::{Checked, Scope};
use crate::kernel;
use crate::report::{Diagnostic, Report, Source, Status};
use crate::target::{Build, Gpus};

pub(super) fn check(mir: Source, llc: &Llc, options: &Options) -> Result<Summary, Report> {
    let passes = llc.read_flags().run_passes;
    if passes.is_empty() {
        return Err(
            Diagnostic::bad_input("give the MIR from after allocation too, or `-- -run-pass=PASS`").finish()
        );
    }
    if options.smt.is_some()
        || options.stages.iter().any(|it| ![Stage::Values, Stage::Execution].contains(it))
    {
        return Err(Diagnostic::bad_input("one pass has only the stages `values` and `execution`").finish());
    }
    let build = Build::of(mir.name, mir.text.as_bytes(), llc, options.target, Gpus::One)?;
    let (mut moved, mut scopes, mut coverage) = (Moved::default(), Vec::new(), None);
    let is_chosen =
        |stage, by_default| options.stages.contains(&stage) || options.stages.is_empty() && by_default;
    if is_chosen(Stage::Values, passes.iter().all(|it| values::only_moves(it))) {
        moved = values::of_passes(mir, &build.llc, &passes, options.on_fault)?;
        scopes.push((Stage::Values, values::scope()));
    }
    if is_chosen(Stage::Execution, true) {
        match execute(mir, &build, &passes, options) {
            Ok((functions, reached)) => {
                moved.functions.extend(functions);
                coverage = Some(reached);
                let leaves_open = vec!["other inputs; functions that no kernel calls"];
                scopes.push((
                    Stage::Execution,
                    Scope { leaves_open, ..execution::scope(execution::EXECUTION) },
                ));
            }
            // A fault that is proved stands, whether or not the code can be run.
            Err(_) if moved.functions.iter().any(|it| it.status == Status::Fault) => {}
            Err(report) => return Err(report),
        }
    }
    let mut summary = Summary { mir: moved.texts, ..Summary::new(moved.functions, scopes, None) };
    summary.stages.last_mut().into_iter().for_each(|it| it.coverage = coverage.take());
    Ok(summary)
}

/// There is at least one of `passes`.
fn execute(
    mir: Source,
    build: &Build,
    passes: &[String],
    options: &Options,
) -> Result<(Vec<Checked>, Coverage), Report> {
    let last = &passes[passes.len() - 1];
    build.target()?;
    let after =
        build.llc.run_passes(mir.text, passes).map_err(|it| Diagnostic::from(it.in_file(mir.name)))?;
    let finished = |text: &str, side: &str| {
        let object = build
            .llc
            .finish_after(last, text)
            .and_then(llc::link)
            .map_err(|it| Diagnostic::from(it.in_file(mir.name)));
        object.and_then(|it| kernel::read(side, &it)).map_err(|it| {
            it.excused("so it cannot be run")
                .help("the builds run as kernels of HSA, which -mtriple=amdgcn-amd-amdhsa makes")
        })
    };
    let names = [format!("the build without {}", passes.join(", ")), "the build with it".to_owned()];
    let (without, with) = rayon::join(|| finished(mir.text, &names[0]), || finished(&after, &names[1]));
    let compared = compare::Options {
        names: [&names[0], &names[1]],
        seed: options.seed,
        on_fault: options.on_fault,
        ..Default::default()
    };
    let kernels = compare::builds(&without?, &with?, &compared)?.details.kernels;
    let coverage = Coverage { inputs: kernels.iter().map(|it| it.inputs).sum(), ..Coverage::default() };
    let checked = |Comparison { kernel, instructions, report, .. }| {
        let is_fault = report.as_ref().is_some_and(|it| it.status == Status::Fault);
        let pass = (is_fault && passes.len() == 1).then(|| last.clone());
        let note = pass.as_ref().map(|it| format!("pass: {it} (the two builds differ only in it)"));
        let report = report.map(|it| note.into_iter().fold(it, Report::with_note));
        Checked {
            passes: pass.iter().cloned().collect(),
            pass,
            ..Checked::new(&kernel, execution::EXECUTION, instructions, Duration::ZERO, report)
        }
    };
    Ok((kernels.into_iter().map(checked).collect(), coverage))
}
