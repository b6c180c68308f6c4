//! Live ranges, kills and register pressure, unit by unit.
//!
//! Guarantees that a unit is live exactly where a path leads from one of its writes to one of its reads.
//! Across blocks that is found by path exploration, one unit at a time, and not by a data-flow fixed
//! point. The usual form of that needs SSA, and only goes backward from the reads. Here a forward pass
//! follows, since a read of a partly written tuple would otherwise keep its undefined units live from
//! the function's entry.

use super::cfg::{Graph, Rank};
use super::lists::Lists;
use super::lower::{Position, Role, Stream, Unit};

/// The positions from `start` up to, but without, `end`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Interval {
    pub(super) start: Position,
    pub(super) end: Position,
}

pub(super) struct Liveness {
    pub(super) live_in: Lists<Unit>,
    pub(super) live_out: Lists<Unit>,
    /// For each occurrence of a unit in an operand: whether the read is a kill, or the write is dead.
    pub(super) dies: Vec<bool>,
    /// For each unit: its live interval, which is its live range with the holes filled. Empty if it has none.
    pub(super) intervals: Vec<Interval>,
    /// The segments of each live range, in rising order. Only where [`Stream::needs_precolouring`].
    pub(super) live_ranges: Lists<Interval>,
    /// For each block: the most units that are live at once.
    pub(super) block_pressure: Vec<u32>,
}

impl Liveness {
    pub(super) fn new(stream: &Stream, graph: &Graph) -> Liveness {
        let (live_in, live_out) = across_blocks(stream, graph);
        let mut scan = Scan::new(stream);
        let mut block_pressure = vec![0; stream.blocks().len()];
        for block in stream.blocks().rev() {
            block_pressure[block as usize] = scan.block(block, &live_in[block], &live_out[block]);
        }
        let Scan { dies, intervals, mut segments, .. } = scan;
        segments.reverse();
        let live_ranges = Lists::group(stream.units.len(), &segments);
        Liveness { live_in, live_out, dies, intervals, live_ranges, block_pressure }
    }

    pub(super) fn max_pressure(&self) -> usize {
        self.block_pressure.iter().copied().max().unwrap_or(0) as usize
    }
}

/// A block that writes or undefines a unit.
#[derive(Clone, Copy, Default)]
struct Kill {
    block: Rank,
    leaves_it_defined: bool,
}

/// For each unit, the blocks that read it before they write it (upward-exposed uses), and the blocks that
/// write it.
fn exposures_and_kills(stream: &Stream) -> (Lists<Rank>, Lists<Kill>) {
    const NEVER: Rank = Rank::MAX;
    #[derive(Clone, Copy)]
    struct Seen {
        exposed_in: Rank,
        killed_in: Rank,
        kill: u32,
    }
    let mut seen = vec![Seen { exposed_in: NEVER, killed_in: NEVER, kill: 0 }; stream.units.len()];
    let (mut exposures, mut kills) = (Vec::new(), Vec::<(Unit, Kill)>::with_capacity(seen.len()));
    for block in stream.blocks() {
        for operand in stream.operands_of_block(block) {
            for unit in operand.units() {
                let seen = &mut seen[unit as usize];
                if operand.role.reads() {
                    if seen.killed_in != block && std::mem::replace(&mut seen.exposed_in, block) != block {
                        exposures.push((unit, block));
                    }
                } else if std::mem::replace(&mut seen.killed_in, block) == block {
                    kills[seen.kill as usize].1.leaves_it_defined = operand.role.writes();
                } else {
                    seen.kill = kills.len() as u32;
                    kills.push((unit, Kill { block, leaves_it_defined: operand.role.writes() }));
                }
            }
        }
    }
    // Most units never leave their block, and need no exploring.
    kills.retain(|&(unit, _)| seen[unit as usize].exposed_in != NEVER);
    (Lists::group(seen.len(), &exposures), Lists::group(seen.len(), &kills))
}

