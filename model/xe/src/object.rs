//! Kernels as a runtime has them, with no file format in it.

use std::ops::Range;

use wavecheck_core::lanes::WaveSize;

use crate::target::Target;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Module {
    pub target: Target,
    pub kernels: Vec<Kernel>,
    /// The program's own variables and constants.
    pub segments: Vec<Segment>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Segment {
    pub name: String,
    pub bytes: Vec<u8>,
    pub is_writable: bool,
    /// The addresses among its bytes.
    pub relocations: Vec<Relocation>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Kernel {
    pub name: String,
    /// With the functions that it calls, and without padding. A function's address is its offset here.
    pub code: Vec<u8>,
    /// Where the code starts that follows any prologue, whose job is to fetch the payload.
    pub entry: u32,
    pub simd: WaveSize,
    /// How many general registers each thread has.
    pub registers: u32,
    pub shared_bytes: u32,
    /// For each thread, in the memory that scratch messages reach.
    pub scratch_bytes: u32,
    /// For each thread, at [`Content::PrivateBase`].
    pub private_bytes: u32,
    pub required_group: Option<[u32; 3]>,
    /// Those of its source.
    pub arguments: Vec<Argument>,
    /// How many bytes of local ids each thread gets, from `r1` on. The payload follows them.
    pub local_id_bytes: u32,
    pub payload: Vec<PayloadEntry>,
    /// Each index of the binding table, with the number of the argument that it stands for.
    pub bindings: Vec<(u8, usize)>,
    pub relocations: Vec<Relocation>,
    /// Something that it needs and that the model lacks, so that it can be read but not run.
    pub obstacle: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Argument {
    Buffer,
    Shared { align: u32 },
    Value { bytes: u32, type_name: String },
}

/// Bytes that every thread of a workgroup finds in its registers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PayloadEntry {
    pub place: Range<u32>,
    pub content: Content,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Content {
    /// An argument's value or address, from this byte of it on.
    Argument {
        index: usize,
        from: u32,
    },
    /// How far into its surface a buffer starts.
    BufferOffset,
    GlobalOffset,
    GlobalSize,
    GroupCount,
    /// That of this workgroup, which may be one of the smaller ones at the grid's end.
    LocalSize,
    EnqueuedLocalSize,
    Dimensions,
    PrivateBase,
}

/// Bytes of code or data that get a part of an address.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Relocation {
    pub place: u32,
    /// Which bytes of the address they get.
    pub part: Range<usize>,
    pub segment: usize,
    pub offset: u64,
}

impl Relocation {
    /// What its place gets. `segments` has the address of each segment.
    pub fn bytes(&self, segments: &[u64]) -> Vec<u8> {
        segments[self.segment].wrapping_add(self.offset).to_le_bytes()[self.part.clone()].to_vec()
    }
}

impl Kernel {
    /// A kernel that takes nothing and needs no memory.
    pub fn new(name: &str, code: Vec<u8>, simd: WaveSize, registers: u32) -> Kernel {
        Kernel {
            name: name.to_owned(),
            code,
            entry: 0,
            simd,
            registers,
            shared_bytes: 0,
            scratch_bytes: 0,
            private_bytes: 0,
            required_group: None,
            arguments: Vec::new(),
            local_id_bytes: 0,
            payload: Vec::new(),
            bindings: Vec::new(),
            relocations: Vec::new(),
            obstacle: None,
        }
    }

    /// The most work items that a workgroup can have: 64 threads, and never more than 1,024.
    pub fn max_group(&self) -> u32 {
        (64 * self.simd.lanes() as u32).min(1024)
    }
}
