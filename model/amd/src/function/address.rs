//! Where one lane's memory access goes.
//!
//! Buffers follow "Buffer Addressing" and "Buffer Resource" in AMD's ISA guides. Those leave the scalar offset out
//! of a raw buffer's range check, but Mesa relies on it being in, and so it is here.

use wavecheck_core::number::Number;
use wavecheck_core::value::Value;
use wavecheck_launch::{Cause, Sink, Space};

use super::texel::FormatCodes;
use crate::exec::step::{SCRATCH_APERTURE, SHARED_APERTURE};
use crate::target::{Feature, Target};

/// Where an access starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Location {
    pub space: Space,
    address: u64,
    record: Option<Record>,
}

/// A lane's place in a record of a buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Record {
    /// The instruction's own offset is added to this in 32 bits.
    offset: u32,
    /// Beyond this offset loads give zero, and stores are dropped.
    limit: u64,
    /// So many bytes of a record lie together, and then follow those of its neighbours.
    element_bytes: u64,
    /// How many records are interleaved. It is 1 unless the buffer is swizzled.
    interleaved: u64,
}

/// How an instruction reads a buffer descriptor.
#[derive(Clone, Copy, Debug)]
pub struct BufferRules {
    /// The descriptor says how its range is checked, and not the instruction.
    pub chooses_check: bool,
    pub scales_stride: bool,
    pub formats: FormatCodes,
    pub reader: BufferReader,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BufferReader {
    Untyped,
    Typed,
    /// It sees only the base, the stride and the number of records.
    Scalar,
}

/// What a buffer instruction has in one lane, besides its descriptor.
#[derive(Clone, Copy, Debug)]
pub struct BufferOperands {
    pub index: Option<u64>,
    pub offset: u64,
    pub scalar_offset: u64,
    pub lane: usize,
}

/// The 128 bits that describe a buffer.
#[derive(Clone, Copy, Debug)]
pub struct BufferDescriptor(pub [Value; 2]);

impl FormatCodes {
    pub fn of(target: Target) -> FormatCodes {
        match () {
            () if target.has(Feature::ShortBufferFormats) => FormatCodes::Short,
            () if target.has(Feature::BufferOobSelect) => FormatCodes::Unified,
            () => FormatCodes::Split,
        }
    }
}

impl BufferRules {
    pub fn of(target: Target, reader: BufferReader) -> BufferRules {
        BufferRules {
            chooses_check: target.has(Feature::BufferOobSelect),
            scales_stride: target.has(Feature::BufferStrideScale),
            formats: FormatCodes::of(target),
            reader,
        }
    }
}

impl BufferDescriptor {
    /// Whether an access with no index goes to scratch memory. That starts at 0, far below all global memory.
    #[inline]
    pub fn is_scratch(self, rules: BufferRules) -> Result<bool, Cause> {
        let is_interleaved = rules.reader != BufferReader::Scalar && self.swizzle(rules.formats)?.is_some();
        Ok(is_interleaved && self.field(119, 1)? != 0 && self.field(32, 16)? == 0)
    }

    /// Whether an access with no index goes to the base plus its offsets, and is checked against [`Location::raw_limit`].
    pub fn is_raw(self, rules: BufferRules) -> Result<bool, Cause> {
        let is_checked_so = !rules.chooses_check || self.field(124, 2)? == RAW;
        let has_records = self.field(48, 16)? != 0 || self.field(119, 1)? != 0;
        Ok(rules.reader != BufferReader::Scalar
            && is_checked_so
            && !has_records
            && !self.is_unbound(rules.formats)?)
    }

    #[inline]
    fn field(self, start: u32, width: u32) -> Result<u64, Cause> {
        let bits = self.0[start as usize / 64].field(start % 64, width);
        bits.defined().ok_or(Cause::Undefined(Sink::Address))
    }

    /// The format of its elements, numbered as a typed instruction numbers its own.
    pub fn format(self, codes: FormatCodes) -> Result<u64, Cause> {
        match codes {
            FormatCodes::Split => Ok(self.field(111, 4)? | self.field(108, 3)? << 4),
            FormatCodes::Unified => self.field(108, 7),
            FormatCodes::Short => self.field(108, 6),
        }
    }

    /// For each register of a typed access: 0 or 1 for that constant, or 4 to 7 for a channel.
    pub fn channel_choices(self) -> Result<[u64; 4], Cause> {
        self.field(96, 12).map(|all| [0, 3, 6, 9].map(|at| all >> at & 7))
    }

