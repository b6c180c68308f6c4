//! `wavecheck alloc`.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;
use serde_json::json;
use wavecheck_amd::target::Target;
use wavecheck_driver::judge::Judged;
use wavecheck_driver::mir::{Allocated, allocate_and};
use wavecheck_driver::report::{Draft, Source, Status};

use super::files;
use super::flags::{Caps, Html, Jobs};

/// Allocate the registers of LLVM machine IR or of ACO's shaders, and check the result
#[derive(Args)]
pub(super) struct Alloc {
    /// From `llc -stop-before=greedy`, or a RADV log with ACO's dumps
    input: PathBuf,
    /// MIR for `llc -start-after=virtregrewriter,2`, or a listing of the shaders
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
        ensure!(
            !files::is_llvm_ir(&self.input),
            "this is LLVM IR: give the MIR that `llc -stop-before=greedy` makes of it"
        );
        self.jobs.start()?;
        let (name, text) = (self.input.display().to_string(), files::read_text(&self.input)?);
        if wavecheck_interop::aco::is_log(&text) {
            return self.shaders(Source { name: &name, text: &text });
        }
        let (allocated, _) = self.html.with_page(|page| {
            let check = |it: &Allocated| {
                page.into_iter()
                    .for_each(|page| page.check_and_add(it.lowered.function.name, it.judged(), &text));
                it.judged().check()
            };
            Ok(allocate_and(&text, self.target, self.caps.into(), check)
                .map_err(|draft| draft.finish_in(Source { name: &name, text: &text }))?)
        })?;
        if let Some(lost) = allocated.padding_lost {
            let advice = "make the MIR with llc 22, whose MIR can hold the padding of a kernel's user SGPRs";
            return Err(Draft::new(Status::Undecided, "unsupported", lost).note(advice).finish().into());
        }
        files::write(&self.output, allocated.text.as_bytes())?;
        if self.json {
            let seconds: f64 = allocated.functions.iter().map(|function| function.alloc_seconds).sum();
            files::say(
                json!({ "status": Status::Holds, "alloc_seconds": seconds, "functions": allocated.functions }),
            );
        }
        Ok(Status::Holds)
    }

    fn shaders(&self, log: Source) -> Result<Status> {
        ensure!(self.caps == Caps::default(), "ACO has spilled these shaders already, so they take no caps");
        let results = self.html.with_page(|page| {
            let check = |name: &str, judged: Judged| {
                page.into_iter().for_each(|page| page.check_and_add(name, judged, log.text));
                judged.check()
            };
            Ok(wavecheck_driver::aco::allocate(log.text, self.target.map(Target::name), check)
                .map_err(|draft| draft.finish_in(log))?)
        })?;
        let (mut shaders, mut status) = (Vec::new(), Status::Holds);
        for result in results {
            match result.map_err(|draft| draft.finish_in(log)) {
                Ok(shader) => shaders.push(shader),
                Err(report) if report.status == Status::Undecided => {
                    files::complain(&report);
                    status = report.status;
                }
                Err(report) => return Err(report.into()),
            }
        }
        if !shaders.is_empty() {
            files::write(&self.output, String::from_iter(shaders.iter().map(|it| &*it.listing)).as_bytes())?;
        }
        if self.json {
            let seconds: f64 = shaders.iter().map(|it| it.alloc_seconds).sum();
            files::say(json!({ "status": status, "alloc_seconds": seconds, "functions": shaders }));
        }
        Ok(status)
    }
}
