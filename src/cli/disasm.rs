//! `wavecheck disasm`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use wavecheck_driver::code;
use wavecheck_driver::report::{Outcome, counted};

use super::code::Reading;
use super::files;

/// Disassemble the GPU code in a file
///
/// In a library, `--target` picks the code objects for one GPU.
#[derive(Args)]
pub(super) struct Disasm {
    /// A code object, zebin, bundle, library, executable or archive; assembly text; or raw code
    input: PathBuf,
    /// List only the AMD instructions that `run` does not cover. If there are any, that is exit 3
    #[arg(long)]
    unsupported: bool,
    #[command(flatten)]
    reading: Reading,
}

impl Disasm {
    pub(super) fn run(self) -> Result<Outcome> {
        let write = |text: &[u8]| files::write(files::STANDARD_STREAM.as_ref(), text);
        let listed = if self.unsupported { code::Listed::Unsupported } else { code::Listed::All };
        let outcome = code::disassemble(&self.reading.open(&self.input)?, listed, write, files::complain)?;
        if outcome.details.undecoded > 0 {
            let words = counted(outcome.details.undecoded, "word");
            files::remark(format_args!("undecided: {words} did not decode, and the listing has data there"));
        }
        if outcome.details.unsupported > 0 {
            let instructions = counted(outcome.details.unsupported, "instruction");
            files::remark(format_args!("undecided: the model does not cover {instructions}"));
        }
        Ok(outcome.map(drop))
    }
}
