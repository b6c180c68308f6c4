//! `wavecheck fuzz --ir`, and the folders of findings that it leaves.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use clap::{ArgGroup, Args};
use indicatif::ProgressBar;
use serde::Serialize;
use serde_json::json;
use wavecheck_driver::backend::Backend;
use wavecheck_driver::report::{Outcome, counted};
use wavecheck_fuzz::campaign::{Limits, Shard};
use wavecheck_fuzz::ir::campaign::{Campaign, Event, Finding, Tally};
use wavecheck_fuzz::ir::group::Group;
use wavecheck_impl::target::Target;
use wavecheck_interop::tool::{self, clock::Instant};

use super::{files, report_of};

/// llc builds a module in about a second, and GlobalISel hangs on one function in some hundreds. So it gets only
/// this part of the patience.
const PATIENCE_PER_MODULE: u64 = 8;
const NOT_CHECKED: &str = "the stages `allocation` and `frames`, which a campaign without --ir has";

#[derive(Args)]
#[command(group = ArgGroup::new("of_ir").args(["ir", "corpus"]).multiple(true))]
pub(super) struct IrFlags {
    /// With --backend llc, generate LLVM IR in place of programs, and vary llc's flags
    #[arg(long)]
    ir: bool,
    /// With --backend llc, mutate the LLVM IR in this file or folder
    #[arg(long, value_name = "DIR")]
    corpus: Vec<PathBuf>,
    /// Pass over faults like those that an earlier campaign of IR has saved in this folder
    #[arg(long, value_name = "DIR", requires = "of_ir")]
    baseline: Vec<PathBuf>,
    /// Go on from where this shard's campaign of IR into --out has stopped
    #[arg(long, requires = "of_ir")]
    resume: bool,
    /// Run nothing, and put the smallest finding of each group in these folders into --out
    #[arg(long, value_name = "DIR", num_args = 1.., conflicts_with_all = ["of_ir", "seconds", "programs"])]
    merge: Vec<PathBuf>,
}

#[derive(Serialize)]
struct Saved {
    group: String,
    seed: u64,
    instructions: usize,
    found_after_seconds: f64,
}

/// Where findings go.
struct Folder<'a> {
    path: &'a Path,
    started: Instant,
    saved: BTreeMap<String, Saved>,
}

/// A file that a campaign has written, and may write again. Reading it as an input would forbid that.
fn read_own(path: &Path) -> Result<String> {
    std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))
}

/// Each finding under these paths that names its group, with its text.
fn findings_in(paths: &[PathBuf]) -> Result<Vec<(Group, String)>> {
    let mut all = Vec::new();
    for entry in paths.iter().flat_map(|it| walkdir::WalkDir::new(it).sort_by_file_name()) {
        // Its error names its cause already.
        let path = entry.map_err(|error| anyhow!("{error}"))?.into_path();
        if files::extension(&path) == "ll" && path.is_file() {
            let text = read_own(&path)?;
            all.extend(Group::read(&text).map(|group| (group, text)));
        }
    }
    Ok(all)
}

/// Saves a finding, unless its group has one there that is no longer.
fn keep_smallest(folder: &Path, group: &Group, text: &str) -> Result<(PathBuf, bool)> {
    let length = |text: &str| text.lines().filter(|it| !it.starts_with(';')).count();
    let path = folder.join(group.file_name());
    let is_smallest =
        std::fs::read_to_string(&path).ok().is_none_or(|earlier| length(text) < length(&earlier));
    if is_smallest {
        files::write_finding(&path, text)?;
    }
    Ok((path, is_smallest))
}

impl IrFlags {
    pub(super) fn is_asked_for(&self) -> bool {
        self.ir || !self.corpus.is_empty()
    }

    pub(super) fn merges(&self) -> bool {
        !self.merge.is_empty()
    }

    pub(super) fn merge(&self, out: &Path, as_json: bool) -> Result<Outcome> {
        let (mut findings, mut groups) = (findings_in(&self.merge)?, BTreeMap::new());
        findings.sort_by_key(|(_, text)| text.len());
        files::make_folder(out)?;
        for (group, text) in &findings {
            groups.insert(keep_smallest(out, group, text)?.0.display().to_string(), group.to_string());
        }
        let totals = Outcome::holds(json!({ "findings": findings.len(), "groups": groups }));
        Ok(files::conclude(totals, as_json, |_| {
            files::say(format_args!(
                "{} in {}",
                counted(findings.len(), "finding"),
                counted(groups.len(), "group")
            ));
            groups.iter().for_each(|(path, group)| files::say(format_args!("{path}: {group}")));
        }))
    }

