//! Whether `si-wqm` has run each instruction in the lanes that it needs, and in none that it must not run in.
//!
//! Before this pass a function has only live lanes. The pass keeps the order of its instructions, and puts changes of exec between them.
//!
//! 1. `lockstep` pairs the instructions, and shows that a live lane runs just what it ran before. `prologue` does so for `init.exec`.
//! 2. `lanes` follows the other lanes: how far each value is right, and how far each mask may reach.

mod lanes;
mod lockstep;
mod prologue;
mod slice;

use rustc_hash::FxHashMap;
use wavecheck_amd::machine::{Flags, Function, Inst, ModeRule, Role};

use super::verdict::{Failure, Fault, FaultKind};

/// What an instruction is after the pass.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Part {
    /// It stands for the instruction with this index before the pass.
    Original { inst: usize, is_strict: bool },
    /// It sets exec to the live lanes.
    Prologue,
    /// The pass has added it. `keeps_demoted` says that it ends a demotion, and has left lanes on that no longer live.
    Added { keeps_demoted: bool },
}

pub fn check(before: &Function, after: &Function) -> Result<(), Failure> {
    let rules = rules(before);
    let parts = lockstep::pair(before, after, &rules)?;
    lanes::check(before, after, &rules, &parts)
}

/// By instruction.
fn rules(function: &Function) -> Vec<Option<ModeRule>> {
    let mut known = FxHashMap::default();
    function
        .body
        .insts
        .iter()
        .map(|it| *known.entry(it.name).or_insert_with(|| ModeRule::of(it.name)))
        .collect()
}

/// Whether `before` has not been through the pass, and `after` has.
pub(super) fn are_lowered_between(before: &Function, after: &Function) -> bool {
    let asks = |function: &Function| {
        let mut pseudos = function.body.insts.iter().filter(|it| it.role() == Role::Unknown);
        pseudos.any(|it| ModeRule::of(it.name).is_some_and(ModeRule::is_lowered))
    };
    let switches = |function: &Function| {
        let is_switch = |it: &Inst| match it.role() {
            Role::WholeQuads => {
                function.body.operands(it).iter().any(|it| it.is_exec() && it.has(Flags::DEF))
            }
            role => matches!(role, Role::EnterWholeWave | Role::EnterWholeQuad),
        };
        function.body.insts.iter().any(is_switch)
    };
    let is_virtual = || after.body.operands.iter().any(|it| it.virtual_number().is_some());
    (asks(before) && !asks(after) || switches(after) && !switches(before)) && is_virtual()
}

fn fault(kind: FaultKind, before: Option<usize>, after: usize) -> Failure {
    Fault { kind, before, after: Some(after), culprit: None }.into()
}
