//! AMD's assembly text as a code object. LLVM must be told the GPU and the wave size, but has the last word on what
//! the text says of them: a search of the text would also find what is in a comment or under `.if 0`.

use std::path::Path;

use wavecheck_amd::target::Target;
use wavecheck_core::lanes::WaveSize;
use wavecheck_interop::assembly::{self, Assembler, TARGET_DIRECTIVES};
use wavecheck_interop::tool::ToolError;
use wavecheck_interop::{code_object, llc};

use super::text::Text;
use super::{Options, SourceLines};
use crate::report::{Diagnostic, Report};

pub(super) struct AssembledText {
    text: Text,
    assembler: Assembler,
}

impl AssembledText {
    /// Also gives the linked code object.
    pub(super) fn new(
        path: &Path,
        original: String,
        options: &Options,
    ) -> Result<(Vec<u8>, AssembledText), Report> {
        let mut named_target = None;
        let (text, id) = Text::new(path, original, options, |text| {
            named_target = directive(text)?;
            Ok(Vec::from_iter(
                named_target.clone().or_else(|| likely_target(text).filter(|_| options.target.is_none())),
            ))
        })?;
        let target: Target = id.modelled()?;
        let wave = options.wave(&text.name, target.into(), None)?;
        let includes = text.includes.clone();
        let mut assembler = Assembler { target, wave, features: id.features, named_target, includes };
        let tool_report = |error| text.tool_report(error);

        let mut object = assemble_in_either_wave(&mut assembler, text.as_str()).map_err(tool_report)?;
        let declared = code_object::declared(&object).map_err(Diagnostic::bad_input)?;
        // This refuses a likely target that has turned out to be none.
        text.target(options, &Vec::from_iter(assembler.named_target.iter().cloned().chain(declared.target)))?;
        if let Some(wave) = declared.wave.filter(|&wave| wave != assembler.wave) {
            assembler.wave = wave;
            object = assembler.assemble(text.as_str()).map_err(tool_report)?;
        }
        options.wave(&text.name, target.into(), Some(assembler.wave))?;
        Ok((llc::link(object).map_err(tool_report)?, AssembledText { text, assembler }))
    }

    pub(super) fn wave(&self) -> WaveSize {
        self.assembler.wave
    }

    /// The text as the user wrote it, and its lines in `object`.
    pub(super) fn source_lines(&self, object: &[u8]) -> (&str, Option<SourceLines>) {
        let Text { original, expanded, .. } = &self.text;
        (original, SourceLines::of_assembly(original, expanded.as_deref(), &self.assembler, object))
    }
}

fn directive(text: &Text) -> Result<Option<String>, Report> {
    if !text.parts().any(|part| TARGET_DIRECTIVES.iter().any(|directive| part.contains(directive))) {
        return Ok(None);
    }
    assembly::named_target(text.as_str(), Target::GFX1100, &text.includes).map_err(|it| text.tool_report(it))
}

/// What the metadata seems to name, for a text with no directive.
fn likely_target(text: &Text) -> Option<String> {
    let value = text
        .parts()
        .flat_map(str::lines)
        .find_map(|line| line.trim_start().strip_prefix("amdhsa.target:"))?;
    Some(value.split_whitespace().next()?.trim_matches(['"', '\'']).to_owned())
}

/// Masks are spelled `vcc` in one size and `vcc_lo` in the other, so a text may assemble in only one. Leaves that in
/// `assembler`. If neither will do, the errors are those of the size that has fewer.
fn assemble_in_either_wave(assembler: &mut Assembler, text: &str) -> Result<Vec<u8>, ToolError> {
    let other = assembler.target.wave_sizes().iter().find(|&&wave| wave != assembler.wave);
    match (assembler.assemble(text), other) {
        (Err(first @ ToolError::Failed { .. }), Some(&other)) => {
            assembler.wave = other;
            let count = |error: &ToolError| error.stderr().matches("error:").count();
            assembler.assemble(text).map_err(|second| std::cmp::min_by_key(first, second, count))
        }
        (result, _) => result,
    }
}
