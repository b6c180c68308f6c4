//! Checks ACO's register allocation, from a RADV log.

use std::time::{Duration, Instant};

use rayon::prelude::*;
use wavecheck_core::problem::{BlockId, InstId, Location, Part};
use wavecheck_core::source::{ParseError, Span};
use wavecheck_interop::aco::{self, Lowered, Shader};

use super::{Checked, Extras, Scope, allocation};
use crate::judge::{Judged, Origins};
use crate::report::{Diagnostic, OnFault, Report, Source, Status};
use crate::target::{self, Claim};

const STAGE: &str = "allocation";

/// What is proved of a shader that holds. `cpu` is the value of `--target`.
pub fn scope(cpu: Option<&str>) -> Scope {
    let widths = cpu.is_none().then_some("gfx9's wider writes of 16-bit results, for which give --target");
    let leaves_open = ["ACO's spilling and other passes"].into_iter().chain(widths);
    Scope { proves: allocation::PROVES, leaves_open: leaves_open.collect() }
}

/// The report of a shader that the log has only the beginning of.
pub(crate) fn cut_short(place: &ParseError) -> Diagnostic {
    Diagnostic::new(Status::Undecided, "cut-short", &place.message).at(place.span, "")
}

/// Shaders have no names, and so go by their numbers.
pub(super) fn shader_name(index: usize) -> String {
    format!("shader {}", index + 1)
}

/// Checks the shaders in parallel.
pub fn check(
    log: Source,
    cpu: Option<&str>,
    extras: Extras,
    on_fault: OnFault,
) -> Result<Vec<Checked>, Report> {
    let gpu = target::resolve(Claim::of(cpu, "--target"))
        .and_then(|gpu| gpu.map(target::TargetId::known_to_llvm).transpose())
        .map_err(Diagnostic::finish)?;
    let cpu = gpu.as_ref().map(|gpu| gpu.processor.as_str());
    let shaders = aco::read_log(log.text).map_err(|error| Diagnostic::from(error).finish_in(log))?;
    let lines = log.lines();
    let each = |(index, shader): (usize, &Result<Shader, ParseError>)| {
        let (name, started) = (shader_name(index), Instant::now());
        let shader = match shader {
            Ok(shader) => shader,
            Err(cut) => {
                return Ok(Checked::new(
                    &name,
                    STAGE,
                    0,
                    Duration::ZERO,
                    Some(cut_short(cut).finish_among(&lines)),
                ));
            }
        };
        let diagnostic = match aco::lower(&shader.after, cpu).map_err(Diagnostic::from) {
            Ok(lowered) => extras.judge(&name, judged(&lowered), log.text).2,
            Err(diagnostic) if diagnostic.status() == Status::Undecided => Some(diagnostic),
            Err(diagnostic) => return Err(diagnostic.finish_among(&lines)),
        };
        let renamed = |span| {
            Diagnostic::new(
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
            shader
                .before
                .is_none()
                .then(|| Diagnostic::new(Status::Undecided, "unsupported", why).note(advice))
        };
        let diagnostic =
            diagnostic.or_else(|| aco::wrong_operand(shader).map(renamed)).or_else(without_input);
        let report = diagnostic.map(|diagnostic| diagnostic.finish_among(&lines));
        report.iter().for_each(|report| on_fault.tell(report));
        Ok(Checked::new(&name, STAGE, shader.after.instructions(), started.elapsed(), report))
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
