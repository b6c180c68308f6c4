//! The stage `execution`, on faults that are planted in llc's final code, and on whole code bases.

use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use tempfile::TempDir;

use crate::common::{self, file, json, stderr, stdout, wavecheck};

const COUNT: &str = "define void @count(ptr addrspace(1) %out, i32 %n) {
entry:
  %limit = and i32 %n, 7
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %slot = getelementptr i32, ptr addrspace(1) %out, i32 %i
  %value = xor i32 %i, 12345
  store volatile i32 %value, ptr addrspace(1) %slot
  %next = add i32 %i, 1
  %more = icmp ult i32 %next, %limit
  br i1 %more, label %loop, label %done
done:
  ret void
}";

/// An llc whose objects for gfx900 have been through this script of `sed`.
fn editing_llc(folder: &TempDir, edit: &str) -> PathBuf {
    let script = format!(
        "#!/bin/bash\n[[ $* == *=obj* ]] || exec llc-22 \"$@\"\n\
         llc-22 \"${{@/=obj/=asm}}\" | sed -E '{edit}' | llvm-mc-22 -triple=amdgcn-amd-amdhsa -mcpu=gfx900 -filetype=obj\n"
    );
    let path = file(folder, "llc", script);
    std::fs::set_permissions(&path, std::fs::Permissions::from_mode(0o755)).unwrap();
    path
}

#[test]
fn each_kind_of_planted_fault_is_found() {
    for (edit, code) in [
        ("", None),
        ("s/0x3039/0x3038/", Some("wrong-value")),
        ("s/(global_store_dword.*)/\\1\\n\\1 offset:64/", Some("stray-store")),
        ("s/s_cbranch_execnz/s_branch/", Some("hang")),
    ] {
        let folder = TempDir::new().unwrap();
        let run = wavecheck("check --stage execution --target gfx900 --json --llc")
            .args([editing_llc(&folder, edit), file(&folder, "count.ll", COUNT)])
            .assert()
            .code(i32::from(code.is_some()));
        assert_eq!(json(&run)["functions"][0]["report"]["code"].as_str(), code);
    }
}

#[test]
fn a_reduced_fault_is_a_lit_test_that_still_fails() {
    let folder = TempDir::new().unwrap();
    let output = folder.path().join("reduced.ll");
    let command = "reduce corpus/miscompiles/clamp-drops-abs.ll --target gfx1100 --seconds 5 -o";
    wavecheck(command).arg(&output).assert().success();
    let test = common::text(&output);
    assert!(test.starts_with("; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1100 < %s\n"), "{test}");
    for words in ["the IR gives", "; input: ", "; pass: si-fold-operands"] {
        assert!(test.contains(words), "{test}");
    }
    assert!(!test.contains("null") && !test.contains(" poison"), "{test}");
    let run = wavecheck("check --lit").arg(folder.path()).assert().code(1);
    assert!(stdout(&run).contains("1 run of llc: 0 clean, 1 with faults"));
}

#[test]
fn a_build_gives_its_sources_and_their_flags() {
    let folder = TempDir::new().unwrap();
    let source = "kernel void k(global long *out, int a, int b) { *out = b ? (long)a DIVIDED b : 0; }";
    for (operator, status) in [("*", 0), ("/", 1)] {
        file(&folder, "k.cl", source.replace("DIVIDED", operator));
        let entry = |name: &str, command: &str| serde_json::json!({ "directory": folder.path(), "file": name, "command": command });
        let clang = "clang-22 -target amdgcn-amd-amdhsa -mcpu=gfx1100 -nogpulib -O2 -c k.cl -o k.o";
        let entries = serde_json::json!([entry("k.cl", clang), entry("host.c", "cc -c host.c")]);
        file(&folder, "compile_commands.json", entries.to_string());
        let run = wavecheck("check -p").arg(folder.path()).assert().code(status);
        assert!(stdout(&run).contains("left out: 1 file"), "{}", stderr(&run));
        assert!(!folder.path().join("k.o").exists());
    }
}

#[test]
fn each_finding_of_llc_is_found_from_its_ir() {
    let folder = TempDir::new().unwrap();
    let (ir, mut count) = (folder.path().join("k.ll"), 0);
    for text in common::files("corpus/findings", "wave").into_iter().map(common::text) {
        let replay = text.lines().next().unwrap().strip_prefix("# replay: wavecheck verify ").unwrap();
        let Some((machine, llc)) = replay.split_once(" --backend llc") else { continue };
        wavecheck(&format!("compile {machine} --emit llvm -o")).arg(&ir).assert().success();
        wavecheck("check").arg(&ir).args(llc.split_whitespace()).assert().code(1);
        count += 1;
    }
    assert!(count >= 8);
}
