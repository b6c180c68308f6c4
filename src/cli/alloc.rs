//! `wavecheck alloc`.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;
use wavecheck_amd::target::Target;
use wavecheck_driver::alloc::{self, Format, Options};
use wavecheck_driver::report::{Outcome, Source};

use super::files;
use super::flags::{Caps, Html, Jobs};

/// Allocate the registers of LLVM machine IR, ACO's shaders or any compiler's problems, and check the result
#[derive(Args)]
pub(super) struct Alloc {
    /// From `llc -stop-before=greedy`, a RADV log with ACO's dumps, or a `.problem`
    input: PathBuf,
    /// MIR for `llc -start-after=virtregrewriter,2`, a listing of the shaders, or the problems with their allocations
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
    pub(super) fn run(self) -> Result<Outcome> {
        ensure!(
            !(self.json && self.output.as_os_str() == "-"),
            "the output and the JSON cannot both go to standard output"
        );
        ensure!(
            !files::is_llvm_ir(&self.input),
            "this is LLVM IR: give the MIR that `llc -stop-before=greedy` makes of it"
        );
        self.jobs.start()?;
        let (name, text) = (self.input.display().to_string(), files::read_text(&self.input)?);
        let format = if files::has_problems(&self.input, &text) {
            Format::Problems
        } else if wavecheck_interop::aco::is_log(&text) {
            Format::RadvLog
        } else {
            Format::Mir
        };
        let outcome = self.html.with_page(|page| {
            let options = Options { target: self.target, caps: self.caps.into(), page };
            Ok(alloc::allocate(Source { name: &name, text: &text }, format, &options)?)
        })?;
        outcome.details.undecided.iter().for_each(files::complain);
        if let Some(text) = &outcome.details.text {
            files::write(&self.output, text.as_bytes())?;
        }
        Ok(files::conclude(outcome, self.json, |_| {}))
    }
}
