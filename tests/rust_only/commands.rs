//! The commands, on input that needs no other program.

use crate::common::{stderr, stdout, wavecheck};

#[test]
fn each_stage_is_printed() {
    for (stage, line) in [
        ("program", "%odd: i1 = ne %bit, 0"),
        ("selected", "v_cmp_ne_u32 %odd, %bit, 0"),
        ("allocated", "s_cbranch_execz block"),
        ("asm", "s_waitcnt vmcnt(0)"),
    ] {
        let text =
            stdout(&wavecheck("compile corpus/programs/if-else.wave --emit").arg(stage).assert().success());
        assert!(text.contains(line), "{text}");
    }
}

#[test]
fn a_file_for_another_command_is_named_as_that() {
    let ir = "corpus/findings/whole-wave-reload.ll";
    for (words, advice) in [
        ("check corpus/programs/collatz.wave".to_owned(), "`wavecheck verify`"),
        ("check a.aco b.aco c.aco".to_owned(), "only LLVM IR is checked many files at a time"),
        (format!("alloc {ir} -o -"), "-stop-before=greedy"),
    ] {
        assert!(stderr(&wavecheck(&words).assert().code(2)).contains(advice), "{words}");
    }
}
