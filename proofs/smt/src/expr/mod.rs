//! Terms for translation validation: shared, simplified as they are built, and functions of the lane.
//!
//! Two programs that compute a value in nearly the same way should get the very same term for it, so that z3 never
//! sees it. Every constructor therefore gives a normal form, and equal nodes are one node. `tests.rs` holds each rule
//! against [`evaluate`], which alone says what an operation means.
//!
//! A term is about one arbitrary lane, [`Expr::lane`]. What another lane has is the same term [at](Expr::at) that lane.
//! A truth value is a term of one bit. Terms are `Copy`, so they live in an arena of their thread.

mod arithmetic;
mod bits;
pub(crate) mod evaluate;
mod guards;
mod lanes;
mod linear;
mod logic;
mod rewrite;
mod slices;
#[cfg(test)]
mod tests;
mod word;

use std::cell::RefCell;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use wavecheck_core::lanes::WaveSize;
pub(crate) use wavecheck_ir::integer::Sign;
use wavecheck_ir::low_bits;

pub(crate) use self::rewrite::{Rewriter, cone, listing};
pub(crate) use self::word::{Word, with_format};

/// The operands of a term are older than it, so the order of terms is a topological one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Expr(u32);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Op {
    Constant(u128),
    Lane,
    /// Bits of a source, from so many past the byte at an address. The operands are a key and that address.
    Input(Source, u128),
    /// From this bit on.
    Extract(u32),
    /// The first operand is the lowest.
    Concat,
    /// Copies of one bit.
    Fill,
    Not,
    And,
    Or,
    Xor,
    Select,
    /// A [`Op::Select`] that control flow has made, and that [`Expr::given`] looks through.
    Merge,
    /// A factor for each operand, and then a constant. The operands of these two may have any widths.
    Sum(Rc<[u128]>),
    Product,
    /// As in SMT-LIB, also for a divisor of zero.
    Quotient(Sign),
    Remainder(Sign),
    /// The amount may have any width and any size.
    ShiftLeft,
    ShiftRight(Sign),
    Equal,
    Less(Sign),
    /// Zero past the table's end.
    Lookup(Rc<[u64]>),
    Apply(Function),
    /// These three bind the lane of their operand. A ballot has the lanes from this one on.
    Ballot(u32),
    Any,
    /// The lowest lane of which it holds, or else 0.
    First,
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct Node {
    pub(crate) op: Op,
    pub(crate) width: u32,
    pub(crate) operands: Box<[Expr]>,
}

/// An endless array of unknown bytes for each key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Source {
    number: u32,
    pub(crate) kind: SourceKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum SourceKind {
    Plain,
    /// Its key is a lane.
    PerLane,
    /// What hardware or other waves may do, and a run on the model does not: there it is zero.
    Disturbance,
}

/// One result of a function that the shipping code computes on numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Function(u32);

pub(crate) struct Definition {
    /// The words that [`Number::uninterpreted`](wavecheck_core::number::Number::uninterpreted) was given.
    pub(crate) name: Vec<String>,
    exact: Box<Exact>,
}

type Exact = dyn Fn(&[u64]) -> u64;

struct Entry {
    node: Rc<Node>,
    most: u128,
    is_varying: bool,
    is_mask: bool,
}

/// A call whose result is remembered.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Call {
    Extract(Expr, u32, u32),
    Equal(Expr, Expr),
    Given(Expr, Expr),
    Simplest(Expr, Expr),
    LaneBit(Expr, u32),
    Any(Expr),
}

#[derive(Default)]
struct Arena {
    entries: Vec<Entry>,
    numbers: FxHashMap<Rc<Node>, Expr>,
    calls: FxHashMap<Call, Expr>,
    depth: u32,
    sources: FxHashMap<String, Source>,
    functions: FxHashMap<(Vec<String>, usize), Function>,
    definitions: Vec<Rc<Definition>>,
    lane_bits: u32,
    /// It holds in some lane.
    occupied: Option<Expr>,
    /// By the lane, the terms that have been taken at it.
    at_lane: FxHashMap<Expr, Rewriter>,
}

thread_local! {
    static ARENA: RefCell<Arena> = RefCell::default();
}

/// Rules that call each other deeper than this give up, which costs only sharing.
const MOST_DEPTH: u32 = 150;

