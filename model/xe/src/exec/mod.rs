//! The reference executor: one instruction and one channel at a time, with nothing kept for speed.
//!
//! Reports call a thread a wave, and a channel a lane.

mod access;
mod alu;
mod atomic;
mod branch;
mod compute;
mod dpas;
mod floats;
mod integers;
mod launch;
mod message;
mod pending;
mod registers;
mod send;
#[cfg(test)]
mod tests;
mod thread;
mod tile;
mod wide;

use wavecheck_core::lanes::LaneMask;
use wavecheck_launch::{Cause, Executor, GlobalMemory, Progress, Register, Stop, Workgroup};

pub use self::alu::{Alu, Results};
pub use self::compute::immediate;
pub use self::launch::Dispatch;
pub use self::message::Surface;
pub use self::pending::{ByteSet, Footprint, Timing};
pub use self::registers::Registers;
pub use self::send::ScatteredDwords;
pub use self::thread::{Surroundings, Thread};
use crate::isa::{self, Inst};

/// The size of a compacted instruction, and so the alignment of all.
pub const SLOT_BYTES: usize = 8;

impl Dispatch<'_> {
    /// The instruction at `address` of the kernel's code.
    pub fn fetch(&self, address: u64) -> Result<Inst, Cause> {
        let start = usize::try_from(address).ok().filter(|start| start.is_multiple_of(SLOT_BYTES));
        let bytes = start.and_then(|start| self.code.get(start..)).filter(|it| it.len() >= SLOT_BYTES);
        isa::decode(self.target, bytes.ok_or(Cause::NoInstruction)?)
            .map_err(|error| Cause::Unsupported(format!("bytes that it cannot decode ({error})")))
    }

    /// The same in IGA's syntax, or `?` if there is none.
    pub fn text_at(&self, address: u64) -> String {
        self.fetch(address).map_or("?".to_owned(), |inst| inst.printed(self.target).to_string())
    }
}

pub struct Reference<'a> {
    dispatch: &'a Dispatch<'a>,
    memory: &'a dyn GlobalMemory,
}

impl<'a> Reference<'a> {
    pub fn new(dispatch: &'a Dispatch, memory: &'a dyn GlobalMemory) -> Reference<'a> {
        Reference { dispatch, memory }
    }
}

impl Executor for Reference<'_> {
    type Wave = Thread;

    fn lds_bytes(&self) -> usize {
        self.dispatch.slm_bytes as usize
    }

    fn waves(&mut self, id: [u32; 3]) -> Vec<Thread> {
        self.dispatch.threads(id)
    }

    fn run(&mut self, thread: &mut Thread, group: &mut Workgroup, limit: u64) -> Result<Progress, Stop> {
        let mut around = Surroundings { dispatch: self.dispatch, memory: self.memory, group };
        let mut progress = Progress::Running;
        while progress == Progress::Running && around.group.steps < limit {
            around.group.steps += 1;
            let stepped = thread.step(&self.dispatch.fetch(thread.address())?, &mut around);
            progress = stepped.inspect_err(|_| self.memory.abandon(around.group, thread.address()))?;
            if thread.is_stalled() {
                break;
            }
        }
        Ok(progress)
    }

    fn address(&self, thread: &Thread) -> u64 {
        thread.address()
    }

    fn exec(&self, thread: &Thread) -> LaneMask {
        thread.exec()
    }

    fn registers(&self, thread: &Thread) -> Vec<Register> {
        thread.registers.all()
    }

    fn text_at(&self, address: u64) -> String {
        self.dispatch.text_at(address)
    }
}
