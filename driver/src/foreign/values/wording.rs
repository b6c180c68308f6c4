//! Puts what the stage `values` finds into the words and places of the user's files.

use wavecheck_amd::machine::Function;
use wavecheck_check::motion::{Failure, Fault, FaultKind, Undecided};
use wavecheck_check::{Refusal, Side};

use crate::report::{Diagnostic, Report, Source, Status};

/// Both arrays have what is from before the pass first.
pub(super) fn report(failure: Failure, name: &str, functions: [&Function; 2], files: [Source; 2]) -> Report {
    let [before, after] = functions;
    let line = |function: &Function, inst: usize| function.span(function.body.insts[inst].text);
    let (side, diagnostic) = match failure {
        Failure::Refused(Refusal { side, error }) => (side, Diagnostic::from(error)),
        Failure::Undecided(why) => {
            let diagnostic = Diagnostic::new(Status::Undecided, "not-followed", why);
            match why {
                Undecided::Rewritten(inst)
                | Undecided::LoadPastStore(inst)
                | Undecided::MayAlias(inst)
                | Undecided::UnknownLowering(inst)
                    if inst < after.body.insts.len() =>
                {
                    (Side::After, diagnostic.at(line(after, inst), ""))
                }
                _ => (Side::After, diagnostic),
            }
        }
        Failure::Fault(Fault { kind, before: original, after: changed, culprit }) => {
            let diagnostic = Diagnostic::new(Status::Fault, kind.code(), kind);
            match changed {
                Some(changed) => {
                    let diagnostic = diagnostic.at(line(after, changed), remark(kind));
                    let diagnostic = culprit
                        .into_iter()
                        .fold(diagnostic, |all, it| all.at(line(after, it), "it gets what this computes"));
                    let was = original
                        .map(|it| before.body.insts[it].text)
                        .filter(|&it| it != after.body.insts[changed].text);
                    let was = was.map(|it| format!("before the pass it was `{it}`"));
                    (Side::After, was.into_iter().fold(diagnostic, Diagnostic::note))
                }
                None => (
                    Side::Before,
                    original.into_iter().fold(diagnostic, |all, it| all.at(line(before, it), remark(kind))),
                ),
            }
        }
    };
    diagnostic.note(format!("in `{name}`")).finish_in(files[usize::from(side == Side::After)])
}

fn remark(kind: FaultKind) -> &'static str {
    match kind {
        FaultKind::WrongValue | FaultKind::WrongBranch => "this reads another value",
        FaultKind::StaleLanes => "this reads a value that has not reached all its lanes",
        FaultKind::MissingLanes => "this needs it in more lanes",
        FaultKind::ExtraLanes => "this runs in more lanes than the live ones",
        FaultKind::WrongExec => "this runs in other lanes",
        FaultKind::Reordered => "this no longer follows the same stores and side effects",
        FaultKind::Dropped => "the pass has taken this away",
        FaultKind::Added | FaultKind::Speculated => "this is new here",
        FaultKind::NotRestored => "a callee-saved register has another value here",
    }
}
