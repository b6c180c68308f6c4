//! Checks one pass on MIR: llc finishes the code with the pass and without it, and the two builds are compared.

use std::time::Duration;

use wavecheck_interop::llc::{self, Llc};

use super::{Options, Stage, Summary};
use crate::compare::{self, Comparison};
use crate::execution::{self, Coverage};
use crate::foreign::Checked;
use crate::kernel;
use crate::report::{Diagnostic, Report, Source, Status};
use crate::target::{Build, Gpus};

pub(super) fn check(mir: Source, llc: &Llc, options: &Options) -> Result<Summary, Report> {
    let passes = llc.read_flags().run_passes;
    let last = passes.last().ok_or_else(|| {
        Diagnostic::bad_input("give the MIR from after allocation too, or `-- -run-pass=PASS`")
    })?;
    if options.smt.is_some() || options.stages.iter().any(|&it| it != Stage::Execution) {
        return Err(Diagnostic::bad_input("one pass has only the stage `execution`").finish());
    }
    let build = Build::of(mir.name, mir.text.as_bytes(), llc, options.target, Gpus::One)?;
    build.target()?;
    let after =
        build.llc.run_passes(mir.text, &passes).map_err(|it| Diagnostic::from(it.in_file(mir.name)))?;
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
    let mut scope = execution::scope(execution::EXECUTION);
    scope.leaves_open = vec!["other inputs; functions that no kernel calls"];
    let mut summary =
        Summary::new(kernels.into_iter().map(checked).collect(), [(Stage::Execution, scope)], None);
    summary.stages[0].coverage = Some(coverage);
    Ok(summary)
}
