//! Register operands.

use wavecheck_xe::isa::{Base, Form, Inst, Operand, Reg, RegOperand, Strides, Type};
use wavecheck_xe::target::Target;

use super::cursor::{Cursor, Parsed};

impl Cursor<'_> {
    #[inline(always)]
    pub(super) fn register(&mut self) -> Parsed<Reg> {
        let start = self.at;
        if self.peek() == b'r' && self.peek_at(1).is_ascii_digit() {
            self.at += 1;
            return self.small().map(Reg::Grf);
        }
        let letters = self.take_while(|byte| byte.is_ascii_lowercase());
        let index = if self.peek().is_ascii_digit() { Some(self.small()?) } else { None };
        Reg::from_name(letters, index).ok_or_else(|| self.error_since(start, "expected a register"))
    }

    /// `.n` after a register, if that is there.
    #[inline(always)]
    fn subregister(&mut self) -> Parsed<Option<u8>> {
        if self.peek() != b'.' || !self.peek_at(1).is_ascii_digit() {
            return Ok(None);
        }
        self.at += 1;
        self.small().map(Some)
    }

    #[inline(always)]
    fn offset(&self, start: usize, target: Target, reg: Reg, number: Option<u8>, ty: Type) -> Parsed<u8> {
        let bits = u32::from(number.unwrap_or(0)) * reg.subregister_bits(target, ty);
        if bits / 8 < target.register_bytes() && bits.is_multiple_of(8) {
            return Ok((bits / 8) as u8);
        }
        Err(self.error_since(start, "this subregister starts at no byte of its register"))
    }

    /// A register with the type `ty`, whatever type follows it.
    pub(super) fn untyped(&mut self, target: Target, ty: Type) -> Parsed<Operand> {
        self.skip();
        let (start, reg, number) = (self.at, self.register()?, self.subregister()?);
        if self.peek() == b':' && self.peek_at(1).is_ascii_lowercase() {
            self.ty()?;
        }
        Ok(RegOperand::new(reg, self.offset(start, target, reg, number, ty)?, Strides::PACKED, ty).into())
    }

    /// A source of an instruction that computes. `at` is 1 for the first.
    #[inline(always)]
    pub(super) fn source(&mut self, target: Target, inst: &Inst, at: usize) -> Parsed<Operand> {
        let sign = self.skip();
        let (start, negate) = (self.at, self.eat(b'-') || self.eat(b'~'));
        if self.peek() != b'r' && self.is_at_literal() && sign != b'~' {
            return self.immediate(start, negate);
        }
        let abs = self.eat_text("(abs)");
        if negate && (sign == b'~') != (inst.op.is_bitwise() && !abs) {
            return Err(
                self.error_since(start, "bitwise operations invert with `~`, and the others negate with `-`")
            );
        }
        Ok(RegOperand { negate, abs, ..self.data(target, inst, at)? }.into())
    }

    /// A register with its strides and its type. `at` is 0 for the destination.
    #[inline(always)]
    pub(super) fn data(&mut self, target: Target, inst: &Inst, at: usize) -> Parsed<RegOperand> {
        let start = self.at;
        if self.eat_text("r[") {
            return self.indirect(inst, at);
        }
        let (reg, number) = (self.register()?, self.subregister()?);
        let macro_acc = if self.peek() == b'.' { Some(self.macro_acc()?) } else { None };
        let strides = self.strides(inst, at, number.is_some() && macro_acc.is_none())?;
        let ty = self.ty()?;
        Ok(RegOperand {
            macro_acc,
            ..RegOperand::new(reg, self.offset(start, target, reg, number, ty)?, strides, ty)
        })
    }

    fn macro_acc(&mut self) -> Parsed<u8> {
        let start = self.at;
        self.at += 1;
        match self.word() {
            b"nomme" => Ok(8),
            [b'm', b'm', b'e', digit @ b'0'..=b'7'] => Ok(digit - b'0'),
            _ => Err(self.error_since(start, "expected a subregister, `.mme0` to `.mme7`, or `.nomme`")),
        }
    }

    /// What follows `r[`.
    fn indirect(&mut self, inst: &Inst, at: usize) -> Parsed<RegOperand> {
        let address = self.address_register()?;
        let offset =
            if self.eat_token(b',') || self.eat(b'+') || self.peek() == b'-' { self.integer()? } else { 0 };
        self.expect(b']')?;
        let (strides, ty) = (self.strides(inst, at, false)?, self.ty()?);
        Ok(RegOperand {
            base: Base::Indirect { address, offset },
            ..RegOperand::new(Reg::Null, 0, strides, ty)
        })
    }

    /// The `n` of `a0.n`.
    pub(super) fn address_register(&mut self) -> Parsed<u8> {
        self.skip();
        if !self.eat_text("a0") {
            return Err(self.expected("`a0`"));
        }
        Ok(self.subregister()?.unwrap_or(0))
    }

    /// If there are none, a source with a subregister is scalar, as in iga64.
    #[inline(always)]
    fn strides(&mut self, inst: &Inst, at: usize, has_subregister: bool) -> Parsed<Strides> {
        let form = inst.op.form();
        if !self.eat(b'<') {
            let is_scalar =
                at > 0 && form != Form::Dpas && !inst.is_macro() && (has_subregister || inst.exec_size == 1);
            return Ok(if is_scalar { Strides::SCALAR } else { Strides::PACKED });
        }
        let first = self.small()?;
        let strides = if at == 0 || at == 3 {
            Strides::linear(first)
        } else if form == Form::Ternary {
            self.expect(b';')?;
            Strides::ternary(first, self.small()?)
        } else if self.eat(b',') {
            Strides { vertical: None, width: first, horizontal: self.small()? }
        } else {
            self.expect(b';')?;
            let width = self.small()?;
            self.expect(b',')?;
            Strides::new(first, width, self.small()?)
        };
        self.expect(b'>').map(|()| strides)
    }
}