    /// The bytes of an element, if it is swizzled.
    #[inline]
    fn swizzle(self, codes: FormatCodes) -> Result<Option<u64>, Cause> {
        let size = if codes == FormatCodes::Short { self.field(62, 2)? } else { self.field(63, 1)? };
        Ok((size != 0).then_some(2 << size))
    }

    #[inline]
    fn stride(self, rules: BufferRules, adds_lane: bool) -> Result<u64, Cause> {
        let stride = self.field(48, 14)?;
        Ok(match rules.formats {
            _ if rules.scales_stride => stride * [1, 4, 8, 32][self.field(114, 2)? as usize],
            FormatCodes::Split if adds_lane && rules.reader == BufferReader::Untyped => {
                stride | self.field(111, 4)? << 14
            }
            _ => stride,
        })
    }

    /// A descriptor with no format stands for no buffer, even where the format is not used.
    #[inline]
    fn is_unbound(self, codes: FormatCodes) -> Result<bool, Cause> {
        Ok(self.format(codes)? & if codes == FormatCodes::Split { 0xf } else { 0x7f } == 0)
    }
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
        Location { space, address, record: None }
    }

    /// The address in a lane's scratch memory. Its base and its scalar offset count the bytes of all lanes.
    #[inline]
    pub fn in_scratch<B: Number>(base: B, offset: B, scalar_offset: B, lanes: usize) -> B {
        offset.wrapping_add(base.wrapping_add(scalar_offset).low(32) >> lanes.ilog2())
    }

    /// The offset at which a raw buffer ends.
    #[inline]
    pub fn raw_limit<B: Number>(records: B, scalar_offset: B) -> B {
        B::select(records.below(scalar_offset), 0.into(), records.wrapping_sub(scalar_offset))
    }

    /// In a wave of so many lanes.
    #[inline]
    pub fn in_buffer(
        descriptor: BufferDescriptor,
        rules: BufferRules,
        BufferOperands { index, offset, scalar_offset, lane }: BufferOperands,
        lanes: usize,
    ) -> Result<Location, Cause> {
        let (base, records) = (descriptor.field(0, 48)?, descriptor.field(64, 32)?);
        let linear =
            |offset: u64, limit| Record { offset: offset as u32, limit, element_bytes: 1, interleaved: 1 };
        if rules.reader == BufferReader::Scalar {
            let record = linear(scalar_offset, descriptor.stride(rules, false)?.max(1) * records);
            return Ok(Location { space: Space::Global, address: base, record: Some(record) });
        }
        let (swizzle, adds_lane) = (descriptor.swizzle(rules.formats)?, descriptor.field(119, 1)? != 0);
        if index.is_none() && descriptor.is_scratch(rules)? {
            let address = Location::in_scratch(base, offset, scalar_offset, lanes);
            return Ok(Location::new(Some(Space::Scratch), address));
        }

        let stride = descriptor.stride(rules, adds_lane)?;
        let check = match index {
            _ if rules.chooses_check => descriptor.field(124, 2)?,
            None if adds_lane => UNCHECKED,
            Some(_) if stride != 0 => INDEX,
            _ => RAW,
        };
        let index = index.unwrap_or(0) + if adds_lane { lane as u64 } else { 0 };
        let limit =
            match if check == RAW && swizzle.is_some() && stride != 0 { INDEX_AND_OFFSET } else { check } {
                _ if !adds_lane && descriptor.is_unbound(rules.formats)? => 0,
                INDEX_AND_OFFSET if index < records => stride,
                INDEX if index < records => u64::MAX,
                NOT_EMPTY if records != 0 => u64::MAX,
                RAW => Location::raw_limit(records, scalar_offset),
                UNCHECKED => u64::MAX,
                _ => 0,
            };
        let record = match swizzle {
            Some(element_bytes) => {
                Record { element_bytes, interleaved: 8 << descriptor.field(117, 2)?, ..linear(offset, limit) }
            }
            None => linear(offset, limit),
        };
        let among_neighbours = index & (record.interleaved - 1);
        let start = (index - among_neighbours) * stride + among_neighbours * record.element_bytes;
        Ok(Location { space: Space::Global, address: base + scalar_offset + start, record: Some(record) })
    }

    /// The address `offset` bytes on, unless a descriptor forbids `size` bytes there.
    #[inline]
    pub fn at(self, offset: i64, size: usize) -> Option<u64> {
        let Some(record) = self.record else {
            let address = self.address.wrapping_add_signed(offset);
            return Some(if self.space == Space::Global { address } else { u64::from(address as u32) });
        };
        let offset = u64::from(record.offset.wrapping_add(offset as u32));
        let in_element = offset & (record.element_bytes - 1);
        let address = self.address + (offset - in_element) * record.interleaved + in_element;
        (offset + size as u64 <= record.limit).then_some(address)
    }
}

