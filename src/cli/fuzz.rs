//! `wavecheck fuzz`.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::num::NonZeroU64;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::Args;
use indicatif::ProgressBar;
use serde::Serialize;
use serde_json::json;
use wavecheck_driver::backend::Backend;
use wavecheck_driver::report::{Outcome, Status, counted};
use wavecheck_fuzz::campaign::{Campaign, Event, Finding, Limits, Shard, Tally};
use wavecheck_impl::target::Target;
use wavecheck_interop::tool::clock::Instant;

use super::flags::{Compiler, Jobs};
use super::fuzz_ir::IrFlags;
use super::{files, findings};

/// Try random programs on a back end, and save what goes wrong, reduced
#[derive(Args)]
pub(super) struct Fuzz {
    /// Stop after this long [default: 60, unless --programs is given]
    #[arg(long, value_name = "N")]
    seconds: Option<u32>,
    /// Stop after this many seeds, counted over all shards
    #[arg(long, value_name = "N")]
    programs: Option<u64>,
    /// The first seed
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Take every Nth seed, from the Ith on. I counts from 0
    #[arg(long, value_name = "I/N", value_parser = shard, default_value = "0/1")]
    shard: Shard,
    /// The folder for findings
    #[arg(long, short, value_name = "DIR", default_value = "findings")]
    out: PathBuf,
    /// Stop at the first finding
    #[arg(long)]
    first: bool,
    /// Save and reduce this many findings of each kind, and only count the rest
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = clap::value_parser!(u64).range(1..))]
    per_kind: u64,
    /// The seconds after which a case is a hang, and after which its reduction stops
    #[arg(long, value_name = "N", default_value_t = 30, value_parser = clap::value_parser!(u32).range(1..))]
    patience: u32,
    /// The GPUs to compile for [default: one for each of AMD's instruction tables, or all of Intel's for ocloc]
    #[arg(long = "target", value_delimiter = ',')]
    targets: Vec<Target>,
    #[command(flatten)]
    ir: IrFlags,
    #[command(flatten)]
    jobs: Jobs,
    /// Print the totals as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    compiler: Compiler,
}

fn shard(text: &str) -> Result<Shard> {
    let (index, count) = text.split_once('/').context("a shard is given as in 0/4")?;
    let (index, count): (u64, NonZeroU64) = (index.parse()?, count.parse()?);
    ensure!(index < count.get(), "the shards of {count} are 0 to {}", count.get() - 1);
    Ok(Shard { index, count })
}

#[derive(Serialize)]
struct Saved {
    oracle: String,
    code: String,
    seed: u64,
    statements: usize,
    found_after_seconds: f64,
}

impl Fuzz {
    pub(super) fn run(self) -> Result<Outcome> {
        let patience = Duration::from_secs(self.patience.into());
        wavecheck_interop::tool::choose_timeout(patience);
        if self.ir.merges() {
            return self.ir.merge(&self.out, self.json);
        }
        let (backend, mut targets, _) = self.compiler.backend(&self.targets, None)?;
        if targets.is_empty() {
            targets = backend.default_targets();
            // llc selects nothing for a generic target that it does not for some GPU.
            targets.retain(|it| !self.ir.is_asked_for() || !it.to_string().ends_with("generic"));
        }
        let started = Instant::now();
        files::make_folder(&self.out)?;
        let seconds = self.seconds.or(self.programs.is_none().then_some(60));
        let limits = Limits {
            first_seed: self.seed,
            seeds: self.programs.unwrap_or(u64::MAX),
            shard: self.shard,
            duration: seconds.map_or(Duration::MAX, |seconds| Duration::from_secs(seconds.into())),
            stops_at_first: self.first,
            kept_per_kind: self.per_kind,
            jobs: self.jobs.count(),
            patience,
        };
        if self.ir.is_asked_for() {
            return self.ir.run(backend, &targets, limits, &self.out, self.json);
        }
        let campaign = Campaign { backend: backend.clone(), targets, limits };
        let (progress, mut saved) = (ProgressBar::new_spinner(), BTreeMap::new());
        let tally = campaign.run(|event| {
            match event {
                Event::Progress(tally) => progress.set_message(summary(&tally, started.elapsed())),
                Event::Found(finding) => save(&self.unreduced(&finding), &finding, &backend)?,
                Event::Reduced(finding) => self.keep(&finding, &backend, &mut saved)?,
            }
            progress.tick();
            anyhow::Ok(())
        });
        progress.finish_and_clear();
        Ok(self.conclude(&backend, tally?.outcome(), &saved, started.elapsed()))
    }

