//! Conditions on one lane's mask bits, as reduced ordered binary decision diagrams (Bryant, 1986).

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

/// A Boolean function. Equal functions have equal handles.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Condition(u32);

impl Condition {
    pub(crate) const NEVER: Condition = Condition(0);
    pub(crate) const ALWAYS: Condition = Condition(1);
}

/// Lower bits are decided first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Bit(pub(super) u32);

impl Bit {
    /// This bit and those above it may take either value: see [`Conditions::substitute`].
    pub(crate) const FIRST_FREE: Bit = Bit(1 << 31);
    const LEAF: Bit = Bit(u32::MAX);
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Node {
    bit: Bit,
    if_clear: Condition,
    if_set: Condition,
}

/// Past this many remembered results the answers mean nothing, and [`Conditions::is_exhausted`].
const MAX_RESULTS: usize = 1 << 22;
/// The same for a condition that tests more bits in a row. The operations recurse once for each.
const MAX_HEIGHT: u16 = 2000;

/// A node, with what is remembered of it.
#[derive(Clone, Copy)]
struct Entry {
    node: Node,
    /// The most bits that are tested from it to a leaf.
    height: u16,
    /// What the substitution with this number made of it.
    composed: (u32, Condition),
    closed: Option<Condition>,
}

pub(crate) struct Conditions {
    entries: Vec<Entry>,
    is_too_high: bool,
    max_results: usize,
    unique: FxHashMap<Node, Condition>,
    chosen: FxHashMap<[Condition; 3], Condition>,
    /// Needs come in runs with one condition, so the same choice is often asked for again.
    last_chosen: ([Condition; 3], Condition),
    substitutions: u32,
}

/// Conditions to put in the place of some bits, all at once.
pub(crate) struct Substitution {
    pairs: Pairs,
    number: u32,
}

/// The first pair for a bit is the one that counts.
pub(crate) type Pairs = SmallVec<[(Bit, Condition); 4]>;

impl Conditions {
    pub(crate) fn new() -> Conditions {
        let leaf = |it| Entry {
            node: Node { bit: Bit::LEAF, if_clear: it, if_set: it },
            height: 0,
            composed: (0, it),
            closed: Some(it),
        };
        fn roomy<K, V>() -> FxHashMap<K, V> {
            FxHashMap::with_capacity_and_hasher(512, Default::default())
        }
        Conditions {
            entries: vec![leaf(Condition::NEVER), leaf(Condition::ALWAYS)],
            is_too_high: false,
            max_results: MAX_RESULTS,
            unique: roomy(),
            chosen: roomy(),
            last_chosen: ([Condition::NEVER; 3], Condition::NEVER),
            substitutions: 0,
        }
    }

    /// Makes them exhausted sooner.
    pub(crate) fn limit(&mut self, results: usize) {
        self.max_results = results.min(MAX_RESULTS);
    }

    pub(crate) fn is_exhausted(&self) -> bool {
        self.is_too_high || self.chosen.len().max(self.entries.len()) > self.max_results
    }

    pub(crate) fn is_set(&mut self, bit: Bit) -> Condition {
        self.node(Node { bit, if_clear: Condition::NEVER, if_set: Condition::ALWAYS })
    }

    pub(crate) fn and(&mut self, a: Condition, b: Condition) -> Condition {
        self.choose(a, b, Condition::NEVER)
    }

    pub(crate) fn or(&mut self, a: Condition, b: Condition) -> Condition {
        self.choose(a, Condition::ALWAYS, b)
    }

    pub(crate) fn not(&mut self, a: Condition) -> Condition {
        self.choose(a, Condition::NEVER, Condition::ALWAYS)
    }

    pub(crate) fn implies(&mut self, a: Condition, b: Condition) -> bool {
        self.choose(a, b, Condition::ALWAYS) == Condition::ALWAYS
    }

    /// `yes` where `test` holds, and `no` elsewhere.
    #[inline]
    pub(crate) fn choose(&mut self, test: Condition, yes: Condition, no: Condition) -> Condition {
        let yes = if yes == test { Condition::ALWAYS } else { yes };
        let no = if no == test { Condition::NEVER } else { no };
        match (test, yes, no) {
            (Condition::ALWAYS, ..) => yes,
            (Condition::NEVER, ..) => no,
            (_, Condition::ALWAYS, Condition::NEVER) => test,
            _ if yes == no => yes,
            _ if self.last_chosen.0 == [test, yes, no] => self.last_chosen.1,
            _ => {
                self.last_chosen = ([test, yes, no], self.choose_by_first_bit([test, yes, no]));
                self.last_chosen.1
            }
        }
    }

    fn choose_by_first_bit(&mut self, key: [Condition; 3]) -> Condition {
        if self.is_exhausted() {
            return Condition::NEVER;
        }
        if let Some(&known) = self.chosen.get(&key) {
            return known;
        }
        let nodes = key.map(|it| self.entry(it).node);
        let bit = nodes[0].bit.min(nodes[1].bit).min(nodes[2].bit);
        let mut side = |pick: fn(Node) -> Condition| {
            let [test, yes, no] =
                [0, 1, 2].map(|at| if nodes[at].bit == bit { pick(nodes[at]) } else { key[at] });
            self.choose(test, yes, no)
        };
        let node = Node { bit, if_clear: side(|node| node.if_clear), if_set: side(|node| node.if_set) };
        let result = self.node(node);
        self.chosen.insert(key, result);
        result
    }

