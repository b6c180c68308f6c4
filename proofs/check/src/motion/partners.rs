//! Finds the register in which a value goes on that is undefined on some paths. The result is a hint, which the proof checks.
//!
//! Where paths meet, several registers of the second function may have the value on every edge on which it has one, and other
//! rubbish on the rest. Only its readers tell which is meant. So both functions are run with no such choice made,
//! and their terms are then taken apart side by side, from the stores and branches back to the joins.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::code::Name;
use super::join::State;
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

/// The states at the start of a node, and on each edge into it.
pub(super) struct Meeting<'m> {
    pub(super) head: &'m State,
    pub(super) edges: SmallVec<[&'m State; 2]>,
    /// How many of their values are the first function's.
    pub(super) ours: usize,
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
pub(super) fn find<'m>(
    terms: &mut Terms,
    mut pending: Vec<[Term; 2]>,
    meeting: impl Fn(usize) -> Meeting<'m>,
) -> Partners {
    let (mut partners, mut seen) = (Partners::default(), FxHashSet::default());
    while let Some(pair @ [ours, theirs]) = pending.pop() {
        if ours == theirs || pair.contains(&Term::UNDEFINED) || !seen.insert(pair) {
            continue;
        }
        let meets_at = |term| match *terms.node(term) {
            Node::Join { node, .. } | Node::Carried { node, .. } => Some(node),
            _ => None,
        };
        if let Some(node) = meets_at(ours).max(meets_at(theirs)) {
            let Meeting { head, edges, ours: count } = meeting(node as usize);
            let find = |term, among: std::ops::Range<usize>| {
                among.into_iter().find(|&at| head.values[at].term == term)
            };
            if let Some((at, other)) = find(ours, 0..count).zip(find(theirs, count..head.values.len())) {
                partners.entry((node, at)).or_insert(other);
                pending.extend(edges.iter().map(|it| [it.values[at].term, it.values[other].term]));
            }
            continue;
        }
        match pair.map(|it| terms.node(it)) {
            [Node::Apply(name, first), Node::Apply(other, second)]
                if name == other && *name != Name::MEMORY =>
            {
                pending.extend(first.iter().zip(second).map(|(&a, &b)| [a, b]));
            }
            [Node::Pack(first), Node::Pack(second)] => {
                pending.extend([0, 1].map(|it| [first[it], second[it]]))
            }
            [&Node::Result(a, _), &Node::Result(b, _)]
            | [&Node::Half { of: a, .. }, &Node::Half { of: b, .. }]
            | [&Node::AfterLoop(a), &Node::AfterLoop(b)] => pending.push([a, b]),
            [Node::Mask(_), Node::Mask(_)] => {
                let [first, second] = pair.map(|it| terms.atoms_of(it));
                let own = |of: &[Term], other: &[Term]| {
                    Vec::from_iter(of.iter().copied().filter(|it| !other.contains(it)))
                };
                pending.extend(
                    own(&first, &second).into_iter().zip(own(&second, &first)).map(<[Term; 2]>::from),
                );
            }
            _ => {}
        }
    }
    partners
}
