//! What has nothing in it, or is cut short, is undecided.

use wavecheck_driver::foreign::{Extras, aco};
use wavecheck_driver::report::{OnFault, Source, Status};

use super::{Folder, common, kernel_for};

fn radv_log() -> String {
    common::text("fuzz/tests/__fuzz__/parse_aco/corpus/half-loop.aco")
}

#[test]
fn a_module_with_no_function() {
    let folder = Folder::with(&[("none.ll", "declare void @f()\n"), ("wrong.ll", "not IR\n")]);
    folder
        .run_other("llc-22 -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1100 -stop-before=greedy none.ll -o none.mir");
    for words in
        ["check none.ll", "verify none.ll", "reduce none.ll -o small.ll", "alloc none.mir -o out.mir"]
    {
        folder.says(&format!("{words} --target gfx1100"), 3, "no function to check");
    }
    folder.says("check none.mir none.mir", 3, "undecided");
    folder.says("verify wrong.ll --target gfx1100", 2, "wrong.ll:1");
    assert!(!folder.has("out.mir"));
}

#[test]
fn a_program_that_changes_nothing() {
    let folder = Folder::with(&[("none.wave", ""), ("idle.wave", "output out[16]\n%x: i32 = lane_id\n")]);
    for backend in ["", "--backend llc", "--backend ocloc --target xehpg"] {
        for command in ["verify none.wave", "verify idle.wave", "reduce idle.wave -o -"] {
            folder.says(&format!("{command} {backend}"), 3, "changes no output");
        }
    }
    folder.says("compile none.wave -o k.hsaco", 3, "nothing in it");
}

#[test]
fn one_allocated_file_given_twice() {
    let folder = Folder::with(&[("k.ll", &kernel_for("gfx900"))]);
    folder.run("check k.ll --stage allocation --save-mir .").success();
    folder.says(
        "check k.after-virtregrewriter-2.mir k.after-virtregrewriter-2.mir",
        3,
        "the two files are the same",
    );
}

#[test]
fn a_radv_log_that_is_cut_at_any_byte_of_its_second_shader() {
    let (first, nir) = (radv_log(), "shader: MESA_SHADER_COMPUTE\nimpl main {\n}\n");
    let whole = format!("{first}{nir}{first}");
    let end = whole.trim_end().len();
    for length in first.len() + 1..=whole.len() {
        let log = Source { name: "log", text: &whole[..length] };
        let checked = aco::check(log, None, Extras::default(), OnFault::default());
        let statuses =
            Vec::from_iter(checked.unwrap_or_else(|it| panic!("{length}: {it}")).iter().map(|it| it.status));
        let second = if length < end { Status::Undecided } else { Status::Holds };
        assert_eq!(statuses, [Status::Holds, second], "{:?}", &whole[length - 20..length]);
    }
}

#[test]
fn a_radv_log_in_which_the_allocator_did_not_finish() {
    let log = radv_log();
    let input = log.split_once("After RA:").unwrap().0;
    let code = format!("{log}Compute Shader\ndisasm:\nBB0:\n\ts_nop 0\n");
    let folder = Folder::with(&[("only", input), ("first", &format!("{input}{log}")), ("code", &code)]);
    folder.says("check only", 3, "did not finish allocating");
    folder.says("check first", 3, "1 function proved");
    folder.says("check code", 3, "the log ends inside this shader");
    folder.says("alloc only -o listing", 3, "did not finish allocating");
    assert!(!folder.has("listing"));
}
