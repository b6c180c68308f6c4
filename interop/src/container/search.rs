//! Looks for packed GPU code among other data.

use memchr::memmem;

use super::{ELF, Format, bundle, compressed, offload_binary};

const MAGIC: [&[u8]; 4] = [bundle::MAGIC, compressed::MAGIC, offload_binary::MAGIC, ELF];

/// None unless a likely header follows the magic: a program that reads bundles has that among its strings too.
fn format_at_start(bytes: &[u8]) -> Option<Format> {
    Format::of(bytes).filter(|format| match format {
        Format::Bundle => bundle::has_header(bytes),
        Format::CompressedBundle => compressed::has_header(bytes),
        Format::OffloadBinary => offload_binary::has_header(bytes),
        other => *other == Format::CodeObject,
    })
}

pub(super) struct Search<'a> {
    bytes: &'a [u8],
    /// Where each magic is next, once that is known, so that no byte is searched twice. The end if it is nowhere.
    next: [Option<usize>; MAGIC.len()],
}

impl Search<'_> {
    pub(super) fn new(bytes: &[u8]) -> Search<'_> {
        Search { bytes, next: Default::default() }
    }

    /// `from` must not be less than in an earlier call.
    pub(super) fn first_from(&mut self, mut from: usize) -> Option<(usize, Format)> {
        while from < self.bytes.len() {
            if let Some(format) = format_at_start(&self.bytes[from..]) {
                return Some((from, format));
            }
            from = self.next_magic(from + 1);
        }
        None
    }

    fn next_magic(&mut self, from: usize) -> usize {
        let bytes = self.bytes;
        let places = self.next.iter_mut().zip(MAGIC).map(|(next, magic)| {
            let find = || memmem::find(&bytes[from..], magic).map_or(bytes.len(), |at| from + at);
            *next.insert(next.filter(|&at| at >= from).unwrap_or_else(find))
        });
        places.fold(bytes.len(), usize::min)
    }
}
