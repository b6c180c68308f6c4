//! Reads `tables/formats`, the declarations of bit fields.

use crate::statements;
use crate::stored::{Declared, Format, PairSide, Run, number};

pub(crate) struct Formats(Vec<(Format<'static>, Option<PairSide>)>);

impl Formats {
    /// Keeps what applies to `family`, such as `90a`.
    pub(crate) fn read(family: &str) -> Formats {
        let mut lines = statements("formats").map(|line| Vec::from_iter(line.split_ascii_whitespace()));
        let families = lines.next().expect("the first line lists the families");
        let place = |name| {
            let place = families.iter().position(|it| *it == name);
            place.unwrap_or_else(|| panic!("the first line of tables/formats lacks the family {name}"))
        };
        let covers = |span: &'static str| {
            let (first, last) = span.split_once('-').unwrap_or((span, span));
            (first.is_empty() || place(first) <= place(family))
                && (last.is_empty() || place(family) <= place(last))
        };
        let (mut all, mut format_applies) = (Formats(Vec::new()), false);
        for mut words in lines {
            let guard = words.pop_if(|word| word.starts_with('@'));
            let applies = guard.is_none_or(|guard| guard[1..].split(',').any(covers));
            if let "format" | "part" = words[0] {
                format_applies = applies;
            }
            if applies && format_applies {
                all.add(&words);
            }
        }
        all
    }

    fn add(&mut self, words: &[&'static str]) {
        let fields = match *words {
            ["format" | "part", name, ref parents @ ..] => {
                let fields = self.inherited(parents);
                self.0.push((Format { name, fields: Vec::new() }, None));
                fields
            }
            ["with", ref parents @ ..] => self.inherited(parents),
            ["half" | "without" | "only" | "implies" | "reorder", ..] => Vec::new(),
            [name, bits, ref options @ ..] => {
                vec![Declared {
                    name,
                    runs: runs(bits),
                    is_flipped: bits.contains('~'),
                    options: options.to_vec(),
                }]
            }
            _ => panic!("a line of tables/formats is cut short: {words:?}"),
        };
        let (format, side) = self.0.last_mut().expect("a field comes before its format");
        for field in fields {
            format.fields.retain(|old| old.name != field.name);
            format.fields.push(field);
        }
        match *words {
            ["half", "first", ..] => *side = Some(PairSide::First),
            ["half", "second", ..] => *side = Some(PairSide::Second),
            ["without", ref names @ ..] => format.fields.retain(|field| !names.contains(&field.name)),
            _ => {}
        }
    }

    fn inherited(&self, parents: &[&str]) -> Vec<Declared<'static>> {
        let of = |parent: &&str| {
            let (name, distance) = parent.split_once('+').unwrap_or((parent, "0"));
            let mut fields = self.named(name).0.fields.clone();
            fields
                .iter_mut()
                .flat_map(|field| &mut field.runs)
                .for_each(|run| run.at += number(distance) as u8);
            fields
        };
        parents.iter().flat_map(of).collect()
    }

    pub(crate) fn named(&self, name: &str) -> &(Format<'static>, Option<PairSide>) {
        let found = self.0.iter().find(|(format, _)| format.name == name);
        found.unwrap_or_else(|| panic!("there is no format {name}"))
    }
}

/// The bits of the first word that have one value in every instruction of the format, and those values.
pub(crate) fn mark(format: &Format) -> (u32, u32) {
    let runs = format.marks().flat_map(|(field, value)| field.runs.iter().map(move |run| (run, value)));
    runs.filter(|(run, _)| run.at < 32).fold((0, 0), |(mask, values), (run, value)| {
        let ones = u32::MAX >> (32 - run.width);
        (mask | ones << run.at, values | (value >> run.to & ones) << run.at)
    })
}

/// How many bits the values of a field have.
pub(crate) fn width(runs: &[Run]) -> u8 {
    runs.last().map_or(0, |run| run.to + run.width)
}

/// Reads such as `60:59,14`, lowest part of the value first. A `_` is a bit that is not stored.
fn runs(text: &str) -> Vec<Run> {
    let (mut runs, mut to) = (Vec::new(), 0);
    for run in text.split(',').map(|run| run.trim_start_matches('~')) {
        if run == "_" {
            to += 1;
            continue;
        }
        let (high, low) = run.split_once(':').unwrap_or((run, run));
        let (at, width) = (number(low) as u8, (number(high) + 1 - number(low)) as u8);
        runs.push(Run { at, to, width });
        to += width;
    }
    runs
}
