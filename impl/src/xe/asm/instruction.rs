//! One instruction. Whether the target can encode it is for the encoder to say.

use wavecheck_core::source::Span;
use wavecheck_xe::isa::*;
use wavecheck_xe::target::Target;

use super::cursor::{Cursor, Parsed};
use super::operand::Context;

/// The names of JIP and UIP, where they are not numbers.
pub(super) type Labels = [Option<Span>; 2];

pub(super) struct Reader<'c, 'a> {
    pub(super) cursor: &'c mut Cursor<'a>,
    pub(super) target: Target,
    pub(super) inst: Inst,
    pub(super) labels: Labels,
    has_flag: bool,
}

impl<'c, 'a> Reader<'c, 'a> {
    #[inline]
    pub(super) fn new(cursor: &'c mut Cursor<'a>, target: Target) -> Self {
        Reader { cursor, target, inst: Inst::new(Op::Nop, 1), labels: [None; 2], has_flag: false }
    }

    /// What follows the bracket that opens it.
    #[inline]
    pub(super) fn predicate(&mut self) -> Parsed<()> {
        self.inst.no_mask = self.cursor.eat_token(b'W');
        if !self.inst.no_mask || self.cursor.eat_token(b'&') {
            let inverted = self.cursor.eat_token(b'~');
            self.flag()?;
            let control = if self.cursor.eat(b'.') {
                self.named("predicate control")?
            } else {
                PredicateControl::Sequential
            };
            self.inst.predicate = Some(Predicate { control, inverted });
        }
        self.cursor.expect(b')')
    }

    fn flag(&mut self) -> Parsed<()> {
        self.cursor.skip();
        let start = self.cursor.at;
        let flag = match [0, 1, 2, 3].map(|ahead| self.cursor.peek_at(ahead)) {
            [b'f', number @ b'0'..=b'9', b'.', half @ (b'0' | b'1')] => {
                Flag((number - b'0') * 2 + (half - b'0'))
            }
            _ => return Err(self.cursor.expected("a flag, such as `f0.1`")),
        };
        self.cursor.at += 4;
        if std::mem::replace(&mut self.has_flag, true) && flag != self.inst.flag {
            return Err(self.cursor.error_since(start, "the predicate and the condition share one flag"));
        }
        self.inst.flag = flag;
        Ok(())
    }

    fn named<T: Named>(&mut self, what: &str) -> Parsed<T> {
        let (start, name) = (self.cursor.at, self.cursor.word());
        let choice = T::from_name(name).filter(|_| !name.is_empty());
        choice.ok_or_else(|| self.cursor.error_since(start, format!("there is no such {what}")))
    }

    /// All that follows the name of the opcode.
    #[inline]
    pub(super) fn rest(&mut self, op: Op) -> Parsed<()> {
        self.inst.op = op;
        self.inst.no_mask |= op == Op::Jmpi;
        self.detail()?;
        self.channels()?;
        self.condition()?;
        match op.form() {
            Form::Bare => {}
            Form::Sync => self.sync_source()?,
            Form::Unary => self.operands(1)?,
            Form::Binary => self.operands(2)?,
            Form::Math => self.operands(if let Detail::Math(function) = self.inst.detail {
                function.sources()
            } else {
                1
            })?,
            Form::Ternary | Form::Dpas => self.operands(3)?,
            Form::Send => self.send_operands()?,
            Form::Jump | Form::Fork | Form::Call => self.targets()?,
        }
        if self.cursor.eat_token(b'{') {
            self.options()?;
        }
        if self.cursor.is_at_end_of_statement() {
            Ok(())
        } else {
            Err(self.cursor.expected("the end of the instruction"))
        }
    }

