//! Loads, stores and atomic operations.

use std::ops::Range;

use wavecheck_core::lanes::LaneMask;
use wavecheck_core::memory::Bytes;
use wavecheck_core::value::Value;
use wavecheck_launch::{Cause, Refusal, Returns, Sink, Space, Stop, Update, Workgroup};

use super::Instruction;
use super::wave::require;
use crate::exec::Dispatch;
use crate::exec::common::{Memories, Registers, Span};
use crate::exec::step::{Access, Address, Source, Transfer};
use crate::function::Location;

impl Instruction<'_> {
    pub(super) fn access(&mut self, access: &Access) -> Result<(), Stop> {
        match access.transfer {
            Transfer::Rare(ref rare) => return rare.run(access, self),
            Transfer::Load(_) => {}
            Transfer::Store(_) => self.group.has_stored = true,
            Transfer::Atomic { meaning, old_to, .. } => {
                self.group.races.note_atomic(meaning.returns(old_to.is_some()))
            }
        }
        for lane in self.dispatch.launch.order.lanes(self.wave.exec()) {
            let location = access.locate(self.wave, lane).map_err(|cause| cause.in_lane(Some(lane)))?;
            if location.space == Space::Shared {
                self.lds_lanes = self.lds_lanes | LaneMask::only(lane);
            }
            if location.space == Space::Scratch && matches!(access.address, Address::Sum(_)) {
                self.dispatch.check_flat_scratch(&self.wave.scalars)?;
            }
            self.transfer(&access.transfer, location, lane).map_err(|cause| cause.in_lane(Some(lane)))?;
        }
        Ok(())
    }

    fn sum(&self, terms: &[Source], lane: Option<usize>) -> Result<u64, Stop> {
        let mut terms =
            terms.iter().map(|term| require(self.wave.read(term, lane.unwrap_or(0)), Sink::Address, lane));
        terms.try_fold(0, |sum, term| Ok(term?.wrapping_add(sum)))
    }

    /// What a buffer descriptor does not allow reads as zero, and is not written.
    fn transfer(&mut self, transfer: &Transfer, location: Location, lane: usize) -> Result<(), Cause> {
        let span = |offset, size| location.span(offset, size, lane);
        match transfer {
            Transfer::Load(parts) => {
                for part in parts {
                    let value =
                        span(part.offset, part.size).map_or(Ok(Value::new(0)), |span| self.load(span))?;
                    let value = if part.signed { value.sign_extend(8 * part.size as u32) } else { value };
                    self.wave.write(part.register, lane, value);
                }
            }
            Transfer::Store(parts) => {
                for part in parts {
                    let value = self.wave.read(&part.register.as_source(), lane);
                    span(part.offset, part.size).map_or(Ok(()), |span| self.store(span, value))?;
                }
            }
            Transfer::Atomic { meaning, offset, data, old_to } => {
                let [first, second] = data.map(|source| self.wave.read(&source, lane));
                let mode = self.wave.mode;
                let new = |old: Value| {
                    let [new, _] = meaning.apply([old, first, second, Value::new(0)]);
                    let sources = [old.bits, first.bits, second.bits];
                    Value { bits: mode.correct_atomic(meaning, location.space, sources, new.bits), ..new }
                };
                let mut old = Value::new(0);
                if let Some(span) = span(*offset, meaning.result.width as usize / 8) {
                    old = self.atomic(span, &new)?;
                }
                old_to.iter().for_each(|&to| self.wave.write(to, lane, old));
            }
            Transfer::Rare(_) => unreachable!("it has its own turns"),
        }
        Ok(())
    }

    fn load(&mut self, span @ Span { space, address, size, lane }: Span) -> Result<Value, Cause> {
        let Some(bytes) = self.local(span) else {
            return self.memory.load(address, size, Some(lane)).map_err(|why| self.refused(why, address));
        };
        let value = bytes.load(address, size).ok_or_else(|| self.dispatch.out_of_bounds(space, address))?;
        if space == Space::Shared {
            self.group.arrivals.check(address, size)?;
            self.group.races.note_load(address, size)?;
        }
        Ok(value)
    }

    /// LDS and scratch take undefined bits: storing there is a copy, as in a spill.
    fn store(&mut self, span @ Span { space, address, size, lane }: Span, value: Value) -> Result<(), Cause> {
        if space == Space::Global {
            return self.memory.store(address, size, value, lane).map_err(|why| self.refused(why, address));
        }
        let old = self.update(span, &|_| value)?;
        if space == Space::Shared { self.group.races.note_store(address, size, old, value) } else { Ok(()) }
    }

    fn atomic(&mut self, span: Span, new: Update) -> Result<Value, Cause> {
        let old = Instruction::update(self, span, new)?;
        self.group.has_stored |= new(old) != old;
        if span.space == Space::Shared {
            self.group.races.note_update(span.address, span.size, old, new(old))?;
        }
        Ok(old)
    }

    /// Returns the old value.
    fn update(
        &mut self,
        span @ Span { space, address, size, lane }: Span,
        new: Update,
    ) -> Result<Value, Cause> {
        if space == Space::Shared {
            self.group.arrivals.check(address, size)?;
        }
        let Some(bytes) = self.local(span) else {
            return self.memory.update(address, size, lane, new).map_err(|why| self.refused(why, address));
        };
        let old =
            bytes.load(address, size).and_then(|old| bytes.store(address, size, new(old)).map(|()| old));
        old.ok_or_else(|| self.dispatch.out_of_bounds(space, address))
    }

    /// The memory that the span is in, unless that is global.
    fn local(&mut self, span: Span) -> Option<&mut Bytes> {
        match span.space {
            Space::Global => None,
            Space::Shared => Some(&mut self.group.lds),
            Space::Scratch => Some(&mut self.wave.scratch[span.lane]),
        }
    }

    fn refused(&self, refusal: Refusal, address: u64) -> Cause {
        refusal.cause(Space::Global, self.memory.describe(address))
    }

    /// Compilers widen a scalar load past the end of its data where alignment makes that safe. So only
    /// its first byte must be in bounds, and bytes past the end are undefined.
    pub(super) fn scalar_load(
        &mut self,
        address: &[Source],
        into: Range<usize>,
        narrow: Option<(u32, bool)>,
    ) -> Result<(), Stop> {
        let (width, is_signed) = narrow.unwrap_or((32, false));
        let start = self.sum(address, None)? & !u64::from(width / 8 - 1);
        self.memory.load(start, 1, None).map_err(|why| self.refused(why, start))?;
        for (register, word) in into.zip(0..) {
            let mut value = Value::new(0);
            for byte in 0..width / 8 {
                let loaded = self.memory.load(
                    start.wrapping_add((4 * word + byte).into()),
                    1,
                    self.wave.exec().lowest(),
                );
                value = value.with_field(8 * byte, 8, loaded.unwrap_or(Value::UNDEFINED));
            }
            self.wave.write_scalar(
                Some(register),
                32,
                if is_signed { value.sign_extend(width) } else { value },
            )?;
        }
        Ok(())
    }
}

impl Memories for Instruction<'_> {
    fn dispatch(&self) -> &Dispatch<'_> {
        self.dispatch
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
        Instruction::load(self, span)
    }

    fn store(&mut self, span: Span, value: Value) -> Result<(), Cause> {
        self.group.has_stored = true;
        Instruction::store(self, span, value)
    }

    fn update(&mut self, span: Span, new: Update) -> Result<Value, Cause> {
        self.group.races.note_atomic(Returns::OldValue);
        self.atomic(span, new)
    }
}
