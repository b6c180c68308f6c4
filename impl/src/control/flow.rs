//! Linearizes structured control flow, and inserts the exec masks that it needs.
//!
//! A divergent `if` runs its sides one after the other, each with its own lanes, and the lanes that came
//! through either reconverge after it. A lane that breaks or continues is simply made inactive: the loop
//! restores it, for the next iteration or at its exit. Guarantees that the wave skips ahead whenever exec
//! becomes zero, so no statement ever runs without an active lane. The blocks have both linear and
//! logical edges, as in Mesa's ACO.

use smallvec::SmallVec;
use wavecheck_core::lanes::LaneMask;
use wavecheck_core::program::{Action, Block, Exit, If, Jump, Jumps, Loop, Op, Statement, Type, ValueId};

use super::helpers::statements_with_helpers;
use super::{Assigned, Branch, Label, Logic, Lowering, Select};

/// What the statements of a block are inside of.
#[derive(Clone, Copy)]
struct Region<'a, Mask> {
    /// Where the wave goes if no lane is left active.
    skip: Label,
    /// Whether other lanes of the innermost loop's iteration are waiting for their side of an `if`.
    is_divergent: bool,
    innermost: Option<&'a OpenLoop<'a, Mask>>,
}

struct OpenLoop<'a, Mask> {
    source: &'a Loop,
    jumps: Jumps,
    header: Label,
    /// Where the wave goes once every lane has broken.
    done: Label,
    /// Where those lanes reconverge.
    after: Label,
    /// The lanes that have continued in this iteration, if they do not all continue together.
    continued: Option<Mask>,
}

