//! Programs on Intel targets, beside iga64 and ocloc.

use arbitrary::Unstructured;
use tempfile::TempDir;
use wavecheck_driver::backend::Dialect;
use wavecheck_driver::program::Compiled;
use wavecheck_fuzz::generate::{self, bytes_of};
use wavecheck_impl::target::Target as AnyTarget;
use wavecheck_impl::xe::asm::assemble;
use wavecheck_interop::tool::Tool;
use wavecheck_interop::zebin;
use wavecheck_xe::target::Target;

use crate::common::{file, stderr, stdout, wavecheck};

fn intel(program: &str) -> Tool {
    Tool::new(program, if program == "iga64" { "libigc-tools" } else { "intel-opencl-icd" })
}

/// iga64 makes our bytes of our text, with no warning about a region or a type.
#[test]
fn iga64_agrees_with_every_instruction_that_is_emitted() {
    let folder = TempDir::new().unwrap();
    for (seed, target) in (0..60).zip(Target::ALL.into_iter().cycle()) {
        let case =
            generate::case(&mut Unstructured::new(&bytes_of(seed)), AnyTarget::Xe(target), Dialect::Whole);
        let text =
            Compiled::new(&case.program, case.options).and_then(|it| it.listing()).unwrap().to_string();
        let (source, code) = (file(&folder, "k.asm", &text), folder.path().join("k.krn"));
        let iga = intel("iga64").args(["-a", "-Wall", &format!("-p={}", target.iga_platform()), "-o"]);
        assert_eq!(iga.args([&code, &source]).run("").unwrap().stderr, "", "seed {seed}");
        assert!(std::fs::read(code).unwrap() == assemble(target, &text).unwrap(), "seed {seed}");
    }
}

/// The model and the back end could share a wrong idea of a descriptor, but not with iga64.
#[test]
fn iga64_reads_the_messages_as_they_are_meant() {
    let folder = TempDir::new().unwrap();
    let program = "output out[64]\nshared tile[16]\n%a: i32x3 = load out[0]\n%b: i16 = load tile[1]\nstore out[1], %a\nstore out[0], %b\n";
    let program = file(&folder, "p.wave", program);
    for (target, expected) in [
        (
            Target::Gen12Lp,
            [
                "rd:6; untyped surface read with xyz",
                "rd:2; byte gathering read 16b",
                "wr:2+2, rd:0; byte scattering write 16b",
                "hword scratch block write x2",
            ],
        ),
        (
            Target::XeHpc,
            [
                "rd:3; load.ugm.d32x3.a32.bti[0]",
                "rd:1; load.slm.d16u32.a32",
                "wr:1+1, rd:0; store.ugm.d16u32.a32.bti[0]",
                "hword scratch block write x2",
            ],
        ),
    ] {
        let built = wavecheck(&format!("compile -o - --max-vgprs 5 --target {target}"))
            .arg(&program)
            .assert()
            .success();
        let code = file(&folder, "k.krn", &zebin::read(&built.get_output().stdout).unwrap().kernels[0].code);
        let listed =
            intel("iga64").args(["-d", &format!("-p={}", target.iga_platform())]).arg(code).run("").unwrap();
        let listed = String::from_utf8(listed.stdout).unwrap();
        assert!(expected.iter().all(|it| listed.contains(it)), "{listed}");
    }
}

#[test]
fn a_compiled_program_is_a_valid_zebin_and_runs() {
    let folder = TempDir::new().unwrap();
    let program = file(
        &folder,
        "p.wave",
        "output out[16]\n%lane: i32 = lane_id\n%sum: i32 = scan add %lane\nstore out[0], %sum\n",
    );
    let built = folder.path().join("p.zebin");
    wavecheck("compile --target dg2 --simd 8 --max-vgprs 4 -o").args([&built, &program]).assert().success();
    let said = intel("ocloc").args(["validate", "-file"]).arg(&built).run("").unwrap().stdout;
    assert!(String::from_utf8(said).unwrap().contains("Binary is VALID"));
    let ran = stdout(&wavecheck("run --grid 8 --group 8 --arg u32[32]").arg(&built).assert().success());
    assert!(ran.contains("=0,0,0,0,1,0,0,0,3,0,0,0,6,") && ran.ends_with(",28,0,0,0\n"), "{ran}");
}

#[test]
fn ocloc_stores_what_the_interpreter_does() {
    let programs = ["collatz", "floats", "narrow", "shuffle", "tuples", "votes", "wide"]
        .map(|name| format!("corpus/programs/{name}.wave"));
    for target in ["gen12lp", "xehpc"] {
        wavecheck("verify --backend ocloc --target").arg(target).args(&programs).assert().success();
    }
    let undecided =
        wavecheck("verify --backend ocloc --target xehp corpus/programs/scans.wave").assert().code(3);
    assert!(stderr(&undecided).contains("not printed as OpenCL C"));
}
