//! `wavecheck hazards` on AMD code that compilers built.

use crate::common::{self, file, json, script, stderr, stdout, wavecheck};

#[test]
fn real_code_raises_no_alarm_until_a_wait_is_weakened() {
    script("bench-hazards", &["--mcpu=gfx1100", "piglit-execute"]);
    script("weaken-waits", &["--mcpu=gfx1100", "--count=60"]);
}

#[test]
fn assembly_text_is_reported_at_its_own_lines() {
    let places = |text: &str| {
        let results =
            json(&wavecheck("hazards --target gfx1100 --json -").write_stdin(text).assert().code(1));
        let places = results["files"][0]["reports"][0]["places"].as_array().unwrap().iter();
        Vec::from_iter(places.map(|it| ["line", "column"].map(|key| it[key].as_u64().unwrap())))
    };
    assert_eq!(places(&common::text("corpus/hazards/early-sum.s")), [[5, 1], [3, 1]]);
    let generated = "\
        .file 1 \"k.cl\"\n\
        .macro fetch_into to\n\
        ds_load_b32 \\to, v1\n\
        .endm\n\
        .loc 1 70\n\
        .rept 3\n\
        s_nop 0\n\
        .endr\n\
        fetch_into v0\n\
        done: v_mov_b32 v2, v0 ; v2 = v0\n\
        s_endpgm\n";
    assert_eq!(places(generated), [[10, 7], [3, 1]]);
}

#[test]
fn llc_waits_where_a_rule_asks_but_for_the_known_differences() {
    script("compare-waits", &["--count=400", "gfx942", "gfx1201"]);
}

/// A kernel of two waves for gfx950, and perhaps more functions.
fn kernel(code: &str) -> String {
    let template = common::text("corpus/waits/counter-full-right.s");
    let (head, tail) = (template.split_once("\nk:").unwrap().0, template.split_once(".Lend:").unwrap().1);
    format!(
        "{head}\nk:\n{}\n.Lend:{}",
        code.replace("; ", "\n"),
        tail.replace("size: 256,\n", "size: 128,\n")
    )
}

fn hazards(text: &str, flags: &str) -> assert_cmd::assert::Assert {
    wavecheck(&format!("hazards - {flags}")).write_stdin(text).assert()
}

/// Loads into one buffer of LDS while it reads the other, which the other wave has filled.
const DOUBLE_BUFFERED: &str = "v_lshlrev_b32 v1, 2, v0; v_readfirstlane_b32 s4, v0; s_lshl_b32 s4, s4, 2; s_mov_b32 s5, 0; \
    v_xor_b32 v2, 256, v1; again:; WAIT; s_barrier; s_add_u32 m0, s4, s5; s_nop 0; \
    buffer_load_dword v1, s[0:3], 0 offen lds; s_xor_b32 s5, s5, STRIDE; v_add_u32 v3, s5, v2; ds_read_b32 v4, v3; \
    s_waitcnt lgkmcnt(0); s_sub_u32 s6, s6, 1; s_cbranch_scc0 again; s_endpgm";

#[test]
fn buffers_of_lds_are_told_apart_by_their_addresses() {
    let code = |wait, stride| {
        kernel(
            &DOUBLE_BUFFERED
                .replace("v_readfirstlane", "s_nop 0; v_readfirstlane")
                .replace("WAIT", wait)
                .replace("STRIDE", stride),
        )
    };
    hazards(&code("s_waitcnt vmcnt(0)", "0x2000"), "").success();
    assert!(
        stderr(&hazards(&code("", "0x2000"), "").code(1)).contains("`s_waitcnt vmcnt(0)` before the barrier")
    );
    hazards(&code("s_waitcnt vmcnt(0)", "256"), "").code(1);
    hazards(&code("s_waitcnt vmcnt(0)", "s7"), "").code(3);
    // A wait after the barrier comes too late for the other wave.
    hazards(&code("", "0x2000").replace("s_barrier", "s_barrier\ns_waitcnt vmcnt(0)"), "").code(1);
}

#[test]
fn a_branch_on_the_waves_id_goes_one_way_for_each_wave() {
    let id = "v_lshrrev_b32 v1, SHIFT, v0; s_nop 0; v_readfirstlane_b32 s4, v1";
    let waits =
        |wave| format!("s_cmp_eq_u32 s4, {wave}; s_cbranch_scc0 not{wave}; s_waitcnt lgkmcnt(0); not{wave}:");
    let code = |shift, waves: &[u32]| {
        let waits = Vec::from_iter(waves.iter().copied().map(waits)).join("; ");
        kernel(&format!(
            "{}; s_load_dword s5, s[0:1], 0; {waits}; v_mov_b32 v2, s5; s_endpgm",
            id.replace("SHIFT", shift)
        ))
    };
    hazards(&code("6", &[0, 1]), "").success();
    hazards(&code("6", &[0]), "").code(1);
    // In a workgroup that is 96 wide, the second wave of the second row starts at 32.
    hazards(&code("5", &[0, 2]), "").code(1);
}

