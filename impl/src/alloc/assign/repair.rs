//! Repairs a step that cannot run as things lie: chooses registers for its operands, at the cost of the
//! fewest copies, and leaves it to `shuffle` to make them.
//!
//! Operands are placed greedily, fixed ones first and then by falling width. An optimal choice would be a
//! packing problem, since tuples are aligned. If the cheapest choices leave no room, all are packed again
//! from the lowest register, so an instruction whose operands fit that way never fails.

use std::cmp::Reverse;

use log::debug;
use smallvec::SmallVec;

use super::register_file::Residence;
use super::{Assigner, Starts};
use crate::alloc::lower::{Role, Unit, UnitOperand};
use crate::alloc::regset::{Reg, RegSet};
use crate::alloc::{AllocError, FastPaths};

/// What one move costs, in units that leave room for breaking ties.
const MOVE: u32 = 4;
/// What it costs to use a register beyond the preferred ones.
const GROWTH: u32 = 4 * MOVE;

/// What a step asks of the registers.
#[derive(Default)]
pub(super) struct Requirements {
    /// What must be where before the step. A unit may be wanted in several registers.
    pub(super) wanted: SmallVec<[(Reg, Unit); 16]>,
    /// The registers of `wanted`.
    pub(super) filled: RegSet,
    /// The registers of all reads, also of those whose units are undefined.
    read: RegSet,
    /// Those that no result may have: the late reads', and the results' so far.
    closed: RegSet,
    pub(super) written: RegSet,
    /// Those of the early clobbers, which no read may have.
    early: RegSet,
}

impl Requirements {
    pub(super) fn want(&mut self, reg: Reg, unit: Unit) {
        if !self.filled.contains(reg) {
            self.filled.insert(reg);
            self.wanted.push((reg, unit));
        }
    }

    fn allows(&self, reg: Reg, unit: Unit) -> bool {
        !self.filled.contains(reg) || self.wanted.contains(&(reg, unit))
    }
}

/// A read, a result, or a read with the result that is tied to it.
#[derive(Clone, Copy)]
struct Request<'a> {
    /// That of the read, if there is one.
    index: usize,
    read: Option<&'a UnitOperand>,
    write: Option<&'a UnitOperand>,
}

impl Request<'_> {
    fn operand(&self) -> &UnitOperand {
        self.read.or(self.write).expect("a request has a read or a result")
    }
}

