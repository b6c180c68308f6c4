//! Runs a kernel of a code object.
//!
//! An instruction is decoded when it is first reached, and made into a step that has no encoding left in
//! it. Workgroups can run in parallel. The waves of one take turns, each running up to its next barrier.
//!
//! ```no_run
//! # use wavecheck_amd::{exec::Executable, object::CodeObject};
//! # use wavecheck_core::{launch::{Given, Launch, Run, Stop}, memory::Memory};
//! # fn example(object: &CodeObject) -> Result<(), Stop> {
//! let mut memory = Memory::default();
//! let output = memory.add("the output", vec![0; 256]);
//! let launch = Launch::new([64, 1, 1], [64, 1, 1], vec![Given::address(output)]);
//! Executable::new(object, &object.kernels[0]).run(&launch, &mut memory)?;
//! println!("{:?}", memory.contents(output));
//! # Ok(()) }
//! ```

mod access;
mod compute;
mod cross;
mod lanewise;
mod launch;
mod matrix;
mod monitored;
pub mod prepare;
mod signature;
pub mod step;
mod trace;
mod wave;

use std::ops::Range;

use wavecheck_core::launch::{
    Cause, Constant, Coverage, Groups, Kernels, Launch, Order, Progress, Run, Signature, Site, Space, Stop,
    Traced, Variable, take_turns,
};
use wavecheck_core::memory::{Bytes, Memory};

pub use crate::function::Logic as Form;

use self::launch::Dispatch;
use self::step::{Access, Action, Address, Step};
use self::wave::{Surroundings, Wave};
use crate::descriptor::Setting;
use crate::object::{CodeObject, Kernel};

/// Steps are large, so room for this many is made at once.
const USUAL_STEPS: u64 = 1024;

/// A kernel, with those of its instructions that have been reached so far.
pub struct Executable<'a> {
    object: &'a CodeObject,
    kernel: &'a Kernel,
    /// For each word of code: 0, or one more than the index of the step that starts there.
    step_at: Vec<u32>,
    steps: Vec<Step>,
    /// For each step, whether it has run since [`Run::take_visited`].
    visited: Vec<bool>,
    tracer: Option<Box<dyn FnMut(Traced) + 'a>>,
    /// Where the last run loaded the code object.
    image: Option<u64>,
}

impl<'a> Executable<'a> {
    pub fn new(object: &'a CodeObject, kernel: &'a Kernel) -> Executable<'a> {
        let words = (object.code.end - object.code.start).div_ceil(4);
        let steps = Vec::with_capacity(words.min(USUAL_STEPS) as usize);
        Executable {
            object,
            kernel,
            step_at: vec![0; words as usize],
            steps,
            visited: Vec::new(),
            tracer: None,
            image: None,
        }
    }

    fn run_groups(&mut self, dispatch: &Dispatch, memory: &Memory, groups: &Groups) {
        let mut around = Surroundings::new(memory, dispatch.image, dispatch.launch.step_limit);
        if dispatch.launch.monitor.is_some() {
            let Range { start, end } = monitored::past_constants(self.object);
            around.past_constants = dispatch.image + start..dispatch.image + end;
        }
        groups.take_all(|group| {
            let mut waves = dispatch.waves(group.id);
            waves.iter_mut().for_each(|wave| wave.group = group.number as u32);
            (around.shared, around.steps) = (Bytes::undefined(dispatch.shared_bytes as usize), group.steps);
            around.races.watch(if waves.len() > 1 { around.shared.size() } else { 0 });
            self.run_group(group.id, waves, dispatch.launch.order, &mut around).map(|()| around.steps)
        });
    }

    fn run_group(
        &mut self,
        group: [u32; 3],
        waves: Vec<Wave>,
        order: Order,
        around: &mut Surroundings<'_>,
    ) -> Result<(), Stop> {
        take_turns(waves, order, around, |index, wave, around| {
            let site = |this: &Self, address| Site {
                address,
                instruction: this.text_at(address),
                group,
                wave: index,
            };
            let progress = match self.tracer {
                Some(_) => self.run_traced(wave, around, site),
                None => self.run_wave(wave, around, around.step_limit),
            };
            let progress = progress.and_then(|it| it.ok_or(Cause::StepLimit(around.step_limit).into()));
            progress.map_err(|stop| Stop { site: Some(Box::new(site(self, wave.pc))), ..stop })
        })
    }

    /// Says why it paused, unless the launch has run `limit` instructions first.
    fn run_wave(
        &mut self,
        wave: &mut Wave,
        around: &mut Surroundings<'_>,
        limit: u64,
    ) -> Result<Option<Progress>, Stop> {
        while around.steps < limit {
            around.steps += 1;
            match wave.step(self.fetch(wave.pc)?, around)? {
                Progress::Running => {}
                paused => return Ok(Some(paused)),
            }
        }
        Ok(None)
    }

    fn run_traced(
        &mut self,
        wave: &mut Wave,
        around: &mut Surroundings<'_>,
        site: impl Fn(&Self, u64) -> Site,
    ) -> Result<Option<Progress>, Stop> {
        let mut progress = None;
        while progress.is_none() && around.steps < around.step_limit {
            let before = wave.clone();
            progress = self.run_wave(wave, around, around.steps + 1)?;
            let traced = Traced {
                site: site(self, before.pc),
                exec: before.exec(),
                changes: trace::changes(&before, wave),
            };
            self.tracer.iter_mut().for_each(|tracer| tracer(traced.clone()));
        }
        Ok(progress)
    }

    #[inline]
    fn fetch(&mut self, address: u64) -> Result<&Step, Cause> {
        // The rotation sends an address that is not a multiple of 4 far out of range.
        let word = address.wrapping_sub(self.object.code.start).rotate_right(2);
        let slot = self.step_at.get_mut(word as usize).ok_or(Cause::NoInstruction)?;
        if *slot == 0 {
            self.steps.push(prepare::step_at(self.object, &self.kernel.descriptor, address)?);
            self.visited.push(false);
            *slot = self.steps.len() as u32;
        }
        self.visited[*slot as usize - 1] = true;
        Ok(&self.steps[*slot as usize - 1])
    }

    /// The instruction at `address` in the assembler's syntax, or `?` if there is none.
    pub fn text_at(&self, address: u64) -> String {
        prepare::text_at(self.object, self.kernel.descriptor.wave(), address)
            .unwrap_or_else(|| "?".to_owned())
    }

    fn count_instructions(&self, function: &Range<u64>) -> usize {
        let size = |address| {
            prepare::decode_at(self.object, self.kernel.descriptor.wave(), address).map_or(4, |i| i.size())
        };
        let addresses =
            std::iter::successors(Some(function.start), |&address| Some(address + size(address) as u64));
        addresses.take_while(|&address| address < function.end.min(self.object.code.end)).count()
    }
}

