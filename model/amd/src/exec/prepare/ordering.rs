//! Barriers, and what an instruction shows of the atomic operations and fences of its source.
//!
//! This reads the code sequences of "Memory Model" in LLVM's AMDGPUUsage backwards.

use wavecheck_launch::{Coherence, Fence, Marking, Ordering, Returns};

use super::{Decoded, decode_at};
use crate::exec::step::{Action, Signal};
use crate::function::Meaning;
use crate::isa::{Modifier, Operand, Port, Role};
use crate::object::CodeObject;
use crate::op::{self, Control, Counter, Data, Direction, Kind, Segment, Unit};
use crate::target::Feature;
use crate::timing::Timing;

/// The barrier that a whole workgroup meets at.
const WORKGROUP: i8 = -1;
/// The value of the modifier `scope` from which it holds other workgroups.
const SCOPE_DEVICE: i32 = 2;
/// How many instructions may lie between the load that starts a compare-and-swap loop and that operation.
const MOST_BEFORE_SWAP: usize = 48;

impl Decoded {
    /// The ISA guides say that a barrier waits for no counter. In RDNA's CU mode Mesa's `aco_insert_waitcnt.cpp`
    /// and LLVM both rely on LDS operations keeping their order across one.
    pub(super) fn barrier(&self, control: Control) -> Option<Action> {
        let tells_first = control == Control::BarrierSignalIsFirst;
        let signal = Some(Signal { tells_first, follows_lds: self.is_in_cu_mode });
        match (control, self.inst.named(Port::Src0), self.inst.named(Port::Simm)) {
            (Control::Barrier, ..) => Some(Action::Barrier { signal, waits: true }),
            (Control::BarrierWait, _, Some(Operand::Imm(barrier))) if barrier as i16 == WORKGROUP.into() => {
                Some(Action::Barrier { signal: None, waits: true })
            }
            (_, Some(Operand::Int(WORKGROUP)), _) => Some(Action::Barrier { signal, waits: false }),
            _ => None,
        }
    }

    pub(super) fn clock(&self) -> Action {
        let width = self.whole(Port::Sdst).map_or(0, |it| it.width);
        Action::Clock { to: self.sgpr(Port::Sdst), width }
    }

    pub(super) fn ordering(&self, object: &CodeObject) -> Option<Ordering> {
        match self.inst.opcode.op.memory() {
            Some(op::Access { segment: Segment::Lds | Segment::Scratch, .. }) => None,
            Some(access) => {
                let marking = self.marking(access);
                let is_plain_load =
                    access.direction == Direction::Load && marking.coherence == Coherence::Plain;
                let coherence = is_plain_load.then(|| self.swap_that_follows(object)).flatten();
                Some(Ordering::Access(Marking {
                    coherence: coherence.unwrap_or(marking.coherence),
                    ..marking
                }))
            }
            None => Some(self.fence()).filter(|&it| it != Fence::default()).map(Ordering::Fence),
        }
    }

    /// A compare-and-swap loop starts with a plain load, which is as atomic as the loop: a stale value costs only a round.
    /// This gives the scope of such an operation, if it is the next access in the code and has the same address.
    fn swap_that_follows(&self, object: &CodeObject) -> Option<Coherence> {
        let is_access = |it: &Decoded| {
            it.inst.opcode.op.unit == Unit::VectorMemory && it.inst.opcode.op.memory().is_some()
        };
        let after = |it: &Decoded| {
            let inst = decode_at(object, it.wave, it.next).ok()?;
            Some(Decoded { inst, next: it.next + inst.size() as u64, ..*it })
        };
        let swap = std::iter::successors(is_access(self).then(|| after(self))?, after)
            .take(MOST_BEFORE_SWAP)
            .find(is_access)?;
        let Marking { coherence, returns } = swap.marking(swap.inst.opcode.op.memory()?);
        let address = |it: &Decoded| {
            let operands =
                [Port::Vaddr, Port::Saddr, Port::Srsrc, Port::Soffset].map(|port| it.inst.named(port));
            (operands, it.inst.modifier(Modifier::Offset))
        };
        (returns == Returns::Comparison && address(&swap) == address(self)).then_some(coherence)
    }

    /// The scope that its modifiers ask for, where they can. Atomic operations ask only on RDNA 4. Even there they are
    /// all done in L2, which Triton relies on: LLVM's buffer intrinsics have no scope, and it sets no bits.
    fn scope(&self, is_atomic: bool) -> Option<Coherence> {
        let is_set = |modifier| self.inst.modifier(modifier) != 0;
        let is_buffer = self.inst.opcode.op.memory().is_some_and(|it| it.segment == Segment::Buffer);
        if self.inst.opcode.has(Modifier::Scope) {
            return Some(match self.inst.modifier(Modifier::Scope) {
                0 if is_atomic && is_buffer => Coherence::Device,
                SCOPE_DEVICE.. => Coherence::Device,
                0 if !is_atomic => Coherence::Plain,
                _ => Coherence::Workgroup,
            });
        }
        let has_bits =
            self.target.has(Feature::WriteBackL2) && self.inst.opcode.op.unit == Unit::VectorMemory;
        (has_bits && !is_atomic).then(|| match () {
            () if is_set(Modifier::Scc) => Coherence::Device,
            () if is_set(Modifier::Glc) => Coherence::Workgroup,
            () => Coherence::Plain,
        })
    }

    fn marking(&self, access: op::Access) -> Marking {
        let is_atomic = access.direction == Direction::Atomic;
        let is_set = |modifier| self.inst.modifier(modifier) != 0;
        let coherence = self.scope(is_atomic).unwrap_or(match (access.direction, access.data) {
            (Direction::Atomic, _) => Coherence::Device,
            // With `slc`, a store is only not to be kept in a cache.
            (Direction::Store, _) if is_set(Modifier::Glc) && !is_set(Modifier::Slc) => Coherence::Device,
            (Direction::Store, Some(Data::Bytes { count: ..=8, .. })) => Coherence::Unknown,
            (Direction::Load | Direction::WithLds, _) if is_set(Modifier::Glc) => Coherence::Device,
            _ => Coherence::Plain,
        });
        let is_read = is_atomic && self.inst.opcode.operands().iter().any(|it| it.role != Role::Read);
        let returns = match access.data {
            Some(Data::Updated(function)) => Meaning::of(function).returns(is_read),
            _ => Returns::of(is_read, 1),
        };
        Marking { coherence, returns }
    }

    /// Where caches write through, a store is released once it is done. Compilers take that to be so after any
    /// barrier, since a workgroup's stores then keep their order.
    fn fence(&self) -> Fence {
        let (op, target) = (&self.inst.opcode.op, self.target);
        let ends_stores = match op.kind {
            _ if op.signals_barrier() => true,
            Kind::Wait(_) if !target.has(Feature::StoreCounter) => {
                let waits = Timing::of(target).facts(self.inst.opcode).waits(&self.inst, target);
                waits.is_some_and(|waits| waits.get(Counter::Load).is_some())
            }
            _ => op.fence == Some(op::Fence::AwaitStores),
        };
        let kind = op.fence.filter(|_| self.scope(false).is_none_or(|it| it == Coherence::Device));
        Fence {
            releases: ends_stores && !target.has(Feature::WriteBackL2)
                || matches!(kind, Some(op::Fence::WriteBack | op::Fence::WriteBackAndInvalidate)),
            acquires: matches!(kind, Some(op::Fence::Invalidate | op::Fence::WriteBackAndInvalidate)),
        }
    }
}
