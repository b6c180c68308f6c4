//! Looks for an input on which the machine code and the IR differ, and makes it small.

use fastrand::Rng;
use rustc_hash::{FxHashMap, FxHashSet};
use wavecheck_core::lanes::LaneMask;
use wavecheck_interop::convention::Kind;
use wavecheck_ir::interpret::Reason;

use super::difference::fixes_nothing;
use super::input::Input;
use super::machine::Manner;
use super::numbers::Theme::{self, Noise, Small, Telling, Tiny};
use super::trial::{Bench, Expected, Failure, Judged, Void};

/// For the arguments and for memory. Those that most functions can take come first.
const THEMES: [[Theme; 2]; 8] = [
    [Small, Small],
    [Telling, Telling],
    [Small, Telling],
    [Tiny, Tiny],
    [Telling, Telling],
    [Noise, Noise],
    [Telling, Small],
    [Tiny, Noise],
];
/// Even a long function gets so many tries, and a short one no more than the second number.
const TRIES: [usize; 2] = [4, 2000];
/// The limit on a run's instructions grows to this, and further only while no input has served.
const LONG_RUN: u64 = 4000;
/// How often the values of the work items that have undefined behaviour are drawn again.
const REPAIRS: usize = 6;

pub(super) struct Found<'a> {
    pub(super) input: Input,
    pub(super) expected: Expected<'a>,
    pub(super) failure: Failure,
    pub(super) mode_change: Option<u64>,
}

#[derive(Default)]
pub(super) struct Tally {
    /// Those on which both sides ran to their ends.
    pub(super) inputs: usize,
    /// Those of the function itself that they ran.
    pub(super) blocks: usize,
    /// Whether the IR fixed some output on one of those, or had none.
    pub(super) has_compared: bool,
    /// The first thing that an input reached and that is not modelled.
    pub(super) obstacle: Option<String>,
    /// How many inputs showed nothing, for each reason.
    pub(super) void: FxHashMap<String, usize>,
}

pub(super) struct Search<'a> {
    bench: &'a Bench<'a>,
    dice: Rng,
    step_limit: u64,
    is_uniform: bool,
    /// Those that have reached a block first.
    kept: Vec<Input>,
    blocks: FxHashSet<(u32, usize)>,
    /// How many inputs of several work items have raced, and how many have not.
    crowded: [usize; 2],
    tally: Tally,
}

