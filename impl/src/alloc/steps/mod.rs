//! The problem as one group sees it: steps over windows of register-sized pieces.
//!
//! Sub-register parts, masked writes, parallel copies and other banks all end here. Every later
//! pass knows only pieces, which are live, placed and spilled one by one, as in Mesa's NAK.

mod build;
mod copies;
mod operands;

use std::ops::Range;

use wavecheck_core::problem::{ClobberId, InstId, Lanes, Problem};

pub(super) use build::{Steps, build};

use super::flow::Rank;
use super::group::Group;
use super::liveness::Interval;
use super::regset::{Reg, RegSet};

/// One register's worth of one value.
pub(super) type Piece = u32;
pub(super) const NO_PIECE: Piece = Piece::MAX;

/// Step `n` reads at `2n` and writes at `2n + 1`.
pub(super) type Position = u32;

pub(super) struct Stream {
    pub(super) group: Group,
    pub(super) steps: Vec<Step>,
    pub(super) windows: Vec<Window>,
    /// The first step of each block by rank, and then the number of steps.
    pub(super) block_starts: Vec<u32>,
    pub(super) pieces: Vec<PieceInfo>,
    pub(super) shapes: Vec<Shape>,
    /// The steps that are calls.
    pub(super) calls: Vec<(Position, ClobberId)>,
    /// The sum of the windows' widths.
    pub(super) touches: u32,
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
    pub(super) fn windows_of(&self, step: u32) -> &[Window] {
        let start = step.checked_sub(1).map_or(0, |before| self.steps[before as usize].windows_end);
        &self.windows[start as usize..self.steps[step as usize].windows_end as usize]
    }

    pub(super) fn blocks(&self) -> Range<Rank> {
        0..self.block_starts.len() as Rank - 1
    }

    /// The registers that fixed operands name.
    pub(super) fn fixed_registers(&self) -> RegSet {
        self.shapes.iter().fold(RegSet::EMPTY, |all, shape| all | shape.fixed_run())
    }

    pub(super) fn windows_of_block(&self, block: Rank) -> &[Window] {
        let end_of =
            |steps: u32| steps.checked_sub(1).map_or(0, |last| self.steps[last as usize].windows_end);
        let steps = self.steps_of(block);
        &self.windows[end_of(steps.start) as usize..end_of(steps.end) as usize]
    }

    pub(super) fn destroyed_by(&self, problem: &Problem, clobber: ClobberId) -> RegSet {
        problem.clobbers[clobber].get(self.group.bank).map_or(RegSet::EMPTY, RegSet::from)
    }

    /// What any of the calls destroys.
    pub(super) fn clobbered(&self, problem: &Problem) -> RegSet {
        self.calls.iter().fold(RegSet::EMPTY, |all, &(_, clobber)| all | self.destroyed_by(problem, clobber))
    }

    /// Whether a piece that is live throughout `interval` must outlive a call.
    pub(super) fn has_call_within(&self, interval: Interval) -> bool {
        let next = self.calls.get(self.calls.partition_point(|&(call, _)| call < interval.start));
        next.is_some_and(|&(call, _)| call + 1 < interval.end)
    }

    /// Whether a register should be booked for `piece` before the walk.
    pub(super) fn needs_plan(&self, piece: Piece) -> bool {
        let info = &self.pieces[piece as usize];
        info.linked || info.follows || info.fixed.is_some() || info.writes > 1
    }

    /// The pieces that windows chain `piece` to.
    pub(super) fn bundle_of(&self, piece: Piece) -> Range<Piece> {
        let before = self.pieces[..=piece as usize].iter().rev().take_while(|info| info.follows).count();
        let after = self.pieces[piece as usize..].iter().take_while(|info| info.linked).count();
        piece - before as Piece..piece + after as Piece + 1
    }

    /// Where among `allowed` a bundle can start, so that its first window is well placed.
    pub(super) fn bundle_starts(&self, bundle: Range<Piece>, allowed: RegSet) -> RegSet {
        let shape = &self.shapes[self.pieces[bundle.start as usize].shape as usize];
        shape.starts & allowed.run_starts(bundle.len() as u16)
    }
}

#[derive(Clone, Copy)]
pub(super) struct Step {
    pub(super) moment: Moment,
    pub(super) kind: StepKind,
    windows_end: u32,
}

/// Orders the edits that different groups make.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Moment {
    /// The instruction that the edits go before.
    pub(super) inst: InstId,
    /// Rises through each block, since one instruction can take several steps.
    pub(super) serial: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum StepKind {
    /// The group's operands of an instruction.
    Inst,
    /// The same, of an instruction that can be repeated to make its pieces again.
    Constant,
    /// The same, of the next of [`Stream::calls`].
    Call,
    /// One end or both of a [`Transfer`].
    Transfer,
    /// Reads one piece and writes another with the same contents, in the same register if it can.
    Rename,
    /// The last step of every block: the last chance to move, and the branch's fixed reads.
    Exit,
}

/// Pieces that must be in consecutive registers during a step.
#[derive(Clone, Copy)]
pub(super) struct Window {
    pub(super) first: Piece,
    /// Where the window's pieces start in tables with an entry for each piece of each window.
    touch: u32,
    /// The index among the allocation's locations that reports the window's place.
    pub(super) operand: u32,
    pub(super) shape: u32,
    pub(super) count: u16,
    /// How many bytes into the first register the operand starts.
    pub(super) skew: u16,
    /// For a write: the index among its step's windows of the read that it replaces.
    pub(super) tie: Option<u16>,
    pub(super) role: Role,
}

impl Window {
    pub(super) fn pieces(&self) -> Range<Piece> {
        self.first..self.first + Piece::from(self.count)
    }

    /// Each piece, with the index of this touch of it.
    pub(super) fn touches(&self) -> impl Iterator<Item = (Piece, usize)> + use<> {
        self.pieces().zip(self.touch as usize..)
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

/// Where a window of `count` pieces may start.
#[derive(Clone, Copy)]
pub(super) struct Shape {
    pub(super) starts: RegSet,
    pub(super) count: u16,
    pub(super) fixed: Option<Reg>,
    pub(super) hint: Option<Reg>,
    pub(super) lingers: bool,
}

impl Shape {
    /// The registers of a fixed window, and none of any other.
    pub(super) fn fixed_run(&self) -> RegSet {
        self.fixed.map_or(RegSet::EMPTY, |start| RegSet::run(start, self.count))
    }
}

/// The shape of one piece in any register. Every stream has it.
pub(super) const ANYWHERE: u32 = 0;

#[derive(Clone, Copy)]
pub(super) struct PieceInfo {
    /// A piece that this one is copied or tied to, and one that it is copied or tied from.
    pub(super) partners: [Piece; 2],
    /// The shape of the most demanding window that starts at this piece.
    pub(super) shape: u32,
    /// The register that the first fixed window puts it in.
    pub(super) fixed: Option<Reg>,
    /// How many steps write it, counted no further than the type holds.
    pub(super) writes: u8,
    /// Some window holds both this piece and the next.
    pub(super) linked: bool,
    /// The piece before this one is linked.
    pub(super) follows: bool,
}

/// A move that renaming cannot stand for: between groups, to or from a home, or of part of a
/// register. Its ends are indices among the allocation's locations.
pub(super) struct Transfer {
    pub(super) moment: Moment,
    pub(super) to: u32,
    pub(super) from: u32,
    pub(super) bytes: u16,
    pub(super) lanes: Lanes,
}
