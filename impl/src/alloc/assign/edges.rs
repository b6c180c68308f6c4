//! Carries the register file from block to block, with no code on any edge.
//!
//! The usual resolution puts a parallel copy on each edge, and splits the critical ones. That cannot be
//! done here: an edge that skips a divergent region is taken with the lanes that need the copy inactive,
//! and a front end may be unable to split others. So the first block that leaves for a join fixes the
//! join's entry state, and the later ones shuffle to match it before they branch.
//!
//! Guarantees that each predecessor leaves every live-in of its successors where they expect it. Joins
//! that share a predecessor must therefore agree. They form an *edge bundle*, as LLVM calls it.

use log::{debug, trace};
use rustc_hash::FxHashMap;

use super::register_file::Residence;
use super::repair::Requirements;
use super::{Assigner, Starts};
use crate::alloc::AllocError;
use crate::alloc::cfg::{Graph, Rank};
use crate::alloc::lists::Lists;
use crate::alloc::liveness::Liveness;
use crate::alloc::lower::{Unit, UnitOperand};
use crate::alloc::regset::{Reg, RegSet};

pub(super) struct EntryStates {
    /// For each join, the one that names its edge bundle: the joins that must agree with it.
    edge_bundle: Vec<Rank>,
    members: Lists<Rank>,
    is_fixed: Vec<bool>,
    /// Beside [`Liveness::live_in`].
    entries: Vec<Residence>,
}

/// Whether a block cannot simply take over the state of one block that is scanned before it.
fn is_join(graph: &Graph, block: Rank) -> bool {
    !matches!(graph.predecessors[block], [before] if before < block)
}

impl EntryStates {
    pub(super) fn new(graph: &Graph, live: &Liveness) -> EntryStates {
        let blocks = 0..graph.successors.keys() as Rank;
        let mut edge_bundle: Vec<Rank> = blocks.clone().collect();
        let root = |edge_bundle: &mut Vec<Rank>, mut block: Rank| {
            while edge_bundle[block as usize] != block {
                edge_bundle[block as usize] = edge_bundle[edge_bundle[block as usize] as usize];
                block = edge_bundle[block as usize];
            }
            block
        };
        for block in blocks.clone() {
            let mut joins = graph.successors[block].iter().copied().filter(|&next| is_join(graph, next));
            let Some(first) = joins.next() else { continue };
            for join in joins {
                let (ours, theirs) = (root(&mut edge_bundle, first), root(&mut edge_bundle, join));
                edge_bundle[theirs as usize] = ours;
            }
        }
        let pairs: Vec<(Rank, Rank)> =
            blocks.clone().map(|block| (root(&mut edge_bundle, block), block)).collect();
        EntryStates {
            edge_bundle: pairs.iter().map(|&(root, _)| root).collect(),
            members: Lists::group(blocks.len(), &pairs),
            is_fixed: vec![false; blocks.len()],
            entries: vec![Residence::default(); live.live_in.total()],
        }
    }
}

