//! Unfolds a function's graph by following its constants and its tests.
//!
//! Each block gets a copy for each state of knowledge in which it can start. So a branch on a constant has one edge,
//! a test that is repeated goes the same way twice, a computed jump has its target, a subroutine returns to its own
//! caller, and a loop that alternates between two buffers has a copy for each. Registers that keep changing are
//! forgotten where they do, which bounds the number of copies.

mod constants;
mod divergence;
mod evaluation;
mod induction;
mod knowledge;
mod needs;

use rustc_hash::FxHashMap;
use wavecheck_amd::op::Control;

use self::constants::{Constants, Id};
use self::induction::Loops;
use self::knowledge::{Knowledge, Machine, Register};
use self::needs::Needs;
use super::analysis::Site;
use super::code::{Code, Leaves, Paths};
use crate::hazards::graph::{Block, Graph};

/// A register that has had more values than this at the start of a block is forgotten there.
const MOST_VALUES: usize = 4;
/// A block that has had this many copies since it last forgot something forgets more.
const MOST_COPIES: usize = 8;
/// The unfolded graph may have this many times the instructions, and so many more.
const MOST_GROWTH: (usize, usize) = (64, 100_000);

/// Which values to follow.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Depth {
    /// Those that decide where a wave goes.
    Branches,
    /// Also the addresses of LDS accesses, in every work item.
    Addresses,
}

/// Where an LDS access starts, before its offsets.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Address {
    value: Id,
    /// Otherwise some lanes may be inactive.
    pub(super) has_every_lane: bool,
    /// The waves that do not come this way.
    absent: Waves,
}

impl Address {
    /// How many waves below this one come this way.
    pub(super) fn rank(self, wave: u8) -> u32 {
        (!self.absent & !(Waves::MAX << wave)).count_ones()
    }
}

/// A bit for each wave of a workgroup.
type Waves = u32;

/// For each barrier and kind of launch, the waves that have not been seen at it. What one wave has in flight there concerns all that
/// come, so a path goes on from it as that of any of them.
#[derive(Default)]
struct Barriers {
    absent: FxHashMap<(usize, usize), Waves>,
    /// Whether some path has gone on without a wave that came later.
    is_outdated: bool,
}

impl Barriers {
    fn meet(&mut self, at: (usize, usize), absent: Waves) -> Waves {
        let known = self.absent.entry(at).or_insert(absent);
        self.is_outdated |= *known & !absent != 0;
        *known &= absent;
        *known
    }
}

#[derive(Default)]
pub(super) struct Addresses {
    constants: Constants,
    /// By the block and the instruction.
    known: FxHashMap<(usize, usize), Address>,
    meetings: divergence::Meetings,
}

impl Addresses {
    pub(super) fn at(&self, site: Site) -> Option<Address> {
        self.known.get(&(site.block, site.at)).copied()
    }

    /// Numbers that barriers share, if different waves can be at them at one time.
    pub(super) fn meetings(&self, barrier: Site) -> &[usize] {
        self.meetings.get(&(barrier.block, barrier.at)).map_or(&[], |it| it)
    }

    pub(super) fn lanes(&self) -> usize {
        self.constants.lanes
    }

    /// The least and the greatest.
    pub(super) fn bounds(&self, address: Address) -> (u32, u32) {
        self.constants.get(address.value).bounds
    }

    /// Each work item that comes this way, with its address.
    pub(super) fn of_each_item(&self, address: Address) -> impl Iterator<Item = (usize, u32)> {
        let (value, lanes) = (self.constants.get(address.value), self.lanes());
        let waves = (0..self.constants.waves).filter(move |wave| address.absent >> wave & 1 == 0);
        waves
            .flat_map(move |wave| wave * lanes..(wave + 1) * lanes)
            .map(|item| (item, self.constants.word(value, item)))
    }
}

/// From the function's start, and from whatever no branch leads to. None if there are too many paths.
pub(super) fn whole(code: &Code, depth: Depth) -> Option<Paths> {
    let blocks = &code.paths.graph.blocks;
    Unfolder::new(code, depth).unfold(|unfolder| {
        let mut is_behind_a_root = vec![false; blocks.len()];
        for (root, block) in blocks.iter().enumerate() {
            if is_behind_a_root[root] {
                continue;
            }
            if !unfolder.is_reached[root] {
                unfolder.explore(block.insts.start, root == 0)?;
                if root == 0 && code.is_kernel() && unfolder.leaves.iter().all(|&it| it == Leaves::Not) {
                    unfolder.is_closed.clone_from(&unfolder.is_reached);
                }
            }
            let mut stack = vec![root];
            while let Some(block) = stack.pop() {
                if !std::mem::replace(&mut is_behind_a_root[block], true) {
                    stack.extend(&blocks[block].successors);
                }
            }
        }
        Some(())
    })
}

