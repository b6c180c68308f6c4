//! What a region is: the list of the bytes that it touches.
//!
//! This is the definition. The back end has faster forms, which are tested and proved against it.

use crate::isa::Strides;

/// `count` elements in rows of `width`. The last row may be short, and strides may be negative.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Region {
    /// Where the first element is, in bytes.
    pub offset: i32,
    pub element_bytes: u32,
    pub count: u32,
    /// From one row to the next, in elements.
    pub vertical: i32,
    /// At least one.
    pub width: u32,
    /// From one element of a row to the next, in elements.
    pub horizontal: i32,
}

impl Region {
    /// The region of an operand. The rows of a multi-indirect one are each relative to their own address.
    pub fn of_operand(offset: i32, element_bytes: u32, count: u32, strides: Strides) -> Region {
        let Strides { vertical, width, horizontal } = strides;
        let vertical = vertical.unwrap_or(0).into();
        Region {
            offset,
            element_bytes,
            count,
            vertical,
            width: width.max(1).into(),
            horizontal: horizontal.into(),
        }
    }

    /// `len` adjacent bytes.
    pub fn span(offset: i32, len: u32) -> Region {
        Region { offset, element_bytes: len, count: 1, vertical: 0, width: 1, horizontal: 0 }
    }

    /// Where element `n` starts.
    #[inline]
    pub fn start_of(&self, n: u32) -> i32 {
        let (row, column) = ((n / self.width) as i32, (n % self.width) as i32);
        self.offset + (row * self.vertical + column * self.horizontal) * self.element_bytes as i32
    }

    /// In the order of the elements. A byte comes as often as it is touched.
    pub fn bytes(&self) -> impl Iterator<Item = i32> + use<> {
        let region = *self;
        (0..self.count)
            .flat_map(move |n| region.start_of(n)..region.start_of(n) + region.element_bytes as i32)
    }
}
