//! A device's memory, for code that is written against the model's [`GlobalMemory`].

use std::cell::Cell;

use wavecheck_core::launch::Workgroup;
use wavecheck_core::memory::{GlobalMemory, Refusal, Update};
use wavecheck_core::value::Value;

use super::{Accessor, Memory};

/// One thread's way into a [`Memory`]. It adds to each access who makes it, which seeded memory records.
pub struct Port<'a> {
    memory: &'a Memory,
    wave: Cell<Accessor>,
}

impl<'a> Port<'a> {
    pub fn new(memory: &'a Memory) -> Port<'a> {
        Port { memory, wave: Cell::default() }
    }

    /// The accesses that follow are by the wave whose turn it is, and by the instruction at this address.
    #[inline]
    pub fn enter(&self, group: &Workgroup, instruction: u64) {
        self.wave.set(Accessor::of(group, instruction, 0));
    }

    #[inline]
    fn by(&self, lane: usize) -> Accessor {
        Accessor { lane: lane as u8, ..self.wave.get() }
    }
}

impl GlobalMemory for Port<'_> {
    #[inline]
    fn load(&self, address: u64, size: usize, lane: Option<usize>) -> Result<Value, Refusal> {
        self.memory.load_by(address, size, lane.map(|lane| self.by(lane)))
    }

    #[inline]
    fn store(&self, address: u64, size: usize, value: Value, lane: usize) -> Result<(), Refusal> {
        self.memory.store(address, size, value, self.by(lane))
    }

    fn update(&self, address: u64, size: usize, lane: usize, new: Update) -> Result<Value, Refusal> {
        self.memory.update(address, size, self.by(lane), new)
    }

    fn describe(&self, address: u64) -> String {
        self.memory.describe(address)
    }
}
