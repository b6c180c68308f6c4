//! Reads the declarations of bit fields.

use wavecheck_core::bits::Field;

use super::{number, statements};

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
    pub(super) options: Vec<&'static str>,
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
    pub(super) fn read(text: &'static str) -> Formats {
        let mut all = Formats(Vec::new());
        for mut words in statements(text) {
            let (Some(first), Some(second)) = (words.next(), words.next()) else {
                panic!("a line is cut short")
            };
            if let "format" | "part" = first {
                let mut format = Format { name: second, fields: Vec::new(), half: None };
                for parent in words {
                    let (name, distance) = parent.split_once('+').unwrap_or((parent, "0"));
                    let moved = |it: &Declared| Declared {
                        bits: it.bits.moved(number(distance) as u8),
                        ..it.clone()
                    };
                    all.named(name).fields.iter().for_each(|field| format.declare(moved(field)));
                }
                all.0.push(format);
                continue;
            }
            let format = all.0.last_mut().expect("a field comes before its format");
            match first {
                "half" => format.half = Some(if second == "first" { Half::First } else { Half::Second }),
                name => format.declare(Declared { name, bits: places(second), options: words.collect() }),
            }
        }
        all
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
    fn declare(&mut self, field: Declared) {
        self.fields.retain(|old| old.name != field.name);
        self.fields.push(field);
    }

    pub(super) fn find(&self, name: &str) -> Option<&Declared> {
        self.fields.iter().find(|field| field.name == name)
    }

    pub(super) fn field(&self, name: &str) -> &Declared {
        self.find(name).unwrap_or_else(|| panic!("{} has no field {name}", self.name))
    }

    /// The length without a literal.
    pub(super) fn words(&self) -> usize {
        let bits = self.fields.iter().fold(0, |all, field| all | field.bits.word_mask());
        (u128::BITS - bits.leading_zeros()).div_ceil(32) as usize
    }

    /// The bits of the fields that hold operands.
    pub(super) fn operand_bits(&self) -> u128 {
        let operands = self.fields.iter().filter(|field| field.has("operand") || field.has("vgpr"));
        operands.fold(0, |all, field| all | field.bits.word_mask())
    }

    /// The bits that have one value in every instruction of the format, and those values.
    pub(super) fn mark(&self) -> (u128, u128) {
        let marks =
            self.fields.iter().filter_map(|field| Some((field.bits, number(field.after("=")?[0]) as u32)));
        marks.fold((0, 0), |(mask, all), (bits, value)| (mask | bits.word_mask(), all | placed(bits, value)))
    }
}

/// The bits of the words in which `field` holds `value`.
pub(super) fn placed(field: Field, value: u32) -> u128 {
    let mut words = [0; 4];
    assert!(field.put(&mut words, value), "{value} does not fit its field");
    words.iter().rev().fold(0, |all, &word| all << 32 | u128::from(word))
}

/// Reads runs of bits such as `60:59,14`, lowest part of the value first. A `_` is a bit that is not stored.
fn places(text: &str) -> Field {
    let runs = text.split(',').map(|run| (run != "_").then(|| run.split_once(':').unwrap_or((run, run))));
    let (field, _) = runs.fold((Field::default(), 0), |(field, to), run| {
        let Some([high, low]) = run.map(|(high, low)| [high, low].map(|bit| number(bit) as u8)) else {
            return (field, to + 1);
        };
        (field.and(low..high + 1, to), to + high + 1 - low)
    });
    field
}
