//! The kernel's verdict on a pair of functions, and the way from it back to their text.

use wavecheck_amd::banks::{self, DWORD, File};
use wavecheck_amd::machine::lower::Links;
use wavecheck_amd::machine::{Bytes, Function, HALF, Tuple};
use wavecheck_core::problem::{Allocation, BlockId, InstId, Location, Part, Problem};
use wavecheck_core::source::Span;

use crate::kernel::Slots;
use crate::verdict::Verdict;

pub struct Outcome<'f> {
    pub verdict: Verdict,
    /// The function before allocation.
    pub problem: Problem,
    /// The function after it.
    pub allocation: Allocation,
    pub(crate) after: &'f Function<'f>,
    pub(crate) links: Links,
    /// The index in `after` of each instruction of the first function that has one, and of each edit.
    pub(crate) partners: Vec<Option<u32>>,
    pub(crate) edit_lines: Vec<usize>,
    pub(crate) slots: Slots,
}

impl Outcome<'_> {
    fn span(&self, line: usize) -> Span {
        self.after.span(self.after.body.insts[line].text)
    }

    /// In the second file.
    pub fn inst_span(&self, inst: InstId) -> Option<Span> {
        let line = self.links.origins[inst].insts.clone().find_map(|at| self.partners[at as usize])?;
        Some(self.span(line as usize))
    }

    pub fn edit_span(&self, edit: usize) -> Span {
        self.span(self.edit_lines[edit])
    }

    /// What the first file calls these bytes.
    pub fn part_name(&self, part: Part) -> String {
        self.links.names.of(&self.problem, part)
    }

    pub fn block_name(&self, block: BlockId) -> String {
        self.links.block_name(self.after, &self.problem, block)
    }

    pub fn location_name(&self, location: Location) -> String {
        let register = |offset| {
            let file = File::of(location.bank());
            self.after.virtual_register_at(file, offset).unwrap_or_else(|| register_name(file, offset))
        };
        match location {
            Location::Register { offset, .. } => register(offset),
            Location::Lane { offset, lane, .. } => format!("lane {lane} of {}", register(offset)),
            Location::Slot { offset, .. } => {
                match self.slots.objects.iter().find(|(_, bytes)| bytes.contains(&offset)) {
                    Some((number, bytes)) if bytes.start == offset => format!("%stack.{number}"),
                    Some((number, bytes)) => format!("%stack.{number}+{}", offset - bytes.start),
                    None => format!("byte {offset} of the spill slots"),
                }
            }
        }
    }
}

fn register_name(file: File, offset: u16) -> String {
    let len = if offset.is_multiple_of(DWORD) { DWORD } else { HALF };
    match file {
        File::Condition => "$scc".to_owned(),
        File::Scalar if offset == banks::M0 * DWORD => "$m0".to_owned(),
        _ => Tuple { file, bytes: Bytes { offset, len } }.apart().to_string(),
    }
}
