//! `wavecheck alloc`.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;
use serde_json::json;
use wavecheck::amd::target::Target;
use wavecheck::mir::{Allocated, allocate_and};
use wavecheck::report::{Source, Status};

use super::files;
use super::flags::{Caps, Html, Jobs};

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
    html: Html,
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
        let (allocated, _) = self.html.with_page(|page| {
            let check = |it: &Allocated| {
                page.into_iter()
                    .for_each(|page| page.check_and_add(it.lowered.function.name, it.judged(), &text));
                it.judged().check()
            };
            Ok(allocate_and(&text, self.target, self.caps.into(), check)
                .map_err(|draft| draft.finish_in(Source { name: &name, text: &text }))?)
        })?;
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
