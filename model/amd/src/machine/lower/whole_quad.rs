//! Whole-quad mode (WQM), for checking. Entering and leaving it are ordinary changes of exec. What is left to say is that
//! some instructions read lanes which are inactive.
//!
//! LLVM computes the coordinates of a sample in WQM, but may switch the helper lanes off before the sample itself.
//! So those lanes are kept in an imaginary mask, and the sample reads them too.

use rustc_hash::FxHashSet;
use wavecheck_core::problem::{Access, Constraint, Kind, Lanes, MaskEffect, MaskRef, Operand, Part};

use super::values::Imaginary;
use super::{LowerError, Lowerer};
use crate::function::Logic;
use crate::machine::{self, Body, Flags, Inst, MaskOperand, Role, Traits};

#[derive(Default)]
pub(super) struct WholeQuad {
    helpers: Option<Helpers>,
    /// The lanes that share a quad with an active one. They are not known, but stay the same as long as exec does.
    quads: Option<Part>,
    is_strict: bool,
    /// The virtual registers that are written in strict WQM.
    parameters: FxHashSet<u32>,
}

#[derive(Clone, Copy)]
struct Helpers {
    /// The virtual register that has the lanes which are no helpers.
    live_mask: u32,
    /// The helper lanes that have been switched off.
    inactive: Part,
}

fn sets_exec(body: &Body, inst: &Inst) -> bool {
    body.operands(inst).first().is_some_and(|it| it.is_exec() && it.has(Flags::DEF))
}

/// The copy of exec that a pixel shader makes before it first enters WQM.
pub(super) fn live_mask(body: &Body) -> Option<u32> {
    let entry = &body.insts[body.blocks[0].insts.clone()];
    let enters = entry.iter().position(|it| it.role() == Role::WholeQuads && sets_exec(body, it))?;
    entry[..enters].iter().find_map(|inst| match (inst.role(), body.operands(inst)) {
        (Role::Copy, [to, from]) if from.is_exec() => to.virtual_number(),
        _ => None,
    })
}

impl Lowerer<'_, '_> {
    /// Adds the imaginary masks to the results of the entry, which is in hand.
    pub(super) fn start_without_helpers(&mut self) {
        let body = &self.function.body;
        if body.insts.iter().any(|it| it.role() == Role::EnterWholeQuad) {
            let quads = self.values.imaginary_mask(&mut self.problem, Imaginary::Quads);
            self.whole_quad.quads = Some(quads);
            self.operands.list.push(Operand::write(quads, Constraint::None));
        }
        let has_derivatives = || body.insts.iter().any(|it| it.is(Traits::DERIVATIVES));
        let Some(live_mask) = live_mask(body).filter(|_| has_derivatives()) else { return };
        let inactive = self.values.imaginary_mask(&mut self.problem, Imaginary::Helpers);
        self.whole_quad.helpers = Some(Helpers { live_mask, inactive });
        self.set_imaginary(inactive, [MaskRef::Unknown; 3], |_| 0);
    }

    fn set_imaginary(&mut self, mask: Part, inputs: [MaskRef; 3], table: impl Fn([u8; 3]) -> u8) {
        let result = MaskRef::Operand(self.operands.list.len() as u16);
        self.operands.list.push(Operand::write(mask, Constraint::None));
        self.operands.effects.push(MaskEffect::new(result, inputs, table));
    }

    /// Adds what the instruction in hand, which is the one at `at`, has to do with helper lanes.
    pub(super) fn follow_helpers(&mut self, at: usize) {
        let body = &self.function.body;
        let inst = &body.insts[at];
        self.follow_parameters(inst);
        self.follow_quads(inst);
        let Some(Helpers { live_mask, inactive }) = self.whole_quad.helpers else { return };
        let is_live_mask = |it: &machine::Operand| it.virtual_number() == Some(live_mask);
        let live = body.operands(inst).iter().position(is_live_mask);
        match (inst.role(), live.and_then(|position| self.bindings[inst.operands.start as usize + position]))
        {
            (Role::WholeQuads | Role::Copy, _) if sets_exec(body, inst) => {
                self.set_imaginary(inactive, [MaskRef::Unknown; 3], |_| 0)
            }
            (
                Role::Bitwise { function: Logic::And, .. } | Role::SaveExec { function: Logic::And, .. },
                Some(live),
            ) if body.writes_exec(inst) => {
                let before = MaskRef::Operand(self.operands.list.len() as u16);
                self.operands.list.push(Operand::read(inactive, Constraint::None));
                let inputs = [before, MaskRef::Exec, MaskRef::Operand(live.operand)];
                self.set_imaginary(inactive, inputs, |[before, exec, live]| before | exec & !live);
            }
            _ => {}
        }
    }

