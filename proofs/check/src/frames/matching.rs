//! Finds the original instructions in the second function.
//!
//! This is a hint. A pair counts only if [`is_same`] holds and both get equal inputs, and whatever is left
//! out of a pair is evaluated, so a wrong match cannot make a wrong function pass.

use wavecheck_amd::machine::{Access, Alu, Effect, FrameLowering, Inst, RegisterMask, Registers, Source};

use super::state::Side;
use super::verdict::Undecided;

/// Whether `inst` can be run by itself, with no partner in the other function.
pub(super) fn can_evaluate(side: Side, inst: &Inst) -> bool {
    match inst.effect {
        Effect::Opaque | Effect::OpaqueInAllLanes | Effect::Call(_) | Effect::Return | Effect::TailCall => {
            false
        }
        Effect::Spill(_) | Effect::Reload(_) => side == Side::Before,
        Effect::Access(Access { is_plain }) => side == Side::After && is_plain,
        _ => true,
    }
}

/// Moves are followed on each side by itself, and so are the additions that frame lowering folds an address into.
fn wants_partner(inst: &Inst) -> bool {
    match inst.effect {
        _ if !can_evaluate(Side::Before, inst) => true,
        Effect::Compute(Alu::Add | Alu::AddSigned) => {
            !inst.sources.iter().any(|it| matches!(it, Source::Object(_)))
        }
        Effect::Move => inst.writes(Registers::EXEC),
        Effect::Nothing
        | Effect::Spill(_)
        | Effect::Reload(_)
        | Effect::WriteLane(_)
        | Effect::ReadLane(_) => false,
        _ => true,
    }
}

/// Whether the two do the same with the same inputs. Their addresses are inputs, however they are made up.
pub(super) fn is_same(before: &Inst, after: &Inst, renamable: &RegisterMask) -> bool {
    // No operand of a plain access is implicit or tied, so only its values matter.
    let is_free = before.effect == Effect::Access(Access { is_plain: true });
    let same_registers = |ours: Registers, theirs: Registers| {
        ours == theirs
            || (is_free || renamable.contains(ours)) && ours.bytes == theirs.bytes && ours.file == theirs.file
    };
    let same_source = |(ours, theirs): (&Source, &Source)| match (*ours, *theirs) {
        (Source::Registers(ours), Source::Registers(theirs))
        | (Source::Undefined(ours), Source::Undefined(theirs)) => same_registers(ours, theirs),
        (Source::Object(_), Source::Registers(_) | Source::Constant(_)) => true,
        (Source::Object(_), _) => false,
        _ => ours == theirs,
    };
    let address = if matches!(before.effect, Effect::Access(_)) { Access::DATA } else { 0 };
    let is_exit = matches!(before.effect, Effect::Return | Effect::TailCall);
    // Frame lowering may tell a return of more registers that are live.
    let has_all =
        after.sources.len() == before.sources.len() || is_exit && after.sources.len() > before.sources.len();
    (before.opcode, before.effect, before.results.len()) == (after.opcode, after.effect, after.results.len())
        && has_all
        && before.results.iter().zip(&after.results).all(|(&ours, &theirs)| same_registers(ours, theirs))
        && before.sources.iter().zip(&after.sources).skip(address).all(same_source)
}

/// For each instruction of the first function that has a partner, the last one of the second that it can be.
pub(super) fn latest_partners(lowering: &FrameLowering) -> Result<Vec<Option<u32>>, Undecided> {
    let FrameLowering { before, after, renamable, .. } = lowering;
    let mut partners = vec![None; before.insts.len()];
    for (ours, theirs) in before.blocks.iter().zip(&after.blocks) {
        let mut rest = theirs.insts.clone();
        for index in ours.insts.clone().rev().filter(|&index| wants_partner(&before.insts[index])) {
            let inst = &before.insts[index];
            let is_partner = |at: usize| is_same(inst, &after.insts[at], renamable);
            match rest.clone().rfind(|&at| is_partner(at) || !can_evaluate(Side::After, &after.insts[at])) {
                Some(at) if is_partner(at) => (partners[index], rest.end) = (Some(at as u32), at),
                _ if can_evaluate(Side::Before, inst) => {}
                Some(other) if rest.clone().any(is_partner) => {
                    return Err(Undecided::UnknownInsertion(other));
                }
                _ => return Err(Undecided::Dropped(index)),
            }
        }
    }
    Ok(partners)
}
