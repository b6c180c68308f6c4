//! Whole lane masks, as the problem's effects and copies change them.

use cranelift_entity::EntitySet;
use wavecheck_core::bits::BitVec;
use wavecheck_core::problem::{
    Decision, InstId, Kind, Layout, MaskEffect, MaskRef, Operand, Problem, ValueId,
};

use super::{EXEC, Run, StateKey};

/// The values that can reach exec or decide a branch.
pub(super) fn that_matter(problem: &Problem) -> EntitySet<ValueId> {
    let mut masks = EntitySet::new();
    loop {
        let mut has_grown = false;
        for inst in problem.insts().keys().rev() {
            let value = |index: usize| problem.operands(inst)[index].part.value;
            has_grown |= matches!(problem.kind(inst), Kind::Branch(Decision::FirstIfEmpty { .. }))
                && masks.insert(value(0));
            let effects =
                problem.effects(inst).iter().flat_map(|it| it.used_inputs().map(|input| (it.result, input)));
            let copies = (0..problem.operands(inst).len() as u16)
                .step_by(2)
                .filter(|_| problem.kind(inst) == Kind::Copy);
            for (result, input) in
                effects.chain(copies.map(|to| (MaskRef::Operand(to), MaskRef::Operand(to + 1))))
            {
                let matters =
                    !matches!(result, MaskRef::Operand(index) if !masks.contains(value(index.into())));
                has_grown |=
                    matches!(input, MaskRef::Operand(index) if matters && masks.insert(value(index.into())));
            }
        }
        if !has_grown {
            return masks;
        }
    }
}

impl<B: BitVec> Run<'_, B> {
    /// What each mask that an instruction writes becomes. None stands for exec.
    pub(super) fn new_masks(&mut self, inst: InstId, state: &mut Vec<B>) -> Vec<(Option<StateKey>, B)> {
        let (problem, bytes) = (self.problem, self.problem.mask_bytes());
        let effect_on = |result| problem.effects(inst).iter().find(|effect| effect.result == result);
        let mut masks =
            Vec::from_iter(effect_on(MaskRef::Exec).map(|effect| (None, self.mask_of(inst, effect, state))));
        for (index, Operand { part, fresh, .. }) in
            problem.operands(inst).iter().enumerate().filter(|(_, it)| it.access.writes())
        {
            let end = if self.masks.contains(part.value) { problem.values[part.value].bytes } else { 0 };
            for offset in self
                .steps(end)
                .filter(|&offset| *fresh || offset < part.offset + part.bytes && part.offset < offset + bytes)
            {
                let within = offset.checked_sub(part.offset).filter(|at| at + bytes <= part.bytes);
                let source =
                    problem.operands(inst).get(index + 1).filter(|_| problem.kind(inst) == Kind::Copy);
                let mask = match (within, effect_on(MaskRef::Operand(index as u16)), source) {
                    (Some(_), Some(effect), _) => self.mask_of(inst, effect, state),
                    (Some(at), _, Some(from)) if problem.layout(from.part.value) == Layout::Scalar => {
                        *self.at(state, StateKey::Mask(from.part.value, from.part.offset + at))
                    }
                    _ => self.unknown(&format!("mask of {inst}")),
                };
                masks.push((Some(StateKey::Mask(part.value, offset)), mask));
            }
        }
        masks
    }

    fn mask_of(&mut self, inst: InstId, effect: &MaskEffect, state: &mut Vec<B>) -> B {
        let mut rows: Vec<B> = (0..8)
            .map(|row| B::wide(self.problem.wave.all().0 * u64::from(effect.table >> row & 1)))
            .collect();
        for (column, input) in effect.inputs.into_iter().enumerate() {
            let operand = |index: u16| {
                Some(self.problem.operands(inst)[usize::from(index)]).filter(|it| it.access.reads())
            };
            let mask = match input {
                _ if !effect.uses(column) => 0.into(),
                MaskRef::Exec => state[EXEC],
                MaskRef::Operand(index) if let Some(Operand { part, .. }) = operand(index) => {
                    *self.at(state, StateKey::Mask(part.value, part.offset))
                }
                _ => self.unknown(&format!("mask of {inst}")),
            };
            rows = rows.chunks(2).map(|pair| pair[0] ^ (pair[0] ^ pair[1]) & mask).collect();
        }
        rows[0]
    }
}
