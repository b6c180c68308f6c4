//! Assigns registers in one walk over the blocks, and moves, spills and reloads as it goes.
//!
//! Most steps find their operands in place and a free register for each result ([`Walk::in_place`]).
//! The others state their demands, which one parallel move then meets.

mod choose;
mod demands;
mod edges;
mod evict;
mod file;
mod rearrange;

use smallvec::SmallVec;
use wavecheck_core::problem::{InstId, Location, Problem};

use super::flow::{Flow, Graph, Rank};
use super::liveness::Liveness;
use super::plan::Plan;
use super::regset::{Reg, RegSet};
use super::steps::{Moment, Piece, Position, Role, StepKind, Stream, Window};
use super::{AllocError, FastPaths};
use edges::Joins;
use evict::Uses;
use file::File;

/// For how many steps an operand lingers.
const LINGERING_STEPS: u32 = 2;

/// One register in this many is spent beyond need, where it costs no occupancy: it saves many moves.
const SLACK: usize = 33;

/// What the walk adds to the code, before slots have places.
#[derive(Clone, Copy)]
pub(super) enum Action {
    Move { to: Reg, from: Reg },
    Swap([Reg; 2]),
    Store { piece: Piece, from: Reg },
    Reload { piece: Piece, to: Reg },
    Repeat { inst: InstId, to: Reg },
}

/// The step that last wrote a piece, and where to.
#[derive(Clone, Copy)]
pub(super) struct Definition {
    pub(super) step: u32,
    pub(super) reg: Reg,
}

#[derive(Default)]
pub(super) struct Outcome {
    /// Each goes before the step of its moment.
    pub(super) actions: Vec<(Moment, Action)>,
    pub(super) definitions: Vec<Option<Definition>>,
    /// The pieces that need a slot. One that is written once is stored there, and has no `Store`.
    pub(super) spilled: Vec<bool>,
    /// The constants that lost their registers before anything read them.
    pub(super) unread: Vec<Piece>,
    pub(super) omitted: Vec<InstId>,
    pub(super) used: RegSet,
    /// Where the first piece was spilled, and the pieces that had registers then.
    pub(super) first_crowd: Option<(InstId, Vec<Piece>)>,
}

/// The first register of each of a step's windows.
type Starts = SmallVec<[Reg; 8]>;

pub(super) struct Walk<'a> {
    problem: &'a Problem,
    flow: &'a Flow,
    graph: &'a Graph,
    stream: &'a Stream,
    live: &'a Liveness,
    locations: &'a mut [Option<Location>],
    usable: RegSet,
    /// The usable registers that the walk tries to get by with, since more would cost occupancy.
    preferred: RegSet,
    /// Whether `preferred` is no more than the function needs.
    is_rationed: bool,
    /// What any call destroys.
    clobbered: RegSet,
    /// Whether more pieces are ever live than there are registers.
    is_crowded: bool,
    fast_paths: FastPaths,
    plan: Plan,
    joins: Joins,
    uses: Option<Uses>,
    file: File,
    /// Registers that the hardware may still be reading, and the step from which it no longer does.
    lingering: (RegSet, u32),
    block: Rank,
    step: u32,
    outcome: Outcome,
}

