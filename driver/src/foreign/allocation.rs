//! Checks LLVM's register allocation of one function.

use std::time::{Duration, Instant};

use wavecheck_amd::banks::DWORD;
use wavecheck_check::{Fault, Loss, Verdict};
use wavecheck_core::problem::{BlockId, InstId, Location, Part};
use wavecheck_core::source::Span;
use wavecheck_interop::mir::{Function, Look, Paired, Refusal, Side, Stage, pair};

use super::{Checked, Extras};
use crate::judge::{Judged, Origins};
use crate::report::{Draft, Report, Source, Status};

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
    pub(super) cpu: String,
    pub(super) key: FaultKey,
}

/// The checker's verdict on one matching of two functions.
pub(super) struct Attempt<'a> {
    paired: Paired<'a>,
    verdict: Verdict,
}

impl<'a> Attempt<'a> {
    /// An error's side says which file it points into.
    pub(super) fn new(
        [before, after]: [Function<'a>; 2],
        cpu: &str,
        look: Look,
    ) -> Result<Attempt<'a>, (Side, Draft)> {
        let name = before.name;
        let paired =
            pair(before, after, cpu, look).map_err(|Refusal { side, error }| (side, error.into()))?;
        paired.problem.validate().map_err(|error| {
            let why = format!("`{name}` is not a function that llc could have made: {}", error.reason);
            (Side::Before, Draft::new(Status::BadInput, "malformed", why))
        })?;
        let verdict = wavecheck_check::check(&paired.problem, &paired.allocation);
        Ok(Attempt { paired, verdict })
    }

    pub(super) fn holds(&self) -> bool {
        matches!(self.verdict, Verdict::Holds)
    }

    fn rests_on_a_guess(&self) -> bool {
        matches!(&self.verdict, Verdict::Fault(fault) if fault.sites().any(|site| self.paired.is_guess(site)))
    }

    /// Whether what is lost is an element of a tuple, which the IR may have left poison.
    fn loses_an_element(&self) -> bool {
        let Verdict::Fault(Fault::Lost(lost)) = &self.verdict else { return false };
        self.paired.problem.values[lost.part.value].bytes > DWORD && lost.loss != Loss::StaleLanes
    }

    /// None unless there is certainly a fault.
    pub(super) fn fault(&self) -> Option<FaultKey> {
        let Verdict::Fault(fault) = &self.verdict else { return None };
        let part = match fault {
            Fault::Malformed(_) => None,
            Fault::Broken(broken) => broken.part,
            Fault::Lost(lost) => Some(lost.part),
        };
        let whole = |part: Part| Part::new(part.value, 0, self.paired.problem.values[part.value].bytes);
        let value = part.map(|part| self.paired.part_name(whole(part)));
        (!self.rests_on_a_guess()).then(|| FaultKey { code: fault.code(), value })
    }
}

/// The report of the last attempt on the function `name`, unless it holds. An error means that a file is not what it should be.
fn report(
    name: &str,
    attempt: Result<Attempt, (Side, Draft)>,
    [before, after]: [Source; 2],
    extras: Extras,
) -> Result<Option<Report>, Report> {
    match attempt {
        Ok(attempt) => {
            let Attempt { paired, verdict } = &attempt;
            let judged = Judged { problem: &paired.problem, allocation: &paired.allocation, origins: paired };
            let draft = extras.describe(&format!("the allocation of `{name}`"), judged, after.text, verdict);
            let doubt = attempt
                .rests_on_a_guess()
                .then_some("unless another instruction was repeated here than was guessed");
            Ok(draft.map(|draft| doubt.into_iter().fold(draft, Draft::excused).finish_in(after)))
        }
        Err((side, draft)) => {
            let report = draft.finish_in(if side == Side::Before { before } else { after });
            if report.status == Status::Undecided { Ok(Some(report)) } else { Err(report) }
        }
    }
}

/// Each attempt is slower than the one before it, and is made only if that did not hold. `read_again` gives the
/// functions anew, and `learn_undefined` tells the first which of its bytes are undefined, if that can be known.
pub(super) fn check_function<'a>(
    functions: [Function<'a>; 2],
    read_again: impl FnOnce() -> Result<[Function<'a>; 2], Report>,
    learn_undefined: impl FnOnce(&mut Function<'a>) -> bool,
    cpu: &str,
    files: [Source<'a>; 2],
    extras: Extras,
) -> Result<(Checked, Option<Faulty<'a>>), Report> {
    let (name, instructions) = (functions[0].name, functions[0].body.insts.len());
    let mut time = Duration::ZERO;
    let mut attempt = |functions, look| {
        let started = Instant::now();
        let attempt = Attempt::new(functions, cpu, look);
        time += started.elapsed();
        attempt
    };
    let (mut last, mut faulty, mut knows_undefined) = (attempt(functions, Look::Quick), None, false);
    if !last.as_ref().is_ok_and(Attempt::holds) {
        let [mut before, after] = read_again()?;
        last = attempt([before.clone(), after.clone()], Look::Careful);
        knows_undefined = last.as_ref().is_ok_and(|it| it.fault().is_some()) && learn_undefined(&mut before);
        if knows_undefined {
            last = attempt([before.clone(), after.clone()], Look::Careful);
        }
        if last.as_ref().is_ok_and(|it| !it.holds()) {
            let in_order = attempt([before.clone(), after], Look::CarefulInOrder);
            last = if in_order.as_ref().is_ok_and(Attempt::holds) { in_order } else { last };
        }
        faulty = last.as_ref().ok().and_then(Attempt::fault).map(|key| Faulty {
            before,
            cpu: cpu.to_owned(),
            key,
        });
    }
    let may_be_poison = !knows_undefined && last.as_ref().is_ok_and(Attempt::loses_an_element);
    let advice =
        "MIR does not show whether this element is poison in the IR; `wavecheck check` on the IR can tell";
    let report =
        report(name, last, files, extras)?.map(|it| if may_be_poison { it.with_note(advice) } else { it });
    Ok((Checked::new(name, Stage::Allocation.name(), instructions, time, report), faulty))
}

impl Origins for Paired<'_> {
    fn inst_span(&self, inst: InstId) -> Option<Span> {
        Paired::inst_span(self, inst)
    }

    fn part_name(&self, part: Part) -> String {
        Paired::part_name(self, part)
    }

    fn block_name(&self, block: BlockId) -> String {
        Paired::block_name(self, block)
    }

    fn location_name(&self, location: Location) -> Option<String> {
        Some(Paired::location_name(self, location))
    }

    fn edit_span(&self, edit: usize) -> Option<Span> {
        Some(Paired::edit_span(self, edit))
    }
}
