//! Finds the masked writes of WWM values that are kills, since no inactive lane needs what they replace.
//!
//! Any other masked write is a read with a tied write, which keeps its value live around each loop that holds it.
//! A read is *exposed* if it may want a lane that the last write left alone: it reaches all lanes, or a block
//! boundary or a change of exec lies between the two. A write is a kill in three cases:
//!
//! - no exposed read can follow it;
//! - no write can precede it;
//! - it is the first write in a loop's body, and each lane passes it, in the same round, before any exposed read.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use cranelift_entity::SecondaryMap;
use wavecheck_core::problem::{InstId, Kind, Lanes, Layout, Operand, Problem, ValueId};

use super::cfg::{Cfg, Rank};
use super::group::{Grouping, Reach};

/// An instruction's place in the scan.
type Place = (Rank, InstId);

/// What the scan has seen of one register's worth of one value.
#[derive(Clone, Copy, Default)]
struct Seen {
    /// The stretch, of one block under one exec, in which it was last written whole. They count from 1.
    written_in: u32,
    /// The first and the last exposed read.
    exposed: Option<[Place; 2]>,
    is_read_in_all_lanes: bool,
}

struct Units<'a> {
    problem: &'a Problem,
    /// For each WWM value, and each that shares a group with them.
    firsts: SecondaryMap<ValueId, Option<usize>>,
    count: usize,
}

impl<'a> Units<'a> {
    fn new(problem: &'a Problem, grouping: &Grouping) -> Units<'a> {
        let mut units = Units { problem, firsts: SecondaryMap::new(), count: 0 };
        for (id, value) in &problem.values {
            if grouping.reach(value) == Reach::AllLanes && problem.layout(id) == Layout::Across {
                units.firsts[id] = Some(units.count);
                units.count += usize::from(value.bytes).div_ceil(units.size(id));
            }
        }
        units
    }

    fn size(&self, value: ValueId) -> usize {
        self.problem.banks[self.problem.values[value].bank].register_bytes.into()
    }

    fn touched_by(&self, Operand { part, .. }: &Operand) -> Range<usize> {
        let Some(first) = self.firsts[part.value] else { return 0..0 };
        let (bytes, size) = (part.range(), self.size(part.value));
        first + bytes.start / size..first + bytes.end.div_ceil(size)
    }

    fn are_replaced_by(&self, Operand { part, fresh, .. }: &Operand) -> bool {
        let (bytes, size) = (part.range(), self.size(part.value));
        let is_last = bytes.end == usize::from(self.problem.values[part.value].bytes);
        *fresh || bytes.start.is_multiple_of(size) && (bytes.end.is_multiple_of(size) || is_last)
    }
}

/// For each of the problem's operands, whether it is such a write. Empty if there is no WWM value.
pub(super) fn kills(problem: &Problem, cfg: &Cfg, grouping: &Grouping) -> Vec<bool> {
    let units = Units::new(problem, grouping);
    if units.count == 0 {
        return Vec::new();
    }
    let (seen, cycle_starts, scope_ends) = (exposed_reads(&units, cfg), cycle_starts(cfg), scope_ends(cfg));
    let (mut kills, mut is_written) = (vec![false; problem.all_operands().len()], vec![false; units.count]);
    for here @ (rank, inst) in places(problem, cfg) {
        let cycle_start = cycle_starts[rank as usize];
        let can_follow = |read: Place| cycle_start.map_or(read > here, |start| read.0 >= start);
        let operands = || problem.operand_indices(inst).zip(problem.operands(inst));
        let writes = || operands().filter(|(_, operand)| operand.access.writes());
        for (index, write) in writes().filter(|(_, write)| units.firsts[write.part.value].is_some()) {
            kills[index] = units.touched_by(write).all(|unit| {
                let Some([first, last]) = seen[unit].exposed.filter(|&[_, last]| can_follow(last)) else {
                    return true;
                };
                let is_in_scope =
                    first > here && last.0 <= scope_ends[rank as usize] && !seen[unit].is_read_in_all_lanes;
                !is_written[unit] && (cycle_start.is_none() || is_in_scope)
            });
        }
        if problem.kind(inst) != Kind::Undefine || cycle_start.is_some() {
            writes().for_each(|(_, write)| is_written[units.touched_by(write)].fill(true));
        }
    }
    kills
}

fn places<'a>(problem: &'a Problem, cfg: &'a Cfg) -> impl Iterator<Item = Place> + 'a {
    (0..).zip(&cfg.order).flat_map(|(rank, &block)| problem.blocks[block].insts().map(move |it| (rank, it)))
}

fn exposed_reads(units: &Units, cfg: &Cfg) -> Vec<Seen> {
    let (problem, mut seen, mut stretch) = (units.problem, vec![Seen::default(); units.count], 1);
    for here @ (_, inst) in places(problem, cfg) {
        let operands = problem.operands(inst);
        // A copy reads the lanes that it writes.
        let copies_all = problem.kind(inst) == Kind::Copy && operands.iter().any(|it| it.lanes == Lanes::All);
        for read in operands.iter().filter(|it| it.access.reads()) {
            let reads_all = copies_all || read.lanes == Lanes::All;
            for unit in
                seen[units.touched_by(read)].iter_mut().filter(|it| reads_all || it.written_in != stretch)
            {
                unit.exposed = Some([unit.exposed.map_or(here, |[first, _]| first), here]);
                unit.is_read_in_all_lanes |= reads_all;
            }
        }
        for write in operands.iter().filter(|it| it.access.writes() && units.are_replaced_by(it)) {
            seen[units.touched_by(write)].iter_mut().for_each(|unit| unit.written_in = stretch);
        }
        stretch += u32::from(problem.changes_exec(inst) || matches!(problem.kind(inst), Kind::Branch(_)));
    }
    seen
}

/// For each block that a back edge spans, the lowest rank that the wave may come back to.
fn cycle_starts(cfg: &Cfg) -> Vec<Option<Rank>> {
    let wave = cfg.graph_for(Reach::AllLanes);
    // The first and the last rank of the back edges that overlap so far.
    let mut span: Option<(Rank, Rank)> = None;
    let start = |rank: Rank| {
        span = span.filter(|&(_, last)| last >= rank);
        for &latch in wave.predecessors[rank].iter().filter(|&&latch| latch >= rank) {
            span = Some(span.map_or((rank, latch), |(first, last)| (first, last.max(latch))));
        }
        span.map(|(first, _)| first)
    };
    (0..cfg.order.len() as Rank).map(start).collect()
}

/// For each block, the last rank up to which it dominates all blocks and no loop around it ends, for the wave and
/// for each lane.
fn scope_ends(cfg: &Cfg) -> Vec<Rank> {
    let graphs = [Reach::AllLanes, Reach::ActiveLanes].map(|reach| cfg.graph_for(reach));
    let mut ends = BinaryHeap::new();
    let end = |rank: Rank| {
        let sources = graphs.iter().flat_map(|graph| &graph.predecessors[rank]);
        ends.extend(sources.map(|&latch| Reverse(latch)));
        while ends.peek().is_some_and(|&Reverse(end)| end < rank) {
            ends.pop();
        }
        let end = ends.peek().map_or(Rank::MAX, |&Reverse(end)| end);
        let targets = graphs.iter().flat_map(|graph| &graph.successors[rank]);
        ends.extend(targets.map(|&next| Reverse(next.saturating_sub(1))));
        end
    };
    (0..cfg.order.len() as Rank).map(end).collect()
}

#[cfg(test)]
mod tests {
    use super::super::group::Wwm;
    use super::super::testing;
    use super::*;

