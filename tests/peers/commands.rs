//! The commands, on good input and on bad.

use std::path::PathBuf;

use tempfile::TempDir;
use wavecheck_amd::target::Target;
use wavecheck_interop::llc::Llc;
use wavecheck_interop::tool::Tool;

use crate::common::{self, build_opencl, file, stderr, stdout, wavecheck};

const SCALE: &str = "
    typedef struct { char shift; float factor; } Settings;
    kernel void scale(global const float *in, global float *out, Settings settings, local float *tile) {
        uint item = __builtin_amdgcn_workitem_id_x(), first = __builtin_amdgcn_workgroup_id_x() * __builtin_amdgcn_workgroup_size_x();
        tile[item] = in[first + item] * settings.factor + OFFSET;
        __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, \"workgroup\");
        __builtin_amdgcn_s_barrier();
        out[first + item] = tile[item ^ settings.shift];
    }";

const IR: &str = r#"
define amdgpu_kernel void @double(ptr addrspace(1) %p) #0 {
  %x = load i32, ptr addrspace(1) %p
  %y = shl i32 %x, 1
  store i32 %y, ptr addrspace(1) %p
  ret void
}
attributes #0 = { "target-cpu"="gfx1100" }
"#;

fn scale(folder: &TempDir, name: &str, flags: &[&str]) -> PathBuf {
    file(folder, name, build_opencl("gfx1100", SCALE, flags))
}

#[test]
fn a_compiled_program_is_read_by_llvm_and_runs() {
    let folder = TempDir::new().unwrap();
    let object = folder.path().join("collatz.hsaco");
    wavecheck("compile corpus/programs/collatz.wave -o").arg(&object).assert().success();
    let listed = |tool: &str, flag: &str| {
        String::from_utf8(Tool::llvm(tool).arg(flag).arg(&object).run("").unwrap().stdout).unwrap()
    };
    let (code, notes) = (listed("llvm-objdump", "-d"), listed("llvm-readelf", "--notes"));
    assert!(
        code.contains("<main>:") && code.contains("s_cbranch_execz") && !code.contains(".long"),
        "{code}"
    );
    assert!(notes.contains("main.kd") && notes.contains("global_buffer"), "{notes}");
    let run = wavecheck("run --grid 3 --group 3 --arg u32[12]").arg(&object).assert().success();
    assert_eq!(stdout(&run), "argument 0: u32[12]=0,0,0,0,1,0,0,0,7,0,0,0\n");
}

#[test]
fn a_kernel_runs_with_a_struct_shared_memory_and_a_barrier() {
    let folder = TempDir::new().unwrap();
    let object = scale(&folder, "scale.hsaco", &["-DOFFSET=0"]);
    let run = |out: &str| {
        wavecheck("run --json --grid 128 --group 64 --arg f32[128]=iota --arg")
            .args([out, "--arg", "{i8=32;f32=0.5}", "--arg", "shared[256]"])
            .arg(&object)
            .assert()
    };
    let values = &common::json(&run("f32[128]").success())["buffers"][1]["values"];
    assert_eq!([&values[0], &values[33], &values[127]], [16.0, 0.5, 47.5]);
    let overrun = stderr(&run("f32[100]").code(1));
    assert!(
        overrun.contains("byte 400 of argument 1 (400 bytes)")
            && overrun.contains("lane 4 of wave 1 of workgroup 1"),
        "{overrun}"
    );
}

#[test]
fn diff_tells_builds_that_agree_from_builds_that_do_not() {
    let folder = TempDir::new().unwrap();
    let plain = scale(&folder, "plain.hsaco", &["-DOFFSET=0"]);
    wavecheck("diff")
        .arg(&plain)
        .arg(scale(&folder, "wide.hsaco", &["-DOFFSET=0", "-mwavefrontsize64"]))
        .assert()
        .success();
    let different =
        wavecheck("diff").arg(&plain).arg(scale(&folder, "other.hsaco", &["-DOFFSET=1"])).assert().code(1);
    assert!(stderr(&different).contains("of argument 1"));
    let idle =
        file(&folder, "idle.hsaco", build_opencl("gfx1100", "kernel void idle(global int *p) {}", &[]));
    assert!(stdout(&wavecheck("diff").args([&idle, &idle]).assert().code(3)).contains("stores nothing"));
}

