//! NumPy's `.npy` files.
//!
//! NumPy has no bf16 and no 8-bit floats. `ml_dtypes` saves them as opaque bytes (`<V2`, `<V1`), except for E5M2,
//! which it calls `<f1`. Users of torch view them as integers first. So the type may have to be named.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use npyz::{DType, Endianness, NpyHeader, Order, TypeChar};
use wavecheck_core::minifloat::Minifloat;
use wavecheck_driver::array::Array;
use wavecheck_impl::engine::Scalar;

use super::files;

const MAGIC: &[u8] = b"\x93NUMPY";
/// The data starts at a multiple of this.
const ALIGNMENT: usize = 64;

pub(super) type Shape = Vec<u64>;

/// With an `element`, the file's bytes are taken for that type, and the file may also be bare data.
pub(super) fn read(path: &Path, element: Option<Scalar>) -> Result<(Array, Shape)> {
    let (file, name) = (files::read(path)?, path.display());
    let (array, shape) = match element {
        Some(_) if !file.starts_with(MAGIC) => (Array { element: Scalar::Unsigned(1), bytes: file }, None),
        _ => parse(file).map(|(array, shape)| (array, Some(shape))).with_context(|| name.to_string())?,
    };
    let element = element.unwrap_or(array.element);
    let own = array.element;
    ensure!(element == own || !own.is_float(), "{name} holds {own}, and is not converted to {element}");
    ensure!(array.bytes.len().is_multiple_of(element.bytes()), "{name} holds no whole number of {element}");
    let flat = vec![(array.bytes.len() / element.bytes()) as u64];
    Ok((Array { element, ..array }, shape.filter(|_| own.bytes() == element.bytes()).unwrap_or(flat)))
}

/// An array to hold against a buffer of `element`. Integers stand for the bits of a float that NumPy lacks.
pub(super) fn read_like(path: &Path, element: Scalar) -> Result<Array> {
    let (array, _) = read(path, None)?;
    let is_foreign = matches!(element, Scalar::BFloat | Scalar::Mini(_));
    let has_bits = is_foreign && !array.element.is_float() && array.element.bytes() == element.bytes();
    Ok(if has_bits { Array { element, ..array } } else { array })
}

fn parse(mut file: Vec<u8>) -> Result<(Array, Shape)> {
    // Neither NumPy nor npyz reads this type back.
    let e5m2 = file.windows(5).take(ALIGNMENT).position(|it| it == b"'<f1'");
    e5m2.into_iter().for_each(|at| file[at + 2] = b'u');
    let mut data = &file[..];
    let header = NpyHeader::from_reader(&mut data).context("this is not a .npy file")?;
    let DType::Plain(ty) = header.dtype() else { bail!("it does not hold plain numbers") };
    let size = u8::try_from(ty.size_field()).unwrap_or(0);
    let element = match (ty.type_char(), size) {
        _ if e5m2.is_some() => Scalar::Mini(Minifloat::E5M2),
        (TypeChar::RawData, 2) => Scalar::BFloat,
        (TypeChar::Uint | TypeChar::Bool | TypeChar::RawData, _) => Scalar::Unsigned(size),
        (TypeChar::Int, _) => Scalar::Signed(size),
        (TypeChar::Float, _) => Scalar::Float(size),
        _ => bail!("it does not hold integers or floats"),
    };
    ensure!(
        Scalar::all().any(|it| it == element),
        "it holds numbers of {} bytes, for which there is no type",
        ty.size_field()
    );
    ensure!(ty.endianness() != Endianness::Big, "it is big-endian");
    ensure!(header.order() == Order::C || header.shape().len() < 2, "it is in Fortran order");
    let bytes = header.shape().iter().try_fold(u64::from(size), |bytes, &length| bytes.checked_mul(length));
    ensure!(bytes == Some(data.len() as u64), "it does not have as many bytes as its shape says");
    Ok((Array { element, bytes: data.to_vec() }, header.shape().to_vec()))
}

/// Version 1.0 of the format. A type that NumPy lacks is written as opaque bytes, for `.view(..)`.
pub(super) fn encode(array: &Array, shape: &[u64]) -> Vec<u8> {
    let kind = match array.element {
        Scalar::Signed(_) => 'i',
        Scalar::Unsigned(_) => 'u',
        Scalar::Float(_) => 'f',
        Scalar::BFloat | Scalar::Mini(_) => 'V',
    };
    let (size, shape) = (array.element.bytes(), String::from_iter(shape.iter().map(|it| format!("{it},"))));
    let header = format!("{{'descr': '<{kind}{size}', 'fortran_order': False, 'shape': ({shape})}}");
    let before = MAGIC.len() + 4;
    let width = (before + header.len() + 1).next_multiple_of(ALIGNMENT) - before - 1;
    let header = format!("{header:width$}\n");
    [MAGIC, &[1, 0], &(header.len() as u16).to_le_bytes(), header.as_bytes(), &array.bytes].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_written_is_read_back() {
        for element in Scalar::all() {
            let bytes = Vec::from_iter(0..6 * element.bytes() as u8);
            let (array, shape) = parse(encode(&Array { element, bytes: bytes.clone() }, &[2, 3])).unwrap();
            let known = if matches!(element, Scalar::Mini(_)) { Scalar::Unsigned(1) } else { element };
            assert_eq!((array.element, array.bytes, shape), (known, bytes, vec![2, 3]));
        }
    }

    #[test]
    fn a_float_of_one_byte_is_e5m2() {
        let (array, _) = parse(encode(&Array { element: Scalar::Float(1), bytes: vec![0x3c] }, &[])).unwrap();
        assert_eq!(array.element.decode(array.bytes[0].into()), 1.0);
    }
}
