//! The instructions of a kernel that have been reached so far.

use wavecheck_launch::Cause;
use wavecheck_xe::exec::{Dispatch, SLOT_BYTES, Timing};
use wavecheck_xe::isa::{self, Inst, Operand};
use wavecheck_xe::object::Kernel;
use wavecheck_xe::target::Target;

use super::coalesced::Coalesced;
use super::plan::Plan;
use crate::engine::{Constant, Coverage};

pub(super) struct Step {
    pub(super) inst: Inst,
    pub(super) timing: Timing,
    pub(super) way: Way,
}

/// How a step is run. Finding a fast way costs about as much as one run, and much code runs only once.
pub(super) enum Way {
    First,
    Second,
    Planned(Box<Plan>),
    Coalesced(Box<Coalesced>),
    Reference,
}

pub(in crate::engine) struct Decoded {
    /// For each slot of the code, the instruction that starts there.
    steps: Vec<Option<Step>>,
    /// For each slot, whether its instruction has run since [`Decoded::take_visited`].
    visited: Vec<bool>,
}

impl Decoded {
    pub(in crate::engine) fn new(kernel: &Kernel) -> Decoded {
        let slots = kernel.code.len() / SLOT_BYTES;
        Decoded { steps: std::iter::repeat_with(|| None).take(slots).collect(), visited: vec![false; slots] }
    }

    #[inline]
    pub(super) fn fetch(&mut self, dispatch: &Dispatch, address: u64) -> Result<&mut Step, Cause> {
        // The rotation sends an address that is not aligned far out of range.
        let slot = address.rotate_right(SLOT_BYTES.ilog2()) as usize;
        *self.visited.get_mut(slot).ok_or(Cause::NoInstruction)? = true;
        match &mut self.steps[slot] {
            Some(step) => Ok(step),
            step => {
                let inst = dispatch.fetch(address)?;
                Ok(step.insert(Step { inst, timing: Timing::of(dispatch.target, &inst), way: Way::First }))
            }
        }
    }

    /// For when the module's data moves, and with it the addresses in these instructions.
    pub(in crate::engine) fn forget_relocated(&mut self, kernel: &Kernel) {
        for slot in kernel.relocations.iter().map(|it| it.place as usize / SLOT_BYTES) {
            self.steps.iter_mut().take(slot + 1).skip(slot.saturating_sub(1)).for_each(|it| *it = None);
        }
    }

    fn reached(&self) -> impl Iterator<Item = &Inst> {
        self.steps.iter().flatten().map(|step| &step.inst)
    }

    pub(in crate::engine) fn take_visited(&mut self) -> Vec<usize> {
        (0..self.visited.len()).filter(|&slot| std::mem::take(&mut self.visited[slot])).collect()
    }

    pub(in crate::engine) fn constants(&self, slot: usize) -> Vec<Constant> {
        let Some(Some(Step { inst, .. })) = self.steps.get(slot) else { return Vec::new() };
        let constant = |operand: &Operand| {
            let Operand::Imm { ty, bits } = *operand else { return None };
            Some(Constant {
                bits,
                width: ty.bits(),
                is_float: ty.is_float(),
                is_compared: inst.condition.is_some(),
            })
        };
        inst.src.iter().filter_map(constant).collect()
    }

    pub(in crate::engine) fn has_indexed_private_data(&self, kernel: &Kernel) -> bool {
        let is_indirect = |operand: &Operand| operand.as_reg().is_some_and(|it| it.reg().is_none());
        let indexes = |inst: &Inst| inst.src.iter().chain([&inst.dst]).any(is_indirect);
        kernel.private_bytes > 0 || kernel.scratch_bytes > 0 || self.reached().any(indexes)
    }

    pub(in crate::engine) fn coverage(
        &self,
        target: Target,
        Kernel { code, entry, .. }: &Kernel,
    ) -> Coverage {
        let next = |&start: &usize| Some(start + isa::decode(target, code.get(start..)?).ok()?.size());
        let starts =
            std::iter::successors(Some(*entry as usize), next).take_while(|&start| start < code.len());
        let reached = self.reached().count();
        Coverage { reached, instructions: starts.count().max(reached) }
    }
}
