//! One function as HTML: its lines, and beside them a picture of its live ranges.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use html_escape::encode_text as escaped;
use wavecheck_check::{Fault, Verdict};
use wavecheck_core::problem::{Layout, Location, Site};

use super::chart::{self, Register, Row, Stretch, Track};
use crate::judge::Judged;

/// In pixels. The style sheet has the same height for a line.
const ROW: usize = 16;
const COLUMN: usize = 10;
const GAUGE: usize = 48;
const HEADING: usize = 56;
/// The style sheet has so many for each kind of register, to tell neighbours apart.
const SHADES: u32 = 3;

/// Where each register is drawn, in pixels from the left.
type Columns = BTreeMap<Register, usize>;

pub(super) struct Drawing<'a> {
    judged: Judged<'a>,
    /// The rows that have a line, with that line and its class.
    lines: Vec<(usize, String, &'static str)>,
    stretches: Vec<Stretch>,
    /// The registers that the fault is in, each with its row.
    marks: Vec<(usize, Location)>,
}

impl<'a> Drawing<'a> {
    pub(super) fn new(judged: Judged<'a>, text: &str, verdict: &Verdict, rows: &[Row]) -> Drawing<'a> {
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
                (_, Site::Inst(inst)) if judged.problem.changes_exec(inst) => "exec",
                (_, Site::Inst(_)) => "",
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

    pub(super) fn write(&self, anchor: u64, html: &mut String) {
        let columns = self.columns();
        let banks = BTreeSet::from_iter(columns.iter().map(|&(bank, _)| bank));
        let left = (1 + banks.len()) * (GAUGE + COLUMN);
        let xs: Columns = columns.into_iter().zip((left..).step_by(COLUMN)).collect();
        let (width, height) = (left + xs.len() * COLUMN, self.lines.len() * ROW);

        let (mut heading, mut body) = (String::new(), String::new());
        self.gauge(0, "exec depth", |track| matches!(track, Track::Mask(_)), &mut heading, &mut body);
        for (number, bank) in (1..).zip(banks) {
            let title = format!("{} live", self.judged.problem.banks[bank].prefix);
            let is_in_bank = |track| matches!(track, Track::Register(own, _) if own == bank);
            self.gauge(number, &title, is_in_bank, &mut heading, &mut body);
        }
        for (&register, x) in &xs {
            let _ = write!(
                heading,
                "<text transform='translate({},{})rotate(-90)'>{}</text>",
                x + COLUMN - 2,
                HEADING - 2,
                escaped(&self.name(register))
            );
        }
        self.write_stretches(&xs, &mut body);
        self.write_marks(&xs, width, &mut body);
        let _ = write!(
            html,
            "<div class=function><div><svg class=heading width={width} height={HEADING}>{heading}</svg><svg width={width} height={height}>{body}</svg></div><pre class=code>"
        );
        self.write_code(anchor, html);
        html.push_str("</pre></div>");
    }

    /// The registers that are drawn.
    fn columns(&self) -> BTreeSet<Register> {
        // A bank whose values all have homes, as `scc` has, has nothing to allocate.
        let values = self.judged.problem.values.values();
        let banks = BTreeSet::from_iter(values.filter(|value| value.home.is_none()).map(|value| value.bank));
        self.stretches.iter().filter_map(Stretch::register).filter(|(bank, _)| banks.contains(bank)).collect()
    }

    fn name(&self, (bank, index): Register) -> String {
        let offset = index as u16 * self.judged.problem.banks[bank].register_bytes;
        self.judged.location(Location::Register { bank, offset })
    }

    fn write_stretches(&self, xs: &Columns, body: &mut String) {
        for stretch in &self.stretches {
            let Some((&register, x)) = stretch.register().and_then(|it| xs.get_key_value(&it)) else {
                continue;
            };
            let [start, end] = [stretch.rows.start, stretch.rows.end].map(|row| self.line_of(row) * ROW);
            let top = if stretch.is_written { start + ROW / 2 } else { start.saturating_sub(ROW) };
            let is_scalar = self.judged.problem.banks[register.0].layout == Layout::Scalar;
            let class = stretch.part.map_or("through".to_owned(), |part| {
                format!("{}{}", if is_scalar { 's' } else { 'v' }, part.value.as_u32() % SHADES)
            });
            let value = stretch.part.map(|part| self.judged.origins.part_name(part)).unwrap_or_default();
            let tall = end.saturating_sub(top + ROW / 2 + 1).max(3);
            let _ = write!(
                body,
                "<rect class={class} x={x} y={top} width={} height={tall}><title>{}</title></rect>",
                COLUMN - 2,
                escaped(&format!("{} {value}", self.name(register)))
            );
        }
    }

    fn write_marks(&self, xs: &Columns, width: usize, body: &mut String) {
        for &(row, location) in &self.marks {
            let (y, bank) = (self.line_of(row) * ROW, location.bank());
            let index = self.judged.problem.banks[bank].registers_at(location.offset(), 1).start;
            let _ = write!(body, "<rect class=band x=0 y={y} width={width} height={ROW} />");
            if let Some(x) = xs.get(&(bank, index)).filter(|_| !matches!(location, Location::Slot { .. })) {
                let _ =
                    write!(body, "<circle class=mark cx={} cy={} r=7 />", x + COLUMN / 2 - 1, y + ROW / 2);
            }
        }
    }

    fn write_code(&self, anchor: u64, html: &mut String) {
        for (_, line, class) in &self.lines {
            let _ = match *class {
                "" => writeln!(html, "{}", escaped(line)),
                "culprit" => writeln!(html, "<span class=culprit id={anchor:x}>{}</span>", escaped(line)),
                _ => writeln!(html, "<span class={class}>{}</span>", escaped(line)),
            };
        }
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
