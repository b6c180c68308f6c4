//! `diff --smt`: z3 decides whether two builds of a kernel store the same on every input.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::ops::Range;

use wavecheck_amd::exec::{Dispatch, Services};
use wavecheck_amd::object::{ArgumentKind, CodeObject, Kernel};
use wavecheck_check::hazards::amd;
use wavecheck_check::hazards::rules::Selection;
use wavecheck_core::lanes::LaneMask;
use wavecheck_impl::engine::seeded::Contents;
use wavecheck_impl::engine::{Kernels, Scalar};
use wavecheck_ir::memory::Region;
use wavecheck_launch::Launch;
use wavecheck_smt::refine::{
    Buffers, Code, Counterexample, Equivalence, Launches, PlainLaunch, Verdict, equivalent,
};

use super::search::{Argument, Input, Magnitude, Shape, Slot, Space};
use super::trial::{self, Pair};
use super::{Comparison, Options};
use crate::report::{Diagnostic, Status};
use crate::smt::{self, Limits};

/// Where the two images and the runtime's blocks lie. The images are apart, since their variables are not the same.
const IMAGES: [u64; 2] = [0x7000_0000_0000, 0x7001_0000_0000];
const BLOCKS: [u64; 2] = [0x7010_0000_0000, 0x7020_0000_0000];
/// A counterexample that reads further into a buffer is not replayed.
const MOST_BUFFER_BYTES: u64 = 1 << 20;
const STEP_LIMIT: u64 = 1 << 22;

type Blocks = Vec<(u64, Vec<u8>)>;
type Build<'a> = (&'a CodeObject, &'a Kernel);

/// With its relocations applied, and the parts that the program may change.
fn loaded(object: &CodeObject, image: u64) -> (Cow<'_, CodeObject>, Vec<Range<u64>>) {
    let (mut loaded, mut variables) = (Cow::Borrowed(object), Vec::new());
    let mut places = Vec::from_iter(
        object.relocations.iter().filter(|it| !object.variables.iter().any(|own| own.1.contains(&it.place))),
    );
    places.sort_by_key(|it| it.place);
    let mut start = object.writable.start;
    for relocation in places {
        let bytes = loaded.to_mut().image.iter_mut().skip(relocation.place as usize);
        bytes.zip((image + relocation.points_to).to_le_bytes()).for_each(|(to, byte)| *to = byte);
        variables.push(start..relocation.place.max(start));
        start = start.max(relocation.place + 8);
    }
    variables.push(start..object.writable.end.max(start));
    (loaded, variables)
}

fn explicit_bytes(kernel: &Kernel) -> usize {
    kernel.explicit_arguments().map(|it| it.offset + it.size).max().unwrap_or(0) as usize
}

fn launch_of(kernel: &Kernel, group: [u32; 3]) -> Launch {
    Launch { argument_block: Some(vec![0; explicit_bytes(kernel)]), ..Launch::new(group, group, Vec::new()) }
}

/// With the blocks that the runtime fills, each by its address.
fn dispatch<'a>(
    (object, kernel): Build<'a>,
    launch: &'a Launch,
    image: u64,
) -> Result<(Dispatch<'a>, Blocks), String> {
    let mut blocks = Vec::new();
    let mut place = |_: &str, bytes| blocks.push_mut((BLOCKS[blocks.len() % 2], bytes)).0;
    let dispatch = Dispatch::new(object, kernel, launch, image, Services::default(), &mut place)
        .map_err(|it| it.to_string())?;
    blocks[0] = (BLOCKS[0] + explicit_bytes(kernel) as u64, blocks[0].1.split_off(explicit_bytes(kernel)));
    Ok((dispatch, blocks))
}

