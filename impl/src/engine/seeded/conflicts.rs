//! Finds data races on global memory, between work items: two touch one byte with no barrier between.
//!
//! Lanes of one wave race too. They run in lockstep, but a compiler may reorder their accesses.

use rustc_hash::FxHashMap;

use super::Accessor;

/// How several work items stored to one byte.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Overlap {
    #[default]
    None,
    /// With no order among them, but all the same value.
    Agreeing,
    /// What is left depends on their order.
    Contested,
}

#[derive(Clone, Copy, Debug, Default)]
struct Uses {
    writer: Option<Accessor>,
    is_changed: bool,
    /// The last one, and the last that was not ordered with it.
    readers: [Option<Accessor>; 2],
    overlap: Overlap,
}

#[derive(Clone, Debug, Default)]
pub struct Conflicts {
    words: FxHashMap<u64, [Uses; 4]>,
    race: Option<u64>,
}

fn are_unordered(a: Accessor, b: Accessor) -> bool {
    a.group != b.group || (a.wave, a.lane) != (b.wave, b.lane) && a.barriers == b.barriers
}

impl Conflicts {
    /// A byte whose value, when a work item loaded it, depended on the order of the work items.
    pub fn race(&self) -> Option<u64> {
        self.race
    }

    pub fn overlap(&self, byte: u64) -> Overlap {
        self.uses(byte).overlap
    }

    /// Who last stored to the byte.
    pub fn writer(&self, byte: u64) -> Option<Accessor> {
        self.uses(byte).writer
    }

    fn uses(&self, byte: u64) -> Uses {
        self.words.get(&(byte & !3)).map(|word| word[byte as usize % 4]).unwrap_or_default()
    }

    /// An atomic load is an ordinary instruction, so no load races with an atomic operation.
    pub(super) fn note_load(&mut self, word: u64, bytes: std::ops::Range<usize>, by: Accessor) {
        for uses in &mut self.words.entry(word).or_default()[bytes] {
            let is_racing = |writer: Accessor| !writer.is_atomic && are_unordered(writer, by);
            if uses.overlap == Overlap::Contested || uses.is_changed && uses.writer.is_some_and(is_racing) {
                self.race.get_or_insert(word);
            }
            if let Some(last) = uses.readers[0].replace(by).filter(|&last| are_unordered(last, by)) {
                // One of another workgroup stays unordered, whatever barriers follow.
                uses.readers[1] = uses.readers[1].filter(|it| it.group != by.group).or(Some(last));
            }
        }
    }

    /// `changed` has a bit set for each bit of the word that the store changes.
    pub(super) fn note_store(
        &mut self,
        word: u64,
        bytes: std::ops::Range<usize>,
        changed: u32,
        by: Accessor,
    ) {
        for (byte, uses) in bytes.clone().zip(&mut self.words.entry(word).or_default()[bytes]) {
            let changes = changed >> (8 * byte) & 0xff != 0;
            let was_read = uses.readers.iter().flatten().any(|&reader| are_unordered(reader, by));
            let rival = uses.writer.replace(by).filter(|&last| are_unordered(last, by));
            if changes && was_read && !by.is_atomic || rival.is_some_and(|it| it.is_atomic != by.is_atomic) {
                self.race.get_or_insert(word);
            }
            if !by.is_atomic && (rival.is_some() || uses.overlap == Overlap::Agreeing) {
                uses.overlap = uses.overlap.max(if changes { Overlap::Contested } else { Overlap::Agreeing });
            }
            uses.is_changed |= changes;
        }
    }
}
