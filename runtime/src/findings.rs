//! All that a run has found. A finding that repeats is counted, so a fault in a loop takes no more room than one.

use std::collections::HashMap;

use serde::Serialize;
use wavecheck_amd::target::Target;
use wavecheck_driver::report::{Outcome, Report, Status};

/// A fault, a refusal or a reason for being undecided, with where in a launch it arose.
#[derive(Clone, Serialize)]
pub struct Finding {
    #[serde(flatten)]
    pub report: Report,
    pub kernel: Option<String>,
    pub workgroup: Option<[u32; 3]>,
    pub wave: Option<usize>,
    pub lane: Option<usize>,
    /// The folder that `run` replays.
    pub saved: Option<String>,
    /// How often it came up.
    pub count: u64,
}

impl From<Report> for Finding {
    fn from(report: Report) -> Finding {
        Finding { report, kernel: None, workgroup: None, wave: None, lane: None, saved: None, count: 1 }
    }
}

impl Finding {
    pub(crate) fn with_notes(self, notes: impl IntoIterator<Item = String>) -> Finding {
        Finding { report: notes.into_iter().fold(self.report, Report::with_note), ..self }
    }
}

#[derive(Serialize)]
pub struct Summary {
    /// None if nothing has asked for a GPU.
    pub target: Option<&'static str>,
    pub launches: u64,
    /// In the launches that ran to their end.
    pub instructions: u64,
    pub findings: Vec<Finding>,
}

struct Entry {
    first: Finding,
    /// With the log's clock at that time.
    latest: (u64, Finding),
}

#[derive(Default)]
pub(crate) struct Log {
    pub(crate) launches: u64,
    pub(crate) instructions: u64,
    entries: Vec<Entry>,
    by_key: HashMap<String, usize>,
    clock: u64,
}

impl Log {
    /// Gives it back, and says whether it is new. `key` is the same for its repeats, and `complete` is called only for the first.
    pub(crate) fn add(
        &mut self,
        key: String,
        finding: Finding,
        complete: impl FnOnce(Finding) -> Finding,
    ) -> (Finding, bool) {
        self.clock += 1;
        if let Some(&index) = self.by_key.get(&key) {
            self.entries[index].first.count += 1;
            self.entries[index].latest = (self.clock, finding.clone());
            return (finding, false);
        }
        let first = complete(finding);
        self.by_key.insert(key, self.entries.len());
        self.entries.push(Entry { latest: (self.clock, first.clone()), first: first.clone() });
        (first, true)
    }

    /// What has come up since the answer that gave this cursor.
    pub(crate) fn since(&self, cursor: u64) -> serde_json::Value {
        let recent = self
            .entries
            .iter()
            .filter(|it| it.latest.0 > cursor && it.first.report.status != Status::Holds)
            .map(|it| &it.latest.1);
        let Log { clock, launches, instructions, .. } = self;
        serde_json::json!({ "cursor": clock, "launches": launches, "instructions": instructions, "findings": Vec::from_iter(recent) })
    }

    pub(crate) fn summary(&self, target: Option<Target>) -> Outcome<Summary> {
        let findings = Vec::from_iter(self.entries.iter().map(|it| it.first.clone()));
        let status = findings.iter().map(|it| it.report.status).max().unwrap_or_default();
        let Log { launches, instructions, .. } = *self;
        Outcome::new(status, Summary { target: target.map(Target::name), launches, instructions, findings })
    }
}
