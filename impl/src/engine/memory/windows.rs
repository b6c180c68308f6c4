//! Where allocations lie.
//!
//! Each starts in the middle of a window of addresses of its own, so that an address finds its allocation
//! by a shift. From the middle of a wide window, no 32-bit index reaches another, however wrong it is.
//! All lie below 2^47, since buffer descriptors hold 48 bits and code may extend those by their sign. That
//! leaves room for few wide windows, so once a third are spent small allocations get narrow ones.

use std::collections::VecDeque;
use std::ops::Range;

const WIDE_BITS: u32 = 38;
const NARROW_BITS: u32 = 26;
const WIDE_WINDOWS: usize = 383;
const NARROW_START: u64 = (WIDE_WINDOWS as u64 + 1) << WIDE_BITS;
/// They end below the addresses that Intel's model gives to private memory.
const NARROW_WINDOWS: usize = 100 << (WIDE_BITS - NARROW_BITS);
/// While there are fresh windows, a freed one stays empty until so many more are freed. For that long a use
/// after free is caught, and yet the table of windows stays small.
const QUARANTINE: usize = 1 << 14;

/// The index of the window that holds `address`, and the offset from its middle.
#[inline]
pub(super) fn locate(address: u64) -> (usize, u64) {
    let offset = |bits: u32| (address % (1 << bits)).wrapping_sub(1 << (bits - 1));
    match address.checked_sub(NARROW_START) {
        None => (((address >> WIDE_BITS) as usize).wrapping_sub(1), offset(WIDE_BITS)),
        Some(past) => (WIDE_WINDOWS + (past >> NARROW_BITS) as usize, offset(NARROW_BITS)),
    }
}

pub(super) fn middle(window: usize) -> u64 {
    match window.checked_sub(WIDE_WINDOWS) {
        None => (2 * window as u64 + 3) << (WIDE_BITS - 1),
        Some(narrow) => NARROW_START + ((2 * narrow as u64 + 1) << (NARROW_BITS - 1)),
    }
}

#[derive(Debug)]
struct Pool {
    fresh: Range<usize>,
    /// The oldest first.
    freed: VecDeque<usize>,
}

impl Pool {
    fn recycles(&self) -> bool {
        self.fresh.is_empty() || self.freed.len() > QUARANTINE
    }
}

/// The windows that are not in use: the wide ones, and the narrow ones.
#[derive(Debug)]
pub(super) struct Windows {
    pools: [Pool; 2],
    /// The next to be given, whatever the pools hold.
    claimed: Option<usize>,
}

impl Default for Windows {
    fn default() -> Windows {
        let ranges = [0..WIDE_WINDOWS, WIDE_WINDOWS..WIDE_WINDOWS + NARROW_WINDOWS];
        Windows { pools: ranges.map(|fresh| Pool { fresh, freed: VecDeque::new() }), claimed: None }
    }
}

impl Windows {
    fn pool_for(&self, bytes: u64) -> Option<usize> {
        let is_narrow = bytes < 1 << (NARROW_BITS - 1) && self.pools[0].fresh.start >= WIDE_WINDOWS / 3;
        (bytes < 1 << (WIDE_BITS - 1)).then_some(is_narrow.into())
    }

    /// The one that [`Windows::take`] would give.
    pub(super) fn peek(&self, bytes: u64) -> Option<usize> {
        let pool = &self.pools[self.pool_for(bytes)?];
        self.claimed.or(if pool.recycles() { pool.freed.front().copied() } else { Some(pool.fresh.start) })
    }

    pub(super) fn take(&mut self, bytes: u64) -> Option<usize> {
        let pool = &mut self.pools[self.pool_for(bytes)?];
        self.claimed
            .take()
            .or_else(|| if pool.recycles() { pool.freed.pop_front() } else { pool.fresh.next() })
    }

    /// Makes a window that has never been used the next to be given, if it exists. The fresh ones below it are given up.
    pub(super) fn claim(&mut self, window: usize) -> bool {
        let fresh = &mut self.pools[usize::from(window >= WIDE_WINDOWS)].fresh;
        self.claimed = (window < fresh.end).then_some(window);
        self.claimed.inspect(|_| fresh.start = fresh.start.max(window + 1)).is_some()
    }

    pub(super) fn release(&mut self, window: usize) {
        self.pools[usize::from(window >= WIDE_WINDOWS)].freed.push_back(window);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_finds_its_window() {
        for window in [0, 1, WIDE_WINDOWS - 1, WIDE_WINDOWS, WIDE_WINDOWS + NARROW_WINDOWS - 1] {
            for offset in [0, 1, -1, (1 << 25) - 1, -(1 << 25)] {
                assert_eq!(locate(middle(window).wrapping_add_signed(offset)), (window, offset as u64));
            }
            assert!(middle(window) < 0x7e00 << 32);
        }
    }

    #[test]
    fn windows_are_used_again_only_after_their_quarantine() {
        let mut windows = Windows::default();
        let mut cycle = |_| {
            let (expected, window) = (windows.peek(4), windows.take(4).unwrap());
            assert_eq!(expected, Some(window));
            windows.release(window);
            window
        };
        let taken = Vec::from_iter((0..4 * QUARANTINE).map(&mut cycle));
        assert!(taken[..QUARANTINE].is_sorted_by(|a, b| a < b));
        assert!(taken.iter().all(|&window| window <= WIDE_WINDOWS + QUARANTINE));
        assert_eq!(windows.take(1 << 30), Some(WIDE_WINDOWS / 3));
        assert_eq!(windows.take(1 << 37), None);
    }
}
