//! Finds the instruction that defined what another one reads, in a function before allocation.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;
use wavecheck_amd::banks::DWORD;
use wavecheck_amd::machine::{Body, Flags, Function, HALF, Operand, Register, Role};
use wavecheck_core::problem::Location;

use crate::kernel::shape::Shape;
use crate::kernel::steps::location;

/// How many copies are followed back from a use to the instruction that defined its value.
const MAX_COPIES: usize = 16;

/// The hash of a [`Shape`]. A collision only makes a hint that the kernel refuses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Signature(u64);

impl Signature {
    pub(super) fn of(function: &Function, index: usize) -> Signature {
        Signature(FxBuildHasher.hash_one(Shape::of(function, index)))
    }
}

/// One [`Unit`] of a register of the first function.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Name {
    /// With its offset in bytes.
    Virtual(u32, u16),
    Physical(Location),
}

/// A unit, as the instruction of the first function with this index reads it.
pub(super) type Wanted = (Name, usize);

/// How many bytes are followed as one: a dword, or a half where there are true 16-bit registers.
#[derive(Clone, Copy)]
pub(super) struct Unit(u16);

impl Unit {
    pub(super) fn of(allocated: &Body) -> Unit {
        let has_halves = allocated.operands.iter().filter_map(Operand::tuple).any(|it| it.bytes.len == HALF);
        Unit(if has_halves { HALF } else { DWORD })
    }

    pub(super) fn locations(self, first: Location, bytes: u16) -> impl Iterator<Item = Location> {
        (0..bytes).step_by(self.0.into()).map(move |byte| first.plus(byte))
    }

    /// Those that an operand of the first function names, if its width is `len`.
    pub(super) fn names(self, operand: &Operand, len: u16) -> impl Iterator<Item = Name> {
        let register = operand.register().map(|it| it.register);
        (0..len).step_by(self.0.into()).filter_map(move |byte| match register? {
            Register::Virtual { number, part } => {
                Some(Name::Virtual(number, part.map_or(0, |it| it.offset) + byte))
            }
            Register::Physical(physical) => Some(Name::Physical(location(physical.tuple()?).plus(byte))),
        })
    }

    fn all_names(self, body: &Body, operand: &Operand) -> impl Iterator<Item = Name> {
        self.names(operand, body.bytes(operand).map_or(0, |it| it.len))
    }

    /// Those of the first result of the instruction with this index.
    pub(super) fn written_by(self, body: &Body, at: usize) -> SmallVec<[Name; 4]> {
        body.operands(&body.insts[at]).first().into_iter().flat_map(|it| self.all_names(body, it)).collect()
    }
}

pub(super) struct Definitions<'f> {
    body: &'f Body<'f>,
    unit: Unit,
    signatures: &'f [Option<Signature>],
    rematerializable: FxHashMap<Signature, Vec<usize>>,
    /// The instructions that write each register.
    writers: FxHashMap<Name, SmallVec<[usize; 1]>>,
}

impl<'f> Definitions<'f> {
    pub(super) fn new(function: &'f Function<'f>, signatures: &'f [Option<Signature>], unit: Unit) -> Self {
        let body = &function.body;
        let mut definitions = Definitions {
            body,
            unit,
            signatures,
            rematerializable: FxHashMap::default(),
            writers: FxHashMap::default(),
        };
        for (at, inst) in body.insts.iter().enumerate() {
            if let Some(signature) = signatures[at].filter(|_| Shape::of(function, at).is_rematerializable())
            {
                definitions.rematerializable.entry(signature).or_default().push(at);
            }
            if body.registers(inst).next().is_some_and(|it| it.flags.contains(Flags::DEF)) {
                unit.written_by(body, at)
                    .into_iter()
                    .for_each(|name| definitions.writers.entry(name).or_default().push(at));
            }
        }
        definitions
    }

    /// The instructions with this signature that can be rematerialized, in order. None if there are none.
    pub(super) fn rematerializable(&self, signature: Signature) -> Option<&[usize]> {
        self.rematerializable.get(&signature).map(Vec::as_slice)
    }

    fn writers(&self, name: Name) -> &[usize] {
        self.writers.get(&name).map_or(&[], |all| all)
    }

    /// What another block reads comes from the one that ends at `end`, if it is written there.
    pub(super) fn seen_from(&self, (name, reader): Wanted, end: usize) -> Wanted {
        let blocks = &self.body.blocks;
        let insts = &blocks[blocks.partition_point(|block| block.insts.end < end)].insts;
        let is_written_here = self.writers(name).iter().any(|at| insts.contains(at));
        (name, if is_written_here && !insts.contains(&reader) { end - 1 } else { reader })
    }

    /// The instruction with this signature whose result `wanted` is, or is a copy of.
    pub(super) fn of(&self, wanted: Wanted, signature: Signature) -> Option<usize> {
        let (mut pending, body) = (vec![wanted], self.body);
        for _ in 0..MAX_COPIES {
            let (name, reader) = pending.pop()?;
            let all = self.writers(name);
            let (earlier, later) = all.split_at(all.partition_point(|&at| at < reader));
            // A write earlier in the reader's own block is the only one that can reach it.
            let start = body.blocks[body.block_of(reader)].insts.start;
            let count = if earlier.last().is_some_and(|&at| at >= start) { 1 } else { all.len() };
            let reaching = earlier.iter().rev().chain(later).copied().take(count);
            if let Some(at) = reaching.clone().find(|&at| self.signatures[at] == Some(signature)) {
                return Some(at);
            }
            let first = pending.len();
            for copy in reaching.filter(|&at| body.insts[at].role() == Role::Copy) {
                let source = body.operands(&body.insts[copy]).get(1)?;
                let position = self.unit.written_by(body, copy).iter().position(|&it| it == name)?;
                pending.extend(self.unit.all_names(body, source).nth(position).map(|name| (name, copy)));
            }
            pending[first..].reverse();
        }
        None
    }
}
