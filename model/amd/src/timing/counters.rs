//! The counters of operations in flight, and the instructions that wait on them.
//!
//! The source is LLVM's SIInsertWaitcnts. Stores have no results, and so matter only where they take a
//! place in the order of the loads.

use super::Facts;
use crate::isa::{BuildError, Counts, Inst, Modifier, Operand, Port};
use crate::op::{Class, Counter, Event, Kind, Op, Segment, Wait};
use crate::target::{Feature, Target};

impl Counter {
    pub const ALL: [Counter; 6] =
        [Counter::Load, Counter::Sample, Counter::Bvh, Counter::Lds, Counter::Scalar, Counter::Export];

    /// The most operations that it can count. The next one stalls until the oldest is done.
    pub fn capacity(self, target: Target) -> u32 {
        let Counts { vector_memory, export, shared_and_scalar } = target.table().counts;
        match self {
            _ if target.has(Feature::SeparateWaits) => self.own_wait().1 + 1,
            Counter::Load | Counter::Sample | Counter::Bvh => vector_memory.value_mask(),
            Counter::Lds | Counter::Scalar => shared_and_scalar.value_mask(),
            Counter::Export => export.value_mask(),
        }
    }

    /// The instruction that waits on it alone, and the largest count that makes that wait.
    fn own_wait(self) -> (&'static str, u32) {
        [
            ("s_wait_loadcnt", 62),
            ("s_wait_samplecnt", 62),
            ("s_wait_bvhcnt", 6),
            ("s_wait_dscnt", 62),
            ("s_wait_kmcnt", 30),
            ("s_wait_expcnt", 6),
        ][self as usize]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// It may end before or after any other, so only a wait for all shows that it is done.
    Any,
    /// It is done once no more are left than were issued after it.
    Counted,
    /// The same, and its results arrive before those of any later operation of this stream.
    Written(Counter),
}

/// An operation's place on a counter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ticket {
    pub counter: Counter,
    pub order: Order,
    /// Until it is done its sources may not be overwritten. Any other holds its results.
    pub holds_sources: bool,
}

pub(super) fn tickets(target: Target, op: &Op) -> [Option<Ticket>; 2] {
    let ticket = |counter, order| Ticket { counter, order, holds_sources: false };
    let vector_memory = |stream| match () {
        () if target.has(Feature::SeparateWaits) => ticket(stream, Order::Counted),
        () if target.has(Feature::VmemReturnsByKind) => ticket(Counter::Load, Order::Written(stream)),
        () => ticket(Counter::Load, Order::Written(Counter::Load)),
    };
    let own = op.event.and_then(|event| match event {
        Event::Store if target.has(Feature::StoreCounter) => None,
        Event::Load | Event::Store => Some(vector_memory(Counter::Load)),
        Event::Sample if op.class == Some(Class::PointSample) && target.has(Feature::PointSampleLoads) => {
            Some(ticket(Counter::Load, Order::Counted))
        }
        Event::Sample => Some(vector_memory(Counter::Sample)),
        Event::Bvh => Some(vector_memory(Counter::Bvh)),
        Event::Lds => Some(ticket(Counter::Lds, Order::Written(Counter::Lds))),
        Event::Scalar => Some(ticket(Counter::Scalar, Order::Any)),
        Event::ParameterLoad => Some(ticket(Counter::Export, Order::Counted)),
        Event::Export => Some(Ticket { holds_sources: true, ..ticket(Counter::Export, Order::Counted) }),
    });
    if op.memory().is_none_or(|access| access.segment != Segment::Flat) {
        return [own, None];
    }
    // A flat address may lead to either memory. Before RDNA, the counter of the other falls early.
    let order = if target.has(Feature::FlatCountsInOrder) { Order::Counted } else { Order::Any };
    [own.map(|own| Ticket { order, ..own }), Some(ticket(Counter::Lds, order))]
}

/// For each counter, how many operations may be left.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Waits([Option<u32>; Counter::ALL.len()]);

/// Whether `inst` is a wait to whose count a register adds, as `s_waitcnt_vmcnt s0, 0` is.
pub fn counts_in_a_register(inst: &Inst) -> bool {
    matches!(inst.opcode.op.kind, Kind::Wait(_))
        && inst.operands().any(|it| !matches!(it, Operand::Imm(_) | Operand::NULL))
}

