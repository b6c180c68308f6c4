//! Regions, as a compiler needs them: to build, compare, cut up and join.
//!
//! What a [`Shape`] means is the model's list of its bytes. Everything here is tested against that list.

mod bitmap;
mod legal;
mod predicate;

use std::ops::Range;

use fixedbitset::FixedBitSet;
use wavecheck_core::value::low_bits;
pub use wavecheck_xe::region::Region as Shape;

pub use bitmap::{Bitmap, Footprint, WINDOW};
pub use legal::{LegalPart, Role};
pub use predicate::PredicateRegion;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Region {
    /// In an indirect region the offset is added to the address.
    pub shape: Shape,
    pub addressing: Addressing,
    /// Which of at most 64 elements a write changes. Without it, all.
    pub mask: Option<u64>,
    /// A promise that no row crosses a multiple of this many elements.
    pub parent_width: Option<u32>,
}

/// `value` is the caller's name for what holds the addresses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Addressing {
    Direct,
    Indirect {
        value: u32,
    },
    /// Each row has its own address, from the one at `first` on. The vertical stride is 0.
    MultiIndirect {
        value: u32,
        first: u32,
    },
}

impl From<Shape> for Region {
    fn from(shape: Shape) -> Region {
        Region { shape, addressing: Addressing::Direct, mask: None, parent_width: None }
    }
}

/// From the lowest byte that `shape` touches to the highest. Those are in corners of its rows.
fn span(shape: Shape) -> Range<i32> {
    let Some(last) = shape.count.checked_sub(1) else { return shape.offset..shape.offset };
    let last_row = last - last % shape.width;
    let corners = [
        0,
        last.min(shape.width - 1),
        last_row.saturating_sub(shape.width),
        last_row.saturating_sub(1),
        last_row,
        last,
    ];
    let (low, high) = corners
        .iter()
        .map(|&n| shape.start_of(n))
        .fold((i32::MAX, i32::MIN), |(low, high), at| (low.min(at), high.max(at)));
    low..high + shape.element_bytes as i32
}

/// The shape whose elements start at these bytes, if there is one. It has one row if it can.
fn fitted(element_bytes: u32, starts: &[i32]) -> Option<Shape> {
    let (&offset, count, size) =
        (starts.first().filter(|_| element_bytes > 0)?, starts.len() as u32, element_bytes as i32);
    let stride_to = |n: u32| starts.get(n as usize).map_or(0, |start| (start - offset) / size);
    let horizontal = if count == 1 { 1 } else { stride_to(1) };
    let width =
        (1..count).find(|&n| starts[n as usize] != offset + n as i32 * horizontal * size).unwrap_or(count);
    let shape = Shape { offset, element_bytes, count, vertical: stride_to(width), width, horizontal };
    (0..count).all(|n| shape.start_of(n) == starts[n as usize]).then_some(shape)
}

impl Region {
    /// All of a value of `count` elements.
    pub fn whole(element_bytes: u32, count: u32) -> Region {
        Shape { offset: 0, element_bytes, count, vertical: 0, width: count.max(1), horizontal: 1 }.into()
    }

    /// The elements whose bits are set, if they form a region.
    pub fn from_bitmap(bits: u64, element_bytes: u32) -> Option<Region> {
        let starts: Vec<i32> =
            (0..64).filter(|n| bits >> n & 1 == 1).map(|n| n * element_bytes as i32).collect();
        fitted(element_bytes, &starts).map(Region::from)
    }

    pub fn is_multi_indirect(&self) -> bool {
        matches!(self.addressing, Addressing::MultiIndirect { .. })
    }

    fn starts(&self) -> impl Iterator<Item = i32> {
        (0..self.shape.count).map(|n| self.shape.start_of(n))
    }

    fn rows(&self) -> u32 {
        self.shape.count.div_ceil(self.shape.width)
    }

