//! A compressed offload bundle, as "Compression and Decompression" in Clang's `ClangOffloadBundler` has it.

use std::io::{self, Read};

use flate2::bufread::ZlibDecoder;
use md5::{Digest, Md5};
use ruzstd::decoding::StreamingDecoder;

use super::number;

pub(super) const MAGIC: &[u8] = b"CCOB";
const ZLIB: usize = 0;
const ZSTD: usize = 1;
const HASH_BYTES: usize = 8;

struct Header<'a> {
    method: usize,
    /// With the header. Version 1 does not say.
    packed_size: Option<usize>,
    unpacked_size: usize,
    /// The first bytes of the unpacked bundle's MD5.
    hash: &'a [u8],
    size: usize,
}

pub(super) fn has_header(bytes: &[u8]) -> bool {
    matches!((number::<2>(bytes, 4), number::<2>(bytes, 6)), (Some(1..=3), Some(ZLIB | ZSTD)))
}

fn header(bytes: &[u8]) -> Option<Header<'_>> {
    let (packed_size, unpacked_size, hash_at) = match number::<2>(bytes, 4)? {
        1 => (None, number::<4>(bytes, 8)?, 12),
        2 => (Some(number::<4>(bytes, 8)?), number::<4>(bytes, 12)?, 16),
        3 => (Some(number::<8>(bytes, 8)?), number::<8>(bytes, 16)?, 24),
        _ => return None,
    };
    let (method, size) = (number::<2>(bytes, 6)?, hash_at + HASH_BYTES);
    Some(Header { method, packed_size, unpacked_size, hash: bytes.get(hash_at..size)?, size })
}

/// The bundle that `bytes` start with, and how many of them it took.
pub(super) fn unpack(bytes: &[u8]) -> Result<(Vec<u8>, usize), String> {
    let cut_short = || "the compressed bundle is cut short".to_owned();
    let header = header(bytes).ok_or_else(cut_short)?;
    let end = header.packed_size.unwrap_or(bytes.len());
    let mut stream = bytes.get(header.size..end).ok_or_else(cut_short)?;
    let bundle = decompress(&mut stream, &header)
        .map_err(|error| format!("the compressed bundle does not unpack: {error}"))?;
    // LLVM gives zstd's frames no checksum, so only the hash shows a changed byte.
    if bundle.len() != header.unpacked_size || Md5::digest(&bundle)[..HASH_BYTES] != *header.hash {
        return Err(
            "the compressed bundle does not have the size and the hash that its header gives".to_owned()
        );
    }
    Ok((bundle, end - stream.len()))
}

/// Leaves in `stream` what follows the compressed data.
fn decompress(stream: &mut &[u8], header: &Header) -> io::Result<Vec<u8>> {
    let decoder: Box<dyn Read> = match header.method {
        ZLIB => Box::new(ZlibDecoder::new(stream)),
        _ => Box::new(StreamingDecoder::new(stream).map_err(io::Error::other)?),
    };
    // Room is not made beforehand, since the header may be what is damaged.
    let mut bundle = Vec::new();
    decoder.take((header.unpacked_size as u64).saturating_add(1)).read_to_end(&mut bundle)?;
    Ok(bundle)
}
