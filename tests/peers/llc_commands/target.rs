//! One target and one llc for a run.

use super::{Folder, PROGRAM, common, kernel, kernel_for};

#[test]
fn a_conflict_names_both_sides() {
    let folder =
        Folder::with(&[("k.ll", &kernel_for("gfx1100")), ("any.ll", &kernel("")), ("p.wave", PROGRAM)]);
    for command in ["check", "verify", "reduce -o out.ll"] {
        folder.says(
            &format!("{command} k.ll --target gfx942"),
            2,
            "k.ll says gfx1100, but --target says gfx942",
        );
        folder.says(
            &format!("{command} k.ll -- -mcpu gfx942"),
            2,
            "k.ll says gfx1100, but -mcpu says gfx942",
        );
    }
    for command in ["check any.ll", "verify any.ll", "verify p.wave --backend llc", "fuzz --backend llc"] {
        let words = format!("{command} --target gfx900 -- --mcpu=gfx942");
        folder.says(&words, 2, "--target says gfx900, but -mcpu says gfx942");
    }
    folder.says("check any.ll --target gfx90a:xnack+ -- -mattr=-xnack", 2, "conflicting target features");
    folder.says("check k.ll --stage allocation --save-mir .", 0, "built for gfx1100");
    let [before, after] = ["k.before-greedy.mir", "k.after-virtregrewriter-2.mir"];
    folder.says(
        &format!("check {before} {after} --target gfx900"),
        2,
        "says gfx1100, but --target says gfx900",
    );
    folder.says(&format!("alloc {before} -o - --target gfx900"), 2, "says gfx1100, but --target says gfx900");
}

