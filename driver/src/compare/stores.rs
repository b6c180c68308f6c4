//! Where the memories of two runs differ.

use wavecheck_core::lanes::LaneMask;
use wavecheck_impl::engine::seeded::{Overlap, Seeded};
use wavecheck_impl::engine::{Accessor, Memory, Scalar, Signature};

use super::build::Ran;
use crate::report::{Diagnostic, Status};

/// An aligned word, and those of its bits that differ.
#[derive(Clone, Copy)]
pub(super) struct Difference {
    pub(super) address: u64,
    pub(super) bits: u32,
}

/// For each buffer of vectors of three, the size of an element. A store may leave anything in the fourth.
pub(super) struct Padding(Vec<Option<u64>>);

impl Padding {
    pub(super) fn of(kernel: &Signature) -> Padding {
        let pointees = kernel.parameters.iter().zip(&kernel.pointees);
        let buffers = pointees.filter(|(it, _)| **it == wavecheck_impl::engine::Parameter::Buffer);
        let size = |name| Scalar::of_opencl(name).filter(|it| it.1 == 3).map(|it| it.0.bytes() as u64);
        Padding(buffers.map(|(_, name)| size(name)).collect())
    }

    fn bits(&self, address: u64) -> u32 {
        let (buffer, offset) = Memory::locate(address);
        let Some(&Some(size)) = self.0.get(buffer) else { return 0 };
        bytes_where(offset, |byte| byte / size % 4 == 3)
    }
}

/// The bits of those bytes of a word that meet a condition.
fn bytes_where(address: u64, holds: impl Fn(u64) -> bool) -> u32 {
    u32::from_le_bytes([0, 1, 2, 3].map(|n| if holds(address + n) { u8::MAX } else { 0 }))
}

/// In the order of their addresses. What the first leaves undefined, the second may store anything for.
pub(super) fn differences(first: &Seeded, second: &Seeded, padding: &Padding) -> Vec<Difference> {
    let of_first = first.stored().map(|(address, word)| (address, word, second.word(address)));
    let of_second = second.stored().filter(|(address, _)| !first.is_stored(*address));
    let words = of_first.chain(of_second.map(|(address, word)| (address, first.word(address), word)));
    let mut found = Vec::from_iter(words.filter_map(|(address, a, b)| {
        let bits = ((a.bits ^ b.bits | b.undefined) & !a.undefined) as u32;
        (bits != 0 && bits & !padding.bits(address) != 0)
            .then(|| Difference { address, bits: bits & !padding.bits(address) })
    }));
    found.sort_unstable_by_key(|it| it.address);
    found
}

/// Leaves out the bytes for which the order of the first build's work items decides what is left.
pub(super) fn uncontested(mut found: Vec<Difference>, runs: [&Ran; 2]) -> Vec<Difference> {
    let overlap =
        |side: usize, byte| runs[side].seeded.conflicts().map_or(Overlap::None, |it| it.overlap(byte));
    // Where work items share a result, a build that keeps its steps in a register hides that they race.
    let is_contested = |byte| match overlap(0, byte) {
        Overlap::Agreeing => overlap(1, byte) == Overlap::Contested,
        first => first == Overlap::Contested,
    };
    found.retain_mut(|it| {
        it.bits &= !bytes_where(it.address, is_contested);
        it.bits != 0
    });
    found
}

/// The report of runs that were watched, and differ in these words.
pub(super) fn report(found: &[Difference], runs: [&Ran; 2], names: [&str; 2]) -> Diagnostic {
    let byte = |it: &Difference| it.address + u64::from(it.bits.trailing_zeros() / 8);
    let writer = |run: &Ran, it: &Difference| run.seeded.conflicts()?.writer(byte(it));
    let first = &found[0];
    let message =
        format!("the two builds leave different values at {}", runs[0].memory.describe(first.address));
    let mut diagnostic = Diagnostic::new(Status::Fault, "different-stores", message);
    for (run, name) in runs.into_iter().zip(names) {
        let value = run.seeded.word(first.address).defined();
        let value = value.map_or("an undefined value".to_owned(), |bits| format!("{bits:#010x}"));
        diagnostic = diagnostic.note(match writer(run, first) {
            Some(Accessor { instruction, lane, wave, group, .. }) => {
                format!("{name} stores {value}, at {instruction:#x} in lane {lane} of wave {wave} of workgroup {group}")
            }
            None => format!("{name} stores nothing there, which leaves {value}"),
        });
    }
    if runs[1]
        .seeded
        .conflicts()
        .is_some_and(|it| it.race().is_some() || it.overlap(byte(first)) == Overlap::Contested)
    {
        diagnostic = diagnostic.note(format!("work items race in {}, and not in {}", names[1], names[0]));
    }
    let writers = found.iter().flat_map(|it| runs.into_iter().filter_map(|run| writer(run, it)));
    let lanes: LaneMask = writers.map(|by| usize::from(by.lane)).collect();
    let only_second = runs[1].seeded.stored().filter(|(address, _)| !runs[0].seeded.is_stored(*address));
    let (count, all, width) =
        (found.len(), runs[0].seeded.stored().count() + only_second.count(), lanes.0.count_ones());
    diagnostic.note(format!("{count} of {all} words differ, in {width} lanes: {:#x}", lanes.0))
}
