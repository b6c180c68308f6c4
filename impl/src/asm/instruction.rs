//! Reads one instruction, by trying the rows that go by its mnemonic.

use wavecheck_amd::isa::{Inst, Modifier, Notation, Opcode, PairSide, Type};
use wavecheck_amd::target::Target;
use wavecheck_core::bits::Field;
use wavecheck_core::lanes::WaveSize;

use super::cursor::Cursor;
use super::error::{Misfit, Why};
use crate::encode::encode;

/// One row, being filled from a line.
pub(super) struct Reading<'a, 's> {
    pub(super) target: Target,
    pub(super) wave: WaveSize,
    pub(super) cursor: Cursor<'a, 's>,
    pub(super) inst: Inst,
    /// What a branch names in place of its offset.
    pub(super) label: Option<&'a str>,
    /// A bit for each slot of a modifier that the line has set.
    pub(super) given: u32,
    /// For an image's data and address, the sizes of the tuples that the line has, four bits each.
    pub(super) tuples: [u64; 2],
}

/// Adds its bytes to `code`. `start` is where the mnemonic is, and `cursor` is just after it.
pub(super) fn read<'a>(
    target: Target,
    wave: WaveSize,
    start: usize,
    mnemonic: &str,
    cursor: &mut Cursor<'a, '_>,
    code: &mut Vec<u8>,
) -> Result<(Inst, Option<&'a str>), Misfit> {
    let read = |start, mnemonic: &str, cursor: Cursor<'a, '_>, is_second: bool| {
        let mut best = Misfit::new(start, Why::UnknownMnemonic(target));
        for opcode in target
            .table()
            .opcodes(mnemonic)
            .filter(|row| (row.pair_side == Some(PairSide::Second)) == is_second)
        {
            let mut reading = Reading::new(target, wave, opcode, cursor);
            match reading.read(start) {
                Ok(()) => return Ok((reading.inst, reading.label, reading.cursor.at)),
                Err(misfit) if misfit.merit() > best.merit() => best = misfit,
                Err(_) => {}
            }
        }
        Err(best)
    };
    let (mut inst, label, end) = read(start, mnemonic, *cursor, false)?;
    cursor.at = end;
    if !inst.opcode.stands_alone() {
        if !cursor.eat_text("::") {
            return Err(cursor.expected("`::` and the other half of the pair"));
        }
        let (second, _, end) = read(cursor.at, cursor.word(), *cursor, true)?;
        cursor.at = end;
        let refused = |why| cursor.refuse(start, why);
        inst = Inst::dual(target, inst, second)
            .map_err(|_| refused(Why::Other("the halves of a pair share one literal")))?;
        inst.check_rules(target, wave).map_err(|rule| refused(Why::Rule(rule)))?;
        if wave != WaveSize::W32 {
            return Err(refused(Why::Other("pairs are issued in wave32 only")));
        }
    }
    cursor.expect_end()?;
    let why = Why::Other(match inst.opcode.halves {
        Some(_) => "of the two results of a pair, one must be even and the other odd",
        None => "a modifier has a value that this instruction does not take",
    });
    encode(&inst, wave, code).map(|()| (inst, label)).map_err(|_| cursor.refuse(start, why))
}

impl<'a, 's> Reading<'a, 's> {
    #[inline]
    pub(super) fn new(target: Target, wave: WaveSize, opcode: Opcode, cursor: Cursor<'a, 's>) -> Self {
        Reading { target, wave, cursor, inst: Inst::blank(opcode), label: None, given: 0, tuples: [0; 2] }
    }

    /// Returns whether operand `n` is one that is not written.
    #[inline]
    pub(super) fn fill_if_hidden(&mut self, n: usize) -> bool {
        let layout = self.opcode().layout;
        if layout.operands[n].hidden {
            self.inst.values[n] |= layout.slots[n].base;
        }
        layout.operands[n].hidden
    }

    pub(super) fn opcode(&self) -> Opcode {
        self.inst.opcode
    }

    fn read(&mut self, start: usize) -> Result<(), Misfit> {
        for (n, spec) in self.opcode().operands().iter().enumerate() {
            if self.fill_if_hidden(n) {
                continue;
            }
            match spec.ty {
                Type::Imm(Notation::Optional) if self.cursor.is_at_end() => {}
                Type::Imm(notation) => self.inst.values[n] = self.immediate(n, notation)?,
                Type::ImageData | Type::ImageAddress => self.image_operand(n)?,
                _ => self.operand(n)?,
            }
            self.cursor.eat(b',');
            if spec.twice {
                let (first, at) = (self.inst.values[n], self.cursor.at);
                self.operand(n)?;
                self.cursor.eat(b',');
                if self.inst.values[n] != first {
                    return Err(self
                        .cursor
                        .refuse(at, Why::Other("a compressed export names each register twice")));
                }
            }
        }
        if !self.opcode().stands_alone() {
            return Ok(());
        }
        self.modifiers()?;
        self.finish().map_err(|why| self.cursor.refuse(start, why))
    }

    pub(super) fn finish(&self) -> Result<(), Why> {
        let (inst, layout) = (&self.inst, self.opcode().layout);
        for (slot, &modifier) in (layout.operands.len()..).zip(&layout.modifiers) {
            let is_needed = || {
                matches!(modifier, Modifier::DppCtrl | Modifier::Dpp8 | Modifier::Dim)
                    || layout.slots[slot].field == Field::NONE
            };
            if self.given >> slot & 1 == 0 && is_needed() {
                return Err(Why::MissingModifier(
                    inst.opcode,
                    layout.spellings[slot - layout.operands.len()].name,
                ));
            }
        }
        inst.check_rules(self.target, self.wave).map_err(Why::Rule)?;
        let wanted = |n| inst.tuple_sizes(n).fold(0, |all, size| all << 4 | u64::from(size));
        match (0..2).find(|&n| self.tuples[n] != 0 && self.tuples[n] != wanted(n)) {
            Some(n) => Err(Why::Width(inst.opcode, layout.operands[n].name, inst.tuple_sizes(n).sum())),
            None => Ok(()),
        }
    }
}
