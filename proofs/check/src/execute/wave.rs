//! What each instruction and each edit does, to the values and to the registers.

use cranelift_entity::PrimaryMap;

use super::Mismatch;
use super::cell::{Cell, Cells, Hashes};
use super::choices::Choices;
use wavecheck_core::lanes::LaneMask;
use wavecheck_core::problem::{
    Allocation, BankId, ClobberId, Edit, InstId, Kind, Lanes, Layout, Location, MaskEffect, MaskRef, Operand,
    Part, Problem, Stride, ValueId,
};

/// Some bytes that an instruction writes: its operand's index, the byte of the part, and what it gets.
type Results = Vec<(usize, usize, Cell)>;

pub(super) struct Wave<'a> {
    problem: &'a Problem,
    allocation: &'a Allocation,
    exec: LaneMask,
    /// The run without the allocation.
    values: PrimaryMap<ValueId, Cells>,
    /// The run with it.
    registers: PrimaryMap<BankId, Vec<Cell>>,
    slots: PrimaryMap<BankId, Vec<Cell>>,
}

impl<'a> Wave<'a> {
    pub(super) fn new(problem: &'a Problem, allocation: &'a Allocation) -> Wave<'a> {
        let cells = |bytes: usize| vec![Cell::UNDEFINED; bytes];
        Wave {
            problem,
            allocation,
            exec: LaneMask::NONE,
            values: problem
                .values
                .iter()
                .map(|(id, value)| Cells::new(problem.layout(id), value.bytes.into()))
                .collect(),
            registers: problem.banks.values().map(|bank| cells(bank.bytes())).collect(),
            slots: problem.banks.keys().map(|bank| cells(allocation.slot_bytes[bank] as usize)).collect(),
        }
    }

    pub(super) fn reset(&mut self, exec: LaneMask) {
        self.exec = exec;
        self.values.values_mut().for_each(Cells::undefine);
        self.registers
            .values_mut()
            .chain(self.slots.values_mut())
            .for_each(|cells| cells.fill(Cell::UNDEFINED));
    }

    pub(super) fn exec(&self) -> LaneMask {
        self.exec
    }

    pub(super) fn mask(&self, operand: &Operand) -> u64 {
        self.gather(|byte| self.value(operand, byte))
    }

    /// Runs the edits before `inst`, and then `inst`.
    pub(super) fn step(&mut self, inst: InstId, choices: &mut Choices) -> Result<(), Mismatch> {
        self.allocation.edits_before(inst).iter().for_each(|(_, edit)| self.edit(edit));
        let (kind, operands) = (self.problem.kind(inst), self.problem.operands(inst));
        if !kind.is_code() {
            let results = self.renamed(kind, operands);
            self.write_values(operands, &results);
            return Ok(());
        }
        let is_present = !self.allocation.omitted.contains(inst);
        let locations: Vec<_> =
            self.allocation.locations(self.problem, inst).iter().flatten().copied().collect();
        if is_present {
            operands.iter().zip(&locations).try_for_each(|(operand, &at)| self.compare(inst, operand, at))?;
        }
        let input = |index: usize, byte| self.value(&operands[index], byte);
        let (results, exec) = self.compute(inst, input, Some(choices));
        if let Kind::Call(clobber) = kind {
            self.clobber(clobber);
        }
        self.write_values(operands, &results);
        if is_present {
            self.write_registers(operands, &locations, &results);
        }
        self.exec = exec;
        Ok(())
    }

    fn edit(&mut self, edit: &Edit) {
        match *edit {
            Edit::Move { to, from, bytes, lanes } => self.store(to, lanes, &self.load(from, bytes)),
            Edit::Destroy { at, bytes, lanes } => self.store(at, lanes, &vec![Cell::UNDEFINED; bytes.into()]),
            Edit::Swap { bank, offsets, bytes, lanes } => {
                let [first, second] = offsets.map(|offset| Location::Register { bank, offset });
                let held = [first, second].map(|location| self.load(location, bytes));
                self.store(first, lanes, &held[1]);
                self.store(second, lanes, &held[0]);
            }
            Edit::Rematerialize { inst, ref locations } => {
                let operands = self.problem.operands(inst);
                // Bytes that the problem leaves undefined count for nothing, whatever is there.
                let input = |index: usize, byte: usize| {
                    self.cells(locations[index])[byte].only(self.value(&operands[index], byte).defined())
                };
                let (results, _) = self.compute(inst, input, None);
                self.write_registers(operands, locations, &results);
            }
        }
    }

    fn compare(&self, reader: InstId, operand: &Operand, location: Location) -> Result<(), Mismatch> {
        let read = if operand.access.reads() { operand.part.bytes } else { 0 };
        let differences = (0..read).map(|byte| {
            (byte, self.value(operand, byte.into()).missing_from(&self.cells(location)[usize::from(byte)]))
        });
        let mut differences = differences.filter(|(_, lanes)| !lanes.is_empty());
        let Some((first, lanes)) = differences.next() else { return Ok(()) };
        let (last, lanes) = differences.fold((first, lanes), |(_, all), (byte, lanes)| (byte, all | lanes));
        let part = Part::new(operand.part.value, operand.part.offset + first, last + 1 - first);
        Err(Mismatch { reader, part, location: location.plus(first), lanes, run: 0 })
    }

    /// The results of an instruction that is code, and the exec mask after it.
    fn compute(
        &self,
        inst: InstId,
        input: impl Fn(usize, usize) -> Cell,
        choices: Option<&mut Choices>,
    ) -> (Results, LaneMask) {
        let operands = self.problem.operands(inst).iter().enumerate();
        let bytes =
            operands.flat_map(|(index, it)| (0..it.part.bytes.into()).map(move |byte| (index, it, byte)));
        let (salt, mut choices) = match self.problem.kind(inst) {
            Kind::Pure(operation) => (operation.0.into(), None),
            _ => choices.map_or((0, None), |choices| (choices.noise(), Some(choices))),
        };
        let mut hashes = Hashes::new(salt);
        for (index, _, byte) in bytes.clone().filter(|(_, operand, _)| operand.access.reads()) {
            hashes.absorb(&input(index, byte));
        }
        let mut results = Results::new();
        for (index, operand, byte) in bytes.filter(|(_, operand, _)| operand.access.writes()) {
            let cell = hashes.result(results.len());
            let writer = operand.stride.and_then(|stride| stride.lane_of(byte)).unwrap_or(0);
            let is_across = self.problem.layout(operand.part.value) == Layout::Across;
            results.push((index, byte, if is_across { cell } else { cell.broadcast(writer) }));
        }
        let mut exec = self.exec;
        for effect in self.problem.effects(inst) {
            let hashed = || self.gather(|byte| hashes.result(byte));
            let unknown = choices.as_mut().map_or_else(hashed, |choices| choices.mask());
            let mask = self.mask_effect(effect, unknown, &input);
            if effect.result == MaskRef::Exec {
                exec = mask;
            }
            let is_result = |index: usize| effect.result == MaskRef::Operand(index as u16);
            for (_, byte, cell) in results.iter_mut().filter(|(index, ..)| is_result(*index)) {
                *cell = Cell::uniform(mask.0.to_le_bytes()[*byte]);
            }
        }
        (results, exec)
    }

    fn mask_effect(
        &self,
        effect: &MaskEffect,
        unknown: u64,
        input: impl Fn(usize, usize) -> Cell,
    ) -> LaneMask {
        let [a, b, c] = [0, 1, 2].map(|column| match effect.inputs[column] {
            MaskRef::Exec => self.exec.0,
            MaskRef::Operand(index) if effect.uses(column) => self.gather(|byte| input(index.into(), byte)),
            _ => unknown,
        });
        let row = |lane: usize| (a >> lane & 1) + 2 * (b >> lane & 1) + 4 * (c >> lane & 1);
        self.problem.wave.all().iter().filter(|&lane| effect.table >> row(lane) & 1 == 1).collect()
    }

    /// The mask that a scalar's bytes make up. Undefined bytes count as zero.
    fn gather(&self, cell: impl Fn(usize) -> Cell) -> u64 {
        (0..self.problem.mask_bytes().into()).map(|byte| u64::from(cell(byte).byte(0)) << (8 * byte)).sum()
    }

    /// The results of a copy or an undefine.
    fn renamed(&self, kind: Kind, operands: &[Operand]) -> Results {
        let cell = |index: usize, byte: usize| match kind {
            Kind::Copy => self.byte_of(operands[index + 1].part, byte),
            _ => Cell::UNDEFINED,
        };
        let writes = operands.iter().enumerate().filter(|(_, operand)| operand.access.writes());
        let bytes = writes.flat_map(|(index, it)| (0..it.part.bytes.into()).map(move |byte| (index, byte)));
        bytes.map(|(index, byte)| (index, byte, cell(index, byte))).collect()
    }

    fn byte_of(&self, part: Part, byte: usize) -> Cell {
        self.values[part.value].get(part.range().start + byte)
    }

    /// One byte of an operand, in the lanes that read it.
    fn value(&self, operand: &Operand, byte: usize) -> Cell {
        if operand.access.reads() {
            self.byte_of(operand.part, byte).only(self.touching(operand, byte))
        } else {
            Cell::UNDEFINED
        }
    }

    /// The lanes that touch one byte of an operand.
    fn touching(&self, operand: &Operand, byte: usize) -> LaneMask {
        let lanes = if self.problem.is_masked(operand) { self.exec } else { self.problem.wave.all() };
        let owner = |stride: Stride| stride.lane_of(byte).map_or(LaneMask::NONE, LaneMask::only);
        operand.stride.map_or(lanes, |stride| lanes & owner(stride))
    }

    /// The lanes that see a write to one byte of an operand: all or none, where there is one copy.
    fn written(&self, operand: &Operand, byte: usize) -> LaneMask {
        let lanes = self.touching(operand, byte);
        if operand.stride.is_some() && !lanes.is_empty() { self.problem.wave.all() } else { lanes }
    }

    /// The lanes that a step reaches in `bank`.
    fn reached(&self, bank: BankId, lanes: Lanes) -> LaneMask {
        let is_masked = self.problem.banks[bank].layout == Layout::Across && lanes == Lanes::Running;
        if is_masked { self.exec } else { self.problem.wave.all() }
    }

    fn write_values(&mut self, operands: &[Operand], results: &Results) {
        for operand in operands.iter().filter(|operand| operand.fresh) {
            let lanes = self.reached(self.problem.values[operand.part.value].bank, operand.lanes);
            let Operand { part, .. } = operand;
            let rest =
                (0..self.problem.values[part.value].bytes.into()).filter(|byte| !part.range().contains(byte));
            rest.for_each(|byte| self.values[part.value].set(byte, lanes, &Cell::UNDEFINED));
        }
        for (index, byte, cell) in results {
            let (part, lanes) = (operands[*index].part, self.written(&operands[*index], *byte));
            self.values[part.value].set(part.range().start + byte, lanes, cell);
        }
    }

    fn write_registers(&mut self, operands: &[Operand], locations: &[Location], results: &Results) {
        for (operand, location) in operands.iter().zip(locations) {
            let undefined = vec![Cell::UNDEFINED; operand.excess.into()];
            self.store(location.plus(operand.part.bytes), operand.lanes, &undefined);
        }
        for (index, byte, cell) in results {
            let lanes = self.written(&operands[*index], *byte);
            self.cells_mut(locations[*index])[*byte].set(lanes, cell);
        }
    }

    fn clobber(&mut self, clobber: ClobberId) {
        for (bank, registers) in &self.problem.clobbers[clobber] {
            let size = self.problem.banks[bank].register_bytes;
            let undefined = vec![Cell::UNDEFINED; size.into()];
            for offset in registers.ones().map(|register| register as u16 * size) {
                self.store(Location::Register { bank, offset }, Lanes::Running, &undefined);
            }
        }
    }

    fn load(&self, from: Location, bytes: u16) -> Vec<Cell> {
        let cells = &self.cells(from)[..bytes.into()];
        match from {
            Location::Lane { lane, .. } => cells.iter().map(|cell| cell.broadcast(lane.into())).collect(),
            _ => cells.to_vec(),
        }
    }

    fn store(&mut self, to: Location, lanes: Lanes, cells: &[Cell]) {
        let lanes = match to {
            Location::Lane { lane, .. } => LaneMask::only(lane.into()),
            _ => self.reached(to.bank(), lanes),
        };
        self.cells_mut(to).iter_mut().zip(cells).for_each(|(old, new)| old.set(lanes, new));
    }

    /// Everything from `location` on.
    fn cells(&self, location: Location) -> &[Cell] {
        let space = if matches!(location, Location::Slot { .. }) { &self.slots } else { &self.registers };
        &space[location.bank()][location.offset()..]
    }

    fn cells_mut(&mut self, location: Location) -> &mut [Cell] {
        let space =
            if matches!(location, Location::Slot { .. }) { &mut self.slots } else { &mut self.registers };
        &mut space[location.bank()][location.offset()..]
    }
}
