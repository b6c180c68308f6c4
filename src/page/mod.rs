//! One self-contained web page of code beside its live ranges, with any fault marked.

mod chart;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::{Mutex, PoisonError};

use html_escape::encode_text as escaped;
use wavecheck_check::{Fault, Verdict};
use wavecheck_core::problem::{Layout, Location, Site};

use crate::judge::Judged;
use crate::report::Source;
use chart::{Row, Stretch, Track};

/// A browser is slow beyond this. Functions that hold are left out once the page has so many rows.
const MAX_ROWS: usize = 50_000;
/// In pixels. The style sheet has the same height for a line.
const ROW: usize = 16;
const COLUMN: usize = 10;
const GAUGE: usize = 48;
const HEADING: usize = 56;

/// Gathers functions from any thread. A later one of the same name replaces an earlier one.
#[derive(Default)]
pub struct Page(Mutex<BTreeMap<String, Section>>);

struct Section {
    holds: bool,
    rows: usize,
    html: String,
}

impl Page {
    /// `text` is what the function's spans point into.
    pub fn add(&self, name: &str, judged: Judged, text: &str, verdict: &Verdict) {
        let (holds, report) = (
            *verdict == Verdict::Holds,
            judged.verdict(verdict).map(|draft| draft.finish_in(Source { name, text })),
        );
        let mut html = format!("<details{}><summary>{}: ", if holds { "" } else { " open" }, escaped(name));
        let _ = match &report {
            Some(report) => write!(
                html,
                "<b>{}</b></summary><pre class=report>{}</pre>",
                escaped(&report.message),
                escaped(&report.rendered)
            ),
            None => write!(html, "holds</summary>"),
        };
        let rows = if matches!(verdict, Verdict::Fault(Fault::Malformed(_))) {
            Vec::new()
        } else {
            chart::rows(judged)
        };
        let anchor = BuildHasherDefault::<DefaultHasher>::new().hash_one(name);
        html.extend((!holds).then(|| format!("<p><a href=#{anchor:x}>Go to the fault</a></p>")));
        Drawing::new(judged, text, verdict, &rows).write(anchor, &mut html);
        self.0
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .insert(name.to_owned(), Section { holds, rows: rows.len(), html: html + "</details>\n" });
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

struct Drawing<'a> {
    judged: Judged<'a>,
    /// The rows that have a line, with that line and its class.
    lines: Vec<(usize, String, &'static str)>,
    stretches: Vec<Stretch>,
    /// The registers that the fault is in, each with its row.
    marks: Vec<(usize, Location)>,
}

impl<'a> Drawing<'a> {
    fn new(judged: Judged<'a>, text: &str, verdict: &Verdict, rows: &[Row]) -> Drawing<'a> {
        let places = match verdict {
            Verdict::Fault(Fault::Lost(lost)) => {
                vec![(lost.culprit, lost.lost_from), (lost.reader, lost.location)]
            }
            Verdict::Fault(Fault::Broken(broken)) => vec![(broken.site, broken.location)],
            _ => Vec::new(),
        };
        let (mut lines, mut label) = (Vec::new(), String::new());
        for (at, row) in rows.iter().enumerate() {
            let name = judged.origins.block_name(row.block);
            if name != label {
                lines.push((at, format!("{name}:"), "label"));
                label = name;
            }
            let class = match (places.iter().position(|&(site, _)| site == row.site), row.site) {
                (Some(0), _) => "culprit",
                (Some(_), _) => "reader",
                (_, Site::Edit(_)) => "edit",
                (_, Site::Inst(inst)) => {
                    if judged.problem.changes_exec(inst) {
                        "exec"
                    } else {
                        ""
                    }
                }
            };
            lines.extend(judged.line(row.site, text).map(|line| (at, format!("  {line}"), class)));
        }
        let marks = places
            .into_iter()
            .filter_map(|(site, location)| Some((rows.iter().position(|row| row.site == site)?, location)))
            .collect();
        Drawing { judged, lines, stretches: chart::stretches(judged.problem, rows), marks }
    }

    /// The line of a row, or else the next line.
    fn line_of(&self, row: usize) -> usize {
        let first = self.lines.partition_point(|&(at, ..)| at < row);
        first
            + usize::from(self.lines.get(first).is_some_and(|&(at, _, class)| at == row && class == "label"))
    }

    fn write(&self, anchor: u64, html: &mut String) {
        let problem = self.judged.problem;
        // A bank whose values all have homes, as `scc` has, has nothing to allocate.
        let is_drawn = |bank| problem.values.values().any(|value| value.bank == bank && value.home.is_none());
        let columns: BTreeSet<Track> = self
            .stretches
            .iter()
            .map(|it| it.track)
            .filter(|it| matches!(*it, Track::Register(bank, _) if is_drawn(bank)))
            .collect();
        let banks: Vec<_> = problem
            .banks
            .keys()
            .filter(|&bank| {
                columns.range(Track::Register(bank, 0)..=Track::Register(bank, usize::MAX)).next().is_some()
            })
            .collect();
        let left = (1 + banks.len()) * (GAUGE + COLUMN);
        let xs: BTreeMap<Track, usize> = columns.into_iter().zip((left..).step_by(COLUMN)).collect();
        let (width, height) = (left + xs.len() * COLUMN, self.lines.len() * ROW);
        let name = |track: Track| match track {
            Track::Register(bank, register) => self.judged.location(Location::Register {
                bank,
                offset: register as u16 * problem.banks[bank].register_bytes,
            }),
            Track::Mask(_) => String::new(),
        };

        let (mut heading, mut body) = (String::new(), String::new());
        self.gauge(0, "exec depth", |track| matches!(track, Track::Mask(_)), &mut heading, &mut body);
        for (number, &bank) in (1..).zip(&banks) {
            let title = format!("{} live", problem.banks[bank].prefix);
            self.gauge(
                number,
                &title,
                |track| matches!(track, Track::Register(own, _) if own == bank),
                &mut heading,
                &mut body,
            );
        }
        for (&track, x) in &xs {
            let _ = write!(
                heading,
                "<text transform='translate({},{})rotate(-90)'>{}</text>",
                x + COLUMN - 2,
                HEADING - 2,
                escaped(&name(track))
            );
        }
        for (stretch, x) in self.stretches.iter().filter_map(|it| Some((it, xs.get(&it.track)?))) {
            let [start, end] = [stretch.rows.start, stretch.rows.end].map(|row| self.line_of(row) * ROW);
            let top = if stretch.is_written { start + ROW / 2 } else { start.saturating_sub(ROW) };
            let is_scalar = matches!(stretch.track, Track::Register(bank, _) if problem.banks[bank].layout == Layout::Scalar);
            let class = stretch.part.map_or("through".to_owned(), |part| {
                format!("{}{}", if is_scalar { 's' } else { 'v' }, part.value.as_u32() % 3)
            });
            let title = format!(
                "{} {}",
                name(stretch.track),
                stretch.part.map(|part| self.judged.origins.part_name(part)).unwrap_or_default()
            );
            let tall = end.saturating_sub(top + ROW / 2 + 1).max(3);
            let _ = write!(
                body,
                "<rect class={class} x={x} y={top} width={} height={tall}><title>{}</title></rect>",
                COLUMN - 2,
                escaped(&title)
            );
        }
        for &(row, location) in &self.marks {
            let (y, register) = (
                self.line_of(row) * ROW,
                problem.banks[location.bank()].registers_at(location.offset(), 1).start,
            );
            let _ = write!(body, "<rect class=band x=0 y={y} width={width} height={ROW} />");
            if let Some(x) = xs
                .get(&Track::Register(location.bank(), register))
                .filter(|_| !matches!(location, Location::Slot { .. }))
            {
                let _ =
                    write!(body, "<circle class=mark cx={} cy={} r=7 />", x + COLUMN / 2 - 1, y + ROW / 2);
            }
        }
        let _ = write!(
            html,
            "<div class=function><div><svg class=heading width={width} height={HEADING}>{heading}</svg><svg width={width} height={height}>{body}</svg></div><pre class=code>"
        );
        for (_, line, class) in &self.lines {
            let _ = if *class == "culprit" {
                writeln!(html, "<span class=culprit id={anchor:x}>{}</span>", escaped(line))
            } else if class.is_empty() {
                writeln!(html, "{}", escaped(line))
            } else {
                writeln!(html, "<span class={class}>{}</span>", escaped(line))
            };
        }
        html.push_str("</pre></div>");
    }

    /// How many of some tracks are live after each line.
    fn gauge(
        &self,
        number: usize,
        title: &str,
        counts: impl Fn(Track) -> bool,
        heading: &mut String,
        body: &mut String,
    ) {
        let mut changes = vec![0; self.lines.len() + 1];
        for stretch in self.stretches.iter().filter(|it| counts(it.track)) {
            let [start, end] = [stretch.rows.start, stretch.rows.end - usize::from(!stretch.is_live_out)]
                .map(|row| self.lines.partition_point(|&(at, ..)| at < row));
            changes[start] += 1;
            changes[end] -= 1;
        }
        let levels: Vec<i32> = changes
            .into_iter()
            .scan(0, |level, change| Some(*level + change).inspect(|&new| *level = new))
            .collect();
        let (x, most) = (number * (GAUGE + COLUMN), levels.iter().copied().max().unwrap_or(0));
        let _ = write!(
            heading,
            "<text x={x} y={}>{title}</text><text x={x} y={}>up to {most}</text>",
            HEADING - 14,
            HEADING - 2
        );
        let outline: String = levels
            .iter()
            .enumerate()
            .map(|(line, level)| format!("V{}H{}", line * ROW, x as i32 + level * GAUGE as i32 / most.max(1)))
            .collect();
        let _ = write!(body, "<path class=gauge d='M{x} 0{outline}H{x}Z'/>");
    }
}
