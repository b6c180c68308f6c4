//! What a file says of a kernel, and what its runs show of it.

use wavecheck_core::lanes::WaveSize;

/// What a kernel takes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Signature<'a> {
    pub name: &'a str,
    pub wave: WaveSize,
    /// The most work items that a workgroup may have.
    pub max_group: u32,
    pub required_group: Option<[u32; 3]>,
    pub parameters: Vec<Parameter<'a>>,
    /// For each parameter, the name of the type that it points to. Empty if the file does not give one.
    pub pointees: Vec<&'a str>,
    /// In how many dimensions it is told its work item's id or its workgroup's.
    pub dimensions: usize,
    /// The bytes of LDS that the GPU has beyond the kernel's own.
    pub spare_shared: u32,
    pub dynamic_shared: DynamicShared,
    pub assumptions: Assumptions,
}

/// Whether a kernel uses LDS whose size the launch gives. No file says how much.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum DynamicShared {
    Never,
    /// It has LDS of its own, and nothing says that it wants more.
    Unlikely,
    IfAccessed,
}

/// What a kernel's compiler is likely to have taken for granted, though the file does not say so.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Assumptions {
    /// Every workgroup is one row of [`Signature::max_group`] work items.
    pub has_full_groups: bool,
    /// Integer arguments may be positive multiples of 16, and the host sizes the grid to cover the tiles.
    pub is_triton: bool,
}

/// A number in an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Constant {
    pub bits: u64,
    pub width: u32,
    pub is_float: bool,
    pub is_compared: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Parameter<'a> {
    Buffer,
    Shared,
    /// The name of its type is empty if the file does not give it.
    Value {
        bytes: u32,
        type_name: &'a str,
    },
}

/// A global variable that the host can read, as a run has left it.
#[derive(Clone, Debug)]
pub struct Variable {
    pub name: String,
    /// An address within the file's own image reads as zero, since it differs from build to build.
    pub bytes: Vec<u8>,
    pub changed_words: usize,
}

/// How much of a kernel has run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Coverage {
    /// The instructions that some wave has reached.
    pub reached: usize,
    /// The instructions of the kernel, and of the functions that it has called.
    pub instructions: usize,
}
