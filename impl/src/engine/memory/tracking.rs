//! What a runtime needs of memory beyond a single launch: uninitialised and host-visible buffers, and snapshots.

use std::ops::Range;

use wavecheck_launch::Refusal;

use super::block::{Block, Origin, Snapshot};
use super::words::{SharedWords, Words};
use super::{Accessor, Allocation, EVERYWHERE, Memory, Storage, windows};

/// A buffer that is live or in quarantine.
pub struct Buffer<'a> {
    pub name: &'a str,
    pub address: u64,
    pub size: u64,
    pub is_freed: bool,
}

impl Memory {
    /// Adds a buffer whose bits are undefined until they are written, and which takes undefined values.
    pub fn add_uninitialised(&mut self, name: impl Into<String>, size: u64) -> Option<u64> {
        self.windows.peek(size)?;
        Some(self.add_block(name.into(), Block::uninitialised(size)?, size))
    }

    /// Adds a buffer that the host reads and writes unseen. It starts as defined, and takes undefined values.
    pub fn add_shared(&mut self, name: impl Into<String>, words: SharedWords, size: u64) -> Option<u64> {
        self.windows.peek(size).filter(|_| 4 * (*words).as_ref().len() as u64 >= size)?;
        Some(self.add_block(name.into(), Block::tracked(Words::Shared(words)), size))
    }

    fn add_block(&mut self, name: String, block: Block, size: u64) -> u64 {
        self.insert(Allocation { name, storage: Storage::Own(block), size: Some(size), writable: EVERYWHERE })
    }

    /// Gives the next buffer this address, to rebuild a memory from its [`Memory::buffers`]. Says whether it can have it.
    pub fn place_next_at(&mut self, address: u64) -> bool {
        let (window, offset) = Self::locate(address);
        offset == 0 && self.find(address).is_none() && self.windows.claim(window)
    }

    /// Lets kernels reach the buffer at `address` through these addresses of the host too, until it is freed.
    pub fn alias(&mut self, addresses: Range<u64>, address: u64) {
        self.aliases.push((addresses, address));
    }

    pub fn aliases(&self) -> &[(Range<u64>, u64)] {
        &self.aliases
    }

    #[inline]
    pub(super) fn unaliased(&self, address: u64) -> u64 {
        let alias = self.aliases.iter().find(|(addresses, _)| addresses.contains(&address));
        alias.map_or(address, |(addresses, own)| own.wrapping_add(address - addresses.start))
    }

    /// How many bytes of an aligned word lie in a tracked buffer that ends within it. Compilers widen an atomic operation
    /// on one or two bytes to a compare-and-swap loop on their word, which the hardware's allocations always hold whole.
    pub(super) fn part_of_last_word(&self, address: u64, size: usize) -> Option<usize> {
        let (Allocation { storage: Storage::Own(block), size: Some(bound), .. }, offset) =
            self.find(address)?
        else {
            return None;
        };
        let is_last = size == 4 && offset == bound & !3 && !block.is_strict;
        Some((bound % 4) as usize).filter(|&part| is_last && part > 0)
    }

    /// Those that have bounds.
    pub fn buffers(&self) -> impl Iterator<Item = Buffer<'_>> {
        (0..self.allocations.len()).filter_map(|window| self.buffer_near(windows::middle(window)))
    }

    /// The one that `address` is in or near.
    pub fn buffer_near(&self, address: u64) -> Option<Buffer<'_>> {
        let (Allocation { name, storage, size, .. }, offset) = self.find(address)?;
        let is_freed = matches!(storage, Storage::Freed);
        Some(Buffer { name, address: address.wrapping_sub(offset), size: (*size)?, is_freed })
    }

    pub fn rename(&mut self, address: u64, name: String) {
        self.allocation_mut(address).into_iter().for_each(|allocation| allocation.name.clone_from(&name));
    }

    /// Whether the host may copy this range.
    pub fn check(&self, address: u64, size: usize) -> Result<(), Refusal> {
        self.block(address, size).map(drop)
    }

    pub fn snapshot(&self, address: u64, size: usize) -> Result<Snapshot, Refusal> {
        self.block(address, size).map(|(block, offset)| block.snapshot(offset, size))
    }

    pub fn restore(&mut self, address: u64, snapshot: &Snapshot) -> Result<(), Refusal> {
        if snapshot.undefined.is_empty() {
            return self.write(address, &snapshot.bytes);
        }
        self.block(address, snapshot.bytes.len()).map(|(block, offset)| block.restore(offset, snapshot))
    }

    /// The addresses in this range to which kernels have stored undefined values that are no padding.
    pub fn undefined_stores(&self, address: u64, size: usize) -> Vec<(u64, Origin)> {
        let Ok((block, offset)) = self.block(address, size) else { return Vec::new() };
        let origins = block.origins_in(offset..offset + size as u64).into_iter();
        origins.map(|(at, origin)| (address + (at - offset), origin)).collect()
    }

    /// Takes all of the buffer at `address` to be defined from now on.
    pub fn define_all(&mut self, address: u64) {
        if let Some(Allocation { storage: Storage::Own(block), .. }) = self.allocation_mut(address) {
            block.define_all();
        }
    }

    /// How many launches have begun on this memory.
    pub fn launches(&self) -> u64 {
        self.launches
    }

    pub(in crate::engine) fn begin_launch(&mut self) {
        self.launches += 1;
        (self.undefined_load, self.undefined_store) = Default::default();
    }

    /// The first address from which the latest launch loaded undefined bits, and who did.
    pub fn undefined_load(&self) -> Option<(u64, Accessor)> {
        self.undefined_load.get().copied()
    }

    /// Whether the latest launch has stored undefined bits.
    pub fn has_stored_undefined(&self) -> bool {
        self.undefined_store.get().is_some()
    }
}
