//! `check --smt` and `diff --smt`: what they prove, and the planted faults that they refute.

use std::fmt::Write;
use std::path::PathBuf;

use assert_cmd::Command;
use tempfile::TempDir;

use crate::common::{file, json, stderr, wavecheck};
use crate::execution::{COUNT, EXCHANGE, editing_llc};

/// The outcome for the first function, and its report.
fn proof(ir: &str, edit: &str) -> (String, String) {
    let folder = TempDir::new().unwrap();
    let run = wavecheck("check --stage smt --patience 120 --target gfx900 --json --llc")
        .args([editing_llc(&folder, edit), file(&folder, "k.ll", ir)])
        .assert();
    let function = &json(&run)["functions"][0];
    let outcome = function["outcome"].as_str().unwrap_or_else(|| panic!("{}", stderr(&run)));
    let status = match outcome {
        "proved" | "proved-up-to-the-bound" => 0,
        "refuted" => 1,
        _ => 3,
    };
    assert_eq!(run.get_output().status.code(), Some(status));
    (outcome.to_owned(), function["report"]["rendered"].as_str().unwrap_or_default().to_owned())
}

const MIX: &str = "define i32 @mix(i32 %x, i32 %y, ptr addrspace(1) %p) {
  %z = load i32, ptr addrspace(1) %p
  %a = mul i32 %x, %y
  %b = xor i32 %a, %z
  ret i32 %b
}";

/// Each leaves a number in v9 that is zero for just one value of an input, which no constant in the code equals.
#[test]
fn ten_faults_that_each_need_one_exact_input_are_refuted() {
    let multiple = |of: &str, factor: u32, input: u32| {
        format!(
            "s_mov_b32 s4, {factor}\\nv_mul_lo_u32 v9, {of}, s4\\nv_xor_b32 v9, {}, v9",
            input.wrapping_mul(factor)
        )
    };
    let rotated = |of: &str, by: u32, input: u32| {
        format!("v_alignbit_b32 v9, {of}, {of}, {by}\\nv_subrev_u32 v9, {}, v9", input.rotate_right(by))
    };
    let gray = |of: &str, input: u32| {
        format!(
            "v_lshrrev_b32 v9, 1, {of}\\nv_xor_b32 v9, v9, {of}\\nv_xor_b32 v9, {}, v9",
            input ^ input >> 1
        )
    };
    let reversed =
        |of: &str, input: u32| format!("v_bfrev_b32 v9, {of}\\nv_xor_b32 v9, {}, v9", input.reverse_bits());
    let loaded = |then: String| format!("global_load_dword v8, v[2:3], off\\ns_waitcnt vmcnt(0)\\n{then}");
    let faults = [
        (0x5eed_1e55_u32, multiple("v0", 0x9e37_79b1, 0x5eed_1e55)),
        (0xc0ff_ee11, multiple("v1", 0x85eb_ca6b, 0xc0ff_ee11)),
        (0x1bad_b002, loaded(multiple("v8", 0x27d4_eb2f, 0x1bad_b002))),
        (0x7c3a_91d4, rotated("v0", 7, 0x7c3a_91d4)),
        (0x8bad_f00d, rotated("v1", 19, 0x8bad_f00d)),
        (0x2f6e_5b19, loaded(rotated("v8", 13, 0x2f6e_5b19))),
        (0x6d2b_79f5, gray("v0", 0x6d2b_79f5)),
        (0xa511_e9b3, loaded(gray("v8", 0xa511_e9b3))),
        (0x3c6e_f372, reversed("v0", 0x3c6e_f372)),
        (0x9b05_688c, reversed("v1", 0x9b05_688c)),
    ];
    assert_eq!(proof(MIX, "").0, "proved");
    for (input, test) in faults {
        let edit = format!(
            "s/^mix:.*/&\\ns_waitcnt 0\\n{test}/; s/s_setpc/v_cmp_eq_u32 vcc, 0, v9\\nv_addc_co_u32 v0, vcc, 0, v0, vcc\\n&/"
        );
        let (outcome, report) = proof(MIX, &edit);
        assert!(
            outcome == "refuted" && report.contains("z3 found this input"),
            "{input:#x}: {outcome}: {report}"
        );
    }
}

const BALLOT: &str = "define i64 @vote(i32 %x) {
  %is = icmp ugt i32 %x, 1000
  %mask = call i64 @llvm.amdgcn.ballot.i64(i1 %is)
  ret i64 %mask
}";

const NEIGHBOUR: &str = "define i32 @shift(i32 %old, i32 %x) {
  %r = call i32 @llvm.amdgcn.update.dpp.i32(i32 %old, i32 %x, i32 273, i32 15, i32 15, i1 false)
  ret i32 %r
}";