/// Only what the kernel that starts with the instruction `entry` can reach.
pub(super) fn from(code: &Code, entry: usize, depth: Depth) -> Option<Paths> {
    Unfolder { follows_every_call: true, ..Unfolder::new(code, depth) }.unfold(|it| it.explore(entry, true))
}

/// The copies that start with one instruction.
#[derive(Default)]
struct Start {
    copies: FxHashMap<Knowledge, usize>,
    /// What each has known, since something was last forgotten.
    recent: Vec<Knowledge>,
    forgotten: Vec<Register>,
    forgets_tests: bool,
}

struct Unfolder<'a> {
    code: &'a Code<'a>,
    needs: Needs,
    loops: Loops,
    machine: Machine<'a>,
    follows_every_call: bool,
    starts: FxHashMap<usize, Start>,
    blocks: Vec<Block>,
    leaves: Vec<Leaves>,
    addresses: FxHashMap<(usize, usize), Address>,
    /// The blocks whose branch some waves take and others do not.
    partings: Vec<usize>,
    unexplored: Vec<(usize, Knowledge)>,
    /// For each block of the code's own graph.
    is_reached: Vec<bool>,
    /// The blocks that every way into is known. Padding and dead code may seem to lead there, but never run.
    is_closed: Vec<bool>,
    room: usize,
}

impl<'a> Unfolder<'a> {
    fn new(code: &'a Code<'a>, depth: Depth) -> Unfolder<'a> {
        Unfolder {
            code,
            needs: Needs::of(code, depth),
            loops: Loops::of(code),
            machine: Machine::new(code, depth),
            follows_every_call: false,
            starts: FxHashMap::default(),
            blocks: Vec::new(),
            leaves: Vec::new(),
            addresses: FxHashMap::default(),
            partings: Vec::new(),
            unexplored: Vec::new(),
            is_reached: vec![false; code.paths.graph.blocks.len()],
            is_closed: Vec::new(),
            room: MOST_GROWTH.0 * code.lines.len() + MOST_GROWTH.1,
        }
    }

    /// Starts again, until every path knows all the waves at its barriers.
    fn unfold(mut self, explore: impl Fn(&mut Self) -> Option<()>) -> Option<Paths> {
        let room = self.room;
        explore(&mut self)?;
        while std::mem::take(&mut self.machine.barriers.is_outdated) {
            (self.partings, self.is_closed, self.starts, self.blocks, self.leaves, self.addresses) =
                Default::default();
            self.is_reached.fill(false);
            self.room = room;
            explore(&mut self)?;
        }
        Some(self.finish())
    }

    fn explore(&mut self, root: usize, is_entry: bool) -> Option<()> {
        self.machine.start(is_entry);
        self.copy_at(root);
        while let Some((block, knowledge)) = self.unexplored.pop() {
            let insts = self.blocks[block].insts.clone();
            self.room = self.room.checked_sub(insts.len())?;
            self.machine.load(knowledge);
            for at in insts.start..insts.end - 1 {
                if self.needs.steps_over(at) {
                    self.step(block, at);
                }
            }
            self.leave(block, insts.end - 1);
        }
        Some(())
    }

    fn step(&mut self, block: usize, at: usize) {
        self.addresses.extend(self.machine.lds_address(at).map(|address| ((block, at), address)));
        self.machine.step(at, self.needs.wants(at));
    }

    /// Steps over a block's last instruction, and gives the block its successors.
    fn leave(&mut self, block: usize, last: usize) {
        let (code, line) = (self.code, &self.code.lines[last]);
        let own = code.paths.graph.block_of(last);
        let (label, next) =
            (line.label.map(|it| it as usize), Some(last + 1).filter(|&it| it < code.lines.len()));
        let computed = self.machine.jump_target(line);
        self.step(block, last);
        self.leaves[block] = code.paths.leaves[own];
        match line.control() {
            Some(Control::BranchIf { tested, is_zero }) => {
                let ways = [(label, true), (next, false)]
                    .map(|(to, is_taken)| to.zip(self.machine.assuming(tested, is_zero == is_taken)));
                if let [Some((_, taken)), Some((_, other))] = &ways {
                    self.partings.extend(taken.parts_from(other).then_some(block));
                }
                let copies = self.starts.get(&self.blocks[block].insts.start).map_or(0, |it| it.copies.len());
                let is_long = copies >= MOST_VALUES || ways.iter().all(Option::is_some);
                if let Some(open) = self.loops.left_by(last).filter(|_| is_long) {
                    open.counters.iter().for_each(|&it| self.machine.keep_only(it, open.phase));
                }
                for (to, tests) in ways.into_iter().flatten() {
                    self.machine.tests = tests;
                    self.link(block, to);
                }
            }
            Some(control @ (Control::SetPc | Control::SwapPc | Control::Call)) => {
                let is_call = control != Control::SetPc;
                let inside = label.or(computed.and_then(|to| code.line_at(to)));
                // A function that calls itself keeps to the convention.
                match inside.filter(|_| !is_call || self.follows_every_call || code.is_kernel()) {
                    Some(to) => {
                        self.leaves[block] = Leaves::Not;
                        self.link(block, to);
                    }
                    None if is_call => {
                        self.machine.start(false);
                        next.into_iter().for_each(|next| self.link(block, next));
                    }
                    None if computed.is_some_and(|to| to >= code.function.bytes.len() as u64) => {
                        self.leaves[block] = Leaves::ByCall
                    }
                    None => {}
                }
            }
            _ => {
                for &to in &code.paths.graph.blocks[own].successors {
                    self.link(block, code.paths.graph.blocks[to].insts.start);
                }
            }
        }
    }

    fn link(&mut self, from: usize, to: usize) {
        if self.is_closed.get(self.code.paths.graph.block_of(to)) != Some(&true) {
            let to = self.copy_at(to);
            self.blocks[from].successors.push(to);
        }
    }

    /// The copy that starts with the instruction `at`, and with what the machine knows.
    fn copy_at(&mut self, at: usize) -> usize {
        let own = self.code.paths.graph.block_of(at);
        let (insts, start) = (&self.code.paths.graph.blocks[own].insts, self.starts.entry(at).or_default());
        let mut knowledge = self.machine.save(self.needs.at_start_of(own).filter(|_| insts.start == at));
        loop {
            knowledge.forget(&start.forgotten, start.forgets_tests);
            if let Some(&known) = start.copies.get(&knowledge) {
                return known;
            } else if !start.forget_more(&knowledge, &self.machine) {
                break;
            }
        }
        let copy = self.blocks.len();
        self.blocks.push(Block { insts: at..insts.end, ..Block::default() });
        self.leaves.push(Leaves::Not);
        self.is_reached[own] = true;
        start.copies.insert(knowledge.clone(), copy);
        start.recent.push(knowledge.clone());
        self.unexplored.push((copy, knowledge));
        copy
    }

    /// Puts the blocks in the order of their code, in which a forward analysis settles soonest.
    fn finish(self) -> Paths {
        let mut order = Vec::from_iter(0..self.blocks.len());
        order.sort_by_key(|&block| self.blocks[block].insts.start);
        let mut place = vec![0; order.len()];
        order.iter().enumerate().for_each(|(new, &old)| place[old] = new);
        let mut blocks = Vec::from_iter(
            order.iter().map(|&old| Block { insts: self.blocks[old].insts.clone(), ..Block::default() }),
        );
        for (from, &old) in order.iter().enumerate() {
            for to in self.blocks[old].successors.iter().map(|&to| place[to]) {
                blocks[from].successors.push(to);
                blocks[to].predecessors.push(from);
            }
        }
        let known =
            self.addresses.into_iter().map(|((block, at), address)| ((place[block], at), address)).collect();
        let graph = Graph { blocks };
        let partings = Vec::from_iter(self.partings.iter().map(|&old| place[old]));
        let has_addresses = self.machine.depth == Depth::Addresses;
        let meetings = if has_addresses {
            divergence::meetings(self.code, &graph, &partings)
        } else {
            FxHashMap::default()
        };
        Paths {
            graph,
            leaves: order.iter().map(|&old| self.leaves[old]).collect(),
            addresses: Addresses { constants: self.machine.constants, known, meetings },
        }
    }
}

