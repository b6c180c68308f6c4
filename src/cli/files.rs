//! Reading what the user names. A file's kind is told by its extension, and a pipe's by its contents.

mod output;
mod protection;

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use anyhow::{Result, anyhow, bail};
use walkdir::WalkDir;
use wavecheck_driver::code::is_text;
use wavecheck_driver::report::{Diagnostic, Status};
use wavecheck_interop::problem;

pub(super) use output::{
    carry_on, complain, conclude, is_replaceable, make_folder, remark, say, status_of_output, write,
    write_finding,
};

pub(super) use protection::{check_command_line, inherit_output, protect};

/// The file name that stands for standard input or output.
pub(super) const STANDARD_STREAM: &str = "-";
/// The file name of a program that is built in.
pub(super) const EXAMPLE: &str = "example:collatz";
const MAX_INPUT_BYTES: u64 = 2 << 30;
const BITCODE: &[u8] = b"BC\xc0\xde";

pub(super) fn read(path: &Path) -> Result<Vec<u8>> {
    /// A pipe can be read only once, but is looked at before it is used.
    static PIPES: Mutex<BTreeMap<PathBuf, Result<Vec<u8>, String>>> = Mutex::new(BTreeMap::new());
    if path == EXAMPLE {
        return Ok(include_bytes!("../../corpus/programs/collatz.wave").to_vec());
    }
    protect(path);
    let load = || load(path).map_err(|error| format!("cannot read {}: {error}", path.display()));
    if is_pipe(path) {
        PIPES
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .entry(path.to_owned())
            .or_insert_with(load)
            .clone()
    } else {
        load()
    }
    .map_err(|message| anyhow!(message))
}

fn is_pipe(path: &Path) -> bool {
    path == STANDARD_STREAM || path.exists() && !path.is_file()
}

fn load(path: &Path) -> io::Result<Vec<u8>> {
    let within_limit = |size: u64| match size {
        ..=MAX_INPUT_BYTES => Ok(size as usize),
        _ => Err(io::Error::other(format!("an input has at most {} GiB", MAX_INPUT_BYTES >> 30))),
    };
    let (source, size): (Box<dyn Read>, _) = if path == STANDARD_STREAM {
        (Box::new(io::stdin()), 0)
    } else {
        (Box::new(File::open(path)?), path.metadata()?.len())
    };
    let mut bytes = Vec::with_capacity(within_limit(size)?);
    within_limit(source.take(MAX_INPUT_BYTES + 1).read_to_end(&mut bytes)? as u64)?;
    Ok(bytes)
}

pub(super) fn read_text(path: &Path) -> Result<String> {
    text_of(path, read(path)?)
}

/// With no byte-order mark, and with `\n` at the ends of lines. A byte that is no UTF-8 becomes U+FFFD, which is
/// harmless in a comment and an error nearly anywhere else.
pub(super) fn text_of(path: &Path, bytes: Vec<u8>) -> Result<String> {
    let mut text = match String::from_utf8(bytes) {
        Ok(text) => text,
        Err(error) if error.as_bytes().contains(&0) => {
            let line =
                error.as_bytes()[..error.utf8_error().valid_up_to()].split(|&byte| byte == b'\n').count();
            bail!("{}:{line}: this is not UTF-8 text, but binary or UTF-16", path.display())
        }
        Err(error) => String::from_utf8_lossy(error.as_bytes()).into_owned(),
    };
    if text.starts_with('\u{feff}') {
        text.remove(0);
    }
    Ok(if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n") } else { text })
}

/// LLVM IR, as bitcode or as text.
pub(super) fn read_ir(path: &Path) -> Result<Vec<u8>> {
    let bytes = read(path)?;
    if bytes.starts_with(BITCODE) { Ok(bytes) } else { read_text(path).map(String::into_bytes) }
}

/// In lower case, and empty if there is none.
pub(super) fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase()
}

fn is_of_kind(path: &Path, extensions: &[&str], has_contents: fn(&[u8]) -> bool) -> bool {
    extensions.contains(&extension(path).as_str())
        || is_pipe(path) && read(path).is_ok_and(|bytes| has_contents(&bytes))
}

fn has_line_starting(bytes: &[u8], start: &[u8]) -> bool {
    bytes
        .strip_prefix("\u{feff}".as_bytes())
        .unwrap_or(bytes)
        .split(|&byte| byte == b'\n')
        .any(|line| line.starts_with(start))
}

/// Triton calls its assembly `.amdgcn`.
pub(super) fn is_assembly(path: &Path) -> bool {
    is_of_kind(path, &["s", "asm", "amdgcn"], is_text)
}

pub(super) fn is_llvm_ir(path: &Path) -> bool {
    is_of_kind(path, &["ll", "llir", "bc"], |bytes| {
        bytes.starts_with(BITCODE) || has_line_starting(bytes, b"define ")
    })
}

pub(super) fn is_program(path: &Path) -> bool {
    path == EXAMPLE || is_of_kind(path, &["wave"], |_| false)
}

pub(super) fn is_problem(path: &Path) -> bool {
    is_of_kind(path, &["problem"], |bytes| has_line_starting(bytes, b"wavecheck-problem "))
}

/// Problems name themselves in their first line, so once a file is read they are known under any name.
pub(super) fn has_problems(path: &Path, text: &str) -> bool {
    is_problem(path) || problem::is_problem(text)
}

pub(super) fn is_mir(path: &Path) -> bool {
    is_of_kind(path, &["mir"], |bytes| has_line_starting(bytes, b"machineFunctionInfo:"))
}

/// The files that are named and those in the folders that are wanted, and how many others the folders have.
pub(super) fn in_folders(
    named: &[PathBuf],
    is_wanted: impl Fn(&Path) -> bool,
) -> Result<(Vec<PathBuf>, usize)> {
    let (mut paths, mut passed_over) = (Vec::new(), 0);
    for named in named {
        if !named.is_dir() {
            paths.push(named.clone());
            continue;
        }
        let (known, walk) = (paths.len(), WalkDir::new(named).sort_by_file_name().into_iter());
        for entry in
            walk.filter_entry(|it| it.depth() == 0 || !it.file_name().as_encoded_bytes().starts_with(b"."))
        {
            match entry?.into_path() {
                path if path.is_dir() => {}
                path if is_wanted(&path) => paths.push(path),
                _ => passed_over += 1,
            }
        }
        if paths.len() == known {
            let nothing = format!("{} has no file of GPU code", named.display());
            return Err(Diagnostic::new(Status::Undecided, "no-code", nothing).finish().into());
        }
    }
    Ok((paths, passed_over))
}
