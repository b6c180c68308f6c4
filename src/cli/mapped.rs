//! A file of code that may be far larger than what is needed of it at one time.

use std::fs::File;
use std::ops::Deref;
use std::path::Path;

use anyhow::{Context, Result};
use memmap2::Mmap;
use wavecheck_driver::code::Bytes;

use super::files;

pub(super) enum Mapped {
    File(Mmap),
    Bytes(Vec<u8>),
}

impl Mapped {
    pub(super) fn open(path: &Path) -> Result<Mapped> {
        if path == files::STANDARD_STREAM || !path.is_file() {
            return files::read(path).map(Mapped::Bytes);
        }
        files::protect(path);
        // SAFETY: the map is only read. Like any linker, this trusts that nobody rewrites the file meanwhile.
        #[expect(unsafe_code)]
        let map = File::open(path).and_then(|file| unsafe { Mmap::map(&file) });
        map.map(Mapped::File).with_context(|| format!("cannot read {}", path.display()))
    }
}

impl Bytes for Mapped {
    /// Lets go of the pages that have been read. They come back if they are read again.
    fn release(&self) {
        if let Mapped::File(map) = self {
            // SAFETY: no page was written, so each comes back as it was. A refusal only costs memory.
            #[expect(unsafe_code)]
            let _ = unsafe { map.unchecked_advise(memmap2::UncheckedAdvice::DontNeed) };
        }
    }
}

impl Deref for Mapped {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match self {
            Mapped::File(map) => map,
            Mapped::Bytes(bytes) => bytes,
        }
    }
}
