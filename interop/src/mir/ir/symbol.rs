//! The names of functions, which IR and YAML escape in different ways.

use std::borrow::Cow;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(in crate::mir) enum Symbol<'a> {
    /// With no escapes.
    Named(Cow<'a, str>),
    /// A function with no name, by its `@N`.
    Unnamed(&'a str),
}

impl<'a> Symbol<'a> {
    /// Reads the symbol whose `@` starts `text`, and gives what follows it.
    pub(super) fn read(text: &'a str) -> Option<(Symbol<'a>, &'a str)> {
        let name = text.strip_prefix('@')?;
        if let Some(quoted) = name.strip_prefix('"') {
            let (name, rest) = quoted.split_once('"')?;
            return Some((Symbol::Named(unescaped(name)), rest));
        }
        let rest = name.trim_start_matches(|it: char| it.is_ascii_alphanumeric() || "-$._".contains(it));
        let spelled = &text[..text.len() - rest.len()];
        let is_number = name.starts_with(|it: char| it.is_ascii_digit());
        Some((if is_number { Symbol::Unnamed(spelled) } else { Symbol::Named(spelled[1..].into()) }, rest))
    }
}

/// IR writes a byte as `\` and two hexadecimal digits, and a backslash also as `\\`.
fn unescaped(name: &str) -> Cow<'_, str> {
    if !name.contains('\\') {
        return name.into();
    }
    let (mut bytes, mut rest) = (Vec::new(), name.as_bytes());
    let digit = |byte: &u8| char::from(*byte).to_digit(16);
    loop {
        let (byte, after) = match rest {
            [] => return String::from_utf8_lossy(&bytes).into_owned().into(),
            [b'\\', b'\\', after @ ..] => (b'\\', after),
            [b'\\', high, low, after @ ..] if let (Some(high), Some(low)) = (digit(high), digit(low)) => {
                ((16 * high + low) as u8, after)
            }
            [byte, after @ ..] => (*byte, after),
        };
        bytes.push(byte);
        rest = after;
    }
}
