//! The order that releases and acquires give to the accesses of different workgroups.
//!
//! A *release* is a store or an update that is atomic on the device, or may be. They are numbered as they happen.
//! A wave that reads what one wrote, by an atomic load or update, has *observed* it. A vector clock for each address
//! would be exact, but quadratic in the workgroups. Here a wave that observes a release is taken to follow all
//! earlier ones too, so its knowledge is one number. That can hide a race, and cannot invent one.
//!
//! As on the hardware, a plain store needs a releasing fence before the release, and a plain load an acquiring
//! fence after the observation. Barriers carry both to the other waves of the workgroup.

use crate::races::Waves;
use crate::{Access, Coherence, Effect, Fence, Unordered, Workgroup};

/// A point in the run of one wave.
#[derive(Clone, Copy)]
struct Point {
    step: u64,
    wave: u8,
    barriers: u32,
    followed: Waves,
}

impl Point {
    fn of(group: &Workgroup) -> Point {
        let followed = group.races.followed();
        Point { step: group.steps, wave: group.wave as u8, barriers: group.barriers, followed }
    }

    /// `access` is of the same workgroup, and not later.
    fn follows(&self, access: &Access) -> bool {
        access.is_before(self.barriers, self.followed)
    }
}

/// The number of the last release that a wave follows.
#[derive(Clone, Copy, Default)]
struct Knowledge {
    observed: u64,
    acquired: u64,
}

impl Knowledge {
    fn join(self, other: Knowledge) -> Knowledge {
        Knowledge { observed: self.observed.max(other.observed), acquired: self.acquired.max(other.acquired) }
    }
}

/// Of one workgroup.
#[derive(Default)]
struct History {
    releases: Vec<(u64, Point)>,
    releasing_fences: Vec<Point>,
    last_store: u64,
    /// What each wave has learnt by itself.
    waves: Vec<Knowledge>,
    /// What all have known since this barrier.
    common: (u32, Knowledge),
}

impl History {
    fn knowledge(&mut self, group: &Workgroup) -> Knowledge {
        if self.common.0 != group.barriers {
            self.common = (group.barriers, self.waves.drain(..).fold(self.common.1, Knowledge::join));
        }
        let followed =
            self.waves.iter().enumerate().filter(|(wave, _)| group.races.followed() >> wave & 1 == 1);
        followed.fold(self.common.1, |all, (_, &known)| all.join(known))
    }

    fn learn(&mut self, group: &Workgroup, news: Knowledge) {
        let known = self.knowledge(group).join(news);
        self.waves.resize(self.waves.len().max(group.wave + 1), Knowledge::default());
        self.waves[group.wave] = known;
    }

    /// Whether a release up to number `last`, and from `step` on, follows the access.
    fn has_released(&self, access: &Access, step: u64, last: u64) -> bool {
        let later = &self.releases[self.releases.partition_point(|(_, it)| it.step < step)..];
        later.iter().take_while(|(number, _)| *number <= last).any(|(_, it)| it.follows(access))
    }
}

/// For a launch that runs on one thread.
#[derive(Default)]
pub struct HappensBefore {
    /// By the workgroup's number.
    histories: Vec<History>,
    releases: u64,
}

impl HappensBefore {
    fn history(&mut self, group: u64) -> &mut History {
        self.histories.resize_with(self.histories.len().max(group as usize + 1), History::default);
        &mut self.histories[group as usize]
    }

    /// By the wave whose turn it is.
    pub fn fence(&mut self, group: &Workgroup, fence: Fence) {
        let (history, now) = (self.history(group.number), Point::of(group));
        // Every wait for memory is one on some GPUs, and most add nothing.
        let recent = history.releasing_fences.iter().rev().take_while(|it| it.step > history.last_store);
        let repeats =
            |it: &Point| (it.wave, it.barriers, it.followed) == (now.wave, now.barriers, now.followed);
        if fence.releases && history.last_store > 0 && !recent.take(Waves::BITS as usize).any(repeats) {
            history.releasing_fences.push(now);
        }
        if fence.acquires {
            let observed = history.knowledge(group).observed;
            history.learn(group, Knowledge { observed, acquired: observed });
        }
    }

    /// The wave whose turn it is makes this access.
    pub(crate) fn note(&mut self, group: &Workgroup, access: &Access) {
        let (number, history) = (self.releases + 1, self.history(group.number));
        if access.effect == Effect::Store {
            history.last_store = access.step;
        }
        if access.may_release() && history.releases.last().is_none_or(|(_, it)| it.step != access.step) {
            history.releases.push((number, Point::of(group)));
            self.releases = number;
        }
    }

    /// The wave whose turn it is reads what `release`, of another workgroup, wrote.
    pub(crate) fn observe(&mut self, group: &Workgroup, release: &Access) {
        let releases = &self.history(release.group.into()).releases;
        if let Ok(at) = releases.binary_search_by_key(&release.step, |(_, it)| it.step) {
            let observed = releases[at].0;
            self.history(group.number).learn(group, Knowledge { observed, acquired: 0 });
        }
    }

    /// What is missing between an access of another workgroup and a later one, by the wave whose turn it is.
    pub(crate) fn lacks(&mut self, group: &Workgroup, earlier: &Access, later: &Access) -> Option<Unordered> {
        let Knowledge { observed, acquired } = self.history(group.number).knowledge(group);
        let history = self.history(earlier.group.into());
        if !history.has_released(earlier, earlier.step, observed) {
            return Some(Unordered::Workgroups);
        }
        let is_cached =
            |it: &Access, effect| it.effect == effect && it.marking.coherence != Coherence::Device;
        let mut visible_from = Some(earlier.step);
        if is_cached(earlier, Effect::Store) {
            let fences = &history.releasing_fences;
            let fences = &fences[fences.partition_point(|it| it.step < earlier.step)..];
            visible_from = fences.iter().find(|it| it.follows(earlier)).map(|it| it.step);
        }
        let is_known = |last| visible_from.is_some_and(|step| history.has_released(earlier, step, last));
        match () {
            () if !is_known(observed) => Some(Unordered::NoRelease),
            () if is_cached(later, Effect::Load) && !is_known(acquired) => Some(Unordered::NoAcquire),
            () => None,
        }
    }
}
