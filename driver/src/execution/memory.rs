//! Global memory for the machine code: what the interpreter has read, and noise all around it.

use std::cell::{Cell, RefCell};

use rustc_hash::FxHashMap;
use wavecheck_core::value::{Value, low_bits};
use wavecheck_launch::{GlobalMemory, Refusal, Update};

use super::input::dice_for;

/// Memory before a run.
#[derive(Default)]
pub(super) struct Ground<'a> {
    /// By the address of each aligned eight bytes: their bits, and those of them that are given.
    inputs: FxHashMap<u64, (u64, u64)>,
    /// The image, the arguments and the dispatch packet, each with its address.
    pub(super) blocks: Vec<(u64, std::borrow::Cow<'a, [u8]>)>,
}

impl Ground<'_> {
    pub(super) fn give(&mut self, address: u64, bytes: u64, bits: u128) {
        for n in 0..bytes {
            let (word, given) = self.inputs.entry((address + n) & !7).or_default();
            let shift = 8 * ((address + n) % 8);
            // What was read first is what both sides saw.
            *word |= ((bits >> (8 * n)) as u64 & 0xff) << shift & !*given;
            *given |= 0xff << shift;
        }
    }

    fn word(&self, address: u64) -> u64 {
        let (bits, given) = self.inputs.get(&address).copied().unwrap_or_default();
        if given == u64::MAX {
            return bits;
        }
        let rest =
            self.blocks.iter().find_map(|(start, bytes)| bytes.get(address.checked_sub(*start)? as usize..));
        let around = rest.map_or_else(
            || dice_for([address, 0, 0]).u64(..),
            |it| it.iter().take(8).rfold(0, |word, &byte| word << 8 | u64::from(byte)),
        );
        bits | around & !given
    }

    pub(super) fn read(&self, address: u64, bytes: u64) -> u128 {
        (address..address + bytes)
            .rfold(0, |bits, at| bits << 8 | u128::from((self.word(at & !7) >> (8 * (at % 8))) as u8))
    }
}

pub(super) struct Memory<'a> {
    ground: &'a Ground<'a>,
    /// Each aligned eight bytes that has been stored to, with the last instruction that stored to each byte.
    stored: RefCell<FxHashMap<u64, (Value, [u32; 8])>>,
    /// The address of the instruction that is running.
    pub(super) instruction: Cell<u32>,
}

impl<'a> Memory<'a> {
    pub(super) fn new(ground: &'a Ground<'a>) -> Memory<'a> {
        Memory { ground, stored: RefCell::default(), instruction: Cell::new(0) }
    }

    fn word(&self, address: u64) -> Value {
        self.stored.borrow().get(&address).map_or_else(|| Value::new(self.ground.word(address)), |it| it.0)
    }

    pub(super) fn read(&self, address: u64, size: usize) -> Value {
        let (start, width) = (8 * (address % 8) as u32, 8 * size as u32);
        let low = self.word(address & !7).field(start, width.min(64 - start));
        if start + width <= 64 {
            low
        } else {
            low.with_field(64 - start, start + width - 64, self.word((address & !7).wrapping_add(8)))
        }
    }

    pub(super) fn writer(&self, address: u64) -> Option<u64> {
        let instruction = self.stored.borrow().get(&(address & !7))?.1[address as usize % 8];
        instruction.checked_sub(1).map(u64::from)
    }

    /// The address of each byte that is not what it was.
    pub(super) fn changes(&self) -> Vec<u64> {
        let stored = self.stored.borrow();
        let changes = stored.iter().flat_map(|(&address, (word, _))| {
            let changed = word.bits ^ self.ground.word(address) | word.undefined;
            (0..8).filter(move |n| changed >> (8 * n) & 0xff != 0).map(move |n| address + n)
        });
        changes.collect()
    }
}

impl GlobalMemory for Memory<'_> {
    fn load(&self, address: u64, size: usize, _: Option<usize>) -> Result<Value, Refusal> {
        Ok(self.read(address, size))
    }

    fn store(&self, address: u64, size: usize, value: Value, _: usize) -> Result<(), Refusal> {
        let (mut stored, mut done) = (self.stored.borrow_mut(), 0);
        while done < size {
            let at = address.wrapping_add(done as u64);
            let (start, count) = (at as usize % 8, (size - done).min(8 - at as usize % 8));
            let (word, writers) =
                stored.entry(at & !7).or_insert_with(|| (Value::new(self.ground.word(at & !7)), [0; 8]));
            *word = word.with_field(
                8 * start as u32,
                8 * count as u32,
                value.field(8 * done as u32, 8 * count as u32),
            );
            writers[start..start + count].fill(self.instruction.get() + 1);
            done += count;
        }
        Ok(())
    }

    fn update(&self, address: u64, size: usize, lane: usize, new: Update) -> Result<Value, Refusal> {
        let old = self.read(address, size);
        self.store(address, size, new(old).rearrange(|it| it & low_bits(8 * size as u32)), lane).map(|()| old)
    }

    fn has_clock(&self) -> bool {
        false
    }

    fn describe(&self, address: u64) -> String {
        format!("address {address:#x}")
    }
}
