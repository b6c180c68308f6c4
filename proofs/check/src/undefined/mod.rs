//! Finds the bytes that are undefined although MIR shows a definition for them.
//!
//! The coalescer may join a tuple that has a poison element with one that defines it. LLVM's live intervals
//! remember that the element is undefined, and its allocator puts something else there. In MIR that looks just
//! like a lost value. Only the function from before the coalescer tells the two apart, so each read is
//! followed back in both at once. Neither kill flags nor live intervals are believed.
//!
//! No hint has a part in this. It says what the first function means, and so a pass that needs it trusts it.

mod originals;
mod origins;

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};
use wavecheck_amd::machine::{Body, Function, Halves, Register};

use originals::{Snapshot, originals};
use origins::{Half, Origin, Origins, Whole, copy_source};

/// The bytes of a function that only seem to be defined. By default there are none.
#[derive(Clone, Debug, Default)]
pub struct Undefined {
    /// What is undefined on every path to a read, by the index of the operand.
    in_operands: FxHashMap<usize, Halves>,
    /// What no later read gets a defined value from, by the block's position and the virtual register.
    at_exits: BTreeMap<(usize, u32), Halves>,
}

impl Undefined {
    pub(crate) fn in_operand(&self, index: usize) -> Halves {
        self.in_operands.get(&index).copied().unwrap_or_default()
    }

    pub(crate) fn at_exits(&self) -> &BTreeMap<(usize, u32), Halves> {
        &self.at_exits
    }

    /// Those of `function`. `uncoalesced` is the same one at `-stop-before=register-coalescer`.
    pub fn of(function: &Function, uncoalesced: &Function) -> Undefined {
        if !function.body.has_edges_of(&uncoalesced.body) {
            return Undefined::default();
        }
        let [early, late] = [uncoalesced, function]
            .map(|function| Snapshot { function, origins: Origins::of(&function.body) });
        Walk::new(&early, &late).undefined()
    }
}

/// A block, and the halves of the late and of the early function that one read gets from its entry. Either
/// is None where that function has made the value by then, or where it is not known.
type Twins = (usize, Option<Half>, Option<Half>);

/// The walk backward from every read of the late function.
struct Walk<'w> {
    early: &'w Snapshot<'w>,
    late: &'w Snapshot<'w>,
    seen: FxHashSet<Twins>,
    /// Which twins on entry to a later block each one is needed for.
    needed_for: FxHashMap<Twins, Vec<Twins>>,
    /// The twins that are defined on some path.
    defined: FxHashSet<Twins>,
}

