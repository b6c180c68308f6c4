//! Immediates, and the expressions that stand for truth tables.

use half::f16;
use wavecheck_core::value::low_bits;
use wavecheck_xe::isa::{Named, Operand, Type};

use super::cursor::{Cursor, Parsed};

/// Deeper brackets in an expression are refused, so that reading them cannot exhaust the stack.
const MOST_BRACKETS: u32 = 32;

enum Literal {
    /// With whether it was written as bits, in hexadecimal or binary.
    Integer(u64, bool),
    Float(f64),
    NotANumber {
        is_quiet: bool,
        payload: u64,
    },
}

impl Cursor<'_> {
    pub(super) fn is_at_literal(&self) -> bool {
        matches!(
            [0, 1, 2].map(|ahead| self.peek_at(ahead)),
            [b'0'..=b'9', ..] | [b'i', b'n', b'f'] | [b'q' | b's', b'n', b'a']
        )
    }

    /// `:type`.
    #[inline(always)]
    pub(super) fn ty(&mut self) -> Parsed<Type> {
        if !self.eat_token(b':') {
            return Err(self.expected("a type, such as `:d`"));
        }
        let start = self.at;
        Type::from_name(self.word()).ok_or_else(|| self.error_since(start, "there is no such type"))
    }

    /// What follows the sign of an immediate that starts at `start`.
    pub(super) fn immediate(&mut self, start: usize, is_negative: bool) -> Parsed<Operand> {
        let (literal, ty) = (self.literal()?, self.ty()?);
        let bits = bits_of(literal, is_negative, ty).map_err(|why| self.error_since(start, why))?;
        Ok(Operand::Imm { ty, bits })
    }

    fn literal(&mut self) -> Parsed<Literal> {
        let start = self.at;
        if !self.peek().is_ascii_digit() {
            let is_quiet = match self.word() {
                b"inf" => return Ok(Literal::Float(f64::INFINITY)),
                name @ (b"qnan" | b"snan") => name == b"qnan",
                _ => return Err(self.error_since(start, "expected a number")),
            };
            self.expect(b'(')?;
            let payload = self.integer()?;
            return self.expect(b')').map(|()| Literal::NotANumber { is_quiet, payload });
        }
        let is_bits = self.radix() != 10;
        if !is_bits {
            let text = self.take_while(|byte| matches!(byte, b'0'..=b'9' | b'.' | b'e' | b'E' | b'+' | b'-'));
            if !text.iter().all(u8::is_ascii_digit) {
                let value = str::from_utf8(text).ok().and_then(|text| text.parse().ok());
                return value.map(Literal::Float).ok_or_else(|| self.error_since(start, "this is no number"));
            }
            self.at = start;
        }
        Ok(Literal::Integer(self.unsigned()?, is_bits))
    }

    /// The truth table of `bfn`: a number, or an expression in brackets over `s0`, `s1` and `s2`.
    pub(super) fn truth_table(&mut self) -> Parsed<u8> {
        if self.peek().is_ascii_digit() { self.integer() } else { self.term(0) }
    }

    /// `level` counts from the operator that binds least.
    fn expression(&mut self, level: usize, depth: u32) -> Parsed<u8> {
        let Some(&operator) = b"|^&".get(level) else { return self.term(depth) };
        let mut table = self.expression(level + 1, depth)?;
        while self.eat_token(operator) {
            let other = self.expression(level + 1, depth)?;
            table = [table | other, table ^ other, table & other][level];
        }
        Ok(table)
    }

    fn term(&mut self, depth: u32) -> Parsed<u8> {
        let mut inversion = 0;
        while self.eat_token(b'~') {
            inversion = !inversion;
        }
        let start = self.at;
        let table = match self.word() {
            b"s0" => 0xaa,
            b"s1" => 0xcc,
            b"s2" => 0xf0,
            b"zeros" => 0,
            b"ones" => 0xff,
            b"" if depth < MOST_BRACKETS && self.eat(b'(') => {
                let table = self.expression(0, depth + 1)?;
                self.expect(b')').map(|()| table)?
            }
            _ => return Err(self.error_since(start, "expected `s0`, `s1`, `s2`, `zeros` or `ones`")),
        };
        Ok(table ^ inversion)
    }
}

fn bits_of(literal: Literal, is_negative: bool, ty: Type) -> Result<u64, &'static str> {
    let width = if matches!(ty, Type::V | Type::Uv) { 32 } else { ty.bits() };
    let sign = u64::from(is_negative) << (width - 1);
    match (literal, ty) {
        (Literal::Integer(size, false), _) if ty.is_float() && size != 0 => {
            Err("a float needs a point or an exponent, or else its bits in hexadecimal")
        }
        (Literal::Integer(..), _) if ty.is_float() && is_negative => Err("the bits of a float take no sign"),
        (Literal::Integer(size, _), _) => match is_negative {
            false if size <= low_bits(width) => Ok(size),
            true if size <= 1 << (width - 1) => Ok(size.wrapping_neg() & low_bits(width)),
            _ => Err("this number does not fit its type"),
        },
        (Literal::Float(size), Type::Hf | Type::F | Type::Df) => {
            let (bits, is_infinite) = match ty {
                Type::Hf => (f16::from_f64(size).to_bits().into(), f16::from_f64(size).is_infinite()),
                Type::F => ((size as f32).to_bits().into(), (size as f32).is_infinite()),
                _ => (size.to_bits(), size.is_infinite()),
            };
            if is_infinite && size.is_finite() {
                Err("this number does not fit its type")
            } else {
                Ok(bits | sign)
            }
        }
        (Literal::NotANumber { is_quiet, payload }, Type::Hf | Type::F | Type::Df) => {
            let infinity = bits_of(Literal::Float(f64::INFINITY), is_negative, ty)?;
            let quiet = 1 << (infinity.trailing_zeros() - 1);
            match (is_quiet, payload) {
                (_, payload) if payload >= quiet => Err("this payload does not fit its type"),
                (false, 0) => Err("a signalling NaN needs a payload"),
                _ => Ok(infinity | payload | if is_quiet { quiet } else { 0 }),
            }
        }
        _ => Err("only `:hf`, `:f` and `:df` take such a number"),
    }
}
