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

    /// What all runs so far have reached.
    fn coverage(&self) -> Coverage;

    /// Whether a run may have indexed registers or private memory by a value. Past the end of an array
    /// there, each build finds whatever its compiler happened to put next.
    fn has_indexed_private_data(&self) -> bool;
}
