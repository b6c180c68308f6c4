//! Kernels on the model of every target.

use std::path::PathBuf;

use tempfile::TempDir;
use wavecheck_amd::target::Target;
use wavecheck_interop::code_object;
use wavecheck_interop::llc::{self, Llc};
use wavecheck_interop::tool::Tool;

use crate::common::{self, build_opencl, file, json, script, script_command, stderr, stdout, wavecheck};

const ITEM: &str = "-DITEM=__builtin_amdgcn_workitem_id_x()";

fn kernel(folder: &TempDir, target: &str, source: &str, flags: &[&str]) -> PathBuf {
    file(folder, "k.hsaco", build_opencl(target, source, &[flags, &[ITEM]].concat()))
}

fn values(run: &assert_cmd::assert::Assert, buffer: usize) -> Vec<f64> {
    json(run)["buffers"][buffer]["values"].as_array().unwrap().iter().map(|it| it.as_f64().unwrap()).collect()
}

#[test]
fn each_target_has_llvms_number() {
    for target in Target::all() {
        let object = Llc::default().build(target, b"define void @f() { ret void }").unwrap();
        assert_eq!(code_object::target_id(&object).unwrap().0, target);
    }
}

fn piglit_file(name: &str) -> String {
    format!("piglit:tests/cl/program/execute/{name}.cl")
}

#[test]
fn piglits_values_come_out_on_every_target() {
    let [int3, calls, doubles, mix, local] =
        ["v3i32-stack-array", "calls-workitem-id", "scalar-arithmetic-double", "mad-mix", "local-memory"]
            .map(piglit_file);
    script("piglit", &["--level=2", &int3, &doubles, &mix, &local]);
    script("piglit", &["--level=0", &calls, &doubles, &mix, &local]);
    // Unoptimized, ocloc stores the undefined fourth element of an `int3`.
    script("piglit", &["--level=0", "--mcpu=gfx900", "--mcpu=gfx942", "--mcpu=gfx1201", &int3]);
}

/// For xehpc, ocloc's callee copies `r0` over the local ids in z.
#[test]
fn optimized_callees_get_their_ids_but_for_one_fault_of_ocloc() {
    let run =
        script_command("piglit").args(["--level=2", &piglit_file("calls-workitem-id")]).assert().code(1);
    let (table, failures) = (stdout(&run), stderr(&run));
    let expected =
        "xehpc calls-workitem-id.cl [Callee function use get_global_id 0..2]: error[undefined-address]";
    assert!(failures.starts_with(expected) && failures.lines().count() == 1, "{failures}");
    let not_clean = Vec::from_iter(table.lines().skip(2).filter(|row| !row.ends_with("| 4 | 0 | 0 | 0 |")));
    assert_eq!(not_clean, ["| xehpc | 3 | 0 | 1 | 0 |"]);
}

#[test]
fn every_program_holds_on_every_target_and_llvm_reads_its_descriptor() {
    let (folder, programs) = (TempDir::new().unwrap(), common::files("corpus/programs", "wave"));
    for target in Target::of_each_family() {
        wavecheck("verify --max-vgprs 16 --target").arg(target.name()).args(&programs).assert().success();
        let object = folder.path().join("spills.hsaco");
        let words = "compile corpus/programs/pressure-at-join.wave --max-vgprs 10 --target";
        wavecheck(words).args([target.name(), "-o"]).arg(&object).assert().success();
        let listed = Tool::llvm("llvm-objdump")
            .args(["-D", "-j", ".rodata", "-j", ".text"])
            .arg(&object)
            .run("")
            .unwrap();
        let listed = String::from_utf8(listed.stdout).unwrap();
        assert!(listed.contains(".end_amdhsa_kernel") && listed.contains("scratch_store"), "{listed}");
    }
}

#[test]
fn instructions_are_kept_apart_where_the_target_needs_it() {
    let folder = TempDir::new().unwrap();
    let program = "output out[64]\n%a: i32 = load out[0]\n%c: i1 = ult %a, 5\n%r: i32 = select %c, %a, 9\nstore out[0], %r\n";
    let program = file(&folder, "p.wave", program);
    for (target, between) in [
        ("gfx900", ""),
        ("gfx942", "s_nop 1"),
        ("gfx1100", ""),
        ("gfx1201", "s_wait_alu depctr_va_sdst(0) depctr_va_vcc(0)"),
    ] {
        let code =
            stdout(&wavecheck("compile --emit asm --target").arg(target).arg(&program).assert().success());
        let after_compare = code.lines().skip_while(|line| !line.contains("v_cmp_")).skip(1);
        let found: String =
            after_compare.take_while(|line| !line.contains("v_cndmask")).map(str::trim).collect();
        assert_eq!(found, between, "{code}");
    }
}

