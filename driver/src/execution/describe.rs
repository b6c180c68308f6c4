//! The words for a function whose machine code does not do what its IR says.

use std::collections::BTreeMap;

use wavecheck_amd::exec::prepare::text_at;
use wavecheck_interop::convention::Kind;
use wavecheck_interop::lit;
use wavecheck_ir::memory::{Place, Region};
use wavecheck_ir::{AddressSpace, Format, Leaf, Scalar, Type, signed};

use super::difference::{Difference, Output};
use super::input::BUFFER_DISTANCE;
use super::search::Found;
use super::subject::{Start, Subject};
use super::trial::Failure;
use crate::report::{Diagnostic, Status, counted};

const MOST_VALUES: usize = 12;
const MOST_BUFFER_BYTES: u64 = 1024;

fn float(format: Format, bits: u64) -> String {
    match format {
        Format::Double => format!("{:?}", format.decode(bits)),
        _ => format!("{:?}", format.decode(bits) as f32),
    }
}

fn number(leaf: Leaf, bits: u128) -> String {
    match leaf {
        Leaf::Integer(width @ 2..) if signed(bits, width).unsigned_abs() > 9 => {
            format!("{} ({bits:#x})", signed(bits, width))
        }
        Leaf::Integer(width @ 2..) => signed(bits, width).to_string(),
        Leaf::Integer(_) => (bits == 1).to_string(),
        Leaf::Float(format) => format!("{} ({bits:#x})", float(format, bits as u64)),
        Leaf::Pointer(_) => format!("{bits:#x}"),
    }
}

fn allowed(leaf: Leaf, value: Scalar) -> String {
    match (value, leaf) {
        (Scalar::Exact(bits), _) => number(leaf, bits),
        (Scalar::Between(low, high), Leaf::Float(format)) => {
            format!("from {} to {}", float(format, format.of_rank(low)), float(format, format.of_rank(high)))
        }
        _ => "a NaN".to_owned(),
    }
}

/// One input of one function.
pub(super) struct Words<'a> {
    pub(super) subject: &'a Subject<'a>,
    pub(super) found: &'a Found<'a>,
}

