//! Compiled kernels, as those who launch them see them.

use std::borrow::Cow;

use wavecheck_amd::object::CodeObject;
use wavecheck_launch::{Launch, Stop};
use wavecheck_xe::object::Module;

use super::executable::Executable;
use super::{Constant, Coverage, Memory, Settings, Signature, Traced, Variable, loaded, xe};

/// What a [`Device`](super::Device) can load. It may own the code or borrow it.
#[derive(Clone, Debug)]
pub enum Code<'a> {
    Amd(Cow<'a, CodeObject>),
    Xe(Cow<'a, Module>),
}

/// The kernels of one file. Each goes by its index.
pub trait Kernels: Sync {
    fn names(&self) -> Vec<&str>;

    fn signature(&self, kernel: usize) -> Signature<'_>;

    fn executable<'a>(&'a self, kernel: usize) -> Box<dyn Run<'a> + 'a>;

    /// The kernel and its object, if it is AMD's.
    fn amd(&self, _kernel: usize) -> Option<(&CodeObject, &wavecheck_amd::object::Kernel)> {
        None
    }

    fn position(&self, name: &str) -> Option<usize> {
        self.names().iter().position(|&it| it == name)
    }
}

/// A kernel that starts afresh on each run, in the memory that it is given.
pub trait Run<'a> {
    /// Runs every workgroup, and returns how many instructions the waves ran. The kernel's code and
    /// variables are added to `memory` as buffers.
    fn run(&mut self, launch: &Launch, memory: &mut Memory) -> Result<u64, Stop>;

    /// The same, on another engine or under watch. A wrapper that does not pass this on has no settings.
    fn run_with(&mut self, launch: &Launch, memory: &mut Memory, _: Settings) -> Result<u64, Stop> {
        self.run(launch, memory)
    }

    /// Hands each instruction that runs from now on to `tracer`. There is then only one thread.
    fn trace(&mut self, tracer: Box<dyn FnMut(Traced) + 'a>);

    /// The variables in `memory`, which is that of the last run. A format that does not name them has none.
    fn variables(&self, _memory: &Memory) -> Vec<Variable> {
        Vec::new()
    }

    /// What all runs so far have reached, on the thread that started them.
    fn coverage(&self) -> Coverage;

    /// The instructions that have run since the last call, each by a small number of its own.
    fn take_visited(&mut self) -> Vec<usize> {
        Vec::new()
    }

    /// The constants of an instruction that has run.
    fn constants(&self, _instruction: usize) -> Vec<Constant> {
        Vec::new()
    }

    /// Whether a run may have indexed registers or private memory by a value. Past the end of an array
    /// there, each build finds whatever its compiler happened to put next.
    fn has_indexed_private_data(&self) -> bool;
}

impl Kernels for CodeObject {
    fn amd(&self, kernel: usize) -> Option<(&CodeObject, &wavecheck_amd::object::Kernel)> {
        Some((self, &self.kernels[kernel]))
    }

    fn names(&self) -> Vec<&str> {
        self.kernels.iter().map(|kernel| &*kernel.name).collect()
    }

    fn signature(&self, kernel: usize) -> Signature<'_> {
        loaded::amd::signature(self, kernel)
    }

    fn executable<'a>(&'a self, kernel: usize) -> Box<dyn Run<'a> + 'a> {
        Box::new(Executable::new(Code::Amd(Cow::Borrowed(self)), kernel))
    }
}

impl Kernels for Module {
    fn names(&self) -> Vec<&str> {
        self.kernels.iter().map(|kernel| &*kernel.name).collect()
    }

    fn signature(&self, kernel: usize) -> Signature<'_> {
        xe::signature(self.target, &self.kernels[kernel])
    }

    fn executable<'a>(&'a self, kernel: usize) -> Box<dyn Run<'a> + 'a> {
        Box::new(Executable::new(Code::Xe(Cow::Borrowed(self)), kernel))
    }
}
