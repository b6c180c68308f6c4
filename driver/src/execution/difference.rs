//! Finds where the machine code has left what the IR does not allow.

use wavecheck_amd::banks::File;
use wavecheck_amd::exec::Wave;
use wavecheck_amd::exec::step::{EXEC, VCC};
use wavecheck_core::lanes::LaneMask;
use wavecheck_core::memory::Bytes;
use wavecheck_core::source::Span;
use wavecheck_core::value::Value;
use wavecheck_interop::convention::{Home, RETURN_ADDRESS, STACK_POINTER};
use wavecheck_ir::interpret::Run;
use wavecheck_ir::memory::{Place, Record, Region};
use wavecheck_ir::{Leaf, Operation, Scalar, low_bits};
use wavecheck_launch::Resident;

use super::binary::IMAGE;
use super::input::CALLERS_SCRATCH;
use super::machine::Site;
use super::memory::Memory;

pub(super) enum Output {
    Stored(Place),
    /// A byte that the IR leaves as it was.
    Stray(Place),
    /// By the number of its leaf.
    Result(usize),
    /// A register that the caller must get back, by its name.
    Kept(String),
}

pub(super) struct Difference {
    pub(super) output: Output,
    /// The work item and the instruction that give it in the IR.
    pub(super) source: Option<(u32, Span)>,
    pub(super) leaf: Leaf,
    pub(super) wanted: Scalar,
    /// None if it has undefined bits.
    pub(super) found: Option<u128>,
    /// The machine instruction that stored it.
    pub(super) writer: Option<u64>,
}

/// What a run on the model has left.
pub(super) struct Outputs<'a> {
    pub(super) site: &'a Site<'a>,
    pub(super) memory: &'a Memory<'a>,
    pub(super) resident: &'a Resident<Wave>,
    pub(super) lds_before: Option<&'a Bytes>,
    /// If they were all defined.
    pub(super) registers_before: Option<&'a Registers>,
}

pub(super) struct Registers {
    scalars: Vec<Value>,
    vectors: Vec<[Value; 64]>,
}

impl Registers {
    pub(super) fn of(wave: &Wave) -> Registers {
        Registers {
            scalars: (0..VCC).map(|it| wave.scalars.get(it, 32)).collect(),
            vectors: wave.vectors.clone(),
        }
    }
}

/// Bits, and which of them are undefined.
#[derive(Clone, Copy, Default)]
struct Wide(u128, u128);

impl Wide {
    fn with(self, start: u32, part: Value) -> Wide {
        Wide(self.0 | u128::from(part.bits) << start, self.1 | u128::from(part.undefined) << start)
    }

    fn defined(self, width: u32) -> Option<u128> {
        (self.1 & low_bits(width) == 0).then_some(self.0 & low_bits(width))
    }
}

fn breaks(wanted: Scalar, leaf: Leaf, found: Option<u128>) -> bool {
    wanted.admits(leaf, found.unwrap_or(0)).is_some_and(|admits| !admits || found.is_none())
}

/// Each value that a run leaves in memory, or each byte of one that is left in part.
pub(super) fn stored(run: &Run) -> impl Iterator<Item = Record> {
    run.memory.stores().flat_map(|(&record, left)| {
        let is_whole = left.count_ones() == record.leaf.bytes() as u32;
        let bytes = (0..u64::from(record.leaf.width() / 8)).filter(move |n| !is_whole && left >> n & 1 == 1);
        let parts = bytes.filter_map(move |n| Some(record.with_byte(n, record.value.exact()?)));
        is_whole.then_some(record).into_iter().chain(parts)
    })
}

/// Whether a run has outputs, and allows anything for each of them.
pub(super) fn fixes_nothing(run: &Run) -> bool {
    let results = run.results.iter().flat_map(|it| it.1.iter().copied());
    let mut values = run.memory.stores().map(|it| it.0.value).chain(results).peekable();
    values.peek().is_some() && values.all(|it| matches!(it, Scalar::Unknown | Scalar::Poison))
}

