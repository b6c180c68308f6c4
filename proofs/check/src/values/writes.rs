//! What each instruction and each edit writes, unit by unit.

use wavecheck_core::problem::{
    Allocation, BankId, Edit, InstId, Kind, Lanes, Layout, Location, Operand, Part, Problem,
};

use super::cells::{Cell, Grain, Numbering};
use super::needs::Constant;

/// One unit of a value, or of storage, or both at once with the same result.
#[derive(Clone, Copy)]
pub(super) struct Write {
    pub(super) value: Option<(Grain, Meaning)>,
    pub(super) cell: Option<(Cell, Contents)>,
    pub(super) reach: Reach,
}

/// What a unit of a value becomes.
#[derive(Clone, Copy)]
pub(super) enum Meaning {
    Undefined,
    Copy(Grain),
    Constant(Constant),
    /// The result of the instruction, from this byte on.
    Result(u16),
}

/// What a unit of storage gets.
#[derive(Clone, Copy)]
pub(super) enum Contents {
    Clobbered,
    ClobberedByCall,
    Move(Location),
    Constant(Constant),
    Result(InstId, u16),
}

/// The lanes that a write changes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reach {
    /// There is one copy for the wave.
    Scalar,
    AllLanes,
    RunningLanes,
    /// This lane of a register, whatever exec is.
    Lane(u8),
    /// The bytes belong to this lane, and are written if it runs.
    IfRunning(u8),
}

pub(super) struct Writes<'a> {
    pub(super) problem: &'a Problem,
    pub(super) allocation: &'a Allocation,
    pub(super) numbering: &'a Numbering,
}

