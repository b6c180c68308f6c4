//! Random sequences of allocate, view, split and drop, held against a plain model.
//!
//! The model is a set of the bytes that are held, and for each view a list of its bits. It uses none of the
//! pool's arithmetic, and says exactly where each value must go and which calls must be refused.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use arbitrary::{Result, Unstructured};
use wavecheck_amd::banks::Caps;
use wavecheck_amd::target::{Feature, Target};
use wavecheck_impl::values::{
    Chunk, DataType, Fit, Placement, Pool, SharedValue, Storage, Value, ValueError,
};

const STORAGES: [Storage; 4] = [Storage::Scalar, Storage::Vector, Storage::Accumulator, Storage::Shared];

/// The bytes of a register file, four to a register, or of shared memory.
#[derive(Default)]
struct Bytes {
    held: BTreeSet<u32>,
    size: u32,
    peak: u32,
}

impl Bytes {
    fn take(&mut self, bytes: Range<u32>) {
        self.peak = self.peak.max(bytes.end);
        bytes.for_each(|byte| {
            assert!(byte < self.size && self.held.insert(byte), "byte {byte} is given twice")
        });
    }

    fn free(&mut self, bytes: Range<u32>) {
        bytes.for_each(|byte| assert!(self.held.remove(&byte)));
    }
}

fn bytes_of(register: u32) -> Range<u32> {
    4 * register..4 * register + 4
}

/// What some views share.
#[derive(Clone)]
struct Owner {
    storage: Storage,
    /// The widths of the chunks that it asks for, their alignment and their phase.
    wish: (Vec<u32>, u32, u32),
    registers: Vec<u32>,
}

/// A real value, and what the model says of it.
struct View {
    value: Value,
    owner: usize,
    /// Counted through the owner's registers.
    bits: Vec<u32>,
    data_type: DataType,
}

struct Model {
    pool: Pool,
    fit: Fit,
    storages: [Bytes; 4],
    owners: Vec<Owner>,
    views: Vec<View>,
    /// Each with the bytes of its block, and its own.
    shared: Vec<(SharedValue, Range<u32>, Range<u32>)>,
}

/// Makes the calls that `input` spells, and panics if the pool and the model ever differ.
pub(crate) fn agree_with_model(input: &mut Unstructured) -> Result<()> {
    let target = *input.choose(&Vec::from_iter(Target::of_each_family()))?;
    let caps = Caps { vgprs: Some(input.int_in_range(8..=300)?), sgprs: Some(input.int_in_range(8..=120)?) };
    let fit = *input.choose(&[Fit::First, Fit::Perfect])?;
    let pool = Pool::new(target, target.default_wave_size(), caps, fit);
    let capped = |cap: Option<u16>, most: u16| 4 * u32::from(cap.unwrap_or(most).min(most));
    let agprs = if target.has(Feature::Agprs) { 256 } else { 0 };
    let sizes = [
        capped(caps.sgprs, target.sgprs()),
        capped(caps.vgprs, 256),
        capped(caps.vgprs, agprs),
        target.shared_bytes(),
    ];
    let storages = sizes.map(|size| Bytes { size, ..Bytes::default() });
    let mut model = Model { pool, fit, storages, owners: Vec::new(), views: Vec::new(), shared: Vec::new() };
    while !input.is_empty() {
        model.step(input)?;
        model.compare();
    }
    (model.views, model.shared) = Default::default();
    assert_eq!(STORAGES.map(|it| model.pool.usage(it).current), [0; 4], "something has leaked");
    Ok(())
}

/// A few indices, of which some are past `count` or repeated.
fn indices(input: &mut Unstructured, count: usize) -> Result<Vec<usize>> {
    let (length, first) = (input.int_in_range(0..=4)?, input.int_in_range(0..=count)?);
    let step = *input.choose(&[1, 1, 2, count, 0])?;
    Ok((0..length).map(|at| (first + at * step) % (count + 1)).collect())
}

impl View {
    /// The bits of some units of `width` bits, if there are any, and they are whole registers of it, each once.
    fn units(&self, wanted: &[usize], width: usize) -> Option<Vec<u32>> {
        let units =
            wanted.iter().map(|&at| self.bits.chunks_exact(width).nth(at)).collect::<Option<Vec<_>>>()?;
        (!wanted.is_empty() && BTreeSet::from_iter(wanted).len() == wanted.len()).then(|| units.concat())
    }

    /// If there are any, and they lie in one register.
    fn field(&self, offset: u32, width: u32) -> Option<Vec<u32>> {
        let bits = self.bits.get(offset as usize..offset as usize + width as usize)?;
        (bits.first()? / 32 == bits.last()? / 32).then(|| bits.to_vec())
    }