impl Outputs<'_> {
    pub(super) fn difference(&self, run: &Run, exec: LaneMask) -> Option<Difference> {
        self.in_results(run)
            .or_else(|| self.in_stores(run))
            .or_else(|| self.stray_store(run))
            .or_else(|| self.in_kept_registers(exec))
    }

    /// `exec` is that of the call.
    fn in_kept_registers(&self, exec: LaneMask) -> Option<Difference> {
        let (site, wave) = (self.site, &self.resident.waves[0].0);
        // The interpreter cannot tell whether the pointer that is restored was saved.
        if !site.subject.kind.is_called()
            || site.subject.operations().any(|it| *it == Operation::RestoreStack)
        {
            return None;
        }
        let lanes = site.subject.wave.lanes() as u32;
        let fixed =
            [("exec", EXEC, lanes, exec.0), ("the stack pointer", STACK_POINTER, 32, site.stack_register())];
        let fixed = fixed.map(|(name, register, width, wanted)| {
            (name.to_owned(), width, wanted, wave.scalars.get(register, width))
        });
        let (name, width, wanted, found) =
            fixed.into_iter().find(|it| it.3.defined() != Some(it.2)).or_else(|| self.lost_register(exec))?;
        Some(Difference {
            output: Output::Kept(name),
            source: None,
            leaf: Leaf::Integer(width),
            wanted: wanted.into(),
            found: found.defined().map(u128::from),
            writer: None,
        })
    }

    /// A callee-saved register, or an inactive lane, that has changed: its name and width, what it had and what it has.
    fn lost_register(&self, exec: LaneMask) -> Option<(String, u32, u64, Value)> {
        const FIRST_AGPR: usize = 256;
        let (subject, before, after) =
            (self.site.subject, self.registers_before?, Registers::of(&self.resident.waves[0].0));
        let preserved = subject.preserved()?;
        let is_saved = |file, register: usize| preserved.contains(file, register as u16);
        let mut sgprs = (0..VCC).filter(|&it| is_saved(File::Scalar, it) && it / 2 != RETURN_ADDRESS / 2);
        if let Some(register) = sgprs.find(|&it| before.scalars[it] != after.scalars[it]) {
            return Some((
                format!("s{register}"),
                32,
                before.scalars[register].bits,
                after.scalars[register],
            ));
        }
        let lanes = (0..before.vectors.len())
            .flat_map(|register| subject.wave.all().iter().map(move |lane| (register, lane)));
        lanes
            .filter(|&(register, lane)| before.vectors[register][lane] != after.vectors[register][lane])
            .find_map(|(register, lane)| {
                let (file, letter) =
                    if register < FIRST_AGPR { (File::Vector, 'v') } else { (File::Accumulator, 'a') };
                let is_result = subject.layout.results.iter().any(|it| it.home == Home::Vgpr(register));
                let name = format!(
                    "{}lane {lane} of {letter}{}",
                    if exec.contains(lane) { "" } else { "the inactive " },
                    register % FIRST_AGPR
                );
                let is_owed = !exec.contains(lane) || is_saved(file, register % FIRST_AGPR) && !is_result;
                is_owed
                    .then(|| (name, 32, before.vectors[register][lane].bits, after.vectors[register][lane]))
            })
    }

    /// None where the IR's place is not known in the machine, or is dead by the end.
    fn byte(&self, place: Place) -> Option<Value> {
        match place.region {
            Region::Shared => self.resident.group.lds.load(place.address, 1),
            Region::Private(item)
                if CALLERS_SCRATCH.contains(&place.address) && place.address < self.site.stack_pointer =>
            {
                self.resident.waves[0].0.scratch[item as usize].load(place.address, 1)
            }
            _ => self.site.subject.address_of(place).map(|it| self.memory.read(it, 1)),
        }
    }

    fn in_stores(&self, run: &Run) -> Option<Difference> {
        stored(run).find_map(|Record { place, leaf, value, item, store, .. }| {
            let bytes = (0..leaf.bytes()).try_fold(Wide::default(), |all, n| {
                Some(all.with(8 * n as u32, self.byte(place.plus(n))?))
            })?;
            let found = bytes.defined(leaf.width());
            let writer = || self.site.subject.address_of(place).and_then(|it| self.memory.writer(it));
            breaks(value, leaf, found).then(|| Difference {
                output: Output::Stored(place),
                source: store.map(|it| (item, it)),
                leaf,
                wanted: value,
                found,
                writer: writer(),
            })
        })
    }

    fn stray_store(&self, run: &Run) -> Option<Difference> {
        let subject = self.site.subject;
        let in_global = self.memory.changes().into_iter().filter_map(|address| {
            let is_in = |&&(symbol, start): &&(u32, u64)| {
                subject
                    .program
                    .module()
                    .variable(symbol)
                    .is_some_and(|it| address.wrapping_sub(IMAGE + start) < it.bytes)
            };
            match subject.variables.iter().find(is_in) {
                Some(&(symbol, start)) => {
                    Some(Place { region: Region::Object(symbol), address: address - IMAGE - start })
                }
                // A variable may have no symbol.
                None => (!subject.binary.loaded.object.writable.contains(&address.wrapping_sub(IMAGE)))
                    .then_some(Place { region: Region::Global, address }),
            }
        });
        let (lds, free) = (&self.resident.group.lds, &self.site.shared);
        let before = self.lds_before.filter(|_| !subject.program.has_dynamic_shared());
        let words = before.into_iter().flat_map(|before| {
            (free.start.next_multiple_of(8)..free.end)
                .step_by(8)
                .filter(move |&it| before.load(it, 8) != lds.load(it, 8))
        });
        let in_lds = words
            .flat_map(|it| it..it + 8)
            .filter(|&it| before.and_then(|before| before.load(it, 1)) != lds.load(it, 1));
        let changed = in_global.chain(in_lds.map(|address| Place { region: Region::Shared, address }));
        let place = changed.filter(|&it| !run.memory.is_stored(it)).min()?;
        let (found, writer) = (
            self.byte(place)?.defined().map(u128::from),
            subject.address_of(place).and_then(|it| self.memory.writer(it)),
        );
        Some(Difference {
            output: Output::Stray(place),
            source: None,
            leaf: Leaf::Integer(8),
            wanted: Scalar::Unknown,
            found,
            writer,
        })
    }

    fn in_results(&self, run: &Run) -> Option<Difference> {
        let (subject, wave) = (self.site.subject, &self.resident.waves[0].0);
        let leaves = subject.function.result.leaves();
        for pieces in subject.layout.results.chunk_by(|a, b| a.leaf == b.leaf) {
            let (number, first) = (pieces[0].leaf, pieces[0]);
            let is_uniform = || run.results.iter().all(|it| it.1[number] == run.results[0].1[number]);
            if matches!(first.home, Home::Sgpr(_)) && !is_uniform() {
                continue;
            }
            for &(item, ref values, span) in &run.results {
                let (mut leaf, mut wanted, mut all) = (leaves[number], values[number], Wide::default());
                for piece in pieces {
                    let dword = match piece.home {
                        Home::Sgpr(register) => wave.scalars.get(register, 32),
                        Home::Vgpr(register) => wave.vectors[register][item as usize],
                        Home::Stack(_) => Value::UNDEFINED,
                    };
                    all = all.with(piece.from_bit, dword.field(piece.to_bit, piece.bits_of(0).1));
                }
                if let Some(bits) = wanted.exact().filter(|_| first.extension.is_some()) {
                    (leaf, wanted) = (Leaf::Integer(32), first.bits_of(bits).0.into());
                }
                let found = all.defined(leaf.width());
                if breaks(wanted, leaf, found) {
                    return Some(Difference {
                        output: Output::Result(number),
                        source: Some((item, span)),
                        leaf,
                        wanted,
                        found,
                        writer: None,
                    });
                }
            }
        }
        None
    }
}

/// Whether a later form of a function gives what the first does not allow.
pub(super) fn disagree(first: &Run, later: &Run, result: &[Leaf]) -> bool {
    let is_wrong = |wanted: Scalar, leaf, found: Scalar| {
        found.exact().is_some_and(|it| wanted.admits(leaf, it) == Some(false))
    };
    let theirs =
        rustc_hash::FxHashMap::from_iter(stored(later).map(|it| ((it.place, it.leaf.width()), it.value)));
    let mut stores = stored(first).filter(|it| !matches!(it.place.region, Region::Object(_)));
    let mut results =
        first.results.iter().filter_map(|ours| Some((ours, later.results.iter().find(|it| it.0 == ours.0)?)));
    stores.any(|it| {
        theirs.get(&(it.place, it.leaf.width())).is_some_and(|&found| is_wrong(it.value, it.leaf, found))
    }) || results.any(|(ours, theirs)| {
        ours.1
            .iter()
            .zip(result)
            .zip(&theirs.1)
            .any(|((&wanted, &leaf), &found)| is_wrong(wanted, leaf, found))
    })
}
