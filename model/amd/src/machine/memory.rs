//! What an instruction does to memory, and which instructions may change places.

use super::{Body, Inst, Role, Traits};

/// One of an instruction's memory operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MemoryAccess<'a> {
    pub text: &'a str,
    pub flags: MemoryFlags,
    pub space: AddressSpace,
    pub pointer: Pointer<'a>,
    /// From `pointer`.
    pub offset: i64,
    /// In each lane, if that is known.
    pub bytes: Option<u32>,
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct MemoryFlags: u8 {
        const LOAD = 1;
        const STORE = 1 << 1;
        const VOLATILE = 1 << 2;
        /// The memory never changes.
        const INVARIANT = 1 << 3;
        /// An atomic access with any ordering.
        const ATOMIC = 1 << 4;
        /// Its address is valid wherever it may be computed.
        const DEREFERENCEABLE = 1 << 5;
    }
}

/// From LLVM's AMDGPUUsage, "Address Spaces".
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AddressSpace {
    /// Reaches global memory, LDS and scratch.
    Flat,
    /// Also the constant and buffer spaces, which are other ways into the same memory.
    Global,
    Gds,
    Lds,
    Scratch,
    Unknown,
}

/// What an access counts its offset from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Pointer<'a> {
    /// `%stack.N`.
    Stack(u32),
    /// `%fixed-stack.N`: an argument on the stack.
    Argument(u32),
    /// A value of the IR, by its name without `%ir.` and quotes.
    Value(&'a str),
    /// A global or another constant of the IR, by its text.
    Constant(&'a str),
    /// What the IR has no name for, such as `got`.
    Special(&'a str),
    Unknown,
}

impl AddressSpace {
    pub fn numbered(number: u32) -> AddressSpace {
        match number {
            0 => AddressSpace::Flat,
            1 | 4 | 6..=9 => AddressSpace::Global,
            2 => AddressSpace::Gds,
            3 => AddressSpace::Lds,
            5 => AddressSpace::Scratch,
            _ => AddressSpace::Unknown,
        }
    }

    fn may_overlap(self, other: AddressSpace) -> bool {
        match (self, other) {
            (AddressSpace::Unknown, _) | (_, AddressSpace::Unknown) => true,
            (AddressSpace::Flat, other) | (other, AddressSpace::Flat) => other != AddressSpace::Gds,
            _ => self == other,
        }
    }
}

impl<'a> MemoryAccess<'a> {
    /// An access that may do anything, anywhere.
    pub fn unknown(text: &'a str) -> MemoryAccess<'a> {
        let flags = MemoryFlags::all() - MemoryFlags::INVARIANT - MemoryFlags::DEREFERENCEABLE;
        let (space, pointer) = (AddressSpace::Unknown, Pointer::Unknown);
        MemoryAccess { text, flags, space, pointer, offset: 0, bytes: None }
    }

    pub fn is_invariant_load(&self) -> bool {
        self.flags - MemoryFlags::DEREFERENCEABLE == MemoryFlags::LOAD | MemoryFlags::INVARIANT
    }

    /// Whether it reads an argument on the stack or the constant address space, which LLVM may know that nothing writes.
    pub fn may_be_constant(&self) -> bool {
        let is_constant_space =
            || [", addrspace 4)", ", addrspace 6)"].iter().any(|it| self.text.ends_with(it));
        !self.flags.contains(MemoryFlags::STORE)
            && (is_constant_space() || matches!(self.pointer, Pointer::Argument(_)))
    }

    /// Whether the two may touch one byte from one lane, while their pointers keep their values.
    pub fn may_alias(&self, other: &MemoryAccess) -> bool {
        let ends_before = |first: &MemoryAccess, second: &MemoryAccess| {
            first.bytes.is_some_and(|bytes| first.offset.saturating_add(bytes.into()) <= second.offset)
        };
        let are_apart = match (self.pointer, other.pointer) {
            (Pointer::Unknown, _) => false,
            (ours, theirs) if ours == theirs => ends_before(self, other) || ends_before(other, self),
            (ours, theirs) => matches!((ours, theirs), (Pointer::Stack(_), Pointer::Stack(_))),
        };
        self.space.may_overlap(other.space) && !are_apart
    }

    /// Whether running the two the other way round could be observed.
    fn conflicts_with(&self, other: &MemoryAccess) -> bool {
        let (either, both) = (self.flags | other.flags, self.flags & other.flags);
        let is_ordered = either.contains(MemoryFlags::ATOMIC) || both.contains(MemoryFlags::VOLATILE);
        !self.is_invariant_load()
            && !other.is_invariant_load()
            && (is_ordered || either.contains(MemoryFlags::STORE) && self.may_alias(other))
    }
}

/// The bits of the second operand of inline assembly, from LLVM's `InlineAsm::Extra_*`.
const ASM_SIDE_EFFECTS: i64 = 1;
const ASM_LOADS_OR_STORES: i64 = 8 | 16;

impl<'a> Body<'a> {
    /// As `inst` declares them. LLVM may drop them all, so none does not mean that it leaves memory alone.
    pub fn accesses(&self, inst: &Inst) -> &[MemoryAccess<'a>] {
        &self.accesses[inst.accesses.start as usize..inst.accesses.end as usize]
    }

    /// Whether `inst` is known to read only memory that never changes.
    pub fn loads_invariant_memory(&self, inst: &Inst) -> bool {
        let accesses = self.accesses(inst);
        !accesses.is_empty() && accesses.iter().all(MemoryAccess::is_invariant_load)
    }

    pub fn touches_memory(&self, inst: &Inst) -> bool {
        inst.is(Traits::MEMORY)
            || !inst.accesses.is_empty()
            || self.is_assembly_with(inst, ASM_LOADS_OR_STORES)
    }

    /// Whether `inst` may do something that neither its operands nor its accesses show.
    pub fn has_side_effects(&self, inst: &Inst) -> bool {
        inst.is(Traits::SIDE_EFFECTS) || self.is_assembly_with(inst, ASM_SIDE_EFFECTS)
    }

    fn is_assembly_with(&self, inst: &Inst, bits: i64) -> bool {
        let extra = || self.operands(inst).get(1).and_then(|it| it.immediate());
        inst.role() == Role::InlineAsm && extra().is_none_or(|extra| extra & bits != 0)
    }

    /// Whether memory or side effects forbid swapping two instructions. Their registers may forbid it too.
    pub fn must_keep_order(&self, first: &Inst, second: &Inst) -> bool {
        let is_visible = |inst| {
            self.has_side_effects(inst) || self.touches_memory(inst) && !self.loads_invariant_memory(inst)
        };
        let is_described = |inst| !self.has_side_effects(inst) && !self.accesses(inst).is_empty();
        let conflicts = |ours: &MemoryAccess| self.accesses(second).iter().any(|it| ours.conflicts_with(it));
        is_visible(first)
            && is_visible(second)
            && (!is_described(first) || !is_described(second) || self.accesses(first).iter().any(conflicts))
    }
}
