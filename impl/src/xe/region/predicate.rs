//! Regions of predicates, which have a bit for each channel and no strides.

use wavecheck_core::value::low_bits;
use wavecheck_xe::target::{Feature, Target};

/// `count` adjacent bits of a predicate of at most 32.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct PredicateRegion {
    first: u8,
    count: u8,
}

impl PredicateRegion {
    pub fn new(first: u8, count: u8) -> Option<PredicateRegion> {
        (count > 0 && u32::from(first) + u32::from(count) <= u32::BITS)
            .then_some(PredicateRegion { first, count })
    }

    fn mask(self) -> u32 {
        (low_bits(self.count.into()) as u32) << self.first
    }

    pub fn read(self, predicate: u32) -> u32 {
        (predicate & self.mask()) >> self.first
    }

    /// `predicate` with the low bits of `bits` in this place, where those of `enabled` allow.
    pub fn write(self, predicate: u32, bits: u32, enabled: u32) -> u32 {
        let changed = enabled << self.first & self.mask();
        predicate & !changed | bits << self.first & changed
    }

    pub fn overlaps(self, other: PredicateRegion) -> bool {
        self.mask() & other.mask() != 0
    }

    /// Whether an instruction can name it by its execution size and channel offset.
    pub fn is_legal(self, target: Target) -> bool {
        let step = if target.has(Feature::WideEncoding) { 8 } else { 4 };
        self.count.is_power_of_two() && self.first.is_multiple_of(self.count.max(step))
    }
}