    /// Those that `condition` depends on, in their order.
    pub(crate) fn bits(&self, condition: Condition) -> BTreeSet<Bit> {
        let (mut bits, mut seen, mut pending) = (BTreeSet::new(), FxHashSet::default(), vec![condition]);
        while let Some(next) = pending.pop() {
            let node = self.entries[next.0 as usize].node;
            if node.bit != Bit::LEAF && seen.insert(next) {
                bits.insert(node.bit);
                pending.extend([node.if_clear, node.if_set]);
            }
        }
        bits
    }

    pub(crate) fn substitution(&mut self, pairs: Pairs) -> Substitution {
        self.substitutions += 1;
        Substitution { pairs, number: self.substitutions }
    }

    /// Where `condition` holds after the substitution, for some values of the free bits.
    pub(crate) fn substitute(&mut self, condition: Condition, substitution: &Substitution) -> Condition {
        let composed = self.compose(condition, substitution);
        self.close(composed)
    }

    fn compose(&mut self, condition: Condition, substitution: &Substitution) -> Condition {
        let Entry { node: Node { bit, if_clear, if_set }, composed, .. } = *self.entry(condition);
        if composed.0 == substitution.number {
            return composed.1;
        }
        if substitution.pairs.iter().all(|&(replaced, _)| replaced < bit) {
            return condition;
        }
        let replacement =
            substitution.pairs.iter().find(|&&(replaced, _)| replaced == bit).map(|&(_, it)| it);
        let (yes, no) = (self.compose(if_set, substitution), self.compose(if_clear, substitution));
        let result = if replacement.is_none() && (yes, no) == (if_set, if_clear) {
            condition
        } else {
            let test = replacement.unwrap_or_else(|| self.is_set(bit));
            self.choose(test, yes, no)
        };
        self.entry(condition).composed = (substitution.number, result);
        result
    }

    /// Free bits come last, and whatever is not a leaf can be made to hold.
    fn close(&mut self, condition: Condition) -> Condition {
        let Entry { node: Node { bit, if_clear, if_set }, closed, .. } = *self.entry(condition);
        let result = match closed {
            Some(known) => return known,
            None if bit >= Bit::FIRST_FREE => Condition::ALWAYS,
            None => {
                let node = Node { bit, if_clear: self.close(if_clear), if_set: self.close(if_set) };
                self.node(node)
            }
        };
        *self.entry(condition).closed.insert(result)
    }

    fn entry(&mut self, condition: Condition) -> &mut Entry {
        &mut self.entries[condition.0 as usize]
    }

    fn node(&mut self, node: Node) -> Condition {
        if node.if_clear == node.if_set {
            return node.if_set;
        }
        *self.unique.entry(node).or_insert_with(|| {
            let [clear, set] = [node.if_clear, node.if_set].map(|it| self.entries[it.0 as usize].height);
            let height = 1 + clear.max(set);
            self.is_too_high |= height > MAX_HEIGHT;
            self.entries.push(Entry { node, height, composed: (0, Condition::NEVER), closed: None });
            Condition(self.entries.len() as u32 - 1)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_condition_too_high_for_the_stack_exhausts_them() {
        let exhausts = |count: u32| {
            let (mut all, mut chain) = (Conditions::new(), Condition::ALWAYS);
            for bit in (0..count).rev().map(Bit) {
                let bit = all.is_set(bit);
                chain = all.and(bit, chain);
            }
            all.not(chain);
            all.is_exhausted()
        };
        assert_eq!(
            [MAX_HEIGHT.into(), u32::from(MAX_HEIGHT) + 1, 100_000].map(exhausts),
            [false, true, true]
        );
    }

    #[test]
    fn too_many_nodes_exhaust_them() {
        let mut all = Conditions::new();
        let exhausts = |more: usize| {
            all.entries.resize(MAX_RESULTS + more, all.entries[0]);
            all.is_exhausted()
        };
        assert_eq!([0, 1, 2].map(exhausts), [false, true, true]);
    }

    #[test]
    fn a_bit_is_replaced_below_those_that_stay() {
        let mut all = Conditions::new();
        let [a, b, c] = [0, 1, 2].map(|bit| all.is_set(Bit(bit)));
        let (before, after) = (all.and(a, b), all.and(a, c));
        let substitution = all.substitution([(Bit(1), c)][..].into());
        assert_eq!([before, after].map(|it| all.substitute(it, &substitution)), [after; 2]);
    }

    #[test]
    fn a_plain_or_repeated_choice_is_not_looked_up() {
        let mut all = Conditions::new();
        let [a, b] = [0, 1].map(|bit| all.is_set(Bit(bit)));
        let both = all.and(a, b);
        all.chosen.clear();
        let same = [
            all.and(a, b),
            all.and(both, Condition::ALWAYS),
            all.and(Condition::ALWAYS, both),
            all.or(Condition::NEVER, both),
            all.choose(a, both, both),
        ];
        assert_eq!(same, [both; 5]);
        assert!(all.chosen.is_empty());
    }

    #[test]
    fn restoring_exec_undoes_narrowing_it() {
        let mut all = Conditions::new();
        let [exec, saved, free] = [Bit(0), Bit(1), Bit::FIRST_FREE].map(|bit| all.is_set(bit));
        let restored = all.or(exec, saved);
        let narrowed = all.and(exec, free);
        let narrow = all.substitution([(Bit(0), narrowed), (Bit(1), exec)][..].into());
        assert_eq!(all.substitute(restored, &narrow), exec);
        let off = all.not(exec);
        assert_eq!(all.substitute(off, &narrow), Condition::ALWAYS);
        let unsaved = all.choose(saved, Condition::NEVER, exec);
        assert_eq!(all.substitute(unsaved, &narrow), Condition::NEVER);
    }
}
