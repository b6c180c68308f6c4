//! A fuzzing campaign on every core, which outlasts a panic or a hang in any one case.

use std::collections::BTreeMap;
use std::num::NonZeroU64;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use arbitrary::Unstructured;
use wavecheck_driver::backend::{Backend, Case, Effort, Fault, Judgement, Kind, Oracle};
use wavecheck_driver::report::{Outcome, Status};
use wavecheck_impl::target::Target;
use wavecheck_interop::tool::ToolError;
use wavecheck_interop::tool::clock::Instant;

use crate::generate::{bytes_of, case_for_waves};
use crate::reduce::reduce;

/// One case in so many gets the slow oracles too.
const THOROUGH_ODDS: u64 = 64;
const TICK: Duration = Duration::from_millis(100);

/// Shard `index` of `count` takes the seeds that are `index` past a multiple of `count` from the first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shard {
    pub index: u64,
    pub count: NonZeroU64,
}

#[derive(Clone, Debug)]
pub struct Campaign {
    pub backend: Backend,
    /// The back end must build for each.
    pub targets: Vec<Target>,
    pub limits: Limits,
}

/// Which seeds a campaign takes, and when it ends.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub first_seed: u64,
    /// How many seeds all shards have together.
    pub seeds: u64,
    pub shard: Shard,
    /// Reducing a finding may go on after this.
    pub duration: Duration,
    pub stops_at_first: bool,
    /// Different faults can be of one kind, so this many of each are reduced before the rest are only counted.
    pub kept_per_kind: u64,
    pub jobs: usize,
    /// How long a case may take before it counts as a hang, and how long it may be reduced.
    pub patience: Duration,
}

#[derive(Clone, Debug, Default)]
pub struct Tally {
    /// The cases that ran to a verdict.
    pub programs: u64,
    pub statements: u64,
    /// What the generator made that was not valid.
    pub rejected: u64,
    /// How many cases were undecided, for each reason.
    pub undecided: BTreeMap<String, u64>,
    pub faults: BTreeMap<Kind, u64>,
}

impl Tally {
    pub fn outcome(self) -> Outcome<Tally> {
        let without_verdict = self.rejected + self.undecided.values().sum::<u64>();
        Outcome::new(status_of(self.faults.values().sum(), self.programs, without_verdict), self)
    }
}

/// A campaign passes only if it found no fault, and at least half of its cases reached a verdict.
pub(crate) fn status_of(faults: u64, with_verdict: u64, without_verdict: u64) -> Status {
    if faults > 0 {
        Status::Fault
    } else if with_verdict > 0 && with_verdict >= without_verdict {
        Status::Holds
    } else {
        Status::Undecided
    }
}

pub struct Finding {
    pub seed: u64,
    pub case: Case,
    pub fault: Fault,
    /// How long into the campaign it was first seen.
    pub found_after: Duration,
}

pub enum Event {
    Progress(Tally),
    /// As it was generated. It is to be kept until the same seed comes reduced.
    Found(Finding),
    Reduced(Finding),
}

struct Shared {
    campaign: Campaign,
    started: Instant,
    next: AtomicU64,
    is_over: AtomicBool,
    tally: Mutex<Tally>,
}

/// What one thread is judging, and since when. None once it has ended.
type Activity = Arc<Mutex<Option<(Instant, Option<u64>)>>>;

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Campaign {
    /// The case that a seed stands for, whatever the shard.
    pub fn case(&self, seed: u64) -> Case {
        let target = self.targets[(seed % self.targets.len() as u64) as usize];
        let (waves, dialect) = (self.backend.wave_sizes(target), self.backend.dialect());
        case_for_waves(&mut Unstructured::new(&bytes_of(seed)), target, &waves, dialect)
    }

    /// The `n`th seed of this shard.
    pub fn seed(&self, n: u64) -> Option<u64> {
        let offset = n.checked_mul(self.limits.shard.count.get())?.checked_add(self.limits.shard.index)?;
        (offset < self.limits.seeds).then(|| self.limits.first_seed.wrapping_add(offset))
    }

    /// The seeds that are judged together. They share a target, so that the compiler starts once for each wave size.
    fn batch(&self, index: u64) -> Vec<u64> {
        let (size, targets) = (self.backend.batch() as u64, self.targets.len() as u64);
        let first = index / targets * targets * size + index % targets;
        (0..size).map_while(|n| self.seed(first + n * targets)).collect()
    }

    /// `observe` is called on this thread. An error from it ends the campaign.
    pub fn run<E: From<ToolError>>(
        self,
        mut observe: impl FnMut(Event) -> Result<(), E>,
    ) -> Result<Tally, E> {
        let (jobs, (sender, events)) = (self.limits.jobs, mpsc::channel());
        let shared = Arc::new(Shared {
            campaign: self,
            started: Instant::now(),
            next: 0.into(),
            is_over: false.into(),
            tally: Mutex::default(),
        });
        let mut workers: Vec<Activity> =
            (0..jobs).map(|_| shared.spawn(&sender)).collect::<Result<_, _>>()?;
        let mut watch = || loop {
            let is_idle = workers.iter().all(|activity| lock(activity).is_none());
            match events.recv_timeout(if is_idle { Duration::ZERO } else { TICK }) {
                Ok(event) => event.transpose()?.into_iter().try_for_each(&mut observe)?,
                Err(_) if is_idle => return Ok(()),
                Err(_) => observe(Event::Progress(lock(&shared.tally).clone()))?,
            }
            for activity in &mut workers {
                // A thread cannot be stopped, so a stuck one is left behind.
                let stuck = lock(activity).take_if(|(since, _)| {
                    since.elapsed() > shared.campaign.limits.patience && shared.campaign.backend.batch() == 1
                });
                if let Some((_, seed)) = stuck {
                    seed.and_then(|seed| shared.hang(seed))
                        .into_iter()
                        .try_for_each(|finding| observe(Event::Reduced(finding)))?;
                    *activity = shared.spawn(&sender)?;
                }
            }
        };
        let watched: Result<(), E> = watch();
        shared.is_over.store(true, Relaxed);
        watched.map(|()| lock(&shared.tally).clone())
    }
}