    fn element_bits(&self) -> usize {
        self.data_type.bits().max(32) as usize
    }
}

impl Model {
    fn step(&mut self, input: &mut Unstructured) -> Result<()> {
        let (choice, at) = (input.int_in_range(0..=15)?, input.choose_index(self.views.len().max(1))?);
        match choice {
            0 | 1 => return self.step_in_shared_memory(input),
            _ if choice < 6 || self.views.is_empty() => return self.request(input),
            6 => self.allocate(at),
            7..=9 => return self.cut(at, input),
            10 | 11 => return self.split(at, input),
            _ => {
                let View { value, owner, .. } = self.views.swap_remove(at);
                assert_eq!(value.release().is_ok(), self.free_unless_viewed(owner));
            }
        }
        Ok(())
    }

    fn request(&mut self, input: &mut Unstructured) -> Result<()> {
        let (storage, data_type) = (*input.choose(&STORAGES[..3])?, *input.choose(DataType::ALL)?);
        let (count, width) = (input.int_in_range(0..=9)?, input.int_in_range(0..=5)?);
        let placement = Placement {
            chunk: *input.choose(&[Chunk::Element, Chunk::Whole, Chunk::Registers(width)])?,
            alignment: *input.choose(&[
                None,
                None,
                None,
                None,
                Some(1),
                Some(2),
                Some(4),
                Some(8),
                Some(64),
                Some(6),
                Some(0),
            ])?,
            phase: *input.choose(&[0, 0, 0, 0, 0, 1, 1, 2, 3, 7])?,
        };
        let ask = [Pool::scalar, Pool::vector, Pool::accumulator][storage as usize];
        let value = ask(&self.pool, data_type, count).placed(placement).placeholder();

        let element = data_type.bits().div_ceil(32) as usize;
        let size = count * element;
        let chunk = match placement.chunk {
            Chunk::Element => element,
            Chunk::Registers(width) => width.min(size),
            Chunk::Whole => size,
        };
        let is_quad = data_type == DataType::BufferDescriptor || storage == Storage::Scalar && chunk > 2;
        let alignment = placement.alignment.unwrap_or(if is_quad { 4 } else { chunk.min(2) as u32 });
        let is_valid = size > 0 && chunk > 0 && alignment.count_ones() == 1 && placement.phase < alignment;
        assert_eq!(value.is_ok(), is_valid, "{count} of {data_type:?} at {placement:?}");
        let Ok(value) = value else { return Ok(()) };
        let widths = vec![(); size].chunks(chunk).map(|it| it.len() as u32).collect();
        self.owners.push(Owner {
            storage,
            wish: (widths, alignment, placement.phase),
            registers: Vec::new(),
        });
        self.views.push(View {
            value,
            owner: self.owners.len() - 1,
            bits: (0..32 * size as u32).collect(),
            data_type,
        });
        if input.ratio(3, 4)? {
            self.allocate(self.views.len() - 1);
        }
        Ok(())
    }

    fn place_for(&self, Owner { storage, wish: (widths, alignment, phase), .. }: &Owner) -> Option<Vec<u32>> {
        let (bytes, mut chosen) = (&self.storages[*storage as usize], Vec::new());
        for width in widths {
            let is_free = |it: u32| {
                it < bytes.size / 4 && bytes.held.range(bytes_of(it)).count() == 0 && !chosen.contains(&it)
            };
            let starts = Vec::from_iter(
                (0..bytes.size / 4).filter(|it| it % alignment == *phase && (*it..it + width).all(is_free)),
            );
            let exact = starts.iter().find(|&&it| (it == 0 || !is_free(it - 1)) && !is_free(it + width));
            let start = *exact.filter(|_| self.fit == Fit::Perfect).or(starts.first())?;
            chosen.extend(start..start + width);
        }
        Some(chosen)
    }

    fn allocate(&mut self, at: usize) {
        let View { value, owner, .. } = &self.views[at];
        let (storage, has_registers) =
            (self.owners[*owner].storage as usize, !self.owners[*owner].registers.is_empty());
        let found = if has_registers { Some(Vec::new()) } else { self.place_for(&self.owners[*owner]) };
        assert_eq!(value.would_fit(), found.is_some(), "{value:?}");
        match (value.allocate(), found) {
            (Ok(()), Some(found)) => {
                found.iter().for_each(|&it| self.storages[storage].take(bytes_of(it)));
                self.owners[*owner].registers.extend(found);
            }
            (Err(error), None) => self.check_shortage(&error, storage, 4),
            (result, found) => panic!("{value:?} gets {result:?}, and should get {found:?}"),
        }
    }