impl Assigner<'_> {
    pub(super) fn enter(&mut self) {
        if is_join(self.graph, self.block) {
            self.fix_entry_state(self.block);
        }
        let residences = &self.entry_states.entries[self.live.live_in.range(self.block)];
        self.live.live_in[self.block]
            .iter()
            .zip(residences)
            .for_each(|(&unit, &residence)| self.file.restore(unit, residence));
        trace!("{}: live in: {}", self.cfg.order[self.block as usize], self.describe_live_in());
    }

    #[cold]
    fn describe_live_in(&self) -> String {
        let names = self.names();
        let described = self.live.live_in[self.block].iter().map(|&unit| match self.file.reg(unit) {
            Some(reg) => format!("{} @{}", names.unit(unit), names.reg(reg)),
            None => format!("{} spilled", names.unit(unit)),
        });
        described.collect::<Vec<_>>().join(", ")
    }

    /// `operands` are the reads of the block's branch.
    pub(super) fn leave(&mut self, operands: &[UnitOperand]) -> Result<(), AllocError> {
        let (graph, live) = (self.graph, self.live);
        let successors = graph.successors[self.block].iter().copied();
        let mut required = Requirements::default();
        let mut matches_entry = true;
        for join in successors.clone().filter(|&next| is_join(graph, next)) {
            self.fix_entry_state(join);
            for (&unit, entry) in live.live_in[join].iter().zip(live.live_in.range(join)) {
                match (self.entry_states.entries[entry].reg, self.file.reg(unit)) {
                    (Some(wanted), reg) if self.file.is_defined(unit) => {
                        matches_entry &= reg == Some(wanted);
                        required.want(wanted, unit);
                    }
                    (None, Some(reg)) => self.spill(unit, reg),
                    _ => {}
                }
            }
        }
        let mut starts = Starts::new();
        if !matches_entry || self.in_place(operands, RegSet::EMPTY, &mut starts).is_none() {
            debug!(
                "{}: shuffles to match the successors of {}",
                self.inst(),
                self.cfg.order[self.block as usize]
            );
            let dying = self.dying(operands);
            let required = self.place(operands, &dying, required, &mut starts)?;
            self.shuffle(&required, &dying);
        }
        self.commit(operands, &starts);
        // A successor that is no join takes the state as it is.
        for next in successors.filter(|&next| !is_join(graph, next)) {
            let entries = &mut self.entry_states.entries[live.live_in.range(next)];
            entries
                .iter_mut()
                .zip(&live.live_in[next])
                .for_each(|(entry, &unit)| *entry = self.file.residence(unit));
        }
        live.live_out[self.block].iter().for_each(|&unit| self.file.kill(unit));
        Ok(())
    }

    /// Fixes where the units of `join` and of its edge bundle are, as near as can be to where they are now.
    fn fix_entry_state(&mut self, join: Rank) {
        let edge_bundle = self.entry_states.edge_bundle[join as usize];
        if std::mem::replace(&mut self.entry_states.is_fixed[edge_bundle as usize], true) {
            return;
        }
        let (stream, live) = (self.stream, self.live);
        let members = self.entry_states.members[edge_bundle].to_vec();
        let predecessors = members.iter().flat_map(|&member| &self.graph.predecessors[member]);
        let last = predecessors.clone().copied().max().unwrap_or(join);
        // A register that one of the branches reads is not free to carry anything past it.
        let branch_reads =
            predecessors.flat_map(|&before| stream.operands_of(stream.steps_of(before).end - 1));
        let mut taken = branch_reads
            .fold(RegSet::EMPTY, |all, read| all | stream.classes[read.class as usize].fixed_run());

        let mut units: Vec<Unit> =
            members.iter().flat_map(|&member| &live.live_in[member]).copied().collect();
        if members.len() > 1 {
            units.sort_unstable();
            units.dedup();
        }
        trace!(
            "{}: fixes the entry state of {}",
            self.cfg.order[self.block as usize], self.cfg.order[join as usize]
        );
        // The units that do not simply stay where they are, each with its register if it has one.
        let mut exceptions = self.idle_until(last, &units);
        let mut unplaced = Vec::new();
        for &unit in units.iter().filter(|unit| !exceptions.contains_key(unit)) {
            match self.file.reg(unit) {
                Some(reg) if !taken.contains(reg) => taken.insert(reg),
                None if self.file.is_defined(unit) => {}
                _ => unplaced.push(unit),
            }
        }
        // Some of these are not defined on this path, and get the register that a later definition should
        // aim for.
        for unit in unplaced {
            let reg = self.eviction_target(unit, RegSet::ALL - taken);
            reg.into_iter().for_each(|reg| taken.insert(reg));
            self.precolouring.hints[unit as usize] = reg;
            exceptions.insert(unit, reg);
        }
        for &member in &members {
            for (unit, entry) in live.live_in[member].iter().zip(live.live_in.range(member)) {
                let reg = exceptions.get(unit).copied().unwrap_or_else(|| self.file.reg(*unit));
                // Another predecessor may not have spilled it, so a register's unit has no slot to count on.
                self.entry_states.entries[entry] =
                    reg.map_or(Residence::MEMORY, |reg| Residence { reg: Some(reg), is_reloadable: false });
            }
        }
    }

    /// Those of `units` that had best stay in memory up to the end of block `last`: they are not
    /// read on the way, and would be evicted there and reloaded only to match the entry state.
    fn idle_until(&mut self, last: Rank, units: &[Unit]) -> FxHashMap<Unit, Option<Reg>> {
        let capacity = self.usable.len();
        if !self.is_over_pressure {
            return FxHashMap::default();
        }
        let peaks = self.live.block_pressure.get(self.block as usize + 1..=last as usize).unwrap_or_default();
        let in_memory = units.iter().filter(|&&unit| self.file.residence(unit) == Residence::MEMORY).count();
        let excess =
            peaks.iter().max().map_or(0, |&peak| (peak as usize).saturating_sub(capacity + in_memory));
        let region = self.now()..self.stream.positions_of(last).end;
        let mut idle = units.to_vec();
        idle.retain(|&unit| {
            excess > 0 && self.file.reg(unit).is_some() && !self.is_read_within(unit, region.clone())
        });
        idle.sort_by_cached_key(|&unit| std::cmp::Reverse(self.eviction_priority(unit)));
        idle.truncate(excess);
        if !idle.is_empty() {
            debug!(
                "{}: keeps {} spilled across the region ahead",
                self.inst(),
                self.names().units(idle.clone())
            );
        }
        idle.into_iter().map(|unit| (unit, None)).collect()
    }
}
