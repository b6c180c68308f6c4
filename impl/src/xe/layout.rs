//! Keeps branches on their targets when instructions are added or change size.

use wavecheck_xe::isa::{Inst, Operand, Options};
use wavecheck_xe::target::Target;

use super::encode::is_compactable;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the branch at {0:#x} leads to no instruction")]
pub struct StrayBranch(pub usize);

/// Where each instruction starts, and then where the last one ends.
pub(super) fn offsets(insts: &[Inst]) -> Vec<usize> {
    let ends = insts.iter().scan(0, |at, inst| {
        *at += inst.size();
        Some(*at)
    });
    [0].into_iter().chain(ends).collect()
}

/// The number of the instruction at `offset`. The end of the code counts as one.
pub(super) fn number_at(offsets: &[usize], offset: i64) -> Option<usize> {
    offsets.binary_search(&usize::try_from(offset).ok()?).ok()
}

/// Replaces each instruction by what `rewrite` adds for it and its number, the last of which must be itself
/// if it is a branch. Branches to it go to the first.
pub(super) fn rewritten(
    insts: &[Inst],
    mut rewrite: impl FnMut(usize, &mut Vec<Inst>),
) -> Result<Vec<Inst>, StrayBranch> {
    let (mut result, mut firsts) = (Vec::with_capacity(insts.len()), vec![0]);
    for number in 0..insts.len() {
        rewrite(number, &mut result);
        firsts.push(result.len());
    }
    let (old, new) = (offsets(insts), offsets(&result));
    for (number, inst) in insts.iter().enumerate().filter(|(_, inst)| inst.op.is_branch()) {
        let own = firsts[number + 1] - 1;
        for source in &mut result[own].src {
            if let Operand::Label(label) = source {
                let to = number_at(&old, inst.label_target(old[number], *label))
                    .ok_or(StrayBranch(old[number]))?;
                *label = (new[firsts[to]] as i64 - inst.label_target(new[own], 0)) as i32;
            }
        }
    }
    Ok(result)
}

/// The same code with every instruction compacted that can be.
pub fn compact(target: Target, insts: &[Inst]) -> Result<Vec<Inst>, StrayBranch> {
    rewritten(insts, |number, result| {
        let mut inst = insts[number];
        inst.options.set(Options::COMPACTED, is_compactable(target, &inst));
        result.push(inst);
    })
}
