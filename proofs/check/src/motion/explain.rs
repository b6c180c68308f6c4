//! Follows a difference between two terms back to the first instruction that shows it.

use rustc_hash::FxHashMap;

use super::code::Name;
use super::evaluate::Shared;
use super::term::{Node, Term, Terms};
use super::verdict::{Failure, Fault, FaultKind, Undecided};
use crate::refusal::Side;

/// What two paths do not have in common. Pairs are by side.
#[derive(Clone, Copy)]
pub(super) enum Difference {
    Values { kind: FaultKind, terms: [Term; 2], insts: [usize; 2] },
    Dropped(usize),
    Added(usize),
    TooLong,
}

fn operation(terms: &Terms, term: Term) -> Option<(Name, &[Term])> {
    match terms.node(term) {
        Node::Apply(name, arguments) => Some((*name, arguments)),
        _ => None,
    }
}

/// The first store or side effect that only one of two paths has.
pub(super) fn of_events(terms: &Terms, events: [&[(Term, usize)]; 2]) -> Option<Difference> {
    let mut surplus = FxHashMap::<Term, i32>::default();
    for (list, sign) in events.into_iter().zip([1, -1]) {
        list.iter().for_each(|it| *surplus.entry(it.0).or_default() += sign);
    }
    let surplus = &surplus;
    let unmatched =
        |side: usize, sign: i32| events[side].iter().copied().filter(move |it| surplus[&it.0] * sign > 0);
    let Some((ours, before)) = unmatched(0, 1).next() else {
        return unmatched(1, -1).next().map(|it| Difference::Added(it.1));
    };
    let (name, arguments) = operation(terms, ours)?;
    let is_alike = |it: &(Term, usize)| operation(terms, it.0).is_some_and(|it| it.0 == name);
    let distance = |it: &(Term, usize)| {
        operation(terms, it.0).map(|it| it.1.iter().zip(arguments).filter(|(a, b)| a != b).count())
    };
    let counts = [unmatched(0, 1).filter(is_alike).count(), unmatched(1, -1).filter(is_alike).count()];
    Some(match unmatched(1, -1).filter(is_alike).min_by_key(distance).filter(|_| counts[0] <= counts[1]) {
        Some((theirs, after)) => {
            Difference::Values { kind: FaultKind::WrongValue, terms: [ours, theirs], insts: [before, after] }
        }
        None => Difference::Dropped(before),
    })
}

pub(super) fn failure(shared: &Shared, difference: Difference) -> Failure {
    let fault = |kind, before, after| Fault { kind, before, after, culprit: None };
    let (mut pair, mut found) = match difference {
        Difference::Values { kind, terms, insts } => (terms, fault(kind, Some(insts[0]), Some(insts[1]))),
        Difference::Dropped(inst) => return fault(FaultKind::Dropped, Some(inst), None).into(),
        Difference::Added(inst) => return fault(FaultKind::Added, None, Some(inst)).into(),
        Difference::TooLong => return Undecided::TooComplex.into(),
    };
    let mut last = pair;
    loop {
        pair = match pair.map(|it| shared.terms.node(it)) {
            [Node::Apply(Name::EXEC, _), Node::Apply(Name::EXEC, _)] => {
                return Fault { kind: FaultKind::WrongExec, ..found }.into();
            }
            [Node::Apply(Name::MEMORY, ours), Node::Apply(Name::MEMORY, theirs)] => {
                return match found.after.filter(|_| {
                    ours[0] != theirs[0]
                        && shared.node_of(Side::Before, last[0]) != shared.node_of(Side::After, last[1])
                }) {
                    Some(inst) => Undecided::LoadPastStore(inst).into(),
                    None => Fault { kind: FaultKind::Reordered, ..found }.into(),
                };
            }
            [Node::Apply(name, ours), Node::Apply(other, theirs)]
                if name == other && ours.len() == theirs.len() =>
            {
                let origins = [shared.origin(Side::Before, pair[0]), shared.origin(Side::After, pair[1])];
                let mut differing = ours
                    .iter()
                    .zip(theirs)
                    .filter(|&(&ours, &theirs)| ours != theirs && ours != Term::UNDEFINED);
                // What the first function computes too is another instruction, which only has the same opcode.
                let is_same_instruction = shared.origin(Side::Before, pair[1]).is_none();
                let Some((&ours, &theirs)) = differing.next().filter(|_| is_same_instruction) else { break };
                if let [Some(_), Some(_)] = origins {
                    (found, last) = (fault(FaultKind::WrongValue, origins[0], origins[1]), pair);
                }
                [ours, theirs]
            }
            [&Node::AfterLoop(ours), &Node::AfterLoop(theirs)] => [ours, theirs],
            [&Node::Result(ours, at), &Node::Result(theirs, other)] if at == other => [ours, theirs],
            [&Node::Half { of: ours, is_upper }, &Node::Half { of: theirs, is_upper: other }]
                if is_upper == other =>
            {
                [ours, theirs]
            }
            [&Node::AfterLoop(scalar), _] | [_, &Node::AfterLoop(scalar)] if pair.contains(&scalar) => {
                return Fault { kind: FaultKind::StaleLanes, ..found }.into();
            }
            _ => break,
        };
    }
    // The second function may compute anything in the place of an operation on undefined sources.
    if operation(&shared.terms, pair[0])
        .is_some_and(|(_, arguments)| arguments.iter().any(|&it| shared.terms.has_freedom(it)))
    {
        return Undecided::Guessed.into();
    }
    Fault { culprit: shared.origin(Side::After, pair[1]), ..found }.into()
}
