//! The proofs about Intel's formats, compaction and regions.

mod compaction;
mod digest;
mod formats;
mod regions;

use crate::property::Proof;

pub(crate) fn proofs() -> Vec<Proof> {
    [formats::proofs(), compaction::proofs(), regions::proofs()].into_iter().flatten().collect()
}