#[test]
fn what_one_wave_has_in_flight_at_a_barrier_concerns_the_others() {
    let code = "v_lshrrev_b32 v1, 6, v0; v_mov_b32 v2, 0; v_readfirstlane_b32 s4, v1; s_cmp_eq_u32 s4, 0; \
        s_cbranch_scc0 meet; ds_write_b32 v2, v0; WAIT; meet:; s_barrier; s_cmp_eq_u32 s4, 0; s_cbranch_scc1 end; \
        ds_read_b32 v3, v2; end:; s_endpgm";
    // The two ways to the barrier may be explored in either order.
    let turned = code.replace("s_cbranch_scc0 meet", "s_cbranch_scc1 write; s_branch meet; write:");
    for code in [code, &turned] {
        hazards(&kernel(&code.replace("WAIT", "")), "").code(1);
        hazards(&kernel(&code.replace("WAIT", "s_waitcnt lgkmcnt(0)")), "").success();
    }
}

#[test]
fn waves_that_have_parted_meet_at_a_barrier_however_their_id_is_found() {
    let store = "s_cmp_eq_u32 s4, 0; s_cbranch_scc0 meet; ds_write_b32 v2, v0; WAIT";
    let read = |branch| format!("s_cmp_eq_u32 s4, 0; {branch} end; ds_read_b32 v3, v2; end:; s_endpgm");
    let known = "v_mov_b32 v2, 0; v_readfirstlane_b32 s4, v0; s_lshr_b32 s4, s4, 6";
    let unknown = format!("{known}; s_xor_b32 s4, s4, s9");
    for (code, status) in [
        (format!("{known}; {store}; meet:; s_barrier; {}", read("s_cbranch_scc1")), 1),
        (format!("{unknown}; {store}; meet:; s_barrier; {}", read("s_cbranch_scc1")), 1),
        (format!("{known}; {store}; s_barrier; s_endpgm; meet:; s_barrier; {}", read("s_cbranch_scc1")), 1),
        // Only the wave that stores reads.
        (format!("{known}; {store}; meet:; s_barrier; {}", read("s_cbranch_scc0")), 0),
        // All waves go the same way.
        (format!("v_mov_b32 v2, 0; {store}; meet:; s_barrier; {}", read("s_cbranch_scc1")), 0),
    ] {
        hazards(&kernel(&code.replace("WAIT", "")), "").code(status);
        hazards(&kernel(&code.replace("WAIT", "s_waitcnt lgkmcnt(0)")), "").success();
    }
}

#[test]
fn a_buffer_is_chosen_by_the_low_bit_of_a_counter() {
    let chosen = "s_add_u32 s7, s7, 1; s_and_b32 s5, s7, 1; s_lshl_b32 s5, s5, 13";
    for count in ["", "s_movk_i32 s6, 100; "] {
        let code =
            format!("{count}s_mov_b32 s7, 0; {DOUBLE_BUFFERED}").replace("s_xor_b32 s5, s5, STRIDE", chosen);
        hazards(&kernel(&code.replace("WAIT", "s_waitcnt vmcnt(0)")), "").success();
        hazards(&kernel(&code.replace("WAIT", "")), "").code(1);
    }
}

#[test]
fn a_flat_store_may_be_in_flight_to_lds() {
    let code = "flat_store_dword v[2:3], v0; WAIT; s_barrier; ds_read_b32 v3, v1; s_endpgm";
    hazards(&kernel(&code.replace("WAIT", "")), "").code(3);
    hazards(&kernel(&code.replace("WAIT", "s_waitcnt lgkmcnt(0)")), "").success();
}

#[test]
fn fix_splits_no_address_and_leaves_no_wait_in_a_clause() {
    let address =
        "s_getpc_b64 s[20:21]\ns_add_u32 s8, s20, t@rel32@lo+4\ns_addc_u32 s9, s21, t@rel32@hi+12\n";
    let text = format!("s_load_dword s8, s[4:5], 0\n{address}s_endpgm\n.data\nt: .long 1\n");
    let fixed = stdout(&hazards(&text, "--target gfx942 --fix").success());
    assert!(fixed.contains(&format!("// wavecheck: lgkmcnt\n{address}")), "{fixed}");
    let text = "global_load_b32 v1, v[4:5], off\ns_clause 1\nglobal_load_b32 v2, v[4:5], off\n\
                global_load_b32 v3, v1, s[0:1]\ns_endpgm\n";
    assert!(stdout(&hazards(text, "--target gfx1100 --fix").success()).contains("\n// s_clause 1\n"));
}

