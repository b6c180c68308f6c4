//! Turns an instruction's register operands into the problem's.
//!
//! MIR shows neither ties nor that a part must lie inside a tuple that the instruction also names.
//! So a register that is both read and written is taken to be tied, and a part of another operand
//! takes its place from that operand. Both are safe where they are not needed.

use std::ops::Range;

use smallvec::SmallVec;

use wavecheck_core::problem::{Access, Class, Constraint, Kind, Layout, MaskEffect, Operand, Part};

use super::values::Use;
use super::{Checking, LowerError, Lowerer, Purpose, register_set};
use crate::machine::{self, Bytes, Flags, Inst, OperandKind, Register, RegisterOperand, Role, Traits};

#[derive(Default)]
pub(super) struct Operands {
    pub(super) list: Vec<Operand>,
    pub(super) effects: Vec<MaskEffect>,
    /// The upper half of the target of a copy from 16 bits.
    pub(super) left_undefined: Option<Part>,
}

/// Where a register operand of the text is within an operand of the problem.
#[derive(Clone, Copy)]
pub struct Binding {
    /// Among the operands of the problem's instruction.
    pub operand: u16,
    pub bytes: Bytes,
}

impl<'a> Lowerer<'a, '_> {
    fn resolve(
        &mut self,
        text: &str,
        it: RegisterOperand,
        inst: &Inst,
    ) -> Result<Option<(Part, Constraint)>, LowerError> {
        match it.register {
            Register::Physical(physical) => Ok(self.values.physical(physical)),
            Register::Virtual { number, part } => {
                let is_alu = inst.role() == Role::VectorAlu;
                let used = Use {
                    is_vector_mask: is_alu && it.flags.contains(Flags::DEF),
                    takes_agprs: !is_alu
                        || it.flags.contains(Flags::IMPLICIT)
                        || !self.purpose.is_checking()
                        || inst.is(Traits::TAKES_AGPRS),
                };
                let resolved =
                    self.values.virtual_register(self.function, &mut self.problem, (number, part), used);
                resolved.map(Some).map_err(|message| self.invalid(text, message))
            }
        }
    }

    /// Takes the operands of `insts`, which run as one instruction, in hand.
    pub(super) fn gather(&mut self, insts: Range<usize>) -> Result<(), LowerError> {
        let body = &self.function.body;
        let mut named = SmallVec::<[(usize, Flags, Part, Constraint); 8]>::new();
        for inst in &body.insts[insts.clone()] {
            for (index, operand) in body.operand_indices(inst).zip(body.operands(inst)) {
                let Some(register) = operand.register() else { continue };
                if let Some((part, constraint)) = self.resolve(operand.text, register, inst)? {
                    // llc fills in the saved exec that `V_SET_INACTIVE` selects by, and leaves it marked `undef`.
                    let is_read =
                        inst.role() == Role::SetInactive && index == inst.operands.start as usize + 5;
                    let flags = if is_read { register.flags - Flags::UNDEF } else { register.flags };
                    named.push((index, flags, part, constraint));
                }
            }
        }
        // A block may end with no instruction, as it does where the IR has `unreachable`.
        if named.is_empty() {
            return Ok(());
        }
        if named.len() > usize::from(u16::MAX) {
            return Err(
                self.invalid(body.insts[insts.start].name, "an instruction has at most 65,535 operands")
            );
        }
        if let Purpose::Checking(checking) = self.purpose {
            self.gather_singly(checking, insts.start, &named);
            return Ok(());
        }
        // Wholes before their parts, and reads before the results that are tied to them.
        let is_result = |flags: Flags| flags.intersects(Flags::DEF | Flags::INTERNAL);
        named.sort_by_key(|&(_, flags, part, _)| {
            (is_result(flags), flags.contains(Flags::INTERNAL), u16::MAX - part.bytes)
        });
        let list = &mut self.operands.list;
        for (index, flags, part, constraint) in named {
            let access = match is_result(flags) {
                // A bundle's later instructions read after its earlier ones have written.
                true if flags.contains(Flags::EARLY_CLOBBER) || insts.len() > 1 => Access::EarlyWrite,
                true => Access::Write,
                false if flags.contains(Flags::UNDEF) => Access::Mention,
                false => Access::Read,
            };
            let whole =
                list.iter().position(|it| it.access.writes() == access.writes() && it.part.contains(part));
            let at = whole.unwrap_or_else(|| {
                let is_chosen = access.writes() && matches!(constraint, Constraint::Class(_));
                let tie = list.iter().position(|it| is_chosen && it.part == part);
                let constraint = tie.map_or(constraint, |read| Constraint::Tied(read as u16));
                let fresh = is_chosen && flags.contains(Flags::UNDEF);
                list.push(Operand { fresh, ..Operand::new(access, part, constraint) });
                list.len() - 1
            });
            if matches!(access, Access::Read | Access::EarlyWrite) {
                list[at].access = access;
            }
            let bytes = Bytes { offset: part.offset - list[at].part.offset, len: part.bytes };
            self.bindings[index] = Some(Binding { operand: at as u16, bytes });
        }
        Ok(())
    }

    /// Gives each register operand one of its own, since another allocator may put any two apart.
    fn gather_singly(&mut self, checking: &Checking, at: usize, named: &[(usize, Flags, Part, Constraint)]) {
        let inst = &self.function.body.insts[at];
        let is_tied = || inst.is(Traits::TIED) || named.iter().any(|it| it.1.contains(Flags::TIED));
        for (position, &(index, flags, part, mut constraint)) in named.iter().enumerate() {
            let access = match flags.contains(Flags::DEF) {
                true if flags.contains(Flags::EARLY_CLOBBER) => Access::EarlyWrite,
                true => Access::Write,
                false if flags.contains(Flags::UNDEF) => Access::Mention,
                false => Access::Read,
            };
            let is_chosen = access.writes() && matches!(constraint, Constraint::Class(_));
            if is_chosen {
                let reads = named
                    .iter()
                    .enumerate()
                    .filter(|(_, other)| other.2 == part && !other.1.contains(Flags::DEF));
                let read =
                    reads.max_by_key(|(_, other)| checking.registers[other.0] == checking.registers[index]);
                let read = read.filter(|_| access == Access::EarlyWrite || is_tied());
                constraint = read.map_or(constraint, |(read, _)| Constraint::Tied(read as u16));
            } else if let (Constraint::Fixed(_), Some(_)) =
                (constraint, checking.operations[at].filter(|_| access.writes()))
            {
                // It can be rematerialized anywhere. The reads of the register see that one gets there.
                let bank = self.problem.values[part.value].bank;
                constraint = Constraint::Class(
                    self.problem
                        .classes
                        .push(Class::new(1, register_set(0..self.problem.banks[bank].registers))),
                );
            }
            let fresh = is_chosen && flags.contains(Flags::UNDEF);
            self.operands.list.push(Operand { fresh, ..Operand::new(access, part, constraint) });
            self.bindings[index] =
                Some(Binding { operand: position as u16, bytes: Bytes { offset: 0, len: part.bytes } });
        }
    }

    /// If `inst` only gives allocatable registers a new name or undefines them, takes its operands
    /// in hand and says which.
    pub(super) fn renaming(&mut self, inst: &Inst<'a>) -> Result<Option<Kind>, LowerError> {
        let is_checking = self.purpose.is_checking();
        let is_idle = |operand: &machine::Operand| match operand.register() {
            // An implicit read keeps a register alive for LLVM, and becomes no code.
            Some(it) if is_checking => it.flags.contains(Flags::IMPLICIT) && !it.flags.contains(Flags::DEF),
            Some(it) => it.is_exec() && it.flags == Flags::IMPLICIT,
            None => operand.kind == OperandKind::Annotation,
        };
        let operands = self.function.body.operands(inst);
        let count = match inst.role() {
            Role::Copy | Role::Kill => 2,
            Role::Undefine => 1,
            _ => return Ok(None),
        };
        let Some((named, rest)) = operands.split_at_checked(count) else { return Ok(None) };
        let mut ends = SmallVec::<[(Part, Flags); 2]>::new();
        for (index, operand) in named.iter().enumerate() {
            let Some(register) =
                operand.register().filter(|it| it.flags.contains(Flags::DEF) == (index == 0))
            else {
                return Ok(None);
            };
            match self.resolve(operand.text, register, inst)? {
                Some((_, Constraint::None)) | None => return Ok(None),
                Some((part, Constraint::Fixed(_))) if index == 0 => {
                    ends.push((part, register.flags - Flags::UNDEF))
                }
                Some((part, _)) => ends.push((part, register.flags)),
            }
        }
        let ((to, flags), from) = (ends[0], ends.get(1).filter(|(_, flags)| !flags.contains(Flags::UNDEF)));
        let is_across = |part: Part| self.problem.layout(part.value) == Layout::Across;
        if !rest.iter().all(is_idle) || from.is_some_and(|&(from, _)| is_across(from) && !is_across(to)) {
            return Ok(None);
        }
        // With true 16-bit registers the sides can differ in size, and then the low half is meant.
        let bytes = from.map_or(to.bytes, |(from, _)| from.bytes.min(to.bytes));
        self.operands.left_undefined =
            (bytes < to.bytes).then(|| Part::new(to.value, to.offset + bytes, to.bytes - bytes));
        let fresh = flags.contains(Flags::UNDEF) || to.bytes == self.problem.values[to.value].bytes;
        self.operands.list.push(Operand { fresh, ..Operand::write(Part { bytes, ..to }, Constraint::None) });
        self.operands
            .list
            .extend(from.map(|&(from, _)| Operand::read(Part { bytes, ..from }, Constraint::None)));
        Ok(Some(if from.is_some() { Kind::Copy } else { Kind::Undefine }))
    }
}
