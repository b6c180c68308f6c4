//! Carries the registers' contents from block to block, with no code on any edge.
//!
//! An edge that skips a divergent region cannot hold per-lane moves, and a front end may be unable
//! to split others. So the first block that leaves for a join fixes where the join's pieces are, and
//! the later ones conform before they branch. Joins that share a predecessor agree with each other.

use rustc_hash::FxHashMap;

use super::demands::Demands;
use super::file::Place;
use super::{Starts, Walk};
use crate::alloc::AllocError;
use crate::alloc::flow::{Graph, Rank};
use crate::alloc::lists::Lists;
use crate::alloc::liveness::Liveness;
use crate::alloc::regset::RegSet;
use crate::alloc::steps::{Piece, Window};

pub(super) struct Joins {
    /// For each join, the one that names its family: the joins that must agree with it.
    family: Vec<Rank>,
    members: Lists<Rank>,
    is_settled: Vec<bool>,
    /// Beside [`Liveness::live_in`].
    entries: Vec<Place>,
}

/// Whether a block cannot simply take over the state of one block that is walked before it.
fn is_join(graph: &Graph, block: Rank) -> bool {
    !matches!(graph.predecessors[block], [before] if before < block)
}

impl Joins {
    pub(super) fn new(graph: &Graph, live: &Liveness) -> Joins {
        let blocks = 0..graph.successors.keys() as Rank;
        let mut family: Vec<Rank> = blocks.clone().collect();
        let root = |family: &mut Vec<Rank>, mut block: Rank| {
            while family[block as usize] != block {
                family[block as usize] = family[family[block as usize] as usize];
                block = family[block as usize];
            }
            block
        };
        for block in blocks.clone() {
            let mut joins = graph.successors[block].iter().copied().filter(|&next| is_join(graph, next));
            let Some(first) = joins.next() else { continue };
            for join in joins {
                let (ours, theirs) = (root(&mut family, first), root(&mut family, join));
                family[theirs as usize] = ours;
            }
        }
        let pairs: Vec<(Rank, Rank)> =
            blocks.clone().map(|block| (root(&mut family, block), block)).collect();
        Joins {
            family: pairs.iter().map(|&(root, _)| root).collect(),
            members: Lists::group(blocks.len(), &pairs),
            is_settled: vec![false; blocks.len()],
            entries: vec![Place::default(); live.live_in.total()],
        }
    }
}

impl Walk<'_> {
    pub(super) fn enter(&mut self) {
        if is_join(self.graph, self.block) {
            self.settle(self.block);
        }
        let places = &self.joins.entries[self.live.live_in.range(self.block)];
        self.live.live_in[self.block]
            .iter()
            .zip(places)
            .for_each(|(&piece, &place)| self.file.restore(piece, place));
    }

    /// `windows` are the reads of the block's branch.
    pub(super) fn leave(&mut self, windows: &[Window]) -> Result<(), AllocError> {
        let (graph, live) = (self.graph, self.live);
        let successors = graph.successors[self.block].iter().copied();
        let mut demands = Demands::default();
        let mut conforms = true;
        for join in successors.clone().filter(|&next| is_join(graph, next)) {
            self.settle(join);
            for (&piece, entry) in live.live_in[join].iter().zip(live.live_in.range(join)) {
                match (self.joins.entries[entry].reg, self.file.reg(piece)) {
                    (Some(wanted), reg) if self.file.is_defined(piece) => {
                        conforms &= reg == Some(wanted);
                        demands.want(wanted, piece);
                    }
                    (None, Some(reg)) => self.save(piece, reg),
                    _ => {}
                }
            }
        }
        let mut starts = Starts::new();
        if !conforms || self.in_place(windows, RegSet::EMPTY, &mut starts).is_none() {
            let dying = self.dying(windows);
            let demands = self.place(windows, &dying, demands, &mut starts)?;
            self.rearrange(&demands, &dying);
        }
        self.commit(windows, &starts);
        for next in successors.filter(|&next| !is_join(graph, next)) {
            let entries = &mut self.joins.entries[live.live_in.range(next)];
            entries
                .iter_mut()
                .zip(&live.live_in[next])
                .for_each(|(entry, &piece)| *entry = self.file.place(piece));
        }
        live.live_out[self.block].iter().for_each(|&piece| self.file.forget(piece));
        Ok(())
    }

    /// Fixes where the pieces of `join` and of its family are, as near as can be to where they are now.
    fn settle(&mut self, join: Rank) {
        let family = self.joins.family[join as usize];
        if std::mem::replace(&mut self.joins.is_settled[family as usize], true) {
            return;
        }
        let (stream, live) = (self.stream, self.live);
        let members = self.joins.members[family].to_vec();
        let predecessors = members.iter().flat_map(|&member| &self.graph.predecessors[member]);
        let last = predecessors.clone().copied().max().unwrap_or(join);
        // A register that one of the branches reads is not free to carry anything past it.
        let branch_reads =
            predecessors.flat_map(|&before| stream.windows_of(stream.steps_of(before).end - 1));
        let mut taken = branch_reads
            .fold(RegSet::EMPTY, |all, read| all | stream.shapes[read.shape as usize].fixed_run());

        let mut pieces: Vec<Piece> =
            members.iter().flat_map(|&member| &live.live_in[member]).copied().collect();
        if members.len() > 1 {
            pieces.sort_unstable();
            pieces.dedup();
        }
        let mut exceptions = self.idle_until(last, &pieces);
        let mut unplaced = Vec::new();
        for &piece in pieces.iter().filter(|piece| !exceptions.contains_key(piece)) {
            match self.file.reg(piece) {
                Some(reg) if !taken.contains(reg) => taken.insert(reg),
                None if self.file.is_defined(piece) => {}
                _ => unplaced.push(piece),
            }
        }
        for piece in unplaced {
            let reg = self.refuge(piece, RegSet::ALL - taken);
            reg.into_iter().for_each(|reg| taken.insert(reg));
            self.plan.hints[piece as usize] = reg;
            exceptions.insert(piece, reg);
        }
        for &member in &members {
            for (piece, entry) in live.live_in[member].iter().zip(live.live_in.range(member)) {
                let reg = exceptions.get(piece).copied().unwrap_or_else(|| self.file.reg(*piece));
                self.joins.entries[entry] =
                    reg.map_or(Place::MEMORY, |reg| Place { reg: Some(reg), saved: false });
            }
        }
    }

    /// Those of `pieces` that had best stay in memory up to the end of block `last`: they are not
    /// read on the way, and would be evicted there and reloaded only to conform.
    fn idle_until(&mut self, last: Rank, pieces: &[Piece]) -> FxHashMap<Piece, Option<u16>> {
        let capacity = self.usable.len();
        if !self.is_crowded {
            return FxHashMap::default();
        }
        let peaks = self.live.peaks.get(self.block as usize + 1..=last as usize).unwrap_or_default();
        let in_memory = pieces.iter().filter(|&&piece| self.file.place(piece) == Place::MEMORY).count();
        let excess =
            peaks.iter().max().map_or(0, |&peak| (peak as usize).saturating_sub(capacity + in_memory));
        let region = self.now()..self.stream.positions_of(last).end;
        let mut idle = pieces.to_vec();
        idle.retain(|&piece| {
            excess > 0 && self.file.reg(piece).is_some() && !self.is_read_within(piece, region.clone())
        });
        idle.sort_by_cached_key(|&piece| std::cmp::Reverse(self.eviction_merit(piece)));
        idle.into_iter().take(excess).map(|piece| (piece, None)).collect()
    }
}
