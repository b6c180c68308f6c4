//! Finds the pass at fault, by building the module again in other ways.

use wavecheck_interop::llc::{Llc, Pass};
use wavecheck_interop::{llvm_ir, mir};
use wavecheck_ir::interpret::Program;

use super::binary::Binary;
use crate::foreign::Checked;
use crate::target::Build;

pub(super) struct Blame {
    pub(super) pass: String,
    /// What was seen.
    evidence: String,
}

/// A module and its build, in which some function has a fault.
#[derive(Clone, Copy)]
pub(super) struct Suspects<'a> {
    pub(super) build: &'a Build,
    pub(super) ir: &'a [u8],
}

/// The first of `count` things that has the fault, if the last has it. None if that cannot be told of one.
fn first_with(count: usize, has_fault: impl Fn(usize) -> Option<bool>) -> Option<usize> {
    let (mut low, mut high) = (0, count.checked_sub(1)?);
    while low < high {
        let middle = low.midpoint(high);
        (low, high) = if has_fault(middle)? { (low, middle) } else { (middle + 1, high) };
    }
    Some(low)
}

impl Suspects<'_> {
    /// Interprets the IR after each pass. All that it then allows must have been allowed before, so one definite run serves.
    /// `disagrees` gives None for IR that cannot be run, as once it is structurized.
    pub(super) fn among_ir_passes(&self, disagrees: impl Fn(&Program) -> Option<bool>) -> Option<Blame> {
        let after = |pass: &Pass| {
            let module = llvm_ir::read(&mir::embedded_ir(&self.build.mir(self.ir, &pass.stop_after()).ok()?));
            disagrees(&Program::definite(&module))
        };
        let passes = self.build.passes.on_ir();
        let first = first_with(passes.len() + 1, |at| {
            Some(passes.get(at).is_none_or(|it| after(it) != Some(false)))
        })?;
        let pass = passes.get(first).filter(|it| after(it) == Some(true))?;
        Some(Blame {
            pass: pass.name.clone(),
            evidence: "the IR gives the right result before it, and a wrong one after it".into(),
        })
    }

    fn has_fault(&self, llc: &Llc, fails: &impl Fn(&Binary) -> Option<bool>) -> Option<bool> {
        fails(&Binary::build(llc, self.ir).ok()?)
    }

    /// Has llc skip all its optional passes from some point on. Failing that, tries the other instruction selector.
    pub(super) fn among_optional_passes(&self, fails: impl Fn(&Binary) -> Option<bool>) -> Option<Blame> {
        let llc = &self.build.llc;
        let passes = llc.optional_passes(self.ir).ok()?;
        let with_limit = |limit: usize| self.has_fault(&llc.with_first_optional_passes(limit), &fails);
        if with_limit(0) == Some(true) {
            let is_global = self.build.passes.uses_global_isel();
            let other = llc.with([format!("-global-isel={}", u8::from(!is_global))]);
            let pass = if is_global { "instruction-select" } else { "amdgpu-isel" };
            let evidence =
                "the fault needs no optional pass, and is absent with the other instruction selector".into();
            return (self.has_fault(&other, &fails) == Some(false))
                .then(|| Blame { pass: pass.into(), evidence });
        }
        let first = first_with(passes.len() + 1, with_limit)?.checked_sub(1)?;
        let evidence = "the fault is absent if llc skips its optional passes from this one on, and present if only those after it".into();
        Some(Blame { pass: passes[first].clone(), evidence })
    }

    /// The first pass after which a function has an instruction.
    pub(super) fn that_adds(&self, instruction: &str, why: &str) -> Option<Blame> {
        let (passes, opcode) =
            (self.build.passes.on_machine_code(), instruction.split(' ').next()?.to_ascii_uppercase());
        let first = first_with(passes.len(), |at| {
            Some(self.build.mir(self.ir, &passes[at].stop_after()).ok()?.contains(&opcode))
        })?;
        Some(Blame { pass: passes[first].name.clone(), evidence: format!("it adds `{instruction}`, {why}") })
    }
}

impl Blame {
    pub(super) fn by_duty(pass: &str) -> Blame {
        Blame {
            pass: pass.to_owned(),
            evidence: "it is for this pass to add the wait, and no optional pass after it bears on the fault"
                .into(),
        }
    }

    pub(super) fn apply(self, checked: &mut Checked) {
        checked.report =
            checked.report.take().map(|it| it.with_note(format!("pass: {} ({})", self.pass, self.evidence)));
        (checked.pass, checked.passes) = (Some(self.pass.clone()), vec![self.pass]);
    }
}
