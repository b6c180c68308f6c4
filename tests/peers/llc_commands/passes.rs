//! The stage `values` on llc's own output, and the helper lanes of `allocation`.

use serde_json::json;

use super::{Folder, kernel_for};
use crate::common;

/// An llc whose dumps have another constant, from the last run of the pass in the file `pass` on.
const CORRUPTING: &str = r#"
case "$*" in *-print-*) ;; *) exec llc-22 "$@" ;; esac
read -r pass runs <pass
llc-22 "$@" -print-after=$pass 2>dumps || exit
awk -v name="($pass)" -v runs=$runs '/Dump After/ && index($0, name) { runs-- } runs <= 0 { gsub(/305419896/, "7") } 1' dumps >&2"#;

#[test]
fn a_fault_is_blamed_on_the_pass_that_makes_it() {
    let folder = Folder::with(&[("k.ll", &kernel_for("gfx1100"))]).with_llc(CORRUPTING);
    let passes = "early-machinelicm machine-sink si-opt-vgpr-liverange phi-node-elimination si-lower-control-flow \
        twoaddressinstruction register-coalescer rename-independent-subregs machine-scheduler si-optimize-exec-masking-pre-ra \
        stack-slot-coloring,1 machine-cp si-optimize-exec-masking postra-machine-sink branch-folder tailduplication \
        postrapseudos postmisched block-placement gcn-create-vopd";
    for instance in passes.split(' ') {
        common::file(
            &folder.0,
            "pass",
            instance.strip_suffix(",1").map_or(format!("{instance} 1\n"), |it| format!("{it} 2\n")),
        );
        let results = common::json(&folder.run("check k.ll --llc ./llc --stage values --json").code(1));
        assert_eq!(results["functions"][0]["pass"], json!(instance));
    }
}

#[test]
fn a_clean_file_takes_one_run_of_llc_for_all_its_dumps() {
    let folder = Folder::with(&[("k.ll", &kernel_for("gfx803"))]).with_llc("echo >>runs; exec llc-22 \"$@\"");
    let said = folder.says("check k.ll --llc ./llc --stage values --verbose", 0, "values: 1 function proved");
    assert!(said.contains("phi-node-elimination") && said.contains(" si-wqm,"), "{said}");
    // The other asks for its passes.
    assert_eq!(folder.text("runs").len(), 2);
}

#[test]
fn a_coordinate_that_is_copied_without_its_helper_lanes_is_a_fault() {
    let folder = Folder::with(&[("k.ll", &common::text("corpus/passes/ps-sample.ll"))]);
    folder
        .run("check k.ll --stage allocation --save-mir . -- -mtriple=amdgcn-amd-amdpal -mcpu=gfx1100")
        .success();
    let after = folder.text("k.after-virtregrewriter-2.mir");
    let line = |start: &str| after.lines().find(|it| it.contains(start)).unwrap();
    let (sample, exact, whole_quads) =
        (line("= IMAGE_SAMPLE"), line("= S_AND_B32 $exec_lo"), line("= S_WQM_B32"));
    let reads_a_copy = after.replace(sample, &sample.replace("$vgpr0,", "$vgpr9,"));
    for (next, status, said) in
        [(exact, 0, "1 function proved"), (sample, 1, "stale-lanes"), (whole_quads, 1, "stale-lanes")]
    {
        let next = next.replace("$vgpr0,", "$vgpr9,");
        common::file(
            &folder.0,
            "after.mir",
            reads_a_copy.replace(&next, &format!("    $vgpr9 = COPY $vgpr0\n{next}")),
        );
        folder.says("check k.before-greedy.mir after.mir", status, said);
    }
}

#[test]
fn each_convention_owes_its_own_lanes() {
    let ir = common::text("corpus/passes/conventions.ll");
    let folder = Folder::with(&[("k.ll", &ir)]);
    folder
        .run("check k.ll --stage frames --save-mir . -- -mtriple=amdgcn-amd-amdpal -mcpu=gfx1201")
        .success();
    let after = folder.text("k.after-prologepilog.mir");
    let faults = [
        ("$vgpr16 = SCRATCH_LOAD", "$vgpr3 = SCRATCH_LOAD", "not-restored"),
        ("$vgpr1 = SCRATCH_LOAD", "$vgpr2 = SCRATCH_LOAD", "not-restored"),
        ("$exec_lo = S_MOV_B32 -1\n", "\n", "wrong-exec"),
        ("$sgpr32 = S_CSELECT_B32 480", "$sgpr32 = S_CSELECT_B32 32", "wrong-stack-pointer"),
    ];
    for (from, to, code) in faults {
        assert!(after.contains(from), "{from}");
        common::file(&folder.0, "after.mir", after.replace(from, to));
        folder.says("check --frames k.before-prologepilog.mir after.mir", 1, code);
    }
}