    /// Elements `range`, if there are any and they form a region.
    pub fn subregion(&self, range: Range<u32>) -> Option<Region> {
        let (shape, count) = (self.shape, range.len() as u32);
        let (row, column) = (range.start / shape.width, range.start % shape.width);
        if count == 0 || range.end > shape.count {
            return None;
        }
        let mask = self.mask.map(|mask| mask.checked_shr(range.start).unwrap_or(0) & low_bits(count.min(64)));
        if column != 0 && column + count > shape.width {
            let starts: Vec<i32> = range.map(|n| shape.start_of(n)).collect();
            let shape = fitted(shape.element_bytes, &starts).filter(|_| !self.is_multi_indirect())?;
            // These are other rows than the promise was about.
            return Some(Region { shape, mask, parent_width: None, ..*self });
        }
        let addressing = match self.addressing {
            Addressing::MultiIndirect { value, first } => {
                Addressing::MultiIndirect { value, first: first + row }
            }
            other => other,
        };
        let shape =
            Shape { offset: shape.start_of(range.start), count, width: shape.width.min(count), ..shape };
        Some(Region { shape, addressing, mask, ..*self })
    }

    /// These elements and then those of `other`, if they form a region. Its last row may be short.
    pub fn append(&self, other: &Region) -> Option<Region> {
        let is_alike =
            self.addressing == other.addressing && self.shape.element_bytes == other.shape.element_bytes;
        let starts: Vec<i32> = self.starts().chain(other.starts()).collect();
        let shape =
            fitted(self.shape.element_bytes, &starts).filter(|_| is_alike && !self.is_multi_indirect())?;
        let mask = match (self.mask, other.mask) {
            (None, None) => None,
            _ if shape.count > 64 => return None,
            _ => Some(self.written() | other.written().checked_shl(self.shape.count).unwrap_or(0)),
        };
        Some(Region { shape, mask, parent_width: None, ..*self })
    }

    fn written(&self) -> u64 {
        self.mask.unwrap_or(u64::MAX) & low_bits(self.shape.count.min(64))
    }

    /// The same bytes in the same order, as elements of another size, if they form a region.
    pub fn with_element_bytes(&self, element_bytes: u32) -> Option<Region> {
        if element_bytes == self.shape.element_bytes {
            return Some(*self);
        }
        if element_bytes == 0 || self.mask.is_some() || self.is_multi_indirect() {
            return None;
        }
        let bytes: Vec<i32> = self.shape.bytes().collect();
        let start = |element: &[i32]| {
            element.iter().copied().eq(element[0]..element[0] + element_bytes as i32).then_some(element[0])
        };
        let starts: Vec<i32> = bytes.chunks(element_bytes as usize).map(start).collect::<Option<_>>()?;
        Some(Region { shape: fitted(element_bytes, &starts)?, parent_width: None, ..*self })
    }

    /// Exact for two regions with the same origin, masks aside. Others may overlap, so that is the answer.
    pub fn overlaps(&self, other: &Region) -> bool {
        let has_same_origin = self.addressing == other.addressing && !self.is_multi_indirect();
        !has_same_origin || Footprint::of(self.shape).overlaps(&Footprint::of(other.shape))
    }

    /// Whether the two differ only in where they start.
    pub fn is_strictly_similar(&self, other: &Region) -> bool {
        let rows = |it: &Region| it.is_multi_indirect().then_some(it.shape.width.min(it.shape.count));
        let key = |it: &Region| (it.shape.element_bytes, it.shape.count, it.mask, rows(it));
        let moved = other.starts().map(|start| start - other.shape.offset + self.shape.offset);
        key(self) == key(other) && self.starts().eq(moved)
    }

    /// The same, but the size of their elements may differ too.
    pub fn is_similar(&self, other: &Region) -> bool {
        other
            .with_element_bytes(self.shape.element_bytes)
            .is_some_and(|other| self.is_strictly_similar(&other))
    }

    /// Whether all its elements are one.
    pub fn is_scalar(&self) -> bool {
        self.row_length() == self.shape.element_bytes
            && (self.rows() == 1 || self.shape.vertical == 0 && !self.is_multi_indirect())
    }

