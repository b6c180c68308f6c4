//! What `check` prints.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use wavecheck_driver::check::{Stage, StageSummary, Summary};
use wavecheck_driver::execution::Coverage;
use wavecheck_driver::report::{Outcome, Status, counted};

use super::Run;
use crate::cli::files;

const MOST_REASONS: usize = 5;

/// A line for each stage, with what it proved or tested and what it leaves open.
pub(super) fn summary(file: &str, summary: &Summary, is_verbose: bool) {
    summary.functions.iter().flat_map(|function| &function.report).for_each(files::complain);
    summary.machine.iter().for_each(|machine| files::say(format_args!("{file}: built for {machine}")));
    for stage in &summary.stages {
        files::say(format_args!("{file}: {}", counts(stage)));
        if is_verbose && !stage.passes.is_empty() {
            files::say(format_args!("  passes: {}", stage.passes.join(", ")));
        }
        for (how, why, names) in stage.coverage.iter().flat_map(gaps) {
            let which = if is_verbose || names.len() == 1 {
                names.join(", ")
            } else {
                counted(names.len(), "function")
            };
            files::say(format_args!("  {how}: {which}: {why}"));
        }
        if !stage.not_checked.is_empty() {
            files::say(format_args!("  not checked: {}", stage.not_checked.join("; ")));
        }
    }
    summary.unmodelled.iter().for_each(|why| {
        files::say(format_args!("not checked: the stages `hazards` and `execution`, since {why}"))
    });
    if summary.machine.is_some() {
        unproved(summary, is_verbose);
    }
    if !summary.known.is_empty() {
        files::say(format_args!("left out: {} in the baseline", counted(summary.known.len(), "finding")));
    }
}

/// The functions that were not tested, or only in part, with the words for that and the reason.
fn gaps(coverage: &Coverage) -> impl Iterator<Item = (&'static str, &str, &[String])> {
    let both = [("not tested", &coverage.not_tested), ("tested in part", &coverage.tested_in_part)];
    both.into_iter().flat_map(|(how, all)| all.iter().map(move |(why, names)| (how, &why[..], &names[..])))
}

fn unproved(summary: &Summary, is_verbose: bool) {
    let (earlier, later) = (&summary.passes_before_allocation, &summary.unchecked_passes);
    let what = if summary.stages.iter().any(|it| it.tested > 0) { "only tested" } else { "not checked" };
    if is_verbose {
        files::say(format_args!("{what}, before allocation: {}", earlier.join(", ")));
        files::say(format_args!("{what}: {}", later.join(", ")));
    } else {
        let (earlier, later) = (earlier.len(), counted(later.len(), "other"));
        let passes = if earlier == 1 { "pass" } else { "passes" };
        files::say(format_args!(
            "{what}: {earlier} {passes} before allocation and {later} (--verbose lists them)"
        ));
    }
}

/// Such as "allocation: 2 functions proved (...), 1 with a fault".
fn counts(stage: &StageSummary) -> String {
    let others = [(stage.faults, "with a fault"), (stage.undecided, "undecided")];
    let others = others.iter().filter(|(count, _)| *count > 0).map(|(count, how)| format!(", {count} {how}"));
    let held = match &stage.coverage {
        _ if stage.stage != Stage::Execution && stage.proved == 0 => "0 functions proved".to_owned(),
        _ if stage.stage != Stage::Execution => {
            let bounded =
                stage.bounded.as_ref().map(|(count, bound)| format!(", {count} of them only {bound}"));
            format!(
                "{} proved ({}){}",
                counted(stage.proved, "function"),
                stage.proves,
                bounded.unwrap_or_default()
            )
        }
        Some(it) if stage.tested > 0 => {
            let blocks = (it.blocks > 0)
                .then(|| format!(", which reach {} of {}", it.reached_blocks, counted(it.blocks, "block")));
            format!(
                "{} tested (no difference on {}{})",
                counted(stage.tested, "function"),
                counted(it.inputs, "input"),
                blocks.unwrap_or_default()
            )
        }
        _ if stage.faults > 0 => "0 functions with no difference".to_owned(),
        _ => "0 functions tested".to_owned(),
    };
    format!("{}: {held}{}", stage.stage.name(), String::from_iter(others))
}

