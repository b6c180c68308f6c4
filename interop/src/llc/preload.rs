//! Has llc load `preload/dump_buffer.rs`. That only saves time, so an llc that does not load it gives the same dumps.

use crate::tool::Tool;

#[cfg(all(target_os = "linux", target_env = "gnu"))]
pub(super) fn buffering_dumps(llc: Tool) -> Tool {
    use std::fs::File;
    use std::io::Write;
    use std::os::fd::AsRawFd;
    use std::sync::LazyLock;

    use rustix::fs::{MemfdFlags, memfd_create};

    /// A file in memory, which nobody has to remove.
    static LIBRARY: LazyLock<Option<File>> = LazyLock::new(|| {
        let mut file = File::from(memfd_create("wavecheck-dump-buffer", MemfdFlags::CLOEXEC).ok()?);
        file.write_all(include_bytes!(concat!(env!("OUT_DIR"), "/dump_buffer.so"))).ok()?;
        Some(file)
    });
    let Some(library) = &*LIBRARY else { return llc };
    let earlier = std::env::var("LD_PRELOAD").unwrap_or_default();
    llc.env("LD_PRELOAD", &format!("{earlier} /proc/{}/fd/{}", std::process::id(), library.as_raw_fd()))
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
pub(super) fn buffering_dumps(llc: Tool) -> Tool {
    llc
}
