//! An answer to a problem: where each operand is, and what code is added to get it there.

use cranelift_entity::{EntitySet, SecondaryMap};
use smallvec::SmallVec;

use super::{BankId, InstId, Lanes, Problem};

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

/// Code that allocation adds. It changes what it names and nothing else.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Edit {
    /// A copy, a spill or a reload. It reads all its bytes before it writes any.
    Move { to: Location, from: Location, bytes: u16, lanes: Lanes },
    /// Exchanges two ranges of a bank that can swap.
    Swap { bank: BankId, offsets: [u16; 2], bytes: u16, lanes: Lanes },
    /// Runs a pure instruction again, with its operands at these locations.
    Repeat { inst: InstId, locations: SmallVec<[Location; 2]> },
}

#[derive(Clone, Debug, Default)]
pub struct Allocation {
    /// One for each of [`Problem::all_operands`]. Copies, undefines and omitted instructions have none.
    pub locations: Vec<Option<Location>>,
    /// Each edit, in the order in which they run, with the instruction that it runs before.
    pub edits: Vec<(InstId, Edit)>,
    /// Pure instructions that are left out, because they are repeated wherever they are needed.
    pub omitted: EntitySet<InstId>,
    /// How much spill memory each bank needs.
    pub slot_bytes: SecondaryMap<BankId, u32>,
}

impl Allocation {
    pub fn locations(&self, problem: &Problem, inst: InstId) -> &[Option<Location>] {
        &self.locations[problem.operand_indices(inst)]
    }

    pub fn edits_before(&self, inst: InstId) -> &[(InstId, Edit)] {
        let start = self.edits.partition_point(|(before, _)| *before < inst);
        let rest = &self.edits[start..];
        &rest[..rest.iter().take_while(|(before, _)| *before == inst).count()]
    }
}
