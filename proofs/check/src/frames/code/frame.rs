//! A function's stack frame, and its contract with whoever starts it.
//!
//! The source is LLVM's AMDGPUUsage, "Kernel Prolog" and "Calling Conventions", which is the ABI's definition.

use std::ops::RangeInclusive;

use wavecheck_core::lanes::WaveSize;

use super::{Effect, Function, RegisterMask, Registers};

/// One function from before frame lowering and from after it, with the same blocks.
#[derive(Clone, Debug)]
pub struct FrameLowering<'a> {
    pub before: Function<'a>,
    pub after: Function<'a>,
    pub frame: Frame<'a>,
    pub abi: Abi,
    /// What each kind of call preserves.
    pub masks: Vec<RegisterMask>,
    /// The WWM registers of `before`.
    pub whole_wave: RegisterMask,
    /// The registers of `before` for which `after` may have others.
    pub renamable: RegisterMask,
    /// An instruction of `before` by which the program itself overwrites a register that is reserved for the frame.
    pub takes_frame_register: Option<usize>,
}

#[derive(Clone, Debug, Default)]
pub struct Frame<'a> {
    /// Those of the function before lowering.
    pub objects: Vec<StackObject<'a>>,
    /// The bytes for each lane that the lowered function declares, and that scratch memory is sized by.
    pub bytes: u32,
    /// Whether the function allocates more as it runs, from its stack pointer up.
    pub has_dynamic_objects: bool,
}

#[derive(Clone, Debug)]
pub struct StackObject<'a> {
    /// Such as `%stack.2`.
    pub name: String,
    /// Its entry in the lowered function's frame, if it has one.
    pub text: Option<&'a str>,
    pub kind: ObjectKind,
    pub bytes: u32,
    pub alignment: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ObjectKind {
    /// An argument, at this distance from the incoming stack pointer.
    Fixed { offset: i32 },
    /// Frame lowering claims to have put it at `offset` from the frame's base. Objects with a `local_offset`
    /// form one block, and code may reach each from any other.
    Local { offset: i32, local_offset: Option<i32> },
    /// Only spills and reloads name it, so its contents may be kept anywhere.
    Unaddressed,
}

#[derive(Clone, Debug)]
pub struct Abi {
    pub wave: WaveSize,
    pub stack_pointer: Registers,
    pub frame_pointer: Registers,
    /// With flat scratch the stack pointer counts the bytes of one lane, and with a buffer those of the wave.
    pub has_flat_scratch: bool,
    /// Those that hold the scratch buffer's descriptor, before lowering and after.
    pub descriptor: Option<[Registers; 2]>,
    /// The immediate offsets that a stack access can encode.
    pub immediates: RangeInclusive<i64>,
    pub caller: Caller,
    /// Whether the function runs in all lanes from its start, whatever exec it is called with.
    pub is_whole_wave: bool,
    /// Where the stack of a shader with dynamic VGPRs starts, on the kind of queue that is being checked.
    pub dynamic_stack_start: Option<u32>,
}

#[derive(Clone, Debug)]
pub enum Caller {
    /// A kernel or a shader, whose stack starts at 0.
    Hardware(ScratchSetup),
    /// It must get back `preserved`, and the inactive lanes of every vector register.
    Function { preserved: RegisterMask },
    /// A function that jumps here for good. The stack starts at 0. The next in the chain must get the active lanes of
    /// `preserved`, and the inactive ones of `preserved_inactive`.
    Chain { preserved: RegisterMask, preserved_inactive: RegisterMask },
}

/// What a kernel or a shader finds its scratch memory by.
#[derive(Clone, Debug)]
pub struct ScratchSetup {
    /// The wave's place in the dispatch's scratch memory. None where the hardware adds it.
    pub wave_offset: Option<Registers>,
    pub descriptor: DescriptorSource,
    /// Where the base of flat scratch comes from, if the prologue has to set it.
    pub flat_scratch: Option<DescriptorSource>,
    /// Before gfx9, `flat_scr` is a size and an offset in units of 256 bytes.
    pub is_flat_scratch_a_pointer: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DescriptorSource {
    /// Its first words arrive in these.
    Preloaded(Registers),
    /// Its address is the symbols `SCRATCH_RSRC_DWORD0` and `SCRATCH_RSRC_DWORD1`.
    Relocated,
    /// Its address is in the memory that these point at.
    Indirect(Registers),
    /// It is in PAL's global information table, at `offset` as a scalar load encodes it. The table's address has
    /// `low` as its low half, and `high` or else the program counter's as its high half.
    Table { low: Registers, high: Option<u32>, offset: u32 },
}

impl FrameLowering<'_> {
    /// Whether this instruction of `before` is the first half of a whole-wave function's exit. It needs no partner.
    pub fn restores_incoming_exec(&self, inst: usize) -> bool {
        let [this, next] = [inst, inst + 1].map(|at| self.before.insts.get(at));
        self.abi.is_whole_wave
            && this.is_some_and(|it| it.effect == Effect::Move && it.writes(Registers::EXEC))
            && next.is_some_and(|it| matches!(it.effect, Effect::Return | Effect::TailCall))
    }
}

impl Abi {
    /// Every call finds the stack aligned to so many bytes in each lane.
    pub const STACK_ALIGNMENT: u32 = wavecheck_amd::machine::STACK_ALIGNMENT;

    /// How far a lane's offset is shifted in the stack pointer.
    pub fn scale_log2(&self) -> u32 {
        if self.has_flat_scratch { 0 } else { self.wave.lanes().ilog2() }
    }

    pub fn exec(&self) -> Registers {
        Registers { bytes: self.wave.lanes() as u16 / 8, ..Registers::EXEC }
    }
}
