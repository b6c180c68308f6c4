//! Numbers for the smallest units of values and of storage that anything touches by themselves.

use cranelift_entity::{EntityRef, PrimaryMap};
use wavecheck_core::problem::{Allocation, BankId, Edit, Kind, Location, Part, Problem, ValueId};

/// A unit of a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Grain(pub(super) u32);

/// A unit of a register or of a slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Cell(pub(super) u32);

pub(super) struct Numbering {
    /// For each bank, the logarithm of the bytes in a unit. Banks that exchange data share it.
    shifts: PrimaryMap<BankId, u32>,
    first_grains: PrimaryMap<ValueId, (u32, BankId)>,
    /// For each bank, the first cell of its registers and of its slots.
    first_cells: PrimaryMap<BankId, [u32; 2]>,
    pub(super) grains: usize,
    pub(super) cells: usize,
}

impl Numbering {
    pub(super) fn new(problem: &Problem, allocation: &Allocation) -> Numbering {
        let shifts = shifts(problem, allocation);
        let take = |next: &mut u32, bank: BankId, bytes: usize| {
            std::mem::replace(next, *next + bytes.div_ceil(1 << shifts[bank]) as u32)
        };
        let (mut grains, mut cells) = (0, 0);
        let first_grains = problem
            .values
            .values()
            .map(|it| (take(&mut grains, it.bank, it.bytes.into()), it.bank))
            .collect();
        let sizes =
            problem.banks.iter().map(|(id, bank)| (id, [bank.bytes(), allocation.slot_bytes[id] as usize]));
        let first_cells = sizes.map(|(id, sizes)| sizes.map(|bytes| take(&mut cells, id, bytes))).collect();
        Numbering { shifts, first_grains, first_cells, grains: grains as usize, cells: cells as usize }
    }

    /// The size of a unit.
    pub(super) fn bytes(&self, bank: BankId) -> u16 {
        1 << self.shifts[bank]
    }

    /// Where the units start in `bytes` bytes of `bank`.
    pub(super) fn steps(&self, bank: BankId, bytes: u16) -> impl Iterator<Item = u16> + use<> {
        (0..bytes).step_by(self.bytes(bank).into())
    }

    /// The unit that starts `byte` bytes into `part`.
    pub(super) fn grain(&self, part: Part, byte: u16) -> Grain {
        let (first, bank) = self.first_grains[part.value];
        Grain(first + (u32::from(part.offset + byte) >> self.shifts[bank]))
    }

    pub(super) fn value_of(&self, grain: Grain) -> ValueId {
        ValueId::new(
            self.first_grains.values().as_slice().partition_point(|&(first, _)| first <= grain.0) - 1,
        )
    }

    /// The unit that starts `byte` bytes after `location`. The lanes of a register share one.
    pub(super) fn cell(&self, location: Location, byte: u16) -> Cell {
        let first = self.first_cells[location.bank()][usize::from(matches!(location, Location::Slot { .. }))];
        Cell(first + ((location.offset() as u32 + u32::from(byte)) >> self.shifts[location.bank()]))
    }
}

fn shifts(problem: &Problem, allocation: &Allocation) -> PrimaryMap<BankId, u32> {
    // The lowest set bit of all of a bank's offsets and sizes is the size of its units.
    let mut numbers: PrimaryMap<BankId, usize> =
        problem.banks.values().map(|bank| bank.register_bytes.into()).collect();
    let mut exchanges = Vec::new();
    let mut exchange = |pair: [BankId; 2]| exchanges.extend((!exchanges.contains(&pair)).then_some(pair));
    for (inst, data) in problem.insts() {
        let operands = problem.operands(inst);
        for (operand, location) in operands.iter().zip(allocation.locations(problem, inst)) {
            let stride = operand.stride.map_or(0, |stride| stride.element | stride.pitch);
            let own = operand.part.offset | operand.part.bytes | u16::from(operand.excess | stride);
            numbers[problem.values[operand.part.value].bank] |=
                usize::from(own) | location.map_or(0, Location::offset);
        }
        if let (Kind::Copy, [to, from, ..]) = (data.kind, operands) {
            exchange([to, from].map(|operand| problem.values[operand.part.value].bank));
        }
    }
    for (_, edit) in &allocation.edits {
        match *edit {
            Edit::Move { to, from, bytes, .. } => {
                numbers[to.bank()] |= to.offset() | from.offset() | usize::from(bytes);
                exchange([to.bank(), from.bank()]);
            }
            Edit::Destroy { at, bytes, .. } => numbers[at.bank()] |= at.offset() | usize::from(bytes),
            Edit::Swap { bank, offsets: [a, b], bytes, .. } => numbers[bank] |= usize::from(a | b | bytes),
            Edit::Rematerialize { ref locations, .. } => {
                locations.iter().for_each(|it| numbers[it.bank()] |= it.offset())
            }
        }
    }
    for &[a, b] in std::iter::repeat_n(&exchanges, problem.banks.len()).flatten() {
        numbers[a] |= numbers[b];
        numbers[b] = numbers[a];
    }
    numbers.values().map(|number| number.trailing_zeros()).collect()
}
