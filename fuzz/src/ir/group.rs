//! Sorts findings by what is likely to be their cause: the kind of fault, the pass, and the operations that it takes.

use std::collections::BTreeSet;
use std::fmt;

use wavecheck_ir::intrinsic::stems;

use super::instruction::{callee, first_type, opcode, result_type};
use super::setting::GLOBAL_ISEL;
use super::shrink::is_scaffolding;
use super::types::{Element, Type};

/// What starts the comment that names a finding's group.
const COMMENT: &str = "; group: ";
pub(super) const NO_PASS: &str = "unknown-pass";

/// The operations of a function, each with the type of its elements.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Shape(BTreeSet<String>);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Group {
    /// The kind of fault, such as `wrong-value`.
    pub code: String,
    pub pass: String,
    pub is_global_isel: bool,
    pub shape: Shape,
}

impl Shape {
    pub(super) fn of<'a>(lines: impl IntoIterator<Item = &'a str>) -> Shape {
        let operation = |line: &str| {
            let intrinsic = callee(line).and_then(|it| stems(it.strip_prefix("llvm.")?).last());
            let ty = match opcode(line) {
                "icmp" | "fcmp" => line.split_once(" = ").and_then(|it| first_type(it.1)),
                // What goes wrong with these seldom depends on the type.
                "phi" | "select" | "bitcast" | "fneg" | "freeze" => None,
                _ => result_type(line),
            };
            intrinsic.unwrap_or(opcode(line)).to_owned() + &ty.map(kind).unwrap_or_default()
        };
        Shape(lines.into_iter().filter(|it| !is_scaffolding(it)).map(operation).collect())
    }

    /// A shape with no operation, as of a fault in passing arguments, is part of no other.
    pub(super) fn is_part_of(&self, other: &Shape) -> bool {
        self == other || !self.0.is_empty() && self.0.is_subset(&other.0)
    }
}

/// Odd widths are all legalized alike.
fn kind(ty: Type) -> String {
    match ty.element {
        Element::Integer(width) if width != 1 && (width < 8 || !width.is_power_of_two()) => ":iN".to_owned(),
        element => format!(":{element}"),
    }
}

impl Group {
    /// That of a finding's text.
    pub fn read(text: &str) -> Option<Group> {
        let mut words = text
            .lines()
            .find_map(|it| it.strip_prefix(COMMENT))?
            .split_whitespace()
            .map(String::from)
            .peekable();
        let (code, pass) = (words.next()?, words.next()?);
        let is_global_isel = words.next_if_eq(GLOBAL_ISEL).is_some();
        Some(Group { code, pass, is_global_isel, shape: Shape(words.collect()) })
    }

    pub(super) fn comment(&self) -> String {
        format!("{COMMENT}{self}")
    }

    /// The same on every machine and in every version, so that the findings of shards can be put together.
    pub fn file_name(&self) -> String {
        let fnv = |hash: u32, byte: u8| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193);
        let pass = self.pass.replace(|it: char| !it.is_ascii_alphanumeric(), "-");
        format!("{pass}-{:08x}.ll", self.to_string().bytes().fold(0x811c_9dc5, fnv))
    }
}

impl fmt::Display for Group {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} {}", self.code, self.pass)?;
        let words = self
            .is_global_isel
            .then_some(GLOBAL_ISEL)
            .into_iter()
            .chain(self.shape.0.iter().map(String::as_str));
        words.into_iter().try_for_each(|word| write!(f, " {word}"))
    }
}
