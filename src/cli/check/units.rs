//! The modules of a code base: files, folders, the RUN lines of tests, and the sources of a build.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use wavecheck_driver::report::Diagnostic;
use wavecheck_interop::compile_commands::{self, Compilation};
use wavecheck_interop::lit;
use wavecheck_interop::llc::Llc;

use crate::cli::files;

/// One run of llc.
pub(super) struct Unit {
    pub(super) path: PathBuf,
    /// Those that come from the file or its build.
    pub(super) flags: Vec<String>,
    compilation: Option<Compilation>,
}

impl Unit {
    pub(super) fn of_file(path: &Path) -> Unit {
        Unit { path: path.to_owned(), flags: Vec::new(), compilation: None }
    }

    pub(super) fn is_mir(&self) -> bool {
        files::is_mir(&self.path)
    }

    /// The user's own flags come last, and so win.
    pub(super) fn llc(&self, user: &Llc) -> Llc {
        Llc { program: user.program.clone(), flags: Vec::new() }.with(&self.flags).with(&user.flags)
    }

    pub(super) fn ir(&self) -> Result<Vec<u8>> {
        match &self.compilation {
            Some(compilation) => compilation.ir().map_err(|it| anyhow!(Diagnostic::from(it).finish())),
            None => files::read_ir(&self.path),
        }
    }

    pub(super) fn name(&self) -> String {
        let gpu = self.compilation.as_ref().map(|it| {
            format!(" (its IR{})", it.gpu.as_ref().map(|it| format!(" for {it}")).unwrap_or_default())
        });
        format!("{}{}", self.path.display(), gpu.unwrap_or_default())
    }
}

/// Also gives how many files have none.
pub(super) fn find(named: &[PathBuf], is_lit: bool, build: Option<&Path>) -> Result<(Vec<Unit>, usize)> {
    if let Some(build) = build {
        let path = if build.is_dir() { build.join("compile_commands.json") } else { build.to_owned() };
        let (all, others) = compile_commands::read(&files::read_text(&path)?)
            .map_err(|why| anyhow!("{}: {why}", path.display()))?;
        let real = |it: &PathBuf| it.canonicalize().with_context(|| format!("cannot open {}", it.display()));
        let chosen = named.iter().map(real).collect::<Result<Vec<_>>>()?;
        let is_chosen = |it: &Compilation| {
            chosen.is_empty() || real(&it.file).is_ok_and(|file| chosen.iter().any(|it| file.starts_with(it)))
        };
        let unit = |it: Compilation| Unit {
            path: it.file.clone(),
            flags: vec![it.level().to_owned()],
            compilation: Some(it),
        };
        return Ok((all.into_iter().filter(is_chosen).map(unit).collect(), others));
    }
    let (paths, mut passed_over) =
        files::in_folders(named, |it| files::is_llvm_ir(it) || is_lit && files::is_mir(it))?;
    let mut units = Vec::new();
    for path in paths {
        let mut runs =
            if is_lit { lit::runs(&String::from_utf8_lossy(&files::read(&path)?)) } else { vec![Vec::new()] };
        runs.retain(|flags| {
            !is_lit || files::is_mir(&path) == flags.iter().any(|it| it.contains("run-pass"))
        });
        passed_over += usize::from(runs.is_empty());
        units.extend(runs.into_iter().map(|flags| Unit { flags, ..Unit::of_file(&path) }));
    }
    Ok((units, passed_over))
}