impl<'a> Search<'a> {
    pub(super) fn new(bench: &'a Bench<'a>, seed: u64) -> Search<'a> {
        let step_limit = 1000 + 8 * bench.site.subject.instructions() as u64;
        let (kept, blocks, crowded, tally) = Default::default();
        Search {
            bench,
            dice: Rng::with_seed(seed),
            step_limit,
            is_uniform: bench.site.subject.is_uniform(),
            kept,
            blocks,
            crowded,
            tally,
        }
    }

    /// Goes on until it has done so much work, or four times that if no input has served yet.
    pub(super) fn run(mut self, work: u64) -> (Tally, Option<Found<'a>>) {
        let mut found = None;
        for turn in 0..TRIES[1] {
            let has_served = self.tally.inputs > 0;
            let least = if has_served { TRIES[0] } else { 2 * THEMES.len() };
            if turn >= least && self.bench.work.get() > if has_served { work } else { 4 * work }
                || turn >= 200 && !has_served
            {
                break;
            }
            let input = self.next(turn);
            match self.attempt(input) {
                Ok(None) => {}
                Ok(Some(first)) => {
                    found = Some(self.shrunk(first));
                    break;
                }
                Err(void) => {
                    let is_hopeless = matches!(&void, Void::Ir(it) if matches!(it.reason, Reason::Unsupported(_) | Reason::ExternalCall));
                    let count = self.tally.void.entry(void.to_string()).or_default();
                    *count += 1;
                    if is_hopeless
                        && !has_served
                        && *count > self.bench.site.subject.function.blocks.len().min(8)
                    {
                        break;
                    }
                }
            }
        }
        let own = self.bench.site.subject.symbol;
        (Tally { blocks: self.blocks.iter().filter(|it| it.0 == own).count(), ..self.tally }, found)
    }

    fn next(&mut self, turn: usize) -> Input {
        let [raced, ran] = self.crowded;
        let is_lone = if raced > 2 * ran {
            turn % 16 != 15
        } else if self.is_uniform {
            !turn.is_multiple_of(9)
        } else {
            turn % 7 == 6 || self.tally.inputs == 0 && turn % 2 == 1 && turn > 2
        };
        let fresh = self.bench.inputs.fresh(THEMES[turn % THEMES.len()], is_lone, &mut self.dice);
        let Some(kept) = self.dice.choice(&self.kept).filter(|_| self.kept.len() > 1 && turn % 3 == 2) else {
            return fresh;
        };
        // All but one thing stays, so that the way to a block is not lost.
        let mut input = kept.clone();
        match self.dice.usize(..=input.parameters.len()) {
            0 => input.memory = fresh.memory,
            number => input.parameters[number - 1] = fresh.parameters[number - 1],
        }
        input
    }

    fn attempt(&mut self, mut input: Input) -> Result<Option<Found<'a>>, Void> {
        let (is_kernel, mut repairs) = (self.bench.site.subject.kind == Kind::Kernel, 0);
        let is_crowded = input.identities.len() > 1 && input.exec.iter().count() > 1;
        let expected = loop {
            let stop = match self.bench.interpret(&input, self.step_limit) {
                Ok(expected) => break expected,
                Err(Void::Ir(stop)) => stop,
                Err(other) => return Err(other),
            };
            self.crowded[0] += usize::from(is_crowded && stop.reason == Reason::Race);
            match &stop.reason {
                Reason::StepLimit if self.tally.inputs == 0 || self.step_limit < LONG_RUN => {
                    self.step_limit = (2 * self.step_limit).min(1 << 18)
                }
                Reason::Unsupported(_) | Reason::ExternalCall => {
                    _ = self.tally.obstacle.get_or_insert(stop.reason.to_string())
                }
                _ => {}
            }
            let spared = input.exec
                - stop.items.iter().fold(LaneMask::NONE, |all, &it| all | LaneMask::only(it as usize % 64));
            let is_by_item = matches!(stop.reason, Reason::Undefined(_) | Reason::Open(_))
                && !spared.is_empty()
                && stop.items.len() < input.identities.len();
            repairs += 1;
            match is_kernel {
                _ if !is_by_item || repairs > REPAIRS => return Err(Void::Ir(stop)),
                true => stop.items.iter().for_each(|&it| input.identities[it as usize] = self.dice.u64(..)),
                false => input.exec = spared,
            }
        };
        self.crowded[1] += usize::from(is_crowded);
        let Judged { failure, mode_change } = self.bench.judge(&input, &expected, Manner::default())?;
        let known = self.blocks.len();
        self.blocks.extend(&expected.run.blocks);
        self.kept.extend((self.blocks.len() > known).then(|| input.clone()));
        self.tally.inputs += 1;
        self.tally.has_compared |= failure.is_some() || !fixes_nothing(&expected.run);
        Ok(failure.map(|failure| Found { input, expected, failure, mode_change }))
    }

    fn still_fails(&self, input: Input) -> Option<Found<'a>> {
        let expected = self.bench.interpret(&input, self.step_limit).ok()?;
        let Judged { failure, mode_change } = self.bench.judge(&input, &expected, Manner::default()).ok()?;
        Some(Found { input, expected, failure: failure?, mode_change })
    }

    /// With as few work items and as plain values as still fail.
    fn shrunk(&mut self, mut found: Found<'a>) -> Found<'a> {
        let subject = self.bench.site.subject;
        let item = match &found.failure {
            Failure::Differs(difference) => difference.source.map_or(0, |it| it.0 as usize),
            Failure::Stops(stop) => stop.lane.unwrap_or(0),
        };
        let Input { identities, exec, .. } = &found.input;
        let with_items = |identities: Vec<u64>| Input {
            group: [identities.len() as u32, 1, 1],
            identities,
            ..found.input.clone()
        };
        let mut smaller = Vec::new();
        if subject.kind != Kind::Kernel {
            let lanes = [
                LaneMask::only(item % 64),
                LaneMask::first(2) & *exec,
                *exec & LaneMask(15 << ((item % 64) & !3)),
            ];
            smaller.extend(
                lanes
                    .into_iter()
                    .filter(|it| !it.is_empty())
                    .map(|exec| Input { exec, ..found.input.clone() }),
            );
        } else if subject.function.required_group.is_none() && item < identities.len() {
            let sizes = [1, 2, 4, item + 1, (item + 1).next_multiple_of(16), subject.wave.lanes()];
            let around = |size: usize| {
                identities.iter().copied().skip(item / size * size).take(size).collect::<Vec<_>>()
            };
            smaller.extend(
                sizes
                    .map(around)
                    .into_iter()
                    .filter(|it| it.len() >= subject.group_limits()[0] as usize)
                    .map(with_items),
            );
        }
        found = smaller.into_iter().find_map(|it| self.still_fails(it)).unwrap_or(found);
        found = self.still_fails(Input { group_id: [0; 3], ..found.input.clone() }).unwrap_or(found);
        // Each try of one that hangs is slow.
        if found.failure.is_hang() {
            return found;
        }
        for (number, theme) in (0..=found.input.parameters.len().min(32))
            .flat_map(|number| [Tiny, Tiny, Small].map(|it| (number, it)))
        {
            let mut input = found.input.clone();
            let own = input.parameters.get_mut(number).unwrap_or(&mut input.memory);
            if std::mem::replace(own, (theme, self.dice.u64(..))).0 > theme {
                found = self.still_fails(input).unwrap_or(found);
            }
        }
        found
    }
}
