//! Splits a region into those that an operand can name.

use wavecheck_xe::isa::Strides;
use wavecheck_xe::target::Target;

use super::{Addressing, Region, span};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Source,
    Destination,
}

/// What one instruction can take of a region.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LegalPart {
    /// The number of its first element, which is a multiple of their count.
    pub first: u32,
    /// It has a power of two of elements.
    pub region: Region,
    pub strides: Strides,
}

const MOST_CHANNELS: u32 = 32;
const MOST_WIDTH: u32 = 16;
/// `a0` holds this many.
const MOST_ADDRESSES: u32 = 16;

fn stride_up_to(stride: i32, most: u8) -> Option<u8> {
    u8::try_from(stride).ok().filter(|&it| it <= most && (it == 0 || it.is_power_of_two()))
}

impl Region {
    /// The longest pieces, in order. A direct region's offset counts from the start of a register.
    ///
    /// `None` if even one element cannot be named, since it has no type's size or is not aligned.
    pub fn split(&self, target: Target, role: Role) -> Option<Vec<LegalPart>> {
        let (mut pieces, mut first) = (Vec::new(), 0);
        while first < self.shape.count {
            let counts =
                (0..=MOST_CHANNELS.ilog2()).rev().map(|log| 1 << log).filter(|count| first % count == 0);
            let mut parts = counts.filter_map(|count| self.subregion(first..first + count));
            let piece = parts.find_map(|region| {
                Some(LegalPart { first, region, strides: region.strides(target, role)? })
            })?;
            first += piece.region.shape.count;
            pieces.push(piece);
        }
        Some(pieces)
    }

    /// How an operand names all of it, if one can.
    pub fn strides(&self, target: Target, role: Role) -> Option<Strides> {
        let shape = self.shape;
        let is_aligned =
            matches!(shape.element_bytes, 1 | 2 | 4 | 8) && shape.offset % shape.element_bytes as i32 == 0;
        if !(is_aligned
            && shape.count.is_power_of_two()
            && shape.count <= MOST_CHANNELS
            && self.is_within_reach(target))
        {
            return None;
        }
        match (role, self.linear_stride()) {
            (Role::Source, _) if shape.count == 1 => Some(Strides::SCALAR),
            (Role::Source, Some(stride)) => stride_up_to(stride, 32).map(Strides::linear),
            (Role::Destination, stride) => stride_up_to(stride?, 4).filter(|&it| it > 0).map(Strides::linear),
            (Role::Source, None) => {
                let vertical = match self.is_multi_indirect() {
                    true => (self.rows() <= MOST_ADDRESSES).then_some(None)?,
                    false => Some(stride_up_to(shape.vertical, 32)?),
                };
                let horizontal = if shape.width == 1 { 0 } else { stride_up_to(shape.horizontal, 4)? };
                let is_legal = shape.width.is_power_of_two()
                    && shape.width <= MOST_WIDTH
                    && self.rows_stay_in_registers(target);
                is_legal.then_some(Strides { vertical, width: shape.width as u8, horizontal })
            }
        }
    }

    /// An operand lies in one register, or has half of its elements in each of two.
    fn is_within_reach(&self, target: Target) -> bool {
        let (size, count) = (target.register_bytes() as i32, self.shape.count);
        if self.addressing != Addressing::Direct {
            // Where it starts is not known, so only a promise can keep it in its registers.
            return count == 1
                || self.is_2d() && self.is_multi_indirect()
                || self.rows() == 1 && self.rows_stay_in_registers(target);
        }
        let (whole, register) = (span(self.shape), |byte: i32| byte.div_euclid(size));
        let first = register(whole.start);
        first == register(whole.end - 1)
            || (0..count).all(|n| register(self.shape.start_of(n)) == first + i32::from(n >= count / 2))
    }

    /// Only the vertical stride may cross from one register to the next.
    fn rows_stay_in_registers(&self, target: Target) -> bool {
        let (shape, size) = (self.shape, target.register_bytes());
        if self.addressing != Addressing::Direct {
            let is_promised =
                self.parent_width.is_some_and(|width| size.is_multiple_of(width * shape.element_bytes));
            return is_promised || self.row_length() == shape.element_bytes;
        }
        let register = |n: u32| shape.start_of(n).div_euclid(size as i32);
        (0..shape.count).all(|n| register(n) == register(n - n % shape.width))
    }
}
