//! Many short lists in one allocation.

use std::ops::{Index, Range};

/// A list for each key in `0..keys`.
#[derive(Default)]
pub(super) struct Lists<T> {
    starts: Vec<u32>,
    items: Vec<T>,
}

impl<T: Copy + Default> Lists<T> {
    /// Groups `pairs` by key. Each list keeps their order.
    pub(super) fn group(keys: usize, pairs: &[(u32, T)]) -> Lists<T> {
        let mut starts = vec![0; keys + 1];
        pairs.iter().for_each(|&(key, _)| starts[key as usize] += 1);
        (1..=keys).for_each(|key| starts[key] += starts[key - 1]);
        let mut items = vec![T::default(); pairs.len()];
        for &(key, item) in pairs.iter().rev() {
            starts[key as usize] -= 1;
            items[starts[key as usize] as usize] = item;
        }
        Lists { starts, items }
    }

    /// Where a key's items are among all items, for tables that run beside them.
    pub(super) fn range(&self, key: u32) -> Range<usize> {
        self.starts[key as usize] as usize..self.starts[key as usize + 1] as usize
    }

    pub(super) fn keys(&self) -> usize {
        self.starts.len() - 1
    }

    pub(super) fn total(&self) -> usize {
        self.items.len()
    }
}

impl<T: Copy + Default> Index<u32> for Lists<T> {
    type Output = [T];
    fn index(&self, key: u32) -> &[T] {
        &self.items[self.range(key)]
    }
}
