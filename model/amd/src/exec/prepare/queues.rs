//! What an instruction waits for and what it leaves in flight, from the facts that `hazards` reads too.

use smallvec::SmallVec;
use wavecheck_core::registers::{File, RegisterBytes};

use super::Decoded;
use crate::exec::step::{Action, Issue, Pipe};
use crate::isa::{Role, code};
use crate::op::Counter;
use crate::timing::{Halves, Order, Ticket, Timing, counts_in_a_register, touches};

/// None for the counters of images and exports, which the model does not keep. So a load of parameters ends at once.
fn pipe(ticket: Ticket) -> Option<Pipe> {
    match (ticket.counter, ticket.order) {
        (Counter::Load, Order::Any) => Some(Pipe::UnorderedVectorMemory),
        (Counter::Load, _) => Some(Pipe::VectorMemory),
        (Counter::Lds, Order::Any) => Some(Pipe::UnorderedLds),
        (Counter::Lds, _) => Some(Pipe::Lds),
        (Counter::Scalar, _) => Some(Pipe::ScalarMemory),
        (Counter::Sample | Counter::Bvh | Counter::Export, _) => None,
    }
}

impl Decoded {
    /// The registers that must have arrived, and the places that it takes.
    pub(super) fn in_queues(&self) -> (SmallVec<[RegisterBytes; 4]>, Option<Issue>) {
        let facts = Timing::of(self.target).facts(self.inst.opcode);
        let (touches, first) = (touches(&self.inst, facts, self.wave), facts.tickets(&self.inst).next());
        let issue = first.map(|first| Issue {
            pipes: facts.tickets(&self.inst).filter_map(pipe).collect(),
            into: touches.iter().find(|it| it.role != Role::Read).map(|it| self.bytes(it.halves)),
            capacities: self.capacities(),
            follows: pipe(first).filter(|_| matches!(first.order, Order::Written(_))),
        });
        let awaited = touches.iter().filter(|it| issue.is_none() || it.role != Role::Write);
        (awaited.map(|it| self.bytes(it.halves)).collect(), issue)
    }

    /// Of operations that end in any order, a stall does not say which is done.
    fn capacities(&self) -> [u64; Pipe::COUNT] {
        let [load, lds] = [Counter::Load, Counter::Lds].map(|it| it.capacity(self.target).into());
        [load, lds, u64::MAX, u64::MAX, u64::MAX]
    }

    pub(super) fn wait(&self) -> Option<Action> {
        let waits = Timing::of(self.target).facts(self.inst.opcode).waits(&self.inst, self.target)?;
        let [load, lds, scalar] = [Counter::Load, Counter::Lds, Counter::Scalar].map(|it| waits.get(it));
        let for_all = |count: Option<u32>| count.filter(|&count| count == 0);
        let counts = [load, lds, for_all(load), for_all(lds), for_all(scalar)];
        (!counts_in_a_register(&self.inst)).then(|| Action::Wait(counts.map(|count| count.map(u64::from))))
    }

    fn bytes(&self, halves: Halves) -> RegisterBytes {
        let (file, first_code, first) = match u32::from(halves.start / 2) {
            start if code::AGPRS.contains(&start) => (File::Vector, code::AGPRS.start, self.first_agpr),
            start if code::VGPRS.contains(&start) => (File::Vector, code::VGPRS.start, 0),
            _ => (File::Scalar, 0, 0),
        };
        let byte = |half: u16| 2 * usize::from(half) - 4 * first_code as usize + 4 * first;
        RegisterBytes { file, bytes: byte(halves.start)..byte(halves.end) }
    }
}
