//! What `wavecheck check` prints: a line for each stage, with what it proved and what it leaves open.

use std::path::Path;

use serde_json::{Value, json};
use wavecheck_driver::foreign::{Checked, Scope};
use wavecheck_driver::report::Status;
use wavecheck_interop::llc::{Pass, Passes};

use super::Stage;
use crate::cli::files;

pub(super) struct Summary {
    pub(super) functions: Vec<Checked>,
    pub(super) stages: Vec<(Stage, Scope)>,
    pub(super) llc: Option<LlcRun>,
}

pub(super) struct LlcRun {
    pub(super) machine: String,
    pub(super) passes: Passes,
}

/// Such as "1 function" or "2 functions".
pub(in crate::cli) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

fn names<'a>(passes: impl IntoIterator<Item = &'a Pass>) -> Vec<&'a str> {
    passes.into_iter().map(|pass| pass.name.as_str()).collect()
}

impl Summary {
    /// None if nothing was checked.
    pub(super) fn status(&self) -> Option<Status> {
        self.functions.iter().map(|function| function.status).max()
    }

    /// How many functions are proved, have a fault, and are undecided.
    fn counts(&self, stage: Stage) -> [usize; 3] {
        let of_stage = self.functions.iter().filter(|function| function.stage == stage.of_llvm().name());
        [Status::Holds, Status::Fault, Status::Undecided]
            .map(|status| of_stage.clone().filter(|function| function.status == status).count())
    }

    /// The passes from allocation on that are in no stage that was checked.
    fn unchecked_passes(&self) -> Vec<&str> {
        let checked = Vec::from_iter(self.stages.iter().map(|(stage, _)| stage.of_llvm()));
        names(self.llc.iter().flat_map(|llc| llc.passes.later_outside(&checked)))
    }

    pub(super) fn json(&self) -> Value {
        let stage = |(stage, scope): &(Stage, Scope)| {
            let [proved, faults, undecided] = self.counts(*stage);
            json!({
                "stage": stage, "proved": proved, "faults": faults, "undecided": undecided,
                "proves": scope.proves, "not_checked": scope.leaves_open,
            })
        };
        json!({
            "status": self.status(),
            "check_seconds": self.functions.iter().map(|function| function.check_seconds).sum::<f64>(),
            "functions": self.functions,
            "stages": Vec::from_iter(self.stages.iter().map(stage)),
            "machine": self.llc.as_ref().map(|llc| &llc.machine),
            "unchecked_passes": self.unchecked_passes(),
        })
    }

    pub(super) fn print(&self, file: &Path, is_verbose: bool) {
        self.functions.iter().flat_map(|function| &function.report).for_each(files::complain);
        let file = file.display();
        self.llc.iter().for_each(|llc| files::say(format_args!("{file}: built for {}", llc.machine)));
        for (stage, scope) in &self.stages {
            files::say(format_args!("{file}: {}", self.verdict(*stage, scope)));
            if let Some(llc) = self.llc.as_ref().filter(|_| is_verbose) {
                files::say(format_args!("  passes: {}", names(llc.passes.of(stage.of_llvm())).join(", ")));
            }
            if !scope.leaves_open.is_empty() {
                files::say(format_args!("  not checked: {}", scope.leaves_open.join("; ")));
            }
        }
        let Some(llc) = &self.llc else { return };
        let (earlier, later) = (names(llc.passes.before_allocation()), self.unchecked_passes());
        if is_verbose {
            files::say(format_args!("not checked, before allocation: {}", earlier.join(", ")));
            files::say(format_args!("not checked: {}", later.join(", ")));
        } else {
            let (earlier, later) = (earlier.len(), later.len());
            files::say(format_args!(
                "not checked: {earlier} passes before allocation and {later} others (--verbose lists them)"
            ));
        }
    }

    fn verdict(&self, stage: Stage, scope: &Scope) -> String {
        let [proved, faults, undecided] = self.counts(stage);
        let others = [(faults, "with a fault"), (undecided, "undecided")];
        let others =
            others.iter().filter(|(count, _)| *count > 0).map(|(count, how)| format!(", {count} {how}"));
        let claim = if proved > 0 { format!(" ({})", scope.proves) } else { String::new() };
        format!(
            "{}: {} proved{claim}{}",
            stage.name(),
            counted(proved, "function"),
            String::from_iter(others)
        )
    }
}
