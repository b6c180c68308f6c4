//! What can be told from one line of a function, in the form in which LLVM prints it.

use std::ops::Range;

use super::types::{Element, Type};

/// The words that only promise something of an instruction's operands or result.
pub(super) const FLAGS: [&str; 15] = [
    "nuw", "nsw", "exact", "disjoint", "nneg", "samesign", "inbounds", "nnan", "ninf", "nsz", "arcp",
    "contract", "afn", "reassoc", "fast",
];

/// Where each name with one of these sigils is, the sigil included.
pub(super) fn names<'a>(text: &'a str, sigils: &'a [char]) -> impl Iterator<Item = Range<usize>> + 'a {
    text.match_indices(sigils).filter_map(|(start, _)| {
        let rest = &text[start + 1..];
        let length = match rest.strip_prefix('"') {
            Some(quoted) => quoted.find('"')? + 2,
            None => rest
                .find(|it: char| !it.is_ascii_alphanumeric() && !"._-$".contains(it))
                .unwrap_or(rest.len()),
        };
        (length > 0).then_some(start..start + 1 + length)
    })
}

/// The local names that a line reads: its values and its labels.
pub(super) fn operands(line: &str) -> impl Iterator<Item = &str> {
    names(line, &['%']).filter(|it| it.start > 0).map(|it| &line[it])
}

/// The block that a line starts, without a sigil.
pub(super) fn label(line: &str) -> Option<&str> {
    line.strip_suffix(':')
}

/// The name that a line defines.
pub(super) fn defined(line: &str) -> Option<&str> {
    line.split_once(" = ").map(|it| it.0).filter(|it| it.starts_with('%'))
}

/// A line from its opcode on.
fn operation(line: &str) -> &str {
    let rest = defined(line).map_or(line, |name| &line[name.len() + " = ".len()..]);
    rest.strip_prefix("tail ").unwrap_or(rest)
}

pub(super) fn opcode(line: &str) -> &str {
    operation(line).split(' ').next().unwrap_or_default()
}

/// The function that a line calls by name, without its sigil.
pub(super) fn callee(line: &str) -> Option<&str> {
    names(line, &['@']).next().filter(|_| opcode(line) == "call").map(|it| &line[it.start + 1..it.end])
}

/// Splits at the commas that are in no brackets.
pub(super) fn split_list(text: &str) -> Vec<&str> {
    let mut depth = 0;
    let is_separator = |character: char| {
        depth += i32::from("([{<".contains(character)) - i32::from(")]}>".contains(character));
        character == ',' && depth == 0
    };
    text.split(is_separator).map(str::trim).filter(|it| !it.is_empty()).collect()
}

/// The first type in `text`, unless a pointer or an aggregate comes before it.
pub(super) fn first_type(mut text: &str) -> Option<Type> {
    loop {
        if let Some((ty, _)) = Type::leading(text) {
            return Some(ty);
        }
        let word;
        (word, text) = text.split_once(' ')?;
        if !word.chars().all(|it| it.is_ascii_lowercase() || it == '_') || matches!(word, "ptr" | "void") {
            return None;
        }
    }
}

/// None for a line that gives no integer, float or vector.
pub(super) fn result_type(line: &str) -> Option<Type> {
    defined(line)?;
    let parts = split_list(operation(line));
    let of_part = |index: usize| first_type(parts.get(index)?);
    match opcode(line) {
        "alloca" | "getelementptr" | "cmpxchg" => None,
        "icmp" | "fcmp" => Some(Element::BOOL.times(of_part(0)?.lanes)),
        "select" | "atomicrmw" => of_part(1),
        "extractelement" => Some(of_part(0)?.element.times(1)),
        "shufflevector" => Some(of_part(0)?.element.times(of_part(2)?.lanes)),
        "extractvalue" => {
            let (members, _) = parts.first()?.split_once('{')?.1.split_once('}')?;
            first_type(split_list(members).get(parts.get(1)?.parse::<usize>().ok()?)?)
        }
        _ => parts.first()?.rsplit_once(" to ").map_or(of_part(0), |(_, ty)| first_type(ty)),
    }
}

/// `line` without the words that are not to stay.
pub(super) fn without(line: &str, goes: impl Fn(&str) -> bool) -> String {
    Vec::from_iter(line.split(' ').filter(|it| !goes(it))).join(" ")
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_form_gives_its_type() {
        for (line, expected) in [
            ("%r = add nuw <2 x i7> %a, <i7 1, i7 2>", Some("<2 x i7>")),
            ("%r = fcmp nnan olt <3 x half> %a, %b", Some("<3 x i1>")),
            ("%r = select i1 %c, double 1.0, double %x", Some("double")),
            ("%r = zext nneg i8 %a to i64", Some("i64")),
            ("%r = shufflevector <4 x i8> %a, <4 x i8> poison, <2 x i32> <i32 0, i32 5>", Some("<2 x i8>")),
            ("%r = extractvalue { i32, i1 } %both, 1", Some("i1")),
            ("%r = tail call fastcc bfloat @f(i32 %x)", Some("bfloat")),
            ("%r = load ptr addrspace(1), ptr %p", None),
            ("%r = call { i32, i1 } @f(i32 %x)", None),
            ("store i32 %x, ptr %p", None),
        ] {
            assert_eq!(super::result_type(line).map(|it| it.to_string()).as_deref(), expected, "{line}");
        }
    }
}
