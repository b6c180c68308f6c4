//! `wavecheck reduce` on LLVM IR, and the hidden command with which llvm-reduce tests each candidate.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, ensure};
use clap::Args;
use wavecheck_driver::report::{Outcome, Report, counted};
use wavecheck_driver::symptom::Setting;
use wavecheck_fuzz::reduce::ir::{self, Reduced, Reduction};
use wavecheck_interop::tool::clock::Instant;

use super::reduce::Reduce;
use super::{files, report_of};

/// The test that llvm-reduce runs. It succeeds if the candidate still fails
#[derive(Args)]
pub(super) struct StillFails {
    job: PathBuf,
    candidate: PathBuf,
}

impl StillFails {
    pub(super) fn run(self) -> Result<Outcome> {
        let save_inherited = |best: &Path, ir: &str| {
            files::inherit_output(best);
            save(best, ir)
        };
        Ok(ir::still_fails(&self.job, &self.candidate, &save_inherited)?)
    }
}

fn save(best: &Path, ir: &str) -> Result<(), Report> {
    files::write(best, ir.as_bytes()).map_err(report_of)
}

pub(super) fn reduce(command: &Reduce) -> Result<Outcome> {
    let subject = &command.subject;
    let (name, caps) = (subject.input.display().to_string(), subject.machine.caps);
    ensure!(
        subject.machine.gpu.wave.is_none(),
        "LLVM IR states its own wave size, so --wave cannot be given"
    );
    let reduction = Reduction {
        name: &name,
        setting: Setting {
            llc: subject.compiler.llc.llc(),
            cpu: subject.machine.gpu.amd()?.map(|target| target.name().to_owned()),
            max_vgprs: caps.max_vgprs,
            max_sgprs: caps.max_sgprs,
            seed: subject.seed.unwrap_or(0),
        },
        deadline: Instant::now() + Duration::from_secs(command.seconds.into()),
        tester: (std::env::current_exe()?.into(), "still-fails"),
        // An interrupted run leaves its best so far in the output, where that is a file.
        best: files::is_replaceable(&command.output).then(|| command.output.clone()),
        save: &save,
        on_round: &|ir| command.save_progress(ir),
    };
    let Reduced { ir, instructions: [before, after], code } =
        reduction.run(files::read_ir(&subject.input)?)?;
    command.save_result(&ir)?;
    files::remark(format_args!(
        "{name}: from {} to {after}, and still {code}",
        counted(before, "instruction")
    ));
    Ok(Outcome::DONE)
}