    /// The one stride between all its elements, if they have one.
    pub fn linear_stride(&self) -> Option<i32> {
        let Shape { vertical, width, horizontal, count, .. } = self.shape;
        match self.rows() {
            0 | 1 => Some(if count > 1 { horizontal } else { 1 }),
            _ if self.is_multi_indirect() => None,
            _ if width == 1 => Some(vertical),
            _ => (vertical == horizontal * width as i32).then_some(horizontal),
        }
    }

    /// Whether it takes two strides to describe.
    pub fn is_2d(&self) -> bool {
        self.linear_stride().is_none()
    }

    /// Whether each element directly follows the one before.
    pub fn is_contiguous(&self) -> bool {
        self.linear_stride() == Some(1)
    }

    /// Whether it is all of a value of `bytes` bytes, in order.
    pub fn is_whole(&self, bytes: u32) -> bool {
        let is_plain = self.addressing == Addressing::Direct
            && self.written() == Region { mask: None, ..*self }.written();
        is_plain && self.is_contiguous() && self.shape.offset == 0 && self.length() == bytes
    }

    pub fn has_whole_rows(&self) -> bool {
        self.rows() <= 1 || self.shape.count.is_multiple_of(self.shape.width)
    }

    /// From the lowest byte of its first row to the highest.
    pub fn row_length(&self) -> u32 {
        span(Shape { count: self.shape.count.min(self.shape.width), ..self.shape }).len() as u32
    }

    /// From its lowest byte to its highest.
    pub fn length(&self) -> u32 {
        span(self.shape).len() as u32
    }

    /// A bit for each byte that it touches, from byte `from` on. `None` if it is indirect.
    pub fn access_bitmap(&self, from: i32) -> Option<FixedBitSet> {
        let footprint = (self.addressing == Addressing::Direct).then(|| Footprint::of(self.shape))?;
        Some(footprint.bytes().filter_map(|byte| usize::try_from(byte - from).ok()).collect())
    }

    /// The bytes of each element, given the addresses that an indirect region needs.
    fn places(&self, addresses: &[i32], size: usize) -> Option<Vec<Range<usize>>> {
        let place = |n: u32| {
            let address = match self.addressing {
                Addressing::Direct => 0,
                Addressing::Indirect { .. } => *addresses.first()?,
                Addressing::MultiIndirect { first, .. } => {
                    *addresses.get((first + n / self.shape.width) as usize)?
                }
            };
            let start = usize::try_from(address.checked_add(self.shape.start_of(n))?).ok()?;
            Some(start..start + self.shape.element_bytes as usize).filter(|place| place.end <= size)
        };
        (0..self.shape.count).map(place).collect()
    }

    /// Its elements of `value`, side by side. `None` if one lies outside.
    pub fn read(&self, value: &[u8], addresses: &[i32]) -> Option<Vec<u8>> {
        Some(
            self.places(addresses, value.len())?
                .into_iter()
                .flat_map(|place| &value[place])
                .copied()
                .collect(),
        )
    }

    /// `value` with `elements` in its place, as far as its mask allows. Of two at one place the later wins.
    pub fn write(&self, value: &[u8], addresses: &[i32], elements: &[u8]) -> Option<Vec<u8>> {
        let (mut result, size) = (value.to_vec(), self.shape.element_bytes as usize);
        for (n, place) in self.places(addresses, value.len())?.into_iter().enumerate() {
            let element = elements.get(n * size..(n + 1) * size)?;
            if self.mask.is_none_or(|mask| n < 64 && mask >> n & 1 == 1) {
                result[place].copy_from_slice(element);
            }
        }
        Some(result)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn elements_of_no_bytes_form_no_region() {
        assert_eq!(Region::from_bitmap(0b11, 0), None);
        assert_eq!(Region::whole(0, 2).append(&Region::whole(0, 2)), None);
    }
}
