//! The values of a kernel's arguments, as the command line gives them.

use std::fmt;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use half::{bf16, f16};
use npyz::{DType, Endianness, NpyHeader, Order, TypeChar};
use serde::Serialize;
use wavecheck::model::float::{round_to_bfloat, round_to_half};

use super::files;

const MAX_BUFFER_BYTES: usize = 1 << 30;

pub(super) enum Argument {
    Value(Vec<u8>),
    Buffer(Array),
    /// So many bytes of shared memory.
    Shared(u32),
}

pub(super) struct Array {
    pub(super) element: Element,
    pub(super) bytes: Vec<u8>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Element {
    kind: Kind,
    bytes: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Signed,
    Unsigned,
    Float,
    Brain,
}

const PREFIXES: [(Kind, &str, &[usize]); 4] = [
    (Kind::Signed, "i", &[1, 2, 4, 8]),
    (Kind::Unsigned, "u", &[1, 2, 4, 8]),
    (Kind::Float, "f", &[2, 4, 8]),
    (Kind::Brain, "bf", &[2]),
];

/// One element of a buffer. A float that JSON has no number for is `null` there.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(untagged)]
pub(super) enum Number {
    Signed(i64),
    Unsigned(u64),
    Single(f32),
    Double(f64),
}

impl fmt::Display for Number {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Number::Signed(number) => write!(out, "{number}"),
            Number::Unsigned(number) => write!(out, "{number}"),
            Number::Single(number) => write!(out, "{number:?}"),
            Number::Double(number) => write!(out, "{number:?}"),
        }
    }
}

impl Element {
    fn all() -> impl Iterator<Item = Element> {
        PREFIXES
            .into_iter()
            .flat_map(|(kind, _, sizes)| sizes.iter().map(move |&bytes| Element { kind, bytes }))
    }

    fn named(name: &str) -> Result<Element> {
        let known = || Element::all().map(Element::name).collect::<Vec<_>>().join(", ");
        Element::all()
            .find(|it| it.name() == name)
            .with_context(|| format!("`{name}` is none of the types {}", known()))
    }

    pub(super) fn name(self) -> String {
        format!("{}{}", PREFIXES[self.kind as usize].1, 8 * self.bytes)
    }

    /// In hexadecimal, any type is given by its bits.
    fn encode(self, text: &str) -> Result<impl Iterator<Item = u8> + use<>> {
        let (text, width) = (text.trim(), 8 * self.bytes as u32);
        let within = |number: i128, start: i128| {
            (start..start + (1 << width)).contains(&number).then_some(number as u64)
        };
        let bits = match (text.strip_prefix("0x"), self.kind, self.bytes) {
            (Some(digits), ..) => i128::from_str_radix(digits, 16).ok().and_then(|bits| within(bits, 0)),
            (_, Kind::Signed, _) => text.parse().ok().and_then(|number| within(number, -(1 << (width - 1)))),
            (_, Kind::Unsigned, _) => text.parse().ok().and_then(|number| within(number, 0)),
            (_, Kind::Brain, _) => text.parse().ok().map(|number| round_to_bfloat(number).to_bits().into()),
            (_, Kind::Float, 2) => text.parse().ok().map(|number| round_to_half(number).to_bits().into()),
            (_, Kind::Float, 4) => text.parse().ok().map(|number: f32| number.to_bits().into()),
            (_, Kind::Float, _) => text.parse().ok().map(f64::to_bits),
        };
        Ok(bits
            .with_context(|| format!("`{text}` does not fit the type {}", self.name()))?
            .to_le_bytes()
            .into_iter()
            .take(self.bytes))
    }

    fn numbers(self, bytes: &[u8]) -> impl Iterator<Item = Number> {
        bytes.chunks_exact(self.bytes).map(move |bytes| {
            let (bits, spare) =
                (bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte)), 64 - 8 * self.bytes);
            match (self.kind, self.bytes) {
                (Kind::Signed, _) => Number::Signed((bits << spare) as i64 >> spare),
                (Kind::Unsigned, _) => Number::Unsigned(bits),
                (Kind::Brain, _) => Number::Single(bf16::from_bits(bits as u16).to_f32()),
                (Kind::Float, 2) => Number::Single(f16::from_bits(bits as u16).to_f32()),
                (Kind::Float, 4) => Number::Single(f32::from_bits(bits as u32)),
                (Kind::Float, _) => Number::Double(f64::from_bits(bits)),
            }
        })
    }
}

