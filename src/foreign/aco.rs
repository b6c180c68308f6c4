//! Checks ACO's register allocation, from a RADV log.

use std::time::Instant;

use rayon::prelude::*;
use wavecheck_core::problem::{BlockId, InstId, Location, Part};
use wavecheck_core::source::Span;
use wavecheck_interop::aco::{self, Lowered, Shader};

use super::{Checked, Extras};
use crate::judge::{Judged, Origins};
use crate::report::{Draft, OnFault, Report, Source, Status};

/// Checks the shaders in parallel. They have no names, and so go by their numbers.
pub fn check(
    log: Source,
    cpu: Option<&str>,
    extras: Extras,
    on_fault: OnFault,
) -> Result<Vec<Checked>, Report> {
    let shaders = aco::shaders(log.text).map_err(|error| Draft::from(error).finish_in(log))?;
    let each = |(index, shader): (usize, &Shader)| {
        let (name, started) = (format!("shader {}", index + 1), Instant::now());
        let draft = match aco::lower(&shader.after, cpu).map_err(Draft::from) {
            Ok(lowered) => extras.judge(&name, judged(&lowered), log.text).2,
            Err(draft) if draft.status() == Status::Undecided => Some(draft),
            Err(draft) => return Err(draft.finish_in(log)),
        };
        let renamed = |span| {
            Draft::new(
                Status::Fault,
                "wrong-operand",
                "allocation has dropped this instruction, or changed what it reads or a register that was fixed",
            )
            .at(span, "")
        };
        let without_input = || {
            let why = format!(
                "{name} has no `After Spilling:`, so it cannot be held against the allocator's input"
            );
            let advice = "add `liveinfo` to ACO_DEBUG";
            shader.before.is_none().then(|| Draft::new(Status::Undecided, "unsupported", why).note(advice))
        };
        let draft = draft.or_else(|| aco::wrong_operand(shader).map(renamed)).or_else(without_input);
        let report = draft.map(|draft| draft.finish_in(log));
        report.iter().for_each(|report| on_fault.tell(report));
        Ok(Checked::new(&name, "allocation", shader.after.instructions(), started.elapsed(), report))
    };
    shaders.par_iter().enumerate().map(each).collect::<Vec<_>>().into_iter().collect()
}

fn judged(lowered: &Lowered) -> Judged<'_> {
    Judged { problem: &lowered.problem, allocation: &lowered.allocation, origins: lowered }
}

impl Origins for Lowered {
    fn inst_span(&self, inst: InstId) -> Option<Span> {
        self.spans[inst]
    }

    fn part_name(&self, part: Part) -> String {
        format!("%{}", self.numbers[part.value])
    }

    fn block_name(&self, block: BlockId) -> String {
        format!("BB{}", block.as_u32())
    }

    fn location_name(&self, location: Location) -> Option<String> {
        Lowered::location_name(self, location)
    }
}
