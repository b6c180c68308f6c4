//! Cuts text into words, names, numbers and signs.

use crate::tokens::Lexer;

pub(super) const LEXER: Lexer = Lexer { first_token, end: "the end of the file" };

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
