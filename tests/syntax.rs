//! `asm` and `disasm`, beside LLVM and on bad input.

mod common;

use std::path::Path;

use common::{file, script, stderr, stdout, wavecheck};
use tempfile::TempDir;
use wavecheck_amd::target::Target;
use wavecheck_impl::asm::assemble;
use wavecheck_interop::tool::Tool;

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

#[test]
fn an_illegal_operand_is_refused_by_its_rule() {
    let cases = [
        ("gfx1100", "s_mov_b64 s[1:2], 0", "must start at a multiple of 2"),
        ("gfx90a", "v_add_f64 v[1:2], v[2:3], v[4:5]", "must start at a multiple of 2"),
        ("gfx900", "v_add_f32 v0, s1, s2", "the constant bus takes 1"),
        ("gfx1100", "v_fma_f32 v0, s1, s2, s3", "the constant bus takes 2"),
        ("gfx1100", "v_fma_f32 v0, 100, 200, v1", "room for one literal"),
        ("gfx900", "v_fma_f32 v0, 100, v1, v2", "cannot be a literal"),
        ("gfx900", "global_load_dword v0, v[2:3], off offset:4096", "from -4096 to 4095"),
        ("gfx900", "s_mov_b32 s102, 0", "from 0 to 101"),
        ("gfx1100", "global_load_b64 v0, v[2:3], off", "takes 2 registers"),
        ("gfx1100", "v_dual_mov_b32 v0, v1 :: v_dual_mov_b32 v2, v2", "one must be even"),
        ("gfx1100", "v_dual_mov_b32 v0, v1 :: v_dual_mov_b32 v1, v5", "different banks"),
        ("gfx1201", "v_dual_mov_b32 v0, v1 :: v_dual_add_f32 v1, v5, v2", "different banks"),
        ("gfx1030", "image_load v0, v1, s[0:7] dmask:0x3 dim:1D", "takes 2 registers"),
        ("gfx1100", "v_mov_b32 v0, 0x100000000", "does not fit a literal"),
        ("gfx1100", "v_mfma_f32_4x4x1f32 v0, v0, v0, 0", "gfx1100 has no such instruction"),
        ("gfx1100", "s_branch nowhere", "no such label"),
    ];
    let folder = TempDir::new().unwrap();
    for (target, line, rule) in cases {
        let (input, output) =
            (file(&folder, "bad.s", format!("s_nop 0\n{line}\n")), folder.path().join("code"));
        let said =
            stderr(&wavecheck("asm --target").args([target, "-o"]).args([&output, &input]).assert().code(2));
        assert!(said.contains(rule) && said.contains("bad.s:2:") && !output.exists(), "{said}");
    }
}

#[test]
fn any_bytes_disassemble_to_text_that_gives_them_back() {
    let (folder, bytes) =
        (TempDir::new().unwrap(), [0xbe80_0081_u32, 0xffff_ffff, 0x7e00_0301].map(u32::to_le_bytes).concat());
    let bytes = [&bytes[..], &[7]].concat();
    let text =
        stdout(&wavecheck("disasm --target gfx1100").arg(file(&folder, "k.bin", &bytes)).assert().code(3));
    assert_eq!(text, "\ts_mov_b32 s0, 1\n\t.long 0xffffffff\n\tv_mov_b32_e32 v0, v1\n\t.byte 0x07\n");
    wavecheck("asm - -o - --target gfx1100").write_stdin(text).assert().success().stdout(bytes);
}
