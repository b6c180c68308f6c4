//! The types that generated code computes with: integers, floats, and vectors of them.

use std::fmt;

use wavecheck_ir::{Format, low_bits, signed};

/// Each format, with its name in IR and in the name of an intrinsic.
const FORMATS: [(Format, &str, &str); 4] = [
    (Format::Half, "half", "f16"),
    (Format::BFloat, "bfloat", "bf16"),
    (Format::Single, "float", "f32"),
    (Format::Double, "double", "f64"),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Element {
    Integer(u32),
    Float(Format),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Type {
    pub(super) element: Element,
    /// One for a scalar.
    pub(super) lanes: u32,
}

impl Element {
    pub(super) const BOOL: Element = Element::Integer(1);
    pub(super) const WORD: Element = Element::Integer(32);

    pub(super) fn floats() -> impl Iterator<Item = Element> {
        FORMATS.into_iter().map(|it| Element::Float(it.0))
    }

    pub(super) fn named(name: &str) -> Option<Element> {
        let width = name.strip_prefix('i').and_then(|it| it.parse().ok()).filter(|it| (1..=128).contains(it));
        width.map(Element::Integer).or(FORMATS.iter().find(|it| it.1 == name).map(|it| Element::Float(it.0)))
    }

    pub(super) fn width(self) -> u32 {
        match self {
            Element::Integer(width) => width,
            Element::Float(format) => format.width(),
        }
    }

    pub(super) fn is_float(self) -> bool {
        matches!(self, Element::Float(_))
    }

    pub(super) fn times(self, lanes: u32) -> Type {
        Type { element: self, lanes }
    }

    /// The constant with these bits.
    pub(super) fn literal(self, bits: u128) -> String {
        let bits = bits & low_bits(self.width());
        match self {
            Element::Integer(1) => (bits == 1).to_string(),
            Element::Integer(width) => signed(bits, width).to_string(),
            Element::Float(Format::Half) => format!("0xH{bits:04X}"),
            Element::Float(Format::BFloat) => format!("0xR{bits:04X}"),
            // A `float` is spelled as the `double` that has its value.
            Element::Float(format) => match format.decode(bits as u64) {
                short if short.abs() < 1e6 && (short * 256.0).fract() == 0.0 => format!("{short:?}"),
                nan if nan.is_nan() => "0x7FF8000000000000".to_owned(),
                other => format!("0x{:016X}", other.to_bits()),
            },
        }
    }

    fn spellings(self) -> [String; 2] {
        match FORMATS.iter().find(|it| Element::Float(it.0) == self) {
            Some(&(_, name, suffix)) => [name, suffix].map(String::from),
            None => [(); 2].map(|()| format!("i{}", self.width())),
        }
    }
}

impl Type {
    /// The type that `text` starts with, and what follows it.
    pub(super) fn leading(text: &str) -> Option<(Type, &str)> {
        let text = text.trim_start();
        if let Some(inside) = text.strip_prefix('<') {
            let (inside, rest) = inside.split_once('>')?;
            let (lanes, element) = inside.split_once(" x ")?;
            return Some((Element::named(element)?.times(lanes.parse().ok().filter(|&it| it > 1)?), rest));
        }
        let (name, rest) = text.split_at(text.find([' ', ',', ')']).unwrap_or(text.len()));
        Some((Element::named(name)?.times(1), rest))
    }

    pub(super) fn bits(self) -> u32 {
        self.lanes * self.element.width()
    }

    /// As the name of an intrinsic has it, such as `v2f16`.
    pub(super) fn suffix(self) -> String {
        let [_, element] = self.element.spellings();
        if self.lanes == 1 { element } else { format!("v{}{element}", self.lanes) }
    }

    /// The constant whose lanes have these bits.
    pub(super) fn literal(self, lanes: &[u128]) -> String {
        let typed = |&bits: &u128| format!("{} {}", self.element, self.element.literal(bits));
        match lanes {
            [only] if self.lanes == 1 => self.element.literal(*only),
            [first, ..] if lanes.iter().all(|it| it == first) => format!("splat ({})", typed(first)),
            _ => format!("<{}>", Vec::from_iter(lanes.iter().map(typed)).join(", ")),
        }
    }
}

impl fmt::Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.spellings()[0])
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.lanes {
            1 => self.element.fmt(f),
            lanes => write!(f, "<{lanes} x {}>", self.element),
        }
    }
}
