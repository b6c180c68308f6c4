//! Memory that the program maps too. It is in no file system, so nothing is left of it however either side ends.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::sync::atomic::AtomicU32;

use memmap2::MmapRaw;

pub(crate) struct Mapping(MmapRaw);

impl Mapping {
    /// So many zeros, and the file from which another process can map them.
    pub(crate) fn new(bytes: u64) -> io::Result<(Mapping, File)> {
        let file = anonymous_file()?;
        file.set_len(bytes.next_multiple_of(4))?;
        Ok((Mapping(MmapRaw::map_raw(&file)?), file))
    }
}

impl AsRef<[AtomicU32]> for Mapping {
    #[expect(unsafe_code)]
    fn as_ref(&self) -> &[AtomicU32] {
        // SAFETY: the mapping starts on a page and lives as long as `self`, and atomics may change at any time.
        unsafe { std::slice::from_raw_parts(self.0.as_ptr().cast(), self.0.len() / 4) }
    }
}

/// By which another process of the same user can open it.
pub(crate) fn path_of(file: &File) -> String {
    format!("/proc/{}/fd/{}", std::process::id(), file.as_raw_fd())
}

#[cfg(target_os = "linux")]
fn anonymous_file() -> io::Result<File> {
    Ok(rustix::fs::memfd_create("wavecheck", rustix::fs::MemfdFlags::CLOEXEC)?.into())
}

#[cfg(not(target_os = "linux"))]
fn anonymous_file() -> io::Result<File> {
    Err(io::ErrorKind::Unsupported.into())
}