    /// Its holders must be exactly what is held, and its gaps the rest.
    fn check_shortage(&self, error: &ValueError, storage: usize, unit: u32) {
        let (ValueError::Shortage(shortage), Bytes { held, size, .. }) = (error, &self.storages[storage])
        else {
            panic!("{error}")
        };
        let in_bytes = |it: &Range<u32>| unit * it.start..unit * it.end;
        let mut named = Vec::from_iter(shortage.holders.iter().flat_map(|it| &it.places).flat_map(in_bytes));
        named.sort_unstable();
        assert!(named.iter().eq(held), "{error}");
        assert!(shortage.gaps.iter().all(|gap| held.range(in_bytes(gap)).count() == 0), "{error}");
        assert!(shortage.gaps.is_sorted_by(|a, b| a.end < b.start), "{error}");
        assert_eq!(
            shortage.gaps.iter().map(|it| in_bytes(it).len()).sum::<usize>() + held.len(),
            *size as usize
        );
    }

    fn cut(&mut self, at: usize, input: &mut Unstructured) -> Result<()> {
        let view = &self.views[at];
        let (value, size) = (&view.value, view.bits.len());
        let (real, bits, data_type) = match input.int_in_range(0..=4)? {
            0 => (Ok(value.clone()), Some(view.bits.clone()), view.data_type),
            1 => {
                let wanted = indices(input, size / 32)?;
                (value.subset(wanted.clone()), view.units(&wanted, 32), DataType::Raw32)
            }
            2 => {
                let wanted = indices(input, size / view.element_bits())?;
                (value.elements(wanted.clone()), view.units(&wanted, view.element_bits()), view.data_type)
            }
            3 => {
                let (offset, width) = (input.int_in_range(0..=size as u32)?, input.int_in_range(0..=33)?);
                (value.bitfield(offset, width), view.field(offset, width), DataType::Raw32)
            }
            _ => {
                let (first, count, part) =
                    (input.int_in_range(0..=9)?, input.int_in_range(0..=4)?, view.data_type.segment());
                let bits = part.and_then(|it| view.field(first * it.bits(), count * it.bits()));
                let data_type = part.filter(|it| count * it.bits() < 32).unwrap_or(view.data_type);
                (value.segments(first..first + count), bits, data_type)
            }
        };
        assert_eq!(real.is_ok(), bits.is_some(), "{real:?} of {value:?}");
        let owner = view.owner;
        self.views.extend(real.ok().zip(bits).map(|(value, bits)| View { value, owner, bits, data_type }));
        Ok(())
    }

    fn split(&mut self, at: usize, input: &mut Unstructured) -> Result<()> {
        let view = self.views.swap_remove(at);
        let (wanted, size) = (indices(input, view.bits.len() / 32)?, input.int_in_range(1..=2)?);
        let (owner, parts) =
            (self.owners[view.owner].clone(), Vec::from_iter(wanted.chunks(size).map(<[_]>::to_vec)));
        let is_valid = self.free_unless_viewed(view.owner)
            && !owner.registers.is_empty()
            && (wanted.is_empty() || view.units(&wanted, 32).is_some());
        let is_element = |bits: &[u32]| view.bits.chunks(view.element_bits()).any(|it| it == bits);
        let expected = Vec::from_iter(parts.iter().filter_map(|part| view.units(part, 32)).map(|bits| {
            let keeps_type = bits.chunks(view.element_bits()).all(is_element);
            (bits, if keeps_type { view.data_type } else { DataType::Raw32 })
        }));
        let real = view.value.split(parts);
        assert_eq!(real.as_ref().ok().map(Vec::len), is_valid.then_some(expected.len()), "{real:?}");
        for (value, (bits, data_type)) in real.into_iter().flatten().zip(expected) {
            let registers =
                Vec::from_iter(bits.iter().step_by(32).map(|bit| owner.registers[*bit as usize / 32]));
            registers.iter().for_each(|&it| self.storages[owner.storage as usize].take(bytes_of(it)));
            self.views.push(View {
                value,
                owner: self.owners.len(),
                bits: (0..bits.len() as u32).collect(),
                data_type,
            });
            self.owners.push(Owner { registers, ..owner.clone() });
        }
        Ok(())
    }

    /// Returns whether the owner had no view left.
    fn free_unless_viewed(&mut self, owner: usize) -> bool {
        let (is_last, Owner { storage, registers, .. }) =
            (self.views.iter().all(|it| it.owner != owner), &self.owners[owner]);
        registers
            .iter()
            .filter(|_| is_last)
            .for_each(|&it| self.storages[*storage as usize].free(bytes_of(it)));
        is_last
    }

