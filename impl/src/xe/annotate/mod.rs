//! Writes the software scoreboard's annotations, for code with any branches and loops.
//!
//! Out-of-order instructions get their tokens first. What may be in flight is then carried forward over
//! the thread's edges until it grows no more, and each instruction waits for what it clashes with. A wait
//! that does not fit its instruction goes on one shortly before, or else on a `sync`.
//!
//! Where Intel's tools disagree, or rely on more than they document, this takes the safe side: branches and
//! `nop` advance no distance, a jump drains no pipe, and no unit is trusted to read its sources in order.

mod flight;
mod waits;

use std::collections::BTreeSet;
use std::ops::Range;

use wavecheck_xe::isa::{Form, Inst, Op, Swsb, TokenUse};
use wavecheck_xe::scoreboard::{self, Unit};
use wavecheck_xe::target::Target;

use super::layout::{StrayBranch, number_at, offsets, rewritten};
use flight::{Flight, Step};
use waits::Waits;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum AnnotateError {
    #[error(transparent)]
    Stray(#[from] StrayBranch),
    #[error("the branch at {0:#x} goes to an address in a register, so its waits cannot be worked out")]
    UnknownTarget(usize),
}

/// `insts` with the waits that they need in place of any that they had, and with their labels kept right.
///
/// Labels count bytes, as the instructions lie side by side. Nothing is in flight at the first one.
pub fn annotate(target: Target, insts: &[Inst]) -> Result<Vec<Inst>, AnnotateError> {
    let blocks = blocks(insts)?;
    let mut plain: Vec<Inst> = insts.iter().map(|&inst| Inst { swsb: Swsb::NONE, ..inst }).collect();
    let mut steps: Vec<Step> = plain.iter().map(|inst| Step::of(target, inst)).collect();
    give_tokens(target, &mut plain, &mut steps);

    let mut waits = vec![Waits::default(); insts.len()];
    let (mut entries, mut stale) =
        (vec![Flight::default(); blocks.len()], BTreeSet::from_iter(0..blocks.len()));
    while let Some(at) = stale.pop_first() {
        let (mut flight, Block { insts, successors }) = (entries[at].clone(), &blocks[at]);
        for number in insts.clone() {
            waits[number] = flight.issue(&steps, number, |waits| waits.need_sync(target, plain[number]));
        }
        stale.extend(successors.iter().filter(|&&next| entries[next].add(&flight)));
    }
    for Block { insts, .. } in blocks {
        wait_early(target, &plain[insts.clone()], &mut waits[insts]);
    }
    Ok(rewritten(&plain, |number, result| waits[number].write(target, plain[number], result))?)
}

/// Hands the tokens that would take a `sync` to instructions shortly before, where those have room.
fn wait_early(target: Target, insts: &[Inst], waits: &mut [Waits]) {
    /// Further back, the stall could cost more than the `sync`.
    const REACH: usize = 4;
    for at in 1..insts.len() {
        for token in waits[at].tokens() {
            if !waits[at].need_sync(target, insts[at]) {
                break;
            }
            let before = (at.saturating_sub(REACH)..at).rev();
            let mut after_owner = before.take_while(|&it| scoreboard::owned_token(&insts[it]) != Some(token));
            let has_room = |&it: &usize| {
                runs_whenever(&insts[it], &insts[at])
                    && !waits[it].with_token_of(waits[at], token).need_sync(target, insts[it])
            };
            if let Some(taker) = after_owner.find(has_room) {
                (waits[taker], waits[at]) =
                    (waits[taker].with_token_of(waits[at], token), waits[at].without(token));
            }
        }
    }
}

/// Hardware may skip the wait of an instruction with no channel on, so `earlier` must have one if `later` has.
fn runs_whenever(earlier: &Inst, later: &Inst) -> bool {
    let channels = |inst: &Inst| (inst.no_mask, inst.channel_offset, inst.exec_size);
    earlier.predicate.is_none() && (earlier.no_mask || channels(earlier) == channels(later))
}

/// Any choice is right, since the waits are worked out afterwards, so this goes by the order of the text.
fn give_tokens(target: Target, insts: &mut [Inst], steps: &mut [Step]) {
    let (mut flight, mut turns) = (Flight::default(), (0..target.tokens()).cycle());
    for (number, inst) in insts.iter_mut().enumerate() {
        if matches!(scoreboard::unit(target, inst), Unit::OutOfOrder(_)) && !inst.ends_thread() {
            // Taking the token of an instruction that it depends on is a wait that needs no `sync`.
            let token = flight.awaited_token(steps, number).or_else(|| turns.next()).unwrap_or(0);
            (inst.swsb, steps[number].token) = (Swsb::NONE.with_token(token, TokenUse::Set), Some(token));
        }
        flight.issue(steps, number, |waits| waits.need_sync(target, *inst));
    }
}

struct Block {
    insts: Range<usize>,
    successors: Vec<usize>,
}

fn blocks(insts: &[Inst]) -> Result<Vec<Block>, AnnotateError> {
    let offsets = offsets(insts);
    let after_calls =
        || (0..insts.len()).filter(|&number| insts[number].op.form() == Form::Call).map(|number| number + 1);
    let following = |number: usize| -> Result<Vec<usize>, AnnotateError> {
        let (inst, at) = (&insts[number], offsets[number]);
        let successors = inst.successors(at);
        let mut all: Vec<usize> = successors
            .known()
            .map(|to| number_at(&offsets, to).ok_or(StrayBranch(at)))
            .collect::<Result<_, _>>()?;
        match inst.op {
            Op::Ret => all.extend(after_calls()),
            _ if successors.is_unknown => return Err(AnnotateError::UnknownTarget(at)),
            _ => {}
        }
        Ok(all)
    };
    let mut starts = BTreeSet::from([0, insts.len()]);
    for number in
        (0..insts.len()).filter(|&number| insts[number].op.is_branch() || insts[number].ends_thread())
    {
        starts.extend(following(number)?.into_iter().chain([number + 1]));
    }
    let starts = Vec::from_iter(starts);
    let block = |bounds: &[usize]| {
        let inside = following(bounds[1] - 1)?.into_iter().filter(|&next| next < insts.len());
        Ok(Block {
            insts: bounds[0]..bounds[1],
            successors: inside.map(|next| starts.partition_point(|&it| it < next)).collect(),
        })
    };
    starts.windows(2).map(block).collect()
}
