//! Runs two builds of the same kernels on seeded memory, and compares what they store.
//!
//! The inputs are made up, so a kernel may well do things on them that its language leaves open. A
//! trial in which the first build faults, or in which lanes race, therefore shows nothing.

use rayon::prelude::*;
use serde::Serialize;
use wavecheck_core::lanes::LaneMask;
use wavecheck_core::launch::{Given, Kernels, Launch, Parameter, Run, Signature, Stop};
use wavecheck_core::memory::Memory;
use wavecheck_core::seeded::{Palette, Seeded};

use crate::report::{Draft, OnFault, Report, Status};

/// What each pointer into shared memory gets.
const SHARED_BYTES: u32 = 4096;
const STEP_LIMIT: u64 = 500_000;
const PATIENT_STEP_LIMIT: u64 = 50_000_000;

/// The inputs of one run.
#[derive(Clone, Copy)]
struct Trial {
    palette: Palette,
    /// The size of a workgroup. One work item runs alone, and so cannot race with any other.
    width: u32,
    groups: u32,
    step_limit: u64,
}

/// A width of 48 leaves some lanes off from the start, in either wave size. A kernel that ignores the
/// id of its workgroup races with itself unless there is only one.
const TRIALS: [(Palette, u32, u32); 10] = [
    (Palette::Zero, 1, 1),
    (Palette::TinyPositive, 1, 1),
    (Palette::Floats, 1, 1),
    (Palette::Noise, 1, 1),
    (Palette::Tiny, 4, 2),
    (Palette::TinyPositive, 48, 2),
    (Palette::Floats, 48, 2),
    (Palette::Noise, 48, 2),
    (Palette::Noise, 64, 1),
    (Palette::TinyPositive, 64, 1),
];

/// What one trial showed.
enum Outcome {
    /// So many stored words are equal.
    Same(usize),
    /// The first build did not get through it.
    Void(Draft),
    /// A fault, unless the difference has an innocent explanation.
    Different(Draft),
}

/// What the runs of one kernel showed.
#[derive(Clone, Debug, Serialize)]
pub struct Comparison {
    pub kernel: String,
    pub status: Status,
    /// How many stored words were compared and found equal.
    pub words: usize,
    /// How many trials showed nothing, because the first build faulted or work items raced.
    pub void_trials: usize,
    /// How many of the second build's instructions ran, and how many it has.
    pub reached: usize,
    pub instructions: usize,
    /// Why the status is not `holds`.
    pub report: Option<Report>,
}

#[derive(Clone, Copy)]
pub struct Terms<'a> {
    /// What the user calls the two builds.
    pub names: [&'a str; 2],
    pub seed: u64,
    /// A reason, known to the caller, for which right builds could differ.
    pub excuse: Option<&'a str>,
}

fn refusal(message: String) -> Draft {
    Draft::new(Status::BadInput, "not-comparable", message)
}

/// Compares each kernel of `reference` with its namesake.
pub fn compare(
    reference: &dyn Kernels,
    other: &dyn Kernels,
    terms: Terms,
    on_fault: OnFault,
) -> Result<Vec<Comparison>, Draft> {
    let names = reference.names();
    if let Some(extra) = other.names().iter().find(|name| !names.contains(name)) {
        return Err(refusal(format!("{} has no kernel `{extra}`", terms.names[0])));
    }
    compare_each([reference, other], &names, terms, on_fault)
}

/// Compares only the kernels that have these names.
pub fn compare_named(
    reference: &dyn Kernels,
    other: &dyn Kernels,
    kernels: &[&str],
    terms: Terms,
) -> Result<Vec<Comparison>, Draft> {
    compare_each([reference, other], kernels, terms, OnFault::default())
}

fn compare_each(
    objects: [&dyn Kernels; 2],
    kernels: &[&str],
    terms: Terms,
    on_fault: OnFault,
) -> Result<Vec<Comparison>, Draft> {
    let pairs: Vec<Pair> =
        kernels.iter().map(|name| Pair::new(objects, name, terms)).collect::<Result<_, _>>()?;
    let compare = |pair: Pair| {
        let comparison = pair.compare(terms.seed);
        comparison.report.iter().for_each(|report| on_fault.tell(report));
        comparison
    };
    Ok(pairs.into_par_iter().map(compare).collect())
}