    #[inline]
    fn detail(&mut self) -> Parsed<()> {
        let op = self.inst.op;
        if !matches!(op, Op::Math | Op::Sync | Op::Bfn | Op::Dpas | Op::Dpasw | Op::Send | Op::Sendc) {
            self.inst.options.set(Options::BRANCH_CONTROL, self.cursor.eat_text(".b"));
            return Ok(());
        }
        self.cursor.expect(b'.')?;
        self.inst.detail = match op {
            Op::Math => Detail::Math(self.named("function")?),
            Op::Sync => Detail::Sync(self.named("function")?),
            Op::Bfn => Detail::Bfn(self.cursor.truth_table()?),
            Op::Dpas | Op::Dpasw => {
                let depth = self.cursor.small()?;
                self.cursor.expect(b'x')?;
                Detail::Dpas { depth, repeat: self.cursor.small()? }
            }
            _ => {
                let (sfid, none) = (self.named("shared function")?, Descriptor::Imm(0));
                Detail::Send(Message { sfid, desc: none, ex_desc: none, src1_len: None })
            }
        };
        Ok(())
    }

    /// `(size|Moffset)`.
    #[inline]
    fn channels(&mut self) -> Parsed<()> {
        if self.cursor.skip() != b'(' || !self.cursor.peek_at(1).is_ascii_digit() {
            let needs_none = matches!(self.inst.op, Op::Illegal | Op::Nop | Op::Sync | Op::Jmpi);
            return if needs_none {
                Ok(())
            } else {
                Err(self.cursor.expected("an execution size, such as `(8|M0)`"))
            };
        }
        self.cursor.at += 1;
        self.inst.exec_size = self.cursor.small()?;
        if self.cursor.eat_token(b'|') {
            self.cursor.expect(b'M')?;
            self.inst.channel_offset = self.cursor.small()?;
        }
        self.cursor.expect(b')')
    }

    #[inline]
    fn condition(&mut self) -> Parsed<()> {
        if self.cursor.skip() != b'(' || matches!(self.cursor.peek_at(1), b's' | b'$' | b')') {
            return Ok(());
        }
        self.cursor.at += 1;
        // A macro always sets its flag, so that takes no field.
        if !(self.inst.op == Op::Math && self.inst.is_macro() && self.cursor.eat_text("eo")) {
            self.inst.condition = Some(match () {
                () if self.cursor.eat_text("z") => Condition::Eq,
                () if self.cursor.eat_text("nz") => Condition::Ne,
                () => self.named("condition")?,
            });
        }
        self.cursor.expect(b')')?;
        self.flag()
    }

    #[inline]
    fn operands(&mut self, sources: usize) -> Parsed<()> {
        self.cursor.skip();
        self.inst.saturate = self.cursor.eat_text("(sat)");
        let context = Context::of(self.target, &self.inst);
        self.cursor.operand(context, 0, &mut self.inst.dst)?;
        for (at, source) in self.inst.src[..sources].iter_mut().enumerate() {
            self.cursor.operand(context, at + 1, source)?;
        }
        Ok(())
    }

    fn sync_source(&mut self) -> Parsed<()> {
        let mut bits = 0;
        match self.cursor.skip() {
            b'(' => {
                self.cursor.at += 1;
                while !self.cursor.eat_token(b')') {
                    if bits != 0 {
                        self.cursor.expect(b',')?;
                    }
                    self.cursor.expect(b'$')?;
                    let (start, token) = (self.cursor.at, self.cursor.small()?);
                    bits |= 1_u32
                        .checked_shl(token.into())
                        .ok_or_else(|| self.cursor.error_since(start, "there is no such token"))?;
                }
            }
            b'0'..=b'9' => {
                bits = self.cursor.integer()?;
                self.cursor.eat_text(":ud");
            }
            _ => return self.cursor.untyped(self.target, Type::Ub).map(|reg| self.inst.src[0] = reg),
        }
        self.inst.src[0] = Operand::Imm { ty: Type::Ud, bits: bits.into() };
        Ok(())
    }

