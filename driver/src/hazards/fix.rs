//! Adds the missing waits to assembly text.
//!
//! Each round adds the waits that cannot help each other, and assembles the text again. So a wait state that one
//! fix gives is counted for the next.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use wavecheck_check::hazards::{Hazard, Remedy, amd};
use wavecheck_interop::code_object::{self, ReadError};

use super::finding::What;
use super::object::Object;
use super::{FileSummary, Options, of_file};
use crate::code::{self, CodeFile, Listing};
use crate::report::{Diagnostic, Outcome, Report, Status};

/// What ends each line that is added, before the rule's name.
const MARK: &str = "// wavecheck: ";
/// In place of a rule, for an `s_clause` that becomes a comment. It sorts after any wait that goes before that.
const CLAUSE: &str = "~";
const MOST_ROUNDS: usize = 64;

pub struct Fixed {
    pub text: String,
    /// How many lines it has more.
    pub added: usize,
    /// The verdict on it.
    pub outcome: Outcome<FileSummary>,
}

/// A finding that is undecided gets its wait too.
pub fn fix(
    path: &Path,
    original: String,
    reading: &code::Options,
    options: &Options,
) -> Result<Fixed, Report> {
    let (name, mut text) = (path.display().to_string(), original.clone());
    let (mut own_jumps, mut rounds, mut seen) = (None, 0, BTreeSet::new());
    loop {
        let file = CodeFile::assembly(path, text.clone(), reading.clone())?;
        let outcome = of_file(&name, Ok(&file), options, &());
        if rounds == 0 && outcome.details.checked.holds() {
            return Ok(Fixed { text, added: 0, outcome });
        }
        let listing = file.source_lines();
        let jumps = jumps(&file, &listing);
        if let Some(&[line, _]) = own_jumps.get_or_insert_with(|| jumps.clone()).difference(&jumps).next() {
            let why = format!(
                "{name}:{line}: this jump has a number for its distance, which an added wait would make wrong"
            );
            return Err(Diagnostic::new(Status::BadInput, "input", why).help("give it a label").finish());
        }
        let waits = independent_waits(&outcome.details, &listing);
        // A fix that has been tried and is asked for again does not work.
        let attempt = Vec::from_iter(
            waits.values().map(|it| [&it.first.text, &it.second.text, &it.mend].map(String::clone)),
        );
        if waits.is_empty()
            || rounds == MOST_ROUNDS
            || !seen.insert((attempt, outcome.details.checked.findings.len()))
        {
            return Ok(Fixed { added: text.lines().count() - original.lines().count(), text, outcome });
        }
        (text, rounds) = (with_waits(&text, waits), rounds + 1);
    }
}

/// The lines that each jump goes from and to, numbered as if none had been added.
fn jumps(file: &CodeFile, listing: &Listing) -> BTreeSet<[usize; 2]> {
    let text = listing.source().text;
    let own_ends = text.split_inclusive('\n').scan(0, |end, line| {
        *end += line.len();
        Some((!line.contains(MARK)).then_some(*end))
    });
    let own_ends = Vec::from_iter(own_ends.flatten());
    let line = |address: u64| {
        listing.lines.span_from(address).map(|span| 1 + own_ends.partition_point(|&end| end <= span.start))
    };
    let wave = |target, own| file.wave(target, own).map_err(|_| ReadError::Unsupported(String::new()));
    // Intel's text, which is no code object, has only labels.
    let object =
        code_object::is_code_object(file.bytes()).then(|| Object::read(file.bytes(), wave).ok()).flatten();
    let functions = object.iter().flat_map(Object::functions);
    let jumps = functions.flat_map(|(origin, function)| {
        amd::jumps(function).into_iter().map(move |it| it.map(|at| origin.address + at as u64))
    });
    jumps.filter_map(|[from, to]| Some([line(from)?, line(to)?])).collect()
}

/// By the offset of the statement that each goes before, and by its rule.
fn independent_waits<'a>(
    summary: &'a FileSummary,
    listing: &Listing,
) -> BTreeMap<(usize, &'static str), &'a Hazard> {
    let (mut waits, mut places) = (BTreeMap::<_, &Hazard>::new(), BTreeSet::new());
    let hazards = summary
        .checked
        .findings
        .iter()
        .filter_map(|it| if let What::Hazard(hazard) = &it.what { Some((it, hazard)) } else { None });
    // Any added instruction is a wait state, so the counters go first.
    let (states, counters): (Vec<_>, Vec<_>) = hazards.partition(|(_, it)| it.code == "missing-wait-states");
    for (finding, hazard) in counters.into_iter().chain(states) {
        let [first, second] = [&hazard.first, &hazard.second].map(|it| finding.address_of(it.offset));
        let before = match hazard.remedy {
            Remedy::InsertBeforeSecond => second,
            Remedy::InsertInClause(offset) => {
                waits.extend(
                    listing.lines.span(finding.address_of(offset)).map(|span| ((span.start, CLAUSE), hazard)),
                );
                second
            }
            Remedy::InsertBefore(offset) => finding.address_of(offset),
            Remedy::Advice => continue,
        };
        let is_helped = hazard.code == "missing-wait-states"
            && if first < second {
                places.range(first + 1..=second).next().is_some()
            } else {
                !places.is_empty()
            };
        if let Some(span) = listing.lines.span(before).filter(|_| !is_helped) {
            places.insert(before);
            let known = waits.entry((span.start, hazard.rule)).or_insert(hazard);
            // Of two counts for one counter, the shorter text and then the earlier is the smaller number.
            if hazard.code == "missing-wait"
                && (hazard.mend.len(), &hazard.mend) < (known.mend.len(), &known.mend)
            {
                *known = hazard;
            }
        }
    }
    waits
}

fn with_waits(text: &str, waits: BTreeMap<(usize, &str), &Hazard>) -> String {
    let (mut fixed, mut copied) = (String::new(), 0);
    for ((at, rule), hazard) in waits {
        fixed.push_str(&text[std::mem::replace(&mut copied, at)..at]);
        if rule == CLAUSE {
            fixed.push_str("// ");
            continue;
        }
        let line = &fixed[fixed.rfind('\n').map_or(0, |end| end + 1)..];
        let indent = line[..line.len() - line.trim_start().len()].to_owned();
        // A label that shared the statement's line comes to share the first wait's.
        hazard.mend.split("; ").for_each(|wait| fixed.push_str(&format!("{wait} {MARK}{rule}\n{indent}")));
    }
    fixed + &text[copied..]
}