impl Start {
    /// Returns whether `new` would be one copy too many, so that something more is now forgotten here.
    fn forget_more(&mut self, new: &Knowledge, machine: &Machine) -> bool {
        if self.recent.len() < MOST_VALUES {
            return false;
        }
        let mut values = FxHashMap::<Register, (Vec<Id>, usize)>::default();
        for &(register, value) in self.recent.iter().chain([new]).flat_map(Knowledge::values) {
            let (seen, count) = values.entry(register).or_default();
            seen.extend((!seen.contains(&value) && !machine.is_phase(value)).then_some(value));
            *count += 1;
        }
        // A return address tells callers apart, however many there are.
        values.retain(|_, (seen, _)| !seen.iter().any(|&it| machine.is_code_address(it)));
        let variety =
            |(seen, count): &(Vec<Id>, usize)| seen.len() + usize::from(*count <= self.recent.len());
        let most = values.values().map(variety).max().unwrap_or(0);
        let is_crowded = self.recent.len() >= MOST_COPIES;
        if most > MOST_VALUES || is_crowded && most > 1 && self.forgets_tests {
            let least = most.min(MOST_VALUES + 1);
            self.forgotten
                .extend(values.iter().filter(|(_, it)| variety(it) >= least).map(|(&register, _)| register));
        } else if is_crowded && !self.forgets_tests {
            self.forgets_tests = true;
        } else {
            self.recent.truncate(if is_crowded { 0 } else { MOST_COPIES });
            return false;
        }
        self.recent.clear();
        true
    }
}
