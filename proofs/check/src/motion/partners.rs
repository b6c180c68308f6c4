//! Finds the register in which a value goes on that is undefined on some paths. The result is a hint, which the proof checks.
//!
//! Where paths meet, several registers of the second function may have the value on every edge on which it has one, and other
//! rubbish on the rest. Only its readers tell which is meant. So both functions are run with no such choice made,
//! and their terms are then taken apart side by side, from the stores and branches back to the joins.

use rustc_hash::{FxHashMap, FxHashSet};

use super::parts::{self, Meeting};
use super::term::{Node, Term, Terms};

/// By a node and the position of one of the first function's values in its state, the position of the second's.
pub(super) type Partners = FxHashMap<(u32, usize), usize>;

/// How a proof chooses what stands for such a value.
#[derive(Clone, Copy)]
pub(super) enum Choice<'c> {
    /// The partner, or else the same register, or else the first that fits.
    Guided(&'c Partners),
    /// Nothing does.
    Open,
    /// Only a register that has it in the same lanes, on every edge. Those need not be followed any further, which saves much work.
    Alike,
}

/// Pairs the stores and side effects of two paths by their operations and constants, in their order.
pub(super) fn pair_events(terms: &Terms, [ours, theirs]: [&[(Term, usize)]; 2]) -> Vec<[Term; 2]> {
    let shape = |term: Term| {
        let Node::Apply(name, arguments) = terms.node(term) else { return None };
        Some((
            *name,
            Vec::from_iter(
                arguments.iter().copied().filter(|&it| matches!(terms.node(it), Node::Constant(_))),
            ),
        ))
    };
    let mut waiting = FxHashMap::<_, Vec<Term>>::default();
    theirs.iter().rev().for_each(|it| waiting.entry(shape(it.0)).or_default().push(it.0));
    ours.iter().filter_map(|it| Some([it.0, waiting.get_mut(&shape(it.0))?.pop()?])).collect()
}

/// `pending` are terms of the two functions that should be equal.
pub(super) fn find(terms: &mut Terms, mut pending: Vec<[Term; 2]>, meetings: &[Meeting]) -> Partners {
    let (mut partners, mut seen) = (Partners::default(), FxHashSet::default());
    while let Some(pair) = pending.pop() {
        if seen.insert(pair) {
            if let Some((node, [at, other])) = parts::places(terms, pair, meetings) {
                partners.entry((node, at)).or_insert(other);
            }
            pending.extend(parts::of(terms, pair, meetings));
        }
    }
    partners
}
