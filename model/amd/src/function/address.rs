//! Where one lane's memory access goes.

use wavecheck_core::launch::{Cause, Sink, Space};
use wavecheck_core::value::Value;

use crate::exec::step::{SCRATCH_APERTURE, SHARED_APERTURE};

/// Where an access starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Location {
    pub space: Space,
    address: u64,
    /// How many bytes from here a buffer descriptor allows. Beyond them loads give zero, and stores
    /// are dropped.
    allowed: u64,
}

/// What a buffer instruction has besides its descriptor.
#[derive(Clone, Copy, Debug)]
pub struct BufferOperands {
    pub index: Option<u64>,
    pub offset: u64,
    pub scalar_offset: u64,
    /// The descriptor says how its range is checked, and not the instruction.
    pub chooses_check: bool,
}

impl Location {
    /// With no `space` the address is flat, and its aperture gives the space.
    #[inline]
    pub fn new(space: Option<Space>, address: u64) -> Location {
        let space = space.unwrap_or(match address & !u64::from(u32::MAX) {
            SHARED_APERTURE => Space::Shared,
            SCRATCH_APERTURE => Space::Scratch,
            _ => Space::Global,
        });
        Location { space, address, allowed: u64::MAX }
    }

    /// Through the two halves of a buffer descriptor, in a wave of so many lanes.
    pub fn in_buffer(
        descriptor: [Value; 2],
        operands: BufferOperands,
        lanes: usize,
    ) -> Result<Location, Cause> {
        let field = |half: usize, start, width| {
            descriptor[half].field(start, width).defined().ok_or(Cause::Undefined(Sink::Address))
        };
        let (base, stride, is_swizzled) = (field(0, 0, 48)?, field(0, 48, 14)?, field(0, 63, 1)? != 0);
        let (records, adds_lane) = (field(1, 0, 32)?, field(1, 55, 1)? != 0);
        let BufferOperands { index, offset, scalar_offset, chooses_check } = operands;
        match (is_swizzled, adds_lane, index) {
            (false, false, _) => {}
            // This is how scratch is reached. The base and the scalar offset count the bytes of all lanes.
            (true, true, None) => {
                let address = offset + u64::from((base + scalar_offset) as u32) / lanes as u64;
                return Ok(Location::new(Some(Space::Scratch), address));
            }
            _ => return Err(Cause::Unsupported("a swizzled buffer".into())),
        }
        let by_instruction = if index.is_some() && stride != 0 { 1 } else { 3 };
        let (index, offset) = (index.unwrap_or(0), offset + scalar_offset);
        let allowed = match if chooses_check { field(1, 60, 2)? } else { by_instruction } {
            0 if index < records => stride.saturating_sub(offset),
            1 if index < records => u64::MAX,
            2 if records != 0 => u64::MAX,
            3 => records.saturating_sub(offset),
            _ => 0,
        };
        Ok(Location { space: Space::Global, address: base + index * stride + offset, allowed })
    }

    /// The address `offset` bytes on, unless a descriptor forbids `size` bytes there.
    #[inline]
    pub fn at(self, offset: i64, size: usize) -> Option<u64> {
        let address = self.address.wrapping_add_signed(offset);
        let address = if self.space == Space::Global { address } else { u64::from(address as u32) };
        (offset.unsigned_abs() + size as u64 <= self.allowed).then_some(address)
    }
}
