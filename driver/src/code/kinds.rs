//! What a binary file is. Nearly any bytes decode as some instructions, so none are taken for code unasked.

use std::path::Path;

use wavecheck_interop::container::Format;

use crate::report::{Diagnostic, Report, Status};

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
pub(super) fn is_raw(path: &Path, bytes: &[u8], is_said_to_be: bool) -> Result<bool, Report> {
    let impostor = IMPOSTORS.iter().find(|(magic, _)| bytes.starts_with(magic));
    let extension = path.extension().unwrap_or_default();
    let what = match (impostor, Format::of(bytes)) {
        (Some((_, what)), _) => what,
        (_, Some(_)) if is_said_to_be => "an object file or a container, and no bare code: leave out --raw",
        (_, Some(_)) => return Ok(false),
        _ if bytes.is_empty() => {
            return Err(Diagnostic::new(
                Status::Undecided,
                "no-code",
                format!("{} is empty", path.display()),
            )
            .finish());
        }
        _ if bytes.iter().all(|&byte| byte == 0) => "nothing but zeros",
        _ if is_said_to_be => return Ok(true),
        _ if bytes.is_ascii() && is_text(bytes) => "text, but assembly must end in .s, .S, .asm or .amdgcn",
        _ if RAW_EXTENSIONS.iter().any(|raw| extension.eq_ignore_ascii_case(raw)) => return Ok(true),
        _ => {
            "no code object, zebin, bundle, archive or ELF file: if it is bare machine code, say so with --raw"
        }
    };
    Err(Diagnostic::new(Status::BadInput, "malformed", format!("{} is {what}", path.display())).finish())
}

/// For a file that is named as text, and may be something else.
pub fn refuse_binary(path: &Path, bytes: &[u8]) -> Result<(), Report> {
    let what = match IMPOSTORS.iter().find(|(magic, _)| bytes.starts_with(magic)) {
        Some((_, what)) => what,
        None if bytes.starts_with(&[0; 2]) => "no text: it starts with zeros",
        None => return Ok(()),
    };
    Err(Diagnostic::bad_input(format!("{} is {what}", path.display())).finish())
}

/// Machine code is full of the bytes that ASCII has as controls.
pub fn is_text(bytes: &[u8]) -> bool {
    bytes.iter().all(|&byte| byte >= b' ' || byte.is_ascii_whitespace() || byte == 0x1b)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bytes_are_code_only_if_the_name_or_the_user_says_so() {
        const END: &[u8] = &[0, 0, 0xb0, 0xbf];
        for (name, bytes, is_said_to_be, expected) in [
            ("k.bin", END, false, Ok(true)),
            ("k.RAW", END, false, Ok(true)),
            ("k.dat", END, true, Ok(true)),
            ("k.dat", END, false, Err(Status::BadInput)),
            ("k.bin", b"s_endpgm\n", false, Err(Status::BadInput)),
            ("k.bin", b"\x1f\x8b\x08\x00", true, Err(Status::BadInput)),
            ("k.bin", &[0; 8], true, Err(Status::BadInput)),
            ("k.bin", &[], true, Err(Status::Undecided)),
        ] {
            let found = is_raw(name.as_ref(), bytes, is_said_to_be).map_err(|report| report.status);
            assert_eq!(found, expected, "{name} {bytes:?}");
        }
    }
}
