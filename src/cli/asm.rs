//! `wavecheck asm`.

use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use clap::Args;
use wavecheck_core::source::ParseError;
use wavecheck_driver::report::{Draft, Report, Source, Status};
use wavecheck_impl::{asm, xe};

use super::code::{Text, TextFlags, read_text};
use super::{files, intel};

const MOST_ERRORS: usize = 20;

/// Assemble text to raw code: LLVM's syntax for AMD, and IGA's for Intel
#[derive(Args)]
pub(super) struct Asm {
    /// Instructions and labels, with no kernel directives
    input: PathBuf,
    /// Where the raw code goes
    #[arg(long, short)]
    output: PathBuf,
    #[command(flatten)]
    flags: TextFlags,
    /// Work out the scoreboard annotations, in place of any in the text (Intel)
    #[arg(long)]
    auto_deps: bool,
}

impl Asm {
    pub(super) fn run(self) -> Result<Status> {
        let name = self.input.display().to_string();
        let code = if let Some(target) = self.flags.intel() {
            let text = read_text(&self.input)?;
            let report = |error| Draft::from(error).finish_in(Source { name: &name, text: &text });
            match xe::asm::assemble(target, &text) {
                Ok(code) if self.auto_deps => intel::annotated(&code, target)?,
                Ok(code) => code,
                Err(errors) => return Ok(complain(errors, report)),
            }
        } else {
            ensure!(!self.auto_deps, "--auto-deps needs an Intel target");
            let (text, target) = Text::flattened(&self.input, &self.flags)?;
            match asm::assemble(target, self.flags.wave(&name, target.into(), None)?, text.as_str()) {
                Ok(code) => code,
                Err(errors) => return Ok(complain(errors, |error| text.report(error))),
            }
        };
        if code.is_empty() {
            bail!(Draft::new(Status::Undecided, "no-code", format!("{name} has no GPU code")).finish());
        }
        files::write(&self.output, &code).map(|()| Status::Holds)
    }
}

fn complain(errors: Vec<ParseError>, report: impl Fn(ParseError) -> Report) -> Status {
    let rest = errors.len().saturating_sub(MOST_ERRORS);
    errors.into_iter().take(MOST_ERRORS).for_each(|error| files::complain(&report(error)));
    if rest > 0 {
        files::remark(format_args!("and {rest} more errors"));
    }
    Status::BadInput
}