    fn unreduced(&self, finding: &Finding) -> PathBuf {
        self.out.join(format!("unreduced-{}.wave", finding.seed))
    }

    /// Findings that reduce to the same operations have one name, so only the first is kept.
    fn keep(&self, finding: &Finding, backend: &Backend, saved: &mut BTreeMap<PathBuf, Saved>) -> Result<()> {
        let (kind, mut shape) = (&finding.fault.kind, DefaultHasher::new());
        wavecheck_interop::wave::print(&finding.case.program)
            .split(|c: char| !c.is_ascii_alphabetic())
            .filter(|word| !word.is_empty())
            .for_each(|word| word.hash(&mut shape));
        let path = self.out.join(format!("{}-{:08x}.wave", kind.code, shape.finish() as u32));
        if !path.exists() {
            save(&path, finding, backend)?;
        }
        let (statements, found_after_seconds) =
            (finding.case.program.size(), finding.found_after.as_secs_f64());
        saved.entry(path).or_insert(Saved {
            oracle: kind.oracle.to_string(),
            code: kind.code.clone(),
            seed: finding.seed,
            statements,
            found_after_seconds,
        });
        let unreduced = self.unreduced(finding);
        if unreduced.exists() {
            std::fs::remove_file(&unreduced)
                .with_context(|| format!("cannot remove {}", unreduced.display()))?;
        }
        Ok(())
    }

    fn conclude(
        &self,
        backend: &Backend,
        outcome: Outcome<Tally>,
        saved: &BTreeMap<PathBuf, Saved>,
        time: Duration,
    ) -> Outcome {
        if !self.json {
            print(backend, &outcome, saved, time);
            return outcome.map(drop);
        }
        let findings = BTreeMap::from_iter(saved.iter().map(|(path, it)| (path.display().to_string(), it)));
        let totals = outcome.map(|Tally { programs, statements, rejected, undecided, faults }| {
            json!({
                "programs": programs, "statements": statements, "rejected": rejected, "undecided": undecided,
                "faults": faults.values().sum::<u64>(), "findings": findings, "not_checked": backend.omits(),
                "seconds": time.as_secs_f64(),
            })
        });
        files::conclude(totals, true, |_| {})
    }
}

fn print(backend: &Backend, outcome: &Outcome<Tally>, saved: &BTreeMap<PathBuf, Saved>, time: Duration) {
    files::say(summary(&outcome.details, time));
    print_undecided(&outcome.details.undecided, outcome.status());
    if let Some(omitted) = backend.omits() {
        files::say(format_args!("not checked: {omitted}"));
    }
    for (path, Saved { statements, oracle, .. }) in saved {
        let statements = counted(*statements, "statement");
        files::say(format_args!("{}: {statements}, caught by the {oracle}", path.display()));
    }
}

pub(super) fn print_undecided(reasons: &BTreeMap<String, u64>, status: Status) {
    for (reason, &count) in reasons {
        files::say(format_args!("undecided, {}: {reason}", counted(count, "time")));
    }
    if status == Status::Undecided {
        files::say("undecided: too few cases reached a verdict for the campaign to count as a pass");
    }
}

fn save(path: &Path, finding: &Finding, backend: &Backend) -> Result<()> {
    files::write_finding(path, &findings::text(path, &finding.case, backend, &finding.fault))
}

fn summary(tally: &Tally, time: Duration) -> String {
    let (faults, undecided) = (tally.faults.values().sum::<u64>(), tally.undecided.values().sum::<u64>());
    let (programs, rejected, rate) =
        (tally.programs, tally.rejected, tally.programs as f64 / time.as_secs_f64());
    format!(
        "{} in {:.1} s ({rate:.0} a second): {}, {undecided} undecided, {rejected} rejected as invalid",
        counted(programs, "program"),
        time.as_secs_f64(),
        counted(faults, "fault")
    )
}
