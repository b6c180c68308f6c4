//! `asm` and `disasm`, beside LLVM.

use std::path::Path;

use tempfile::TempDir;
use wavecheck_amd::target::Target;
use wavecheck_impl::asm::assemble;
use wavecheck_interop::tool::Tool;

use crate::common::{self, file, script, stderr, stdout, wavecheck};

#[test]
fn random_words_are_printed_and_encoded_as_llvm_does() {
    let comparer = Path::new(env!("CARGO_BIN_EXE_wavecheck")).with_file_name("examples/compare_syntax");
    script("check-syntax", &["--words", "20000", "--comparer", comparer.to_str().unwrap()]);
}

#[test]
fn a_real_library_is_printed_and_encoded_as_llvm_does() {
    let table = script("bench-syntax", &["--mcpu=gfx906", "--mcpu=gfx1030", "rocrand"]);
    assert_eq!(table.matches("| rocrand |").count(), 2);
}

#[test]
fn a_library_gives_the_code_of_the_target_that_is_asked_for() {
    let folder = TempDir::new().unwrap();
    let entries = ["gfx900", "gfx1201"]
        .map(|target| common::build_opencl(target, "kernel void k(global int *p) { *p = 7; }", &[]));
    let (mut bundle, mut offset) = ([&b"__CLANG_OFFLOAD_BUNDLE__"[..], &2_u64.to_le_bytes()].concat(), 4096);
    for entry in &entries {
        bundle.extend([offset, entry.len() as u64, 0].map(u64::to_le_bytes).concat());
        offset += entry.len().next_multiple_of(8) as u64;
    }
    for entry in &entries {
        bundle.resize(bundle.len().next_multiple_of(8).max(4096), 0);
        bundle.extend(entry);
    }
    for (other, cause) in [(&bundle[..100], "cut short"), (b"CCOB\x02\0\x01\0", "compressed")] {
        let path = file(&folder, "two", [&bundle, other].concat());
        let report = stderr(&wavecheck("hazards").arg(path).assert().failure());
        assert!(report.contains(cause), "{report}");
    }
    let path = file(&folder, "bundle", bundle);
    let both = stdout(&wavecheck("disasm").arg(&path).assert().success());
    assert!(
        both.contains("global_store_dword") && both.contains("global_store_b32") && both.contains("\nk:\n")
    );
    assert!(
        !stdout(&wavecheck("disasm --target gfx900").arg(&path).assert().success())
            .contains("global_store_b32")
    );
    assert!(
        stderr(&wavecheck("disasm --target gfx942").arg(&path).assert().code(2))
            .contains("no code for that target")
    );
}

#[test]
fn labels_symbols_and_comments_give_llvms_bytes() {
    let text = "\
        .set base, 2 * 4\n\
        step = 1 << 2 | 1\n\
        top: s_sub_u32 s[base], s[base], step  ; down\n\
        \ts_cbranch_scc1 end // out\n\
        v_add_f32 v[base+1], -|v1|, /* half */ 0.5 clamp\n\
        v_mul_f32 v0, 1.5, v1\n\
        s_branch top\n\
        .p2align 6\n\
        end:\n\
        s_waitcnt vmcnt(0) & lgkmcnt(1)\n\
        .long 0xbf800000, -1\n";
    for target in Target::of_each_family() {
        let mc = Tool::llvm("llvm-mc").args(["-triple=amdgcn-amd-amdhsa", "-filetype=obj", "-o", "-"]);
        let object = mc.arg(format!("-mcpu={target}")).run(text).unwrap().stdout;
        let theirs = Tool::llvm("llvm-objcopy")
            .args(["-O", "binary", "-j", ".text", "-", "-"])
            .run(object)
            .unwrap()
            .stdout;
        for text in [text, &text.replace('\n', "\r\n")] {
            assert_eq!(assemble(target, target.default_wave_size(), text).as_ref(), Ok(&theirs), "{target}");
        }
    }
}
