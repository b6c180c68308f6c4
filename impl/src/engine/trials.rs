//! Whether a fault of two kinds matters, found by experiment. Right programs have both.
//!
//! - Libraries leave the registers past the end of a partial tile unset, and go on to index and branch by them in ways that cancel
//!   out: rocPRIM's radix sort adds zero to the bin that such a key picks. LDS and global memory stay undefined in every trial.
//! - Where a tensor is smaller than the workgroup, Triton has several waves load each element and one store it. An update in place
//!   then races with loads whose values are thrown away.
//!
//! The launch is undone, and run again under each [`Variation`]. If every run ends with no fault and leaves the same memory, it passes.

use std::collections::BTreeMap;

use wavecheck_launch::{Cause, Effect, Launch, Sink, Stop};

use super::{Device, KernelId, Snapshot};

/// What a wave finds in the registers and the scratch memory that nothing has set.
#[derive(Clone, Copy, Debug)]
pub(super) enum Leftovers {
    Zeros,
    Ones,
    Noise(u32),
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Variation {
    Registers(Leftovers),
    /// A load and a store in one workgroup may race, and its waves take their turns in one order or the other.
    Turns {
        are_reversed: bool,
    },
}

impl Variation {
    /// Those that can excuse this stop, if any can.
    fn for_stop(stop: &Stop, is_triton: bool) -> Vec<Variation> {
        let group = stop.site.as_ref().map(|site| site.group);
        match &*stop.cause {
            Cause::Undefined(Sink::Address | Sink::Branch) => {
                Leftovers::TRIED.map(Variation::Registers).into()
            }
            Cause::GlobalRace(race)
                if is_triton && is_load_and_store(race.effects) && Some(race.earlier.group) == group =>
            {
                [true, false].map(|are_reversed| Variation::Turns { are_reversed }).into()
            }
            _ => Vec::new(),
        }
    }
}

fn is_load_and_store(effects: [Effect; 2]) -> bool {
    matches!(effects, [Effect::Load, Effect::Store] | [Effect::Store, Effect::Load])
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
    pub(super) variation: Option<Variation>,
    /// None unless [`Trial::needs_undo`], and races were searched for.
    pub(super) undo: Option<Undo>,
}

impl Trial {
    pub(super) fn needs_undo(&self, ended: &Result<u64, Stop>) -> bool {
        self.variation.is_some()
            || ended.as_ref().is_err_and(|stop| !Variation::for_stop(stop, true).is_empty())
    }

    /// For a race between two waves of one workgroup.
    pub(super) fn lets_pass(&self, effects: [Effect; 2]) -> bool {
        matches!(self.variation, Some(Variation::Turns { .. })) && is_load_and_store(effects)
    }
}

/// A launch that ran to its end.
pub struct Ended {
    pub instructions: u64,
    /// The fault that turned out to make no difference.
    pub excused: Option<Stop>,
}

/// All that the host can see of a run.
#[derive(PartialEq)]
struct Effects {
    pages: BTreeMap<u64, Vec<u8>>,
    printed: String,
}

impl Device<'_> {
    /// As [`Device::launch`], but what trials show to be harmless is no fault.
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
        variation: Option<Variation>,
    ) -> (Result<u64, Stop>, Option<Undo>) {
        self.memory.printed.clear();
        self.memory.trial = Some(Trial { variation, undo: None });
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
        let is_triton =
            self.kernels(kernel.module).is_some_and(|it| it.signature(kernel.index).assumptions.is_triton);
        let mut last = Err(stop.clone());
        for variation in Variation::for_stop(&stop, is_triton) {
            self.undo(&undo);
            let (ended, pages) = self.attempt(kernel, &alone, Some(variation));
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
        // A fault that comes under every variation is the one to report.
        last.map(|instructions| Ended { instructions, excused: Some(stop) })
    }
}
