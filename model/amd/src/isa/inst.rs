//! A decoded instruction, and how to build one.

use std::ops::Range;

use wavecheck_core::bits::{BitVec, Field};
use wavecheck_core::lanes::WaveSize;

use super::{Codec, MAX_SLOTS, Modifier, Opcode, Operand, Port, Role, Slot, Special, Type, code};
use crate::target::Target;

/// An opcode with its operands and modifiers. `B` is a solver's term only in proofs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Inst<B = u32> {
    pub opcode: Opcode,
    /// One for each slot of the row: an operand's [`code`], an immediate or a modifier. The rest are zero.
    pub values: [B; MAX_SLOTS],
    /// Zero when no operand is a literal.
    pub literal: B,
}

/// Why operands and modifiers do not make an instruction. Whether they fit is the encoder's to say.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BuildError {
    #[error("{1} has no instruction `{0}`")]
    UnknownMnemonic(String, Target),
    #[error("`{opcode}` takes {} operands, not {given}", opcode.operands().len())]
    OperandCount { opcode: Opcode, given: usize },
    #[error("`{name}` of `{opcode}` cannot be {operand:?}")]
    Operand { opcode: Opcode, name: &'static str, operand: Operand },
    #[error("`{opcode}` cannot have `{}` set to {value}", modifier.name())]
    Modifier { opcode: Opcode, modifier: Modifier, value: i32 },
    #[error("`{0}` has room for one literal, and was given two")]
    TwoLiterals(Opcode),
    #[error("`{0}` and `{1}` cannot be issued as a pair")]
    NoPair(Opcode, Opcode),
}

impl<B: BitVec> Inst<B> {
    #[inline]
    pub fn has_literal(&self) -> B::Truth {
        let operands =
            self.opcode.layout.slots.iter().zip(self.values).filter(|(slot, _)| slot.takes_literal);
        operands.fold(false.into(), |any, (_, value)| any | value.is(code::LITERAL))
    }
}

impl Inst {
    /// Builds an instruction as an assembler would: of the rows that do this operation, such as the
    /// addressing modes of a load, it takes the one that suits the operands and modifiers.
    ///
    /// ```
    /// # use wavecheck_amd::{isa::{Inst, Modifier, Operand::*}, target::Target};
    /// let operands = [Vgpr(0), Vgpr(1), Sgpr(4)];
    /// let load = Inst::build(Target::GFX1100, "global_load_b32", &operands, &[(Modifier::Offset, -8)])?;
    /// assert_eq!(load.opcode.format.to_string(), "GLOBAL_SADDR");
    /// # Ok::<(), wavecheck_amd::isa::BuildError>(())
    /// ```
    pub fn build(
        target: Target,
        operation: &str,
        operands: &[Operand],
        modifiers: &[(Modifier, i32)],
    ) -> Result<Inst, BuildError> {
        let mut first_error = None;
        for opcode in target.table().doing(operation) {
            match Inst::exactly(opcode, operands, modifiers) {
                Ok(inst) => return Ok(inst),
                Err(error) => first_error.get_or_insert(error),
            };
        }
        Err(first_error.unwrap_or_else(|| BuildError::UnknownMnemonic(operation.to_owned(), target)))
    }

    /// Like [`Inst::new`], but a modifier that the row fixes must be asked for.
    fn exactly(
        opcode: Opcode,
        operands: &[Operand],
        modifiers: &[(Modifier, i32)],
    ) -> Result<Inst, BuildError> {
        let plain = Inst::new(opcode, operands)?;
        for &modifier in &opcode.layout.modifiers {
            if plain.is_fixed(modifier) && modifiers.iter().all(|&(given, _)| given != modifier) {
                plain.with(modifier, 0)?;
            }
        }
        modifiers.iter().try_fold(plain, |inst, &(modifier, value)| inst.with(modifier, value))
    }

