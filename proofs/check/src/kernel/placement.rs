//! States a verified matching as an allocation: where each operand of the problem is, and what its edits are.

use cranelift_entity::EntityRef;
use wavecheck_amd::banks::File;
use wavecheck_amd::machine::Tuple;
use wavecheck_amd::machine::lower::{Links, Origin};
use wavecheck_core::problem::{Allocation, Constraint, Edit, InstId, Location, Problem};

use super::Pair;
use super::matching::{Inserted, Insertion, Matching};
use super::steps::location;
use crate::refusal::{Refusal, Side};

struct Placer<'p> {
    pair: &'p Pair<'p>,
    problem: &'p Problem,
    links: &'p Links,
}

/// Also gives the instruction of the second function that each edit stands for.
pub(super) fn place(
    pair: &Pair,
    problem: &Problem,
    links: &Links,
    matching: &Matching,
) -> Result<(Allocation, Vec<usize>), Refusal> {
    let (placer, mut allocation) = (Placer { pair, problem, links }, Allocation::default());
    for file in [File::Scalar, File::Vector] {
        allocation.slot_bytes[file.bank()] = pair.slots.bytes;
    }
    for (inst, data) in problem.insts() {
        let lines = &links.origins[inst].insts;
        let line = lines.clone().find_map(|at| matching.partners[at as usize]);
        if data.kind.is_code() && (line.is_some() || lines.is_empty()) {
            let locations = placer.locations(inst, |index| matching.registers[index]);
            let locations = locations.ok_or_else(|| placer.misfit(line.unwrap_or(0) as usize))?;
            allocation.locations.extend(locations.into_iter().map(Some));
            continue;
        }
        if data.kind.is_code() {
            allocation.omitted.insert(inst);
        }
        allocation.locations.extend(std::iter::repeat_n(None, problem.operands(inst).len()));
    }
    allocation.edits = matching.insertions.iter().map(|it| placer.edit(it)).collect::<Result<_, _>>()?;
    Ok((allocation, matching.insertions.iter().map(|it| it.line).collect()))
}

impl Placer<'_> {
    fn origins(&self) -> &[Origin] {
        self.links.origins.values().as_slice()
    }

    /// Where the operands of `inst` are, given the register of each operand of the first function.
    fn locations(&self, inst: InstId, register: impl Fn(usize) -> Option<Tuple>) -> Option<Vec<Location>> {
        let (body, lines) = (&self.pair.before.body, &self.links.origins[inst].insts);
        let dictated = self.problem.operands(inst).iter().map(|operand| {
            let value = self.problem.values[operand.part.value];
            let offset =
                if let Constraint::Fixed(offset) = operand.constraint { offset } else { value.home? };
            Some(Location::Register { bank: value.bank, offset })
        });
        let mut locations: Vec<Option<Location>> = dictated.collect();
        for index in lines.clone().flat_map(|at| body.operand_indices(&body.insts[at as usize])) {
            if let (Some(binding), Some(tuple)) = (self.links.bindings[index], register(index)) {
                let found = &mut locations[usize::from(binding.operand)];
                // In wave32 an implicit `$vcc` stands for its lower half.
                let fits = tuple.bytes.len == binding.bytes.len || found.is_some();
                *found = Some(location(tuple)).filter(|_| fits);
            }
        }
        locations.into_iter().collect()
    }

    fn misfit(&self, line: usize) -> Refusal {
        let message = "a register here is not as wide as it was before allocation";
        Refusal::invalid(Side::After, self.pair.after, self.pair.after.body.insts[line].text, message)
    }

    fn edit(&self, insertion: &Insertion) -> Result<(InstId, Edit), Refusal> {
        let after = self.pair.after;
        let line = &after.body.insts[insertion.line];
        let late =
            || Refusal::unsupported(Side::After, after, line.text, "this comes after a branch or a return");
        let before = self.inst_at(insertion.block, insertion.before).ok_or_else(late)?;
        let of = match insertion.inserted {
            Inserted::Edit(ref edit) => return Ok((before, edit.clone())),
            Inserted::Rematerialized(of) => of,
        };
        let inst = InstId::new(self.origins().partition_point(|it| it.insts.end as usize <= of));
        let first = self.pair.before.body.insts[of].operands.start as usize;
        let locations = self.locations(inst, |index| after.body.operands(line).get(index - first)?.tuple());
        Ok((
            before,
            Edit::Rematerialize {
                inst,
                locations: locations.ok_or_else(|| self.misfit(insertion.line))?.into(),
            },
        ))
    }

    /// What an edit goes before in the problem, if in the text it goes before the instruction `at` of
    /// `block`. None if the block has branched by then.
    fn inst_at(&self, block: usize, at: usize) -> Option<InstId> {
        let origins = self.origins();
        let first_at = |block: usize, at: usize| {
            origins.partition_point(|it| (it.block as usize, it.insts.start as usize) < (block, at))
        };
        let branch = first_at(block + 1, 0) - 1;
        // The entry and the cuts in a block go first, but its branch must stay last. An edit runs under
        // the exec that the text shows, so it goes before any change of exec that is in no file.
        let goes_first = |&inst: &usize| {
            origins[inst].insts == (at as u32..at as u32)
                && self.problem.effects(InstId::new(inst)).is_empty()
        };
        let inst = (first_at(block, at)..branch).find(|inst| !goes_first(inst)).unwrap_or(branch);
        (at <= origins[branch].insts.start as usize).then(|| InstId::new(inst))
    }
}
