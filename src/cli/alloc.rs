//! `wavecheck alloc`.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;
use serde_json::json;
use wavecheck::amd::target::Target;
use wavecheck::report::{Source, Status};

use super::files;
use super::flags::{Caps, Jobs};

/// Allocate the registers of LLVM machine IR, and check the result
#[derive(Args)]
pub(super) struct Alloc {
    /// From `llc -stop-before=greedy`
    input: PathBuf,
    /// For `llc -start-after=virtregrewriter,2`
    #[arg(short, long)]
    output: PathBuf,
    /// The GPU, if the file does not name one
    #[arg(long)]
    target: Option<Target>,
    #[command(flatten)]
    caps: Caps,
    #[command(flatten)]
    jobs: Jobs,
    /// Print each function's figures as JSON
    #[arg(long)]
    json: bool,
}

impl Alloc {
    pub(super) fn run(self) -> Result<Status> {
        ensure!(
            !(self.json && self.output.as_os_str() == "-"),
            "the MIR and the JSON cannot both go to standard output"
        );
        self.jobs.start()?;
        let (name, text) = (self.input.display().to_string(), files::read_text(&self.input)?);
        let allocated = wavecheck::mir::allocate(&text, self.target, self.caps.into())
            .map_err(|draft| draft.finish_in(Source { name: &name, text: &text }))?;
        files::write(&self.output, allocated.text.as_bytes())?;
        if self.json {
            let seconds: f64 = allocated.functions.iter().map(|function| function.alloc_seconds).sum();
            files::print(
                json!({ "status": Status::Holds, "alloc_seconds": seconds, "functions": allocated.functions }),
            )?;
        }
        Ok(Status::Holds)
    }
}
