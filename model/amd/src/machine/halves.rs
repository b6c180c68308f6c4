//! Sets of the 16-bit halves of an operand or a register, which are the smallest parts that MIR names.

use std::ops::{BitAnd, BitOr, Not};

use super::Bytes;

pub const HALF: u16 = 2;

/// A bit for each half. The widest tuple has 64.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Halves(u64);

impl Halves {
    pub const NONE: Halves = Halves(0);
    pub const ALL: Halves = Halves(u64::MAX);

    /// Those that `bytes` touch.
    pub fn of(bytes: Bytes) -> Halves {
        let below = |half: u16| 1_u64.unbounded_shl(half.into()).wrapping_sub(1);
        Halves(below(bytes.end().div_ceil(HALF)) & !below(bytes.offset / HALF))
    }

    /// Those that the lowest `len` bytes touch.
    pub fn low(len: u16) -> Halves {
        Halves::of(Bytes { offset: 0, len })
    }

    pub fn only(half: usize) -> Halves {
        Halves(1_u64.unbounded_shl(half as u32))
    }

    pub fn contains(self, half: usize) -> bool {
        self & Halves::only(half) != Halves::NONE
    }

    /// The bits of the lowest four.
    pub(super) fn bits(self) -> u64 {
        (0..4).filter(|&half| self.contains(half)).map(|half| 0xffff << (16 * half)).sum()
    }

    /// Those that have any of these bits.
    pub(super) fn with_bits(bits: u64) -> Halves {
        Halves((0..4).filter(|half| bits >> (16 * half) & 0xffff != 0).map(|half| 1 << half).sum())
    }

    /// Those that lie in `part`, counted from its start.
    pub fn within(self, part: Bytes) -> Halves {
        Halves((self & Halves::of(part)).0.unbounded_shr((part.offset / HALF).into()))
    }

    /// Undoes [`Halves::within`].
    pub fn placed(self, part: Bytes) -> Halves {
        Halves(self.0.unbounded_shl((part.offset / HALF).into())) & Halves::of(part)
    }

    /// Each stretch of neighbours, from the lowest.
    pub fn runs(mut self) -> impl Iterator<Item = Bytes> {
        std::iter::from_fn(move || {
            let first = (self != Halves::NONE).then(|| self.0.trailing_zeros())?;
            let run =
                Bytes { offset: first as u16 * HALF, len: (self.0 >> first).trailing_ones() as u16 * HALF };
            self = self & !Halves::of(run);
            Some(run)
        })
    }
}

impl BitOr for Halves {
    type Output = Halves;

    fn bitor(self, other: Halves) -> Halves {
        Halves(self.0 | other.0)
    }
}

impl BitAnd for Halves {
    type Output = Halves;

    fn bitand(self, other: Halves) -> Halves {
        Halves(self.0 & other.0)
    }
}

impl Not for Halves {
    type Output = Halves;

    fn not(self) -> Halves {
        Halves(!self.0)
    }
}
