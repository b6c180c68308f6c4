//! Lowers an instruction's operands to units.
//!
//! A write that leaves part of a unit as it was, in some bytes or in some lanes, becomes a read with a tied
//! write. An operand that its constraint cannot reach at its offset in a register goes through a temporary.

use cranelift_entity::EntityRef;
use smallvec::SmallVec;
use wavecheck_core::problem::{
    Access, Constraint, InstId, Kind, Lanes, Layout, Location, Operand, Part, Problem,
};

use super::build::{Builder, OpenStream};
use super::{ANYWHERE, NO_UNIT, Role, StepKind, TupleClass, Unit, UnitOperand};
use crate::alloc::AllocError;
use crate::alloc::group::{Reach, has_gaps};
use crate::alloc::regset::RegSet;

impl Builder<'_> {
    pub(super) fn instruction(&mut self, inst: InstId) -> Result<(), AllocError> {
        let operands = self.problem.operands(inst);
        // A partial result would be tied to a read, but the call clobbers the register in between.
        let keeps_some =
            |it: &Operand| it.access.writes() && (!self.leaves_no_byte(it) || it.stride.is_some());
        if matches!(self.problem.kind(inst), Kind::Call(_)) && operands.iter().any(keeps_some) {
            return Err(AllocError::Unsupported {
                inst,
                reason: "a result of a call is only a part of its registers",
            });
        }
        if operands.iter().all(|operand| self.fills_its_registers(operand)) {
            self.instruction_step(inst, operands, true);
            return Ok(());
        }
        // An operand that cannot be used where it lies goes through a temporary.
        let mut operands: SmallVec<[Operand; 8]> = operands.into();
        let mut results = SmallVec::<[(Operand, Part); 2]>::new();
        // Reads first, since a tied write must follow the sub-offset that its read ends up with.
        for writes in [false, true] {
            for index in 0..operands.len() {
                let operand = operands[index];
                if operand.access.writes() != writes {
                    continue;
                }
                let Some(sub_offset) = self.temporary_sub_offset(&operands, index) else { continue };
                let part =
                    self.temporary(operand.part.value, sub_offset, operand.part.bytes, operand.excess.into());
                operands[index] = Operand { part, fresh: true, ..operand };
                if operand.stride.is_some() {
                    let reason = "a strided operand cannot be used at its offset in its value";
                    return Err(AllocError::Unsupported { inst, reason });
                } else if writes {
                    results.push((operand, part));
                } else if operand.access.reads() {
                    self.explicit_move(Operand { access: Access::Write, ..operands[index] }, operand.part);
                }
            }
        }
        self.instruction_step(inst, &operands, results.is_empty());
        // Results leave their temporaries before the next instruction, which exists: a block ends with a
        // branch.
        self.point.inst = InstId::new(inst.index() + usize::from(!results.is_empty()));
        results
            .into_iter()
            .for_each(|(result, from)| self.explicit_move(Operand { excess: 0, ..result }, from));
        Ok(())
    }

    fn instruction_step(&mut self, inst: InstId, operands: &[Operand], as_given: bool) {
        self.lower_operands(inst, operands);
        let kind = match self.problem.kind(inst) {
            Kind::Call(clobber) => {
                for OpenStream { stream, .. } in &mut self.streams {
                    stream.calls.push((stream.steps.len() as u32 * 2, clobber));
                }
                StepKind::Call
            }
            Kind::Pure(_) if as_given && self.is_constant(operands) => StepKind::Constant,
            _ => StepKind::Inst,
        };
        self.close_steps(kind);
    }

    fn is_constant(&self, operands: &[Operand]) -> bool {
        let [result] = operands else { return false };
        self.values[result.part.value.index()].home.is_none()
            && self.stream_of(result.part.value).stream.group.reach != Reach::AllLanes
            && self.fills_its_registers(result)
    }

    /// The common case, in which nothing about an operand is finer than a unit.
    fn fills_its_registers(&self, operand: &Operand) -> bool {
        let open = self.stream_of(operand.part.value);
        let fixed = if let Constraint::Fixed(offset) = operand.constraint { offset } else { 0 };
        let exact = open.split(operand.part.offset | operand.part.bytes | fixed).1 == 0;
        (exact && operand.excess == 0 && open.stream.group.reach != Reach::AllLanes)
            || self.values[operand.part.value.index()].home.is_some()
    }

    /// If an operand needs a temporary, how far into a register that must start.
    fn temporary_sub_offset(&self, operands: &[Operand], index: usize) -> Option<u16> {
        let operand = &operands[index];
        let value = self.values[operand.part.value.index()];
        if value.home.is_some() {
            return None;
        }
        let open = self.stream_of(operand.part.value);
        let sub_offset = open.split(operand.part.offset).1;
        let needed = match operand.constraint {
            Constraint::None => sub_offset,
            Constraint::Fixed(offset) => open.split(offset).1,
            Constraint::Tied(read) => open.split(operands[usize::from(read)].part.offset).1,
            Constraint::Class(class) => {
                let class = &self.problem.classes[class];
                let registers = open.registers(sub_offset + operand.part.bytes);
                let too_wide = class.max_registers.is_some_and(|most| registers > most.into());
                if too_wide || !sub_offset.is_multiple_of(class.align) { 0 } else { sub_offset }
            }
        };
        let is_blocked = operand.access.writes() && {
            let registers = |part: Part| open.split(part.offset).0..open.registers(part.offset + part.bytes);
            let shares_a_unit = operands.iter().enumerate().any(|(other_index, other)| {
                other_index != index && other.access.writes() && other.part.value == operand.part.value && {
                    let (ours, theirs) = (registers(operand.part), registers(other.part));
                    ours.start < theirs.end && theirs.start < ours.end
                }
            });
            let end = operand.part.offset + operand.part.bytes;
            let excess_is_harmless = operand.excess == 0
                || (end == value.bytes
                    && open.registers(end + u16::from(operand.excess)) == open.registers(end));
            let keeps_two_things = matches!(operand.constraint, Constraint::Tied(read)
                if operands[usize::from(read)].part != operand.part && !self.replaces_its_units(operand));
            shares_a_unit || !excess_is_harmless || keeps_two_things
        };
        (needed != sub_offset || is_blocked).then_some(needed)
    }

    /// Whether no lane needs anything that a write's units held before.
    pub(super) fn replaces_its_units(&self, write: &Operand) -> bool {
        self.leaves_no_byte(write) && self.ends_all_lanes(write)
    }

    /// Whether the lanes that write need nothing that the units held before.
    fn leaves_no_byte(&self, write: &Operand) -> bool {
        let open = self.stream_of(write.part.value);
        let end = write.part.offset + write.part.bytes;
        let ends_evenly = open.split(end).1 == 0 || end == self.values[write.part.value.index()].bytes;
        (open.split(write.part.offset).1 == 0 && ends_evenly || write.fresh) && !has_gaps(write)
    }

    /// Whether a write leaves no lane behind that its group must keep.
    fn ends_all_lanes(&self, write: &Operand) -> bool {
        self.stream_of(write.part.value).stream.group.reach != Reach::AllLanes
            || self.is_unmasked(write)
            || write.part.value.index() >= self.problem.values.len()
            || self.grouping.is_block_local(write.part.value)
            || self.killed.iter().any(|killed| killed.contains(write.part))
    }

    pub(super) fn is_unmasked(&self, write: &Operand) -> bool {
        let layout = self.problem.banks[self.bank_of(write.part.value)].layout;
        write.lanes == Lanes::All || (write.stride.is_none() && layout == Layout::Along)
    }

    pub(super) fn undefine(&mut self, inst: InstId) {
        for operand in self.problem.operands(inst) {
            let value = self.values[operand.part.value.index()];
            if value.home.is_some() || !self.ends_all_lanes(operand) || has_gaps(operand) {
                continue;
            }
            let open = self.stream_of(operand.part.value);
            let Part { offset, bytes, .. } = operand.part;
            let start = open.split(offset + open.register_bytes - 1).0;
            let end = if offset + bytes == value.bytes {
                open.registers(value.bytes)
            } else {
                open.split(offset + bytes).0
            };
            if operand.fresh {
                self.undefine_rest(operand);
            } else if start < end {
                let first = self.first_unit(operand.part.value) + Unit::from(start);
                self.streams[usize::from(value.group)].undefine(first, end - start);
            }
        }
        self.close_steps(StepKind::Inst);
    }

    /// Undefines the whole value of a fresh write. The write itself comes after.
    pub(super) fn undefine_rest(&mut self, write: &Operand) {
        let value = self.values[write.part.value.index()];
        let whole = Operand { part: Part::new(write.part.value, 0, value.bytes), ..*write };
        if write.fresh && value.home.is_none() && self.ends_all_lanes(&whole) {
            let first = self.first_unit(write.part.value);
            let open = &mut self.streams[usize::from(value.group)];
            open.undefine(first, open.registers(value.bytes));
        }
    }

    pub(super) fn lower_operands(&mut self, inst: InstId, operands: &[Operand]) {
        let first = self.problem.operand_indices(inst).start as u32;
        self.lower_operands_at(first, operands)
    }

    /// Adds `operands` to the open steps. Their registers are reported to the locations from `first` on.
    pub(super) fn lower_operands_at(&mut self, first: u32, operands: &[Operand]) {
        let mut lowered_reads = SmallVec::<[Option<u16>; 8]>::new();
        for (index, operand) in (first..).zip(operands) {
            let mut lowered = None;
            if let Some(home) = self.values[operand.part.value.index()].home {
                let bank = self.bank_of(operand.part.value);
                self.locations[index as usize] =
                    Some(Location::Register { bank, offset: home + operand.part.offset });
            } else if !operand.access.writes() {
                let role = if operand.access == Access::LateRead { Role::LateRead } else { Role::Read };
                lowered = Some(self.lower_operand(index, operand, role, None));
            } else if !matches!(operand.constraint, Constraint::Tied(_)) && !self.replaces_its_units(operand)
            {
                // What the write leaves alone must already be there: it reads its units, and is tied to them.
                lowered = Some(self.lower_operand(index, operand, Role::Read, None));
            }
            lowered_reads.push(lowered);
        }
        for write in operands.iter().filter(|operand| operand.fresh && operand.access.writes()) {
            if write.part.bytes < self.values[write.part.value.index()].bytes {
                self.undefine_rest(write);
            }
        }
        for ((index, operand), &own_read) in (first..).zip(operands).zip(&lowered_reads) {
            if operand.access.writes() && self.values[operand.part.value.index()].home.is_none() {
                let role = if operand.access == Access::EarlyWrite { Role::EarlyWrite } else { Role::Write };
                let tie = match operand.constraint {
                    Constraint::Tied(read) => lowered_reads[usize::from(read)],
                    _ => own_read,
                };
                self.lower_operand(index, operand, role, tie);
            }
        }
    }

    /// Returns the operand's index in its step.
    fn lower_operand(&mut self, index: u32, operand: &Operand, role: Role, tie: Option<u16>) -> u16 {
        let value_start = self.first_unit(operand.part.value);
        let open = &mut self.streams[usize::from(self.values[operand.part.value.index()].group)];
        let (register, sub_offset) = open.split(operand.part.offset);
        let count = open.registers(sub_offset + operand.part.bytes + u16::from(operand.excess));
        let first = match operand.access {
            Access::Mention => open.blank_units(count),
            _ => value_start + Unit::from(register),
        };
        let class = match tie {
            Some(read) => open.stream.operands[(open.first_open_operand() + u32::from(read)) as usize].class,
            None => open.class(self.problem, operand.constraint, count),
        };
        open.push(UnitOperand { first, occurrence: 0, location: index, class, count, sub_offset, tie, role })
    }
}

