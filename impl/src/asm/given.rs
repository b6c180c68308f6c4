//! Makes an instruction of operands that a program hands over, by the same rules as for a line of text.

use smallvec::SmallVec;
use wavecheck_amd::isa::{Inst, Modifier, Notation, Opcode, Operand, Role, Type};
use wavecheck_amd::op::{Access, Data, Direction, Half, Part};
use wavecheck_amd::target::Target;
use wavecheck_core::lanes::WaveSize;

use super::cursor::{Cursor, Symbols};
use super::error::{Misfit, Why};
use super::instruction::Reading;
use crate::amd::template::{BYTE_0, Reach, WORD_0, at_byte};
use crate::builder::Modifiers;
use crate::encode::pack;
use crate::values::{BitField, Literal};

/// An operand that needs no reading.
#[derive(Clone, Copy)]
pub(crate) enum Given<'a> {
    /// The first, and how many. That is 0 if it may be any number.
    Registers(Operand, u32, Adjustment),
    Number(Literal),
    /// The branch's offset is filled in later.
    Label,
    Text(&'a str),
}

/// What an operand needs of the instruction's modifiers.
#[derive(Clone, Copy, Default)]
pub(crate) struct Adjustment {
    pub(crate) is_negated: bool,
    pub(crate) field: Option<BitField>,
    pub(crate) is_signed: bool,
}

/// How far a row got. The numbers count the operands that were given.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    Mnemonic,
    Operand(usize),
    Count,
    Modifiers,
    Adjustment(usize),
    Rules,
}

/// Why no row fits.
pub(crate) struct Refusal {
    pub(crate) operand: Option<usize>,
    pub(crate) why: String,
}

/// The shortest form that fits.
#[inline]
pub(crate) fn fit(
    target: Target,
    wave: WaveSize,
    mnemonic: &str,
    operands: &[Given],
    modifiers: Modifiers,
) -> Result<Inst, Refusal> {
    let symbols = Symbols::default();
    let has_agprs = operands.iter().any(|it| matches!(it, Given::Registers(Operand::Agpr(_), ..)));
    for opcode in
        target.table().opcodes(mnemonic).filter(|&row| !has_agprs || takes_agprs(row, wave, operands))
    {
        let mut reading = Reading::new(target, wave, opcode, Cursor::new("", 0, &symbols));
        if reading.take(operands, modifiers).is_ok() {
            return Ok(reading.inst);
        }
    }
    Err(refusal(target, wave, mnemonic, operands, modifiers))
}

/// A quick test that most wrong rows fail, since many differ only in where they take AGPRs.
#[inline]
fn takes_agprs(row: Opcode, wave: WaveSize, operands: &[Given]) -> bool {
    let slots = row.operands().iter().zip(&row.layout.slots).filter(|(spec, _)| !spec.hidden);
    slots.zip(operands).all(|((_, slot), operand)| match *operand {
        Given::Registers(first @ Operand::Agpr(_), ..) => {
            first.code().is_some_and(|it| slot.allows(it, wave))
        }
        _ => true,
    })
}

/// That of the row that gets furthest.
#[cold]
fn refusal(
    target: Target,
    wave: WaveSize,
    mnemonic: &str,
    operands: &[Given],
    modifiers: Modifiers,
) -> Refusal {
    let (symbols, merit) = (Symbols::default(), |(stage, why)| (stage, Misfit::new(0, why).merit()));
    let failures = target.table().opcodes(mnemonic).filter_map(|opcode| {
        Reading::new(target, wave, opcode, Cursor::new("", 0, &symbols)).take(operands, modifiers).err()
    });
    let unknown = (Stage::Mnemonic, Why::UnknownMnemonic(target));
    let (stage, why) = failures.fold(unknown, |best, it| if merit(it) > merit(best) { it } else { best });
    let operand = if let Stage::Operand(at) | Stage::Adjustment(at) = stage { Some(at) } else { None };
    Refusal { operand, why: why.to_string() }
}

