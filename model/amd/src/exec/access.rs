//! Loads, stores and atomic operations. Lanes take their turns in the launch's order.

use std::sync::atomic::Ordering::Relaxed;

use wavecheck_core::lanes::LaneMask;
use wavecheck_core::launch::{Cause, Event, Sink, Space, Stop};
use wavecheck_core::memory::{Memory, Refusal};
use wavecheck_core::registers::BLOCK_LANES;
use wavecheck_core::seeded::Accessor;
use wavecheck_core::value::Value;

use super::lanewise::Column;
use super::step::{Access, Address, MemoryPart, SCRATCH_APERTURE, SHARED_APERTURE, Source, Transfer};
use super::wave::{Surroundings, Wave, require};

/// Where one lane's access starts.
#[derive(Clone, Copy)]
struct Location {
    space: Space,
    lane: usize,
    address: u64,
    /// How many bytes from here a buffer descriptor allows. Beyond them loads give zero, and stores
    /// are dropped.
    allowed: u64,
    is_atomic: bool,
}

impl Location {
    /// The address `offset` bytes on, unless a descriptor forbids `size` bytes there.
    #[inline]
    fn at(self, offset: i64, size: usize) -> Option<u64> {
        let address = self.address.wrapping_add_signed(offset);
        let address = if self.space == Space::Global { address } else { u64::from(address as u32) };
        (offset.unsigned_abs() + size as u64 <= self.allowed).then_some(address)
    }

    #[inline]
    fn in_shared(self, piece: &MemoryPart) -> Option<u64> {
        (self.space == Space::Shared).then(|| self.at(piece.offset, piece.size)).flatten()
    }
}

impl Wave {
    pub(super) fn access(&mut self, access: &Access, around: &mut Surroundings<'_>) -> Result<(), Stop> {
        let (mut shared_lanes, memory) = (LaneMask::NONE, around.memory);
        let _exclusive = if let Transfer::Atomic { old_to, .. } = access.transfer {
            around.races.note_atomic(old_to.is_some());
            self.monitor.iter().for_each(|monitor| monitor.note_atomic(old_to.is_some()));
            (access.space != Some(Space::Shared)).then(|| memory.for_atomics())
        } else {
            None
        };
        let is_done = self.monitor.is_none() && self.access_whole_words(access, memory).is_some();
        for lane in self.order.lanes(if is_done { LaneMask::NONE } else { self.exec() }) {
            let location = self.locate(access, lane)?;
            if location.space == Space::Shared {
                shared_lanes = shared_lanes | LaneMask::only(lane);
            }
            self.transfer(&access.transfer, location, around)?;
        }
        around.lds_lanes = shared_lanes;
        Ok(())
    }

    /// The usual access, a block of lanes at a time: defined, aligned words that all lie in one buffer.
    /// For any other it does nothing.
    fn access_whole_words(&mut self, access: &Access, memory: &Memory) -> Option<()> {
        let (
            Address::Sum(terms),
            None | Some(Space::Global),
            Transfer::Load(pieces) | Transfer::Store(pieces),
        ) = (&access.address, access.space, &access.transfer)
        else {
            return None;
        };
        let (exec, stores, mut column) =
            (self.exec(), matches!(access.transfer, Transfer::Store(_)), Column::default());
        let (mut addresses, mut doubtful) =
            ([[pieces.first()?.offset as u64; BLOCK_LANES]; 2], LaneMask::NONE);
        let blocks = || (0..2).filter(|&block| exec.in_block(block) != 0);
        for (term, block) in terms.iter().flat_map(|term| blocks().map(move |block| (term, block))) {
            doubtful = doubtful | self.gather(term, block, &mut column);
            let sums = addresses[block].iter_mut().enumerate();
            sums.for_each(|(lane, sum)| *sum = sum.wrapping_add(column.get(lane, term.width)));
        }
        let (words, start) = memory.words_around(addresses.as_flattened()[exec.lowest()?], stores)?;
        // The rotation sends an address that is not a multiple of 4 far out of range.
        let places =
            addresses.map(|block| block.map(|address| address.wrapping_sub(start).rotate_right(2) as usize));
        let (places, room) = (places.as_flattened(), words.len().checked_sub(pieces.len())?);
        let stored =
            pieces.iter().filter(|_| stores).map(|piece| self.vectors[piece.register.register].doubtful());
        let is_defined = (stored.fold(doubtful, |all, lanes| all | lanes) & exec).is_empty();
        (is_defined && pieces[0].size == 4 && exec.iter().all(|lane| places[lane] <= room)).then_some(())?;

        for (piece, words) in pieces.iter().zip((0..).map(|at| &words[at..])) {
            let register = &mut self.vectors[piece.register.register];
            if stores {
                exec.iter().for_each(|lane| {
                    words[places[lane]].store(register.block(lane / BLOCK_LANES)[lane % BLOCK_LANES], Relaxed)
                });
                continue;
            }
            for block in blocks() {
                let load = |lane: usize| {
                    words.get(places[block * BLOCK_LANES + lane]).map_or(0, |word| word.load(Relaxed))
                };
                register.set_block(block, exec, &std::array::from_fn(load));
            }
        }
        Some(())
    }