impl OpenStream {
    fn blank_units(&mut self, count: u16) -> Unit {
        if self.blank.len() < count.into() {
            let first = self.add_units(count);
            self.blank = first..first + Unit::from(count);
        }
        self.blank.start
    }

    fn undefine(&mut self, first: Unit, count: u16) {
        self.push(UnitOperand { count, ..UnitOperand::single(first, Role::Undefine) });
    }

    /// The index of the tuple class for `count` units under `constraint`, which is made once.
    fn class(&mut self, problem: &Problem, constraint: Constraint, count: u16) -> u32 {
        let key = match constraint {
            Constraint::Class(class) => 1 + class.index(),
            Constraint::Fixed(offset) => 1 + problem.classes.len() + usize::from(self.split(offset).0),
            Constraint::None | Constraint::Tied(_) if count == 1 => return ANYWHERE,
            Constraint::None | Constraint::Tied(_) => 0,
        };
        if self.classes_made.len() <= key {
            self.classes_made.resize(key + 1, SmallVec::new());
        }
        let classes = &self.stream.classes;
        if let Some(&made) =
            self.classes_made[key].iter().find(|&&made| classes[made as usize].count == count)
        {
            return made;
        }
        let (starts, fixed, hint) = match constraint {
            Constraint::Class(class) => {
                let class = &problem.classes[class];
                let aligned = RegSet::multiples_of(self.split(class.align).0);
                (RegSet::from(&class.registers).run_starts(count) & aligned, None, class.hint)
            }
            Constraint::Fixed(offset) => {
                (RegSet::run(self.split(offset).0, 1), Some(self.split(offset).0), None)
            }
            Constraint::None | Constraint::Tied(_) => (RegSet::ALL, None, None),
        };
        self.classes_made[key].push(classes.len() as u32);
        let lingers = matches!(constraint, Constraint::Class(class) if problem.classes[class].lingers);
        self.stream.classes.push(TupleClass { starts, count, fixed, hint, lingers });
        self.stream.classes.len() as u32 - 1
    }

