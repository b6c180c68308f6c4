//! Runs both builds on one input.

use serde::Serialize;
use wavecheck_launch::{Cause, Order, Stop};

use super::build::{Build, Manner, Ran};
use super::search::{Input, Magnitude};
use super::stores::{self, Padding};
use super::variables;
use crate::report::{Diagnostic, Status};

/// An unoptimised build takes some tens of times the instructions of an optimised one.
const SLOWDOWN: u64 = 100;
/// A build that runs this long on a small input, which the other is through with a thousand times sooner, hangs.
const HANG_STEPS: u64 = 4_000_000;
const SMALL_INTEGER: f64 = 300.0;

/// Why an input shows nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reason {
    /// The first build faults on it.
    Fault,
    StepLimit,
    /// With this and all that follow, the builds do differ on it.
    Race,
    AtomicOrder,
    Overflow,
    DivisionByZero,
    Overrun,
    Boolean,
    Unaligned,
    Uncovered,
    /// Only the second build ran too long.
    Unfinished,
}

impl Reason {
    pub fn hides_a_difference(self) -> bool {
        self >= Reason::Race
    }

    /// To follow "on which".
    pub fn clause(self) -> &'static str {
        match self {
            Reason::Fault => "the first build faults",
            Reason::StepLimit => "the first build runs too long",
            Reason::Race => "they differ but the first build races",
            Reason::AtomicOrder => "they differ but the order of work items matters",
            Reason::Overflow => "they differ but signed or float arithmetic may overflow",
            Reason::DivisionByZero => "they differ but an integer is divided by zero",
            Reason::Overrun => "they differ but an index may leave a private or constant array",
            Reason::Unaligned => "they differ but Triton may assume multiples of 16",
            Reason::Uncovered => "they differ but the grid may not cover the tiles of both",
            Reason::Boolean => "they differ but a `bool` may be neither 0 nor 1",
            Reason::Unfinished => "only the second build runs too long",
        }
    }
}

/// What equal runs showed.
pub(super) struct Agreement {
    pub(super) words: usize,
    /// So many of them are equal only but for rounding.
    pub(super) rounded: usize,
    pub(super) is_clean: bool,
    pub(super) visited: [Vec<usize>; 2],
}

impl Agreement {
    pub(super) fn of([first, second]: [Ran; 2]) -> Agreement {
        let count =
            |wanted: fn(u64) -> bool| first.seeded.stored().filter(|it| wanted(it.1.undefined)).count();
        let words = count(|undefined| undefined != u64::from(u32::MAX));
        // Padding can be undefined, but hardly half of all that is stored.
        let is_clean = words > 2 * count(|undefined| undefined != 0) && !first.seeded.has_overlaps();
        let words = words + first.variables.iter().map(|it| it.changed_words).sum::<usize>();
        Agreement { words, rounded: 0, is_clean, visited: [first.visited, second.visited] }
    }
}

pub(super) enum Outcome {
    Same(Agreement),
    /// With the stop of the first build, if it had one.
    Void(Reason, Option<Diagnostic>),
    /// A fault, or why the kernel cannot be said to hold.
    Finding(Diagnostic),
}

/// The two builds of one kernel.
pub(super) struct Pair<'a> {
    pub(super) builds: [Build<'a>; 2],
    pub(super) names: [&'a str; 2],
    pub(super) padding: Padding,
    pub(super) is_exact: bool,
    pub(super) is_brief: bool,
    /// How many more times the second build may run for [`HANG_STEPS`].
    pub(super) patience: u32,
    /// Whether a difference may come of a grid that is too small.
    pub(super) may_grow_grid: bool,
    /// Whether any workgroup up to the largest may be tried.
    pub(super) may_grow_group: bool,
}

impl Pair<'_> {
    pub(super) fn work(&self) -> u64 {
        self.builds.iter().map(|build| build.work).sum()
    }

    pub(super) fn stopped(&self, side: usize, stop: &Stop) -> Diagnostic {
        Diagnostic::from(stop.clone()).note(format!("in {}", self.names[side]))
    }

    /// If it `reorders`, the second build also runs with its work items in the opposite order.
    pub(super) fn trial(&mut self, input: &Input, step_limit: u64, reorders: bool) -> Outcome {
        let mut manners = [Manner { step_limit, ..Manner::default() }; 2];
        let first = self.builds[0].run(input, manners[0]);
        let steps = match &first.steps {
            Ok(steps) => *steps,
            Err(stop) => {
                let reason = match *stop.cause {
                    Cause::BadLaunch(_) | Cause::Unsupported(_) => {
                        return Outcome::Finding(self.stopped(0, stop));
                    }
                    Cause::StepLimit(_) => Reason::StepLimit,
                    _ => Reason::Fault,
                };
                return Outcome::Void(reason, Some(self.stopped(0, stop).with_status(Status::Undecided)));
            }
        };
        manners[1].step_limit = step_limit.max(steps.saturating_mul(SLOWDOWN).min(8 * step_limit));
        let mut second = self.builds[1].run(input, manners[1]);
        if matches!(second.cause(), Some(Cause::StepLimit(_))) && self.strays([&first, &second]).is_empty() {
            let is_small =
                input.magnitude() <= Magnitude::Small && input.integers().all(|it| it <= SMALL_INTEGER);
            if !is_small || self.patience == 0 || steps > HANG_STEPS / 1000 {
                return Outcome::Void(Reason::Unfinished, None);
            }
            (self.patience, manners[1].step_limit) =
                (self.patience - 1, HANG_STEPS.max(manners[1].step_limit));
            second = self.builds[1].run(input, manners[1]);
        }
        match &second.steps {
            Err(stop) if matches!(*stop.cause, Cause::BadLaunch(_) | Cause::Unsupported(_)) => {
                return Outcome::Finding(self.stopped(1, stop));
            }
            Ok(_) if self.agree(&first, &second) => {
                if variables::difference([&first, &second]).is_some() {
                    return self.examine_variables(input, manners);
                }
            }
            _ => return self.examine(input, manners),
        }
        if second.seeded.has_overlaps()
            && !first.seeded.has_overlaps()
            && let Some(diagnostic) = self.lone_race(input, manners)
        {
            return Outcome::Finding(diagnostic);
        }
        // A race can give the right result in the one order that the model usually runs.
        if reorders && input.shape.items() > 1 && !first.seeded.has_overlaps() {
            manners[1].order = Order::Descending;
            let reordered = self.builds[1].run(input, manners[1]);
            if !(reordered.steps.is_ok() && self.agree(&first, &reordered))
                && let finding @ Outcome::Finding(_) = self.examine(input, manners)
            {
                return finding;
            }
        }
        Outcome::Same(Agreement::of([first, second]))
    }

    pub(super) fn agree(&self, first: &Ran, second: &Ran) -> bool {
        stores::differences(&first.seeded, &second.seeded, &self.padding).is_empty()
    }

    /// What the second build has changed and the first never stores to. That is wrong however it would go on.
    pub(super) fn strays(&self, [first, second]: [&Ran; 2]) -> Vec<stores::Difference> {
        let mut found = stores::differences(&first.seeded, &second.seeded, &self.padding);
        found.retain(|it| !first.seeded.is_stored(it.address));
        found
    }
}
