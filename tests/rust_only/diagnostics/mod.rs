//! The text of every diagnostic code, as a user sees it. After a change of wording, run these with `INSTA_UPDATE=always`
//! and read the difference in `snapshots/`.

mod allocation;
mod input;
mod running;

use std::collections::BTreeSet;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use tempfile::TempDir;

use crate::common;

/// Codes that only z3, LLVM or a fault in wavecheck's own back end can bring about.
const NOT_FROM_RUST_ALONE: [&str; 10] = [
    "hang",
    "illegal-instruction",
    "not-encodable",
    "not-solved",
    "nothing-compared",
    "other-bytes",
    "refused-output",
    "refuted",
    "undefined-behaviour",
    "vacuous",
];

/// Commands in a folder of their own, with what each has said. They find no program but those in the folder.
struct Transcript {
    folder: TempDir,
    text: String,
}

impl Transcript {
    fn new() -> Transcript {
        Transcript { folder: TempDir::new().unwrap(), text: String::new() }
    }

    fn file(&mut self, name: &str, contents: impl AsRef<[u8]>) -> &mut Transcript {
        common::file(&self.folder, name, contents);
        self
    }

    /// A stand-in for another program.
    fn tool(&mut self, name: &str, script: &str) -> &mut Transcript {
        let path = common::file(&self.folder, name, format!("#!/bin/sh\n{script}\n"));
        std::fs::set_permissions(path, std::fs::Permissions::from_mode(0o755)).unwrap();
        self
    }

    /// Runs a command, which must report `code` and end with `status`.
    #[track_caller]
    fn run(&mut self, words: &str, status: i32, code: &str) -> &mut Transcript {
        let run = common::wavecheck(words).current_dir(&self.folder).env("PATH", self.folder.path()).assert();
        let said = common::stderr(&run) + &common::stdout(&run);
        assert_eq!(run.get_output().status.code(), Some(status), "`{words}`:\n{said}");
        self.add(&format!("$ wavecheck {words}"), code, &said)
    }

    /// For what only the library reports.
    #[track_caller]
    fn add(&mut self, heading: &str, code: &str, said: &str) -> &mut Transcript {
        assert!(said.contains(&format!("[{code}]: ")), "`{heading}` does not report `{code}`:\n{said}");
        self.text += &format!("{heading}\n{}\n\n", said.trim_end());
        self
    }
}

/// The source under `folder`, without its unit tests.
fn source_under(folder: &Path) -> Vec<String> {
    let each = |path: std::path::PathBuf| match path.extension() {
        None if path.is_dir() => source_under(&path),
        Some(extension) if extension == "rs" => {
            Vec::from_iter(common::text(path).split("#[cfg(test)]").next().map(str::to_owned))
        }
        _ => Vec::new(),
    };
    std::fs::read_dir(folder).unwrap().flat_map(|entry| each(entry.unwrap().path())).collect()
}

/// The codes that a file gives to `Diagnostic::new` as literals, or returns from a method `code`.
fn codes_in(source: &str) -> Vec<&str> {
    let built = source.split("Diagnostic::new(").skip(1);
    let built = built.filter_map(|call| call.split(',').nth(1)?.trim().strip_prefix('"')?.split('"').next());
    let methods = source.split("fn code(&self) -> &'static str {").skip(1);
    let bodies = methods.filter_map(|rest| rest.split("\n    }").next());
    built.chain(bodies.flat_map(|body| body.split('"').skip(1).step_by(2))).collect()
}

#[test]
fn every_code_in_the_source_has_a_snapshot() {
    let folders = ["src", "driver/src", "fuzz/src", "proofs/check/src", "model/core/src"];
    let sources =
        Vec::from_iter(folders.iter().flat_map(|folder| source_under(&common::root().join(folder))));
    let codes = BTreeSet::from_iter(sources.iter().flat_map(|source| codes_in(source)));
    let snapshots = common::files("tests/rust_only/diagnostics/snapshots", "snap");
    let shown: String = snapshots.into_iter().map(common::text).collect();
    let lacking = Vec::from_iter(codes.into_iter().filter(|code| !shown.contains(&format!("[{code}]: "))));
    assert_eq!(lacking, NOT_FROM_RUST_ALONE);
}
