//! Sets of registers that live on the stack and fit one cache line.

use std::ops::{BitAnd, BitOr, Sub};

use wavecheck_core::bits::BitVec;
use wavecheck_core::problem::RegisterSet;

/// A register's index in its bank.
pub(crate) type Reg = u16;

/// The size of the largest bank that the allocator takes.
pub(crate) const MAX_REGISTERS: usize = 512;
pub const WORDS: usize = MAX_REGISTERS / 64;

/// The registers at which `count` members of a set start in a row. The words have 64 bits.
#[inline]
pub fn run_starts<B: BitVec>(set: [B; WORDS], count: u16) -> [B; WORDS] {
    let with_next = |starts: [B; WORDS], at: usize| {
        starts[at] & (starts[at] >> 1 | starts.get(at + 1).map_or(0.into(), |&above| above << 63))
    };
    (1..count).fold(set, |starts, _| std::array::from_fn(|at| with_next(starts, at)))
}

/// The multiples of a power of two.
pub fn multiples_of(step: u16) -> [u64; WORDS] {
    match step {
        0..64 => [u64::MAX / ((1 << step.max(1)) - 1); WORDS],
        _ => RegSet::from_iter((0..MAX_REGISTERS as Reg).step_by(step.into())).0,
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct RegSet([u64; WORDS]);

impl RegSet {
    pub(super) const EMPTY: RegSet = RegSet([0; WORDS]);
    pub(super) const ALL: RegSet = RegSet([u64::MAX; WORDS]);

    pub(crate) fn run(start: Reg, count: u16) -> RegSet {
        (start..start + count).collect()
    }

    pub(super) fn multiples_of(step: u16) -> RegSet {
        RegSet(multiples_of(step))
    }

    pub(crate) fn contains(&self, reg: Reg) -> bool {
        self.0.get(usize::from(reg / 64)).is_some_and(|word| word >> (reg % 64) & 1 == 1)
    }

    pub(crate) fn contains_run(&self, start: Reg, count: u16) -> bool {
        (0..count).all(|index| self.contains(start.saturating_add(index)))
    }

    pub(crate) fn insert(&mut self, reg: Reg) {
        self.0[usize::from(reg / 64)] |= 1 << (reg % 64);
    }

    pub(crate) fn remove(&mut self, reg: Reg) {
        self.0[usize::from(reg / 64)] &= !(1 << (reg % 64));
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.iter().fold(0, |all, word| all | word) == 0
    }

    pub(crate) fn len(&self) -> usize {
        self.0.iter().map(|word| word.count_ones() as usize).sum()
    }

    pub(super) fn run_starts(self, count: u16) -> RegSet {
        RegSet(run_starts(self.0, count))
    }

    /// The members, lowest first.
    pub(crate) fn iter(self) -> impl Iterator<Item = Reg> {
        let (mut index, mut word) = (0, self.0[0]);
        std::iter::from_fn(move || {
            while word == 0 {
                index += 1;
                word = *self.0.get(index)?;
            }
            let bit = word.trailing_zeros();
            word &= word - 1;
            Some(index as Reg * 64 + bit as Reg)
        })
    }

    /// Its `count` lowest members.
    pub(super) fn lowest_few(mut self, mut count: usize) -> RegSet {
        for word in &mut self.0 {
            let own = word.count_ones() as usize;
            let rest = if own > count { (0..count).fold(*word, |rest, _| rest & (rest - 1)) } else { 0 };
            (*word, count) = (*word ^ rest, count.saturating_sub(own));
        }
        self
    }

    pub(super) fn lowest(self) -> Option<Reg> {
        self.iter().next()
    }
}

impl From<&RegisterSet> for RegSet {
    fn from(set: &RegisterSet) -> RegSet {
        const BLOCK: usize = usize::BITS as usize;
        let mut words = [0; WORDS];
        for (index, &block) in set.as_slice().iter().take(MAX_REGISTERS / BLOCK).enumerate() {
            words[index * BLOCK / 64] |= (block as u64) << (index * BLOCK % 64);
        }
        RegSet(words)
    }
}

impl FromIterator<Reg> for RegSet {
    fn from_iter<I: IntoIterator<Item = Reg>>(regs: I) -> RegSet {
        let mut set = RegSet::EMPTY;
        regs.into_iter().for_each(|reg| set.insert(reg));
        set
    }
}

impl BitAnd for RegSet {
    type Output = RegSet;
    fn bitand(self, other: RegSet) -> RegSet {
        RegSet(std::array::from_fn(|i| self.0[i] & other.0[i]))
    }
}

impl BitOr for RegSet {
    type Output = RegSet;
    fn bitor(self, other: RegSet) -> RegSet {
        RegSet(std::array::from_fn(|i| self.0[i] | other.0[i]))
    }
}

impl Sub for RegSet {
    type Output = RegSet;
    fn sub(self, other: RegSet) -> RegSet {
        RegSet(std::array::from_fn(|i| self.0[i] & !other.0[i]))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn set(members: &[Reg]) -> RegSet {
        members.iter().copied().collect()
    }

    #[test]
    fn each_operation_gives_its_members() {
        let (a, b) = (set(&[0, 63, 64, 511]), set(&[63, 100]));
        let wide: RegisterSet = [1, 65, 511, 512].into_iter().collect();
        for (name, result, members) in [
            ("union", a | b, &[0, 63, 64, 100, 511][..]),
            ("intersection", a & b, &[63]),
            ("difference", a - b, &[0, 64, 511]),
            ("run", RegSet::run(127, 2), &[127, 128]),
            ("none of the lowest", a.lowest_few(0), &[]),
            ("the lowest, over two words", a.lowest_few(3), &[0, 63, 64]),
            ("more of the lowest than there are", b.lowest_few(9), &[63, 100]),
            ("small multiples", RegSet::multiples_of(32) & RegSet::run(0, 100), &[0, 32, 64, 96]),
            ("large multiples", RegSet::multiples_of(256), &[0, 256]),
            ("an alignment below a register", RegSet::multiples_of(0) & b, &[63, 100]),
            ("a model's set, cut to size", RegSet::from(&wide), &[1, 65, 511]),
        ] {
            assert_eq!(result.iter().collect::<Vec<_>>(), members, "{name}");
            assert_eq!((result.len(), result.is_empty()), (members.len(), members.is_empty()), "{name}");
            assert_eq!(result.lowest(), members.first().copied(), "{name}");
        }
    }

    #[test]
    fn runs_cross_words_and_stop_at_the_end() {
        let set = RegSet::run(62, 4) | RegSet::run(510, 2);
        assert_eq!(set.run_starts(3).iter().collect::<Vec<_>>(), [62, 63]);
        assert_eq!((set.run_starts(2) & RegSet::multiples_of(2)).iter().collect::<Vec<_>>(), [62, 64, 510]);
        assert!(set.contains_run(62, 4) && !set.contains_run(511, 2));
    }
}
