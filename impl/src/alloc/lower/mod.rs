//! Lowers the problem to what each group sees: a stream of steps whose operands are register units.
//!
//! A *unit* is one register's worth of one value. Each has its own live range, and is assigned and
//! spilled by itself, as in Mesa's NAK. So a partly written tuple holds only the registers that it
//! needs, and a tuple is contiguous only at the steps that name it.
//!
//! Guarantees that a write replaces its units whole. Sub-register writes, masked writes that keep
//! inactive lanes, parallel copies and other banks all end here, so no later pass knows of them.

mod build;
mod copies;
mod operands;

use std::ops::Range;

use wavecheck_core::problem::{ClobberId, InstId, Lanes, Problem};

pub(super) use build::{Lowered, build};

use super::cfg::Rank;
use super::group::Group;
use super::liveness::Interval;
use super::regset::{Reg, RegSet};
use super::trace::Names;

/// One register's worth of one value.
pub(super) type Unit = u32;
pub(super) const NO_UNIT: Unit = Unit::MAX;

/// A program point. Step `n` reads at `2n` and writes at `2n + 1`.
pub(super) type Position = u32;

/// The function as one group sees it, in the order of the ranks.
pub(super) struct Stream {
    pub(super) group: Group,
    pub(super) steps: Vec<Step>,
    pub(super) operands: Vec<UnitOperand>,
    /// The first step of each block by rank, and then the number of steps.
    pub(super) block_starts: Vec<u32>,
    pub(super) units: Vec<UnitInfo>,
    pub(super) classes: Vec<TupleClass>,
    /// The steps that are calls.
    pub(super) calls: Vec<(Position, ClobberId)>,
    /// The sum of the operands' widths.
    pub(super) occurrences: u32,
    pub(super) names: Names,
}

impl Stream {
    pub(super) fn steps_of(&self, block: Rank) -> Range<u32> {
        self.block_starts[block as usize]..self.block_starts[block as usize + 1]
    }

    pub(super) fn positions_of(&self, block: Rank) -> Range<Position> {
        let steps = self.steps_of(block);
        steps.start * 2..steps.end * 2
    }

    /// A step's reads, then what it undefines, then its writes.
    pub(super) fn operands_of(&self, step: u32) -> &[UnitOperand] {
        let start = step.checked_sub(1).map_or(0, |before| self.steps[before as usize].operands_end);
        &self.operands[start as usize..self.steps[step as usize].operands_end as usize]
    }

    pub(super) fn blocks(&self) -> Range<Rank> {
        0..self.block_starts.len() as Rank - 1
    }

    /// The registers that fixed operands name.
    pub(super) fn fixed_registers(&self) -> RegSet {
        self.classes.iter().fold(RegSet::EMPTY, |all, class| all | class.fixed_run())
    }

    pub(super) fn operands_of_block(&self, block: Rank) -> &[UnitOperand] {
        let end_of =
            |steps: u32| steps.checked_sub(1).map_or(0, |last| self.steps[last as usize].operands_end);
        let steps = self.steps_of(block);
        &self.operands[end_of(steps.start) as usize..end_of(steps.end) as usize]
    }

    pub(super) fn clobbered_by(&self, problem: &Problem, clobber: ClobberId) -> RegSet {
        problem.clobbers[clobber].get(self.group.bank).map_or(RegSet::EMPTY, RegSet::from)
    }

    /// What any of the calls destroys.
    pub(super) fn clobbered(&self, problem: &Problem) -> RegSet {
        self.calls.iter().fold(RegSet::EMPTY, |all, &(_, clobber)| all | self.clobbered_by(problem, clobber))
    }

    /// Whether a unit that is live throughout `interval` must outlive a call.
    pub(super) fn has_call_within(&self, interval: Interval) -> bool {
        let next = self.calls.get(self.calls.partition_point(|&(call, _)| call < interval.start));
        next.is_some_and(|&(call, _)| call + 1 < interval.end)
    }

    /// Whether a greedy choice at its definition would serve `unit` badly.
    pub(super) fn needs_precolouring(&self, unit: Unit) -> bool {
        let info = &self.units[unit as usize];
        info.linked || info.follows || info.fixed.is_some() || info.writes > 1
    }

    /// The bundle of `unit`: all that overlapping tuples chain it to, and that had best stay contiguous.
    pub(super) fn bundle_of(&self, unit: Unit) -> Range<Unit> {
        let before = self.units[..=unit as usize].iter().rev().take_while(|info| info.follows).count();
        let after = self.units[unit as usize..].iter().take_while(|info| info.linked).count();
        unit - before as Unit..unit + after as Unit + 1
    }

