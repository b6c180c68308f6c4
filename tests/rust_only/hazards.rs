//! `wavecheck hazards` on AMD code: each rule fires without its wait, and not with it.

use crate::common::{json, stderr, stdout, wavecheck};

fn run(target: &str, code: &str, flags: &str) -> assert_cmd::assert::Assert {
    run_exactly(target, &(code.replace("; ", "\n") + "\ns_endpgm\n"), flags)
}

/// `hazards` would give the text to llvm-mc, so `asm` assembles it first.
fn run_exactly(target: &str, text: &str, flags: &str) -> assert_cmd::assert::Assert {
    let code = wavecheck(&format!("asm - -o - --target {target}")).write_stdin(text).assert().success();
    wavecheck(&format!("hazards - --raw --target {target} {flags}"))
        .write_stdin(code.get_output().stdout.clone())
        .assert()
}

/// `code` has `WAIT` where `enough` mends it, and `too_little` does not.
fn needs(target: &str, code: &str, too_little: &str, enough: &str) {
    let report = stderr(&run(target, &code.replace("WAIT", too_little), "").code(1));
    assert!(!enough.contains("cnt") || report.contains(&format!("`{enough}`")), "{report}");
    run(target, &code.replace("WAIT", enough), "").success();
}

#[test]
fn loads_end_in_order_and_scalar_loads_in_any() {
    let loads = "global_load_b32 v0, v[4:5], off; global_load_b32 v1, v[4:5], off; WAIT";
    needs("gfx1100", &format!("{loads}; v_mov_b32 v2, v0"), "", "s_waitcnt vmcnt(1)");
    needs("gfx1100", &format!("{loads}; v_mov_b32 v1, 0"), "s_waitcnt vmcnt(1)", "s_waitcnt vmcnt(0)");
    needs("gfx1201", &format!("{loads}; v_mov_b32 v2, v0"), "s_wait_dscnt 0", "s_wait_loadcnt 0x1");
    let scalar = "s_load_dword s0, s[4:5], 0; s_load_dword s1, s[4:5], 4; WAIT; s_mov_b32 s2, s0";
    needs("gfx900", scalar, "s_waitcnt lgkmcnt(1)", "s_waitcnt lgkmcnt(0)");
}

#[test]
fn stores_take_a_place_among_the_loads_only_before_rdna() {
    let code =
        "global_load_dword v0, v[4:5], off; global_store_dword v[4:5], v1, off; WAIT; v_mov_b32 v2, v0";
    needs("gfx942", code, "s_waitcnt vmcnt(2)", "s_waitcnt vmcnt(1)");
    needs("gfx1030", code, "s_waitcnt vmcnt(1)", "s_waitcnt vmcnt(0)");
}

#[test]
fn a_count_in_a_register_is_undecided() {
    let code = "global_load_dword v0, v[4:5], off; s_waitcnt_vmcnt COUNT, 0; v_mov_b32 v2, v0";
    run("gfx1030", &code.replace("COUNT", "null"), "").success();
    let report = stderr(&run("gfx1030", &code.replace("COUNT", "s0"), "").code(3));
    assert!(report.contains("count from a register"), "{report}");
}

#[test]
fn an_indexed_operand_is_undecided_while_a_register_above_it_is_in_flight() {
    let load = "global_load_dword v3, v[0:1], off";
    for (target, code, status) in [
        ("gfx1030", "v_movrels_b32 v6, v0", 3),
        ("gfx1030", "v_movreld_b32 v0, v6", 3),
        ("gfx1030", "v_movrels_b32 v0, v6", 0),
        ("gfx1030", "v_movrels_b32 v6, v0; v_mov_b32 v6, v3", 1),
        ("gfx1030", "s_waitcnt vmcnt(0); v_movrels_b32 v6, v0", 0),
        ("gfx1030", "s_load_dword s4, s[0:1], 0; s_movrels_b32 s8, s2", 3),
        ("gfx900", "s_set_gpr_idx_on s0, gpr_idx(SRC0); s_cbranch_scc0 next; next:; v_mov_b32 v6, v0", 3),
        ("gfx900", "s_set_gpr_idx_on s0, gpr_idx(SRC0); s_set_gpr_idx_off; v_mov_b32 v6, v0", 0),
    ] {
        run(target, &format!("{load}; {code}"), "").code(status);
    }
}

#[test]
fn every_path_is_followed() {
    let skipped =
        "ds_read_b32 v0, v1; s_cbranch_scc1 join; s_waitcnt lgkmcnt(0); join:; WAIT; v_mov_b32 v2, v0";
    needs("gfx900", skipped, "", "s_waitcnt lgkmcnt(0)");
    let around = "again:; WAIT; v_mov_b32 v2, v0; ds_read_b32 v0, v1; s_cbranch_scc1 again";
    needs("gfx900", around, "", "s_waitcnt lgkmcnt(0)");
}

#[test]
fn wait_states_are_counted() {
    needs("gfx900", "v_mov_b32 v0, 1; WAIT; v_mov_b32_dpp v1, v0 row_shr:1", "s_nop 0", "s_nop 1");
    let matrix = "v_mfma_f32_16x16x16_f16 v[0:3], v[4:5], v[6:7], 0; WAIT; v_mov_b32 v8, v3";
    needs("gfx942", matrix, "s_nop 5", "s_nop 6");
    run("gfx1030", "v_mov_b32 v0, 1; v_mov_b32_dpp v1, v0 row_shr:1", "").success();
}

#[test]
fn a_function_that_leaves_waits_to_its_caller_is_undecided() {
    let (entry, back) = ("s_waitcnt vmcnt(0) lgkmcnt(0)", "s_setpc_b64 s[30:31]");
    run("gfx900", &format!("{entry}; v_mov_b32 v0, v1; {back}"), "").success();
    run("gfx900", &format!("v_mov_b32 v0, v1; {back}"), "").code(3);
    run_exactly("gfx900", "s_setpc_b64 s[4:5]", "").code(3);
    run("gfx900", &format!("{entry}; ds_read_b32 v0, v1; {back}"), "").code(3);
}

#[test]
fn words_that_do_not_decode_matter_only_where_a_path_leads() {
    run("gfx942", "s_endpgm; s_nop 0; .long 0", "").success();
    run("gfx942", "s_nop 0; .long 0", "").code(3);
    run("gfx942", "s_cbranch_scc1 past; s_endpgm; past:; s_nop 0; .long 0", "").code(3);
}

#[test]
fn repeats_of_one_cause_are_reported_once() {
    let results = json(&run("gfx900", &"ds_read_b32 v0, v1; v_mov_b32 v2, v0; ".repeat(3), "--json").code(1));
    let reports = results["files"][0]["reports"].as_array().unwrap();
    assert_eq!(reports.len(), 1);
    assert!(reports[0].to_string().contains("and 2 more"));
}

#[test]
fn a_pass_says_what_was_not_checked_on_that_gpu() {
    for (target, own, other) in [("gfx942", "XNACK", "s_wait_alu"), ("gfx1201", "s_wait_alu", "XNACK")] {
        let listed = json(&run(target, "", "--json").success())["not_checked"].to_string();
        for said in [stdout(&run(target, "", "").success()), listed] {
            assert!(
                said.contains("the order of memory") && said.contains(own) && !said.contains(other),
                "{said}"
            );
        }
    }
    let intel = wavecheck("hazards - --target dg2").write_stdin("mov (8) r1:d r2:d").assert().success();
    assert!(stdout(&intel).contains("no channel is on"));
}
