//! The tokens of LLVM IR. A label keeps its colon, and a name its sigil.

use std::borrow::Cow;

use crate::tokens::{Lexer, Tokens};

pub(super) const LEXER: Lexer = Lexer { first_token, end: "the end of the module" };

fn first_token(mut text: &str) -> &str {
    loop {
        text = text.trim_start();
        let end = match text.as_bytes() {
            [b';', ..] => "\n",
            [b'/', b'*', ..] => "*/",
            _ => break,
        };
        text = text.split_once(end).map_or(&text[text.len()..], |it| it.1);
    }
    let is_in_word = |it: &u8| it.is_ascii_alphanumeric() || b"-+$._\\".contains(it);
    let bytes = text.as_bytes();
    let sigil = usize::from(matches!(bytes, [b'%' | b'@' | b'!' | b'#', ..] | [b'c' | b'$', b'"', ..]));
    let length = match &bytes[sigil..] {
        [b'"', rest @ ..] => rest.iter().position(|&it| it == b'"').map_or(bytes.len(), |at| sigil + at + 2),
        rest => sigil + rest.iter().take_while(|it| is_in_word(it)).count(),
    };
    match length {
        0 => &text[..text.ceil_char_boundary(1)],
        _ => &text[..length + usize::from(bytes.get(length) == Some(&b':'))],
    }
}

/// The bytes between the quotes of a token, with its escapes undone.
pub(super) fn string_bytes(token: &str) -> Vec<u8> {
    let inner = token.split_once('"').map_or(token, |it| it.1.strip_suffix('"').unwrap_or(it.1));
    let (mut bytes, mut rest) = (Vec::new(), inner.as_bytes());
    while let [first, after @ ..] = rest {
        let escaped = after.get(..2).and_then(|it| u8::from_str_radix(str::from_utf8(it).ok()?, 16).ok());
        let (byte, skipped) = match (first, escaped) {
            (b'\\', Some(byte)) => (byte, 2),
            (b'\\', None) => (b'\\', usize::from(after.first() == Some(&b'\\'))),
            _ => (*first, 0),
        };
        bytes.push(byte);
        rest = &after[skipped..];
    }
    bytes
}

/// What a string, a name or a label spells.
pub(super) fn spelling(token: &str) -> Cow<'_, str> {
    let token = token.strip_suffix(':').unwrap_or(token);
    match token.contains('"') {
        true => String::from_utf8_lossy(&string_bytes(token)).into_owned().into(),
        false => token.strip_prefix(['%', '@']).unwrap_or(token).into(),
    }
}

/// How a token changes the depth of brackets.
pub(super) fn nesting(token: &str) -> isize {
    match token {
        "(" | "[" | "{" | "<" => 1,
        ")" | "]" | "}" | ">" => -1,
        _ => 0,
    }
}

/// Takes one token, or all up to the bracket that closes it.
pub(super) fn skip(tokens: &mut Tokens) {
    let mut depth = nesting(tokens.take());
    while depth > 0 && !tokens.peek().is_empty() {
        depth += nesting(tokens.take());
    }
}
