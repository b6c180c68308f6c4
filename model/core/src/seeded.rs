//! Memory for kernels that come with no inputs: every address can be read, and stores are recorded.

mod conflicts;
mod contents;

use rustc_hash::FxHashMap;

pub use self::conflicts::{Conflicts, Overlap};
pub use self::contents::{Contents, Values};
use crate::memory::Memory;
use crate::value::{Value, low_bits};

/// What kind of 32-bit words a seed gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Palette {
    Zero,
    /// 0 to 3, which are safe as indices and loop counts.
    Tiny,
    /// 1 to 3, which also make every loop run.
    TinyPositive,
    /// `f32` values of either sign, with magnitudes from 1/16 to 16.
    Floats,
    /// Any bits.
    Noise,
}

impl Palette {
    /// The word at `index` in the endless sequence that `seed` stands for.
    pub fn word(self, seed: u64, index: u64) -> u32 {
        let noise = (mix(mix(seed) ^ index) >> 32) as u32;
        match self {
            Palette::Zero => 0,
            Palette::Tiny => noise % 4,
            Palette::TinyPositive => 1 + noise % 3,
            Palette::Floats => (noise & 0x83ff_ffff) + (1.0_f32 / 16.0).to_bits(),
            Palette::Noise => noise,
        }
    }
}

/// One step of SplitMix64 (Steele, Lea and Flood).
pub fn mix(state: u64) -> u64 {
    let z = state.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let z = (z ^ z >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let z = (z ^ z >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    z ^ z >> 31
}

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
    pub fn of(group: &crate::launch::Workgroup, instruction: u64, lane: usize) -> Accessor {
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

    pub(crate) fn fill(&mut self, buffer: usize, contents: Contents) {
        self.contents.resize(self.contents.len().max(buffer + 1), None);
        self.contents[buffer] = Some(contents);
    }

    /// With no accessor, the load takes part in no race.
    pub(crate) fn load(&mut self, address: u64, size: usize, by: Option<Accessor>) -> Value {
        self.accesses += 1;
        pieces(address, size).fold(Value::default(), |value, piece| {
            if let (Some(conflicts), Some(by)) = (&mut self.conflicts, by.filter(|by| !by.is_atomic)) {
                conflicts.note_load(piece.word, piece.bytes(), by);
            }
            let part = self.word(piece.word).field(8 * piece.in_word, 8 * piece.size);
            value.with_field(8 * piece.in_value, 8 * piece.size, part)
        })
    }

    pub(crate) fn store(&mut self, address: u64, size: usize, value: Value, by: Accessor) {
        self.accesses += 1;
        for piece in pieces(address, size) {
            let (item, last) = ((by.group, by.wave, by.lane), self.stored.get(&piece.word).copied());
            let old = match last {
                Some(word) => word.value(),
                None if piece.size == 4 && self.conflicts.is_none() => Value::default(),
                None => Value::new(self.initial(piece.word).into()),
            };
            let part = value.field(8 * piece.in_value, 8 * piece.size);
            let new = old.with_field(8 * piece.in_word, 8 * piece.size, part);
            if let Some(conflicts) = &mut self.conflicts {
                let changed = old.bits ^ new.bits | old.undefined ^ new.undefined;
                conflicts.note_store(piece.word, piece.bytes(), changed as u32, by);
            }
            let bytes = (low_bits(piece.size) << piece.in_word) as u8;
            self.has_overlaps |=
                !by.is_atomic && last.is_some_and(|it| it.written & bytes != 0 && it.item != item);
            let (bits, undefined) = (new.bits as u32, new.undefined as u32);
            let written = bytes | last.map_or(0, |it| it.written);
            self.stored.insert(piece.word, StoredWord { bits, undefined, item, written });
        }
    }
}

impl StoredWord {
    fn value(&self) -> Value {
        Value { bits: self.bits.into(), undefined: self.undefined.into() }
    }
}

/// The part of an access that lies in one aligned word. Offsets and sizes are in bytes.
struct Piece {
    word: u64,
    in_word: u32,
    in_value: u32,
    size: u32,
}

impl Piece {
    fn bytes(&self) -> std::ops::Range<usize> {
        self.in_word as usize..(self.in_word + self.size) as usize
    }
}

fn pieces(address: u64, size: usize) -> impl Iterator<Item = Piece> {
    let mut done = 0;
    std::iter::from_fn(move || {
        let at = address.wrapping_add(done.into());
        let in_word = (at % 4) as u32;
        let piece =
            Piece { word: at & !3, in_word, in_value: done, size: (size as u32 - done).min(4 - in_word) };
        done += piece.size;
        (piece.size > 0).then_some(piece)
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
