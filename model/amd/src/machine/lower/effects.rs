//! Turns an instruction's updates of lane masks into the problem's effects.

use std::ops::Range;

use wavecheck_core::problem::{Layout, MaskEffect, MaskRef};

use super::edges::ExecChange;
use super::{Binding, LowerError, Lowerer};
use crate::function::Logic;
use crate::machine::{Inst, MaskOperand, MaskUpdate, Traits};

impl<'a> Lowerer<'a, '_> {
    /// Adds the effects of the instruction whose operands are in hand.
    pub(super) fn add_effects(&mut self, insts: Range<usize>) -> Result<(), LowerError> {
        let body = &self.function.body;
        let inst = &body.insts[insts.start];
        body.mask_updates(inst, self.problem.mask_bytes())
            .into_iter()
            .for_each(|it| self.add_effect(inst, it));
        if !self.operands.effects.iter().all(|effect| self.has_right_sides(effect)) {
            return Err(self.invalid(inst.text, "this opcode has one result, and then its sources"));
        }
        let is_followed = self.operands.effects.iter().any(|effect| effect.result == MaskRef::Exec);
        match body.insts[insts].iter().find(|inst| body.writes_exec(inst)) {
            Some(inst) if !is_followed => {
                Err(self.unsupported(inst.text, "this change of exec cannot be followed"))
            }
            _ => Ok(()),
        }
    }

    /// Whether the result of `effect` is written, and none of its inputs.
    fn has_right_sides(&self, effect: &MaskEffect) -> bool {
        let is_written = |mask| match mask {
            MaskRef::Operand(at) => Some(self.operands.list[usize::from(at)].access.writes()),
            _ => None,
        };
        is_written(effect.result) != Some(false)
            && effect.used_inputs().all(|it| is_written(it) != Some(true))
    }

    fn add_effect(&mut self, inst: &Inst, MaskUpdate { result, function, inputs }: MaskUpdate) {
        let result = self.mask(inst, result);
        if result == MaskRef::Unknown || self.operands.effects.iter().any(|effect| effect.result == result) {
            return;
        }
        if result == MaskRef::Exec {
            let change = match function {
                Logic::Or => ExecChange::Widens,
                Logic::And | Logic::AndNotFirst | Logic::AndNotSecond => ExecChange::Narrows,
                // An `if` ends its block with a move to exec, and a waterfall loop is followed by one.
                Logic::Move if inst.is(Traits::TERMINATOR) => ExecChange::Narrows,
                Logic::Move => ExecChange::Widens,
                _ => ExecChange::Any,
            };
            self.open.change = if self.open.change == ExecChange::None { change } else { ExecChange::Any };
        }
        let column = |at: usize, of_reference: u8| match inputs[at] {
            MaskOperand::Constant(bit) => u8::MAX * u8::from(bit),
            _ => of_reference,
        };
        let references = [self.mask(inst, inputs[0]), self.mask(inst, inputs[1]), MaskRef::Unknown];
        let table = |[a, b, scc]: [u8; 3]| function.table(column(0, a), column(1, b), scc);
        self.operands.effects.push(MaskEffect::new(result, references, table));
    }

    fn mask(&self, inst: &Inst, mask: MaskOperand) -> MaskRef {
        let binding = match mask {
            MaskOperand::Exec => return MaskRef::Exec,
            MaskOperand::Operand(position) => self.bindings[inst.operands.start as usize + position],
            MaskOperand::Constant(_) | MaskOperand::Unknown => None,
        };
        let is_mask = |binding: &Binding| {
            let part = self.operands.list[usize::from(binding.operand)].part;
            [part.bytes, binding.bytes.len] == [self.problem.mask_bytes(); 2]
                && self.problem.layout(part.value) == Layout::Scalar
        };
        binding.filter(is_mask).map_or(MaskRef::Unknown, |binding| MaskRef::Operand(binding.operand))
    }
}
