//! Cuts each block of the text after every change of exec, and says what its branch decides on.

use std::ops::Range;

use wavecheck_core::problem::{Constraint, Decision, Kind, Operand};

use super::edges::{ExecChange, Segment};
use super::{LowerError, Lowerer, Purpose};
use crate::machine::{Branch, Inst, OperandKind, Role, Traits};

impl Lowerer<'_, '_> {
    pub(super) fn lower_block(&mut self, position: usize) -> Result<(), LowerError> {
        let body = &self.function.body;
        let block = &body.blocks[position];
        self.block = position;
        let count_from_end = |end: usize, test: fn(&Inst) -> bool| {
            end - body.insts[block.insts.start..end].iter().rev().take_while(|inst| test(inst)).count()
        };
        let returns = block.successors.is_empty()
            && body.insts[block.insts.clone()]
                .last()
                .is_some_and(|last| matches!(last.role(), Role::Return(_)));
        let branches = match returns {
            true => block.insts.end - 1,
            false => count_from_end(block.insts.end, |inst| matches!(inst.role(), Role::Branch(_))),
        };
        let terminators = count_from_end(branches, |inst| inst.is(Traits::TERMINATOR));
        let mut at = block.insts.start;
        let first_terminator = body.first_terminator(block);
        while at < branches {
            if at == first_terminator {
                self.undefine_at_exit(at)?;
            }
            let is_whole = |inst: &&Inst| inst.is_bundled && !self.purpose.is_checking();
            let end = at + 1 + body.insts[at + 1..branches].iter().take_while(is_whole).count();
            self.instruction(at..end)?;
            let is_strict = self.open.change == ExecChange::Strict;
            if self.open.change != ExecChange::None && (end < terminators || returns || is_strict) {
                self.push(Kind::Branch(Decision::Opaque), end..end);
                self.end_segment(false);
            }
            at = end;
        }
        if branches == first_terminator {
            self.undefine_at_exit(branches)?;
        }
        self.expect_no_strict_region()?;
        self.branch(branches..block.insts.end, returns)?;
        self.end_segment(true);
        Ok(())
    }

    fn end_segment(&mut self, ends_block: bool) {
        self.problem.end_block();
        self.segments.push(Segment { block: self.block, ends_block, ..std::mem::take(&mut self.open) });
    }

    fn branch(&mut self, insts: Range<usize>, returns: bool) -> Result<(), LowerError> {
        let body = &self.function.body;
        self.gather(insts.clone())?;
        let lines = &body.insts[insts.clone()];
        let is_loose = |operand: &Operand| !returns && matches!(operand.constraint, Constraint::Class(_));
        if self.operands.list.iter().any(|operand| operand.access.writes() || is_loose(operand)) {
            return Err(self.unsupported(lines[0].text, "a branch with such operands is not supported"));
        }
        if returns {
            self.leave_out_unread(insts.start);
            self.operands.list.extend(&self.owed);
        }
        let target = lines.first().and_then(|line| match body.operands(line).first()?.kind {
            OperandKind::Block(target) => Some(target as usize),
            _ => None,
        });
        let block = &body.blocks[self.block];
        let tests_flag = if let Purpose::Checking(it) = self.purpose { it.tests_flag } else { None };
        let on_vcc = tests_flag.filter(|_| {
            self.operands.list.first().is_some_and(|it| it.part.bytes == self.problem.mask_bytes())
        });
        let (decision, is_taken_if_empty) = match (lines.first().map(|line| line.role()), on_vcc) {
            (Some(Role::Branch(Branch::OnExec { if_empty })), _) => (Decision::FirstIfNoLaneRuns, if_empty),
            (Some(Role::Branch(Branch::OnVcc { if_empty })), Some(tests_flag)) => {
                (Decision::FirstIfEmpty { is_flag: tests_flag[self.block] }, if_empty)
            }
            _ => (Decision::Opaque, false),
        };
        // Another conditional branch may lead to the same block, whatever the mask is.
        let is_alone = lines.iter().skip(1).all(|line| line.role() == Role::Branch(Branch::Always));
        let has_two_ways = decision != Decision::Opaque && block.successors.len() == 2 && is_alone;
        self.open.empty_edge = block
            .successors
            .iter()
            .copied()
            .find(|&it| has_two_ways && (Some(it) == target) == is_taken_if_empty);
        let decision = if self.open.empty_edge.is_some() { decision } else { Decision::Opaque };
        self.push(Kind::Branch(decision), insts);
        Ok(())
    }
}
