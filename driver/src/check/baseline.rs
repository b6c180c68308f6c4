//! Findings that are known, and so are not reported again.

use std::collections::BTreeSet;
use std::fmt;
use std::path::{Path, PathBuf};

use wavecheck_core::source::{ParseError, Span};

use super::Summary;
use crate::foreign::Checked;
use crate::report::printable;

const HEADER: &str = "wavecheck-check-baseline 1";

/// A finding is known by its stage, its code, its function and its file, so code can change around it.
#[derive(Clone, Debug, Default)]
pub struct Baseline {
    entries: BTreeSet<String>,
    /// A file under this folder is known by its path from there.
    folder: PathBuf,
}

/// The same file from the root, however its folder is spelled.
fn real(path: &Path) -> PathBuf {
    let folder = Path::new(".").join(path).parent().and_then(|it| it.canonicalize().ok());
    folder.zip(path.file_name()).map_or_else(|| path.to_owned(), |(folder, name)| folder.join(name))
}

impl Baseline {
    /// An empty one, which is to be kept at `path`.
    pub fn beside(path: &Path) -> Baseline {
        Baseline {
            entries: BTreeSet::new(),
            folder: real(path).parent().map(Path::to_owned).unwrap_or_default(),
        }
    }

    fn key(&self, file: &str, function: &Checked) -> Option<String> {
        let (code, file) = (&function.report.as_ref()?.code, real(Path::new(file)));
        let file = file.strip_prefix(&self.folder).unwrap_or(&file).to_string_lossy();
        Some(
            [function.stage, code, &function.name, &file]
                .map(|it| printable(it).trim().to_owned())
                .join("\t"),
        )
    }

    pub fn read(path: &Path, text: &str) -> Result<Baseline, ParseError> {
        let mut lines = text.lines().map(str::trim).filter(|it| !it.is_empty() && !it.starts_with('#'));
        if let Some(first) = lines.next().or(Some(&text[..0])).filter(|&it| it != HEADER) {
            return Err(ParseError::new(
                Span::of(first, text),
                format!("a baseline of `check` starts with `{HEADER}`"),
            ));
        }
        let entry = |line: &str| match line.split('\t').count() {
            4 => Ok(line.to_owned()),
            _ => Err(ParseError::new(
                Span::of(line, text),
                "expected a stage, a code, a function and a file, with tabs between",
            )),
        };
        Ok(Baseline { entries: lines.map(entry).collect::<Result<_, _>>()?, ..Baseline::beside(path) })
    }

    pub fn add(&mut self, file: &str, summary: &Summary) {
        let keys = Vec::from_iter(
            summary.functions.iter().chain(&summary.known).filter_map(|it| self.key(file, it)),
        );
        self.entries.extend(keys);
    }

    pub(super) fn has(&self, file: &str, function: &Checked) -> bool {
        self.key(file, function).is_some_and(|it| self.entries.contains(&it))
    }
}

impl fmt::Display for Baseline {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(out, "{HEADER}")?;
        self.entries.iter().try_for_each(|it| writeln!(out, "{it}"))
    }
}
