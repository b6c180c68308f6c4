//! The counters of operations in flight, and the instructions that wait on them.
//!
//! The source is LLVM's SIInsertWaitcnts. Stores have no results, and so matter only where they take a
//! place in the order of the loads.

use super::{Facts, Unit};
use crate::isa::{BuildError, Counts, Inst, Modifier, Opcode, Operand, Role};
use crate::target::{Family, Target};

/// Before gfx12, `vmcnt` stands for the first three, and `lgkmcnt` for the next two.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Counter {
    Load,
    Sample,
    Bvh,
    Shared,
    Scalar,
    Export,
}

impl Counter {
    pub const ALL: [Counter; 6] =
        [Counter::Load, Counter::Sample, Counter::Bvh, Counter::Shared, Counter::Scalar, Counter::Export];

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

pub(super) fn tickets(family: Family, row: Opcode, unit: Unit) -> [Option<Ticket>; 2] {
    let ticket = |counter, order| Some(Ticket { counter, order, holds_sources: false });
    let has = |word| row.operation.split('_').any(|it| it.starts_with(word));
    let has_results = row.operands().iter().any(|it| it.role != Role::Read);
    match unit {
        Unit::Scalar if has("rtn") => [ticket(Counter::Scalar, Order::Any), None],
        Unit::ScalarMemory => [ticket(Counter::Scalar, Order::Any), None],
        Unit::Shared => [ticket(Counter::Shared, Order::Written(Counter::Shared)), None],
        Unit::Export => [
            Some(Ticket { counter: Counter::Export, order: Order::Counted, holds_sources: !has_results }),
            None,
        ],
        Unit::VectorMemory => {
            let stream = match row.operation {
                _ if !family.is_rdna() => Counter::Load,
                _ if has("bvh") => Counter::Bvh,
                _ if ["sample", "gather", "msaa", "lod"].into_iter().any(has) => Counter::Sample,
                _ => Counter::Load,
            };
            let is_counted = match row.operation {
                "global_inv" => true,
                _ if has("inv") || has("wbinv") => false,
                _ => has_results || has("load") || family.counts_stores_with_loads(),
            };
            let (counter, order) = if family.has_separate_waits() {
                (stream, Order::Counted)
            } else {
                (Counter::Load, Order::Written(stream))
            };
            // A flat address may lead to either memory. Before RDNA, the counter of the other falls early.
            let flat =
                (row.format == "FLAT").then_some(if family.is_rdna() { Order::Counted } else { Order::Any });
            [
                ticket(counter, flat.unwrap_or(order)).filter(|_| is_counted),
                flat.and_then(|order| ticket(Counter::Shared, order)),
            ]
        }
        Unit::Scalar | Unit::Vector => [None; 2],
    }
}

/// For each counter, how many operations may be left.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Waits([Option<u32>; Counter::ALL.len()]);

/// How a row says what it waits for.
#[derive(Clone, Copy)]
pub(super) enum Wait {
    Packed,
    One(Counter),
    SharedAndScalar,
    /// The count for shared memory is in the low byte, and that of this counter above it.
    SharedAnd(Option<Counter>),
    Everything,
    InModifier,
}

impl Wait {
    pub(super) fn of(row: Opcode) -> Option<Wait> {
        Some(match row.operation {
            "s_waitcnt" => Wait::Packed,
            "s_waitcnt_vmcnt" => Wait::One(Counter::Load),
            "s_waitcnt_expcnt" => Wait::One(Counter::Export),
            "s_waitcnt_lgkmcnt" => Wait::SharedAndScalar,
            "s_wait_loadcnt_dscnt" => Wait::SharedAnd(Some(Counter::Load)),
            "s_wait_storecnt_dscnt" => Wait::SharedAnd(None),
            "s_wait_idle" => Wait::Everything,
            _ if row.has(Modifier::WaitExp) => Wait::InModifier,
            name => Wait::One(Counter::ALL.into_iter().find(|it| it.own_wait().0 == name)?),
        })
    }
}

/// Whether `inst` is a wait to whose count a register adds, as `s_waitcnt_vmcnt s0, 0` is.
pub fn counts_in_a_register(inst: &Inst) -> bool {
    inst.opcode.operation.starts_with("s_waitcnt_")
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
        if target.family().has_separate_waits() {
            let each = Counter::ALL.into_iter().filter_map(|it| Some((it.own_wait(), self.get(it)?)));
            return each.map(|((operation, most), count)| build(operation, count.min(most))).collect();
        }
        let shared_and_scalar = self.get(Counter::Shared).into_iter().chain(self.get(Counter::Scalar)).min();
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
    #[inline]
    pub fn tickets(&self, inst: &Inst) -> impl Iterator<Item = Ticket> {
        // The global data share answers in an order of its own.
        let is_global = self.unit == Unit::Shared && inst.modifier(Modifier::Gds) != 0;
        self.tickets
            .into_iter()
            .flatten()
            .map(move |it| if is_global { Ticket { order: Order::Any, ..it } } else { it })
    }

    /// What an instruction of this row waits for before it runs.
    #[inline]
    pub fn waits(&self, inst: &Inst, target: Target) -> Option<Waits> {
        let wait = self.wait?;
        let count = inst.opcode.position("simm").map_or(0, |n| inst.values[n]);
        let none = Waits::default();
        Some(match wait {
            Wait::Packed => {
                let Counts { vector_memory, export, shared_and_scalar: rest } =
                    target.table().waits_of(count);
                Waits([vector_memory, None, None, rest, rest, export])
            }
            Wait::One(counter) => none.with(counter, count),
            Wait::SharedAndScalar => none.with(Counter::Shared, count).with(Counter::Scalar, count),
            Wait::SharedAnd(other) => other
                .into_iter()
                .fold(none.with(Counter::Shared, count & 63), |waits, it| waits.with(it, count >> 8 & 63)),
            Wait::Everything => Waits([Some(0); _]),
            Wait::InModifier => none.with(Counter::Export, inst.modifier(Modifier::WaitExp) as u32),
        })
    }
}
