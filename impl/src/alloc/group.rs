//! Sorts values into groups that are allocated one after another, each by itself.
//!
//! Guarantees that all values of a group flow along the same edges and are moved under the same mask,
//! so that within a group interference is that of an ordinary CPU. The split into linear and logical
//! edges is that of Mesa's ACO. WWM values are what ACO calls linear VGPRs: where they can, they get
//! registers that no per-lane value ever has, since a write to all lanes destroys the inactive ones.

use cranelift_entity::{EntityRef, SecondaryMap};
use wavecheck_core::problem::{
    BankId, BlockId, Constraint, Kind, Lanes, Layout, Operand, Problem, Value, ValueId,
};

/// What a group's moves reach, which decides the edges that its values flow along.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Reach {
    /// Scalars: the wave's edges, and exec does not matter.
    Scalar,
    /// The wave's edges. Moves reach every lane, and a masked write keeps the other lanes alive.
    AllLanes,
    /// The lanes' edges. Moves are masked, so inactive lanes keep their registers.
    ActiveLanes,
}

impl Reach {
    pub(super) fn lanes(self) -> Lanes {
        if self == Reach::AllLanes { Lanes::All } else { Lanes::Running }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Group {
    pub(super) bank: BankId,
    pub(super) reach: Reach,
}

/// Where WWM values go in a bank that has others too.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Wwm {
    /// In a group of their own, unless an operand ties them to the others.
    Apart,
    /// In one group with the others. That needs fewer registers, but every move then reaches all lanes.
    Shared,
}

pub(super) struct Grouping {
    /// In the order of allocation: a group only takes registers from those after it.
    pub(super) groups: Vec<Group>,
    /// For each bank, the index of the group of its per-lane and of its whole-wave values.
    by_bank: SecondaryMap<BankId, [u8; 2]>,
    /// Values whose inactive lanes are dead at every write, although their group cannot assume it.
    block_local: SecondaryMap<ValueId, bool>,
}

impl Grouping {
    pub(super) fn new(problem: &Problem, wwm: Wwm) -> Grouping {
        let mut grouping =
            Grouping { groups: Vec::new(), by_bank: SecondaryMap::new(), block_local: SecondaryMap::new() };
        let mut banks: Vec<BankId> = problem.banks.keys().collect();
        // Scalars go first, because their spills take vector registers.
        banks.sort_by_key(|&bank| problem.banks[bank].layout != Layout::Scalar);
        for bank in banks {
            let first = grouping.groups.len() as u8;
            grouping.groups.extend(reaches(problem, bank, wwm).iter().map(|&reach| Group { bank, reach }));
            grouping.by_bank[bank] = [grouping.groups.len() as u8 - 1, first];
        }
        if grouping.groups.iter().any(|group| group.reach == Reach::AllLanes) {
            grouping.block_local = block_local_values(problem);
        }
        grouping
    }

    pub(super) fn index(&self, bank: BankId, whole_wave: bool) -> u8 {
        self.by_bank[bank][usize::from(whole_wave)]
    }

    pub(super) fn reach(&self, value: &Value) -> Reach {
        self.groups[usize::from(self.index(value.bank, value.whole_wave))].reach
    }

    pub(super) fn has_wwm_apart(&self) -> bool {
        self.by_bank.values().any(|[per_lane, whole_wave]| per_lane != whole_wave)
    }

    pub(super) fn is_block_local(&self, value: ValueId) -> bool {
        self.block_local[value]
    }
}

fn reaches(problem: &Problem, bank: BankId, wwm: Wwm) -> &'static [Reach] {
    let has_whole_wave = || problem.values.values().any(|value| value.bank == bank && value.whole_wave);
    match problem.banks[bank].layout {
        Layout::Scalar => &[Reach::Scalar],
        Layout::Across if !has_whole_wave() => &[Reach::ActiveLanes],
        Layout::Across if wwm == Wwm::Apart && can_keep_apart(problem, bank) => {
            &[Reach::AllLanes, Reach::ActiveLanes]
        }
        // Lanes of different strides share bytes, so no move can be masked for all values.
        Layout::Across | Layout::Along => &[Reach::AllLanes],
    }
}

/// Whether a bank's whole-wave values can have registers that its per-lane values never use.
fn can_keep_apart(problem: &Problem, bank: BankId) -> bool {
    // A fixed or tied operand could force a whole-wave value into a register of the other group.
    let is_whole = |operand: &Operand| {
        let value = problem.values[operand.part.value];
        value.bank == bank && value.whole_wave
    };
    problem.insts().keys().map(|inst| problem.operands(inst)).all(|operands| {
        operands.iter().all(|operand| match operand.constraint {
            Constraint::Fixed(_) => !is_whole(operand),
            Constraint::Tied(read) => is_whole(operand) == is_whole(&operands[usize::from(read)]),
            Constraint::Class(_) | Constraint::None => true,
        })
    })
}

/// Per-lane values that one block writes whole and then uses up. Exec is the same for all their
/// operands, so their first write kills what the register held, although it is masked.
fn block_local_values(problem: &Problem) -> SecondaryMap<ValueId, bool> {
    let mut first_seen: Vec<Option<(BlockId, Owners)>> = vec![None; problem.values.len()];
    let mut block_local = SecondaryMap::with_capacity(problem.values.len());
    for (id, block) in &problem.blocks {
        for inst in block.insts().filter(|&inst| problem.kind(inst) != Kind::Undefine) {
            let operands = problem.operands(inst);
            let reads = operands.iter().filter(|operand| operand.access.reads());
            for operand in reads.chain(operands.iter().filter(|operand| operand.access.writes())) {
                let value = problem.values[operand.part.value];
                let whole = (operand.fresh || operand.part.bytes == value.bytes) && !has_gaps(operand);
                let here = (id, owners(operand));
                block_local[operand.part.value] = match first_seen[operand.part.value.index()].replace(here) {
                    None => operand.access.writes() && whole && !value.whole_wave,
                    Some(last) => last == here && block_local[operand.part.value],
                };
            }
        }
    }
    block_local
}

/// Which lane has which byte, where lanes lie along registers: where the first lane's start, and the pitch.
type Owners = Option<(i32, u8)>;

fn owners(operand: &Operand) -> Owners {
    let stride = operand.stride.filter(|_| operand.lanes == Lanes::Running)?;
    Some((
        i32::from(operand.part.offset) - i32::from(stride.first_lane) * i32::from(stride.pitch),
        stride.pitch,
    ))
}

/// Whether an operand skips some bytes of its part.
pub(super) fn has_gaps(operand: &Operand) -> bool {
    operand.stride.is_some_and(|stride| stride.element < stride.pitch)
}
