//! The memories that a thread reaches.
//!
//! Hardware answers an access outside a bound surface with zeros, or drops it. No language allows one, so
//! here it is a fault.

use wavecheck_core::memory::Bytes;
use wavecheck_core::value::Value;
use wavecheck_launch::{Cause, Refusal, Returns, Space, Update};

use super::message::Surface;
use super::thread::{Surroundings, Thread};

/// The flat address at which each thread finds its own private memory. No buffer lies near it.
pub(super) const PRIVATE_BASE: u64 = 0x7f00 << 32;
/// How far from that an address still counts as private, though out of bounds.
const PRIVATE_REACH: u64 = 1 << 33;

/// The bytes that one channel accesses.
#[derive(Clone, Copy)]
pub(super) struct Element {
    surface: Surface,
    address: u64,
    size: usize,
    lane: usize,
}

impl Surface {
    /// Those that count. IGC sets another, so that the first byte of SLM has an address that is not null.
    #[inline]
    pub fn address_bits(self) -> u64 {
        if self == Surface::Slm { !(1 << 28) } else { u64::MAX }
    }
}

impl Element {
    pub(super) fn new(surface: Surface, address: u64, size: usize, lane: usize) -> Element {
        Element { surface, address: address & surface.address_bits(), size, lane }
    }
}

enum Found<'a> {
    Global(u64),
    /// With the memory's name and the offset in it.
    Local(&'a mut Bytes, Space, &'static str, u64),
}

fn beyond(bytes: &Bytes, space: Space, name: &str, offset: u64) -> Cause {
    Cause::OutOfBounds { space, place: format!("byte {} of {name} ({} bytes)", offset as i64, bytes.size()) }
}

impl Surroundings<'_> {
    fn refusal(&self, refusal: Refusal, address: u64) -> Cause {
        refusal.cause(Space::Global, self.memory.describe(address))
    }
}

impl Thread {
    fn find<'a>(&'a mut self, element: Element, around: &'a mut Surroundings) -> Result<Found<'a>, Cause> {
        let address = element.address;
        Ok(match element.surface {
            Surface::Slm => Found::Local(&mut around.group.lds, Space::Shared, "SLM", address),
            Surface::Scratch => Found::Local(&mut self.scratch, Space::Scratch, "scratch memory", address),
            Surface::Flat if address.abs_diff(PRIVATE_BASE) < PRIVATE_REACH => {
                let offset = address.wrapping_sub(PRIVATE_BASE);
                Found::Local(&mut self.private, Space::Scratch, "private memory", offset)
            }
            Surface::Flat => Found::Global(address),
            Surface::Bound(index) => {
                let unbound = || Cause::OutOfBounds {
                    space: Space::Global,
                    place: format!("the unbound surface {index}"),
                };
                Found::Global(around.dispatch.surface(index).ok_or_else(unbound)?.wrapping_add(address))
            }
        })
    }

    fn fetch(&mut self, element: Element, around: &mut Surroundings) -> Result<Value, Cause> {
        match self.find(element, around)? {
            Found::Local(bytes, space, name, offset) => {
                bytes.load(offset, element.size).ok_or_else(|| beyond(bytes, space, name, offset))
            }
            Found::Global(address) => {
                let loaded = around.memory.load(address, element.size, Some(element.lane));
                loaded.map_err(|it| around.refusal(it, address))
            }
        }
    }

    fn put(&mut self, element: Element, value: Value, around: &mut Surroundings) -> Result<(), Cause> {
        match self.find(element, around)? {
            Found::Local(bytes, space, name, offset) => {
                bytes.store(offset, element.size, value).ok_or_else(|| beyond(bytes, space, name, offset))
            }
            Found::Global(address) => {
                let stored = around.memory.store(address, element.size, value, element.lane);
                stored.map_err(|it| around.refusal(it, address))
            }
        }
    }

    pub(super) fn load(&mut self, element: Element, around: &mut Surroundings) -> Result<Value, Cause> {
        let value = self.fetch(element, around)?;
        if element.surface == Surface::Slm {
            around.group.races.note_load(element.address, element.size)?;
        }
        Ok(value)
    }

    /// The bytes that are out of bounds are undefined.
    pub(super) fn load_what_is_there(&mut self, element: Element, around: &mut Surroundings) -> Value {
        (0..element.size as u32).fold(Value::default(), |value, at| {
            let byte = Element { address: element.address.wrapping_add(at.into()), size: 1, ..element };
            value.with_field(8 * at, 8, self.fetch(byte, around).unwrap_or(Value::UNDEFINED))
        })
    }

    pub(super) fn store(
        &mut self,
        element: Element,
        value: Value,
        around: &mut Surroundings,
    ) -> Result<(), Cause> {
        around.group.has_stored = true;
        if element.surface == Surface::Slm {
            let old = self.fetch(element, around)?;
            around.group.races.note_store(element.address, element.size, old, value)?;
        }
        self.put(element, value, around)
    }

    /// An atomic operation. Returns the old value.
    pub(super) fn update(
        &mut self,
        element: Element,
        returns: Returns,
        around: &mut Surroundings,
        new: Update,
    ) -> Result<Value, Cause> {
        around.group.races.note_atomic(returns);
        let old = if let Found::Global(address) = self.find(element, around)? {
            let updated = around.memory.update(address, element.size, element.lane, new);
            updated.map_err(|it| around.refusal(it, address))?
        } else {
            let old = self.fetch(element, around)?;
            if element.surface == Surface::Slm {
                around.group.races.note_update(element.address, element.size, old, new(old))?;
            }
            self.put(element, new(old), around).map(|()| old)?
        };
        around.group.has_stored |= new(old) != old;
        Ok(old)
    }
}
