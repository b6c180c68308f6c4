//! Where each piece is live. A piece that nothing has written on any path is not.

use super::flow::{Graph, Rank};
use super::lists::Lists;
use super::steps::{Piece, Position, Role, Stream};

/// The positions from `start` up to, but without, `end`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Interval {
    pub(super) start: Position,
    pub(super) end: Position,
}

pub(super) struct Liveness {
    pub(super) live_in: Lists<Piece>,
    pub(super) live_out: Lists<Piece>,
    /// For each touch: whether nothing later needs what was read or written.
    pub(super) dies: Vec<bool>,
    /// For each piece: from its first live position to its last. Empty if it has none.
    pub(super) hulls: Vec<Interval>,
    /// In rising order, and only for the pieces that [`Stream::needs_plan`].
    pub(super) segments: Lists<Interval>,
    /// For each block: the most pieces that are live at once.
    pub(super) peaks: Vec<u32>,
}

impl Liveness {
    pub(super) fn new(stream: &Stream, graph: &Graph) -> Liveness {
        let (live_in, live_out) = across_blocks(stream, graph);
        let mut scan = Scan::new(stream);
        let mut peaks = vec![0; stream.blocks().len()];
        for block in stream.blocks().rev() {
            peaks[block as usize] = scan.block(block, &live_in[block], &live_out[block]);
        }
        let Scan { dies, hulls, mut segments, .. } = scan;
        segments.reverse();
        let segments = Lists::group(stream.pieces.len(), &segments);
        Liveness { live_in, live_out, dies, hulls, segments, peaks }
    }

    pub(super) fn peak(&self) -> u32 {
        self.peaks.iter().copied().max().unwrap_or(0)
    }
}

/// A block that writes or undefines a piece.
#[derive(Clone, Copy, Default)]
struct Kill {
    block: Rank,
    leaves_it_defined: bool,
}

/// For each piece, the blocks that read it before they write it, and the blocks that write it.
fn exposures_and_kills(stream: &Stream) -> (Lists<Rank>, Lists<Kill>) {
    const NEVER: Rank = Rank::MAX;
    #[derive(Clone, Copy)]
    struct Seen {
        exposed_in: Rank,
        killed_in: Rank,
        kill: u32,
    }
    let mut seen = vec![Seen { exposed_in: NEVER, killed_in: NEVER, kill: 0 }; stream.pieces.len()];
    let (mut exposures, mut kills) = (Vec::new(), Vec::<(Piece, Kill)>::with_capacity(seen.len()));
    for block in stream.blocks() {
        for window in stream.windows_of_block(block) {
            for piece in window.pieces() {
                let seen = &mut seen[piece as usize];
                if window.role.reads() {
                    if seen.killed_in != block && std::mem::replace(&mut seen.exposed_in, block) != block {
                        exposures.push((piece, block));
                    }
                } else if std::mem::replace(&mut seen.killed_in, block) == block {
                    kills[seen.kill as usize].1.leaves_it_defined = window.role.writes();
                } else {
                    seen.kill = kills.len() as u32;
                    kills.push((piece, Kill { block, leaves_it_defined: window.role.writes() }));
                }
            }
        }
    }
    kills.retain(|&(piece, _)| seen[piece as usize].exposed_in != NEVER);
    (Lists::group(seen.len(), &exposures), Lists::group(seen.len(), &kills))
}

/// The pieces that are live into each block, and out of it. Each piece's paths are explored by
/// themselves, backward from its reads and then forward from its writes, so the work is as large as
/// the answer, however the loops nest.
fn across_blocks(stream: &Stream, graph: &Graph) -> (Lists<Piece>, Lists<Piece>) {
    /// Each field holds the last piece of which it was true.
    #[derive(Clone, Copy)]
    struct Marks {
        killed: Piece,
        needed_in: Piece,
        needed_out: Piece,
    }
    let (exposures, kills) = exposures_and_kills(stream);
    let none = Piece::MAX;
    let mut marks = vec![Marks { killed: none, needed_in: none, needed_out: none }; stream.blocks().len()];
    let (mut live_in, mut live_out, mut pending) = (Vec::new(), Vec::new(), Vec::new());
    for piece in (0..stream.pieces.len() as Piece).filter(|&piece| !kills[piece].is_empty()) {
        kills[piece].iter().for_each(|kill| marks[kill.block as usize].killed = piece);
        exposures[piece].iter().for_each(|&block| marks[block as usize].needed_in = piece);
        pending.extend(&exposures[piece]);
        while let Some(block) = pending.pop() {
            for &before in &graph.predecessors[block] {
                let mark = &mut marks[before as usize];
                mark.needed_out = piece;
                if mark.killed != piece && std::mem::replace(&mut mark.needed_in, piece) != piece {
                    pending.push(before);
                }
            }
        }
        pending.extend(kills[piece].iter().filter(|kill| kill.leaves_it_defined).map(|kill| kill.block));
        while let Some(block) = pending.pop() {
            if marks[block as usize].needed_out != piece {
                continue;
            }
            live_out.push((block, piece));
            for &next in &graph.successors[block] {
                let mark = &mut marks[next as usize];
                if mark.needed_in == piece {
                    mark.needed_in = none;
                    live_in.push((next, piece));
                    pending.extend((mark.killed != piece).then_some(next));
                }
            }
        }
    }
    (Lists::group(marks.len(), &live_in), Lists::group(marks.len(), &live_out))
}

