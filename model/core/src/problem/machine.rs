//! The register files that a problem is to be fitted into.

use std::borrow::Cow;
use std::ops::Range;

use cranelift_entity::entity_impl;

use crate::bits;

/// Registers of one bank, by index.
pub type RegisterSet = fixedbitset::FixedBitSet;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct BankId(u32);
entity_impl!(BankId, "bank");

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ClassId(u32);
entity_impl!(ClassId, "class");

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ClobberId(u32);
entity_impl!(ClobberId, "clobber");

/// One register file. Its registers are addressed by byte offset.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Bank {
    /// What stands before a register's number in messages: `v` for `v7`.
    pub prefix: Cow<'static, str>,
    pub layout: Layout,
    /// A power of two.
    pub register_bytes: u16,
    pub registers: u16,
    /// How many of them count toward a function's size. The rest, such as `vcc`, are always there.
    pub numbered: u16,
    /// What an allocator may choose from. It may also use the registers that fixed operands name.
    pub allocatable: RegisterSet,
    /// Whether two registers can be exchanged with no third one and no harm to other state.
    pub can_swap: bool,
    pub spills: Spills,
    /// By rising register count. Empty if this bank does not limit occupancy.
    pub occupancy: Vec<OccupancyStep>,
    /// A bank whose registers come first in the same file, and the multiple to which their count is
    /// rounded up. This bank's occupancy steps then count both.
    pub follows: Option<(BankId, u16)>,
}

impl Bank {
    /// A bank whose registers can all be allocated, cannot be swapped, and are spilled to slots.
    pub fn new(
        prefix: impl Into<Cow<'static, str>>,
        layout: Layout,
        register_bytes: u16,
        registers: u16,
    ) -> Bank {
        let mut allocatable = RegisterSet::with_capacity(registers.into());
        allocatable.insert_range(..);
        Bank {
            prefix: prefix.into(),
            layout,
            register_bytes,
            registers,
            numbered: registers,
            allocatable,
            can_swap: false,
            spills: Spills::ToSlots,
            occupancy: Vec::new(),
            follows: None,
        }
    }

    /// Whether `name` can stand before a register's number.
    pub fn is_prefix(name: &str) -> bool {
        !name.is_empty() && name.bytes().all(|c| c.is_ascii_alphabetic() || c == b'_')
    }

    /// The size of all its registers.
    pub fn bytes(&self) -> usize {
        usize::from(self.registers) * usize::from(self.register_bytes)
    }

    /// How many registers a function that uses these is said to have.
    pub fn size_with(&self, used: &RegisterSet) -> u16 {
        used.ones().take_while(|&it| it < self.numbered.into()).last().map_or(0, |last| last as u16 + 1)
    }

    /// The registers that `bytes` bytes from `offset` on lie in.
    pub fn registers_at(&self, offset: usize, bytes: usize) -> Range<usize> {
        let [first, end] =
            bits::units_touched([offset as u64, bytes as u64], self.register_bytes.trailing_zeros());
        first as usize..end as usize
    }
}

/// How the lanes lie in a bank's registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// The wave has one copy of each register, and exec does not mask it.
    Scalar,
    /// Each lane has its own copy of each register, as in AMD's VGPRs.
    Across,
    /// Lanes own different bytes of one copy, as in Intel's GRF. See [`super::Stride`].
    Along,
}

/// Where values go that do not fit a bank.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Spills {
    Never,
    ToSlots,
    /// To single lanes of another bank's registers.
    ToLanes(BankId),
    /// To the registers that a bank of the same layout has to spare, and then to slots.
    ToBank(BankId),
}

/// A function that uses at most `registers` lets `waves` run side by side.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OccupancyStep {
    pub registers: u16,
    pub waves: u16,
}

/// A register class: the registers that an operand's encoding can name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Class {
    /// The operand's byte offset is a multiple of this power of two.
    pub align: u16,
    /// Every register that the operand touches is one of these.
    pub registers: RegisterSet,
    /// The most registers that the operand may touch, where the hardware has such a limit.
    pub max_registers: Option<u8>,
    /// A first register that gives better code, such as `vcc` for a carry. It binds nobody.
    pub hint: Option<u16>,
    /// The hardware goes on reading the operand for a moment, as it does the data of a wide store,
    /// so the next results had best go elsewhere. That binds nobody either.
    pub lingers: bool,
}

impl Class {
    pub fn new(align: u16, registers: RegisterSet) -> Class {
        Class { align, registers, max_registers: None, hint: None, lingers: false }
    }
}
