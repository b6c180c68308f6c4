//! `wavecheck prove`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use wavecheck_driver::report::Status;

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
    pub(super) fn run(self) -> Result<Status> {
        Err(wavecheck_driver::judge::without_z3().finish().into())
    }
}

#[cfg(feature = "smt")]
mod with_z3 {
    use std::collections::BTreeSet;
    use std::fmt;
    use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
    use std::time::{Duration, Instant};

    use anyhow::ensure;
    use indicatif::ProgressBar;
    use rayon::prelude::*;
    use serde::Serialize;
    use serde_json::json;
    use wavecheck_smt::{Outcome, Proof, Settings};

    use super::super::{files, signals};
    use super::{Prove, Result, Status};

    /// What every proof rests on, and what none covers.
    const TRUSTED: [&str; 3] =
        ["z3 and rustc", "that the tables describe the hardware", "the model's meaning of each instruction"];
    const NOT_PROVED: [&str; 5] = [
        "the allocator as a whole",
        "selection of arithmetic",
        "wait insertion",
        "the checker",
        "Intel's text and field values",
    ];

    #[derive(Serialize)]
    struct Row<'a> {
        name: &'a str,
        outcome: &'static str,
        detail: String,
        seconds: f64,
        #[serde(skip)]
        status: Status,
    }

    impl fmt::Display for Row<'_> {
        fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
            write!(out, "{}: {}: {}", self.name, self.outcome, self.detail)
        }
    }

    impl Prove {
        pub(in crate::cli) fn run(self) -> Result<Status> {
            self.jobs.start()?;
            let (started, proofs) = (Instant::now(), self.chosen()?);
            let (progress, has_failed) = (ProgressBar::new(proofs.len() as u64), AtomicBool::new(false));
            let wanted =
                proofs.par_iter().with_max_len(1).filter(|_| !(self.first && has_failed.load(Relaxed)));
            let rows = wanted.map(|proof| {
                let row = self.prove(proof);
                if row.status == Status::Fault {
                    signals::hold(row.name, row.to_string());
                }
                has_failed.fetch_or(row.status != Status::Holds, Relaxed);
                progress.inc(1);
                row
            });
            let rows: Vec<Row> = rows.collect();
            progress.finish_and_clear();
            let (status, seconds) = (
                rows.iter().map(|row| row.status).max().unwrap_or_default(),
                started.elapsed().as_secs_f64(),
            );
            if self.json {
                files::say(
                    json!({ "status": status, "seconds": seconds, "proofs": rows, "trusted": TRUSTED, "not_proved": NOT_PROVED }),
                );
                return Ok(status);
            }
            rows.iter().filter(|row| row.status != Status::Holds).for_each(files::say);
            let counts = ["proved", "refuted", "vacuous", "unknown"]
                .map(|it| format!("{} {it}", rows.iter().filter(|row| row.outcome == it).count()));
            files::say(format_args!("{}, in {seconds:.1} s", counts.join(", ")));
            files::say(format_args!("trusted: {}", TRUSTED.join("; ")));
            files::say(format_args!("not proved: {}", NOT_PROVED.join("; ")));
            Ok(status)
        }

        fn chosen(&self) -> Result<Vec<Proof>> {
            let filter = self.filter.as_deref().unwrap_or_default();
            let (chosen, others): (Vec<_>, Vec<_>) =
                wavecheck_smt::proofs().into_iter().partition(|proof| proof.name.contains(filter));
            let families =
                BTreeSet::from_iter(others.iter().filter_map(|it| it.name.split_inclusive('/').next()));
            ensure!(
                !chosen.is_empty(),
                "no proof has that in its name; they start with {}",
                Vec::from_iter(families).join(", ")
            );
            Ok(chosen)
        }

        fn prove<'a>(&self, proof: &'a Proof) -> Row<'a> {
            let started = Instant::now();
            let (outcome, query) = proof.run(Settings {
                timeout: Duration::from_secs(self.patience.into()),
                keeps_query: self.emit_smt2.is_some(),
            });
            if let Some((folder, query)) = self.emit_smt2.as_ref().zip(query) {
                let path = folder.join(format!("{}.smt2", proof.name.replace('/', ".")));
                files::carry_on(
                    files::make_folder(folder).and_then(|()| files::write(&path, query.as_bytes())),
                );
            }
            let (status, outcome, detail) = match outcome {
                Outcome::Proved => (Status::Holds, "proved", String::new()),
                Outcome::Refuted(counterexample) => (Status::Fault, "refuted", counterexample),
                Outcome::Vacuous => {
                    (Status::Undecided, "vacuous", "no input meets its assumptions".to_owned())
                }
                Outcome::Unknown(why) => (Status::Undecided, "unknown", why),
            };
            Row { name: &proof.name, outcome, detail, seconds: started.elapsed().as_secs_f64(), status }
        }
    }
}
