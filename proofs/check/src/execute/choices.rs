//! What a problem leaves open: unknown masks and opaque branches. Any choice is a possible run, so
//! nothing here needs to be trusted. It only decides how much the runs get to see.

use std::collections::VecDeque;

use cranelift_entity::{EntitySet, SecondaryMap};

use super::Coverage;
use wavecheck_core::lanes::LaneMask;
use wavecheck_core::problem::{BlockId, Problem};
use wavecheck_core::seeded::mix;

pub(super) struct Choices<'a> {
    problem: &'a Problem,
    state: u64,
    predecessors: SecondaryMap<BlockId, Vec<BlockId>>,
    /// How many edges lie between a block and code that no earlier run reached.
    distance: SecondaryMap<BlockId, Option<u32>>,
    /// The blocks that this run has left by a choice.
    decided: EntitySet<BlockId>,
}

impl<'a> Choices<'a> {
    pub(super) fn new(problem: &'a Problem, seed: u64) -> Choices<'a> {
        let mut predecessors = SecondaryMap::<BlockId, Vec<BlockId>>::new();
        for (id, block) in &problem.blocks {
            block.successors.iter().for_each(|&next| predecessors[next].push(id));
        }
        Choices {
            problem,
            state: mix(seed),
            predecessors,
            distance: SecondaryMap::new(),
            decided: EntitySet::new(),
        }
    }

    pub(super) fn start_run(&mut self, coverage: &Coverage) {
        self.decided.clear();
        self.distance.clear();
        let blocks = self.problem.blocks.iter();
        let new = blocks.filter(|(_, block)| block.insts().any(|inst| !coverage.ran.contains(inst)));
        let mut queue: VecDeque<_> = new.map(|(id, _)| (id, 0)).collect();
        while let Some((block, distance)) = queue.pop_front() {
            if self.distance[block].is_none() {
                self.distance[block] = Some(distance);
                queue.extend(self.predecessors[block].iter().map(|&before| (before, distance + 1)));
            }
        }
    }

    pub(super) fn noise(&mut self) -> u64 {
        self.state = mix(self.state);
        self.state
    }

    /// Some runs start with lanes off, as the last wave of a grid and a called function do.
    pub(super) fn entry_exec(&mut self, run: u32) -> LaneMask {
        let on = if run % 3 == 2 { self.noise() | self.noise() | 1 } else { u64::MAX };
        LaneMask(on) & self.problem.wave.all()
    }

    /// Mixed masks part the lanes. Full and empty ones end loops, skip regions, and let lanes get deep.
    pub(super) fn mask(&mut self) -> u64 {
        match self.noise() % 8 {
            0 => 0,
            1 => u64::MAX,
            2 => self.noise() & self.noise() & self.noise(),
            3 => self.noise() | self.noise() | self.noise(),
            _ => self.noise(),
        }
    }

    /// The first time, mostly the way to new code. After that any way, so that loops end.
    pub(super) fn successor(&mut self, block: BlockId) -> BlockId {
        let ways = &self.problem.blocks[block].successors;
        let start = self.noise() as usize % ways.len();
        let shuffled = ways.iter().cycle().skip(start).take(ways.len());
        let guided = self.decided.insert(block) && !self.noise().is_multiple_of(16);
        let best = shuffled.min_by_key(|&&next| self.distance[next].unwrap_or(u32::MAX));
        best.copied().filter(|_| guided).unwrap_or(ways[start])
    }
}
