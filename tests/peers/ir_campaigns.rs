//! Campaigns of LLVM IR and of shaders, and the findings that are ready to file.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use arbitrary::Unstructured;
use tempfile::TempDir;
use wavecheck_amd::target::Target;
use wavecheck_fuzz::generate::bytes_of;
use wavecheck_fuzz::ir::generate::{self, Convention, Machine};
use wavecheck_interop::tool::Tool;

use crate::common::{self, file, json, stderr, wavecheck};

/// It is wrong once its `xor` is an `or`, and so are most of its mutants.
const SEEDS: &str =
    "define i32 @mix(i32 %0, i32 %1) {\n  %3 = mul i32 %0, 77\n  %4 = xor i32 %3, %1\n  ret i32 %4\n}\n";
const ONE_SETTING: [&str; 4] = ["--", "-mcpu=gfx1030", "-O2", "-global-isel=0"];

/// A program that passes its standard input through `sed` on the way to another.
fn tampering(folder: &TempDir, name: &str, edit: &str, real: &str) -> PathBuf {
    let path = file(folder, name, format!("#!/bin/sh\nsed '{edit}' | {real} \"$@\"\n"));
    std::fs::set_permissions(&path, std::fs::Permissions::from_mode(0o755)).unwrap();
    path
}

fn findings_in(folder: impl AsRef<Path>) -> Vec<String> {
    common::files(folder, "ll").into_iter().map(common::text).collect()
}

#[test]
fn what_is_generated_is_valid_and_varied() {
    let mut all = String::new();
    for (gpu, convention) in [("gfx1100", Convention::Kernel), ("gfx942", Convention::Callable)] {
        let target: Target = gpu.parse().unwrap();
        let machine = Machine { target, wave: *target.wave_sizes().last().unwrap() };
        let draw = |seed| generate::function(&mut Unstructured::new(&bytes_of(seed)), machine, convention);
        let module = wavecheck_fuzz::ir::module(&Vec::from_iter((0..4000).map(draw)));
        let opt = Tool::llvm("opt").args(["-mtriple=amdgcn-amd-amdhsa", "-disable-output", "-passes=verify"]);
        opt.run(module.clone()).unwrap();
        all += &module;
    }
    for word in
        ["i17", "<3 x bfloat>", "alloca", "addrspace(3)", "switch", "update.dpp", "noinline", "inreg", "nsw"]
    {
        assert!(all.contains(word), "{word}");
    }
}

#[test]
fn a_planted_fault_is_shrunk_grouped_and_then_known() {
    let folder = TempDir::new().unwrap();
    let (llc, seeds) =
        (tampering(&folder, "llc", "s/= xor i32/= or i32/", "llc-22"), file(&folder, "seeds.ll", SEEDS));
    let campaign = |flags: &str| {
        let mut command = wavecheck(&format!("fuzz --backend llc --json --jobs 1 --per-kind 1 {flags}"));
        command
            .current_dir(&folder)
            .arg("--llc")
            .arg(&llc)
            .arg("--corpus")
            .arg(&seeds)
            .args(ONE_SETTING)
            .assert()
    };
    let totals = json(&campaign("--programs 8 --out first").code(1));
    assert!(totals["faults"].as_u64() > Some(1) && totals["rejected"] == 0, "{totals}");
    let smallest = findings_in(folder.path().join("first")).into_iter().min_by_key(String::len).unwrap();
    assert!(
        smallest.starts_with("; RUN: llc ") && smallest.contains(" xor:i32\n") && !smallest.contains("mul"),
        "{smallest}"
    );
    wavecheck("check --stage execution --lit")
        .arg(file(&folder, "k.ll", &smallest))
        .arg("--llc")
        .arg(&llc)
        .assert()
        .code(1);

    let again = json(&campaign("--programs 8 --baseline first --out second").success());
    assert_eq!((&again["known"], &again["faults"]), (&totals["faults"], &0.into()));
    assert_eq!(again["findings"], serde_json::json!({}));

    let resumed = json(&campaign("--programs 12 --resume --out first"));
    assert!(resumed["programs"].as_u64() <= Some(4) && resumed["next_seed"] == 12, "{resumed}");
}

#[test]
fn a_right_llc_passes_and_shards_split_the_seeds() {
    let folder = TempDir::new().unwrap();
    let judged = |shard: &str| {
        let mut command =
            wavecheck(&format!("fuzz --backend llc --ir --json --seed 60 --programs 10 --shard {shard}"));
        let totals = json(&command.current_dir(&folder).args(ONE_SETTING).assert().success());
        let undecided = totals["undecided"].as_object().unwrap().values();
        undecided.chain([&totals["programs"]]).map(|it| it.as_u64().unwrap()).sum::<u64>()
    };
    assert_eq!(["0/2", "1/2"].map(judged), [4, 6]);
}

