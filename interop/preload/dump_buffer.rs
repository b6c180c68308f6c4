//! Is preloaded into llc, and gathers each dump of a machine function into a few large writes.
//!
//! llc's standard error has no buffer, and a system call for each word takes ten times as long as the compilation.
//! All other output passes at once, so no message is lost when llc crashes, and a script around llc is not affected.

#![no_std]

use core::ffi::c_int;
use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::Relaxed;

const STANDARD_ERROR: c_int = 2;
/// The first and the last words of `MachineFunction::print`, each of which it writes by itself.
const START: &[u8] = b"# Machine code for function ";
const END: &[u8] = b"\n# End machine code for function ";

/// llc has one thread, and only a program that prints [`START`] comes to touch this.
static mut BUFFER: [u8; 1 << 16] = [0; _];
/// It is 0 outside a dump.
static FILLED: AtomicUsize = AtomicUsize::new(0);

#[repr(C)]
struct IoVec(*const u8, usize);

#[link(name = "c")]
unsafe extern "C" {
    fn writev(descriptor: c_int, parts: *const IoVec, count: c_int) -> isize;
    safe fn abort() -> !;
}

#[unsafe(no_mangle)]
unsafe extern "C" fn write(descriptor: c_int, start: *const u8, len: usize) -> isize {
    // SAFETY: the caller passes `len` bytes, as it must for the C library's `write`.
    let pass_on = || unsafe { writev(descriptor, &IoVec(start, len), 1) };
    if descriptor != STANDARD_ERROR || len == 0 {
        return pass_on();
    }
    let (bytes, filled) = (unsafe { core::slice::from_raw_parts(start, len) }, FILLED.load(Relaxed));
    if filled == 0 && bytes != START {
        return pass_on();
    }
    // SAFETY: see `BUFFER`.
    let buffer = unsafe { &mut *&raw mut BUFFER };
    let (mut filled, mut rest) = (filled, bytes);
    while !rest.is_empty() {
        if filled == buffer.len() {
            flush(buffer);
            filled = 0;
        }
        let part;
        (part, rest) = rest.split_at(rest.len().min(buffer.len() - filled));
        buffer[filled..][..part.len()].copy_from_slice(part);
        filled += part.len();
    }
    if bytes == END {
        flush(&buffer[..filled]);
        filled = 0;
    }
    FILLED.store(filled, Relaxed);
    len as isize
}

/// A dump with a hole would be taken for a fault, so llc ends if it cannot write all.
fn flush(mut bytes: &[u8]) {
    while !bytes.is_empty() {
        // SAFETY: it describes a slice.
        let written = unsafe { writev(STANDARD_ERROR, &IoVec(bytes.as_ptr(), bytes.len()), 1) };
        bytes = &bytes[usize::try_from(written).unwrap_or_else(|_| abort())..];
    }
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    abort()
}
