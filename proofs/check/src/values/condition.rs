//! Conditions on one lane's mask bits, as reduced ordered binary decision diagrams (Bryant, 1986).

use rustc_hash::FxHashMap;

/// A Boolean function. Equal functions have equal handles.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Condition(u32);

impl Condition {
    pub(super) const NEVER: Condition = Condition(0);
    pub(super) const ALWAYS: Condition = Condition(1);
}

/// Lower bits are decided first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Bit(pub(super) u32);

impl Bit {
    /// This bit and those above it may take either value: see [`Conditions::substitute`].
    pub(super) const FIRST_FREE: Bit = Bit(1 << 31);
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

pub(super) struct Conditions {
    nodes: Vec<Node>,
    /// For each node, the most bits that are tested from it to a leaf.
    heights: Vec<u16>,
    is_too_high: bool,
    unique: FxHashMap<Node, Condition>,
    chosen: FxHashMap<[Condition; 3], Condition>,
}

/// Conditions to put in the place of some bits, all at once.
pub(super) struct Substitution {
    pairs: Vec<(Bit, Condition)>,
    composed: FxHashMap<Condition, Condition>,
    closed: FxHashMap<Condition, Condition>,
}

impl Substitution {
    /// The first pair for a bit is the one that counts.
    pub(super) fn new(pairs: Vec<(Bit, Condition)>) -> Substitution {
        Substitution { pairs, composed: FxHashMap::default(), closed: FxHashMap::default() }
    }
}

impl Conditions {
    pub(super) fn new() -> Conditions {
        let leaf = |it| Node { bit: Bit::LEAF, if_clear: it, if_set: it };
        let nodes = vec![leaf(Condition::NEVER), leaf(Condition::ALWAYS)];
        fn roomy<K, V>() -> FxHashMap<K, V> {
            FxHashMap::with_capacity_and_hasher(512, Default::default())
        }
        Conditions { nodes, heights: vec![0; 2], is_too_high: false, unique: roomy(), chosen: roomy() }
    }

    pub(super) fn is_exhausted(&self) -> bool {
        self.is_too_high || self.chosen.len() > MAX_RESULTS
    }

    pub(super) fn is_set(&mut self, bit: Bit) -> Condition {
        self.node(Node { bit, if_clear: Condition::NEVER, if_set: Condition::ALWAYS })
    }

    pub(super) fn and(&mut self, a: Condition, b: Condition) -> Condition {
        self.choose(a, b, Condition::NEVER)
    }

    pub(super) fn or(&mut self, a: Condition, b: Condition) -> Condition {
        self.choose(a, Condition::ALWAYS, b)
    }

    pub(super) fn not(&mut self, a: Condition) -> Condition {
        self.choose(a, Condition::NEVER, Condition::ALWAYS)
    }

    /// `yes` where `test` holds, and `no` elsewhere.
    pub(super) fn choose(&mut self, test: Condition, yes: Condition, no: Condition) -> Condition {
        let yes = if yes == test { Condition::ALWAYS } else { yes };
        let no = if no == test { Condition::NEVER } else { no };
        match (test, yes, no) {
            (Condition::ALWAYS, ..) => return yes,
            (Condition::NEVER, ..) => return no,
            (_, Condition::ALWAYS, Condition::NEVER) => return test,
            _ if yes == no || self.is_exhausted() => return yes,
            _ => {}
        }
        let key = [test, yes, no];
        if let Some(&known) = self.chosen.get(&key) {
            return known;
        }
        let nodes = key.map(|it| self.nodes[it.0 as usize]);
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

    /// Where `condition` holds after the substitution, for some values of the free bits.
    pub(super) fn substitute(&mut self, condition: Condition, substitution: &mut Substitution) -> Condition {
        let composed = self.compose(condition, substitution);
        self.close(composed, substitution)
    }

    fn compose(&mut self, condition: Condition, substitution: &mut Substitution) -> Condition {
        let Node { bit, if_clear, if_set } = self.nodes[condition.0 as usize];
        if substitution.pairs.iter().all(|&(replaced, _)| replaced < bit) {
            return condition;
        }
        if let Some(&known) = substitution.composed.get(&condition) {
            return known;
        }
        let replacement =
            substitution.pairs.iter().find(|&&(replaced, _)| replaced == bit).map(|&(_, it)| it);
        let test = replacement.unwrap_or_else(|| self.is_set(bit));
        let (yes, no) = (self.compose(if_set, substitution), self.compose(if_clear, substitution));
        let result = self.choose(test, yes, no);
        substitution.composed.insert(condition, result);
        result
    }

    /// Free bits come last, and whatever is not a leaf can be made to hold.
    fn close(&mut self, condition: Condition, substitution: &mut Substitution) -> Condition {
        let Node { bit, if_clear, if_set } = self.nodes[condition.0 as usize];
        if bit >= Bit::FIRST_FREE {
            return if condition == Condition::NEVER { Condition::NEVER } else { Condition::ALWAYS };
        }
        if let Some(&known) = substitution.closed.get(&condition) {
            return known;
        }
        let node = Node {
            bit,
            if_clear: self.close(if_clear, substitution),
            if_set: self.close(if_set, substitution),
        };
        let result = self.node(node);
        substitution.closed.insert(condition, result);
        result
    }

    fn node(&mut self, node: Node) -> Condition {
        if node.if_clear == node.if_set {
            return node.if_set;
        }
        *self.unique.entry(node).or_insert_with(|| {
            let height = 1 + self.heights[node.if_clear.0 as usize].max(self.heights[node.if_set.0 as usize]);
            self.is_too_high |= height > MAX_HEIGHT;
            self.heights.push(height);
            self.nodes.push(node);
            Condition(self.nodes.len() as u32 - 1)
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
    fn restoring_exec_undoes_narrowing_it() {
        let mut all = Conditions::new();
        let [exec, saved, free] = [Bit(0), Bit(1), Bit::FIRST_FREE].map(|bit| all.is_set(bit));
        let restored = all.or(exec, saved);
        let narrowed = all.and(exec, free);
        let mut narrow = Substitution::new(vec![(Bit(0), narrowed), (Bit(1), exec)]);
        assert_eq!(all.substitute(restored, &mut narrow), exec);
        let off = all.not(exec);
        assert_eq!(all.substitute(off, &mut narrow), Condition::ALWAYS);
        let unsaved = all.choose(saved, Condition::NEVER, exec);
        assert_eq!(all.substitute(unsaved, &mut narrow), Condition::NEVER);
    }
}
