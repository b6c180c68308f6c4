//! Turns the trace of a need that failed into a fault that names its cause.

use wavecheck_core::problem::{Edit, Lanes, Layout, Location, Site};

use super::trace::{Event, TraceId};
use super::{Search, Start};
use crate::verdict::{Loss, LostLanes, LostValue, Undecided};

impl Search<'_> {
    pub(super) fn reason_for_doubt(&self, trace: TraceId) -> Option<Undecided> {
        let mut events = self.traces.events(trace).into_iter();
        events.find_map(|event| if let Event::Doubted(why) = event { Some(why) } else { None })
    }

    pub(super) fn explain(&mut self, trace: TraceId) -> LostValue {
        let events = self.traces.events(trace);
        let Event::Read { site: reader, part, location } = events[0] else {
            unreachable!("a trace starts at a read")
        };
        let definition = events
            .iter()
            .find_map(|event| if let Event::Defined { site, .. } = event { Some(*site) } else { None });
        let block = self.code.problem.block_of(self.code.allocation.inst_at(reader));
        let mut lost = LostValue {
            loss: Loss::NeverArrives,
            reader,
            part,
            location,
            culprit: reader,
            lost_from: location,
            lanes: LostLanes::Active,
            definition: definition.unwrap_or(reader),
            moves: Vec::new(),
            path: vec![block],
        };
        for event in events {
            let (site, loss, lanes) = match event {
                Event::Missed { site: site @ Site::Edit(index), instead }
                    if self.holds(Start::BeforeEdit(index, instead)) =>
                {
                    (site, Loss::StaleLanes, LostLanes::Inactive)
                }
                Event::Moved { site: site @ Site::Edit(index), kept, .. }
                    if self.holds(Start::BeforeEdit(index, kept)) =>
                {
                    self.overwriting_move(site, index)
                }
                Event::Moved { site, from, .. } => {
                    lost.moves.insert(0, site);
                    lost.lost_from = from;
                    continue;
                }
                Event::Entered(block) => {
                    lost.path.insert(0, block);
                    continue;
                }
                Event::Replaced { site, loss, lanes } => (site, loss, lanes),
                Event::Defined { site, lanes } => (site, Loss::NeverArrives, lanes),
                Event::Read { .. } | Event::Missed { .. } | Event::Doubted(_) => continue,
            };
            return LostValue { culprit: site, loss, lanes, ..lost };
        }
        lost
    }

    fn holds(&mut self, start: Start) -> bool {
        self.run(start) == Ok(None)
    }

    /// The fault of a move whose target held the right bytes until then.
    fn overwriting_move(&self, site: Site, index: usize) -> (Site, Loss, LostLanes) {
        let (to, lanes) = match self.code.allocation.edits[index].1 {
            Edit::Move { to, lanes, .. } | Edit::Destroy { at: to, lanes, .. } => (to, lanes),
            Edit::Swap { bank, offsets, lanes, .. } => {
                (Location::Register { bank, offset: offsets[0] }, lanes)
            }
            Edit::Rematerialize { .. } => return (site, Loss::Overwritten, LostLanes::Active),
        };
        match (to, self.code.problem.banks[to.bank()].layout, lanes) {
            (Location::Lane { lane, .. }, ..) => (site, Loss::Overwritten, LostLanes::One(lane)),
            (_, Layout::Across, Lanes::Running) => (site, Loss::Overwritten, LostLanes::Active),
            (_, Layout::Across, Lanes::All) => (site, Loss::InactiveLanes, LostLanes::Inactive),
            _ => (site, Loss::Overwritten, LostLanes::All),
        }
    }
}
