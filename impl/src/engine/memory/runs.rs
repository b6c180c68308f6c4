//! Accesses of many bytes at once, to defined words of one buffer.

use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::fence;

use wavecheck_core::value::low_bits;
use wavecheck_launch::{Effect, Line};

use super::Port;

/// The address of each run, and its place among some bytes.
pub(in crate::engine) trait Runs: Iterator<Item = (u64, Range<usize>)> + Clone {}
impl<T: Iterator<Item = (u64, Range<usize>)> + Clone> Runs for T {}

/// The parts of a run that each lie in one line.
#[inline(always)]
fn by_lines(
    (mut address, Range { mut start, end }): (u64, Range<usize>),
) -> impl Iterator<Item = (u64, Range<usize>)> {
    std::iter::from_fn(move || {
        let size = (end - start).min((Line::BYTES - address % Line::BYTES) as usize);
        (address, start) = (address + size as u64, start + size);
        (size > 0).then(|| (address - size as u64, start - size..start))
    })
}

/// The words that hold these bytes, if they are among the first `count`.
#[inline(always)]
fn words_of(offset: u64, size: usize, count: usize) -> Option<Range<usize>> {
    let end = offset.checked_add(size as u64).filter(|&end| end <= 4 * count as u64)?;
    Some(offset as usize / 4..(end as usize).div_ceil(4))
}

impl Port<'_> {
    /// Gives None, and notes nothing, unless all runs are defined and within the buffer of the first.
    #[inline(always)]
    pub(in crate::engine) fn load_runs(&self, runs: impl Runs, bytes: &mut [u8]) -> Option<()> {
        let Some((first, _)) = runs.clone().next() else { return Some(()) };
        let (words, shadow, start) = self.memory.words_around(first, false)?;
        for (address, run) in runs.clone() {
            let (own, into) =
                (words_of(address.wrapping_sub(start), run.len(), words.len())?, &mut bytes[run]);
            shadow.is_none_or(|shadow| shadow.are_defined(own.clone())).then_some(())?;
            match into.as_chunks_mut() {
                (into, []) if address.is_multiple_of(4) => into
                    .iter_mut()
                    .zip(&words[own])
                    .for_each(|(to, word)| *to = word.load(Relaxed).to_le_bytes()),
                _ => {
                    let byte = |at: usize| words[own.start + at / 4].load(Relaxed).to_le_bytes()[at % 4];
                    into.iter_mut().zip(address as usize % 4..).for_each(|(to, at)| *to = byte(at))
                }
            }
        }
        fence(Acquire);
        if let Some(footprint) = self.footprint_of_loads(start) {
            let mut footprint = footprint.borrow_mut();
            for run in runs {
                by_lines(run)
                    .for_each(|(address, part)| footprint.add(Effect::Load, address, part.len(), false));
            }
        }
        Some(())
    }

    /// The same for a store of whole words. Where runs overlap, the last wins.
    #[inline(always)]
    pub(in crate::engine) fn store_runs(&self, runs: impl Runs, bytes: &[u8]) -> Option<()> {
        let Some((first, _)) = runs.clone().next() else { return Some(()) };
        let (words, shadow, start) = self.memory.words_around(first, true)?;
        let own = |address: u64, size| words_of(address.wrapping_sub(start), size, words.len());
        runs.clone()
            .all(|(address, run)| {
                (address | run.len() as u64).is_multiple_of(4) && own(address, run.len()).is_some()
            })
            .then_some(())?;
        let (mut watched, mut saved) =
            (self.footprint_of_stores().map(|(it, watch)| (it.borrow_mut(), watch)), 0..0);
        fence(Release);
        for run in runs {
            for (address, part) in by_lines(run) {
                let (size, own, mut changed) = (part.len(), own(address, part.len())?, 0_u64);
                watched.iter().for_each(|(_, watch)| watch.before_store_outside(&mut saved, address, size));
                shadow.inspect(|shadow| shadow.define(own.clone()));
                for (word, &new) in words[own].iter().zip(bytes[part].as_chunks().0).rev() {
                    let new = u32::from_le_bytes(new);
                    changed = changed << 4 | u64::from(word.load(Relaxed) != new);
                    word.store(new, Relaxed);
                }
                if let Some((footprint, _)) = &mut watched {
                    let at = address % Line::BYTES;
                    footprint.add_in_line(
                        Effect::Store,
                        address - at,
                        low_bits(size as u32) << at,
                        (changed * 0xf) << at,
                    );
                }
            }
        }
        Some(())
    }
}