#[test]
fn matrices_are_multiplied() {
    // A[i][k] is i + k and B[k][j] is k - 2j, laid out by hand from AMD's manuals.
    let source = "
        #pragma OPENCL EXTENSION cl_khr_fp16 : enable
        kernel void k(global float *out) {
            int low = ITEM % 16, high = ITEM / 16;
        #ifdef __gfx942__
            half4 a, b;
            for (int k = 0; k < 4; k++) { a[k] = low + 4 * high + k; b[k] = 4 * high + k - 2 * low; }
            float4 d = __builtin_amdgcn_mfma_f32_16x16x16f16(a, b, (float4)1, 0, 0, 0);
            for (int r = 0; r < 4; r++) out[16 * (4 * high + r) + low] = d[r];
        #else
            half16 a, b;
            for (int k = 0; k < 16; k++) { a[k] = low + k; b[k] = k - 2 * low; }
            float8 d = __builtin_amdgcn_wmma_f32_16x16x16_f16_w32(a, b, (float8)1);
            for (int r = 0; r < 8; r++) out[16 * (2 * r + high) + low] = d[r];
        #endif
        }";
    let product = |at: i32| f64::from(1 + (0..16).map(|k| (at / 16 + k) * (k - 2 * (at % 16))).sum::<i32>());
    for (target, lanes) in [("gfx942", 64), ("gfx1100", 32)] {
        let folder = TempDir::new().unwrap();
        let words = format!("run --json --grid {lanes} --group {lanes} --arg f32[256]");
        let run = wavecheck(&words).arg(kernel(&folder, target, source, &[])).assert().success();
        assert_eq!(values(&run, 0), (0..256).map(product).collect::<Vec<_>>());
    }
}

#[test]
fn a_missing_barrier_is_a_fault() {
    let source = "kernel void k(global int *out) {
        volatile local int tile[128];
        tile[ITEM] = ITEM;
        __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, \"workgroup\");
        BARRIER;
        out[ITEM] = tile[ITEM % 32];
    }";
    for target in ["gfx900", "gfx1201"] {
        let folder = TempDir::new().unwrap();
        let run = |barrier| {
            wavecheck("run --grid 128 --group 128 --arg i32[128]")
                .arg(kernel(&folder, target, source, &[barrier]))
                .assert()
        };
        run("-DBARRIER=__builtin_amdgcn_s_barrier()").success();
        let said = stderr(&run("-DBARRIER=").code(1));
        assert!(
            said.contains("missing-barrier")
                && said.contains("with wave 0")
                && said.contains("lane 0 of wave 1"),
            "{said}"
        );
    }
}

#[test]
fn atomics_stay_atomic_when_workgroups_run_in_parallel() {
    let folder = TempDir::new().unwrap();
    let source = "kernel void k(global uint *sums, global uchar *bytes) {
        for (int n = 0; n < 200; n++) __atomic_fetch_add(sums + (ITEM + n) % 2, 1, __ATOMIC_RELAXED);
        for (int n = 0; n < 200; n++) ((volatile global uchar *)bytes)[ITEM * 64 + __builtin_amdgcn_workgroup_id_x()] += 1;
    }";
    let words = "run --json --jobs 4 --grid 4096 --group 64 --arg u32[2] --arg u8[4096]";
    let run = wavecheck(words).arg(kernel(&folder, "gfx942", source, &[])).assert().success();
    assert_eq!((values(&run, 0), values(&run, 1)), (vec![409_600.0; 2], vec![200.0; 4096]));
}

fn array(folder: &TempDir, name: &str, numbers: &[f32]) -> PathBuf {
    let header = format!("{{'descr': '<f4', 'fortran_order': False, 'shape': ({},), }}", numbers.len());
    let header = [&b"\x93NUMPY\x01\x00\x76\x00"[..], format!("{header:117}\n").as_bytes()].concat();
    file(folder, name, [header, numbers.iter().flat_map(|it| it.to_le_bytes()).collect()].concat())
}

