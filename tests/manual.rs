//! The commands that the manual shows.

mod common;

use std::path::PathBuf;
use std::process::Command;

fn pages() -> Vec<PathBuf> {
    [vec![common::root().join("README.md")], common::files("docs", "md")].concat()
}

/// The code blocks of a page that are in `language`.
fn blocks(page: &str, language: &str) -> Vec<String> {
    let all = page.split("```").skip(1).step_by(2);
    all.filter_map(|block| Some(block.strip_prefix(language)?.strip_prefix('\n')?.to_owned())).collect()
}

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

/// These take long, or need the reader's own files.
#[test]
fn each_other_command_has_only_flags_that_exist() {
    let all: String = pages().iter().flat_map(|page| blocks(&common::text(page), "sh")).collect();
    let commands: Vec<&str> = all
        .lines()
        .filter_map(|line| line.strip_prefix("wavecheck "))
        .filter(|it| !it.contains('$'))
        .collect();
    assert!(!commands.is_empty());
    for command in commands {
        let words =
            shlex::split(command).unwrap().into_iter().take_while(|it| !["--", ">", "|"].contains(&&**it));
        common::wavecheck("").args(words).arg("--help").assert().success();
    }
}

#[test]
fn each_link_leads_to_a_file() {
    for page in pages() {
        for link in common::text(&page).split("](").skip(1).filter_map(|it| it.split([')', '#']).next()) {
            assert!(
                link.contains("://") || page.with_file_name("").join(link).exists(),
                "{}: {link}",
                page.display()
            );
        }
    }
}
