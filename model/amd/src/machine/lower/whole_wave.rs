//! WWM, for checking. Turning every lane on is an ordinary change of exec.

use wavecheck_core::problem::{Constraint, Kind, Lanes, MaskEffect, MaskRef, Operand};

use super::values::Imaginary;
use super::{LowerError, Lowerer};
use crate::machine::Role;

impl Lowerer<'_, '_> {
    pub(super) fn whole_wave_instruction(&mut self, at: usize) -> Result<(), LowerError> {
        let role = self.function.body.insts[at].role();
        match (role, self.whole_wave) {
            (Role::EnterWholeWave, _) => {
                let ran = self.values.imaginary_mask(&mut self.problem, Imaginary::BeforeWholeWave);
                self.whole_wave = Some(ran);
                self.imaginary(
                    at,
                    Operand::write(ran, Constraint::None),
                    MaskEffect::new(MaskRef::Operand(0), [MaskRef::Exec], |[exec]| exec),
                );
            }
            // Only the lanes that were active before need the source, so they alone read it. All lanes write.
            (Role::SetInactive, Some(ran)) => {
                self.imaginary(
                    at,
                    Operand::read(ran, Constraint::None),
                    MaskEffect::new(MaskRef::Exec, [MaskRef::Operand(0)], |[ran]| ran),
                );
            }
            (Role::SetInactive, None) => {}
            _ => self.whole_wave = None,
        }
        self.gather(at..at + 1)?;
        self.add_effects(at..at + 1)?;
        if role == Role::SetInactive {
            self.read_inactive_value(at);
            for result in self
                .operands
                .list
                .iter_mut()
                .filter(|it| it.access.writes() && it.constraint != Constraint::None)
            {
                result.lanes = Lanes::All;
                self.problem.values[result.part.value].whole_wave = true;
            }
            if self.whole_wave.is_some() {
                self.operands.effects.push(MaskEffect::new(MaskRef::Exec, [], |[]| u8::MAX));
            }
        }
        self.push(Kind::Opaque, at..at + 1);
        Ok(())
    }

    /// The second source of `V_SET_INACTIVE` is for the inactive lanes.
    fn read_inactive_value(&mut self, at: usize) {
        let body = &self.function.body;
        let inst = &body.insts[at];
        // From LLVM 20 on, each source follows its modifiers.
        let has_modifiers = body.operands(inst).iter().filter(|it| it.is_explicit()).count() > 3;
        let index = body.operand_indices(inst).nth(if has_modifiers { 4 } else { 2 });
        if let Some(binding) = index.and_then(|index| self.bindings[index]) {
            self.reach_all_lanes(binding.operand.into());
        }
    }

    /// Adds an instruction that is in no file, just before the one at `at`.
    fn imaginary(&mut self, at: usize, operand: Operand, effect: MaskEffect) {
        self.operands.list.push(operand);
        self.operands.effects.push(effect);
        self.push(Kind::Opaque, at..at);
    }
}
