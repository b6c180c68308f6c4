//! Loads, stores and atomic operations. Lanes take their turns in the launch's order, unless the access
//! can be [coalesced](super::coalesced).

use std::cell::Cell;
use std::ops::Range;

use wavecheck_amd::exec::Dispatch;
use wavecheck_amd::exec::common::{Memories, Registers, Span};
use wavecheck_amd::exec::step::{Access, Address, MemoryPart, Source, Transfer};
use wavecheck_amd::function::Location;
use wavecheck_core::lanes::LaneMask;
use wavecheck_core::value::Value;
use wavecheck_launch::{Cause, GlobalMemory, Refusal, Returns, Sink, Space, Stop, Update, Workgroup};

use super::lanewise::Resolved;
use super::wave::{Context, Wave, require};
use crate::engine::{Accessor, Event};

/// One lane's turn.
struct Turn<'a, 'b> {
    wave: &'a mut Wave,
    context: &'a Context<'b>,
    group: &'a mut Workgroup,
    lane: usize,
    location: Location,
}

impl Wave {
    #[inline(never)]
    pub(super) fn access(
        &mut self,
        access: &Access,
        functions: &[Resolved],
        context: &mut Context,
        group: &mut Workgroup,
    ) -> Result<(), Stop> {
        if let Transfer::Rare(rare) = &access.transfer {
            let location = Location::new(access.space, 0);
            return rare.run(access, &mut Turn { wave: self, context, group, lane: 0, location });
        }
        if let Transfer::Atomic { meaning, old_to, .. } = access.transfer {
            group.races.note_atomic(meaning.returns(old_to.is_some()));
            context.monitor.iter().for_each(|monitor| monitor.note_atomic(old_to.is_some()));
        }
        group.has_stored |= matches!(access.transfer, Transfer::Store(_));
        if context.monitor.is_none() && self.access_in_runs(access, context, group).is_some() {
            return Ok(());
        }
        context.lds_lanes = LaneMask::NONE;
        for lane in context.dispatch.launch.order.lanes(self.exec()) {
            let location = access.locate(self, lane).map_err(|cause| cause.in_lane(Some(lane)))?;
            context.lds_lanes.0 |= u64::from(location.space == Space::Shared) << lane;
            if location.space == Space::Scratch && matches!(access.address, Address::Sum(_)) {
                context.dispatch.check_flat_scratch(&self.scalars)?;
            }
            let mut turn = Turn { wave: self, context, group, lane, location };
            turn.transfer(&access.transfer, functions).map_err(|cause| cause.in_lane(Some(lane)))?;
        }
        Ok(())
    }

    #[inline]
    fn sum(&self, terms: &[Source], lane: Option<usize>) -> Result<u64, Stop> {
        terms.iter().try_fold(0, |sum: u64, term| {
            Ok(sum.wrapping_add(require(self.read(term, lane.unwrap_or(0)), Sink::Address, lane)?))
        })
    }

    /// Only the first byte must be in bounds. Bytes past the end are undefined.
    #[inline(never)]
    pub(super) fn scalar_load(
        &mut self,
        address: &[Source],
        into: Range<usize>,
        narrow: Option<(u32, bool)>,
        context: &Context,
        group: &Workgroup,
    ) -> Result<(), Stop> {
        let (width, is_signed) = narrow.unwrap_or((32, false));
        let (start, size) = (self.sum(address, None)? & !u64::from(width / 8 - 1), width / 8);
        context.memory.load_by(start, 1, None).map_err(|refusal| context.refused(refusal, start))?;
        context.note_load(start);
        let by = self.exec().lowest().map(|lane| Accessor::of(group, self.pc, lane));
        let load = |offset: u32, size: u32| {
            context.memory.load_by(start.wrapping_add(offset.into()), size as usize, by)
        };
        for (register, offset) in into.zip((0..).step_by(4)) {
            let value = load(offset, size).unwrap_or_else(|_| {
                let byte = |n: u32| load(offset + n, 1).unwrap_or(Value::UNDEFINED);
                (0..size).fold(Value::default(), |value, n| value.with_field(8 * n, 8, byte(n)))
            });
            self.write_scalar(Some(register), 32, if is_signed { value.sign_extend(width) } else { value })?;
        }
        Ok(())
    }
}

impl Turn<'_, '_> {
    #[inline]
    fn transfer(&mut self, transfer: &Transfer, functions: &[Resolved]) -> Result<(), Cause> {
        match transfer {
            Transfer::Load(parts) => {
                parts.iter().try_for_each(|&MemoryPart { offset, size, signed, register }| {
                    let value = self.load(offset, size)?;
                    self.wave.write(
                        register,
                        self.lane,
                        if signed { value.sign_extend(8 * size as u32) } else { value },
                    );
                    Ok(())
                })
            }
            Transfer::Store(parts) => parts.iter().try_for_each(|part| {
                self.store(part.offset, part.size, self.wave.read(&part.register.as_source(), self.lane))
            }),
            Transfer::Rare(_) => unreachable!("it has its own turns"),
            Transfer::Atomic { meaning, offset, data: [first, second], old_to } => {
                let [first, second] = [self.wave.read(first, self.lane), self.wave.read(second, self.lane)];
                let (function, monitor, changes) = (&functions[0], self.context.monitor, Cell::new(false));
                let (mode, space) = (self.wave.mode, self.location.space);
                let new = |old: Value| {
                    let [mut new, _] = function.apply(meaning, [old, first, second, Value::default()]);
                    let sources = [old.bits, first.bits, second.bits];
                    new.bits = mode.correct_atomic(meaning, space, sources, new.bits);
                    if let Some(monitor) = monitor {
                        new.bits = function.latitude.monitored(meaning, monitor, sources, new.bits);
                    }
                    changes.set(new != old);
                    new
                };
                let old = self.update(*offset, meaning.result.width as usize / 8, &new)?;
                self.group.has_stored |= changes.get();
                old_to.iter().for_each(|&to| self.wave.write(to, self.lane, old));
                Ok(())
            }
        }
    }

