//! Turns a parallel copy into steps that each copy one piece.

use cranelift_entity::EntityRef;
use smallvec::SmallVec;
use wavecheck_core::problem::{BlockId, Constraint, InstId, Lanes, Operand, Part, Problem};

use super::build::Builder;
use super::{NO_PIECE, Piece, Role, StepKind, Transfer, Window};
use crate::alloc::group::Reach;

/// A write, and the part that it gets.
type Pair = (Operand, Part);

/// The numbers of the first and the last instruction that read a value, and of those that write it.
#[derive(Clone, Copy)]
pub(super) struct Span {
    reads: [u32; 2],
    writes: [u32; 2],
}

fn spans(problem: &Problem) -> Vec<Span> {
    const NEVER: [u32; 2] = [u32::MAX, 0];
    let mut spans = vec![Span { reads: NEVER, writes: NEVER }; problem.values.len()];
    for (inst, at) in problem.insts().keys().zip(0..) {
        for operand in problem.operands(inst) {
            let span = &mut spans[operand.part.value.index()];
            let ends = if operand.access.writes() { &mut span.writes } else { &mut span.reads };
            *ends = [ends[0].min(at), at];
        }
    }
    spans
}

impl Builder<'_> {
    /// Makes `to` one more name for the piece of `from`, if it is needed only within this block, where neither changes.
    fn alias(&mut self, block: BlockId, inst: InstId, to: &Operand, from: Part) -> bool {
        let [target, source] = [to.part.value, from.value].map(|value| self.values[value.index()]);
        let open = self.stream_of(from.value);
        let (register, skew) = open.split(from.offset);
        let is_plain = target.group == source.group
            && target.home.or(source.home).is_none()
            && source.first != NO_PIECE
            && open.stream.group.reach != Reach::AllLanes
            && (skew, from.bytes, target.bytes, to.stride)
                == (0, open.register_bytes, open.register_bytes, None);
        if !is_plain {
            return false;
        }
        if self.spans.is_empty() {
            self.spans = spans(self.problem);
        }
        let ([own, other], at) =
            ([to.part.value, from.value].map(|value| self.spans[value.index()]), inst.index() as u32);
        let is_local = self.problem.blocks[block]
            .insts()
            .next_back()
            .is_some_and(|end| own.reads[1] <= end.index() as u32);
        let is_steady = is_local && own.writes == [at; 2] && own.reads[0] > at && other.writes[1] < at;
        if is_steady {
            self.values[to.part.value.index()].first = source.first + Piece::from(register);
        }
        is_steady
    }

    pub(super) fn copy(&mut self, block: BlockId, inst: InstId) {
        let pairs = self.problem.operands(inst).chunks_exact(2);
        let mut pairs: SmallVec<[Pair; 4]> = pairs.map(|pair| (pair[0], pair[1].part)).collect();
        let is_alone = pairs.len() == 1;
        pairs.retain(|(to, from)| !self.alias(block, inst, to, *from));
        // The pairs run in turn, so a source that could be overwritten first is put aside. That
        // is usually one more name for the same register, and costs nothing.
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
                let skew = self.stream_of(from.value).split(from.offset).1;
                let part = self.temporary(from.value, skew, from.bytes, 0);
                self.copy_pair(Operand { part, fresh: true, ..*to }, *from);
                *from = part;
            }
        }
        for (to, _) in &pairs {
            self.undefine_rest(to);
        }
        self.close_steps(StepKind::Transfer);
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
            let (register, skew) = open.split(to.part.offset + done);
            let bytes = (open.register_bytes - skew).min(from.bytes - done);
            let fresh = to.fresh && (done == 0 || skew == 0);
            let write = Operand { part: Part::new(to.part.value, to.part.offset + done, bytes), fresh, ..to };
            let read = Part::new(from.value, from.offset + done, bytes);
            let (source_register, source_skew) = open.split(read.offset);
            let same_file = target.group == source.group && target.home.is_none() && source.home.is_none();
            if same_file && skew == source_skew && self.replaces_its_pieces(&write) {
                let to = self.first_piece(write.part.value) + Piece::from(register);
                let from = self.first_piece(read.value) + Piece::from(source_register);
                let open = &mut self.streams[usize::from(target.group)];
                open.push(Window::single(from, Role::Read));
                open.push(Window::single(to, Role::Write));
                open.pair(to, from);
                self.close_steps(StepKind::Rename);
            } else {
                self.transfer(Operand { fresh: fresh && done == 0, ..write }, read);
            }
            done += bytes;
        }
    }

    /// Adds a step that really moves `from` to `to`.
    pub(super) fn transfer(&mut self, to: Operand, from: Part) {
        let first = self.locations.len() as u32;
        self.locations.extend([None, None]);
        let write = Operand {
            fresh: to.fresh,
            lanes: to.lanes,
            stride: to.stride,
            ..Operand::write(to.part, Constraint::None)
        };
        self.add_windows_at(first, &[write, Operand::read(from, Constraint::None)]);
        let lanes = if self.is_unmasked(&write) { Lanes::All } else { Lanes::Running };
        self.transfers.push(Transfer {
            moment: self.moment,
            to: first,
            from: first + 1,
            bytes: from.bytes,
            lanes,
        });
        self.close_steps(StepKind::Transfer);
    }
}