// The range checks. The first four are the values of RDNA's `OOB_SELECT`.
const INDEX_AND_OFFSET: u64 = 0;
const INDEX: u64 = 1;
const NOT_EMPTY: u64 = 2;
const RAW: u64 = 3;
const UNCHECKED: u64 = 4;

#[cfg(test)]
mod tests {
    use super::*;

    const RDNA: BufferRules = BufferRules {
        chooses_check: true,
        scales_stride: false,
        formats: FormatCodes::Short,
        reader: BufferReader::Untyped,
    };
    const VEGA: BufferRules = BufferRules { chooses_check: false, formats: FormatCodes::Split, ..RDNA };
    const FORMAT: u64 = 0x2_0000;

    /// Where lane 9 goes, with a base of 2^32, a stride of 16 and 32 records. The result is from the base.
    fn reached(
        rules: BufferRules,
        [swizzle, flags]: [u64; 2],
        index: Option<u64>,
        offset: u64,
    ) -> Option<u64> {
        let words = [swizzle << 62 | 16 << 48 | 1 << 32, flags << 32 | 32];
        let operands = BufferOperands { index, offset, scalar_offset: 0, lane: 9 };
        let location = Location::in_buffer(BufferDescriptor(words.map(Value::new)), rules, operands, 64);
        location.unwrap().at(4, 4).map(|address| address - (1 << 32))
    }

    #[test]
    fn a_descriptor_bounds_each_access() {
        for (check, index, offset, expected) in [
            (0, 31, 8, Some(0x1fc)),
            (0, 31, 12, None),
            (1, 31, 12, Some(0x200)),
            (1, 32, 0, None),
            (2, 32, 60, Some(0x240)),
            (3, 0, 24, Some(0x1c)),
            (3, 0, 25, None),
            (3, 0, 0xffff_fffc, Some(0)),
        ] {
            assert_eq!(reached(RDNA, [0, check << 28 | FORMAT], Some(index), offset), expected);
        }
        assert_eq!(reached(VEGA, [0, 0], None, 0), None, "no format");
        let operands = BufferOperands { index: None, offset: 0, scalar_offset: 0, lane: 0 };
        let undefined = Location::in_buffer(BufferDescriptor([Value::UNDEFINED; 2]), RDNA, operands, 32);
        assert_eq!(undefined, Err(Cause::Undefined(Sink::Address)));
    }

    #[test]
    fn a_swizzled_buffer_interleaves_its_records() {
        const ADDS_LANE: u64 = 1 << 23;
        for (rules, bits, index, expected) in [
            (VEGA, [2, FORMAT], Some(9), 8 * 16 + 2 * 8 * 4 + 4),
            (VEGA, [2, FORMAT | 1 << 21], Some(9), 2 * 16 * 4 + 9 * 4),
            (VEGA, [2, ADDS_LANE], None, 8 * 16 + 2 * 8 * 4 + 4),
            (VEGA, [0, ADDS_LANE], None, 9 * 16 + 8),
            (VEGA, [1, FORMAT], None, 8),
            (RDNA, [3, FORMAT], Some(9), 8 * 16 + 16 + 8),
        ] {
            assert_eq!(reached(rules, bits, index, 4), Some(expected), "{bits:x?}");
        }
    }

    #[test]
    fn a_raw_buffer_is_plain_bytes() {
        let mut count = 0;
        for (seed, rules) in (0..4000).zip([RDNA, VEGA].into_iter().cycle()) {
            let [low, high, offset, scalar_offset] =
                [0, 1, 2, 3].map(|it| wavecheck_core::seeded::mix(4 * seed + it));
            let (words, offset, scalar_offset) =
                ([low >> (15 + seed % 3), high], offset >> 32, scalar_offset >> 33);
            let descriptor = BufferDescriptor(words.map(Value::new));
            if descriptor.is_raw(rules).unwrap() {
                let operands = BufferOperands { index: None, offset, scalar_offset, lane: 9 };
                let is_inside = offset + 4 <= Location::raw_limit(high & 0xffff_ffff, scalar_offset);
                let place = Location::in_buffer(descriptor, rules, operands, 64).unwrap().at(0, 4);
                assert_eq!(place, is_inside.then_some(words[0] + scalar_offset + offset), "{words:x?}");
                count += 1;
            }
        }
        assert!(count > 500);
    }

    #[test]
    fn a_flat_address_names_its_memory() {
        let flat = Location::new(None, SHARED_APERTURE + 8);
        assert_eq!((flat.space, flat.at(4, 4)), (Space::Shared, Some(12)));
    }
}
