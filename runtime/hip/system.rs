//! The C library, and what it tells of this process.

use std::ffi::{CStr, OsStr, c_char, c_int, c_void};
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::ptr::{null, null_mut};

pub(crate) const PAGE_BYTES: u64 = 4096;

#[repr(C)]
struct SymbolInfo {
    file: *const c_char,
    rest: [usize; 3],
}

/// The public start of glibc's `link_map`.
#[repr(C)]
struct LoadedObject {
    bias: usize,
    name: *const c_char,
    dynamic: *const [usize; 2],
    next: *const LoadedObject,
}

unsafe extern "C" {
    static stdout: *mut c_void;
    fn backtrace(addresses: *mut u64, count: c_int) -> c_int;
    fn dladdr(address: *const c_void, info: *mut SymbolInfo) -> c_int;
    fn dlopen(name: *const c_char, flags: c_int) -> *mut c_void;
    fn dlsym(library: *mut c_void, name: *const c_char) -> *mut c_void;
    fn fflush(stream: *mut c_void) -> c_int;
    fn fwrite(bytes: *const u8, size: usize, count: usize, stream: *mut c_void) -> usize;
    fn getpagesize() -> c_int;
    fn mmap(address: u64, size: u64, protection: c_int, flags: c_int, file: c_int, offset: i64) -> u64;
    fn msync(address: u64, size: usize, flags: c_int) -> c_int;
    fn munmap(address: u64, size: u64) -> c_int;
    pub(crate) fn pthread_atfork(
        before: extern "C" fn(),
        parent: extern "C" fn(),
        child: extern "C" fn(),
    ) -> c_int;
}

const RTLD_LAZY: c_int = 1;

/// Enough return addresses to get through this library and HIP's inline wrappers to the caller.
pub(crate) fn stack() -> Vec<u64> {
    let mut addresses = [0; 12];
    let count = unsafe { backtrace(addresses.as_mut_ptr(), addresses.len() as c_int) };
    addresses[..count as usize].to_vec()
}

fn own_file() -> Option<&'static CStr> {
    let mut info = SymbolInfo { file: null(), rest: [0; 3] };
    unsafe { (dladdr(own_file as *const c_void, &mut info) != 0).then(|| CStr::from_ptr(info.file)) }
}

pub(crate) fn own_folder() -> Option<PathBuf> {
    Some(PathBuf::from(OsStr::from_bytes(own_file()?.to_bytes())).canonicalize().ok()?.parent()?.into())
}

pub(crate) fn own_symbol(name: &CStr) -> *mut c_void {
    own_file().map_or(null_mut(), |file| unsafe { dlsym(dlopen(file.as_ptr(), RTLD_LAZY), name.as_ptr()) })
}

/// Whether the program or one of its libraries was linked against a library of this name.
pub(crate) fn is_needed(library: &CStr) -> bool {
    const DT_NEEDED: usize = 1;
    const DT_STRTAB: usize = 5;
    unsafe {
        let first = dlopen(null(), RTLD_LAZY).cast::<LoadedObject>().as_ref();
        std::iter::successors(first, |it| it.next.as_ref()).filter(|it| !it.dynamic.is_null()).any(|object| {
            let entries = || (0..).map(|n| *object.dynamic.add(n)).take_while(|entry| entry[0] != 0);
            let Some([_, strings]) = entries().find(|entry| entry[0] == DT_STRTAB) else { return false };
            // The loader relocates this entry only where the table is writable.
            let strings = if strings < object.bias { strings + object.bias } else { strings };
            entries().any(|[tag, name]| tag == DT_NEEDED && CStr::from_ptr((strings + name) as _) == library)
        })
    }
}

/// Whether every page of the range is in this process's address space.
pub(crate) fn is_mapped(address: u64, size: u64) -> bool {
    const MS_ASYNC: c_int = 1;
    let skipped = address % unsafe { getpagesize() } as u64;
    let size = size.checked_add(skipped).filter(|size| size.checked_add(address).is_some());
    size.is_some_and(|size| unsafe { msync(address - skipped, size as usize, MS_ASYNC) == 0 })
}

/// Maps a file, or else nothing that can be touched, at exactly this address. Says whether that was free.
pub(crate) fn map(address: u64, size: u64, file: Option<&File>) -> bool {
    const READ_WRITE: c_int = 3;
    const SHARED: c_int = 1;
    const PRIVATE_ANONYMOUS: c_int = 0x22;
    let (protection, flags, file) =
        file.map_or((0, PRIVATE_ANONYMOUS, -1), |file| (READ_WRITE, SHARED, file.as_raw_fd()));
    // The address is a hint, which Linux follows if nothing is there.
    let mapped = unsafe { mmap(address, size, protection, flags, file, 0) };
    if mapped != address && mapped != u64::MAX {
        unsafe { unmap(mapped, size) };
    }
    mapped == address
}

/// The range must come from [`map`].
pub(crate) unsafe fn unmap(address: u64, size: u64) {
    unsafe { munmap(address, size) };
}

/// Through C's own buffer, so that it comes in order with what the program prints.
pub(crate) fn print(text: &[u8]) {
    unsafe {
        fwrite(text.as_ptr(), 1, text.len(), stdout);
        fflush(stdout);
    }
}

pub(crate) fn complain(text: &str) {
    let _ = writeln!(io::stderr(), "wavecheck: {text}");
}
