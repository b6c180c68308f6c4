//! `check` on what LLVM and ACO allocate.

use std::path::{Path, PathBuf};

use rayon::prelude::*;
use tempfile::TempDir;
use wavecheck_fuzz::corrupt_mir::{KINDS, corrupted};
use wavecheck_interop::tool::Tool;

use crate::common::{self, file, json, stderr, stdout, wavecheck};

const SPILL: &str = "corpus/findings/spill-before-exec-restore.ll";

/// The file, the flags, the kind of fault, its line, and its pass.
const MISCOMPILES: [[&str; 5]; 4] = [
    [SPILL, "--llc llc-19 -- -O2 -mcpu=gfx900", "stale-lanes", "SI_SPILL_V32_SAVE killed $vgpr9", "greedy,1"],
    [
        "corpus/findings/whole-wave-reload.ll",
        "-- -mcpu=gfx942 -amdgpu-atomic-optimizer-strategy=DPP",
        "overwritten",
        "$vgpr10 = COPY renamable $agpr10",
        "greedy,2",
    ],
    [
        "corpus/findings/scc-clobbered-by-frame-lowering.ll",
        "-- -mcpu=gfx942",
        "overwritten",
        "$sgpr1 = S_ADD_I32 $sgpr32",
        "prologepilog",
    ],
    [
        "corpus/findings/scratch-buffer-over-the-arguments.ll",
        "-- -mcpu=gfx900",
        "overwritten",
        "$sgpr8 = S_ADD_U32",
        "prologepilog",
    ],
];

#[test]
fn real_miscompiles_are_found_at_their_lines() {
    let folder = TempDir::new().unwrap();
    for [name, flags, code, line, pass] in MISCOMPILES {
        let run = wavecheck("check --json --confirm --save-mir")
            .arg(folder.path())
            .arg(name)
            .args(flags.split(' '))
            .assert()
            .code(1);
        let results = json(&run);
        let fault =
            results["functions"].as_array().unwrap().iter().find(|it| it["status"] == "fault").unwrap();
        let (report, place) = (&fault["report"], &fault["report"]["places"][0]);
        let text = common::text(place["file"].as_str().unwrap());
        assert!(
            text.lines().nth(place["line"].as_u64().unwrap() as usize - 1).unwrap().contains(line),
            "{report}"
        );
        assert_eq!([&report["code"], &fault["pass"]], [code, pass]);
        let is_confirmed = report["notes"].to_string().contains("the problem executor confirms it");
        assert_eq!(is_confirmed, fault["stage"] == "allocation", "{report}");
    }
}

#[test]
fn the_compilers_that_are_right_on_them_hold() {
    let said = stdout(&wavecheck("check --verbose --target gfx900").arg(SPILL).assert().success());
    assert!(said.contains("not checked: ") && said.contains("machine-cp"), "{said}");
    wavecheck("check --llc llc-19 --target gfx942").arg(MISCOMPILES[2][0]).assert().success();
}

#[test]
fn bitcode_debug_info_and_the_fast_allocator_hold() {
    let folder = TempDir::new().unwrap();
    let with_debug_info = Tool::llvm("opt")
        .args(["-passes=debugify", "-mtriple=amdgcn-amd-amdhsa", "-mcpu=gfx1201"])
        .run(common::text(SPILL))
        .unwrap()
        .stdout;
    let bitcode = file(&folder, "k.bc", with_debug_info);
    for level in ["-O0", "-O2"] {
        wavecheck("check --target gfx1201").arg(&bitcode).args(["--", level]).assert().success();
    }
    wavecheck("check --llc llc-19 --target gfx900").arg(SPILL).args(["--", "-O0"]).assert().success();
}

#[test]
fn real_kernels_give_no_false_alarm() {
    let files = common::real_kernels("gfx1100", "piglit-execute");
    let chosen = files.iter().filter(|path| {
        ["call", "sign_extend", "get-group", "global-memory"]
            .iter()
            .any(|it| path.to_string_lossy().contains(it))
    });
    let jobs: Vec<_> = chosen.flat_map(|path| ["-O0", "-O2"].map(|level| (path, level))).collect();
    assert!(jobs.len() >= 16);
    jobs.par_iter()
        .for_each(|(path, level)| drop(wavecheck("check").arg(path).args(["--", level]).assert().success()));
}

