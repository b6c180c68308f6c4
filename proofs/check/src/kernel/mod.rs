//! The trusted kernel that decides whether one machine function is a right register allocation of another.
//!
//! Finding out which instruction became which takes guessing, so that is left to a [`Hint`], which may come from
//! anywhere. The kernel believes none of it:
//!
//! 1. `steps` sorts the allocated function into copies, spills and reloads, which are never matched, and the rest.
//! 2. `matching` checks what the hint says of the rest. Each is an original instruction, unchanged and in its
//!    order, or a copy of a pure one. An original that is left out is pure.
//! 3. `demand` and `flags` check that the hint's dataflow facts are fixed points, in one pass each.
//! 4. `placement` states the result as an allocation of the first function's problem.
//! 5. [`crate::check`] proves that every read gets its value.
//!
//! After steps 1 and 2 the allocation *is* the second function, whichever hint got through, and step 5 compares
//! it with the first. So a wrong hint can cost a proof or cause a false alarm, but never a pass.
//! Kill flags, live-in lists and the operands that the rewriter adds are not believed either.

pub(crate) mod demand;
pub(crate) mod flags;
mod matching;
mod placement;
pub(crate) mod shape;
mod slots;
pub(crate) mod steps;
#[cfg(test)]
mod tests;

use wavecheck_amd::machine::lower::{self, Checking, LowerError};
use wavecheck_amd::machine::{Function, Halves, Processor};
use wavecheck_core::lanes::WaveSize;
use wavecheck_core::source::ParseError;

use crate::outcome::Outcome;
use crate::refusal::{Refusal, Side, all_allocated, same_blocks};
use crate::undefined::Undefined;
pub(crate) use slots::Slots;
use steps::Steps;

/// Why a function is thought to be an allocation of another. None of it is trusted.
#[derive(Clone, Debug, Default)]
pub struct Hint {
    /// For each instruction of the allocated function. Copies, spills and reloads need none.
    pub claims: Vec<Option<Claim>>,
    /// By virtual register, the halves that anything depends on. Without it, every read needs all its bytes.
    pub demanded: Option<Vec<Halves>>,
    /// By virtual register, whether it only ever holds 0 or -1. Without it, no branch on `vcc` is followed.
    pub flags: Option<Vec<bool>>,
}

/// What an instruction of the allocated function is, by the index of one from before allocation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Claim {
    Original(usize),
    Rematerialized(usize),
}

/// A function before allocation and after it.
pub struct Pair<'f> {
    pub(crate) before: &'f Function<'f>,
    pub(crate) after: &'f Function<'f>,
    /// What need not reach its reads, although the first function shows a definition for it.
    pub undefined: Undefined,
    pub(crate) steps: Steps,
    wave: WaveSize,
    slots: Slots,
}

impl<'f> Pair<'f> {
    /// `cpu` is the GPU's name, such as `gfx942`. Only its default wave size matters.
    pub fn new(before: &'f Function<'f>, after: &'f Function<'f>, cpu: &str) -> Result<Pair<'f>, Refusal> {
        same_blocks(before, after)?;
        all_allocated(Side::After, after)?;
        let wave = before.wave().or_else(|| Some(Processor::named(cpu)?.default_wave()));
        let message = "the wave size of this GPU is not known, and the function does not show it";
        let wave = wave.ok_or_else(|| Refusal::unsupported(Side::Before, before, before.name, message))?;
        let slots = Slots::of(after)?;
        let steps = Steps::of(after, &slots)?;
        Ok(Pair { before, after, undefined: Undefined::default(), steps, wave, slots })
    }

    /// The verdict is [`crate::Verdict::Holds`] only if the allocation is right, whatever `hint` is.
    pub fn check(&self, hint: &Hint) -> Result<Outcome<'f>, Refusal> {
        let (before, after) = (self.before, self.after);
        let matching = matching::verify(self, &hint.claims)?;
        let unproved = || Refusal::unsupported(Side::Before, before, before.name, "a hint is no fixed point");
        let unread =
            hint.demanded.as_ref().map(|it| demand::verify(self, it).ok_or_else(unproved)).transpose()?;
        let tests_flag =
            hint.flags.as_ref().map(|it| flags::verify(&before.body, it).ok_or_else(unproved)).transpose()?;
        let checking = Checking {
            wave: self.wave,
            after,
            operations: &matching.operations,
            registers: &matching.registers,
            unread: &unread.unwrap_or_default(),
            undefined_at_exits: self.undefined.at_exits(),
            tests_flag: tests_flag.as_deref(),
            exec_copy: self.steps.exec_copy,
            saved_sgprs: &self.steps.saved_sgprs(),
        };
        let (problem, links) =
            lower::for_checking(before, &checking).map_err(|error| Refusal { side: Side::Before, error })?;
        let (allocation, edit_lines) = placement::place(self, &problem, &links, &matching)?;
        problem.validate().map_err(|invalid| {
            let message =
                format!("`{}` is not a function that llc could have made: {}", before.name, invalid.reason);
            Refusal {
                side: Side::Before,
                error: LowerError::Malformed(ParseError::new(before.span(before.name), message)),
            }
        })?;
        let verdict = crate::check(&problem, &allocation);
        let (partners, slots) = (matching.partners, self.slots.clone());
        Ok(Outcome { verdict, problem, allocation, after, links, partners, edit_lines, slots })
    }
}
