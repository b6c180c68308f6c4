//! One decoded instruction.

use super::{Condition, MathFn, Op, Operand, PredicateControl, Reg, Sfid, Swsb, SyncFn};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Inst {
    pub op: Op,
    pub detail: Detail,
    /// How many channels it has: 1 to 32.
    pub exec_size: u8,
    /// The bit of the execution mask, and of the flag, that belongs to its first channel.
    pub channel_offset: u8,
    /// `(W)`: the execution mask is ignored.
    pub no_mask: bool,
    pub predicate: Option<Predicate>,
    pub condition: Option<Condition>,
    /// The flag of both the predicate and the condition.
    pub flag: Flag,
    pub saturate: bool,
    pub dst: Operand,
    /// A branch has JIP first and UIP second.
    pub src: [Operand; 3],
    pub swsb: Swsb,
    pub options: Options,
}

/// What follows the dot of a mnemonic.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Detail {
    #[default]
    None,
    Math(MathFn),
    Sync(SyncFn),
    /// The truth table of `bfn`, in which `s0` is 0xaa, `s1` 0xcc and `s2` 0xf0.
    Bfn(u8),
    Dpas {
        depth: u8,
        repeat: u8,
    },
    Send(Message),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Predicate {
    pub control: PredicateControl,
    pub inverted: bool,
}

/// Half of a flag register: `f1.0` is 2. An instruction of 32 channels runs on into the next half.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Flag(pub u8);

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Options: u16 {
        /// The result also goes to the accumulator.
        const ACC_WRITE = 1;
        const ATOMIC = 1 << 1;
        const BREAKPOINT = 1 << 2;
        /// The instruction takes 8 bytes and not 16.
        const COMPACTED = 1 << 3;
        const END_OF_THREAD = 1 << 4;
        const SERIALIZE = 1 << 5;
        /// The extended descriptor's register is all surface offset, so `src1_len` is in the instruction.
        const EX_BSO = 1 << 6;
        const NO_ACC_SB_SET = 1 << 7;
        /// `.b`, on `if`, `else` and `goto`.
        const BRANCH_CONTROL = 1 << 8;
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Descriptor {
    Imm(u32),
    /// In the 32-bit `a0.{0}`.
    Reg(u8),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Message {
    pub sfid: Sfid,
    pub desc: Descriptor,
    /// An immediate one has its low 11 bits clear: the length that IGA prints there is `src1_len`.
    pub ex_desc: Descriptor,
    /// In registers. `None` if it is in bits 6 to 10 of the extended descriptor's register.
    pub src1_len: Option<u8>,
}

impl Message {
    /// How many registers of `src0` are read, unless a register says.
    pub fn src0_len(&self) -> Option<u8> {
        if let Descriptor::Imm(desc) = self.desc { Some((desc >> 25 & 15) as u8) } else { None }
    }

    /// How many registers are written, unless a register says.
    pub fn dst_len(&self) -> Option<u8> {
        const LOAD_BLOCK_2D: u32 = 3;
        let Descriptor::Imm(desc) = self.desc else { return None };
        let len = (desc >> 20 & 31) as u8;
        // The field cannot say 32, which only a two-dimensional block can need.
        Some(len + u8::from(len == 31 && self.sfid == Sfid::Ugm && desc & 63 == LOAD_BLOCK_2D))
    }
}

impl Inst {
    /// An instruction with no operands or modifiers yet.
    pub const fn new(op: Op, exec_size: u8) -> Inst {
        Inst {
            op,
            detail: Detail::None,
            exec_size,
            channel_offset: 0,
            no_mask: false,
            predicate: None,
            condition: None,
            flag: Flag(0),
            saturate: false,
            dst: Operand::None,
            src: [Operand::None; 3],
            swsb: Swsb::NONE,
            options: Options::empty(),
        }
    }

    /// `sync.{function} null`.
    pub const fn sync(function: SyncFn) -> Inst {
        let src = [Operand::whole(Reg::Null), Operand::None, Operand::None];
        Inst { detail: Detail::Sync(function), src, ..Inst::new(Op::Sync, 1) }
    }

    /// In bytes.
    #[inline]
    pub fn size(&self) -> usize {
        if self.options.contains(Options::COMPACTED) { 8 } else { 16 }
    }

    #[inline]
    pub fn message(&self) -> Option<&Message> {
        if let Detail::Send(message) = &self.detail { Some(message) } else { None }
    }

    #[inline]
    pub fn ends_thread(&self) -> bool {
        self.options.contains(Options::END_OF_THREAD)
    }

    /// Whether its operands name accumulators for extra precision, in place of offsets and strides.
    #[inline]
    pub fn is_macro(&self) -> bool {
        self.op == Op::Madm || matches!(self.detail, Detail::Math(function) if function.is_macro())
    }
}
