//! What became of each instruction of a function in allocation, and what was added.

use rustc_hash::FxHashMap;
use wavecheck_amd::banks::{DWORD, File};
use wavecheck_core::problem::{Edit, Location, Operation};

use crate::mir::halves::Halves;
use crate::mir::register::Tuple;

/// How the instructions of the first function, each by its index, fare in the second.
#[derive(Default)]
pub(in crate::mir) struct Matching {
    /// The instruction that each has become.
    pub(super) partners: Vec<Option<u32>>,
    /// Set for those that are repeated or left out.
    pub(in crate::mir) operations: Vec<Option<Operation>>,
    /// The register of each operand of those that have partners.
    pub(in crate::mir) places: Vec<Option<Tuple>>,
    /// What cannot matter of some sources, by the index of the operand.
    pub(in crate::mir) unread: FxHashMap<usize, Halves>,
    /// Whether the second function names a VGPR that only gfx1250 has.
    pub(in crate::mir) has_high_vgprs: bool,
    pub(in crate::mir) follows_flags: bool,
    /// The registers in which the second function saves exec, if it does.
    pub(super) exec_copy: Option<Tuple>,
    /// What else the second function has, in order.
    pub(super) extras: Vec<Extra>,
}

impl Matching {
    pub(in crate::mir) fn has_partner(&self, inst: usize) -> bool {
        self.partners[inst].is_some()
    }

    /// Whether the second function saves exec in this SGPR. Frame lowering then keeps it for the caller.
    pub(in crate::mir) fn holds_exec(&self, register: u16) -> bool {
        self.exec_copy.is_some_and(|it| it.bytes.registers().contains(&register.into()))
    }

    /// Whether the second function stores what its caller left in this SGPR, before it does anything else.
    pub(in crate::mir) fn saves(&self, register: u16) -> bool {
        let own = Location::Register { bank: File::Scalar.bank(), offset: register * DWORD };
        let first = self.partners.iter().position(Option::is_some);
        let covers = |at: Location, bytes| (0..bytes).step_by(DWORD.into()).any(|byte| at.plus(byte) == own);
        let mut opening = self.extras.iter().take_while(|it| it.before.0 == 0 && Some(it.before.1) <= first);
        let is_source = opening.find_map(|extra| match extra.kind {
            ExtraKind::Edit(Edit::Move { to, bytes, .. }) if covers(to, bytes) => Some(false),
            ExtraKind::Edit(Edit::Move { from, bytes, .. }) => covers(from, bytes).then_some(true),
            ExtraKind::Edit(_) => None,
            ExtraKind::Repeat { .. } => Some(false),
        });
        is_source == Some(true)
    }
}

pub(super) struct Extra {
    /// The block, and the instruction of the first function that it comes before. That may be the block's end.
    pub(super) before: (usize, usize),
    /// The instruction of the second function.
    pub(super) line: usize,
    pub(super) kind: ExtraKind,
}

pub(super) enum ExtraKind {
    Edit(Edit),
    /// Of this instruction. It is a guess if nothing near reads the result.
    Repeat {
        of: usize,
        is_guess: bool,
    },
}
