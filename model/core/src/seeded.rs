//! Memory for kernels that come with no inputs: every address can be read, and stores are recorded.

use rustc_hash::FxHashMap;

use crate::value::Value;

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
pub(crate) fn mix(state: u64) -> u64 {
    let z = state.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let z = (z ^ z >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let z = (z ^ z >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    z ^ z >> 31
}

/// Who made a store.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Writer {
    /// The address of the instruction.
    pub instruction: u64,
    /// The wave's number in the launch.
    pub wave: u32,
    pub lane: u8,
}

/// An aligned 32-bit word that was stored to.
#[derive(Clone, Copy, Debug)]
pub struct StoredWord {
    pub value: Value,
    /// The last writer of each byte.
    pub writers: [Option<Writer>; 4],
    /// Different lanes wrote one of its bytes from different instructions. What is left there can
    /// then depend on the order in which a compiler put those instructions.
    pub contested: bool,
}

/// A 64-bit address space whose contents follow from a seed until they are overwritten.
#[derive(Clone, Debug)]
pub struct Seeded {
    seed: u64,
    palette: Palette,
    stored: FxHashMap<u64, StoredWord>,
}

impl Seeded {
    pub fn new(seed: u64, palette: Palette) -> Seeded {
        Seeded { seed, palette, stored: FxHashMap::default() }
    }

    /// The addresses of the words that were stored to, in no particular order.
    pub fn stored_addresses(&self) -> impl Iterator<Item = u64> {
        self.stored.keys().copied()
    }

    /// The word at `address`, a multiple of 4, whether it was stored to or not.
    pub fn word(&self, address: u64) -> StoredWord {
        self.stored.get(&address).copied().unwrap_or_else(|| StoredWord {
            value: Value::new(self.palette.word(self.seed, address).into()),
            writers: [None; 4],
            contested: false,
        })
    }

    pub(crate) fn load(&self, address: u64, size: usize) -> Value {
        pieces(address, size).fold(Value::default(), |value, piece| {
            let part = self.word(piece.word).value.field(8 * piece.in_word, 8 * piece.size);
            value.with_field(8 * piece.in_value, 8 * piece.size, part)
        })
    }

    pub(crate) fn store(&mut self, address: u64, size: usize, value: Value, writer: Writer) {
        for piece in pieces(address, size) {
            let mut word = self.word(piece.word);
            let part = value.field(8 * piece.in_value, 8 * piece.size);
            word.value = word.value.with_field(8 * piece.in_word, 8 * piece.size, part);
            for last in &mut word.writers[piece.in_word as usize..][..piece.size as usize] {
                word.contested |= last.replace(writer).is_some_and(|last| {
                    last.instruction != writer.instruction
                        && (last.wave, last.lane) != (writer.wave, writer.lane)
                });
            }
            self.stored.insert(piece.word, word);
        }
    }
}

/// The part of an access that lies in one aligned word. Offsets and sizes are in bytes.
struct Piece {
    word: u64,
    in_word: u32,
    in_value: u32,
    size: u32,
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
            let before = memory.load(around, 8);
            memory.store(address, 4, Value::new(bits.into()), Writer::default());
            memory.load(around, 8) == before.with_field(16, 32, Value::new(bits.into()))
        }
    }
}