const ALIASED: &str = "define i32 @reload(ptr addrspace(1) %p, ptr addrspace(1) %q, i32 %x) {
  store i32 %x, ptr addrspace(1) %p
  store i32 77, ptr addrspace(1) %q
  %y = load i32, ptr addrspace(1) %p
  ret i32 %y
}";

const PRIVATE: &str = "define void @unused(i32 %i) {
  %array = alloca [8 x i32], addrspace(5)
  %slot = getelementptr i32, ptr addrspace(5) %array, i32 %i
  store volatile i32 1, ptr addrspace(5) %slot
  ret void
}";

const FILL: &str = "define amdgpu_kernel void @fill(ptr addrspace(1) %out) {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %slot = getelementptr i32, ptr addrspace(1) %out, i32 %id
  store i32 7, ptr addrspace(1) %slot
  ret void
}";

const WATERFALL: &str = "define i32 @fetch(<4 x i32> %buffer, i32 %offset) {
  %x = call i32 @llvm.amdgcn.raw.buffer.load.i32(<4 x i32> %buffer, i32 %offset, i32 0, i32 0)
  ret i32 %x
}";

#[test]
fn a_loop_over_the_lanes_that_may_not_end_is_not_proved_up_to_the_bound() {
    let (outcome, _) = proof(WATERFALL, "s/(v_readfirstlane_b32 s[0-9]+), v1/\\1, v3/");
    assert!(!outcome.starts_with("proved"), "{outcome}");
}

const SUM: &str = "define float @sum(float %a, float %b, float %c) {
  %p = fmul float %a, %b
  %s = fadd float %p, %c
  ret float %s
}";

#[test]
fn each_kind_of_claim_is_proved_and_can_fail() {
    let before_return = |code: &str| format!("s/s_setpc/{code}\\n&/");
    let in_other_lanes = before_return("s_not_b64 exec, exec\\nv_mov_b32 v5, 0\\ns_not_b64 exec, exec");
    for (ir, edit, outcome) in [
        (COUNT, "", "proved-up-to-the-bound"),
        (COUNT, "s/0x3039/0x3038/", "refuted"),
        (COUNT, "s/(global_store_dword.*)/\\1\\n\\1 offset:64/", "refuted"),
        (COUNT, "/s_or_b64 exec/d", "refuted"),
        (EXCHANGE, "", "proved"),
        (EXCHANGE, "s/fixed_size 4096/fixed_size 256/", "refuted"),
        (FILL, "", "proved"),
        (WATERFALL, "", "proved-up-to-the-bound"),
        (FILL, "s/^fill:.*/&\\ns_mov_b64 exec, -1/", "refuted"),
        (EXCHANGE, "/s_barrier/d", "refuted"),
        (MIX, &before_return("v_mov_b32 v40, 0"), "refuted"),
        (MIX, &before_return("s_mov_b32 s35, 0"), "refuted"),
        (
            MIX,
            &before_return(
                "v_mov_b32 v4, 0\\nv_mov_b32 v5, 0\\nglobal_load_dword v4, v[4:5], off\\ns_waitcnt 0",
            ),
            "unknown",
        ),
        (PRIVATE, "", "proved"),
        (PRIVATE, "s/v_lshl_add_u32 (.*), 2,/v_lshl_add_u32 \\1, 20,/", "refuted"),
        (MIX, &in_other_lanes, "refuted"),
        (MIX, &before_return("v_mov_b32 v5, 0"), "proved"),
        (MIX, "/s_waitcnt vmcnt.0.$/d", "unknown"),
        (BALLOT, "", "proved"),
        (BALLOT, "s/v_cmp_lt_u32/v_cmp_le_u32/", "refuted"),
        (NEIGHBOUR, "", "proved"),
        (NEIGHBOUR, "s/row_shr:1/row_ror:1/", "refuted"),
        (ALIASED, "", "proved"),
        (ALIASED, "s/global_load_dword v0.*/v_mov_b32 v0, v4/", "refuted"),
        (SUM, "", "proved"),
        (SUM, "/v_mul_f32/d; s/v_add_f32.*/v_fma_f32 v0, v0, v1, v2/", "refuted"),
        ("define void @never() {\n  unreachable\n}", "", "vacuous"),
    ] {
        let (found, report) = proof(ir, edit);
        assert_eq!(found, outcome, "{edit}\n{ir}\n{report}");
    }
}

