//! Decides which wave runs next, so that waves which spin on each other make progress.
//!
//! - The waves of a workgroup take turns of [`TURN`] instructions.
//! - A thread runs one workgroup to its end before it starts the next, since each resident one takes memory.
//! - A wave *spins* if it comes round to the same instruction with the same registers, having stored nothing:
//!   only another wave's store can free it. Once a whole workgroup spins, one thread takes over all that
//!   are resident. Whenever they all spin it starts as many again, and if none is left that is a deadlock.
//! - A loop that counts or stores while it waits looks like work. So a thread also starts another workgroup
//!   when none has ended for long: see [`PATIENCE`].

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

use wavecheck_launch::{Cause, Executor, Launch, Progress, Resident, Stop, Workgroup};

use super::trace::{Observed, Observer};

/// Long enough that changing waves costs nothing.
const TURN: u64 = 2048;
/// The most instructions in a loop that is seen to spin, and the turn of a wave that last did.
const SPIN_LOOP: u64 = 128;
/// Looking for a spin copies all registers twice, so the first look waits for this many rounds with no store.
const QUIET_ROUNDS: u64 = 16;
/// With `n` workgroups resident, another starts after `n²` times this many instructions in which none ended.
/// Ones that do work end within a multiple of `n`, so their number stays bounded.
const PATIENCE: u64 = 1 << 16;

/// Runs a launch on this thread. Returns how many instructions the waves ran.
pub(super) fn run_alone(
    launch: &Launch,
    executor: impl Executor,
    observer: Option<Observer>,
) -> Result<u64, Stop> {
    let grid = Grid::new(launch);
    match observer {
        Some(observer) => Worker::new(&grid, Observed { executor, observer }).finish(),
        None => Worker::new(&grid, executor).finish(),
    }
    grid.outcome()
}

