//! Campaigns and reductions on llc, and what they have found.

use std::path::Path;

use rayon::prelude::*;
use tempfile::TempDir;

use crate::common::{self, file, json, stderr, wavecheck};

/// Runs the command in a finding's first line.
fn replay(path: &Path) -> assert_cmd::assert::Assert {
    let text = common::text(path);
    let command = text.lines().find_map(|line| line.split_once(" replay: wavecheck ")).unwrap().1;
    wavecheck("").args(shlex::split(command).unwrap()).assert()
}

#[test]
fn regressions_hold() {
    let files = ["wave", "ll"].map(|extension| common::files("corpus/regressions", extension)).concat();
    files.iter().for_each(|path| drop(replay(path).success()));
}

#[test]
fn the_findings_still_fail() {
    let files = [common::files("corpus/findings", "wave"), common::files("corpus/findings", "ll")].concat();
    files.par_iter().for_each(|path| drop(replay(path).code(1)));
}

/// An llc that turns every `xor` into an `or`.
fn faulty_llc(folder: &TempDir) -> String {
    use std::os::unix::fs::PermissionsExt;
    let script =
        "#!/bin/sh\ncase \"$*\" in *-O0*) cat ;; *) sed 's/= xor i32/= or i32/' ;; esac | llc-22 \"$@\"\n";
    let path = file(folder, "llc", script);
    std::fs::set_permissions(&path, std::fs::Permissions::from_mode(0o755)).unwrap();
    path.display().to_string()
}

#[test]
fn a_faulty_llc_is_caught_and_its_finding_is_small_and_replays() {
    let folder = TempDir::new().unwrap();
    let run = wavecheck("fuzz --backend llc --json --first --programs 8 --target gfx1100 --llc")
        .arg(faulty_llc(&folder))
        .arg("--out")
        .arg(folder.path())
        .assert()
        .code(1);
    let totals = json(&run);
    let (path, finding) = totals["findings"].as_object().unwrap().iter().next().unwrap();
    assert!(finding["code"] == "wrong-result" && finding["statements"].as_u64() <= Some(6), "{finding}");
    assert!(common::text(path).contains("= xor "));
    replay(path.as_ref()).code(1);
    assert_eq!(common::files(folder.path(), "wave").len(), 1);
}

#[test]
fn ir_is_reduced_and_stays_defined() {
    let folder = TempDir::new().unwrap();
    let program = "output out[16]\n%a: i32 = load out[0]\n%b: i32 = load out[1]\n%c: i32 = mul %a, 77\n%d: i32 = xor %c, %b\nstore out[2], %d\nstore out[3], %c";
    let (input, output) = (folder.path().join("k.ll"), folder.path().join("reduced.ll"));
    wavecheck("compile - --emit llvm -o").arg(&input).write_stdin(program).assert().success();
    let said = stderr(
        &wavecheck("reduce --llc")
            .arg(faulty_llc(&folder))
            .arg("-o")
            .args([&output, &input])
            .assert()
            .success(),
    );
    let reduced = common::text(&output);
    assert!(
        said.contains("still wrong-value") && reduced.contains("xor") && !reduced.contains("mul "),
        "{said}{reduced}"
    );
    assert!(!reduced.contains("poison") && !reduced.contains(" undef"));
}

#[test]
fn a_finding_gives_all_its_flags_but_those_for_llc() {
    let command = "reduce corpus/findings/exec-saved-over-the-scratch-buffer.wave --seconds 0 -o -";
    assert!(stderr(&wavecheck(command).assert().code(2)).contains("names an llc"));
    let kept = common::stdout(&wavecheck(&format!("{command} --llc llc-19")).assert().success());
    assert!(kept.contains("--max-sgprs 40 --backend llc --llc llc-19\n# reserved-register"), "{kept}");
}

#[test]
fn every_planted_fault_still_fits_the_source() {
    assert_cmd::Command::new(common::root().join("scripts/planted-faults")).arg("--check").assert().success();
}
