//! Loads, stores and atomic operations. Lanes take their turns from the lowest to the highest.

use wavecheck_core::lanes::LaneMask;
use wavecheck_core::memory::Refusal;
use wavecheck_core::registers::{File, RegisterBytes};
use wavecheck_core::seeded::Writer;
use wavecheck_core::value::Value;

use super::step::{Access, Address, Source, Transfer};
use super::stop::{Cause, Sink, Space, Stop};
use super::wave::{Pipe, Surroundings, Wave, require};

/// The flat addresses at which shared and scratch memory appear. Each takes 2^32 bytes.
pub(super) const SHARED_APERTURE: u64 = 0x1000_0000 << 32;
pub(super) const SCRATCH_APERTURE: u64 = 0x2000_0000 << 32;

/// Where one lane's access starts.
#[derive(Clone, Copy)]
struct Location {
    space: Space,
    lane: usize,
    address: u64,
    /// How many bytes from here a buffer descriptor allows. Beyond them loads give zero, and stores
    /// are dropped.
    allowed: u64,
}

impl Location {
    /// The address `offset` bytes on, unless a descriptor forbids `size` bytes there.
    #[inline]
    fn at(self, offset: i64, size: usize) -> Option<u64> {
        let address = self.address.wrapping_add_signed(offset);
        let address = if self.space == Space::Global { address } else { u64::from(address as u32) };
        (offset.unsigned_abs() + size as u64 <= self.allowed).then_some(address)
    }
}

impl Wave {
    pub(super) fn access(&mut self, access: &Access, around: &mut Surroundings<'_>) -> Result<(), Stop> {
        let mut shared_lanes = LaneMask::NONE;
        for lane in self.exec().iter() {
            let location = self.locate(access, lane)?;
            if location.space == Space::Shared {
                shared_lanes = shared_lanes | LaneMask::only(lane);
            }
            self.transfer(&access.transfer, location, around)?;
        }
        let into = loaded_bytes(&access.transfer);
        // A flat access is sure to hold its place only in the queue of a memory that it touches.
        let other_lanes = self.exec() - shared_lanes;
        if access.space == Some(Space::Shared) || !shared_lanes.is_empty() {
            self.issue(Pipe::Shared, into.clone(), shared_lanes)?;
        }
        let uses_vector_memory = access.space.map_or(!other_lanes.is_empty(), |space| space != Space::Shared);
        // Stores have a counter of their own, on which no register depends.
        if uses_vector_memory && into.is_some() {
            self.issue(Pipe::VectorMemory, into, other_lanes)?;
        }
        Ok(())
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
                    let value = if piece.signed { value.sign_extend(8 * piece.size as u32) } else { value };
                    self.write(piece.register, at.lane, value);
                }
            }
            Transfer::Store(pieces) => {
                for piece in pieces {
                    let value = self.read(&piece.register.as_source(), at.lane);
                    self.store(at, piece.offset, piece.size, value, around)?;
                }
            }
            Transfer::Atomic { meaning, offset, data, old_to } => {
                let size = meaning.result.width as usize / 8;
                let old = self.load(at, *offset, size, around)?;
                let [first, second] = data.map(|source| self.read(&source, at.lane));
                let [new, _] = meaning.apply([old, first, second, Value::default()]);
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
            Address::Buffer { descriptor, index, offset, scalar_offset } => {
                let index = self.sum(&[index], Some(lane))?;
                self.locate_in_buffer(descriptor, index, self.sum(&[offset, scalar_offset], Some(lane))?)?
            }
        };
        let space = access.space.unwrap_or(match address & !u64::from(u32::MAX) {
            SHARED_APERTURE => Space::Shared,
            SCRATCH_APERTURE => Space::Scratch,
            _ => Space::Global,
        });
        Ok(Location { space, lane, address, allowed })
    }

    /// The address, and how many bytes the descriptor allows from there.
    fn locate_in_buffer(&self, descriptor: usize, index: u64, offset: u64) -> Result<(u64, u64), Stop> {
        let field = |half: usize, start, width| {
            require(self.scalars.get(descriptor + 2 * half, 64).field(start, width), Sink::Address, None)
        };
        let (base, stride, swizzle) = (field(0, 0, 48)?, field(0, 48, 14)?, field(0, 62, 2)?);
        let (records, add_lane, range_check) = (field(1, 0, 32)?, field(1, 55, 1)?, field(1, 60, 2)?);
        if swizzle != 0 || add_lane != 0 {
            return Err(Cause::Unsupported("a swizzled buffer".into()).into());
        }
        let allowed = match range_check {
            0 if index < records => stride.saturating_sub(offset),
            1 if index < records => u64::MAX,
            2 if records != 0 => u64::MAX,
            3 => records.saturating_sub(offset),
            _ => 0,
        };
        Ok((base + index * stride + offset, allowed))
    }

    #[inline]
    fn load(&self, at: Location, offset: i64, size: usize, around: &Surroundings<'_>) -> Result<Value, Stop> {
        let Some(address) = at.at(offset, size) else { return Ok(Value::default()) };
        match at.space {
            Space::Global => around.memory.load(address, size),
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
        let writer = Writer { instruction: self.pc, wave: self.number, lane: at.lane as u8 };
        match at.space {
            Space::Global => around.memory.store(address, size, value, writer),
            Space::Shared => around.shared.store(address, size, value).ok_or(Refusal::OutOfBounds),
            Space::Scratch => self.scratch[at.lane].store(address, size, value).ok_or(Refusal::OutOfBounds),
        }
        .map_err(|refusal| self.refused(refusal, at.space, address, around).in_lane(Some(at.lane)))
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
        match refusal {
            Refusal::OutOfBounds => Cause::OutOfBounds { space, place },
            Refusal::ReadOnly => Cause::ReadOnly { place },
            Refusal::Undefined => Cause::Undefined(Sink::Store),
        }
    }

    /// Compilers widen a scalar load past the end of its data where alignment makes that safe. So only
    /// its first byte must be in bounds, and bytes past the end are undefined.
    pub(super) fn scalar_load(
        &mut self,
        address: &[Source],
        into: usize,
        words: usize,
        around: &Surroundings<'_>,
    ) -> Result<(), Stop> {
        let start = self.sum(address, None)? & !3;
        around
            .memory
            .load(start, 1)
            .map_err(|refusal| self.refused(refusal, Space::Global, start, around))?;
        let load = |offset: usize, size| around.memory.load(start.wrapping_add(offset as u64), size);
        for word in 0..words {
            let value = load(4 * word, 4).unwrap_or_else(|_| {
                let byte = |n: u32| load(4 * word + n as usize, 1).unwrap_or(Value::UNDEFINED);
                (0..4).fold(Value::default(), |value, n| value.with_field(8 * n, 8, byte(n)))
            });
            self.write_scalar(Some(into + word), 32, value)?;
        }
        let into = RegisterBytes { file: File::Scalar, bytes: 4 * into..4 * (into + words) };
        self.issue(Pipe::ScalarMemory, Some(into), self.size.all())
    }
}

/// The registers that a transfer fills.
pub(super) fn loaded_bytes(transfer: &Transfer) -> Option<RegisterBytes> {
    let (first, last) = match transfer {
        Transfer::Load(pieces) => (pieces.first()?.register, pieces.last()?.register),
        Transfer::Atomic { old_to, .. } => ((*old_to)?, (*old_to)?),
        Transfer::Store(_) => return None,
    };
    let bytes = first.as_source().bytes()?.bytes.start..last.as_source().bytes()?.bytes.end;
    Some(RegisterBytes { file: File::Vector, bytes })
}
