//! The findings that a code base is known to have, so that only new ones are reported.
//!
//! A finding is known by its rule, GPU, function and instructions, and not by its file or address. So code can move.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use wavecheck_core::source::{ParseError, Span};

use super::finding::{Finding, What};
use super::{FileSummary, Files};

const HEADER: &str = "wavecheck-hazards-baseline 1";

/// Each kind of finding, with the most of it that one file may have.
#[derive(Default)]
pub struct Baseline(BTreeMap<String, usize>);

fn key(finding: &Finding) -> String {
    let what = match &finding.what {
        What::Hazard(it) => format!("{} -> {}", it.first.text, it.second.text),
        What::NotFollowed { why, .. } => why.clone(),
    };
    format!("{} {} {:?} {what}", finding.rule(), finding.target, finding.function)
}

impl Baseline {
    /// With what `files` were found to have, which must have been checked against no baseline.
    pub fn of(files: &Files) -> Baseline {
        let mut all = Baseline::default();
        for FileSummary { checked, .. } in files.files.iter().map(|file| &file.details) {
            let mut own = BTreeMap::<String, usize>::new();
            checked.findings.iter().for_each(|finding| *own.entry(key(finding)).or_default() += 1);
            for (key, count) in own {
                all.0.entry(key).and_modify(|most| *most = count.max(*most)).or_insert(count);
            }
        }
        all
    }

    pub fn read(text: &str) -> Result<Baseline, ParseError> {
        let error = |line: &str, message: &str| ParseError {
            span: Span::of(line, text),
            message: message.to_owned(),
        };
        let mut lines = text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
        match lines.next() {
            Some(HEADER) => {}
            other => {
                return Err(error(
                    other.unwrap_or(text),
                    "this is no baseline: write one with --write-baseline",
                ));
            }
        }
        let entry = |line: &str| {
            let parts = line
                .split_once(char::is_whitespace)
                .and_then(|(count, key)| Some((key.trim().to_owned(), count.parse().ok()?)));
            parts.ok_or_else(|| error(line, "a line of a baseline is a count and a finding"))
        };
        lines.map(entry).collect::<Result<_, _>>().map(Baseline)
    }
}

/// A baseline, as one file uses it up.
#[derive(Default)]
pub(super) struct Allowance {
    baseline: Option<Arc<Baseline>>,
    used: BTreeMap<String, usize>,
}

impl Allowance {
    pub(super) fn new(baseline: Option<Arc<Baseline>>) -> Allowance {
        Allowance { baseline, used: BTreeMap::new() }
    }

    /// Returns whether there is room for this finding, which then takes it.
    pub(super) fn take(&mut self, finding: &Finding) -> bool {
        let Some((key, &most)) = self.baseline.as_ref().and_then(|it| it.0.get_key_value(&key(finding)))
        else {
            return false;
        };
        let used = self.used.entry(key.clone()).or_default();
        *used += 1;
        *used <= most
    }
}

impl fmt::Display for Baseline {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(out, "{HEADER}")?;
        self.0.iter().try_for_each(|(key, count)| writeln!(out, "{count} {key}"))
    }
}
