//! The stage `hazards`: llc's final code is legal, and lacks no wait.

use std::sync::LazyLock;
use std::time::Instant;

use wavecheck_check::hazards::rules::{self, Selection};
use wavecheck_check::hazards::{Findings, Hazard, amd};
use wavecheck_ir::Function;

use super::binary::Binary;
use super::blame::{Blame, Suspects};
use crate::foreign::Checked;
use crate::hazards::{Origin, Summary};
use crate::report::{Diagnostic, Status};

pub(super) const STAGE: &str = "hazards";

/// The IR's fences say what must be done by a barrier, and with none llc need not wait.
static RULES: LazyLock<Selection> = LazyLock::new(|| {
    Selection::new(
        false,
        ["lds-load-in-flight", "lds-store-at-barrier", "lds-read-at-barrier"]
            .into_iter()
            .filter_map(rules::named),
    )
});

/// With the function's address.
fn findings(binary: &Binary, name: &str, function: Option<&Function>) -> Option<(u64, Findings)> {
    let (object, code) = (&binary.loaded.object, binary.place_of(name)?);
    let bytes = object.image.get(code.start as usize..code.end as usize)?;
    let kernel = object.kernel(name);
    let wave = kernel.map_or(binary.wave(function), |it| it.descriptor.wave());
    let checked = amd::Function {
        descriptor: kernel.map(|it| it.descriptor),
        max_group: kernel.map(|it| it.max_group),
        xnack: binary.feature(function, "xnack"),
        splits_group: binary.feature(function, "tgsplit") == Some(true),
        has_tail_calls: false,
        ..amd::Function::bare(object.target, wave, bytes)
    };
    Some((code.start, amd::check_function(&checked, &RULES)))
}

/// None for a function that llc has dropped. `refusal` gives what the assembler says against llc's own text of a function.
pub(super) fn check(
    binary: &Binary,
    name: &str,
    function: Option<&Function>,
    refusal: &dyn Fn(&str) -> Option<String>,
) -> Option<Checked> {
    let started = Instant::now();
    if function.is_some_and(|it| !binary.suits(it)) {
        let why = Diagnostic::new(
            Status::Undecided,
            "unsupported",
            format!("`{name}` is for another GPU than its module"),
        );
        return Some(Checked::new(name, STAGE, 0, started.elapsed(), Some(why.finish())));
    }
    let ((address, findings), mut summary) = (findings(binary, name, function)?, Summary::default());
    summary.add(Origin { function: name, target: binary.target().name(), address }, &findings);
    let mut worst = summary.diagnostics().into_iter().rev().max_by_key(Diagnostic::status);
    if let Some(why) = worst
        .as_ref()
        .filter(|it| it.status() == Status::Undecided && !findings.undecided.is_empty())
        .and_then(|_| refusal(name))
    {
        let message = format!("llc emits an instruction that {} does not have, in `{name}`", binary.target());
        worst = Some(Diagnostic::new(Status::Fault, "illegal-instruction", message).note(why));
    }
    Some(Checked::new(name, STAGE, findings.instructions, started.elapsed(), worst.map(Diagnostic::finish)))
}

pub(super) fn blame(
    suspects: Suspects,
    binary: &Binary,
    name: &str,
    function: Option<&Function>,
) -> Option<Blame> {
    let fails = |binary: &Binary| {
        findings(binary, name, function).map(|(_, it)| !it.hazards.is_empty() || !it.undecided.is_empty())
    };
    let optional = suspects.among_optional_passes(fails);
    let Some(duty) = findings(binary, name, function)?.1.hazards.first().and_then(pass_with_duty) else {
        return optional;
    };
    // An earlier pass may bring two instructions together, as it has every right to.
    let passes = suspects.build.passes.on_machine_code();
    let mut later = passes.iter().skip_while(|it| it.name != duty).skip(1);
    optional.filter(|blame| later.any(|it| it.name == blame.pass)).or(Some(Blame::by_duty(duty)))
}

/// The pass of llc that adds the wait which is missing.
fn pass_with_duty(hazard: &Hazard) -> Option<&'static str> {
    let is_counter = !["s_waitcnt_depctr", "s_wait_alu"].iter().any(|it| hazard.mend.contains(it));
    match hazard.code {
        "missing-wait" if is_counter => Some("si-insert-waitcnts"),
        "missing-wait" | "missing-wait-states" => Some("post-RA-hazard-rec"),
        _ => None,
    }
}
