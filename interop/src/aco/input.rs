//! ACO's own input to allocation, as a problem for another allocator.

use std::fmt::Write;

use cranelift_entity::{EntityRef, PrimaryMap};
use wavecheck_core::problem::{Allocation, Edit, InstId, Kind, Location, Problem};

use super::lower::{self, File, Lowered, Purpose};
use super::moves::Cost;
use super::read::Dump;
use crate::mir::LowerError;

pub struct Input {
    /// What an allocator needs: the lanes' edges, and none of the masks that stand for them.
    pub problem: Problem,
    /// The same with those masks, for a checker.
    checkable: Lowered,
    /// For each instruction of `problem`, its own in the other, and the one that its edits go before.
    twins: PrimaryMap<InstId, [InstId; 2]>,
}

impl Input {
    /// `dump` is from before allocation.
    pub fn new(dump: &Dump, cpu: Option<&str>) -> Result<Input, LowerError> {
        let checkable = lower::lower_for(Purpose::Allocating, dump, cpu)?;
        let full = &checkable.problem;
        let mut problem = Problem::new(full.wave, full.banks.values().take(2).cloned().collect());
        (problem.classes, problem.values) = (full.classes.clone(), full.values.clone());
        problem
            .values
            .values_mut()
            .filter(|it| it.home.is_some())
            .for_each(|mask| (mask.bank, mask.home) = (File::Scalar.bank(), None));
        let mut twins = PrimaryMap::new();
        for block in full.blocks.values() {
            // The last moves of a block come while its lanes still run.
            let mut after_last = None;
            for inst in block.insts().filter(|&inst| full.effects(inst).is_empty()) {
                problem.push(full.kind(inst), full.operands(inst), &[]);
                let is_last = matches!(full.kind(inst), Kind::Branch(_));
                twins.push([inst, after_last.filter(|_| is_last).unwrap_or(inst)]);
                after_last = Some(InstId::new(inst.index() + 1));
            }
            let id = problem.end_block();
            (problem.blocks[id].successors, problem.blocks[id].lane_successors) =
                (block.successors.clone(), block.lane_successors.clone());
        }
        problem.validate_for_allocation().map_err(|error| dump.impossible(error.reason))?;
        Ok(Input { problem, checkable, twins })
    }

    pub fn origins(&self) -> &Lowered {
        &self.checkable
    }

    /// The instruction of [`Input::origins`] that stands for one of the problem.
    pub fn twin(&self, inst: InstId) -> InstId {
        self.twins[inst][0]
    }

    /// The shader with an allocation of the problem, ready to be checked.
    pub fn with(self, allocation: &Allocation) -> Lowered {
        let Input { problem, mut checkable, twins } = self;
        for (inst, &[twin, _]) in &twins {
            checkable.allocation.locations[checkable.problem.operand_indices(twin)]
                .copy_from_slice(allocation.locations(&problem, inst));
        }
        checkable.allocation.edits =
            allocation.edits.iter().map(|(inst, edit)| (twins[*inst][1], edit.clone())).collect();
        checkable
    }
}

impl Lowered {
    pub fn cost(&self) -> Cost {
        let used = self.allocation.used_registers(&self.problem);
        let [sgprs, vgprs] = [File::Scalar.bank(), File::Vector.bank()]
            .map(|bank| self.problem.banks[bank].size_with(&used[bank]));
        let dwords = |(_, edit): &(InstId, Edit)| match *edit {
            Edit::Move { bytes, .. } => usize::from(bytes.div_ceil(4)),
            _ => 2,
        };
        Cost { sgprs, vgprs, copies: self.allocation.edits.iter().map(dwords).sum() }
    }

    /// Each instruction of the dump that is left, with the locations of its values, and each move that was added.
    pub fn listing(&self, file: &str) -> String {
        let (mut text, problem) = (String::new(), &self.problem);
        let name =
            |location: Location| self.location_name(location).unwrap_or_else(|| location.name(problem));
        for (id, block) in &problem.blocks {
            let _ = writeln!(text, "BB{}", id.index());
            for inst in block.insts() {
                for (_, edit) in self.allocation.edits_before(inst) {
                    let _ = writeln!(text, "\t+ {}", edit.text(problem));
                }
                let Some(span) = self.spans[inst].filter(|_| problem.kind(inst).is_code()) else { continue };
                let locations = problem.operands(inst).iter().zip(self.allocation.locations(problem, inst));
                let locations = locations.filter_map(|(it, location)| {
                    Some(format!(" %{}:{}", self.numbers[it.part.value], name((*location)?)))
                });
                let _ = writeln!(text, "\t{} ;{}", &file[span.range()], String::from_iter(locations));
            }
        }
        text
    }
}
