//! Register operands.

use wavecheck_xe::isa::{Base, Form, Inst, Op, Operand, Reg, RegOperand, Strides, Type};
use wavecheck_xe::target::Target;

use super::cursor::{Cursor, Parsed};

/// What the notation of an operand depends on.
#[derive(Clone, Copy)]
pub(super) struct Context {
    target: Target,
    op: Op,
    exec_size: u8,
    is_macro: bool,
}

impl Context {
    #[inline(always)]
    pub(super) fn of(target: Target, inst: &Inst) -> Context {
        Context { target, op: inst.op, exec_size: inst.exec_size, is_macro: inst.is_macro() }
    }
}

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

    /// An operand of an instruction that computes. `at` is 0 for the destination, and 1 for the first source.
    ///
    /// It is written in place, since handing it back takes a third as long as reading it.
    #[inline(always)]
    pub(super) fn operand(&mut self, context: Context, at: usize, operand: &mut Operand) -> Parsed<()> {
        let (first, mut negate, mut abs) = (self.skip(), false, false);
        if first != b'r' && at > 0 {
            let start = self.at;
            negate = self.eat(b'-') || self.eat(b'~');
            if self.is_at_literal() && first != b'~' {
                return self.immediate(start, negate).map(|immediate| *operand = immediate);
            }
            abs = self.eat_text("(abs)");
            if negate && (first == b'~') != (context.op.is_bitwise() && !abs) {
                return Err(self.error_since(
                    start,
                    "bitwise operations invert with `~`, and the others negate with `-`",
                ));
            }
        }
        let start = self.at;
        if self.eat_text("r[") {
            return self.indirect(context, at).map(|own| *operand = RegOperand { negate, abs, ..own }.into());
        }
        let (reg, number) = (self.register()?, self.subregister()?);
        let macro_acc = if self.peek() == b'.' { Some(self.macro_acc()?) } else { None };
        let (strides, ty) = (self.strides(context, at, number.is_some())?, self.ty()?);
        let base = Base::Direct { reg, offset: self.offset(start, context.target, reg, number, ty)? };
        *operand = Operand::Reg(RegOperand { base, strides, ty, negate, abs, macro_acc });
        Ok(())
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
    fn indirect(&mut self, context: Context, at: usize) -> Parsed<RegOperand> {
        let address = self.address_register()?;
        let offset =
            if self.eat_token(b',') || self.eat(b'+') || self.peek() == b'-' { self.integer()? } else { 0 };
        self.expect(b']')?;
        let (strides, ty) = (self.strides(context, at, false)?, self.ty()?);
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
    fn strides(&mut self, context: Context, at: usize, has_subregister: bool) -> Parsed<Strides> {
        let form = context.op.form();
        if !self.eat(b'<') {
            let is_scalar = at > 0
                && form != Form::Dpas
                && !context.is_macro
                && (has_subregister || context.exec_size == 1);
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
