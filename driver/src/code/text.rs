//! AMD's assembly text, as an assembler is to get it: preprocessed if it is a `.S` file, and with its includes found.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use wavecheck_amd::target::Target;
use wavecheck_core::source::{ParseError, Span};
use wavecheck_impl::target::Target as AnyTarget;
use wavecheck_interop::assembly::{self, Includes, MAIN_FILE, TARGET_DIRECTIVES};
use wavecheck_interop::code_object::id_after_triple;
use wavecheck_interop::tool::ToolError;

use super::options::{Options, unnamed_target};
use crate::report::{Diagnostic, Report, Source, printable};
use crate::target::TargetId;

pub(super) struct Text {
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
    pub(super) fn new(
        path: &Path,
        original: String,
        options: &Options,
        mut named: impl FnMut(&Text) -> Result<Vec<String>, Report>,
    ) -> Result<(Text, TargetId), Report> {
        let name = path.display().to_string();
        let includes = Includes::new(Some(path).filter(|path| path.is_file()), &options.include_folders)
            .map_err(|error| {
                Diagnostic::bad_input(format!("cannot find the folders of includes: {error}"))
            })?;
        let mut text = Text { name, original, expanded: None, includes, included: BTreeMap::new() };
        let is_preprocessed = path.extension().is_some_and(|it| it == "S");
        if !is_preprocessed && !options.definitions.is_empty() {
            let why = format!("-D is for `.S` files, and {} is none", text.name);
            return Err(Diagnostic::bad_input(why).finish());
        }
        let mut prepare = |target| -> Result<TargetId, Report> {
            if is_preprocessed {
                let expanded =
                    assembly::preprocess(&text.original, target, &text.includes, &options.definitions);
                text.expanded = Some(expanded.map_err(|error| text.tool_report(error))?);
            }
            text.find_includes(options)?;
            text.target(options, &named(&text)?)
        };
        let given = if let Some(AnyTarget::Amd(target)) = options.given() { Some(target) } else { None };
        let mut id = prepare(given)?;
        // The preprocessor defines macros for the GPU, which only its own result has named.
        if is_preprocessed && given.is_none() {
            let first = id;
            id = prepare(Some(first.modelled()?))?;
            if id != first {
                let why =
                    format!("{} names another GPU once it is preprocessed for one: give --target", text.name);
                return Err(Diagnostic::bad_input(why).finish());
            }
        }
        Ok((text, id))
    }

    /// For wavecheck's own assembler, which has no conditions or macros, and reads no other file.
    pub(super) fn flattened(
        path: &Path,
        original: String,
        options: &Options,
    ) -> Result<(Text, Target), Report> {
        let (mut text, id) = Text::new(path, original, options, |text| {
            let named =
                |part| TARGET_DIRECTIVES.iter().flat_map(move |it| assembly::directive_arguments(part, it));
            Ok(text.parts().flat_map(named).map(|(_, id)| id.to_owned()).collect())
        })?;
        if assembly::directive_arguments(text.as_str(), ".include").next().is_some() {
            let expanded = text.includes.expand(text.as_str(), &text.included).map_err(|mut error| {
                error.file = text.name_of(&error.file).to_owned();
                Diagnostic::bad_input(error)
            });
            text.expanded = Some(expanded?);
        }
        Ok((text, id.modelled()?))
    }

    pub(super) fn as_str(&self) -> &str {
        self.expanded.as_ref().unwrap_or(&self.original)
    }

    /// The text, and each that it may include.
    pub(super) fn parts(&self) -> impl Iterator<Item = &str> {
        [self.as_str()].into_iter().chain(self.included.values().map(String::as_str))
    }

    fn find_includes(&mut self, options: &Options) -> Result<(), Report> {
        self.included = self.includes.files_of(self.as_str());
        if let Some(on_include) = options.on_include {
            self.included.keys().for_each(|path| on_include(path));
        }
        let names =
            [self.name.clone()].into_iter().chain(self.included.keys().map(|it| it.display().to_string()));
        for (name, text) in names.zip(self.parts()) {
            if let Some((line, why)) = assembly::misread_line(text) {
                return Err(Diagnostic::bad_input(format!("{name}:{line}: {why}")).finish());
            }
        }
        Ok(())
    }

    pub(super) fn target(&self, options: &Options, named: &[String]) -> Result<TargetId, Report> {
        let ids = named.iter().map(|named| id_after_triple(named).unwrap_or(named));
        options.resolve(&self.name, ids)?.ok_or_else(|| unnamed_target(&self.name))
    }

    fn name_of<'a>(&'a self, file: &'a str) -> &'a str {
        if file == MAIN_FILE { &self.name } else { file }
    }

    pub(super) fn tool_report(&self, error: ToolError) -> Report {
        Diagnostic::from(error.in_file(printable(&self.name))).finish()
    }

    /// Shows an error in [`Text::as_str`] under the file and the line that it came from.
    pub(super) fn report(&self, error: ParseError) -> Report {
        let (text, span) = (self.as_str(), error.span);
        let mut lines = assembly::lines_with_origins(self.expanded.as_deref().unwrap_or_default());
        let Some((origin, line)) = lines.find(|(_, line)| Span::of(line, text).end >= span.start) else {
            return Diagnostic::from(error).finish_in(Source { name: &self.name, text });
        };
        let alone = "\n".repeat(origin.line.clamp(1, text.len() + self.original.len()) - 1) + line;
        let moved = |at: usize| alone.len() - Span::of(line, text).end.saturating_sub(at).min(line.len());
        let error = ParseError { span: Span { start: moved(span.start), end: moved(span.end) }, ..error };
        Diagnostic::from(error).finish_in(Source { name: self.name_of(origin.file), text: &alone })
    }
}
