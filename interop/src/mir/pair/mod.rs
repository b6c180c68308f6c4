//! Makes a problem and its allocation of a function as LLVM prints it before and after allocating.
//!
//! Copies, spills and reloads are never matched: those of the first file are the problem's copies, and
//! those of the second are the edits. Every other instruction is matched in order, or found to be a
//! repeat. Kill flags, live-in lists and the operands that the rewriter adds are not believed.
//!
//! Nothing here decides whether the allocation is right. A wrong match cannot make it pass, since the
//! checker then follows every value through it.

mod align;
mod demand;
mod frames;
mod signature;
mod slots;
mod steps;

use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap};
use rustc_hash::FxHashSet;
use wavecheck_amd::banks::{self, Budget, DWORD, File};
use wavecheck_amd::target::Target;
use wavecheck_core::lanes::WaveSize;
use wavecheck_core::problem::{
    Allocation, Bank, BankId, BlockId, Constraint, Edit, InstId, Location, Operation, Part, Problem, Site,
};
use wavecheck_core::source::{ParseError, Span};

use super::body::Register;
use super::lower::{LowerError, Lowered, Purpose, VGPRS, lower_for, reserve};
use super::module::Function;
use super::register::{Bytes, Tuple};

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

    /// `cpu` is the GPU's name, such as `gfx942`.
    pub fn pair<'a>(
        self,
        before: Function<'a>,
        after: Function<'a>,
        cpu: &str,
        look: Look,
    ) -> Result<Paired<'a>, Refusal> {
        if self == Stage::Allocation {
            pair(before, after, cpu, look)
        } else {
            frames::pair_frames(before, after, cpu)
        }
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
    fn unsupported(side: Side, function: &Function, place: &str, message: &str) -> Refusal {
        Refusal { side, error: LowerError::Unsupported(ParseError::new(function.span(place), message)) }
    }

    fn invalid(side: Side, function: &Function, place: &str, message: &str) -> Refusal {
        Refusal { side, error: LowerError::Invalid(ParseError::new(function.span(place), message)) }
    }
}

/// How the instructions of the first function, each by its index, fare in the second.
#[derive(Default)]
pub(super) struct Matching {
    /// The instruction that each has become.
    partners: Vec<Option<u32>>,
    /// Set for those that are repeated or left out.
    pub(super) operations: Vec<Option<Operation>>,
    /// The register of each operand of those that have partners.
    pub(super) places: Vec<Option<Tuple>>,
    /// The instructions that need only a half of some sources, each with the size of that half.
    pub(super) narrow: FxHashSet<(usize, u16)>,
    pub(super) follows_flags: bool,
    /// The registers in which the second function saves exec, if it does.
    exec_copy: Option<Tuple>,
    /// What else the second function has, in order.
    extras: Vec<Extra>,
}

impl Matching {
    pub(super) fn has_partner(&self, inst: usize) -> bool {
        self.partners[inst].is_some()
    }

    /// Whether the second function saves exec in this SGPR. Frame lowering then keeps it for the caller.
    pub(super) fn holds_exec(&self, register: u16) -> bool {
        self.exec_copy.is_some_and(|it| it.bytes.registers().contains(&register.into()))
    }

    /// Whether the second function stores what its caller left in this SGPR, before it does anything else.
    pub(super) fn saves(&self, register: u16) -> bool {
        let (own, first) = (
            Location::Register { bank: File::Scalar.bank(), offset: register * DWORD },
            self.partners.iter().position(Option::is_some),
        );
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

struct Extra {
    /// The block, and the instruction of the first function that it comes before. That may be the block's end.
    before: (usize, usize),
    /// The instruction of the second function.
    line: usize,
    kind: ExtraKind,
}

enum ExtraKind {
    Edit(Edit),
    /// Of this instruction. It is a guess if nothing near reads the result.
    Repeat {
        of: usize,
        is_guess: bool,
    },
}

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
    names: Box<dyn Fn(Part) -> String + Send + Sync + 'a>,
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
        (self.names)(part)
    }

