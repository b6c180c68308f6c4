//! Memory for kernels that come with no inputs: every address can be read, and stores are recorded.

mod conflicts;
mod contents;

use rustc_hash::FxHashMap;
use wavecheck_core::seeded::Palette;
use wavecheck_core::value::{Value, low_bits};
use wavecheck_launch::Workgroup;

pub use self::conflicts::{Conflicts, Overlap};
pub use self::contents::{Contents, Values};
use super::Memory;

/// The work item and the instruction that make an access.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Accessor {
    /// The address of the instruction.
    pub instruction: u32,
    /// The workgroup's number in the launch.
    pub group: u32,
    /// This changes with each barrier that the workgroup passes.
    pub barriers: u32,
    /// The wave's number in its workgroup.
    pub wave: u8,
    pub lane: u8,
    pub is_atomic: bool,
}

impl Accessor {
    /// A lane of the wave whose turn it is.
    #[inline]
    pub fn of(group: &Workgroup, instruction: u64, lane: usize) -> Accessor {
        Accessor {
            instruction: instruction as u32,
            group: group.number as u32,
            barriers: group.barriers,
            wave: group.wave as u8,
            lane: lane as u8,
            is_atomic: false,
        }
    }
}

/// An aligned 32-bit word that was stored to.
#[derive(Clone, Copy, Debug)]
struct StoredWord {
    bits: u32,
    undefined: u32,
    /// The last writer's workgroup, wave and lane.
    item: (u32, u8, u8),
    /// A bit for each byte that was written.
    written: u8,
}

/// A 64-bit address space whose contents follow from a seed until they are overwritten.
#[derive(Clone, Debug)]
pub struct Seeded {
    seed: u64,
    palette: Palette,
    /// For each buffer of the memory, what it holds if that is not the palette's.
    contents: Vec<Option<Contents>>,
    stored: FxHashMap<u64, StoredWord>,
    has_overlaps: bool,
    accesses: u64,
    conflicts: Option<Conflicts>,
}

impl Seeded {
    pub fn new(seed: u64, palette: Palette) -> Seeded {
        let (contents, stored) = Default::default();
        Seeded { seed, palette, contents, stored, has_overlaps: false, accesses: 0, conflicts: None }
    }

    /// Also records who uses each byte, which takes several times as long.
    pub fn finding_conflicts(self) -> Seeded {
        Seeded { conflicts: Some(Conflicts::default()), ..self }
    }

    pub fn conflicts(&self) -> Option<&Conflicts> {
        self.conflicts.as_ref()
    }

    /// Whether a work item overwrote what another had stored, other than by an atomic operation.
    pub fn has_overlaps(&self) -> bool {
        self.has_overlaps
    }

    /// How many loads and stores there have been.
    pub fn accesses(&self) -> u64 {
        self.accesses
    }

    /// The words that were stored to, with their addresses, in no particular order.
    pub fn stored(&self) -> impl Iterator<Item = (u64, Value)> {
        self.stored.iter().map(|(&address, word)| (address, word.value()))
    }

    pub fn is_stored(&self, address: u64) -> bool {
        self.stored.contains_key(&address)
    }

    /// The word at `address`, a multiple of 4, whether it was stored to or not.
    pub fn word(&self, address: u64) -> Value {
        self.stored.get(&address).map_or_else(|| Value::new(self.initial(address).into()), StoredWord::value)
    }

    fn initial(&self, address: u64) -> u32 {
        let (buffer, offset) = Memory::locate(address);
        match self.contents.get(buffer) {
            Some(Some(contents)) => contents.word(offset),
            _ => self.palette.word(self.seed, address),
        }
    }

    pub(super) fn fill(&mut self, buffer: usize, contents: Contents) {
        self.contents.resize(self.contents.len().max(buffer + 1), None);
        self.contents[buffer] = Some(contents);
    }

    /// With no accessor, the load takes part in no race.
    pub(super) fn load(&mut self, address: u64, size: usize, by: Option<Accessor>) -> Value {
        self.accesses += 1;
        word_parts(address, size).fold(Value::default(), |value, part| {
            if let (Some(conflicts), Some(by)) = (&mut self.conflicts, by.filter(|by| !by.is_atomic)) {
                conflicts.note_load(part.word, part.bytes(), by);
            }
            let bits = self.word(part.word).field(8 * part.in_word, 8 * part.size);
            value.with_field(8 * part.in_value, 8 * part.size, bits)
        })
    }

    pub(super) fn store(&mut self, address: u64, size: usize, value: Value, by: Accessor) {
        self.accesses += 1;
        for part in word_parts(address, size) {
            let (item, last) = ((by.group, by.wave, by.lane), self.stored.get(&part.word).copied());
            let old = match last {
                Some(word) => word.value(),
                None if part.size == 4 && self.conflicts.is_none() => Value::default(),
                None => Value::new(self.initial(part.word).into()),
            };
            let bits = value.field(8 * part.in_value, 8 * part.size);
            let new = old.with_field(8 * part.in_word, 8 * part.size, bits);
            if let Some(conflicts) = &mut self.conflicts {
                let changed = old.bits ^ new.bits | old.undefined ^ new.undefined;
                conflicts.note_store(part.word, part.bytes(), changed as u32, by);
            }
            let bytes = (low_bits(part.size) << part.in_word) as u8;
            self.has_overlaps |=
                !by.is_atomic && last.is_some_and(|it| it.written & bytes != 0 && it.item != item);
            let (bits, undefined) = (new.bits as u32, new.undefined as u32);
            let written = bytes | last.map_or(0, |it| it.written);
            self.stored.insert(part.word, StoredWord { bits, undefined, item, written });
        }
    }
}

impl StoredWord {
    fn value(&self) -> Value {
        Value { bits: self.bits.into(), undefined: self.undefined.into() }
    }
}

/// The part of an access that lies in one aligned word. Offsets and sizes are in bytes.
struct WordPart {
    word: u64,
    in_word: u32,
    in_value: u32,
    size: u32,
}

impl WordPart {
    fn bytes(&self) -> std::ops::Range<usize> {
        self.in_word as usize..(self.in_word + self.size) as usize
    }
}

fn word_parts(address: u64, size: usize) -> impl Iterator<Item = WordPart> {
    let mut done = 0;
    std::iter::from_fn(move || {
        let at = address.wrapping_add(done.into());
        let in_word = (at % 4) as u32;
        let part =
            WordPart { word: at & !3, in_word, in_value: done, size: (size as u32 - done).min(4 - in_word) };
        done += part.size;
        (part.size > 0).then_some(part)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    quickcheck::quickcheck! {
        fn a_store_changes_its_own_bytes_only(address: u64, bits: u32) -> bool {
            let mut memory = Seeded::new(1, Palette::Noise);
            let around = address.wrapping_sub(2);
            let before = memory.load(around, 8, None);
            memory.store(address, 4, Value::new(bits.into()), Accessor::default());
            memory.load(around, 8, None) == before.with_field(16, 32, Value::new(bits.into()))
        }
    }
}
