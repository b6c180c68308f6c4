//! Which registers are live at each step of allocated code. This is for the eye, and decides nothing.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use wavecheck_core::problem::{
    BankId, BlockId, Edit, Location, MaskRef, Operand, Part, Problem, Site, ValueId,
};

use crate::judge::Judged;

/// A bank, and an index in it.
pub(super) type Register = (BankId, usize);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Track {
    Register(BankId, usize),
    /// A mask that will go into exec. How many there are is how deep the divergence is.
    Mask(ValueId),
}

pub(super) struct Row {
    pub(super) site: Site,
    pub(super) block: BlockId,
    reads: Vec<(Track, Option<Part>)>,
    writes: Vec<(Track, Option<Part>)>,
}

/// A track that is live from one row to another, within one block.
pub(super) struct Stretch {
    pub(super) track: Track,
    pub(super) rows: Range<usize>,
    /// What it holds, if the block names that.
    pub(super) part: Option<Part>,
    pub(super) is_written: bool,
    /// Whether it goes on past its last row.
    pub(super) is_live_out: bool,
}

impl Stretch {
    pub(super) fn register(&self) -> Option<Register> {
        if let Track::Register(bank, index) = self.track { Some((bank, index)) } else { None }
    }
}

impl Row {
    fn new(Judged { problem, allocation, .. }: Judged, site: Site, block: BlockId) -> Row {
        let mut row = Row { site, block, reads: Vec::new(), writes: Vec::new() };
        let mut operands = |operands: &[Operand], locations: &mut dyn Iterator<Item = Option<Location>>| {
            for (operand, at) in
                operands.iter().zip(locations).filter_map(|(operand, at)| Some((operand, at?)))
            {
                let side = if operand.access.writes() { &mut row.writes } else { &mut row.reads };
                side.extend(
                    registers(problem, at, operand.part.bytes).map(|track| (track, Some(operand.part))),
                );
            }
        };
        let (read, written, bytes) = match site {
            Site::Inst(inst) => {
                operands(problem.operands(inst), &mut allocation.locations(problem, inst).iter().copied());
                let mask =
                    |index: u16| (Track::Mask(problem.operands(inst)[usize::from(index)].part.value), None);
                let inputs = problem
                    .effects(inst)
                    .iter()
                    .filter(|it| it.result == MaskRef::Exec)
                    .flat_map(|it| it.used_inputs());
                row.reads.extend(inputs.filter_map(|input| {
                    if let MaskRef::Operand(index) = input { Some(mask(index)) } else { None }
                }));
                row.writes.extend(
                    (0..)
                        .zip(problem.operands(inst))
                        .filter(|(_, it)| it.access.writes())
                        .map(|(index, _)| mask(index)),
                );
                return row;
            }
            Site::Edit(index) => match allocation.edits[index].1 {
                Edit::Move { to, from, bytes, .. } => (vec![from], vec![to], bytes),
                Edit::Destroy { at, bytes, .. } => (Vec::new(), vec![at], bytes),
                Edit::Swap { bank, offsets, bytes, .. } => {
                    let both = offsets.map(|offset| Location::Register { bank, offset }).to_vec();
                    (both.clone(), both, bytes)
                }
                Edit::Rematerialize { inst, ref locations } => {
                    operands(problem.operands(inst), &mut locations.iter().copied().map(Some));
                    return row;
                }
            },
        };
        let tracks = |ends: &[Location]| {
            ends.iter()
                .flat_map(|&at| registers(problem, at, bytes))
                .map(|track| (track, None))
                .collect::<Vec<_>>()
        };
        // A write to one lane keeps the others.
        let kept = written.iter().copied().filter(|at| matches!(at, Location::Lane { .. }));
        Row {
            reads: tracks(&read.into_iter().chain(kept).collect::<Vec<_>>()),
            writes: tracks(&written),
            ..row
        }
    }
}

fn registers(problem: &Problem, at: Location, bytes: u16) -> impl Iterator<Item = Track> {
    let all = problem.banks[at.bank()].registers_at(at.offset(), bytes.into());
    all.filter(move |_| !matches!(at, Location::Slot { .. }))
        .map(move |register| Track::Register(at.bank(), register))
}

/// Every edit and every instruction, in order.
pub(super) fn rows(judged: Judged) -> Vec<Row> {
    let sites = |inst| judged.allocation.edit_indices(inst).map(Site::Edit).chain([Site::Inst(inst)]);
    judged
        .problem
        .blocks
        .iter()
        .flat_map(|(id, block)| block.insts().flat_map(sites).map(move |site| Row::new(judged, site, id)))
        .collect()
}

pub(super) fn stretches(problem: &Problem, rows: &[Row]) -> Vec<Stretch> {
    let mut live_in = vec![BTreeSet::<Track>::new(); problem.blocks.len()];
    loop {
        let (mut all, mut end, mut has_grown) = (Vec::new(), rows.len(), false);
        for block in rows.chunk_by(|a, b| a.block == b.block).rev() {
            let (id, start) = (block[0].block, end - block.len());
            let live_out =
                problem.blocks[id].successors.iter().flat_map(|next| &live_in[next.as_u32() as usize]);
            let mut open: BTreeMap<Track, (usize, Option<Part>)> =
                live_out.map(|&track| (track, (end, None))).collect();
            for (at, row) in block.iter().enumerate().rev().map(|(at, row)| (start + at, row)) {
                for &(track, part) in &row.writes {
                    let (until, read) = open.remove(&track).unwrap_or((at + 1, None));
                    all.extend((until > at + 1 || !matches!(track, Track::Mask(_))).then_some(Stretch {
                        track,
                        rows: at..until,
                        part: part.or(read),
                        is_written: true,
                        is_live_out: until == end,
                    }));
                }
                row.reads.iter().for_each(|&(track, part)| _ = open.entry(track).or_insert((at + 1, part)));
            }
            for (track, (until, part)) in open {
                has_grown |= live_in[id.as_u32() as usize].insert(track);
                // What is live into the entry is only undefined.
                all.extend((start > 0).then_some(Stretch {
                    track,
                    rows: start..until,
                    part,
                    is_written: false,
                    is_live_out: until == end,
                }));
            }
            end = start;
        }
        if !has_grown {
            return all;
        }
    }
}
