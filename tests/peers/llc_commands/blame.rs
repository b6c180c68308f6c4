//! The stages of `check`, and which pass it names.

use serde_json::{Value, json};

use super::{Folder, common, kernel_for};

/// LLVM sets m0 once, before a call that may change it.
const M0_AFTER_CALL: &str = "
declare void @callee()
define void @f(ptr addrspace(3) %p) {
  store volatile i32 1, ptr addrspace(3) %p
  call void @callee()
  store volatile i32 2, ptr addrspace(3) %p
  ret void
}";

fn fault(ir: &str, flags: &str) -> Value {
    let run =
        Folder::with(&[("k.ll", ir)]).run(&format!("check k.ll --json --stage allocation {flags}")).code(1);
    common::json(&run)["functions"]
        .as_array()
        .unwrap()
        .iter()
        .find(|it| it["status"] == "fault")
        .unwrap()
        .clone()
}

fn blame(fault: &Value) -> &str {
    fault["report"]["notes"].as_array().unwrap().last().unwrap().as_str().unwrap()
}

#[test]
fn a_fault_from_before_allocation_is_no_allocators() {
    let fault = fault(M0_AFTER_CALL, "--target gfx803");
    assert_eq!([&fault["pass"], &fault["passes"]], [&Value::Null, &json!([])]);
    assert_eq!(blame(&fault), "it is already there before register allocation");
}

#[test]
fn a_misplaced_spill_shows_straight_after_its_allocator() {
    let fault =
        fault(&common::text("corpus/findings/spill-before-exec-restore.ll"), "--llc llc-19 --target gfx900");
    assert_eq!([&fault["pass"], &fault["passes"]], [&json!("greedy,1"), &json!(["greedy,1"])]);
}

#[test]
fn a_wrong_assignment_shows_only_after_the_rewriter() {
    let flags = "-- -mcpu=gfx942 -amdgpu-atomic-optimizer-strategy=DPP";
    let fault = fault(&common::text("corpus/findings/whole-wave-reload.ll"), flags);
    assert!(
        blame(&fault).starts_with("it is absent before `greedy,2`, and present once `virtregrewriter,2`")
    );
    assert_eq!(fault["passes"].as_array().unwrap().last().unwrap(), "virtregrewriter,2");
}

#[test]
fn where_llc_prints_nothing_in_between_only_the_span_is_named() {
    let ir = common::text("corpus/findings/spill-before-exec-restore.ll");
    let script =
        "case \"$*\" in *after=virtregrewriter,1*) ;; *stop-after*) exit 1 ;; esac; exec llc-19 \"$@\"";
    let folder = Folder::with(&[("k.ll", &ir)]).with_llc(script);
    let span = "absent before `greedy` and present after `virtregrewriter,1`";
    let said = folder.says("check k.ll --stage allocation --target gfx900 --llc ./llc", 1, span);
    assert!(!said.contains("the pass `"), "{said}");
}

#[test]
fn a_clean_file_takes_one_run_of_llc_for_allocation_and_frames() {
    let folder = Folder::with(&[("k.ll", &kernel_for("gfx942"))]).with_llc("echo >>runs; exec llc-22 \"$@\"");
    let said = folder.says("check k.ll --llc ./llc --stage frames", 0, "frames: 1 function proved");
    assert!(!said.contains("allocation: "), "{said}");
    // The other asks for its passes.
    assert_eq!(folder.text("runs").len(), 2);
    folder.says(
        "check k.ll --llc ./llc --stage frames,allocation,frames",
        0,
        "allocation: 1 function proved",
    );
    assert_eq!(folder.text("runs").len(), 2 + 2);
}

#[test]
fn the_output_says_what_no_stage_covers() {
    let log = common::text("fuzz/tests/__fuzz__/parse_aco/corpus/half-loop.aco");
    let folder = Folder::with(&[("k.ll", &kernel_for("gfx942")), ("log", &log), ("calls.ll", M0_AFTER_CALL)]);
    folder.says("check calls.ll --target gfx900 --stage allocation", 0, "callers under IPRA");
    assert!(!folder.says("check k.ll --save-mir .", 0, "passes before allocation").contains("machine-cp"));
    folder.says("check k.ll --verbose", 0, "machine-cp");
    let results = common::json(&folder.run("check k.ll --json --stage allocation").success());
    assert!(results["unchecked_passes"].as_array().unwrap().contains(&json!("prologepilog")));
    assert_eq!(
        [&results["stages"][0]["stage"], &results["stages"][0]["proved"]],
        [&json!("allocation"), &json!(1)]
    );
    folder.says("check log", 0, "not checked: ACO's spilling");

    let pair = "k.before-prologepilog.mir k.after-prologepilog.mir";
    for flag in ["--frames", "--stage frames"] {
        folder.says(&format!("check {pair} {flag}"), 0, "frames: 1 function proved");
    }
    folder.says(&format!("check {pair} --stage allocation,frames"), 2, "one stage between them");
    folder.says("check log --stage frames", 2, "only the stages `allocation` and `values`");
    folder.says("check k.ll --stage parsing", 2, "`execution` and `smt`");
}
