//! The order of memory accesses, as a part of their terms.
//!
//! An access takes the state of its address space at the start of the path, and the set of earlier stores that it must follow.
//! So its term is the same in every order that keeps those apart, and in no other.

use smallvec::SmallVec;
use wavecheck_amd::machine::{AddressSpace, Body, MemoryAccess, MemoryFlags, Operand, Pointer};

use super::code::Name;
use super::term::{Arguments, Term, Terms};
use super::units::Span;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Order {
    ByAliasing,
    /// Every access follows every earlier store. This asks for more, but does not depend on memory operands,
    /// which the merging of tails changes.
    Total,
}

const SPACES: usize = Span::MEMORY.len as usize;
/// Past this many stores since the last barrier, those of a path are compared no further.
pub(super) const MAX_STORES: usize = 1 << 13;

pub(super) struct Memory<'f> {
    body: &'f Body<'f>,
    order: Order,
    pub(super) states: [Term; SPACES],
    /// Those since `states`.
    stores: Vec<(Access<'f>, Term)>,
}

/// An instruction that touches memory.
#[derive(Clone)]
pub(super) struct Access<'f> {
    /// Each with the text of its pointer.
    operands: SmallVec<[(&'f MemoryAccess<'f>, &'f str); 1]>,
    /// A bit for each of [`Memory::states`].
    spaces: u8,
    immediates: SmallVec<[i64; 4]>,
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

impl Access<'_> {
    fn must_follow(&self, store: &Access) -> bool {
        let conflict = |&(ours, our_pointer): &(&MemoryAccess, &str),
                        &(theirs, their_pointer): &(&MemoryAccess, &str)| {
            let are_volatile = (ours.flags & theirs.flags).contains(MemoryFlags::VOLATILE);
            let writes = (ours.flags | theirs.flags).contains(MemoryFlags::STORE);
            // LLVM may know two accesses to be apart by what MIR does not show: the IR's pointers, or an address in a register.
            let is_overlap_shown = ours.pointer != Pointer::Unknown && ours.offset != theirs.offset;
            let have_other_pointers =
                our_pointer != their_pointer && !our_pointer.is_empty() && !their_pointer.is_empty();
            let is_left_to_llvm = || {
                have_other_pointers
                    || !is_overlap_shown && self.immediates != store.immediates
                    || our_pointer != their_pointer && ours.may_be_constant()
            };
            are_volatile || writes && !is_left_to_llvm() && ours.may_alias(theirs)
        };
        self.operands.is_empty()
            || store.operands.is_empty()
            || self.operands.iter().any(|ours| store.operands.iter().any(|theirs| conflict(ours, theirs)))
    }
}

impl<'f> Memory<'f> {
    pub(super) fn new(body: &'f Body<'f>, order: Order) -> Memory<'f> {
        Memory { body, order, states: [Term::UNDEFINED; SPACES], stores: Vec::new() }
    }

    pub(super) fn store_count(&self) -> usize {
        self.stores.len()
    }

    pub(super) fn access(&self, inst: usize) -> Access<'f> {
        let inst = &self.body.insts[inst];
        let operands = if self.order == Order::Total { &[] } else { self.body.accesses(inst) };
        let spaces = operands.iter().map(spaces).reduce(|a, b| a | b).unwrap_or(u8::MAX);
        let immediates =
            self.body.operands(inst).iter().filter_map(Operand::immediate).filter(|&it| it != 0).collect();
        Access { operands: operands.iter().map(|it| (it, it.pointer_text())).collect(), spaces, immediates }
    }

    /// What `access` finds in memory.
    pub(super) fn seen_by(&self, terms: &mut Terms, access: &Access) -> Term {
        let states = (0..SPACES).filter(|space| access.spaces >> space & 1 == 1).map(|it| self.states[it]);
        let earlier = self.stores.iter().filter(|(store, _)| access.must_follow(store));
        after_stores(terms, states.collect(), earlier.map(|it| it.1).collect())
    }

    pub(super) fn store(&mut self, access: Access<'f>, term: Term) {
        match self.order {
            Order::Total => self.barrier(term),
            Order::ByAliasing => self.stores.push((access, term)),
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
