//! `asm` and `disasm` on bad input.

use tempfile::TempDir;

use crate::common::{file, stderr, stdout, wavecheck};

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
        ("gfx942", "s_load_dwordx16 s[2:17], s[0:1], 0", "must start at a multiple of 4"),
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
fn a_scalar_load_past_the_end_of_the_registers_is_no_instruction() {
    let folder = TempDir::new().unwrap();
    for target in ["gfx900", "gfx906", "gfx908", "gfx90a", "gfx942", "gfx950"] {
        for (first, is_legal) in [(84, true), (88, false), (108, true), (120, false), (126, false)] {
            let words = [0xc012_0000_u32 | first << 6, 0, 0xbf81_0000];
            let code = file(&folder, "k.bin", words.map(u32::to_le_bytes).concat());
            let text = stdout(&wavecheck("disasm --target").arg(target).arg(code).assert());
            assert_eq!(text.contains("s_load_dwordx16"), is_legal, "{target}: {text}");
        }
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
