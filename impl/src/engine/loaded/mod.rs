//! Code on a device: where its segments lie, and what has been decoded of its kernels.

pub(super) mod amd;
mod xe;

use std::ops::Range;

use wavecheck_launch::{Launch, Stop};

use super::{Code, Constant, Coverage, Kernels, Memory, Settings, Variable};

/// What a [`Device`](super::Device) asks of each vendor. Its methods, and those of [`Run`](super::Run), say what these mean.
pub(super) trait Loaded: Send {
    fn kernels(&self) -> &dyn Kernels;

    /// Copies the segments to `memory` and relocates them, unless that is done.
    fn place(&mut self, memory: &mut Memory);
    /// Their addresses, once they are placed.
    fn segments(&self) -> &[u64];
    fn forget_segments(&mut self);

    fn global(&self, name: &str) -> Option<Range<u64>>;
    fn variables(&self, memory: &Memory) -> Vec<Variable>;

    fn launch(
        &mut self,
        kernel: usize,
        launch: &Launch,
        memory: &mut Memory,
        settings: Settings,
    ) -> Result<u64, Stop>;

    fn coverage(&self, kernel: usize) -> Coverage;
    fn take_visited(&mut self, kernel: usize) -> Vec<usize>;
    fn constants(&self, kernel: usize, instruction: usize) -> Vec<Constant>;
    fn has_indexed_private_data(&self, kernel: usize) -> bool;
}

pub(super) fn new<'a>(code: Code<'a>) -> Box<dyn Loaded + 'a> {
    match code {
        Code::Amd(object) => Box::new(amd::LoadedObject::new(object)),
        Code::Xe(module) => Box::new(xe::LoadedModule::new(module)),
    }
}