    #[inline]
    fn load(&mut self, offset: i64, size: usize) -> Result<Value, Cause> {
        Ok(match (self.location.at(offset, size), self.location.space) {
            (None, _) => Value::default(),
            (Some(address), Space::Global) => {
                self.context.note_load(address);
                let loaded = self.context.memory.load_by(address, size, Some(self.accessor()));
                loaded.map_err(|refusal| self.context.refused(refusal, address))?
            }
            (Some(address), Space::Shared) => {
                let value = self.group.lds.load(address, size).ok_or_else(|| self.out_of_bounds(address))?;
                self.group.arrivals.check(address, size)?;
                self.group.races.note_load(address, size)?;
                value
            }
            (Some(address), Space::Scratch) => {
                self.wave.scratch[self.lane].load(address, size).ok_or_else(|| self.out_of_bounds(address))?
            }
        })
    }

    #[inline]
    fn store(&mut self, offset: i64, size: usize, value: Value) -> Result<(), Cause> {
        let Some(address) = self.location.at(offset, size) else { return Ok(()) };
        let bytes = match self.location.space {
            Space::Global => {
                let stored = self.context.memory.store_by(address, size, value, self.accessor());
                return stored.map_err(|refusal| self.context.refused(refusal, address));
            }
            Space::Shared => {
                let old = self.group.lds.load(address, size).ok_or_else(|| self.out_of_bounds(address))?;
                self.group.arrivals.check(address, size)?;
                self.group.races.note_store(address, size, old, value)?;
                &mut self.group.lds
            }
            Space::Scratch => &mut self.wave.scratch[self.lane],
        };
        bytes.store(address, size, value).ok_or_else(|| self.out_of_bounds(address))
    }

    fn update(&mut self, offset: i64, size: usize, new: Update) -> Result<Value, Cause> {
        let Some(address) = self.location.at(offset, size) else { return Ok(Value::default()) };
        let bytes = match self.location.space {
            Space::Global => {
                self.context.note_load(address);
                let old = self.context.memory.update_by(address, size, self.accessor(), new);
                return old.map_err(|refusal| self.context.refused(refusal, address));
            }
            Space::Shared => {
                let old = self.group.lds.load(address, size).ok_or_else(|| self.out_of_bounds(address))?;
                self.group.arrivals.check(address, size)?;
                self.group.races.note_update(address, size, old, new(old))?;
                &mut self.group.lds
            }
            Space::Scratch => &mut self.wave.scratch[self.lane],
        };
        let old = bytes.load(address, size).filter(|&old| bytes.store(address, size, new(old)).is_some());
        old.ok_or_else(|| self.out_of_bounds(address))
    }

    fn turn_to(&mut self, span: Span) -> &mut Self {
        (self.lane, self.location) = (span.lane, Location::new(Some(span.space), span.address));
        self
    }

    #[inline]
    fn accessor(&self) -> Accessor {
        Accessor::of(self.group, self.wave.pc, self.lane)
    }

    fn out_of_bounds(&self, address: u64) -> Cause {
        self.context.dispatch.out_of_bounds(self.location.space, address)
    }
}

impl Memories for Turn<'_, '_> {
    fn dispatch(&self) -> &Dispatch<'_> {
        self.context.dispatch
    }

    fn registers(&mut self) -> &mut dyn Registers {
        self.wave
    }

    fn group(&mut self) -> &mut Workgroup {
        self.group
    }

    fn place(&self) -> (u64, u64) {
        (self.wave.pc, self.wave.vector_memory().issued())
    }

    fn load(&mut self, span: Span) -> Result<Value, Cause> {
        Turn::load(self.turn_to(span), 0, span.size)
    }

    fn store(&mut self, span: Span, value: Value) -> Result<(), Cause> {
        self.group.has_stored = true;
        Turn::store(self.turn_to(span), 0, span.size, value)
    }

    fn update(&mut self, span: Span, new: Update) -> Result<Value, Cause> {
        self.group.races.note_atomic(Returns::OldValue);
        self.context.monitor.iter().for_each(|monitor| monitor.note_atomic(true));
        let old = Turn::update(self.turn_to(span), 0, span.size, new)?;
        self.group.has_stored |= new(old) != old;
        Ok(old)
    }
}

impl Context<'_> {
    #[inline]
    fn note_load(&self, address: u64) {
        if self.past_constants.contains(&address) {
            self.monitor.iter().for_each(|monitor| monitor.note(Event::LoadPastConstants));
        }
    }

    #[cold]
    fn refused(&self, refusal: Refusal, address: u64) -> Cause {
        refusal.cause(Space::Global, self.memory.describe(address))
    }
}
