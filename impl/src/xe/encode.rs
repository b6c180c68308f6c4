//! From instructions to bytes. What does not fit is refused, never cut short.

use wavecheck_xe::isa::compact::Compaction;
use wavecheck_xe::isa::format::{self, FirstMisfit, OPCODE, Slot, Values, Words};
use wavecheck_xe::isa::{Inst, Named, Op, Options};
use wavecheck_xe::target::Target;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum EncodeError {
    #[error("{1} has no `{0}`")]
    Opcode(Op, Target),
    #[error("`{0}` on {1} cannot encode {2}")]
    Misfit(Op, Target, Slot),
    #[error("this `{0}` has no compacted form on {1}")]
    Compaction(Op, Target),
}

/// Appends the bytes of `inst` to `code`: 8 if it has [`Options::COMPACTED`], and otherwise 16.
pub fn encode(target: Target, inst: &Inst, code: &mut Vec<u8>) -> Result<(), EncodeError> {
    let (full, error) = full_words(target, inst);
    error.map_or(Ok(()), Err)?;
    if inst.options.contains(Options::COMPACTED) {
        let short = compacted(target, inst.op, full).ok_or(EncodeError::Compaction(inst.op, target))?;
        code.extend_from_slice(short.map(u32::to_le_bytes).as_flattened());
    } else {
        code.extend_from_slice(full.map(u32::to_le_bytes).as_flattened());
    }
    Ok(())
}

/// Whether the target has an encoding for `inst`, compacted or not.
pub fn fits(target: Target, inst: &Inst) -> bool {
    full_words(target, inst).1.is_none()
}

/// Whether `inst` could have [`Options::COMPACTED`]. A branch never can.
pub fn is_compactable(target: Target, inst: &Inst) -> bool {
    let (full, error) = full_words(target, inst);
    error.is_none() && compacted(target, inst.op, full).is_some()
}

/// The words mean nothing if there is an error.
#[inline(always)]
fn full_words(target: Target, inst: &Inst) -> (Words, Option<EncodeError>) {
    if !inst.op.is_on(target) {
        return ([0; 4], Some(EncodeError::Opcode(inst.op, target)));
    }
    let (mut values, mut misfit) = (Values::default(), FirstMisfit::default());
    values.set(inst);
    let mut words = format::pack(target, inst.op, &mut values, &mut misfit);
    let _ = OPCODE.put(&mut words, inst.op.number());
    (words, misfit.0.map(|slot| EncodeError::Misfit(inst.op, target, slot)))
}

#[inline(always)]
fn compacted(target: Target, op: Op, full: Words) -> Option<[u32; 2]> {
    let (short, fits) = Compaction::of(target, op)?.compact(full);
    fits.then_some(short)
}
