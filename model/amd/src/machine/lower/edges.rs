//! The wave's and the lanes' edges between the problem's blocks.
//!
//! MIR has only the wave's. An inactive lane goes the way that the wave goes when exec is
//! empty, until an instruction widens exec again. That holds for the control flow that LLVM lowers.
//! The checker takes nothing from these edges, so an allocation that they misled would be refused.

use cranelift_entity::{EntityRef, SecondaryMap};
use smallvec::SmallVec;
use wavecheck_core::problem::{BlockId, Problem};

use crate::machine::Body;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum ExecChange {
    #[default]
    None,
    Narrows,
    Widens,
    /// Begins or ends a strict region, which only WWM values take part in. To the others it is no change.
    Strict,
    Any,
}

/// A block of the problem: a block of the text, up to and with its next change of exec.
#[derive(Clone, Copy, Default)]
pub(super) struct Segment {
    /// The position of the block of the text.
    pub(super) block: usize,
    pub(super) ends_block: bool,
    pub(super) change: ExecChange,
    /// The block of the text that the wave goes to only when exec is empty, or, for the checker, `vcc`.
    pub(super) empty_edge: Option<usize>,
    pub(super) has_lane_operand: bool,
}

/// Gives the blocks their edges. Returns the blocks in which some lanes are inactive.
pub(super) fn link(problem: &mut Problem, body: &Body, segments: &[Segment]) -> SecondaryMap<BlockId, bool> {
    let mut firsts = vec![BlockId::new(0); body.blocks.len()];
    segments
        .iter()
        .enumerate()
        .rev()
        .for_each(|(index, segment)| firsts[segment.block] = BlockId::new(index));
    for ((id, block), segment) in problem.blocks.iter_mut().zip(segments) {
        if segment.ends_block {
            let mut successors = body.blocks[segment.block].successors.clone();
            successors.sort_by_key(|&next| Some(next) != segment.empty_edge);
            block.successors = successors.into_iter().map(|next| firsts[next]).collect();
        } else {
            block.successors.push(BlockId::new(id.index() + 1));
        }
    }
    let mut search =
        Search { problem, segments, seen: SecondaryMap::new(), inactive_in: SecondaryMap::new() };
    let lane_edges: Vec<_> = problem.blocks.keys().map(|block| search.lane_successors(block)).collect();
    let inactive_in = search.inactive_in;
    problem.blocks.values_mut().zip(lane_edges).for_each(|(block, edges)| block.lane_successors = edges);
    inactive_in
}

struct Search<'a> {
    problem: &'a Problem,
    segments: &'a [Segment],
    /// For each block, the last search that reached it with its lane off, and with it on.
    seen: SecondaryMap<BlockId, [Option<BlockId>; 2]>,
    inactive_in: SecondaryMap<BlockId, bool>,
}

impl Search<'_> {
    fn lane_successors(&mut self, from: BlockId) -> SmallVec<[BlockId; 2]> {
        let mut found = SmallVec::new();
        if self.is_bypassed(from) {
            return found;
        }
        let mut pending = SmallVec::<[(BlockId, bool); 8]>::new();
        self.leave(from, true, &mut pending);
        while let Some((block, is_on)) = pending.pop() {
            if self.seen[block][usize::from(is_on)].replace(from) == Some(from) {
                continue;
            }
            if is_on && !self.is_bypassed(block) {
                found.push(block);
            } else {
                self.inactive_in[block] |= !is_on;
                self.leave(block, is_on, &mut pending);
            }
        }
        found
    }

    /// Whether lanes have no business in a block that only brings other lanes back.
    fn is_bypassed(&self, block: BlockId) -> bool {
        let segment = self.segments[block.index()];
        segment.change == ExecChange::Widens && !segment.has_lane_operand && block.index() > 0
    }

    /// Adds where a lane goes from `block`, and whether it is then on.
    fn leave(&self, block: BlockId, is_on: bool, pending: &mut SmallVec<[(BlockId, bool); 8]>) {
        let segment = self.segments[block.index()];
        let successors = &self.problem.blocks[block].successors[..];
        let (when_empty, when_running) = match segment.empty_edge {
            Some(_) => successors.split_at(1),
            None => (successors, successors),
        };
        let (may_be_on, may_be_off) = match segment.change {
            ExecChange::None | ExecChange::Strict => (is_on, !is_on),
            ExecChange::Narrows => (is_on, true),
            ExecChange::Widens => (true, false),
            ExecChange::Any => (true, true),
        };
        pending.extend(when_running.iter().filter(|_| may_be_on).map(|&next| (next, true)));
        pending.extend(when_empty.iter().filter(|_| may_be_off).map(|&next| (next, false)));
    }
}
