//! What Clang's new offload driver embeds, as `llvm/Object/OffloadBinary.h` has it.

use std::ffi::CStr;

use super::{Image, number};

pub(super) const MAGIC: &[u8] = b"\x10\xff\x10\xad";

pub(super) fn has_header(bytes: &[u8]) -> bool {
    number::<4>(bytes, MAGIC.len()) == Some(1)
}

/// The one image of the offload binary that `bytes` start with, and its size.
pub(super) fn read(bytes: &[u8]) -> Result<(Vec<Image<'_>>, usize), String> {
    image(bytes).ok_or_else(|| "the offload binary is damaged or cut short".to_owned())
}

fn image(bytes: &[u8]) -> Option<(Vec<Image<'_>>, usize)> {
    let bytes = bytes.get(..number::<8>(bytes, 8)?)?;
    let entry = bytes.get(number::<8>(bytes, 16)?..)?;
    let [table, strings, offset, size] = [8, 16, 24, 32].map(|at| number::<8>(entry, at));
    let table = bytes.get(table?..)?.get(..strings?.checked_mul(16)?)?;
    let string = |pair: &[u8], at| CStr::from_bytes_until_nul(bytes.get(number::<8>(pair, at)?..)?).ok();
    let value = |key: &CStr| {
        let pair = table.chunks(16).find(|pair| string(pair, 0) == Some(key));
        pair.and_then(|pair| string(pair, 8)).unwrap_or_default().to_string_lossy()
    };
    let label = format!("{}--{}", value(c"triple"), value(c"arch"));
    Some((vec![Image { label, bytes: bytes.get(offset?..)?.get(..size?) }], bytes.len()))
}
