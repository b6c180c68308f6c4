//! The stage `values` of a RADV log: faults planted in ACO's exec masks, and in what its copies become.

use serde_json::{Value, json};
use tempfile::TempDir;
use wavecheck_interop::tool::Tool;

use crate::common::{self, file, stdout, wavecheck};
use crate::foreign::aco_dumps;

const SPILLED: &str = "After Spilling:";
const ALLOCATED: &str = "After RA:";
const CODE: &str = "disasm:";

fn log_of(mesa: u32, name: &str) -> String {
    let gpu = if mesa == 22 { "gfx900" } else { "gfx1100" };
    common::text(&aco_dumps(&format!("--mesa {mesa} --mcpu {gpu} {name}"))[0])
}

/// The first verdict that is no proof.
fn finding(log: &str) -> Option<Value> {
    let folder = TempDir::new().unwrap();
    let run = wavecheck("check --json --stage values").arg(file(&folder, "log", log)).assert();
    let functions = common::json(&run)["functions"].as_array().unwrap().clone();
    functions.into_iter().find(|it| it["status"] != "holds")
}

/// Changes the first line under `heading` that has all of `marks`. With nothing to replace, the line is dropped.
fn planted(log: &str, heading: &str, marks: &[&str], [old, new]: [&str; 2]) -> String {
    let mut is_under = false;
    let line = log.split_inclusive('\n').find(|line| {
        if line.starts_with("After ") || line.starts_with(CODE) || line.starts_with("shader:") {
            is_under = line.starts_with(heading);
        }
        is_under && marks.iter().all(|mark| line.contains(mark)) && line.contains(old)
    });
    let line = line.unwrap_or_else(|| panic!("no {marks:?} under {heading}"));
    let at = line.as_ptr() as usize - log.as_ptr() as usize;
    let changed = if old.is_empty() { String::new() } else { line.replace(old, new) };
    [&log[..at], &changed, &log[at + line.len()..]].concat()
}

const DROP: [&str; 2] = ["", ""];

/// The shaders, what marks the line, its change, and some of the message.
const WRONG_MASKS: [(&str, &[&str], [&str; 2], &str); 9] = [
    // A branch narrows exec to the other side.
    ("corpus", &[], ["s_and_saveexec", "s_andn2_saveexec"], "a lane"),
    // The else side runs in all lanes of the branch.
    ("corpus", &["%0:exec,  s1:"], ["s_andn2_b64", "s_or_b64"], "a lane"),
    // A break leaves its lanes in the loop's mask.
    ("corpus", &[":scc = s_andn2_b64", ", %0:exec"], ["s_andn2_b64", "s_or_b64"], "a lane"),
    // The wave leaves a loop as soon as one lane breaks.
    ("corpus", &[":scc"], ["p_cbranch_nz", "p_cbranch_z"], "though a lane is to run it"),
    // It skips a side that has lanes.
    ("corpus", &["%0:exec"], ["p_cbranch_z", "p_cbranch_nz"], "though a lane is to run it"),
    ("fragment", &[], ["s_wqm_b64", "s_mov_b64"], "needs a helper lane"),
    // Quads are made of the wrong mask.
    ("fragment", &["s_wqm_b64"], [" = s_wqm_b64 ", " = s_wqm_b64 -1, "], "of other lanes than the live ones"),
    // A demote takes lanes out of the wrong mask.
    ("fragment", &[":scc = s_andn2_b64"], ["s_andn2_b64", "s_and_b64"], ""),
    ("fragment", &["s_and_saveexec"], ["s_and_saveexec", "s_or_saveexec"], "a lane"),
];

#[test]
fn wrong_masks_are_blamed_on_insert_exec_mask() {
    for mesa in [22, 25] {
        let [corpus, fragment] = ["corpus", "fragment"].map(|name| log_of(mesa, name));
        for (name, marks, change, message) in WRONG_MASKS {
            let log = if name == "corpus" { &corpus } else { &fragment };
            let found = finding(&planted(log, SPILLED, marks, change))
                .unwrap_or_else(|| panic!("{mesa}: {change:?}"));
            let report = &found["report"];
            assert_eq!(
                [&report["code"], &found["pass"]],
                ["wrong-exec", "insert_exec_mask"],
                "{mesa}: {change:?}: {report}"
            );
            assert!(report["message"].as_str().unwrap().contains(message), "{mesa}: {change:?}: {report}");
        }
    }
}

