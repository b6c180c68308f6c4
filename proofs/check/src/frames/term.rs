//! Symbolic 32-bit values. Equal terms have equal handles, and always stand for equal values.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use wavecheck_amd::machine::Alu;

use super::code::Registers;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Term(u32);

impl Term {
    /// In the first function, a value for which any will do.
    pub(super) const UNDEFINED: Term = Term(0);
    /// In the second, a value of which nothing is known.
    pub(super) const UNKNOWN: Term = Term(1);
    pub(super) const ZERO: Term = Term(2);
    pub(super) const ONES: Term = Term(3);
}

/// Each sort includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Sort {
    /// 0 or 1, for the whole wave.
    Bit,
    Uniform,
    PerLane,
}

/// Terms that are no sums, in rising order, each with its coefficient.
pub(super) type Addends = SmallVec<[(Term, u32); 2]>;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Node<'a> {
    Undefined,
    Unknown,
    /// What one register held at entry.
    Entry(Registers),
    /// The incoming stack pointer, in units of its alignment.
    Stack {
        max: u32,
    },
    /// A dword of a symbol's value.
    Named(&'a str, u16),
    /// What an instruction of the second function gave when it last ran.
    Result {
        inst: u32,
        index: u32,
        sort: Sort,
    },
    /// What one place held when `block` was last entered.
    Phi {
        block: u32,
        place: u32,
        sort: Sort,
    },
    /// Modulo 2^32.
    Sum {
        constant: u32,
        addends: Addends,
    },
    Apply(Operator, [Term; 3]),
    /// In the first function, a value that is undefined on some paths, and equal to each of these on the others.
    AnyOf(Box<[Term]>),
}

/// A function that is left uninterpreted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Operator {
    Value(Alu),
    Flag(Alu),
    /// Dword `c` of the lane mask of the flags `a`, under dword `b` of exec.
    Ballot,
    /// Lane `b` of `a`.
    Lane,
    /// `a` in the lanes of the exec `b`, `c`, and something else in the others.
    Masked,
    SwapHalves,
    /// The low half of `a` and the high half of `b`.
    JoinHalves,
    /// Dword `index` at offset `c` from the address `a`, `b`.
    Load {
        index: u16,
    },
    /// The high half of the program counter, which is taken to be the same all through a function.
    CodeSegment,
}

struct Entry<'a> {
    node: Node<'a>,
    sort: Sort,
    /// An unsigned upper bound. A sum with one below 2^32 does not wrap.
    max: u64,
}

pub(super) struct Terms<'a> {
    entries: Vec<Entry<'a>>,
    handles: FxHashMap<Node<'a>, Term>,
}

