//! Reads registers and constants, with their signs.

use wavecheck_amd::isa::syntax::BELOW_VCC;
use wavecheck_amd::isa::{Modifier, Operand, Port, Special, Type, code};
use wavecheck_amd::op::Element;
use wavecheck_amd::target::Feature;
use wavecheck_core::bits::Field;
use wavecheck_core::float::{round_to_bfloat, round_to_half};
use wavecheck_core::value::low_bits;

use super::error::{Misfit, Why};
use super::instruction::Reading;
use crate::values::Literal;

impl Reading<'_, '_> {
    pub(super) fn operand(&mut self, n: usize) -> Result<(), Misfit> {
        let start = self.cursor.at;
        // Nearly every operand is a plain register.
        if let Some((register, count)) = self.register()? {
            return self.place(n, register, count).map_err(|why| self.cursor.refuse(start, why));
        }
        if self.is_offset(n) {
            return self.offset_as_operand(n);
        }
        let (minus, cursor) = (self.eat_negation()?, &mut self.cursor);
        let neg = cursor.eat_text("neg(");
        let (sext, abs, bars) = (cursor.eat_text("sext("), cursor.eat_text("abs("), cursor.eat(b'|'));
        let (operand, count) = match self.register()? {
            Some(register) => register,
            None => (self.constant(n, bars)?, 0),
        };
        if bars {
            self.cursor.expect(b'|', "`|`")?;
        }
        [neg, sext, abs]
            .into_iter()
            .filter(|&is_open| is_open)
            .try_for_each(|_| self.cursor.expect(b')', "`)`"))?;
        let signs = [(Modifier::Neg, minus || neg), (Modifier::Abs, abs || bars), (Modifier::Sext, sext)];
        let mut given = signs.into_iter().filter(|&(_, is_given)| is_given);
        let placed = self
            .place(n, operand, count)
            .and_then(|()| given.try_for_each(|(modifier, _)| self.set_sign(n, modifier)));
        placed.map_err(|why| self.cursor.refuse(start, why))
    }

    /// Takes a `-` that is a modifier. One before a number or a symbol belongs to the expression.
    fn eat_negation(&mut self) -> Result<bool, Misfit> {
        let before = self.cursor;
        if !self.cursor.eat(b'-') {
            return Ok(false);
        }
        let after = self.cursor;
        let is_modifier = self.cursor.eat(b'|') || self.cursor.eat_text("abs(") || self.register()?.is_some();
        self.cursor = if is_modifier { after } else { before };
        Ok(is_modifier)
    }

    pub(super) fn set_sign(&mut self, n: usize, modifier: Modifier) -> Result<(), Why> {
        let layout = self.opcode().layout;
        let place = layout.slot_of(modifier).zip(layout.operands[n].modifier_bit);
        let (slot, bit) = place
            .filter(|&(slot, bit)| layout.slots[slot].field.value_mask() >> bit & 1 == 1)
            .ok_or(Why::Modifier(self.opcode()))?;
        self.inst.values[slot] |= 1 << bit;
        Ok(())
    }

    pub(super) fn is_offset(&self, n: usize) -> bool {
        let opcode = self.opcode();
        opcode.offset_replaces_null
            && opcode.operands()[n].port == Port::Soffset
            && opcode.has(Modifier::Offset)
    }

    /// A scalar load with no offset register has its constant offset in that place, or nothing.
    fn offset_as_operand(&mut self, n: usize) -> Result<(), Misfit> {
        self.inst.values[n] = Special::Null as u32;
        if self.cursor.is_at_end() { Ok(()) } else { self.number_for(Modifier::Offset) }
    }

    /// `count` is how many registers the line names, or 0 if it may be any number.
    #[inline(always)]
    pub(super) fn place(&mut self, n: usize, operand: Operand, count: u32) -> Result<(), Why> {
        let layout = self.opcode().layout;
        let (spec, slot) = (&layout.operands[n], &layout.slots[n]);
        // Nearly every operand is a whole register that fits.
        if let Operand::Vgpr(_) | Operand::Sgpr(_) | Operand::Agpr(_) = operand
            && let Some(code) = operand.code()
            && slot.field != Field::NONE
            && !spec.half
            && count == spec.ty.dwords(self.wave)
            && slot.legal(self.wave).iter().rev().any(|it| it.contains(code))
        {
            self.inst.values[n] = code;
            return Ok(());
        }
        self.place_any(n, operand, count)
    }

