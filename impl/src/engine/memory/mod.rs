//! A device's global memory: allocations with names and bounds, and optionally seeded memory around them.

mod block;
mod port;
mod runs;
mod tracking;
mod windows;
mod words;

use std::ops::Range;
use std::sync::atomic::AtomicU32;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use wavecheck_core::value::Value;
use wavecheck_launch::{Refusal, Update};

use self::block::{Block, Shadow};
pub use self::block::{Origin, Snapshot};
pub use self::port::Port;
pub use self::tracking::Buffer;
use self::windows::Windows;
pub use self::words::SharedWords;
use self::words::Words;
pub(super) use self::words::words_of;
use super::seeded::{Accessor, Contents, Seeded};
use super::trials::Trial;

#[derive(Debug)]
enum Storage {
    Own(Block),
    Seeded,
    Freed,
}

#[derive(Debug)]
struct Allocation {
    name: String,
    storage: Storage,
    /// `None` for a part of seeded memory that has no bounds.
    size: Option<u64>,
    writable: Range<u64>,
}

const EVERYWHERE: Range<u64> = 0..u64::MAX;

pub(super) fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The global address space. As `malloc` does, what adds a buffer gives the null address if there is no room.
#[derive(Debug, Default)]
pub struct Memory {
    /// By the index of its window.
    allocations: Vec<Option<Allocation>>,
    windows: Windows,
    seeded: Option<Mutex<Seeded>>,
    /// Held by an atomic operation that the host cannot do in one step.
    atomics: Mutex<()>,
    /// What kernels have printed.
    pub(super) printed: String,
    pub(super) trial: Option<Trial>,
    /// Addresses of the host, each with the buffer that stands for them.
    aliases: Vec<(Range<u64>, u64)>,
    launches: u64,
    /// The first of each in the latest launch.
    undefined_load: OnceLock<(u64, Accessor)>,
    undefined_store: OnceLock<()>,
}

impl Memory {
    /// Memory in which every address outside the bounded buffers can be read and written.
    pub fn seeded(seeded: Seeded) -> Memory {
        Memory { seeded: Some(seeded.into()), ..Memory::default() }
    }

    /// Adds a buffer, and returns its address.
    pub fn add(&mut self, name: impl Into<String>, contents: Vec<u8>) -> u64 {
        self.add_protected(name, contents, EVERYWHERE)
    }

    /// Adds a buffer that takes stores at the `writable` offsets only.
    pub fn add_protected(&mut self, name: impl Into<String>, contents: Vec<u8>, writable: Range<u64>) -> u64 {
        let size = Some(contents.len() as u64);
        self.insert(Allocation {
            name: name.into(),
            storage: Storage::Own(Block::strict(Words::new(contents))),
            size,
            writable,
        })
    }

    /// The same, in words that outlast this memory.
    pub(super) fn add_image(
        &mut self,
        name: &str,
        words: SharedWords,
        size: u64,
        writable: Range<u64>,
    ) -> u64 {
        let storage = Storage::Own(Block::strict(Words::Shared(words)));
        self.insert(Allocation { name: name.into(), storage, size: Some(size), writable })
    }

    /// Adds a buffer of zeros, if the host and the address space have room.
    pub fn add_zeros(&mut self, name: impl Into<String>, size: u64) -> Option<u64> {
        self.windows.peek(size)?;
        let storage = Storage::Own(Block::strict(Words::zeros(size)?));
        Some(self.insert(Allocation { name: name.into(), storage, size: Some(size), writable: EVERYWHERE }))
    }

    /// Names a part of seeded memory, far from every other buffer, and returns its address.
    pub fn add_unbounded(&mut self, name: impl Into<String>) -> u64 {
        self.insert(Allocation {
            name: name.into(),
            storage: Storage::Seeded,
            size: None,
            writable: EVERYWHERE,
        })
    }

    /// Gives a part of seeded memory a name and contents of its own, and returns its address.
    pub fn add_seeded(&mut self, name: impl Into<String>, contents: Contents) -> u64 {
        let (name, size) = (name.into(), contents.bound());
        let address = self.insert(Allocation { name, storage: Storage::Seeded, size, writable: EVERYWHERE });
        if let Some(seeded) = self.seeded.as_ref().filter(|_| address != 0) {
            locked(seeded).fill(Self::locate(address).0, contents);
        }
        address
    }

    /// The address that the next buffer will have, if it is of this size.
    pub fn address_for(&self, size: u64) -> u64 {
        self.windows.peek(size).map_or(0, windows::middle)
    }

    fn insert(&mut self, allocation: Allocation) -> u64 {
        let Some(window) = self.windows.take(allocation.size.unwrap_or(0)) else { return 0 };
        self.allocations.resize_with(self.allocations.len().max(window + 1), || None);
        self.allocations[window] = Some(allocation);
        windows::middle(window)
    }

