//! What can be told of assembly text line by line, without assembling it.

use memchr::memmem;

/// What line markers, like LLVM's messages, call the text that a program was given on its standard input.
pub const MAIN_FILE: &str = "<stdin>";

/// Each line's number, from 1, and what it has after any spaces and block comments.
pub(super) fn statements(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let mut is_in_comment = false;
    (1..).zip(text.lines()).map(move |(number, line)| {
        let (mut first, mut rest) = (None, line);
        while !rest.is_empty() {
            if is_in_comment {
                let Some((_, after)) = rest.split_once("*/") else { break };
                (is_in_comment, rest) = (false, after);
            }
            rest = rest.trim_start();
            let opening = rest.find("/*").filter(|&at| !hides_what_follows(&rest[..at + 1]));
            if opening != Some(0) {
                first.get_or_insert(rest);
            }
            let Some(at) = opening else { break };
            (is_in_comment, rest) = (true, &rest[at + 2..]);
        }
        (number, first.unwrap_or_default())
    })
}

/// Whether `code` ends within a line comment or a string.
fn hides_what_follows(code: &str) -> bool {
    code.starts_with('#') || code.contains(';') || code.contains("//") || code.matches('"').count() % 2 == 1
}

/// The string of each line that starts with `directive`, with the line's number. Conditions and macros are not followed.
pub fn directive_arguments<'a>(text: &'a str, directive: &'a str) -> impl Iterator<Item = (usize, &'a str)> {
    let text = if memmem::find(text.as_bytes(), directive.as_bytes()).is_some() { text } else { "" };
    statements(text).filter_map(move |(number, statement)| {
        Some((number, statement.strip_prefix(directive)?.trim_start().strip_prefix('"')?.split_once('"')?.0))
    })
}

/// The first line that an assembler would take without complaint, but not as it was meant, with the reason.
pub fn misread_line(text: &str) -> Option<(usize, &'static str)> {
    let has = |part: &str| memmem::find(text.as_bytes(), part.as_bytes()).is_some();
    let text = if has("#") || has("\u{fffd}") { text } else { "" };
    statements(text).find_map(|(number, statement)| {
        if is_for_preprocessor(statement) {
            let why = "this line is for the C preprocessor, but the assembler would take it for a comment. \
                       Only a file that ends in `.S` is preprocessed, with what it names in `#include`";
            return Some((number, why));
        }
        let is_string = [".asci", ".string"].iter().any(|directive| statement.starts_with(directive));
        (is_string && statement.split('"').nth(1)?.contains('\u{fffd}'))
            .then_some((number, "this string is not UTF-8: write its bytes as escapes"))
    })
}

/// `# if this fails` and `# define the registers` are comments. A real `# if` is given away by its `# endif`.
fn is_for_preprocessor(statement: &str) -> bool {
    let Some(after_hash) = statement.strip_prefix('#') else { return false };
    let line = after_hash.trim_start();
    let (word, rest) =
        line.split_at(line.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(line.len()));
    let names_a_macro = || {
        let name = rest.trim_start().split(['(', ' ', '\t']).next().unwrap_or_default();
        !name.is_empty() && name.chars().all(|c| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_')
    };
    match word {
        "ifdef" | "ifndef" | "elif" | "elifdef" | "elifndef" | "endif" => true,
        "include" => rest.trim_start().starts_with(['"', '<']),
        "define" | "undef" => line.len() == after_hash.len() || names_a_macro(),
        "if" | "error" => line.len() == after_hash.len(),
        _ => false,
    }
}

/// Where a line of preprocessed text came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Origin<'a> {
    pub file: &'a str,
    /// From 1.
    pub line: usize,
}

/// Each line of a text that has the C preprocessor's markers, such as `# 12 "regs.h"`, but for those.
pub fn lines_with_origins(text: &str) -> impl Iterator<Item = (Origin<'_>, &str)> {
    let mut next = Origin { file: MAIN_FILE, line: 1 };
    text.lines().filter_map(move |line| {
        let own = next;
        let marked = marker(line);
        next = marked.unwrap_or(Origin { line: own.line.saturating_add(1), ..own });
        marked.is_none().then_some((own, line))
    })
}

fn marker(line: &str) -> Option<Origin<'_>> {
    let (number, rest) = line.strip_prefix("# ")?.split_once(" \"")?;
    Some(Origin { file: rest.rsplit_once('"')?.0, line: number.parse().ok()? })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn directives_in_comments_do_not_count() {
        let text = "; .include \"a\"\n/* x\n.include \"b\"\n*/ .include \"c\" ; /*\n.include \"d\" /* y */\n";
        assert_eq!(Vec::from_iter(directive_arguments(text, ".include")), [(4, "c"), (5, "d")]);
    }

    #[test]
    fn preprocessor_lines_are_told_from_comments() {
        for line in ["#ifdef A", " # endif", "#if 0", "#define x 1", "# define N(x) x", "#include <a.h>"] {
            assert_eq!(misread_line(&format!("s_nop 0\n{line}")).map(|it| it.0), Some(2), "{line}");
        }
        for line in
            ["# if it fails", "# define the registers", "# 3 \"a.S\"", "#iffy", "/*\n#endif\n*/", "; #endif"]
        {
            assert_eq!(misread_line(line), None, "{line}");
        }
    }
}