impl<'w> Walk<'w> {
    fn new(early: &'w Snapshot, late: &'w Snapshot) -> Walk<'w> {
        let (seen, needed_for, defined) = Default::default();
        Walk { early, late, seen, needed_for, defined }
    }

    fn undefined(mut self) -> Undefined {
        let reads = self.reads();
        self.explore(reads.iter().filter_map(|&(.., source)| source.twins()).collect());
        let mut needed = FxHashMap::<usize, Halves>::default();
        for &(operand, half, source) in &reads {
            let halves = needed.entry(operand).or_default();
            if self.is_defined(source) {
                *halves = *halves | Halves::only(half);
            }
        }
        let in_operands = needed.into_iter().map(|(operand, needed)| (operand, !needed)).collect();
        Undefined { in_operands, at_exits: self.at_exits() }
    }

    /// Each half of each source, by the operand's index and its own, once for each original of its instruction.
    fn reads(&self) -> Vec<(usize, usize, Source)> {
        let (body, mut reads) = (&self.late.function.body, Vec::new());
        for (at, originals) in originals(self.early, self.late).iter().enumerate() {
            let (inst, block) = (&body.insts[at], body.block_of(at));
            for (position, (index, ours)) in body.operand_indices(inst).zip(self.late.sources(at)).enumerate()
            {
                if Some(index) == copy_source(body, inst) {
                    continue;
                }
                let theirs = originals.iter().map(|&it| self.early.sources(it).nth(position));
                let theirs = theirs.map(|it| it.filter(|it| it.len() == ours.len()));
                let theirs = theirs.chain(originals.is_empty().then_some(None));
                let halves = theirs.flat_map(|theirs| {
                    let source =
                        move |half: usize| Source::of(block, Some(ours[half]), theirs.map(|it| it[half]));
                    (0..ours.len()).map(move |half| (index, half, source(half)))
                });
                reads.extend(halves.collect::<FxHashSet<_>>());
            }
        }
        reads
    }

    /// Where twins on entry to a block come from in one of its predecessors.
    fn source_in(&self, block: usize, (_, ours, theirs): Twins) -> Source {
        let theirs = theirs.map(|half| self.early.origins.at_exit(block, half));
        Source::of(block, ours.map(|half| self.late.origins.at_exit(block, half)), theirs)
    }

    /// Finds all twins that `pending` come from, and then which of them are defined.
    fn explore(&mut self, mut pending: Vec<Twins>) {
        let mut defined = Vec::new();
        while let Some(twins @ (block, _, theirs)) = pending.pop() {
            if !self.seen.insert(twins) {
                continue;
            }
            let is_argument = block == 0 && !matches!(theirs, Some((Whole::Virtual(_), _)));
            defined.extend((is_argument || theirs.is_none()).then_some(twins));
            for &before in &self.late.origins.predecessors[block] {
                let source = self.source_in(before, twins);
                defined.extend((source == Source::Defined).then_some(twins));
                if let Some(earlier) = source.twins() {
                    self.needed_for.entry(earlier).or_default().push(twins);
                    pending.push(earlier);
                }
            }
        }
        while let Some(twins) = defined.pop() {
            if self.defined.insert(twins) {
                defined.extend(self.needed_for.get(&twins).into_iter().flatten());
            }
        }
    }

    fn is_defined(&self, source: Source) -> bool {
        source == Source::Defined || source.twins().is_some_and(|twins| self.defined.contains(&twins))
    }

    fn at_exits(&self) -> BTreeMap<(usize, u32), Halves> {
        // For each, the halves that some read is led to, and those of them that it needs.
        let mut exits = BTreeMap::<(usize, u32), [Halves; 2]>::new();
        for &twins @ (block, ours, _) in &self.seen {
            let Some((Whole::Virtual(number), half)) = ours else { continue };
            for &before in &self.late.origins.predecessors[block] {
                let [reached, needed] = exits.entry((before, number)).or_default();
                *reached = *reached | Halves::only(half.into());
                if self.is_defined(self.source_in(before, twins)) {
                    *needed = *needed | Halves::only(half.into());
                }
            }
        }
        let body = &self.late.function.body;
        let undefined = exits.into_iter().map(|(key, [reached, needed])| (key, reached & !needed));
        undefined
            .filter(|&((block, number), it)| it != Halves::NONE && !ends_with(body, block, number))
            .collect()
    }
}

/// Whether a terminator of a block names a virtual register.
fn ends_with(body: &Body, block: usize, register: u32) -> bool {
    let block = &body.blocks[block];
    let mut named =
        body.insts[body.first_terminator(block)..block.insts.end].iter().flat_map(|it| body.registers(it));
    named.any(|it| matches!(it.register, Register::Virtual { number, .. } if number == register))
}

/// Where a half comes from, as far as one block shows.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Source {
    Undefined,
    Defined,
    Earlier(Twins),
}

impl Source {
    /// From its origins in the late function and in the early one.
    fn of(block: usize, ours: Option<Origin>, theirs: Option<Origin>) -> Source {
        let on_entry = |origin| if let Some(Origin::Entry(half)) = origin { Some(half) } else { None };
        match (on_entry(ours), on_entry(theirs)) {
            _ if [ours, theirs].contains(&Some(Origin::Undefined)) => Source::Undefined,
            (None, None) => Source::Defined,
            (ours, theirs) => Source::Earlier((block, ours, theirs)),
        }
    }

    fn twins(self) -> Option<Twins> {
        if let Source::Earlier(twins) = self { Some(twins) } else { None }
    }
}
