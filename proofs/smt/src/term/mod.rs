//! z3's terms as [`BitVec`]s and as numbers.
//!
//! Those must be `Copy`, so a term is an index into an arena of its thread. Constants stay numbers,
//! which keeps out of the query all that the tables already decide.

mod number;
#[cfg(test)]
mod tests;

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::ops::{BitAnd, BitOr, BitXor, Not, Shl, Shr};

use wavecheck_core::bits::{BitVec, Truth};
use wavecheck_core::value::low_bits;
use z3::ast::{BV, Bool};

thread_local! {
    static VECTORS: RefCell<Vec<BV>> = const { RefCell::new(Vec::new()) };
    static FACTS: RefCell<Vec<Bool>> = const { RefCell::new(Vec::new()) };
    /// For each term that is a choice: its condition, and what it is if that holds.
    static CHOICES: RefCell<HashMap<u32, (Bool, BV)>> = RefCell::default();
    static HAS_FUNCTIONS: Cell<bool> = const { Cell::new(false) };
}

/// Ends the life of every term and fact that this thread has made.
pub(crate) fn forget_all() {
    VECTORS.take();
    FACTS.take();
    CHOICES.take();
    HAS_FUNCTIONS.take();
}

/// The SMT-LIB logic of this thread's terms.
pub(crate) fn logic() -> &'static str {
    if HAS_FUNCTIONS.get() { "QF_UFBV" } else { "QF_BV" }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Fact {
    Known(bool),
    Node(u32),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Term<const BITS: u32> {
    Known(u64),
    Node(u32),
}

fn keep<T>(arena: &mut Vec<T>, node: T) -> u32 {
    arena.push(node);
    arena.len() as u32 - 1
}

impl Fact {
    fn new(node: Bool) -> Fact {
        Fact::Node(FACTS.with_borrow_mut(|arena| keep(arena, node)))
    }

    pub(crate) fn all(facts: impl Iterator<Item = Fact>) -> Fact {
        Fact::new(Bool::and(&facts.filter(|&it| it != Fact::Known(true)).map(Fact::node).collect::<Vec<_>>()))
    }

    pub(crate) fn node(self) -> Bool {
        match self {
            Fact::Known(holds) => Bool::from_bool(holds),
            Fact::Node(index) => FACTS.with_borrow(|arena| arena[index as usize].clone()),
        }
    }
}

impl From<bool> for Fact {
    fn from(holds: bool) -> Fact {
        Fact::Known(holds)
    }
}

impl BitAnd for Fact {
    type Output = Fact;
    fn bitand(self, other: Fact) -> Fact {
        match (self, other) {
            (Fact::Known(holds), rest) | (rest, Fact::Known(holds)) => {
                if holds {
                    rest
                } else {
                    Fact::Known(false)
                }
            }
            _ => Fact::new(Bool::and(&[self.node(), other.node()])),
        }
    }
}

impl BitOr for Fact {
    type Output = Fact;
    fn bitor(self, other: Fact) -> Fact {
        match (self, other) {
            (Fact::Known(holds), rest) | (rest, Fact::Known(holds)) => {
                if holds {
                    Fact::Known(true)
                } else {
                    rest
                }
            }
            _ => Fact::new(Bool::or(&[self.node(), other.node()])),
        }
    }
}

impl Not for Fact {
    type Output = Fact;
    fn not(self) -> Fact {
        if let Fact::Known(holds) = self { Fact::Known(!holds) } else { Fact::new(self.node().not()) }
    }
}

impl Truth for Fact {}

impl<const BITS: u32> Term<BITS> {
    const ONES: u64 = low_bits(BITS);

    pub(crate) fn unknown(name: &str) -> Self {
        Term::new(BV::new_const(name, BITS))
    }

    fn new_or_known(node: BV) -> Self {
        node.as_u64().map_or_else(|| Term::new(node), Term::Known)
    }

    fn new(node: BV) -> Self {
        Term::Node(VECTORS.with_borrow_mut(|arena| keep(arena, node)))
    }

    pub(crate) fn node(self) -> BV {
        match self {
            Term::Known(bits) => BV::from_u64(bits, BITS),
            Term::Node(index) => VECTORS.with_borrow(|arena| arena[index as usize].clone()),
        }
    }

    /// An operation for which `neutral` as its second operand changes nothing.
    fn apply(self, other: Self, neutral: u64, known: fn(u64, u64) -> u64, node: fn(&BV, BV) -> BV) -> Self {
        match (self, other) {
            (Term::Known(a), Term::Known(b)) => Term::Known(known(a, b) & Self::ONES),
            (_, Term::Known(b)) if b == neutral => self,
            _ => Term::new(node(&self.node(), other.node())),
        }
    }

    /// The same two, with any constant second.
    fn ordered(self, other: Self) -> (Self, Self) {
        if let Term::Known(_) = self { (other, self) } else { (self, other) }
    }

    fn test(self, other: Self, known: fn(&u64, &u64) -> bool, node: fn(&BV, BV) -> Bool) -> Fact {
        match (self, other) {
            (Term::Known(a), Term::Known(b)) => Fact::Known(known(&a, &b)),
            _ if self == other => Fact::Known(known(&0, &0)),
            _ => Fact::new(node(&self.node(), other.node())),
        }
    }
}

impl<const BITS: u32> From<u32> for Term<BITS> {
    fn from(bits: u32) -> Self {
        Term::Known(u64::from(bits) & Self::ONES)
    }
}

impl<const BITS: u32> BitAnd for Term<BITS> {
    type Output = Self;
    fn bitand(self, other: Self) -> Self {
        let (a, b) = self.ordered(other);
        if b == Term::Known(0) { b } else { a.apply(b, Self::ONES, u64::bitand, |a, b| a.bvand(b)) }
    }
}

impl<const BITS: u32> BitOr for Term<BITS> {
    type Output = Self;
    fn bitor(self, other: Self) -> Self {
        let (a, b) = self.ordered(other);
        a.apply(b, 0, u64::bitor, |a, b| a.bvor(b))
    }
}

impl<const BITS: u32> BitXor for Term<BITS> {
    type Output = Self;
    fn bitxor(self, other: Self) -> Self {
        let (a, b) = self.ordered(other);
        a.apply(b, 0, u64::bitxor, |a, b| a.bvxor(b))
    }
}

impl<const BITS: u32> Not for Term<BITS> {
    type Output = Self;
    fn not(self) -> Self {
        self ^ Term::Known(Self::ONES)
    }
}

impl<const BITS: u32> Shl<u32> for Term<BITS> {
    type Output = Self;
    fn shl(self, by: u32) -> Self {
        self.apply(by.into(), 0, u64::shl, |a, b| a.bvshl(b))
    }
}

impl<const BITS: u32> Shr<u32> for Term<BITS> {
    type Output = Self;
    fn shr(self, by: u32) -> Self {
        self.apply(by.into(), 0, u64::shr, |a, b| a.bvlshr(b))
    }
}

impl<const BITS: u32> BitVec for Term<BITS> {
    type Truth = Fact;

    fn wrapping_add(self, other: Self) -> Self {
        self.apply(other, 0, u64::wrapping_add, |a, b| a.bvadd(b))
    }

    fn wrapping_sub(self, other: Self) -> Self {
        self.apply(other, 0, u64::wrapping_sub, |a, b| a.bvsub(b))
    }

    fn equals(self, other: Self) -> Fact {
        self.test(other, u64::eq, |a, b| a.eq(b))
    }

    fn below(self, other: Self) -> Fact {
        self.test(other, u64::lt, |a, b| a.bvult(b))
    }

    fn wide(bits: u64) -> Self {
        Term::Known(bits & Self::ONES)
    }

    fn given(self, condition: Fact) -> Self {
        CHOICES.with_borrow(|choices| match self {
            Term::Node(index)
                if let Some((own, then)) = choices.get(&index)
                    && *own == condition.node() =>
            {
                Term::new_or_known(then.clone())
            }
            _ => self,
        })
    }

    fn known(self) -> Option<u64> {
        if let Term::Known(bits) = self { Some(bits) } else { None }
    }

    fn select(condition: Fact, then: Self, otherwise: Self) -> Self {
        match condition {
            Fact::Known(false) => otherwise,
            _ if condition == Fact::Known(true) || then == otherwise => then,
            _ => {
                let node = condition.node().ite(&then.node(), &otherwise.node());
                let index = VECTORS.with_borrow_mut(|arena| keep(arena, node));
                CHOICES.with_borrow_mut(|choices| choices.insert(index, (condition.node(), then.node())));
                Term::Node(index)
            }
        }
    }
}
