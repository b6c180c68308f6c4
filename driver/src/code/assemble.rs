//! Assembly text to raw code, with wavecheck's own assemblers.

use std::path::Path;

use wavecheck_core::source::ParseError;
use wavecheck_impl::{asm, xe};

use super::text::Text;
use super::{Options, intel, no_code};
use crate::report::{Diagnostic, Outcome, Report, Source, Status};

const MOST_ERRORS: usize = 20;

pub enum Assembled {
    Code(Vec<u8>),
    /// The first errors in the text, and how many follow them.
    Errors {
        first: Vec<Report>,
        others: usize,
    },
}

/// With `infers_waits`, Intel's scoreboard annotations are worked out, in place of any in the text.
pub fn assemble(
    path: &Path,
    text: String,
    options: &Options,
    infers_waits: bool,
) -> Result<Outcome<Assembled>, Report> {
    let name = path.display().to_string();
    let code = if let Some(target) = options.intel() {
        let report = |error| Diagnostic::from(error).finish_in(Source { name: &name, text: &text });
        match xe::asm::assemble(target, &text) {
            Ok(code) if infers_waits => intel::annotated(&code, target)?,
            Ok(code) => code,
            Err(errors) => return Ok(refused(errors, report)),
        }
    } else if infers_waits {
        return Err(Diagnostic::bad_input("--auto-deps needs an Intel target").finish());
    } else {
        let (text, target) = Text::flattened(path, text, options)?;
        match asm::assemble(target, options.wave(&name, target.into(), None)?, text.as_str()) {
            Ok(code) => code,
            Err(errors) => return Ok(refused(errors, |error| text.report(error))),
        }
    };
    if code.is_empty() { Err(no_code(&name)) } else { Ok(Outcome::holds(Assembled::Code(code))) }
}

fn refused(errors: Vec<ParseError>, report: impl Fn(ParseError) -> Report) -> Outcome<Assembled> {
    let others = errors.len().saturating_sub(MOST_ERRORS);
    let first = errors.into_iter().take(MOST_ERRORS).map(report).collect();
    Outcome::new(Status::BadInput, Assembled::Errors { first, others })
}
