//! Hash-consed terms. Two values are equal if their terms are.
//!
//! A scalar is also a lane mask, and so has a bit for the one lane that the proof follows. A result of bitwise operations
//! is known by that bit's Boolean function, so exec may be computed in any way.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::code::Name;
use super::units::Unit;
use crate::condition::{Bit, Condition, Conditions};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Term(u32);

impl Term {
    pub(super) const UNDEFINED: Term = Term(0);
    pub(super) const ZERO: Term = Term(1);
    pub(super) const ONES: Term = Term(2);

    pub(super) fn index(self) -> usize {
        self.0 as usize
    }
}

pub(super) type Arguments = SmallVec<[Term; 6]>;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Node {
    Undefined,
    Constant(i64),
    Symbol(Name),
    /// What a physical register holds at the start.
    Entry(Unit),
    /// An operation, and also the first dword of its results.
    Apply(Name, Arguments),
    /// A later dword of those.
    Result(Term, u32),
    Half {
        of: Term,
        is_upper: bool,
    },
    /// A dword, from its halves.
    Pack([Term; 2]),
    Mask(Condition),
    /// What the values of one class are when the wave last came to a node of the product.
    Join {
        node: u32,
        class: u32,
    },
    /// The same at the head of a loop.
    Carried {
        node: u32,
        class: u32,
    },
    /// Whether the wave last came to a node by this edge.
    CameBy {
        node: u32,
        edge: u32,
    },
    /// A scalar that changes in a loop, as lanes see it that may have left before the last iteration.
    AfterLoop(Term),
}

/// Whether the lane that is followed is among the upper 32 of its wave.
const IS_UPPER_LANE: Bit = Bit(0);

pub(super) struct Terms {
    nodes: Vec<Node>,
    indices: FxHashMap<Node, Term>,
    /// For each term, the head of the latest loop in which it changes.
    loops: Vec<Option<u32>>,
    pub(super) conditions: Conditions,
    bits: FxHashMap<Term, Condition>,
    /// The terms whose bits are variables.
    atoms: FxHashMap<Condition, Term>,
}

impl Terms {
    pub(super) fn new() -> Terms {
        let mut terms = Terms {
            nodes: Vec::new(),
            indices: FxHashMap::default(),
            loops: Vec::new(),
            conditions: Conditions::new(),
            bits: FxHashMap::from_iter([(Term::ZERO, Condition::NEVER), (Term::ONES, Condition::ALWAYS)]),
            atoms: FxHashMap::from_iter([(Condition::NEVER, Term::ZERO), (Condition::ALWAYS, Term::ONES)]),
        };
        for node in [Node::Undefined, Node::Constant(0), Node::Constant(-1)] {
            terms.add(node);
        }
        terms
    }

    pub(super) fn node(&self, term: Term) -> &Node {
        &self.nodes[term.index()]
    }

    pub(super) fn find(&self, node: &Node) -> Option<Term> {
        self.indices.get(node).copied()
    }

    pub(super) fn add(&mut self, node: Node) -> Term {
        *self.indices.entry(node).or_insert_with_key(|node| {
            let parts = match node {
                Node::Apply(_, arguments) => &arguments[..],
                Node::Pack(halves) => halves,
                Node::Result(of, _) | Node::Half { of, .. } => std::slice::from_ref(of),
                _ => &[],
            };
            let own = if let Node::Carried { node, .. } = node { Some(*node) } else { None };
            self.loops.push(parts.iter().map(|it| self.loops[it.index()]).max().unwrap_or(own));
            self.nodes.push(node.clone());
            Term(self.nodes.len() as u32 - 1)
        })
    }

    pub(super) fn latest_loop(&self, term: Term) -> Option<u32> {
        self.loops[term.index()]
    }

    pub(super) fn apply(&mut self, name: Name, arguments: &[Term]) -> Term {
        self.add(Node::Apply(name, arguments.into()))
    }

    pub(super) fn result(&mut self, of: Term, dword: u32) -> Term {
        if dword == 0 { of } else { self.add(Node::Result(of, dword)) }
    }

    pub(super) fn dword(&mut self, bits: i64) -> Term {
        self.add(Node::Constant((bits as i32).into()))
    }

    pub(super) fn half(&mut self, of: Term, is_upper: bool) -> Term {
        match *self.node(of) {
            Node::Undefined => of,
            Node::Constant(bits) => self.dword(bits >> (16 * u32::from(is_upper)) & 0xffff),
            Node::Pack(halves) => halves[usize::from(is_upper)],
            _ => self.add(Node::Half { of, is_upper }),
        }
    }

    pub(super) fn pack(&mut self, halves: [Term; 2]) -> Term {
        match halves.map(|it| self.node(it)) {
            [Node::Undefined, Node::Undefined] => Term::UNDEFINED,
            [&Node::Constant(low), &Node::Constant(high)] => self.dword(high << 16 | low),
            [&Node::Half { of, is_upper: false }, upper] if *upper == (Node::Half { of, is_upper: true }) => {
                of
            }
            _ => self.add(Node::Pack(halves)),
        }
    }

    /// Whether some of it is undefined.
    pub(super) fn has_freedom(&self, term: Term) -> bool {
        term == Term::UNDEFINED
            || matches!(self.node(term), Node::Pack(halves) if halves.contains(&Term::UNDEFINED))
    }

    /// Whether `theirs` is `ours` wherever that is defined.
    pub(super) fn refines(&mut self, ours: Term, theirs: Term) -> bool {
        match *self.node(ours) {
            _ if ours == theirs || ours == Term::UNDEFINED => true,
            Node::Pack([low, Term::UNDEFINED]) => self.half(theirs, false) == low,
            Node::Pack([Term::UNDEFINED, high]) => self.half(theirs, true) == high,
            _ => false,
        }
    }

    /// The bit that a scalar has for the lane that is followed.
    pub(super) fn bit(&mut self, term: Term) -> Condition {
        match *self.node(term) {
            Node::Mask(condition) => condition,
            Node::AfterLoop(scalar) => self.bit(scalar),
            _ => *self.bits.entry(term).or_insert_with(|| {
                // Earlier masks are decided first, so that the diagrams of nested branches have the shape of their tree.
                let atom = self.conditions.is_set(Bit(self.atoms.len() as u32));
                self.atoms.insert(atom, term);
                atom
            }),
        }
    }

    /// The scalars whose bits that of `term` is a function of, the oldest first.
    pub(super) fn atoms_of(&mut self, term: Term) -> Vec<Term> {
        let condition = self.bit(term);
        let bits = self.conditions.bits(condition).into_iter();
        bits.filter_map(|it| self.atoms.get(&self.conditions.is_set(it)).copied()).collect()
    }

    pub(super) fn mask(&mut self, bit: Condition) -> Term {
        self.atoms.get(&bit).copied().unwrap_or_else(|| self.add(Node::Mask(bit)))
    }

    /// Where the lane is in a mask of one dword or two.
    pub(super) fn lanes(&mut self, dwords: &[Term]) -> Condition {
        let [low, high] = [dwords[0], dwords[dwords.len() - 1]].map(|it| self.bit(it));
        let is_upper = self.conditions.is_set(IS_UPPER_LANE);
        self.conditions.choose(is_upper, high, low)
    }
}
