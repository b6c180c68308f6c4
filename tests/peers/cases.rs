//! Small inputs that each stand for a kind of wrong verdict.
//!
//! A folder's `expected` has a case a line: the exit statuses that are right, joined by `|`, and a shell command.

use std::path::Path;
use std::process::Command;

use crate::common::{root, text};

/// What is said of each case that ends with another status. They run in order, in a copy of `folder`.
fn wrong_cases(folder: &str, expected: &str) -> Vec<String> {
    let copy = tempfile::tempdir().unwrap();
    for entry in std::fs::read_dir(root().join(folder)).unwrap().map(Result::unwrap) {
        std::fs::copy(entry.path(), copy.path().join(entry.file_name())).unwrap();
    }
    let programs = Path::new(env!("CARGO_BIN_EXE_wavecheck")).parent().unwrap().to_owned();
    let path = std::env::var_os("PATH").unwrap();
    let path = std::env::join_paths([programs].into_iter().chain(std::env::split_paths(&path))).unwrap();
    let cases: Vec<_> = expected
        .lines()
        .filter(|line| !line.starts_with('#'))
        .map(|line| line.split_once(' ').unwrap())
        .collect();
    assert!(!cases.is_empty());
    let run = |(statuses, command): (&str, &str)| {
        let mut shell = Command::new("bash");
        shell.arg("-c").arg(text("tests/peers/cases.sh") + command);
        let output = shell.current_dir(&copy).env("PATH", &path).env("PROJECT", root()).output().unwrap();
        let is_right = statuses.split('|').any(|status| status.parse().ok() == output.status.code());
        (!is_right).then(|| {
            format!(
                "{command}\nmust give {statuses}, but {}\n{}",
                output.status,
                String::from_utf8_lossy(&output.stderr)
            )
        })
    };
    cases.into_iter().filter_map(run).collect()
}

#[test]
fn verdicts_are_true() {
    let wrong = wrong_cases("corpus/verdicts", &text("corpus/verdicts/expected"));
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn the_model_does_what_the_hardware_does() {
    let wrong = wrong_cases("corpus/model", &text("corpus/model/expected"));
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn run_gives_what_a_kernel_author_needs() {
    let wrong = wrong_cases("corpus/running", &text("corpus/running/expected"));
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn every_calling_convention_and_each_pass_is_checked() {
    let wrong = wrong_cases("corpus/passes", &text("corpus/passes/expected"));
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn a_case_with_another_status_is_noticed() {
    let cases = "0|3 wavecheck hazards no-target.s\n2 wavecheck hazards no-target.s";
    assert_eq!(wrong_cases("corpus/verdicts", cases).len(), 1);
}

#[test]
fn hazards_knows_each_kind_of_wait() {
    let wrong = wrong_cases("corpus/waits", &text("corpus/waits/expected"));
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn the_final_code_is_held_against_its_ir() {
    let wrong = wrong_cases("corpus/miscompiles", &text("corpus/miscompiles/expected"));
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}