#[test]
fn a_derivative_needs_helpers_with_no_sample_too() {
    for mesa in [22, 25] {
        let log = log_of(mesa, "fragment").replace("image_sample", "image_sample_lz");
        let last = &log[log.match_indices("shader: MESA_SHADER_FRAGMENT").nth(2).unwrap().0..];
        let found = finding(&last.replace("= s_wqm_b64", "= s_mov_b64")).unwrap();
        assert!(found["report"]["message"].as_str().unwrap().contains("needs a helper lane"), "{found}");
    }
}

#[test]
fn a_store_in_whole_quad_mode_is_found() {
    for mesa in [22, 25] {
        let log = log_of(mesa, "fragment");
        let (before, _) = log.split_at(log.find(ALLOCATED).unwrap());
        let exact = before[..before.rfind("buffer_atomic_add").unwrap()]
            .lines()
            .rfind(|it| it.contains("s_and_saveexec"));
        let mask = exact.unwrap().split_once("s_and_saveexec_b64 ").unwrap().1;
        let found = finding(&planted(&log, SPILLED, &[exact.unwrap()], [mask, "-1, %0:exec"])).unwrap();
        assert!(
            found["report"]["message"].as_str().unwrap().contains("side effect in a helper lane"),
            "{found}"
        );
    }
}

#[test]
fn another_condition_is_found_only_with_the_dump_of_selection() {
    let log = log_of(25, "corpus");
    let branch = log.lines().find(|it| it.contains("p_cbranch_z %")).unwrap();
    // Any other pair of SGPRs stands in for the mask that was to be used.
    let other = log.replacen(branch, "\tp_cbranch_z %8", 1);
    assert!(finding(&other).unwrap()["passes"].as_array().unwrap().contains(&json!("insert_exec_mask")));
    let (folder, unselected) = (TempDir::new().unwrap(), other.replace("After Instruction Selection:", ""));
    let said = stdout(&wavecheck("check").arg(file(&folder, "log", unselected)).assert().success());
    assert!(said.contains("values: 2 functions proved") && said.contains("add `preoptir`"), "{said}");
}

#[test]
fn masks_that_go_wrong_later_are_blamed_on_later_passes() {
    let log = planted(&log_of(25, "corpus"), ALLOCATED, &[], ["s_and_saveexec", "s_or_saveexec"]);
    let found = finding(&log).unwrap();
    assert_eq!(
        [&found["pass"], &found["passes"]],
        [&Value::Null, &json!(["schedule_program", "register_allocation"])]
    );
}

#[test]
fn moves_that_are_dropped_from_real_code_are_blamed_on_lowering() {
    for (mesa, name, mark) in [
        (22, "corpus", "s_movk_i32"),
        (22, "corpus", "v_mov_b32_sdwa"),
        (25, "corpus", "s_mov_b32 s0, 0"),
        (25, "corpus", "v_perm_b32"),
        (25, "fragment", "v_mov_b32_e32"),
    ] {
        let found =
            finding(&planted(&log_of(mesa, name), CODE, &[mark], DROP)).unwrap_or_else(|| panic!("{mark}"));
        assert_eq!(
            [&found["report"]["code"], &found["pass"]],
            ["wrong-copy", "lower_to_hw_instr"],
            "{mark}: {found}"
        );
    }
}

#[test]
fn a_dropped_write_of_exec_is_blamed_on_all_the_passes_that_could_drop_it() {
    let found = finding(&planted(&log_of(22, "fragment"), CODE, &["s_mov_b64 exec,"], DROP)).unwrap();
    assert_eq!([&found["report"]["code"], &found["pass"]], [&json!("wrong-copy"), &Value::Null]);
    assert!(found["passes"].as_array().unwrap().contains(&json!("ssa_elimination")));
}

