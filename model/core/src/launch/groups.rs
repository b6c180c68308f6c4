//! Hands the workgroups of a launch to the threads that run them.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

use super::{Launch, Stop};

/// A number of a workgroup that no launch reaches.
const STOPPED: u64 = 1 << 63;

/// A workgroup that is about to run.
#[derive(Clone, Copy, Debug)]
pub struct Group {
    pub number: u64,
    pub id: [u32; 3],
    /// How many instructions the launch has run so far.
    pub steps: u64,
}

pub struct Groups<'a> {
    launch: &'a Launch,
    next: AtomicU64,
    steps: AtomicU64,
    /// Each with the number of its workgroup.
    stops: Mutex<Vec<(u64, Stop)>>,
}

impl Groups<'_> {
    /// Calls `own` on this thread, and `help` on up to `jobs - 1` others. Returns how many instructions
    /// ran, or the stop of the first workgroup that has one.
    pub fn share(
        launch: &Launch,
        jobs: usize,
        own: impl FnOnce(&Groups),
        help: impl Fn(&Groups) + Sync,
    ) -> Result<u64, Stop> {
        let groups = Groups { launch, next: 0.into(), steps: 0.into(), stops: Mutex::default() };
        std::thread::scope(|scope| {
            for _ in (1..jobs as u64).map_while(|number| launch.group_id(number)) {
                // Where the system gives no thread, the others do its share.
                let _ = std::thread::Builder::new().spawn_scoped(scope, || help(&groups));
            }
            own(&groups);
        });
        let stops = groups.stops.into_inner().unwrap_or_else(PoisonError::into_inner);
        let first = stops.into_iter().min_by_key(|(number, _)| *number);
        first.map_or(Ok(groups.steps.into_inner()), |(_, stop)| Err(stop))
    }

    /// Takes workgroups until none is left. `run` returns [`Group::steps`] plus those that it ran.
    pub fn take_all(&self, mut run: impl FnMut(Group) -> Result<u64, Stop>) {
        while let number @ ..STOPPED = self.next.fetch_add(1, Relaxed)
            && let Some(id) = self.launch.group_id(number)
        {
            let steps = self.steps.load(Relaxed);
            match run(Group { number, id, steps }) {
                Ok(after) => _ = self.steps.fetch_add(after - steps, Relaxed),
                Err(stop) => {
                    self.next.fetch_or(STOPPED, Relaxed);
                    self.stops.lock().unwrap_or_else(PoisonError::into_inner).push((number, stop));
                }
            }
        }
    }
}
