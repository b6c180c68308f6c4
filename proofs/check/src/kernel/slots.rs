//! The spill slots of a function, end to end in one range of spill memory.

use std::ops::Range;

use rustc_hash::FxHashMap;
use wavecheck_amd::banks::DWORD;
use wavecheck_amd::machine::{Function, StackObjectKind};
use wavecheck_core::problem::Allocation;

use crate::refusal::{Refusal, Side};

#[derive(Clone, Default)]
pub(crate) struct Slots {
    /// The bytes of each, by its number among the stack objects.
    pub(crate) objects: FxHashMap<u32, Range<u32>>,
    pub(super) bytes: u32,
}

impl Slots {
    pub(super) fn of(function: &Function) -> Result<Slots, Refusal> {
        let message = "this function has over 1 MiB of spill slots";
        let mut slots = Slots::default();
        for object in function.frame.objects.iter().filter(|it| it.kind == StackObjectKind::SpillSlot) {
            let end = object.bytes.saturating_add(slots.bytes.into());
            if end > Allocation::MAX_SLOT_BYTES.into() {
                return Err(Refusal::unsupported(Side::After, function, function.name, message));
            }
            let bytes = slots.bytes..(end as u32).next_multiple_of(DWORD.into());
            slots.bytes = bytes.end;
            slots.objects.insert(object.number, bytes);
        }
        Ok(slots)
    }

    /// Where some bytes of an object are. None if it is no spill slot, or too small for them.
    pub(super) fn offset_of(&self, number: u32, offset: u32, bytes: u16) -> Option<u32> {
        let object = self.objects.get(&number)?;
        let start = object.start.checked_add(offset)?;
        (start.checked_add(bytes.into())? <= object.end).then_some(start)
    }
}