    /// An instruction of exactly this row, with the default modifiers.
    pub fn new(opcode: Opcode, operands: &[Operand]) -> Result<Inst, BuildError> {
        let layout = opcode.layout;
        if operands.len() != layout.operands.len() {
            return Err(BuildError::OperandCount { opcode, given: operands.len() });
        }
        let mut inst = Inst::blank(opcode);
        operands.iter().enumerate().try_for_each(|(n, &operand)| inst.set_operand(n, operand))?;
        Ok(inst)
    }

    /// An instruction of this row whose modifiers have their defaults, and whose operands are not set yet.
    #[inline]
    pub fn blank(opcode: Opcode) -> Inst {
        let (layout, mut inst) = (opcode.layout, Inst { opcode, values: [0; MAX_SLOTS], literal: 0 });
        for (slot, &modifier) in (layout.operands.len()..).zip(&layout.modifiers) {
            let Slot { field, base, .. } = layout.slots[slot];
            inst.values[slot] = if field == Field::NONE { base } else { inst.default_of(modifier) };
        }
        inst
    }

    /// A dual-issue pair of two `v_dual_*` instructions.
    pub fn dual(target: Target, x: Inst, y: Inst) -> Result<Inst, BuildError> {
        let pair = target.table().pair(x.opcode, y.opcode).ok_or(BuildError::NoPair(x.opcode, y.opcode))?;
        Inst::new(pair, &x.operands().chain(y.operands()).collect::<Vec<_>>())
    }

    /// The two instructions of a dual-issue pair. Both read their sources before either writes.
    pub fn halves(&self) -> Option<[Inst; 2]> {
        let mut rest = &self.values[..];
        Some(self.opcode.halves?.map(|opcode| {
            let (own, mut values);
            ((own, rest), values) = (rest.split_at(opcode.operands().len()), [0; MAX_SLOTS]);
            values[..own.len()].copy_from_slice(own);
            Inst { opcode, values, literal: if own.contains(&code::LITERAL) { self.literal } else { 0 } }
        }))
    }

    /// Replaces operand `n`.
    #[inline]
    pub fn set_operand(&mut self, n: usize, operand: Operand) -> Result<(), BuildError> {
        let opcode = self.opcode;
        let (spec, slot) = (&opcode.operands()[n], &opcode.layout.slots[n]);
        let value = match (operand, spec.ty) {
            (Operand::Imm(value), Type::Imm(_)) => Some(value as u32),
            (_, Type::Imm(_)) => None,
            _ => operand.code().filter(|&code| {
                if slot.field == Field::NONE { code == slot.base } else { code != code::OFF }
            }),
        };
        let Some(mut value) = value else {
            return Err(BuildError::Operand { opcode, name: spec.name, operand });
        };
        if let (Some((op_sel, bit)), Operand::Vgpr(_) | Operand::VgprHigh(_)) =
            (self.half_selector(n), operand)
        {
            self.values[op_sel] = self.values[op_sel] & !bit | if value & code::HIGH == 0 { 0 } else { bit };
            value &= !code::HIGH;
        }
        let had_literal = std::mem::take(&mut self.values[n]) == code::LITERAL;
        match operand {
            Operand::Literal(word) if word != self.literal && self.has_literal() => {
                return Err(BuildError::TwoLiterals(opcode));
            }
            Operand::Literal(word) => self.literal = word,
            _ if had_literal && !self.has_literal() => self.literal = 0,
            _ => {}
        }
        self.values[n] = value;
        Ok(())
    }

    /// The codes of the registers that operand `n` names, if it names any.
    #[inline]
    pub fn registers(&self, n: usize, wave: WaveSize) -> Option<Range<u32>> {
        let (ty, first) = (self.opcode.operands()[n].ty, self.values[n] & !code::HIGH);
        let is_register = !matches!(ty, Type::Imm(_))
            && (first < code::INTS.start || (code::VGPRS.start..code::AGPRS.end).contains(&first));
        (is_register && first != Special::Null as u32).then(|| first..first + ty.dwords(wave))
    }

    /// Those of each operand that names any, with what is done to them.
    #[inline]
    pub(crate) fn all_registers(&self, wave: WaveSize) -> impl Iterator<Item = (Role, Range<u32>)> {
        let operands = self.opcode.operands().iter().enumerate();
        operands.filter_map(move |(n, spec)| Some((spec.role, self.registers(n, wave)?)))
    }

