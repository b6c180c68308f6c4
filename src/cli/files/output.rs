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
    // Ctrl-C ends llc too, which must not be reported as a failure of its own.
    signals::obey();
    remark(report.rendered.trim_end());
}

/// Writes a line to standard error.
pub(crate) fn remark(line: impl Display) {
    // With that closed there is nobody left to tell; the status still says it.
    let _ = writeln!(io::stderr(), "{line}");
}

/// Writes a line to standard output, or else to standard error. A reader that has left, as `head` does, wants no more.
pub(crate) fn say(line: impl Display) {
    signals::obey();
    if let Err(error) = writeln!(io::stdout(), "{line}")
        && error.kind() != io::ErrorKind::BrokenPipe
    {
        if !HAS_FAILED.load(Relaxed) {
            carry_on(Err(error).context("cannot write to standard output"));
        }
        remark(line);
    }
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
        let mut stream = io::stdout().lock();
        return stream
            .write_all(bytes)
            .and_then(|()| stream.flush())
            .context("cannot write to standard output");
    }
    if is_replaceable(path) {
        signals::deferred(|| replace(&path.canonicalize().unwrap_or_else(|_| path.to_owned()), bytes))
    } else {
        fs::write(path, bytes)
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
