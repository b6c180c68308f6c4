//! Allocates problems that are given as text, and prints each with its allocation.

use std::time::Instant;

use rayon::prelude::*;
use wavecheck_core::problem::{BlockId, InstId, Part};
use wavecheck_core::source::Span;
use wavecheck_interop::problem::{self, Function};

use crate::foreign::problems::read;
use crate::judge::{self, Judged, Origins};
use crate::report::{Diagnostic, Report, Source};
use crate::statistics::Statistics;

/// The text of all functions, and the figures of each. `inspect` is shown each allocation by name, and has to check it.
/// An allocation that the text already has is replaced.
pub(super) fn allocate(
    source: Source,
    inspect: impl Fn(&str, Judged) -> Result<(), Diagnostic> + Sync,
) -> Result<(String, Vec<Statistics>), Report> {
    let each = |(name, function): &(String, Function)| -> Result<_, Diagnostic> {
        function.validate_for_allocation()?;
        let (problem, origins, started) = (&function.problem, &WithoutEdits(function), Instant::now());
        let allocation =
            wavecheck_impl::alloc::allocate(problem).map_err(|error| judge::refusal(&error, origins))?;
        let time = started.elapsed();
        inspect(name, Judged { problem, allocation: &allocation, origins })
            .map_err(|refusal| refusal.help("check `lane-successors`: the allocator believes them"))?;
        let text = problem::print(problem, Some(&allocation), &function.names);
        Ok((text, Statistics::new(name, problem, &allocation, time)))
    };
    let results: Vec<_> = read(source)?.par_iter().map(each).collect();
    let errors = results.iter().filter_map(|result| result.as_ref().err());
    if let Some(worst) = errors.rev().max_by_key(|error| error.status()) {
        return Err(worst.clone().finish_in(source));
    }
    let (texts, statistics): (Vec<_>, _) = results.into_iter().flatten().unzip();
    Ok((texts.join("\n"), statistics))
}

/// The `+` lines of the text belong to the allocation that is being replaced.
struct WithoutEdits<'a>(&'a Function);

impl Origins for WithoutEdits<'_> {
    fn inst_span(&self, inst: InstId) -> Option<Span> {
        self.0.inst_span(inst)
    }

    fn part_name(&self, part: Part) -> String {
        self.0.part_name(part)
    }

    fn block_name(&self, block: BlockId) -> String {
        self.0.block_name(block)
    }
}
