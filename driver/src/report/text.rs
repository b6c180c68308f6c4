//! Keeps what comes from files as text: a terminal obeys none of it, and it cannot start a line of its own.

use std::borrow::Cow;
use std::fmt::{Display, Write};

const CONTROL_PICTURES: u32 = 0x2400;
/// How our own messages go on to another line.
const CONTINUATION: &str = "\n  ";

/// Unicode's controls, its separators of lines and paragraphs, and its `Bidi_Control`s, which reorder a line.
fn is_obeyed(c: char) -> bool {
    c.is_control() && c != '\t'
        || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// `text` as one line. ASCII's controls become their pictures, such as `␛`, and the others are spelled as in
/// `\u009b`. JSON has the first escaped already and reads the second back, so a line of it keeps its value.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(is_obeyed) {
        return text.into();
    }
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            _ if !is_obeyed(c) => shown.push(c),
            ..' ' => shown.extend(char::from_u32(CONTROL_PICTURES + u32::from(c))),
            _ => write!(shown, "\\u{:04x}", u32::from(c)).expect("a string takes any text"),
        }
    }
    shown.into()
}

/// As [`printable`], for a message that may go on in indented lines.
pub fn printable_message(text: &str) -> String {
    Vec::from_iter(text.trim_end().split(CONTINUATION).map(printable)).join(CONTINUATION)
}

/// As [`printable`], for a whole text, which keeps its lines.
pub fn printable_lines(text: &str) -> String {
    Vec::from_iter(text.split('\n').map(printable)).join("\n")
}

/// Such as "1 function" or "2 functions". `noun` takes a plain `s`.
pub fn counted<N: Display + PartialEq + From<u8>>(count: N, noun: &str) -> String {
    format!("{count} {noun}{}", if count == N::from(1) { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOSTILE: &str = "größe\t\x1b[2J\r\n\x7f\u{9b}\u{202e}\u{2028}";

    #[test]
    fn controls_are_shown_and_letters_are_kept() {
        assert_eq!(printable(HOSTILE), "größe\t␛[2J␍␊\\u007f\\u009b\\u202e\\u2028");
        assert_eq!(printable_message("a\nb\n  c\n"), "a␊b\n  c");
    }

    #[test]
    fn json_keeps_its_value() {
        let line = serde_json::json!(HOSTILE).to_string();
        assert_eq!(serde_json::from_str::<String>(&printable(&line)).unwrap(), HOSTILE);
    }
}
