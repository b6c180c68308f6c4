//! The passes of llc that only move values, and the one that changes modes.

use std::os::unix::fs::PermissionsExt;

use tempfile::TempDir;
use wavecheck_interop::tool::Tool;

use crate::common::{self, file, json, wavecheck};

fn sed(script: &str, text: &[u8]) -> Vec<u8> {
    Tool::new("sed", "sed").args(["-E", script]).run(text).unwrap().stdout
}

fn around(pass: &str, ir: &str, flags: &str) -> [Vec<u8>; 2] {
    let llc = Tool::llvm("llc").args(flags.split(' ')).args(["-o", "-"]);
    ["before", "after"].map(|when| llc.clone().arg(format!("-stop-{when}={pass}")).run(ir).unwrap().stdout)
}

/// The code of the one report on two MIR files, if there is any.
fn report(before: &[u8], after: &[u8]) -> Option<String> {
    let folder = TempDir::new().unwrap();
    let files = [file(&folder, "before.mir", before), file(&folder, "after.mir", after)];
    let results = json(&wavecheck("check --json --stage values").args(files).assert());
    let functions = results["functions"].as_array().unwrap();
    functions.iter().find_map(|it| Some(it["report"]["code"].as_str()?.to_owned()))
}

#[test]
fn faults_in_the_modes_of_shaders_are_found() {
    let ir = common::text("corpus/passes/modes.ll");
    let [before, after] = around("si-wqm", &ir, "-mtriple=amdgcn-amd-amdpal -mcpu=gfx1030");
    assert_eq!(report(&before, &after), None);
    for (what, edit, code) in [
        ("a store in helper lanes", r"/V_CMP_GT_I32/{n;d}", "wrong-exec"),
        ("no helpers after that store", r"/OFFEN_exact/{n;d}", "stale-lanes"),
        (
            "whole quads within a branch",
            r"/V_MUL_F32/i\    $exec_lo = S_WQM_B32 $exec_lo, implicit-def $scc",
            "wrong-exec",
        ),
        ("a demotion that ends helpers", r"s/S_WQM_B32 (%[0-9]+),.*/COPY \1/", "stale-lanes"),
        ("a demotion of the other lanes", r"/V_CMP_NE_U32/{n;s/S_ANDN2/S_AND/}", "wrong-path"),
        (
            "a live mask with helpers",
            r"s/(sreg_32_xm0_xexec = COPY) %[0-9]+$/\1 $exec_lo/;/V_ADD_F32/{n;d}",
            "wrong-exec",
        ),
        ("a kill that spares NaNs", "s/V_CMP_NLE_F32/V_CMP_GT_F32/", "wrong-operand"),
        ("a kill that leaves exec alone", "/S_ANDN2_B32_term/d", "wrong-exec"),
        ("a count from another field", "s/458760/458761/", "wrong-exec"),
        ("WWM that ends early", "/V_MUL_LO_U32/{h;d};/EXIT_STRICT_WWM/G", "stale-lanes"),
        ("WWM that ends late", "/EXIT_STRICT_WWM/{h;d};/V_XOR_B32/G", "wrong-exec"),
    ] {
        assert_eq!(report(&before, &sed(edit, &after)).as_deref(), Some(code), "{what}");
    }
}

#[test]
fn real_faults_are_blamed_on_their_passes() {
    for (name, pass) in [
        ("gather-without-helper-lanes", "si-wqm"),
        ("helper-lanes-left-on", "si-optimize-exec-masking-pre-ra"),
        ("dynamic-lds-taken-to-be-apart", "machine-scheduler"),
    ] {
        let results = json(
            &wavecheck(&format!("check --json corpus/findings/{name}.ll -- -mcpu=gfx1030")).assert().code(1),
        );
        assert!(results["functions"].as_array().unwrap().iter().any(|it| it["pass"] == pass), "{results}");
    }
}

#[test]
fn a_load_may_pass_a_store_only_if_the_ir_keeps_them_apart() {
    let ir = |attribute: &str| {
        format!(
            "define i32 @f(ptr addrspace(1) {attribute} %p, ptr addrspace(1) %q, i32 %x) {{
               store i32 %x, ptr addrspace(1) %p
               %y = load i32, ptr addrspace(1) %q
               ret i32 %y
             }}"
        )
    };
    for (attribute, expected) in [("noalias", None), ("", Some("reordered"))] {
        let [mir, _] = around(
            "postrapseudos",
            &ir(attribute),
            "-mtriple=amdgcn -mcpu=gfx900 -enable-misched=0 -pre-RA-sched=source",
        );
        // The load gets a register that the store does not read.
        let mir = sed(r"s/\$vgpr0 = GLOBAL_LOAD/$vgpr9 = GLOBAL_LOAD/;/SI_RETURN/s/vgpr0/vgpr9/", &mir);
        let swapped = sed("/= GLOBAL_LOAD|GLOBAL_STORE/{N;s/(.*)\\n(.*)/\\2\\n\\1/}", &mir);
        assert_ne!(mir, swapped);
        assert_eq!(report(&mir, &swapped).as_deref(), expected, "{attribute}");
    }
}

#[test]
fn each_pass_is_blamed_for_a_fault_that_it_brings_in() {
    let folder = TempDir::new().unwrap();
    let ir =
        "define amdgpu_kernel void @f(ptr addrspace(3) %p) {\nstore i32 7, ptr addrspace(3) %p\nret void\n}";
    let passes = "early-machinelicm machine-sink si-opt-vgpr-liverange phi-node-elimination si-lower-control-flow \
        twoaddressinstruction register-coalescer rename-independent-subregs machine-scheduler si-wqm si-optimize-exec-masking-pre-ra \
        stack-slot-coloring,1 machine-cp machinelicm si-optimize-exec-masking postra-machine-sink branch-folder tailduplication \
        postrapseudos postmisched block-placement gcn-create-vopd";
    for instance in passes.split(' ') {
        // From that pass on, the dumps show the store with another offset.
        let (pass, earlier) = instance.split_once(',').unwrap_or((instance, "0"));
        let edit = format!(
            r#"/Dump After.*\({pass}\)/ {{ seen++ }} seen > {earlier} && /DS_WRITE/ {{ sub(/, 0, 0,/, ", 4, 0,") }} 1"#
        );
        let script = format!(
            "#!/bin/bash\nset -o pipefail\n{{ llc-22 -print-after={pass} \"$@\" 2>&1 >&3 | awk '{edit}' >&2; }} 3>&1\n"
        );
        let llc = file(&folder, "llc", script);
        std::fs::set_permissions(&llc, std::fs::Permissions::from_mode(0o755)).unwrap();
        let run = wavecheck("check --json --stage values --target gfx1100 --llc")
            .args([llc, file(&folder, "k.ll", ir)])
            .assert()
            .code(1);
        assert_eq!(json(&run)["functions"][0]["pass"], instance);
    }
}
