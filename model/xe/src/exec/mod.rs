//! Runs a kernel of a module.
//!
//! An instruction is decoded when it is first reached. Workgroups can run in parallel. The threads of one
//! take turns, each running up to its next barrier. Reports call a thread a wave, and a channel a lane.

mod access;
mod alu;
mod branch;
mod compute;
mod floats;
mod integers;
mod launch;
mod message;
mod pending;
mod registers;
mod send;
mod thread;

use wavecheck_core::lanes::LaneMask;
use wavecheck_core::launch::{
    Assumptions, Cause, Constant, Coverage, DynamicShared, Group, Groups, Kernels, Launch, Parameter,
    Progress, Races, Run, Signature, Site, Stop, Traced, take_turns,
};
use wavecheck_core::memory::{Bytes, Memory};

use self::launch::Dispatch;
use self::thread::{Surroundings, Thread};
use crate::isa::{self, Inst};
use crate::object::{Argument, Kernel, Module};

/// The size of the shortest instruction.
const SLOT_BYTES: usize = 8;

/// A kernel, with those of its instructions that have been reached so far.
pub struct Executable<'a> {
    module: &'a Module,
    kernel: &'a Kernel,
    /// For each slot of the code, the instruction that starts there.
    reached: Vec<Option<Inst>>,
    /// For each slot, whether its instruction has run since [`Run::take_visited`].
    visited: Vec<bool>,
    tracer: Option<Box<dyn FnMut(Traced) + 'a>>,
}

impl<'a> Executable<'a> {
    pub fn new(module: &'a Module, kernel: &'a Kernel) -> Executable<'a> {
        let slots = kernel.code.len() / SLOT_BYTES;
        Executable { module, kernel, reached: vec![None; slots], visited: vec![false; slots], tracer: None }
    }

    fn run_group(&mut self, dispatch: &Dispatch, memory: &Memory, group: Group) -> Result<u64, Stop> {
        let threads = dispatch.threads(group);
        let shared = Bytes::undefined(dispatch.shared_bytes as usize);
        let mut around = Surroundings {
            memory,
            surfaces: &dispatch.surfaces,
            shared,
            races: Races::default(),
            steps: group.steps,
        };
        around.races.watch(if threads.len() > 1 { around.shared.size() } else { 0 });
        take_turns(threads, dispatch.launch.order, &mut around, |wave, thread, around| {
            let site = |this: &Self, address| Site {
                address,
                instruction: this.text_at(address),
                group: group.id,
                wave,
            };
            let progress = self.run_thread(thread, dispatch, around, site);
            progress.map_err(|stop| Stop { site: Some(Box::new(site(self, thread.flow.next))), ..stop })
        })?;
        Ok(around.steps)
    }

    fn run_thread(
        &mut self,
        thread: &mut Thread,
        dispatch: &Dispatch,
        around: &mut Surroundings,
        site: impl Fn(&Self, u64) -> Site,
    ) -> Result<Progress, Stop> {
        while around.steps < dispatch.launch.step_limit {
            around.steps += 1;
            let (address, exec) = (thread.flow.next, LaneMask(thread.flow.on.into()));
            let before = self.tracer.is_some().then(|| thread.registers.clone());
            let progress = thread.step(self.fetch(&dispatch.code, address)?, around)?;
            if let Some(before) = before {
                let traced = Traced {
                    site: site(self, address),
                    exec,
                    changes: thread.registers.changes_since(&before),
                };
                self.tracer.iter_mut().for_each(|tracer| tracer(traced.clone()));
            }
            if progress != Progress::Running {
                return Ok(progress);
            }
        }
        Err(Cause::StepLimit(dispatch.launch.step_limit).into())
    }

    #[inline]
    fn fetch(&mut self, code: &[u8], address: u64) -> Result<&Inst, Cause> {
        let start = usize::try_from(address)
            .ok()
            .filter(|start| start.is_multiple_of(SLOT_BYTES))
            .ok_or(Cause::NoInstruction)?;
        *self.visited.get_mut(start / SLOT_BYTES).ok_or(Cause::NoInstruction)? = true;
        match &mut self.reached[start / SLOT_BYTES] {
            Some(inst) => Ok(inst),
            slot => {
                let decoded = isa::decode(self.module.target, &code[start..]);
                Ok(slot.insert(
                    decoded.map_err(|error| {
                        Cause::Unsupported(format!("bytes that it cannot decode ({error})"))
                    })?,
                ))
            }
        }
    }

    /// An instruction that has been reached, in IGA's syntax, or else `?`.
    fn text_at(&self, address: u64) -> String {
        let inst = self.reached.get(address as usize / SLOT_BYTES).copied().flatten();
        inst.map_or("?".to_owned(), |inst| inst.printed(self.module.target).to_string())
    }
}

