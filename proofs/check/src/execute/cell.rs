//! One byte in every lane, and the hashes that results are made of.

use std::array::from_fn;

use wavecheck_core::lanes::LaneMask;
use wavecheck_core::problem::Layout;
use wavecheck_core::seeded::mix;

const LANES: usize = 64;

/// One byte of a value, a register or a slot. A byte of which the wave has one copy is the same
/// in all lanes.
#[derive(Clone, Copy)]
pub(super) struct Cell {
    /// Zero where it is undefined.
    bytes: [u8; LANES],
    defined: LaneMask,
}

impl Cell {
    pub(super) const UNDEFINED: Cell = Cell { bytes: [0; LANES], defined: LaneMask::NONE };

    pub(super) fn uniform(byte: u8) -> Cell {
        Cell { bytes: [byte; LANES], defined: LaneMask::first(LANES) }
    }

    pub(super) fn byte(&self, lane: usize) -> u8 {
        self.bytes[lane]
    }

    pub(super) fn defined(&self) -> LaneMask {
        self.defined
    }

    /// What `lane` holds, in all lanes.
    pub(super) fn broadcast(&self, lane: usize) -> Cell {
        if self.defined.contains(lane) { Cell::uniform(self.bytes[lane]) } else { Cell::UNDEFINED }
    }

    /// The masked write.
    pub(super) fn set(&mut self, lanes: LaneMask, from: &Cell) {
        let on = spread(lanes);
        self.bytes = from_fn(|lane| self.bytes[lane] & !on[lane] | from.bytes[lane] & on[lane]);
        self.defined = (self.defined - lanes) | (from.defined & lanes);
    }

    /// The same in `lanes`, and undefined elsewhere.
    pub(super) fn only(&self, lanes: LaneMask) -> Cell {
        let mut cell = Cell::UNDEFINED;
        cell.set(lanes, self);
        cell
    }

    /// The lanes in which this is defined and `other` does not agree.
    pub(super) fn missing_from(&self, other: &Cell) -> LaneMask {
        let other = other.only(self.defined);
        if other.defined == self.defined && other.bytes == self.bytes {
            return LaneMask::NONE;
        }
        let agrees = |&lane: &usize| other.defined.contains(lane) && other.bytes[lane] == self.bytes[lane];
        self.defined.iter().filter(|lane| !agrees(lane)).collect()
    }
}

/// The bytes of a value. Where the wave has one copy they take little room, since Intel's values are long.
pub(super) enum Cells {
    Across(Vec<Cell>),
    Single(Vec<Option<u8>>),
}

impl Cells {
    pub(super) fn new(layout: Layout, bytes: usize) -> Cells {
        if layout == Layout::Across {
            Cells::Across(vec![Cell::UNDEFINED; bytes])
        } else {
            Cells::Single(vec![None; bytes])
        }
    }

    pub(super) fn undefine(&mut self) {
        match self {
            Cells::Across(cells) => cells.fill(Cell::UNDEFINED),
            Cells::Single(bytes) => bytes.fill(None),
        }
    }

    pub(super) fn get(&self, byte: usize) -> Cell {
        match self {
            Cells::Across(cells) => cells[byte],
            Cells::Single(bytes) => bytes[byte].map_or(Cell::UNDEFINED, Cell::uniform),
        }
    }

    pub(super) fn set(&mut self, byte: usize, lanes: LaneMask, from: &Cell) {
        match (self, lanes.lowest()) {
            (Cells::Across(cells), _) => cells[byte].set(lanes, from),
            (Cells::Single(bytes), Some(lane)) => {
                bytes[byte] = from.defined.contains(lane).then_some(from.bytes[lane])
            }
            (Cells::Single(_), None) => {}
        }
    }
}

/// A byte of ones for each of `lanes`.
fn spread(lanes: LaneMask) -> [u8; LANES] {
    const EIGHT_LANES: [[u8; 8]; 256] = {
        let mut table = [[0; 8]; 256];
        let mut at = 0;
        while at < 256 * 8 {
            table[at / 8][at % 8] = if (at / 8) >> (at % 8) & 1 == 1 { u8::MAX } else { 0 };
            at += 1;
        }
        table
    };
    let groups = lanes.0.to_le_bytes().map(|eight| EIGHT_LANES[usize::from(eight)]);
    from_fn(|lane| groups.as_flattened()[lane])
}

/// For each lane, a hash of what an instruction read there.
pub(super) struct Hashes([u32; LANES]);

impl Hashes {
    pub(super) fn new(salt: u64) -> Hashes {
        let salt = mix(salt) as u32;
        Hashes(from_fn(|lane| scramble(salt ^ lane as u32)))
    }

    pub(super) fn absorb(&mut self, cell: &Cell) {
        for (hash, byte) in self.0.iter_mut().zip(cell.bytes) {
            *hash = scramble(*hash ^ u32::from(byte));
        }
    }

    /// The byte of the results with this index.
    pub(super) fn result(&self, index: usize) -> Cell {
        let salt = mix(index as u64) as u32;
        let bytes = from_fn(|lane| (scramble(self.0[lane] ^ salt) >> 24) as u8);
        Cell { bytes, defined: LaneMask::first(LANES) }
    }
}

fn scramble(word: u32) -> u32 {
    (word ^ word >> 15).wrapping_mul(0x9e37_79b1)
}
