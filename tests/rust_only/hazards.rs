//! `wavecheck hazards` on AMD code: each rule fires without its wait, and not with it.

use crate::common::{file, json, stderr, stdout, wavecheck};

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
        ("gfx1030", "s_and_b32 m0, s0, 1; v_movreld_b32 v1, v6", 0),
        ("gfx1030", "s_and_b32 m0, s0, 1; v_movreld_b32 v2, v6", 3),
        ("gfx1030", "s_and_b32 m0, s0, 1; s_add_u32 m0, m0, s1; v_movreld_b32 v1, v6", 3),
        ("gfx900", "s_mov_b32 s0, 2; s_set_gpr_idx_on s0, gpr_idx(DST); v_mov_b32 v0, v6", 0),
        ("gfx900", "s_mov_b32 s0, 3; s_set_gpr_idx_on s0, gpr_idx(DST); v_mov_b32 v0, v6", 3),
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
    let listed = json(&run("gfx942", "", "--json").success())["not_checked"].to_string();
    for said in [stdout(&run("gfx942", "", "").success()), listed] {
        assert!(
            said.contains("fences and barriers")
                && said.contains("different code")
                && !said.contains("channel"),
            "{said}"
        );
    }
    let intel = wavecheck("hazards - --target dg2").write_stdin("mov (8) r1:d r2:d").assert().success();
    assert!(stdout(&intel).contains("no channel is on"));
}

#[test]
fn a_full_counter_retires_its_oldest_entry() {
    for (target, younger, status) in
        [("gfx900", 14, 1), ("gfx900", 15, 0), ("gfx1030", 62, 1), ("gfx1030", 63, 0)]
    {
        run(
            target,
            &format!("ds_read_b32 v0, v1; {}v_mov_b32 v2, v0", "ds_write_b32 v1, v1; ".repeat(younger)),
            "",
        )
        .code(status);
    }
}

#[test]
fn an_mfma_in_between_waits_for_its_pipe() {
    let [first, xdl] =
        ["v[0:3]", "v[8:11]"].map(|to| format!("v_mfma_f32_16x16x16_f16 {to}, v[4:5], v[6:7], 0"));
    needs("gfx942", &format!("{first}; {xdl}; WAIT; v_mov_b32 v12, v3"), "s_nop 1", "s_nop 2");
    let sgemm = "v_mfma_f32_16x16x4_f32 v[8:11], v4, v6, 0";
    needs("gfx942", &format!("{first}; {sgemm}; WAIT; v_mov_b32 v12, v3"), "s_nop 4", "s_nop 5");
}

#[test]
fn an_sgpr_that_is_written_again_is_no_longer_a_vector_result() {
    for (between, status) in [("s_and_b32 s0, s0, 7", 0), ("s_and_b32 s1, s0, 7", 1)] {
        let code = format!("v_readlane_b32 s0, v0, 0; {between}; v_mov_b32 v1, s0");
        run("gfx942", &code, "").code(status);
        run("gfx942", &code, "--strict").code(1);
    }
    run("gfx900", "v_cmp_eq_u32 s[0:1], v0, v1; s_mov_b32 s0, 0; global_load_dword v2, v0, s[0:1]", "")
        .code(1);
}

