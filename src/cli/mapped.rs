//! A file of code that may be far larger than what is needed of it at one time.

use std::fs::File;
use std::ops::Deref;
use std::path::Path;

use anyhow::{Context, Result};
use memmap2::Mmap;

use super::flags::Gpu;
use super::{files, intel};

pub(super) enum Mapped {
    File(Mmap),
    Bytes(Vec<u8>),
}

impl Mapped {
    /// Assembly text is assembled first.
    pub(super) fn code(path: &Path, gpu: Gpu) -> Result<Mapped> {
        if let Some(target) = gpu.intel().filter(|_| files::is_assembly(path)) {
            return intel::assembled(path, target).map(Mapped::Bytes);
        }
        if files::is_assembly(path) || !path.is_file() {
            return files::read_code(path, gpu).map(Mapped::Bytes);
        }
        files::protect(path);
        // SAFETY: the map is only read. Like any linker, this trusts that nobody rewrites the file meanwhile.
        #[expect(unsafe_code)]
        let map = File::open(path).and_then(|file| unsafe { Mmap::map(&file) });
        map.map(Mapped::File).with_context(|| format!("cannot read {}", path.display()))
    }

    /// Lets go of the pages that have been read. They come back if they are read again.
    pub(super) fn release(&self) {
        #[cfg(unix)]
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
