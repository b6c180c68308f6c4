//! Races on global memory, and their absence, in what compilers make of everyday patterns.

use std::path::Path;
use std::process::Command;

use wavecheck::model::launch::{Given, Launch};
use wavecheck::{Code, Device};

use crate::common::{build_opencl, root, stderr, text, wavecheck};

/// Runs each kernel of `source`, which `object` is a build of, on the reference and on one thread and several.
fn check(source: &str, object: &Path, target: &str) {
    let (code, source) = (Code::read(target, std::fs::read(object).unwrap()).unwrap(), text(source));
    let names =
        Vec::from_iter(source.lines().filter_map(|it| Some(it.strip_prefix("KERNEL(")?.split_once(')')?.0)));
    assert!(names.len() > 5);
    for name in names {
        let outcomes =
            [(Device::reference(), 1), (Device::new(), 1), (Device::new(), 3)].map(|(mut device, jobs)| {
                let module = device.load(&code).unwrap();
                let buffers = ["data", "flag"].map(|name| device.allocate(name, 4096).unwrap());
                let launch = Launch::new([512, 1, 1], [128, 1, 1], buffers.map(Given::address).into());
                let ended = device.launch(&module, name, &Launch { jobs, step_limit: 2_000_000, ..launch });
                ended.map(|_| device.read(buffers[0], 4096).unwrap()).map_err(|it| (it.code, it.rendered))
            });
        let fault = outcomes[0].as_ref().err();
        assert_eq!(
            fault.map(|it| &*it.0),
            name.starts_with("racy").then_some("race"),
            "{name} on {target}: {fault:?}"
        );
        assert!(outcomes.iter().all(|it| *it == outcomes[0]), "{name} on {target} depends on how it is run");
    }
}

#[test]
fn races_are_found_on_amd() {
    let (source, folder) = ("corpus/running/races.cl", tempfile::tempdir().unwrap());
    for target in ["gfx900", "gfx942", "gfx1100", "gfx1201"] {
        let (object, mut clang) = (folder.path().join(target), Command::new("clang-22"));
        clang.args(["-target", "amdgcn-amd-amdhsa", "-nogpulib", "-O2", &format!("-mcpu={target}"), "-o"]);
        assert!(clang.arg(&object).arg(root().join(source)).status().unwrap().success());
        check(source, &object, target);
    }
}

#[test]
fn a_read_of_lds_that_comes_before_its_store_is_a_race_and_no_undefined_value() {
    let (folder, mut clang) = (tempfile::tempdir().unwrap(), Command::new("clang-22"));
    let source = "kernel void k(global int* out) { volatile local int t[256]; int x = __builtin_amdgcn_workitem_id_x(); \
                  t[x] = x; out[x] = t[x ^ OTHER]; }";
    clang.args(["-target", "amdgcn-amd-amdhsa", "-nogpulib", "-O2", "-mcpu=gfx942", "k.cl", "-o", "k.hsaco"]);
    for (other, code) in [("64", "error[missing-barrier]"), ("128", "error[undefined-store]")] {
        std::fs::write(folder.path().join("k.cl"), source.replace("OTHER", other)).unwrap();
        assert!(clang.current_dir(&folder).status().unwrap().success());
        let ran =
            wavecheck("run k.hsaco --grid 128 --group 128 --arg i32[128]").current_dir(&folder).assert();
        assert!(stderr(&ran.code(1)).contains(code), "{other}");
    }
}

#[test]
fn atomics_on_lds_race_with_its_loads_and_stores() {
    let barrier = "__builtin_amdgcn_fence(__ATOMIC_SEQ_CST, \"workgroup\"); __builtin_amdgcn_s_barrier();";
    let (sum, swap_loop) = ("__atomic_fetch_add(bins + 64, 1, 0);", "__atomic_fetch_nand(bins + 64, x, 0);");
    for (steps, status) in [
        ([barrier, sum, barrier], 0),
        ([barrier, swap_loop, barrier], 0),
        (["", sum, barrier], 1),
        ([barrier, sum, ""], 1),
    ] {
        let source = format!(
            "kernel void k(global int* out) {{ local int bins[128]; int x = __builtin_amdgcn_workitem_id_x(); \
             bins[x] = 0; {} out[x] = ((volatile local int*)bins)[x]; }}",
            steps.concat()
        );
        for engine in ["fast", "reference"] {
            let command = format!("run - --grid 128 --group 128 --arg i32[128] --engine {engine}");
            let ran =
                wavecheck(&command).write_stdin(build_opencl("gfx942", &source, &[])).assert().code(status);
            assert_eq!(stderr(&ran).contains("missing-barrier"), status == 1, "{source}");
        }
    }
}

#[test]
fn a_flat_store_to_lds_must_be_waited_for_before_a_barrier() {
    let source = r#"kernel void k(global int* out) {
        local int t[128]; int x = __builtin_amdgcn_workitem_id_x(); int* p = t + x;
        __asm volatile("flat_store_dword %0, %1\nWAIT\ns_barrier" :: "v"(p), "v"(x) : "memory");
        out[x] = ((volatile local int*)t)[x ^ 64];
    }"#;
    for (target, wait, status) in
        [("gfx942", "", 1), ("gfx942", "s_waitcnt lgkmcnt(0)", 0), ("gfx1030", "", 1)]
    {
        let code = build_opencl(target, &source.replace("WAIT", wait), &["-cl-std=CL2.0"]);
        let ran =
            wavecheck("run - --grid 128 --group 128 --arg i32[128]").write_stdin(code).assert().code(status);
        assert_eq!(stderr(&ran).contains("not waited for before the barrier"), status == 1);
    }
}

#[test]
fn races_are_found_on_intel() {
    let (source, folder) = ("corpus/running/races-intel.cl", tempfile::tempdir().unwrap());
    for device in ["tgllp", "pvc"] {
        let mut ocloc = Command::new("ocloc");
        ocloc.args([
            "compile",
            "-q",
            "--format",
            "zebin",
            "-output_no_suffix",
            "-output",
            "k.elf",
            "-device",
            device,
        ]);
        assert!(ocloc.arg("-file").arg(root().join(source)).current_dir(&folder).status().unwrap().success());
        check(source, &folder.path().join("k.elf"), device);
    }
}
