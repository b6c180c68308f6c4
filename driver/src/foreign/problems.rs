//! Checks the allocations that any compiler prints in the text form of problems.

use std::collections::HashMap;

use rayon::prelude::*;
use wavecheck_core::problem::{BlockId, InstId, Part};
use wavecheck_core::source::Span;
use wavecheck_interop::problem::{self, Function};

use super::{Checked, Extras, Scope, allocation};
use crate::judge::{Judged, Origins};
use crate::report::{Diagnostic, OnFault, Report, Source, Status};

const STAGE: &str = "allocation";

/// What is proved of a function that holds.
pub fn scope() -> Scope {
    Scope {
        proves: allocation::PROVES,
        leaves_open: vec!["that the text has every operand and every change of exec"],
    }
}

/// The refusal of a flag that describes a machine.
pub(crate) fn has_its_own_machine(flag: &str) -> Diagnostic {
    Diagnostic::bad_input(format!("a problem declares its own registers, so {flag} cannot be given"))
}

/// Each function under its name, or else under its number.
pub(crate) fn read(source: Source) -> Result<Vec<(String, Function)>, Report> {
    let functions = problem::parse(source.text).map_err(|error| Diagnostic::from(error).finish_in(source))?;
    let named = |(index, function): (usize, Function)| match function.names.function.as_str() {
        "" => (format!("function {}", index + 1), function),
        name => (name.to_owned(), function),
    };
    let mut named = Vec::from_iter(functions.into_iter().enumerate().map(named));
    // Dumps are appended to one file, so a name can come again. A page keeps only one function of each name.
    let mut counts = HashMap::new();
    for (name, _) in &mut named {
        let count = *counts.entry(name.clone()).and_modify(|count| *count += 1).or_insert(1);
        if count > 1 {
            *name += &format!("#{count}");
        }
    }
    Ok(named)
}

/// Checks the functions in parallel. It is an error if one has no allocation.
pub fn check(source: Source, extras: Extras, on_fault: OnFault) -> Result<Vec<Checked>, Report> {
    let each = |(name, function): &(String, Function)| {
        let allocation =
            function.allocation.as_ref().ok_or_else(|| no_allocation(name, function).finish_in(source))?;
        let judged = Judged { problem: &function.problem, allocation, origins: function };
        let (_, time, diagnostic) = extras.judge(name, judged, source.text);
        let report = diagnostic.map(|diagnostic| diagnostic.finish_in(source));
        report.iter().for_each(|report| on_fault.tell(report));
        let instructions = function.problem.insts().values().filter(|inst| inst.kind.is_code()).count();
        Ok(Checked::new(name, STAGE, instructions, time, report))
    };
    // Collected first, so that the error is the same whatever the threads do.
    read(source)?.par_iter().map(each).collect::<Vec<_>>().into_iter().collect()
}

fn no_allocation(name: &str, function: &Function) -> Diagnostic {
    Diagnostic::new(Status::BadInput, "no-allocation", format!("{name} has no allocation to check"))
        .at(function.spans.function, "no operand of this problem has an `@` location")
        .help("`wavecheck alloc` makes one")
}

impl Origins for Function {
    fn inst_span(&self, inst: InstId) -> Option<Span> {
        Some(self.spans.insts[inst])
    }

    fn part_name(&self, part: Part) -> String {
        self.names.part(&self.problem, part)
    }

    fn block_name(&self, block: BlockId) -> String {
        self.names.block(block)
    }

    fn edit_span(&self, edit: usize) -> Option<Span> {
        self.spans.edits.get(edit).copied()
    }
}
