//! Chooses the row of an instruction, and moves the sources that it cannot take as they are.

use smallvec::SmallVec;
use wavecheck_amd::banks::{DWORD, File};
use wavecheck_amd::isa::{self, Codec, Inst, Modifier, Opcode, Role, Slot, code};
use wavecheck_core::bits::Field;

use super::Options;
use super::builder::{Builder, Src};

impl Builder {
    /// With register 0 for any register.
    pub(super) fn machine_inst(
        &self,
        opcode: Opcode,
        sources: &[Src],
        modifiers: &[(Modifier, i32)],
    ) -> Inst {
        let operand = |(spec, &src): (&isa::OperandSpec, &Src)| {
            self.machine_operand(src, spec.ty).expect("the sources are legal by now")
        };
        let operands: SmallVec<[isa::Operand; 6]> =
            opcode.operands().iter().zip(sources).map(operand).collect();
        let inst = Inst::new(opcode, &operands)
            .and_then(|plain| modifiers.iter().try_fold(plain, |inst, &(it, value)| inst.with(it, value)));
        inst.expect("selection names operands as the table does")
    }

    /// The first row that takes the operands as they are, or else the most general one.
    pub(super) fn form(&self, mnemonic: &str, operands: &[Src], modifiers: &[(Modifier, i32)]) -> Opcode {
        let extension =
            modifiers.iter().map(|&(it, _)| it).find(|it| matches!(it, Modifier::DppCtrl | Modifier::DstSel));
        let rows = self.selected.options.target.table().doing(mnemonic).filter(|row| {
            let (slots, specs) = (&row.layout.slots, row.operands());
            let is_named = |(slot, &src): (&Slot, &Src)| match src {
                Src::Named(operand) if slot.field == Field::NONE => operand.code() == Some(slot.base),
                _ => slot.field != Field::NONE && src != Src::OFF,
            };
            specs.len() == operands.len()
                && extension.map_or(!row.is_extended(), |it| row.has(it))
                && slots.iter().zip(operands).all(is_named)
                && slots
                    .iter()
                    .all(|slot| matches!(slot.codec, Codec::Plain | Codec::Signed(_) | Codec::Flipped))
        });
        let rows: SmallVec<[Opcode; 4]> = rows.collect();
        let suits = |row: &&Opcode| (0..operands.len()).all(|n| self.takes(**row, n, operands[n]));
        *rows
            .iter()
            .find(suits)
            .or(rows.last())
            .unwrap_or_else(|| panic!("selection asks for `{mnemonic}`, which the target lacks"))
    }

    fn takes(&self, opcode: Opcode, n: usize, src: Src) -> bool {
        let operand = self.machine_operand(src, opcode.operands()[n].ty);
        operand.is_some_and(|operand| {
            operand.code().is_none_or(|code| opcode.layout.slots[n].allows(code, self.selected.options.wave))
        })
    }

    /// With register 0 for any register. None for a constant that this type cannot spell.
    fn machine_operand(&self, src: Src, ty: isa::Type) -> Option<isa::Operand> {
        match (src, ty) {
            (Src::Reg(_), _) => Some(if self.file(src) == File::Scalar {
                isa::Operand::Sgpr(0)
            } else {
                isa::Operand::Vgpr(0)
            }),
            (Src::Const(bits), isa::Type::Imm(_)) => Some(isa::Operand::Imm(bits as i32)),
            (Src::Const(bits), _) => isa::Operand::constant(bits, ty, self.selected.options.wave),
            (Src::Named(operand), _) => Some(operand),
        }
    }

    /// An instruction has room for one literal, and a vector one can read only so many scalars.
    pub(super) fn legalized(&mut self, opcode: Opcode, given: &[Src]) -> SmallVec<[Src; 6]> {
        let Options { target, wave, .. } = self.selected.options;
        let most_scalars = opcode.op.constant_bus(target);
        let mut sources: SmallVec<[Src; 6]> = given.into();
        let (mut scalars, mut literal) = (SmallVec::<[Src; 3]>::new(), None);
        // A mask comes last, and has no other way in.
        for (n, spec) in
            opcode.operands().iter().enumerate().rev().filter(|(_, spec)| spec.role == Role::Read)
        {
            let (src, bytes) = (given[n], spec.ty.dwords(wave) as u16 * DWORD);
            let (is_literal, is_inline) = match self.machine_operand(src, spec.ty) {
                Some(isa::Operand::Literal(word)) => (Some(word), false),
                operand => (None, operand.is_some() && !matches!(src, Src::Reg(_) | Src::EXEC)),
            };
            let uses_bus = self.file(src) == File::Scalar && !is_inline && !scalars.contains(&src);
            let has_room = !uses_bus || scalars.len() < most_scalars;
            if self.takes(opcode, n, src)
                && has_room
                && is_literal.is_none_or(|word| *literal.get_or_insert(word) == word)
            {
                scalars.extend(uses_bus.then_some(src));
            } else if opcode.layout.slots[n].allows(code::VGPRS.start, wave) {
                sources[n] = self.in_registers(File::Vector, src, bytes).into();
            } else {
                sources[n] = self.in_registers(File::Scalar, src, bytes).into();
                scalars.push(sources[n]);
            }
        }
        sources
    }
}
