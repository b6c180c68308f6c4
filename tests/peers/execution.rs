//! The stage `execution`, on faults that are planted in llc's final code, and on whole code bases.

use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use tempfile::TempDir;

use crate::common::{self, file, json, stderr, stdout, wavecheck};

pub(crate) const COUNT: &str = "define void @count(ptr addrspace(1) %out, i32 %n) {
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

pub(crate) const EXCHANGE: &str = r#"@lds = addrspace(3) global [1024 x i32] poison
define amdgpu_kernel void @exchange(ptr addrspace(1) %out) "amdgpu-flat-work-group-size"="128,128" {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %own = getelementptr i32, ptr addrspace(3) @lds, i32 %id
  store i32 %id, ptr addrspace(3) %own
  fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire
  %partner = xor i32 %id, 64
  %other = getelementptr i32, ptr addrspace(3) @lds, i32 %partner
  %x = load i32, ptr addrspace(3) %other
  %slot = getelementptr i32, ptr addrspace(1) %out, i32 %id
  store i32 %x, ptr addrspace(1) %slot
  ret void
}"#;

const FAST: &str = "define float @scale(float %x) {
  %r = fmul fast float %x, 0x3FD3333340000000
  ret float %r
}";

/// An llc whose objects for gfx900 have been through this script of `sed`.
pub(crate) fn editing_llc(folder: &TempDir, edit: &str) -> PathBuf {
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
    for (ir, edit, code) in [
        (COUNT, "", None),
        (COUNT, "s/0x3039/0x3038/", Some("wrong-value")),
        (COUNT, "s/(global_store_dword.*)/\\1\\n\\1 offset:64/", Some("stray-store")),
        (COUNT, "s/s_cbranch_execnz/s_branch/", Some("hang")),
        (COUNT, "/s_or_b64 exec/d", Some("wrong-value")),
        (COUNT, "s/s_setpc/s_add_i32 s32, s32, 64\\n&/", Some("wrong-value")),
        (EXCHANGE, "", None),
        (EXCHANGE, "/s_barrier/d", Some("missing-barrier")),
        (FAST, "", None),
        (FAST, "s/0x3e99999a/0x3e9a9999/", Some("wrong-value")),
    ] {
        let folder = TempDir::new().unwrap();
        let run = wavecheck("check --stage execution --target gfx900 --json --llc")
            .args([editing_llc(&folder, edit), file(&folder, "k.ll", ir)])
            .assert()
            .code(i32::from(code.is_some()));
        assert_eq!(json(&run)["functions"][0]["report"]["code"].as_str(), code, "{edit}");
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

#[test]
fn what_was_not_compared_is_named() {
    let folder = TempDir::new().unwrap();
    let guarded = "define void @g(i1 %c) {\n br i1 %c, label %a, label %b\na:\n call void @other()\n br label %b\nb:\n ret void\n}\ndeclare void @other()";
    for (ir, status, words) in [
        (guarded, 0, "tested in part: g: a call of a function that another module defines"),
        ("define i32 @f() { ret i32 poison }", 3, "not tested: f: the IR allows any value for each output"),
        ("this is no IR", 2, ""),
    ] {
        let run = wavecheck("check --stage execution --target gfx900")
            .arg(file(&folder, "k.ll", ir))
            .assert()
            .code(status);
        assert!(stdout(&run).contains(words), "{}", stdout(&run));
    }
}