/// The units that are live into each block, and out of it. Each unit's paths are explored by
/// themselves, backward from its reads and then forward from its writes, so the work is as large as
/// the answer, however the loops nest.
fn across_blocks(stream: &Stream, graph: &Graph) -> (Lists<Unit>, Lists<Unit>) {
    /// Each field holds the last unit of which it was true.
    #[derive(Clone, Copy)]
    struct Marks {
        killed: Unit,
        needed_in: Unit,
        needed_out: Unit,
    }
    let (exposures, kills) = exposures_and_kills(stream);
    let none = Unit::MAX;
    let mut marks = vec![Marks { killed: none, needed_in: none, needed_out: none }; stream.blocks().len()];
    let (mut live_in, mut live_out, mut pending) = (Vec::new(), Vec::new(), Vec::new());
    for unit in (0..stream.units.len() as Unit).filter(|&unit| !kills[unit].is_empty()) {
        kills[unit].iter().for_each(|kill| marks[kill.block as usize].killed = unit);
        exposures[unit].iter().for_each(|&block| marks[block as usize].needed_in = unit);
        // Backward from the reads, as far as the writes.
        pending.extend(&exposures[unit]);
        while let Some(block) = pending.pop() {
            for &before in &graph.predecessors[block] {
                let mark = &mut marks[before as usize];
                mark.needed_out = unit;
                if mark.killed != unit && std::mem::replace(&mut mark.needed_in, unit) != unit {
                    pending.push(before);
                }
            }
        }
        // Forward from the writes, through the blocks that the backward pass has marked.
        pending.extend(kills[unit].iter().filter(|kill| kill.leaves_it_defined).map(|kill| kill.block));
        while let Some(block) = pending.pop() {
            if marks[block as usize].needed_out != unit {
                continue;
            }
            live_out.push((block, unit));
            for &next in &graph.successors[block] {
                let mark = &mut marks[next as usize];
                if mark.needed_in == unit {
                    // Clearing the mark also keeps the block from being visited twice.
                    mark.needed_in = none;
                    live_in.push((next, unit));
                    pending.extend((mark.killed != unit).then_some(next));
                }
            }
        }
    }
    (Lists::group(marks.len(), &live_in), Lists::group(marks.len(), &live_out))
}

/// One pass over all steps, from the last to the first.
struct Scan<'a> {
    stream: &'a Stream,
    /// Where the open segment of each unit ends. Zero if the unit is not live.
    ends: Vec<Position>,
    live: u32,
    dies: Vec<bool>,
    intervals: Vec<Interval>,
    segments: Vec<(Unit, Interval)>,
    latest_segment: Vec<u32>,
}

