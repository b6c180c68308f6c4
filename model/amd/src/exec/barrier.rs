//! What both executors do at a barrier, and when a kernel reads a clock.

use wavecheck_core::registers::{Queue, ScalarFile};
use wavecheck_core::value::Value;
use wavecheck_launch::{Cause, GlobalMemory, Progress, Space, Workgroup};

use super::step::{Access, Pipe, SCC, Signal};
use crate::target::{Feature, Target};

const LDS_PIPES: [Pipe; 2] = [Pipe::Lds, Pipe::UnorderedLds];

/// Where an access that is about to be made is among those that a barrier can find in flight, if it can reach LDS.
#[inline]
pub fn place_for_barrier(access: &Access, target: Target, queues: &[Queue]) -> Option<(usize, u64)> {
    let queue = match access.space {
        None => usize::from(!target.has(Feature::FlatCountsInOrder)),
        Some(space) => (space == Space::Shared).then_some(0)?,
    };
    Some((queue, queues[LDS_PIPES[queue] as usize].issued()))
}

pub fn barrier(
    signal: Option<Signal>,
    waits: bool,
    queues: &[Queue],
    scalars: &mut ScalarFile,
    group: &mut Workgroup,
) -> Result<Progress, Cause> {
    if let Some(Signal { tells_first, follows_lds }) = signal {
        let in_flight = LDS_PIPES.map(|pipe| &queues[pipe as usize]).map(|it| it.retired()..it.issued());
        let is_first = group.races.signal(if follows_lds { Default::default() } else { in_flight })?;
        if tells_first {
            scalars.set(SCC, 1, Value::new(is_first.into()));
        }
    }
    if waits { group.races.wait() } else { Ok(Progress::Running) }
}

/// The model has no time. Instructions stand in for it, so that a loop that waits for the clock ends.
pub fn clock(memory: &dyn GlobalMemory, group: &Workgroup) -> Result<Value, Cause> {
    let unknown = || Cause::Unsupported("a clock, in a run that is compared with another".into());
    memory.has_clock().then_some(Value::new(group.steps)).ok_or_else(unknown)
}