/// MIR from before and after an allocation that is right, and that spills.
fn right_pair(folder: &TempDir) -> [PathBuf; 2] {
    wavecheck("check --target gfx900 --save-mir").arg(folder.path()).arg(SPILL).assert().success();
    ["before-greedy", "after-virtregrewriter-2"]
        .map(|when| folder.path().join(format!("spill-before-exec-restore.{when}.mir")))
}

#[test]
fn each_kind_of_corruption_is_rejected() {
    let folder = TempDir::new().unwrap();
    let [before, after] = right_pair(&folder);
    let check = |after: &Path| {
        wavecheck("check --target gfx900").args([&before, after]).output().unwrap().status.code()
    };
    assert_eq!(check(&after), Some(0));
    for (kind, name) in KINDS.into_iter().enumerate() {
        let broken = (0..10)
            .map(|seed| file(&folder, "broken.mir", corrupted(&common::text(&after), kind, seed).unwrap().0));
        assert!(broken.filter(|path| check(path) == Some(1)).count() >= 3, "{name}");
    }
}

#[test]
fn files_that_are_no_pair_are_refused() {
    let folder = TempDir::new().unwrap();
    let [before, after] = right_pair(&folder);
    assert!(
        stderr(&wavecheck("check").args([&before, &before]).assert().code(2))
            .contains("this register is not allocated")
    );
    assert!(
        stderr(&wavecheck("check").arg(&after).assert().code(2))
            .contains("give the MIR from after allocation too")
    );
    assert!(stderr(&wavecheck("check README.md").assert().code(2)).contains("ACO_DEBUG=validatera"));
}

pub(crate) fn aco_dumps(flags: &str) -> Vec<PathBuf> {
    common::listed_by("scripts/aco-dumps", &flags.split(' ').collect::<Vec<_>>())
}

#[test]
fn acos_shaders_hold() {
    for (mesa, target, wave) in
        [(22, "gfx900", 64), (22, "gfx1030", 32), (25, "gfx1100", 64), (25, "gfx1201", 32)]
    {
        for dump in
            aco_dumps(&format!("--mesa {mesa} --mcpu {target} --wave {wave} corpus driver spill fragment"))
        {
            wavecheck("check --target").arg(target).arg(dump).assert().success();
        }
    }
}

#[test]
fn faults_planted_in_acos_dump_are_found() {
    let (folder, dump) =
        (TempDir::new().unwrap(), common::text(&aco_dumps("--mcpu gfx1030 --wave 64 corpus")[0]));
    let planted = |old: &str, new: &str| {
        assert!(dump.contains(old), "{old}");
        stderr(&wavecheck("check").arg(file(&folder, "planted.aco", dump.replace(old, new))).assert().code(1))
    };
    let place_of = |class: &str, opcode: &str| {
        let lines = dump.lines().filter(|line| line.contains(opcode) && line.contains(":v["));
        lines.filter_map(|line| line.split_once(class)?.1.split([' ', ',']).next()).next().unwrap()
    };
    // A linear VGPR on top of a value that is still needed.
    let linear = place_of("lv1: ", "p_start_linear_vgpr");
    assert!(
        planted(linear, &format!("{}:v[1]", linear.split(':').next().unwrap()))
            .contains("p_start_linear_vgpr")
    );
    // A load of 16 bits fills its whole register, so it cannot go to the upper half.
    let half = place_of("v2b: ", "buffer_load_ushort");
    assert!(planted(half, &half.replace("[0:16]", "[16:32]")).starts_with("error[misaligned]"));
    // A read of the right register for another value.
    let line = dump.lines().find(|line| line.contains("= v_fma_f16 %") && line.contains(":v[")).unwrap();
    let sources: Vec<&str> = line.split_once("v_fma_f16 ").unwrap().1.split(", ").collect();
    assert!(planted(line, &line.replace(sources[1], sources[0])).starts_with("error[wrong-operand]"));
}

