//! Helper lanes, and lanes that stop for good.
//!
//! In whole-quad mode exec has the helpers, and a store runs in exact mode, without them. After the last
//! statement that could notice them they are dropped, and the rest of the program is exact.
//!
//! A lane can stop while it waits in some saved mask. So those are left as they are, and exec is cut down to
//! the lanes that are alive wherever it is restored.

use wavecheck_core::lanes::LaneMask;
use wavecheck_core::program::{Action, Program, Retire, Statement};

use super::Selector;
use super::masks::Logic;
use crate::amd::builder::{Branch, Label, Src};

/// How many of the outermost statements run in whole-quad mode.
pub(super) fn statements_with_helpers(program: &Program) -> usize {
    let notices =
        |it: &Statement| it.action.has(|it| matches!(it, Action::Define { op, .. } if op.crosses_lanes()));
    let has_any = program.has_helpers
        || program.body.has(|it| matches!(it, Action::Retire { how: Retire::Demote, .. }));
    has_any.then(|| program.body.statements.iter().rposition(notices)).flatten().map_or(0, |last| last + 1)
}

impl Selector<'_> {
    /// Switches off the lanes that do not start.
    pub(super) fn start_lanes(&mut self, is_whole_quad: bool, end: Label) {
        let (all, real) = (self.wave().all(), self.program.lanes & self.wave().all());
        let first: LaneMask = if is_whole_quad { self.program.first_lanes(self.wave()) } else { real };
        if first != all {
            self.logic_into(Src::EXEC, Logic::AND, &[Src::EXEC, Src::Const(first.0)]);
            self.go_on_unless_empty(end);
        }
        self.real = is_whole_quad.then(|| self.logic(Logic::AND, &[Src::EXEC, Src::Const(real.0)]));
        self.alive = self.program.body.has(Action::retires).then(|| self.logic(Logic::MOVE, &[Src::EXEC]));
    }

    pub(super) fn drop_helpers(&mut self, end: Label) {
        if let Some(real) = self.real.take() {
            self.logic_into(Src::EXEC, Logic::AND, &[Src::EXEC, real]);
            self.go_on_unless_empty(end);
        }
    }

    pub(super) fn is_helper(&mut self) -> Src {
        self.real.map_or(Src::Const(0), |real| self.logic(Logic::NOT, &[real]))
    }

    /// Has `emit` add code that only real lanes run.
    pub(super) fn in_exact_mode(&mut self, emit: impl FnOnce(&mut Self)) {
        let Some(real) = self.real else { return emit(self) };
        let [exact, restore, after] = [(); 3].map(|()| self.code.label());
        let saved = self.logic(Logic::MOVE, &[Src::EXEC]);
        self.logic_into(Src::EXEC, Logic::AND, &[Src::EXEC, real]);
        self.code.end_block(Branch::OnExec { empty: restore, running: exact }, &[exact, after], exact);
        emit(self);
        self.code.end_block(Branch::Jump(restore), &[after], restore);
        self.logic_into(Src::EXEC, Logic::MOVE, &[saved]);
        self.code.end_block(Branch::Jump(after), &[], after);
    }

    /// The wave goes to `skip` if no running lane is left.
    pub(super) fn retire(&mut self, how: Retire, condition: Src, skip: Label) {
        let alive = self.alive.expect("it is there in any program that retires lanes");
        let chosen = self.logic(Logic::AND, &[condition, Src::EXEC]);
        if how == Retire::Discard || self.real.is_none() {
            self.logic_into(alive, Logic::AND_NOT, &[alive, chosen]);
        }
        if let Some(real) = self.real {
            self.logic_into(real, Logic::AND_NOT, &[real, chosen]);
            let quads = self.code.make_mask(&format!("s_wqm_b{}", self.wave().lanes()), &[real]);
            self.logic_into(alive, Logic::AND, &[alive, quads]);
        }
        self.keep_alive_lanes();
        self.go_on_unless_empty(skip);
    }

    pub(super) fn keep_alive_lanes(&mut self) {
        self.alive.into_iter().for_each(|alive| self.logic_into(Src::EXEC, Logic::AND, &[Src::EXEC, alive]));
    }
}
