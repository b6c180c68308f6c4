//! An instruction's operands, with what a dump leaves out: ties, alignment, and the bytes that are written.

use wavecheck_core::problem::{Access, Constraint, Kind, Location, Operand, Part, ValueId};
use wavecheck_core::source::ParseError;

use super::{Lowerer, Purpose, bank_of};
use crate::aco::opcode::Role;
use crate::aco::read::{self, EXEC, FIRST_VGPR, Inst, NULL, Temp};

impl Lowerer<'_> {
    pub(super) fn instruction(&mut self, inst: &Inst) -> Result<(), ParseError> {
        if self.purpose == Purpose::Allocating && self.copies(inst).is_some() {
            return Ok(());
        }
        let mut tie = None;
        for (position, temp) in
            inst.operands.iter().enumerate().filter_map(|(position, temp)| Some((position, (*temp)?)))
        {
            let count = self.operands.len();
            self.read(inst, temp)?;
            let is_tied = inst.opcode.tied.map(usize::from) == Some(position);
            tie = tie.or((is_tied && self.operands.len() > count).then_some(count));
        }
        let first = self.operands.len();
        inst.results.iter().try_for_each(|&(class, temp)| self.write(inst, class, temp))?;
        if let Some(read) = tie
            && self
                .operands
                .get(first)
                .is_some_and(|result| result.part.bytes == self.operands[read].part.bytes)
        {
            self.operands[first].constraint = Constraint::Tied(read as u16);
            self.operands[read].access = Access::Read;
        }
        self.push(Kind::Opaque, &[], Some(inst));
        Ok(())
    }

    pub(super) fn read(&mut self, inst: &Inst, temp: Temp) -> Result<(), ParseError> {
        let Some(&(value, class)) = self.values.get(&temp.number) else { return Ok(()) };
        self.add(inst, if temp.is_late { Access::LateRead } else { Access::Read }, value, class, temp)
    }

    pub(super) fn write(&mut self, inst: &Inst, class: read::Class, temp: Temp) -> Result<(), ParseError> {
        let (value, class) =
            self.values.get(&temp.number).copied().unwrap_or_else(|| (self.value(class, 0), class));
        self.add(inst, Access::Write, value, class, temp)
    }

    fn add(
        &mut self,
        inst: &Inst,
        access: Access,
        value: ValueId,
        class: read::Class,
        temp: Temp,
    ) -> Result<(), ParseError> {
        // Exec is not followed, but a value that is put in it or read from it must get where it is needed.
        let is_followed = temp.number > 0 && self.purpose == Purpose::Checking;
        if !is_followed
            && temp.byte_offset.is_some_and(|byte_offset| (NULL..EXEC + 2).contains(&(byte_offset / 4)))
        {
            return Ok(());
        }
        let written = if access.writes() { self.bytes_written(inst, class.bytes) } else { class.bytes };
        let align = match class.bytes {
            _ if class.is_vector && self.purpose == Purpose::Allocating => 4,
            _ if class.is_vector => 1 << written.trailing_zeros().min(2),
            _ if inst.opcode.is_pseudo && self.purpose == Purpose::Checking => 4,
            8 => 8,
            16.. => 16,
            _ => 4,
        };
        let offset = temp.byte_offset.map(|byte_offset| byte_offset % (4 * FIRST_VGPR));
        // Some arguments arrive in registers that the allocator may not choose.
        let is_fixed =
            self.purpose == Purpose::Allocating || temp.number == 0 || inst.opcode.role == Role::Start;
        let constraint = match offset.filter(|_| is_fixed) {
            Some(offset) => Constraint::Fixed(offset),
            None if access.writes() && inst.opcode.is_compare && !class.is_vector => {
                Constraint::Class(self.mask_classes[usize::from(align > 4)])
            }
            None => Constraint::Class(self.classes[u16::ilog2(align) as usize]),
        };
        self.add_operand(Operand {
            excess: (written - class.bytes) as u8,
            ..Operand::new(access, Part::new(value, 0, class.bytes), constraint)
        });
        if self.purpose == Purpose::Checking {
            let byte_offset = temp
                .byte_offset
                .ok_or_else(|| self.dump.error(inst.text, &format!("%{} has no register", temp.number)))?;
            let location = Location::Register {
                bank: bank_of(byte_offset >= 4 * FIRST_VGPR),
                offset: byte_offset % (4 * FIRST_VGPR),
            };
            self.lowered.allocation.locations.last_mut().into_iter().for_each(|last| *last = Some(location));
        }
        Ok(())
    }

    /// How many bytes an instruction really writes for a result, which a dump leaves out.
    fn bytes_written(&self, inst: &Inst, bytes: u16) -> u16 {
        let unit = match inst.text.split_once("dst_sel:").map(|(_, rest)| rest.get(1..5)) {
            _ if inst.opcode.is_pseudo => 1,
            Some(Some("byte")) => 1,
            Some(Some("word")) if !inst.text.contains("dst_sel:dword") => 2,
            None if inst.opcode.keeps_half(self.is_gfx9) || inst.text.contains(" d16") => 2,
            _ => 4,
        };
        bytes.next_multiple_of(unit)
    }
}
