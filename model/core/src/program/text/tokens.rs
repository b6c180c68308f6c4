//! Cuts text into words, names, numbers and signs.

use crate::source::{ParseError, Span};

pub(super) struct Tokens<'a> {
    text: &'a str,
    /// The next token. It is empty at the end of the text.
    next: &'a str,
    /// Where the token before it ends.
    end: usize,
}

fn is_in_word(c: char) -> bool {
    c.is_alphanumeric() || matches!(c, '_' | '.')
}

fn first_token(mut text: &str) -> &str {
    loop {
        text = text.trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
        match text.strip_prefix('#') {
            Some(comment) => text = comment.trim_start_matches(|c| c != '\n' && c != '\r'),
            None => break,
        }
    }
    let mut chars = text.char_indices();
    let Some((_, first)) = chars.next() else { return text };
    let is_number = first == '-' || first.is_ascii_digit();
    let goes_on = |&(at, c): &(usize, char)| {
        is_in_word(c) || is_number && matches!(c, '+' | '-') && text[..at].ends_with('e')
    };
    let is_long = is_in_word(first) || matches!(first, '%' | '-');
    &text[..chars.find(|it| !is_long || !goes_on(it)).map_or(text.len(), |(at, _)| at)]
}

impl<'a> Tokens<'a> {
    pub(super) fn new(text: &'a str) -> Tokens<'a> {
        Tokens { text, next: first_token(text), end: 0 }
    }

    pub(super) fn peek(&self) -> &'a str {
        self.next
    }

    pub(super) fn take(&mut self) -> &'a str {
        self.end = self.span(self.next).end;
        std::mem::replace(&mut self.next, first_token(&self.text[self.end..]))
    }

    /// Takes the next token if it is `token`.
    pub(super) fn eat(&mut self, token: &str) -> bool {
        self.next == token && self.take() == token
    }

    pub(super) fn expect(&mut self, token: &str) -> Result<(), ParseError> {
        if self.eat(token) { Ok(()) } else { Err(self.expected(&format!("`{token}`"))) }
    }

    /// Takes the next token if `read` makes something of it, and otherwise says what was `wanted`.
    pub(super) fn read<T>(
        &mut self,
        wanted: &str,
        read: impl FnOnce(&'a str) -> Option<T>,
    ) -> Result<T, ParseError> {
        let value = read(self.next).ok_or_else(|| self.expected(wanted))?;
        self.take();
        Ok(value)
    }

    pub(super) fn expected(&self, wanted: &str) -> ParseError {
        let found =
            if self.next.is_empty() { "the end of the file".to_owned() } else { format!("`{}`", self.next) };
        self.error(self.next, format!("expected {wanted}, found {found}"))
    }

    pub(super) fn error(&self, token: &str, message: impl Into<String>) -> ParseError {
        ParseError::new(self.span(token), message)
    }

    pub(super) fn span(&self, token: &str) -> Span {
        Span::of(token, self.text)
    }

    /// From `first` to the last token that was taken.
    pub(super) fn since(&self, first: &str) -> Span {
        let start = self.span(first).start;
        Span::from(start..self.end.max(start))
    }
}