#[test]
fn assembly_text_is_run_traced_and_compared() {
    let folder = TempDir::new().unwrap();
    let clang = Tool::llvm("clang")
        .args("-x cl -target amdgcn-amd-amdhsa -mcpu=gfx90a:xnack- -nogpulib -O2 -S -o - -".split(' '));
    let text =
        clang.arg(ITEM).run("kernel void k(global float *out) { out[ITEM] = ITEM * 1.5f; }").unwrap().stdout;
    let text = file(&folder, "k.s", text);
    let run = |words: &str, expected: &[f32]| {
        let mut command = wavecheck(&format!("run --grid 3 --group 3 --arg f32[3] {words} --expect"));
        command.args([&array(&folder, "expected.npy", expected), &text]).assert()
    };
    let trace = stderr(&run("--trace", &[0.0, 1.5, 3.0]).success());
    assert!(
        trace.contains("exec=0x7  v_mul_f32_e32") && trace.contains(" 1:0x3fc00000 2:0x40400000"),
        "{trace}"
    );
    assert!(stderr(&run("", &[0.0, 1.5, 3.01]).code(1)).contains("element 2 of argument 0 is 3.0"));
    run("--rtol 0.01", &[0.0, 1.5, 3.01]).success();
    run("--atol 100", &[0.0, 1.5, f32::NAN]).code(1);
    run("", &[0.0, 1.5]).code(2);
}

#[test]
fn diff_shows_the_lanes_that_llvm_19_loses() {
    let (folder, ir) =
        (TempDir::new().unwrap(), common::text("corpus/findings/spill-before-exec-restore.ll"));
    let builds = ["llc-22", "llc-19"].map(|name| {
        let object = std::process::Command::new(name)
            .args(["-mtriple=amdgcn-amd-amdhsa", "-mcpu=gfx900", "-filetype=obj", "-o", "-"])
            .arg(file(&folder, "k.ll", &ir))
            .output();
        file(&folder, name, llc::link(object.unwrap().stdout).unwrap())
    });
    let said = stderr(&wavecheck("diff").args(builds).assert().code(1));
    assert!(said.contains("32 lanes"), "{said}");
}

#[test]
fn every_command_takes_each_kind_of_target() {
    for target in
        ["gfx940", "gfx1010", "gfx1012", "gfx1151", "gfx9-generic", "gfx9-4-generic", "gfx12-generic"]
    {
        let folder = TempDir::new().unwrap();
        file(&folder, "k.wave", common::text("corpus/programs/collatz.wave"));
        let run = |words: &str| {
            let words = words.replace("TARGET", target);
            stdout(&wavecheck(&words).current_dir(folder.path()).assert().success())
        };
        run("verify k.wave --target TARGET");
        run("compile k.wave --target TARGET -o ours.hsaco");
        assert!(run("disasm ours.hsaco").contains(target));
        run("compile k.wave --target TARGET --emit asm -o k.s");
        run("asm k.s --target TARGET -o k.bin");
        run("hazards k.s --target TARGET");

        run("compile k.wave --target TARGET --emit llvm -o k.ll");
        run("check k.ll --target TARGET --save-mir mir");
        run("alloc mir/k.before-greedy.mir --target TARGET -o allocated.mir");
        run("verify k.ll --target TARGET");

        let ir = common::text(folder.path().join("k.ll"));
        let built = Llc::default().build(target.parse().unwrap(), ir.as_bytes()).unwrap();
        file(&folder, "llvm.o", built);
        run("hazards ours.hsaco llvm.o");
        let [ours, llvms] = ["ours.hsaco", "llvm.o"]
            .map(|it| run(&format!("run {it} --json --grid 16 --group 16 --arg u32[64]")))
            .map(|it| serde_json::from_str::<serde_json::Value>(&it).unwrap()["buffers"][0]["values"].take());
        assert_eq!((&ours[4 * 6], &ours), (&16.into(), &llvms), "7 reaches 1 in 16 steps");
        run("diff llvm.o llvm.o");
        run("fuzz --programs 8 --target TARGET");
    }
}
