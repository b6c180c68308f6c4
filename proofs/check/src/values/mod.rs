//! Whether every read gets its value, in every lane and on every path.
//!
//! The checker follows one arbitrary lane. For that lane exec is one bit, and so is each saved mask.
//! A read gives rise to a *need*: "these bytes of a value are in this register unit, whenever the
//! lane is on". Needs are carried backward, as weakest preconditions. A move changes where a need
//! looks, a copy changes what it wants, and a masked write does either only where the lane is on.
//! A mask instruction rewrites the condition.
//!
//! A need is met where one instruction writes both its sides, or where what it wants is undefined.
//! If it meets a definition that leaves its register out, all that remains is that this point cannot
//! be reached under its condition. Should that get to the entry, it can, and the allocation is wrong.
//! So a spill on the wrong side of an exec change fails by itself, with no pattern written for it.
//!
//! Of the problem's edges only the wave's are used, and all that is taken from a branch is what it
//! shows of the lane's bit in the mask that it tests. Nothing is shared with the allocator, not even liveness.

mod cells;
mod exit;
mod explain;
mod masks;
mod needs;
mod step;
mod trace;
mod writes;

use std::collections::BTreeSet;

use cranelift_entity::{EntityRef, SecondaryMap};
use wavecheck_core::problem::{Allocation, BlockId, Layout, Problem};

use crate::condition::Condition;
use crate::verdict::{Fault, Undecided, Verdict};
use cells::Numbering;
use exit::Exit;
use masks::Masks;
use needs::{Claim, Need, Needs, Wanted};
use trace::{Event, TraceId, Traces};
use writes::{Write, Writes};

/// How many needs may cross edges in search of a better explanation.
const EXPLAINING_BUDGET: usize = 20_000_000;

pub(crate) fn check(problem: &Problem, allocation: &Allocation) -> Verdict {
    let numbering = Numbering::new(problem, allocation);
    let mut search = Search::new(Writes { problem, allocation, numbering: &numbering });
    match search.run(Start::AllReads) {
        Ok(None) => Verdict::Holds,
        Err(why) => Verdict::Undecided(why),
        Ok(Some(merged)) => {
            search.explains = true;
            let trace = search.run(Start::AllReads).ok().flatten().unwrap_or(merged);
            Verdict::Fault(Fault::Lost(Box::new(search.explain(trace))))
        }
    }
}

#[derive(Clone, Copy)]
enum Start {
    AllReads,
    /// One need, just before the edit with this index.
    BeforeEdit(usize, Need),
}

struct Search<'a> {
    code: Writes<'a>,
    masks: Masks<'a>,
    traces: Traces,
    needs: Needs,
    /// Whether needs are kept apart, so that each one's trace is true of its whole condition.
    explains: bool,
    /// The blocks in postorder, in which order most needs reach a block before it is searched.
    order: Vec<BlockId>,
    /// The edges into each block: the source's place in `order`, and which of its successors the block is.
    entries: SecondaryMap<BlockId, Vec<(usize, usize)>>,
    /// The first place in `order` of a block that goes back round a loop. None before it leads to a loop.
    first_latch: usize,
    /// Those of the step in hand.
    writes: Vec<Write>,
    taken: Vec<Need>,
    result_is_needed: bool,
}