#[test]
fn wave_sizes_agree_too() {
    let narrow = kernel(r#""target-cpu"="gfx1100" "target-features"="+wavefrontsize32""#);
    let folder = Folder::with(&[("k.ll", &narrow), ("p.wave", PROGRAM)]);
    let wide = "-- -mattr=+wavefrontsize64";
    folder.says(&format!("check k.ll {wide}"), 2, "k.ll says 32, but -mattr says 64");
    folder.says(&format!("check k.ll {wide},-wavefrontsize32"), 0, "1 function proved");
    folder.says(
        &format!("verify p.wave --backend llc --wave 32 {wide}"),
        2,
        "--wave says 32, but -mattr says 64",
    );
    folder.says(&format!("verify p.wave --backend llc {wide}"), 0, "holds");
    folder.says(
        "fuzz --backend llc --target gfx942 -- -mattr=+wavefrontsize32",
        2,
        "gfx942 has no waves of 32",
    );
}

#[test]
fn what_llc_does_not_know_is_bad_input() {
    let mixed = kernel("") + &kernel_for("gfx9999").replace("@k(", "@other(");
    let log = common::text("fuzz/tests/__fuzz__/parse_aco/corpus/half-loop.aco");
    let folder =
        Folder::with(&[("k.ll", &kernel("")), ("mixed.ll", &mixed), ("p.wave", PROGRAM), ("log", &log)]);
    for command in ["check k.ll", "verify k.ll", "verify p.wave --backend llc", "fuzz --backend llc -o found"]
    {
        folder.says(&format!("{command} -- -mcpu=gfx9999"), 2, "unknown target `gfx9999`");
        for (flag, said) in [
            ("-no-such-flag", "-no-such-flag"),
            ("-mattr=+no-such-feature", "unknown feature"),
            ("-regalloc=fast", "-regalloc not supported"),
            ("k.ll", "positional"),
            ("@flags", "response file"),
        ] {
            folder.says(&format!("{command} -- -mcpu=gfx900 {flag}"), 2, said);
        }
    }
    assert!(!folder.has("found"));
    folder.says("check mixed.ll -- -mcpu=gfx900", 2, "unknown target `gfx9999`");
    folder.says("check log --target gfx9999", 2, "unknown target `gfx9999`");
    folder.says("check k.ll --llc llc-19 --target gfx950", 2, "this llc has no such GPU");
}

#[test]
fn the_flags_of_a_run_line_serve_as_they_are() {
    let folder = Folder::with(&[("k.ll", &kernel(""))]);
    for (flags, machine) in [
        ("", "llc's generic GPU (amdgcn-amd-amdhsa)"),
        ("-march=amdgcn -mcpu fiji -verify-machineinstrs -o - -", "gfx803 (amdgcn)"),
        (
            "-mtriple amdgcn-- --mcpu=gfx942 -filetype=null -stop-after=finalize-isel -simplify-mir",
            "gfx942 (amdgcn--)",
        ),
        ("-mcpu=gfx90a:xnack+ -global-isel -O0 -debug-pass=Structure", "gfx90a"),
        ("-mcpu=gfx1201 -enable-new-pm", "gfx1201"),
        ("-mcpu=gfx900 -sgpr-regalloc=fast -wwm-regalloc=fast -vgpr-regalloc=basic", "gfx900"),
    ] {
        let said = folder.says(&format!("check k.ll -- {flags}"), 0, &format!("built for {machine}"));
        assert!(said.contains("allocation: 1 function proved") && said.contains("frames: 1 function proved"));
        assert_ne!(said.contains("values: 1 function proved"), said.contains("new pass manager"), "{said}");
    }
    folder.says("check k.ll --stage values -- -mcpu=gfx1201 -enable-new-pm", 3, "new pass manager");
}

#[test]
fn the_files_triple_counts() {
    let with_triple = |triple: &str, ir: &str| format!("target triple = \"{triple}\"\n{ir}");
    let shader = "define amdgpu_ps float @main(float %x) {\n  ret float %x\n}\n";
    let folder = Folder::with(&[
        ("pal.ll", &with_triple("amdgcn-amd-amdpal", shader)),
        ("host.ll", &with_triple("x86_64-pc-linux-gnu", "define void @f() {\n  ret void\n}\n")),
        ("bare.ll", shader),
        ("r600.ll", &with_triple("r600--", &kernel(""))),
    ]);
    folder.run_other("llvm-as-22 pal.ll");
    for file in ["pal.ll", "pal.bc", "bare.ll"] {
        folder.says(&format!("check {file} --target gfx1030"), 0, "gfx1030 (amdgcn-amd-amdpal)");
    }
    folder.says("check pal.ll -- -mtriple=amdgcn-mesa-mesa3d", 0, "(amdgcn-mesa-mesa3d)");
    folder.says("check host.ll --target gfx900", 2, "the architecture is x86_64");
    folder.says("check pal.ll -- -march=r600", 2, "pal.ll says amdgcn, but -march says r600");
    folder.says("check r600.ll", 3, "r600");
}

#[test]
fn each_function_is_checked_for_its_own_gpu_but_one_object_has_one() {
    let folder =
        Folder::with(&[("k.ll", &(kernel_for("gfx1100") + &kernel_for("fiji").replace("@k(", "@old(")))]);
    folder.says("check k.ll", 0, "built for fiji, gfx1100");
    folder.says("check k.ll -- -mcpu=gfx803", 0, "allocation: 2 functions proved");
    for words in ["check k.ll -- -mcpu=gfx900", "check k.ll --target gfx1100", "verify k.ll"] {
        folder.says(words, 2, "conflicting targets");
    }
}

#[test]
fn verify_takes_its_passes_from_the_llc_that_it_is_given() {
    let folder = Folder::with(&[("k.ll", &kernel(""))]);
    for flags in ["--llc llc-19 --", "-- -O0", "-- -enable-new-pm", "-- -vgpr-regalloc=basic -filetype=asm"] {
        folder.says(&format!("verify k.ll {flags} -mcpu=gfx1100"), 0, "1 of 1 kernel compared");
    }
}