impl<'a> Terms<'a> {
    pub(super) fn new() -> Terms<'a> {
        let mut terms = Terms { entries: Vec::new(), handles: FxHashMap::default() };
        let first =
            [terms.add(Node::Undefined), terms.add(Node::Unknown), terms.constant(0), terms.constant(!0)];
        debug_assert_eq!(first, [Term::UNDEFINED, Term::UNKNOWN, Term::ZERO, Term::ONES]);
        terms
    }

    pub(super) fn add(&mut self, node: Node<'a>) -> Term {
        if let Some(&known) = self.handles.get(&node) {
            return known;
        }
        let (term, sort) = (Term(self.entries.len() as u32), self.sort_of(&node));
        let max = self.max_of(&node).unwrap_or(if sort == Sort::Bit { 1 } else { u32::MAX.into() });
        self.handles.insert(node.clone(), term);
        self.entries.push(Entry { node, sort, max });
        term
    }

    pub(super) fn constant(&mut self, constant: u32) -> Term {
        self.add(Node::Sum { constant, addends: Addends::new() })
    }

    pub(super) fn node(&self, term: Term) -> &Node<'a> {
        &self.entries[term.0 as usize].node
    }

    pub(super) fn sort(&self, term: Term) -> Sort {
        self.entries[term.0 as usize].sort
    }

    pub(super) fn max(&self, term: Term) -> u64 {
        self.entries[term.0 as usize].max
    }

    pub(super) fn as_constant(&self, term: Term) -> Option<u32> {
        match self.node(term) {
            Node::Sum { constant, addends } if addends.is_empty() => Some(*constant),
            _ => None,
        }
    }

    pub(super) fn widest_sort(&self, terms: impl IntoIterator<Item = Term>) -> Sort {
        terms.into_iter().map(|term| self.sort(term)).max().unwrap_or(Sort::Bit)
    }

    fn sort_of(&self, node: &Node) -> Sort {
        match node {
            Node::Undefined => Sort::Bit,
            Node::Unknown => Sort::PerLane,
            Node::Entry(registers) => Sort::of(*registers),
            Node::Stack { .. } | Node::Named(..) | Node::Apply(Operator::Ballot | Operator::Lane, _) => {
                Sort::Uniform
            }
            Node::Result { sort, .. } | Node::Phi { sort, .. } => *sort,
            Node::Sum { constant: 0 | 1, addends } if addends.is_empty() => Sort::Bit,
            Node::Sum { addends, .. } => self.widest_sort(addends.iter().map(|it| it.0)).max(Sort::Uniform),
            Node::Apply(operator, arguments) => match (operator, self.widest_sort(*arguments)) {
                (Operator::Masked, _) | (_, Sort::PerLane) => Sort::PerLane,
                (Operator::Flag(_) | Operator::Value(Alu::TestBit), _) => Sort::Bit,
                _ => Sort::Uniform,
            },
            Node::AnyOf(terms) => self.widest_sort(terms.iter().copied()),
        }
    }

    fn max_of(&self, node: &Node) -> Option<u64> {
        let word = u64::from(u32::MAX);
        Some(match node {
            Node::Stack { max } => (*max).into(),
            Node::Sum { constant, addends } => {
                addends.iter().fold((*constant).into(), |sum: u64, &(term, factor)| {
                    sum.saturating_add(self.max(term).min(word) * u64::from(factor))
                })
            }
            Node::Apply(Operator::Value(Alu::ShiftRight), [a, b, _]) => {
                self.max(*a).min(word) >> self.as_constant(*b)?
            }
            _ => return None,
        })
    }

    /// Whether the second function's `found` will do for the first one's `expected`.
    pub(super) fn agree(&self, expected: Term, found: Term) -> bool {
        expected == found
            || expected == Term::UNDEFINED
            || matches!(self.node(expected), Node::AnyOf(terms) if terms.contains(&found))
    }

    /// Whether several terms agree with it.
    pub(super) fn is_open(&self, term: Term) -> bool {
        matches!(self.node(term), Node::Undefined | Node::AnyOf(_))
    }

    /// What was written, whatever the lanes.
    pub(super) fn unmasked(&self, mut term: Term) -> Term {
        while let &Node::Apply(Operator::Masked, [written, ..]) = self.node(term) {
            term = written;
        }
        term
    }

    /// Those of an [`Node::AnyOf`], or else the term itself.
    pub(super) fn choices(&self, term: Term) -> SmallVec<[Term; 4]> {
        if let Node::AnyOf(terms) = self.node(term) { terms[..].into() } else { [term][..].into() }
    }

    /// `terms` must not be empty.
    pub(super) fn any_of(&mut self, mut terms: Vec<Term>) -> Term {
        terms.sort_unstable();
        terms.dedup();
        if let [only] = terms[..] { only } else { self.add(Node::AnyOf(terms.into())) }
    }

    /// Applies `function` so that what is undefined or unknown stays so. It sees only definite terms.
    pub(super) fn lifted(
        &mut self,
        arguments: [Term; 3],
        function: &impl Fn(&mut Self, [Term; 3]) -> Term,
    ) -> Term {
        if let Some(&absent) = arguments.iter().filter(|&&it| it <= Term::UNKNOWN).min() {
            return absent;
        }
        for at in 0..arguments.len() {
            if let Node::AnyOf(choices) = self.node(arguments[at]).clone() {
                let with = |choice| arguments.map(|it| if it == arguments[at] { choice } else { it });
                let results: Vec<Term> =
                    choices.iter().map(|&choice| self.lifted(with(choice), function)).collect();
                return self.any_of(results.into_iter().flat_map(|it| self.choices(it)).collect());
            }
        }
        function(self, arguments)
    }

    pub(super) fn apply(&mut self, operator: Operator, arguments: [Term; 3]) -> Term {
        self.lifted(arguments, &|terms, arguments| match (operator, terms.node(arguments[0])) {
            (Operator::SwapHalves, &Node::Apply(Operator::SwapHalves, [inner, ..])) => inner,
            (Operator::Lane, _) if terms.sort(arguments[0]) <= Sort::Uniform => arguments[0],
            (Operator::Ballot, _) if arguments[0] == Term::ZERO => Term::ZERO,
            _ => terms.add(Node::Apply(operator, arguments)),
        })
    }
}

impl Sort {
    pub(super) fn of(registers: Registers) -> Sort {
        match registers {
            Registers::SCC => Sort::Bit,
            _ if registers.file.is_vector() => Sort::PerLane,
            _ => Sort::Uniform,
        }
    }
}
