//! One kernel on a device of its own, for those who run it again and again on fresh inputs.

use wavecheck_launch::{Launch, Stop};

use super::loaded::Loaded;
use super::{Code, Constant, Coverage, Device, KernelId, Memory, Observer, Run, Settings, Traced, Variable};

pub(super) struct Executable<'a> {
    device: Device<'a>,
    kernel: KernelId,
    tracer: Option<Box<dyn FnMut(Traced) + 'a>>,
}

impl<'a> Executable<'a> {
    pub(super) fn new(code: Code<'a>, index: usize) -> Executable<'a> {
        let mut device = Device::default();
        Executable { kernel: KernelId { module: device.load(code), index }, device, tracer: None }
    }

    fn module(&self) -> &dyn Loaded {
        self.device.module(self.kernel.module).expect("nothing unloads it")
    }

    fn module_mut(&mut self) -> &mut (dyn Loaded + 'a) {
        self.device.modules[self.kernel.module.0].as_deref_mut().expect("nothing unloads it")
    }
}

impl<'a> Run<'a> for Executable<'a> {
    fn run(&mut self, launch: &Launch, memory: &mut Memory) -> Result<u64, Stop> {
        self.run_with(launch, memory, Settings::default())
    }

    fn run_with(&mut self, launch: &Launch, memory: &mut Memory, settings: Settings) -> Result<u64, Stop> {
        self.module_mut().forget_segments();
        let observer = match (settings.observer, &mut self.tracer) {
            (Some(Observer::Instructions(tracer)), _) => Some(Observer::Instructions(tracer)),
            (Some(Observer::Turns(look)), _) => Some(Observer::Turns(look)),
            (None, tracer) => tracer.as_mut().map(|tracer| Observer::Instructions(tracer)),
        };
        std::mem::swap(&mut self.device.memory, memory);
        let steps = self.device.launch_with(self.kernel, launch, Settings { observer, ..settings });
        std::mem::swap(&mut self.device.memory, memory);
        steps
    }

    fn trace(&mut self, tracer: Box<dyn FnMut(Traced) + 'a>) {
        self.tracer = Some(tracer);
    }

    fn variables(&self, memory: &Memory) -> Vec<Variable> {
        self.module().variables(memory)
    }

    fn coverage(&self) -> Coverage {
        self.module().coverage(self.kernel.index)
    }

    fn take_visited(&mut self) -> Vec<usize> {
        let index = self.kernel.index;
        self.module_mut().take_visited(index)
    }

    fn constants(&self, instruction: usize) -> Vec<Constant> {
        self.module().constants(self.kernel.index, instruction)
    }

    fn has_indexed_private_data(&self) -> bool {
        self.module().has_indexed_private_data(self.kernel.index)
    }
}
