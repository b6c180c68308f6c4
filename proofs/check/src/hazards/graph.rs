//! The basic blocks of machine code, and a forward analysis over them.

use std::collections::{BTreeSet, VecDeque};
use std::ops::Range;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// An instruction after which the next one need not run, with the numbers of those that can.
pub(super) type Transfer = (usize, SmallVec<[usize; 2]>);

#[derive(Default)]
pub(super) struct Block {
    /// By their numbers in the function.
    pub(super) insts: Range<usize>,
    pub(super) successors: SmallVec<[usize; 2]>,
    pub(super) predecessors: SmallVec<[usize; 2]>,
}

pub(super) struct Graph {
    pub(super) blocks: Vec<Block>,
}

impl Graph {
    /// `transfers` are in order, and name only instructions below `count`.
    pub(super) fn new(count: usize, transfers: &[Transfer]) -> Graph {
        let after = transfers.iter().flat_map(|(at, targets)| targets.iter().copied().chain([at + 1]));
        let mut starts: Vec<usize> = after.chain([0, count]).collect();
        starts.sort_unstable();
        starts.dedup();
        let mut graph = Graph {
            blocks: starts.windows(2).map(|it| Block { insts: it[0]..it[1], ..Block::default() }).collect(),
        };
        let mut transfers = transfers.iter().peekable();
        for from in 0..graph.blocks.len() {
            let end = graph.blocks[from].insts.end;
            let successors: SmallVec<[usize; 2]> = match transfers.next_if(|(at, _)| at + 1 == end) {
                Some((_, targets)) => targets.iter().map(|&target| graph.block_of(target)).collect(),
                None => (end < count).then_some(from + 1).into_iter().collect(),
            };
            successors.iter().for_each(|&to| graph.blocks[to].predecessors.push(from));
            graph.blocks[from].successors = successors;
        }
        graph
    }

    pub(super) fn block_of(&self, inst: usize) -> usize {
        self.blocks.partition_point(|block| block.insts.end <= inst)
    }

    /// The state at the start of each block. `run` takes a state through a block, and `join` adds a
    /// state to another and says whether that changed it. Every block runs, also one that nothing leads to.
    pub(super) fn flow<S: Clone + Default>(
        &self,
        run: impl FnMut(&Block, &mut S),
        join: impl Fn(&mut S, &S) -> bool,
    ) -> Vec<S> {
        self.flow_by_edge(run, |entry, state, _| join(entry, state))
    }

    /// The same, where `join` is also told whether the edge leads elsewhere than to the next block.
    pub(super) fn flow_by_edge<S: Clone + Default>(
        &self,
        mut run: impl FnMut(&Block, &mut S),
        join: impl Fn(&mut S, &S, bool) -> bool,
    ) -> Vec<S> {
        self.flow_by_index(|block, state| run(&self.blocks[block], state), join)
    }

    /// The same, where `run` is given the number of the block.
    pub(super) fn flow_by_index<S: Clone + Default>(
        &self,
        mut run: impl FnMut(usize, &mut S),
        join: impl Fn(&mut S, &S, bool) -> bool,
    ) -> Vec<S> {
        let (mut entries, mut stale) =
            (vec![S::default(); self.blocks.len()], BTreeSet::from_iter(0..self.blocks.len()));
        while let Some(at) = stale.pop_first() {
            let mut state = entries[at].clone();
            run(at, &mut state);
            stale.extend(
                self.blocks[at]
                    .successors
                    .iter()
                    .filter(|&&next| join(&mut entries[next], &state, next != at + 1)),
            );
        }
        entries
    }

    /// The first instruction of each block on a shortest way from one instruction to another, after the
    /// first one's own. None if the edges between blocks that `allows` give no way.
    pub(super) fn path(
        &self,
        first: usize,
        second: usize,
        allows: impl Fn(usize, usize) -> bool,
    ) -> Option<Vec<usize>> {
        let (from, to) = (self.block_of(first), self.block_of(second));
        if from == to && first < second {
            return Some(Vec::new());
        }
        let (mut came_from, mut queue) = (FxHashMap::default(), VecDeque::from([from]));
        while !came_from.contains_key(&to) {
            let at = queue.pop_front()?;
            for &next in self.blocks[at].successors.iter().filter(|&&next| allows(at, next)) {
                came_from.entry(next).or_insert_with(|| {
                    queue.push_back(next);
                    at
                });
            }
        }
        let back = std::iter::successors(Some(to), |at| Some(came_from[at]).filter(|&before| before != from));
        let mut path: Vec<usize> = back.map(|block| self.blocks[block].insts.start).collect();
        path.reverse();
        Some(path)
    }
}
