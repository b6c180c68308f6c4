//! Runs a launch under the model's search for races on global memory, at little cost and with one verdict for any
//! number of threads.
//!
//! A launch starts on two guesses. If one fails, its stores are undone and it starts again without that guess.
//!
//! - A buffer that is loaded from before any store is only ever loaded from. Those loads are not recorded.
//! - No workgroup depends on another, so that their order cannot matter and any thread may run any. The only
//!   memory that they may share is that of atomic operations which return nothing. Otherwise one thread runs all.

mod footprint;
mod watch;

use wavecheck_launch::{Launch, Stop};

pub(super) use self::footprint::Footprint;
use self::watch::Plan;
pub(super) use self::watch::Watch;
use super::Memory;
use super::trials::Trial;

/// `attempt` runs the launch that it is given. It is called only once if the run `is_final`, as one that is
/// observed is. `of_host` are buffers that the runtime shares with the kernel, whose accesses are not checked.
pub(super) fn run(
    launch: &Launch,
    memory: &mut Memory,
    is_final: bool,
    of_host: &[u64],
    mut attempt: impl FnMut(&Launch, &Memory, Option<&Watch>) -> Result<u64, Stop>,
) -> Result<u64, Stop> {
    let alone = || Launch { jobs: 1, ..launch.clone() };
    // Seeded memory has its own record, by work items, from which a comparison learns what inputs to leave out.
    if launch.allows_races || memory.is_seeded() {
        return if of_host.is_empty() {
            attempt(launch, memory, None)
        } else {
            attempt(&alone(), memory, None)
        };
    }
    let mut plan = if is_final { Plan::without_guesses() } else { Plan::default() };
    loop {
        let watch = Watch::new(launch, memory, plan.clone(), of_host);
        let outcome = if plan.is_serial {
            attempt(&alone(), memory, Some(&watch))
        } else {
            attempt(launch, memory, Some(&watch))
        };
        let Some(next) = watch.next_plan() else {
            if memory.trial.as_ref().is_some_and(|trial| trial.needs_undo(&outcome)) {
                let undo = Some(watch.into_undo());
                memory.trial = memory.trial.take().map(|trial| Trial { undo, ..trial });
            }
            return outcome;
        };
        plan = next;
        for (address, snapshot) in watch.into_undo() {
            memory.restore(address, &snapshot).expect("they were read from there");
        }
    }
}
