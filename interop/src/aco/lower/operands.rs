//! An instruction's operands, with what a dump leaves out: ties, alignment, and the bytes that are written.

use wavecheck_core::problem::{Access, Constraint, Kind, Location, Operand, Part, ValueId};
use wavecheck_core::source::ParseError;

use super::{Lowerer, Purpose, bank_of};
use crate::aco::read::{self, EXEC, FIRST_VGPR, Inst, NULL, Temp};

/// What is in the names of the opcodes whose result is tied to an operand, and that operand's index.
const TIED: [(&str, usize); 9] = [
    ("v_mac_", 2),
    ("_fmac_", 2),
    ("v_writelane", 2),
    ("c_f32_f16", 2),
    ("c_i32_i8", 2),
    ("v_interp_p2_f32", 2),
    ("s_addk", 0),
    ("s_mulk", 0),
    ("buffer_atomic", 3),
];
/// What is in the names of the 16-bit operations that leave the other half alone on gfx9 too.
const HALF_ON_GFX9: [&str; 6] = ["v_mad", "v_fma", "v_mac", "v_div_fixup", "v_interp", "_d16"];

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
            let is_tied = TIED.iter().any(|&(name, index)| index == position && inst.opcode.contains(name));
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
        if !is_followed && temp.place.is_some_and(|place| (NULL..EXEC + 2).contains(&(place / 4))) {
            return Ok(());
        }
        let written = if access.writes() { self.bytes_written(inst, class.bytes) } else { class.bytes };
        let align = match class.bytes {
            _ if class.is_vector && self.purpose == Purpose::Allocating => 4,
            _ if class.is_vector => 1 << written.trailing_zeros().min(2),
            _ if inst.opcode.starts_with("p_") && self.purpose == Purpose::Checking => 4,
            8 => 8,
            16.. => 16,
            _ => 4,
        };
        let offset = temp.place.map(|place| place % (4 * FIRST_VGPR));
        // Some arguments arrive in registers that the allocator may not choose.
        let is_fixed = self.purpose == Purpose::Allocating || temp.number == 0 || inst.opcode == "p_startpgm";
        let constraint = match offset.filter(|_| is_fixed) {
            Some(offset) => Constraint::Fixed(offset),
            None if access.writes() && inst.opcode.starts_with("v_cmp") && !class.is_vector => {
                Constraint::Class(self.mask_classes[usize::from(align > 4)])
            }
            None => Constraint::Class(self.classes[u16::ilog2(align) as usize]),
        };
        self.unplaced(Operand {
            excess: (written - class.bytes) as u8,
            ..Operand::new(access, Part::new(value, 0, class.bytes), constraint)
        });
        if self.purpose == Purpose::Checking {
            let place = temp
                .place
                .ok_or_else(|| self.dump.error(inst.text, &format!("%{} has no register", temp.number)))?;
            let location = Location::Register {
                bank: bank_of(place >= 4 * FIRST_VGPR),
                offset: place % (4 * FIRST_VGPR),
            };
            self.lowered.allocation.locations.last_mut().into_iter().for_each(|last| *last = Some(location));
        }
        Ok(())
    }

    /// How many bytes an instruction really writes for a result, which a dump leaves out.
    fn bytes_written(&self, inst: &Inst, bytes: u16) -> u16 {
        let keeps_half = inst.opcode.contains("16")
            && (!self.is_gfx9 || HALF_ON_GFX9.iter().any(|it| inst.opcode.contains(it)));
        let unit = match inst.text.split_once("dst_sel:").map(|(_, rest)| rest.get(1..5)) {
            _ if inst.opcode.starts_with("p_") => 1,
            Some(Some("byte")) => 1,
            Some(Some("word")) if !inst.text.contains("dst_sel:dword") => 2,
            None if keeps_half && (inst.opcode.starts_with("v_") || inst.opcode.contains("d16"))
                || inst.text.contains(" d16") =>
            {
                2
            }
            _ => 4,
        };
        bytes.next_multiple_of(unit)
    }
}