impl Waits {
    pub fn get(self, counter: Counter) -> Option<u32> {
        self.0[counter as usize]
    }

    pub fn is_empty(self) -> bool {
        self == Waits::default()
    }

    /// These, and also a wait until at most `count` are left on `counter`.
    pub fn with(mut self, counter: Counter, count: u32) -> Waits {
        self.0[counter as usize] = Some(self.get(counter).map_or(count, |old| old.min(count)));
        self
    }

    /// These, with another count on `counter`, or none.
    pub fn replacing(mut self, counter: Counter, count: Option<u32>) -> Waits {
        self.0[counter as usize] = count;
        self
    }

    /// Whether they show that an operation is done, after which `younger` counted ones were issued.
    #[inline]
    pub fn end(self, ticket: Ticket, younger: u32) -> bool {
        self.get(ticket.counter)
            .is_some_and(|left| left <= if ticket.order == Order::Any { 0 } else { younger })
    }

    /// The instructions that wait for these.
    pub fn instructions(self, target: Target) -> Result<Vec<Inst>, BuildError> {
        let build =
            |operation, count: u32| Inst::build(target, operation, &[Operand::Imm(count as i32)], &[]);
        if target.has(Feature::SeparateWaits) {
            let each = Counter::ALL.into_iter().filter_map(|it| Some((it.own_wait(), self.get(it)?)));
            return each.map(|((operation, most), count)| build(operation, count.min(most))).collect();
        }
        let shared_and_scalar = self.get(Counter::Lds).into_iter().chain(self.get(Counter::Scalar)).min();
        let counts = Counts {
            vector_memory: self.get(Counter::Load),
            export: self.get(Counter::Export),
            shared_and_scalar,
        };
        (!self.is_empty()).then(|| build("s_waitcnt", target.table().wait_for(counts))).into_iter().collect()
    }
}

impl Facts {
    /// The places that an instruction of this row takes.
    #[inline(always)]
    pub fn tickets(&self, inst: &Inst) -> impl Iterator<Item = Ticket> {
        let tickets = match self.tickets {
            [None, _] => self.tickets,
            // GDS answers in an order of its own, and reads its sources as an export does.
            [Some(own), _] if self.goes_to_gds(inst) => [
                Some(Ticket { order: Order::Any, ..own }),
                Some(Ticket { counter: Counter::Export, order: Order::Any, holds_sources: true }),
            ],
            _ if self.has_store_counter && self.returns_nothing(inst) => [None; 2],
            _ => self.tickets,
        };
        tickets.into_iter().flatten()
    }

    /// How many stores an instruction of this row lets be left. Before RDNA they count among the loads.
    pub fn store_wait(&self, inst: &Inst, target: Target) -> Option<u32> {
        let count = || inst.opcode.position(Port::Simm).map(|n| inst.values[n]);
        match inst.opcode.op.kind {
            _ if !self.has_store_counter => self.waits(inst, target)?.get(Counter::Load),
            Kind::Wait(Wait::LdsAnd(None)) => Some(count()? >> 8 & 63),
            Kind::Wait(Wait::Everything) => Some(0),
            _ if inst.opcode.op.class == Some(Class::StoreWait) => count(),
            _ => None,
        }
    }

    /// What an instruction of this row waits for before it runs.
    #[inline]
    pub fn waits(&self, inst: &Inst, target: Target) -> Option<Waits> {
        let Kind::Wait(wait) = inst.opcode.op.kind else {
            // An interpolation has a wait of its own.
            let count = || Waits::default().with(Counter::Export, inst.modifier(Modifier::WaitExp) as u32);
            return inst.opcode.has(Modifier::WaitExp).then(count);
        };
        let count = inst.opcode.position(Port::Simm).map_or(0, |n| inst.values[n]);
        let none = Waits::default();
        Some(match wait {
            Wait::Packed => {
                let Counts { vector_memory, export, shared_and_scalar: rest } =
                    target.table().waits_of(count);
                Waits([vector_memory, None, None, rest, rest, export])
            }
            Wait::One(counter) => none.with(counter, count),
            Wait::LdsAndScalar => none.with(Counter::Lds, count).with(Counter::Scalar, count),
            Wait::LdsAnd(other) => other
                .into_iter()
                .fold(none.with(Counter::Lds, count & 63), |waits, it| waits.with(it, count >> 8 & 63)),
            Wait::Everything => Waits([Some(0); _]),
        })
    }
}