/// None only wakes the watching thread.
type Message = Option<Result<Event, ToolError>>;

impl Shared {
    fn spawn(self: &Arc<Shared>, sender: &Sender<Message>) -> Result<Activity, ToolError> {
        let activity = Arc::new(Mutex::new(Some((Instant::now(), None))));
        let (shared, sender, own) = (self.clone(), sender.clone(), activity.clone());
        let spawned = thread::Builder::new().spawn(move || {
            // Nobody listens once the campaign has failed, and then there is nothing to tell.
            let error = shared.work(&own, &|event| drop(sender.send(Some(Ok(event))))).err();
            drop(sender.send(error.map(Err)));
            lock(&own).take();
            drop(sender.send(None));
        });
        spawned.map(|_| activity).map_err(|cause| ToolError::Io { program: "a thread".to_owned(), cause })
    }

    fn work(&self, activity: &Activity, tell: &impl Fn(Event)) -> Result<(), ToolError> {
        let campaign = &self.campaign;
        let begin = |seed| lock(activity).as_mut().map(|state| *state = (Instant::now(), seed)).is_some();
        while !self.is_over.load(Relaxed) && self.started.elapsed() < campaign.limits.duration {
            let mut seeds = campaign.batch(self.next.fetch_add(1, Relaxed));
            if seeds.is_empty() || !begin(Some(seeds[0])) {
                break;
            }
            let (count, mut cases) = (seeds.len(), Vec::new());
            seeds.retain(|&seed| {
                Some(campaign.case(seed))
                    .filter(|case| wavecheck_interop::wave::validate(&case.program).is_ok())
                    .map(|case| cases.push(case))
                    .is_some()
            });
            lock(&self.tally).rejected += (count - seeds.len()) as u64;
            let effort = if seeds
                .first()
                .is_some_and(|seed| (seed / campaign.targets.len() as u64).is_multiple_of(THOROUGH_ODDS))
            {
                Effort::Thorough
            } else {
                Effort::Quick
            };
            let outcomes = campaign.backend.judge(&cases, effort)?;
            // All are told before any is reduced, so that an interrupt loses none.
            let mut found = Vec::new();
            for ((seed, case), outcome) in seeds.into_iter().zip(cases).zip(outcomes) {
                let Some(fault) = self.count(seed, &case, outcome) else { continue };
                let found_after = self.started.elapsed();
                // The slow oracles may see the same fault sooner, and they are what replays it.
                let fault = if let Judgement::Fault(first) = campaign.backend.judge_one(&case)? {
                    first
                } else {
                    fault
                };
                tell(Event::Found(Finding { seed, case: case.clone(), fault: fault.clone(), found_after }));
                found.push(Finding { seed, case, fault, found_after });
            }
            for Finding { seed, case, fault, found_after } in found {
                let case = reduce(
                    case,
                    &campaign.backend,
                    &fault.kind,
                    Instant::now() + campaign.limits.patience,
                    || _ = begin(None),
                );
                let fault = if let Judgement::Fault(last) = campaign.backend.judge_one(&case)? {
                    last
                } else {
                    fault
                };
                tell(Event::Reduced(Finding { seed, case, fault, found_after }));
            }
        }
        Ok(())
    }

    /// Returns the fault, if it is one that is worth reducing.
    fn count(&self, seed: u64, case: &Case, outcome: Judgement) -> Option<Fault> {
        if outcome != Judgement::Holds {
            log::debug!("seed {seed}: {outcome:?}");
        }
        let mut tally = lock(&self.tally);
        if let Judgement::Undecided(reason) = outcome {
            *tally.undecided.entry(reason).or_default() += 1;
            return None;
        }
        tally.programs += 1;
        tally.statements += case.program.size() as u64;
        let Judgement::Fault(fault) = outcome else { return None };
        let seen = tally.faults.entry(fault.kind.clone()).or_default();
        *seen += 1;
        let was_over = self.campaign.limits.stops_at_first && self.is_over.swap(true, Relaxed);
        (*seen <= self.campaign.limits.kept_per_kind && !was_over).then_some(fault)
    }

    fn hang(&self, seed: u64) -> Option<Finding> {
        let (case, message) = (
            self.campaign.case(seed),
            format!("compiling it did not end within {:?}", self.campaign.limits.patience),
        );
        let fault = self.count(seed, &case, Judgement::fault(Oracle::Compiler, "hang", message))?;
        Some(Finding { seed, case, fault, found_after: self.started.elapsed() })
    }
}