    #[inline]
    fn transfer(
        &mut self,
        transfer: &Transfer,
        at: Location,
        around: &mut Surroundings<'_>,
    ) -> Result<(), Stop> {
        match transfer {
            Transfer::Load(pieces) => {
                for piece in pieces {
                    let value = self.load(at, piece.offset, piece.size, around)?;
                    if let Some(address) = at.in_shared(piece) {
                        around
                            .races
                            .note_load(address, piece.size)
                            .map_err(|race| race.in_lane(Some(at.lane)))?;
                    }
                    let value = if piece.signed { value.sign_extend(8 * piece.size as u32) } else { value };
                    self.write(piece.register, at.lane, value);
                }
            }
            Transfer::Store(pieces) => {
                for piece in pieces {
                    let value = self.read(&piece.register.as_source(), at.lane);
                    if let Some(address) = at.in_shared(piece) {
                        let old = self.load(at, piece.offset, piece.size, around)?;
                        around
                            .races
                            .note_store(address, piece.size, old, value)
                            .map_err(|race| race.in_lane(Some(at.lane)))?;
                    }
                    self.store(at, piece.offset, piece.size, value, around)?;
                }
            }
            Transfer::Atomic { meaning, offset, data, old_to } => {
                let size = meaning.result.width as usize / 8;
                let at = Location { is_atomic: true, ..at };
                let old = self.load(at, *offset, size, around)?;
                let [first, second] = data.map(|source| self.read(&source, at.lane));
                let [mut new, _] = meaning.apply([old, first, second, Value::default()]);
                if let Some(monitor) = self.monitor.as_ref().filter(|_| meaning.result.float) {
                    new.bits =
                        meaning.monitored(false, monitor, [old, first, second].map(|it| it.bits), new.bits);
                }
                self.store(at, *offset, size, new, around)?;
                old_to.iter().for_each(|&to| self.write(to, at.lane, old));
            }
        }
        Ok(())
    }

    #[inline]
    fn sum(&self, terms: &[Source], lane: Option<usize>) -> Result<u64, Stop> {
        terms.iter().try_fold(0, |sum: u64, term| {
            Ok(sum.wrapping_add(require(self.read(term, lane.unwrap_or(0)), Sink::Address, lane)?))
        })
    }

    #[inline]
    fn locate(&self, access: &Access, lane: usize) -> Result<Location, Stop> {
        let (address, allowed) = match access.address {
            Address::Sum(ref terms) => (self.sum(terms, Some(lane))?, u64::MAX),
            Address::Buffer { descriptor, chooses_check, index, offset, scalar_offset } => {
                let [index, offset, scalar_offset] = [index, offset, scalar_offset]
                    .map(|it| (it.width > 0).then(|| self.sum(&[it], Some(lane))).transpose());
                return self.locate_in_buffer(
                    descriptor,
                    chooses_check,
                    index?,
                    [offset?, scalar_offset?].map(Option::unwrap_or_default),
                    lane,
                );
            }
        };
        let space = access.space.unwrap_or(match address & !u64::from(u32::MAX) {
            SHARED_APERTURE => Space::Shared,
            SCRATCH_APERTURE => Space::Scratch,
            _ => Space::Global,
        });
        Ok(Location { space, lane, address, allowed, is_atomic: false })
    }

    fn locate_in_buffer(
        &self,
        descriptor: usize,
        chooses_check: bool,
        index: Option<u64>,
        [own_offset, scalar_offset]: [u64; 2],
        lane: usize,
    ) -> Result<Location, Stop> {
        let field = |half: usize, start, width| {
            require(self.scalars.get(descriptor + 2 * half, 64).field(start, width), Sink::Address, None)
        };
        let (base, stride, is_swizzled) = (field(0, 0, 48)?, field(0, 48, 14)?, field(0, 63, 1)? != 0);
        let (records, adds_lane, offset) =
            (field(1, 0, 32)?, field(1, 55, 1)? != 0, own_offset + scalar_offset);
        match (is_swizzled, adds_lane, index) {
            (false, false, _) => {}
            // This is how scratch is reached. The base and the scalar offset count the bytes of all lanes.
            (true, true, None) => {
                let address =
                    own_offset + u64::from((base + scalar_offset) as u32) / self.size.lanes() as u64;
                return Ok(Location {
                    space: Space::Scratch,
                    lane,
                    address,
                    allowed: u64::MAX,
                    is_atomic: false,
                });
            }
            _ => return Err(Cause::Unsupported("a swizzled buffer".into()).into()),
        }
        let by_instruction = if index.is_some() && stride != 0 { 1 } else { 3 };
        let index = index.unwrap_or(0);
        let allowed = match if chooses_check { field(1, 60, 2)? } else { by_instruction } {
            0 if index < records => stride.saturating_sub(offset),
            1 if index < records => u64::MAX,
            2 if records != 0 => u64::MAX,
            3 => records.saturating_sub(offset),
            _ => 0,
        };
        Ok(Location {
            space: Space::Global,
            lane,
            address: base + index * stride + offset,
            allowed,
            is_atomic: false,
        })
    }