impl Argument {
    pub(super) fn parse(text: &str) -> Result<Argument> {
        if let Some(path) = text.strip_prefix('@') {
            return Ok(Argument::Buffer(Array::read(path.as_ref())?));
        }
        if let Some(fields) = text.strip_prefix('{') {
            return structure(fields.strip_suffix('}').context("a struct ends with `}`")?)
                .map(Argument::Value);
        }
        let (head, values) = text.split_once('=').map_or((text, None), |(head, values)| (head, Some(values)));
        let Some((name, length)) = head.trim().strip_suffix(']').and_then(|head| head.split_once('[')) else {
            return Ok(Argument::Value(list(
                Element::named(head.trim())?,
                values.context("a value is given as in `i32=7`")?,
            )?));
        };
        let length: u32 = length.parse().with_context(|| format!("`{length}` is not a length"))?;
        if (name, values) == ("shared", None) {
            return Ok(Argument::Shared(length));
        }
        let element = Element::named(name)?;
        let size = length as usize * element.bytes;
        ensure!(size <= MAX_BUFFER_BYTES, "a buffer has at most {MAX_BUFFER_BYTES} bytes");
        let bytes = match values {
            None => vec![0; size],
            Some("iota") => (0..length).try_fold(Vec::new(), |mut bytes, index| {
                element.encode(&index.to_string()).map(|it| bytes.extend(it)).map(|()| bytes)
            })?,
            Some(one) if !one.contains(',') => list(element, one)?.repeat(length as usize),
            Some(values) => list(element, values)?,
        };
        ensure!(
            bytes.len() == size,
            "{} values are given for {length} elements",
            bytes.len() / element.bytes
        );
        Ok(Argument::Buffer(Array { element, bytes }))
    }
}

fn list(element: Element, values: &str) -> Result<Vec<u8>> {
    Ok(values
        .split(',')
        .map(|value| element.encode(value))
        .collect::<Result<Vec<_>>>()?
        .into_iter()
        .flatten()
        .collect())
}

/// Lays fields out as C does.
fn structure(fields: &str) -> Result<Vec<u8>> {
    let (mut bytes, mut align) = (Vec::new(), 1);
    for field in fields.split(';') {
        let (name, values) = field.split_once('=').context("a struct is given as in `{i32=1;f32=2}`")?;
        let element = Element::named(name.trim())?;
        align = align.max(element.bytes);
        bytes.resize(bytes.len().next_multiple_of(element.bytes), 0);
        bytes.extend(list(element, values)?);
    }
    bytes.resize(bytes.len().next_multiple_of(align), 0);
    Ok(bytes)
}

impl Array {
    pub(super) fn numbers(&self) -> impl Iterator<Item = Number> {
        self.element.numbers(&self.bytes)
    }

    pub(super) fn read(path: &Path) -> Result<Array> {
        let (file, name) = (files::read(path)?, path.display());
        let mut data = &file[..];
        let header =
            NpyHeader::from_reader(&mut data).with_context(|| format!("{name} is not a .npy file"))?;
        let DType::Plain(ty) = header.dtype() else { bail!("{name} does not hold plain numbers") };
        let kind = match ty.type_char() {
            TypeChar::Int => Kind::Signed,
            TypeChar::Uint | TypeChar::Bool => Kind::Unsigned,
            TypeChar::Float => Kind::Float,
            _ => bail!("{name} does not hold integers or floats"),
        };
        let element =
            Element::all().find(|it| it.kind == kind && it.bytes as u64 == ty.size_field()).with_context(
                || format!("{name} holds numbers of {} bytes, for which there is no type", ty.size_field()),
            )?;
        ensure!(ty.endianness() != Endianness::Big, "{name} is big-endian");
        ensure!(header.order() == Order::C || header.shape().len() < 2, "{name} is in Fortran order");
        let size =
            header.shape().iter().try_fold(element.bytes as u64, |size, &length| size.checked_mul(length));
        ensure!(size == Some(data.len() as u64), "{name} does not have as many bytes as its shape says");
        Ok(Array { element, bytes: data.to_vec() })
    }
}