    /// Where among `allowed` a bundle can start, so that its first operand is well placed.
    pub(super) fn bundle_starts(&self, bundle: Range<Unit>, allowed: RegSet) -> RegSet {
        let class = &self.classes[self.units[bundle.start as usize].class as usize];
        class.starts & allowed.run_starts(bundle.len() as u16)
    }
}

#[derive(Clone, Copy)]
pub(super) struct Step {
    pub(super) point: InsertPoint,
    pub(super) kind: StepKind,
    operands_end: u32,
}

/// Orders the edits that different groups make.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct InsertPoint {
    /// The instruction that the edits go before.
    pub(super) inst: InstId,
    /// Rises through each block, since one instruction can take several steps.
    pub(super) serial: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum StepKind {
    /// The group's operands of an instruction.
    Inst,
    /// The same, of an instruction that has no inputs, and so can be rematerialized.
    Constant,
    /// The same, of the next of [`Stream::calls`].
    Call,
    /// One end or both of an [`ExplicitMove`].
    Move,
    /// Reads one unit and writes another with the same contents, in the same register if they can be coalesced.
    /// Otherwise a move in these lanes does it.
    Copy(Lanes),
    /// The last step of every block: the last chance to move, and the branch's fixed reads.
    BlockEnd,
}

/// Units that must be in consecutive registers during a step.
#[derive(Clone, Copy)]
pub(super) struct UnitOperand {
    pub(super) first: Unit,
    /// Where the operand's units start in tables with an entry for each unit of each operand.
    occurrence: u32,
    /// The index among the allocation's locations that reports the operand's register.
    pub(super) location: u32,
    pub(super) class: u32,
    pub(super) count: u16,
    /// How many bytes into the first register the operand starts.
    pub(super) sub_offset: u16,
    /// For a write: the index among its step's operands of the read that it replaces.
    pub(super) tie: Option<u16>,
    pub(super) role: Role,
}

impl UnitOperand {
    pub(super) fn units(&self) -> Range<Unit> {
        self.first..self.first + Unit::from(self.count)
    }

    /// Each unit, with the index of this occurrence of it.
    pub(super) fn occurrences(&self) -> impl Iterator<Item = (Unit, usize)> + use<> {
        self.units().zip(self.occurrence as usize..)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Read,
    LateRead,
    Undefine,
    Write,
    EarlyWrite,
}

impl Role {
    pub(super) fn reads(self) -> bool {
        matches!(self, Role::Read | Role::LateRead)
    }

    pub(super) fn writes(self) -> bool {
        matches!(self, Role::Write | Role::EarlyWrite)
    }
}

/// A register class for operands of `count` units: the registers at which they may start.
#[derive(Clone, Copy)]
pub(super) struct TupleClass {
    pub(super) starts: RegSet,
    pub(super) count: u16,
    pub(super) fixed: Option<Reg>,
    pub(super) hint: Option<Reg>,
    pub(super) lingers: bool,
}

impl TupleClass {
    /// The registers of a fixed operand, and none of any other.
    pub(super) fn fixed_run(&self) -> RegSet {
        self.fixed.map_or(RegSet::EMPTY, |start| RegSet::run(start, self.count))
    }
}

/// The class of one unit in any register. Every stream has it.
pub(super) const ANYWHERE: u32 = 0;

#[derive(Clone, Copy)]
pub(super) struct UnitInfo {
    /// A unit that this one is copied or tied to, and one that it is copied or tied from.
    pub(super) affinities: [Unit; 2],
    /// The class of the most demanding operand that starts at this unit.
    pub(super) class: u32,
    /// The register that the first fixed operand puts it in.
    pub(super) fixed: Option<Reg>,
    /// How many steps write it, counted no further than the type holds.
    pub(super) writes: u8,
    /// Some operand holds both this unit and the next.
    pub(super) linked: bool,
    /// The unit before this one is linked.
    pub(super) follows: bool,
}

/// A copy that cannot be coalesced: between groups, to or from a home, or of part of a
/// register. Its ends are indices among the allocation's locations.
pub(super) struct ExplicitMove {
    pub(super) point: InsertPoint,
    pub(super) to: u32,
    pub(super) from: u32,
    pub(super) bytes: u16,
    pub(super) lanes: Lanes,
}
