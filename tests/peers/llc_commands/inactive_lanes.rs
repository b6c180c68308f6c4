//! `alloc` and `verify` on functions with WWM, WQM and each calling convention.

use wavecheck_amd::banks::Caps;
use wavecheck_core::problem::{Edit, Lanes};
use wavecheck_driver::mir::Allocated;
use wavecheck_interop::mir::Module;

use super::Folder;
use crate::common;

const HSA: &str = "-mtriple=amdgcn-amd-amdhsa -mcpu=gfx1030";
const PAL: &str = "-mtriple=amdgcn-amd-amdpal -mcpu=gfx1201";
const RESUME: &str = "-start-after=virtregrewriter,2 -verify-machineinstrs";

/// With the input as `k.ll`, and as `before.mir` when it gets to the allocator.
fn folder(name: &str, flags: &str) -> Folder {
    let folder = Folder::with(&[("k.ll", &common::text(format!("corpus/passes/{name}.ll")))]);
    folder.run_other(&format!("llc-22 {flags} -stop-before=greedy k.ll -o before.mir"));
    // A launch has no helper lanes, so `quads` starts with one lane of each quad.
    let mut mir = folder.text("before.mir");
    if let Some(quads) = mir.find("name:            quads") {
        let first = quads + mir[quads..].find("\n    %").unwrap();
        mir.insert_str(first, "\n    $exec_lo = S_MOV_B32 286331153");
        common::file(&folder.0, "before.mir", mir);
    }
    folder
}

#[test]
fn kernels_that_depend_on_inactive_lanes_store_what_llvms_build_does() {
    let folder = folder("inactive-lanes", HSA);
    for flags in ["--target gfx1030", "--target gfx1030 --max-vgprs 10", "--target gfx942 --max-vgprs 10"] {
        folder.says(&format!("verify k.ll {flags}"), 0, "3 of 3 kernels compared");
    }
}

#[test]
fn llc_lowers_the_frames_of_each_convention() {
    for name in ["callees", "chain", "conventions", "ps-loop", "whole-wave-call"] {
        let folder = folder(name, PAL);
        folder.run("alloc before.mir --target gfx1201 -o after.mir").success();
        for side in ["before", "after"] {
            folder.run_other(&format!(
                "llc-22 {PAL} {RESUME} -stop-{side}=prologepilog after.mir -o {side}-frames.mir"
            ));
        }
        folder.run("check before-frames.mir after-frames.mir --target gfx1201 --stage frames").success();
    }
}

#[test]
fn tail_calls_and_arguments_in_callee_saved_sgprs_are_verified() {
    folder("callees", PAL).says(&format!("verify k.ll -- {PAL}"), 0, "6 functions proved");
    let folder = folder("conventions", PAL);
    folder.says(&format!("verify k.ll -- {PAL}"), 0, "3 functions proved");
    common::file(&folder.0, "k.ll", folder.text("k.ll").replace("sideeffect \"\"", "sideeffect \"s_nop 0\""));
    folder.says(&format!("verify k.ll -- {PAL}"), 3, "in flight at a jump");
}

#[test]
fn the_checker_refuses_moves_that_leave_out_inactive_lanes() {
    for (name, flags, target, index) in [
        ("ps-loop", PAL, "gfx1201", 0),
        ("inactive-lanes", HSA, "gfx1030", 0),
        ("inactive-lanes", HSA, "gfx1030", 3),
    ] {
        let text = folder(name, flags).text("before.mir");
        let (module, caps) = (Module::read(&text).unwrap(), Caps { vgprs: Some(10), sgprs: None });
        let mut allocated = Allocated::new(&module, index, target.parse().unwrap(), caps).unwrap();
        assert!(allocated.judged().check().is_ok());
        for (_, edit) in &mut allocated.allocation.edits {
            if let Edit::Move { lanes, .. } | Edit::Swap { lanes, .. } = edit {
                *lanes = Lanes::Running;
            }
        }
        assert_eq!(allocated.judged().check().unwrap_err().finish().code, "stale-lanes", "{name} {index}");
    }
}

#[test]
fn the_model_shows_what_is_lost_without_each_precaution() {
    let folder = folder("inactive-lanes", HSA);
    folder.run_other(&format!("llc-22 {HSA} -start-before=greedy before.mir -filetype=obj -o theirs.o"));
    let allocated = |caps: &str| {
        folder.run(&format!("alloc before.mir --target gfx1030 -o after.mir {caps}")).success();
        folder.text("after.mir")
    };
    let (roomy, tight) = (allocated(""), allocated("--max-vgprs 10"));
    let masked = tight.replace("$exec_lo = S_MOV_B32 -1", "S_NOP 0");
    let unsaved: String = roomy.split_inclusive('\n').filter(|it| !it.contains("wwmReservedRegs")).collect();
    for (kernel, right, wrong) in [("quads", &tight, &masked), ("caller", &roomy, &unsaved)] {
        for (mir, status) in [(right, 0), (wrong, 1)] {
            common::file(&folder.0, "ours.mir", mir);
            folder.run_other(&format!("llc-22 {HSA} {RESUME} ours.mir -filetype=obj -o ours.o"));
            folder.run(&format!("diff theirs.o ours.o --kernel {kernel}")).code(status);
        }
    }
}

#[test]
fn set_inactive_needs_its_mask_although_llc_marks_it_undefined() {
    let folder = folder("inactive-lanes", HSA);
    folder.run_other(&format!(
        "llc-22 {HSA} -start-before=greedy -stop-after=virtregrewriter,2 before.mir -o after.mir"
    ));
    let (check, after) = ("check before.mir after.mir --target gfx1030", folder.text("after.mir"));
    folder.run(check).success();
    let line = after.lines().find(|it| it.contains("V_SET_INACTIVE")).unwrap();
    let (sources, _) = line.rsplit_once("undef ").unwrap();
    common::file(
        &folder.0,
        "after.mir",
        after.replace(line, &format!("{sources}undef $sgpr90, implicit $exec")),
    );
    folder.says(check, 1, "never-arrives");
}

#[test]
fn dynamic_vgprs_have_eight_blocks_at_most() {
    let ir = r#"define amdgpu_cs void @k(ptr addrspace(1) inreg %p) "amdgpu-dynamic-vgpr-block-size"="16" {
      %v = load volatile <160 x i32>, ptr addrspace(1) %p
      store volatile <160 x i32> %v, ptr addrspace(1) %p
      ret void
    }"#;
    let folder = Folder::with(&[("k.ll", ir)]);
    folder.run_other(&format!("llc-22 {PAL} -stop-before=greedy k.ll -o before.mir"));
    folder.run("alloc before.mir --target gfx1201 -o after.mir").success();
    let after = folder.text("after.mir");
    assert!(after.contains("vgpr127") && !after.contains("vgpr128"));
}
