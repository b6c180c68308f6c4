//! How each need came about, kept so that a fault can be explained.

use wavecheck_core::problem::{BlockId, Location, Part, Site};

use super::needs::Need;
use crate::verdict::{Loss, LostLanes, Undecided};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct TraceId(u32);

#[derive(Clone, Copy, Debug)]
pub(super) enum Event {
    Read {
        site: Site,
        part: Part,
        location: Location,
    },
    Entered(BlockId),
    /// The wrong bytes, if they are wrong, come through this move. Without it, `kept` would have been needed.
    Moved {
        site: Site,
        from: Location,
        kept: Need,
    },
    /// The lane is off at this move. Had it been on, `instead` would have been needed.
    Missed {
        site: Site,
        instead: Need,
    },
    Replaced {
        site: Site,
        loss: Loss,
        lanes: LostLanes,
    },
    Defined {
        site: Site,
        lanes: LostLanes,
    },
    Doubted(Undecided),
}

/// Chains of events that share their beginnings. A chain starts at a read, and goes back in time.
#[derive(Default)]
pub(super) struct Traces(Vec<(Event, Option<TraceId>)>);

impl Traces {
    pub(super) fn start(&mut self, event: Event) -> TraceId {
        self.0.push((event, None));
        TraceId(self.0.len() as u32 - 1)
    }

    pub(super) fn extend(&mut self, trace: TraceId, event: Event) -> TraceId {
        self.0.push((event, Some(trace)));
        TraceId(self.0.len() as u32 - 1)
    }

    /// From the read on.
    pub(super) fn events(&self, trace: TraceId) -> Vec<Event> {
        let chain = std::iter::successors(Some(trace), |id| self.0[id.0 as usize].1);
        let mut events: Vec<Event> = chain.map(|id| self.0[id.0 as usize].0).collect();
        events.reverse();
        events
    }
}