    fn place_any(&mut self, n: usize, operand: Operand, count: u32) -> Result<(), Why> {
        let opcode = self.opcode();
        let (spec, slot) = (&opcode.operands()[n], &opcode.layout.slots[n]);
        let class = |what| Why::Class(opcode, spec.name, what);
        let is_literal = matches!(operand, Operand::Literal(_));
        if is_literal && !slot.takes_literal {
            return Err(class("a literal"));
        }
        if matches!(operand, Operand::VgprHigh(_)) && !spec.half || self.inst.set_operand(n, operand).is_err()
        {
            return Err(if is_literal {
                Why::Other("an instruction has room for one literal")
            } else {
                class("this")
            });
        }
        let (value, is_stored) = (self.inst.values[n], slot.field != Field::NONE);
        if count != 0 && count != spec.ty.dwords(self.wave) {
            return Err(Why::Width(opcode, spec.name, spec.ty.dwords(self.wave)));
        }
        if !is_stored || slot.allows(value, self.wave) {
            return Ok(());
        }
        Err(match (slot.legal(self.wave).iter().find(|it| it.range.contains(&value)), operand) {
            (Some(values), _) => Why::Alignment(values.step),
            (_, Operand::Vgpr(_) | Operand::VgprHigh(_)) => class("this VGPR"),
            (_, Operand::Agpr(_)) => class("an AGPR"),
            (_, Operand::Int(_) | Operand::Float(_)) => class("a constant"),
            _ => class("this scalar register"),
        })
    }

    /// Takes a register if one comes next, with how many it names. That is 0 if it can be any number.
    #[inline]
    fn register(&mut self) -> Result<Option<(Operand, u32)>, Misfit> {
        let (start, before) = (self.cursor.at, self.cursor);
        let (make, skip, count): (fn(u16) -> Operand, _, _) =
            match (self.cursor.peek(), self.cursor.peek_at(1)) {
                (b'v', b'0'..=b'9' | b'[') => (Operand::Vgpr, 1, code::VGPRS.len()),
                (b's', b'0'..=b'9' | b'[') => (Operand::Sgpr, 1, self.target.sgprs().into()),
                (b'a', b'0'..=b'9' | b'[') => (Operand::Agpr, 1, code::AGPRS.len()),
                (b't', b't') if self.cursor.text[start..].starts_with("ttmp") => {
                    (Operand::Ttmp, 4, code::TTMPS.len())
                }
                (b'a'..=b'z', _) => return Ok(self.named_register()),
                _ => return Ok(None),
            };
        self.cursor.at += skip;
        let last = count as i64 - 1;
        if self.cursor.eat(b'[') {
            let first = self.cursor.within(0..=last)?;
            let end = if self.cursor.eat(b':') { self.cursor.within(first..=last)? } else { first };
            self.cursor.expect(b']', "`]`")?;
            let is_one_vgpr = before.peek() == b'v' && end == first;
            if is_one_vgpr && self.cursor.peek() == b'.' && self.cursor.one_of([".l", ".h"])? == 1 {
                return Ok(Some((Operand::VgprHigh(first as u16), 1)));
            }
            return Ok(Some((make(first as u16), (end - first + 1) as u32)));
        }
        let word = self.cursor.word();
        let (digits, make) = match word.as_bytes() {
            [.., b'.', b'h'] if before.peek() == b'v' => {
                (&word[..word.len() - 2], Operand::VgprHigh as fn(u16) -> Operand)
            }
            [.., b'.', b'l'] if before.peek() == b'v' => (&word[..word.len() - 2], make),
            _ => (word, make),
        };
        match digits.parse::<u32>() {
            Ok(number) if i64::from(number) <= last => Ok(Some((make(number as u16), 1))),
            Ok(_) => Err(self.cursor.refuse(start, Why::Range(0, last))),
            Err(_) => {
                self.cursor = before;
                Ok(None)
            }
        }
    }

    fn named_register(&mut self) -> Option<(Operand, u32)> {
        let mut cursor = self.cursor;
        let word = cursor.word();
        let special = |special: Special| {
            let [single, pair] = [false, true].map(|is_pair| special.name(is_pair));
            let is_sized = special != Special::Null && (special as u32) < code::INTS.start;
            let is_single = word == single || Some(word) == single.strip_prefix("src_");
            (is_single || word == pair)
                .then_some((Operand::Special(special), u32::from(is_sized) << u32::from(!is_single)))
        };
        let below_vcc = |(names, first): (&[&str; 3], u32)| {
            let at =
                names.iter().position(|name| *name == word && !self.target.has(Feature::FixedSgprs))? as u32;
            Some((Operand::Sgpr((first + at % 2) as u16), 1 + at / 2))
        };
        let found = (word == "off")
            .then_some((Operand::Off, 0))
            .or_else(|| Special::ALL.into_iter().find_map(special));
        let found = found
            .or_else(|| BELOW_VCC.iter().zip([code::FLAT_SCRATCH, code::XNACK_MASK]).find_map(below_vcc));
        found.inspect(|_| self.cursor = cursor)
    }

