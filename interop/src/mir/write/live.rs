//! Which physical registers are live into each block. llc's later passes rely on these lists.

use std::ops::Range;

use wavecheck_amd::banks::{DWORD, File};
use wavecheck_amd::machine::{Bytes, Tuple};
use wavecheck_core::problem::{ClobberId, Problem};

use super::lines::Code;

const FILES: [File; 3] = [File::Scalar, File::Vector, File::Accumulator];
const HALVES_PER_FILE: usize = 512;

/// Halves of registers, which is the grain at which LLVM's verifier asks what is defined.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Halves([u64; FILES.len() * HALVES_PER_FILE / 64]);

fn halves(Tuple { file, bytes }: Tuple) -> Range<usize> {
    let first = file as usize * HALVES_PER_FILE;
    first + usize::from(bytes.offset / 2)..first + usize::from(bytes.end().div_ceil(2))
}

impl FromIterator<Tuple> for Halves {
    fn from_iter<I: IntoIterator<Item = Tuple>>(tuples: I) -> Halves {
        let mut all = Halves::default();
        tuples.into_iter().for_each(|tuple| all.insert(tuple));
        all
    }
}

impl Halves {
    pub(super) fn insert(&mut self, tuple: Tuple) {
        halves(tuple).for_each(|half| self.0[half / 64] |= 1 << (half % 64));
    }

    fn remove(&mut self, tuple: Tuple) {
        halves(tuple).for_each(|half| self.0[half / 64] &= !(1 << (half % 64)));
    }

    pub(super) fn has_any(&self, tuple: Tuple) -> bool {
        halves(tuple).any(|half| self.0[half / 64] >> (half % 64) & 1 == 1)
    }

    /// The whole registers of which it has a half.
    pub(super) fn registers(&self) -> impl Iterator<Item = Tuple> {
        let words = self.0.iter().enumerate().filter(|(_, word)| **word != 0);
        let pairs = words.flat_map(|(at, word)| {
            (0..32).filter(move |pair| word >> (2 * pair) & 3 != 0).map(move |pair| at * 64 + 2 * pair)
        });
        pairs.map(|half| Tuple {
            file: FILES[half / HALVES_PER_FILE],
            bytes: Bytes { offset: (half % HALVES_PER_FILE * 2) as u16, len: DWORD },
        })
    }

    fn combine(mut self, other: &Halves, function: impl Fn(u64, u64) -> u64) -> Halves {
        self.0.iter_mut().zip(other.0).for_each(|(word, other)| *word = function(*word, other));
        self
    }

    pub(super) fn without(self, other: &Halves) -> Halves {
        self.combine(other, |ours, theirs| ours & !theirs)
    }

    pub(super) fn with(self, other: &Halves) -> Halves {
        self.combine(other, |ours, theirs| ours | theirs)
    }

    pub(super) fn destroyed_by(problem: &Problem, clobber: ClobberId) -> Halves {
        let mut destroyed = Halves::default();
        for file in FILES {
            let registers = problem.clobbers[clobber][file.bank()].ones();
            registers.for_each(|register| {
                destroyed.insert(Tuple { file, bytes: Bytes::dwords(register as u16, 1) })
            });
        }
        destroyed
    }
}

impl Code<'_> {
    pub(super) fn live_ins(&self) -> Vec<Halves> {
        let blocks = &self.lowered.function.body.blocks;
        let (mut live_ins, killed): (Vec<_>, Vec<_>) =
            self.blocks.iter().map(|lines| self.summary(lines.clone())).unzip();
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for (at, block) in blocks.iter().enumerate().rev() {
                let live_out =
                    block.successors.iter().fold(Halves::default(), |all, &next| all.with(&live_ins[next]));
                let live_in = live_out.without(&killed[at]).with(&live_ins[at]);
                changed |= std::mem::replace(&mut live_ins[at], live_in) != live_in;
            }
        }
        // Anything else that seems live at the entry is read, but undefined.
        live_ins[0] = self.lowered.function.arguments().chain(self.restored.iter().copied()).collect();
        live_ins
    }

    /// What some lines read before they write it, and what they overwrite.
    fn summary(&self, lines: Range<usize>) -> (Halves, Halves) {
        let (mut read, mut killed) = (Halves::default(), Halves::default());
        for &(line, has_inactive_lanes) in self.lines[lines].iter().rev() {
            let touches = self.touches(line);
            for touch in touches
                .iter()
                .filter(|touch| touch.writes && (!has_inactive_lanes || touch.tuple.file == File::Scalar))
            {
                read.remove(touch.tuple);
                killed.insert(touch.tuple);
            }
            if let Some(clobber) = self.clobber(line) {
                let destroyed = Halves::destroyed_by(&self.lowered.problem, clobber);
                (read, killed) = (read.without(&destroyed), killed.with(&destroyed));
            }
            touches.iter().filter(|touch| !touch.writes).for_each(|touch| read.insert(touch.tuple));
        }
        (read, killed)
    }
}