impl<'a> Walk<'a> {
    pub(super) fn run(
        problem: &'a Problem,
        flow: &'a Flow,
        stream: &'a Stream,
        live: &'a Liveness,
        usable: RegSet,
        fast_paths: FastPaths,
        locations: &'a mut [Option<Location>],
    ) -> Result<Outcome, AllocError> {
        let graph = flow.graph_for(stream.group.reach);
        let clobbered = stream.clobbered(problem);
        let is_rationed = !problem.banks[stream.group.bank].occupancy.is_empty();
        let preferred = if !is_rationed {
            usable
        } else {
            let spared = if stream.calls.is_empty() { RegSet::EMPTY } else { usable - clobbered };
            let peak = live.peak() as usize;
            let step = problem.banks[stream.group.bank]
                .occupancy
                .iter()
                .map(|it| usize::from(it.registers))
                .find(|&it| it >= peak)
                .unwrap_or(peak);
            usable.lowest_few((peak + peak / SLACK).min(step)) | spared
        };
        let pieces = stream.pieces.len();
        let mut walk = Walk {
            problem,
            flow,
            graph,
            stream,
            live,
            locations,
            usable,
            preferred,
            is_rationed,
            clobbered,
            is_crowded: live.peak() as usize > usable.len(),
            fast_paths,
            plan: Plan::new(
                stream,
                live,
                if fast_paths == FastPaths::On { preferred } else { RegSet::EMPTY },
                clobbered,
            ),
            joins: Joins::new(graph, live),
            uses: None,
            file: File::new(pieces),
            lingering: (RegSet::EMPTY, 0),
            block: 0,
            step: 0,
            outcome: Outcome {
                definitions: vec![None; pieces],
                spilled: vec![false; pieces],
                ..Outcome::default()
            },
        };
        stream.blocks().try_for_each(|block| walk.walk_block(block))?;
        walk.omit_unread_constants();
        walk.outcome.used = walk.outcome.used | walk.file.ever_used();
        Ok(walk.outcome)
    }

    fn walk_block(&mut self, block: Rank) -> Result<(), AllocError> {
        let steps = self.stream.steps_of(block);
        (self.block, self.step) = (block, steps.start);
        self.enter();
        let mut starts = Starts::new();
        for step in steps {
            self.step = step;
            let windows = self.stream.windows_of(step);
            match self.stream.steps[step as usize].kind {
                StepKind::Exit => self.leave(windows)?,
                StepKind::Rename => self.rename(&windows[0], &windows[1])?,
                kind => {
                    let destroyed =
                        if kind == StepKind::Call { self.destroyed_by_call() } else { RegSet::EMPTY };
                    if self.in_place(windows, destroyed, &mut starts).is_none() {
                        self.repair(windows, destroyed, &mut starts)?;
                    }
                    self.commit(windows, &starts);
                }
            }
        }
        Ok(())
    }

    fn now(&self) -> Position {
        self.step * 2
    }

    fn emit(&mut self, action: Action) {
        self.outcome.actions.push((self.stream.steps[self.step as usize].moment, action));
    }

    fn destroyed_by_call(&self) -> RegSet {
        let calls = &self.stream.calls;
        let (_, clobber) = calls[calls.partition_point(|&(position, _)| position < self.now())];
        self.stream.destroyed_by(self.problem, clobber)
    }

    /// Places the windows of a step that needs no move.
    fn in_place(&mut self, windows: &[Window], destroyed: RegSet, starts: &mut Starts) -> Option<()> {
        if self.fast_paths == FastPaths::Off {
            return None;
        }
        starts.clear();
        // `taken` holds what outlives the reads, and then the results as well.
        let (mut taken, mut late) = (self.file.occupied(), RegSet::EMPTY);
        for window in windows.iter().take_while(|window| window.role.reads()) {
            let start = self.resting_start(window)?;
            for ((piece, touch), reg) in window.touches().zip(start..) {
                if window.role == Role::LateRead {
                    late.insert(reg);
                }
                if self.live.dies[touch] && self.file.reg(piece).is_some() {
                    taken.remove(reg);
                }
            }
            starts.push(start);
        }
        if !(taken & destroyed).is_empty() {
            return None;
        }
        let reads = starts.len();
        taken = taken | late;
        for window in &windows[reads..] {
            let mut open = RegSet::ALL - taken;
            if window.role == Role::EarlyWrite {
                let others = (0..reads).filter(|&read| window.tie != Some(read as u16));
                others.for_each(|read| open = open - RegSet::run(starts[read], windows[read].count));
            }
            let start = match window.tie {
                _ if window.role == Role::Undefine => {
                    starts.push(0);
                    continue;
                }
                Some(read) => {
                    Some(starts[usize::from(read)]).filter(|&it| open.contains_run(it, window.count))?
                }
                None => self.choose(window, open)?,
            };
            (start..start + window.count).for_each(|reg| taken.insert(reg));
            starts.push(start);
        }
        Some(())
    }

