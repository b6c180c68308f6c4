//! What terms do not show of where an instruction may stand: the order of exports, and the paths on which a load may run.

use rustc_hash::{FxHashMap, FxHashSet};
use wavecheck_amd::machine::Body;

use super::product::Product;
use super::term::Term;
use super::verdict::{Fault, FaultKind};

/// Terms, each with its instruction.
pub(super) type Listed = [(Term, usize)];

/// The events of two paths are the same but for their order. `body` is the first function's.
pub(super) fn of_exports(body: &Body, [ours, theirs]: [&Listed; 2]) -> Option<Fault> {
    let mut exports =
        ours.iter().enumerate().filter(|(_, it)| body.export_target(&body.insts[it.1]).is_some()).peekable();
    exports.peek()?;
    // Equal events keep their order among themselves.
    let mut places = FxHashMap::<Term, Vec<usize>>::default();
    theirs.iter().enumerate().rev().for_each(|(at, it)| places.entry(it.0).or_default().push(at));
    let places: Vec<usize> = ours.iter().map(|it| places.get_mut(&it.0)?.pop()).collect::<Option<_>>()?;
    let (at, &(_, export)) = exports.find(|&(at, &(_, export))| {
        (0..at).any(|it| {
            places[it] > places[at] && body.export_follows(&body.insts[export], &body.insts[ours[it].1])
        })
    })?;
    Some(Fault {
        kind: FaultKind::Reordered,
        before: Some(export),
        after: Some(theirs[places[at]].1),
        culprit: None,
    })
}

/// A load that may fault runs only on paths that had it before. `loads` are by node and by side.
pub(super) fn of_loads<'l>(
    product: &Product,
    loads: impl Iterator<Item = [&'l Listed; 2]> + Clone,
) -> Option<Fault> {
    let mut originals = FxHashMap::<Term, (usize, FxHashSet<usize>)>::default();
    for (node, [ours, _]) in loads.clone().enumerate() {
        ours.iter().for_each(|&(term, inst)| {
            _ = originals.entry(term).or_insert((inst, FxHashSet::default())).1.insert(node)
        });
    }
    let mut moved = loads.enumerate().flat_map(|(node, [_, theirs])| theirs.iter().map(move |it| (node, it)));
    moved.find_map(|(node, &(term, inst))| {
        let (original, avoided) = originals.get(&term)?;
        let is_new = !avoided.contains(&node)
            && reaches(product, node, avoided, |it| product.nodes[it].edges.is_empty())
            && reaches(product, 0, avoided, |it| it == node);
        is_new.then_some(Fault {
            kind: FaultKind::Speculated,
            before: Some(*original),
            after: Some(inst),
            culprit: None,
        })
    })
}

fn reaches(
    product: &Product,
    start: usize,
    avoided: &FxHashSet<usize>,
    is_goal: impl Fn(usize) -> bool,
) -> bool {
    let (mut pending, mut seen) = (vec![start], FxHashSet::default());
    while let Some(node) = pending.pop() {
        if !avoided.contains(&node) && seen.insert(node) {
            if is_goal(node) {
                return true;
            }
            pending.extend(product.nodes[node].edges.iter().map(|it| it.to));
        }
    }
    false
}
