//! The order within a block, and the masks that stand for the logical edges.

use cranelift_entity::EntityRef;
use wavecheck_core::problem::{
    Access, BlockId, Constraint, Decision, Kind, Location, MaskEffect, MaskRef, Operand,
};
use wavecheck_core::source::ParseError;

use super::{File, Lowerer, MASK_BYTES};
use crate::aco::opcode::Role;
use crate::aco::read::Inst;

impl Lowerer<'_> {
    /// `logical` and `linear` are the block's successors.
    pub(super) fn block(
        &mut self,
        index: usize,
        [logical, linear]: &[Vec<usize>; 2],
    ) -> Result<(), ParseError> {
        self.take_waiting_lanes(index);
        self.phis(index, None, true)?;
        self.phis(index, None, false)?;
        let body = self.dump.blocks[index].insts.iter().filter(|inst| !inst.opcode.is_phi());
        let is_branch = |inst: &&Inst| inst.opcode.role == Role::Branch;
        for inst in body.clone().filter(|inst| !is_branch(inst)) {
            if inst.opcode.role == Role::LogicalEnd {
                logical.iter().try_for_each(|&next| self.phis(next, Some(index), true))?;
            }
            self.instruction(inst)?;
        }
        linear.iter().try_for_each(|&next| self.phis(next, Some(index), false))?;
        body.filter(is_branch).try_for_each(|inst| self.instruction(inst))?;
        logical.iter().for_each(|next| self.send_lanes(*next, Some(next) == logical.last()));
        self.push(Kind::Branch(Decision::Opaque), &[], None);
        let id = self.lowered.problem.end_block();
        self.lowered.problem.blocks[id].successors = linear.iter().map(|&next| BlockId::new(next)).collect();
        self.lowered.problem.blocks[id].lane_successors =
            logical.iter().map(|&next| BlockId::new(next)).collect();
        Ok(())
    }

    fn take_waiting_lanes(&mut self, index: usize) {
        let (blocks, none) = (&self.dump.blocks, |result| MaskEffect::new(result, [], |[]| 0));
        let block = &blocks[index];
        // No lane waits at the start, nor within a loop when a round starts, though the linear edges allow it.
        let last = if index == 0 {
            blocks.len() - 1
        } else {
            block.linear_predecessors.iter().copied().max().unwrap_or(0)
        };
        for inner in (index + 1..=last).filter(|&inner| !blocks[inner].logical_predecessors.is_empty()) {
            let cleared = none(self.mask(Access::Write, inner));
            self.push(Kind::Opaque, &[cleared], None);
        }
        if !block.logical_predecessors.is_empty() {
            let effects = [
                MaskEffect::new(MaskRef::Exec, [self.mask(Access::Read, index)], |[lanes]| lanes),
                none(self.mask(Access::Write, index)),
            ];
            self.push(Kind::Opaque, &effects, None);
        }
    }

    /// Some of the active lanes go to wait at `next`, or all if it is the last successor.
    fn send_lanes(&mut self, next: usize, is_last: bool) {
        let all = if is_last { u8::MAX } else { 0 };
        let (waited, waits) = (self.mask(Access::Read, next), self.mask(Access::Write, next));
        let inputs = [waited, MaskRef::Exec, MaskRef::Unknown];
        let joined = MaskEffect::new(waits, inputs, |[waited, on, some]| waited | on & (some | all));
        self.push(Kind::Opaque, &[joined], None);
        let inputs = [MaskRef::Exec, self.mask(Access::Read, next)];
        let gone = MaskEffect::new(MaskRef::Exec, inputs, |[on, waits]| on & !waits & !all);
        self.push(Kind::Opaque, &[gone], None);
    }

    /// Adds a block's mask to the operands of the next instruction.
    fn mask(&mut self, access: Access, block: usize) -> MaskRef {
        self.operands.push(Operand::new(access, self.waiting[block], Constraint::None));
        self.lowered
            .allocation
            .locations
            .push(Some(Location::Register { bank: File::Masks.bank(), offset: block as u16 * MASK_BYTES }));
        MaskRef::Operand(self.operands.len() as u16 - 1)
    }
}