impl<'a> Run<'a> for Executable<'a> {
    fn trace(&mut self, tracer: Box<dyn FnMut(Traced) + 'a>) {
        self.tracer = Some(tracer);
    }

    fn run(&mut self, launch: &Launch, memory: &mut Memory) -> Result<u64, Stop> {
        let dispatch = Dispatch::new(self.object, self.kernel, launch, memory)?;
        self.image = Some(dispatch.image);
        let (object, kernel, memory) = (self.object, self.kernel, &*memory);
        let help = |groups: &Groups| Executable::new(object, kernel).run_groups(&dispatch, memory, groups);
        let jobs = if self.tracer.is_some() { 1 } else { launch.jobs };
        Groups::share(launch, jobs, |groups| self.run_groups(&dispatch, memory, groups), help)
    }

    fn variables(&self, memory: &Memory) -> Vec<Variable> {
        let base = self.image.filter(|_| !self.object.variables.is_empty());
        base.and_then(|base| Some(self.object.variables_in(&memory.contents(base)?, base)))
            .unwrap_or_default()
    }

    fn take_visited(&mut self) -> Vec<usize> {
        (0..self.visited.len()).filter(|&step| std::mem::take(&mut self.visited[step])).collect()
    }

    fn constants(&self, instruction: usize) -> Vec<Constant> {
        self.steps[instruction].action.constants()
    }

    fn has_indexed_private_data(&self) -> bool {
        self.steps.iter().any(|step| match &step.action {
            Action::Indexed { .. } | Action::IndexedScalar { .. } | Action::SetIndexMode(_) => true,
            Action::Access(Access { address: Address::Buffer { offset, .. }, .. }) => {
                offset.width > 0 && self.kernel.descriptor.has(Setting::SCRATCH_BUFFER)
            }
            Action::Access(Access { space: Some(Space::Scratch), address: Address::Sum(terms), .. }) => {
                terms.iter().any(|term| term.bytes().is_some())
            }
            Action::Access(Access { space: None, .. }) => self.kernel.descriptor.has(Setting::SCRATCH),
            _ => false,
        })
    }

    fn coverage(&self) -> Coverage {
        let CodeObject { code, functions, .. } = self.object;
        let reached = |address: u64| self.step_at[(address - code.start) as usize / 4] != 0;
        let entered = functions
            .iter()
            .filter(|f| code.contains(&f.start) && (f.start == self.kernel.entry || reached(f.start)));
        let instructions: usize = entered.map(|function| self.count_instructions(function)).sum();
        Coverage { reached: self.steps.len(), instructions: instructions.max(self.steps.len()) }
    }
}

impl Kernels for CodeObject {
    fn names(&self) -> Vec<&str> {
        self.kernels.iter().map(|kernel| &*kernel.name).collect()
    }

    fn signature(&self, kernel: usize) -> Signature<'_> {
        signature::of(self.target, &self.kernels[kernel])
    }

    fn executable<'a>(&'a self, kernel: usize) -> Box<dyn Run<'a> + 'a> {
        Box::new(Executable::new(self, &self.kernels[kernel]))
    }
}