impl<'a> Reading<'a, '_> {
    fn take(&mut self, operands: &[Given<'a>], modifiers: Modifiers<'a>) -> Result<(), (Stage, Why)> {
        let (opcode, mut count) = (self.opcode(), 0);
        let miscounted = || {
            let wanted = opcode.operands().iter().filter(|spec| !spec.hidden).count();
            (Stage::Count, Why::OperandCount(opcode, wanted, operands.len()))
        };
        let mut adjusted = SmallVec::<[(usize, usize); 2]>::new();
        for (n, spec) in opcode.operands().iter().enumerate() {
            match operands.get(count) {
                _ if self.fill_if_hidden(n) => continue,
                None if spec.ty == Type::Imm(Notation::Optional) => continue,
                None => return Err(miscounted()),
                Some(operand) => self.take_operand(n, operand).map_err(|why| (Stage::Operand(count), why))?,
            }
            if matches!(operands[count], Given::Registers(_, _, it) if it.is_negated || it.field.is_some()) {
                adjusted.push((count, n));
            }
            count += 1;
        }
        if count != operands.len() {
            return Err(miscounted());
        }
        self.take_modifiers(modifiers).map_err(|why| (Stage::Modifiers, why))?;
        for &(at, n) in &adjusted {
            if let Given::Registers(_, _, adjustment) = operands[at] {
                self.adjust(n, adjustment).map_err(|why| (Stage::Adjustment(at), why))?;
            }
        }
        self.check_whole(modifiers).map_err(|why| (Stage::Rules, why))
    }

    #[inline]
    fn take_operand(&mut self, n: usize, operand: &Given<'a>) -> Result<(), Why> {
        let (opcode, spec) = (self.opcode(), &self.opcode().operands()[n]);
        let class = |what| Err(Why::Class(opcode, spec.name, what));
        match (*operand, spec.ty) {
            (Given::Label, Type::Imm(Notation::Branch)) => Ok(()),
            (_, Type::Imm(Notation::Branch)) => class("anything but a label, since waits move the code"),
            (Given::Label, _) => class("a label"),
            (Given::Text(text), Type::Imm(notation)) => {
                self.read_all(text, |this| this.immediate(n, notation).map(|it| this.inst.values[n] = it))
            }
            (Given::Text(_), _) => class("text"),
            (Given::Number(Literal::Int(int)), Type::Imm(_)) => {
                self.stored(n, int).map(|it| self.inst.values[n] = it)
            }
            (_, Type::Imm(_)) => class("anything but an integer"),
            (Given::Registers(first, count, _), Type::ImageData | Type::ImageAddress) => {
                self.add_tuple(n, count)?;
                self.place(n, first, 0)
            }
            (Given::Registers(first, count, _), _) => self.place(n, first, count),
            (Given::Number(Literal::Int(int)), _) if self.is_offset(n) => {
                self.inst.set_operand(n, Operand::NULL).or(class("a number"))?;
                self.set_number(Modifier::Offset, int)
            }
            (Given::Number(number), ty) => {
                let constant = self.constant_for(n, number, false)?;
                // Assembly text lets a literal of 32 bits stand for whatever it is extended to.
                let is_wide = ty.of_constants(self.wave).bits(self.wave) == 64;
                if matches!(number, Literal::Int(int) if is_wide && constant.bits(ty, self.wave) != Some(int as u64))
                {
                    return Err(Why::Other("no literal of 32 bits is extended to this number"));
                }
                self.place(n, constant, 0)
            }
        }
    }

    fn take_modifiers(&mut self, modifiers: Modifiers<'a>) -> Result<(), Why> {
        match modifiers {
            Modifiers::Values(all) => {
                all.iter().try_for_each(|&(modifier, value)| self.set_number(modifier, value.into()))
            }
            Modifiers::Text(text) => self.read_all(text, Reading::modifiers),
        }
    }

    fn read_all(
        &mut self,
        text: &'a str,
        read: impl FnOnce(&mut Self) -> Result<(), Misfit>,
    ) -> Result<(), Why> {
        self.cursor = self.cursor.on(text);
        read(self).map_err(|misfit| misfit.why)?;
        if self.cursor.at == text.len() { Ok(()) } else { Err(Why::Expected("the end of the text")) }
    }

    fn adjust(
        &mut self,
        n: usize,
        Adjustment { is_negated, field, is_signed }: Adjustment,
    ) -> Result<(), Why> {
        if let Some(field) = field {
            self.select(n, field, is_signed)?;
        }
        if !is_negated {
            return Ok(());
        }
        let (opcode, spec) = (self.opcode(), &self.opcode().operands()[n]);
        let is_packed = matches!(spec.ty, Type::PackedF16 | Type::PackedBf16 | Type::PackedB32);
        let signs: &[_] = if is_packed && !opcode.has(Modifier::Neg) {
            &[Modifier::NegLo, Modifier::NegHi]
        } else {
            &[Modifier::Neg]
        };
        let is_set = spec.role == Role::Read && signs.iter().all(|&sign| self.set_sign(n, sign).is_ok());
        if is_set { Ok(()) } else { Err(Why::Class(opcode, spec.name, "negated")) }
    }

    /// Makes operand `n` touch the field, and no other bit of its register.
    fn select(&mut self, n: usize, BitField { offset, width }: BitField, is_signed: bool) -> Result<(), Why> {
        let (opcode, spec) = (self.opcode(), &self.opcode().operands()[n]);
        let refusal = Why::Class(opcode, spec.name, "this bitfield: copy it to a register of its own first");
        let mut byte = (offset / 8) as u8;
        let is_reached = match Reach::of(opcode, n) {
            _ if !matches!(width, 8 | 16) || !offset.is_multiple_of(width) => false,
            Reach::Selected(selector) => {
                self.set_number(selector, if width == 8 { BYTE_0 } else { WORD_0 }.into())?;
                !(is_signed && spec.role == Role::Read) || self.set_sign(n, Modifier::Sext).is_ok()
            }
            Reach::NamedHalf => width == 16,
            Reach::TwinHalf => {
                let Some(Access {
                    part: Part::Half(half),
                    direction,
                    data: Some(Data::Bytes { count, .. }),
                    ..
                }) = opcode.op.memory()
                else {
                    return Err(refusal);
                };
                let is_whole = match direction {
                    Direction::Store => 8 * u32::from(count) == width,
                    _ => width == 16 && opcode.op.keeps_other_half(self.target),
                };
                let is_in_half =
                    if half == Half::High { std::mem::take(&mut byte) == 2 } else { byte.is_multiple_of(2) };
                is_whole && is_in_half
            }
            Reach::Start => spec.role == Role::Read && spec.ty.bits(self.wave) == width,
            Reach::BitField => false,
        };
        if is_reached && byte > 0 {
            self.inst = at_byte(self.inst, n, byte, self.target).or(Err(refusal))?;
        }
        if is_reached { Ok(()) } else { Err(refusal) }
    }

    fn check_whole(&self, modifiers: Modifiers) -> Result<(), Why> {
        if !self.opcode().stands_alone() {
            return Err(Why::Other("this is half of a dual-issue pair"));
        }
        self.finish()?;
        // Operands and numbers have been held against their fields one by one, but not all that text can say.
        match modifiers {
            Modifiers::Text(_) if !pack(&self.inst, self.wave).1 => {
                Err(Why::Other("a field cannot hold its value"))
            }
            _ => Ok(()),
        }
    }
}
