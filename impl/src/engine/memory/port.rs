//! A device's memory, for code that is written against the model's [`GlobalMemory`].

use std::cell::{Cell, RefCell};

use wavecheck_core::value::{Value, low_bits};
use wavecheck_launch::{Cause, Effect, GlobalMemory, Ordering, Refusal, Update, Workgroup};

use super::{Accessor, Memory};
use crate::engine::host::Host;
use crate::engine::races::{Footprint, Watch};

/// One thread's way into a [`Memory`]. It adds to each access who makes it, which seeded memory records, and
/// shows each to the launch's search for races.
pub struct Port<'a> {
    pub(in crate::engine) memory: &'a Memory,
    watch: Option<&'a Watch<'a>>,
    host: Option<&'a Host>,
    wave: Cell<Accessor>,
    /// Of the instruction that is running.
    footprint: RefCell<Footprint>,
    /// The window of a buffer whose loads are known to need no watching.
    unwatched: Cell<usize>,
    has_rung: Cell<bool>,
    /// Where the running instruction's latest store ends, and its lane.
    stored_up_to: Cell<Option<(u64, u8)>>,
}

impl<'a> Port<'a> {
    pub fn new(memory: &'a Memory) -> Port<'a> {
        Port::with(memory, None, None)
    }

    pub(in crate::engine) fn with(
        memory: &'a Memory,
        watch: Option<&'a Watch<'a>>,
        host: Option<&'a Host>,
    ) -> Port<'a> {
        let (wave, footprint, has_rung, stored_up_to) = Default::default();
        Port { memory, watch, host, wave, footprint, unwatched: usize::MAX.into(), has_rung, stored_up_to }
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

    /// Where loads from the buffer at `address` are to be noted, if they are.
    #[inline]
    pub(in crate::engine) fn footprint_of_loads(&self, address: u64) -> Option<&RefCell<Footprint>> {
        let (watch, (window, _)) = (self.watch?, Memory::locate(address));
        if window != self.unwatched.get() && watch.sees_loads(address) {
            return Some(&self.footprint);
        }
        self.unwatched.set(window);
        None
    }

    /// Where stores are to be noted, if they are, and whom to tell before each.
    #[inline]
    pub(in crate::engine) fn footprint_of_stores(&self) -> Option<(&RefCell<Footprint>, &Watch<'a>)> {
        Some((&self.footprint, self.watch?))
    }

    #[inline]
    pub(in crate::engine) fn load_by(
        &self,
        address: u64,
        size: usize,
        by: Option<Accessor>,
    ) -> Result<Value, Refusal> {
        let address = self.memory.unaliased(address);
        let value = match self.memory.load_by(address, size, by) {
            Ok(value) => value,
            Err(refusal) => {
                return self.load_by(
                    address,
                    self.memory.part_of_last_word(address, size).ok_or(refusal)?,
                    by,
                );
            }
        };
        by.inspect(|&by| self.note_loaded(address, value, by));
        if let Some(footprint) = by.and_then(|_| self.footprint_of_loads(address)) {
            footprint.borrow_mut().add(Effect::Load, address, size, false);
        }
        Ok(value)
    }

    #[inline]
    fn note_loaded(&self, address: u64, value: Value, by: Accessor) {
        if value.undefined != 0 {
            let first = address.wrapping_add((value.undefined.trailing_zeros() / 8).into());
            self.memory.undefined_load.get_or_init(|| (first, by));
        }
    }

    #[inline]
    pub(in crate::engine) fn store_by(
        &self,
        address: u64,
        size: usize,
        value: Value,
        by: Accessor,
    ) -> Result<(), Refusal> {
        let address = self.memory.unaliased(address);
        // Padding is copied with the field before it. So where a lane's bytes start undefined, they must not pass for a plain copy.
        let follows = self.stored_up_to.replace(Some((address.wrapping_add(size as u64), by.lane)))
            == Some((address, by.lane));
        let stored = if follows || value.undefined & 1 == 0 {
            value
        } else {
            Value { bits: value.bits & !value.undefined, ..value }
        };
        let Some(watch) = self.watch else { return self.memory.store(address, size, stored, by) };
        watch.before_store(address, size);
        let old = self.memory.load(address, size)?;
        self.memory.store(address, size, stored, by)?;
        let changes = (old.bits ^ value.bits) & low_bits(8 * size as u32) != 0;
        self.footprint.borrow_mut().add(Effect::Store, address, size, changes);
        Ok(())
    }

    pub(in crate::engine) fn update_by(
        &self,
        address: u64,
        size: usize,
        by: Accessor,
        new: Update,
    ) -> Result<Value, Refusal> {
        let address = self.memory.unaliased(address);
        if let Some(part) = self.memory.part_of_last_word(address, size) {
            return self.update_part(address, part, by, new);
        }
        self.has_rung.update(|has| has || self.host.is_some_and(|host| host.is_doorbell(address)));
        let Some(watch) = self.watch else {
            return self
                .memory
                .update(address, size, by, new)
                .inspect(|&old| self.note_loaded(address, old, by));
        };
        watch.before_store(address, size);
        let changes = Cell::new(false);
        let old = self.memory.update(address, size, by, &|old| {
            let new = new(old);
            changes.set((old.bits ^ new.bits) & low_bits(8 * size as u32) != 0);
            new
        })?;
        self.note_loaded(address, old, by);
        self.footprint.borrow_mut().add(Effect::Update, address, size, changes.get());
        Ok(old)
    }

    /// The rest of the word reads as zero, and must stay so.
    #[cold]
    fn update_part(&self, address: u64, size: usize, by: Accessor, new: Update) -> Result<Value, Refusal> {
        let old = self.update_by(address, size, by, new)?;
        let beyond = new(old).field(8 * size as u32, 8 * (4 - size) as u32);
        (beyond.bits & !beyond.undefined == 0).then_some(old).ok_or(Refusal::OutOfBounds)
    }
}

impl GlobalMemory for Port<'_> {
    #[inline]
    fn load(&self, address: u64, size: usize, lane: Option<usize>) -> Result<Value, Refusal> {
        self.load_by(address, size, lane.map(|lane| self.by(lane)))
    }

    #[inline]
    fn store(&self, address: u64, size: usize, value: Value, lane: usize) -> Result<(), Refusal> {
        self.store_by(address, size, value, self.by(lane))
    }

    fn update(&self, address: u64, size: usize, lane: usize, new: Update) -> Result<Value, Refusal> {
        self.update_by(address, size, self.by(lane), new)
    }

    #[inline]
    fn retire(&self, group: &mut Workgroup, instruction: u64, ordering: Ordering) -> Result<(), Cause> {
        self.stored_up_to.set(None);
        match (self.watch, ordering) {
            (None, _) => {}
            (Some(watch), Ordering::Fence(fence)) => watch.fence(group, fence),
            (Some(watch), Ordering::Access(marking)) => {
                watch.check(&mut self.footprint.borrow_mut(), group, instruction, marking)?
            }
        }
        let Some(host) = self.host.filter(|_| self.has_rung.take()) else { return Ok(()) };
        let served = host.serve(self);
        self.footprint.take();
        served
    }

    fn has_clock(&self) -> bool {
        !self.memory.is_seeded()
    }

    fn describe(&self, address: u64) -> String {
        self.memory.describe(address)
    }
}
