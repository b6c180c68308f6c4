//! Puts a function beside itself after allocation. The first is the problem, and the second says where
//! its operands are and what its edits are.

use std::cell::OnceCell;

use cranelift_entity::{EntityRef, SecondaryMap};
use wavecheck_amd::banks::File;
use wavecheck_core::problem::{Allocation, Constraint, Edit, InstId, Location, Problem};

use super::matching::{Extra, ExtraKind, Matching};
use super::slots::Slots;
use super::{
    Look, Paired, Refusal, Side, align, all_allocated, any_banks, location, same_blocks, usual_wave,
};
use crate::mir::body::Operand;
use crate::mir::lower::{Lowered, Purpose, lower_for, reserve};
use crate::mir::module::Function;
use crate::mir::register::{LOW_VGPRS, Tuple, VGPRS};

/// `cpu` is the GPU's name, such as `gfx942`.
pub fn pair<'a>(
    before: Function<'a>,
    after: Function<'a>,
    cpu: &str,
    look: Look,
) -> Result<Paired<'a>, Refusal> {
    same_blocks(&before, &after)?;
    all_allocated(Side::After, &after)?;
    let slots = Slots::of(&after);
    let mut matching = align::align(&before, &after, &slots, look)?;
    let is_high = |it: Tuple| {
        it.file == File::Vector && (LOW_VGPRS..VGPRS).contains(&(it.bytes.registers().end as u16 - 1))
    };
    matching.has_high_vgprs = after.body.operands.iter().filter_map(Operand::tuple).any(is_high);
    let wave = before.wave(usual_wave(cpu));
    let mut problem = Problem::new(wave, any_banks(wave));
    for (_, Tuple { file, bytes }) in &after.stand_ins {
        let bank = &mut problem.banks[file.bank()];
        bank.registers = bank.registers.max(bytes.registers().end as u16);
        bank.allocatable.grow(bank.registers.into());
        bank.allocatable.insert_range(bytes.registers());
    }
    before.stack_registers().chain(before.frame_pointer()).for_each(|tuple| reserve(&mut problem, tuple));
    let lowered = lower_for(Purpose::Checking(&matching), before, problem)
        .map_err(|error| Refusal { side: Side::Before, error })?;

    let mut placer = Placer {
        lowered: &lowered,
        after: &after,
        allocation: Allocation::default(),
        inst_lines: SecondaryMap::new(),
        edit_lines: Vec::new(),
        guesses: Vec::new(),
        changes_mode: OnceCell::new(),
    };
    for file in [File::Scalar, File::Vector] {
        placer.allocation.slot_bytes[file.bank()] = slots.bytes(&after)?;
    }
    placer.place_operands(&matching)?;
    matching.extras.into_iter().try_for_each(|extra| placer.place_edit(extra))?;
    let Placer { allocation, inst_lines, edit_lines, guesses, .. } = placer;
    let blocks = lowered.problem.blocks.keys().map(|block| lowered.position(block)).collect();
    let Lowered { problem, names, .. } = lowered;
    let names = Box::new(move |problem: &Problem, part| names.of(problem, part));
    Ok(Paired { problem, allocation, after, inst_lines, edit_lines, guesses, blocks, names, slots })
}

/// Where the operands of `inst` are, given the register of each operand of its text.
fn locations(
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
    for index in
        body.insts[lines.start as usize..lines.end as usize].iter().flat_map(|it| body.operand_indices(it))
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

/// Gathers those fields of a [`Paired`] that have the same names.
struct Placer<'a, 'f> {
    lowered: &'f Lowered<'a>,
    after: &'f Function<'a>,
    allocation: Allocation,
    inst_lines: SecondaryMap<InstId, Option<u32>>,
    edit_lines: Vec<u32>,
    guesses: Vec<usize>,
    changes_mode: OnceCell<bool>,
}

impl Placer<'_, '_> {
    fn place_operands(&mut self, matching: &Matching) -> Result<(), Refusal> {
        let lowered = self.lowered;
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
            let locations = locations(lowered, inst, |index| matching.places[index])
                .ok_or_else(|| self.misfit(line.unwrap_or(0) as usize))?;
            self.allocation.locations.extend(locations.into_iter().map(Some));
        }
        Ok(())
    }

    fn misfit(&self, line: usize) -> Refusal {
        let message = "a register here is not as wide as it was before allocation";
        Refusal::invalid(Side::After, self.after, self.after.body.insts[line].text, message)
    }

    fn place_edit(&mut self, Extra { before: (block, at), line, kind }: Extra) -> Result<(), Refusal> {
        let before = self.inst_at(block, at).ok_or_else(|| {
            let text = self.after.body.insts[line].text;
            Refusal::unsupported(Side::After, self.after, text, "this comes after a branch or a return")
        })?;
        let edit = match kind {
            ExtraKind::Edit(edit) => edit,
            ExtraKind::Repeat { of, is_guess } => {
                self.guesses.extend(is_guess.then_some(self.edit_lines.len()));
                self.repeat(of, line)?
            }
        };
        self.allocation.edits.push((before, edit));
        self.edit_lines.push(line as u32);
        Ok(())
    }

    /// What an edit goes before in the problem, if in the text it goes before the instruction `at` of
    /// `block`. None if the block has branched by then.
    fn inst_at(&self, block: usize, at: usize) -> Option<InstId> {
        let origins = self.lowered.origins.values().as_slice();
        let first_at = |block: usize, at: usize| {
            origins.partition_point(|it| (it.block as usize, it.insts.start as usize) < (block, at))
        };
        let branch = first_at(block + 1, 0) - 1;
        // The entry and the cuts in a block go first, but its branch must stay last. An edit runs under
        // the exec that the text shows, so it goes before any change of exec that is in no file.
        let goes_first = |&inst: &usize| {
            origins[inst].insts == (at as u32..at as u32)
                && self.lowered.problem.effects(InstId::new(inst)).is_empty()
        };
        let inst = (first_at(block, at)..branch).find(|inst| !goes_first(inst)).unwrap_or(branch);
        (at <= origins[branch].insts.start as usize).then(|| InstId::new(inst))
    }

    /// The edit by which `line` of the second function repeats the instruction `of` of the first.
    fn repeat(&self, of: usize, line: usize) -> Result<Edit, Refusal> {
        let (ours, theirs) = (&self.lowered.function.body, &self.after.body);
        let changes_mode = || theirs.insts.iter().any(|it| it.text.contains("implicit-def $mode"));
        let text = theirs.insts[line].text;
        if text.contains("implicit $mode") && *self.changes_mode.get_or_init(changes_mode) {
            let message = "this repeats an instruction that reads `$mode`, in a function that changes it";
            return Err(Refusal::unsupported(Side::After, self.after, text, message));
        }
        let origins = self.lowered.origins.values().as_slice();
        let inst = InstId::new(origins.partition_point(|it| it.insts.end as usize <= of));
        let (first, operands) =
            (ours.operand_indices(&ours.insts[of]).start, theirs.operands(&theirs.insts[line]));
        let locations = locations(self.lowered, inst, |index| operands.get(index - first)?.tuple())
            .ok_or_else(|| self.misfit(line))?;
        Ok(Edit::Repeat { inst, locations: locations.into() })
    }
}
