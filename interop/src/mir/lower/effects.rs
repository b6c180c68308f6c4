//! What an instruction does to exec, and to the lane masks that may reach it.

use std::ops::Range;

use wavecheck_amd::exec::Form;
use wavecheck_core::problem::{Layout, MaskEffect, MaskRef};

use super::edges::ExecChange;
use super::{LowerError, Lowerer};
use crate::mir::body::{Flags, Inst, OperandKind, Register, RegisterOperand};
use crate::mir::opcode::{Role, TERMINATOR_SUFFIX, gives_lane_mask};
use crate::mir::register::Physical;

/// What an operand of the text is as a lane mask.
#[derive(Clone, Copy)]
enum Mask {
    Ref(MaskRef),
    /// The same bit in every lane, as a column of a truth table.
    Constant(u8),
}

impl Mask {
    const UNKNOWN: Mask = Mask::Ref(MaskRef::Unknown);

    fn reference(self) -> MaskRef {
        if let Mask::Ref(reference) = self { reference } else { MaskRef::Unknown }
    }

    fn column(self, of_its_reference: u8) -> u8 {
        if let Mask::Constant(column) = self { column } else { of_its_reference }
    }
}

fn effect(result: MaskRef, function: Form, [first, second]: [Mask; 2]) -> MaskEffect {
    let inputs = [first.reference(), second.reference(), MaskRef::Unknown];
    MaskEffect::new(result, inputs, |[a, b, scc]| function.table(first.column(a), second.column(b), scc))
}

impl<'a> Lowerer<'a, '_> {
    /// Adds the effects of the instruction whose operands are in hand.
    pub(super) fn add_effects(&mut self, insts: Range<usize>) -> Result<(), LowerError> {
        let body = &self.function.body;
        let inst = &body.insts[insts.start];
        let mask_bytes = self.problem.mask_bytes();
        let masks = |lowerer: &Self| [0, 1, 2].map(|index| lowerer.mask(inst, index));
        let exec = Mask::Ref(MaskRef::Exec);
        match inst.role {
            Role::Bitwise { function, bytes } if bytes == mask_bytes => {
                let [result, first, second] = masks(self);
                self.add_effect(inst, result, function, [first, second]);
            }
            Role::EnterWholeWave => {
                let [result, ..] = masks(self);
                self.add_effect(inst, result, Form::Move, [exec, Mask::UNKNOWN]);
                self.add_effect(inst, exec, Form::Or, [Mask::Constant(u8::MAX), exec]);
            }
            Role::Copy | Role::LeaveWholeWave => {
                let [result, source, _] = masks(self);
                self.add_effect(inst, result, Form::Move, [source, Mask::UNKNOWN]);
            }
            Role::SaveExec { function, bytes } if bytes == mask_bytes => {
                let [result, source, _] = masks(self);
                self.add_effect(inst, result, Form::Move, [exec, Mask::UNKNOWN]);
                self.add_effect(inst, exec, function, [source, exec]);
            }
            Role::VectorAlu if gives_lane_mask(inst.opcode) => {
                let results = body.operands(inst).iter().enumerate();
                for (index, _) in
                    results.filter(|(_, it)| it.register().is_some_and(|it| it.flags.contains(Flags::DEF)))
                {
                    self.add_effect(inst, self.mask(inst, index), Form::And, [exec, Mask::UNKNOWN]);
                }
            }
            _ => {}
        }
        if !self.operands.effects.iter().all(|effect| self.has_right_sides(effect)) {
            return Err(self.invalid(inst.text, "this opcode has one result, and then its sources"));
        }
        // A copy of exec claims to write it, only so that the scheduler leaves the copy in place.
        let claims = if inst.role == Role::Copy { Flags::IMPLICIT } else { Flags::empty() };
        let writes_exec = |it: RegisterOperand| {
            it.is_exec() && it.flags.contains(Flags::DEF) && !it.flags.intersects(claims)
        };
        let is_followed = self.operands.effects.iter().any(|effect| effect.result == MaskRef::Exec);
        match body.insts[insts].iter().find(|inst| body.registers(inst).any(writes_exec)) {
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

    fn add_effect(&mut self, inst: &Inst<'a>, result: Mask, function: Form, inputs: [Mask; 2]) {
        let result = result.reference();
        if result == MaskRef::Unknown || self.operands.effects.iter().any(|effect| effect.result == result) {
            return;
        }
        if result == MaskRef::Exec {
            let change = match function {
                Form::Or => ExecChange::Widens,
                Form::And | Form::AndNotFirst | Form::AndNotSecond => ExecChange::Narrows,
                // An `if` ends its block with a move to exec, and a waterfall loop is followed by one.
                Form::Move if inst.opcode.ends_with(TERMINATOR_SUFFIX) => ExecChange::Narrows,
                Form::Move => ExecChange::Widens,
                _ => ExecChange::Any,
            };
            self.open.change = if self.open.change == ExecChange::None { change } else { ExecChange::Any };
        }
        self.operands.effects.push(effect(result, function, inputs));
    }

    fn mask(&self, inst: &Inst<'a>, index: usize) -> Mask {
        let body = &self.function.body;
        let mask_bytes = self.problem.mask_bytes();
        let Some(operand) = body.operands(inst).get(index) else { return Mask::UNKNOWN };
        match operand.kind {
            OperandKind::Immediate if operand.text == "0" => Mask::Constant(0),
            OperandKind::Immediate if operand.text == "-1" => Mask::Constant(u8::MAX),
            OperandKind::Register(RegisterOperand {
                register: Register::Physical(Physical::Exec(bytes)),
                ..
            }) if bytes.offset == 0 && bytes.len >= mask_bytes => Mask::Ref(MaskRef::Exec),
            _ => {
                let Some(binding) = self.bindings[body.operand_indices(inst).start + index] else {
                    return Mask::UNKNOWN;
                };
                let part = self.operands.list[usize::from(binding.operand)].part;
                let is_mask = [part.bytes, binding.bytes.len] == [mask_bytes; 2]
                    && self.problem.layout(part.value) == Layout::Scalar;
                if is_mask { Mask::Ref(MaskRef::Operand(binding.operand)) } else { Mask::UNKNOWN }
            }
        }
    }
}