    pub fn block_name(&self, block: BlockId) -> String {
        format!("bb.{}", self.after.body.blocks[self.blocks[block] as usize].number)
    }

    pub fn location_name(&self, location: Location) -> String {
        let register = |offset| register_name(File::of(location.bank()), offset);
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
        [(File::Scalar, banks::M0 + 3, banks::VCC + 2), (File::Vector, 2 * VGPRS, 2 * VGPRS)]
    {
        let bank = &mut banks[file.bank()];
        (bank.registers, bank.allocatable) = (registers, (0..allocatable.into()).collect());
        bank.occupancy.clear();
    }
    banks
}

fn location(tuple: Tuple) -> Location {
    let Tuple { file, bytes } = tuple.together();
    Location::Register { bank: file.bank(), offset: bytes.offset }
}

fn same_blocks(before: &Function, after: &Function) -> Result<(), Refusal> {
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

fn all_allocated(side: Side, function: &Function) -> Result<(), Refusal> {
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

/// How hard the two functions are looked at. A fault stands only if the careful look shows it too.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Look {
    /// Lines that are alike and in the same order are taken to be the same.
    Quick,
    /// Each line is known by what its result is used for, idle bits of sources are left out, and flags are followed.
    Careful,
}

fn pair<'a>(before: Function<'a>, after: Function<'a>, cpu: &str, look: Look) -> Result<Paired<'a>, Refusal> {
    same_blocks(&before, &after)?;
    all_allocated(Side::After, &after)?;
    let slots = Slots::of(&after);
    let mut matching = align::align(&before, &after, &slots, look)?;
    if look == Look::Careful {
        (matching.narrow, matching.follows_flags) = (demand::with_idle_upper_halves(&before.body), true);
    }
    let wave = before.wave(usual_wave(cpu));
    let mut problem = Problem::new(wave, any_banks(wave));
    let frame_pointer = before.info_register("frameOffsetReg").and_then(|it| it.tuple());
    before.stack_registers().chain(frame_pointer).for_each(|tuple| reserve(&mut problem, tuple));
    let mut lowered = lower_for(Purpose::Checking(&matching), before, problem)
        .map_err(|error| Refusal { side: Side::Before, error })?;

    let mut paired = Paired {
        problem: Problem::new(wave, PrimaryMap::new()),
        allocation: Allocation::default(),
        after,
        inst_lines: SecondaryMap::new(),
        edit_lines: Vec::new(),
        guesses: Vec::new(),
        blocks: lowered
            .problem
            .blocks
            .values()
            .filter_map(|block| Some(lowered.origins[block.insts().next()?].block))
            .collect(),
        names: Box::new(|_| String::new()),
        slots,
    };
    for file in [File::Scalar, File::Vector] {
        paired.allocation.slot_bytes[file.bank()] = paired.slots.bytes(&paired.after)?;
    }
    paired.place_operands(&lowered, &matching)?;
    paired.place_edits(&lowered, matching.extras)?;
    // The names need only the values.
    paired.problem.values.clone_from(&lowered.problem.values);
    std::mem::swap(&mut paired.problem, &mut lowered.problem);
    lowered.function.body = Default::default();
    Ok(Paired { names: Box::new(move |part| lowered.name(part)), ..paired })
}

impl Paired<'_> {
    /// Where the operands of `inst` are, given the register of each operand of its text.
    fn locations(
        &self,
        lowered: &Lowered,
        inst: InstId,
        place: impl Fn(usize) -> Option<Tuple>,
    ) -> Option<Vec<Location>> {
        let (problem, body, lines) = (&lowered.problem, &lowered.function.body, &lowered.origins[inst].insts);
        let operands = problem.operands(inst);
        let dictated = operands.iter().map(|operand| {
            let value = problem.values[operand.part.value];
            let offset = if let Constraint::Fixed(offset) = operand.constraint {
                offset
            } else {
                value.home? + operand.part.offset
            };
            Some(Location::Register { bank: value.bank, offset })
        });
        let mut locations: Vec<Option<Location>> = dictated.collect();
        for index in body.insts[lines.start as usize..lines.end as usize]
            .iter()
            .flat_map(|it| body.operand_indices(it))
        {
            if let (Some(binding), Some(tuple)) = (lowered.bindings[index], place(index)) {
                // In wave32 an implicit `$vcc` stands for its lower half.
                let fits =
                    tuple.bytes.len == binding.bytes.len || locations[usize::from(binding.operand)].is_some();
                locations[usize::from(binding.operand)] = Some(location(tuple)).filter(|_| fits);
            }
        }
        locations.into_iter().collect()
    }

    fn place_operands(&mut self, lowered: &Lowered, matching: &Matching) -> Result<(), Refusal> {
        for (inst, data) in lowered.problem.insts() {
            let (lines, count) = (&lowered.origins[inst].insts, lowered.problem.operands(inst).len());
            let line = lines.clone().find_map(|at| matching.partners[at as usize]);
            self.inst_lines[inst] = line;
            if !data.kind.is_code() || line.is_none() && !lines.is_empty() {
                if data.kind.is_code() {
                    self.allocation.omitted.insert(inst);
                }
                self.allocation.locations.extend(std::iter::repeat_n(None, count));
                continue;
            }
            let locations = self
                .locations(lowered, inst, |index| matching.places[index])
                .ok_or_else(|| self.misfit(line.unwrap_or(0) as usize))?;
            self.allocation.locations.extend(locations.into_iter().map(Some));
        }
        Ok(())
    }

    fn misfit(&self, line: usize) -> Refusal {
        Refusal::invalid(
            Side::After,
            &self.after,
            self.after.body.insts[line].text,
            "a register here is not as wide as it was before allocation",
        )
    }

    fn place_edits(&mut self, lowered: &Lowered, extras: Vec<Extra>) -> Result<(), Refusal> {
        let origins = lowered.origins.values().as_slice();
        let first_at = |block: usize, at: usize| {
            origins.partition_point(|it| (it.block as usize, it.insts.start as usize) < (block, at))
        };
        let body = &lowered.function.body;
        for Extra { before: (block, at), line, kind } in extras {
            let branch = first_at(block + 1, 0) - 1;
            if at > origins[branch].insts.start as usize {
                let (text, message) =
                    (self.after.body.insts[line].text, "this comes after a branch or a return");
                return Err(Refusal::unsupported(Side::After, &self.after, text, message));
            }
            // The entry and the cuts in a block go first, but its branch must stay last. An edit runs under
            // the exec that the text shows, so it goes before any change of exec that is in no file.
            let imaginary = (first_at(block, at)..origins.len()).take_while(|&inst| {
                let is_here =
                    origins[inst].block as usize == block && origins[inst].insts == (at as u32..at as u32);
                is_here && lowered.problem.effects(InstId::new(inst)).is_empty()
            });
            let before = (first_at(block, at) + imaginary.count()).min(branch);
            let edit = match kind {
                ExtraKind::Edit(edit) => edit,
                ExtraKind::Repeat { of, is_guess } => {
                    self.guesses.extend(is_guess.then_some(self.edit_lines.len()));
                    let inst = InstId::new(origins.partition_point(|it| it.insts.end as usize <= of));
                    let (first, theirs) = (
                        body.operand_indices(&body.insts[of]).start,
                        self.after.body.operands(&self.after.body.insts[line]),
                    );
                    let locations = self
                        .locations(lowered, inst, |index| theirs.get(index - first)?.tuple())
                        .ok_or_else(|| self.misfit(line))?;
                    Edit::Repeat { inst, locations: locations.into() }
                }
            };
            self.allocation.edits.push((InstId::new(before), edit));
            self.edit_lines.push(line as u32);
        }
        Ok(())
    }
}
