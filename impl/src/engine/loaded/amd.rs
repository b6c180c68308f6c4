//! One of AMD's code objects on a device.

use std::borrow::Cow;
use std::ops::Range;

use rustc_hash::FxHashMap;
use wavecheck_amd::exec::Executable;
use wavecheck_amd::object::CodeObject;
use wavecheck_core::launch::{Cause, Launch, Run, Stop};

use super::Loaded;
use crate::engine::{Constant, Coverage, Kernels, Memory, Observer, Settings, Signature, Variable};

pub(in crate::engine) fn signature(object: &CodeObject, kernel: usize) -> Signature<'_> {
    wavecheck_core::launch::Kernels::signature(object, kernel)
}

pub(super) struct LoadedObject<'a> {
    object: Cow<'a, CodeObject>,
    executables: FxHashMap<usize, Executable<'a>>,
}

impl<'a> LoadedObject<'a> {
    pub(super) fn new(object: Cow<'a, CodeObject>) -> LoadedObject<'a> {
        LoadedObject { object, executables: FxHashMap::default() }
    }
}

impl Loaded for LoadedObject<'_> {
    fn kernels(&self) -> &dyn Kernels {
        &*self.object
    }

    fn place(&mut self, _: &mut Memory) {}

    fn segments(&self) -> &[u64] {
        &[]
    }

    fn forget_segments(&mut self) {}

    fn global(&self, _: &str) -> Option<Range<u64>> {
        None
    }

    fn variables(&self, memory: &Memory) -> Vec<Variable> {
        self.executables.values().flat_map(|it| it.variables(memory)).collect()
    }

    fn launch(
        &mut self,
        kernel: usize,
        launch: &Launch,
        memory: &mut Memory,
        settings: Settings,
    ) -> Result<u64, Stop> {
        let Cow::Borrowed(object) = self.object else {
            return Err(Cause::Unsupported("code that the device owns".into()).into());
        };
        let launch = Launch { monitor: settings.monitor.cloned(), ..launch.clone() };
        if let Some(Observer::Instructions(tracer)) = settings.observer {
            let mut executable = Executable::new(object, &object.kernels[kernel]);
            executable.trace(Box::new(tracer));
            return executable.run(&launch, memory);
        }
        let new = || Executable::new(object, &object.kernels[kernel]);
        self.executables.entry(kernel).or_insert_with(new).run(&launch, memory)
    }

    fn coverage(&self, kernel: usize) -> Coverage {
        self.executables.get(&kernel).map(Run::coverage).unwrap_or_default()
    }

    fn take_visited(&mut self, kernel: usize) -> Vec<usize> {
        self.executables.get_mut(&kernel).map(Run::take_visited).unwrap_or_default()
    }

    fn constants(&self, kernel: usize, instruction: usize) -> Vec<Constant> {
        self.executables[&kernel].constants(instruction)
    }

    fn has_indexed_private_data(&self, kernel: usize) -> bool {
        self.executables.get(&kernel).is_some_and(Run::has_indexed_private_data)
    }
}
