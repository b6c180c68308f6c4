//! An answer to a problem: where each operand is, and what code is added to get it there.

use std::ops::Range;

use cranelift_entity::{EntitySet, PrimaryMap, SecondaryMap};
use smallvec::SmallVec;

use super::{Bank, BankId, InstId, Lanes, Problem, RegisterSet};

/// Where some bytes start.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Location {
    Register {
        bank: BankId,
        offset: u16,
    },
    /// In the bank's spill memory, whose lanes lie as those of its registers do.
    Slot {
        bank: BankId,
        offset: u32,
    },
    /// One lane of one register, holding one scalar register. Exec does not mask a move to or from it.
    Lane {
        bank: BankId,
        offset: u16,
        lane: u8,
    },
}

impl Location {
    pub fn bank(self) -> BankId {
        let (Location::Register { bank, .. } | Location::Slot { bank, .. } | Location::Lane { bank, .. }) =
            self;
        bank
    }

    /// In bytes, from the start of the bank's registers or of its spill memory.
    pub fn offset(self) -> usize {
        match self {
            Location::Register { offset, .. } | Location::Lane { offset, .. } => offset.into(),
            Location::Slot { offset, .. } => offset as usize,
        }
    }

    /// The location that starts `bytes` further on.
    pub fn plus(mut self, bytes: u16) -> Location {
        match &mut self {
            Location::Register { offset, .. } | Location::Lane { offset, .. } => *offset += bytes,
            Location::Slot { offset, .. } => *offset += u32::from(bytes),
        }
        self
    }

    /// Such as `v7`, `v7+2` for its upper half, `v7.lane3`, or `v.slot16` for byte 16 of spill memory.
    pub fn name(self, problem: &Problem) -> String {
        let Bank { ref prefix, register_bytes, .. } = problem.banks[self.bank()];
        let register = |offset: u16| match (offset / register_bytes, offset % register_bytes) {
            (register, 0) => format!("{prefix}{register}"),
            (register, byte) => format!("{prefix}{register}+{byte}"),
        };
        match self {
            Location::Register { offset, .. } => register(offset),
            Location::Slot { offset, .. } => format!("{prefix}.slot{offset}"),
            Location::Lane { offset, lane, .. } => format!("{}.lane{lane}", register(offset)),
        }
    }
}

/// One step of allocated code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Site {
    Inst(InstId),
    /// By its index in [`Allocation::edits`].
    Edit(usize),
}

/// Code that allocation adds. It changes what it names and nothing else.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Edit {
    /// A copy, a spill or a reload, so one end is a register. It reads all its bytes before it writes
    /// any. Exec masks it only in a [`super::Layout::Across`] bank.
    Move { to: Location, from: Location, bytes: u16, lanes: Lanes },
    /// Exchanges two ranges of a bank that can swap.
    Swap { bank: BankId, offsets: [u16; 2], bytes: u16, lanes: Lanes },
    /// Fills some registers with something else, as code that another compiler adds may do on the side.
    Destroy { at: Location, bytes: u16, lanes: Lanes },
    /// Rematerializes: runs a pure instruction again, with its operands at these locations.
    Rematerialize { inst: InstId, locations: SmallVec<[Location; 2]> },
}

impl Edit {
    /// For messages and listings.
    pub fn text(&self, problem: &Problem) -> String {
        match *self {
            Edit::Move { to, from, bytes, lanes } => {
                format!("{} = {}, {bytes} bytes, {lanes:?}", to.name(problem), from.name(problem))
            }
            Edit::Destroy { at, bytes, lanes } => {
                format!("destroy {}, {bytes} bytes, {lanes:?}", at.name(problem))
            }
            Edit::Swap { bank, offsets, bytes, lanes } => {
                let [a, b] = offsets.map(|offset| Location::Register { bank, offset }.name(problem));
                format!("swap {a} and {b}, {bytes} bytes, {lanes:?}")
            }
            Edit::Rematerialize { inst, ref locations } => {
                format!(
                    "rematerialize {inst} in {}",
                    locations.iter().map(|it| it.name(problem)).collect::<Vec<_>>().join(", ")
                )
            }
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Allocation {
    /// One for each of [`Problem::all_operands`]. Copies, undefines and omitted instructions have none.
    pub locations: Vec<Option<Location>>,
    /// Each edit, in the order in which they run, with the instruction that it runs before.
    pub edits: Vec<(InstId, Edit)>,
    /// Pure instructions that are left out, because they are rematerialized wherever they are needed.
    pub omitted: EntitySet<InstId>,
    /// How much spill memory each bank needs.
    pub slot_bytes: SecondaryMap<BankId, u32>,
}

impl Allocation {
    /// The most spill memory that a bank may have: for each lane, where lanes lie across.
    pub const MAX_SLOT_BYTES: u32 = 1 << 20;

    pub fn locations(&self, problem: &Problem, inst: InstId) -> &[Option<Location>] {
        &self.locations[problem.operand_indices(inst)]
    }

    /// The registers of each bank that an operand or an edit names.
    pub fn used_registers(&self, problem: &Problem) -> PrimaryMap<BankId, RegisterSet> {
        let mut used: PrimaryMap<BankId, RegisterSet> =
            problem.banks.values().map(|bank| RegisterSet::with_capacity(bank.registers.into())).collect();
        let mut add = |at: Location, bytes: usize| {
            if !matches!(at, Location::Slot { .. }) {
                used[at.bank()].insert_range(problem.banks[at.bank()].registers_at(at.offset(), bytes));
            }
        };
        for (operand, location) in problem.all_operands().iter().zip(&self.locations) {
            location.iter().for_each(|&at| add(at, operand.extent()));
        }
        for (_, edit) in &self.edits {
            match *edit {
                Edit::Move { to, bytes, .. } | Edit::Destroy { at: to, bytes, .. } => add(to, bytes.into()),
                Edit::Swap { bank, offsets, bytes, .. } => {
                    offsets
                        .into_iter()
                        .for_each(|offset| add(Location::Register { bank, offset }, bytes.into()));
                }
                Edit::Rematerialize { inst, ref locations } => {
                    problem
                        .operands(inst)
                        .iter()
                        .zip(locations)
                        .for_each(|(operand, &at)| add(at, operand.extent()));
                }
            }
        }
        used
    }

    /// The instruction that `site` is, or runs before.
    pub fn inst_at(&self, site: Site) -> InstId {
        match site {
            Site::Inst(inst) => inst,
            Site::Edit(index) => self.edits[index].0,
        }
    }

    /// Where the edits that run before `inst` are among [`Allocation::edits`].
    pub fn edit_indices(&self, inst: InstId) -> Range<usize> {
        let start = self.edits.partition_point(|(before, _)| *before < inst);
        start..start + self.edits[start..].iter().take_while(|(before, _)| *before == inst).count()
    }

    pub fn edits_before(&self, inst: InstId) -> &[(InstId, Edit)] {
        &self.edits[self.edit_indices(inst)]
    }
}
