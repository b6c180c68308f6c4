//! The memories that a thread reaches.
//!
//! Hardware answers an access outside a bound surface with zeros, or drops it. No language allows one, so
//! here it is a fault.

use wavecheck_core::launch::{Cause, Space};
use wavecheck_core::memory::{Bytes, Refusal};
use wavecheck_core::seeded::Accessor;
use wavecheck_core::value::Value;

use super::message::Surface;
use super::thread::{Surroundings, Thread};

/// The flat address at which each thread finds its own private memory. No buffer lies near it.
pub(super) const PRIVATE_BASE: u64 = 0x7f00 << 32;
/// How far from that an address still counts as private, though out of bounds.
const PRIVATE_REACH: u64 = 1 << 33;

#[derive(Clone, Copy)]
pub(super) struct Place {
    surface: Surface,
    address: u64,
    size: usize,
    lane: u8,
    is_atomic: bool,
}

impl Place {
    pub(super) fn new(surface: Surface, address: u64, size: usize, lane: u8) -> Place {
        // IGC sets this bit so that the first byte of shared memory has an address that is not null.
        const NOT_NULL: u64 = 1 << 28;
        Place {
            surface,
            address: if surface == Surface::Shared { address & !NOT_NULL } else { address },
            size,
            lane,
            is_atomic: false,
        }
    }
}

enum Found<'a> {
    Global(u64),
    /// With the memory's name and the offset in it.
    Local(&'a mut Bytes, Space, &'static str, u64),
}

fn beyond(bytes: &Bytes, space: Space, name: &str, offset: u64) -> Cause {
    Cause::OutOfBounds {
        space,
        place: format!("byte {} of {name} memory ({} bytes)", offset as i64, bytes.size()),
    }
}

impl Surroundings<'_> {
    fn refusal(&self, refusal: Refusal, address: u64) -> Cause {
        refusal.cause(Space::Global, self.memory.describe(address))
    }
}

impl Thread {
    fn find<'a>(&'a mut self, place: Place, around: &'a mut Surroundings) -> Result<Found<'a>, Cause> {
        let address = place.address;
        Ok(match place.surface {
            Surface::Shared => Found::Local(&mut around.shared, Space::Shared, "shared", address),
            Surface::Scratch => Found::Local(&mut self.scratch, Space::Scratch, "scratch", address),
            Surface::Flat if address.abs_diff(PRIVATE_BASE) < PRIVATE_REACH => {
                Found::Local(&mut self.private, Space::Scratch, "private", address.wrapping_sub(PRIVATE_BASE))
            }
            Surface::Flat => Found::Global(address),
            Surface::Bound(index) => {
                let unbound = || Cause::OutOfBounds {
                    space: Space::Global,
                    place: format!("the unbound surface {index}"),
                };
                let (_, start) = around.surfaces.iter().find(|it| it.0 == index).ok_or_else(unbound)?;
                Found::Global(start.wrapping_add(address))
            }
        })
    }

    fn accessor(&self, place: Place, around: &Surroundings) -> Accessor {
        let by = around.races.accessor(self.group, self.flow.next, place.lane.into());
        Accessor { is_atomic: place.is_atomic, ..by }
    }

    fn fetch(&mut self, place: Place, around: &mut Surroundings) -> Result<Value, Cause> {
        let by = self.accessor(place, around);
        match self.find(place, around)? {
            Found::Local(bytes, space, name, offset) => {
                bytes.load(offset, place.size).ok_or_else(|| beyond(bytes, space, name, offset))
            }
            Found::Global(address) => {
                around.memory.load_by(address, place.size, Some(by)).map_err(|it| around.refusal(it, address))
            }
        }
    }

    fn put(&mut self, place: Place, value: Value, around: &mut Surroundings) -> Result<(), Cause> {
        let by = self.accessor(place, around);
        match self.find(place, around)? {
            Found::Local(bytes, space, name, offset) => {
                bytes.store(offset, place.size, value).ok_or_else(|| beyond(bytes, space, name, offset))
            }
            Found::Global(address) => {
                around.memory.store(address, place.size, value, by).map_err(|it| around.refusal(it, address))
            }
        }
    }

    pub(super) fn load(&mut self, place: Place, around: &mut Surroundings) -> Result<Value, Cause> {
        let value = self.fetch(place, around)?;
        if place.surface == Surface::Shared {
            around.races.note_load(place.address, place.size)?;
        }
        Ok(value)
    }

    /// The bytes that are out of bounds are undefined.
    pub(super) fn load_what_is_there(&mut self, place: Place, around: &mut Surroundings) -> Value {
        (0..place.size as u32).fold(Value::default(), |value, at| {
            let byte = Place { address: place.address.wrapping_add(at.into()), size: 1, ..place };
            value.with_field(8 * at, 8, self.fetch(byte, around).unwrap_or(Value::UNDEFINED))
        })
    }

    pub(super) fn store(
        &mut self,
        place: Place,
        value: Value,
        around: &mut Surroundings,
    ) -> Result<(), Cause> {
        if place.surface == Surface::Shared {
            let old = self.fetch(place, around)?;
            around.races.note_store(place.address, place.size, old, value)?;
        }
        self.put(place, value, around)
    }

    /// An atomic operation. Returns the old value, which the thread looks at if it `is_read`.
    pub(super) fn update(
        &mut self,
        place: Place,
        is_read: bool,
        around: &mut Surroundings,
        new: impl FnOnce(Value) -> Value,
    ) -> Result<Value, Cause> {
        let _alone = around.memory.for_atomics();
        around.races.note_atomic(is_read);
        self.monitor.iter().for_each(|monitor| monitor.note_atomic(is_read));
        let place = Place { is_atomic: true, ..place };
        let old = self.fetch(place, around)?;
        self.put(place, new(old), around).map(|()| old)
    }
}
