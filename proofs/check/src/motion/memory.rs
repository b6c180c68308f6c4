//! The order of memory accesses, as a part of their terms.
//!
//! An access takes the state of its address space at the start of the path, and the set of earlier stores that it must follow.
//! So its term is the same in every order that keeps those apart, and in no other.

use std::cell::OnceCell;
use std::ops::Range;

use smallvec::SmallVec;
use wavecheck_amd::machine::{AddressSpace, Body, Family, MemoryAccess, MemoryFlags};

use super::alias::{Alias, Ir, Located, Pointers};
use super::code::Name;
use super::term::{Arguments, Term, Terms};
use super::units::Span;

/// Which earlier stores an access must follow.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Order {
    /// Those for which alias analysis says this or more. Only with [`Alias::Unknown`] is that a proof.
    From(Alias),
    /// All. This asks for more, but does not depend on memory operands, which the merging of tails changes.
    Total,
}

/// The IR, which is read only once two accesses have to be told apart.
pub(super) struct LazyPointers<'m> {
    read: &'m dyn Fn() -> Option<Ir<'m>>,
    pointers: OnceCell<Option<Pointers<'m>>>,
}

impl<'m> LazyPointers<'m> {
    pub(super) fn new(read: &'m dyn Fn() -> Option<Ir<'m>>) -> LazyPointers<'m> {
        LazyPointers { read, pointers: OnceCell::new() }
    }

    pub(super) fn locate<'f>(&self, operand: &'f MemoryAccess<'f>) -> Located<'f> {
        Located::new(operand, self.pointers.get_or_init(|| (self.read)().map(Pointers::new)).as_ref())
    }
}

/// Looks a memory operand up in the IR.
pub(super) type Locate<'f> = &'f dyn Fn(&'f MemoryAccess<'f>) -> Located<'f>;

const SPACES: usize = Span::MEMORY.len as usize;
/// Past this many stores since the last barrier, those of a path are compared no further.
pub(super) const MAX_STORES: usize = 1 << 13;

pub(super) struct Memory<'f> {
    body: &'f Body<'f>,
    order: Order,
    locate: Locate<'f>,
    pub(super) states: [Term; SPACES],
    /// Those since `states`.
    stores: Vec<(Access<'f>, Term)>,
}

/// Where the machine code itself shows an access to be.
pub(super) struct Address {
    pub(super) family: Family,
    /// In the order of terms.
    pub(super) base: Arguments,
    /// Counted from `base`. It is empty if that is not known.
    pub(super) bytes: SmallVec<[Range<i64>; 2]>,
}

/// An instruction that touches memory.
pub(super) struct Access<'f> {
    operands: &'f [MemoryAccess<'f>],
    located: OnceCell<SmallVec<[Located<'f>; 1]>>,
    /// A bit for each of [`Memory::states`].
    spaces: u8,
    address: Option<Address>,
}

fn spaces(access: &MemoryAccess) -> u8 {
    match access.space {
        AddressSpace::Global => 1,
        AddressSpace::Lds => 2,
        AddressSpace::Scratch => 4,
        AddressSpace::Gds => 8,
        AddressSpace::Flat => 7,
        AddressSpace::Unknown => 15,
    }
}

impl Address {
    /// LLVM takes an image for memory that no buffer or scalar instruction reaches, and so must its users.
    fn is_apart_from(&self, other: &Address) -> bool {
        let is_apart =
            |ours: &Range<i64>| other.bytes.iter().all(|it| ours.end <= it.start || it.end <= ours.start);
        match [self.family, other.family] {
            [Family::Image, Family::Buffer | Family::Scalar]
            | [Family::Buffer | Family::Scalar, Family::Image] => true,
            _ if self.bytes.is_empty() || other.bytes.is_empty() => false,
            [ours, theirs] => ours == theirs && self.base == other.base && self.bytes.iter().all(is_apart),
        }
    }
}

impl<'f> Access<'f> {
    fn has(&self, flags: MemoryFlags) -> bool {
        self.operands.iter().any(|it| it.flags.contains(flags))
    }

    /// How sure it is that it must follow `store`, which may also be a volatile load.
    fn conflict(&self, store: &Access<'f>, locate: Locate<'f>) -> Alias {
        if self.operands.is_empty()
            || store.operands.is_empty()
            || self.has(MemoryFlags::VOLATILE) && store.has(MemoryFlags::VOLATILE)
        {
            return Alias::May;
        }
        let are_apart =
            self.address.as_ref().zip(store.address.as_ref()).is_some_and(|(a, b)| a.is_apart_from(b));
        if self.spaces & store.spaces == 0 || are_apart {
            return Alias::No;
        }
        let [ours, theirs] =
            [self, store].map(|it| it.located.get_or_init(|| it.operands.iter().map(locate).collect()));
        let pairs = ours.iter().flat_map(|first| theirs.iter().map(move |second| (first, second)));
        let writing = pairs.filter(|(a, b)| (a.operand.flags | b.operand.flags).contains(MemoryFlags::STORE));
        writing.map(|(a, b)| a.alias(b)).max().unwrap_or(Alias::No)
    }
}

impl<'f> Memory<'f> {
    pub(super) fn new(body: &'f Body<'f>, order: Order, locate: Locate<'f>) -> Memory<'f> {
        Memory { body, order, locate, states: [Term::UNDEFINED; SPACES], stores: Vec::new() }
    }

    pub(super) fn store_count(&self) -> usize {
        self.stores.len()
    }

    pub(super) fn access(&self, inst: usize, address: Option<Address>) -> Access<'f> {
        let operands =
            if self.order == Order::Total { &[] } else { self.body.accesses(&self.body.insts[inst]) };
        let spaces = operands.iter().map(spaces).reduce(|a, b| a | b).unwrap_or(u8::MAX);
        Access { operands, located: OnceCell::new(), spaces, address }
    }

    /// What `access` finds in memory.
    pub(super) fn seen_by(&self, terms: &mut Terms, access: &Access<'f>) -> Term {
        let states = (0..SPACES).filter(|space| access.spaces >> space & 1 == 1).map(|it| self.states[it]);
        let must_follow = |store: &Access<'f>| matches!(self.order, Order::From(least) if access.conflict(store, self.locate) >= least);
        let earlier = self.stores.iter().filter(|(store, _)| must_follow(store));
        after_stores(terms, states.collect(), earlier.map(|it| it.1).collect())
    }

    pub(super) fn store(&mut self, access: Access<'f>, term: Term) {
        match self.order {
            Order::Total => self.barrier(term),
            Order::From(_) => self.stores.push((access, term)),
        }
    }

    /// `term` has all of memory among its arguments.
    pub(super) fn barrier(&mut self, term: Term) {
        self.states.fill(term);
    }

    /// Makes the stores so far a part of the states.
    pub(super) fn settle(&mut self, terms: &mut Terms) {
        for (space, state) in self.states.iter_mut().enumerate() {
            let own = Arguments::from_iter(
                self.stores.iter().filter(|it| it.0.spaces >> space & 1 == 1).map(|it| it.1),
            );
            if !own.is_empty() {
                *state = after_stores(terms, Arguments::from_slice(&[*state]), own);
            }
        }
        self.stores.clear();
    }
}

/// Its first argument stands for `states`.
fn after_stores(terms: &mut Terms, states: Arguments, mut stores: Arguments) -> Term {
    stores.sort_unstable();
    stores.insert(0, if let [only] = states[..] { only } else { terms.apply(Name::MEMORY, &states) });
    terms.apply(Name::MEMORY, &stores)
}
