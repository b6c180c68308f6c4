//! Numbers the register units of two functions alike: registers, spill slots and the states of memory.
//!
//! A unit is a dword. Where a function names half of a vector register, each vector unit is a half.

use std::ops::Range;

use rustc_hash::FxHashMap;
use wavecheck_amd::banks::{DWORD, File, VCC};
use wavecheck_amd::machine::{AGPRS, Bytes, HALF, Tuple, VGPRS};

use crate::refusal::Side;

pub(super) type Unit = u32;

/// Units that lie side by side.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Span {
    pub(super) first: Unit,
    pub(super) len: u16,
    pub(super) is_vector: bool,
}

impl Span {
    pub(super) const VCC: Span = Span::scalar(VCC as Unit, 2);
    pub(super) const EXEC: Span = Span::VCC.next(2);
    pub(super) const SCC: Span = Span::EXEC.next(1);
    pub(super) const M0: Span = Span::SCC.next(1);
    pub(super) const MODE: Span = Span::M0.next(1);
    pub(super) const FLAT_SCRATCH: Span = Span::MODE.next(2);
    /// One for each address space that shares no byte with another.
    pub(super) const MEMORY: Span = Span::FLAT_SCRATCH.next(4);
    /// Takes what is written to the null register.
    pub(super) const DISCARDED: Span = Span::MEMORY.next(2);
    const FIRST_VECTOR: Unit = Span::DISCARDED.next(0).first;

    const fn scalar(first: Unit, len: u16) -> Span {
        Span { first, len, is_vector: false }
    }

    const fn next(self, len: u16) -> Span {
        Span::scalar(self.first + self.len as Unit, len)
    }

    pub(super) fn units(self) -> Range<Unit> {
        self.first..self.first + Unit::from(self.len)
    }

    pub(super) fn part(self, skipped: u16, len: u16) -> Span {
        Span { first: self.first + Unit::from(skipped), len, ..self }
    }

    pub(super) fn overlaps(self, other: Span) -> bool {
        self.first < other.units().end && other.first < self.units().end
    }
}

/// What has units besides the physical registers.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Storage {
    Virtual(u32),
    /// With the function that it belongs to, if the two do not number their slots alike.
    Slot(u32, Option<Side>),
    /// Holds a value between the steps of one instruction.
    Temporary(u32),
}

pub(super) struct Units {
    /// The size of a vector unit.
    pub(super) grain: u16,
    is_vector: Vec<bool>,
    /// By whether it holds vectors too, and by its size, since a pass may give a register another class.
    spans: FxHashMap<(Storage, bool, u16), Span>,
}

impl Units {
    pub(super) fn new(has_halves: bool) -> Units {
        let mut units = Units {
            grain: if has_halves { HALF } else { DWORD },
            is_vector: vec![false; Span::FIRST_VECTOR as usize],
            spans: FxHashMap::default(),
        };
        units.is_vector.resize(units.physical_count(), true);
        units
    }

    pub(super) fn count(&self) -> usize {
        self.is_vector.len()
    }

    /// They come first.
    pub(super) fn physical_count(&self) -> usize {
        Span::FIRST_VECTOR as usize + usize::from((VGPRS + AGPRS) * (DWORD / self.grain))
    }

    pub(super) fn is_vector(&self, unit: Unit) -> bool {
        self.is_vector[unit as usize]
    }

    pub(super) fn of_tuple(&self, tuple: Tuple) -> Span {
        let is_vector = tuple.file != File::Scalar;
        let file = Span { first: if is_vector { Span::FIRST_VECTOR } else { 0 }, len: 0, is_vector };
        self.within(file, tuple.together().bytes)
    }

    /// The file and the number of the general register that has `unit`.
    pub(super) fn register(&self, unit: Unit) -> Option<(File, u16)> {
        let vector = unit.checked_sub(Span::FIRST_VECTOR).map(|it| it / Unit::from(DWORD / self.grain));
        match vector.map(u16::try_from) {
            None => (unit < Span::VCC.units().end).then_some((File::Scalar, unit as u16)),
            Some(Ok(number @ ..VGPRS)) => Some((File::Vector, number)),
            Some(number) => {
                number.ok().filter(|it| it - VGPRS < AGPRS).map(|it| (File::Accumulator, it - VGPRS))
            }
        }
    }

    pub(super) fn of(&mut self, storage: Storage, is_vector: bool, bytes: u16) -> Span {
        let whole = self
            .within(Span { first: self.count() as Unit, len: 0, is_vector }, Bytes { offset: 0, len: bytes });
        *self.spans.entry((storage, is_vector, bytes)).or_insert_with(|| {
            self.is_vector.resize(whole.units().end as usize, is_vector);
            whole
        })
    }

    pub(super) fn within(&self, whole: Span, bytes: Bytes) -> Span {
        let size = if whole.is_vector { self.grain } else { DWORD };
        whole.part(bytes.offset / size, bytes.len.div_ceil(size))
    }

    pub(super) fn bytes(&self, span: Span) -> u16 {
        span.len * if span.is_vector { self.grain } else { DWORD }
    }
}
