//! Makes a problem and its allocation of a function as LLVM prints it before and after allocating.
//!
//! Copies, spills and reloads are never matched: those of the first file are the problem's copies, and
//! those of the second are the edits. Every other instruction is matched in order, or found to be a
//! repeat. Kill flags, live-in lists and the operands that the rewriter adds are not believed.
//!
//! Nothing here decides whether the allocation is right. A wrong match cannot make it pass, since the
//! checker then follows every value through it.

mod align;
mod allocation;
mod demand;
mod makers;
mod matching;
mod signature;
mod slots;
mod steps;

use cranelift_entity::{PrimaryMap, SecondaryMap};
use wavecheck_amd::banks::{self, Budget, DWORD, File};
use wavecheck_amd::target::Target;
use wavecheck_core::lanes::WaveSize;
use wavecheck_core::problem::{Allocation, Bank, BankId, BlockId, InstId, Location, Part, Problem, Site};
use wavecheck_core::source::{ParseError, Span};

use super::body::Register;
use super::lower::{LowerError, register_set};
use super::module::Function;
use super::register::{AGPRS, Bytes, Tuple, VGPRS};
pub use allocation::pair;
pub(super) use matching::Matching;
pub(super) use signature::{Signature, is_identity_copy};
use slots::Slots;

/// What lies between the two functions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Stage {
    Allocation,
    FrameLowering,
}

impl Stage {
    pub fn name(self) -> &'static str {
        if self == Stage::Allocation { "allocation" } else { "frame lowering" }
    }
}

/// Which file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Before,
    After,
}

/// Why two functions cannot be put side by side, and the file that the reason points into.
#[derive(Clone, Debug)]
pub struct Refusal {
    pub side: Side,
    pub error: LowerError,
}

impl Refusal {
    pub(super) fn unsupported(side: Side, function: &Function, place: &str, message: &str) -> Refusal {
        Refusal { side, error: LowerError::Unsupported(ParseError::new(function.span(place), message)) }
    }

    fn invalid(side: Side, function: &Function, place: &str, message: &str) -> Refusal {
        Refusal { side, error: LowerError::Invalid(ParseError::new(function.span(place), message)) }
    }
}

/// Says what the first file calls some bytes of a value.
type Namer = dyn Fn(&Problem, Part) -> String + Send + Sync;

/// A problem, its allocation, and the way back from both to the second file.
pub struct Paired<'a> {
    pub problem: Problem,
    pub allocation: Allocation,
    pub after: Function<'a>,
    /// The line of each instruction that has one there, and of each edit.
    inst_lines: SecondaryMap<InstId, Option<u32>>,
    edit_lines: Vec<u32>,
    /// The edits that repeat an instruction which could only be guessed.
    guesses: Vec<usize>,
    /// The position of the block of the text that each block is a part of.
    blocks: PrimaryMap<BlockId, u32>,
    names: Box<Namer>,
    slots: Slots,
}

impl Paired<'_> {
    fn span(&self, line: u32) -> Span {
        self.after.span(self.after.body.insts[line as usize].text)
    }

    pub fn is_guess(&self, site: Site) -> bool {
        matches!(site, Site::Edit(index) if self.guesses.contains(&index))
    }

    pub fn inst_span(&self, inst: InstId) -> Option<Span> {
        self.inst_lines[inst].map(|line| self.span(line))
    }

    pub fn edit_span(&self, edit: usize) -> Span {
        self.span(self.edit_lines[edit])
    }

    /// What the first file calls these bytes.
    pub fn part_name(&self, part: Part) -> String {
        (self.names)(&self.problem, part)
    }

    pub fn block_name(&self, block: BlockId) -> String {
        format!("bb.{}", self.after.body.blocks[self.blocks[block] as usize].number)
    }

    pub fn location_name(&self, location: Location) -> String {
        let register = |offset| {
            let file = File::of(location.bank());
            self.after.virtual_register_at(file, offset).unwrap_or_else(|| register_name(file, offset))
        };
        match location {
            Location::Register { offset, .. } => register(offset),
            Location::Lane { offset, lane, .. } => format!("lane {lane} of {}", register(offset)),
            Location::Slot { offset, .. } => self.slots.name(offset),
        }
    }
}

fn register_name(file: File, offset: u16) -> String {
    match file {
        File::Condition => "$scc".to_owned(),
        File::Scalar if offset == banks::M0 * DWORD => "$m0".to_owned(),
        _ => {
            Tuple { file, bytes: Bytes { offset, len: if offset.is_multiple_of(DWORD) { DWORD } else { 2 } } }
                .apart()
                .to_string()
        }
    }
}

/// The wave size of a GPU by its name, where nothing says otherwise.
fn usual_wave(cpu: &str) -> WaveSize {
    if cpu.starts_with("gfx1") { WaveSize::W32 } else { WaveSize::W64 }
}

/// Banks with room for the registers of any target.
fn any_banks(wave: WaveSize) -> PrimaryMap<BankId, Bank> {
    let mut banks = banks::banks(Target::default(), wave, Budget::of(Target::default()));
    for (file, registers, allocatable) in
        [(File::Scalar, banks::M0 + 3, banks::VCC + 2), (File::Vector, VGPRS + AGPRS, VGPRS + AGPRS)]
    {
        let bank = &mut banks[file.bank()];
        (bank.registers, bank.allocatable) = (registers, register_set(0..allocatable));
        bank.occupancy.clear();
    }
    banks
}

fn location(tuple: Tuple) -> Location {
    let Tuple { file, bytes } = tuple.together();
    Location::Register { bank: file.bank(), offset: bytes.offset }
}

pub(super) fn same_blocks(before: &Function, after: &Function) -> Result<(), Refusal> {
    let (ours, theirs) = (&before.body.blocks, &after.body.blocks);
    let differs = ours
        .iter()
        .zip(theirs)
        .find(|(ours, theirs)| ours.successors != theirs.successors)
        .map(|(_, it)| it.label);
    let place = differs.or((ours.len() != theirs.len()).then_some(after.name));
    place.map_or(Ok(()), |place| {
        Err(Refusal::invalid(
            Side::After,
            after,
            place,
            "the two files have different blocks here, so more than allocation lies between them",
        ))
    })
}

/// Refuses a function that has a virtual register.
pub(super) fn all_allocated(side: Side, function: &Function) -> Result<(), Refusal> {
    let mut operands = function.body.operands.iter();
    match operands.find(|it| it.register().is_some_and(|it| matches!(it.register, Register::Virtual { .. })))
    {
        Some(operand) => {
            let message = "this register is not allocated: stop llc after its last allocator";
            Err(Refusal::invalid(side, function, operand.text, message))
        }
        None => Ok(()),
    }
}

/// How hard the two functions are looked at. A fault stands only if every look shows one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Look {
    /// Lines that are alike and in the same order are taken to be the same.
    Quick,
    /// Each line is known by what its result is used for, idle bits of sources are left out, and flags are followed.
    Careful,
    /// As careful about bits and flags, with lines matched by their order. A line's use can mislead.
    CarefulInOrder,
}
