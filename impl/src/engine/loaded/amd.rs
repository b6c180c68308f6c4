//! One of AMD's code objects on a device: one image, with its code, constants and variables.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicU32;

use rustc_hash::FxHashMap;
use wavecheck_amd::exec::{Dispatch, Reference};
use wavecheck_amd::object::{CodeObject, Relocation};
use wavecheck_launch::{Launch, Stop};

use super::Loaded;
use crate::engine::amd::{self, Decoded, Engine};
use crate::engine::host::Host;
use crate::engine::memory::words_of;
use crate::engine::schedule::{self, Grid};
use crate::engine::{
    Constant, Coverage, EngineKind, Kernels, Memory, Port, Settings, Signature, Variable, races,
};

pub(in crate::engine) fn signature(object: &CodeObject, kernel: usize) -> Signature<'_> {
    amd::signature(object.target, &object.kernels[kernel])
}

pub(super) struct LoadedObject<'a> {
    object: Cow<'a, CodeObject>,
    image: Option<u64>,
    /// Those that have been placed. One that no memory holds any more is used again.
    copies: Vec<Arc<[AtomicU32]>>,
    decoded: FxHashMap<usize, Decoded>,
}

impl<'a> LoadedObject<'a> {
    pub(super) fn new(object: Cow<'a, CodeObject>) -> LoadedObject<'a> {
        LoadedObject { object, image: None, copies: Vec::new(), decoded: FxHashMap::default() }
    }

    /// Asks about a kernel, whether it has run or not.
    fn ask<T>(&self, kernel: usize, question: impl FnOnce(&Decoded) -> T) -> T {
        match self.decoded.get(&kernel) {
            Some(decoded) => question(decoded),
            None => question(&Decoded::new(&self.object)),
        }
    }
}

impl Loaded for LoadedObject<'_> {
    fn kernels(&self) -> &dyn Kernels {
        &*self.object
    }

    fn place(&mut self, memory: &mut Memory) {
        let CodeObject { image, relocations, writable, .. } = &*self.object;
        self.image.get_or_insert_with(|| {
            // An object with many kernels is large, and only its variables can have changed.
            let spare = self.copies.iter().find(|it| Arc::strong_count(it) == 1).cloned();
            let stale = if spare.is_some() { writable.start as usize..writable.end as usize } else { 0..0 };
            let words = spare.unwrap_or_else(|| self.copies.push_mut(words_of(image)).clone());
            let base =
                memory.add_image("the code object", Box::new(words), image.len() as u64, writable.clone());
            // Where there is no room, the launch says so.
            let _ = memory.write(base + stale.start as u64, image.get(stale).unwrap_or_default());
            for Relocation { place, points_to } in relocations {
                let _ = memory.write(base + place, &base.wrapping_add(*points_to).to_le_bytes());
            }
            base
        });
    }

    fn segments(&self) -> &[u64] {
        self.image.as_slice()
    }

    fn forget_segments(&mut self) {
        self.image = None;
    }

    fn global(&self, name: &str) -> Option<Range<u64>> {
        let (image, (_, offsets)) = (self.image?, self.object.variables.iter().find(|it| it.0 == name)?);
        Some(image + offsets.start..image + offsets.end)
    }

    fn variables(&self, memory: &Memory) -> Vec<Variable> {
        self.image.map(|base| variables_in(&self.object, memory, base)).unwrap_or_default()
    }

    fn launch(
        &mut self,
        index: usize,
        launch: &Launch,
        memory: &mut Memory,
        settings: Settings,
    ) -> Result<u64, Stop> {
        let Settings { engine, monitor, mut observer } = settings;
        let (object, kernel, mut buffers) = (&*self.object, &self.object.kernels[index], Vec::new());
        let host = Host::new(object, kernel, launch, memory);
        let mut add = |name: &str, bytes| *buffers.push_mut(memory.add_protected(name, bytes, 0..0));
        let dispatch =
            Dispatch::new(object, kernel, launch, self.image.unwrap_or(0), host.services, &mut add);
        let is_final = observer.is_some() || engine == EngineKind::Reference;
        let steps = dispatch.map_err(Stop::from).and_then(|dispatch| {
            races::run(launch, memory, is_final, &host.buffers(), |launch, memory, watch| {
                host.restart();
                let port = || Port::with(memory, watch, Some(&host));
                if engine == EngineKind::Reference {
                    return schedule::run_alone(launch, Reference::new(&dispatch, &port()), observer.take());
                }
                let decoded = self.decoded.entry(index).or_insert_with(|| Decoded::new(object));
                let help = |grid: &Grid| {
                    grid.help(Engine::new(&dispatch, &mut Decoded::new(object), port(), monitor))
                };
                schedule::run(launch, Engine::new(&dispatch, decoded, port(), monitor), observer.take(), help)
            })
        });
        buffers.into_iter().for_each(|address| _ = memory.free(address));
        let printed = host.finish(&object.printf_formats, memory);
        steps.and_then(|steps| Ok(printed.map(|()| steps)?))
    }

    fn coverage(&self, kernel: usize) -> Coverage {
        self.ask(kernel, |decoded| decoded.coverage(&self.object, &self.object.kernels[kernel]))
    }

    fn take_visited(&mut self, kernel: usize) -> Vec<usize> {
        self.decoded.get_mut(&kernel).map(Decoded::take_visited).unwrap_or_default()
    }

    fn constants(&self, kernel: usize, instruction: usize) -> Vec<Constant> {
        self.ask(kernel, |decoded| decoded.constants(instruction))
    }

    fn has_indexed_private_data(&self, kernel: usize) -> bool {
        self.ask(kernel, |decoded| decoded.has_indexed_private_data(&self.object.kernels[kernel]))
    }
}

/// The variables of an object that was loaded at `base` and has since been run.
fn variables_in(object: &CodeObject, memory: &Memory, base: u64) -> Vec<Variable> {
    let is_own = |pointer: &&mut [u8; 8]| {
        u64::from_le_bytes(**pointer).wrapping_sub(base) <= object.image.len() as u64
    };
    let variable = |(name, place): &(String, Range<u64>)| {
        let initial = object.image.get(place.start as usize..place.end as usize)?;
        let mut bytes = memory.read(base + place.start, initial.len()).ok()?;
        bytes.as_chunks_mut().0.iter_mut().filter(is_own).for_each(|pointer| pointer.fill(0));
        let changed_words = bytes.chunks(4).zip(initial.chunks(4)).filter(|(now, then)| now != then).count();
        Some(Variable { name: name.clone(), bytes, changed_words })
    };
    object.variables.iter().filter_map(variable).collect()
}
