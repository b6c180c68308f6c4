//! An output never replaces an input, nor a source file of another kind.
//!
//! The second rule is for a command line that lacks the output's name: in `verify --html a.wave b.wave`, a.wave is
//! no input. Every write asks here, and the outputs that the command line names are also tried before any work.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::{Result, bail, ensure};
use clap::ArgMatches;

use super::STANDARD_STREAM;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Program,
    LlvmIr,
    Mir,
    Problem,
    Assembly,
    OpenCl,
    Glsl,
    /// What no command writes.
    OtherSource,
    Page,
    /// Machine code, a listing, or anything else that is no source.
    Built,
}

impl Kind {
    fn of(path: &Path) -> Kind {
        match super::extension(path).as_str() {
            "wave" => Kind::Program,
            "ll" | "llir" | "bc" => Kind::LlvmIr,
            "mir" => Kind::Mir,
            "problem" => Kind::Problem,
            "s" | "asm" | "amdgcn" => Kind::Assembly,
            "cl" => Kind::OpenCl,
            "comp" => Kind::Glsl,
            "aco" | "c" | "cc" | "cpp" | "cu" | "cxx" | "h" | "hip" | "hpp" | "inc" | "py" | "rs" => {
                Kind::OtherSource
            }
            "html" | "htm" => Kind::Page,
            _ => Kind::Built,
        }
    }

    /// What an argument of `command` names an output for. Any other path is an input, so a new flag that is missing
    /// here can destroy nothing.
    fn written_for(command: &str, argument: &str, matches: &ArgMatches) -> Option<Kind> {
        let value = |argument| matches.try_get_raw(argument).ok()??.next();
        Some(match (command, argument) {
            (_, "html") => Kind::Page,
            ("compile", "output") => match value("emit").and_then(|stage| stage.to_str()) {
                None => Kind::Built,
                Some("program") => Kind::Program,
                Some("problem") => Kind::Problem,
                Some("llvm") => Kind::LlvmIr,
                Some("opencl") => Kind::OpenCl,
                Some("glsl") => Kind::Glsl,
                Some(_) => Kind::Assembly,
            },
            ("reduce", "output") if super::is_llvm_ir(value("input")?.as_ref()) => Kind::LlvmIr,
            ("reduce", "output") => Kind::Program,
            ("alloc", "output") if super::is_problem(value("input")?.as_ref()) => Kind::Problem,
            ("alloc", "output") => Kind::Mir,
            ("hazards", "output") => Kind::Assembly,
            ("exec", "json") | (_, "output" | "write_baseline") => Kind::Built,
            _ => return None,
        })
    }

    /// Whether it may replace `file`, which exists and is not empty.
    fn may_replace(self, file: &Path) -> bool {
        match (self, Kind::of(file)) {
            (own, other) if own == other => true,
            // Inputs come under any name, as RADV's logs do, and an older page is easily told.
            (Kind::Page, _) => starts_as_a_page(file),
            (_, other) => matches!(other, Kind::Built | Kind::Page),
        }
    }
}

fn starts_as_a_page(file: &Path) -> bool {
    let mut start = *b"<!doctype html";
    File::open(file).and_then(|mut file| file.read_exact(&mut start)).is_ok()
        && start.eq_ignore_ascii_case(b"<!doctype html")
}

/// What is the same for every path and link that leads to a file: its device and its inode.
type Identity = (u64, u64);

fn identity(path: &Path) -> Option<Identity> {
    let path = if path == STANDARD_STREAM { Path::new("/dev/stdin") } else { path };
    path.metadata().ok().filter(|file| file.is_file()).map(|file| (file.dev(), file.ino()))
}

/// The path that a write to `path` ends up at, which need not exist yet.
pub(super) fn destination(path: &Path) -> PathBuf {
    let in_real_folder = || {
        let path = std::path::absolute(path).ok()?;
        Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?))
    };
    path.canonicalize().ok().or_else(in_real_folder).unwrap_or_else(|| path.to_owned())
}

struct Files {
    inputs: BTreeMap<Identity, PathBuf>,
    /// Destinations that have been allowed, if no input turns out to be there.
    outputs: BTreeSet<PathBuf>,
    /// Those that hold our own output by now. A command may read these back, and write them again.
    written: BTreeSet<PathBuf>,
}

fn files() -> MutexGuard<'static, Files> {
    static FILES: Mutex<Files> =
        Mutex::new(Files { inputs: BTreeMap::new(), outputs: BTreeSet::new(), written: BTreeSet::new() });
    FILES.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(crate) fn protect(input: &Path) {
    let mut files = files();
    // An output's inode is free once it is replaced, and may come back as another file's.
    if files.written.is_empty() || !files.written.contains(&destination(input)) {
        files.inputs.extend(identity(input).map(|identity| (identity, input.to_owned())));
    }
}

/// Protects every input that the command line names, and refuses an output that would destroy something.
pub(crate) fn check_command_line(command: &str, matches: &ArgMatches) -> Result<()> {
    let mut outputs = Vec::new();
    for argument in matches.ids().map(clap::Id::as_str) {
        for path in matches.try_get_many::<PathBuf>(argument).into_iter().flatten().flatten() {
            match Kind::written_for(command, argument, matches) {
                Some(kind) => outputs.push((path, kind)),
                None => protect(path),
            }
        }
    }
    for (path, kind) in outputs.into_iter().filter(|(path, _)| super::is_replaceable(path)) {
        ensure!(allow_as(path, kind)?, "{} is named for two outputs", path.display());
    }
    Ok(())
}

/// For any write. A name that the command has made up has the extension of what is written.
pub(super) fn allow(path: &Path) -> Result<()> {
    allow_as(path, Kind::of(path))?;
    inherit_output(path);
    Ok(())
}

/// For the output of the process that started this one, which has asked already.
pub(crate) fn inherit_output(path: &Path) {
    files().written.insert(destination(path));
}

/// Returns whether this is the first time.
fn allow_as(path: &Path, kind: Kind) -> Result<bool> {
    let (mut files, destination) = (files(), destination(path));
    if files.written.contains(&destination) {
        return Ok(false);
    }
    if let Some(input) = identity(&destination).and_then(|identity| files.inputs.get(&identity)) {
        bail!("the output {} would replace the input {}", path.display(), input.display());
    }
    ensure!(
        files.outputs.contains(&destination)
            || destination.metadata().map_or(true, |file| file.len() == 0)
            || kind.may_replace(&destination),
        "the output {} would replace a file of another kind: name another output, or remove that file first",
        path.display()
    );
    Ok(files.outputs.insert(destination))
}
