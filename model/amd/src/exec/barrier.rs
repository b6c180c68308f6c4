//! What both executors do at a barrier, and when a kernel reads a clock.

use wavecheck_core::registers::{Queue, ScalarFile};
use wavecheck_core::value::Value;
use wavecheck_launch::{Cause, GlobalMemory, Progress, Workgroup};

use super::step::{SCC, Signal};

/// `lds` is the wave's queue of LDS operations.
pub fn barrier(
    signal: Option<Signal>,
    waits: bool,
    lds: &Queue,
    scalars: &mut ScalarFile,
    group: &mut Workgroup,
) -> Result<Progress, Cause> {
    if let Some(Signal { tells_first, follows_lds }) = signal {
        let is_first = group.races.signal(if follows_lds { 0..0 } else { lds.retired()..lds.issued() })?;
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
