//! Finds which instruction from before the coalescer each one of the scheduled function can be.
//!
//! The answer is a set that has the true one in it, so what holds of the whole set is certain.

use rustc_hash::FxHashMap;

use super::origins::{Origin, Origins};
use crate::mir::body::Inst;
use crate::mir::module::Function;
use crate::mir::opcode::Role;
use crate::mir::pair::Signature;

/// Among more instructions that are alike than this, none is told from another. That would take quadratic time.
const MAX_ALIKE: usize = 2048;

/// A function at one point of llc's passes.
pub(super) struct Snapshot<'a, 'f> {
    pub(super) function: &'f Function<'a>,
    pub(super) origins: Origins,
}

/// What the coalescer and the scheduler leave alone in an instruction.
type Key<'a> = (Signature, Option<&'a str>);

impl<'a> Snapshot<'a, '_> {
    fn key(&self, at: usize) -> Option<Key<'a>> {
        let inst = &self.function.body.insts[at];
        let is_code =
            !matches!(inst.role, Role::Copy | Role::Undefine | Role::Kill | Role::Debug | Role::Bundle);
        is_code.then(|| (Signature::of(self.function, inst), inst.memory()))
    }

    /// The instructions of a block that are alike, in their order.
    fn groups(&self, block: usize) -> FxHashMap<Key<'a>, Vec<usize>> {
        let mut groups = FxHashMap::<_, Vec<_>>::default();
        for at in self.function.body.blocks[block].insts.clone() {
            self.key(at).into_iter().for_each(|key| groups.entry(key).or_default().push(at));
        }
        groups
    }

    /// Where each half of each operand of an instruction comes from.
    pub(super) fn sources(&self, at: usize) -> impl Iterator<Item = &[Origin]> {
        let body = &self.function.body;
        self.origins.sources[body.operand_indices(&body.insts[at])].iter().map(|it| &it[..])
    }
}

/// Whether the scheduler keeps it in order with those that are like it.
fn keeps_order(inst: &Inst) -> bool {
    let is_ordered_access = |memory: &str| memory.contains("(volatile ") || memory.contains("store (");
    inst.memory().is_some_and(is_ordered_access)
        || inst.opcode == "SI_CALL"
        || inst.role == Role::InlineAsm && inst.text.contains("/* sideeffect")
}

/// For each instruction of `late`, those of `early` that it can be, in order. None are given where that is not known.
pub(super) fn originals(early: &Snapshot, late: &Snapshot) -> Vec<Vec<usize>> {
    let mut originals = vec![Vec::new(); late.function.body.insts.len()];
    let mut is_accounted_for = vec![false; early.function.body.insts.len()];
    for (position, block) in late.function.body.blocks.iter().enumerate() {
        let (mut theirs, ours) = (early.groups(position), late.groups(position));
        // Where the counts differ, some pass has added, dropped or changed such an instruction.
        theirs.retain(|key, group| ours.get(key).is_some_and(|it| it.len() == group.len()));
        theirs.values().flatten().for_each(|&at| is_accounted_for[at] = true);
        for at in block.insts.clone() {
            let Some((key, group)) = late.key(at).and_then(|key| Some((key, theirs.get(&key)?))) else {
                continue;
            };
            let differ = |(theirs, ours): (&Origin, &Origin)| match (*theirs, *ours) {
                (Origin::Made(theirs), Origin::Made(ours)) => {
                    let makers: &Vec<usize> = &originals[ours];
                    is_accounted_for[theirs] && !makers.is_empty() && makers.binary_search(&theirs).is_err()
                }
                _ => false,
            };
            let has_same_sources = |&other: &usize| {
                !early.sources(other).zip(late.sources(at)).flat_map(|(a, b)| a.iter().zip(b)).any(differ)
            };
            originals[at] = if keeps_order(&late.function.body.insts[at]) {
                let nth = group[ours[&key].partition_point(|&it| it < at)];
                Some(nth).filter(has_same_sources).into_iter().collect()
            } else if group.len() <= MAX_ALIKE {
                group.iter().copied().filter(has_same_sources).collect()
            } else {
                Vec::new()
            };
        }
    }
    originals
}
