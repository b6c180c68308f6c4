//! Where the thread can go after an instruction.

use super::{Inst, Op, Operand};

/// Offsets in the code. Channels that a branch parks are not the thread, which gets to them by these edges.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Successors {
    pub next: Option<i64>,
    /// JIP and UIP, as far as the thread can jump to them.
    pub jumps: [Option<i64>; 2],
    /// It can go to an address in a register, or to a caller.
    pub is_unknown: bool,
}

impl Successors {
    pub fn known(self) -> impl Iterator<Item = i64> {
        [self.next, self.jumps[0], self.jumps[1]].into_iter().flatten()
    }
}

impl Inst {
    /// The offset in the code that a label of this instruction means, if the instruction is at `at`.
    pub fn label_target(&self, at: usize, label: i32) -> i64 {
        i64::from(label) + if self.op == Op::Calla { 0 } else { at as i64 }
    }

    /// If the instruction is at `at`. A call goes on to the next instruction only by way of a return.
    pub fn successors(&self, at: usize) -> Successors {
        let next = Some((at + self.size()) as i64);
        if !self.op.is_branch() {
            return Successors {
                next: next.filter(|_| !self.ends_thread() && self.op != Op::Illegal),
                ..Successors::default()
            };
        }
        let [jip, uip] = [0, 1].map(|n| match self.src[n] {
            Operand::Label(label) => Some(self.label_target(at, label)),
            _ => None,
        });
        let always_jumps =
            self.predicate.is_none() && matches!(self.op, Op::Jmpi | Op::Call | Op::Calla | Op::Ret);
        // The UIP of the others is only where inactive channels wait.
        let jumps_to_uip =
            self.op == Op::Brc || self.op == Op::Goto && uip.is_some_and(|uip| uip <= at as i64);
        Successors {
            next: next.filter(|_| !always_jumps),
            jumps: [jip, uip.filter(|_| jumps_to_uip)],
            is_unknown: jip.is_none(),
        }
    }
}