    fn follow_quads(&mut self, inst: &Inst) {
        let Some(quads) = self.whole_quad.quads else { return };
        let body = &self.function.body;
        let updates = body.mask_updates(inst, self.problem.mask_bytes());
        let Some(update) = updates.iter().find(|it| it.result == MaskOperand::Exec) else { return };
        let before = MaskRef::Operand(self.operands.list.len() as u16);
        match inst.role() {
            Role::EnterWholeWave | Role::LeaveWholeWave | Role::LeaveWholeQuad => {}
            Role::EnterWholeQuad => {
                self.operands.list.push(Operand::read(quads, Constraint::None));
                self.operands.effects.retain(|it| it.result != MaskRef::Exec);
                self.operands.effects.push(MaskEffect::new(
                    MaskRef::Exec,
                    [MaskRef::Exec, before],
                    |[exec, quads]| exec | quads,
                ));
            }
            _ if matches!(update.function, Logic::And | Logic::AndNotSecond)
                || inst.is(Traits::TERMINATOR) =>
            {
                self.operands.list.push(Operand::read(quads, Constraint::None));
                self.set_imaginary(
                    quads,
                    [before, MaskRef::Exec, MaskRef::Unknown],
                    |[quads, exec, some]| (quads | exec) & some,
                );
            }
            _ => self.operands.list.push(Operand::write(quads, Constraint::None)),
        }
    }

    /// A parameter is loaded in strict WQM, and each lane of a quad gets a part that the others need.
    fn follow_parameters(&mut self, inst: &Inst) {
        let body = &self.function.body;
        match inst.role() {
            Role::EnterWholeQuad => self.whole_quad.is_strict = true,
            Role::LeaveWholeQuad => self.whole_quad.is_strict = false,
            _ if self.whole_quad.is_strict => {
                let results = body.operands(inst).iter().filter(|it| it.has(Flags::DEF));
                self.whole_quad.parameters.extend(results.filter_map(|it| it.virtual_number()));
            }
            _ if inst.is(Traits::QUAD_PARAMETER) => {
                for (index, operand) in body.operand_indices(inst).zip(body.operands(inst)) {
                    let is_parameter =
                        operand.virtual_number().is_some_and(|it| self.whole_quad.parameters.contains(&it));
                    if let Some(binding) =
                        self.bindings[index].filter(|_| is_parameter && !operand.has(Flags::DEF))
                    {
                        self.reach_all_lanes(binding.operand.into());
                    }
                }
            }
            _ => {}
        }
    }

    /// If the instruction at `at` takes derivatives, adds one before it that only reads its sources, in the helper lanes too.
    pub(super) fn read_in_helpers(&mut self, at: usize) -> Result<(), LowerError> {
        let takes_derivatives = self.function.body.insts[at].is(Traits::DERIVATIVES);
        let Some(Helpers { inactive, .. }) = self.whole_quad.helpers.filter(|_| takes_derivatives) else {
            return Ok(());
        };
        let active = self.values.imaginary_mask(&mut self.problem, Imaginary::BeforeHelpers);
        self.operands
            .list
            .extend([Operand::write(active, Constraint::None), Operand::read(inactive, Constraint::None)]);
        self.operands.effects.extend([
            MaskEffect::new(MaskRef::Operand(0), [MaskRef::Exec], |[exec]| exec),
            MaskEffect::new(MaskRef::Exec, [MaskRef::Exec, MaskRef::Operand(1)], |[exec, helpers]| {
                exec | helpers
            }),
        ]);
        self.push(Kind::Opaque, at..at);
        self.gather(at..at + 1)?;
        let list = &mut self.operands.list;
        for position in 0..list.len() {
            if list[position].access.writes() {
                let constraint = match list[position].constraint {
                    Constraint::Tied(source) => list[usize::from(source)].constraint,
                    own => own,
                };
                list[position] = Operand::new(Access::Mention, list[position].part, constraint);
            }
        }
        let saved = MaskRef::Operand(list.len() as u16);
        list.push(Operand::read(active, Constraint::None));
        self.operands.effects.push(MaskEffect::new(MaskRef::Exec, [saved], |[active]| active));
        self.push(Kind::Opaque, at..at + 1);
        Ok(())
    }

    /// Makes an operand of the instruction in hand read or write its inactive lanes too, if it has lanes.
    pub(super) fn reach_all_lanes(&mut self, operand: usize) {
        let operand = &mut self.operands.list[operand];
        if self.problem.is_masked(operand) {
            operand.lanes = Lanes::All;
            self.problem.values[operand.part.value].whole_wave = true;
        }
    }
}