    /// Where a read can take its pieces from as they lie. Undefined pieces can be read anywhere.
    fn resting_start(&self, window: &Window) -> Option<Reg> {
        let shape = &self.stream.shapes[window.shape as usize];
        let (mut start, mut has_undefined) = (shape.fixed, false);
        for (piece, at) in window.pieces().zip(0..) {
            match self.file.reg(piece) {
                Some(reg) if *start.get_or_insert(reg.checked_sub(at)?) + at == reg => {}
                None if !self.file.is_defined(piece) => has_undefined = true,
                _ => return None,
            }
        }
        let start = start.or_else(|| (shape.starts & self.usable.run_starts(window.count)).lowest())?;
        let exists = !has_undefined || shape.fixed.is_some() || self.usable.contains_run(start, window.count);
        (exists && shape.starts.contains(start)).then_some(start)
    }

    /// Reports where the windows are, ends the pieces that die, and starts those that are written.
    fn commit(&mut self, windows: &[Window], starts: &[Reg]) {
        let bank = self.stream.group.bank;
        let register_bytes = self.problem.banks[bank].register_bytes;
        for (window, &start) in windows.iter().zip(starts).filter(|(window, _)| window.role != Role::Undefine)
        {
            if window.count > 1 && self.stream.shapes[window.shape as usize].lingers {
                self.lingering = (RegSet::run(start, window.count), self.step + LINGERING_STEPS + 1);
            }
            let offset = start * register_bytes + window.skew;
            self.locations[window.operand as usize] = Some(Location::Register { bank, offset });
            for ((piece, touch), reg) in window.touches().zip(start..) {
                if window.role.writes() {
                    self.define(piece, reg);
                } else if self.file.reg(piece).is_none() {
                    self.outcome.used.insert(reg);
                }
                if self.live.dies[touch] {
                    self.file.forget(piece);
                }
            }
        }
    }

    fn define(&mut self, piece: Piece, reg: Reg) {
        self.file.forget(piece);
        self.file.put(piece, reg);
        self.outcome.definitions[piece as usize] = Some(Definition { step: self.step, reg });
    }

    /// Gives `write` the contents of `read`: the very register, if `read` is done with it.
    fn rename(&mut self, read: &Window, write: &Window) -> Result<(), AllocError> {
        let (from, to) = (read.first, write.first);
        let [source_dies, is_unused] =
            [read, write].map(|it| it.touches().all(|(_, touch)| self.live.dies[touch]));
        if is_unused || !self.file.is_defined(from) {
            if source_dies {
                self.file.forget(from);
            }
            return Ok(());
        }
        let source = self.file.reg(from);
        let mut open = RegSet::ALL - self.file.occupied();
        let reg = match source.filter(|&reg| source_dies && self.usable.contains(reg)) {
            Some(reg) => self.plan.hints[to as usize]
                .filter(|&hint| (open & self.usable).contains(hint))
                .unwrap_or(reg),
            None => {
                if (open & self.usable).is_empty() {
                    let freed = self.evict_furthest(self.file.occupied() & self.usable);
                    open.insert(freed.ok_or_else(|| self.does_not_fit())?);
                }
                let chosen = self.choose(write, open).or_else(|| (open & self.usable).lowest());
                chosen.ok_or_else(|| self.does_not_fit())?
            }
        };
        match source {
            Some(source) if source == reg => {}
            Some(source) => self.emit(Action::Move { to: reg, from: source }),
            None => self.reload(&[(reg, from)]),
        }
        if source_dies {
            self.file.forget(from);
        }
        self.define(to, reg);
        Ok(())
    }

    #[cold]
    fn does_not_fit(&self) -> AllocError {
        let inst = self.stream.steps[self.step as usize].moment.inst;
        AllocError::does_not_fit(self.problem, inst, self.stream.group.bank, self.usable.len())
    }
}
