//! A cursor over the tokens of a text, for recursive-descent parsers. Each language brings its own lexer.

use wavecheck_core::source::{ParseError, Span};

#[derive(Clone, Copy)]
pub(crate) struct Lexer {
    /// The first token of a text, as a slice of it. An empty one if there is none.
    pub(crate) first_token: fn(&str) -> &str,
    /// What messages call the place where the tokens end.
    pub(crate) end: &'static str,
}

#[derive(Clone)]
pub(crate) struct Tokens<'a> {
    /// From the start of the file, which spans count from, to the last token.
    text: &'a str,
    lexer: Lexer,
    /// The next token. It is empty at the end of the text.
    next: &'a str,
    /// Where the token before it ends.
    end: usize,
}

impl<'a> Tokens<'a> {
    /// The tokens of `part`, which is a slice of `file`.
    pub(crate) fn new(part: &'a str, file: &'a str, lexer: Lexer) -> Tokens<'a> {
        let Span { start, end } = Span::of(part, file);
        Tokens { text: &file[..end], lexer, next: (lexer.first_token)(part), end: start }
    }

    pub(crate) fn peek(&self) -> &'a str {
        self.next
    }

    pub(crate) fn take(&mut self) -> &'a str {
        self.end = self.span(self.next).end;
        std::mem::replace(&mut self.next, (self.lexer.first_token)(&self.text[self.end..]))
    }

    /// Takes the next token if it is `token`.
    pub(crate) fn eat(&mut self, token: &str) -> bool {
        self.next == token && self.take() == token
    }

    pub(crate) fn expect(&mut self, token: &str) -> Result<(), ParseError> {
        if self.eat(token) { Ok(()) } else { Err(self.expected(&format!("`{token}`"))) }
    }

    /// Takes the next token if `read` makes something of it, and otherwise says what was `wanted`.
    pub(crate) fn read<T>(
        &mut self,
        wanted: &str,
        read: impl FnOnce(&'a str) -> Option<T>,
    ) -> Result<T, ParseError> {
        let value = read(self.next).ok_or_else(|| self.expected(wanted))?;
        self.take();
        Ok(value)
    }

    pub(crate) fn expected(&self, wanted: &str) -> ParseError {
        let found = if self.next.is_empty() { self.lexer.end.to_owned() } else { format!("`{}`", self.next) };
        self.error(self.next, format!("expected {wanted}, found {found}"))
    }

    pub(crate) fn error(&self, token: &str, message: impl Into<String>) -> ParseError {
        ParseError::new(self.span(token), message)
    }

    pub(crate) fn span(&self, token: &str) -> Span {
        Span::of(token, self.text)
    }

    pub(crate) fn text_since(&self, first: &str) -> &'a str {
        let Span { start, end } = self.since(first);
        &self.text[start..end]
    }

    /// From `first` to the last token that was taken.
    pub(crate) fn since(&self, first: &str) -> Span {
        let start = self.span(first).start;
        Span::from(start..self.end.max(start))
    }
}