    #[inline]
    fn load(&self, at: Location, offset: i64, size: usize, around: &Surroundings<'_>) -> Result<Value, Stop> {
        let Some(address) = at.at(offset, size) else { return Ok(Value::default()) };
        self.note_load(address, around);
        match at.space {
            Space::Global => around.memory.load_by(address, size, Some(self.accessor(at, around))),
            Space::Shared => around.shared.load(address, size).ok_or(Refusal::OutOfBounds),
            Space::Scratch => self.scratch[at.lane].load(address, size).ok_or(Refusal::OutOfBounds),
        }
        .map_err(|refusal| self.refused(refusal, at.space, address, around).in_lane(Some(at.lane)))
    }

    /// Shared and scratch memory take undefined bits: storing there is a copy, as in a spill.
    #[inline]
    fn store(
        &mut self,
        at: Location,
        offset: i64,
        size: usize,
        value: Value,
        around: &mut Surroundings<'_>,
    ) -> Result<(), Stop> {
        let Some(address) = at.at(offset, size) else { return Ok(()) };
        match at.space {
            Space::Global => around.memory.store(address, size, value, self.accessor(at, around)),
            Space::Shared => around.shared.store(address, size, value).ok_or(Refusal::OutOfBounds),
            Space::Scratch => self.scratch[at.lane].store(address, size, value).ok_or(Refusal::OutOfBounds),
        }
        .map_err(|refusal| self.refused(refusal, at.space, address, around).in_lane(Some(at.lane)))
    }

    #[inline]
    fn note_load(&self, address: u64, around: &Surroundings<'_>) {
        if around.past_constants.contains(&address) {
            self.monitor.iter().for_each(|monitor| monitor.note(Event::LoadPastConstants));
        }
    }

    #[inline]
    fn accessor(&self, at: Location, around: &Surroundings<'_>) -> Accessor {
        Accessor { is_atomic: at.is_atomic, ..around.races.accessor(self.group, self.pc, at.lane) }
    }

    #[cold]
    fn refused(&self, refusal: Refusal, space: Space, address: u64, around: &Surroundings<'_>) -> Cause {
        let place = match space {
            Space::Global => around.memory.describe(address),
            Space::Shared => {
                format!("byte {} of shared memory ({} bytes)", address as i32, around.shared.size())
            }
            Space::Scratch => {
                format!("byte {} of scratch ({} bytes)", address as i32, self.scratch[0].size())
            }
        };
        refusal.cause(space, place)
    }

    /// Compilers widen a scalar load past the end of its data where alignment makes that safe. So only
    /// its first byte must be in bounds, and bytes past the end are undefined.
    pub(super) fn scalar_load(
        &mut self,
        address: &[Source],
        into: usize,
        words: usize,
        narrow: Option<(u32, bool)>,
        around: &Surroundings<'_>,
    ) -> Result<(), Stop> {
        let start = self.sum(address, None)? & !u64::from(narrow.map_or(3, |(width, _)| width / 8 - 1));
        around
            .memory
            .load(start, 1)
            .map_err(|refusal| self.refused(refusal, Space::Global, start, around))?;
        self.note_load(start, around);
        let by = self.exec().lowest().map(|lane| around.races.accessor(self.group, self.pc, lane));
        let load = |offset: usize, size| around.memory.load_by(start.wrapping_add(offset as u64), size, by);
        for word in 0..words {
            let value = load(4 * word, 4).unwrap_or_else(|_| {
                let byte = |n: u32| load(4 * word + n as usize, 1).unwrap_or(Value::UNDEFINED);
                (0..4).fold(Value::default(), |value, n| value.with_field(8 * n, 8, byte(n)))
            });
            let value = match narrow {
                Some((width, true)) => value.field(0, width).sign_extend(width),
                Some((width, false)) => value.field(0, width),
                None => value,
            };
            self.write_scalar(Some(into + word), 32, value)?;
        }
        Ok(())
    }
}
