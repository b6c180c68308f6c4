//! The lanes of a wave, and sets of them.

use std::fmt;
use std::ops::{BitAnd, BitOr, BitXor, Sub};

use crate::bits::BitVec;

/// How many lanes run in lockstep.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum WaveSize {
    W8 = 8,
    W16 = 16,
    W32 = 32,
    W64 = 64,
}

impl WaveSize {
    pub fn new(lanes: usize) -> Option<WaveSize> {
        [Self::W8, Self::W16, Self::W32, Self::W64].into_iter().find(|size| size.lanes() == lanes)
    }

    #[inline]
    pub const fn lanes(self) -> usize {
        self as usize
    }

    /// Every lane of the wave.
    #[inline]
    pub const fn all(self) -> LaneMask {
        LaneMask::first(self.lanes())
    }
}

impl fmt::Display for WaveSize {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.lanes().fmt(f)
    }
}

/// A set of lanes: bit `n` stands for lane `n`.
///
/// There is no `!`, whose result would depend on the wave's size. Subtract from
/// [`WaveSize::all`] instead.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct LaneMask(pub u64);

impl LaneMask {
    pub const NONE: LaneMask = LaneMask(0);

    /// Lanes `0..count`.
    #[inline]
    pub const fn first(count: usize) -> LaneMask {
        LaneMask(if count >= 64 { u64::MAX } else { (1 << count) - 1 })
    }

    #[inline]
    pub const fn only(lane: usize) -> LaneMask {
        LaneMask(1 << lane)
    }

    #[inline]
    pub const fn contains(self, lane: usize) -> bool {
        self.0 >> lane & 1 == 1
    }

    #[inline]
    pub const fn is_empty(self) -> bool {
        self.0 == 0
    }

    #[inline]
    pub const fn count(self) -> usize {
        self.0.count_ones() as usize
    }

    /// The lanes `32 * block..32 * (block + 1)`, one a bit.
    #[inline]
    pub const fn in_block(self, block: usize) -> u32 {
        (self.0 >> (32 * block)) as u32
    }

    /// The inverse of [`LaneMask::in_block`].
    #[inline]
    pub const fn from_block(block: usize, lanes: u32) -> LaneMask {
        LaneMask((lanes as u64) << (32 * block))
    }

    /// Every lane of each quad that has one of these. A quad is four neighbouring lanes.
    pub fn whole_quads(self) -> LaneMask {
        LaneMask(whole_quads(self.0))
    }

    #[inline]
    pub fn lowest(self) -> Option<usize> {
        (!self.is_empty()).then_some(self.0.trailing_zeros() as usize)
    }

    /// The lanes, lowest first.
    #[inline]
    pub fn iter(mut self) -> impl Iterator<Item = usize> {
        std::iter::from_fn(move || {
            let lane = self.lowest()?;
            self.0 &= self.0 - 1;
            Some(lane)
        })
    }
}

/// [`LaneMask::whole_quads`], on numbers or on terms.
#[inline]
pub fn whole_quads<B: BitVec>(mask: B) -> B {
    let pairs = mask | mask >> 1;
    let firsts = (pairs | pairs >> 2) & B::wide(u64::MAX / 15);
    firsts | firsts << 1 | firsts << 2 | firsts << 3
}

impl FromIterator<usize> for LaneMask {
    fn from_iter<I: IntoIterator<Item = usize>>(lanes: I) -> LaneMask {
        lanes.into_iter().map(LaneMask::only).fold(LaneMask::NONE, BitOr::bitor)
    }
}

impl BitAnd for LaneMask {
    type Output = LaneMask;
    #[inline]
    fn bitand(self, other: LaneMask) -> LaneMask {
        LaneMask(self.0 & other.0)
    }
}

impl BitOr for LaneMask {
    type Output = LaneMask;
    #[inline]
    fn bitor(self, other: LaneMask) -> LaneMask {
        LaneMask(self.0 | other.0)
    }
}

impl BitXor for LaneMask {
    type Output = LaneMask;
    #[inline]
    fn bitxor(self, other: LaneMask) -> LaneMask {
        LaneMask(self.0 ^ other.0)
    }
}

impl Sub for LaneMask {
    type Output = LaneMask;
    #[inline]
    fn sub(self, other: LaneMask) -> LaneMask {
        LaneMask(self.0 & !other.0)
    }
}

/// Runs of lanes, as in `0-3, 8, 10-11`.
impl fmt::Display for LaneMask {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_empty() {
            return f.write_str("none");
        }
        let starts = LaneMask(self.0 & !(self.0 << 1));
        let ends = LaneMask(self.0 & !(self.0 >> 1));
        let runs: Vec<String> = (starts.iter().zip(ends.iter()))
            .map(|(start, end)| if start == end { start.to_string() } else { format!("{start}-{end}") })
            .collect();
        f.write_str(&runs.join(", "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn masks_print_as_runs() {
        assert_eq!(LaneMask(0b1101_0000_1111 | 1 << 63).to_string(), "0-3, 8, 10-11, 63");
        assert_eq!(WaveSize::W64.all().to_string(), "0-63");
        assert_eq!(LaneMask::NONE.to_string(), "none");
    }

    quickcheck::quickcheck! {
        fn a_mask_is_the_set_of_its_lanes(bits: u64) -> bool {
            let mask = LaneMask(bits);
            mask.iter().collect::<LaneMask>() == mask && mask.iter().count() == mask.count()
        }

        fn a_quad_is_whole_if_it_has_a_lane(bits: u64) -> bool {
            (0..64).all(|lane| LaneMask(bits).whole_quads().contains(lane) == (bits >> (lane & !3) & 15 != 0))
        }

        fn a_branch_splits_the_running_lanes(running: u64, taken: u64) -> bool {
            let (running, taken) = (LaneMask(running), LaneMask(taken));
            let (then, otherwise) = (running & taken, running - taken);
            (then & otherwise).is_empty() && then | otherwise == running
        }
    }
}