impl<'a> Scan<'a> {
    fn new(stream: &'a Stream) -> Scan<'a> {
        let units = stream.units.len();
        Scan {
            stream,
            ends: vec![0; units],
            live: 0,
            dies: vec![false; stream.occurrences as usize],
            intervals: vec![Interval::default(); units],
            segments: Vec::new(),
            latest_segment: vec![0; units],
        }
    }

    /// Returns the block's highest pressure.
    fn block(&mut self, block: Rank, live_in: &[Unit], live_out: &[Unit]) -> u32 {
        let (stream, positions) = (self.stream, self.stream.positions_of(block));
        live_out.iter().for_each(|&unit| self.open(unit, positions.end));
        let mut peak = self.live;
        for step in stream.steps_of(block).rev() {
            let operands = stream.operands_of(step);
            let (reads, results) =
                operands.split_at(operands.iter().take_while(|it| it.role.reads()).count());
            let (mut written, mut early) = (0, 0);
            for operand in results.iter().rev() {
                if operand.role == Role::Undefine {
                    operand.units().for_each(|unit| self.forget(unit));
                    continue;
                }
                let is_early = operand.role == Role::EarlyWrite && operand.tie.is_none();
                for (unit, occurrence) in operand.occurrences() {
                    self.dies[occurrence] = self.ends[unit as usize] == 0;
                    // Even a dead result needs a register for a moment. An early clobber starts with the
                    // reads, so that it interferes with them.
                    self.open(unit, step * 2 + 2);
                    self.close(unit, step * 2 + u32::from(!is_early));
                }
                written += u32::from(operand.count);
                early += if is_early { u32::from(operand.count) } else { 0 };
            }
            peak = peak.max(self.live + written);
            for (unit, occurrence) in reads.iter().flat_map(|operand| operand.occurrences()) {
                // A second read in this step sees the end that the first one set.
                let end = self.ends[unit as usize];
                self.dies[occurrence] = end <= step * 2 + 1;
                if stream.units[unit as usize].writes > 0 {
                    self.open(unit, step * 2 + 1);
                }
            }
            peak = peak.max(self.live + early);
        }
        live_in.iter().for_each(|&unit| self.close(unit, positions.start));
        if self.live > 0 {
            // What is still open is read, but undefined.
            let read = stream.operands_of_block(block).iter().flat_map(|operand| operand.units());
            read.chain(live_out.iter().copied()).for_each(|unit| self.forget(unit));
        }
        peak
    }

    fn open(&mut self, unit: Unit, end: Position) {
        if self.ends[unit as usize] == 0 {
            self.ends[unit as usize] = end;
            self.live += 1;
        }
    }

    fn forget(&mut self, unit: Unit) {
        self.live -= u32::from(std::mem::take(&mut self.ends[unit as usize]) != 0);
    }

    fn close(&mut self, unit: Unit, start: Position) {
        let end = self.ends[unit as usize];
        debug_assert!(end == 0 || start < end, "a segment is not empty");
        self.forget(unit);
        let interval = &mut self.intervals[unit as usize];
        let joins_the_next = interval.end != 0 && interval.start <= end;
        *interval = Interval { start, end: interval.end.max(end) };
        if self.stream.needs_precolouring(unit) {
            let latest = &mut self.latest_segment[unit as usize];
            if joins_the_next {
                self.segments[*latest as usize].1.start = start;
            } else {
                *latest = self.segments.len() as u32;
                self.segments.push((unit, Interval { start, end }));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::cfg::Cfg;
    use super::super::group::{Grouping, Wwm};
    use super::super::{lower, testing};
    use super::*;

    fn liveness(body: &str) -> Liveness {
        let problem = testing::problem(body);
        let cfg = Cfg::new(&problem);
        let stream =
            lower::build(&problem, &cfg, Grouping::new(&problem, Wwm::Apart)).unwrap().streams.remove(0);
        Liveness::new(&stream, cfg.graph_for(stream.group.reach))
    }

    #[test]
    fn pressure_counts_the_units_that_interfere() {
        for (why, body, pressure) in [
            ("a result may reuse a killed input", "inst def %a; inst def %b, use %a; return use %b", 1),
            ("an early clobber may not", "inst def %a; inst early-def %b, use %a; return use %b", 2),
            ("a dead result takes a register", "inst def %a; inst def %b; return use %a", 2),
            ("an undefined input takes none", "inst def %a; return use %a, use %b", 1),
            ("nor does half a tuple", "inst def %pair bytes(0..4); return use %pair", 1),
            ("a whole one takes two", "inst def %pair; return use %pair", 2),
            (
                "a redefinition leaves a hole",
                "inst def %a; inst def %b, use %a; inst def %a, use %b; return use %a",
                1,
            ),
            (
                "a sub-register write leaves none",
                "inst def %a; inst def %b; inst def %a bytes(0..2); return use %a",
                2,
            ),
            ("an undef does", "inst def %a; inst def %b; undef def %a; return use %a", 1),
        ] {
            assert_eq!(liveness(body).max_pressure(), pressure, "{why}");
        }
    }

    #[test]
    fn a_unit_is_live_between_a_write_and_a_read() {
        let diamond = |edges: &str, [entry, left, right, join]: [&str; 4]| {
            format!(
                "block entry successors(left, right); {entry}; branch; block left {edges}; {left}; branch;
                 block right successors(join); {right}; branch; block join; {join}; return"
            )
        };
        let (def, read, to_join) = ("inst def %a", "inst use %a", "successors(join)");
        let divergent = "successors(right) lane-successors(join)";
        for (why, body, live_in) in [
            ("through both sides", diamond(to_join, [def, "", "", read]), [0, 1, 1, 1]),
            ("only to the side that reads", diamond(to_join, [def, read, "", ""]), [0, 1, 0, 0]),
            ("not above a redefinition", diamond(to_join, [def, def, "", read]), [0, 0, 1, 1]),
            ("not where it is undefined", diamond(to_join, ["", def, "", read]), [0, 0, 0, 1]),
            (
                "around a loop",
                diamond("successors(left, join)", ["", "inst def %a, use %a", "", ""]),
                [0, 1, 0, 0],
            ),
            ("along the lanes' edges alone", diamond(divergent, [def, "", read, ""]), [0, 0, 1, 0]),
        ] {
            let live = liveness(&body);
            assert_eq!([0, 1, 2, 3].map(|rank| live.live_in[rank].len()), live_in, "{why}");
        }
    }

    #[test]
    fn a_live_range_has_holes_and_an_interval_has_none() {
        let live = liveness("inst def %a; inst use %a; inst def %b; inst def %a; inst use %a; return");
        let interval = |start, end| Interval { start, end };
        assert_eq!(live.live_ranges[0], [interval(1, 3), interval(7, 9)]);
        assert_eq!(live.intervals, [interval(1, 9), interval(5, 6)]);
        assert_eq!(live.dies, [false, true, true, false, true]);
    }
}
