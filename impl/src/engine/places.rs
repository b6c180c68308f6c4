//! The addresses of the usual load or store, as runs of lanes whose bytes lie side by side. A run has one check and one copy.
//!
//! An access that has an undefined bit or a fault is left to the lanes' own turns. Some of it may have been done to LDS
//! by then, but doing that again changes nothing, so they find the fault where the reference does.

use std::ops::Range;

use wavecheck_core::lanes::LaneMask;
use wavecheck_launch::{Races, Workgroup};

use super::blocks::lanes_where;

/// The bytes of an access, on their way between registers and memory: those of one lane after those of another.
pub(super) type Staged = [u8; 64 * Places::MOST_LANE_BYTES];

pub(super) struct Places {
    /// The lanes that reach memory.
    pub(super) lanes: LaneMask,
    /// With one more at the start, so that each lane can be compared with the one before.
    addresses: [u64; 65],
}

impl Default for Places {
    fn default() -> Places {
        Places { lanes: LaneMask::NONE, addresses: [0; 65] }
    }
}

impl Places {
    pub(super) const MOST_LANE_BYTES: usize = 16;

    #[inline(always)]
    pub(super) fn of(&self, lane: usize) -> u64 {
        self.addresses[lane + 1]
    }

    #[inline(always)]
    pub(super) fn addresses(&mut self) -> &mut [u64; 64] {
        let [_, addresses @ ..] = &mut self.addresses;
        addresses
    }

    /// The address of each run, and its place among the staged bytes.
    #[inline(always)]
    pub(super) fn runs(&self, lane_bytes: usize) -> impl Iterator<Item = (u64, Range<usize>)> + Clone {
        let follows = |lane: usize| self.of(lane).wrapping_sub(self.addresses[lane]) == lane_bytes as u64;
        let joined = lanes_where(self.lanes, follows) & LaneMask(self.lanes.0 << 1);
        let (mut starts, mut ends) = ((self.lanes - joined).0, self.lanes.0 & !(joined.0 >> 1));
        std::iter::from_fn(move || {
            let (start, end) = (LaneMask(starts).lowest()?, ends.trailing_zeros() as usize + 1);
            (starts, ends) = (starts & (starts - 1), ends & (ends - 1));
            Some((self.of(start), start * lane_bytes..end * lane_bytes))
        })
    }

    /// The runs in pieces that [`Races`] takes at once. Kernels swizzle LDS, so most are one lane's, and for the sizes
    /// of those `each` is compiled apart.
    #[inline(always)]
    pub(super) fn in_pieces(
        &self,
        lane_bytes: usize,
        mut each: impl FnMut(u64, Range<usize>) -> Option<()>,
    ) -> Option<()> {
        for (address, Range { start, end }) in self.runs(lane_bytes) {
            match end - start {
                2 => each(address, start..start + 2)?,
                4 => each(address, start..start + 4)?,
                8 => each(address, start..start + 8)?,
                16 => each(address, start..start + 16)?,
                _ => {
                    for at in (start..end).step_by(Races::MOST_BYTES) {
                        each(address.wrapping_add((at - start) as u64), at..end.min(at + Races::MOST_BYTES))?
                    }
                }
            }
        }
        Some(())
    }
}

#[inline(always)]
pub(super) fn load_shared(group: &mut Workgroup, address: u64, into: &mut [u8]) -> Option<()> {
    into.copy_from_slice(group.lds.defined(address, into.len())?);
    group.arrivals.check(address, into.len()).ok()?;
    group.races.note_load(address, into.len()).ok()
}

#[inline(always)]
pub(super) fn store_shared(group: &mut Workgroup, address: u64, new: &[u8]) -> Option<()> {
    let changed = group.lds.differences(address, new)?;
    group.arrivals.check(address, new.len()).ok()?;
    group.races.note_changes(address, new.len(), changed).ok()?;
    group.lds.define(address, new)
}
