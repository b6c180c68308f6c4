//! The program's allocator. When memory runs out it says so and ends with a status, where Rust would abort.
#![expect(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout};
use std::io::{self, Write};

use mimalloc::MiMalloc;
use wavecheck_driver::report::Status;

/// Fuzzing and allocation make many small, short-lived tables, for which the system's allocator is slow.
struct Allocator;

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

// SAFETY: each call goes to mimalloc as it came, and gives what that gives or does not return.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        granted(unsafe { MiMalloc.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        granted(unsafe { MiMalloc.alloc_zeroed(layout) })
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        granted(unsafe { MiMalloc.realloc(block, layout, size) })
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        unsafe { MiMalloc.dealloc(block, layout) }
    }
}

#[inline]
fn granted(block: *mut u8) -> *mut u8 {
    if block.is_null() { give_up() } else { block }
}

#[cold]
fn give_up() -> ! {
    // Standard error has no buffer, so this allocates nothing.
    let _ =
        io::stderr().write_all(b"warning[memory]: undecided: this needs more memory than the system gives\n");
    let status = if super::signals::tell_findings() { Status::Fault } else { Status::Undecided };
    std::process::exit(status.exit_code().into())
}
