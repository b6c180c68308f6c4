//! Pairs the paths of two functions, by the shape of their control flow alone.
//!
//! A node is a block of each function. From there both run along their jumps, up to a branch, an exit or a cut. The
//! two must then do the same kind of thing, and the proof shows that they decide alike. So any product is a sound one.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::code::{Action, Code, Exit, Pair};
use super::verdict::{Failure, Undecided};
use crate::order::postorder;

/// Duplication makes a block a part of several nodes, but not of this many on average.
const MAX_NODES_PER_BLOCK: usize = 16;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Cuts {
    /// Paths also end at each block that has several predecessors in both functions, under one number.
    /// Values are then merged where SSA form merges them, which lets code move between blocks.
    AtJoins,
    /// Paths go through joins, which lets a pass merge or duplicate their tails.
    AtBranches,
}

pub(super) struct Product {
    /// In reverse postorder, so an edge to a node that is not a later one closes a loop.
    pub(super) nodes: Vec<Node>,
    /// Whether a difference may come of pairing the wrong paths.
    pub(super) is_doubtful: bool,
}

pub(super) struct Node {
    /// By side. The phis of these blocks have run.
    pub(super) start: [usize; 2],
    /// The blocks that each side runs. A side that waits at a cut for the other has none.
    pub(super) paths: [Vec<usize>; 2],
    /// Two if it ends in a branch, with the way for zero first.
    pub(super) edges: SmallVec<[Edge; 2]>,
}

pub(super) struct Edge {
    pub(super) to: usize,
    /// The blocks that each side enters on the way. Only the last of them may have steps that matter, and those do not run.
    pub(super) entered: [SmallVec<[usize; 2]>; 2],
}

/// What a walk along both functions has come to.
enum Walk {
    Done(Product),
    /// The numbers of the cuts that one function came to without the other.
    Unshared(FxHashSet<u32>),
}

/// One function's control flow.
struct Flow<'p> {
    code: &'p Code<'p>,
    exits: Vec<Exit>,
    is_cut: Vec<bool>,
}

