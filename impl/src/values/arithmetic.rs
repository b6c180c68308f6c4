//! The arithmetic of alignment, phase and bitfields.
//!
//! It is generic over its bit vectors, so the proofs run the very code that the product does. Each
//! function takes any numbers of 32 bits, and says whether its result is valid.

use wavecheck_core::bits::{BitVec, is_aligned};

/// The bits of one register, in each lane.
pub const REGISTER_BITS: u32 = 32;

/// Whether `start % alignment == phase`. `alignment` is a power of two, and `phase` is below it.
#[inline]
pub fn has_phase<B: BitVec>(start: B, alignment: u32, phase: B) -> B::Truth {
    is_aligned(start.wrapping_sub(phase), alignment)
}

/// Whether `size` units from `offset` on lie within the first `limit`.
#[inline]
fn lies_within<B: BitVec>(offset: B, size: B, limit: B) -> B::Truth {
    !limit.below(offset) & !limit.wrapping_sub(offset).below(size)
}

/// The lowest multiple of `alignment`, a power of two, at which `size` bytes lie in a gap, and whether
/// there is one. The gap does not end before it starts.
#[inline]
pub fn start_in_gap<B: BitVec>([start, end]: [B; 2], size: B, alignment: u32) -> (B, B::Truth) {
    let skipped = B::from(0).wrapping_sub(start).masked(alignment - 1);
    (start.wrapping_add(skipped), lies_within(skipped, size, end.wrapping_sub(start)))
}

/// Finds a field in a view. Each is an offset and a width in bits, and the field's offset counts from the
/// view's. Gives the field's register and its offset there, and whether it has any bits, all of them in
/// the view and in that register.
#[inline]
pub fn locate_field<B: BitVec>(view: [B; 2], [offset, width]: [B; 2]) -> ([B; 2], B::Truth) {
    let bit = view[0].wrapping_add(offset);
    let [register, start] = [bit >> REGISTER_BITS.ilog2(), bit.masked(REGISTER_BITS - 1)];
    let fits = lies_within(offset, width, view[1]) & lies_within(start, width, REGISTER_BITS.into());
    ([register, start], fits & !width.is(0))
}

/// The offset and the width of the segments from `first` up to `end`, of `1 << shift` bits each, and
/// whether there are any and their bits can be counted.
#[inline]
pub fn segment_bits<B: BitVec>([first, end]: [B; 2], shift: u32) -> ([B; 2], B::Truth) {
    let is_counted = (end << shift >> shift).equals(end);
    ([first << shift, end.wrapping_sub(first) << shift], first.below(end) & is_counted)
}