/// Gives `work` an empty arena. No term outlives it.
pub(crate) fn with_arena<T>(wave: WaveSize, work: impl FnOnce() -> T) -> T {
    ARENA.set(Arena { lane_bits: wave.lanes().ilog2(), ..Arena::default() });
    let result = work();
    ARENA.take();
    guards::forget();
    result
}

/// How many terms there are.
pub(crate) fn count() -> usize {
    ARENA.with_borrow(|arena| arena.entries.len())
}

pub(crate) fn lanes() -> u32 {
    1 << ARENA.with_borrow(|arena| arena.lane_bits)
}

/// `simplify` gives None where it has no rule, and `plain` is then the result.
fn remembered(call: Call, simplify: impl FnOnce() -> Option<Expr>, plain: impl FnOnce() -> Expr) -> Expr {
    if let Some(known) = ARENA.with_borrow(|arena| arena.calls.get(&call).copied()) {
        return known;
    }
    let result = deeper(simplify).unwrap_or_else(plain);
    ARENA.with_borrow_mut(|arena| arena.calls.insert(call, result));
    result
}

fn deeper<T>(work: impl FnOnce() -> Option<T>) -> Option<T> {
    let depth = ARENA.with_borrow_mut(|arena| {
        arena.depth += 1;
        arena.depth
    });
    let result = if depth < MOST_DEPTH { work() } else { None };
    ARENA.with_borrow_mut(|arena| arena.depth -= 1);
    result
}

impl Source {
    pub(crate) fn named(name: &str, kind: SourceKind) -> Source {
        ARENA.with_borrow_mut(|arena| {
            let number = arena.sources.len() as u32;
            *arena.sources.entry(name.to_owned()).or_insert(Source { number, kind })
        })
    }

    pub(crate) fn number(self) -> u32 {
        self.number
    }

    pub(crate) fn read(self, key: Expr, base: Expr, bit: u128, width: u32) -> Expr {
        Expr::plain(Op::Input(self, bit & low_bits(base.width() + 3)), width, &[key, base])
    }

    /// For a source that has no addresses.
    pub(crate) fn bits(self, bit: u32, width: u32) -> Expr {
        let key = if self.kind == SourceKind::PerLane { Expr::lane() } else { false.into() };
        self.read(key, Expr::zero(32), bit.into(), width)
    }
}

impl Function {
    fn named(name: &[&str], result: usize, exact: impl Fn(&[u64]) -> u64 + 'static) -> Function {
        let name = Vec::from_iter(name.iter().map(|&it| it.to_owned()));
        ARENA.with_borrow_mut(|Arena { functions, definitions, .. }| {
            *functions.entry((name.clone(), result)).or_insert_with(|| {
                definitions.push(Rc::new(Definition { name, exact: Box::new(exact) }));
                Function(definitions.len() as u32 - 1)
            })
        })
    }

    pub(crate) fn definition(self) -> Rc<Definition> {
        ARENA.with_borrow(|arena| arena.definitions[self.0 as usize].clone())
    }
}

impl Op {
    pub(crate) fn binds_lane(&self) -> bool {
        matches!(self, Op::Ballot(_) | Op::Any | Op::First)
    }
}

impl Expr {
    /// The node as it stands, unless all its operands are constants.
    fn plain(op: Op, width: u32, operands: &[Expr]) -> Expr {
        let node = Node { op, width, operands: operands.into() };
        if let Some(known) = ARENA.with_borrow(|arena| arena.numbers.get(&node).copied()) {
            return known;
        }
        if !matches!(node.op, Op::Constant(_) | Op::Lane | Op::Input(..))
            && !node.op.binds_lane()
            && let Some(values) = operands.iter().map(|it| it.value()).collect::<Option<Vec<_>>>()
        {
            return Expr::constant(width, evaluate::operation(&node, &values));
        }
        let is_varying =
            node.op == Op::Lane || !node.op.binds_lane() && operands.iter().any(|it| it.is_varying());
        let is_mask = match node.op {
            Op::Ballot(_) => true,
            Op::Not | Op::And | Op::Or | Op::Xor | Op::Concat => operands.iter().any(|it| it.is_mask()),
            Op::Select | Op::Merge => operands[1..].iter().any(|it| it.is_mask()),
            _ => false,
        };
        let entry = Entry { most: arithmetic::bound(&node), node: Rc::new(node), is_varying, is_mask };
        ARENA.with_borrow_mut(|arena| {
            let number = Expr(arena.entries.len() as u32);
            arena.numbers.insert(entry.node.clone(), number);
            arena.entries.push(entry);
            number
        })
    }

