//! Problems for unit tests, written in the text form.

use wavecheck_core::problem::Problem;
use wavecheck_interop::problem::{self, Function};

use super::allocate;

/// A function on `registers` per-lane registers. `;` parts the lines of `body`, and the entry block
/// needs no line unless it has edges. An operand with no constraint has the class `any`.
///
/// `%a` to `%e` have 4 bytes, `%pair` has 8, `%h0` to `%h3` have 2, and `%b0` and `%b1` have 1. `%wwm` is a WWM value.
pub(super) fn function(registers: u16, body: &str) -> Function {
    let last = registers - 1;
    let mut text = format!(
        "wavecheck-problem 1\nwave 32\nbank v across register-bytes(4) registers({registers}) swap\n"
    );
    for (class, align) in [("any", 4), ("half", 2), ("byte", 1)] {
        text += &format!("class {class} align-bytes({align}) registers(0-{last})\n");
    }
    for (names, bytes) in [("a b c d e", 4), ("pair", 8), ("h0 h1 h2 h3", 2), ("b0 b1", 1)] {
        text.extend(names.split(' ').map(|name| format!("value %{name} v bytes({bytes})\n")));
    }
    text += if body.contains("%wwm") { "value %wwm v bytes(4) whole-wave\n" } else { "" };
    text += if body.starts_with("block") { "" } else { "block entry\n" };
    for line in body.split(';').map(str::trim) {
        let is_code = !line.starts_with("copy") && !line.starts_with("undef");
        for word in line.split(' ') {
            let (word, comma) = word.strip_suffix(',').map_or((word, ""), |word| (word, ","));
            let class = if is_code && word.starts_with('%') && !word.contains(':') { ":any" } else { "" };
            text += &format!("{word}{class}{comma} ");
        }
        text.push('\n');
    }
    let function =
        problem::parse(&format!("{text}end")).unwrap_or_else(|it| panic!("{it} in\n{text}")).remove(0);
    function.validate_for_allocation().unwrap();
    function
}

pub(super) fn problem(body: &str) -> Problem {
    function(8, body).problem
}

/// The edits of the function's allocation, each after the number of the instruction that it precedes.
pub(super) fn edits(registers: u16, body: &str) -> Vec<String> {
    let Function { problem, names, .. } = function(registers, body);
    let edits = allocate(&problem).unwrap().edits;
    let line = |(before, edit): &(_, _)| format!("{before}: {}", problem::print_edit(&problem, edit, &names));
    edits.iter().map(|it| line(it).replace(" bytes(4)", "")).collect()
}