impl<'a> Search<'a> {
    fn new(code: Writes<'a>) -> Search<'a> {
        let (problem, order) = (code.problem, postorder(code.problem));
        let mut entries = SecondaryMap::<BlockId, Vec<_>>::new();
        for (rank, &id) in order.iter().enumerate() {
            problem.blocks[id]
                .successors
                .iter()
                .enumerate()
                .for_each(|(way, &next)| entries[next].push((rank, way)));
        }
        let latches = order.iter().enumerate().flat_map(|(rank, &id)| {
            entries[id].iter().map(|&(source, _)| source).filter(move |&source| source <= rank)
        });
        Search {
            first_latch: latches.min().unwrap_or(usize::MAX),
            masks: Masks::new(problem),
            traces: Traces::default(),
            needs: Needs::new(code.numbering.grains, code.numbering.cells),
            explains: false,
            code,
            order,
            entries,
            writes: Vec::new(),
            taken: Vec::new(),
            result_is_needed: false,
        }
    }

    /// The trace of a need that fails, if one does.
    fn run(&mut self, start: Start) -> Result<Option<TraceId>, Undecided> {
        let (problem, allocation) = (self.code.problem, self.code.allocation);
        self.needs.restart(!self.explains);
        let mut exits: Vec<Exit> =
            (0..self.order.len()).map(|rank| Exit::new(rank >= self.first_latch)).collect();
        let is_seeded = |rank: &usize| match start {
            Start::AllReads => true,
            Start::BeforeEdit(index, _) => self.order[*rank] == problem.block_of(allocation.edits[index].0),
        };
        let mut queue: BTreeSet<usize> = (0..self.order.len()).filter(is_seeded).collect();
        let (mut doubt, mut rank) = (None, 0);
        let mut budget = if self.explains { EXPLAINING_BUDGET } else { usize::MAX };
        // Sweeping on, and not starting again after each back edge, keeps nested loops cheap.
        while let Some(&next) = queue.range(rank..).next().or(queue.first()) {
            rank = next;
            queue.remove(&rank);
            let block = self.order[rank];
            let needs = self.back_over_block(block, &mut exits[rank], start);
            budget = budget.checked_sub(needs.len()).ok_or(Undecided::TooComplex)?;
            if self.masks.conditions.is_exhausted() {
                return Err(Undecided::TooComplex);
            }
            for need in needs.iter().filter(|_| block.index() == 0) {
                match need.claim {
                    Claim::Equal { wanted: Wanted::Grain(_), .. } => {}
                    Claim::Doubtful => doubt = self.reason_for_doubt(need.trace),
                    Claim::Equal { .. } | Claim::Unreachable => return Ok(Some(need.trace)),
                }
            }
            for (before, way) in self.entries[block].clone() {
                let on_edge = self.masks.on_edge(self.order[before], way);
                needs
                    .iter()
                    .for_each(|&need| self.cross(need, on_edge, self.order[before], &mut exits[before]));
                queue.extend(exits[before].has_pending().then_some(before));
            }
        }
        doubt.map_or(Ok(None), Err)
    }

    fn back_over_block(&mut self, block: BlockId, exit: &mut Exit, start: Start) -> Vec<Need> {
        let is_first = exit.hand_over(|need| self.needs.add(need, &mut self.masks.conditions));
        let (insts, edits) = (self.code.problem.blocks[block].insts(), &self.code.allocation.edits);
        let mut edit = self.code.problem.blocks[block]
            .insts()
            .next_back()
            .map_or(0, |last| self.code.allocation.edit_indices(last).end);
        for inst in insts.rev() {
            self.back_over_inst(inst, is_first && matches!(start, Start::AllReads));
            while edits[..edit].last().is_some_and(|(before, _)| *before == inst) {
                edit -= 1;
                self.back_over_edit(edit);
                match start {
                    Start::BeforeEdit(index, need) if is_first && index == edit => {
                        self.needs.add(need, &mut self.masks.conditions)
                    }
                    _ => {}
                }
            }
        }
        self.needs.take_all()
    }

    /// Hands a need to the end of `before`, unless it is known there already.
    fn cross(
        &mut self,
        mut need: Need,
        [for_any, for_one]: [Condition; 2],
        before: BlockId,
        exit: &mut Exit,
    ) {
        // A scalar that is needed whatever the lane does is the same in all, so any one lane can speak for it.
        let is_scalar = |grain| {
            let problem = self.code.problem;
            problem.banks[problem.values[self.code.numbering.value_of(grain)].bank].layout == Layout::Scalar
        };
        let is_of_the_wave = for_any != for_one
            && need.when == Condition::ALWAYS
            && matches!(need.claim, Claim::Equal { wanted: Wanted::Grain(grain), .. } if is_scalar(grain));
        let on_edge = if is_of_the_wave { for_one } else { for_any };
        let conditions = &mut self.masks.conditions;
        need.when = conditions.and(need.when, on_edge);
        if need.when == Condition::NEVER {
            return;
        }
        if !self.explains {
            exit.merge(need, conditions);
        } else if let Some(need) = exit.keep_apart(need, conditions) {
            need.trace = self.traces.extend(need.trace, Event::Entered(before));
        }
    }
}

/// The blocks that the entry reaches.
fn postorder(problem: &Problem) -> Vec<BlockId> {
    let successors = |block| problem.blocks[BlockId::new(block)].successors.iter().map(|next| next.index());
    crate::order::postorder(problem.blocks.len(), successors).into_iter().map(BlockId::new).collect()
}
