//! What a job concluded, in a form that prints like a compiler's diagnostic or as JSON.

mod text;

use std::process::ExitCode;

use codespan_reporting::diagnostic::{Diagnostic, Label, Severity};
use codespan_reporting::files::{Files, SimpleFile};
use codespan_reporting::term::{self, Config};
use serde::Serialize;
pub use text::{printable, printable_lines, printable_message};
use wavecheck_core::source::{ParseError, Span};

/// How a job ended. The order is by weight: several jobs end as the greatest of theirs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    #[default]
    Holds,
    /// No verdict was reached. This never counts as a pass.
    Undecided,
    BadInput,
    Fault,
}

impl Status {
    pub fn exit_code(self) -> u8 {
        match self {
            Status::Holds => 0,
            Status::Fault => 1,
            Status::BadInput => 2,
            Status::Undecided => 3,
        }
    }
}

impl From<Status> for ExitCode {
    fn from(status: Status) -> ExitCode {
        status.exit_code().into()
    }
}

/// A text that reports point into, under the name that the user knows it by.
#[derive(Clone, Copy, Debug)]
pub struct Source<'a> {
    pub name: &'a str,
    pub text: &'a str,
}

/// A fault, a refusal or a reason for being undecided.
#[derive(Clone, Debug, Serialize, thiserror::Error)]
#[error("{rendered}")]
pub struct Report {
    pub status: Status,
    /// The kind of finding, such as `stale-lanes`.
    pub code: String,
    pub message: String,
    /// The first is the place at fault; the others explain it.
    pub places: Box<[Place]>,
    pub notes: Box<[String]>,
    /// All of the above as a terminal shows it, with the source lines.
    pub rendered: String,
}

impl Report {
    /// Names the file, unless the report points into one.
    pub fn in_file(self, name: &str) -> Report {
        if !self.places.is_empty() {
            return self;
        }
        let draft = Draft { notes: self.notes.into(), ..Draft::new(self.status, self.code, self.message) };
        draft.note(format!("in {name}")).finish()
    }

    /// Adds a note after the others.
    pub fn with_note(self, note: impl ToString) -> Report {
        let (note, rendered) = (note.to_string(), self.rendered.trim_end());
        // Notes line up with the margin of the source lines, whose width is that of their numbers.
        let margin =
            rendered.lines().find_map(|line| line.find('┌').filter(|&at| line[..at].trim().is_empty()));
        let rendered =
            format!("{rendered}\n{:1$}= {2}\n\n", "", margin.unwrap_or(1), printable_message(&note));
        Report { rendered, notes: self.notes.into_iter().chain([note]).collect(), ..self }
    }
}

/// Is shown each fault as soon as it is certain, on any thread, for a caller that may not live to see the result.
#[derive(Clone, Copy, Default)]
pub struct OnFault<'a>(pub Option<&'a (dyn Fn(&Report) + Sync)>);

impl OnFault<'_> {
    /// Passes over a report that is no fault.
    pub fn tell(self, report: &Report) {
        if let Some(listener) = self.0.filter(|_| report.status == Status::Fault) {
            listener(report);
        }
    }
}

/// A remark on one place in a file. Lines and columns count from 1.
#[derive(Clone, Debug, Serialize)]
pub struct Place {
    pub file: String,
    pub line: usize,
    pub column: usize,
    pub remark: String,
}

/// A report before it has met the text that it points into.
#[derive(Clone, Debug)]
pub struct Draft {
    status: Status,
    code: String,
    message: String,
    remarks: Vec<(Span, String)>,
    notes: Vec<String>,
}

impl Draft {
    pub fn new(status: Status, code: impl Into<String>, message: impl ToString) -> Draft {
        Draft {
            status,
            code: code.into(),
            message: message.to_string(),
            remarks: Vec::new(),
            notes: Vec::new(),
        }
    }

    pub fn status(&self) -> Status {
        self.status
    }

    pub fn code(&self) -> &str {
        &self.code
    }

    pub fn message(&self) -> &str {
        &self.message
    }

    pub fn with_status(self, status: Status) -> Draft {
        Draft { status, ..self }
    }

    /// A fault that may not be one, for the reason given.
    pub fn excused(self, reason: &str) -> Draft {
        Draft { status: Status::Undecided, message: format!("{}, {reason}", self.message), ..self }
    }

    /// Adds a remark on `span`. The first one marks the place at fault.
    pub fn at(mut self, span: Span, remark: impl ToString) -> Draft {
        self.remarks.push((span, remark.to_string()));
        self
    }

    pub fn note(mut self, note: impl ToString) -> Draft {
        self.notes.push(note.to_string());
        self
    }

    /// The report of a draft that has no remarks.
    pub fn finish(self) -> Report {
        self.finish_in(Source { name: "", text: "" })
    }

    /// The report, with its remarks placed in `source`.
    pub fn finish_in(self, source: Source<'_>) -> Report {
        let file = SimpleFile::new(printable(source.name), source.text);
        let rendered = term::emit_into_string(&Config::default(), &file, &self.diagnostic())
            .unwrap_or_else(|_| format!("{}: {}\n", source.name, self.message));
        let rendered =
            printable_lines(&String::from_iter(rendered.split_inclusive('\n').flat_map(shortened)));
        let places = (self.remarks.into_iter())
            .filter_map(|(span, remark)| {
                let at = file.location((), span.start).ok()?;
                let file = source.name.to_owned();
                Some(Place { file, line: at.line_number, column: at.column_number, remark })
            })
            .collect();
        let Draft { status, code, message, notes, .. } = self;
        Report { status, code, message, places, notes: notes.into(), rendered }
    }

    fn diagnostic(&self) -> Diagnostic<()> {
        let labels = self.remarks.iter().enumerate().map(|(index, (span, remark))| {
            let label = if index == 0 { Label::primary } else { Label::secondary };
            label((), span.range()).with_message(printable(remark))
        });
        let (severity, message) = match self.status {
            Status::Holds => (Severity::Note, self.message.clone()),
            Status::Undecided => (Severity::Warning, format!("undecided: {}", self.message)),
            Status::BadInput | Status::Fault => (Severity::Error, self.message.clone()),
        };
        Diagnostic::new(severity)
            .with_code(&self.code)
            .with_message(printable_message(&message))
            .with_labels(labels.collect())
            .with_notes(self.notes.iter().map(|note| printable_message(note)).collect())
    }
}

/// Reports quote their input, which may have endless lines.
fn shortened(line: &str) -> [&str; 2] {
    const MAX_LINE_BYTES: usize = 2000;
    let (kept, rest) = line.split_at(line.floor_char_boundary(MAX_LINE_BYTES));
    [kept, if rest.is_empty() { "" } else { "…\n" }]
}

impl From<ParseError> for Draft {
    fn from(error: ParseError) -> Draft {
        Draft::new(Status::BadInput, "malformed", error.message).at(error.span, "")
    }
}