impl Writes<'_> {
    /// Where several writes have a unit in common, the last one counts.
    pub(super) fn of_inst(&self, inst: InstId, writes: &mut Vec<Write>) {
        let (kind, operands) = (self.problem.kind(inst), self.problem.operands(inst));
        if let Kind::Call(clobber) = kind {
            for (bank, registers) in &self.problem.clobbers[clobber] {
                let size = self.problem.banks[bank].register_bytes;
                for offset in registers.ones().map(|register| register as u16 * size) {
                    self.fill(
                        Location::Register { bank, offset },
                        size,
                        Lanes::Running,
                        |_| Contents::ClobberedByCall,
                        writes,
                    );
                }
            }
        }
        operands.iter().filter(|operand| operand.fresh).for_each(|fresh| self.undefine_rest(fresh, writes));
        let is_present = kind.is_code() && !self.allocation.omitted.contains(inst);
        let locations = self.allocation.locations(self.problem, inst);
        for (index, operand) in operands.iter().enumerate().filter(|(_, operand)| operand.access.writes()) {
            let location = locations[index].filter(|_| is_present);
            location.into_iter().for_each(|location| self.fill_excess(operand, location, writes));
            for (byte, reach) in self.units(operand) {
                let (meaning, contents) = match (kind, self.constant(inst, byte)) {
                    (Kind::Copy, _) => (
                        Meaning::Copy(self.numbering.grain(operands[index + 1].part, byte)),
                        Contents::Clobbered,
                    ),
                    (Kind::Undefine, _) => (Meaning::Undefined, Contents::Clobbered),
                    (_, Some(constant)) => (Meaning::Constant(constant), Contents::Constant(constant)),
                    (Kind::Pure(_), None) => (Meaning::Result(byte), Contents::Result(inst, byte)),
                    (_, None) => (Meaning::Result(byte), Contents::Clobbered),
                };
                let cell = location.map(|location| (self.numbering.cell(location, byte), contents));
                writes.push(Write {
                    value: Some((self.numbering.grain(operand.part, byte), meaning)),
                    cell,
                    reach,
                });
            }
        }
    }

    pub(super) fn of_edit(&self, edit: &Edit, writes: &mut Vec<Write>) {
        let mut moved = |to, from: Location, bytes, lanes| {
            self.fill(to, bytes, lanes, |byte| Contents::Move(from.plus(byte)), writes)
        };
        match *edit {
            Edit::Move { to, from, bytes, lanes } => moved(to, from, bytes, lanes),
            Edit::Destroy { at, bytes, lanes } => {
                self.fill(at, bytes, lanes, |_| Contents::Clobbered, writes)
            }
            Edit::Swap { bank, offsets, bytes, lanes } => {
                let [a, b] = offsets.map(|offset| Location::Register { bank, offset });
                moved(a, b, bytes, lanes);
                moved(b, a, bytes, lanes);
            }
            Edit::Rematerialize { inst, ref locations } => {
                let results =
                    self.problem.operands(inst).iter().zip(locations).filter(|(it, _)| it.access.writes());
                for (operand, &location) in results {
                    self.fill_excess(operand, location, writes);
                    writes.extend(self.units(operand).map(|(byte, reach)| {
                        let contents = self
                            .constant(inst, byte)
                            .map_or(Contents::Result(inst, byte), Contents::Constant);
                        Write {
                            value: None,
                            cell: Some((self.numbering.cell(location, byte), contents)),
                            reach,
                        }
                    }));
                }
            }
        }
    }

    /// Where each unit that `operand` touches starts in it, and which lanes touch it.
    pub(super) fn units(&self, operand: &Operand) -> impl Iterator<Item = (u16, Reach)> + use<> {
        let (bank, Operand { stride, lanes, .. }) = (self.problem.values[operand.part.value].bank, *operand);
        let reach = self.reach(bank, lanes);
        self.numbering.steps(bank, operand.part.bytes).filter_map(move |byte| {
            let Some(stride) = stride else { return Some((byte, reach)) };
            let lane = stride.lane_of(byte.into())? as u8;
            Some((byte, if lanes == Lanes::Running { Reach::IfRunning(lane) } else { reach }))
        })
    }

    fn reach(&self, bank: BankId, lanes: Lanes) -> Reach {
        match (self.problem.banks[bank].layout, lanes) {
            (Layout::Scalar | Layout::Along, _) => Reach::Scalar,
            (Layout::Across, Lanes::All) => Reach::AllLanes,
            (Layout::Across, Lanes::Running) => Reach::RunningLanes,
        }
    }

    fn constant(&self, inst: InstId, byte: u16) -> Option<Constant> {
        let Kind::Pure(operation) = self.problem.kind(inst) else { return None };
        self.problem
            .operands(inst)
            .iter()
            .all(|operand| !operand.access.reads())
            .then_some(Constant { operation, byte })
    }

    fn undefine_rest(&self, fresh: &Operand, writes: &mut Vec<Write>) {
        let value = self.problem.values[fresh.part.value];
        let (whole, reach) =
            (Part::new(fresh.part.value, 0, value.bytes), self.reach(value.bank, fresh.lanes));
        let rest = self
            .numbering
            .steps(value.bank, value.bytes)
            .filter(|&byte| !fresh.part.range().contains(&byte.into()));
        writes.extend(rest.map(|byte| Write {
            value: Some((self.numbering.grain(whole, byte), Meaning::Undefined)),
            cell: None,
            reach,
        }));
    }

    fn fill_excess(&self, operand: &Operand, location: Location, writes: &mut Vec<Write>) {
        self.fill(
            location.plus(operand.part.bytes),
            operand.excess.into(),
            operand.lanes,
            |_| Contents::Clobbered,
            writes,
        );
    }

    fn fill(
        &self,
        to: Location,
        bytes: u16,
        lanes: Lanes,
        contents: impl Fn(u16) -> Contents,
        writes: &mut Vec<Write>,
    ) {
        let reach = if let Location::Lane { lane, .. } = to {
            Reach::Lane(lane)
        } else {
            self.reach(to.bank(), lanes)
        };
        let cells = self
            .numbering
            .steps(to.bank(), bytes)
            .map(|byte| (self.numbering.cell(to, byte), contents(byte)));
        writes.extend(cells.map(|cell| Write { value: None, cell: Some(cell), reach }));
    }
}
