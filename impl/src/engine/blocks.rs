//! Loops over lanes that the compiler can vectorise.

use std::ops::Range;

use wavecheck_core::lanes::LaneMask;

/// How many lanes are computed at a time. A wave is one block or two.
pub(super) const BLOCK_LANES: usize = 32;

/// The blocks that hold any of `lanes`.
#[inline(always)]
fn blocks(lanes: LaneMask) -> Range<usize> {
    usize::from(lanes.in_block(0) == 0)..1 + usize::from(lanes.in_block(1) != 0)
}

/// Calls `each` for every lane of the blocks that hold any of `lanes`, and tells it whether that lane is in `marked`.
/// Returns the lanes for which it gave true. The inner loop has a fixed trip count and no branch, which is what lets the
/// compiler vectorise it.
#[inline(always)]
pub(super) fn sweep(
    lanes: LaneMask,
    marked: LaneMask,
    mut each: impl FnMut(usize, bool) -> bool,
) -> LaneMask {
    let mut all = LaneMask::NONE;
    for block in blocks(lanes) {
        let (marked, mut found) = (marked.in_block(block), 0);
        for lane in 0..BLOCK_LANES {
            found |= u32::from(each(block % 2 * BLOCK_LANES + lane, marked & 1 << lane != 0)) << lane;
        }
        all = all | LaneMask::from_block(block, found);
    }
    all
}

/// A [`sweep`] that has no masks to read or to give.
#[inline(always)]
pub(super) fn for_blocks_of(lanes: LaneMask, mut each: impl FnMut(usize)) {
    sweep(
        lanes,
        LaneMask::NONE,
        #[inline(always)]
        |lane, _| {
            each(lane);
            false
        },
    );
}

/// Those of `lanes` of which something holds.
#[inline(always)]
pub(super) fn lanes_where(lanes: LaneMask, holds: impl Fn(usize) -> bool) -> LaneMask {
    lanes
        & sweep(
            lanes,
            LaneMask::NONE,
            #[inline(always)]
            |lane, _| holds(lane),
        )
}
