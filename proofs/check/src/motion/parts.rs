//! Takes apart a term of each function that should have been equal, side by side.

use smallvec::SmallVec;

use super::code::Name;
use super::join::State;
use super::term::{Node, Term, Terms};

/// The states at the start of a node, and on each edge into it.
pub(super) struct Meeting<'m> {
    pub(super) head: &'m State,
    pub(super) edges: SmallVec<[&'m State; 2]>,
    /// How many of their values are the first function's.
    pub(super) ours: usize,
}

/// The later node at which one of the two is merged, and where each is in its state.
pub(super) fn places(terms: &Terms, pair: [Term; 2], meetings: &[Meeting]) -> Option<(u32, [usize; 2])> {
    let meets_at = |term| match *terms.node(term) {
        Node::Join { node, .. } | Node::Carried { node, .. } => Some(node),
        _ => None,
    };
    let node = meets_at(pair[0]).max(meets_at(pair[1]))?;
    let Meeting { head, ours, .. } = meetings[node as usize];
    let find = |term, mut among: std::ops::Range<usize>| among.find(|&at| head.values[at].term == term);
    Some((node, [find(pair[0], 0..ours)?, find(pair[1], ours..head.values.len())?]))
}

/// The pairs of their parts that differ where the first is defined. There are none if the two are not of one shape.
pub(super) fn of(terms: &mut Terms, pair: [Term; 2], meetings: &[Meeting]) -> Vec<[Term; 2]> {
    let zip =
        |first: &[Term], second: &[Term]| Vec::from_iter(first.iter().zip(second).map(|(&a, &b)| [a, b]));
    let mut parts = match pair.map(|it| terms.node(it)) {
        _ if let Some((node, places)) = places(terms, pair, meetings) => {
            meetings[node as usize].edges.iter().map(|edge| places.map(|at| edge.values[at].term)).collect()
        }
        [Node::Apply(name, first), Node::Apply(other, second)]
            if name == other && first.len() == second.len() && *name != Name::MEMORY =>
        {
            zip(first, second)
        }
        [Node::Pack(first), Node::Pack(second)] => zip(first, second),
        [&Node::Result(a, at), &Node::Result(b, other)] if at == other => vec![[a, b]],
        [&Node::Half { of: a, is_upper }, &Node::Half { of: b, is_upper: other }] if is_upper == other => {
            vec![[a, b]]
        }
        [&Node::AfterLoop(a), &Node::AfterLoop(b)] => vec![[a, b]],
        [Node::Mask(_), Node::Mask(_)] => {
            let [first, second] = pair.map(|it| terms.atoms_of(it));
            let own = |of: &[Term], other: &[Term]| {
                Vec::from_iter(of.iter().copied().filter(|it| !other.contains(it)))
            };
            zip(&own(&first, &second), &own(&second, &first))
        }
        _ => Vec::new(),
    };
    parts.retain(|&[ours, theirs]| ours != theirs && ours != Term::UNDEFINED);
    parts
}
