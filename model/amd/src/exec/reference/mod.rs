//! The reference executor: one lane at a time, on one thread, with no cache and no fast path.
//!
//! - Every bit of a register, of LDS and of scratch is 0, 1 or undefined. Copying an undefined bit is
//!   allowed. One that reaches global memory, an address, a branch or exec is a fault.
//! - A load happens at once, but its registers are unusable until a wait proves that the slowest
//!   hardware is done.
//! - An instruction reads in all lanes before it writes in any. Only the lanes of a memory access take
//!   turns, in the launch's order.

mod alu;
mod cross;
mod memory;
#[cfg(test)]
mod tests;
mod wave;

use wavecheck_core::lanes::LaneMask;
use wavecheck_core::value::Value;
use wavecheck_launch::{Executor, GlobalMemory, Progress, Register, Sink, Stop, Workgroup};

pub use self::wave::Wave;
use self::wave::require;
use super::common::State;
use super::step::{Action, Condition, EXEC, M0, Step};
use super::{Dispatch, barrier, clock, place_for_barrier};

pub struct Reference<'a> {
    dispatch: &'a Dispatch<'a>,
    memory: &'a dyn GlobalMemory,
}

impl<'a> Reference<'a> {
    pub fn new(dispatch: &'a Dispatch<'a>, memory: &'a dyn GlobalMemory) -> Reference<'a> {
        Reference { dispatch, memory }
    }
}

impl Executor for Reference<'_> {
    type Wave = Wave;

    fn lds_bytes(&self) -> usize {
        self.dispatch.lds_bytes
    }

    fn waves(&mut self, id: [u32; 3]) -> Vec<Wave> {
        self.dispatch.waves(id).map(|start| Wave::new(self.dispatch, &start)).collect()
    }

    fn run(&mut self, wave: &mut Wave, group: &mut Workgroup, limit: u64) -> Result<Progress, Stop> {
        let mut progress = Progress::Running;
        while progress == Progress::Running && group.steps < limit {
            group.steps += 1;
            let mut step = self.dispatch.step_at(wave.pc)?;
            if let Some(steering) = step.steering(wave.mode, wave.scalars.get(M0, 32), wave.exec())? {
                step = self.dispatch.steered_step_at(wave.pc, steering)?;
            }
            let Reference { dispatch, memory } = *self;
            let (next, lds_lanes) = (step.next, LaneMask::NONE);
            let stepped = Instruction { dispatch, memory, wave, group, next, lds_lanes }.run(&step);
            progress = stepped.inspect_err(|_| memory.abandon(group, wave.pc))?;
        }
        Ok(progress)
    }

    fn address(&self, wave: &Wave) -> u64 {
        wave.pc
    }

    fn exec(&self, wave: &Wave) -> LaneMask {
        wave.exec()
    }

    fn registers(&self, wave: &Wave) -> Vec<Register> {
        self.dispatch.registers(&wave.scalars, |register, lane| wave.vectors[register][lane])
    }

    fn text_at(&self, address: u64) -> String {
        self.dispatch.text_at(address)
    }
}

/// An instruction that is being run, and all that it can reach.
struct Instruction<'a> {
    dispatch: &'a Dispatch<'a>,
    memory: &'a dyn GlobalMemory,
    wave: &'a mut Wave,
    group: &'a mut Workgroup,
    /// Where the wave goes on.
    next: u64,
    /// The lanes whose access has gone to LDS.
    lds_lanes: LaneMask,
}

impl Instruction<'_> {
    fn run(mut self, step: &Step) -> Result<Progress, Stop> {
        let lanes = step.action.lanes(self.wave);
        for bytes in &step.touches {
            self.check_arrived(bytes, lanes, None)?;
        }
        let progress = self.act(&step.action)?;
        if let Some(issue) = &step.issue {
            self.issue(issue)?;
            self.group.land_in_lds(self.wave.vector_memory().retired())?;
        }
        if let Some(ordering) = step.ordering {
            self.memory.retire(self.group, self.wave.pc, ordering)?;
        }
        self.wave.pc = self.next;
        Ok(progress)
    }

    fn act(&mut self, action: &Action) -> Result<Progress, Stop> {
        let wave = &mut *self.wave;
        match action {
            Action::Nothing | Action::Relative { .. } => {}
            Action::Scalar(scalar) => wave.scalar(scalar)?,
            Action::SaveExec { save, then } => {
                let width = then.meaning.result.width;
                let old = wave.scalars.get(EXEC, width);
                wave.scalar(then)?;
                wave.write_scalar(*save, width, old)?;
            }
            Action::Vector(compute) => wave.vector(std::slice::from_ref(compute))?,
            Action::Pair(pair) => wave.vector(&pair[..])?,
            Action::Several(parts) => wave.vector(parts)?,
            Action::Cross(cross) => wave.cross(cross, self.dispatch.permute_lanes())?,
            Action::Matrix(matrix) => matrix.multiply(wave, wave.mode, |bits, _| bits),
            Action::Both(both) => both.iter().try_for_each(|action| self.act(action).map(drop))?,
            Action::Access(access) => {
                self.group.races.count_stores_at(place_for_barrier(
                    access,
                    self.dispatch.object.target,
                    &wave.queues,
                ));
                self.access(access)?;
                self.group.races.count_stores_at(None);
            }
            Action::ScalarLoad { address, into, words, narrow } => {
                self.scalar_load(address, *into..*into + *words, *narrow)?
            }
            Action::Wait(counts) => {
                wave.wait(counts);
                self.group.land_in_lds(wave.vector_memory().retired())?;
            }
            Action::Branch { when: Some(condition), .. } if !holds(wave, condition)? => {}
            Action::Branch { to, .. } => self.next = *to,
            Action::Jump { link, to } => {
                let (image, after) = (self.dispatch.image, self.next);
                if let Some(to) = to {
                    self.next = require(wave.read(to, 0), Sink::Branch, None)?.wrapping_sub(image);
                }
                wave.write_scalar(*link, 64, Value::new(image + after))?;
            }
            Action::State(change) => {
                let mut state =
                    State { scalars: &mut wave.scalars, mode: &mut wave.mode, image: self.dispatch.image };
                self.next = state.change(change, self.next)?;
            }
            Action::Barrier { signal, waits } => {
                return Ok(barrier(*signal, *waits, &wave.queues, &mut wave.scalars, self.group)?);
            }
            Action::Clock { to, width } => wave.write_scalar(*to, *width, clock(self.memory, self.group)?)?,
            Action::End => {
                self.group.land_in_lds(u64::MAX)?;
                return Ok(Progress::Ended);
            }
            Action::Stop(cause) => return Err(cause.clone().into()),
        }
        Ok(Progress::Running)
    }
}

/// One defined bit that is set shows that a register is not zero, whatever its other bits are.
fn holds(wave: &Wave, condition: &Condition) -> Result<bool, Stop> {
    let value = wave.read(&condition.register, 0);
    let is_zero = value.bits & !value.undefined == 0 && require(value, Sink::Branch, None)? == 0;
    Ok(is_zero == condition.zero)
}
