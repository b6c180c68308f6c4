//! The files that assembly text includes.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::lines::{MAIN_FILE, directive_arguments};
use crate::tool::Tool;

const DIRECTIVE: &str = ".include";
const MAX_DEPTH: usize = 64;
/// A few files that include each other twice make a text of any size.
const MAX_EXPANDED_BYTES: usize = 1 << 28;

/// Where included files are looked for, in order.
#[derive(Clone, Debug, Default)]
pub struct Includes(Vec<PathBuf>);

#[derive(Debug, thiserror::Error)]
#[error("{file}:{line}: cannot include \"{name}\": {cause}")]
pub struct IncludeError {
    /// [`MAIN_FILE`], or an included one.
    pub file: String,
    line: usize,
    name: String,
    cause: String,
}

impl Includes {
    /// Beside `file`, if the text is from one; then in `folders`; then in the working folder.
    pub fn new(file: Option<&Path>, folders: &[PathBuf]) -> io::Result<Includes> {
        let file = file.map(std::path::absolute).transpose()?;
        let all =
            file.as_deref().and_then(Path::parent).into_iter().chain(folders.iter().map(PathBuf::as_path));
        all.chain([Path::new(".")]).map(std::path::absolute).collect::<Result<_, _>>().map(Includes)
    }

    /// LLVM's programs look in their working folder first, and then where `-I` says.
    pub(super) fn given_to(&self, tool: Tool) -> Tool {
        let Some(first) = self.0.first() else { return tool };
        self.0.iter().fold(tool.working_in(first), |tool, folder| tool.arg("-I").arg(folder))
    }

    fn find(&self, name: &str) -> Option<PathBuf> {
        self.0.iter().map(|folder| folder.join(name)).find(|path| path.is_file())
    }

    /// Every file that `text` may include, however deep, with its text. It is for the assembler to miss any other.
    pub fn files_of(&self, text: &str) -> BTreeMap<PathBuf, String> {
        let named = |text: &str| {
            Vec::from_iter(directive_arguments(text, DIRECTIVE).filter_map(|it| self.find(it.1)))
        };
        let (mut files, mut unread) = (BTreeMap::new(), named(text));
        while let Some(path) = unread.pop() {
            if !files.contains_key(&path)
                && let Ok(bytes) = fs::read(&path)
            {
                let text = String::from_utf8_lossy(&bytes).into_owned();
                unread.extend(named(&text));
                files.insert(path, text);
            }
        }
        files
    }

    /// `text`, which has no conditions or macros, with each included file in its place between line markers.
    /// `files` are its [`Includes::files_of`].
    pub fn expand(&self, text: &str, files: &BTreeMap<PathBuf, String>) -> Result<String, IncludeError> {
        let mut expansion = Expansion { includes: self, files, text: String::new() };
        expansion.add(MAIN_FILE, text, 0).map(|()| expansion.text)
    }
}

struct Expansion<'a> {
    includes: &'a Includes,
    files: &'a BTreeMap<PathBuf, String>,
    text: String,
}

impl Expansion<'_> {
    fn add(&mut self, file: &str, text: &str, depth: usize) -> Result<(), IncludeError> {
        let included = BTreeMap::from_iter(directive_arguments(text, DIRECTIVE));
        let mut origins = super::lines_with_origins(text).peekable();
        for (number, line) in (1..).zip(text.lines()) {
            let origin = origins.next_if(|(_, own)| std::ptr::eq(*own, line));
            let Some((&name, (origin, _))) = included.get(&number).zip(origin) else {
                self.text.extend([line, "\n"]);
                continue;
            };
            let file = if origin.file == MAIN_FILE { file } else { origin.file };
            let refusal = |cause: &str| IncludeError {
                file: file.to_owned(),
                line: origin.line,
                name: name.to_owned(),
                cause: cause.to_owned(),
            };
            let found = self.includes.find(name).and_then(|path| self.files.get_key_value(&path));
            let (path, inner) =
                found.ok_or_else(|| refusal("it is not beside the file, nor in a folder of -I"))?;
            if depth == MAX_DEPTH || self.text.len() > MAX_EXPANDED_BYTES {
                return Err(refusal("includes go at most 64 deep, and make at most 256 MiB of text"));
            }
            let path = path.display().to_string().escape_debug().to_string();
            let _ = writeln!(self.text, "# 1 \"{path}\"");
            self.add(&path, inner.trim_start_matches('\u{feff}'), depth + 1)?;
            let _ = writeln!(self.text, "# {} \"{file}\"", origin.line.saturating_add(1));
        }
        Ok(())
    }
}