impl<'a> Run<'a> for Executable<'a> {
    fn trace(&mut self, tracer: Box<dyn FnMut(Traced) + 'a>) {
        self.tracer = Some(tracer);
    }

    fn run(&mut self, launch: &Launch, memory: &mut Memory) -> Result<u64, Stop> {
        let dispatch = Dispatch::new(self.module, self.kernel, launch, memory)?;
        let (module, kernel, memory) = (self.module, self.kernel, &*memory);
        // The data may lie elsewhere than in the last run.
        for relocation in &kernel.relocations {
            let slot = relocation.place as usize / SLOT_BYTES;
            self.reached.iter_mut().take(slot + 1).skip(slot.saturating_sub(1)).for_each(|it| *it = None);
        }
        let run_all = |this: &mut Executable, groups: &Groups| {
            groups.take_all(|group| this.run_group(&dispatch, memory, group))
        };
        let jobs = if self.tracer.is_some() { 1 } else { launch.jobs };
        Groups::share(
            launch,
            jobs,
            |groups| run_all(self, groups),
            |groups| run_all(&mut Executable::new(module, kernel), groups),
        )
    }

    fn take_visited(&mut self) -> Vec<usize> {
        (0..self.visited.len()).filter(|&slot| std::mem::take(&mut self.visited[slot])).collect()
    }

    fn constants(&self, instruction: usize) -> Vec<Constant> {
        let Some(inst) = &self.reached[instruction] else { return Vec::new() };
        let constant = |operand: &isa::Operand| match *operand {
            isa::Operand::Imm { ty, bits } => Some(Constant {
                bits,
                width: ty.bits(),
                is_float: ty.is_float(),
                is_compared: inst.condition.is_some(),
            }),
            _ => None,
        };
        inst.src.iter().filter_map(constant).collect()
    }

    fn has_indexed_private_data(&self) -> bool {
        let is_indirect = |operand: &isa::Operand| operand.as_reg().is_some_and(|it| it.reg().is_none());
        let indexes = |inst: &Inst| inst.src.iter().chain([&inst.dst]).any(is_indirect);
        self.kernel.private_bytes > 0
            || self.kernel.scratch_bytes > 0
            || self.reached.iter().flatten().any(indexes)
    }

    fn coverage(&self) -> Coverage {
        let code = &self.kernel.code;
        let next =
            |&start: &usize| Some(start + isa::decode(self.module.target, code.get(start..)?).ok()?.size());
        let starts = std::iter::successors(Some(self.kernel.entry as usize), next)
            .take_while(|&start| start < code.len());
        let reached = self.reached.iter().flatten().count();
        Coverage { reached, instructions: starts.count().max(reached) }
    }
}

impl Kernels for Module {
    fn names(&self) -> Vec<&str> {
        self.kernels.iter().map(|kernel| &*kernel.name).collect()
    }

    fn signature(&self, kernel: usize) -> Signature<'_> {
        let kernel = &self.kernels[kernel];
        let parameters = kernel.arguments.iter().map(|argument| match argument {
            Argument::Buffer => Parameter::Buffer,
            Argument::Shared { .. } => Parameter::Shared,
            Argument::Value { bytes, type_name } => Parameter::Value { bytes: *bytes, type_name },
        });
        Signature {
            name: &kernel.name,
            wave: kernel.simd,
            max_group: kernel.max_group(),
            required_group: kernel.required_group,
            parameters: parameters.collect(),
            pointees: vec![""; kernel.arguments.len()],
            dimensions: 3,
            spare_shared: launch::shared_limit(self.target).saturating_sub(kernel.shared_bytes),
            dynamic_shared: DynamicShared::Never,
            assumptions: Assumptions::default(),
        }
    }

    fn executable<'a>(&'a self, kernel: usize) -> Box<dyn Run<'a> + 'a> {
        Box::new(Executable::new(self, &self.kernels[kernel]))
    }
}
