//! `wavecheck asm`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use wavecheck::backend::asm::assemble;
use wavecheck::report::{Draft, Source, Status};

use super::files;
use super::flags::Gpu;

const MOST_ERRORS: usize = 20;

/// Assemble text in LLVM's syntax to raw code
#[derive(Args)]
pub(super) struct Asm {
    input: PathBuf,
    #[arg(long, short)]
    output: PathBuf,
    #[command(flatten)]
    gpu: Gpu,
}

impl Asm {
    pub(super) fn run(self) -> Result<Status> {
        let (name, text) = (self.input.display().to_string(), files::read_text(&self.input)?);
        let (target, wave) = self.gpu.of_assembly(&text)?;
        let errors = match assemble(target, wave, &text) {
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
