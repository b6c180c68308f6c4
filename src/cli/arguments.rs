//! The sizes of a launch and the values of a kernel's arguments, as the command line gives them.

use anyhow::{Context, Result, bail, ensure};
use wavecheck_driver::array::Array;
use wavecheck_impl::engine::{Parameter, Scalar, Signature};

use super::npy::{self, Shape};

const MAX_BUFFER_BYTES: usize = 1 << 30;

#[derive(Clone, Copy)]
pub(super) struct Sizes {
    pub(super) each: [u32; 3],
    pub(super) dimensions: u16,
}

pub(super) fn sizes(text: &str) -> Result<Sizes> {
    let given = text.split(',').map(|size| size.trim().parse()).collect::<Result<Vec<u32>, _>>()?;
    ensure!(given.len() <= 3, "there are at most three dimensions");
    Ok(Sizes {
        each: std::array::from_fn(|n| given.get(n).copied().unwrap_or(1)),
        dimensions: given.len() as u16,
    })
}

pub(super) enum Argument {
    /// A number or a vector.
    Value(Array),
    Struct(Vec<u8>),
    Buffer(Array, Shape),
    /// So many bytes of LDS.
    Shared(u32),
}

fn element_named(name: &str) -> Result<Scalar> {
    let known = || Vec::from_iter(Scalar::all().map(|it| it.to_string())).join(", ");
    Scalar::all()
        .find(|it| it.to_string() == name)
        .with_context(|| format!("`{name}` is none of the types {}", known()))
}

/// In hexadecimal, any type is given by its bits.
fn encode(element: Scalar, text: &str) -> Result<impl Iterator<Item = u8> + use<>> {
    let (text, width) = (text.trim(), element.width());
    let within =
        |number: i128, start: i128| (start..start + (1 << width)).contains(&number).then_some(number as u64);
    let bits = match (text.strip_prefix("0x"), element) {
        (Some(digits), _) => i128::from_str_radix(digits, 16).ok().and_then(|bits| within(bits, 0)),
        (_, Scalar::Signed(_)) => text.parse().ok().and_then(|number| within(number, -(1 << (width - 1)))),
        (_, Scalar::Unsigned(_)) => text.parse().ok().and_then(|number| within(number, 0)),
        // Going by way of an `f64` would round twice.
        (_, Scalar::Float(4)) => text.parse().ok().map(|number: f32| number.to_bits().into()),
        _ => text.parse().ok().map(|number| element.encode(number)),
    };
    let bits = bits.with_context(|| format!("`{text}` does not fit the type {element}"))?;
    Ok(bits.to_le_bytes().into_iter().take(element.bytes()))
}

/// Whether numbers of the type `given` may stand where the source has `declared`. Signs do not matter,
/// bytes stand for anything, and OpenCL keeps a `bf16` in a `ushort` and an 8-bit float in a `uchar`.
fn suits(given: Scalar, declared: Scalar) -> bool {
    let is_alike = given.bytes() == declared.bytes() && !declared.is_float();
    given == declared || given == Scalar::Unsigned(1) || is_alike && !matches!(given, Scalar::Float(_))
}

impl Argument {
    /// Reads argument `index` of a kernel, and holds it against what the file says of that.
    pub(super) fn read(text: &str, index: usize, kernel: &Signature) -> Result<Argument> {
        let argument = Argument::unchecked(text)?;
        match kernel.parameters.get(index).and_then(|it| argument.contradicts(*it, kernel.pointees[index])) {
            Some(declared) => {
                bail!("argument {index} of `{}` is {declared}, and cannot be `{text}`", kernel.name)
            }
            None => Ok(argument),
        }
    }

    /// Reads one that goes with no parameter.
    pub(super) fn unchecked(text: &str) -> Result<Argument> {
        Argument::parse(text).with_context(|| format!("in the argument `{text}`"))
    }

    /// What the parameter is, if this is something else.
    fn contradicts(&self, parameter: Parameter, pointee: &str) -> Option<String> {
        let declared = |name: &str| Scalar::of_opencl(name).map(|(element, _)| element);
        let is_right = match (self, parameter) {
            (Argument::Shared(_), Parameter::Shared) => true,
            (Argument::Buffer(array, _), Parameter::Buffer) => {
                declared(pointee).is_none_or(|it| it.bytes() == 1 || suits(array.element, it))
            }
            (Argument::Value(null), Parameter::Buffer) => !null.element.is_float() && null.bytes == [0; 8],
            (Argument::Value(array), Parameter::Value { type_name, .. }) => {
                declared(type_name).is_none_or(|it| suits(array.element, it))
            }
            (Argument::Struct(_), Parameter::Value { type_name, .. }) => declared(type_name).is_none(),
            _ => false,
        };
        (!is_right).then(|| match parameter {
            Parameter::Shared => "a pointer into LDS".to_owned(),
            Parameter::Buffer if pointee.is_empty() => "a buffer".to_owned(),
            Parameter::Buffer => format!("a buffer of `{pointee}`"),
            Parameter::Value { bytes, type_name: "" } => format!("a value of {bytes} bytes"),
            Parameter::Value { type_name, .. } => format!("a value of the type `{type_name}`"),
        })
    }

    fn parse(text: &str) -> Result<Argument> {
        if let Some((name, path)) = text.split_once('@') {
            let element = (!name.is_empty()).then(|| element_named(name)).transpose()?;
            let (array, shape) = npy::read(path.as_ref(), element)?;
            return Ok(Argument::Buffer(array, shape));
        }
        if let Some(fields) = text.strip_prefix('{') {
            return structure(fields.strip_suffix('}').context("a struct ends with `}`")?)
                .map(Argument::Struct);
        }
        let (head, values) = text.split_once('=').map_or((text, None), |(head, values)| (head, Some(values)));
        let Some((name, length)) = head.trim().strip_suffix(']').and_then(|head| head.split_once('[')) else {
            let element = element_named(head.trim())?;
            let bytes = list(element, values.context("a value is given as in `i32=7`")?)?;
            return Ok(Argument::Value(Array { element, bytes }));
        };
        let length: u32 = length.parse().with_context(|| format!("`{length}` is not a length"))?;
        if (name, values) == ("shared", None) {
            return Ok(Argument::Shared(length));
        }
        let element = element_named(name)?;
        let size = length as usize * element.bytes();
        ensure!(size <= MAX_BUFFER_BYTES, "a buffer has at most {MAX_BUFFER_BYTES} bytes");
        let bytes = match values {
            None => vec![0; size],
            Some("iota") => (0..length).try_fold(Vec::new(), |mut bytes, index| {
                encode(element, &index.to_string()).map(|it| bytes.extend(it)).map(|()| bytes)
            })?,
            Some(one) if !one.contains(',') => list(element, one)?.repeat(length as usize),
            Some(values) => list(element, values)?,
        };
        ensure!(
            bytes.len() == size,
            "{} values are given for {length} elements",
            bytes.len() / element.bytes()
        );
        Ok(Argument::Buffer(Array { element, bytes }, vec![length.into()]))
    }
}

fn list(element: Scalar, values: &str) -> Result<Vec<u8>> {
    Ok(values
        .split(',')
        .map(|value| encode(element, value))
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
        let element = element_named(name.trim())?;
        align = align.max(element.bytes());
        bytes.resize(bytes.len().next_multiple_of(element.bytes()), 0);
        bytes.extend(list(element, values)?);
    }
    bytes.resize(bytes.len().next_multiple_of(align), 0);
    Ok(bytes)
}
