//! Turns a parallel copy into steps that each copy one piece.

use cranelift_entity::EntityRef;
use smallvec::SmallVec;
use wavecheck_core::problem::{Constraint, InstId, Lanes, Operand, Part};

use super::build::Builder;
use super::{Piece, Role, StepKind, Transfer, Window};

/// A write, and the part that it gets.
type Pair = (Operand, Part);

impl Builder<'_> {
    pub(super) fn copy(&mut self, inst: InstId) {
        let pairs = self.problem.operands(inst).chunks_exact(2);
        let mut pairs: SmallVec<[Pair; 4]> = pairs.map(|pair| (pair[0], pair[1].part)).collect();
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
            let is_alone = pairs.len() == 1;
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
