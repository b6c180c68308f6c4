//! AMD's assembly text, as an assembler is to get it: preprocessed if it is a `.S` file, and with its includes found.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use wavecheck_amd::target::Target;
use wavecheck_core::source::{ParseError, Span};
use wavecheck_driver::report::{Draft, Report, Source, printable};
use wavecheck_driver::target::TargetId;
use wavecheck_impl::target::Target as AnyTarget;
use wavecheck_interop::assembly::{self, Includes, MAIN_FILE, TARGET_DIRECTIVES};
use wavecheck_interop::code_object::id_after_triple;
use wavecheck_interop::tool::ToolError;

use super::{TextFlags, kinds, unnamed_target};
use crate::cli::files;

pub(in crate::cli) struct Text {
    pub(super) name: String,
    /// As the user wrote it.
    pub(super) original: String,
    /// With line markers, if the text is no longer the original.
    pub(super) expanded: Option<String>,
    pub(super) includes: Includes,
    included: BTreeMap<PathBuf, String>,
}

impl Text {
    /// Also finds its target. `named` gives what the text says of that, each as a triple and a target id.
    pub(super) fn read(
        path: &Path,
        flags: &TextFlags,
        mut named: impl FnMut(&Text) -> Result<Vec<String>>,
    ) -> Result<(Text, TargetId)> {
        let (name, original) = (path.display().to_string(), kinds::read_text(path)?);
        let includes = Includes::new(Some(path).filter(|path| path.is_file()), &flags.include_folders)
            .context("cannot find the folders of includes")?;
        let mut text = Text { name, original, expanded: None, includes, included: BTreeMap::new() };
        let is_preprocessed = path.extension().is_some_and(|it| it == "S");
        ensure!(
            is_preprocessed || flags.definitions.is_empty(),
            "-D is for `.S` files, and {} is none",
            text.name
        );
        let mut prepare = |target| -> Result<TargetId> {
            if is_preprocessed {
                let expanded =
                    assembly::preprocess(&text.original, target, &text.includes, &flags.definitions);
                text.expanded = Some(expanded.map_err(|error| text.tool_report(error))?);
            }
            text.find_includes()?;
            text.target(flags, &named(&text)?)
        };
        let given = if let Some(AnyTarget::Amd(target)) = flags.given() { Some(target) } else { None };
        let mut id = prepare(given)?;
        // The preprocessor defines macros for the GPU, which only its own result has named.
        if is_preprocessed && given.is_none() {
            let first = id;
            id = prepare(Some(first.modelled().map_err(Draft::finish)?))?;
            ensure!(
                id == first,
                "{} names another GPU once it is preprocessed for one: give --target",
                text.name
            );
        }
        Ok((text, id))
    }

    /// For wavecheck's own assembler, which has no conditions or macros, and reads no other file.
    pub(in crate::cli) fn flattened(path: &Path, flags: &TextFlags) -> Result<(Text, Target)> {
        let (mut text, id) = Text::read(path, flags, |text| {
            let named =
                |part| TARGET_DIRECTIVES.iter().flat_map(move |it| assembly::directive_arguments(part, it));
            Ok(text.parts().flat_map(named).map(|(_, id)| id.to_owned()).collect())
        })?;
        if assembly::directive_arguments(text.as_str(), ".include").next().is_some() {
            let expanded = text.includes.expand(text.as_str(), &text.included).map_err(|mut error| {
                error.file = text.name_of(&error.file).to_owned();
                error
            });
            text.expanded = Some(expanded?);
        }
        Ok((text, id.modelled().map_err(Draft::finish)?))
    }

    pub(in crate::cli) fn as_str(&self) -> &str {
        self.expanded.as_ref().unwrap_or(&self.original)
    }

    /// The text, and each that it may include.
    pub(super) fn parts(&self) -> impl Iterator<Item = &str> {
        [self.as_str()].into_iter().chain(self.included.values().map(String::as_str))
    }

    fn find_includes(&mut self) -> Result<()> {
        self.included = self.includes.files_of(self.as_str());
        self.included.keys().for_each(|path| files::protect(path));
        let names =
            [self.name.clone()].into_iter().chain(self.included.keys().map(|it| it.display().to_string()));
        for (name, text) in names.zip(self.parts()) {
            if let Some((line, why)) = assembly::misread_line(text) {
                bail!("{name}:{line}: {why}");
            }
        }
        Ok(())
    }

    pub(super) fn target(&self, flags: &TextFlags, named: &[String]) -> Result<TargetId> {
        let ids = named.iter().map(|named| id_after_triple(named).unwrap_or(named));
        flags.resolve(&self.name, ids)?.ok_or_else(|| unnamed_target(&self.name))
    }

    fn name_of<'a>(&'a self, file: &'a str) -> &'a str {
        if file == MAIN_FILE { &self.name } else { file }
    }

    pub(super) fn tool_report(&self, error: ToolError) -> Report {
        Draft::from(error.in_file(printable(&self.name))).finish()
    }

    /// Shows an error in [`Text::as_str`] under the file and the line that it came from.
    pub(in crate::cli) fn report(&self, error: ParseError) -> Report {
        let (text, span) = (self.as_str(), error.span);
        let mut lines = assembly::lines_with_origins(self.expanded.as_deref().unwrap_or_default());
        let Some((origin, line)) = lines.find(|(_, line)| Span::of(line, text).end >= span.start) else {
            return Draft::from(error).finish_in(Source { name: &self.name, text });
        };
        let alone = "\n".repeat(origin.line.clamp(1, text.len() + self.original.len()) - 1) + line;
        let moved = |at: usize| alone.len() - Span::of(line, text).end.saturating_sub(at).min(line.len());
        let error = ParseError { span: Span { start: moved(span.start), end: moved(span.end) }, ..error };
        Draft::from(error).finish_in(Source { name: self.name_of(origin.file), text: &alone })
    }
}