/// A kernel's parameters, without the names of their types.
fn layout(kernel: &Signature) -> Vec<Parameter<'static>> {
    let unnamed = |&it: &Parameter| match it {
        Parameter::Buffer => Parameter::Buffer,
        Parameter::Shared => Parameter::Shared,
        Parameter::Value { bytes, .. } => Parameter::Value { bytes, type_name: "" },
    };
    kernel.parameters.iter().map(unnamed).collect()
}

/// The two builds of one kernel.
struct Pair<'a> {
    objects: [&'a dyn Kernels; 2],
    indices: [usize; 2],
    kernels: [Signature<'a>; 2],
    names: [&'a str; 2],
    excuse: Option<&'a str>,
}

impl<'a> Pair<'a> {
    fn new(
        objects: [&'a dyn Kernels; 2],
        name: &str,
        Terms { names, excuse, .. }: Terms<'a>,
    ) -> Result<Pair<'a>, Draft> {
        let find = |side: usize| {
            objects[side]
                .position(name)
                .ok_or_else(|| refusal(format!("{} has no kernel `{name}`", names[side])))
        };
        let indices = [find(0)?, find(1)?];
        let kernels = [0, 1].map(|side| objects[side].signature(indices[side]));
        if layout(&kernels[0]) != layout(&kernels[1]) {
            return Err(refusal(format!("the two builds of `{name}` take different arguments")));
        }
        Ok(Pair { objects, indices, kernels, names, excuse })
    }

    fn compare(&self, seed: u64) -> Comparison {
        let mut builds = [0, 1].map(|side| self.objects[side].executable(self.indices[side]));
        let (mut words, mut void, mut different) = (0, None, None::<Draft>);
        let trials =
            TRIALS.map(|(palette, width, groups)| Trial { palette, width, groups, step_limit: STEP_LIMIT });
        let mut outcomes: Vec<Outcome> = (0..)
            .zip(trials)
            .map(|(number, trial)| {
                self.run(&mut builds, trial, seed.wrapping_mul(TRIALS.len() as u64).wrapping_add(number))
            })
            .collect();
        // A kernel that is long whatever its inputs are has its trip counts built in, and will end.
        if outcomes
            .iter()
            .all(|outcome| matches!(outcome, Outcome::Void(draft) if draft.code() == "step-limit"))
        {
            outcomes.push(self.run(&mut builds, Trial { step_limit: PATIENT_STEP_LIMIT, ..trials[1] }, seed));
        }
        let void_trials = outcomes.iter().filter(|it| matches!(it, Outcome::Void(_))).count();
        for outcome in outcomes {
            match outcome {
                Outcome::Same(equal) => words += equal,
                Outcome::Void(draft) => void = void.or(Some(draft)),
                Outcome::Different(draft) => {
                    different = different.filter(|it| it.status() >= draft.status()).or(Some(draft))
                }
            }
        }
        let nothing = || Draft::new(Status::Undecided, "no-stores", "it stores nothing on these inputs");
        let name = self.kernels[0].name;
        let draft = different.or_else(|| (words == 0).then(|| void.unwrap_or_else(nothing)));
        let report = draft.map(|draft| draft.note(format!("in kernel `{name}`, with seed {seed}")).finish());
        let coverage = builds[1].coverage();
        Comparison {
            kernel: name.to_owned(),
            status: report.as_ref().map_or(Status::Holds, |report| report.status),
            words,
            void_trials,
            reached: coverage.reached,
            instructions: coverage.instructions,
            report,
        }
    }

    fn run(&self, builds: &mut [Box<dyn Run + '_>; 2], trial: Trial, seed: u64) -> Outcome {
        let mut memories = [0, 1].map(|_| Memory::seeded(Seeded::new(seed, trial.palette)));
        let [launch, _] = memories.each_mut().map(|memory| self.launch(trial, seed, memory));
        let stopped = |side: usize, stop: Stop| Draft::from(stop).note(format!("in {}", self.names[side]));
        if let Err(stop) = builds[0].run(&launch, &mut memories[0]) {
            return Outcome::Void(stopped(0, stop).with_status(Status::Undecided));
        }
        let outcome = match builds[1].run(&launch, &mut memories[1]) {
            Ok(_) => self.differences(&memories),
            Err(stop) => Outcome::Different(
                stopped(1, stop).note(format!("{} runs to its end on the same inputs", self.names[0])),
            ),
        };
        let may_overrun = trial.palette != Palette::Zero && builds[0].has_indexed_private_data();
        match (
            outcome,
            may_overrun
                .then_some("but the inputs may have led it past the end of a private array")
                .or(self.excuse),
        ) {
            (Outcome::Different(draft), Some(excuse)) => Outcome::Different(draft.excused(excuse)),
            (outcome, _) => outcome,
        }
    }

    fn launch(&self, trial: Trial, seed: u64, memory: &mut Memory) -> Launch {
        let [first, second] = &self.kernels;
        let width = trial.width.min(first.max_group).min(second.max_group);
        let group = first.required_group.unwrap_or([width, 1, 1]);
        let grid = [group[0].saturating_mul(trial.groups), group[1], group[2]];
        let given = |(index, argument): (usize, &Parameter)| match *argument {
            Parameter::Buffer => Given::address(memory.add_unbounded(format!("argument {index}"))),
            Parameter::Shared => Given::Shared(SHARED_BYTES),
            Parameter::Value { bytes, type_name } => {
                // Integers are mostly counts and indices, which had better be small.
                let is_float = ["float", "double", "half"].iter().any(|it| type_name.starts_with(it));
                let palette = match trial.palette {
                    Palette::Zero | Palette::Tiny if !is_float => trial.palette,
                    _ if is_float => Palette::Floats,
                    _ => Palette::TinyPositive,
                };
                let words =
                    (0..).flat_map(|word| palette.word(seed, (index as u64) << 32 | word).to_le_bytes());
                Given::Bytes(words.take(bytes as usize).collect())
            }
        };
        Launch {
            step_limit: trial.step_limit,
            ..Launch::new(grid, group, first.parameters.iter().enumerate().map(given).collect())
        }
    }

    fn differences(&self, memories: &[Memory; 2]) -> Outcome {
        let [Some(first), Some(second)] = memories.each_ref().map(Memory::seeded_part) else {
            return Outcome::Same(0);
        };
        let mut addresses: Vec<u64> = first.stored_addresses().chain(second.stored_addresses()).collect();
        addresses.sort_unstable();
        addresses.dedup();
        let words = addresses.iter().map(|&address| (address, first.word(address), second.word(address)));
        // What the first build leaves undefined, the second may store anything for.
        let different = words
            .clone()
            .filter(|(_, a, b)| (a.value.bits ^ b.value.bits | b.value.undefined) & !a.value.undefined != 0);
        let Some((address, a, b)) = different.clone().next() else {
            return Outcome::Same(words.filter(|(_, a, _)| a.value.undefined != u32::MAX.into()).count());
        };
        if words.into_iter().any(|(_, a, b)| a.contested || b.contested) {
            return Outcome::Void(Draft::new(
                Status::Undecided,
                "race",
                "work items store to the same place, so the order of their stores matters",
            ));
        }
        let message = format!("the two builds leave different values at {}", memories[0].describe(address));
        let draft = [a, b].into_iter().zip(self.names).fold(
            Draft::new(Status::Fault, "different-stores", message),
            |draft, (word, name)| {
                let value = word
                    .value
                    .defined()
                    .map_or("an undefined value".to_owned(), |bits| format!("{bits:#010x}"));
                draft.note(match word.writers.into_iter().flatten().next() {
                    Some(by) => format!(
                        "{name} stores {value}, at {:#x} in lane {} of wave {}",
                        by.instruction, by.lane, by.wave
                    ),
                    None => format!("{name} stores nothing there"),
                })
            },
        );
        let writers =
            different.clone().flat_map(|(_, a, b)| a.writers.into_iter().chain(b.writers).flatten());
        let lanes: LaneMask = writers.map(|by| usize::from(by.lane)).collect();
        let (count, all, width) = (different.count(), addresses.len(), lanes.0.count_ones());
        Outcome::Different(
            draft.note(format!("{count} of {all} words differ, in {width} lanes: {:#x}", lanes.0)),
        )
    }
}