#[test]
fn a_log_without_code_has_its_allocation_proved_and_says_what_is_left() {
    let (folder, log) =
        (TempDir::new().unwrap(), common::text("fuzz/tests/__fuzz__/parse_aco/corpus/half-loop.aco"));
    let log = file(&folder, "log", log);
    let said = stdout(&wavecheck("check").arg(&log).assert().success());
    assert!(
        said.contains("allocation: 1 function proved") && said.contains("values: 0 functions proved"),
        "{said}"
    );
    assert!(said.contains("; the copies of a shader that has no whole disassembly"), "{said}");
    wavecheck("check --stage values").arg(&log).assert().code(3);
    wavecheck("check --stage frames").arg(&log).assert().code(2);
}

#[test]
fn a_move_whose_text_and_words_differ_is_undecided() {
    let log = planted(&log_of(25, "corpus"), CODE, &[], ["s_mov_b32 s0, 0", "s_mov_b32 s1, 0"]);
    assert_eq!(finding(&log).unwrap()["status"], "undecided");
}

const ARGUMENTS: &str = "v1: %1:v[0], v1: %2:v[1], v1: %3:v[2], s1: %4:s[0], s1: %5:s[1] = p_startpgm";

/// A GPU, the dump's instructions, their code, and code that is wrong. `;` ends a line.
const LOWERINGS: [(&str, &str, &str, &[&str]); 7] = [
    (
        "gfx900",
        "v1: %6:v[0], v1: %7:v[1] = p_parallelcopy %2:v[1], %1:v[0];ds_write2_b32 %6:v[0], %7:v[1], %3:v[2]",
        "v_swap_b32 v0, v1;ds_write2_b32 v0, v1, v2",
        &[
            "v_swap_b32 v0, v1|v_mov_b32 v0, v1;v_mov_b32 v1, v0",
            "v_swap_b32 v0, v1|v_mov_b32 v2, v0;v_mov_b32 v0, v1;v_mov_b32 v1, v2",
        ],
    ),
    (
        "gfx900",
        "s1: %6:scc = s_cmp_lt_u32 %4:s[0], 9;s1: %7:s[0], s1: %8:s[1] = p_parallelcopy %5:s[1], %4:s[0];\
         s1: %9:s[0] = s_cselect_b32 %7:s[0], %8:s[1], %6:scc;v1: %10:v[1] = p_parallelcopy %9:s[0];ds_write_b32 %1:v[0], %10:v[1]",
        "s_cmp_lt_u32 s0, 9;s_mov_b32 s2, src_scc;s_xor_b32 s1, s1, s0;s_xor_b32 s0, s1, s0;s_xor_b32 s1, s1, s0;\
         s_cmp_lg_i32 s2, 0;s_cselect_b32 s0, s0, s1;v_mov_b32 v1, s0;ds_write_b32 v0, v1",
        &["s_cmp_lg_i32 s2, 0;|", "s_xor_b32 s0, s1, s0;|", "s_cmp_lg_i32 s2|s_cmp_lg_i32 s0"],
    ),
    (
        "gfx900",
        "v2b: %6:v[1][0:16], v2b: %7:v[1][16:32] = p_split_vector %2:v[1];v2b: %8:v[2][0:16] = p_extract_vector %3:v[2], 0;\
         v1: %9:v[2] = p_create_vector %8:v[2][0:16], %6:v[1][0:16];ds_write_b32 %1:v[0], %9:v[2]",
        "v_mov_b32_sdwa v2, v1 dst_sel:WORD_1 dst_unused:UNUSED_PRESERVE src0_sel:WORD_0;ds_write_b32 v0, v2",
        &["UNUSED_PRESERVE|UNUSED_PAD", "src0_sel:WORD_0|src0_sel:WORD_1", "dst_sel:WORD_1|dst_sel:BYTE_2"],
    ),
    (
        "gfx1100",
        "v1b: %6:v[1][24:32] = p_extract_vector %2:v[1], 3;v1: %7:v[2] = p_create_vector 0x07, %6:v[1][24:32], 1.0;\
         ds_write_b32 %1:v[0], %7:v[2]",
        "v_mov_b32 v2, 0x3c000007;v_perm_b32 v2, v2, v1, 0x7060304;ds_store_b32 v0, v2",
        &["0x7060304|0x7060204", "0x7060304|0x7030504", "0x3c000007|0x3f800007"],
    ),
    (
        "gfx1030",
        "v1: %6:v[2] = p_extract %2:v[1], 1, 8, 1;ds_write_b32 %1:v[0], %6:v[2]",
        "v_bfe_i32 v2, v1, 8, 8;ds_write_b32 v0, v2",
        &["v_bfe_i32|v_bfe_u32", "8, 8|16, 8", "8, 8|8, 7"],
    ),
    (
        "gfx1030",
        "v2: %6:v[2-3] = p_parallelcopy -2;v1: %7:v[1] = p_parallelcopy 0x80000000;ds_write_b64 %7:v[1], %6:v[2-3]",
        "v_ashrrev_i64 v[2:3], 0, -2;v_bfrev_b32 v1, 1;ds_write_b64 v1, v[2:3]",
        &["v_ashrrev_i64 v[2:3], 0, -2|v_mov_b32 v2, -2;v_mov_b32 v3, 0", "v_bfrev_b32|v_mov_b32"],
    ),
    (
        "gfx1030",
        "lv1: %6:v[3] = p_start_linear_vgpr;p_spill %6:v[3], 0, %4:s[0];v1: %7:v[2] = p_parallelcopy %2:v[1];\
         s1: %8:s[2] = p_reload %6:v[3], 0;v1: %9:v[2] = v_add_f32 %8:s[2], %7:v[2];ds_write_b32 %1:v[0], %9:v[2]",
        "v_writelane_b32 v3, s0, 0;v_mov_b32 v2, v1;v_readlane_b32 s2, v3, 0;v_add_f32 v2, s2, v2;ds_write_b32 v0, v2",
        &[
            "v_mov_b32 v2, v1|v_mov_b32 v3, v1;v_mov_b32 v2, v3",
            "v_mov_b32 v2, v1|s_not_b64 exec, exec;v_mov_b32 v2, v1;s_not_b64 exec, exec",
        ],
    ),
];