#[test]
fn a_function_that_llc_cannot_build_costs_only_itself() {
    let folder = TempDir::new().unwrap();
    let llc = tampering(&folder, "llc", "s/^define i32 @case1(/& nonsense /", "llc-22");
    let mut command = wavecheck("fuzz --backend llc --json --programs 2 --corpus");
    command
        .arg(file(&folder, "seeds.ll", SEEDS))
        .arg("--llc")
        .arg(llc)
        .current_dir(&folder)
        .args(ONE_SETTING);
    let totals = json(&command.assert());
    assert_eq!([&totals["programs"], &totals["rejected"]], [1, 1], "{totals}");
}

#[test]
fn merging_keeps_the_smallest_of_each_group() {
    let folder = TempDir::new().unwrap();
    let finding = |group: &str, body: &str| format!("; group: wrong-value {group}\n{body}\n");
    let all = [
        finding("isel xor:i32", "long\nlonger"),
        finding("isel xor:i32", "short"),
        finding("../sink add:i8", "other"),
    ];
    for (name, text) in ["a", "b", "c"].into_iter().zip(&all) {
        std::fs::create_dir(folder.path().join(name)).unwrap();
        file(&folder, &format!("{name}/finding.ll"), text);
    }
    wavecheck("fuzz --merge a b c --out merged").current_dir(&folder).assert().success();
    let mut merged = findings_in(folder.path().join("merged"));
    merged.sort_by_key(String::len);
    assert_eq!(merged, all[1..]);
    wavecheck("fuzz --merge missing").current_dir(&folder).assert().code(2);
    assert!(stderr(&wavecheck("fuzz --ir").current_dir(&folder).assert().code(2)).contains("--backend llc"));
}

#[test]
fn aco_passes_until_its_shaders_are_tampered_with() {
    let folder = TempDir::new().unwrap();
    let totals = json(
        &wavecheck("fuzz --backend aco --json --programs 16 --target gfx1030 --out")
            .arg(folder.path())
            .assert()
            .success(),
    );
    assert!(totals["programs"].as_u64() >= Some(14), "{totals}");

    let path = std::env::var("PATH").unwrap();
    tampering(&folder, "glslangValidator", "s/ ^ / | /", &format!("PATH='{path}' glslangValidator"));
    let program = "output out[16]\n%a: i32 = load out[0]\n%b: i32 = xor %a, 77\nstore out[1], %b";
    let mut verify = wavecheck("verify --backend aco --target gfx900");
    verify.arg(file(&folder, "k.wave", program)).assert().success();
    let run = verify.env("PATH", format!("{}:{path}", folder.path().display())).assert().code(1);
    assert!(stderr(&run).contains("wrong-result"));
}

#[test]
fn a_load_for_lanes_that_have_left_is_no_fault_of_aco() {
    let program = "output out[16]
        %own: i32 = load out[0]
        %turns: i32 = and %own, 1
        %last: i32x4 = loop (%turn: uniform i32 = 0) {
          %is_done: i1 = uge %turn, %turns
          if %is_done {
            %all: i32x4 = load out[0]
            break %all
          }
          %theirs: i32 = shuffle %own, 0
          store out[0], %theirs
          continue 1
        }
        %word: i32 = extract %last, 3
        store out[0], %word";
    let folder = TempDir::new().unwrap();
    wavecheck("verify --backend aco --target gfx900")
        .arg(file(&folder, "k.wave", program))
        .assert()
        .success();
}

#[test]
fn each_lit_test_is_small_explained_and_in_the_index() {
    let (index, mut counts) = (common::text("docs/findings.md"), [0, 0]);
    for path in common::files("corpus/findings", "ll") {
        let text = common::text(&path);
        let [flags] = &wavecheck_interop::lit::runs(&text)[..] else { continue };
        let has_fields = ["Input", "Right", "Wrong", "Pass", "Cause", "Report"]
            .iter()
            .all(|it| text.contains(&format!("\n; {it}:")));
        assert!(has_fields && text.lines().filter(|it| it.starts_with("  ")).count() <= 40, "{text}");
        assert!(text.lines().next().unwrap().ends_with(&flags[1..].join(" ")), "{text}");
        assert!(index.contains(path.file_name().unwrap().to_str().unwrap()), "{text}");
        counts = [counts[0] + 1, counts[1] + usize::from(flags.len() == 2)];
    }
    let readme = common::text("README.md");
    assert!(readme.contains(&format!("[{} distinct miscompiles", counts[0])));
    assert!(readme.contains(&format!("{} of them under default flags", counts[1])));
}
