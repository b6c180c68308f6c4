//! The fast engine for AMD. It gives the results and the faults of [`wavecheck_amd::exec::Reference`].
//!
//! An instruction is decoded when it is first reached. Arithmetic and the usual memory accesses work on blocks
//! of 32 lanes, and undefined bits are followed only in the lanes that have any. Most steps run as [micro-ops](micro_op).

mod access;
mod coalesced;
mod compute;
mod cross;
mod decoded;
mod inputs;
mod lanewise;
mod matrix;
mod micro_op;
mod monitored;
mod product;
mod queues;
mod registers;
mod scalar;
mod signature;
#[cfg(test)]
mod tests;
mod wave;

use std::ops::Range;

use wavecheck_amd::exec::Dispatch;
use wavecheck_core::lanes::LaneMask;
use wavecheck_launch::{Executor, GlobalMemory, Progress, Register, Stop, Workgroup};

pub(super) use self::decoded::Decoded;
pub(super) use self::signature::signature;
use self::wave::{Context, Wave};
use super::trials::Variation;
use super::vectorised::vectorised;
use super::{Monitor, Port};

pub(super) struct Engine<'a> {
    decoded: &'a mut Decoded,
    context: Context<'a>,
}

impl<'a> Engine<'a> {
    pub(super) fn new(
        dispatch: &'a Dispatch<'a>,
        decoded: &'a mut Decoded,
        memory: Port<'a>,
        monitor: Option<&'a Monitor>,
    ) -> Engine<'a> {
        let Range { start, end } = monitor.map_or(0..0, |_| monitored::past_constants(dispatch.object));
        let past_constants = dispatch.image + start..dispatch.image + end;
        let (workspace, staging, factors, lds_lanes) = Default::default();
        Engine {
            decoded,
            context: Context {
                dispatch,
                memory,
                monitor,
                past_constants,
                workspace,
                staging,
                factors,
                lds_lanes,
            },
        }
    }

    #[inline(always)]
    fn run_steps(&mut self, wave: &mut Wave, group: &mut Workgroup, limit: u64) -> Result<Progress, Stop> {
        while group.steps < limit {
            if self.context.monitor.is_none() && !wave.mode.steers_vectors() {
                let Context { dispatch, workspace, .. } = &mut self.context;
                group.steps += self.decoded.run_micro_ops(wave, dispatch, limit - group.steps, workspace);
            }
            if group.steps < limit {
                group.steps += 1;
                let progress = self.step_in_full(wave, group)?;
                if progress != Progress::Running {
                    return Ok(progress);
                }
            }
        }
        Ok(Progress::Running)
    }

    /// Apart from the loop over micro-ops, which is then left enough of the host's registers.
    #[inline(never)]
    fn step_in_full(&mut self, wave: &mut Wave, group: &mut Workgroup) -> Result<Progress, Stop> {
        let (ready, context) = (self.decoded.next_step(self.context.dispatch, wave)?, &mut self.context);
        vectorised(
            wave,
            #[inline(always)]
            move |wave| {
                wave.step(ready, context, group).inspect_err(|_| context.memory.abandon(group, wave.pc))
            },
        )
    }
}

impl Executor for Engine<'_> {
    type Wave = Wave;

    fn lds_bytes(&self) -> usize {
        self.context.dispatch.lds_bytes
    }

    fn waves(&mut self, id: [u32; 3]) -> Vec<Wave> {
        let dispatch = self.context.dispatch;
        let mut waves = Vec::from_iter(dispatch.waves(id).map(|start| Wave::new(dispatch, &start)));
        match self.context.memory.memory.trial.as_ref().and_then(|trial| trial.variation) {
            Some(Variation::Registers(leftovers)) => waves.iter_mut().for_each(|wave| wave.fill(leftovers)),
            Some(Variation::Turns { are_reversed: true }) => waves.reverse(),
            _ => {}
        }
        waves
    }

    fn run(&mut self, wave: &mut Wave, group: &mut Workgroup, limit: u64) -> Result<Progress, Stop> {
        vectorised(
            wave,
            #[inline(always)]
            move |wave| self.run_steps(wave, group, limit),
        )
    }

    fn address(&self, wave: &Wave) -> u64 {
        wave.pc
    }

    fn exec(&self, wave: &Wave) -> LaneMask {
        wave.exec()
    }

    fn registers(&self, wave: &Wave) -> Vec<Register> {
        self.context.dispatch.registers(&wave.scalars, |register, lane| wave.vectors[register].get(lane))
    }

    fn text_at(&self, address: u64) -> String {
        self.context.dispatch.text_at(address)
    }
}