/// A log of one block, whose words are from llvm-mc.
fn log_with(gpu: &str, dump: &str, code: &str) -> String {
    let mc = Tool::llvm("llvm-mc").args([
        "-triple=amdgcn",
        "-mattr=+wavefrontsize64",
        "-show-encoding",
        "-mcpu",
        gpu,
    ]);
    let assembled =
        String::from_utf8(mc.run(format!("{code};s_endpgm").replace(';', "\n")).unwrap().stdout).unwrap();
    let listed = assembled.lines().filter_map(|line| {
        let (text, bytes) = line.split_once("; encoding: [")?;
        let bytes = Vec::from_iter(bytes.trim_end_matches(']').split(',').map(|it| &it[2..]));
        let words = Vec::from_iter(bytes.chunks(4).map(|word| String::from_iter(word.iter().rev().copied())));
        Some(format!("{text}; {}\n", words.join(" ")))
    });
    let dump = format!("{ARGUMENTS};p_logical_start;{dump};p_logical_end;s_endpgm").replace(';', "\n\t");
    let header = "BB0\n/* logical preds: / linear preds: / kind: uniform, top-level, */";
    format!("{ALLOCATED}\n{header}\n\t{dump}\n\n{CODE}\nBB0:\n{}\n", String::from_iter(listed))
}

#[test]
fn copies_must_move_exactly_their_bytes() {
    for (gpu, dump, right, changes) in LOWERINGS {
        assert_eq!(finding(&log_with(gpu, dump, right)), None, "{right}");
        for (old, new) in changes.iter().map(|it| it.split_once('|').unwrap()) {
            let found = finding(&log_with(gpu, dump, &right.replace(old, new)))
                .unwrap_or_else(|| panic!("{old} as {new}"));
            assert_eq!(found["report"]["code"], "wrong-copy", "{old} as {new}: {found}");
        }
    }
}