    fn step_in_shared_memory(&mut self, input: &mut Unstructured) -> Result<()> {
        let at = input.choose_index(self.shared.len().max(1))?;
        match (input.int_in_range(0..=4)?, self.shared.get(at)) {
            (0, Some((value, block, own))) => {
                let [first, end] = [(); 2].map(|()| input.int_in_range(0..=value.count() + 1).unwrap_or(0));
                let [from, to] = [first, end].map(|it| it as u32 * value.data_type().bits());
                let is_valid = from < to && to / 8 <= own.end - own.start && from % 8 == 0 && to % 8 == 0;
                let real = value.elements(first..end);
                assert_eq!(real.is_ok(), is_valid, "{first}..{end} of {value:?}");
                let view = real.map(|it| (it, block.clone(), own.start + from / 8..own.start + to / 8));
                self.shared.extend(view);
            }
            (1 | 2, Some(_)) => {
                let (_, block, _) = self.shared.swap_remove(at);
                if self.shared.iter().all(|(_, other, _)| *other != block) {
                    self.storages[Storage::Shared as usize].free(block);
                }
            }
            _ => self.request_shared_memory(input)?,
        }
        Ok(())
    }

    fn request_shared_memory(&mut self, input: &mut Unstructured) -> Result<()> {
        let (data_type, count) = (*input.choose(DataType::ALL)?, 2 * input.int_in_range(1..=40)?);
        // A large alignment fills the memory at little cost to the model.
        let (alignment, padding) = (1 << input.int_in_range(0..=16)?, input.int_in_range(0..=9)?);
        let request = self.pool.shared(data_type, count as usize).aligned(alignment).padded(padding);
        let (bytes, size) = (&mut self.storages[Storage::Shared as usize], count * data_type.bits() / 8);
        let blocks = (0..bytes.size).step_by(alignment as usize).map(|start| start..start + size + padding);
        let found = blocks
            .take_while(|it| it.end <= bytes.size)
            .find(|it| bytes.held.range(it.clone()).next().is_none());
        assert_eq!(request.would_fit(), found.is_some());
        match (request.allocate(), found) {
            (Ok(value), Some(block)) => {
                bytes.take(block.clone());
                self.shared.push((value, block.clone(), block.start..block.start + size));
            }
            (Err(error), None) => self.check_shortage(&error, Storage::Shared as usize, 1),
            (result, found) => panic!("shared memory gives {result:?}, and should give {found:?}"),
        }
        Ok(())
    }

    fn compare(&self) {
        for (storage, bytes) in STORAGES.into_iter().zip(&self.storages) {
            let (usage, unit) = (self.pool.usage(storage), if storage == Storage::Shared { 1 } else { 4 });
            let real = [usage.current, usage.peak, usage.limit].map(|it| it * unit);
            assert_eq!(real, [bytes.held.len() as u32, bytes.peak, bytes.size], "the use of {storage:?}");
        }
        let mut holders = BTreeMap::new();
        for View { value, owner, bits, data_type } in &self.views {
            let registers = bits
                .iter()
                .step_by(32)
                .filter_map(|bit| self.owners[*owner].registers.get(*bit as usize / 32));
            assert_eq!(
                Vec::from_iter(value.registers().map(u32::from)),
                Vec::from_iter(registers.copied()),
                "{value:?}"
            );
            let field = (bits.len() < 32).then(|| (bits[0] % 32, bits.len() as u32));
            assert_eq!(
                (value.field().map(|it| (it.offset, it.width)), value.data_type()),
                (field, *data_type)
            );
            for register in value.registers() {
                assert_eq!(
                    *holders.entry((value.storage() as u8, register)).or_insert(owner),
                    owner,
                    "{value:?} overlaps"
                );
            }
        }
        for (a, b) in self.views.iter().zip(self.views.last().into_iter().cycle()) {
            let registers =
                |it: &View| (it.owner, Vec::from_iter(it.bits.iter().step_by(32).map(|bit| bit / 32)));
            assert_eq!(
                a.value.intersects(&b.value),
                a.owner == b.owner && a.bits.iter().any(|it| b.bits.contains(it))
            );
            assert_eq!(a.value.has_same_registers(&b.value), registers(a) == registers(b));
            assert_eq!(
                a.value == b.value,
                (a.owner, &a.bits, a.data_type) == (b.owner, &b.bits, b.data_type)
            );
        }
        for ((value, _, own), (last, _, other)) in
            self.shared.iter().zip(self.shared.last().into_iter().cycle())
        {
            assert_eq!(value.offset()..value.offset() + value.bytes(), *own);
            assert_eq!(value.intersects(last), own.start.max(other.start) < own.end.min(other.end));
        }
    }
}
