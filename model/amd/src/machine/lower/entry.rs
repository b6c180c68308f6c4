//! What a function gets from its caller: its arguments, and the SGPRs that it must give back.

use crate::banks::{DWORD, File, VCC};
use wavecheck_core::problem::{Constraint, Kind, Operand, Part};

use super::values::Name;
use super::{LowerError, Lowerer, Purpose};
use crate::machine::{BASE_POINTER, Convention, FRAME_POINTER, Physical, STACK_ALIGNMENT, Tuple};

impl Lowerer<'_, '_> {
    /// Adds the instruction that writes both.
    pub(super) fn entry(&mut self) -> Result<(), LowerError> {
        let function = self.function;
        if let Some(block) = function.body.blocks.iter().find(|block| block.successors.contains(&0)) {
            return Err(self.invalid(block.label, "this block branches to the function's entry"));
        }
        let live_ins = function.body.blocks[0].live_ins.iter();
        let arguments = live_ins.filter_map(|it| self.values.physical(it.register));
        self.operands.list = arguments.map(|(part, constraint)| Operand::write(part, constraint)).collect();
        if self.purpose.is_checking() {
            // A shader or a chain function may turn on more lanes, and finds its arguments there too.
            if function.is_entry() || matches!(function.abi.convention, Convention::Chain { .. }) {
                (0..self.operands.list.len()).for_each(|argument| self.reach_all_lanes(argument));
            }
            self.start_without_helpers();
        } else if function.abi.convention == Convention::WholeWave {
            self.operands.list.push(self.incoming_exec());
        }
        let owed_arguments = if function.is_entry() { Vec::new() } else { self.take_owed()? };
        self.push(Kind::Opaque, 0..0);
        if !owed_arguments.is_empty() {
            self.operands.list = owed_arguments;
            self.push(Kind::Copy, 0..0);
        }
        Ok(())
    }

    /// Gives the operands of a copy, for those of the SGPRs that are arguments too.
    fn take_owed(&mut self) -> Result<Vec<Operand>, LowerError> {
        let (function, purpose) = (self.function, self.purpose);
        let preserved = function.abi.owes.ok_or_else(|| {
            self.unsupported(function.name, "this function's calling convention is not supported")
        })?;
        // A function that need not save its caller's registers must still restore those that it does save.
        let is_owed = |register| match purpose {
            Purpose::Checking(it)
                if it.exec_copy.is_some_and(|it| it.bytes.contains(Tuple::sgpr(register).bytes)) =>
            {
                false
            }
            Purpose::Checking(it) if function.abi.may_skip_saving => it.saved_sgprs.contains(&register),
            _ => true,
        };
        let value = self.values.whole_file(&mut self.problem, File::Scalar, Name::Owed);
        let mut copy = Vec::new();
        for register in (0..VCC).filter(|&it| preserved.contains(File::Scalar, it) && is_owed(it)) {
            let (own, part) = (Tuple::sgpr(register), Part::new(value, register * DWORD, DWORD));
            let is_argument =
                function.arguments().any(|it| it.file == own.file && it.bytes.overlaps(own.bytes));
            // Only a function that realigns its stack has a base pointer.
            let is_pointer = register == FRAME_POINTER
                || register == BASE_POINTER && function.frame.max_alignment > STACK_ALIGNMENT.into();
            let is_saved_later =
                matches!(purpose, Purpose::Checking(it) if is_pointer && !it.saved_sgprs.contains(&register));
            let Some((argument, _)) = self.values.physical(Physical::Tuple(own)).filter(|_| !is_saved_later)
            else {
                continue;
            };
            if is_argument {
                copy.extend([
                    Operand::write(part, Constraint::None),
                    Operand::read(argument, Constraint::None),
                ]);
            } else {
                self.operands.list.push(Operand::write(part, Constraint::Fixed(part.offset)));
            }
            self.owed.push(Operand::read(part, Constraint::Fixed(part.offset)));
        }
        Ok(copy)
    }
}
