//! What AMD's runtime does for a kernel that prints.
//!
//! OpenCL's `printf` leaves records in a buffer, which are formatted after the launch. HIP's `printf` and Triton's
//! `device_print` make hostcalls, and wait for each answer. The device's side of both is in ROCm's device libraries.

mod buffered;
mod format;
mod hostcall;

use std::sync::{Mutex, PoisonError};

use wavecheck_amd::exec::Services;
use wavecheck_amd::object::{ArgumentKind, CodeObject, Kernel};
use wavecheck_launch::{Cause, GlobalMemory, Launch};

use self::hostcall::Messages;
use super::Memory;
use super::memory::locked;

/// For one launch.
pub(super) struct Host {
    pub(super) services: Services,
    messages: Mutex<Messages>,
}

impl Host {
    /// Adds the buffers that the kernel takes. Runs on seeded memory are compared by what they store, and get none.
    pub(super) fn new(object: &CodeObject, kernel: &Kernel, launch: &Launch, memory: &mut Memory) -> Host {
        let takes = |name: &str| {
            let is_named = |kind: &ArgumentKind| matches!(kind, ArgumentKind::Hidden(it) if it == name);
            !memory.is_seeded() && kernel.arguments.iter().any(|it| is_named(&it.kind))
        };
        let (prints, calls) =
            (takes("printf_buffer") && !object.printf_formats.is_empty(), takes("hostcall_buffer"));
        let services = Services {
            printf: if prints { buffered::allocate(memory) } else { 0 },
            hostcall: if calls { hostcall::allocate(memory, launch) } else { 0 },
        };
        Host { services, messages: Mutex::default() }
    }

    pub(super) fn buffers(&self) -> Vec<u64> {
        [self.services.printf, self.services.hostcall].into_iter().filter(|&address| address != 0).collect()
    }

    /// Forgets an attempt at the launch whose stores have been undone.
    pub(super) fn restart(&self) {
        *locked(&self.messages) = Messages::default();
    }

    /// A wave adds to the word at this address when it has made a call.
    pub(super) fn is_doorbell(&self, address: u64) -> bool {
        self.services.hostcall != 0 && address == self.services.hostcall + hostcall::DOORBELL
    }

    /// Answers the calls that have been made.
    pub(super) fn serve(&self, memory: &dyn GlobalMemory) -> Result<(), Cause> {
        locked(&self.messages).serve(self.services.hostcall, memory)
    }

    /// Leaves what was printed with `memory`, and frees the buffers.
    pub(super) fn finish(self, formats: &[String], memory: &mut Memory) -> Result<(), Cause> {
        let records = memory.contents(self.services.printf).unwrap_or_default();
        self.buffers().into_iter().for_each(|address| _ = memory.free(address));
        memory.printed += &self.messages.into_inner().unwrap_or_else(PoisonError::into_inner).printed;
        buffered::print(formats, &records, &mut memory.printed)
    }
}
