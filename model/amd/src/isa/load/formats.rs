//! Reads the declarations of bit fields.

use wavecheck_core::bits::Field;

use super::{Words, number, statements};

pub(super) struct Formats(Vec<Format>);

pub(super) struct Format {
    pub(super) name: &'static str,
    fields: Vec<Declared>,
    pub(super) half: Option<Half>,
}

/// Which instruction of a dual-issue pair a format is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Half {
    First,
    Second,
}

#[derive(Clone)]
pub(super) struct Declared {
    name: &'static str,
    pub(super) bits: Field,
    /// Its highest bit is stored inverted.
    pub(super) is_flipped: bool,
    options: Vec<&'static str>,
}

impl Declared {
    pub(super) fn has(&self, option: &str) -> bool {
        self.options.contains(&option)
    }

    /// The words that follow `option`.
    pub(super) fn after(&self, option: &str) -> Option<&[&'static str]> {
        self.options.iter().position(|it| *it == option).map(|at| &self.options[at + 1..])
    }
}

impl Formats {
    /// Keeps what applies to `family`, such as `90a`.
    pub(super) fn read(text: &'static str, family: &str) -> Formats {
        let mut lines = statements(text).map(Vec::from_iter);
        let families = lines.next().expect("the first line lists the families");
        let place = |name| families.iter().position(|it| *it == name);
        let covers = |span: &'static str| {
            let (first, last) = span.split_once('-').unwrap_or((span, span));
            place(first) <= place(family) && (last.is_empty() || place(family) <= place(last))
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
        let (fields, rest) = match *words {
            ["format" | "part", name, ref parents @ ..] => {
                let fields = self.inherited(parents);
                self.0.push(Format { name, fields: Vec::new(), half: None });
                (fields, &[][..])
            }
            ["with", ref parents @ ..] => (self.inherited(parents), &[][..]),
            ["half" | "without" | "only" | "implies" | "reorder", ..] => (Vec::new(), words),
            [name, bits, ref options @ ..] => {
                let is_flipped = bits.contains('~');
                (vec![Declared { name, bits: places(bits), is_flipped, options: options.to_vec() }], &[][..])
            }
            _ => panic!("a line is cut short"),
        };
        let format = self.0.last_mut().expect("a field comes before its format");
        for field in fields {
            format.fields.retain(|old| old.name != field.name);
            format.fields.push(field);
        }
        match *rest {
            ["half", which, ..] => {
                format.half = Some(if which == "first" { Half::First } else { Half::Second })
            }
            ["without", ref names @ ..] => format.fields.retain(|field| !names.contains(&field.name)),
            _ => {}
        }
    }

    fn inherited(&self, parents: &[&str]) -> Vec<Declared> {
        let of = |parent: &&str| {
            let (name, distance) = parent.split_once('+').unwrap_or((parent, "0"));
            let distance = number(distance) as u8;
            self.named(name)
                .fields
                .iter()
                .map(move |it| Declared { bits: it.bits.moved(distance), ..it.clone() })
        };
        parents.iter().flat_map(of).collect()
    }

    pub(super) fn named(&self, name: &str) -> &Format {
        self.0
            .iter()
            .find(|format| format.name == name)
            .unwrap_or_else(|| panic!("there is no format {name}"))
    }

    pub(super) fn half(&self, half: Half) -> Option<&Format> {
        self.0.iter().find(|format| format.half == Some(half))
    }
}

impl Format {
    pub(super) fn find(&self, name: &str) -> Option<&Declared> {
        self.fields.iter().find(|field| field.name == name)
    }

    pub(super) fn field(&self, name: &str) -> &Declared {
        self.find(name).unwrap_or_else(|| panic!("{} has no field {name}", self.name))
    }

    /// The length without a literal.
    pub(super) fn words(&self) -> usize {
        self.bits_of(|_| true).0.iter().rposition(|&word| word != 0).map_or(0, |last| last + 1)
    }

    /// The bits of the fields that hold operands, save one that can also announce another word.
    pub(super) fn operand_bits(&self) -> Words {
        let announces = |field: &Declared| field.name == "src0" && self.words() == 1;
        self.bits_of(|field| field.has("operand") && !announces(field) || field.has("vgpr"))
    }

    fn bits_of(&self, is_chosen: impl Fn(&Declared) -> bool) -> Words {
        let chosen = self.fields.iter().filter(|field| is_chosen(field));
        chosen.fold(Words::default(), |all, field| all | Words(field.bits.word_mask()))
    }

    /// The bits that have one value in every instruction of the format, and those values.
    pub(super) fn mark(&self) -> (Words, Words) {
        let marks = self
            .fields
            .iter()
            .filter_map(|field| Some(placed(field.bits, number(field.after("=")?[0]) as u32)));
        (self.bits_of(|field| field.has("=")), marks.fold(Words::default(), |all, mark| all | mark))
    }
}

/// The words in which `field` holds `value`.
pub(super) fn placed(field: Field, value: u32) -> Words {
    let mut words = Words::default();
    assert!(field.put(&mut words.0, value), "{value} does not fit its field");
    words
}

/// Reads runs of bits such as `60:59,14`, lowest part of the value first. A `_` is a bit that is not stored.
fn places(text: &str) -> Field {
    let runs = text.split(',').map(|run| run.trim_start_matches('~'));
    let runs = runs.map(|run| (run != "_").then(|| run.split_once(':').unwrap_or((run, run))));
    let (field, _) = runs.fold((Field::default(), 0), |(field, to), run| {
        let Some([high, low]) = run.map(|(high, low)| [high, low].map(|bit| number(bit) as u8)) else {
            return (field, to + 1);
        };
        (field.and(low..high + 1, to), to + high + 1 - low)
    });
    field
}
