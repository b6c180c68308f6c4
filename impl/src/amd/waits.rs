//! Makes each instruction wait for the operations in flight whose registers or LDS it touches, and for no more.

use std::collections::hash_map::Entry;

use cranelift_entity::{EntityRef, SecondaryMap};
use rustc_hash::FxHashMap;
use wavecheck_amd::isa::{BuildError, Inst, Modifier, Role};
use wavecheck_amd::op::{Counter, Direction, Segment};
use wavecheck_amd::target::Feature;
use wavecheck_amd::timing::{Halves, Order, Ticket, Timing, Waits, touches};
use wavecheck_core::lanes::WaveSize;
use wavecheck_core::problem::BlockId;

use super::listing::Listing;

/// Registers that an operation may still hold.
#[derive(Clone, Copy)]
struct InFlight {
    halves: Halves,
    ticket: Ticket,
    /// At least so many operations have been counted since.
    younger: u32,
}

impl InFlight {
    fn with_own_wait(&self, waits: Waits) -> Waits {
        waits.with(self.ticket.counter, if self.ticket.order == Order::Any { 0 } else { self.younger })
    }
}

/// All of LDS, as one register that no instruction names. A barrier waits for each access to it, and an access
/// for each load into it.
const LDS: Halves = Halves { start: u16::MAX - 1, end: u16::MAX };

/// The counter that shows when the instruction is done with LDS, if it may use that.
fn counter_of_lds(inst: &Inst) -> Option<Counter> {
    let access = inst.opcode.op.memory()?;
    if access.direction == Direction::WithLds || inst.modifier(Modifier::Lds) != 0 {
        return Some(Counter::Load);
    }
    matches!(access.segment, Segment::Lds | Segment::Flat).then_some(Counter::Lds)
}

#[derive(Clone, Default)]
struct State(Vec<InFlight>);

impl State {
    /// Steps over `inst`, and returns what it must wait for.
    fn advance(&mut self, inst: &Inst, timing: &Timing, wave: WaveSize, orders_lds: bool) -> Waits {
        let (facts, mut waits) = (timing.facts(inst.opcode), Waits::default());
        let own = facts.tickets(inst).next();
        if own.is_none() && self.0.is_empty() {
            return waits;
        }
        if let Some(given) = facts.waits(inst, timing.target) {
            self.0.retain(|held| !given.end(held.ticket, held.younger));
        }
        let touches = touches(inst, facts, wave);
        for touch in &touches {
            let is_safe = |held: &InFlight| match touch.role {
                Role::Read => held.ticket.holds_sources,
                Role::Write => matches!(held.ticket.order, Order::Written(_)) && own == Some(held.ticket),
                Role::ReadWrite => false,
            };
            // Two halves of a register are not always written apart, so each counts as the whole.
            let whole = Halves { start: touch.halves.start & !1, end: touch.halves.end.next_multiple_of(2) };
            for held in
                self.0.iter().filter(|held| held.halves.shared_with(whole).is_some() && !is_safe(held))
            {
                waits = held.with_own_wait(waits);
            }
        }
        let lds_counter = orders_lds.then(|| counter_of_lds(inst)).flatten();
        let is_in_the_way = |held: &&InFlight| {
            let is_loading = held.ticket.counter == Counter::Load && lds_counter == Some(Counter::Lds);
            held.halves == LDS && (is_loading || inst.opcode.op.signals_barrier())
        };
        for held in self.0.iter().filter(is_in_the_way).filter(|_| orders_lds) {
            waits = held.with_own_wait(waits);
        }
        self.0.retain(|held| !waits.end(held.ticket, held.younger));
        for ticket in facts.tickets(inst) {
            let older = self
                .0
                .iter_mut()
                .filter(|held| held.ticket.counter == ticket.counter && ticket.order != Order::Any);
            older.for_each(|held| held.younger += 1);
            for touch in touches.iter().filter(|it| (it.role == Role::Read) == ticket.holds_sources) {
                self.add(InFlight { halves: touch.halves, ticket, younger: 0 });
            }
            if lds_counter == Some(ticket.counter) {
                self.add(InFlight { halves: LDS, ticket, younger: 0 });
            }
        }
        waits
    }

    /// Returns whether that is news.
    fn add(&mut self, new: InFlight) -> bool {
        match self.0.iter_mut().find(|known| (known.halves, known.ticket) == (new.halves, new.ticket)) {
            Some(known) if known.younger <= new.younger => return false,
            Some(known) => *known = new,
            None => self.0.push(new),
        }
        true
    }
}

impl Listing {
    pub fn insert_waits(&mut self) -> Result<(), BuildError> {
        let (timing, wave) = (Timing::of(self.options.target), self.options.wave);
        let orders_lds = self
            .blocks
            .values()
            .flat_map(|block| &block.insts)
            .any(|inst| inst.opcode.op.signals_barrier() || counter_of_lds(inst) == Some(Counter::Load));
        let mut entries = SecondaryMap::<BlockId, State>::new();
        // From each block's latest visit, which is the one with all that can be in flight at its start.
        let mut needed = SecondaryMap::<BlockId, Vec<(usize, Inst)>>::new();
        let mut built = FxHashMap::<Waits, Vec<Inst>>::default();
        let mut is_stale = vec![true; self.blocks.len()];
        while let Some(at) = is_stale.iter().position(|&is_stale| is_stale) {
            for (id, block) in self.blocks.iter().skip(at) {
                if !std::mem::take(&mut is_stale[id.index()]) {
                    continue;
                }
                let mut state = entries[id].clone();
                needed[id].clear();
                for (at, inst) in block.with_branches().enumerate() {
                    let waits = state.advance(inst, timing, wave, orders_lds);
                    if !waits.is_empty() {
                        let insts = match built.entry(waits) {
                            Entry::Occupied(known) => known.into_mut(),
                            Entry::Vacant(new) => new.insert(waits.instructions(timing.target)?),
                        };
                        needed[id].extend(insts.iter().map(|&wait| (at, wait)));
                    }
                }
                for (&next, &load) in
                    block.successors.iter().flat_map(|next| state.0.iter().map(move |load| (next, load)))
                {
                    is_stale[next.index()] |= entries[next].add(load);
                }
            }
        }
        self.blocks.iter_mut().for_each(|(id, block)| block.insert(&needed[id]));
        self.insert_wait_states()?;
        if self.options.target.has(Feature::Shift64Hazard) {
            self.allocate_past_shift_amounts();
        }
        if self.options.target.has(Feature::Rdna1Errata) {
            self.avoid_rdna1_errata()?;
        }
        Ok(())
    }
}