    fn send_operands(&mut self) -> Parsed<()> {
        const LENGTH: u32 = 31 << 6;
        let Detail::Send(mut message) = self.inst.detail else { return Ok(()) };
        self.inst.dst = self.cursor.untyped(self.target, Type::Ub)?;
        self.inst.src[0] = self.cursor.untyped(self.target, Type::Ub)?;
        self.inst.src[1] = self.cursor.untyped(self.target, Type::Ub)?;
        message.src1_len = if self.cursor.eat(b':') { Some(self.cursor.small()?) } else { None };
        self.cursor.skip();
        let start = self.cursor.at;
        message.ex_desc = self.descriptor()?;
        if let Descriptor::Imm(bits) = &mut message.ex_desc {
            let length = ((*bits & LENGTH) >> LENGTH.trailing_zeros()) as u8;
            if *message.src1_len.get_or_insert(length) != length && length != 0 {
                return Err(self
                    .cursor
                    .error_since(start, "bits 6 to 10 give src1 another length than its own"));
            }
            *bits &= !LENGTH;
        }
        message.desc = self.descriptor()?;
        self.inst.detail = Detail::Send(message);
        Ok(())
    }

    fn descriptor(&mut self) -> Parsed<Descriptor> {
        match self.cursor.skip() {
            b'a' => self.cursor.address_register().map(Descriptor::Reg),
            _ => self.cursor.integer().map(Descriptor::Imm),
        }
    }

    fn targets(&mut self) -> Parsed<()> {
        let form = self.inst.op.form();
        if form == Form::Call {
            self.inst.dst = self.cursor.untyped(self.target, Type::D)?;
        }
        for at in 0..1 + usize::from(form == Form::Fork) {
            if matches!(self.cursor.skip(), b'-' | b'0'..=b'9') {
                self.inst.src[at] = Operand::Label(self.cursor.integer()?);
                continue;
            }
            let (start, length) = (self.cursor.at, self.cursor.word().len());
            self.cursor.at = start;
            let is_register =
                length == 0 || self.cursor.register().is_ok() && self.cursor.at == start + length;
            self.cursor.at = start;
            if is_register {
                self.inst.src[at] = self.cursor.untyped(self.target, Type::D)?;
                break;
            }
            self.cursor.at += length;
            (self.inst.src[at], self.labels[at]) =
                (Operand::Label(0), Some(Span::from(start..start + length)));
        }
        Ok(())
    }

    /// What follows `{`.
    #[inline]
    fn options(&mut self) -> Parsed<()> {
        while !self.cursor.eat_token(b'}') {
            let start = self.cursor.at;
            let is_first_of_kind = if self.cursor.eat_text("Compacted") {
                self.inst.options |= Options::COMPACTED;
                true
            } else if self.cursor.eat(b'$') {
                let id = self.cursor.small()?;
                let usage = TokenUse::ALL.iter().find(|usage| self.cursor.eat_text(usage.name()));
                self.inst.swsb.token.replace(Token { id, usage: *usage.unwrap_or(&TokenUse::Set) }).is_none()
            } else {
                self.named_option(start)?
            };
            if !is_first_of_kind {
                return Err(self
                    .cursor
                    .error_since(start, "an instruction has room for one distance and one token"));
            }
            if !self.cursor.eat_token(b',') {
                return self.cursor.expect(b'}');
            }
        }
        Ok(())
    }

    /// Says whether it is not a second distance.
    fn named_option(&mut self, start: usize) -> Parsed<bool> {
        let name = self.cursor.word();
        if self.cursor.eat(b'@') {
            let pipe = PipeName::from_name(name)
                .ok_or_else(|| self.cursor.error_since(start, "there is no such pipe"))?;
            return Ok(self
                .inst
                .swsb
                .distance
                .replace(Distance { pipe, count: self.cursor.small()? })
                .is_none());
        }
        match OPTION_NAMES.iter().find(|(_, own)| own.as_bytes() == name) {
            Some(&(option, _)) => self.inst.options |= option,
            // Nothing is compacted unless it says so.
            None if name == b"NoCompact" || name == b"Uncompacted" => {}
            None => return Err(self.cursor.error_since(start, "there is no such option")),
        }
        Ok(true)
    }
}