/// A proof takes each load to have arrived and each instruction to be legal.
fn first_hazard((object, kernel): Build, entries: &BTreeSet<u64>) -> Option<String> {
    let function = |code: &Range<u64>, has_kernel: bool| {
        let bytes = object.image.get(code.start as usize..code.end as usize)?;
        let bare = amd::Function::bare(object.target, kernel.descriptor.wave(), bytes);
        Some(amd::Function {
            descriptor: has_kernel.then_some(kernel.descriptor),
            max_group: Some(kernel.max_group),
            ..bare
        })
    };
    let together = || {
        let entry = kernel.entry.checked_sub(object.code.start)? as usize;
        Some(vec![amd::check_with_callees(&function(&object.code, true)?, entry, Selection::hardware())?.0])
    };
    // A return address that has been spilled cannot be followed, and then each function answers for itself.
    let alone = |entry: &u64| {
        let code = object.functions.iter().find(|it| it.contains(entry))?;
        Some(amd::check_function(&function(code, code.contains(&kernel.entry))?, Selection::hardware()))
    };
    let Some(findings) = together().or_else(|| entries.iter().map(alone).collect()) else {
        return Some("its calls cannot be followed".to_owned());
    };
    findings.into_iter().find_map(|it| match it.hazards.is_empty() {
        true => it.undecided.into_iter().next().map(|it| it.1),
        false => Some("`wavecheck hazards` finds a fault".to_owned()),
    })
}

/// The same launch, as the search would have made it. None if it does not fit.
fn input_of(found: &Counterexample, kernel: &Kernel, space: &Space) -> Option<Input> {
    let byte = |address: u64| found.memory.get(&(Region::Global, address)).copied().unwrap_or(0);
    let mut pointers = found.arguments[0].iter().map(|&it| it as u64);
    let argument = |(argument, slot): (&wavecheck_amd::object::Argument, &Slot)| {
        let start = matches!(argument.kind, ArgumentKind::Buffer | ArgumentKind::Shared { .. })
            .then(|| pointers.next())
            .flatten();
        Some(match *slot {
            Slot::Shared(bytes) => Argument::Shared(bytes),
            Slot::Buffer(_) => {
                let offsets = found
                    .memory
                    .keys()
                    .filter_map(|it| it.1.checked_sub(start?))
                    .filter(|&it| it < MOST_BUFFER_BYTES);
                let length = (offsets.max().unwrap_or(0) + 1).next_multiple_of(4096);
                Argument::Buffer(Contents::Bytes {
                    bytes: (start?..start? + length).map(byte).collect(),
                    is_bounded: false,
                })
            }
            Slot::Value { bytes, element } => {
                let first = BLOCKS[0] + u64::from(argument.offset);
                let element = element.unwrap_or(Scalar::Unsigned(if bytes % 4 == 0 { 4 } else { 1 }));
                Argument::Value { element, bytes: (first..first + bytes as u64).map(byte).collect() }
            }
        })
    };
    let arguments =
        kernel.explicit_arguments().zip(&space.slots).map(argument).map(|it| Some((it?, Magnitude::Large)));
    let groups = Some(found.group_id.map(|it| it.saturating_add(1)))
        .filter(|it| it.iter().all(|&count| count <= 16))?;
    Some(Input {
        shape: Shape::of_groups(groups, found.group),
        arguments: arguments.collect::<Option<_>>()?,
        seed: 0,
    })
}