impl Assigner<'_> {
    pub(super) fn repair(
        &mut self,
        operands: &[UnitOperand],
        clobbered: RegSet,
        starts: &mut Starts,
    ) -> Result<(), AllocError> {
        debug!("{}: needs a repair: {}", self.inst(), self.obstacle(operands, clobbered));
        let mut dying = self.dying(operands);
        self.relieve_pressure(operands, &mut dying);
        let mut required = self.place(operands, &dying, Requirements::default(), starts)?;
        if self.results_collide(operands, starts) {
            let reason = "two of its results are fixed to one register";
            return Err(AllocError::Unsupported { inst: self.inst(), reason });
        }
        // A register that is used once counts toward occupancy, so it is free to use from now on.
        self.preferred = self.preferred | ((required.filled | required.written) & self.usable);
        // To the shuffle, a call's clobbers are just more results: nothing live may stay in them.
        required.written = required.written | clobbered;
        self.shuffle(&required, &dying);
        Ok(())
    }

    /// Whether a result overwrites an earlier one that is live, which only fixed operands can force.
    fn results_collide(&self, operands: &[UnitOperand], starts: &[Reg]) -> bool {
        let mut live = RegSet::EMPTY;
        let results = operands.iter().zip(starts).filter(|(operand, _)| operand.role.writes());
        for ((_, occurrence), reg) in results.flat_map(|(it, &start)| it.occurrences().zip(start..)) {
            if live.contains(reg) {
                return true;
            }
            if !self.live.dies[occurrence] {
                live.insert(reg);
            }
        }
        false
    }

    /// Why the fast path has failed, for the trace.
    #[cold]
    fn obstacle(&self, operands: &[UnitOperand], clobbered: RegSet) -> String {
        let (names, dying) = (self.names(), self.dying(operands));
        let stays = |unit: &Unit| self.file.reg(*unit).is_some() && !dying.contains(unit);
        let misplaced = operands.iter().find(|it| it.role.reads() && self.current_start(it).is_none());
        let in_clobbered =
            (self.file.occupied() & clobbered).iter().map(|reg| self.file.occupant(reg)).find(stays);
        let is_tied_to_live = |it: &&UnitOperand| {
            it.tie.is_some_and(|read| operands[usize::from(read)].units().any(|it| stays(&it)))
        };
        if let Some(read) = misplaced {
            let is_spilled = read.units().any(|unit| self.file.residence(unit) == Residence::MEMORY);
            let why = if is_spilled { "is spilled" } else { "is not where its class allows" };
            format!("{} {why}", names.units(read.units()))
        } else if let Some(unit) = in_clobbered {
            format!("the call clobbers {}", names.unit(unit))
        } else if let Some(write) = operands.iter().find(is_tied_to_live) {
            format!("{} is tied to a use that stays live", names.units(write.units()))
        } else if self.fast_paths == FastPaths::Off {
            "fast paths are off".to_owned()
        } else {
            format!("no room for its results (free: {})", names.regs(self.preferred - self.file.occupied()))
        }
    }

    /// The units that are read here for the last time.
    pub(super) fn dying(&self, operands: &[UnitOperand]) -> SmallVec<[Unit; 16]> {
        let reads = operands.iter().filter(|operand| operand.role.reads()).flat_map(UnitOperand::occurrences);
        reads.filter(|&(_, occurrence)| self.live.dies[occurrence]).map(|(unit, _)| unit).collect()
    }

    /// Evicts until the reads fit the registers by count, and then the results. A unit that is read
    /// can make way for a result, and then entry_states `dying`.
    fn relieve_pressure(&mut self, operands: &[UnitOperand], dying: &mut SmallVec<[Unit; 16]>) {
        let (mut read, mut reloaded) = (RegSet::EMPTY, SmallVec::<[Unit; 16]>::new());
        let (mut early, mut written) = (0, 0);
        for operand in operands {
            early += usize::from(operand.role == Role::EarlyWrite && operand.tie.is_none())
                * operand.units().len();
            written += usize::from(operand.role.writes()) * operand.units().len();
            for unit in operand.units().filter(|&unit| operand.role.reads() && self.file.is_defined(unit)) {
                match self.file.reg(unit) {
                    Some(reg) => read.insert(reg),
                    None if !reloaded.contains(&unit) => reloaded.push(unit),
                    None => {}
                }
            }
        }
        // Before the step, reloads and early clobbers need registers beside all that is live.
        for _ in self.usable.len()..(self.file.occupied() & self.usable).len() + reloaded.len() + early {
            self.evict_furthest(self.file.occupied() & (self.usable - read));
        }
        // After it, the results need registers beside all that stays live.
        let held = self.file.occupied() & self.usable;
        let present = || held.iter().map(|reg| self.file.occupant(reg)).chain(reloaded.iter().copied());
        if held.len() + reloaded.len() + written <= self.usable.len() {
            return;
        }
        let mut staying: SmallVec<[Unit; 64]> = present().filter(|unit| !dying.contains(unit)).collect();
        for _ in self.usable.len()..staying.len() + written {
            let Some(at) = (0..staying.len()).max_by_key(|&at| self.eviction_priority(staying[at])) else {
                break;
            };
            let unit = staying.swap_remove(at);
            match self.file.reg(unit) {
                Some(reg) if !read.contains(reg) => self.evict(reg),
                reg => {
                    debug!(
                        "{}: evicts {} after reading it: {}",
                        self.inst(),
                        self.names().unit(unit),
                        self.describe_next_use(unit)
                    );
                    reg.into_iter().for_each(|reg| self.spill(unit, reg));
                    dying.push(unit);
                }
            }
        }
    }

    /// Chooses the operands' registers, and adds what that takes to `required`.
    pub(super) fn place(
        &mut self,
        operands: &[UnitOperand],
        dying: &[Unit],
        required: Requirements,
        starts: &mut Starts,
    ) -> Result<Requirements, AllocError> {
        let mut requests = SmallVec::<[Request; 8]>::new();
        for (index, operand) in operands.iter().enumerate() {
            match operand.tie {
                _ if operand.role.reads() => {
                    requests.push(Request { index, read: Some(operand), write: None })
                }
                _ if operand.role == Role::Undefine => {}
                Some(read) => requests[usize::from(read)].write = Some(operand),
                None => requests.push(Request { index, read: None, write: Some(operand) }),
            }
        }
        let classes = &self.stream.classes;
        requests.sort_by_key(|it| {
            (classes[it.operand().class as usize].fixed.is_none(), Reverse(it.operand().count))
        });
        starts.clear();
        starts.resize(operands.len(), 0);
        let mut attempt = |minimize_moves: bool| {
            let mut required = Requirements { wanted: required.wanted.clone(), ..required };
            for request in &requests {
                let start = if minimize_moves {
                    self.cheapest_start(request, dying, &required)
                } else {
                    self.legal_starts(request, &required)
                        .iter()
                        .find(|&start| self.can_fill(request, start, &required))
                }?;
                self.reserve(request, start, &mut required);
                starts[request.index] = start;
            }
            Some(required)
        };
        // The cheapest choices can leave gaps too small for the rest, which packing does not.
        let required = attempt(true).or_else(|| attempt(false)).ok_or_else(|| self.does_not_fit())?;
        for (index, operand) in operands.iter().enumerate() {
            if let Some(read) = operand.tie {
                starts[index] = starts[usize::from(read)];
            }
        }
        Ok(required)
    }

    fn cheapest_start(&self, request: &Request, dying: &[Unit], required: &Requirements) -> Option<Reg> {
        let legal = self.legal_starts(request, required);
        if legal.len() == 1 {
            return legal.lowest().filter(|&start| self.can_fill(request, start, required));
        }
        let cheapest = |starts: RegSet| {
            let starts = starts.iter().filter(|&start| self.can_fill(request, start, required));
            starts.map(|start| (self.cost(request, start, dying, required), start)).min()
        };
        // Any other start costs at least `GROWTH`.
        let preferred = legal & self.preferred.run_starts(request.operand().count);
        let best = cheapest(preferred);
        let other =
            if best.is_some_and(|(cost, _)| cost < GROWTH) { None } else { cheapest(legal - preferred) };
        best.into_iter().chain(other).min().map(|(_, start)| start)
    }

    /// Whether no other unit is wanted in the registers that a read from `start` on takes.
    fn can_fill(&self, request: &Request, start: Reg, required: &Requirements) -> bool {
        let mut units = request.read.into_iter().flat_map(UnitOperand::units).zip(start..);
        units.all(|(unit, reg)| required.allows(reg, unit) || !self.file.is_defined(unit))
    }

    fn legal_starts(&self, request: &Request, required: &Requirements) -> RegSet {
        let operand = request.operand();
        let class = &self.stream.classes[operand.class as usize];
        let mut open = self.usable;
        match request.read.map(|read| read.role) {
            Some(Role::LateRead) => open = open - required.written,
            Some(_) => open = open - required.early,
            None => {}
        }
        match request.write.map(|write| write.role) {
            Some(Role::EarlyWrite) => open = open - required.closed - required.read,
            Some(_) => open = open - required.closed,
            None => {}
        }
        let starts =
            if class.fixed.is_some() { class.starts } else { class.starts & open.run_starts(operand.count) };
        // A read that lies well already is the common case, and needs no search.
        let resting =
            request.read.filter(|_| request.write.is_none()).and_then(|read| self.current_start(read));
        let suits = |&start: &Reg| {
            operand.count == 1 && starts.contains(start) && self.can_fill(request, start, required)
        };
        resting.filter(suits).map_or(starts, |start| RegSet::run(start, 1))
    }

    /// Counts the copies that bring the reads in and take live units out. A missed hint breaks ties.
    fn cost(&self, request: &Request, start: Reg, dying: &[Unit], required: &Requirements) -> u32 {
        let cost_at = |at: u16| {
            let reg = start + at;
            let unit = |operand: &UnitOperand| operand.first + Unit::from(at);
            let read = request.read.map(unit).filter(|&read| self.file.is_defined(read));
            let occupant = self.file.is_occupied(reg).then(|| self.file.occupant(reg));
            let is_filled = read.is_some() && read != occupant && !required.filled.contains(reg);
            let is_lost = |occupant: Unit| request.write.is_some() && !dying.contains(&occupant);
            let arriving = || required.wanted.iter().find(|it| it.0 == reg).map(|it| it.1);
            let displaces = occupant.is_some_and(|occupant| is_filled || is_lost(occupant))
                || required.filled.contains(reg) && arriving().is_some_and(is_lost);
            let hint = request
                .write
                .or(request.read)
                .and_then(|operand| self.precolouring.hints[unit(operand) as usize]);
            MOVE * (u32::from(is_filled) + u32::from(displaces))
                + GROWTH * u32::from(!self.preferred.contains(reg))
                + u32::from(hint != Some(reg))
        };
        (0..request.operand().count).map(cost_at).sum()
    }

    fn reserve(&self, request: &Request, start: Reg, required: &mut Requirements) {
        let run = RegSet::run(start, request.operand().count);
        if let Some(read) = request.read {
            required.read = required.read | run;
            if read.role == Role::LateRead {
                required.closed = required.closed | run;
            }
            let defined = read.units().zip(start..).filter(|&(unit, _)| self.file.is_defined(unit));
            defined.for_each(|(unit, reg)| required.want(reg, unit));
        }
        if let Some(write) = request.write {
            required.written = required.written | run;
            required.closed = required.closed | run;
            if write.role == Role::EarlyWrite {
                required.early = required.early | run;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::alloc::testing::{edits, problem};
    use crate::alloc::{AllocError, allocate};

    #[test]
    fn operands_that_are_fixed_to_one_register_are_refused() {
        let allocated = |body| allocate(&problem(body));
        let results = allocated("inst def %a:fixed(v0), def %b:fixed(v0); return use %a, use %b");
        assert!(matches!(results, Err(AllocError::Unsupported { .. })));
        let reads = allocated("inst def %a, def %b; return use %a:fixed(v0), use %b:fixed(v0)");
        assert!(matches!(reads, Err(AllocError::DoesNotFit { .. })));
    }

    #[test]
    fn a_repair_takes_the_fewest_copies() {
        let arguments = "inst def %a:fixed(v0), def %b:fixed(v1)";
        for (why, rest, expected) in [
            ("nothing is misplaced", "return use %a:fixed(v0), use %b", &[][..]),
            ("a use is fixed elsewhere", "return use %a:fixed(v2)", &["inst1: move v2 <- v0"]),
            ("two uses are crossed", "return use %a:fixed(v1), use %b:fixed(v0)", &["inst1: swap v1, v0"]),
            (
                "one value is needed twice",
                "return use %a:fixed(v0), use %a:fixed(v3)",
                &["inst1: move v3 <- v0"],
            ),
            (
                "a result evicts a live value",
                "inst def %c:fixed(v0); return use %a, use %b",
                &["inst1: move v2 <- v0"],
            ),
            ("a tied use is killed", "inst def %c:tied(%a), use %a; return use %c", &[]),
            (
                "a tied use stays live",
                "inst def %c:tied(%a), use %a; return use %a, use %b",
                &["inst1: move v2 <- v0"],
            ),
        ] {
            assert_eq!(edits(4, &format!("{arguments}; {rest}")), expected, "{why}");
        }
    }
}
