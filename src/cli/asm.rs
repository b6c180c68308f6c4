//! `wavecheck asm`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use wavecheck::backend::asm::assemble;
use wavecheck::backend::xe;
use wavecheck::report::{Draft, Source, Status};

use super::flags::Gpu;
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
    gpu: Gpu,
    /// Work out the scoreboard annotations, in place of any in the text (Intel)
    #[arg(long)]
    auto_deps: bool,
}

impl Asm {
    pub(super) fn run(self) -> Result<Status> {
        let (name, text) = (self.input.display().to_string(), files::read_text(&self.input)?);
        let code = match self.gpu.intel() {
            Some(target) => xe::asm::assemble(target, &text),
            None => {
                let (target, wave) = self.gpu.of_assembly(&text)?;
                assemble(target, wave, &text)
            }
        };
        let errors = match code {
            Ok(code) if self.auto_deps => {
                return files::write(&self.output, &intel::annotated(&code, self.gpu)?)
                    .map(|()| Status::Holds);
            }
            Ok(code) => return files::write(&self.output, &code).map(|()| Status::Holds),
            Err(errors) => errors,
        };
        let rest = errors.len().saturating_sub(MOST_ERRORS);
        for error in errors.into_iter().take(MOST_ERRORS) {
            files::complain(&Draft::from(error).finish_in(Source { name: &name, text: &text }));
        }
        if rest > 0 {
            files::remark(format_args!("and {rest} more errors"));
        }
        Ok(Status::BadInput)
    }
}
