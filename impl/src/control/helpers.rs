//! Helper lanes, and lanes that stop for good.
//!
//! In whole-quad mode (WQM) exec has the helpers, and a store runs in exact mode, without them. After the last
//! statement that could notice them they are dropped, and the rest of the program is exact.
//!
//! A lane can stop while it waits in some saved mask. So those are left as they are, and exec is cut down to
//! the lanes that are alive wherever it is restored.

use wavecheck_core::lanes::LaneMask;
use wavecheck_core::program::{Action, Program, Retire, Statement};

use super::{Branch, Label, Logic, Lowering, Select};

/// How many of the outermost statements run in whole-quad mode.
pub(super) fn statements_with_helpers(program: &Program) -> usize {
    let notices =
        |it: &Statement| it.action.has(|it| matches!(it, Action::Define { op, .. } if op.crosses_lanes()));
    let has_any = program.has_helpers
        || program.body.has(|it| matches!(it, Action::Retire { how: Retire::Demote, .. }));
    has_any.then(|| program.body.statements.iter().rposition(notices)).flatten().map_or(0, |last| last + 1)
}

impl<S: Select> Lowering<'_, S> {
    /// Switches off the lanes that do not start.
    pub(super) fn start_lanes(&mut self, is_whole_quad: bool, end: Label) {
        let (all, real) = (self.wave.all(), self.program.lanes & self.wave.all());
        let first: LaneMask = if is_whole_quad { self.program.first_lanes(self.wave) } else { real };
        if first != all {
            self.code.logic_into(S::EXEC, Logic::And, &[S::EXEC, S::constant(first)]);
            self.skip_if_exec_is_zero(end);
        }
        self.real = is_whole_quad.then(|| self.code.logic(Logic::And, &[S::EXEC, S::constant(real)]));
        self.alive = self.program.body.has(Action::retires).then(|| self.code.logic(Logic::Move, &[S::EXEC]));
    }

    pub(super) fn drop_helpers(&mut self, end: Label) {
        if let Some(real) = self.real.take() {
            self.code.logic_into(S::EXEC, Logic::And, &[S::EXEC, real]);
            self.skip_if_exec_is_zero(end);
        }
    }

    pub(super) fn is_helper(&mut self) -> S::Mask {
        self.real.map_or(S::constant(LaneMask::NONE), |real| self.code.logic(Logic::Not, &[real]))
    }

    /// Has `emit` add code that only real lanes run.
    pub(super) fn in_exact_mode(&mut self, emit: impl FnOnce(&mut Self)) {
        let Some(real) = self.real else { return emit(self) };
        let [exact, restore, after] = [(); 3].map(|()| self.code.label());
        let saved = self.code.logic(Logic::Move, &[S::EXEC]);
        self.code.logic_into(S::EXEC, Logic::And, &[S::EXEC, real]);
        self.code.end_block(Branch::OnExec { empty: restore, running: exact }, &[exact, after], exact);
        emit(self);
        self.code.end_block(Branch::Jump(restore), &[after], restore);
        self.code.logic_into(S::EXEC, Logic::Move, &[saved]);
        self.code.end_block(Branch::Jump(after), &[], after);
    }

    /// The wave goes to `skip` if no active lane is left.
    pub(super) fn retire(&mut self, how: Retire, condition: S::Mask, skip: Label) {
        let alive = self.alive.expect("it is there in any program that retires lanes");
        let chosen = self.code.logic(Logic::And, &[condition, S::EXEC]);
        if how == Retire::Discard || self.real.is_none() {
            self.code.logic_into(alive, Logic::AndNot, &[alive, chosen]);
        }
        if let Some(real) = self.real {
            self.code.logic_into(real, Logic::AndNot, &[real, chosen]);
            let quads = self.code.whole_quads(real);
            self.code.logic_into(alive, Logic::And, &[alive, quads]);
        }
        self.keep_alive_lanes();
        self.skip_if_exec_is_zero(skip);
    }

    pub(super) fn keep_alive_lanes(&mut self) {
        self.alive.into_iter().for_each(|alive| self.code.logic_into(S::EXEC, Logic::And, &[S::EXEC, alive]));
    }
}
