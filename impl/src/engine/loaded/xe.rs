//! One of Intel's modules on a device. Its code is not in memory: only its data is.

use std::borrow::Cow;
use std::ops::Range;

use rustc_hash::FxHashMap;
use wavecheck_launch::{Cause, Launch, Stop};
use wavecheck_xe::exec::{Dispatch, Reference};
use wavecheck_xe::object::{Module, Segment};

use super::Loaded;
use crate::engine::schedule::{self, Grid};
use crate::engine::xe::{Decoded, Engine};
use crate::engine::{Constant, Coverage, EngineKind, Kernels, Memory, Port, Settings, Variable, races};

pub(super) struct LoadedModule<'a> {
    module: Cow<'a, Module>,
    segments: Option<Vec<u64>>,
    decoded: FxHashMap<usize, Decoded>,
}

impl<'a> LoadedModule<'a> {
    pub(super) fn new(module: Cow<'a, Module>) -> LoadedModule<'a> {
        LoadedModule { module, segments: None, decoded: FxHashMap::default() }
    }

    /// Asks about a kernel, whether it has run or not.
    fn ask<T>(&self, kernel: usize, question: impl FnOnce(&Decoded) -> T) -> T {
        match self.decoded.get(&kernel) {
            Some(decoded) => question(decoded),
            None => question(&Decoded::new(&self.module.kernels[kernel])),
        }
    }
}

impl Loaded for LoadedModule<'_> {
    fn kernels(&self) -> &dyn Kernels {
        &*self.module
    }

    fn place(&mut self, memory: &mut Memory) {
        if self.segments.is_some() {
            return;
        }
        let add = |Segment { name, bytes, is_writable, .. }: &Segment| {
            memory.add_protected(
                format!("`{name}`"),
                bytes.clone(),
                0..if *is_writable { u64::MAX } else { 0 },
            )
        };
        let addresses = self.segments.insert(self.module.segments.iter().map(add).collect());
        for (segment, start) in self.module.segments.iter().zip(&*addresses) {
            for it in &segment.relocations {
                let written = memory.write(start + u64::from(it.place), &it.bytes(addresses));
                debug_assert!(written.is_ok(), "a relocation lies inside its segment");
            }
        }
    }

    fn segments(&self) -> &[u64] {
        self.segments.as_deref().unwrap_or_default()
    }

    fn forget_segments(&mut self) {
        self.segments = None;
        for (&kernel, decoded) in &mut self.decoded {
            decoded.forget_relocated(&self.module.kernels[kernel]);
        }
    }

    /// The reader of zebins keeps no symbols of data.
    fn global(&self, _: &str) -> Option<Range<u64>> {
        None
    }

    fn variables(&self, _: &Memory) -> Vec<Variable> {
        Vec::new()
    }

    fn launch(
        &mut self,
        index: usize,
        launch: &Launch,
        memory: &mut Memory,
        Settings { engine, monitor, observer }: Settings,
    ) -> Result<u64, Stop> {
        if launch.argument_block.is_some() {
            return Err(Cause::BadLaunch("Intel's kernels take no raw block of arguments".into()).into());
        }
        let (kernel, mut observer) = (&self.module.kernels[index], observer);
        let segments = self.segments.as_deref().unwrap_or_default();
        let dispatch = Dispatch::new(self.module.target, kernel, launch, segments)?;
        let is_final = observer.is_some() || engine == EngineKind::Reference;
        races::run(launch, memory, is_final, &[], |launch, memory, watch| {
            let port = || Port::with(memory, watch, None);
            if engine == EngineKind::Reference {
                return schedule::run_alone(launch, Reference::new(&dispatch, &port()), observer.take());
            }
            let decoded = self.decoded.entry(index).or_insert_with(|| Decoded::new(kernel));
            let help =
                |grid: &Grid| grid.help(Engine::new(&dispatch, &mut Decoded::new(kernel), port(), monitor));
            schedule::run(launch, Engine::new(&dispatch, decoded, port(), monitor), observer.take(), help)
        })
    }

    fn coverage(&self, kernel: usize) -> Coverage {
        self.ask(kernel, |decoded| decoded.coverage(self.module.target, &self.module.kernels[kernel]))
    }

    fn take_visited(&mut self, kernel: usize) -> Vec<usize> {
        self.decoded.get_mut(&kernel).map(Decoded::take_visited).unwrap_or_default()
    }

    fn constants(&self, kernel: usize, instruction: usize) -> Vec<Constant> {
        self.ask(kernel, |decoded| decoded.constants(instruction))
    }

    fn has_indexed_private_data(&self, kernel: usize) -> bool {
        self.ask(kernel, |decoded| decoded.has_indexed_private_data(&self.module.kernels[kernel]))
    }
}