#[test]
fn a_path_is_dropped_only_if_it_is_impossible() {
    for (first, between, second, status) in [
        ("s_cmp_eq_u32 s2, 1", "", "s_cmp_eq_u32 s2, 1", 0),
        ("s_cmp_lt_i32 s2, s3", "", "s_cmp_le_i32 s2, s3", 0),
        ("s_bitcmp1_b32 s2, 3", "", "s_bitcmp1_b32 s2, 3", 0),
        ("s_cmp_eq_u32 s2, 1", "s_cselect_b32 s9, 1, 0", "", 0),
        ("s_cmp_le_i32 s2, s3", "", "s_cmp_lt_i32 s2, s3", 1),
        ("s_cmp_lt_i32 s2, s3", "", "s_cmp_lt_u32 s2, s3", 1),
        ("s_cmp_eq_u32 s2, 1", "", "s_cmp_eq_u32 s2, 2", 1),
        ("s_cmp_eq_u32 s2, 1", "s_add_u32 s2, s2, 1", "s_cmp_eq_u32 s2, 1", 1),
        ("s_cmp_eq_u32 s2, 1", "v_readfirstlane_b32 s2, v9", "s_cmp_eq_u32 s2, 1", 1),
        ("s_cmp_eq_u32 s2, 1", "s_movreld_b32 s0, s9", "s_cmp_eq_u32 s2, 1", 1),
        ("s_cmp_eq_u32 s2, 1", "s_and_saveexec_b64 s[8:9], vcc", "", 1),
        ("s_mov_b32 s2, 0; s_cmp_eq_u32 s2, 1", "", "s_cmp_eq_u32 s7, 1", 0),
        ("s_mov_b32 s2, 1; s_cmp_eq_u32 s2, 1", "", "s_cmp_eq_u32 s7, 1", 1),
    ] {
        // The wait is skipped if the first test holds, and the use if the second does.
        let code = format!(
            "ds_read_b32 v0, v1; {first}; s_cbranch_scc1 a; s_waitcnt lgkmcnt(0); a:; {between}; {second}; \
             s_cbranch_scc1 b; v_mov_b32 v2, v0; b:"
        );
        assert_eq!(run("gfx900", &code, "").get_output().status.code(), Some(status), "{code}");
    }
}

#[test]
fn a_loop_is_followed_past_the_rounds_that_are_unfolded() {
    let code = "s_mov_b32 s2, 0; again:; s_add_u32 s2, s2, 1; s_cmp_lt_u32 s2, 1000; s_cbranch_scc1 again; \
                ds_read_b32 v0, v1; WAIT; v_mov_b32 v2, v0";
    needs("gfx900", code, "", "s_waitcnt lgkmcnt(0)");
}

#[test]
fn a_short_loop_runs_as_often_as_its_constants_say() {
    let code = "global_load_dword v0, v[4:5], off; s_mov_b32 s2, 0; again:; global_load_dword v1, v[4:5], off; \
                s_add_u32 s2, s2, 1; s_cmp_lt_u32 s2, 3; s_cbranch_scc1 again; WAIT; v_mov_b32 v2, v0";
    needs("gfx900", code, "s_waitcnt vmcnt(4)", "s_waitcnt vmcnt(3)");
}

#[test]
fn a_comparison_is_known_again_with_its_operands_swapped() {
    let code = "s_cmp_ge_u32 s0, s1; s_cbranch_scc1 past; ds_read_b32 v0, v1; past:; AGAIN; s_cbranch_scc1 end; \
                v_mov_b32 v2, v0; end:";
    run("gfx900", &code.replace("AGAIN", "s_cmp_gt_u32 s1, s0"), "").success();
    run("gfx900", &code.replace("AGAIN", "s_cmp_gt_u32 s0, s1"), "").code(1);
}

#[test]
fn a_subroutine_returns_to_its_own_caller() {
    let code = "s_call_b64 s[8:9], sub; v_mov_b32 v2, v0; ds_read_b32 v0, v1; s_call_b64 s[8:9], sub; WAIT; \
                v_mov_b32 v2, v0; s_endpgm; sub:; v_mov_b32 v5, 0; s_setpc_b64 s[8:9]";
    needs("gfx900", code, "", "s_waitcnt lgkmcnt(0)");
}

#[test]
fn strict_adds_rules_and_allow_takes_them_away() {
    let (carry, load) = (
        "v_add_co_u32 v2, vcc, v0, v1; v_addc_co_u32 v3, vcc, 0, v3, vcc",
        "ds_read_b32 v0, v1; v_mov_b32 v2, v0",
    );
    for (code, flags, status) in [
        (carry, "", 0),
        (carry, "--strict", 1),
        (carry, "--strict --allow scalar-to-carry-in", 0),
        (load, "--allow vmcnt", 1),
        (load, "--allow vmcnt,lgkmcnt", 0),
        (load, "--allow no-such-rule", 2),
    ] {
        run("gfx942", code, flags).code(status);
    }
    assert!(stdout(&run("gfx942", load, "--allow lgkmcnt")).contains("the rule lgkmcnt"));
}

#[test]
fn a_rule_is_explained_with_its_source_and_an_example() {
    let said = stdout(&wavecheck("hazards --explain scalar-to-lane").assert().success());
    assert!(said.contains("checkRWLaneHazards") && said.contains("    v_readlane_b32 s1, v1, s0"), "{said}");
    assert!(stdout(&wavecheck("hazards --explain").assert().success()).contains("(--strict) "));
}

