//! A place in one line of text, and the numbers and expressions that can be read there.

use std::ops::RangeInclusive;

use rustc_hash::FxHashMap;

use super::error::{Misfit, Why};

pub(super) type Symbols<'a> = FxHashMap<&'a str, i64>;

/// Deeper parentheses are refused, and do not overflow the stack.
const MAX_DEPTH: u32 = 64;

/// It always rests on the start of a token, or on the end of its line.
#[derive(Clone, Copy)]
pub(super) struct Cursor<'a, 's> {
    pub(super) text: &'a str,
    pub(super) at: usize,
    symbols: &'s Symbols<'a>,
}

const IN_WORD: [bool; 256] = {
    let (mut table, mut byte) = ([true; 256], 0_u8);
    while byte < 128 {
        table[byte as usize] = byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'$');
        byte += 1;
    }
    table
};

impl<'a, 's> Cursor<'a, 's> {
    pub(super) fn new(text: &'a str, at: usize, symbols: &'s Symbols<'a>) -> Self {
        let mut cursor = Cursor { text, at, symbols };
        cursor.advance(0);
        cursor
    }

    /// At the start of another text, with the same symbols.
    pub(super) fn on(self, text: &'a str) -> Self {
        Cursor::new(text, 0, self.symbols)
    }

    #[inline]
    pub(super) fn peek_at(&self, ahead: usize) -> u8 {
        self.text.as_bytes().get(self.at + ahead).copied().unwrap_or(b'\n')
    }

    #[inline]
    pub(super) fn peek(&self) -> u8 {
        self.peek_at(0)
    }

    /// Steps over so many bytes, and the space after them.
    #[inline]
    pub(super) fn advance(&mut self, bytes: usize) {
        self.at += bytes;
        self.skip_spaces();
        if self.peek() == b'/' {
            self.skip_block_comments();
        }
    }

    #[inline]
    fn skip_spaces(&mut self) {
        while let b' ' | b'\t' = self.peek() {
            self.at += 1;
        }
    }

    #[cold]
    fn skip_block_comments(&mut self) {
        while let Some(length) = self.text[self.at..].strip_prefix("/*").and_then(|rest| rest.find("*/")) {
            self.at += length + 4;
            self.skip_spaces();
        }
    }

    #[inline]
    pub(super) fn is_at_end(&self) -> bool {
        matches!(self.peek(), b'\n' | b'\r' | b';' | b'#') || self.peek() == b'/' && self.peek_at(1) == b'/'
    }

    pub(super) fn end_of_line(&self) -> usize {
        let rest = &self.text.as_bytes()[self.at..];
        self.at + rest.iter().position(|byte| matches!(byte, b'\n' | b'\r')).unwrap_or(rest.len())
    }

    #[inline]
    pub(super) fn eat(&mut self, byte: u8) -> bool {
        let is_there = self.peek() == byte;
        if is_there {
            self.advance(1);
        }
        is_there
    }

    /// Takes `text`, which ends in a sign, if it comes next.
    #[inline]
    pub(super) fn eat_text(&mut self, text: &str) -> bool {
        let is_there = self.text.as_bytes()[self.at..].starts_with(text.as_bytes());
        if is_there {
            self.advance(text.len());
        }
        is_there
    }

