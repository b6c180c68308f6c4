//! The order in which blocks are scanned, their loops, and the linear and logical edges in that order.
//!
//! Guarantees that every block has one rank, and that in a reducible graph only back edges lead to a
//! lower one. Loops are found as in Havlak, "Nesting of Reducible and Irreducible Loops" (1997), but
//! irreducible ones get no special care, since only the quality of an allocation depends on them.

use cranelift_entity::EntityRef;
use wavecheck_core::problem::{Block, BlockId, Problem};

use super::group::Reach;
use super::lists::Lists;

/// A block's index in the scan order.
pub(super) type Rank = u32;

/// A reverse postorder in which each loop's blocks are together. Only the quality of an allocation
/// depends on it: an irreducible or unreachable region is merely ordered less well.
pub(super) struct Cfg {
    pub(super) order: Vec<BlockId>,
    /// The innermost loop of each rank, named by its header's rank.
    innermost: Vec<Option<Rank>>,
    /// Meaningful at the ranks of headers.
    loops: Vec<Loop>,
    wave: Graph,
    lanes: Graph,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Loop {
    pub(super) header: Rank,
    pub(super) last: Rank,
    parent: Option<Rank>,
}

pub(super) struct Graph {
    pub(super) successors: Lists<Rank>,
    /// By rising rank.
    pub(super) predecessors: Lists<Rank>,
}

impl Cfg {
    pub(super) fn new(problem: &Problem) -> Cfg {
        let postorder: Vec<BlockId> = reverse_postorder(problem);
        let outer = enclosing_headers(&Graph::new(problem, &postorder, |block| &block.successors));
        let count = postorder.len();
        let members: Vec<(u32, Rank)> =
            (0..count as Rank).map(|at| (outer.parent[at as usize].unwrap_or(count as u32), at)).collect();
        let members = Lists::group(count + 1, &members);

        // A plain reverse postorder may put a block that leaves a loop amid its body. Listing the loop
        // forest depth first makes each loop one range of positions, which next-use distances rely on.
        let (mut order, mut innermost) = (Vec::with_capacity(count), Vec::with_capacity(count));
        let mut loops = vec![Loop::default(); count];
        let mut open = vec![(None::<Rank>, members[count as u32].iter())];
        while let Some((current, rest)) = open.last_mut() {
            let (current, rank) = (*current, order.len() as Rank);
            let Some(&at) = rest.next() else {
                if let Some(header) = current {
                    loops[header as usize].last = rank - 1;
                }
                open.pop();
                continue;
            };
            order.push(postorder[at as usize]);
            if outer.is_header[at as usize] {
                loops[rank as usize] = Loop { header: rank, last: rank, parent: current };
                open.push((Some(rank), members[at].iter()));
                innermost.push(Some(rank));
            } else {
                innermost.push(current);
            }
        }
        debug_assert_eq!(order.len(), count, "every block has a rank");
        let wave = Graph::new(problem, &order, |block| &block.successors);
        let lanes = Graph::new(problem, &order, |block| &block.lane_successors);
        Cfg { order, innermost, loops, wave, lanes }
    }

    /// The loops around a block, innermost first.
    pub(super) fn loops_around(&self, block: Rank) -> impl Iterator<Item = Loop> {
        let named = |header: Option<Rank>| header.map(|header| self.loops[header as usize]);
        std::iter::successors(named(self.innermost[block as usize]), move |inner| named(inner.parent))
    }

    /// The edges that the values of a group flow along.
    pub(super) fn graph_for(&self, reach: Reach) -> &Graph {
        if reach == Reach::ActiveLanes { &self.lanes } else { &self.wave }
    }
}

impl Graph {
    fn new(problem: &Problem, order: &[BlockId], edges: impl Fn(&Block) -> &[BlockId]) -> Graph {
        let mut ranks = vec![0; order.len()];
        (0..).zip(order).for_each(|(rank, block)| ranks[block.index()] = rank);
        let mut pairs = Vec::with_capacity(order.len() * 2);
        for (from, &block) in (0..).zip(order) {
            pairs.extend(edges(&problem.blocks[block]).iter().map(|to| (from, ranks[to.index()])));
        }
        let successors = Lists::group(order.len(), &pairs);
        pairs.iter_mut().for_each(|(from, to)| std::mem::swap(from, to));
        Graph { successors, predecessors: Lists::group(order.len(), &pairs) }
    }
}

/// Every block: first those that the entry reaches, then the rest.
fn reverse_postorder(problem: &Problem) -> Vec<BlockId> {
    let mut seen = vec![false; problem.blocks.len()];
    let mut order = Vec::with_capacity(seen.len());
    let mut path = Vec::new();
    for root in problem.blocks.keys() {
        let first = order.len();
        let mut next = Some(root);
        loop {
            if let Some(block) = next.filter(|block| !std::mem::replace(&mut seen[block.index()], true)) {
                path.push((block, problem.blocks[block].successors.iter()));
            }
            let Some((block, successors)) = path.last_mut() else { break };
            next = successors.next_back().copied();
            if next.is_none() {
                order.push(*block);
                path.pop();
            }
        }
        order[first..].reverse();
    }
    order
}

struct Nesting {
    /// The header of the innermost loop that holds a block and that it does not head.
    parent: Vec<Option<Rank>>,
    is_header: Vec<bool>,
}

/// Finds natural loops, inner ones first, in a graph ranked in reverse postorder. Each loop found
/// collapses into its header, so deep nests cost no more than shallow ones.
fn enclosing_headers(graph: &Graph) -> Nesting {
    let count = graph.predecessors.keys();
    let mut nesting = Nesting { parent: vec![None; count], is_header: vec![false; count] };
    let mut collapsed: Vec<Rank> = (0..count as Rank).collect();
    let mut pending = Vec::new();
    for header in (0..count as Rank).rev() {
        pending.extend(graph.predecessors[header].iter().filter(|&&latch| latch >= header));
        nesting.is_header[header as usize] = !pending.is_empty();
        while let Some(mut block) = pending.pop() {
            // Union-find with path halving: the outermost loop found so far that holds the block.
            while collapsed[block as usize] != block {
                collapsed[block as usize] = collapsed[collapsed[block as usize] as usize];
                block = collapsed[block as usize];
            }
            if block > header {
                collapsed[block as usize] = header;
                nesting.parent[block as usize] = Some(header);
                pending.extend(&graph.predecessors[block]);
            }
        }
    }
    nesting
}