#[test]
fn a_baseline_hides_only_as_many_as_it_has() {
    let (folder, early) = (tempfile::tempdir().unwrap(), "ds_read_b32 v0, v1; v_mov_b32 v2, v0; ");
    let path = folder.path().join("known").display().to_string();
    run("gfx900", early, &format!("--write-baseline {path}")).code(1);
    for (code, status) in
        [(format!("s_nop 0; {early}"), 0), (early.repeat(2), 1), (early.replace("v2", "v3"), 1)]
    {
        run("gfx900", &code, &format!("--baseline {path}")).code(status);
    }
    run("gfx900", early, &format!("--baseline {}", file(&folder, "other", "{}").display())).code(2);
}

#[test]
fn sarif_has_every_finding_under_its_rule() {
    let log = json(&run("gfx900", &"ds_read_b32 v0, v1; v_mov_b32 v2, v0; ".repeat(2), "--sarif").code(1));
    let (rule, results) =
        (&log["runs"][0]["tool"]["driver"]["rules"][0]["id"], log["runs"][0]["results"].as_array().unwrap());
    assert!(rule == "lgkmcnt" && results.iter().all(|it| it["ruleId"] == *rule && it["level"] == "error"));
    let addresses = results
        .iter()
        .map(|it| it["locations"][0]["physicalLocation"]["address"]["absoluteAddress"].as_u64());
    assert!(addresses.eq([Some(8), Some(20)]));
}

#[test]
fn slack_gives_the_weakest_waits_that_hold_together() {
    let code = "global_load_dword v0, v[4:5], off; global_load_dword v1, v[4:5], off; s_waitcnt vmcnt(0) lgkmcnt(0); \
                v_mov_b32 v2, v0; s_waitcnt vmcnt(0); v_mov_b32 v3, v1; s_nop 7; v_mov_b32_dpp v6, v3 row_shr:1; \
                s_waitcnt vmcnt(0); v_mov_b32 v7, 0";
    let results = json(&run("gfx900", code, "--slack --json").success());
    let notes =
        results["files"][0]["slack"].as_array().unwrap().iter().map(|it| it["notes"][0].as_str().unwrap());
    assert_eq!(
        Vec::from_iter(notes),
        ["0x10: `s_waitcnt vmcnt(1)` would do", "0x20: `s_nop 1` would do", "0x2c: no rule needs it"]
    );
}

#[test]
fn what_returns_in_order_needs_no_more_than_its_count() {
    let flat = "flat_load_dword v1, v[2:3]; WAIT; global_load_dword v1, v[4:5], off";
    needs("gfx900", flat, "", "s_waitcnt lgkmcnt(0)");
    let gds = "ds_read_b32 v1, v0 gds; OTHER; s_waitcnt lgkmcnt(1); v_mov_b32 v3, v1";
    run("gfx900", &gds.replace("OTHER", "ds_read_b32 v2, v0 gds"), "").success();
    run("gfx900", &gds.replace("OTHER", "ds_read_b32 v2, v0"), "").code(1);
}

#[test]
fn in_expert_mode_a_load_that_is_done_vouches_only_for_older_accesses() {
    let (store, load) = ("global_store_b32 v1, v2, s[2:3]", "global_load_b32 v3, v4, s[2:3]");
    let code = |first, second| {
        format!("s_setreg_imm32_b32 hwreg(26, 0, 2), 2; {first}; {second}; s_wait_loadcnt 0; v_mov_b32 v2, 0")
    };
    run("gfx1201", &code(store, load), "").success();
    run("gfx1201", &code(load, store), "").code(1);
}

#[test]
fn one_parameter_load_does_not_guard_the_next() {
    let code =
        "global_store_b32 v1, v2, s[2:3]; lds_param_load v5, attr0.x; WAIT; lds_param_load v2, attr0.y";
    needs("gfx1100", code, "", "s_waitcnt_depctr depctr_vm_vsrc(0)");
}

#[test]
fn a_move_onto_itself_overwrites_nothing() {
    let code = |source| format!("exp mrt0 v1, v1, v1, v1; v_mov_b32 v1, {source}");
    run("gfx1030", &code("v1"), "").success();
    run("gfx1030", &code("v2"), "").code(1);
}
