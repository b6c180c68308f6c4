//! Assigns registers in one scan over the blocks, and copies, spills and reloads as it goes.
//!
//! Guarantees that at each step every operand is in consecutive registers of its class, and that every
//! live unit is in one register, or can be reloaded. Most steps find their reads in place and a free
//! register for each result ([`Assigner::in_place`]). The others are repaired with one parallel copy.
//!
//! This is the tree scan of Colombet et al., "Graph-Coloring and Treescan Register Allocation Using
//! Repairing" (2011). It departs from that in three ways. The input need not be in SSA form. Spilling is
//! not a pass before it, so that it sees real fragmentation and costs nothing in a function that fits.
//! And a repair is not undone after its instruction: a unit stays where it was moved.

mod edges;
mod register_file;
mod repair;
mod select;
mod shuffle;
mod spill;
mod verify;

use log::{Level, debug, log_enabled, trace};
use smallvec::SmallVec;
use wavecheck_core::problem::{InstId, Lanes, Location, Problem};

use super::cfg::{Cfg, Graph, Rank};
use super::liveness::Liveness;
use super::lower::{InsertPoint, Position, Role, StepKind, Stream, Unit, UnitOperand};
use super::precolour::Precolouring;
use super::regset::{Reg, RegSet};
use super::trace::Names;
use super::{AllocError, FastPaths};
use edges::EntryStates;
use register_file::RegisterFile;
use select::preferred_registers;
use spill::Uses;

/// For how many steps an operand lingers.
const LINGERING_STEPS: u32 = 2;

/// What the assigner adds to the code, before slots have locations.
#[derive(Clone, Copy)]
pub(super) enum Action {
    Move {
        to: Reg,
        from: Reg,
    },
    /// A copy of the problem, which may need fewer lanes than the group's moves do.
    Copy {
        to: Reg,
        from: Reg,
        lanes: Lanes,
    },
    Swap([Reg; 2]),
    Spill {
        unit: Unit,
        from: Reg,
    },
    Reload {
        unit: Unit,
        to: Reg,
    },
    Rematerialize {
        inst: InstId,
        to: Reg,
    },
}

/// The step that last wrote a unit, and where to.
#[derive(Clone, Copy)]
pub(super) struct Definition {
    pub(super) step: u32,
    pub(super) reg: Reg,
}

/// The result for one group, apart from the operands' locations.
#[derive(Default)]
pub(super) struct Assignment {
    /// Each goes before the step of its point.
    pub(super) actions: Vec<(InsertPoint, Action)>,
    pub(super) definitions: Vec<Option<Definition>>,
    /// The units that need a slot. One that is written once is stored there, and has no [`Action::Spill`].
    pub(super) spilled: Vec<bool>,
    /// The constants that lost their registers before anything read them.
    pub(super) unread: Vec<Unit>,
    pub(super) omitted: Vec<InstId>,
    pub(super) used: RegSet,
    /// It explains the error, if the bank turns out to have nowhere to spill to.
    pub(super) first_spill: Option<FirstSpill>,
}

/// Where the first unit was spilled, and the units that had registers then.
pub(super) struct FirstSpill {
    pub(super) inst: InstId,
    pub(super) units: Vec<Unit>,
}

/// The first register of each of a step's operands.
type Starts = SmallVec<[Reg; 8]>;

pub(super) struct Assigner<'a> {
    problem: &'a Problem,
    cfg: &'a Cfg,
    graph: &'a Graph,
    stream: &'a Stream,
    live: &'a Liveness,
    locations: &'a mut [Option<Location>],
    /// All that the group may choose from. Fixed operands can name others.
    usable: RegSet,
    /// The usable registers that the assigner tries to get by with, since more would cost occupancy.
    preferred: RegSet,
    /// Whether `preferred` is no more than the function needs.
    limits_occupancy: bool,
    /// What any call destroys.
    clobbered: RegSet,
    /// Whether more units are ever live than there are registers.
    is_over_pressure: bool,
    fast_paths: FastPaths,
    precolouring: Precolouring,
    entry_states: EntryStates,
    uses: Option<Uses>,
    file: RegisterFile,
    /// Registers that the hardware may still be reading, and the step from which it no longer does.
    lingering: (RegSet, u32),
    block: Rank,
    step: u32,
    assignment: Assignment,
}