impl Words<'_> {
    fn item(&self) -> usize {
        let own = if let Failure::Differs(Difference { source: Some((item, _)), .. }) = self.found.failure {
            Some(item as usize)
        } else {
            None
        };
        own.or(self.found.input.exec.lowest()).unwrap_or(0)
    }

    /// Each parameter's name, type and leaves in the work item that goes wrong.
    fn arguments(&self) -> impl Iterator<Item = (&str, &Type, &[u128])> {
        let all = &self.found.expected.arguments;
        let mut rest = &all.get(self.item()).unwrap_or(&all[0])[..];
        let parameters = self.subject.function.parameters.iter();
        parameters.filter_map(move |it| {
            Some((it.name.trim_start_matches('%'), &it.ty, rest.split_off(..it.ty.leaf_count())?))
        })
    }

    fn place(&self, Place { region, address }: Place) -> String {
        let space = match region {
            Region::Object(symbol) => {
                let name =
                    self.subject.program.module().symbols.get(symbol as usize).map_or("?", |it| &it.name);
                return format!("@{name}+{address}");
            }
            Region::Global => AddressSpace::Global,
            Region::Shared => AddressSpace::Shared,
            Region::Private(_) => AddressSpace::Private,
        };
        let suits = |ty: &Type| matches!(ty, Type::Leaf(Leaf::Pointer(own)) if *own == space || own.width() == 64 && space.width() == 64);
        let pointers = self
            .arguments()
            .filter(|it| suits(it.1))
            .map(|(name, _, leaves)| (address.wrapping_sub(leaves[0] as u64) as i64, name));
        match pointers
            .filter(|it| it.0.unsigned_abs() < BUFFER_DISTANCE / 2)
            .min_by_key(|it| it.0.unsigned_abs())
        {
            Some((offset, name)) => format!("%{name}{offset:+}"),
            None => format!("{address:#x}"),
        }
    }

    fn input(&self) -> String {
        let Found { input, expected, .. } = self.found;
        let listed = |ty: &Type, leaves: &[u128]| {
            let all = Vec::from_iter(
                ty.leaves().into_iter().zip(leaves).take(MOST_VALUES).map(|(leaf, &bits)| number(leaf, bits)),
            )
            .join(", ");
            if let Type::Leaf(_) = ty {
                all
            } else {
                format!("<{all}{}>", if leaves.len() > MOST_VALUES { ", …" } else { "" })
            }
        };
        let values = self.arguments().filter(|it| !matches!(it.1, Type::Leaf(Leaf::Pointer(_))));
        let mut parts =
            Vec::from_iter(values.map(|(name, ty, leaves)| format!("%{name} = {}", listed(ty, leaves))));
        let is_foreign =
            |place: Place| !matches!(place.region, Region::Object(_)) && place.address < super::binary::IMAGE;
        let mut loaded = Vec::from_iter(expected.run.memory.inputs().filter(|it| is_foreign(it.place)));
        loaded.sort_by_key(|it| it.item as usize != self.item());
        parts.extend(
            loaded.iter().take(MOST_VALUES).map(|it| {
                format!("{} at {} = {}", it.leaf, self.place(it.place), allowed(it.leaf, it.value))
            }),
        );
        parts.extend((loaded.len() > MOST_VALUES).then(|| format!("{} more", loaded.len() - MOST_VALUES)));
        let [x, y, z] = input.group;
        parts.push(match self.subject.kind {
            Kind::Kernel if input.group_id == [0; 3] => format!("a workgroup of {x},{y},{z}"),
            Kind::Kernel => format!("workgroup {:?} of size {x},{y},{z}", input.group_id),
            _ => format!("exec = {:#x}", input.exec.0),
        });
        parts.join("; ")
    }

    /// The flags of `wavecheck run` for a kernel of HSA, if its input is short and its pointers are arguments.
    fn run_flags(&self) -> Option<String> {
        let (Found { input, expected, .. }, Start::Descriptor(kernel)) = (self.found, &self.subject.start)
        else {
            return None;
        };
        let mut extents = BTreeMap::<u64, u64>::new();
        let records = || expected.run.memory.inputs().chain(expected.run.memory.stores().map(|it| it.0));
        for record in records()
            .filter(|it| it.place.region == Region::Global && it.place.address < super::binary::IMAGE)
        {
            let mut starts = self
                .arguments()
                .filter(|it| matches!(it.1, Type::Leaf(Leaf::Pointer(_))))
                .map(|it| it.2[0] as u64);
            let start = starts.find(|&it| record.place.address.wrapping_sub(it) < MOST_BUFFER_BYTES)?;
            let end = extents.entry(start).or_default();
            *end = (*end).max(record.place.address - start + record.leaf.bytes());
        }
        (input.group_id == [0; 3] && !records().any(|it| it.place.region == Region::Shared)).then_some(())?;
        let words = |count: u64, word: &dyn Fn(u64) -> u128| {
            Vec::from_iter((0..count).map(|n| format!("{:#x}", word(n)))).join(",")
        };
        let argument =
            |((_, ty, leaves), own): ((&str, &Type, &[u128]), &wavecheck_amd::object::Argument)| match ty {
                Type::Leaf(Leaf::Pointer(space)) if space.width() == 64 => {
                    let (start, is_input) = (leaves[0] as u64, |at| {
                        expected.run.memory.inputs().any(|it| {
                            (at..at + 4).contains(&it.place.address)
                                || (it.place.address..it.place.address + it.leaf.bytes()).contains(&at)
                        })
                    });
                    let count = extents.get(&start).map_or(1, |it| it.div_ceil(4));
                    let word = |n: u64| {
                        if is_input(start + 4 * n) { expected.ground.read(start + 4 * n, 4) } else { 0 }
                    };
                    let values =
                        (0..count).any(|n| word(n) != 0).then(|| format!("={}", words(count, &word)));
                    Some(format!(" --arg 'u32[{count}]{}'", values.unwrap_or_default()))
                }
                Type::Leaf(leaf)
                    if own.size.is_power_of_two() && own.size <= 8 && !matches!(leaf, Leaf::Pointer(_)) =>
                {
                    Some(format!(" --arg u{}={:#x}", 8 * own.size, leaves[0]))
                }
                _ => None,
            };
        let arguments =
            self.arguments().zip(kernel.explicit_arguments()).map(argument).collect::<Option<String>>()?;
        let is_plain = self.subject.name.chars().all(|it| it.is_ascii_alphanumeric() || "_.".contains(it));
        let [x, y, z] = input.group;
        is_plain.then(|| {
            format!("--kernel {} --grid {x},{y},{z} --group {x},{y},{z}{arguments}", self.subject.name)
        })
    }

    pub(super) fn instruction(&self, address: u64) -> String {
        text_at(&self.subject.binary.loaded.object, self.subject.wave, address).unwrap_or_default()
    }

    pub(super) fn diagnostic(&self) -> Diagnostic {
        let Subject { name, function, kind, .. } = self.subject;
        let lane = |item: u32| format!("{} {item}", if *kind == Kind::Kernel { "work item" } else { "lane" });
        let diagnostic = match &self.found.failure {
            Failure::Stops(stop) if self.found.failure.is_hang() => {
                let steps = counted(self.found.expected.run.steps, "instruction");
                Diagnostic::new(Status::Fault, "hang", format!("the code of `{name}` does not end"))
                    .at(function.span, format!("the IR ends after {steps}"))
                    .note(&stop.cause)
                    .note(stop.place().unwrap_or_default())
            }
            Failure::Stops(stop) => {
                let message = format!("the code of `{name}` faults where its IR is defined: {}", stop.cause);
                Diagnostic::new(Status::Fault, stop.cause.code(), message)
                    .at(function.span, "")
                    .note(stop.place().unwrap_or_default())
            }
            Failure::Differs(Difference { output, source, leaf, wanted, found, writer }) => {
                let found = found.map_or("undefined bits".to_owned(), |it| number(*leaf, it));
                let (code, message) = match *output {
                    Output::Stored(place) => {
                        ("wrong-value", format!("`{name}` leaves {found} at {}", self.place(place)))
                    }
                    Output::Result(_) if function.result.leaf_count() == 1 => {
                        ("wrong-value", format!("`{name}` returns {found}"))
                    }
                    Output::Result(leaf) => {
                        ("wrong-value", format!("`{name}` returns {found} in element {leaf}"))
                    }
                    Output::Kept(ref register) => {
                        ("wrong-value", format!("`{name}` returns with {found} in {register}"))
                    }
                    Output::Stray(place) => (
                        "stray-store",
                        format!("`{name}` changes the byte at {} to {found}", self.place(place)),
                    ),
                };
                let (span, remark) = match *source {
                    Some((item, span)) => {
                        (span, format!("in {} the IR gives {}", lane(item), allowed(*leaf, *wanted)))
                    }
                    None if matches!(output, Output::Kept(_)) => {
                        (function.span, format!("its caller had {}", allowed(*leaf, *wanted)))
                    }
                    None => (function.span, "the IR stores nothing there".to_owned()),
                };
                let diagnostic = Diagnostic::new(Status::Fault, code, message).at(span, remark);
                writer.iter().fold(diagnostic, |it, &at| {
                    it.note(format!("stored at {at:#x} by `{}`", self.instruction(at)))
                })
            }
        };
        let diagnostic = diagnostic.note(format!("input: {}", self.input()));
        let build = lit::shell_words(&self.subject.binary.llc.command_flags());
        build.zip(self.run_flags()).iter().fold(diagnostic, |it, (build, flags)| {
            it.note(format!(
                "see it: `llc {build} -filetype=obj FILE -o k.o`, then `wavecheck run k.o {flags}`"
            ))
        })
    }
}
