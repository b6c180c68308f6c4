//! An offload bundle, as "Bundled Binary File Layout" in Clang's `ClangOffloadBundler` has it.

use super::{Image, number};

pub(super) const MAGIC: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";

pub(super) fn has_header(bytes: &[u8]) -> bool {
    number::<8>(bytes, MAGIC.len()).is_some_and(|count| (1..1 << 16).contains(&count))
}

/// The entries of the bundle that `bytes` start with, and its size.
pub(super) fn read(bytes: &[u8]) -> Result<(Vec<Image<'_>>, usize), String> {
    entries(bytes).ok_or_else(|| "the bundle's header is damaged or cut short".to_owned())
}

/// After the magic comes a count, and for each entry its offset, its size and an id with its length.
fn entries(bytes: &[u8]) -> Option<(Vec<Image<'_>>, usize)> {
    let number = |at| number::<8>(bytes, at);
    let (mut images, mut at, mut end) = (Vec::new(), MAGIC.len() + 8, 0);
    for _ in 0..number(MAGIC.len())? {
        let (offset, size, id) =
            (number(at)?, number(at + 8)?, bytes.get(at + 24..)?.get(..number(at + 16)?)?);
        let label = String::from_utf8_lossy(id).into_owned();
        images.push(Image { label, bytes: bytes.get(offset..).and_then(|rest| rest.get(..size)) });
        (at, end) = (at + 24 + id.len(), end.max(offset.saturating_add(size)));
    }
    Some((images, end.max(at).min(bytes.len())))
}
