//! `wavecheck prove`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use wavecheck_driver::report::Outcome;

use super::flags::Jobs;

/// Prove the encodings, the moves and the mask sequences with z3
#[derive(Args)]
pub(super) struct Prove {
    /// Run only the proofs that have this in their names
    filter: Option<String>,
    /// Write each query to this folder, as SMT-LIB. A claim holds if its query is unsatisfiable
    #[arg(long, value_name = "DIR")]
    emit_smt2: Option<PathBuf>,
    /// Stop at the first proof that does not hold
    #[arg(long)]
    first: bool,
    /// The seconds after which z3 gives a query up
    #[arg(long, value_name = "N", default_value_t = 120)]
    patience: u32,
    #[command(flatten)]
    jobs: Jobs,
    /// Print each proof's outcome as JSON
    #[arg(long)]
    json: bool,
}

#[cfg(not(feature = "smt"))]
impl Prove {
    pub(super) fn run(self) -> Result<Outcome> {
        Err(wavecheck_driver::judge::without_z3().finish().into())
    }
}

#[cfg(feature = "smt")]
mod with_z3 {
    use std::time::Duration;

    use indicatif::ProgressBar;
    use wavecheck_driver::proofs::{self, Attempt, Options, Summary};
    use wavecheck_driver::report::Status;

    use super::{Outcome, Prove, Result};
    use crate::cli::{files, signals};

    impl Prove {
        pub(in crate::cli) fn run(self) -> Result<Outcome> {
            self.jobs.start()?;
            let chosen = proofs::matching(self.filter.as_deref().unwrap_or_default())?;
            let options = Options {
                timeout: Duration::from_secs(self.patience.into()),
                stops_at_first: self.first,
                keeps_queries: self.emit_smt2.is_some(),
            };
            let progress = ProgressBar::new(chosen.len() as u64);
            let outcome = proofs::prove(&chosen, options, |attempt, query| {
                self.keep(attempt, query);
                progress.inc(1);
            });
            progress.finish_and_clear();
            Ok(files::conclude(outcome, self.json, print))
        }

        fn keep(&self, attempt: &Attempt, query: Option<String>) {
            if let Some((folder, query)) = self.emit_smt2.as_ref().zip(query) {
                let path = folder.join(format!("{}.smt2", attempt.name.replace('/', ".")));
                files::carry_on(
                    files::make_folder(folder).and_then(|()| files::write(&path, query.as_bytes())),
                );
            }
            if attempt.status == Status::Fault {
                signals::hold(&attempt.name, attempt.to_string());
            }
        }
    }

    fn print(Summary { proofs, seconds, trusted, not_proved }: &Summary) {
        proofs.iter().filter(|attempt| attempt.status != Status::Holds).for_each(files::say);
        let count = |outcome| proofs.iter().filter(|attempt| attempt.outcome == outcome).count();
        let counts = Attempt::OUTCOMES.map(|outcome| format!("{} {outcome}", count(outcome)));
        files::say(format_args!("{}, in {seconds:.1} s", counts.join(", ")));
        files::say(format_args!("trusted: {}", trusted.join("; ")));
        files::say(format_args!("not proved: {}", not_proved.join("; ")));
    }
}