    pub(super) fn run(
        &self,
        backend: Backend,
        targets: &[Target],
        mut limits: Limits,
        out: &Path,
        as_json: bool,
    ) -> Result<Outcome> {
        let Backend::Llc(llc) = backend else { bail!("--ir and --corpus need --backend llc") };
        tool::choose_processor_limit(limits.patience.as_secs().div_ceil(PATIENCE_PER_MODULE));
        let Shard { index, count } = limits.shard;
        let (bookmark, mut baseline) =
            (out.join(format!("next-seed-{index}-of-{count}")), findings_in(&self.baseline)?);
        if self.resume && bookmark.exists() {
            let next: u64 = read_own(&bookmark)?
                .trim()
                .parse()
                .with_context(|| format!("{} holds no seed", bookmark.display()))?;
            let done = next.saturating_sub(limits.first_seed).min(limits.seeds);
            (limits.first_seed, limits.seeds) = (limits.first_seed + done, limits.seeds - done);
            baseline.extend(findings_in(&[out.to_owned()])?);
            if limits.seeds == 0 {
                files::remark("this shard has been through all its seeds");
            }
        }
        for path in &self.corpus {
            path.metadata().with_context(|| format!("cannot read {}", path.display()))?;
        }
        let campaign = Campaign {
            llc,
            targets: targets
                .iter()
                .filter_map(|&it| if let Target::Amd(it) = it { Some(it) } else { None })
                .collect(),
            corpus: files::in_folders(&self.corpus, files::is_llvm_ir)?.0,
            baseline: baseline.into_iter().map(|it| it.0).collect(),
            limits,
        };
        let (progress, started) = (ProgressBar::new_spinner(), Instant::now());
        let folder = Mutex::new(Folder { path: out, started, saved: BTreeMap::new() });
        let tally = campaign.run(&|event| {
            let mut folder = folder.lock().unwrap_or_else(PoisonError::into_inner);
            match event {
                Event::Progress(tally) => {
                    progress.set_message(summary(&tally, started.elapsed()));
                    files::write(&bookmark, format!("{}\n", tally.next_seed).as_bytes())
                }
                Event::Found(finding) => files::write_finding(&folder.unreduced(finding.seed), &finding.text),
                Event::Unbuilt(it) => {
                    files::write_finding(&out.join(format!("unbuilt-{}.ll", it.seed)), &it.text)
                }
                Event::Settled(seed, finding) => folder.settle(seed, finding),
            }
            .map_err(report_of)
        });
        progress.finish_and_clear();
        Ok(folder.into_inner().unwrap_or_else(PoisonError::into_inner).conclude(tally?.outcome(), as_json))
    }
}

impl Folder<'_> {
    fn unreduced(&self, seed: u64) -> PathBuf {
        self.path.join(format!("unreduced-{seed}.ll"))
    }

    fn settle(&mut self, seed: u64, finding: Option<Finding>) -> Result<()> {
        if let Some(Finding { group: Some(group), text, instructions, .. }) = finding {
            let (path, is_smallest) = keep_smallest(self.path, &group, &text)?;
            let found_after_seconds = self.started.elapsed().as_secs_f64();
            let first = Saved { group: group.to_string(), seed, instructions, found_after_seconds };
            let saved = self.saved.entry(path.display().to_string()).or_insert(first);
            if is_smallest {
                (saved.seed, saved.instructions) = (seed, instructions);
            }
        }
        let unreduced = self.unreduced(seed);
        std::fs::remove_file(&unreduced).with_context(|| format!("cannot remove {}", unreduced.display()))
    }

    fn conclude(self, outcome: Outcome<Tally>, as_json: bool) -> Outcome {
        let (tally, status, time) = (outcome.details.clone(), outcome.status(), self.started.elapsed());
        let totals = outcome.map(|Tally { programs, rejected, undecided, faults, known, presumed, opcodes, next_seed }| {
            json!({
                "programs": programs, "rejected": rejected, "undecided": undecided, "faults": faults, "known": known,
                "not_reduced": presumed, "opcodes": opcodes, "next_seed": next_seed, "findings": self.saved,
                "not_checked": NOT_CHECKED, "seconds": time.as_secs_f64(),
            })
        });
        files::conclude(totals, as_json, |_| {
            files::say(summary(&tally, time));
            super::fuzz::print_undecided(&tally.undecided, status);
            if tally.presumed > 0 {
                let count = counted(tally.presumed, "failure");
                files::say(format_args!(
                    "not reduced: {count}, each with all the operations of an earlier finding"
                ));
            }
            files::say(format_args!("not checked: {NOT_CHECKED}"));
            for (path, Saved { group, instructions, .. }) in &self.saved {
                files::say(format_args!("{path}: {}, {group}", counted(*instructions, "instruction")));
            }
        })
    }
}

fn summary(tally: &Tally, time: Duration) -> String {
    let Tally { programs, rejected, faults, known, .. } = *tally;
    let (seconds, undecided) = (time.as_secs_f64(), tally.undecided.values().sum::<u64>());
    format!(
        "{} in {seconds:.1} s ({:.0} a second): {}, {known} known, {undecided} undecided, {rejected} rejected as invalid",
        counted(programs, "function"),
        programs as f64 / seconds,
        counted(faults, "fault")
    )
}