impl<'p> Flow<'p> {
    fn new(code: &'p Code, folds_branches: bool) -> Flow<'p> {
        let exits = code.blocks.iter().map(|it| it.exit).collect();
        let mut flow = Flow { code, exits, is_cut: vec![false; code.blocks.len()] };
        if folds_branches {
            for block in flow.reachable() {
                if let Exit::Branch { ways, .. } = flow.exits[block]
                    && let [first, second] = ways.map(|it| flow.destination(it))
                    && first == second
                    && code.blocks[first].phis.is_empty()
                {
                    flow.exits[block] = Exit::Jump(first);
                }
            }
        }
        flow
    }

    /// In postorder.
    fn reachable(&self) -> Vec<usize> {
        postorder(self.exits.len(), |block| self.exits[block].successors().iter().copied())
    }

    /// The blocks with several predecessors, by their numbers. Those that share a number are left out.
    fn joins(&self) -> FxHashMap<u32, usize> {
        let mut counts = vec![0_u32; self.exits.len()];
        counts[0] = 1;
        self.reachable()
            .into_iter()
            .flat_map(|it| self.exits[it].successors())
            .for_each(|&it| counts[it] += 1);
        let mut joins = FxHashMap::default();
        for (block, data) in self.code.blocks.iter().enumerate().filter(|&(block, _)| counts[block] > 1) {
            if let Some(number) = data.number {
                joins.entry(number).and_modify(|it| *it = None).or_insert(Some(block));
            }
        }
        joins.into_iter().filter_map(|(number, block)| Some((number, block?))).collect()
    }

    fn branches(&self) -> usize {
        self.reachable().into_iter().filter(|&it| matches!(self.exits[it], Exit::Branch { .. })).count()
    }

    /// Where a wave that enters `block` first has something to do, if undefining registers is nothing.
    fn destination(&self, mut block: usize) -> usize {
        for _ in 0..self.exits.len() {
            let is_idle = |action| matches!(action, Action::Undefine);
            let this = &self.code.blocks[block];
            match self.exits[block] {
                Exit::Jump(next)
                    if this.phis.is_empty() && this.steps.iter().all(|it| is_idle(it.action)) =>
                {
                    block = next
                }
                _ => break,
            }
        }
        block
    }

    /// `block`, and those after it up to the first that has steps or is a cut.
    fn enter(&self, block: usize) -> SmallVec<[usize; 2]> {
        let mut entered = SmallVec::<[usize; 2]>::from_slice(&[block]);
        while let [.., last] = entered[..]
            && let Exit::Jump(next) = self.exits[last]
            && self.code.blocks[last].steps.is_empty()
            && !self.is_cut[last]
            && !entered.contains(&next)
        {
            entered.push(next);
        }
        entered
    }

    /// The blocks from `start` on, and how the last of them ends.
    fn path(&self, start: usize) -> (Vec<usize>, Exit) {
        let (mut path, mut seen) = (vec![start], FxHashSet::from_iter([start]));
        loop {
            match self.exits[path[path.len() - 1]] {
                Exit::Jump(next) if !self.is_cut[next] && seen.insert(next) => path.push(next),
                exit => return (path, exit),
            }
        }
    }
}

impl Product {
    pub(super) fn new(pair: &Pair, cuts: Cuts) -> Result<Product, Failure> {
        // Before allocation a block that is empty in one function may have copies in the other.
        let mut flows = pair
            .sides
            .each_ref()
            .map(|it| Flow::new(it, cuts == Cuts::AtBranches || !pair.has_virtual_registers));
        let joins = flows.each_ref().map(Flow::joins);
        let mut common = FxHashSet::from_iter(
            joins[0].keys().copied().filter(|it| cuts == Cuts::AtJoins && joins[1].contains_key(it)),
        );
        loop {
            for (flow, joins) in flows.iter_mut().zip(&joins) {
                flow.is_cut.fill(false);
                common.iter().for_each(|number| flow.is_cut[joins[number]] = true);
            }
            match walk(&flows)? {
                Walk::Done(product) => return Ok(product),
                // The pass has duplicated these into some of their predecessors.
                Walk::Unshared(numbers) => common.retain(|it| !numbers.contains(it)),
            }
        }
    }
}

fn walk(flows: &[Flow; 2]) -> Result<Walk, Undecided> {
    let (mut starts, mut indices, mut unshared) = (vec![[0, 0]], FxHashMap::default(), FxHashSet::default());
    let (mut nodes, mut is_doubtful) = (Vec::new(), flows[1].branches() < flows[0].branches());
    let cut = |side: usize, block: usize| {
        flows[side].code.blocks[block].number.filter(|_| flows[side].is_cut[block])
    };
    while let Some(&start) = starts.get(nodes.len()) {
        if nodes.len() > MAX_NODES_PER_BLOCK * (flows[0].exits.len() + flows[1].exits.len()) {
            return Err(Undecided::OtherBranches);
        }
        let at_cut = [0, 1].map(|side| cut(side, start[side]));
        let waits = at_cut.map(|it| it.is_some() && at_cut[0] != at_cut[1]);
        let [(ours, our_exit), (theirs, their_exit)] = [0, 1].map(|side| {
            if waits[side] { (Vec::new(), Exit::Jump(start[side])) } else { flows[side].path(start[side]) }
        });
        let stops = [(0, our_exit), (1, their_exit)]
            .map(|(side, exit)| if let Exit::Jump(next) = exit { cut(side, next) } else { None });
        let mut successors = our_exit.successors();
        match (our_exit, their_exit) {
            _ if stops[0] != stops[1] => {
                // Where both have stopped, the first function is the one that still has every join.
                unshared.extend(stops[0].or(stops[1]));
                successors = &[];
            }
            (Exit::Jump(_), Exit::Jump(_)) => is_doubtful |= stops[0].is_none(),
            (Exit::Branch { tested: ours, .. }, Exit::Branch { tested: theirs, .. }) if ours == theirs => {}
            (Exit::Return { .. } | Exit::End, Exit::Return { .. } | Exit::End) => {}
            _ => return Err(Undecided::OtherBranches),
        }
        let edge = |(&ours, &theirs): (&usize, &usize)| {
            let entered = [(0, ours), (1, theirs)]
                .map(|(side, it)| if waits[side] { SmallVec::new() } else { flows[side].enter(it) });
            let next = [0, 1].map(|side| entered[side].last().copied().unwrap_or(start[side]));
            let to = *indices.entry(next).or_insert_with(|| {
                starts.push(next);
                starts.len() - 1
            });
            Edge { to, entered }
        };
        let edges = successors.iter().zip(their_exit.successors()).map(edge).collect();
        nodes.push(Node { start, paths: [ours, theirs], edges });
    }
    Ok(if unshared.is_empty() {
        Walk::Done(Product { nodes: in_reverse_postorder(nodes), is_doubtful })
    } else {
        Walk::Unshared(unshared)
    })
}

fn in_reverse_postorder(nodes: Vec<Node>) -> Vec<Node> {
    let order = postorder(nodes.len(), |node| nodes[node].edges.iter().map(|it| it.to));
    let mut ranks = vec![0; nodes.len()];
    order.into_iter().rev().enumerate().for_each(|(rank, node)| ranks[node] = rank);
    let mut ranked = Vec::from_iter(ranks.iter().zip(nodes));
    ranked.sort_by_key(|it| it.0);
    let renumber = |(_, mut node): (_, Node)| {
        node.edges.iter_mut().for_each(|it| it.to = ranks[it.to]);
        node
    };
    ranked.into_iter().map(renumber).collect()
}