    /// This instruction with a modifier set.
    pub fn with(mut self, modifier: Modifier, value: i32) -> Result<Inst, BuildError> {
        match self.opcode.layout.slot_of(modifier) {
            Some(slot) if !self.is_fixed(modifier) => self.values[slot] = value as u32,
            _ if self.modifier(modifier) == value => {}
            _ => return Err(BuildError::Modifier { opcode: self.opcode, modifier, value }),
        }
        Ok(self)
    }

    /// Operand `n`, which the row must have.
    #[inline]
    pub fn operand(&self, n: usize) -> Operand {
        let value = self.values[n];
        match (self.opcode.operands()[n].ty, Operand::from_code(value, self.literal)) {
            (Type::Imm(_), _) | (_, None) => Operand::Imm(value as i32),
            (_, Some(Operand::Vgpr(index)))
                if self.half_selector(n).is_some_and(|(op_sel, bit)| self.values[op_sel] & bit != 0) =>
            {
                Operand::VgprHigh(index)
            }
            (_, Some(operand)) => operand,
        }
    }

    /// The operands, in the order of [`Row::operands`](super::Row::operands).
    pub fn operands(&self) -> impl ExactSizeIterator<Item = Operand> {
        (0..self.opcode.operands().len()).map(|n| self.operand(n))
    }

    /// The operand in this field.
    pub fn named(&self, port: Port) -> Option<Operand> {
        self.opcode.position(port).map(|n| self.operand(n))
    }

    #[inline]
    pub fn modifier(&self, modifier: Modifier) -> i32 {
        self.opcode.layout.slot_of(modifier).map_or(0, |slot| self.values[slot] as i32)
    }

    /// Whether the bit of operand `n` is set in `Abs`, `Neg`, `NegLo`, `NegHi`, `OpSel` or `OpSelHi`.
    #[inline]
    pub(crate) fn operand_has(&self, n: usize, modifier: Modifier) -> bool {
        self.opcode.operands()[n].modifier_bit.is_some_and(|bit| self.modifier(modifier) >> bit & 1 == 1)
    }

    /// The length in bytes.
    pub fn size(&self) -> usize {
        4 * (self.opcode.layout.words + usize::from(self.has_literal()))
    }

    /// Whether assembly text would leave a modifier out.
    pub fn has_default(&self, modifier: Modifier) -> bool {
        self.modifier(modifier) as u32 == self.default_of(modifier)
    }

    /// The value of a modifier that assembly text leaves out.
    #[inline]
    pub(super) fn default_of(&self, modifier: Modifier) -> u32 {
        let layout = self.opcode.layout;
        let all_set = match modifier {
            Modifier::RowMask | Modifier::BankMask => true,
            Modifier::OpSelHi => !self.opcode.has(Modifier::Abs),
            Modifier::DstSel | Modifier::Src0Sel | Modifier::Src1Sel => return 6,
            Modifier::DstUnused => return 2,
            Modifier::DataFormat => return 1,
            _ => false,
        };
        layout.slot_of(modifier).filter(|_| all_set).map_or(0, |slot| layout.slots[slot].field.value_mask())
    }

    /// Whether the row has this modifier with one value only.
    pub fn is_fixed(&self, modifier: Modifier) -> bool {
        let layout = self.opcode.layout;
        layout.slot_of(modifier).is_some_and(|slot| layout.slots[slot].field == Field::default())
    }

    /// The slot and the bit of `op_sel` that say which half operand `n` names, if that is where it is said.
    #[inline]
    fn half_selector(&self, n: usize) -> Option<(usize, u32)> {
        let layout = self.opcode.layout;
        let spec = &layout.operands[n];
        if !spec.half || layout.slots[n].codec == Codec::Half {
            return None;
        }
        Some((layout.slot_of(Modifier::OpSel)?, 1 << spec.modifier_bit?))
    }
}
