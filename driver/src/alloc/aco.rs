//! Allocates the shaders of a RADV log again, from ACO's own input, and checks each result.

use std::time::Instant;

use rayon::prelude::*;
use serde::Serialize;
use wavecheck_core::source::ParseError;
use wavecheck_impl::alloc::{FastPaths, allocate_timed};
use wavecheck_interop::aco::{self, Cost, Input};

use crate::foreign::aco::cut_short;
use crate::judge::{self, Judged};
use crate::report::{Diagnostic, Status};

/// One shader with wavecheck's allocation.
#[derive(Serialize)]
pub struct Shader {
    pub name: String,
    pub instructions: usize,
    pub alloc_seconds: f64,
    /// That without liveness, which ACO has from an earlier pass.
    pub assignment_seconds: f64,
    pub cost: Cost,
    pub cost_by_aco: Cost,
    #[serde(skip)]
    pub listing: String,
}

/// One result for each shader. `inspect` is shown each allocation by name, and has to check it.
pub(super) fn allocate(
    log: &str,
    cpu: Option<&str>,
    inspect: impl Fn(&str, Judged) -> Result<(), Diagnostic> + Sync,
) -> Result<Vec<Result<Shader, Diagnostic>>, Diagnostic> {
    let each = |(index, shader): (usize, &Result<aco::Shader, ParseError>)| {
        let shader = shader.as_ref().map_err(cut_short)?;
        let name = format!("shader {}", index + 1);
        let lacking = || {
            Diagnostic::new(
                Status::BadInput,
                "malformed",
                format!("the log has no `After Spilling:` for {name}: add `liveinfo` to ACO_DEBUG"),
            )
        };
        let before = shader.before.as_ref().ok_or_else(lacking)?;
        let (input, started) = (Input::new(before, cpu)?, Instant::now());
        let allocated = allocate_timed(&input.problem, FastPaths::On);
        let time = started.elapsed();
        let (allocation, liveness) = allocated
            .map_err(|error| judge::refusal(&error.renumbered(|inst| input.twin(inst)), input.origins()))?;
        let lowered = input.with(&allocation);
        inspect(
            &name,
            Judged { problem: &lowered.problem, allocation: &lowered.allocation, origins: &lowered },
        )?;
        Ok(Shader {
            instructions: before.instructions(),
            alloc_seconds: time.as_secs_f64(),
            assignment_seconds: (time - liveness).as_secs_f64(),
            cost: lowered.cost(),
            cost_by_aco: shader.after.cost(),
            listing: format!("{name}:\n{}\n", lowered.listing(log)),
            name,
        })
    };
    Ok(aco::read_log(log)?.par_iter().enumerate().map(each).collect())
}
