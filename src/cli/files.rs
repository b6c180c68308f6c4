//! Reading what the user names, and writing results whole or not at all.

use std::fs;
use std::io::{self, Read, Write};
use std::path::Path;

use anyhow::{Context, Result};
use wavecheck::interop::assembly;
use wavecheck::model::launch::Kernels;
use wavecheck::report::{Draft, Report};

use super::flags::Gpu;

/// The file name that stands for standard input or output.
const STANDARD_STREAM: &str = "-";

pub(super) fn read(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if path == STANDARD_STREAM {
        io::stdin().read_to_end(&mut bytes)
    } else {
        fs::File::open(path).and_then(|mut file| file.read_to_end(&mut bytes))
    }
    .with_context(|| format!("cannot read {}", path.display()))?;
    Ok(bytes)
}

pub(super) fn read_text(path: &Path) -> Result<String> {
    let mut text =
        String::from_utf8(read(path)?).with_context(|| format!("{} is not UTF-8 text", path.display()))?;
    if text.starts_with('\u{feff}') {
        text.remove(0);
    }
    Ok(text)
}

/// The bytes of a binary file, or of the code object of assembly text. `gpu` is for text that does not say what it is for.
pub(super) fn read_code(path: &Path, gpu: Gpu) -> Result<Vec<u8>> {
    if !is_assembly(path) {
        return read(path);
    }
    let text = read_text(path)?;
    let (target, wave) = gpu.of_assembly(&text)?;
    Ok(assembly::build(&text, target, wave).map_err(|error| Draft::from(error).finish())?)
}

pub(super) fn read_object(path: &Path, gpu: Gpu) -> Result<Box<dyn Kernels>> {
    Ok(wavecheck::kernel::read_any(&path.display().to_string(), &read_code(path, gpu)?)
        .map_err(Draft::finish)?)
}

fn has_extension(path: &Path, any: [&str; 2]) -> bool {
    path.extension().is_some_and(|extension| any.iter().any(|it| extension.eq_ignore_ascii_case(it)))
}

pub(super) fn is_assembly(path: &Path) -> bool {
    has_extension(path, ["s", "asm"])
}

pub(super) fn is_llvm_ir(path: &Path) -> bool {
    has_extension(path, ["ll", "bc"])
}

pub(super) fn complain(report: &Report) {
    remark(report.rendered.trim_end());
}

/// Writes a line to standard error.
pub(super) fn remark(line: impl std::fmt::Display) {
    // With that closed there is nobody left to tell; the status still says it.
    let _ = writeln!(io::stderr(), "{line}");
}

/// Writes a line to standard output. Unlike `println!`, it does not panic on a closed pipe.
pub(super) fn print(line: impl std::fmt::Display) -> Result<()> {
    writeln!(io::stdout(), "{line}").context("cannot write to standard output")
}

/// Replaces `path` with `bytes`. If that fails, what was there before is untouched.
pub(super) fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    if path == STANDARD_STREAM {
        io::stdout().write_all(bytes)
    } else if path.exists() && !path.is_file() {
        // A device or a pipe must be written to, not replaced.
        fs::write(path, bytes)
    } else {
        replace(&path.canonicalize().unwrap_or_else(|_| path.to_owned()), bytes)
    }
    .with_context(|| format!("cannot write {}", path.display()))
}

fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    // Made with `File::create_new`, so that it has a new file's permissions, not a secret's.
    let mut draft = tempfile::Builder::new()
        .make_in(path.parent().unwrap_or(Path::new(".")), |path| fs::File::create_new(path))?;
    draft.write_all(bytes)?;
    draft.persist(path)?;
    Ok(())
}
