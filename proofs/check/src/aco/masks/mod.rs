//! Whether each logical block runs under the exec that the logical edges and their conditions call for.
//!
//! The check follows one arbitrary lane, for which each mask is one bit. Beside ACO's masks it keeps ghost bits that
//! say where the lane is by the logical edges alone, and whether it is alive. Each instruction that depends on exec
//! requires exec to agree with them. The states that lead to a broken requirement are carried backward along the
//! linear edges to a fixed point, and the shader is right if it cannot start in one.
//!
//! What other lanes do is arbitrary: a mask in which this lane's bit is clear may be zero or not.

mod bits;
mod selectors;
mod steps;

use wavecheck_amd::aco::{Program, Role};
use wavecheck_core::source::Span;

pub use self::selectors::Selectors;
use self::steps::{Step, Steps};
use super::Failure;
use crate::condition::{Condition, Conditions};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fault {
    pub kind: Kind,
    pub block: usize,
    pub at: Span,
    /// The last write of exec above it.
    pub exec_written: Option<Span>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A lane that is elsewhere, or has ended, is active.
    ExtraLane,
    /// A lane that is in the block is not active.
    MissingLane,
    /// A helper is active for a store or an export.
    ActiveHelper,
    /// A derivative needs a helper that is not active, or was not for an earlier instruction.
    MissingHelper,
    /// Whole quads are made of other lanes than the living ones.
    WrongQuads,
    /// The wave goes on without a lane that has yet to run this block.
    Skipped(usize),
    /// The wave ends while a lane is alive.
    EarlyExit,
}

/// With `starts_full`, exec is taken to have all lanes at the start.
pub fn check(program: &Program, selectors: &Selectors, starts_full: bool) -> Result<(), Failure<Fault>> {
    if let Some(block) = program.blocks.iter().skip(1).find(|it| it.linear.predecessors.is_empty()) {
        return Err(Failure::undecided(
            "the shader has a second entry",
            block.insts.first().map(|it| it.span),
        ));
    }
    if let Some(inst) = program.insts().find(|it| matches!(it.role, Role::Discard { .. })) {
        return Err(Failure::undecided("this discard has not become code that changes exec", inst.span));
    }
    let mut conditions = Conditions::new();
    let steps = Steps::new(program, selectors, starts_full, &mut conditions);
    let mut can_break = |count| {
        let can = steps.can_break(count, &mut conditions);
        if conditions.is_exhausted() {
            Err(Failure::undecided("the masks are too complex", None))
        } else {
            Ok(can)
        }
    };
    let (mut holding, mut broken) = (0, steps.requirements.len());
    if !can_break(broken)? {
        return Ok(());
    }

    while broken - holding > 1 {
        let middle = holding.midpoint(broken);
        if can_break(middle)? { broken = middle } else { holding = middle }
    }
    Err(Failure::Fault(steps.requirements[holding]))
}

impl Steps {
    /// Whether any run breaks one of the first `count` requirements before it breaks another.
    fn can_break(&self, count: usize, conditions: &mut Conditions) -> bool {
        let carry = |steps: &[Step], after: Condition, conditions: &mut Conditions| {
            steps.iter().rev().fold(after, |bad, step| match *step {
                Step::Assign(ref substitution) => conditions.substitute(bad, substitution),
                Step::Assume(known) => conditions.and(bad, known),
                Step::Require { number, broken } if number < count => conditions.or(bad, broken),
                Step::Require { broken, .. } => conditions.choose(broken, Condition::NEVER, bad),
            })
        };
        let mut bad = vec![Condition::NEVER; self.blocks.len()];
        // What each block's edges gave when it was last carried through.
        let mut at_end = vec![None; self.blocks.len()];
        let mut has_changed = true;
        while std::mem::take(&mut has_changed) && !conditions.is_exhausted() {
            for (index, block) in self.blocks.iter().enumerate().rev() {
                let after = block.edges.iter().fold(Condition::NEVER, |others, (to, steps)| {
                    let this = carry(steps, bad[*to], conditions);
                    conditions.or(others, this)
                });
                if at_end[index].replace(after) != Some(after) {
                    (bad[index], has_changed) = (carry(&block.body, after, conditions), true);
                }
            }
        }
        carry(&self.start, bad[0], conditions) != Condition::NEVER
    }
}
