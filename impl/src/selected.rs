//! A program after selection, and its text.

use std::fmt;

use cranelift_entity::{EntityRef, SecondaryMap};
use smallvec::SmallVec;
use wavecheck_core::problem::{Allocation, Edit, InstId, Kind, Location, Part, Problem, ValueId};
use wavecheck_core::source::Span;

use crate::alloc::{AllocError, allocate_with};
use crate::target::Options;

/// The type of a vendor's targets.
pub trait Vendor: Copy {
    /// A machine instruction whose registers are not known yet.
    type Template: Clone;

    /// With names in place of registers. `last` is the last of the templates of `inst`.
    fn text(selected: &Selected<Self>, inst: InstId, last: &Self::Template) -> String;
}

/// An allocation problem, with the machine instructions that it stands for.
pub struct Selected<T: Vendor> {
    pub options: Options<T>,
    pub problem: Problem,
    /// The machine instructions of each of the problem's: mostly one.
    pub(crate) templates: SecondaryMap<InstId, SmallVec<[T::Template; 1]>>,
    /// The statement that each instruction comes from.
    pub spans: SecondaryMap<InstId, Option<Span>>,
    /// The program's name for each value that has one.
    pub names: SecondaryMap<ValueId, String>,
    pub shared_bytes: u32,
}

/// One instruction of allocated code.
pub(crate) enum Emitted<'a, Template> {
    /// With the location of each of the problem's operands.
    Inst(&'a Template, &'a dyn Fn(usize) -> Option<Location>),
    /// Any but a rematerialization.
    Edit(&'a Edit),
}

impl<T: Vendor> Selected<T> {
    pub fn allocate(&self) -> Result<Allocation, AllocError> {
        allocate_with(&self.problem, self.options.fast_paths)
    }

    /// Hands `add` the code of some neighbouring instructions, with the edits before each.
    pub(crate) fn for_each_emitted<E>(
        &self,
        allocation: &Allocation,
        insts: impl Iterator<Item = InstId>,
        mut add: impl FnMut(Emitted<T::Template>) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut insts = insts.peekable();
        let first = insts.peek().map_or(0, |&inst| allocation.edit_indices(inst).start);
        let mut edits = allocation.edits[first..].iter().peekable();
        for inst in insts {
            while let Some((_, edit)) = edits.next_if(|(before, _)| *before == inst) {
                match edit {
                    Edit::Rematerialize { inst, locations } => self.templates[*inst]
                        .iter()
                        .try_for_each(|it| add(Emitted::Inst(it, &|at| Some(locations[at]))))?,
                    _ => add(Emitted::Edit(edit))?,
                }
            }
            if !allocation.omitted.contains(inst) {
                let locations = allocation.locations(&self.problem, inst);
                self.templates[inst].iter().try_for_each(|it| add(Emitted::Inst(it, &|at| locations[at])))?;
            }
        }
        Ok(())
    }

    /// An instruction with names in place of registers. None for a branch that has no machine instruction yet.
    pub fn text(&self, inst: InstId) -> Option<String> {
        match (self.templates[inst].last(), self.problem.kind(inst)) {
            (Some(last), _) => Some(T::text(self, inst, last)),
            (None, Kind::Branch(_)) => None,
            (None, Kind::Copy) => Some(self.with_operands("copy", inst)),
            (None, Kind::Undefine) => Some(self.with_operands("undefine", inst)),
            (None, _) => Some(self.with_operands("arguments", inst)),
        }
    }

    pub(crate) fn with_operands(&self, mnemonic: &str, inst: InstId) -> String {
        let names: Vec<String> =
            self.problem.operands(inst).iter().map(|operand| self.name(operand.part)).collect();
        format!("{mnemonic} {}", names.join(", "))
    }

    pub fn name(&self, part: Part) -> String {
        let (name, value) = (&self.names[part.value], self.problem.values[part.value]);
        let prefix = &self.problem.banks[value.bank].prefix;
        let whole =
            if name.is_empty() { format!("%{prefix}{}", part.value.index()) } else { format!("%{name}") };
        if part.bytes == value.bytes { whole } else { format!("{whole}[{:?}]", part.range()) }
    }
}

impl<T: Vendor> fmt::Display for Selected<T> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (id, block) in &self.problem.blocks {
            writeln!(
                out,
                "{id}:  ; the wave goes to {:?}, lanes to {:?}",
                block.successors, block.lane_successors
            )?;
            block
                .insts()
                .filter_map(|inst| self.text(inst))
                .try_for_each(|text| writeln!(out, "  {text}"))?;
        }
        Ok(())
    }
}
