//! Checks LLVM's register allocation of one function.

use std::time::{Duration, Instant};

use wavecheck_amd::banks::DWORD;
use wavecheck_amd::machine::Function;
use wavecheck_check::hints::{self, Attempt};
use wavecheck_check::kernel::Pair;
use wavecheck_check::{Fault, Loss, Outcome, Refusal, Side, Undefined, Verdict};
use wavecheck_core::problem::{BlockId, InstId, Location, Part};
use wavecheck_core::source::Span;
use wavecheck_interop::mir::Stage;

use super::{Checked, Extras};
use crate::judge::{Judged, Origins};
use crate::report::{Diagnostic, Report, Source, Status};

pub(super) const PROVES: &str = "every read gets its value, on every path and in every lane";
pub(super) const LEAVES_OPEN: &[&str] =
    &["the register classes of single opcodes, which -verify-machineinstrs checks"];

/// What stays the same about a fault from one pass to the next.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct FaultKey {
    code: &'static str,
    /// The value that it concerns, by its name before allocation.
    value: Option<String>,
}

/// A function with a fault, as it was before allocation.
pub(super) struct Faulty<'a> {
    pub(super) before: Function<'a>,
    pub(super) undefined: Undefined,
    pub(super) cpu: String,
    pub(super) key: FaultKey,
}

impl FaultKey {
    /// None unless there is certainly a fault.
    pub(super) fn of(attempt: &Attempt) -> Option<FaultKey> {
        let (fault, outcome) = (attempt.fault()?, &attempt.outcome);
        let part = match fault {
            Fault::Malformed(_) => None,
            Fault::Broken(broken) => broken.part,
            Fault::Lost(lost) => Some(lost.part),
        };
        let whole = |part: Part| Part::new(part.value, 0, outcome.problem.values[part.value].bytes);
        Some(FaultKey { code: fault.code(), value: part.map(|part| outcome.part_name(whole(part))) })
    }
}

/// Whether what is lost is an element of a tuple, which the IR may have left poison.
fn loses_an_element(outcome: &Outcome) -> bool {
    let Verdict::Fault(Fault::Lost(lost)) = &outcome.verdict else { return false };
    outcome.problem.values[lost.part.value].bytes > DWORD && lost.loss != Loss::StaleLanes
}

/// The report on the function `name`, unless it holds. An error means that a file is not what it should be.
fn report(
    name: &str,
    attempt: Result<Attempt, Refusal>,
    [before, after]: [Source; 2],
    extras: Extras,
) -> Result<Option<Report>, Report> {
    match attempt {
        Ok(Attempt { outcome, rests_on_a_guess }) => {
            let judged =
                Judged { problem: &outcome.problem, allocation: &outcome.allocation, origins: &outcome };
            let diagnostic =
                extras.describe(&format!("the allocation of `{name}`"), judged, after.text, &outcome.verdict);
            let doubt = rests_on_a_guess
                .then_some("unless another instruction was rematerialized here than was guessed");
            Ok(diagnostic
                .map(|diagnostic| doubt.into_iter().fold(diagnostic, Diagnostic::excused).finish_in(after)))
        }
        Err(Refusal { side, error }) => {
            let report = Diagnostic::from(error).finish_in(if side == Side::Before { before } else { after });
            if report.status == Status::Undecided { Ok(Some(report)) } else { Err(report) }
        }
    }
}

/// `find_undefined` tells which bytes of the first function only seem to be defined, if that can be known.
pub(super) fn check_function<'a>(
    [before, after]: [Function<'a>; 2],
    find_undefined: impl FnOnce(&Function) -> Option<Undefined>,
    cpu: &str,
    files: [Source<'a>; 2],
    extras: Extras,
) -> Result<(Checked, Option<Faulty<'a>>), Report> {
    let (started, mut undefined, mut waited) = (Instant::now(), None, Duration::ZERO);
    // That runs llc, whose time is not the check's.
    let ask = || {
        let asked = Instant::now();
        (undefined, waited) = (find_undefined(&before), asked.elapsed());
        undefined.clone()
    };
    let attempt = Pair::new(&before, &after, cpu).and_then(|mut pair| hints::search(&mut pair, ask));
    let (time, key) = (started.elapsed() - waited, attempt.as_ref().ok().and_then(FaultKey::of));
    let may_be_poison = undefined.is_none() && attempt.as_ref().is_ok_and(|it| loses_an_element(&it.outcome));
    let advice =
        "MIR does not show whether this element is poison in the IR; `wavecheck check` on the IR can tell";
    let report = report(before.name, attempt, files, extras)?
        .map(|it| if may_be_poison { it.with_note(advice) } else { it });
    let checked = Checked::new(before.name, Stage::Allocation.name(), before.body.insts.len(), time, report);
    let faulty =
        key.map(|key| Faulty { before, undefined: undefined.unwrap_or_default(), cpu: cpu.to_owned(), key });
    Ok((checked, faulty))
}

impl Origins for Outcome<'_> {
    fn inst_span(&self, inst: InstId) -> Option<Span> {
        Outcome::inst_span(self, inst)
    }

    fn part_name(&self, part: Part) -> String {
        Outcome::part_name(self, part)
    }

    fn block_name(&self, block: BlockId) -> String {
        Outcome::block_name(self, block)
    }

    fn location_name(&self, location: Location) -> Option<String> {
        Some(Outcome::location_name(self, location))
    }

    fn edit_span(&self, edit: usize) -> Option<Span> {
        Some(Outcome::edit_span(self, edit))
    }
}
