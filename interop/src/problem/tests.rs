use wavecheck_core::problem::{Constraint, Location};

use super::*;

const SAMPLES: [&str; 4] = [
    include_str!("../../../corpus/problems/spill-in-branch.problem"),
    include_str!("../../../corpus/problems/operands.problem"),
    include_str!("../../../corpus/problems/regions.problem"),
    include_str!("../../../corpus/problems/unallocated.problem"),
];

const MACHINE: &str = "wavecheck-problem 1
wave 32
bank s scalar register-bytes(4) registers(8)
bank v across register-bytes(4) registers(8)
class any align-bytes(4) registers(0-7)
value %a v bytes(4)
value %m s bytes(4)
";

fn reprinted(text: &str) -> String {
    let functions = parse(text).unwrap_or_else(|error| panic!("{error}: {}", &text[error.span.range()]));
    functions.iter().map(|it| print(&it.problem, it.allocation.as_ref(), &it.names)).collect()
}

/// What the error points at, and what it says.
fn rejection(text: &str) -> (&str, String) {
    let error = parse(text).expect_err(text);
    (&text[error.span.range()], error.message)
}

#[test]
fn the_samples_print_as_they_are_written() {
    for sample in SAMPLES {
        assert!(is_problem(sample));
        assert_eq!(reprinted(sample), sample[sample.find(MAGIC).unwrap()..]);
    }
}

#[test]
fn line_ends_blanks_and_marks_change_nothing() {
    let plain = SAMPLES[1];
    for variant in [
        plain.replace('\n', "\r\n"),
        plain.replace('\n', "\r"),
        plain.replace("  ", "\t").replace(", ", " ,\t"),
        plain.replace(';', "#"),
        plain.replace("@v0\n", "@v0,\n"),
        plain.trim_end().to_owned(),
        format!("\u{feff}{plain}"),
    ] {
        assert!(is_problem(&variant));
        assert_eq!(reprinted(&variant), reprinted(plain), "{variant:?}");
    }
}

#[test]
fn files_can_be_joined() {
    let joined = SAMPLES.map(|sample| format!("\u{feff}{sample}")).concat();
    assert_eq!(reprinted(&joined), SAMPLES.map(reprinted).concat());
}

#[test]
fn a_file_that_is_cut_anywhere_is_refused() {
    let whole = SAMPLES[0].trim_end();
    (0..whole.len()).for_each(|length| assert!(parse(&whole[..length]).is_err(), "{length}"));
}

#[test]
fn a_name_may_be_used_above_its_declaration() {
    let body = "block b\n+ remat late @v1\ninst def %h:tied($1) @v2+2, use %h:half @v2+2\nlate: pure(k) def %a:any @v0";
    let text =
        format!("{MACHINE}{body}\nreturn\nvalue %h v bytes(2)\nclass half align-bytes(2) registers(2)\nend");
    let function = parse(&text).unwrap().remove(0);
    assert_eq!(function.problem.all_operands()[0].constraint, Constraint::Tied(1));
    let upper_half = Location::Register { bank: BankId::from_u32(1), offset: 10 };
    assert_eq!(function.allocation.unwrap().locations[0], Some(upper_half));
    assert_eq!(&text[function.spans.edits[0].range()], "+ remat late @v1");
    assert_eq!(&text[function.spans.insts[InstId::from_u32(1)].range()], "late: pure(k) def %a:any @v0");
}

#[test]
fn a_function_with_nothing_to_assign_is_allocated() {
    for (body, is_allocated) in [("return", true), ("return use %a:any", false)] {
        let functions = parse(&format!("{MACHINE}block b\n{body}\nend")).unwrap();
        assert_eq!(functions[0].allocation.is_some(), is_allocated);
    }
}

#[test]
fn a_label_that_the_printer_makes_up_is_new() {
    let text = format!("{MACHINE}block b\npure(k) def %a:any\ninst0: return\nend");
    assert_eq!(parse(&text).unwrap()[0].names.label(InstId::from_u32(0)), "inst0_");
}