/// A kernel of so many rounds in the manner of SHA-256. One of its rotations is by `odd_one`.
fn hashing(rounds: u32, odd_one: u32) -> String {
    let (mut body, mut count) = (String::new(), 0);
    let mut emit = |text: String| {
        count += 1;
        _ = writeln!(body, "  %v{count} = {text}");
        format!("%v{count}")
    };
    let places = Vec::from_iter(
        (0..8).map(|n| emit(format!("getelementptr [8 x i32], ptr addrspace(1) %data, i32 %id, i32 {n}"))),
    );
    let mut state = Vec::from_iter(places.iter().map(|it| emit(format!("load i32, ptr addrspace(1) {it}"))));
    for round in 0..rounds {
        let mut mixed = |of: &str, amounts: [u32; 3]| {
            let [a, b, c] =
                amounts.map(|it| emit(format!("call i32 @llvm.fshr.i32(i32 {of}, i32 {of}, i32 {it})")));
            let both = emit(format!("xor i32 {a}, {b}"));
            emit(format!("xor i32 {both}, {c}"))
        };
        let first = mixed(&state[0], [2, 13, if round == rounds / 2 { odd_one } else { 22 }]);
        let second = mixed(&state[4], [6, 11, 25]);
        let mut op = |name: &str, a: &str, b: &str| emit(format!("{name} i32 {a}, {b}"));
        let differing = op("xor", &state[5], &state[6]);
        let picked = op("and", &state[4], &differing);
        let choice = op("xor", &picked, &state[6]);
        let (both, either) = (op("and", &state[0], &state[1]), op("or", &state[0], &state[1]));
        let third = op("and", &either, &state[2]);
        let majority = op("or", &both, &third);
        let constant = (round + 1).wrapping_mul(0x9e37_79b9).cast_signed().to_string();
        let sum =
            [&second, &choice, &constant].into_iter().fold(state[7].clone(), |sum, it| op("add", &sum, it));
        state[3] = op("add", &state[3], &sum);
        state[7] = [&first, &majority].into_iter().fold(sum, |sum, it| op("add", &sum, it));
        state.rotate_right(1);
    }
    let stores = state
        .iter()
        .zip(places)
        .map(|(value, place)| format!("  store i32 {value}, ptr addrspace(1) {place}\n"));
    format!(
        "define amdgpu_kernel void @hash(ptr addrspace(1) %data) {{\n  %id = call i32 @llvm.amdgcn.workitem.id.x()\n{body}{}  ret void\n}}",
        String::from_iter(stores)
    )
}

fn assembly(folder: &TempDir, name: &str, ir: &str, flags: &str) -> PathBuf {
    let mut llc = Command::new("llc-22");
    let run = llc
        .args(["-mtriple=amdgcn-amd-amdhsa", "-mcpu=gfx1030"])
        .args(flags.split_whitespace())
        .write_stdin(ir);
    file(folder, name, &run.assert().success().get_output().stdout)
}

#[test]
fn a_kernel_of_hashing_rounds_equals_its_rescheduled_and_reallocated_copies() {
    let folder = TempDir::new().unwrap();
    let first = assembly(&folder, "first.s", &hashing(80, 22), "");
    let text = std::fs::read_to_string(&first).unwrap();
    assert!(text.lines().filter(|it| it.starts_with("\tv_")).count() >= 1000);
    for flags in ["-misched=ilpmax -vgpr-regalloc=basic", "-O0", "-global-isel"] {
        let second = assembly(&folder, "second.s", &hashing(80, 22), flags);
        assert_ne!(std::fs::read_to_string(&second).unwrap(), text);
        let run = wavecheck("diff --smt --patience 120 --json").args([&first, &second]).assert().code(0);
        assert_eq!(json(&run)["kernels"][0]["outcome"], "proved", "{flags}");
    }
    wavecheck("diff --smt --exact")
        .args([first, assembly(&folder, "wrong.s", &hashing(80, 23), "")])
        .assert()
        .code(1);
}

#[test]
fn builds_that_differ_on_one_input_agree_in_runs_and_are_refuted() {
    let kernel = |extra: &str| {
        format!(
            "define amdgpu_kernel void @k(ptr addrspace(1) %p) {{
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %own = getelementptr i32, ptr addrspace(1) %p, i32 %id
  %x = load i32, ptr addrspace(1) %own
  %y = mul i32 %x, 1664525
  %is = icmp eq i32 %y, 1013904223
  %z = select i1 %is, i32 {extra}, i32 %y
  store i32 %z, ptr addrspace(1) %own
  ret void
}}"
        )
    };
    let folder = TempDir::new().unwrap();
    let builds =
        [("a.s", "%y"), ("b.s", "0")].map(|(name, extra)| assembly(&folder, name, &kernel(extra), ""));
    wavecheck("diff --exact").args(&builds).assert().code(0);
    assert!(
        stderr(&wavecheck("diff --smt").args(&builds).assert().code(3))
            .contains("may overflow (see --exact)")
    );
    assert_eq!(
        json(&wavecheck("diff --smt --exact --json").args(&builds).assert().code(1))["kernels"][0]["outcome"],
        "refuted"
    );
}
