//! Finds which instruction from before the coalescer each one of the scheduled function can be.
//!
//! The answer is a set that has the true one in it, so what holds of the whole set is certain.

use rustc_hash::FxHashMap;
use wavecheck_amd::machine::{Body, Function, Inst, MemoryAccess, MemoryFlags, Role};

use super::origins::{Origin, Origins};
use crate::kernel::shape::Shape;

/// Among more instructions that are alike than this, none is told from another. That would take quadratic time.
const MAX_ALIKE: usize = 2048;

/// A function at one point of llc's passes.
pub(super) struct Snapshot<'a> {
    pub(super) function: &'a Function<'a>,
    pub(super) origins: Origins,
}

/// What the coalescer and the scheduler leave alone in an instruction.
type Key<'a> = (Shape<'a>, &'a [MemoryAccess<'a>]);
type Groups<'a> = FxHashMap<Key<'a>, Vec<usize>>;

impl<'a> Snapshot<'a> {
    fn key(&self, at: usize) -> Option<Key<'a>> {
        let inst = &self.function.body.insts[at];
        let is_code = !inst.role().is_inert() && !matches!(inst.role(), Role::Copy | Role::Undefine);
        is_code.then(|| (Shape::of(self.function, at), self.function.body.accesses(inst)))
    }

    /// The instructions of a block that are alike, in their order.
    fn groups(&self, block: usize) -> Groups<'a> {
        let mut groups = Groups::default();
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
fn keeps_order(body: &Body, inst: &Inst) -> bool {
    let is_ordered = |it: &MemoryAccess| it.flags.intersects(MemoryFlags::VOLATILE | MemoryFlags::STORE);
    let is_known = |it: &&MemoryAccess| **it != MemoryAccess::unknown(it.text);
    body.accesses(inst).iter().filter(is_known).any(is_ordered)
        || matches!(inst.role(), Role::Call | Role::InlineAsm) && body.has_side_effects(inst)
}

/// For each instruction of `late`, those of `early` that it can be, in order. None are given where that is not known.
pub(super) fn originals<'a>(early: &Snapshot<'a>, late: &Snapshot<'a>) -> Vec<Vec<usize>> {
    let mut search = Search {
        originals: vec![Vec::new(); late.function.body.insts.len()],
        is_accounted_for: vec![false; early.function.body.insts.len()],
    };
    let blocks = 0..late.function.body.blocks.len();
    blocks.clone().for_each(|block| search.start(early.groups(block), late.groups(block), late));
    // A block may come before one that makes its sources, so the second round can rule out more.
    blocks.clone().chain(blocks).for_each(|block| search.narrow(block, early, late));
    search.originals
}

struct Search {
    originals: Vec<Vec<usize>>,
    /// Whether each instruction of the early function is among some of those.
    is_accounted_for: Vec<bool>,
}

impl Search {
    fn start<'a>(&mut self, theirs: Groups<'a>, ours: Groups<'a>, late: &Snapshot) {
        for (key, ours) in ours {
            // Where the counts differ, some pass has added, dropped or changed such an instruction.
            let Some(theirs) = theirs.get(&key).filter(|it| it.len() == ours.len()) else { continue };
            let is_ordered = keeps_order(&late.function.body, &late.function.body.insts[ours[0]]);
            if is_ordered || ours.len() <= MAX_ALIKE {
                for (&at, &same_turn) in ours.iter().zip(theirs) {
                    self.originals[at] = if is_ordered { vec![same_turn] } else { theirs.clone() };
                    self.is_accounted_for[same_turn] = true;
                }
            }
        }
    }

    /// Rules out the originals that read something else.
    fn narrow(&mut self, block: usize, early: &Snapshot, late: &Snapshot) {
        let (mut their_roots, mut our_roots) = (FxHashMap::default(), FxHashMap::default());
        for at in late.function.body.blocks[block].insts.clone() {
            if self.originals[at].len() < 2 {
                continue;
            }
            let mut is_among = |(&theirs, &ours): (&Origin, &Origin)| {
                let theirs = their_roots.entry(theirs).or_insert_with(|| early.origins.roots(block, theirs));
                let ours = our_roots.entry(ours).or_insert_with(|| late.origins.roots(block, ours));
                theirs.iter().all(|&theirs| self.may_be_among(theirs, ours))
            };
            let mut has_same_sources = |other: usize| {
                early
                    .sources(other)
                    .zip(late.sources(at))
                    .flat_map(|(a, b)| a.iter().zip(b))
                    .all(&mut is_among)
            };
            self.originals[at] =
                self.originals[at].iter().copied().filter(|&it| has_same_sources(it)).collect();
        }
    }

    /// Whether a root of the early function may have become one of these of the late one.
    fn may_be_among(&self, theirs: Origin, ours: &[Origin]) -> bool {
        let may_be = |&ours: &Origin| match (theirs, ours) {
            (_, Origin::Made(ours)) if self.originals[ours].is_empty() => true,
            (Origin::Made(theirs), Origin::Made(ours)) => self.originals[ours].binary_search(&theirs).is_ok(),
            _ => theirs == ours,
        };
        matches!(theirs, Origin::Made(theirs) if !self.is_accounted_for[theirs]) || ours.iter().any(may_be)
    }
}