#[test]
fn llc_finishes_what_alloc_writes() {
    let folder = TempDir::new().unwrap();
    let before = file(
        &folder,
        "before.mir",
        Llc::default().before_allocation(Target::GFX1100, IR.as_bytes()).unwrap(),
    );
    let after = folder.path().join("after.mir");
    let figures = common::json(&wavecheck("alloc --json -o").args([&after, &before]).assert().success());
    assert!(figures["alloc_seconds"].as_f64() > Some(0.0) && figures["functions"][0]["name"] == "double");
    Llc::default().finish(Target::GFX1100, &common::text(after)).unwrap();
}

#[test]
fn malformed_input_is_refused_with_its_place_and_leaves_the_output_alone() {
    let folder = TempDir::new().unwrap();
    let mir = Llc::default().before_allocation(Target::GFX1100, IR.as_bytes()).unwrap();
    let line = 1 + mir.lines().position(|line| line.contains("S_ENDPGM")).unwrap();
    let output = file(&folder, "output", "as it was");
    let cases = [
        (
            "compile",
            "bad.wave",
            "output out[16]\n%x: i32 = add %y, 1\n".to_owned(),
            "bad.wave:2:15".to_owned(),
            "%y is not defined",
        ),
        (
            "compile",
            "bad.wave",
            "%x: uniform i32 = lane_id".to_owned(),
            "bad.wave:1:1".to_owned(),
            "cannot be uniform",
        ),
        (
            "alloc",
            "bad.mir",
            mir.replace("S_ENDPGM 0", "S_ENDPGM $eax"),
            format!("bad.mir:{line}:14"),
            "unknown register",
        ),
        ("alloc", "bad.mir", IR.to_owned(), "bad.mir:2:1".to_owned(), "this is not MIR"),
    ];
    for (command, name, text, place, cause) in cases {
        let message = stderr(
            &wavecheck(command).arg(file(&folder, name, text)).arg("-o").arg(&output).assert().code(2),
        );
        assert!(message.contains(&place) && message.contains(cause), "{message}");
    }
    assert_eq!(common::text(&output), "as it was");

    let object = std::fs::read(scale(&folder, "whole.hsaco", &["-DOFFSET=0"])).unwrap();
    let message = stderr(
        &wavecheck("run --grid 1 --group 1").arg(file(&folder, "cut.hsaco", &object[..700])).assert().code(2),
    );
    assert!(message.contains("cut.hsaco: at byte"), "{message}");
}

#[test]
fn a_missing_llc_names_its_package() {
    let folder = TempDir::new().unwrap();
    let run = wavecheck("verify").arg(file(&folder, "k.ll", IR)).env("PATH", folder.path()).assert().code(2);
    assert!(stderr(&run).contains("install the Debian package llvm-22"));
}

#[test]
fn bash_completes_commands_and_flags() {
    let script = stdout(&wavecheck("completions bash").assert().success());
    let offered = |words: &str| {
        let ask = "COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _wavecheck wavecheck \"${COMP_WORDS[-1]}\" \"${COMP_WORDS[-2]}\"";
        let asked = format!("{script}\nCOMP_WORDS=(wavecheck {words}); {ask}; echo \"${{COMPREPLY[*]}}\"");
        String::from_utf8(Tool::new("bash", "bash").run(asked).unwrap().stdout).unwrap()
    };
    assert_eq!(["ver", "verify --ex", "still"].map(offered), ["verify\n", "--example\n", "\n"]);
}

#[test]
fn the_library_checks_llvm_ir() {
    use wavecheck::{Status, check};
    let status = |ir: &str| {
        check::ir("k.ll", ir.as_bytes(), &Llc::default(), &Default::default()).map(|it| it.status())
    };
    assert_eq!(status(IR).unwrap(), Status::Holds);
    assert_eq!(status("declare void @f()").unwrap_err().status, Status::Undecided);
}