impl<S: Select> Lowering<'_, S> {
    pub(super) fn body(&mut self) {
        let (end, program) = (self.code.label(), self.program);
        let region = Region { skip: end, is_divergent: false, innermost: None };
        let (whole_quad, exact) = program.body.statements.split_at(statements_with_helpers(program));
        self.start_lanes(!whole_quad.is_empty(), end);
        self.statement_run(whole_quad, region);
        self.drop_helpers(end);
        self.statement_run(exact, region);
        *self.code.span() = Some(program.body.exit.span);
        self.code.end_block(Branch::Jump(end), &[end], end);
        let nothing = self.code.label();
        self.code.end_block(Branch::End, &[], nothing);
    }

    /// Ends a block that has switched lanes off.
    pub(super) fn skip_if_exec_is_zero(&mut self, empty: Label) {
        let running = self.code.label();
        self.code.end_block(Branch::OnExec { empty, running }, &[running], running);
    }

    fn statements(&mut self, block: &Block, region: Region<S::Mask>) {
        self.statement_run(&block.statements, region);
        *self.code.span() = Some(block.exit.span);
    }

    fn statement_run(&mut self, statements: &[Statement], region: Region<S::Mask>) {
        let stores = |it: &Statement| matches!(it.action, Action::Store { .. });
        for run in statements.chunk_by(|a, b| stores(a) && stores(b)) {
            let emit = |this: &mut Self| run.iter().for_each(|statement| this.statement(statement, region));
            if stores(&run[0]) { self.in_exact_mode(emit) } else { emit(self) }
        }
    }

    fn statement(&mut self, statement: &Statement, region: Region<S::Mask>) {
        *self.code.span() = Some(statement.span);
        match &statement.action {
            Action::Define { result, op: Op::IsHelper } => {
                let mask = self.is_helper();
                self.code.define_mask(*result, mask);
            }
            Action::Define { result, op } => self.code.define(*result, op),
            Action::Store { to, value } => self.code.store(*to, *value),
            Action::Retire { how, condition } => {
                self.retire(*how, self.code.mask_of(*condition), region.skip)
            }
            Action::If(it) if self.program.values[it.condition].uniform => self.uniform_if(it, region),
            Action::If(it) => self.divergent_if(it, region),
            Action::Loop(it) => self.lower_loop(it, region.skip),
        }
    }

    /// Whether lanes can stop for good in `block`.
    fn ends_lanes(&self, block: &Block) -> bool {
        self.alive.is_some() && block.has(Action::retires)
    }

    /// Ends a block that has restored exec. Unless lanes `may_be_gone`, some are sure to run at `next`.
    fn resume(&mut self, may_be_gone: bool, skip: Label, next: Label) {
        self.code.end_block(
            if may_be_gone { Branch::OnExec { empty: skip, running: next } } else { Branch::Jump(next) },
            &[],
            next,
        );
    }

    fn uniform_if(&mut self, it: &If, region: Region<S::Mask>) {
        let [then, otherwise, join] = [(); 3].map(|()| self.code.label());
        self.declare(&it.results);
        self.code.test(self.code.mask_of(it.condition));
        self.code.end_block(Branch::OnFlag { clear: otherwise, set: then }, &[then, otherwise], then);
        for (side, next) in [(&it.then, otherwise), (&it.otherwise, join)] {
            self.statements(side, region);
            if side.exit.jump == Jump::Yield {
                self.assign(&it.results, &side.exit.values, false);
                self.code.end_block(Branch::Jump(join), &[join], next);
            } else {
                self.jump(&side.exit, region, next);
            }
        }
    }

    fn divergent_if(&mut self, it: &If, region: Region<S::Mask>) {
        let [then, between, otherwise, end, join] = [(); 5].map(|()| self.code.label());
        let has_else = !(it.otherwise.statements.is_empty()
            && it.otherwise.exit.jump == Jump::Yield
            && it.results.is_empty());
        let (condition, span) = (self.code.mask_of(it.condition), *self.code.span());
        self.declare(&it.results);
        let mut waiting = self.code.logic(Logic::AndNot, &[S::EXEC, condition]);
        self.code.logic_into(S::EXEC, Logic::And, &[S::EXEC, condition]);
        let (after_then, others) = if has_else { (between, otherwise) } else { (end, join) };
        self.code.end_block(Branch::OnExec { empty: after_then, running: then }, &[then, others], then);
        self.side(it, &it.then, Region { skip: after_then, is_divergent: true, ..region }, join);
        if has_else {
            let through = self.code.logic(Logic::Move, &[S::EXEC]);
            self.code.logic_into(S::EXEC, Logic::Move, &[std::mem::replace(&mut waiting, through)]);
            if self.ends_lanes(&it.then) {
                self.keep_alive_lanes();
            }
            self.code.end_block(Branch::OnExec { empty: end, running: otherwise }, &[], otherwise);
            self.side(it, &it.otherwise, Region { skip: end, is_divergent: true, ..region }, join);
        }
        *self.code.span() = span;
        self.code.logic_into(S::EXEC, Logic::Or, &[S::EXEC, waiting]);
        let ends_lanes = self.ends_lanes(&it.then) || self.ends_lanes(&it.otherwise);
        if ends_lanes {
            self.keep_alive_lanes();
        }
        let loses_lanes = [&it.then, &it.otherwise].into_iter().any(|side| self.program.jumps(side).any());
        self.resume(loses_lanes || ends_lanes, region.skip, join);
    }

    /// One side of a divergent `if`. The wave goes on at the region's `skip`.
    fn side(&mut self, it: &If, side: &Block, region: Region<S::Mask>, join: Label) {
        self.statements(side, region);
        if side.exit.jump == Jump::Yield {
            self.assign(&it.results, &side.exit.values, true);
            self.code.end_block(Branch::Jump(region.skip), &[join], region.skip);
        } else {
            self.jump(&side.exit, region, region.skip);
        }
    }

    fn lower_loop(&mut self, it: &Loop, skip: Label) {
        let (jumps, span, ends_lanes) =
            (self.program.jumps(&it.body), *self.code.span(), self.ends_lanes(&it.body));
        let [header, latch, restore, after] = [(); 4].map(|()| self.code.label());
        self.declare(&it.results);
        self.declare(&it.carried);
        self.assign(&it.carried, &it.initial, false);
        let entered = (jumps.is_divergent() || ends_lanes).then(|| self.code.logic(Logic::Move, &[S::EXEC]));
        self.code.end_block(Branch::Jump(header), &[header], header);

        let continued =
            jumps.divergent_continue.then(|| self.code.logic(Logic::Move, &[S::constant(LaneMask::NONE)]));
        let done = if entered.is_some() { restore } else { after };
        let open = OpenLoop { source: it, jumps, header, done, after, continued };
        let region = Region {
            skip: if continued.is_some() { latch } else { done },
            is_divergent: false,
            innermost: Some(&open),
        };
        self.statements(&it.body, region);
        self.jump(&it.body.exit, region, region.skip);

        *self.code.span() = span;
        if let Some(continued) = continued {
            self.code.logic_into(S::EXEC, Logic::Move, &[continued]);
            if ends_lanes {
                self.keep_alive_lanes();
            }
            self.code.end_block(Branch::OnExec { empty: restore, running: header }, &[], restore);
        }
        if let Some(entered) = entered {
            self.code.logic_into(S::EXEC, Logic::Move, &[entered]);
            if ends_lanes {
                self.keep_alive_lanes();
            }
            self.resume(ends_lanes, skip, after);
        }
    }

    /// Ends a block with a `break` or a `continue`, and opens `next`.
    fn jump(&mut self, exit: &Exit, region: Region<S::Mask>, next: Label) {
        let open = region.innermost.expect("a valid program jumps only inside loops");
        let (lanes, wave) = if exit.jump == Jump::Break {
            self.assign(&open.source.results, &exit.values, open.jumps.is_divergent());
            (open.after, open.done)
        } else {
            self.assign(&open.source.carried, &exit.values, open.jumps.divergent_continue);
            open.continued
                .into_iter()
                .for_each(|continued| self.code.logic_into(continued, Logic::Or, &[continued, S::EXEC]));
            (open.header, open.header)
        };
        let leaves_others = region.is_divergent || open.continued.is_some();
        if leaves_others {
            self.code.logic_into(S::EXEC, Logic::Move, &[S::constant(LaneMask::NONE)]);
        }
        self.code.end_block(Branch::Jump(if leaves_others { region.skip } else { wave }), &[lanes], next);
    }

    fn declare(&mut self, ids: &[ValueId]) {
        ids.iter().for_each(|&id| self.code.declare(id));
    }

    /// `keeps_others` says that inactive lanes have their own bits in the masks.
    fn assign(&mut self, targets: &[ValueId], sources: &[ValueId], keeps_others: bool) {
        let pair = |(&target, &source): (&ValueId, &ValueId)| {
            if keeps_others && self.program.values[target].ty == Type::I1 {
                let [new, old] = [source, target].map(|id| self.code.mask_of(id));
                return (target, Assigned::Mask(self.code.blend(S::EXEC, new, old)));
            }
            (target, Assigned::Value(source))
        };
        let pairs: SmallVec<[_; 4]> = targets.iter().zip(sources).map(pair).collect();
        self.code.assign(&pairs);
    }
}
