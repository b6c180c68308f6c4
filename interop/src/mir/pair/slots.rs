//! The stack objects of a function, as one range of spill slots.

use std::ops::Range;

use rustc_hash::FxHashMap;
use wavecheck_amd::banks::DWORD;
use wavecheck_core::problem::Allocation;

use super::{Refusal, Side};
use crate::mir::module::Function;

/// Stack objects, end to end.
#[derive(Default)]
pub(super) struct Slots {
    /// Each one's name and where it starts, in rising order.
    starts: Vec<(String, u32)>,
    by_name: FxHashMap<String, Range<u32>>,
    bytes: u32,
}

impl Slots {
    /// The spill slots of a function.
    pub(super) fn of(function: &Function) -> Slots {
        let mut slots = Slots::default();
        let records = function.field(&["stack"]).into_iter().flat_map(|field| field.records());
        for record in records.filter(|record| record.get("type") == Some("spill-slot")) {
            if let (Some(id), Some(Ok(size))) = (record.get("id"), record.get("size").map(str::parse)) {
                slots.start_of(&format!("%stack.{id}"), size);
            }
        }
        slots
    }

    /// Where some bytes of an object are. None if it is not known, or too small for them.
    pub(super) fn offset_of(&self, name: &str, offset: u32, bytes: u16) -> Option<u32> {
        let object = self.by_name.get(name)?;
        let start = object.start.checked_add(offset)?;
        (start.checked_add(bytes.into())? <= object.end).then_some(start)
    }

    /// Adds the object if it is new.
    pub(super) fn start_of(&mut self, name: &str, size: u16) -> u32 {
        self.by_name.get(name).map(|it| it.start).unwrap_or_else(|| {
            let start = self.bytes;
            self.starts.push((name.to_owned(), start));
            self.bytes = start.saturating_add(u32::from(size).next_multiple_of(DWORD.into()));
            self.by_name.insert(name.to_owned(), start..self.bytes);
            start
        })
    }

    pub(super) fn bytes(&self, function: &Function) -> Result<u32, Refusal> {
        let too_many = || {
            Refusal::unsupported(
                Side::After,
                function,
                function.name,
                "this function has over 1 MiB of spill slots",
            )
        };
        Some(self.bytes).filter(|&bytes| bytes <= Allocation::MAX_SLOT_BYTES).ok_or_else(too_many)
    }

    pub(super) fn name(&self, offset: u32) -> String {
        match self.starts[..self.starts.partition_point(|&(_, start)| start <= offset)].last() {
            Some((name, start)) if *start == offset => name.clone(),
            Some((name, start)) => format!("{name}+{}", offset - start),
            None => format!("byte {offset} of the spill slots"),
        }
    }
}
