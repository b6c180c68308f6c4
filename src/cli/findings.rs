//! Findings as files: a program under comments that say what is wrong and how to see it again.

use std::ffi::{OsStr, OsString};
use std::fmt::Write;
use std::path::Path;

use wavecheck_driver::backend::{Backend, Case, Fault};
use wavecheck_driver::report::printable;
use wavecheck_impl::alloc::FastPaths;
use wavecheck_interop::wave;

/// What starts the comment that holds the command.
const REPLAY: &str = "# replay: wavecheck ";

/// The words after `wavecheck` of the command that replays a case.
fn command(path: &Path, case: &Case, backend: &Backend) -> Vec<OsString> {
    let options = case.options;
    let looks_like_a_flag = path != "-" && path.as_os_str().as_encoded_bytes().starts_with(b"-");
    let path = Path::new(if looks_like_a_flag { "." } else { "" }).join(path);
    let mut words = vec!["verify".into(), path.into()];
    let mut add = |flag: &str, value: Option<String>| {
        words.extend(value.into_iter().flat_map(|value| [flag.into(), value.into()]))
    };
    add("--target", Some(options.target.to_string()));
    add("--wave", Some(options.wave.lanes().to_string()));
    add("--seed", Some(case.seed.to_string()));
    add("--max-vgprs", options.caps.vgprs.map(|cap| cap.to_string()));
    add("--max-sgprs", options.caps.sgprs.map(|cap| cap.to_string()));
    words.extend((options.fast_paths == FastPaths::Off).then(|| "--no-fast-paths".into()));
    if let Backend::Ocloc = backend {
        words.extend(["--backend", "ocloc"].map(OsString::from));
    }
    if let Backend::Aco(_) = backend {
        words.extend(["--backend", "aco"].map(OsString::from));
    }
    if let Backend::Llc(llc) = backend {
        words.extend(["--backend", "llc"].map(OsString::from));
        words.extend(llc.program.iter().flat_map(|program| ["--llc".into(), program.into()]));
        words.extend((!llc.flags.is_empty()).then(|| "--".into()));
        words.extend(llc.flags.iter().cloned());
    }
    words
}

/// `word` for a shell, on one line of plain text. What cannot be shown is spelled out in `$'...'`.
fn quoted(word: &OsStr) -> String {
    if let Some(plain) =
        word.to_str().filter(|it| printable(it) == *it).and_then(|it| shlex::try_quote(it).ok())
    {
        return plain.into_owned();
    }
    let spelled = word.as_encoded_bytes().iter().map(|&byte| match byte {
        b' '..=b'~' if !matches!(byte, b'\'' | b'\\') => char::from(byte).to_string(),
        _ => format!("\\{byte:03o}"),
    });
    format!("$'{}'", String::from_iter(spelled))
}

/// The text of a finding that is to be saved at `path`.
pub(super) fn text(path: &Path, case: &Case, backend: &Backend, fault: &Fault) -> String {
    let words: Vec<String> = command(path, case, backend).iter().map(|word| quoted(word)).collect();
    let mut text = format!("{REPLAY}{}\n", words.join(" "));
    for line in format!("{} ({}): {}", fault.kind.code, fault.kind.oracle, fault.message).lines() {
        let _ = writeln!(text, "# {}", printable(line));
    }
    text + &wave::print(&case.program)
}

/// The words after `wavecheck verify` in a finding's command.
pub(super) fn replay_arguments(text: &str) -> Option<Vec<String>> {
    let mut words = shlex::split(text.lines().find_map(|line| line.strip_prefix(REPLAY))?)?;
    (!words.is_empty()).then(|| words.split_off(1))
}
