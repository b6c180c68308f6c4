//! What commands say of input that they cannot use, and of programs that fail them.

use super::Transcript;
use crate::common;

const PROGRAM: &str = "output out[16]\n%x: i32 = lane_id\nstore out[0], %x\n";

#[test]
fn files() {
    let cut_bundle = [&b"__CLANG_OFFLOAD_BUNDLE__"[..], &1_u64.to_le_bytes(), &[0; 8]].concat();
    let mut transcript = Transcript::new();
    transcript
        .run("verify absent.wave", 2, "input")
        .file("k.s", "v_mov_b32 v0, v1\nv_add_f32 v0, s0, s1, s2\n")
        .run("asm k.s -o k.bin", 2, "target")
        .run("asm k.s -o k.bin --target gfx1100", 2, "malformed")
        .file("k.s", "; nothing\n")
        .run("asm k.s -o k.bin --target gfx1100", 3, "no-code")
        .file("bundle", cut_bundle)
        .run("hazards bundle", 3, "damaged")
        .file("empty.a", "!<arch>\n")
        .run("run empty.a --grid 1 --group 1", 3, "no-kernels")
        .file("k.wave", "")
        .run("compile k.wave -o k.hsaco", 3, "no-functions")
        .run("verify k.wave", 3, "no-stores")
        .file("k.wave", PROGRAM)
        .run("verify k.wave --html k.wave/page.html", 2, "output");
    insta::assert_snapshot!(transcript.text);
}

#[test]
fn other_programs() {
    const ON_OCLOC: &str = "--backend ocloc --target xehp";
    let mut transcript = Transcript::new();
    transcript
        .file("k.ll", "define void @f() {\n  ret void\n}\n")
        .run("check k.ll --target gfx1100", 2, "tool")
        .file("helpers.wave", common::text("corpus/programs/helper-lanes.wave"))
        .run(&format!("verify helpers.wave {ON_OCLOC}"), 3, "not-judged")
        .run(&format!("reduce helpers.wave -o - {ON_OCLOC}"), 3, "no-fault")
        .file("k.wave", PROGRAM)
        .tool("ocloc", "kill -KILL $$")
        .run(&format!("verify k.wave {ON_OCLOC}"), 1, "crash")
        .tool("ocloc", "echo 'error: no' >&2; exit 1")
        .run(&format!("verify k.wave {ON_OCLOC}"), 1, "refused")
        .run(&format!("reduce k.wave -o k.wave/small.wave {ON_OCLOC}"), 1, "unsaved");
    insta::assert_snapshot!(transcript.text);
}

#[cfg(not(feature = "smt"))]
#[test]
fn without_z3() {
    let mut transcript = Transcript::new();
    transcript.run("prove", 2, "no-solver").run("verify --smt --example", 2, "no-solver");
    insta::assert_snapshot!(transcript.text);
}
