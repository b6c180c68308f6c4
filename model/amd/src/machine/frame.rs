//! A function's stack objects, and the registers that it sets aside for later passes.

use super::Tuple;
use crate::banks::File;

/// Frame lowering takes these SGPRs in a called function, the second if it realigns the stack. It also
/// saves them for the caller.
pub const FRAME_POINTER: u16 = 33;
pub const BASE_POINTER: u16 = 34;
/// What a caller guarantees, in bytes.
pub const STACK_ALIGNMENT: u32 = 16;

#[derive(Clone, Debug, Default)]
pub struct Frame<'a> {
    /// Each `%stack.N`.
    pub objects: Vec<StackObject<'a>>,
    /// Each `%fixed-stack.N`: an argument, whose offset counts from the incoming stack pointer.
    pub fixed_objects: Vec<StackObject<'a>>,
    /// For each lane. It is 0 until frame lowering.
    pub bytes: u64,
    pub max_alignment: u64,
}

#[derive(Clone, Debug, Default)]
pub struct StackObject<'a> {
    pub text: &'a str,
    pub number: u32,
    pub kind: StackObjectKind,
    pub bytes: u64,
    pub alignment: u64,
    pub offset: i64,
    /// Where it is in the local block, within which code may reach each object from any other.
    pub local_offset: Option<i64>,
    /// Whether it holds a callee-saved register for the caller.
    pub saves_register: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum StackObjectKind {
    #[default]
    Variable,
    SpillSlot,
    /// It is allocated as the function runs.
    Dynamic,
}

#[derive(Clone, Debug, Default)]
pub struct ReservedRegisters {
    pub stack_pointer: Option<Tuple>,
    pub scratch_descriptor: Option<Tuple>,
    pub frame_pointer: Option<Tuple>,
    /// Where the allocator may save exec, to turn every lane on for copies of its own.
    pub exec_copy: Option<Tuple>,
    /// The VGPRs of WWM values.
    pub whole_wave: Vec<Tuple>,
    /// The temporaries of long branches and of copies between AGPRs.
    pub temporaries: Vec<Tuple>,
}

impl ReservedRegisters {
    /// Those that hold something from the start, and that code may therefore read.
    pub fn stack_registers(&self) -> impl Iterator<Item = Tuple> + use<> {
        [self.stack_pointer, self.scratch_descriptor].into_iter().flatten()
    }

    /// The one of [`ReservedRegisters::stack_registers`] that `tuple` is, or is a part of.
    pub fn stack_register_with(&self, tuple: Tuple) -> Option<Tuple> {
        let has_it = |it: &Tuple| tuple.file == File::Scalar && it.bytes.contains(tuple.bytes);
        self.stack_pointer.filter(has_it).or(self.scratch_descriptor.filter(has_it))
    }
}
