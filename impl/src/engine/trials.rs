//! Whether an uninitialised variable matters, found by experiment.
//!
//! Libraries leave the registers past the end of a partial tile unset, and go on to index and branch by them in ways
//! that cancel out: rocPRIM's radix sort adds zero to the bin that such a key picks. Following undefined bits cannot see that.
//! So the launch is undone and run again with registers and scratch memory set, in several ways. LDS and global memory stay
//! undefined. If every such run ends with no fault and leaves the same memory, the variable is taken not to matter.

use std::collections::BTreeMap;

use wavecheck_launch::{Cause, Launch, Sink, Stop};

use super::{Device, KernelId, Snapshot};

/// What a wave finds in the registers and the scratch memory that nothing has set.
#[derive(Clone, Copy, Debug)]
pub(super) enum Leftovers {
    Zeros,
    Ones,
    Noise(u32),
}

impl Leftovers {
    const TRIED: [Leftovers; 4] =
        [Leftovers::Noise(1), Leftovers::Ones, Leftovers::Noise(2), Leftovers::Zeros];

    /// `word` is the number of a register, or of a word of scratch memory.
    pub(super) fn at(self, word: usize, lane: usize) -> u64 {
        const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
        match self {
            Leftovers::Zeros => 0,
            Leftovers::Ones => u32::MAX.into(),
            Leftovers::Noise(seed) => {
                let mixed =
                    (u64::from(seed) << 40 | (word as u64) << 8 | lane as u64).wrapping_mul(GOLDEN_RATIO);
                (mixed ^ mixed >> 29).wrapping_mul(GOLDEN_RATIO) >> 32
            }
        }
    }
}

/// What the pages that a launch stored to held before it, by their addresses.
type Undo = Vec<(u64, Snapshot)>;

/// A launch that may have to be undone.
#[derive(Debug, Default)]
pub(super) struct Trial {
    pub(super) leftovers: Option<Leftovers>,
    /// None unless [`Trial::needs_undo`], and races were searched for.
    pub(super) undo: Option<Undo>,
}

impl Trial {
    pub(super) fn needs_undo(&self, ended: &Result<u64, Stop>) -> bool {
        let steers = |stop: &Stop| matches!(*stop.cause, Cause::Undefined(Sink::Address | Sink::Branch));
        self.leftovers.is_some() || ended.as_ref().is_err_and(steers)
    }
}

/// A launch that ran to its end.
pub struct Ended {
    pub instructions: u64,
    /// The undefined address or branch that turned out to make no difference.
    pub excused: Option<Stop>,
}

/// All that the host can see of a run.
#[derive(PartialEq)]
struct Effects {
    pages: BTreeMap<u64, Vec<u8>>,
    printed: String,
}

impl Device<'_> {
    /// As [`Device::launch`], but an uninitialised register that steers an address or a branch is a fault only if it matters.
    pub fn launch_with_trials(&mut self, kernel: KernelId, launch: &Launch) -> Result<Ended, Stop> {
        let printed = self.take_printed();
        let ended = match self.attempt(kernel, launch, None) {
            (Err(stop), Some(undo)) => self.judge(kernel, launch, stop, undo),
            (ended, _) => ended.map(|instructions| Ended { instructions, excused: None }),
        };
        self.memory.printed.insert_str(0, &printed);
        ended
    }

    fn attempt(
        &mut self,
        kernel: KernelId,
        launch: &Launch,
        leftovers: Option<Leftovers>,
    ) -> (Result<u64, Stop>, Option<Undo>) {
        self.memory.printed.clear();
        self.memory.trial = Some(Trial { leftovers, undo: None });
        (self.launch(kernel, launch), self.memory.trial.take().and_then(|trial| trial.undo))
    }

    fn undo(&mut self, pages: &[(u64, Snapshot)]) {
        // The launch's own buffers are gone by now.
        pages.iter().for_each(|(address, before)| _ = self.memory.restore(*address, before));
    }

    fn effects(&self, undo: &[(u64, Snapshot)]) -> Effects {
        let changed = |(address, before): &(u64, Snapshot)| {
            Some((
                *address,
                self.memory.read(*address, before.bytes.len()).ok().filter(|now| *now != before.bytes)?,
            ))
        };
        Effects { pages: undo.iter().filter_map(changed).collect(), printed: self.memory.printed.clone() }
    }

    fn judge(
        &mut self,
        kernel: KernelId,
        launch: &Launch,
        stop: Stop,
        mut undo: Undo,
    ) -> Result<Ended, Stop> {
        // On one thread, even sums of floats by atomics come out the same each time.
        let (alone, mut outcomes) = (Launch { jobs: 1, ..launch.clone() }, Vec::new());
        let place = |stop: &Stop| stop.site.as_ref().map(|site| site.address);
        let mut last = Err(stop.clone());
        for leftovers in Leftovers::TRIED {
            self.undo(&undo);
            let (ended, pages) = self.attempt(kernel, &alone, Some(leftovers));
            undo = pages.unwrap_or_default();
            let outcome = ended.as_ref().map(|_| self.effects(&undo)).map_err(place);
            if outcome == Err(place(&stop)) || outcomes.first().is_some_and(|first| *first != outcome) {
                // The first run again, so that memory and its notes are those of the stop.
                self.undo(&undo);
                return Err(self.attempt(kernel, launch, None).0.err().unwrap_or(stop));
            }
            outcomes.push(outcome);
            last = ended;
        }
        // A fault that comes whatever the registers hold is the one to report.
        last.map(|instructions| Ended { instructions, excused: Some(stop) })
    }
}
