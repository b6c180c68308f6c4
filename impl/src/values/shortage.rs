//! What is said when room runs out: who holds it, and how the rest is cut up.

use std::fmt;
use std::ops::Range;
use std::panic::Location;
use std::rc::Rc;

use crate::alloc::regset::Reg;

/// A register file, or LDS.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Storage {
    /// The SGPRs.
    Scalar,
    /// The VGPRs.
    Vector,
    /// The AGPRs, of which only CDNA has any.
    Accumulator,
    /// A workgroup's LDS, which is counted in bytes.
    Shared,
}

impl Storage {
    fn units(self) -> &'static str {
        ["SGPRs", "VGPRs", "AGPRs", "bytes of LDS"][self as usize]
    }

    /// Such as `v3` or `v[0:3]`. It is not empty.
    pub(crate) fn place(self, Range { start, end }: Range<u32>) -> impl fmt::Display {
        let prefix = ["s", "v", "a", "lds"][self as usize];
        fmt::from_fn(move |out| match end - start {
            1 if self != Storage::Shared => write!(out, "{prefix}{start}"),
            _ => write!(out, "{prefix}[{start}:{}]", end - 1),
        })
    }

    fn places(self, places: &[Range<u32>]) -> String {
        Vec::from_iter(places.iter().map(|it| self.place(it.clone()).to_string())).join(" ")
    }
}

/// What errors call a value.
#[derive(Clone)]
pub(crate) struct Name {
    pub(super) given: Option<Rc<str>>,
    requested: &'static Location<'static>,
}

impl Name {
    #[track_caller]
    pub(super) fn here() -> Name {
        Name { given: None, requested: Location::caller() }
    }
}

impl fmt::Display for Name {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.given {
            Some(name) => write!(out, "`{name}`"),
            None => write!(out, "the value from {}:{}", self.requested.file(), self.requested.line()),
        }
    }
}

/// A value that is in the way.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Holder {
    /// Its name in backticks, or else where it was asked for.
    pub name: String,
    /// What it holds.
    pub places: Vec<Range<u32>>,
}

/// A request for which there is no room. Sizes count registers, or bytes of LDS.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Shortage {
    /// What has run out.
    pub storage: Storage,
    /// The value that was asked for.
    pub name: String,
    /// How much it needs.
    pub size: u32,
    /// How much of that must lie side by side.
    pub chunk: u32,
    /// Each chunk must start at a multiple of this, plus the phase.
    pub alignment: u32,
    /// See `alignment`.
    pub phase: u32,
    /// Who holds the rest, lowest first.
    pub holders: Vec<Holder>,
    /// What is free, lowest first.
    pub gaps: Vec<Range<u32>>,
}

impl std::error::Error for Shortage {}

impl fmt::Display for Shortage {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Shortage { storage, name, size, chunk, alignment, phase, holders, gaps } = self;
        let total = |places: &[Range<u32>]| places.iter().map(Range::len).sum::<usize>();
        write!(out, "out of {}: {name} needs {size}", storage.units())?;
        if *chunk > 1 {
            write!(out, ", {chunk} in a row")?;
        }
        if *alignment > 1 {
            write!(out, ", where start % {alignment} == {phase}")?;
        }
        let (free, held) = (total(gaps), holders.iter().map(|it| total(&it.places)).sum::<usize>());
        write!(out, "\n  {free} of {} are free", free + held)?;
        if let Some(longest) = gaps.iter().map(Range::len).max() {
            write!(out, ", at most {longest} in a row: {}", storage.places(gaps))?;
        }
        holders.iter().try_for_each(|Holder { name, places }| {
            write!(out, "\n  {name} holds {}: {}", total(places), storage.places(places))
        })
    }
}

/// Joins the registers that follow one another.
pub(super) fn runs(registers: impl Iterator<Item = Reg>) -> Vec<Range<u32>> {
    let mut runs = Vec::<Range<u32>>::new();
    for register in registers.map(u32::from) {
        match runs.last_mut() {
            Some(run) if run.end == register => run.end += 1,
            _ => runs.push(register..register + 1),
        }
    }
    runs
}