/// The reports of one run among many.
pub(super) fn reports(run: &Run) {
    let flags = (!run.flags.is_empty()).then(|| format!(" with {}", run.flags.join(" ")));
    let own = run.summary.iter().flat_map(|it| &it.functions).flat_map(|it| &it.report);
    for report in run.report.iter().chain(own) {
        files::complain(&report.clone().with_note(format!(
            "in {}{}",
            run.file,
            flags.as_deref().unwrap_or_default()
        )));
    }
}

pub(super) fn sums(runs: &[Outcome<Run>], passed_over: usize, is_verbose: bool) {
    let summaries = || runs.iter().filter_map(|it| it.details.summary.as_ref());
    let (mut stages, mut not_checked) = (BTreeMap::<Stage, [usize; 4]>::new(), BTreeMap::new());
    for stage in summaries().flat_map(|it| &it.stages) {
        let not_run = stage.coverage.iter().flat_map(|it| it.not_tested.values()).map(Vec::len).sum();
        let own = [stage.proved + stage.tested, stage.faults, stage.undecided, not_run];
        stages.entry(stage.stage).or_default().iter_mut().zip(own).for_each(|(sum, own)| *sum += own);
        not_checked.extend(stage.not_checked.iter().map(|&it| (it, ())));
    }
    for (stage, [held, faults, undecided, not_run]) in stages {
        let (how, rest) = if stage == Stage::Execution {
            ("tested", format!("{not_run} not tested"))
        } else {
            ("proved", format!("{undecided} undecided"))
        };
        files::say(format_args!(
            "{}: {} {how}, {faults} with a fault, {rest}",
            stage.name(),
            counted(held, "function")
        ));
    }
    let mut bounded = summaries().flat_map(|it| &it.stages).filter_map(|it| it.bounded.clone());
    if let Some((first, bound)) = bounded.next() {
        files::say(format_args!(
            "  only {bound}: {}",
            counted(first + bounded.map(|it| it.0).sum::<usize>(), "function")
        ));
    }
    let mut reasons = BTreeMap::<_, usize>::new();
    for (how, why, names) in summaries().flat_map(|it| &it.stages).flat_map(|it| &it.coverage).flat_map(gaps)
    {
        *reasons.entry((how, why)).or_default() += names.len();
    }
    let mut reasons = Vec::from_iter(reasons);
    reasons.sort_by_key(|it| Reverse(it.1));
    let shown = if is_verbose { reasons.len() } else { reasons.len().min(MOST_REASONS) };
    for ((how, why), count) in &reasons[..shown] {
        files::say(format_args!("  {how}: {}: {why}", counted(*count, "function")));
    }
    if shown < reasons.len() {
        files::say(format_args!(
            "  and {} (--verbose lists them)",
            counted(reasons.len() - shown, "other reason")
        ));
    }
    let [clean, faulty, undecided, refused] =
        [Status::Holds, Status::Fault, Status::Undecided, Status::BadInput]
            .map(|status| runs.iter().filter(|it| it.status() == status).count());
    files::say(format_args!(
        "{} of llc: {clean} clean, {faulty} with faults, {undecided} undecided, {refused} refused",
        counted(runs.len(), "run")
    ));
    for (count, noun, what) in [
        (summaries().map(|it| it.known.len()).sum(), "finding", "in the baseline"),
        (
            summaries().filter(|it| it.unmodelled.is_some()).count(),
            "run",
            "for a GPU with no model, which had no `hazards` and no `execution`",
        ),
        (passed_over, "file", "that no command gives straight to a compiler for amdgcn"),
    ] {
        (count > 0).then(|| files::say(format_args!("left out: {} {what}", counted(count, noun))));
    }
    if !not_checked.is_empty() {
        files::say(format_args!("not checked: {}", Vec::from_iter(not_checked.into_keys()).join("; ")));
    }
}
