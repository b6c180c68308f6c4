//! All that commands print or write. A file is written whole or not at all, a failure to write hides no fault, and
//! what is printed is only text.

use std::fmt::Display;
use std::fs;
use std::io::{self, IsTerminal, Write};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anyhow::{Context, Result};
use serde::Serialize;
use wavecheck_driver::report::{
    Diagnostic, Outcome, Report, Status, printable, printable_lines, printable_message,
};

use super::{STANDARD_STREAM, protection};
use crate::cli::signals;

static HAS_FAILED: AtomicBool = AtomicBool::new(false);

/// What a command ends as at least, given the output that it went on without.
pub(crate) fn status_of_output() -> Status {
    if HAS_FAILED.load(Relaxed) { Status::BadInput } else { Status::Holds }
}

/// Reports a failure to write, but lets the command go on to its verdict.
pub(crate) fn carry_on(written: Result<()>) {
    if let Err(error) = written {
        complain(&Diagnostic::new(Status::BadInput, "output", format!("{error:#}")).finish());
        HAS_FAILED.store(true, Relaxed);
    }
}

pub(crate) fn complain(report: &Report) {
    write_to_stderr(&printable_lines(report.rendered.trim_end()));
}

/// Writes a line to standard error, with any indented lines under it.
pub(crate) fn remark(line: impl Display) {
    write_to_stderr(&printable_message(&line.to_string()));
}

fn write_to_stderr(text: &str) {
    signals::obey();
    // With that closed there is nobody left to tell; the status still says it.
    let _ = writeln!(io::stderr(), "{text}");
}

/// Writes one line to standard output, or else to standard error. A reader that has left, as `head` does, wants no more.
pub(crate) fn say(line: impl Display) {
    signals::obey();
    let line = line.to_string();
    let line = printable(&line);
    if let Err(error) = writeln!(io::stdout(), "{line}")
        && error.kind() != io::ErrorKind::BrokenPipe
    {
        if !HAS_FAILED.load(Relaxed) {
            carry_on(Err(error).context("cannot write to standard output"));
        }
        remark(line);
    }
}

/// Prints what a job came to: as one line of JSON, or else by `print`.
pub(crate) fn conclude<T: Serialize>(outcome: Outcome<T>, as_json: bool, print: impl FnOnce(&T)) -> Outcome {
    if as_json {
        say(serde_json::to_string(&outcome).expect("no result has a map whose keys are not text"));
    } else {
        print(&outcome.details);
    }
    outcome.map(drop)
}

/// Whether `path` is a file or can be made one, and so can be written more than once.
pub(crate) fn is_replaceable(path: &Path) -> bool {
    !super::is_pipe(path)
}

pub(crate) fn make_folder(folder: &Path) -> Result<()> {
    fs::create_dir_all(folder).with_context(|| format!("cannot make the folder {}", folder.display()))
}

/// Replaces `path` with `bytes`. If that fails, what was there before is untouched.
pub(crate) fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    if path == STANDARD_STREAM {
        return write_to_stdout(bytes).context("cannot write to standard output");
    }
    if is_replaceable(path) {
        protection::allow(path)?;
        signals::deferred(|| replace(&protection::destination(path), bytes))
    } else {
        fs::write(path, bytes)
    }
    .with_context(|| format!("cannot write {}", path.display()))
}

/// A pipe or a file gets the very bytes, since another program is to read them.
fn write_to_stdout(bytes: &[u8]) -> io::Result<()> {
    let mut stream = io::stdout().lock();
    if stream.is_terminal() {
        stream.write_all(printable_lines(&String::from_utf8_lossy(bytes)).as_bytes())?;
    } else {
        stream.write_all(bytes)?;
    }
    stream.flush()
}

/// As [`write`], but the error is a fault that holds the whole text, since that may have taken hours to find.
pub(crate) fn write_finding(path: &Path, text: &str) -> Result<()> {
    write(path, text.as_bytes()).map_err(|error| {
        let report =
            Diagnostic::new(Status::Fault, "unsaved", format!("{error:#}. This is the finding:")).finish();
        Report { rendered: report.rendered + text, ..report }.into()
    })
}

fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    // Made with `File::create_new`, so that it has a new file's permissions, not a secret's.
    let mut temporary = tempfile::Builder::new()
        .make_in(path.parent().unwrap_or(Path::new(".")), |path| fs::File::create_new(path))?;
    temporary.as_file_mut().write_all(bytes)?;
    temporary.persist(path)?;
    Ok(())
}
