//! Compiled kernels, as those who run them see them.

use super::{Coverage, Launch, Stop, Traced};
use crate::lanes::WaveSize;
use crate::memory::Memory;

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
    /// The bytes of shared memory that the GPU has beyond the kernel's own.
    pub spare_shared: u32,
    pub dynamic_shared: DynamicShared,
    pub assumptions: Assumptions,
}

/// Whether a kernel uses shared memory whose size the launch gives. No file says how much.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum DynamicShared {
    Never,
    /// It has shared memory of its own, and nothing says that it wants more.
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

/// The kernels of one file. Each goes by its index.
pub trait Kernels: Sync {
    fn names(&self) -> Vec<&str>;
    fn signature(&self, kernel: usize) -> Signature<'_>;
    fn executable<'a>(&'a self, kernel: usize) -> Box<dyn Run<'a> + 'a>;

    fn position(&self, name: &str) -> Option<usize> {
        self.names().iter().position(|&it| it == name)
    }
}

/// A kernel on its vendor's model.
pub trait Run<'a> {
    /// Runs every workgroup, and returns how many instructions the waves ran. What the kernel needs
    /// besides its arguments is added to `memory` as buffers.
    fn run(&mut self, launch: &Launch, memory: &mut Memory) -> Result<u64, Stop>;

    /// Hands each instruction that runs from now on to `tracer`. Workgroups then run one after another.
    fn trace(&mut self, tracer: Box<dyn FnMut(Traced) + 'a>);

    /// The variables in `memory`, which is that of the last run. A format that does not name them has none.
    fn variables(&self, _memory: &Memory) -> Vec<Variable> {
        Vec::new()
    }

    /// What all runs so far have reached.
    fn coverage(&self) -> Coverage;

    /// The instructions that have run since the last call, each by a small number of its own.
    fn take_visited(&mut self) -> Vec<usize>;

    /// The constants of an instruction that has run.
    fn constants(&self, instruction: usize) -> Vec<Constant>;

    /// Whether a run may have indexed registers or private memory by a value. Past the end of an array
    /// there, each build finds whatever its compiler happened to put next.
    fn has_indexed_private_data(&self) -> bool;
}
