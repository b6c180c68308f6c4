//! Finds the original instructions in a function after frame lowering.

use crate::frames::matching::{can_evaluate, can_pair, is_same};
use crate::frames::{self, Failure, FrameLowering, Undecided};
use crate::refusal::Side;

/// The verdict of [`frames::check`] on [`latest_partners`].
pub fn search(lowering: &FrameLowering) -> Result<(), Failure> {
    frames::check(lowering, &latest_partners(lowering)?)
}

/// For each instruction of the first function that has a partner, the last one of the second that it can be.
pub fn latest_partners(lowering: &FrameLowering) -> Result<Vec<Option<u32>>, Undecided> {
    let FrameLowering { before, after, renamable, .. } = lowering;
    let mut partners = vec![None; before.insts.len()];
    for (ours, theirs) in before.blocks.iter().zip(&after.blocks) {
        let mut rest = theirs.insts.clone();
        for index in ours
            .insts
            .clone()
            .rev()
            .filter(|&index| can_pair(&before.insts[index]) && !lowering.restores_incoming_exec(index))
        {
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