/// One pass over all steps, from the last to the first.
struct Scan<'a> {
    stream: &'a Stream,
    /// Where the open segment of each piece ends. Zero if the piece is not live.
    ends: Vec<Position>,
    live: u32,
    dies: Vec<bool>,
    hulls: Vec<Interval>,
    segments: Vec<(Piece, Interval)>,
    latest_segment: Vec<u32>,
}

impl<'a> Scan<'a> {
    fn new(stream: &'a Stream) -> Scan<'a> {
        let pieces = stream.pieces.len();
        Scan {
            stream,
            ends: vec![0; pieces],
            live: 0,
            dies: vec![false; stream.touches as usize],
            hulls: vec![Interval::default(); pieces],
            segments: Vec::new(),
            latest_segment: vec![0; pieces],
        }
    }

    /// Returns the block's peak.
    fn block(&mut self, block: Rank, live_in: &[Piece], live_out: &[Piece]) -> u32 {
        let (stream, positions) = (self.stream, self.stream.positions_of(block));
        live_out.iter().for_each(|&piece| self.open(piece, positions.end));
        let mut peak = self.live;
        for step in stream.steps_of(block).rev() {
            let windows = stream.windows_of(step);
            let (reads, results) = windows.split_at(windows.iter().take_while(|it| it.role.reads()).count());
            let (mut written, mut early) = (0, 0);
            for window in results.iter().rev() {
                if window.role == Role::Undefine {
                    window.pieces().for_each(|piece| self.forget(piece));
                    continue;
                }
                let is_early = window.role == Role::EarlyWrite && window.tie.is_none();
                for (piece, touch) in window.touches() {
                    self.dies[touch] = self.ends[piece as usize] == 0;
                    self.open(piece, step * 2 + 2);
                    self.close(piece, step * 2 + u32::from(!is_early));
                }
                written += u32::from(window.count);
                early += if is_early { u32::from(window.count) } else { 0 };
            }
            peak = peak.max(self.live + written);
            for (piece, touch) in reads.iter().flat_map(|window| window.touches()) {
                // A second read in this step sees the end that the first one set.
                let end = self.ends[piece as usize];
                self.dies[touch] = end <= step * 2 + 1;
                if stream.pieces[piece as usize].writes > 0 {
                    self.open(piece, step * 2 + 1);
                }
            }
            peak = peak.max(self.live + early);
        }
        live_in.iter().for_each(|&piece| self.close(piece, positions.start));
        if self.live > 0 {
            // What is still open is read, but undefined.
            let read = stream.windows_of_block(block).iter().flat_map(|window| window.pieces());
            read.chain(live_out.iter().copied()).for_each(|piece| self.forget(piece));
        }
        peak
    }

    fn open(&mut self, piece: Piece, end: Position) {
        if self.ends[piece as usize] == 0 {
            self.ends[piece as usize] = end;
            self.live += 1;
        }
    }

    fn forget(&mut self, piece: Piece) {
        self.live -= u32::from(std::mem::take(&mut self.ends[piece as usize]) != 0);
    }

    fn close(&mut self, piece: Piece, start: Position) {
        let end = self.ends[piece as usize];
        self.forget(piece);
        let hull = &mut self.hulls[piece as usize];
        let joins_the_next = hull.end != 0 && hull.start <= end;
        *hull = Interval { start, end: hull.end.max(end) };
        if self.stream.needs_plan(piece) {
            let latest = &mut self.latest_segment[piece as usize];
            if joins_the_next {
                self.segments[*latest as usize].1.start = start;
            } else {
                *latest = self.segments.len() as u32;
                self.segments.push((piece, Interval { start, end }));
            }
        }
    }
}
