//! `wavecheck asm`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use wavecheck_driver::code::{self, Assembled};
use wavecheck_driver::report::{Outcome, counted};

use super::code::{TextFlags, read_assembly};
use super::files;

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
    pub(super) fn run(self) -> Result<Outcome> {
        let outcome =
            code::assemble(&self.input, read_assembly(&self.input)?, &self.flags.options(), self.auto_deps)?;
        match &outcome.details {
            Assembled::Code(code) => files::write(&self.output, code)?,
            Assembled::Errors { first, others } => {
                first.iter().for_each(files::complain);
                if *others > 0 {
                    files::remark(format_args!("and {}", counted(*others, "more error")));
                }
            }
        }
        Ok(outcome.map(drop))
    }
}