#[test]
fn exec_is_not_empty_at_the_start_of_a_kernel() {
    let code = "s_load_dword s5, s[0:1], 0; s_and_b64 s[2:3], MASK, exec; s_cbranch_scc0 use; s_waitcnt lgkmcnt(0); \
        use:; v_mov_b32 v2, s5; s_endpgm";
    hazards(&kernel(&code.replace("MASK", "-1")), "").success();
    hazards(&kernel(&code.replace("MASK", "-2")), "").code(1);
}

#[test]
fn dead_code_in_a_kernel_leads_nowhere() {
    let code = "JUMP use; ds_read_b32 v1, v0; use:; v_mov_b32 v2, v1; s_endpgm";
    hazards(&kernel(&code.replace("JUMP", "s_branch")), "").success();
    hazards(&kernel(&code.replace("JUMP", "s_cbranch_scc0")), "").code(1);
}

#[test]
fn code_with_no_symbol_is_not_held_to_the_descriptor_of_the_kernel_before_it() {
    let code = |end| {
        let text = kernel(&format!("{end}; s_cbranch_scc0 on; on:; s_mov_b32 s90, 0; s_endpgm"));
        let count = text.lines().find(|it| it.contains(".amdhsa_next_free_sgpr")).unwrap();
        text.replace(count, ".amdhsa_next_free_sgpr 8")
    };
    hazards(&code("s_endpgm"), "").success();
    assert!(stderr(&hazards(&code("s_nop 0"), "").code(1)).contains("register-count"));
}

#[test]
fn a_call_is_followed_into_a_function_that_does_not_wait() {
    let code = "ds_read_b32 v1, v0; WAIT; s_getpc_b64 s[4:5]; s_add_u32 s4, s4, f@rel32@lo+4; s_addc_u32 s5, s5, f@rel32@hi+12; \
                s_swappc_b64 s[30:31], s[4:5]; s_endpgm; .type f,@function; f:; v_mov_b32 v2, v1; s_setpc_b64 s[30:31]";
    hazards(&kernel(&code.replace("WAIT", "")), "").code(1);
    hazards(&kernel(&code.replace("WAIT", "s_waitcnt lgkmcnt(0)")), "").success();
}

#[test]
fn fix_adds_the_smallest_waits_and_keeps_the_rest() {
    let text = "\tglobal_load_dword v8, v[10:11], off\n\tglobal_load_dword v9, v[10:11], off ; second\n\
                \tv_mfma_f32_16x16x16_f16 v[0:3], v[4:5], v[6:7], 0\n\
                next: v_add_u32 v12, v8, v0\n\tv_mov_b32 v13, v1\n\ts_endpgm\n";
    let fixed = stdout(&hazards(text, "--target gfx942 --fix").success());
    let waits = "next: s_waitcnt vmcnt(1) // wavecheck: vmcnt\ns_nop 5 // wavecheck: matrix-result\n";
    assert_eq!(fixed, text.replace("next: ", waits));
    assert_eq!(stdout(&hazards(&fixed, "--target gfx942 --fix").success()), fixed);
}

#[test]
fn fix_refuses_to_move_the_target_of_a_jump_by_number() {
    let text = "s_cbranch_scc1 3\nds_read_b32 v0, v1\nv_mov_b32 v2, v0\ns_endpgm\n";
    assert!(stderr(&hazards(text, "--target gfx942 --fix").code(2)).contains("-:1: this jump"));
    hazards(&text.replace(" 3", " end").replace("s_endpgm", "end: s_endpgm"), "--target gfx942 --fix")
        .success();
}

#[test]
fn a_folder_is_summed_up_by_rule() {
    let folder = tempfile::tempdir().unwrap();
    for name in ["counter-full-right.s", "counter-full-wrong.s", "computed-jump.s", "expected"] {
        file(&folder, name, common::text(format!("corpus/waits/{name}")));
    }
    let said = stdout(&wavecheck("hazards --summary").arg(folder.path()).assert().code(1));
    let lines = Vec::from_iter(said.lines().map(|line| Vec::from_iter(line.split_whitespace()).join(" ")));
    assert_eq!(
        lines[1..4],
        ["lgkmcnt 1 1 0", "vmcnt 1 1 0", "3 files: 1 clean, 2 with faults, 0 undecided, 0 not read"]
    );
    assert!(lines[4].starts_with("passed over: 1 file"));
}
