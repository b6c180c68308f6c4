//! What a binary file is. Nearly any bytes decode as some instructions, so none are taken for code unasked.

use std::path::Path;

use anyhow::{Result, bail};
use wavecheck_driver::report::{Draft, Status};
use wavecheck_interop::container::Format;

use crate::cli::files;

const RAW_EXTENSIONS: [&str; 2] = ["bin", "raw"];

/// What gets mistaken for a file of code, by its first bytes.
const IMPOSTORS: [(&[u8], &str); 9] = [
    (b"version https://git-lfs", "a Git LFS pointer: fetch the file with `git lfs pull`"),
    (b"\x1f\x8b\x08", "compressed with gzip: unpack it first"),
    (b"\x28\xb5\x2f\xfd", "compressed with zstd: unpack it first"),
    (b"\xfd7zXZ\0", "compressed with xz: unpack it first"),
    (b"BZh91AY", "compressed with bzip2: unpack it first"),
    (b"PK\x03\x04", "a zip archive: unpack it first"),
    (b"BC\xc0\xde", "LLVM bitcode: compile it first"),
    (b"\x03\x02\x23\x07", "SPIR-V: compile it first"),
    (b"CTNI", "in Intel's older binary format: build it with `ocloc compile --format zebin`"),
];

/// Whether `bytes` are bare code, and not of a [`Format`]. Anything else is refused, with what it seems to be.
pub(super) fn is_raw(path: &Path, bytes: &[u8], is_said_to_be: bool) -> Result<bool> {
    let impostor = IMPOSTORS.iter().find(|(magic, _)| bytes.starts_with(magic));
    let what = match (impostor, Format::of(bytes)) {
        (Some((_, what)), _) => what,
        (_, Some(_)) if is_said_to_be => "an object file or a container, and no bare code: leave out --raw",
        (_, Some(_)) => return Ok(false),
        _ if bytes.is_empty() => {
            bail!(Draft::new(Status::Undecided, "no-code", format!("{} is empty", path.display())).finish())
        }
        _ if bytes.iter().all(|&byte| byte == 0) => "nothing but zeros",
        _ if is_said_to_be => return Ok(true),
        _ if bytes.is_ascii() && files::is_text(bytes) => {
            "text, but assembly must end in .s, .S, .asm or .amdgcn"
        }
        _ if RAW_EXTENSIONS.contains(&files::extension(path).as_str()) => return Ok(true),
        _ => {
            "no code object, zebin, bundle, archive or ELF file: if it is bare machine code, say so with --raw"
        }
    };
    bail!(Draft::new(Status::BadInput, "malformed", format!("{} is {what}", path.display())).finish())
}

/// For a file that is named as text.
pub(in crate::cli) fn read_text(path: &Path) -> Result<String> {
    let bytes = files::read(path)?;
    match IMPOSTORS.iter().find(|(magic, _)| bytes.starts_with(magic)) {
        Some((_, what)) => bail!("{} is {what}", path.display()),
        None if bytes.starts_with(&[0; 2]) => bail!("{} is no text: it starts with zeros", path.display()),
        None => files::text_of(path, bytes),
    }
}