    #[test]
    fn a_masked_write_kills_what_no_inactive_lane_needs() {
        let (def, read, read_all) = ("inst def %a", "inst use %a", "inst use %a all-lanes");
        let blocks = |back: &str, [head, then, join, exit]: [&str; 4]| {
            format!(
                "block entry successors(head); branch; block head successors(join, then); {head}; branch;
                 block then successors(join); {then}; branch; block join successors({back}exit); {join}; branch;
                 block exit; {exit}; return"
            )
        };
        let (once, looped) = (|code| blocks("", code), |code| blocks("head, ", code));
        let local = "inst def %a; inst use %a";
        for (why, body, expected) in [
            ("nothing precedes the first", once([def, def, read, ""]), &[true, false][..]),
            ("nothing follows the second", once([def, read, "", local]), &[true, true]),
            ("read at once", looped([local, local, "", ""]), &[true, true]),
            ("read in the same round", looped([def, read, read, ""]), &[true]),
            ("read after the loop", looped([def, "", "", read]), &[false]),
            ("read by lanes that skip it", looped(["", def, read, ""]), &[false]),
            ("read in the next round", looped([read, "", def, ""]), &[false]),
            ("read in lanes that have left", looped([def, read_all, "", ""]), &[false]),
        ] {
            let problem = testing::problem(&body.replace("%a", "%wwm"));
            let kills = kills(&problem, &Cfg::new(&problem), &Grouping::new(&problem, Wwm::Apart));
            let writes = problem.all_operands().iter().zip(kills).filter(|(it, _)| it.access.writes());
            assert_eq!(writes.map(|(_, kills)| kills).collect::<Vec<_>>(), expected, "{why}");
        }
    }
}
