//! The YAML that llc prints, read in place.
//!
//! A general YAML library would copy and unescape every function's body, which is most of the file,
//! and would lose the positions that errors and the writer need. llc's layout is simple: block
//! mappings with one key a line, and lists whose items are flow mappings.

use std::borrow::Cow;

use memchr::{memchr, memmem};

/// A key of a block mapping, with everything that is indented under it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Field<'a> {
    pub(super) key: &'a str,
    /// What follows the colon.
    pub(super) value: &'a str,
    /// All its lines, with the last one's ending.
    pub(super) text: &'a str,
}

impl<'a> Field<'a> {
    pub(super) fn scalar(self) -> &'a str {
        unquoted(self.value)
    }

    /// [`Field::scalar`] with its escapes undone.
    pub(super) fn string(self) -> Cow<'a, str> {
        unescaped(self.value)
    }

    /// The field called `key` of the mapping under this one.
    pub(super) fn get(self, key: &str) -> Option<Field<'a>> {
        self.nested().find(|field| field.key == key)
    }

    /// The fields of the mapping under this one.
    pub(super) fn nested(self) -> impl Iterator<Item = Field<'a>> {
        fields(split_line(self.value).1).flatten()
    }

    /// The insides of the flow mappings in the value: `id: 0, class: vgpr_32`.
    pub(super) fn records(self) -> impl Iterator<Item = Record<'a>> {
        let mut rest = self.value;
        std::iter::from_fn(move || {
            rest = &rest[memchr(b'{', rest.as_bytes())? + 1..];
            let (inside, after) = rest.split_at(find_unquoted(rest, b'}'));
            rest = after;
            Some(Record(inside))
        })
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Record<'a>(pub(super) &'a str);

impl<'a> Record<'a> {
    pub(super) fn get(self, key: &str) -> Option<&'a str> {
        self.value(key).map(unquoted)
    }

    /// [`Record::get`] with its escapes undone.
    pub(super) fn string(self, key: &str) -> Option<Cow<'a, str>> {
        self.value(key).map(unescaped)
    }

    /// Each key, with what [`Record::get`] gives for it.
    pub(super) fn entries(self) -> impl Iterator<Item = (&'a str, &'a str)> {
        self.items().filter_map(|item| item.split_once(':')).map(|(key, value)| (key, unquoted(value)))
    }

    fn value(self, key: &str) -> Option<&'a str> {
        self.items().find_map(|item| item.strip_prefix(key)?.strip_prefix(':'))
    }

    fn items(self) -> impl Iterator<Item = &'a str> {
        let mut rest = Some(self.0);
        std::iter::from_fn(move || {
            let (item, after) = rest?.split_at(find_unquoted(rest?, b','));
            rest = after.get(1..);
            Some(item.trim_ascii_start())
        })
    }
}

/// Where `wanted` first stands outside quotes, or else the length.
fn find_unquoted(text: &str, wanted: u8) -> usize {
    let (bytes, mut quote) = (text.as_bytes(), None);
    let is_escaped = |at: usize| bytes[..at].iter().rev().take_while(|&&it| it == b'\\').count() % 2 == 1;
    for at in memchr::memchr3_iter(wanted, b'\'', b'"', bytes) {
        match (quote, bytes[at]) {
            (None, byte) if byte == wanted => return at,
            (None, byte) => quote = Some(byte),
            (Some(b'"'), _) if is_escaped(at) => {}
            (Some(open), byte) => quote = quote.filter(|_| byte != open),
        }
    }
    text.len()
}

fn unquoted(text: &str) -> &str {
    let text = text.trim_ascii();
    ['\'', '"'].into_iter().find_map(|quote| text.strip_prefix(quote)?.strip_suffix(quote)).unwrap_or(text)
}

fn unescaped(text: &str) -> Cow<'_, str> {
    let plain = unquoted(text);
    let parsed = plain.contains(['\\', '\'']).then(|| serde_norway::from_str::<String>(text).ok());
    parsed.flatten().map_or(plain.into(), Cow::from)
}

/// The first line with its ending, and the rest.
pub(super) fn split_line(text: &str) -> (&str, &str) {
    text.split_at(memchr(b'\n', text.as_bytes()).map_or(text.len(), |at| at + 1))
}

fn indentation(line: &str) -> usize {
    line.bytes().take_while(|byte| matches!(byte, b' ' | b'\t')).count()
}

fn is_blank(line: &str) -> bool {
    matches!(line.trim_ascii_start().as_bytes(), [] | [b'#', ..])
}

/// The fields of a block mapping. A line that should start one and does not is an error.
pub(super) fn fields(mut text: &str) -> impl Iterator<Item = Result<Field<'_>, &str>> {
    std::iter::from_fn(move || {
        let (mut first, mut rest) = split_line(text);
        while is_blank(first) && !first.is_empty() {
            text = rest;
            (first, rest) = split_line(text);
        }
        if first.is_empty() {
            return None;
        }
        let depth = indentation(first);
        let is_nested = |line: &str| {
            line.as_bytes().get(depth).is_some_and(|byte| b" \t-".contains(byte))
                && indentation(line) >= depth
                || is_blank(line)
        };
        while let (line, after) = split_line(rest)
            && !line.is_empty()
            && is_nested(line)
        {
            rest = after;
        }
        let whole = &text[..text.len() - rest.len()];
        text = rest;
        Some(match first.find(':') {
            Some(colon) => {
                Ok(Field { key: first[..colon].trim_ascii(), value: &whole[colon + 1..], text: whole })
            }
            None => Err(first.trim_ascii()),
        })
    })
}

/// Each document of a stream: what stands between its `---` and the next marker.
pub(super) fn documents(text: &str) -> Vec<&str> {
    let opening = text.starts_with("---").then_some(0);
    let starts: Vec<usize> =
        opening.into_iter().chain(memmem::find_iter(text.as_bytes(), "\n---").map(|at| at + 1)).collect();
    let ends = starts.iter().skip(1).copied().chain([text.len()]);
    (starts.iter().zip(ends))
        .map(|(start, end)| {
            let document = &text[start + "---".len()..end];
            memmem::find(document.as_bytes(), b"\n...").map_or(document, |at| &document[..=at])
        })
        .collect()
}
