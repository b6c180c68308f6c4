//! The scalar registers of one wave, and which loads are outstanding.

use std::ops::Range;

use crate::lanes::LaneMask;
use crate::value::Value;

/// A file of 32-bit registers that all lanes share. They start undefined.
#[derive(Clone, Debug)]
pub struct ScalarFile(Vec<Value>);

impl ScalarFile {
    pub fn new(registers: usize) -> ScalarFile {
        ScalarFile(vec![Value::UNDEFINED.field(0, 32); registers])
    }

    /// The value of `width` bits that starts at `register`; above 32 it takes the next one too.
    #[inline]
    pub fn get(&self, register: usize, width: u32) -> Value {
        let low = self.0[register];
        if width > 32 { low.with_field(32, 32, self.0[register + 1]) } else { low.field(0, width) }
    }

    /// Writes one register, or two if `width` is above 32.
    #[inline]
    pub fn set(&mut self, register: usize, width: u32, value: Value) {
        self.0[register] = value.field(0, 32);
        if width > 32 {
            self.0[register + 1] = value.field(32, 32);
        }
    }
}

/// Which file a register is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum File {
    Scalar,
    Vector,
}

/// Neighbouring bytes of one file: byte `4 * n` is the first of register `n`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RegisterBytes {
    pub file: File,
    pub bytes: Range<usize>,
}

impl RegisterBytes {
    /// The first register that holds bytes of both.
    fn shared_register(&self, other: &RegisterBytes) -> Option<usize> {
        let start = self.bytes.start.max(other.bytes.start);
        (self.file == other.file && start < self.bytes.end.min(other.bytes.end)).then_some(start / 4)
    }
}

/// A load whose result the program has not waited for.
#[derive(Clone, Debug)]
pub struct Load {
    pub into: RegisterBytes,
    pub lanes: LaneMask,
    /// The instruction that issued it.
    pub origin: u64,
}

/// Memory operations that complete in the order of their issue.
///
/// The model does a load at once, but holds its registers as unusable for as long as the slowest
/// hardware could, which is until a wait proves that it is done.
#[derive(Clone, Debug, Default)]
pub struct Queue {
    issued: u64,
    retired: u64,
    /// Each with the number of operations that were issued before it.
    loads: Vec<(u64, Load)>,
}

impl Queue {
    /// Adds an operation: a load, or one that takes a place in the queue and writes no register.
    #[inline]
    pub fn issue(&mut self, load: Option<Load>) {
        self.loads.extend(load.map(|load| (self.issued, load)));
        self.issued += 1;
    }

    /// Completes all but the `youngest` operations.
    #[inline]
    pub fn wait(&mut self, youngest: u64) {
        let done = self.loads.partition_point(|(place, _)| self.issued - place > youngest);
        self.loads.drain(..done);
        self.retired = self.retired.max(self.issued.saturating_sub(youngest));
    }

    /// How many operations it has had.
    pub fn issued(&self) -> u64 {
        self.issued
    }

    /// How many of them are known to be done.
    pub fn retired(&self) -> u64 {
        self.retired
    }

    /// Those that are outstanding.
    #[inline]
    pub fn loads(&self) -> impl Iterator<Item = &Load> {
        self.loads.iter().map(|(_, load)| load)
    }

    /// A load that is outstanding into any of these bytes and lanes, and the register concerned.
    pub fn conflict(&self, bytes: &RegisterBytes, lanes: LaneMask) -> Option<(&Load, usize)> {
        let in_lanes = self.loads.iter().filter(|(_, load)| !(load.lanes & lanes).is_empty());
        in_lanes.rev().find_map(|(_, load)| Some((load, load.into.shared_register(bytes)?)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wait_completes_the_oldest_loads() {
        let register = |n: usize| RegisterBytes { file: File::Vector, bytes: 4 * n..4 * n + 4 };
        let lanes = LaneMask::first(4);
        let mut queue = Queue::default();
        (0..2).for_each(|n| queue.issue(Some(Load { into: register(n), lanes, origin: 0 })));
        queue.issue(None);
        queue.wait(2);
        assert!(queue.conflict(&register(0), lanes).is_none());
        assert!(queue.conflict(&register(1), lanes).is_some());
        assert!(queue.conflict(&register(1), LaneMask::only(4)).is_none());
        queue.wait(1);
        assert_eq!(queue.loads().count(), 0);
    }
}
