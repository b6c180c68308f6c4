//! Findings that are known, and so are not reported again.

use std::collections::BTreeSet;
use std::fmt;

use wavecheck_core::source::{ParseError, Span};

use super::Summary;
use crate::foreign::Checked;
use crate::report::printable;

const HEADER: &str = "wavecheck-check-baseline 1";

/// A finding is known by its stage, its code, its function and its file, so code can change around it.
#[derive(Clone, Debug, Default)]
pub struct Baseline(BTreeSet<String>);

fn key(file: &str, function: &Checked) -> Option<String> {
    let fields = [function.stage, &function.report.as_ref()?.code, &function.name, file];
    Some(fields.map(|it| printable(it).trim().to_owned()).join("\t"))
}

impl Baseline {
    pub fn read(text: &str) -> Result<Baseline, ParseError> {
        let mut lines = text.lines().map(str::trim).filter(|it| !it.is_empty() && !it.starts_with('#'));
        if let Some(first) = lines.next().or(Some(&text[..0])).filter(|&it| it != HEADER) {
            return Err(ParseError::new(
                Span::of(first, text),
                format!("a baseline of `check` starts with `{HEADER}`"),
            ));
        }
        let entry = |line: &str| match line.split('\t').count() {
            4 => Ok(line.to_owned()),
            _ => Err(ParseError::new(
                Span::of(line, text),
                "expected a stage, a code, a function and a file, with tabs between",
            )),
        };
        lines.map(entry).collect::<Result<_, _>>().map(Baseline)
    }

    pub fn add(&mut self, file: &str, summary: &Summary) {
        self.0.extend(summary.functions.iter().chain(&summary.known).filter_map(|it| key(file, it)));
    }

    pub(super) fn has(&self, file: &str, function: &Checked) -> bool {
        key(file, function).is_some_and(|it| self.0.contains(&it))
    }
}

impl fmt::Display for Baseline {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(out, "{HEADER}")?;
        self.0.iter().try_for_each(|it| writeln!(out, "{it}"))
    }
}
