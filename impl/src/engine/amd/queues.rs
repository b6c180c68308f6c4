//! The memory operations that a wave has in flight.

use wavecheck_amd::exec::Dispatch;
use wavecheck_amd::exec::step::{Issue, Pipe, Step};
use wavecheck_core::lanes::LaneMask;
use wavecheck_core::registers::{File, Load, Queue, RegisterBytes};
use wavecheck_core::value::low_bits;
use wavecheck_launch::{Cause, Stop};

use super::wave::{Context, Wave};

/// A bit for each vector register, and then for each scalar one. It may have more than it was given.
#[derive(Default)]
pub(super) struct RegisterSet([u64; 16]);

impl RegisterSet {
    /// The registers of these bytes, as bits of two neighbouring words. None if they are too many.
    #[inline(always)]
    fn window(RegisterBytes { file, bytes }: &RegisterBytes) -> Option<([usize; 2], u128)> {
        let (start, count) = (bytes.start / 4, bytes.end.div_ceil(4).saturating_sub(bytes.start / 4));
        let word = start / 64 + if *file == File::Scalar { 12 } else { 0 };
        (count <= 64)
            .then(|| ([word % 16, (word + 1) % 16], u128::from(low_bits(count as u32)) << (start % 64)))
    }

    #[inline(always)]
    fn add(&mut self, bytes: &RegisterBytes) {
        let Some(([low, high], bits)) = Self::window(bytes) else { return self.0.fill(u64::MAX) };
        self.0[low] |= bits as u64;
        self.0[high] |= (bits >> 64) as u64;
    }

    #[inline(never)]
    fn meets_any(&self, all: &[RegisterBytes]) -> bool {
        all.iter().any(|bytes| self.meets(bytes))
    }

    #[inline(always)]
    fn meets(&self, bytes: &RegisterBytes) -> bool {
        Self::window(bytes).is_none_or(|([low, high], bits)| {
            self.0[low] & bits as u64 | self.0[high] & (bits >> 64) as u64 != 0
        })
    }
}

impl Wave {
    /// Puts an operation in its queues.
    #[inline(never)]
    pub(super) fn issue(&mut self, issue: &Issue, context: &Context) -> Result<(), Stop> {
        let lanes = if issue.pipes[..] == [Pipe::ScalarMemory] { self.size.all() } else { self.exec() };
        if let Some(into) = &issue.into {
            self.check_arrived(into, lanes, issue.follows, context.dispatch)?;
            self.awaited.add(into);
            self.has_loads = true;
        }
        for &pipe in &issue.pipes {
            let lanes = match (issue.pipes.len(), pipe.is_lds()) {
                (1, _) => lanes,
                (_, true) => context.lds_lanes,
                (_, false) => lanes - context.lds_lanes,
            };
            self.queues[pipe as usize].issue(issue.into.clone().map(|into| Load {
                into,
                lanes,
                origin: self.pc,
            }));
            self.queues[pipe as usize].wait(issue.capacities[pipe as usize]);
        }
        Ok(())
    }

    #[inline(never)]
    pub(super) fn wait(&mut self, counts: &[Option<u64>; Pipe::COUNT]) {
        for (queue, count) in self.queues.iter_mut().zip(counts) {
            count.iter().for_each(|&count| queue.wait(count));
        }
        (self.awaited, self.has_loads) = Default::default();
        for load in self.queues.iter().flat_map(Queue::loads) {
            self.awaited.add(&load.into);
            self.has_loads = true;
        }
    }

    /// False if no load is in flight into a register that the step touches.
    #[inline(always)]
    pub(super) fn may_await(&self, step: &Step) -> bool {
        self.has_loads && self.awaited.meets_any(&step.touches)
    }

    #[inline(always)]
    pub(super) fn check_arrived(
        &self,
        bytes: &RegisterBytes,
        lanes: LaneMask,
        except: Option<Pipe>,
        dispatch: &Dispatch,
    ) -> Result<(), Stop> {
        if self.awaited.meets(bytes) { self.search_queues(bytes, lanes, except, dispatch) } else { Ok(()) }
    }

    #[inline(never)]
    fn search_queues(
        &self,
        bytes: &RegisterBytes,
        lanes: LaneMask,
        except: Option<Pipe>,
        dispatch: &Dispatch,
    ) -> Result<(), Stop> {
        let lanes = if bytes.file == File::Scalar { self.size.all() } else { lanes };
        let mut queues =
            self.queues.iter().enumerate().filter(|&(n, _)| except.is_none_or(|own| !own.arrives_after(n)));
        let Some((load, register)) = queues.find_map(|(_, queue)| queue.conflict(bytes, lanes)) else {
            return Ok(());
        };
        let lane = (load.lanes & lanes).lowest().filter(|_| bytes.file == File::Vector);
        let register = dispatch.register_name(bytes.file, register);
        Err(Cause::InFlight { register, load: load.origin }.in_lane(lane))
    }
}
