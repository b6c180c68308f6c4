//! The stage `smt`: z3 decides whether a function's final code refines its IR.

use std::sync::Arc;
use std::time::{Duration, Instant};

use wavecheck_amd::target::MAX_GROUP;
use wavecheck_core::lanes::LaneMask;
use wavecheck_interop::convention::{Kind, kernel_offsets};
use wavecheck_ir::Definition;
use wavecheck_smt::refine::{Code, Counterexample, Ir, Launches, Limits, PlainLaunch, Verdict, refines};

use super::binary::IMAGE;
use super::describe::Words;
use super::input::{Given, Input};
use super::machine::Manner;
use super::search::Found;
use super::subject::{Start, Subject};
use super::trial::{ARGUMENTS, Bench, Judged, Void};
use super::{Final, SMT, intrinsics, waits};
use crate::foreign::Checked;
use crate::report::Source;
use crate::smt::{self, Outcome};

/// The interpreter may take so many instructions over a counterexample.
const STEP_LIMIT: u64 = 1 << 18;

impl Subject<'_> {
    pub(super) fn launches(&self, bench: &Bench) -> Result<Launches, Void> {
        let ([least, most], lanes) = (self.group_limits(), self.wave.lanes() as u32);
        let all = self.wave.all();
        let mut plain = match (self.function.required_group, self.kind) {
            (Some(group), Kind::Kernel) => vec![(group, all)],
            (None, Kind::Kernel) => vec![([least, 1, 1], all), ([lanes.clamp(least, most), 1, 1], all)],
            (group, _) => {
                [LaneMask::first(1), all].map(|it| (group.unwrap_or([lanes.min(most), 1, 1]), it)).into()
            }
        };
        plain.dedup();
        let (_, end) = kernel_offsets(self.function, &self.binary.triple);
        let with_blocks = |(group, exec): ([u32; 3], LaneMask)| {
            let mut blocks = bench.with_blank_dispatch(group, |_, blocks| blocks)?;
            if self.kind == Kind::Kernel {
                blocks[0] = (ARGUMENTS + end, blocks[0].1.get(end as usize..).unwrap_or_default().to_vec());
            }
            Ok(PlainLaunch {
                group,
                exec: exec & LaneMask::first(group.iter().product::<u32>().min(lanes) as usize),
                blocks,
            })
        };
        let plain = plain.into_iter().map(with_blocks).collect::<Result<_, _>>()?;
        Ok(Launches {
            least_items: least,
            most_items: most,
            required_group: self.function.required_group,
            plain,
        })
    }

    /// The parts of the image that the program may change.
    fn mutable_variables(&self) -> Vec<std::ops::Range<u64>> {
        let symbols = self.program.module().symbols.iter();
        let is_mutable = |it: &Definition| match it {
            Definition::Variable(variable) => {
                !variable.is_constant || matches!(variable.initial, wavecheck_ir::Initial::External)
            }
            _ => false,
        };
        let places =
            symbols.filter(|it| is_mutable(&it.definition)).filter_map(|it| self.binary.place_of(&it.name));
        places
            .filter(|it| it.start < it.end && it.end <= self.binary.loaded.object.image.len() as u64)
            .collect()
    }
}

