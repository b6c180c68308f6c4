//! A place in the text, and the tokens that can be read there.

use wavecheck_core::source::ParseError;

/// Boxed, so that a result is small on the path where nothing is wrong.
pub(super) type Parsed<T> = Result<T, Box<ParseError>>;

pub(super) struct Cursor<'a> {
    text: &'a str,
    pub(super) at: usize,
}

impl<'a> Cursor<'a> {
    pub(super) fn new(text: &'a str) -> Cursor<'a> {
        Cursor { text, at: 0 }
    }

    /// The end of the text reads as the end of a line.
    #[inline(always)]
    pub(super) fn peek(&self) -> u8 {
        self.peek_at(0)
    }

    #[inline(always)]
    pub(super) fn peek_at(&self, ahead: usize) -> u8 {
        self.text.as_bytes().get(self.at + ahead).copied().unwrap_or(b'\n')
    }

    pub(super) fn is_done(&self) -> bool {
        self.at >= self.text.len()
    }

    #[inline(always)]
    fn rest(&self) -> &'a [u8] {
        self.text.as_bytes().get(self.at..).unwrap_or_default()
    }

    /// Skips spaces and comments, and gives the next byte.
    #[inline(always)]
    pub(super) fn skip(&mut self) -> u8 {
        if let next @ b'0'.. = self.peek() {
            return next;
        }
        // Listings are mostly spaces, so they are passed eight at a time.
        while let Some(&eight) = self.rest().first_chunk::<8>() {
            let spaces = (u64::from_le_bytes(eight) ^ u64::from_le_bytes([b' '; 8])).trailing_zeros() / 8;
            self.at += spaces as usize;
            if spaces < 8 {
                break;
            }
        }
        match self.peek() {
            b' ' | b'\t' | b'\r' | b'/' => self.skip_slowly(),
            next => next,
        }
    }

    fn skip_slowly(&mut self) -> u8 {
        loop {
            match (self.peek(), self.peek_at(1)) {
                (b' ' | b'\t' | b'\r', _) => self.at += 1,
                (b'/', b'/') => self.skip_line(),
                (b'/', b'*') if let Some(length) = self.text[self.at + 2..].find("*/") => {
                    self.at += length + 4
                }
                (next, _) => return next,
            }
        }
    }

    /// Goes to the end of the line.
    pub(super) fn skip_line(&mut self) {
        self.at += memchr::memchr(b'\n', self.rest()).unwrap_or(self.rest().len());
    }

    #[inline(always)]
    pub(super) fn is_at_end_of_statement(&mut self) -> bool {
        matches!(self.skip(), b'\n' | b';')
    }

    /// Takes `byte` if it comes next, with no space before it.
    #[inline(always)]
    pub(super) fn eat(&mut self, byte: u8) -> bool {
        let is_next = self.peek() == byte;
        self.at += usize::from(is_next);
        is_next
    }

    #[inline(always)]
    pub(super) fn eat_text(&mut self, text: &str) -> bool {
        let is_next = self.rest().starts_with(text.as_bytes());
        self.at += if is_next { text.len() } else { 0 };
        is_next
    }

    /// The same as [`Cursor::eat`], after any spaces.
    #[inline(always)]
    pub(super) fn eat_token(&mut self, byte: u8) -> bool {
        self.eat(byte) || self.skip() == byte && self.eat(byte)
    }

    #[inline(always)]
    pub(super) fn expect(&mut self, byte: u8) -> Parsed<()> {
        if self.eat_token(byte) { Ok(()) } else { Err(self.expected(format_args!("`{}`", char::from(byte)))) }
    }

    #[inline(always)]
    pub(super) fn take_while(&mut self, is_part: impl Fn(u8) -> bool) -> &'a [u8] {
        let rest = self.rest();
        let length = rest.iter().position(|&byte| !is_part(byte)).unwrap_or(rest.len());
        self.at += length;
        &rest[..length]
    }

    #[inline(always)]
    pub(super) fn word(&mut self) -> &'a [u8] {
        const IS_PART: [bool; 256] = {
            let (mut table, mut byte) = ([false; 256], 0_u8);
            while byte < 128 {
                table[byte as usize] = byte.is_ascii_alphanumeric() || byte == b'_';
                byte += 1;
            }
            table
        };
        self.take_while(|byte| IS_PART[usize::from(byte)])
    }

    /// A decimal number up to 255, after any spaces.
    #[inline(always)]
    pub(super) fn small(&mut self) -> Parsed<u8> {
        if !self.peek().is_ascii_digit() && !self.skip().is_ascii_digit() {
            return Err(self.expected("a number"));
        }
        let (start, mut number) = (self.at, u32::from(self.peek() - b'0'));
        self.at += 1;
        while self.peek().is_ascii_digit() {
            number = (number * 10 + u32::from(self.peek() - b'0')).min(256);
            self.at += 1;
        }
        u8::try_from(number).map_err(|_| self.error_since(start, "this number is too large"))
    }

    /// A whole number with no sign: decimal, or with `0x` or `0b`.
    pub(super) fn unsigned(&mut self) -> Parsed<u64> {
        let (start, radix) = (self.at, self.radix());
        self.at += if radix == 10 { 0 } else { 2 };
        let digits = self.take_while(|byte| char::from(byte).is_digit(radix));
        let add = |number: u64, &digit: &u8| {
            number.checked_mul(radix.into())?.checked_add(char::from(digit).to_digit(radix)?.into())
        };
        match digits.iter().try_fold(0, add) {
            _ if digits.is_empty() => Err(self.expected("a number")),
            Some(number) => Ok(number),
            None => Err(self.error_since(start, "this number has more than 64 bits")),
        }
    }

    /// That of the number that comes next.
    #[inline]
    pub(super) fn radix(&self) -> u32 {
        match (self.peek(), self.peek_at(1)) {
            (b'0', b'x' | b'X') => 16,
            (b'0', b'b' | b'B') => 2,
            _ => 10,
        }
    }

    /// A number that `T` holds, with or without a sign.
    pub(super) fn integer<T: TryFrom<i128>>(&mut self) -> Parsed<T> {
        self.skip();
        let (start, is_negative) = (self.at, self.eat(b'-'));
        self.skip();
        let size = i128::from(self.unsigned()?);
        T::try_from(if is_negative { -size } else { size })
            .map_err(|_| self.error_since(start, "this number is out of range"))
    }

    #[cold]
    pub(super) fn error_since(&self, start: usize, message: impl Into<String>) -> Box<ParseError> {
        let end = self.text.ceil_char_boundary(self.at.max(start + 1));
        Box::new(ParseError::new(self.text.floor_char_boundary(start)..end, message))
    }

    #[cold]
    pub(super) fn expected(&self, what: impl std::fmt::Display) -> Box<ParseError> {
        self.error_since(self.at, format!("expected {what}"))
    }
}
