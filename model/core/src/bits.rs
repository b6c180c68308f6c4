//! Bit vectors that are either numbers or a solver's terms, and named fields of instruction words.
//!
//! Code that is generic over [`BitVec`] runs on machine integers in the product and on z3 terms in
//! the proofs, so the proofs are about the code that ships. Such code cannot branch on data. It
//! chooses with [`BitVec::select`], and gathers a [`Truth`] that its caller turns into an error.

use std::ops::{BitAnd, BitOr, BitXor, Not, Range, Shl, Shr};

/// A truth value, which may depend on unknowns.
pub trait Truth:
    Copy + From<bool> + BitAnd<Output = Self> + BitOr<Output = Self> + Not<Output = Self>
{
    fn implies(self, other: Self) -> Self {
        !self | other
    }

    #[inline]
    fn xor(self, other: Self) -> Self {
        self & !other | !self & other
    }
}

impl Truth for bool {}

/// An unsigned number of fixed width. Shifts are logical, and by less than the width.
pub trait BitVec:
    Copy
    + From<u32>
    + BitAnd<Output = Self>
    + BitOr<Output = Self>
    + BitXor<Output = Self>
    + Not<Output = Self>
    + Shl<u32, Output = Self>
    + Shr<u32, Output = Self>
{
    type Truth: Truth;

    fn wrapping_add(self, other: Self) -> Self;
    fn wrapping_sub(self, other: Self) -> Self;
    fn equals(self, other: Self) -> Self::Truth;
    /// Unsigned `<`.
    fn below(self, other: Self) -> Self::Truth;
    fn select(condition: Self::Truth, then: Self, otherwise: Self) -> Self;
    /// The low bits of a constant, as many as the vector has.
    fn wide(bits: u64) -> Self;
    /// The number, if it depends on no unknown.
    fn known(self) -> Option<u64>;

    /// The same number wherever `condition` holds. A term may become simpler.
    #[inline]
    fn given(self, _condition: Self::Truth) -> Self {
        self
    }

    #[inline]
    fn is(self, constant: u32) -> Self::Truth {
        self.equals(constant.into())
    }

    #[inline]
    fn within(self, range: Range<u32>) -> Self::Truth {
        self.wrapping_sub(range.start.into()).below((range.end - range.start).into())
    }

    #[inline]
    fn masked(self, mask: u32) -> Self {
        self & mask.into()
    }
}

macro_rules! machine_integers {
    ($($integer:ty),*) => {$(
        impl BitVec for $integer {
            type Truth = bool;

            #[inline]
            fn wrapping_add(self, other: Self) -> Self {
                self.wrapping_add(other)
            }

            #[inline]
            fn wrapping_sub(self, other: Self) -> Self {
                self.wrapping_sub(other)
            }

            #[inline]
            fn equals(self, other: Self) -> bool {
                self == other
            }

            #[inline]
            fn below(self, other: Self) -> bool {
                self < other
            }

            #[inline]
            fn select(condition: bool, then: Self, otherwise: Self) -> Self {
                if condition { then } else { otherwise } }

            #[inline]
            fn wide(bits: u64) -> Self {
                bits as $integer
            }

            #[inline]
            fn known(self) -> Option<u64> {
                Some(self.into())
            }
        }
    )*};
}

machine_integers!(u32, u64);

/// Whether two ranges, each a start and a length that is not zero, have anything in common.
#[inline]
pub fn overlap<B: BitVec>([a, a_len]: [B; 2], [b, b_len]: [B; 2]) -> B::Truth {
    a.below(b.wrapping_add(b_len)) & b.below(a.wrapping_add(a_len))
}

/// The first of the units of `1 << shift` bytes that a range touches, and the one after the last.
#[inline]
pub fn units_touched<B: BitVec>([start, len]: [B; 2], shift: u32) -> [B; 2] {
    [start >> shift, start.wrapping_add(len).wrapping_add(((1 << shift) - 1).into()) >> shift]
}

/// `align` is a power of two.
#[inline]
pub fn is_aligned<B: BitVec>(offset: B, align: u32) -> B::Truth {
    offset.masked(align - 1).is(0)
}

/// Where the bits of a value lie in an instruction's 32-bit words. Bit 32 is the second word's lowest.
///
/// A field is up to four runs of bits. The default field has none, and holds only zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Field {
    /// The bits of a value that the runs hold. It comes first, since it tells most fields apart.
    value_mask: u32,
    runs: [Run; 4],
    len: u8,
}

