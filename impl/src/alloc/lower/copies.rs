//! Lowers a parallel copy to steps that each copy one unit.
//!
//! Guarantees that each source is read before anything overwrites it. A copy is coalesced here only where
//! that is free of risk, inside one block. The others become affinities, which the assigner may honour.

use cranelift_entity::EntityRef;
use log::trace;
use smallvec::SmallVec;
use wavecheck_core::problem::{BlockId, Constraint, InstId, Lanes, Layout, Operand, Part, Problem};

use super::build::Builder;
use super::{ExplicitMove, NO_UNIT, Role, StepKind, Unit, UnitOperand};
use crate::alloc::group::Reach;

/// A write, and the part that it gets.
type Pair = (Operand, Part);

/// The numbers of the first and the last instruction that read a value, and of those that write it.
#[derive(Clone, Copy)]
pub(super) struct Lifetime {
    reads: [u32; 2],
    writes: [u32; 2],
}

fn lifetimes(problem: &Problem) -> Vec<Lifetime> {
    const NEVER: [u32; 2] = [u32::MAX, 0];
    let mut lifetimes = vec![Lifetime { reads: NEVER, writes: NEVER }; problem.values.len()];
    for (inst, at) in problem.insts().keys().zip(0..) {
        for operand in problem.operands(inst) {
            let lifetime = &mut lifetimes[operand.part.value.index()];
            let ends = if operand.access.writes() { &mut lifetime.writes } else { &mut lifetime.reads };
            *ends = [ends[0].min(at), at];
        }
    }
    lifetimes
}

impl Builder<'_> {
    /// Coalesces `to` with the unit of `from`, if it is live only within this block, where neither is written.
    /// They then hold the same bits wherever both are live, and so do not interfere.
    fn coalesce(&mut self, block: BlockId, inst: InstId, to: &Operand, from: Part) -> bool {
        let [target, source] = [to.part.value, from.value].map(|value| self.values[value.index()]);
        let open = self.stream_of(from.value);
        let (register, sub_offset) = open.split(from.offset);
        let is_plain = target.group == source.group
            && target.home.or(source.home).is_none()
            && source.first != NO_UNIT
            && open.stream.group.reach != Reach::AllLanes
            && (sub_offset, from.bytes, target.bytes, to.stride)
                == (0, open.register_bytes, open.register_bytes, None);
        if !is_plain {
            return false;
        }
        if self.lifetimes.is_empty() {
            self.lifetimes = lifetimes(self.problem);
        }
        let ([own, other], at) =
            ([to.part.value, from.value].map(|value| self.lifetimes[value.index()]), inst.index() as u32);
        let is_local = self.problem.blocks[block]
            .insts()
            .next_back()
            .is_some_and(|end| own.reads[1] <= end.index() as u32);
        let is_steady = is_local && own.writes == [at; 2] && own.reads[0] > at && other.writes[1] < at;
        if is_steady {
            trace!("{inst}: coalesces {} with {}", to.part.value, from.value);
            self.values[to.part.value.index()].first = source.first + Unit::from(register);
        }
        is_steady
    }

    pub(super) fn copy(&mut self, block: BlockId, inst: InstId) {
        let pairs = self.problem.operands(inst).chunks_exact(2);
        let mut pairs: SmallVec<[Pair; 4]> = pairs.map(|pair| (pair[0], pair[1].part)).collect();
        let is_alone = pairs.len() == 1;
        pairs.retain(|(to, from)| !self.coalesce(block, inst, to, *from));
        // The pairs run in turn, so a source that could be overwritten first goes to a temporary.
        // That is usually coalesced, and costs nothing.
        // A fresh write undefines the rest of its value before any pair runs.
        let mut written: SmallVec<[_; 4]> = pairs
            .iter()
            .zip(0..)
            .map(|((to, _), at)| (to.part.value, if to.fresh { 0 } else { at }))
            .collect();
        written.sort_unstable();
        for ((to, from), at) in pairs.iter_mut().zip(0..) {
            let first_write = written.get(written.partition_point(|&(value, _)| value < from.value));
            if first_write.is_some_and(|&(value, first)| value == from.value && first <= at) {
                let sub_offset = self.stream_of(from.value).split(from.offset).1;
                let part = self.temporary(from.value, sub_offset, from.bytes, 0);
                self.copy_pair(Operand { part, fresh: true, ..*to }, *from);
                *from = part;
            }
        }
        for (to, _) in &pairs {
            self.undefine_rest(to);
        }
        self.close_steps(StepKind::Move);
        for &(to, from) in &pairs {
            // Several fresh writes may fill one register, and must not wipe each other.
            self.copy_pair(Operand { fresh: to.fresh && is_alone, ..to }, from);
        }
    }

    fn copy_pair(&mut self, to: Operand, from: Part) {
        let [target, source] = [to.part.value, from.value].map(|value| self.values[value.index()]);
        let mut done = 0;
        while done < from.bytes {
            let open = self.stream_of(to.part.value);
            let (register, sub_offset) = open.split(to.part.offset + done);
            let bytes = (open.register_bytes - sub_offset).min(from.bytes - done);
            let fresh = to.fresh && (done == 0 || sub_offset == 0);
            let write = Operand { part: Part::new(to.part.value, to.part.offset + done, bytes), fresh, ..to };
            let read = Part::new(from.value, from.offset + done, bytes);
            let (source_register, source_sub_offset) = open.split(read.offset);
            let same_file = target.group == source.group && target.home.is_none() && source.home.is_none();
            if same_file && sub_offset == source_sub_offset && self.replaces_its_units(&write) {
                let to = self.first_unit(write.part.value) + Unit::from(register);
                let from = self.first_unit(read.value) + Unit::from(source_register);
                let open = &mut self.streams[usize::from(target.group)];
                open.push(UnitOperand::single(from, Role::Read));
                open.push(UnitOperand::single(to, Role::Write));
                open.add_affinity(to, from);
                let is_masked = self.problem.banks[open.stream.group.bank].layout == Layout::Across;
                let lanes = if is_masked { write.lanes } else { open.stream.group.reach.lanes() };
                self.close_steps(StepKind::Copy(lanes));
            } else {
                self.explicit_move(Operand { fresh: fresh && done == 0, ..write }, read);
            }
            done += bytes;
        }
    }

    /// Adds a step that really moves `from` to `to`.
    pub(super) fn explicit_move(&mut self, to: Operand, from: Part) {
        let first = self.locations.len() as u32;
        self.locations.extend([None, None]);
        let write = Operand {
            fresh: to.fresh,
            lanes: to.lanes,
            stride: to.stride,
            ..Operand::write(to.part, Constraint::None)
        };
        self.lower_operands_at(first, &[write, Operand::read(from, Constraint::None)]);
        let lanes = if self.is_unmasked(&write) { Lanes::All } else { Lanes::Running };
        self.explicit_moves.push(ExplicitMove {
            point: self.point,
            to: first,
            from: first + 1,
            bytes: from.bytes,
            lanes,
        });
        self.close_steps(StepKind::Move);
    }
}
