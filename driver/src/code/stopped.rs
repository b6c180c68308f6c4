//! The report of a launch that stopped, with the lines of assembly or source that it concerns.

use std::borrow::Cow;

use wavecheck_core::source::Span;
use wavecheck_interop::code_object::{self, SourceFrame};
use wavecheck_interop::llc;
use wavecheck_launch::Stop;

use super::{CodeFile, Unit};
use crate::report::{Diagnostic, Report, Source};

const MAX_SOURCE_BYTES: u64 = 16 << 20;

impl CodeFile {
    /// `kernel` is an index into [`CodeFile::kernels`]. Assembly text shows its own lines. Debug information names
    /// those of the source, and a binary file shows them if the source can be read.
    pub fn report(&self, kernel: usize, stop: Stop) -> Report {
        let sites = Vec::from_iter(stop.sites().map(|site| site.address));
        let frames = self.source_frames(kernel, &sites);
        let remarks = if sites.len() > 1 { ["this access", "races with this one"] } else { [""; 2] };
        let mut diagnostic = Diagnostic::from(stop);
        for (address, frames) in sites.iter().zip(&frames).filter(|(_, it)| !it.is_empty()) {
            let places = Vec::from_iter(frames.iter().map(SourceFrame::to_string)).join(", inlined at ");
            diagnostic = diagnostic.note(format!("{address:#x} comes from {places}"));
        }
        let assembly = self.source_lines();
        let first = frames.first().filter(|_| assembly.text.is_empty()).into_iter().flatten();
        let shown = first.filter_map(|frame| Some((&frame.file, read_source(&frame.file)?))).next_back();
        let (spans, source) = match &shown {
            Some((name, text)) => {
                let span =
                    |frames: &Vec<SourceFrame>| span_in(text, frames.iter().find(|it| it.file == **name)?);
                (Vec::from_iter(frames.iter().map(span)), Source { name, text })
            }
            None => (Vec::from_iter(sites.iter().map(|&it| assembly.lines.span(it))), assembly.source()),
        };
        let marked = spans.into_iter().zip(remarks).map_while(|(span, remark)| Some((span?, remark)));
        marked.fold(diagnostic, |diagnostic, (span, remark)| diagnostic.at(span, remark)).finish_in(source)
    }

    /// For each of some addresses in the object that has this kernel.
    fn source_frames(&self, kernel: usize, addresses: &[u64]) -> Vec<Vec<SourceFrame>> {
        let (mut before, mut frames) = (0, Vec::new());
        // The file has been read once already, and a report is due whatever happens now.
        let _ = self.for_each_unit::<Report>(&mut Vec::new(), |unit| {
            let Unit::CodeObject(_, bytes) = unit else { return Ok(()) };
            let first = before;
            before += code_object::kernel_waves(bytes)?.len();
            if (first..before).contains(&kernel) {
                let linked = match code_object::is_linked(bytes)? {
                    true => Cow::Borrowed(bytes),
                    false => Cow::Owned(llc::link(bytes.to_vec()).unwrap_or_default()),
                };
                frames.extend(addresses.iter().map(|&it| code_object::source_frames(&linked, it)));
            }
            Ok(())
        });
        frames
    }
}

/// The report, with the frame's line if its source can be read.
pub fn report_at(diagnostic: Diagnostic, frame: &SourceFrame) -> Report {
    let text = read_source(&frame.file).unwrap_or_default();
    let marked =
        span_in(&text, frame).into_iter().fold(diagnostic, |diagnostic, span| diagnostic.at(span, ""));
    marked.finish_in(Source { name: &frame.file, text: &text })
}

/// The path comes from the debug information, and so may name a device or a pipe.
fn read_source(path: &str) -> Option<String> {
    std::fs::metadata(path).ok().filter(|it| it.is_file() && (1..=MAX_SOURCE_BYTES).contains(&it.len()))?;
    std::fs::read_to_string(path).ok()
}

/// From the frame's column to the end of its line.
fn span_in(text: &str, frame: &SourceFrame) -> Option<Span> {
    let line = text.lines().nth((frame.line as usize).checked_sub(1)?)?;
    let rest = line.get((frame.column as usize).saturating_sub(1)..).unwrap_or(line);
    Some(Span::of(rest.trim(), text))
}