    fn constant(&mut self, n: usize, is_in_bars: bool) -> Result<Operand, Misfit> {
        let (start, is_forced) = (self.cursor.at, self.cursor.eat_text("lit("));
        let number = match self.cursor.float() {
            Some(float) => Literal::Float(float),
            None => {
                let int = if is_in_bars { self.cursor.term(0) } else { self.cursor.expression() };
                Literal::Int(int.map_err(|misfit| {
                    if misfit.at == start {
                        self.cursor.refuse(start, Why::Expected("an operand"))
                    } else {
                        misfit
                    }
                })?)
            }
        };
        if is_forced {
            self.cursor.expect(b')', "`)`")?;
        }
        self.constant_for(n, number, is_forced).map_err(|why| self.cursor.refuse(start, why))
    }

    /// The cheapest operand for a number, unless it is forced to be a literal, as by `lit()`.
    pub(super) fn constant_for(&self, n: usize, number: Literal, is_forced: bool) -> Result<Operand, Why> {
        let spec = &self.opcode().operands()[n];
        let ty = spec.ty.of_constants(self.wave);
        let width = ty.bits(self.wave);
        let inline =
            |bits| Operand::constant(bits, ty, self.wave).filter(|it| !matches!(it, Operand::Literal(_)));
        let (as_inline, word) = match number {
            Literal::Float(float)
                if self.opcode().op.matrix().is_some_and(|it| it.result == Element::F64)
                    && matches!(spec.ty, Type::Dwords(_)) =>
            {
                (Operand::constant(float.to_bits(), Type::F64, self.wave), None)
            }
            Literal::Float(float) => {
                let (as_inline, literal) = float_bits(float, ty);
                (inline(as_inline), literal)
            }
            Literal::Int(int) => {
                let literal_width = width.min(32);
                let fits = (-1 << (literal_width - 1)..1 << literal_width).contains(&int);
                let word = fits.then_some((int as u64 & low_bits(literal_width)) as u32);
                // An integer is the high half of a double, unless it is small.
                let high = || word.filter(|_| ty == Type::F64).and_then(|word| inline(u64::from(word) << 32));
                (
                    (fits || width == 64)
                        .then(|| inline(int as u64 & low_bits(width)))
                        .flatten()
                        .or_else(high),
                    word,
                )
            }
        };
        let why = Why::Other("this constant is not inline, and does not fit a literal of its operand's type");
        as_inline.filter(|_| !is_forced && spec.port != Port::K).or(word.map(Operand::Literal)).ok_or(why)
    }

    /// One tuple, or a list of them in brackets. Whether their sizes are right depends on modifiers.
    pub(super) fn image_operand(&mut self, n: usize) -> Result<(), Misfit> {
        let is_list = self.cursor.eat(b'[');
        for tuple in 0.. {
            let start = self.cursor.at;
            let (register, count) = self.register()?.ok_or(self.cursor.expected("a register"))?;
            match (register, self.inst.place_of_tuple(tuple)) {
                _ if tuple == 0 => {
                    self.place(n, register, 0).map_err(|why| self.cursor.refuse(start, why))?
                }
                (Operand::Vgpr(number), Some((slot, shift))) => {
                    self.inst.values[slot] |= u32::from(number) << shift
                }
                _ => {
                    return Err(self
                        .cursor
                        .refuse(start, Why::Class(self.opcode(), "vaddr", "so long a list")));
                }
            }
            self.add_tuple(n, count).map_err(|why| self.cursor.refuse(start, why))?;
            if !is_list || self.cursor.eat(b']') {
                break;
            }
            self.cursor.expect(b',', "`,` or `]`")?;
        }
        Ok(())
    }

    /// A longer tuple would run over into the size of the one before, and could pass for two.
    pub(super) fn add_tuple(&mut self, n: usize, count: u32) -> Result<(), Why> {
        if count > 16 {
            return Err(Why::Other("an image's tuple has at most 16 registers"));
        }
        self.tuples[n] = self.tuples[n] << 4 | u64::from(count);
        Ok(())
    }
}

/// The bits that an inline constant would have to have, and those of a literal if one can hold the number.
fn float_bits(float: f64, ty: Type) -> (u64, Option<u32>) {
    const INVERSE_TWO_PI: u32 = 0x3e22_f983;
    let literal = |bits: u32, is_finite: bool| (is_finite || !float.is_finite()).then_some(bits);
    let (half, single, double) = (round_to_half(float), (float as f32).to_bits(), float.to_bits());
    let as_half = literal(half.to_bits().into(), half.is_finite());
    match ty {
        Type::F16 | Type::PackedF16 => (half.to_bits().into(), as_half),
        Type::Bf16 | Type::PackedBf16 => {
            let rounded = round_to_bfloat(float);
            // The hardware's 1 / 2π is cut short, not rounded.
            ((single >> 16).into(), literal(rounded.to_bits().into(), rounded.is_finite()))
        }
        Type::B16 => (u64::from(if single == INVERSE_TWO_PI { single & 0xffff } else { single }), as_half),
        Type::F64 => (double, (double as u32 == 0).then_some((double >> 32) as u32)),
        Type::B64 | Type::I64 => (double, None),
        _ => (single.into(), literal(single, (float as f32).is_finite())),
    }
}
