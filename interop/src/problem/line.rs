//! Lines, their tokens, and the small forms that all kinds of line share.

use std::ops::{Deref, DerefMut};

use wavecheck_core::problem::RegisterSet;
use wavecheck_core::source::{ParseError, Span};

use super::keywords::Keywords;
use crate::tokens::{Lexer, Tokens};

pub(super) type Parsed<T> = Result<T, ParseError>;

pub(super) const COMMENT: [char; 2] = [';', '#'];

/// A byte order mark can be anywhere in files that were joined with `cat`.
fn is_blank(c: char) -> bool {
    c.is_whitespace() || c == '\u{feff}'
}

fn is_in_word(c: char) -> bool {
    c.is_alphanumeric() || matches!(c, '_' | '.' | '-' | '+' | '$')
}

fn first_token(text: &str) -> &str {
    let text = text.trim_start_matches(is_blank);
    let bytes = match text.chars().next() {
        None => 0,
        Some('<') if text.starts_with("<-") => 2,
        // A `+` begins an edit, and is otherwise inside a location such as `v7+2`.
        Some(first) if first == '%' || is_in_word(first) && first != '+' => {
            text.len() - text[first.len_utf8()..].trim_start_matches(is_in_word).len()
        }
        Some(first) => first.len_utf8(),
    };
    &text[..bytes]
}

/// A line that has more than a comment.
#[derive(Clone)]
pub(super) struct Line<'a> {
    tokens: Tokens<'a>,
    /// All that is before the comment, without the blanks around it.
    pub(super) code: &'a str,
    pub(super) comment: &'a str,
}

pub(super) fn lines(file: &str) -> impl Iterator<Item = Line<'_>> {
    file.split(['\n', '\r']).filter_map(move |line| {
        let (code, comment) = line.split_once(COMMENT).unwrap_or((line, ""));
        let code = code.trim_matches(is_blank);
        let tokens = Tokens::new(code, file, Lexer { first_token, end: "the end of the line" });
        (!code.is_empty()).then(|| Line { tokens, code, comment: comment.trim() })
    })
}

impl<'a> Deref for Line<'a> {
    type Target = Tokens<'a>;

    fn deref(&self) -> &Tokens<'a> {
        &self.tokens
    }
}

impl<'a> DerefMut for Line<'a> {
    fn deref_mut(&mut self) -> &mut Tokens<'a> {
        &mut self.tokens
    }
}

/// Decimal digits and nothing else.
pub(super) fn number<T: TryFrom<u32>>(text: &str) -> Option<T> {
    text.parse::<u32>().ok().filter(|_| !text.starts_with('+'))?.try_into().ok()
}

/// Such as `` `a`, `b` or `c` ``.
pub(super) fn one_of(words: &[&str]) -> String {
    match words {
        [most @ .., last] if !most.is_empty() => format!("`{}` or `{last}`", most.join("`, `")),
        _ => format!("`{}`", words.concat()),
    }
}

impl<'a> Line<'a> {
    pub(super) fn whole(&self) -> Span {
        self.span(self.code)
    }

    pub(super) fn reject<T>(&self, message: impl Into<String>) -> Parsed<T> {
        Err(ParseError::new(self.whole(), message))
    }

    pub(super) fn finish(&self) -> Parsed<()> {
        if self.peek().is_empty() { Ok(()) } else { Err(self.expected("the end of the line")) }
    }

    pub(super) fn name(&mut self, wanted: &str) -> Parsed<&'a str> {
        self.read(wanted, |it| it.starts_with(|c| is_in_word(c) && c != '+').then_some(it))
    }

    pub(super) fn keyword<T: Copy + PartialEq>(&mut self, keywords: &Keywords<T>) -> Parsed<T> {
        let meaning = keywords.meaning(self.peek());
        let meaning = meaning.ok_or_else(|| self.expected(&one_of(&keywords.words())))?;
        self.take();
        Ok(meaning)
    }

    pub(super) fn u8(&mut self) -> Parsed<u8> {
        self.read("a number from 0 to 255", number)
    }

    pub(super) fn u16(&mut self) -> Parsed<u16> {
        self.read("a number from 0 to 65535", number)
    }

    /// `(ARGUMENT)`
    pub(super) fn argument<T>(&mut self, read: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        self.expect("(")?;
        let argument = read(self)?;
        self.expect(")").map(|()| argument)
    }

    /// `, ITEM`
    pub(super) fn after_comma<T>(&mut self, read: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        self.expect(",")?;
        read(self)
    }

    /// Any number of items with commas between them, up to the token `end`, which is not taken.
    /// A comma may follow the last, since that is what a loop prints.
    pub(super) fn list<T>(
        &mut self,
        end: &str,
        mut read: impl FnMut(&mut Self) -> Parsed<T>,
    ) -> Parsed<Vec<T>> {
        let mut items = Vec::new();
        while self.peek() != end {
            items.push(read(self)?);
            if !self.eat(",") {
                break;
            }
        }
        Ok(items)
    }

    /// `(ITEM, ITEM)`
    pub(super) fn arguments<T>(&mut self, read: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        self.argument(|line| line.list(")", read))
    }

    /// `(0-103, 106)`
    pub(super) fn register_set(&mut self) -> Parsed<RegisterSet> {
        let range = |text: &str| {
            let (first, last) = text.split_once('-').unwrap_or((text, text));
            let [first, last] = [number::<u16>(first)?, number(last)?].map(usize::from);
            (first <= last).then_some(first..last + 1)
        };
        let ranges =
            self.arguments(|line| line.read("a register's number, or a range such as `0-3`", range))?;
        let mut set = RegisterSet::with_capacity(ranges.iter().map(|range| range.end).max().unwrap_or(0));
        ranges.into_iter().for_each(|range| set.insert_range(range));
        Ok(set)
    }

    /// Reads attributes, in any order, up to a comma or the end of the line. `read` is given each
    /// one's name, which is among `known`, and reads its arguments. The first `required` must be there.
    pub(super) fn attributes(
        &mut self,
        known: &[&'static str],
        required: usize,
        mut read: impl FnMut(&mut Self, &'static str) -> Parsed<()>,
    ) -> Parsed<()> {
        let mut seen = 0u32;
        while !matches!(self.peek(), "" | ",") {
            let index = known.iter().position(|it| *it == self.peek());
            let index = index.ok_or_else(|| self.expected(&one_of(known)))?;
            let word = self.take();
            if seen >> index & 1 == 1 {
                return Err(self.error(word, format!("`{word}` is given twice")));
            }
            seen |= 1 << index;
            read(self, known[index])?;
        }
        let missing = known[..required].get(seen.trailing_ones() as usize);
        missing.map_or(Ok(()), |word| self.reject(format!("this line needs `{word}(...)`")))
    }
}