/// The page as Chromium has it once it is loaded.
fn in_chromium(page: &Path) -> String {
    let profile = TempDir::new().unwrap();
    let is_root = Tool::new("id", "coreutils").arg("-u").run("").unwrap().stdout == b"0\n";
    let quiet = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update --disable-sync --dump-dom";
    let chromium =
        Tool::new("chromium", "chromium").args(quiet.split(' ')).args(is_root.then_some("--no-sandbox"));
    let shown = chromium
        .arg(format!("--user-data-dir={}", profile.path().display()))
        .arg(format!("file://{}", page.display()))
        .run("");
    String::from_utf8(shown.unwrap().stdout).unwrap()
}

#[test]
fn the_page_marks_the_fault_and_keeps_names_as_text() {
    let folder = TempDir::new().unwrap();
    let (ir, page) = (
        file(&folder, "k.ll", common::text(SPILL).replace("@k(", "@\"<img src=x>\"(")),
        folder.path().join("page.html"),
    );
    wavecheck("check --llc llc-19 --target gfx900 --html").args([&page, &ir]).assert().code(1);
    let shown = in_chromium(&page);
    assert!(shown.contains("&lt;img src=x&gt;") && !shown.contains("<img"));
    assert!(
        shown.split("<span class=\"culprit\"").skip(1).any(|rest| rest
            .lines()
            .next()
            .unwrap()
            .contains("SI_SPILL_V32_SAVE killed $vgpr9"))
    );
    assert!(shown.contains("<circle class=\"mark\"") && shown.contains("<title>$vgpr9 %44</title>"));

    wavecheck("verify corpus/programs/pressure-at-join.wave --max-vgprs 10 --html")
        .arg(&page)
        .assert()
        .success();
    let shown = in_chromium(&page);
    assert!(shown.contains("a spill of v") && shown.contains("up to 10<"));
}

#[test]
fn reduce_keeps_a_fault_of_check() {
    let folder = TempDir::new().unwrap();
    let padded = common::text(MISCOMPILES[2][0]).replacen(
        "  ret",
        "  %pad = load volatile i32, ptr addrspace(1) null\n  %more = mul i32 %pad, %pad\n  ret",
        1,
    );
    let (input, output) = (file(&folder, "padded.ll", padded), folder.path().join("reduced.ll"));
    wavecheck("reduce -o").args([&output, &input]).args(["--", "-mcpu=gfx942"]).assert().success();
    assert!(!common::text(&output).contains("mul i32"));
    wavecheck("check --target gfx942").arg(&output).assert().code(1);
}

/// llc knows that this callee saves nothing, and that the caller need not keep v40 from it.
#[test]
fn a_callee_that_saves_no_registers_holds() {
    let ir = r#"
        define internal fastcc void @g() noinline norecurse nounwind {
          call void asm sideeffect "", "~{v40},~{s48}"()
          ret void
        }
        define amdgpu_kernel void @k(ptr addrspace(1) %p) {
          %x = load volatile i32, ptr addrspace(1) %p
          call fastcc void @g()
          store volatile i32 %x, ptr addrspace(1) %p
          ret void
        }"#;
    let folder = TempDir::new().unwrap();
    wavecheck("check --target gfx942").arg(file(&folder, "call.ll", ir)).assert().success();
}

#[test]
fn a_return_address_that_is_not_restored_is_a_fault() {
    let ir = "declare void @other()\ndefine internal fastcc void @f() norecurse nounwind {\ncall void @other()\nret void\n}\n\
        define amdgpu_kernel void @k() {\ncall fastcc void @f()\nret void\n}";
    let folder = TempDir::new().unwrap();
    wavecheck("check --target gfx942 --save-mir")
        .arg(folder.path())
        .arg(file(&folder, "f.ll", ir))
        .assert()
        .success();
    let after = common::text(folder.path().join("f.after-virtregrewriter-2.mir"));
    let broken: String =
        after.split_inclusive('\n').filter(|line| !line.contains("$sgpr30 = SI_RESTORE")).collect();
    wavecheck("check")
        .args([folder.path().join("f.before-greedy.mir"), file(&folder, "broken.mir", broken)])
        .assert()
        .code(1);
}
