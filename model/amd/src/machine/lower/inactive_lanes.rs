//! WWM and WQM, for allocating: which values must be moved in all lanes, and which operands reach inactive ones.
//!
//! As a rule only the values that a strict region touches are WWM values. They get registers of their own, and the
//! others cross the region as if it left exec alone. That fails where lanes come and go that no edge accounts for,
//! as helper lanes do, and where a region touches registers that the calling convention fixes. Then every vector
//! value of the function is a WWM value.

use wavecheck_core::problem::{Constraint, Kind, Lanes, Layout, Operand, Spills};

use super::edges::ExecChange;
use super::whole_quad::live_mask;
use super::{LowerError, Lowerer};
use crate::banks::{DWORD, File, VCC};
use crate::machine::{Body, Bytes, Flags, Inst, Physical, Role, Traits, Tuple};

#[derive(Default)]
pub(super) struct InactiveLanes {
    /// The instruction that has entered the strict region in hand.
    region: Option<usize>,
    has_only_wwm_values: bool,
    /// For each block, the instruction from which on helper lanes may be inactive.
    exact_from: Vec<Option<usize>>,
}

impl InactiveLanes {
    pub(super) fn of(body: &Body) -> InactiveLanes {
        InactiveLanes { region: None, has_only_wwm_values: adds_lanes(body), exact_from: exact_from(body) }
    }
}

/// Whether lanes that the function did not start with may run outside strict regions: it enters WQM, or has
/// `init.exec` or `init.whole.wave`.
pub fn adds_lanes(body: &Body) -> bool {
    let has_constant = |inst| body.operands(inst).iter().any(|it| it.immediate().is_some_and(|it| it != 0));
    body.insts.iter().any(|inst| match inst.role() {
        Role::WholeQuads | Role::Plain => body.writes_exec(inst),
        Role::Bitwise { .. } | Role::SaveExec { .. } => has_constant(inst) && body.writes_exec(inst),
        _ => false,
    })
}

/// Helper lanes are switched off with the live mask, and are taken to stay off.
fn exact_from(body: &Body) -> Vec<Option<usize>> {
    let Some(live_mask) = live_mask(body) else { return vec![None; body.blocks.len()] };
    let leaves_wqm = |inst: &Inst| {
        body.writes_exec(inst) && body.operands(inst).iter().any(|it| it.virtual_number() == Some(live_mask))
    };
    let mut from: Vec<_> =
        body.blocks.iter().map(|block| block.insts.clone().find(|&at| leaves_wqm(&body.insts[at]))).collect();
    let mut pending: Vec<usize> = (0..from.len()).filter(|&block| from[block].is_some()).collect();
    while let Some(block) = pending.pop() {
        pending
            .extend(body.blocks[block].successors.iter().filter(|&&next| from[next].replace(0) != Some(0)));
    }
    from
}

impl Lowerer<'_, '_> {
    /// Says which operands of the instruction in hand, which is the one at `at`, reach inactive lanes.
    pub(super) fn mark_inactive_lanes(&mut self, at: usize, kind: Kind) -> Result<(), LowerError> {
        let Some(state) = &mut self.inactive_lanes else { return Ok(()) };
        let body = &self.function.body;
        let (inst, region) = (&body.insts[at], state.region.map(|start| body.insts[start].role()));
        match (inst.role(), region) {
            (Role::EnterWholeWave | Role::EnterWholeQuad, None) => state.region = Some(at),
            (Role::LeaveWholeWave, Some(Role::EnterWholeWave))
            | (Role::LeaveWholeQuad, Some(Role::EnterWholeQuad)) => state.region = None,
            (Role::LeaveWholeWave | Role::LeaveWholeQuad, None) => {
                return Err(self.unsupported(inst.name, "this ends a strict region that has not begun"));
            }
            (_, Some(_)) if body.writes_exec(inst) => {
                return Err(self.unsupported(inst.name, "this changes exec within a strict region"));
            }
            _ => {}
        }
        if region.is_some() != state.region.is_some() {
            self.open.change = ExecChange::Strict;
        }
        state.has_only_wwm_values |= region.is_some() && matches!(kind, Kind::Call(_));
        let is_exact = state.exact_from[self.block].is_some_and(|from| from <= at);
        let writes_all = region == Some(Role::EnterWholeWave) || inst.role() == Role::SetInactive;
        let reads_all = writes_all || region.is_some() || is_exact && inst.is(Traits::DERIVATIVES);
        for position in 0..self.operands.list.len() {
            let operand = self.operands.list[position];
            let reaches_all = if operand.access.writes() { writes_all } else { reads_all };
            if reaches_all {
                self.reach_all_lanes(position);
            } else if region.is_some() && self.problem.is_masked(&operand) {
                self.problem.values[operand.part.value].whole_wave = true;
            }
        }
        Ok(())
    }

    /// LLVM ends each strict region in the block that begins it.
    pub(super) fn expect_no_strict_region(&self) -> Result<(), LowerError> {
        let Some(start) = self.inactive_lanes.as_ref().and_then(|it| it.region) else { return Ok(()) };
        Err(self.unsupported(self.function.body.insts[start].name, "this strict region outlasts its block"))
    }

    /// Makes WWM values of all vector values, if the others cannot be kept apart from them.
    pub(super) fn spread_wwm_values(&mut self) {
        let (Some(state), problem) = (&self.inactive_lanes, &mut self.problem) else { return };
        let is_fixed = |it: &Operand| {
            matches!(it.constraint, Constraint::Fixed(_)) && problem.values[it.part.value].whole_wave
        };
        if !state.has_only_wwm_values && !problem.all_operands().iter().any(is_fixed) {
            return;
        }
        for value in problem.values.values_mut() {
            value.whole_wave = problem.banks[value.bank].layout == Layout::Across;
        }
        // The lanes that are turned on find their arguments too.
        for index in problem.insts().keys().next().map_or(0..0, |entry| problem.operand_indices(entry)) {
            if problem.is_masked(&problem.all_operands()[index]) {
                problem.all_operands_mut()[index].lanes = Lanes::All;
            }
        }
    }

    /// Such an AGPR would have to be saved for the caller, which costs what the spill does.
    pub(super) fn keep_wwm_values_out_of_agprs(&mut self) {
        let has_wwm_values = self.problem.values.values().any(|it| it.whole_wave);
        if has_wwm_values && !self.function.is_entry() && !self.purpose.is_checking() {
            self.problem.banks[File::Vector.bank()].spills = Spills::ToSlots;
        }
    }

    /// Where a whole-wave function keeps its caller's exec at first. Frame lowering writes that in the prologue, so
    /// it cannot be where an argument is or what the function owes.
    pub(super) fn incoming_exec(&self) -> Operand {
        let bytes = Bytes { offset: VCC * DWORD, len: self.problem.mask_bytes() };
        let vcc = self.values.physical(Physical::Tuple(Tuple { file: File::Scalar, bytes }));
        let (part, constraint) = vcc.expect("vcc is no stack register");
        Operand::write(part, constraint)
    }

    /// Has the instruction in hand, which gives that exec, take it from there.
    pub(super) fn take_incoming_exec(&mut self, inst: &Inst) {
        let Operand { part, constraint, .. } = self.incoming_exec();
        let is_result = self.function.body.operands(inst).first().is_some_and(|it| it.has(Flags::DEF));
        if let (true, [result]) = (is_result, &mut self.operands.list[..]) {
            result.constraint = constraint;
            self.operands.list.push(Operand::read(part, constraint));
        }
    }
}