    /// Says whether a live buffer started there. Its name stays, for the report of a use after free.
    pub fn free(&mut self, address: u64) -> bool {
        let Some(allocation) = self.allocation_mut(address) else { return false };
        let was_live = !matches!(std::mem::replace(&mut allocation.storage, Storage::Freed), Storage::Freed);
        if was_live {
            self.windows.release(Self::locate(address).0);
            self.aliases.retain(|&(_, own)| own != address);
        }
        was_live
    }

    /// The one that starts at `address`.
    fn allocation_mut(&mut self, address: u64) -> Option<&mut Allocation> {
        let (window, 0) = Self::locate(address) else { return None };
        self.allocations.get_mut(window)?.as_mut()
    }

    /// A number for the buffer that `address` is in or near, and the offset from its start. The first
    /// buffers are numbered from 0, in the order in which they were added.
    #[inline]
    pub fn locate(address: u64) -> (usize, u64) {
        windows::locate(address)
    }

    #[inline]
    fn find(&self, address: u64) -> Option<(&Allocation, u64)> {
        let (window, offset) = Self::locate(address);
        Some((self.allocations.get(window)?.as_ref()?, offset))
    }

    /// The block that an access goes to, and its offset there. `None` if it goes to seeded memory.
    #[inline]
    fn resolve(&self, address: u64, size: usize, is_store: bool) -> Result<Option<(&Block, u64)>, Refusal> {
        let Some((Allocation { storage, size: bound, writable, .. }, offset)) = self.find(address) else {
            return Ok(None);
        };
        let end = offset.saturating_add(size as u64);
        match storage {
            Storage::Freed => Err(Refusal::Freed),
            _ if bound.is_some_and(|bound| end > bound) => Err(Refusal::OutOfBounds),
            _ if is_store && (offset < writable.start || end > writable.end) => Err(Refusal::ReadOnly),
            Storage::Own(block) => Ok(Some((block, offset))),
            Storage::Seeded => Ok(None),
        }
    }

    /// The same for the host, which may also write what kernels may only read.
    fn block(&self, address: u64, size: usize) -> Result<(&Block, u64), Refusal> {
        self.resolve(address, size, false)?.ok_or(Refusal::OutOfBounds)
    }

