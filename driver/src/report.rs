//! What a job concluded, in a form that prints like a compiler's diagnostic or as JSON.

mod outcome;
mod text;

use std::borrow::Cow;
use std::fmt;
use std::sync::OnceLock;

use codespan_reporting::diagnostic::{self as codespan, Severity};
use codespan_reporting::files::{Files, SimpleFile};
use codespan_reporting::term::{self, Config};
pub use outcome::{Outcome, Status};
use serde::Serialize;
pub use text::{counted, printable, printable_lines, printable_message};
use wavecheck_core::source::{ParseError, Span};

/// A text that reports point into, under the name that the user knows it by.
#[derive(Clone, Copy, Debug)]
pub struct Source<'a> {
    pub name: &'a str,
    pub text: &'a str,
}

/// A source that many reports may point into. Its lines are found once, for the first.
pub struct Lines<'a> {
    source: Source<'a>,
    file: OnceLock<SimpleFile<Cow<'a, str>, &'a str>>,
}

impl<'a> Source<'a> {
    pub fn lines(self) -> Lines<'a> {
        Lines { source: self, file: OnceLock::new() }
    }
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
    pub places: Box<[Label]>,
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
        let diagnostic =
            Diagnostic { notes: self.notes.into(), ..Diagnostic::new(self.status, self.code, self.message) };
        diagnostic.note(format!("in {name}")).finish()
    }

    /// A fault that may not be one, for the reason given. It must point into no file.
    pub fn excused(self, reason: &str) -> Report {
        let diagnostic =
            Diagnostic { notes: self.notes.into(), ..Diagnostic::new(self.status, self.code, self.message) };
        diagnostic.excused(reason).finish()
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
pub struct Label {
    pub file: String,
    pub line: usize,
    pub column: usize,
    pub remark: String,
}

/// Builds a [`Report`]. It holds spans, and so needs no source text until it is finished.
#[derive(Clone, Debug)]
pub struct Diagnostic {
    status: Status,
    code: String,
    message: String,
    remarks: Vec<(Span, String)>,
    notes: Vec<String>,
}

impl Diagnostic {
    pub fn new(status: Status, code: impl Into<String>, message: impl ToString) -> Diagnostic {
        Diagnostic {
            status,
            code: code.into(),
            message: message.to_string(),
            remarks: Vec::new(),
            notes: Vec::new(),
        }
    }

    /// Bad input or usage that has no code of its own.
    pub fn bad_input(message: impl ToString) -> Diagnostic {
        Diagnostic::new(Status::BadInput, "input", message)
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

    pub fn with_status(self, status: Status) -> Diagnostic {
        Diagnostic { status, ..self }
    }

    /// A fault that may not be one, for the reason given.
    pub fn excused(self, reason: &str) -> Diagnostic {
        Diagnostic { status: Status::Undecided, message: format!("{}, {reason}", self.message), ..self }
    }

    /// Adds a remark on `span`. The first one marks the place at fault.
    pub fn at(mut self, span: Span, remark: impl ToString) -> Diagnostic {
        self.remarks.push((span, remark.to_string()));
        self
    }

    pub fn note(mut self, note: impl ToString) -> Diagnostic {
        self.notes.push(note.to_string());
        self
    }

    /// Adds a note that says what to do about it.
    pub fn help(self, advice: impl fmt::Display) -> Diagnostic {
        self.note(format!("help: {advice}"))
    }

    /// The report of a diagnostic that has no remarks.
    pub fn finish(self) -> Report {
        self.finish_in(Source { name: "", text: "" })
    }

    /// The report, with its remarks placed in `source`.
    pub fn finish_in(self, source: Source<'_>) -> Report {
        self.finish_among(&source.lines())
    }

    /// The same, for one of many.
    pub fn finish_among(self, Lines { source, file }: &Lines<'_>) -> Report {
        let file = file.get_or_init(|| SimpleFile::new(printable(source.name), source.text));
        let rendered = term::emit_into_string(&Config::default(), file, &self.for_codespan())
            .unwrap_or_else(|_| format!("{}: {}\n", source.name, self.message));
        let rendered =
            printable_lines(&String::from_iter(rendered.split_inclusive('\n').flat_map(shortened)));
        let places = (self.remarks.into_iter())
            .filter_map(|(span, remark)| {
                let at = file.location((), span.start).ok()?;
                let file = source.name.to_owned();
                Some(Label { file, line: at.line_number, column: at.column_number, remark })
            })
            .collect();
        let Diagnostic { status, code, message, notes, .. } = self;
        Report { status, code, message, places, notes: notes.into(), rendered }
    }

    fn for_codespan(&self) -> codespan::Diagnostic<()> {
        let labels = self.remarks.iter().enumerate().map(|(index, (span, remark))| {
            let label = if index == 0 { codespan::Label::primary } else { codespan::Label::secondary };
            label((), span.range()).with_message(printable(remark))
        });
        let (severity, message) = match self.status {
            Status::Holds => (Severity::Note, self.message.clone()),
            Status::Undecided => (Severity::Warning, format!("undecided: {}", self.message)),
            Status::BadInput | Status::Fault => (Severity::Error, self.message.clone()),
        };
        codespan::Diagnostic::new(severity)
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

/// For a diagnostic that has no remarks.
impl From<Diagnostic> for Report {
    fn from(diagnostic: Diagnostic) -> Report {
        diagnostic.finish()
    }
}

impl From<ParseError> for Diagnostic {
    fn from(error: ParseError) -> Diagnostic {
        Diagnostic::new(Status::BadInput, "malformed", error.message).at(error.span, "")
    }
}