/// The same, while the other threads of [`Launch::jobs`] call `help`, which is to call [`Grid::help`].
pub(super) fn run<Wave: Send>(
    launch: &Launch,
    executor: impl Executor<Wave = Wave>,
    observer: Option<Observer>,
    help: impl Fn(&Grid) -> Vec<Started<Wave>> + Sync,
) -> Result<u64, Stop> {
    let helpers = (1..launch.jobs as u64).map_while(|number| launch.group_id(number)).count();
    if helpers == 0 || observer.is_some() {
        return run_alone(launch, executor, observer);
    }
    let grid = Grid::new(launch);
    let mut worker = Worker::new(&grid, executor);
    std::thread::scope(|scope| {
        // Where the system gives no thread, the others do its share.
        let spawn = |_| std::thread::Builder::new().spawn_scoped(scope, || help(&grid)).ok();
        let threads = Vec::from_iter((0..helpers).filter_map(spawn));
        worker.share();
        for thread in threads {
            worker.started.extend(thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
    });
    worker.started.sort_by_key(|it| it.resident.group.number);
    worker.finish();
    grid.outcome()
}

/// What the threads of a launch share.
pub(super) struct Grid<'a> {
    launch: &'a Launch,
    /// The number of the next workgroup to start.
    next: AtomicU64,
    steps: AtomicU64,
    has_spun: AtomicBool,
    /// The lowest number of a workgroup that has stopped. Those before it run on, so that the stop
    /// which is reported does not depend on the threads.
    first_stopped: AtomicU64,
    /// Races are reported from one thread, so none need run on. One that waited for the stopped one would never end.
    has_raced: AtomicBool,
    stops: Mutex<Vec<(u64, Stop)>>,
}

impl<'a> Grid<'a> {
    fn new(launch: &'a Launch) -> Grid<'a> {
        let (next, steps, has_spun, has_raced, stops) = Default::default();
        Grid { launch, next, steps, has_spun, first_stopped: u64::MAX.into(), has_raced, stops }
    }

    /// Runs workgroups until none is left or one spins. Returns those that it has not finished.
    pub(super) fn help<E: Executor>(&self, executor: E) -> Vec<Started<E::Wave>> {
        let mut worker = Worker::new(self, executor);
        worker.share();
        worker.started
    }

    fn has_stopped(&self) -> bool {
        self.first_stopped.load(Relaxed) != u64::MAX
    }

    fn stop(&self, number: u64, stop: Stop) {
        self.has_raced.fetch_or(matches!(*stop.cause, Cause::GlobalRace(_)), Relaxed);
        self.first_stopped.fetch_min(number, Relaxed);
        self.stops.lock().unwrap_or_else(PoisonError::into_inner).push((number, stop));
    }

    fn outcome(self) -> Result<u64, Stop> {
        // A workgroup may have run out of steps only because it waited for one that had stopped.
        let rank = |(number, stop): &(u64, Stop)| (matches!(*stop.cause, Cause::StepLimit(_)), *number);
        let first =
            self.stops.into_inner().unwrap_or_else(PoisonError::into_inner).into_iter().min_by_key(rank);
        first.map_or(Ok(self.steps.into_inner()), |(_, stop)| Err(stop))
    }
}

/// A resident workgroup, and whether it seems to be waiting.
pub(super) struct Started<Wave> {
    resident: Resident<Wave>,
    /// The rounds of turns since one of its waves stored, reached a barrier or ended.
    quiet_rounds: u64,
    /// It did when it was last looked at, and has been quiet since.
    spins: bool,
}

/// One thread, and the workgroups that it has started.
struct Worker<'a, E: Executor> {
    grid: &'a Grid<'a>,
    executor: E,
    started: Vec<Started<E::Wave>>,
    /// How many instructions it has run since one of them ended.
    waited: u64,
}

impl<'a, E: Executor> Worker<'a, E> {
    fn new(grid: &'a Grid, executor: E) -> Worker<'a, E> {
        Worker { grid, executor, started: Vec::new(), waited: 0 }
    }

    /// Works beside other threads.
    fn share(&mut self) {
        while !self.grid.has_spun.load(Relaxed) && self.has_work() {
            self.round(false);
        }
    }

    /// Works as the only thread, to the end of the launch.
    fn finish(mut self) {
        while self.has_work() {
            self.round(false);
            if !self.all_spin() {
                continue;
            }
            // One of them may have left its loop since it was looked at.
            self.round(true);
            if self.all_spin() && self.start(self.started.len()) == 0 {
                return self.give_up();
            }
        }
    }

    fn all_spin(&self) -> bool {
        !self.started.is_empty() && self.started.iter().all(|it| it.spins)
    }

    fn has_work(&mut self) -> bool {
        if self.waited >= PATIENCE * (self.started.len() as u64).pow(2) {
            self.start(1);
        }
        !self.started.is_empty()
    }

    /// Starts up to `count` workgroups, and says how many.
    fn start(&mut self, count: usize) -> usize {
        let (Grid { launch, next, .. }, before) = (self.grid, self.started.len());
        let numbers = std::iter::repeat_with(|| next.fetch_add(1, Relaxed));
        let numbers = numbers.take(if self.grid.has_stopped() { 0 } else { count });
        for (number, id) in numbers.map_while(|number| Some((number, launch.group_id(number)?))) {
            let resident = Resident::start(&mut self.executor, number, id);
            self.started.push(Started { resident, quiet_rounds: 0, spins: false });
        }
        self.started.len() - before
    }

    /// Gives each wave a turn, and drops the workgroups that are done.
    fn round(&mut self, looks_at_all: bool) {
        let (grid, mut has_changed) = (self.grid, false);
        self.started.retain_mut(|started| {
            let Workgroup { number, steps: before, .. } = started.resident.group;
            if number > grid.first_stopped.load(Relaxed) || grid.has_raced.load(Relaxed) {
                return false;
            }
            let outcome = started.take_turns(grid, &mut self.executor, looks_at_all);
            let steps = started.resident.group.steps - before;
            grid.steps.fetch_add(steps, Relaxed);
            let goes_on =
                outcome.map_err(|stop| grid.stop(number, stop)).is_ok() && !started.resident.has_ended();
            self.waited = if goes_on { self.waited + steps } else { 0 };
            has_changed |= !goes_on;
            goes_on
        });
        // What a workgroup stored before it ended may free one that was looked at earlier in this round.
        if has_changed && looks_at_all {
            self.started.iter_mut().for_each(|it| it.spins = false);
        }
    }

    /// Every wave that is left spins, or is at a barrier behind one that does.
    fn give_up(mut self) {
        if self.grid.has_stopped() {
            return;
        }
        let waves = self.started.iter().flat_map(|it| &it.resident.waves);
        let waiting = waves.filter(|(_, progress)| *progress != Progress::Ended).count();
        let Resident { group, waves } = &mut self.started[0].resident;
        // A wave that never had another to wait for is in an endless loop, which any limit would stop.
        let is_alone = waves.len() == 1 && self.grid.launch.group_id(1).is_none();
        let cause = if is_alone {
            Cause::StepLimit(self.grid.launch.step_limit)
        } else {
            Cause::Deadlock { waiting }
        };
        group.wave = waves.iter().position(|(_, progress)| *progress == Progress::Running).unwrap_or(0);
        self.grid.stop(group.number, at(&self.executor, &waves[group.wave].0, group, cause.into()));
    }
}

/// Says which instructions a stop of this wave concerns.
fn at<E: Executor>(executor: &E, wave: &E::Wave, group: &Workgroup, mut stop: Stop) -> Stop {
    if let Cause::GlobalRace(race) = &mut *stop.cause {
        race.earlier.instruction = executor.text_at(race.earlier.address);
    }
    Stop { site: Some(Box::new(executor.site(group, executor.address(wave)))), ..stop }
}

impl<Wave> Started<Wave> {
    fn take_turns(
        &mut self,
        grid: &Grid,
        executor: &mut impl Executor<Wave = Wave>,
        must_look: bool,
    ) -> Result<(), Stop> {
        let Launch { order, step_limit, .. } = *grid.launch;
        let first_look = if grid.has_spun.load(Relaxed) { 1 } else { QUIET_ROUNDS };
        let looks = must_look || self.quiet_rounds >= first_look && self.quiet_rounds.is_power_of_two();
        let end =
            self.resident.group.steps.saturating_add(step_limit.saturating_sub(grid.steps.load(Relaxed)));
        let (turn, mut is_quiet, mut all_recur) = (if self.spins { SPIN_LOOP } else { TURN }, true, true);
        self.resident.group.has_stored = false;
        self.resident.take_turns(order, |wave, group| {
            let progress = if group.steps >= end {
                Err(Cause::StepLimit(step_limit).into())
            } else if looks {
                go_round(executor, wave, group, end).map(|(progress, recurs)| {
                    all_recur &= recurs;
                    progress
                })
            } else {
                executor.run(wave, group, end.min(group.steps + turn))
            };
            is_quiet &= matches!(progress, Ok(Progress::Running));
            progress.map_err(|stop| at(executor, wave, group, stop))
        })?;
        is_quiet &= !self.resident.group.has_stored;
        self.quiet_rounds = if is_quiet { self.quiet_rounds + 1 } else { 0 };
        self.spins = is_quiet && if looks { all_recur } else { self.spins };
        if self.spins {
            grid.has_spun.store(true, Relaxed);
        }
        Ok(())
    }
}

/// Runs a wave until it is back at the same instruction, and says whether its registers are then as they were.
fn go_round<E: Executor>(
    executor: &mut E,
    wave: &mut E::Wave,
    group: &mut Workgroup,
    end: u64,
) -> Result<(Progress, bool), Stop> {
    let state = |executor: &E, wave: &E::Wave| (executor.exec(wave), executor.registers(wave));
    let (address, before) = (executor.address(wave), state(executor, wave));
    for limit in group.steps + 1..=end.min(group.steps + SPIN_LOOP) {
        match executor.run(wave, group, limit)? {
            Progress::Running if executor.address(wave) != address => {}
            progress => return Ok((progress, state(executor, wave) == before)),
        }
    }
    Ok((Progress::Running, false))
}
