//! What an executor sees of global memory.

use wavecheck_core::value::Value;

use crate::{Cause, Marking, Ordering, Sink, Space, Workgroup};

/// Why global memory refused an access.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    OutOfBounds,
    ReadOnly,
    Freed,
    /// The value to be stored has undefined bits.
    Undefined,
}

impl Refusal {
    /// `place` names the address.
    pub fn cause(self, space: Space, place: String) -> Cause {
        match self {
            Refusal::OutOfBounds => Cause::OutOfBounds { space, place },
            Refusal::ReadOnly => Cause::ReadOnly { place },
            Refusal::Freed => Cause::UseAfterFree { place },
            Refusal::Undefined => Cause::Undefined(Sink::Store),
        }
    }
}

/// Global memory, as a reference executor sees it. An access has at most 8 bytes, least significant first.
/// `lane` says who makes it: `None` is no work item, as for a scalar load with exec empty.
pub trait GlobalMemory {
    fn load(&self, address: u64, size: usize, lane: Option<usize>) -> Result<Value, Refusal>;

    fn store(&self, address: u64, size: usize, value: Value, lane: usize) -> Result<(), Refusal>;

    /// Replaces a value by `new` of it, in one indivisible step, and returns the old one.
    fn update(&self, address: u64, size: usize, lane: usize, new: Update) -> Result<Value, Refusal>;

    /// Ends an instruction of the wave whose turn it is. The accesses since the last call were its own, and this
    /// fails if they race.
    fn retire(&self, _group: &mut Workgroup, _instruction: u64, _: Ordering) -> Result<(), Cause> {
        Ok(())
    }

    /// The same for one that stopped half way. Other waves may still run, and must not be charged with what it has done.
    #[cold]
    fn abandon(&self, group: &mut Workgroup, instruction: u64) {
        let _ = self.retire(group, instruction, Ordering::Access(Marking::default()));
    }

    /// Whether a kernel may read a clock. Two builds that do cannot be compared.
    fn has_clock(&self) -> bool {
        true
    }

    /// An address in words, as in `byte 256 of argument 1 (256 bytes)`.
    fn describe(&self, address: u64) -> String;
}

/// What an atomic operation makes of the old value.
pub type Update<'a> = &'a dyn Fn(Value) -> Value;
