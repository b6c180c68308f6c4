//! Follows a difference between two terms back to the first instruction that shows it.

use rustc_hash::{FxHashMap, FxHashSet};

use super::code::Name;
use super::evaluate::Shared;
use super::parts::{self, Meeting};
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

fn fault(kind: FaultKind, before: Option<usize>, after: Option<usize>) -> Fault {
    Fault { kind, before, after, culprit: None }
}

/// Two terms that differ, with the nearest instruction that reads them and the terms of that.
#[derive(Clone, Copy)]
struct Lead {
    pair: [Term; 2],
    reader: Fault,
    read_by: [Term; 2],
}

pub(super) fn failure(shared: &mut Shared, difference: Difference, meetings: &[Meeting]) -> Failure {
    let first = match difference {
        Difference::Values { kind, terms, insts } => {
            Lead { pair: terms, reader: fault(kind, Some(insts[0]), Some(insts[1])), read_by: terms }
        }
        Difference::Dropped(inst) => return fault(FaultKind::Dropped, Some(inst), None).into(),
        Difference::Added(inst) => return fault(FaultKind::Added, None, Some(inst)).into(),
        Difference::TooLong => return Undecided::TooComplex.into(),
    };
    // In a loop a difference also comes round to itself, so one way down may not reach its start.
    let (mut pending, mut seen) = (vec![first], FxHashSet::default());
    while let Some(mut lead) = pending.pop() {
        if !seen.insert(lead.pair) {
            continue;
        }
        let [_, theirs] = lead.pair;
        // What the first function has too is another value, which only has the same shape.
        let is_merged_before = |(node, _)| {
            let Meeting { head, ours, .. }: &Meeting = &meetings[node as usize];
            head.values[..*ours].iter().any(|it| it.term == theirs)
        };
        let is_other_value = shared.origin(Side::Before, theirs).is_some()
            || parts::places(&shared.terms, lead.pair, meetings).is_some_and(is_merged_before);
        let mut parts =
            if is_other_value { Vec::new() } else { parts::of(&mut shared.terms, lead.pair, meetings) };
        if parts.is_empty() {
            return cause(shared, lead);
        }
        if let [before @ Some(_), after @ Some(_)] =
            [shared.origin(Side::Before, lead.pair[0]), shared.origin(Side::After, theirs)]
        {
            (lead.reader, lead.read_by) = (fault(FaultKind::WrongValue, before, after), lead.pair);
        }
        if operation(&shared.terms, theirs).is_some_and(|it| it.0 == Name::EXEC) {
            lead.reader.kind = FaultKind::WrongExec;
        }
        parts.reverse();
        pending.extend(parts.into_iter().map(|pair| Lead { pair, ..lead }));
    }
    first.reader.into()
}

/// For terms that cannot be taken apart any further.
fn cause(shared: &Shared, Lead { pair, reader, read_by }: Lead) -> Failure {
    match pair.map(|it| shared.terms.node(it)) {
        [Node::Apply(Name::MEMORY, ours), Node::Apply(Name::MEMORY, theirs)] => {
            let has_moved = ours[0] != theirs[0]
                && shared.node_of(Side::Before, read_by[0]) != shared.node_of(Side::After, read_by[1]);
            match reader.after.filter(|_| has_moved) {
                Some(inst) => Undecided::LoadPastStore(inst).into(),
                None => Fault { kind: FaultKind::Reordered, ..reader }.into(),
            }
        }
        [&Node::AfterLoop(scalar), _] | [_, &Node::AfterLoop(scalar)] if pair.contains(&scalar) => {
            Fault { kind: FaultKind::StaleLanes, ..reader }.into()
        }
        // The second function may compute anything in the place of an operation on undefined sources.
        [Node::Apply(_, arguments), _] if arguments.iter().any(|&it| shared.terms.has_freedom(it)) => {
            Undecided::Guessed.into()
        }
        _ => Fault { culprit: shared.origin(Side::After, pair[1]), ..reader }.into(),
    }
}
