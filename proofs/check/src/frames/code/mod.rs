//! Machine IR, decoded for symbolic execution: the effect of each instruction on physical registers and stack objects.
//!
//! Only what frame lowering can insert or rewrite has a meaning here. Any other instruction is
//! [`Effect::Opaque`], and is known by its opcode and operands alone.

mod frame;
mod registers;

use std::ops::Range;

use smallvec::SmallVec;
use wavecheck_amd::machine::{Alu, TruthTable, predecessors};

pub use frame::{Abi, Caller, DescriptorSource, Frame, FrameLowering, ObjectKind, ScratchSetup, StackObject};
pub use registers::{RegisterFile, RegisterMask, Registers};

#[derive(Clone, Debug, Default)]
pub struct Function<'a> {
    /// The first is the entry.
    pub blocks: Vec<Block>,
    pub insts: Vec<Inst<'a>>,
}

#[derive(Clone, Debug, Default)]
pub struct Block {
    pub insts: Range<usize>,
    pub successors: SmallVec<[usize; 2]>,
    /// As the compiler declares them.
    pub live_ins: Vec<Registers>,
}

#[derive(Clone, Debug)]
pub struct Inst<'a> {
    /// Its line in the file that it came from.
    pub text: &'a str,
    /// An [`Effect::Access`] has what comes before its addressing mode, and what comes after.
    pub opcode: [&'a str; 2],
    pub effect: Effect,
    pub is_inline_assembly: bool,
    pub is_frame_setup: bool,
    pub results: SmallVec<[Registers; 2]>,
    /// Exec is not among them unless the instruction computes with it.
    pub sources: SmallVec<[Source<'a>; 3]>,
    /// Registers whose values end here, though no code writes them.
    pub undefines: SmallVec<[Registers; 1]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source<'a> {
    Registers(Registers),
    /// The instruction is right whatever these hold.
    Undefined(Registers),
    /// Sign-extended to the operand's width.
    Constant(i64),
    /// A frame index: the private address of the object with this index in [`Frame::objects`].
    Object(usize),
    /// A symbol, a string or a register that nothing writes.
    Named(&'a str),
    /// The exec with which the function was called.
    IncomingExec,
}

/// A result in a vector register is written in the active lanes, unless the effect says otherwise.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// The results follow from the sources, exec and the rest of the machine.
    Opaque,
    /// The same, but it writes inactive lanes too.
    OpaqueInAllLanes,
    /// Becomes no code.
    Nothing,
    Move,
    /// The results are the value and then, if there is one, the flag: `scc`, or a lane mask of carries.
    Compute(Alu),
    /// `scc` is the flag of the operation, whose value is dropped.
    Compare(Alu),
    /// The first result gets exec, which becomes a [`Alu::Bitwise`] function of the source and itself.
    SaveExec(TruthTable),
    WriteLane(u8),
    ReadLane(u8),
    ReadFirstLane,
    /// Loads memory that never changes, from the sources: a base and an offset as it is encoded.
    LoadConstant,
    /// The address of the next instruction.
    ProgramCounter,
    /// Stores the source to a stack object. A scalar is stored once, and takes no lanes.
    Spill(Slot),
    Reload(Slot),
    /// A buffer or scratch access. The first sources are those that [`Access`] names.
    Access(Access),
    /// Destroys the active lanes of what the mask with this index in [`FrameLowering::masks`] does not preserve.
    Call(usize),
    /// Its sources are the returned values.
    Return,
    TailCall,
}

/// Where in a stack object a spill or a reload is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slot {
    pub object: usize,
    pub offset: u32,
    /// Whether inactive lanes are moved too.
    pub is_whole_wave: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Access {
    /// Whether it only moves the bytes of its result, or of its [`Access::DATA`].
    pub is_plain: bool,
}

impl Access {
    /// The part of the address that each lane has for itself.
    pub const LANE_OFFSET: usize = 0;
    /// The part that the wave shares. In a swizzled buffer it counts the bytes of all lanes.
    pub const WAVE_OFFSET: usize = 1;
    pub const IMMEDIATE: usize = 2;
    /// The buffer's descriptor, or [`Registers::FLAT_SCRATCH`].
    pub const BASE: usize = 3;
    pub const DATA: usize = 4;
}

impl Source<'_> {
    /// The registers whose values it needs.
    pub fn registers(self) -> Option<Registers> {
        if let Source::Registers(registers) = self { Some(registers) } else { None }
    }

    /// The same, or those that it names without need.
    pub fn named_registers(self) -> Option<Registers> {
        if let Source::Undefined(registers) = self { Some(registers) } else { self.registers() }
    }
}

impl Function<'_> {
    pub fn predecessors(&self) -> Vec<SmallVec<[usize; 2]>> {
        predecessors(self.blocks.iter().map(|block| &block.successors[..]))
    }
}

impl Inst<'_> {
    pub fn reads(&self, registers: Registers) -> bool {
        self.sources.iter().filter_map(|source| source.registers()).any(|source| source.overlaps(registers))
    }

    pub fn writes(&self, registers: Registers) -> bool {
        self.results.iter().any(|result| result.overlaps(registers))
    }
}
