//! Finds the branches at which the waves of a workgroup may part, and the paths that then meet at one barrier.

use fixedbitset::FixedBitSet;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use wavecheck_amd::exec::step::{EXEC, SCALARS, SCC, VCC};
use wavecheck_amd::isa::{Role, code};
use wavecheck_amd::op::{Control, Kind, Tested, Unit};

use super::super::code::{Code, Line};
use super::knowledge::{REGISTERS, for_each_written, registers};
use crate::hazards::graph::{Block, Graph};

/// The registers that may differ between waves.
#[derive(Clone)]
struct Divergent(FixedBitSet);

impl Default for Divergent {
    fn default() -> Divergent {
        Divergent(FixedBitSet::with_capacity(REGISTERS))
    }
}

impl Divergent {
    fn step(&mut self, code: &Code, line: &Line) {
        let (op, touches) = (line.op(), code.reach(line));
        let is_computed =
            matches!(op.kind, Kind::Scalar(_) | Kind::SaveExec(_) | Kind::Vector(_) | Kind::Dual);
        let mut sources = touches.iter().filter(|it| it.role != Role::Write).map(|it| registers(it.halves));
        let is_divergent = !(is_computed || op.unit == Unit::ScalarMemory || op.control().is_some())
            || line.facts.reads.scc && self.0[SCC]
            || line.facts.reads.exec && self.0[EXEC]
            || sources.any(|it| self.0.contains_any_in_range(it));
        for_each_written(line, touches, |written| self.0.set_range(written, is_divergent));
    }

    fn decides(&self, line: &Line) -> bool {
        match line.control() {
            Some(Control::BranchIf { tested: Tested::Scc, .. }) => self.0[SCC],
            Some(Control::BranchIf { tested: Tested::Vcc, .. }) => self.0[VCC],
            Some(Control::BranchIf { tested: Tested::Exec, .. }) => self.0[EXEC],
            _ => false,
        }
    }
}

/// By their instructions.
fn divergent_branches(code: &Code) -> FixedBitSet {
    let mut branches = FixedBitSet::with_capacity(code.lines.len());
    let run = |block: &Block, state: &mut Divergent| {
        if block.insts.start == 0 || block.predecessors.is_empty() {
            // Whatever comes in a VGPR, and the wave's id. Code that is called may be given anything.
            state.0.insert_range(if block.insts.start == 0 { SCALARS.. } else { 0.. });
            state.0.insert_range(code::TTMPS.start as usize..code::TTMPS.end as usize);
        }
        code.lines[block.insts.clone()].iter().for_each(|line| state.step(code, line));
        branches.set(block.insts.end - 1, state.decides(&code.lines[block.insts.end - 1]));
    };
    code.paths.graph.flow(run, |known, new| {
        let is_more = !new.0.is_subset(&known.0);
        known.0.union_with(&new.0);
        is_more
    });
    branches
}

/// For barriers, by block and instruction, the numbers that they share with those at which other waves can be meanwhile.
pub(super) type Meetings = FxHashMap<(usize, usize), SmallVec<[usize; 2]>>;

/// `partings` are the blocks at whose end waves are known to part. Past any other branch they only may, so they are
/// taken to meet only at copies of one instruction.
pub(super) fn meetings(code: &Code, graph: &Graph, partings: &[usize]) -> Meetings {
    let is_barrier = |at: &usize| code.lines[*at].op().signals_barrier();
    let has_barrier =
        Vec::from_iter(code.paths.graph.blocks.iter().map(|it| it.insts.clone().any(|at| is_barrier(&at))));
    if !has_barrier.contains(&true) {
        return Meetings::default();
    }
    let barrier = |block: usize| {
        let insts = &graph.blocks[block].insts;
        has_barrier[code.paths.graph.block_of(insts.start)].then(|| insts.clone().find(is_barrier)).flatten()
    };
    let branches = divergent_branches(code);
    let forks = (0..graph.blocks.len()).filter(|&it| branches[graph.blocks[it].insts.end - 1]);
    let mut siblings = FxHashMap::<_, Vec<_>>::default();
    for (region, site) in arrivals(graph, forks, barrier) {
        siblings.entry((region, Some(site.1))).or_default().push(site);
    }
    for (region, site) in arrivals(graph, partings.iter().copied(), barrier) {
        siblings.entry((region, None)).or_default().push(site);
    }
    let mut meetings = Meetings::default();
    for (number, sites) in siblings.into_values().filter(|it| it.len() > 1).enumerate() {
        sites.into_iter().for_each(|site| meetings.entry(site).or_default().push(number));
    }
    meetings
}

/// The first barriers past these blocks, each after a number for the blocks that lead to it and to its siblings.
fn arrivals(
    graph: &Graph,
    forks: impl Iterator<Item = usize>,
    barrier: impl Fn(usize) -> Option<usize>,
) -> Vec<(usize, (usize, usize))> {
    let mut stack =
        Vec::from_iter(forks.filter_map(|it| graph.blocks[it].successors.first_chunk::<2>().copied()));
    let (mut regions, mut is_seen) =
        (Regions((0..graph.blocks.len()).collect()), vec![false; graph.blocks.len()]);
    let mut sites = Vec::new();
    while let Some(pair) = stack.pop() {
        regions.unite(pair);
        for block in pair.into_iter().filter(|&it| !std::mem::replace(&mut is_seen[it], true)) {
            match barrier(block) {
                Some(at) => sites.push((block, at)),
                None => stack.extend(graph.blocks[block].successors.iter().map(|&next| [block, next])),
            }
        }
    }
    sites.into_iter().map(|site| (regions.find(site.0), site)).collect()
}

/// Disjoint sets of blocks.
struct Regions(Vec<usize>);

impl Regions {
    fn find(&mut self, mut block: usize) -> usize {
        while self.0[block] != block {
            self.0[block] = self.0[self.0[block]];
            block = self.0[block];
        }
        block
    }

    fn unite(&mut self, pair: [usize; 2]) {
        let [one, other] = pair.map(|it| self.find(it));
        self.0[one] = other;
    }
}