    /// Appends an operand to the open step, notes what it says about its units, and returns its
    /// index in the step.
    pub(super) fn push(&mut self, lowered: UnitOperand) -> u16 {
        let first_open = self.first_open_operand() as usize;
        let stream = &mut self.stream;
        stream.operands.push(UnitOperand { occurrence: stream.occurrences, ..lowered });
        let index = (stream.operands.len() - 1 - first_open) as u16;
        if lowered.role == Role::Undefine {
            return index;
        }
        stream.occurrences += u32::from(lowered.count);
        let class = &stream.classes[lowered.class as usize];
        let head = &mut stream.units[lowered.first as usize];
        // The widest operand that starts here decides where the bundle is aligned.
        if head.class == ANYWHERE
            || (lowered.count > 1 && stream.classes[head.class as usize].count < lowered.count)
        {
            head.class = lowered.class;
        }
        for (at, unit) in (0..).zip(lowered.units()) {
            let info = &mut stream.units[unit as usize];
            info.writes = info.writes.saturating_add(lowered.role.writes().into());
            info.linked |= at + 1 < lowered.count;
            info.follows |= at > 0;
            info.fixed = info.fixed.or(class.fixed.map(|start| start + at));
        }
        if let Some(read) = lowered.tie {
            let sources = stream.operands[first_open + usize::from(read)].units();
            lowered.units().zip(sources).for_each(|(to, from)| self.add_affinity(to, from));
        }
        index
    }

    /// Notes that a move is saved if `to` gets the register of `from`.
    pub(super) fn add_affinity(&mut self, to: Unit, from: Unit) {
        let units = &mut self.stream.units;
        if to != from && !self.blank.contains(&from) {
            units[from as usize].affinities[0] = to;
            if units[to as usize].affinities[1] == NO_UNIT {
                units[to as usize].affinities[1] = from;
            }
        }
    }
}

impl UnitOperand {
    /// One unit in any register, which reports to no operand.
    pub(super) fn single(first: Unit, role: Role) -> UnitOperand {
        UnitOperand {
            first,
            occurrence: 0,
            location: u32::MAX,
            class: ANYWHERE,
            count: 1,
            sub_offset: 0,
            tie: None,
            role,
        }
    }
}