    fn seeded_part(&self) -> Result<MutexGuard<'_, Seeded>, Refusal> {
        self.seeded.as_ref().map(locked).ok_or(Refusal::OutOfBounds)
    }

    pub(super) fn is_seeded(&self) -> bool {
        self.seeded.is_some()
    }

    /// One more than the greatest number that [`Memory::locate`] gives for a buffer.
    pub(super) fn windows(&self) -> usize {
        self.allocations.len()
    }

    /// The size of the live buffer that `address` is in or near, if kernels may store to some of it.
    pub(super) fn writable_size(&self, address: u64) -> Option<u64> {
        let (allocation, _) = self.find(address)?;
        allocation
            .size
            .filter(|_| matches!(allocation.storage, Storage::Own(_)) && !allocation.writable.is_empty())
    }

    /// What kernels have printed since the last call, also in launches that stopped.
    pub fn take_printed(&mut self) -> String {
        std::mem::take(&mut self.printed)
    }

    /// Takes the seeded part away, with its record of stores. The buffers keep their names.
    pub fn take_seeded(&mut self) -> Option<Seeded> {
        self.seeded.take().map(|it| it.into_inner().unwrap_or_else(PoisonError::into_inner))
    }

    /// All the bytes of the buffer at `address`, unless it is a part of seeded memory.
    pub fn contents(&self, address: u64) -> Option<Vec<u8>> {
        let (allocation, offset) = self.find(address)?;
        self.read(address.wrapping_sub(offset), allocation.size? as usize).ok()
    }

    /// A copy to the host, from one buffer that is not a part of seeded memory.
    pub fn read(&self, address: u64, size: usize) -> Result<Vec<u8>, Refusal> {
        self.block(address, size).map(|(block, offset)| block.words.read(offset, size))
    }

    /// The reverse of [`Memory::read`]. The host may also write what kernels may only read.
    pub fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), Refusal> {
        if self.allocation_mut(address).is_some_and(|it| it.size == Some(bytes.len() as u64)) {
            self.define_all(address);
        }
        self.block(address, bytes.len()).map(|(block, offset)| block.write(offset, bytes))
    }

    /// Loads `size` bytes, at most 8.
    #[inline]
    pub fn load(&self, address: u64, size: usize) -> Result<Value, Refusal> {
        self.load_by(address, size, None)
    }

    /// As [`Memory::load`], for a load that can race with others.
    #[inline]
    pub fn load_by(&self, address: u64, size: usize, by: Option<Accessor>) -> Result<Value, Refusal> {
        Ok(match self.resolve(address, size, false)? {
            Some((block, offset)) => block.load(offset, size),
            None => self.seeded_part()?.load(address, size, by),
        })
    }

    /// Stores the low `size` bytes of `value`. Most bounded buffers refuse undefined bits; seeded memory
    /// records them, for whoever compares two runs to judge.
    #[inline]
    pub fn store(&self, address: u64, size: usize, value: Value, by: Accessor) -> Result<(), Refusal> {
        match self.resolve(address, size, true)? {
            Some((block, offset)) => {
                self.store_in(block, offset, value.field(0, 8 * size as u32), size, by)?
            }
            None => self.seeded_part()?.store(address, size, value, by),
        }
        Ok(())
    }

    #[inline]
    fn store_in(
        &self,
        block: &Block,
        offset: u64,
        value: Value,
        size: usize,
        by: Accessor,
    ) -> Result<(), Refusal> {
        if value.undefined != 0 {
            self.undefined_store.get_or_init(|| ());
        }
        block.store(offset, size, value, Origin { launch: self.launches, by })
    }

    /// Replaces a value by `new` of it, and returns the old one. A plain store by another thread, such as
    /// the one that releases a lock, is not lost to a compare-and-swap that fails.
    pub fn update(&self, address: u64, size: usize, by: Accessor, new: Update) -> Result<Value, Refusal> {
        let Some((block, offset)) = self.resolve(address, size, true)? else {
            let (mut seeded, by) = (self.seeded_part()?, Accessor { is_atomic: true, ..by });
            let old = seeded.load(address, size, Some(by));
            seeded.store(address, size, new(old), by);
            return Ok(old);
        };
        if let Some(old) = block.update_word(offset, size, new) {
            return Ok(old);
        }
        let (_exclusive, old) = (locked(&self.atomics), block.load(offset, size));
        match new(old).field(0, 8 * size as u32) {
            value if value.defined() == Some(old.bits) && old.undefined == 0 => {}
            value => self.store_in(block, offset, value, size, by)?,
        }
        Ok(old)
    }

    /// The whole words of the bounded buffer that `address` is in, their shadow unless all are defined, and the
    /// address of the first. For a store, it must take stores everywhere.
    #[inline]
    pub(super) fn words_around(
        &self,
        address: u64,
        for_store: bool,
    ) -> Option<(&[AtomicU32], Option<&Shadow>, u64)> {
        let (Allocation { storage: Storage::Own(block), size: Some(size), writable, .. }, offset) =
            self.find(address)?
        else {
            return None;
        };
        let is_allowed = !for_store || writable.start == 0 && writable.end >= *size;
        is_allowed
            .then(|| (&block.words.all()[..*size as usize / 4], block.shadow(), address.wrapping_sub(offset)))
    }

    /// An address in words, as in `byte 256 of argument 1 (256 bytes)`.
    pub fn describe(&self, address: u64) -> String {
        match self.find(self.unaliased(address)) {
            Some((Allocation { name, size: Some(size), .. }, offset)) => {
                format!("byte {} of {name} ({size} bytes)", offset as i64)
            }
            Some((Allocation { name, .. }, offset)) => format!("byte {} of {name}", offset as i64),
            None => format!("address {address:#x}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_buffer_refuses_what_it_must() {
        let mut memory = Memory::default();
        let base = memory.add_protected("table", vec![1, 2, 3, 4, 5, 6], 4..6);
        let store = |offset, value| memory.store(base + offset, 2, value, Accessor::default());
        assert_eq!(store(3, Value::new(0)), Err(Refusal::ReadOnly));
        assert_eq!(store(5, Value::new(0)), Err(Refusal::OutOfBounds));
        assert_eq!(store(4, Value { bits: 0, undefined: 0x100 }), Err(Refusal::Undefined));
        assert_eq!(store(4, Value { bits: 0x0908, undefined: 0x1_0000 }), Ok(()));
        assert_eq!(memory.load(base + 2, 4), Ok(Value::new(0x0908_0403)));
        assert_eq!(memory.load(base - 1, 1), Err(Refusal::OutOfBounds));
        assert_eq!(memory.load(0, 1), Err(Refusal::OutOfBounds));
        assert_eq!(memory.describe(base - 1), "byte -1 of table (6 bytes)");
    }

    #[test]
    fn the_host_copies_any_range_of_bytes() {
        let mut memory = Memory::default();
        for (start, end) in (0..11).flat_map(|start| (start..=11).map(move |end| (start, end))) {
            let (base, mut expected) = (memory.add("buffer", vec![0xee; 11]), [0xee; 11]);
            expected[start..end].copy_from_slice(&[1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11][start..end]);
            memory.write(base + start as u64, &expected[start..end]).unwrap();
            assert_eq!(memory.contents(base).unwrap(), expected);
            assert_eq!(memory.read(base + start as u64, end - start).unwrap(), expected[start..end]);
        }
    }

    #[test]
    fn an_atomic_operation_returns_the_old_value_and_refuses_an_undefined_one() {
        for size in [2, 4, 8] {
            let mut memory = Memory::default();
            let base = memory.add("counter", 7_u64.to_le_bytes().into());
            let update = |new: Update| memory.update(base, size, Accessor::default(), new);
            assert_eq!(update(&|old| Value::new(old.bits + 1)), Ok(Value::new(7)));
            assert_eq!(update(&|_| Value::UNDEFINED), Err(Refusal::Undefined));
            assert_eq!(update(&|old| old), Ok(Value::new(8)));
        }
    }
}
