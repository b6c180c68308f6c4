//! Runs a kernel of a code object.
//!
//! An instruction is decoded when it is first reached, and made into a step that has no encoding left in
//! it. Workgroups can run in parallel. The waves of one take turns, each running up to its next barrier.
//!
//! ```no_run
//! # use wavecheck_amd::{exec::{Executable, Given, Launch}, object::CodeObject};
//! # use wavecheck_core::memory::Memory;
//! # fn example(object: &CodeObject) -> Result<(), wavecheck_amd::exec::Stop> {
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
mod float;
mod form;
mod lanewise;
mod launch;
mod matrix;
mod meanings;
pub mod one_lane;
mod prepare;
mod races;
mod step;
mod stop;
mod trace;
mod wave;

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use wavecheck_core::memory::{Bytes, Memory};

pub use self::form::Form;
pub use self::launch::{Given, Launch};
pub use self::stop::{Cause, Sink, Site, Space, Stop};
pub use self::trace::{Change, Traced};

use self::launch::Dispatch;
use self::step::{Access, Action, Address, Step};
use self::wave::{Progress, Surroundings, Wave};
use crate::descriptor::Setting;
use crate::object::{CodeObject, Kernel};

/// How much of a kernel has run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Coverage {
    /// The instructions that some wave has reached.
    pub reached: usize,
    /// The instructions of the kernel, and of the functions that it has called.
    pub instructions: usize,
}

/// A kernel, with those of its instructions that have been reached so far.
pub struct Executable<'a> {
    object: &'a CodeObject,
    kernel: &'a Kernel,
    /// For each word of code: 0, or one more than the index of the step that starts there.
    step_at: Vec<u32>,
    steps: Vec<Step>,
    tracer: Option<Box<dyn FnMut(Traced) + 'a>>,
}

/// What the threads of a launch share.
#[derive(Default)]
struct Tally {
    next_group: AtomicU64,
    steps: AtomicU64,
}

/// A number of a workgroup that no launch reaches.
const STOPPED: u64 = 1 << 63;

impl<'a> Executable<'a> {
    pub fn new(object: &'a CodeObject, kernel: &'a Kernel) -> Executable<'a> {
        let words = (object.code.end - object.code.start).div_ceil(4);
        Executable { object, kernel, step_at: vec![0; words as usize], steps: Vec::new(), tracer: None }
    }

    /// Hands each instruction that runs from now on to `tracer`. Workgroups then run one after another.
    pub fn trace(&mut self, tracer: impl FnMut(Traced) + 'a) {
        self.tracer = Some(Box::new(tracer));
    }

    /// Runs every workgroup, and returns how many instructions the waves ran. The code object and the
    /// arguments are added to `memory` as buffers.
    pub fn run(&mut self, launch: &Launch, memory: &mut Memory) -> Result<u64, Stop> {
        let dispatch = Dispatch::new(self.object, self.kernel, launch, memory)?;
        let (object, kernel, memory, tally) = (self.object, self.kernel, &*memory, Tally::default());
        let helpers = (1..launch.jobs as u64)
            .take_while(|&n| self.tracer.is_none() && launch.group_id(n).is_some())
            .count();
        let help = || Executable::new(object, kernel).run_groups(&dispatch, memory, &tally);
        let stops = std::thread::scope(|scope| {
            let helpers: Vec<_> = (0..helpers).map(|_| scope.spawn(help)).collect();
            let own = self.run_groups(&dispatch, memory, &tally);
            let theirs = helpers
                .into_iter()
                .map(|it| it.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
            theirs.chain([own]).filter_map(Result::err).min_by_key(|(number, _)| *number)
        });
        stops.map_or(Ok(tally.steps.into_inner()), |(_, stop)| Err(stop))
    }

    /// Takes workgroups until none is left. A stop comes with its workgroup's number.
    fn run_groups(&mut self, dispatch: &Dispatch, memory: &Memory, tally: &Tally) -> Result<(), (u64, Stop)> {
        let mut around = Surroundings::new(memory, dispatch.image, dispatch.launch.step_limit);
        loop {
            let number = tally.next_group.fetch_add(1, Relaxed);
            let Some(id) = dispatch.launch.group_id(number).filter(|_| number < STOPPED) else {
                return Ok(());
            };
            let (mut waves, before) = (dispatch.waves(id), tally.steps.load(Relaxed));
            (0..).zip(&mut waves).for_each(|(at, wave)| wave.number = (number as u32) << 5 | at);
            (around.shared, around.steps) = (Bytes::undefined(dispatch.shared_bytes as usize), before);
            around.races.watch(if waves.len() > 1 { around.shared.size() } else { 0 });
            if let Err(stop) = self.run_group(id, waves, &mut around) {
                tally.next_group.fetch_or(STOPPED, Relaxed);
                return Err((number, stop));
            }
            tally.steps.fetch_add(around.steps - before, Relaxed);
        }
    }

    /// A wave that has ended no longer holds the others at a barrier.
    fn run_group(
        &mut self,
        group: [u32; 3],
        waves: Vec<Wave>,
        around: &mut Surroundings<'_>,
    ) -> Result<(), Stop> {
        let mut waves: Vec<_> = waves.into_iter().map(Some).collect();
        while waves.iter().any(Option::is_some) {
            around.races.pass_barrier();
            for (index, slot) in waves.iter_mut().enumerate() {
                let Some(wave) = slot else { continue };
                around.races.start_turn(index);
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
                let progress =
                    progress.map_err(|stop| Stop { site: Some(Box::new(site(self, wave.pc))), ..stop })?;
                slot.take_if(|_| progress == Progress::Ended);
            }
        }
        Ok(())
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
        let (mut progress, [_, agprs]) = (None, self.kernel.descriptor.vector_files(self.object.target));
        while progress.is_none() && around.steps < around.step_limit {
            let before = wave.clone();
            progress = self.run_wave(wave, around, around.steps + 1)?;
            let traced = Traced {
                site: site(self, before.pc),
                exec: before.exec(),
                changes: trace::changes(&before, wave, agprs.start),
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
            *slot = self.steps.len() as u32;
        }
        Ok(&self.steps[*slot as usize - 1])
    }

    /// The instruction at `address` in the assembler's syntax, or `?` if there is none.
    pub fn text_at(&self, address: u64) -> String {
        prepare::text_at(self.object, self.kernel.descriptor.wave(), address)
            .unwrap_or_else(|| "?".to_owned())
    }

    /// Whether a run has indexed registers or scratch by a value. Past the end of an array there, each
    /// build finds whatever its compiler happened to put next.
    pub fn has_indexed_private_data(&self) -> bool {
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

    /// What all runs so far have reached.
    pub fn coverage(&self) -> Coverage {
        let CodeObject { code, functions, .. } = self.object;
        let reached = |address: u64| self.step_at[(address - code.start) as usize / 4] != 0;
        let entered = functions
            .iter()
            .filter(|f| code.contains(&f.start) && (f.start == self.kernel.entry || reached(f.start)));
        let instructions: usize = entered.map(|function| self.count_instructions(function)).sum();
        Coverage { reached: self.steps.len(), instructions: instructions.max(self.steps.len()) }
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