/// `width` bits, from bit `at` of the words and from bit `to` of the value.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Run {
    at: u8,
    to: u8,
    width: u8,
}

impl Run {
    #[inline(always)]
    const fn ones(self) -> u32 {
        ((1_u64 << self.width) - 1) as u32
    }
}

impl Field {
    pub const NONE: Field = Field { value_mask: 0, runs: [Run { at: 0, to: 0, width: 0 }; 4], len: 0 };

    /// A field of adjacent bits, which must lie in one word.
    #[inline(always)]
    pub const fn bits(bits: Range<u8>) -> Field {
        Field::NONE.and(bits, 0)
    }

    /// This field, and also `bits`, which hold the value from its bit `to` on.
    #[inline(always)]
    pub const fn and(mut self, bits: Range<u8>, to: u8) -> Field {
        assert!(bits.start < bits.end && bits.start / 32 == (bits.end - 1) / 32, "a run lies in one word");
        self.runs[self.len as usize] = Run { at: bits.start, to, width: bits.end - bits.start };
        self.value_mask |= self.runs[self.len as usize].ones() << to;
        self.len += 1;
        self
    }

    /// The part of this field that holds the value's bits in `mask`, of which there are at most four.
    pub fn only(self, mask: u32) -> Field {
        let bits = self.runs().flat_map(|run| (0..run.width).map(move |n| (run.at + n, run.to + n)));
        bits.filter(|(_, to)| mask >> to & 1 == 1)
            .fold(Field::default(), |field, (at, to)| field.and(at..at + 1, to))
    }

    /// The part of this field that holds the value's lowest `count` bits.
    pub fn lowest(self, count: u8) -> Field {
        let runs = self.runs().filter(|run| run.to < count);
        runs.fold(Field::NONE, |field, run| field.and(run.at..run.at + run.width.min(count - run.to), run.to))
    }

    /// The same field, `distance` bits further into the words.
    pub fn moved(self, distance: u8) -> Field {
        self.runs().fold(Field::NONE, |field, Run { at, to, width }| {
            field.and(at + distance..at + distance + width, to)
        })
    }

    /// A field whose value is this one's, with `high`'s above it.
    pub fn then(self, high: Field) -> Field {
        let width = (u32::BITS - self.value_mask().leading_zeros()) as u8;
        high.runs().fold(self, |field, run| field.and(run.at..run.at + run.width, width + run.to))
    }

    #[inline(always)]
    fn runs(&self) -> impl Iterator<Item = Run> {
        self.runs[..usize::from(self.len).min(4)].iter().copied()
    }

    /// The bits of a value that the field can hold.
    #[inline(always)]
    pub fn value_mask(&self) -> u32 {
        self.value_mask
    }

    /// The bits of the words that the field takes.
    #[inline(always)]
    pub fn word_mask<const WORDS: usize>(&self) -> [u32; WORDS] {
        let mut words = [0; WORDS];
        for run in self.runs() {
            words[usize::from(run.at / 32)] |= run.ones() << (run.at % 32);
        }
        words
    }

    #[inline(always)]
    pub fn get<B: BitVec>(&self, words: &[B]) -> B {
        let mut value = B::from(0);
        for run in self.runs() {
            let word = words[usize::from(run.at / 32)];
            value = value | (word >> u32::from(run.at % 32)).masked(run.ones()) << run.to.into();
        }
        value
    }

    /// Writes `value` into the field, which must still be clear, and says whether all of it fits.
    #[inline(always)]
    #[must_use]
    pub fn put<B: BitVec>(&self, words: &mut [B], value: B) -> B::Truth {
        for run in self.runs() {
            let word = &mut words[usize::from(run.at / 32)];
            *word = *word | (value >> run.to.into()).masked(run.ones()) << u32::from(run.at % 32);
        }
        value.masked(!self.value_mask()).is(0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SPLIT: Field = Field::bits(59..61).and(14..15, 2);

    quickcheck::quickcheck! {
        fn a_value_fits_exactly_when_it_reads_back(value: u8) -> bool {
            let (mut words, value) = ([0_u32; 2], u32::from(value % 16));
            SPLIT.put(&mut words, value) == (SPLIT.get(&words) == value)
        }
    }

    #[test]
    fn a_part_of_a_field_keeps_its_bits_in_place() {
        let part = SPLIT.only(0b110);
        assert_eq!((part.value_mask(), part.word_mask()), (0b110, [1 << 14, 1 << 28]));
    }
}