impl<'a> Assigner<'a> {
    pub(super) fn run(
        problem: &'a Problem,
        cfg: &'a Cfg,
        stream: &'a Stream,
        live: &'a Liveness,
        usable: RegSet,
        fast_paths: FastPaths,
        locations: &'a mut [Option<Location>],
    ) -> Result<Assignment, AllocError> {
        let graph = cfg.graph_for(stream.group.reach);
        let clobbered = stream.clobbered(problem);
        let limits_occupancy = !problem.banks[stream.group.bank].occupancy.is_empty();
        let preferred = preferred_registers(problem, stream, live, usable);
        debug!(
            "group {:?}: pressure {}, usable {}, preferred {}",
            stream.group.reach,
            live.max_pressure(),
            stream.names.regs(usable),
            stream.names.regs(preferred)
        );
        let units = stream.units.len();
        let mut assigner = Assigner {
            problem,
            cfg,
            graph,
            stream,
            live,
            locations,
            usable,
            preferred,
            limits_occupancy,
            clobbered,
            is_over_pressure: live.max_pressure() > usable.len(),
            fast_paths,
            precolouring: Precolouring::new(
                stream,
                live,
                if fast_paths == FastPaths::On { preferred } else { RegSet::EMPTY },
                clobbered,
            ),
            entry_states: EntryStates::new(graph, live),
            uses: None,
            file: RegisterFile::new(units),
            lingering: (RegSet::EMPTY, 0),
            block: 0,
            step: 0,
            assignment: Assignment {
                definitions: vec![None; units],
                spilled: vec![false; units],
                ..Assignment::default()
            },
        };
        stream.blocks().try_for_each(|block| assigner.assign_block(block))?;
        assigner.omit_unread_constants();
        assigner.assignment.used = assigner.assignment.used | assigner.file.ever_used();
        debug!("group {:?}: uses {}", stream.group.reach, stream.names.regs(assigner.assignment.used));
        Ok(assigner.assignment)
    }

    fn assign_block(&mut self, block: Rank) -> Result<(), AllocError> {
        let steps = self.stream.steps_of(block);
        (self.block, self.step) = (block, steps.start);
        self.enter();
        let mut starts = Starts::new();
        for step in steps {
            self.step = step;
            let operands = self.stream.operands_of(step);
            match self.stream.steps[step as usize].kind {
                StepKind::BlockEnd => self.leave(operands)?,
                StepKind::Copy(lanes) => self.coalesce_or_copy(&operands[0], &operands[1], lanes)?,
                kind => {
                    let clobbered =
                        if kind == StepKind::Call { self.clobbered_by_call() } else { RegSet::EMPTY };
                    if self.in_place(operands, clobbered, &mut starts).is_none() {
                        self.repair(operands, clobbered, &mut starts)?;
                    }
                    self.commit(operands, &starts);
                }
            }
            if cfg!(debug_assertions) {
                self.verify_register_file();
            }
        }
        Ok(())
    }

    fn now(&self) -> Position {
        self.step * 2
    }

    fn inst(&self) -> InstId {
        self.stream.steps[self.step as usize].point.inst
    }