impl<'a> Bench<'a> {
    fn replay(&self, found: Counterexample) -> Option<Found<'a>> {
        let Counterexample { group, group_id, exec, arguments, memory } = found;
        let subject = self.site.subject;
        let ([least, most], items) = (subject.group_limits(), group.iter().product::<u32>());
        let is_kernel = subject.kind == Kind::Kernel;
        // The grid must fit the packet too.
        let fits = group
            .iter()
            .zip(group_id)
            .all(|(size, id)| id.checked_add(1).and_then(|it| it.checked_mul(*size)).is_some());
        (fits
            && items <= most.min(MAX_GROUP)
            && (items >= least || !is_kernel)
            && (is_kernel || exec.iter().all(|it| it < items as usize)))
        .then_some(())?;
        let exec = if is_kernel { subject.wave.all() } else { exec };
        let input = Input::given(group, group_id, exec, Arc::new(Given { arguments, memory }));
        let expected = self.interpret(&input, STEP_LIMIT).ok()?;
        // Only with noise in them can it be seen whether registers are kept.
        let manners = [None, Some(1)].map(|noise| Manner { noise, ..Manner::default() });
        let Judged { failure, mode_change } = manners
            .into_iter()
            .find_map(|it| self.judge(&input, &expected, it).ok().filter(|it| it.failure.is_some()))?;
        Some(Found { input, expected, failure: failure?, mode_change })
    }

    pub(super) fn prove(&self, limits: Limits) -> Verdict<Found<'a>> {
        let (site, subject) = (&self.site, self.site.subject);
        let prove = |launches: Launches| {
            let (offsets, end) = kernel_offsets(subject.function, &subject.binary.triple);
            let is_hsa = subject.binary.loaded.is_hsa;
            let ir = Ir {
                program: subject.program,
                symbol: subject.symbol,
                kind: subject.kind,
                layout: &subject.layout,
                offsets,
                implicit_arguments: is_hsa.then_some(
                    ARGUMENTS + self.implicit_offset(if subject.kind == Kind::Kernel { end } else { 0 }),
                ),
                has_dispatch_packet: is_hsa,
                variables: subject.variables.iter().map(|&(symbol, start)| (symbol, IMAGE + start)).collect(),
                shared: site.shared.clone(),
                has_flat_scratch: subject.has_flat_scratch,
                preserved: subject.preserved(),
                fences_its_barriers: subject.fences_its_barriers(),
                stack_pointer: site.stack_pointer,
                intrinsics: &intrinsics::meaning,
            };
            self.with_blank_dispatch(launches.plain[0].group, |dispatch, _| {
                let implicit = ir.implicit_arguments.unwrap_or(ARGUMENTS);
                let mut code = Code {
                    end: site.end(),
                    variables: subject.mutable_variables(),
                    ..Code::of_kernel(dispatch)
                };
                if let Start::Entry(entry) = subject.start {
                    (code.presets, code.id_fields) = site.specials(entry, dispatch, implicit);
                }
                refines(&ir, &code, &launches, limits, &mut |it| self.replay(it))
            })
        };
        subject.launches(self).and_then(prove).unwrap_or_else(|void| Verdict::Unknown(void.to_string()))
    }
}

pub(super) fn not_proved(name: &str, why: &str) -> Checked {
    let report = smt::unknown(name, why).finish();
    Checked { outcome: Some(Outcome::Unknown), ..Checked::new(name, SMT, 0, Duration::ZERO, Some(report)) }
}

impl Final<'_> {
    /// A proof takes each load to have arrived and each instruction to be legal, so it needs the check of hazards too.
    fn first_hazard(&self, subject: &Subject) -> Option<String> {
        let reached = subject.program.reachable(subject.symbol).into_iter();
        let mut functions = reached
            .filter_map(|it| Some((&self.module.symbols[it as usize].name, self.module.function(it)?)));
        functions
            .find_map(|(name, function)| waits::check(&self.binary, name, Some(function), &|_| None)?.report)
            .map(|it| it.message)
    }

    pub(super) fn prove(&self, subject: &Subject, limits: smt::Limits, blames: impl Fn() -> bool) -> Checked {
        let (started, bench) = (Instant::now(), Bench::new(subject));
        let verdict = match bench.prove(limits.into()) {
            Verdict::Proved { .. } if let Some(hazard) = self.first_hazard(subject) => {
                Verdict::Unknown(format!("a proof needs the stage `hazards` to hold, and {hazard}"))
            }
            verdict => verdict,
        };
        let (outcome, diagnostic) =
            smt::told(subject.name, &verdict, |found| Words { subject, found }.diagnostic());
        let report = diagnostic.map(|it| match outcome {
            Outcome::Refuted => it,
            _ => it.at(subject.function.span, ""),
        });
        let report = report.map(|it| it.finish_in(Source { name: &self.source.0, text: &self.source.1 }));
        report.iter().for_each(|it| self.job.on_fault.tell(it));
        let mut checked = Checked {
            outcome: Some(outcome),
            ..Checked::new(subject.name, SMT, subject.instructions(), started.elapsed(), report)
        };
        if let Verdict::Refuted(found, _) = &verdict
            && blames()
        {
            self.blame(&bench, found).into_iter().for_each(|it| it.apply(&mut checked));
        }
        checked
    }
}