    /// The normal form of an operation.
    pub(crate) fn build(op: &Op, width: u32, operands: &[Expr]) -> Expr {
        let all = || operands.iter().copied();
        match (op, operands) {
            (&Op::Input(source, bit), &[key, address]) => {
                let (base, offset) = address.base_and_offset();
                source.read(key, base, bit + 8 * offset, width)
            }
            (&Op::Extract(start), &[it]) => it.extract(start, width),
            (Op::Concat, _) => Expr::concat(all()),
            (Op::Fill, &[bit]) => bit.fill(width),
            (Op::Not, &[it]) => !it,
            (Op::And | Op::Or | Op::Xor, &[first, ..]) => all().skip(1).fold(first, |a, b| a.logic(op, b)),
            (Op::Select, &[condition, a, b]) => condition.select(a, b),
            (Op::Merge, &[condition, a, b]) => condition.merge(a, b),
            (Op::Sum(factors), _) => {
                Expr::sum(width, all().zip(factors.iter().copied()), factors[operands.len()])
            }
            (Op::Product, &[a, b]) => a.resized(width).times(b.resized(width)),
            (&Op::Quotient(sign), &[a, b]) => a.quotient(sign, b),
            (&Op::Remainder(sign), &[a, b]) => a.remainder(sign, b),
            (Op::ShiftLeft, &[it, by]) => it.shifted_left(by),
            (&Op::ShiftRight(sign), &[it, by]) => it.shifted_right(sign, by),
            (Op::Equal, &[a, b]) => a.equals(b),
            (&Op::Less(sign), &[a, b]) => a.less(sign, b),
            (Op::Lookup(table), &[index]) => index.look_up(table, width),
            (Op::Apply(function), _) => word::applied(*function, operands),
            (&Op::Ballot(first), &[vote]) => vote.ballot().extract(first, width),
            (Op::Any, &[vote]) => vote.any(),
            (Op::First, &[vote]) => vote.first(),
            _ => Expr::plain(op.clone(), width, operands),
        }
    }

    fn entry<T>(self, read: impl FnOnce(&Entry) -> T) -> T {
        ARENA.with_borrow(|arena| read(&arena.entries[self.0 as usize]))
    }

    pub(crate) fn number(self) -> u32 {
        self.0
    }

    pub(crate) fn node(self) -> Rc<Node> {
        self.entry(|it| it.node.clone())
    }

    pub(crate) fn width(self) -> u32 {
        self.entry(|it| it.node.width)
    }

    /// The number, if it is a constant.
    pub(crate) fn value(self) -> Option<u128> {
        self.entry(|it| if let Op::Constant(bits) = it.node.op { Some(bits) } else { None })
    }

    pub(crate) fn is_true(self) -> bool {
        self.value() == Some(1)
    }

    pub(crate) fn is_false(self) -> bool {
        self.value() == Some(0)
    }

    /// It is never greater than this.
    pub(crate) fn most(self) -> u128 {
        self.entry(|it| it.most)
    }

    /// Whether it may differ between lanes.
    pub(crate) fn is_varying(self) -> bool {
        self.entry(|it| it.is_varying)
    }

    /// Whether it is logic on ballots.
    fn is_mask(self) -> bool {
        self.entry(|it| it.is_mask)
    }

    pub(crate) fn constant(width: u32, bits: u128) -> Expr {
        Expr::plain(Op::Constant(bits & low_bits(width)), width, &[])
    }

    pub(crate) fn zero(width: u32) -> Expr {
        Expr::constant(width, 0)
    }

    pub(crate) fn ones(width: u32) -> Expr {
        Expr::constant(width, u128::MAX)
    }

    /// A constant as wide as this.
    pub(crate) fn like(self, bits: u128) -> Expr {
        Expr::constant(self.width(), bits)
    }
}

impl From<bool> for Expr {
    fn from(truth: bool) -> Expr {
        Expr::constant(1, truth.into())
    }
}
