//! `wavecheck diff`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use serde_json::json;
use wavecheck::compare::{Comparison, Terms, compare, compare_named};
use wavecheck::report::{Draft, Status};

use super::code::Reading;
use super::flags::Jobs;
use super::{files, signals};

/// Run two builds of the same kernels on seeded memory, and compare what they store
#[derive(Args)]
pub(super) struct Diff {
    /// The code object or zebin that is trusted
    reference: PathBuf,
    /// The one to hold against it
    other: PathBuf,
    /// Compare only this kernel
    #[arg(long, short, value_name = "NAME")]
    kernel: Option<String>,
    /// Chooses the contents of memory and the arguments
    #[arg(long, default_value_t = 0)]
    seed: u64,
    #[command(flatten)]
    reading: Reading,
    #[command(flatten)]
    jobs: Jobs,
    /// Print the results as JSON
    #[arg(long)]
    json: bool,
}

impl Diff {
    pub(super) fn run(self) -> Result<Status> {
        self.jobs.start()?;
        let [reference, other] =
            [&self.reference, &self.other].map(|path| self.reading.open(path)?.kernels());
        let (reference, other) = (reference?, other?);
        let names = [&self.reference, &self.other].map(|path| path.display().to_string());
        let terms = Terms { names: [&names[0], &names[1]], seed: self.seed, excuse: None };
        let kernels = match self.kernel.as_deref() {
            Some(name) => wavecheck::kernel::choose(&*reference, Some(name))
                .and_then(|_| compare_named(&*reference, &*other, &[name], terms)),
            None => compare(&*reference, &*other, terms, signals::hold_faults()),
        };
        let kernels = kernels.map_err(Draft::finish)?;
        let Some(status) = kernels.iter().map(|kernel| kernel.status).max() else {
            return Err(Draft::new(Status::Undecided, "no-kernels", "there is no kernel to compare")
                .finish()
                .into());
        };
        if self.json {
            files::say(json!({ "status": status, "kernels": kernels }));
            return Ok(status);
        }
        for kernel in &kernels {
            files::say(format_args!("{}: {}", kernel.kernel, summary(kernel)));
            kernel.report.iter().filter(|report| report.status == Status::Fault).for_each(files::complain);
        }
        Ok(status)
    }
}

pub(super) fn summary(it: &Comparison) -> String {
    let verdict = match &it.report {
        None if it.void_trials == 0 => format!("both builds store the same {} words", it.words),
        None => format!(
            "both builds store the same {} words, but {} trials showed nothing",
            it.words, it.void_trials
        ),
        Some(report) if report.status == Status::Fault => report.message.clone(),
        Some(report) => format!("undecided: {}", report.message),
    };
    format!("{verdict}; {} of {} instructions ran", it.reached, it.instructions)
}