#[test]
fn a_wrong_frame_is_pointed_at() {
    for (text, culprit, message) in [
        ("", "", "expected `wavecheck-problem 1`, found the end of the file"),
        ("wave 32", "wave", "expected `wavecheck-problem 1`, found `wave`"),
        ("wavecheck-problem 2\nend", "2", "expected version 1, found `2`"),
        ("wavecheck-problem 1\nwave 32", "wavecheck-problem 1", "has no `end` line"),
        ("wavecheck-problem 1\nend", "wavecheck-problem 1", "needs a line such as `wave 32`"),
        ("wavecheck-problem 1\nwave 48\nend", "48", "expected 8, 16, 32 or 64"),
        ("wavecheck-problem 1\nwave 32\nend", "wavecheck-problem 1", "it has no block"),
    ] {
        let (found, said) = rejection(text);
        assert!(found == culprit && said.contains(message), "{text}: `{found}`: {said}");
    }
}

#[test]
fn a_wrong_line_is_pointed_at() {
    for (lines, culprit, message) in [
        ("wave 64", "wave 64", "already has a `wave` line"),
        ("bank v2 scalar", "v2", "made of letters"),
        ("bank t flat", "flat", "expected `scalar`, `across` or `along`"),
        ("bank t scalar registers(4)", "bank t scalar registers(4)", "needs `register-bytes(...)`"),
        ("bank t scalar register-bytes(0)", "0", "a power of two"),
        ("bank t scalar registers(70000)", "70000", "a number from 0 to 65535"),
        ("bank t scalar spills(lanes w)", "w", "no bank `w` is declared"),
        ("class c registers(3-1)", "3-1", "a range such as `0-3`"),
        ("class c lingers lingers", "lingers", "given twice"),
        ("value %a v bytes(8)", "%a", "already a value `%a`"),
        ("value %b v bytes(0)", "value %b v bytes(0)", "invalid value `%b`: it has no bytes"),
        ("value %b v bytes(4) home(s1)", "s1", "a register of bank `v`"),
        ("vaule %b v bytes(4)", "vaule", "expected a declaration, or `inst`"),
        ("inst use %b:any", "%b", "no value `%b` is declared"),
        ("inst use %a:vgpr", "vgpr", "no class `vgpr` is declared"),
        ("inst use %a", "use %a", "invalid operand: it has no constraint"),
        ("inst read %a:any", "read", "expected `use`, `late-use`"),
        ("inst use %a:any use %a:any", "use", "expected `@`, `bytes`"),
        ("inst use %a:any bytes(2..6)", "use %a:any bytes(2..6)", "past the end of its value"),
        ("inst use %a:any @v1+4", "v1+4", "expected a location"),
        ("inst use %a:any @v20000", "v20000", "expected a location"),
        ("inst use %a:any @v0, use %m:any", "use %m:any", "needs a location"),
        ("inst def %a:tied($2), use %a:any", "$2", "one of the instruction's operands"),
        ("inst def %a:tied(%a), use %a:any, use %a:any", "%a", "write `$1` or `$2`"),
        ("copy def %a @v0, use %a", "def %a @v0", "its operands have no location"),
        ("mask exec = 0", "mask exec = 0", "right after its instruction"),
        ("inst\nmask exec = %m", "%m", "has no use of `%m`"),
        ("inst use %m:any, use %m:any\nmask exec = exec & ? & $0 & $1", "$1", "at most three"),
        ("inst\nmask exec = (exec", "", "expected `)`, found the end of the line"),
        ("+ move v0 <- v1", "+ move v0 <- v1", "needs `bytes(...)`"),
        ("+ swap v0, s1 bytes(4)", "s1", "a register of bank `v`"),
        ("+ remat k @v0", "k", "no label `k` is declared"),
        ("branch", "branch", "has no `successors(...)`"),
        ("return\n+ clobber v0 bytes(4)", "+ clobber v0 bytes(4)", "must be its last line"),
        ("block c", "block b", "does not end with `branch` or `return`"),
        ("return\nblock c successors(c)", "return", "ends with `branch`"),
        ("return\nblock c successors(d)", "d", "no block `d` is declared"),
    ] {
        let text = format!("{MACHINE}block b\n{lines}\nreturn\nend");
        let (found, said) = rejection(&text);
        assert!(found == culprit && said.contains(message), "{lines}: `{found}`: {said}");
    }
}

#[test]
fn what_only_the_allocator_forbids_is_pointed_at_too() {
    let body = "block b successors(c)\ninst use %a:any\nmask exec = 0\nbranch\nblock c\nreturn\nend";
    let text = format!("{MACHINE}{body}");
    let error = parse(&text).unwrap()[0].validate_for_allocation().unwrap_err();
    assert_eq!(&text[error.span.range()], "inst use %a:any");
}
