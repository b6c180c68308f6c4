//! Reads a `.rows` file.

use crate::formats::Formats;
use crate::statements;
use crate::stored::number;

pub(crate) struct Rows {
    pub(crate) formats: Formats,
    pub(crate) shapes: Vec<Shape>,
    pub(crate) lines: Vec<Line>,
    /// The names of the values of immediates, each after its set and its value.
    pub(crate) value_names: Vec<(&'static str, u32, &'static str)>,
}

pub(crate) struct Shape {
    pub(crate) format: &'static str,
    pub(crate) text: &'static str,
}

#[derive(Clone, Copy)]
pub(crate) struct Line {
    pub(crate) shape: usize,
    pub(crate) opcode: u32,
    pub(crate) mnemonic: &'static str,
    /// None if it does what its mnemonic says.
    pub(crate) operation: Option<&'static str>,
}

fn first_word(text: &'static str) -> (&'static str, &'static str) {
    text.split_once(' ').map_or((text, ""), |(word, rest)| (word, rest.trim_ascii_start()))
}

impl Rows {
    pub(crate) fn read(stem: &str) -> Rows {
        let mut statements = statements(&format!("{stem}.rows")).map(first_word).peekable();
        let mut rows = match statements.next_if(|(word, _)| matches!(*word, "within" | "formats")) {
            Some(("within", whole)) => Rows::read(whole),
            Some((_, family)) => Rows::empty(family),
            None => Rows::empty(stem.trim_start_matches("gfx")),
        };
        let (mut format, mut lacking) = (None, Vec::new());
        for (word, rest) in statements {
            match word {
                "lacks" => lacking.push(rest),
                "format" => format = Some(rest),
                "shape" => {
                    rows.shapes.push(Shape { format: format.expect("a shape has no format"), text: rest })
                }
                "name" => {
                    let (set, rest) = first_word(rest);
                    let (value, name) = first_word(rest);
                    rows.value_names.push((set, number(value) as u32, name));
                }
                opcode => {
                    let (mnemonic, operation) = first_word(rest);
                    rows.lines.push(Line {
                        shape: rows.shapes.len().checked_sub(1).expect("a row has no shape"),
                        opcode: number(opcode) as u32,
                        mnemonic,
                        operation: Some(operation).filter(|it| !it.is_empty()),
                    });
                }
            }
        }
        lacking.sort_unstable();
        rows.lines.retain(|line| lacking.binary_search(&line.mnemonic).is_err());
        rows
    }

    fn empty(family: &str) -> Rows {
        Rows {
            formats: Formats::read(family),
            shapes: Vec::new(),
            lines: Vec::new(),
            value_names: Vec::new(),
        }
    }
}