impl Pair<'_> {
    /// A difference counts only where the search would count it: the source may leave some open.
    /// An error has the words for a difference that does not count.
    fn replay(
        &mut self,
        found: &Counterexample,
        kernel: &Kernel,
        space: &Space,
    ) -> Result<Diagnostic, Option<String>> {
        let input = input_of(found, kernel, space).ok_or(None)?;
        let hint = if self.is_exact { "" } else { " (see --exact)" };
        let diagnostic = match self.trial(&input, STEP_LIMIT, false) {
            trial::Outcome::Finding(it) if it.status() == Status::Fault => it.note(format!("on {input}")),
            trial::Outcome::Void(reason, _) if reason.hides_a_difference() => {
                return Err(Some(format!("there is an input on which {}{hint}", reason.clause())));
            }
            trial::Outcome::Same(it) if it.rounded > 0 => {
                return Err(Some(format!("they round differently{hint}")));
            }
            _ => return Err(None),
        };
        let notes = input.arguments.iter().enumerate().filter_map(|(index, (argument, _))| {
            let Argument::Buffer(Contents::Bytes { bytes, .. }) = argument else { return None };
            let words = bytes
                .as_chunks()
                .0
                .iter()
                .map(|&it| u32::from_le_bytes(it))
                .enumerate()
                .filter(|it| it.1 != 0);
            let words = Vec::from_iter(words.take(12).map(|(at, word)| format!("{word:#x} in dword {at}")));
            (!words.is_empty()).then(|| format!("argument {index} has {}", words.join(", ")))
        });
        Ok(notes.fold(diagnostic, Diagnostic::note))
    }

    /// With whether the proof needs the buffers to be apart.
    fn decide(
        &mut self,
        builds: [Build; 2],
        space: &Space,
        limits: Limits,
    ) -> Result<(Verdict<Diagnostic>, bool), String> {
        let [(object, kernel), (other, other_kernel)] = builds;
        if kernel.descriptor.wave() != other_kernel.descriptor.wave()
            || object.target != other.target
            || self.builds[1].own_group.is_some()
        {
            return Err("the builds are for other GPUs, waves or workgroups".to_owned());
        }
        let lanes = (kernel.descriptor.wave().lanes() as u32).min(space.max_group);
        let groups = space.required_group.map_or(vec![[1, 1, 1], [lanes, 1, 1]], |it| vec![it]);
        let plain = groups.iter().map(|&group| {
            let exec = LaneMask::first(group.iter().product::<u32>().min(lanes) as usize);
            Ok::<_, String>(PlainLaunch {
                group,
                exec,
                blocks: dispatch(builds[0], &launch_of(kernel, group), IMAGES[0])?.1,
            })
        });
        let launches = Launches {
            least_items: 1,
            most_items: space.max_group,
            required_group: space.required_group,
            plain: plain.collect::<Result<_, _>>()?,
        };
        let (launch, objects) =
            (launch_of(kernel, groups[0]), [0, 1].map(|side| loaded(builds[side].0, IMAGES[side])));
        let [first, second] =
            [0, 1].map(|side| dispatch((&objects[side].0, builds[side].1), &launch, IMAGES[side]));
        let dispatches = [first?.0, second?.0];
        let codes = [0, 1]
            .map(|side| Code { variables: objects[side].1.clone(), ..Code::of_kernel(&dispatches[side]) });
        let mut excuse = None;
        let mut replay =
            |it| self.replay(&it, kernel, space).map_err(|why| excuse = excuse.take().or(why)).ok();
        let Equivalence { verdict, buffers, entries } =
            equivalent([&codes[0], &codes[1]], &launches, limits.into(), &mut replay);
        let hazard = |side: usize| Some((first_hazard(builds[side], &entries[side])?, self.names[side]));
        match verdict {
            Verdict::Proved { .. } if let Some((hazard, name)) = hazard(0).or_else(|| hazard(1)) => {
                Err(format!("a proof needs code with no hazard, and in {name} {hazard}"))
            }
            Verdict::Unknown(_) | Verdict::Proved { .. } if let Some(excuse) = excuse => Err(excuse),
            _ => Ok((verdict, buffers == Buffers::AreApart)),
        }
    }

    /// Adds a proof to what the runs have shown. It takes the first build to have no race, so a race that they saw stands.
    pub(super) fn prove(
        &mut self,
        objects: [&dyn Kernels; 2],
        space: &Space,
        options: &Options,
        tested: Comparison,
    ) -> Comparison {
        let Some(limits) = options.smt.filter(|_| tested.status <= Status::Undecided) else { return tested };
        let [first, second] = objects.map(|it| it.amd(it.position(&tested.kernel)?));
        let decided = first
            .zip(second)
            .ok_or_else(|| "only AMD's code is run on terms".to_owned())
            .and_then(|it| self.decide(it.into(), space, limits));
        let (verdict, needs_separate_buffers) = decided.unwrap_or_else(|why| (Verdict::Unknown(why), false));
        let needs_separate_buffers = needs_separate_buffers && matches!(verdict, Verdict::Proved { .. });
        let (outcome, diagnostic) = smt::told(&tested.kernel, &verdict, Diagnostic::clone);
        let race = tested.report.clone().filter(|it| it.code == "race");
        let report = diagnostic.map(|it| it.note(format!("in kernel `{}`", tested.kernel)).finish()).or(race);
        let status = report.as_ref().map_or(Status::Holds, |it| it.status);
        Comparison { status, report, outcome: Some(outcome), needs_separate_buffers, ..tested }
    }
}
