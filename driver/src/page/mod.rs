//! One self-contained web page of code beside its live ranges, with any fault marked.

mod chart;
mod drawing;

use std::collections::BTreeMap;
use std::fmt::Write;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::{Mutex, PoisonError};

use html_escape::encode_text as escaped;
use wavecheck_check::{Fault, Verdict};

use crate::judge::Judged;
use crate::report::{Report, Source};
use drawing::Drawing;

/// A browser is slow beyond this. Functions that hold are left out once the page has so many rows.
const MAX_ROWS: usize = 50_000;

/// Gathers functions from any thread. A later one of the same name replaces an earlier one.
#[derive(Default)]
pub struct Page(Mutex<BTreeMap<String, Section>>);

struct Section {
    holds: bool,
    rows: usize,
    html: String,
}

/// Opens the section of a function, which holds if it has no report.
fn heading(name: &str, report: Option<&Report>) -> String {
    let name = escaped(name);
    match report.map(|it| [&it.message, &it.rendered].map(|text| escaped(text))) {
        Some([message, rendered]) => format!(
            "<details open><summary>{name}: <b>{message}</b></summary><pre class=report>{rendered}</pre>"
        ),
        None => format!("<details><summary>{name}: holds</summary>"),
    }
}

impl Page {
    /// `text` is what the function's spans point into.
    pub fn add(&self, name: &str, judged: Judged, text: &str, verdict: &Verdict) {
        let (holds, report) = (
            *verdict == Verdict::Holds,
            judged.verdict(verdict).map(|diagnostic| diagnostic.finish_in(Source { name, text })),
        );
        let mut html = heading(name, report.as_ref());
        let rows = if matches!(verdict, Verdict::Fault(Fault::Malformed(_))) {
            Vec::new()
        } else {
            chart::rows(judged)
        };
        let anchor = BuildHasherDefault::<DefaultHasher>::new().hash_one(name);
        html.extend((!holds).then(|| format!("<p><a href=#{anchor:x}>Go to the fault</a></p>")));
        Drawing::new(judged, text, verdict, &rows).write(anchor, &mut html);
        self.insert(name, Section { holds, rows: rows.len(), html });
    }

    /// Adds a verdict that is not about live ranges, and so has no drawing.
    pub fn add_verdict(&self, name: &str, report: Option<&Report>) {
        self.insert(name, Section { holds: report.is_none(), rows: 1, html: heading(name, report) });
    }

    fn insert(&self, name: &str, mut section: Section) {
        section.html += "</details>\n";
        self.0.lock().unwrap_or_else(PoisonError::into_inner).insert(name.to_owned(), section);
    }

    /// Checks a function, and adds it.
    pub fn check_and_add(&self, name: &str, judged: Judged, text: &str) {
        self.add(name, judged, text, &wavecheck_check::check(judged.problem, judged.allocation));
    }

    pub fn is_empty(&self) -> bool {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).is_empty()
    }

    pub fn finish(self) -> String {
        let mut sections: Vec<Section> =
            self.0.into_inner().unwrap_or_else(PoisonError::into_inner).into_values().collect();
        sections.sort_by_key(|section| section.holds);
        let (count, mut rows) = (sections.len(), 0);
        sections.retain(|section| {
            rows += section.rows;
            !section.holds || rows <= MAX_ROWS.max(section.rows)
        });
        let left_out = count - sections.len();
        let mut body: String = sections.into_iter().map(|section| section.html).collect();
        if count - left_out == 1 {
            body = body.replacen("<details>", "<details open>", 1);
        }
        if left_out > 0 {
            let _ = write!(
                body,
                "<p>{left_out} more functions hold, and are left out to keep the page small.</p>"
            );
        }
        format!("{}{body}", include_str!("head.html"))
    }
}
