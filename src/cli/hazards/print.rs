//! The results of `hazards` as text.

use wavecheck_driver::hazards::{FileSummary, Files};
use wavecheck_driver::report::{Outcome, Status, counted};

use crate::cli::{files, signals};

/// With `is_brief` it tells only of a file that could not be read, which the counts by rule would not show.
pub(super) fn file(outcome: &Outcome<FileSummary>, is_brief: bool) {
    let FileSummary { file, checked, assumed_wave, reports, slack } = &outcome.details;
    let is_shown = |status| !is_brief || status == Status::BadInput || checked.holds();
    reports.iter().filter(|it| is_shown(it.status)).chain(slack.iter().flatten()).for_each(files::complain);
    signals::release(file);
    if is_brief {
        return;
    }
    let verdict = match (reports.is_empty(), checked.known) {
        (true, 0) => "no wait is missing".to_owned(),
        (true, known) => format!("nothing new beside {} of the baseline", counted(known, "finding")),
        (false, _) => "see above".to_owned(),
    };
    let weaker = slack.as_ref().map(|notes| notes.iter().filter(|it| it.code == "slack").count());
    let weaker = weaker.map(|count| format!("; {} could be weaker", counted(count, "wait")));
    let assumption = assumed_wave.map(|lanes| format!(" (wave{lanes} assumed: see --wave)"));
    files::say(format_args!(
        "{file}: {} in {}; {verdict}{}{}",
        counted(checked.instructions, "instruction"),
        counted(checked.functions, "function"),
        weaker.unwrap_or_default(),
        assumption.unwrap_or_default()
    ));
}

pub(super) fn summary(all: &Files) {
    let mut rules = Vec::from_iter(&all.rules);
    rules.sort_by_key(|(_, count)| std::cmp::Reverse(count.files));
    if let Some(width) = rules.iter().map(|(name, _)| name.len()).max() {
        files::say(format_args!("{:width$}  {:>6}  {:>7}  {:>9}", "rule", "files", "faults", "undecided"));
        for (name, count) in rules {
            files::say(format_args!(
                "{name:width$}  {:>6}  {:>7}  {:>9}",
                count.files, count.faults, count.undecided
            ));
        }
    }
    let count = |status| all.files.iter().filter(|file| file.status() == status).count();
    let known: usize = all.files.iter().map(|file| file.details.checked.known).sum();
    files::say(format_args!(
        "{}: {} clean, {} with faults, {} undecided, {} not read{}",
        counted(all.files.len(), "file"),
        count(Status::Holds),
        count(Status::Fault),
        count(Status::Undecided),
        count(Status::BadInput),
        if known > 0 { format!("; {} in the baseline", counted(known, "finding")) } else { String::new() }
    ));
}
