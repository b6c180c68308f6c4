//! Findings as files: a program under comments that say what is wrong and how to see it again.

use std::fmt::Write;
use std::path::Path;

use wavecheck::backend::alloc::FastPaths;
use wavecheck::fuzz::backend::{Backend, Fault};
use wavecheck::fuzz::generate::Case;

/// What starts the comment that holds the command.
const REPLAY: &str = "# replay: wavecheck ";

/// The words after `wavecheck` of the command that replays a case.
fn command(path: &Path, case: &Case, backend: &Backend) -> Vec<String> {
    let (options, text) = (case.options, |it: &std::ffi::OsStr| it.to_string_lossy().into_owned());
    let mut words = vec!["verify".to_owned(), text(path.as_os_str())];
    let mut add = |flag: &str, value: Option<String>| {
        words.extend(value.into_iter().flat_map(|value| [flag.to_owned(), value]))
    };
    add("--target", Some(options.target.to_string()));
    add("--wave", Some(options.wave.lanes().to_string()));
    add("--seed", Some(case.seed.to_string()));
    add("--max-vgprs", options.caps.vgprs.map(|cap| cap.to_string()));
    add("--max-sgprs", options.caps.sgprs.map(|cap| cap.to_string()));
    words.extend((options.fast_paths == FastPaths::Off).then(|| "--no-fast-paths".to_owned()));
    if let Backend::Ocloc = backend {
        words.extend(["--backend", "ocloc"].map(String::from));
    }
    if let Backend::Llc(llc) = backend {
        words.extend(["--backend", "llc"].map(String::from));
        words.extend(llc.program.iter().flat_map(|program| ["--llc".to_owned(), text(program.as_os_str())]));
        words.extend(
            (!llc.flags.is_empty())
                .then(|| "--".to_owned())
                .into_iter()
                .chain(llc.flags.iter().map(|flag| text(flag))),
        );
    }
    words
}

/// The text of a finding that is to be saved at `path`.
pub(super) fn text(path: &Path, case: &Case, backend: &Backend, fault: &Fault) -> String {
    let quoted =
        |word: &String| shlex::try_quote(word).map_or_else(|_| String::new(), |word| word.replace('\n', " "));
    let mut text = format!(
        "{REPLAY}{}\n",
        command(path, case, backend).iter().map(quoted).collect::<Vec<_>>().join(" ")
    );
    for line in format!("{} ({}): {}", fault.kind.code, fault.kind.oracle, fault.message).lines() {
        let _ = writeln!(text, "# {line}");
    }
    text + &case.program.to_string()
}

/// The words after `wavecheck verify` in a finding's command.
pub(super) fn replay_arguments(text: &str) -> Option<Vec<String>> {
    let mut words = shlex::split(text.lines().find_map(|line| line.strip_prefix(REPLAY))?)?;
    (!words.is_empty()).then(|| words.split_off(1))
}