    fn names(&self) -> &'a Names {
        &self.stream.names
    }

    #[cold]
    fn trace_step(&self, operands: &[UnitOperand], starts: &[Reg]) {
        let named: Vec<_> =
            operands.iter().zip(starts).map(|(it, &start)| self.names().operand(it, start)).collect();
        if !named.is_empty() {
            trace!("{}: {}", self.inst(), named.join(", "));
        }
    }

    #[cold]
    fn describe(&self, action: Action) -> String {
        let names = self.names();
        match action {
            Action::Move { to, from } | Action::Copy { to, from, .. } => {
                format!("move {} <- {}", names.reg(to), names.reg(from))
            }
            Action::Swap([a, b]) => format!("swap {}, {}", names.reg(a), names.reg(b)),
            Action::Spill { unit, from } => format!("spill {} from {}", names.unit(unit), names.reg(from)),
            Action::Reload { unit, to } => format!("reload {} to {}", names.unit(unit), names.reg(to)),
            Action::Rematerialize { inst, to } => format!("remat {inst} to {}", names.reg(to)),
        }
    }

    fn emit(&mut self, action: Action) {
        debug!("{}: + {}", self.inst(), self.describe(action));
        self.assignment.actions.push((self.stream.steps[self.step as usize].point, action));
    }

    fn clobbered_by_call(&self) -> RegSet {
        let calls = &self.stream.calls;
        let (_, clobber) = calls[calls.partition_point(|&(position, _)| position < self.now())];
        self.stream.clobbered_by(self.problem, clobber)
    }

    /// The fast path: assigns the operands of a step that needs no copy. None if it needs one.
    fn in_place(&mut self, operands: &[UnitOperand], clobbered: RegSet, starts: &mut Starts) -> Option<()> {
        if self.fast_paths == FastPaths::Off {
            return None;
        }
        starts.clear();
        // `taken` holds what outlives the reads, and then the results as well.
        let (mut taken, mut late) = (self.file.occupied(), RegSet::EMPTY);
        for operand in operands.iter().take_while(|operand| operand.role.reads()) {
            let start = self.current_start(operand)?;
            for ((unit, occurrence), reg) in operand.occurrences().zip(start..) {
                if operand.role == Role::LateRead {
                    late.insert(reg);
                }
                if self.live.dies[occurrence] && self.file.reg(unit).is_some() {
                    taken.remove(reg);
                }
            }
            starts.push(start);
        }
        // Something that lives across the call is in a register that it clobbers.
        if !(taken & clobbered).is_empty() {
            return None;
        }
        let reads = starts.len();
        taken = taken | late;
        for operand in &operands[reads..] {
            let mut open = RegSet::ALL - taken;
            if operand.role == Role::EarlyWrite {
                let others = (0..reads).filter(|&read| operand.tie != Some(read as u16));
                others.for_each(|read| open = open - RegSet::run(starts[read], operands[read].count));
            }
            let start = match operand.tie {
                _ if operand.role == Role::Undefine => {
                    starts.push(0);
                    continue;
                }
                Some(read) => {
                    Some(starts[usize::from(read)]).filter(|&it| open.contains_run(it, operand.count))?
                }
                None => self.select(operand, open)?,
            };
            (start..start + operand.count).for_each(|reg| taken.insert(reg));
            starts.push(start);
        }
        Some(())
    }

    /// Where a read can take its units from as they lie. Undefined units can be read anywhere.
    fn current_start(&self, operand: &UnitOperand) -> Option<Reg> {
        let class = &self.stream.classes[operand.class as usize];
        let (mut start, mut has_undefined) = (class.fixed, false);
        for (unit, at) in operand.units().zip(0..) {
            match self.file.reg(unit) {
                Some(reg) if *start.get_or_insert(reg.checked_sub(at)?) + at == reg => {}
                None if !self.file.is_defined(unit) => has_undefined = true,
                _ => return None,
            }
        }
        let start = start.or_else(|| (class.starts & self.usable.run_starts(operand.count)).lowest())?;
        let exists =
            !has_undefined || class.fixed.is_some() || self.usable.contains_run(start, operand.count);
        (exists && class.starts.contains(start)).then_some(start)
    }

    /// Reports where the operands are, ends the units that die, and starts those that are written.
    fn commit(&mut self, operands: &[UnitOperand], starts: &[Reg]) {
        if cfg!(debug_assertions) {
            self.verify_operands(operands, starts);
        }
        if log_enabled!(Level::Trace) {
            self.trace_step(operands, starts);
        }
        let bank = self.stream.group.bank;
        let register_bytes = self.problem.banks[bank].register_bytes;
        for (operand, &start) in
            operands.iter().zip(starts).filter(|(operand, _)| operand.role != Role::Undefine)
        {
            if operand.count > 1 && self.stream.classes[operand.class as usize].lingers {
                self.lingering = (RegSet::run(start, operand.count), self.step + LINGERING_STEPS + 1);
            }
            let offset = start * register_bytes + operand.sub_offset;
            self.locations[operand.location as usize] = Some(Location::Register { bank, offset });
            for ((unit, occurrence), reg) in operand.occurrences().zip(start..) {
                if operand.role.writes() {
                    self.define(unit, reg);
                } else if self.file.reg(unit).is_none() {
                    // An undefined read, or a second copy of a unit, still counts toward the function's size.
                    self.assignment.used.insert(reg);
                }
                if self.live.dies[occurrence] {
                    self.file.kill(unit);
                }
            }
        }
    }

    fn define(&mut self, unit: Unit, reg: Reg) {
        self.file.kill(unit);
        self.file.assign(unit, reg);
        self.assignment.definitions[unit as usize] = Some(Definition { step: self.step, reg });
    }

    /// Gives `write` the contents of `read`. If that kills `read`, they are coalesced: it gets the very
    /// register.
    fn coalesce_or_copy(
        &mut self,
        read: &UnitOperand,
        write: &UnitOperand,
        lanes: Lanes,
    ) -> Result<(), AllocError> {
        let (from, to) = (read.first, write.first);
        let [source_dies, is_unused] =
            [read, write].map(|it| it.occurrences().all(|(_, occurrence)| self.live.dies[occurrence]));
        if is_unused || !self.file.is_defined(from) {
            if source_dies {
                self.file.kill(from);
            }
            return Ok(());
        }
        let source = self.file.reg(from);
        let mut open = RegSet::ALL - self.file.occupied();
        // Even then a free pre-coloured register wins, since a copy here saves a repair later.
        let reg = match source.filter(|&reg| source_dies && self.usable.contains(reg)) {
            Some(reg) => self.precolouring.hints[to as usize]
                .filter(|&hint| (open & self.usable).contains(hint))
                .unwrap_or(reg),
            None => {
                if (open & self.usable).is_empty() {
                    let freed = self.evict_furthest(self.file.occupied() & self.usable);
                    open.insert(freed.ok_or_else(|| self.does_not_fit())?);
                }
                let chosen = self.select(write, open).or_else(|| (open & self.usable).lowest());
                chosen.ok_or_else(|| self.does_not_fit())?
            }
        };
        match source {
            Some(source) if source == reg => {
                trace!(
                    "{}: coalesces {} with {}",
                    self.inst(),
                    self.names().unit(to),
                    self.names().unit(from)
                );
            }
            Some(source) => {
                debug!(
                    "{}: cannot coalesce {} with {}, which {}",
                    self.inst(),
                    self.names().unit(to),
                    self.names().unit(from),
                    if source_dies { "is not in the register that it needs" } else { "stays live" }
                );
                self.emit(Action::Copy { to: reg, from: source, lanes });
            }
            None => self.reload(&[(reg, from)]),
        }
        if source_dies {
            self.file.kill(from);
        }
        self.define(to, reg);
        Ok(())
    }

    #[cold]
    fn does_not_fit(&self) -> AllocError {
        AllocError::does_not_fit(self.problem, self.inst(), self.stream.group.bank, self.usable.len())
    }
}
