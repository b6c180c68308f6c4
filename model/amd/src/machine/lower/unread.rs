//! Keeps the checker from demanding bytes that cannot matter, or that are undefined.

use wavecheck_core::problem::{Access, Constraint, Kind, Operand, Part};

use super::{LowerError, Lowerer, Purpose};
use crate::machine::{Bytes, Halves};

fn within(part: Part, bytes: Bytes) -> Part {
    Part::new(part.value, part.offset + bytes.offset, bytes.len)
}

impl Lowerer<'_, '_> {
    /// Narrows the sources of the instruction in hand, which is the one at `at`. Each keeps its size and its
    /// constraint, but reads a copy that has only the bytes that count.
    pub(super) fn leave_out_unread(&mut self, at: usize) {
        let Purpose::Checking(checking) = self.purpose else { return };
        if checking.unread.is_empty() {
            return;
        }
        let body = &self.function.body;
        let mut operands = std::mem::take(&mut self.operands.list);
        for index in body.operand_indices(&body.insts[at]) {
            let (Some(binding), Some(&unread)) = (self.bindings[index], checking.unread.get(&index)) else {
                continue;
            };
            let source = &mut operands[usize::from(binding.operand)];
            let read = Halves::low(source.part.bytes) & !unread;
            if read == Halves::NONE {
                source.access = Access::Mention;
                continue;
            }
            let copy = self.values.read_of(&mut self.problem, source.part);
            for run in read.runs() {
                self.operands.list.extend([
                    Operand::write(within(copy, run), Constraint::None),
                    Operand::read(within(source.part, run), Constraint::None),
                ]);
            }
            self.push(Kind::Copy, at..at);
            source.part = copy;
        }
        self.operands.list = operands;
    }

    /// Says what is known to be undefined at the end of the block in hand, whose terminators start at `at`.
    pub(super) fn undefine_at_exit(&mut self, at: usize) -> Result<(), LowerError> {
        let function = self.function;
        let Purpose::Checking(checking) = self.purpose else { return Ok(()) };
        for (&(_, number), halves) in checking.undefined_at_exits.range((self.block, 0)..(self.block + 1, 0))
        {
            let whole = self.values.whole_virtual_register(function, &mut self.problem, number);
            let whole = whole.map_err(|message| self.invalid(function.name, message))?;
            let parts = halves.runs().map(|run| Operand::write(within(whole, run), Constraint::None));
            self.operands.list.extend(parts);
            self.push(Kind::Undefine, at..at);
        }
        Ok(())
    }
}
