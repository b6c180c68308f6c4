//! Writes results whole or not at all, and never lets a failure to write hide a fault.

use std::fmt::Display;
use std::fs;
use std::io::{self, Write};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anyhow::{Context, Result};
use wavecheck::report::{Draft, Report, Status};

use super::STANDARD_STREAM;
use crate::cli::signals;

static HAS_FAILED: AtomicBool = AtomicBool::new(false);

/// What a command ends as at least, given the output that it went on without.
pub(crate) fn status_of_output() -> Status {
    if HAS_FAILED.load(Relaxed) { Status::BadInput } else { Status::Holds }
}

/// Reports a failure to write, but lets the command go on to its verdict.
pub(crate) fn carry_on(written: Result<()>) {
    if let Err(error) = written {
        complain(&Draft::new(Status::BadInput, "output", format!("{error:#}")).finish());
        HAS_FAILED.store(true, Relaxed);
    }
}

pub(crate) fn complain(report: &Report) {
    remark(report.rendered.trim_end());
}

/// Writes a line to standard error.
pub(crate) fn remark(line: impl Display) {
    // With that closed there is nobody left to tell; the status still says it.
    let _ = writeln!(io::stderr(), "{line}");
}

/// Writes a line to standard output, or else to standard error. A reader that has left, as `head` does, wants no more.
pub(crate) fn print(line: impl Display) -> Result<()> {
    match writeln!(io::stdout(), "{line}") {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            if !HAS_FAILED.load(Relaxed) {
                carry_on(Err(error).context("cannot write to standard output"));
            }
            Ok(writeln!(io::stderr(), "{line}")?)
        }
        _ => Ok(()),
    }
}

/// Replaces `path` with `bytes`. If that fails, what was there before is untouched.
pub(crate) fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    if path == STANDARD_STREAM {
        let mut stream = io::stdout().lock();
        return stream
            .write_all(bytes)
            .and_then(|()| stream.flush())
            .context("cannot write to standard output");
    }
    if path.exists() && !path.is_file() {
        // A device or a pipe must be written to, not replaced.
        fs::write(path, bytes)
    } else {
        signals::deferred(|| replace(&path.canonicalize().unwrap_or_else(|_| path.to_owned()), bytes))
    }
    .with_context(|| format!("cannot write {}", path.display()))
}

/// As [`write`], but the error is a fault that holds the whole text, since that may have taken hours to find.
pub(crate) fn write_finding(path: &Path, text: &str) -> Result<()> {
    let unsaved =
        |error| Draft::new(Status::Fault, "unsaved", format!("{error:#}. This is the finding:\n{text}"));
    Ok(write(path, text.as_bytes()).map_err(|error| unsaved(error).finish())?)
}

fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    // Made with `File::create_new`, so that it has a new file's permissions, not a secret's.
    let mut draft = tempfile::Builder::new()
        .make_in(path.parent().unwrap_or(Path::new(".")), |path| fs::File::create_new(path))?;
    draft.as_file_mut().write_all(bytes)?;
    draft.persist(path)?;
    Ok(())
}