    /// A name or a number. It is empty if neither comes next.
    #[inline]
    pub(super) fn word(&mut self) -> &'a str {
        let rest = &self.text[self.at..];
        let word = &rest[..rest.bytes().position(|byte| !IN_WORD[usize::from(byte)]).unwrap_or(rest.len())];
        self.advance(word.len());
        word
    }

    pub(super) fn expected(&self, what: &'static str) -> Misfit {
        Misfit::new(self.at, Why::Expected(what))
    }

    /// For something that has been read, and that started at `start`.
    pub(super) fn refuse(&self, start: usize, why: Why) -> Misfit {
        Misfit { at: self.at, start, why }
    }

    #[inline]
    pub(super) fn expect(&mut self, byte: u8, what: &'static str) -> Result<(), Misfit> {
        if self.eat(byte) { Ok(()) } else { Err(self.expected(what)) }
    }

    pub(super) fn expect_end(&self) -> Result<(), Misfit> {
        if self.is_at_end() { Ok(()) } else { Err(self.expected("the end of the line")) }
    }

    /// The place of the next word among `names`.
    pub(super) fn one_of<'n>(&mut self, names: impl IntoIterator<Item = &'n str>) -> Result<u32, Misfit> {
        let (start, word) = (self.at, self.word());
        let place = names.into_iter().position(|name| name == word);
        place.map(|place| place as u32).ok_or(self.refuse(start, Why::Other("this name is not known here")))
    }

    #[inline]
    pub(super) fn within(&mut self, range: RangeInclusive<i64>) -> Result<i64, Misfit> {
        let (start, value) = (self.at, self.expression()?);
        if range.contains(&value) {
            Ok(value)
        } else {
            Err(self.refuse(start, Why::Range(*range.start(), *range.end())))
        }
    }

    /// A number from 0 to `most`.
    #[inline]
    pub(super) fn at_most(&mut self, most: u32) -> Result<u32, Misfit> {
        self.within(0..=most.into()).map(|value| value as u32)
    }

    #[inline]
    pub(super) fn expression(&mut self) -> Result<i64, Misfit> {
        self.operations(0, 0)
    }

    /// The operators bind as in the GNU assembler: `|` and `&` tighter than `+`.
    #[inline]
    fn operations(&mut self, weakest: u8, depth: u32) -> Result<i64, Misfit> {
        type Operator = fn(i64, i64) -> Option<i64>;
        let mut value = self.term(depth)?;
        loop {
            let (length, strength, apply): (_, u8, Operator) = match self.peek() {
                b'+' => (1, 0, |a, b| Some(a.wrapping_add(b))),
                b'-' => (1, 0, |a, b| Some(a.wrapping_sub(b))),
                b'|' => (1, 1, |a, b| Some(a | b)),
                b'&' => (1, 1, |a, b| Some(a & b)),
                b'*' => (1, 2, |a, b| Some(a.wrapping_mul(b))),
                b'/' if !self.is_at_end() => (1, 2, i64::checked_div),
                b'<' if self.peek_at(1) == b'<' => (2, 2, |a, b| a.checked_shl(b.try_into().ok()?)),
                b'>' if self.peek_at(1) == b'>' => {
                    (2, 2, |a, b| Some((a as u64).checked_shr(b.try_into().ok()?)? as i64))
                }
                _ => return Ok(value),
            };
            if strength < weakest {
                return Ok(value);
            }
            let start = self.at;
            self.advance(length);
            let other = self.operations(strength + 1, depth)?;
            value = apply(value, other).ok_or(self.refuse(start, Why::Other("this has no value")))?;
        }
    }

    /// A number, a symbol or something in parentheses, perhaps with a sign.
    pub(super) fn term(&mut self, depth: u32) -> Result<i64, Misfit> {
        let start = self.at;
        if depth > MAX_DEPTH {
            return Err(self.refuse(start, Why::Other("this is nested too deeply")));
        } else if self.eat(b'-') {
            return self.term(depth + 1).map(i64::wrapping_neg);
        } else if self.eat(b'~') {
            return self.term(depth + 1).map(|value| !value);
        } else if self.eat(b'(') {
            let value = self.operations(0, depth + 1)?;
            return self.expect(b')', "`)`").map(|()| value);
        }
        let word = self.word();
        let (digits, radix) = match word.as_bytes() {
            [b'0', b'x' | b'X', ..] => (&word[2..], 16),
            [b'0', b'b' | b'B', ..] => (&word[2..], 2),
            [b'0', _, ..] => (word, 8),
            [b'0'..=b'9', ..] => (word, 10),
            _ => return self.symbols.get(word).copied().ok_or(Misfit::new(start, Why::Expected("a number"))),
        };
        let value = u64::from_str_radix(digits, radix);
        value
            .map(|value| value as i64)
            .map_err(|_| Misfit::new(start, Why::Expected("an integer of 64 bits at most")))
    }

    /// Takes a number with a point or an exponent, if one comes next.
    #[inline]
    pub(super) fn float(&mut self) -> Option<f64> {
        let rest = &self.text[self.at..];
        let sign = usize::from(self.peek() == b'-');
        let whole = sign + rest[sign..].bytes().take_while(u8::is_ascii_digit).count();
        if whole == sign || !matches!(self.peek_at(whole), b'.' | b'e' | b'E') {
            return None;
        }
        let is_part = |at: &usize| match self.peek_at(*at) {
            b'+' | b'-' => self.peek_at(at - 1).eq_ignore_ascii_case(&b'e'),
            byte => byte.is_ascii_digit() || b".eE".contains(&byte),
        };
        let length = whole + (whole..).take_while(is_part).count();
        rest[..length].parse().ok().inspect(|_| self.advance(length))
    }
}
