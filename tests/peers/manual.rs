//! The examples that the manual shows, run as they are shown.

use std::path::PathBuf;
use std::process::Command;

use crate::common;
use crate::common::manual::{blocks, pages};

/// Each `$` line of a `console` block runs, and prints the lines under it in their order. `...` stands for any text.
#[test]
fn each_example_goes_as_it_is_shown() {
    let program = PathBuf::from(env!("CARGO_BIN_EXE_wavecheck"));
    let path = format!("{}:{}", program.parent().unwrap().display(), std::env::var("PATH").unwrap());
    let mut count = 0;
    for page in pages() {
        let folder = tempfile::tempdir().unwrap();
        std::os::unix::fs::symlink(common::root().join("corpus"), folder.path().join("corpus")).unwrap();
        for step in format!("\n{}", blocks(&common::text(&page), "console").concat()).split("\n$ ").skip(1) {
            let (command, shown) = step.split_once('\n').unwrap_or((step, ""));
            let output = Command::new("bash")
                .args(["-c", &format!("{command} 2>&1")])
                .env("PATH", &path)
                .current_dir(&folder)
                .output()
                .unwrap();
            let printed = String::from_utf8_lossy(&output.stdout);
            let context = format!("{}: {command}\n{printed}", page.display());
            assert_eq!(output.status.code(), Some(shown.starts_with("error").into()), "{context}");
            let mut rest = &*printed;
            for piece in shown.lines().flat_map(|line| line.split("...")).map(str::trim) {
                rest = rest.split_once(piece).unwrap_or_else(|| panic!("`{piece}` is not in {context}")).1;
            }
            count += 1;
        }
    }
    assert!(count >= 10);
}
