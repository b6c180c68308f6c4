//! Phis, and the instructions that only move bytes. For an allocator they are copies.

use wavecheck_core::problem::{Constraint, Kind, Operand, Part};
use wavecheck_core::source::ParseError;

use super::{File, Lowerer, Purpose};
use crate::aco::moves::{Move, Origin};
use crate::aco::opcode::Role;
use crate::aco::read::{Block, Inst, Temp};

impl Lowerer<'_> {
    /// The phis of one kind in `block`, as one copy: at the end of `from`, or else at the start of a block
    /// with one predecessor.
    pub(super) fn phis(
        &mut self,
        block: usize,
        from: Option<usize>,
        is_logical: bool,
    ) -> Result<(), ParseError> {
        let block = &self.dump.blocks[block];
        let (predecessors, role) = if is_logical {
            (&block.logical_predecessors, Role::LogicalPhi)
        } else {
            (&block.linear_predecessors, Role::LinearPhi)
        };
        // The lanes that break out of a loop copy as they leave, and the wave goes on through other blocks.
        let is_loop_exit = || {
            is_logical && *predecessors != block.linear_predecessors && {
                let follows =
                    |it: &&Block| it.logical_predecessors.iter().any(|it| predecessors.contains(it));
                self.dump.blocks.iter().filter(follows).count() == 1
            }
        };
        let is_at_start = predecessors.len() == 1 && !is_loop_exit();
        let at = match from {
            None if is_at_start => 0,
            Some(from) if !is_at_start => predecessors.iter().position(|&it| it == from).unwrap_or(0),
            _ => return Ok(()),
        };
        let phis = block.insts.iter().filter(|inst| inst.opcode.role == role);
        if self.purpose == Purpose::Allocating {
            let incoming: Vec<_> = phis.filter_map(|phi| Some((phi, phi.incoming(at)?))).collect();
            self.moves(&incoming);
            return Ok(());
        }
        let source = |phi: &Inst| phi.operands.get(at).copied().flatten();
        // All read before any writes, and each has its own line in a report.
        for phi in phis.clone() {
            source(phi).into_iter().try_for_each(|temp| self.read(phi, temp))?;
            self.push(Kind::Opaque, &[], Some(phi));
        }
        for phi in phis {
            let is_undefined = phi.operand_text(at).contains("undef");
            phi.results.iter().try_for_each(|&(class, temp)| self.write(phi, class, temp))?;
            if is_undefined {
                let first = self.lowered.allocation.locations.len() - self.operands.len();
                self.lowered.allocation.locations[first..].fill(None);
                self.operands.iter_mut().for_each(|it| it.constraint = Constraint::None);
            }
            self.push(if is_undefined { Kind::Undefine } else { Kind::Opaque }, &[], Some(phi));
        }
        Ok(())
    }

    /// Adds `inst` as copies, if it only moves bytes between values that may be anywhere.
    pub(super) fn copies(&mut self, inst: &Inst) -> Option<()> {
        let is_free = |temp: &Temp| temp.byte_offset.is_none() && temp.number > 0;
        let mut sources = inst.operands.iter().flatten();
        let is_plain = inst.results.iter().all(|it| is_free(&it.1)) && sources.clone().all(is_free);
        // A vector register can go to a scalar one only by being read.
        let reads_lanes = inst.results.iter().any(|it| !it.0.is_vector)
            && sources.any(|it| self.sizes.get(&it.number).is_some_and(|it| it.is_vector));
        let moves = (is_plain && !reads_lanes).then(|| inst.moves(&self.sizes))??;
        if let (Role::CreateVector, Some(&(value, class))) =
            (inst.opcode.role, inst.results.first().and_then(|it| self.values.get(&it.1.number)))
            && moves.iter().any(|it| it.bytes % 4 != 0)
        {
            self.add_operand(Operand::write(Part::new(value, 0, class.bytes), Constraint::None));
            self.push(Kind::Undefine, &[], Some(inst));
        }
        self.moves(&moves.into_iter().map(|it| (inst, it)).collect::<Vec<_>>());
        Some(())
    }

    /// The target and the source of a move, where those are values.
    fn ends(&self, it: &Move) -> [Option<Part>; 2] {
        let part = |(temp, offset): (Temp, u16)| {
            self.values.get(&temp.number).map(|&(value, _)| Part::new(value, offset, it.bytes))
        };
        [part(it.to), if let Origin::Temp(from, offset) = it.from { part((from, offset)) } else { None }]
    }

    /// Adds moves that happen at once, each with its instruction.
    fn moves(&mut self, moves: &[(&Inst, Move)]) {
        let [scalars, vectors] = [File::Scalar, File::Vector].map(File::bank);
        // In this order no copy overwrites what a later one reads.
        for banks in [[vectors, vectors], [vectors, scalars], [scalars, scalars]] {
            for (_, it) in moves {
                if let [Some(to), Some(from)] = self.ends(it)
                    && [to, from].map(|it| self.lowered.problem.values[it.value].bank) == banks
                {
                    self.add_operand(Operand::write(to, Constraint::None));
                    self.add_operand(Operand::read(from, Constraint::None));
                }
            }
            if !self.operands.is_empty() {
                self.push(Kind::Copy, &[], Some(moves[0].0));
            }
        }
        for (inst, it) in moves {
            let aligned =
                |bytes: u16, most| Constraint::Class(self.classes[bytes.trailing_zeros().min(most) as usize]);
            let (kind, operand) = match (self.ends(it), it.from) {
                ([Some(to), None], Origin::Undefined) => {
                    (Kind::Undefine, Operand::write(to, Constraint::None))
                }
                ([Some(to), None], _) => (Kind::Opaque, Operand::write(to, aligned(to.offset | to.bytes, 2))),
                ([None, Some(from)], _) => (Kind::Opaque, Operand::read(from, aligned(from.bytes, 3))),
                _ => continue,
            };
            self.add_operand(operand);
            self.push(kind, &[], Some(inst));
        }
    }
}
