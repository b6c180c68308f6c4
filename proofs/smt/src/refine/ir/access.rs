//! Pointers, loads, stores and atomic operations.

use wavecheck_amd::function::{BufferReader, BufferRules};
use wavecheck_core::bits::Truth;
use wavecheck_ir::float::Rules;
use wavecheck_ir::{
    AddressSpace, BufferForm, Elementwise, Flags, Leaf, Operation, Transfer, Type, Update, cast,
};
use wavecheck_launch::Space;

use super::Interpreter;
use super::compute::{Site, recut};
use super::objects::space_of;
use crate::expr::{Expr, lanes};
use crate::refine::is_aligned;
use crate::refine::machine::buffer_place;
use crate::refine::memory::{Kind, Places, Promises};
use crate::refine::value::Value;

/// A longer copy is a loop in the machine code, and too long to follow byte by byte.
const MOST_COPIED_BYTES: u64 = 1024;

/// A pointer, with its type.
pub(super) type Pointer = (Value, Leaf);

/// Gives the places of so many bytes at an offset, and when they are accessed at all.
type Locate<'a> = &'a dyn Fn(&Interpreter, u64, u32) -> (Expr, Places);

/// How memory is reached by one instruction.
#[derive(Clone, Copy)]
struct Reach<'a> {
    locate: Locate<'a>,
    /// The most bytes that it takes at once.
    most_bytes: u32,
    guard: Expr,
    promises: Promises,
}

fn shifted(places: &Places, bytes: u64) -> (Expr, Places) {
    (true.into(), places.iter().map(|&(when, place)| (when, place.plus(bytes))).collect())
}

impl Interpreter<'_> {
    fn places_of(&self, (pointer, leaf): Pointer, guard: Expr) -> Result<Places, String> {
        let Leaf::Pointer(
            space @ (AddressSpace::Flat
            | AddressSpace::Global
            | AddressSpace::Constant
            | AddressSpace::Constant32
            | AddressSpace::Shared
            | AddressSpace::Private),
        ) = leaf
        else {
            return Err("an access through this kind of pointer".to_owned());
        };
        Ok(match space_of(space) {
            Some(space) => vec![(true.into(), self.memory.place(space, pointer.bits, guard))],
            None => {
                let mut all = self.memory.flat_places(pointer.bits, pointer.bits, guard);
                all.retain(|it| pointer.origin.space.is_none_or(|own| own == it.1.space));
                all
            }
        })
    }

    /// Whether so many bytes belong to the program, at one of the places.
    fn is_valid(&self, (pointer, leaf): Pointer, places: &Places, need: (u64, bool)) -> Expr {
        // Only here is null no address. What lies just above it has come of null.
        let is_null = if leaf == Leaf::Pointer(AddressSpace::Flat) {
            pointer.bits.extract(32, 32).is(0)
        } else {
            false.into()
        };
        let valid = places
            .iter()
            .map(|&(when, it)| when & self.objects.has(it.space, it.address(), need, pointer.origin));
        Expr::one_of(valid) & !is_null
    }

    /// The places of an access, which is assumed to be defined.
    fn locate(
        &mut self,
        pointer: Pointer,
        (bytes, writes): (u64, bool),
        align: u64,
        guard: Expr,
    ) -> Result<Places, String> {
        let (address, places) = (self.steering(pointer.0, guard), self.places_of(pointer, guard)?);
        let is_constant =
            matches!(pointer.1, Leaf::Pointer(AddressSpace::Constant | AddressSpace::Constant32));
        self.assume(
            guard,
            self.is_valid(pointer, &places, (bytes, writes)) & (!(writes && is_constant)).into(),
        );
        // Each is a truth that the machine code's side may ask for as it stands.
        [2, 4, align]
            .into_iter()
            .filter(|&it| it <= align)
            .for_each(|it| self.assume(guard, is_aligned(address, it)));
        Ok(if let [(_, only)] = places[..] { vec![(true.into(), only)] } else { places })
    }

    fn promises(&self, site: &Site, (pointer, leaf): Pointer) -> Promises {
        let is_constant = matches!(leaf, Leaf::Pointer(AddressSpace::Constant | AddressSpace::Constant32));
        let flags = site.instruction.flags;
        Promises {
            origin: pointer.origin,
            volatile: flags.contains(Flags::VOLATILE).then_some(self.memory.accesses.len()),
            is_invariant: is_constant || flags.contains(Flags::INVARIANT),
        }
    }

    pub(super) fn access(&mut self, site: &Site) -> Result<Vec<Value>, String> {
        let (guard, pointer) = (site.guard, |n: usize| (site.operand(n, 0), site.leaf(n)));
        let size = |n: usize| {
            site.number(n).ok().and_then(|it| u64::try_from(it).ok()).ok_or("a size that is no constant")
        };
        match &site.instruction.operation {
            Operation::Offset { strides } => {
                return (0..site.instruction.ty.leaf_count())
                    .map(|it| self.offset(site, strides, it))
                    .collect();
            }
            Operation::Allocate { element, align } => {
                let count = if site.operands.is_empty() { 1 } else { size(0)? };
                return Ok(vec![self.objects.allocate(element.stride().saturating_mul(count), *align)?]);
            }
            &Operation::Access { transfer, align } => {
                let ty = site
                    .instruction
                    .operands
                    .get(1)
                    .filter(|_| transfer != Transfer::Load)
                    .map_or(&site.instruction.ty, |it| &it.ty);
                let mut places =
                    self.locate(pointer(0), (ty.store_bytes(), transfer != Transfer::Load), align, guard)?;
                if !matches!(transfer, Transfer::Load | Transfer::Store)
                    && site.leaf(0) == Leaf::Pointer(AddressSpace::Flat)
                {
                    // The hardware has no atomics in scratch memory, and LLVM guards only some flat ones against it.
                    places
                        .extract_if(.., |it| it.1.space == Space::Scratch)
                        .for_each(|it| self.assume(guard, !it.0));
                }
                let locate = |_: &Interpreter, offset, _| shifted(&places, offset);
                let reach = Reach {
                    locate: &locate,
                    most_bytes: 16,
                    guard,
                    promises: self.promises(site, pointer(0)),
                };
                return self.transfer(site, transfer, (ty, 1), reach);
            }
            &Operation::Buffer(transfer, form) => return self.buffer(site, transfer, form),
            Operation::MakeBufferResource => {
                let [base, stride, records, flags] = [(0, 48), (1, 16), (2, 32), (3, 32)]
                    .map(|(n, width)| site.operand(n, 0).rearranged(|it| it.resized(width)));
                return Ok(vec![Value::concat(&[base, stride, records, flags])]);
            }
            Operation::CopyMemory { may_overlap } => {
                let (bytes, [to, from]) = (size(2)?, [0, 1].map(pointer));
                self.copy_memory([to, from], bytes, site)?;
                if !may_overlap {
                    let [ours, theirs] = [self.places_of(to, guard)?, self.places_of(from, guard)?];
                    for (&(a, to), &(b, from)) in ours.iter().flat_map(|a| theirs.iter().map(move |b| (a, b)))
                    {
                        let overlaps =
                            (1..bytes).flat_map(|it| [to.plus(it).meets(from), to.meets(from.plus(it))]);
                        self.assume(guard & a & b, Expr::all(overlaps.map(|it| !it)));
                    }
                }
            }
            Operation::SetMemory => {
                let bytes =
                    Some(size(2)?).filter(|&it| it <= MOST_COPIED_BYTES).ok_or("so long a `memset`")?;
                self.fill(pointer(0), &vec![site.operand(1, 0); bytes as usize], site)?;
            }
            Operation::Barrier if self.wave.most_items > lanes() => {
                (0..2).for_each(|_| self.memory.pass_half_barrier(guard))
            }
            // No instruction marks these, so nothing shows what the machine code's lanes may have told each other.
            Operation::Barrier | Operation::WaveBarrier => {
                let is_seen = |it: &crate::refine::memory::Access| {
                    it.kind != Kind::Load && it.place.space != Space::Scratch
                };
                if self.memory.accesses.iter().any(is_seen) {
                    return Err("a barrier within one wave".to_owned());
                }
            }
            _ => return Err("a masked access".to_owned()),
        }
        Ok(Vec::new())
    }

    fn offset(&mut self, site: &Site, strides: &[u64], leaf: usize) -> Result<Value, String> {
        let (mut pointer, ty, flags) =
            (site.operand(0, leaf), site.instruction.ty.first_leaf(), site.rules.flags);
        for (index, &stride) in (1..).map(|n| site.operand(n, leaf)).zip(strides) {
            let (bits, wraps) = cast::moved(pointer.bits, index.bits, stride, flags);
            let moved = Value { bits, ..pointer };
            let mut breaks = wraps | index.is_poison;
            if flags.contains(Flags::INBOUNDS) && !index.bits.is_false() {
                let is_inside = |it: Value| {
                    Ok::<_, String>(self.is_valid(
                        (it, ty),
                        &self.places_of((it, ty), site.guard)?,
                        (0, false),
                    ))
                };
                let is_moved = !index.bits.is(0);
                breaks = breaks | is_moved & !is_inside(pointer)? | is_moved & !is_inside(moved)?;
            }
            pointer = moved.poisoned(breaks);
        }
        Ok(pointer)
    }

    /// `data` is the number of the first operand that is a value for memory.
    fn transfer(
        &mut self,
        site: &Site,
        transfer: Transfer,
        (ty, data): (&Type, usize),
        reach: Reach,
    ) -> Result<Vec<Value>, String> {
        let (mut results, mut first) = (Vec::new(), 0);
        for (offset, part) in ty.parts() {
            let (width, count) = (part.first_leaf().width(), part.leaf_count());
            // Elements that are no whole bytes lie side by side, and a buffer is checked dword by dword.
            let total = 8 * part.store_bytes() as u32;
            let unit = if part.is_bit_packed() || reach.most_bytes <= 4 {
                total.min(8 * reach.most_bytes)
            } else {
                width.next_multiple_of(8)
            };
            let pieces = (0..total)
                .step_by(unit as usize)
                .map(|it| (offset + u64::from(it / 8), unit.min(total - it)));
            match transfer {
                Transfer::Load => {
                    let loaded = Vec::from_iter(
                        pieces.map(|(offset, width)| self.load(reach, offset, width / 8).padded_to(unit)),
                    );
                    let spare = total - width * count as u32;
                    // A value that does not fill its bytes must have been stored as one.
                    let is_stray = (spare > 0)
                        .then(|| !loaded[loaded.len() - 1].bits.extract((total - spare) % unit, spare).is(0));
                    results.extend(
                        recut(&loaded, width, count)
                            .into_iter()
                            .map(|it| it.poisoned(is_stray.unwrap_or(false.into()))),
                    );
                }
                Transfer::Store => {
                    let values = recut(
                        &site.operands[data][first..first + count],
                        unit,
                        total.div_ceil(unit) as usize,
                    );
                    for ((offset, width), value) in pieces.zip(values) {
                        let (_, places) = (reach.locate)(self, offset, width / 8);
                        self.memory.store(&places, reach.guard, value.extract(0, width), reach.promises);
                    }
                }
                _ => results.extend(self.atomic(site, transfer, (&part, data), reach)?),
            }
            first += count;
        }
        Ok(results)
    }

    fn load(&mut self, reach: Reach, offset: u64, bytes: u32) -> Value {
        let (is_made, places) = (reach.locate)(self, offset, bytes);
        let loaded = self.memory.load(&places, reach.guard, bytes, reach.promises);
        if is_made.is_true() {
            loaded
        } else {
            loaded.combined(loaded.bits.like(0).into(), |a, b| is_made.select(a, b))
        }
    }

    fn atomic(
        &mut self,
        site: &Site,
        transfer: Transfer,
        (ty, data): (&Type, usize),
        reach: Reach,
    ) -> Result<Vec<Value>, String> {
        let (leaf, count, bytes) = (ty.first_leaf(), ty.leaf_count(), ty.store_bytes() as u32);
        (bytes <= 16 && leaf.width() % 8 == 0).then_some(()).ok_or("an atomic operation of this size")?;
        let (is_made, places) = (reach.locate)(self, 0, bytes);
        let is_private = places.iter().all(|it| it.1.space == Space::Scratch);
        let old = match is_private {
            true => self.memory.load(&places, reach.guard, bytes, reach.promises),
            false => self.memory.contended(&places, reach.guard, bytes),
        };
        let (olds, rules) = (recut(&[old], leaf.width(), count), Rules { flushes: [false; 2], ..site.rules });
        // A buffer intrinsic has the new value first, and `cmpxchg` the expected one.
        let [expected, replacement] =
            if data == 0 { [1, 0] } else { [data, data + 1] }.map(|n| site.operand(n, 0));
        let matches = Value::from(old.bits.equals(expected.bits.resized(8 * bytes)))
            .poisoned(old.is_poison | expected.is_poison);
        let zero = Value::from(Expr::zero(leaf.width()));
        let new = olds.iter().enumerate().map(|(n, &old)| {
            let (function, operands) = match transfer {
                Transfer::Update(Update::Integer(op)) => {
                    (Elementwise::Integer(op), [old, site.operand(data, n), zero])
                }
                Transfer::Update(Update::Float(op)) => {
                    (Elementwise::Float(op), [old, site.operand(data, n), zero])
                }
                Transfer::CompareExchange => (Elementwise::Select, [matches, replacement, old]),
                _ => (Elementwise::Copy, [site.operand(data, n), zero, zero]),
            };
            self.apply(function, [leaf; 3], (rules, reach.guard), operands)
        });
        let new = Value::concat(&new.collect::<Result<Vec<_>, _>>()?);
        match is_private {
            true => self.memory.store(&places, reach.guard, new, reach.promises),
            false => self.memory.update(&places, reach.guard, new, reach.promises),
        }
        let results = olds
            .into_iter()
            .map(|it| Value { undefined: it.undefined | (!is_made).fill(leaf.width()), ..it });
        Ok(results.chain((transfer == Transfer::CompareExchange && data > 0).then_some(matches)).collect())
    }

    fn buffer(&mut self, site: &Site, transfer: Transfer, form: BufferForm) -> Result<Vec<Value>, String> {
        let data = match transfer {
            Transfer::Load => 0,
            Transfer::Store | Transfer::Update(_) => 1,
            Transfer::CompareExchange => 2,
        };
        let Some([listed @ .., _policy]) = site.operands.get(data..) else {
            return Err("this form of buffer access".to_owned());
        };
        let mut numbers = Vec::new();
        for leaves in listed {
            numbers.push(self.steering(Value::concat(leaves), site.guard));
        }
        let (resource, index, offset, scalar, reader) = match (form, &numbers[..]) {
            (BufferForm::Scalar, &[resource, offset]) => {
                (resource, None, offset.like(0), offset, BufferReader::Scalar)
            }
            (BufferForm::Raw, &[resource, offset, scalar]) => {
                (resource, None, offset, scalar, BufferReader::Untyped)
            }
            (BufferForm::Structured, &[resource, index, offset, scalar]) => {
                (resource, Some(index), offset, scalar, BufferReader::Untyped)
            }
            _ => return Err("this form of buffer access".to_owned()),
        };
        let rules = BufferRules::of(self.code.dispatch.object.target, reader);
        let ty =
            if transfer == Transfer::Store { &site.instruction.operands[0].ty } else { &site.instruction.ty };
        let locate = |interpreter: &Interpreter, by: u64, bytes: u32| {
            let moved = |it: Expr| it.plus(it.like(by.into()));
            let operands = if form == BufferForm::Scalar {
                (index, offset, moved(scalar))
            } else {
                (index, moved(offset), scalar)
            };
            buffer_place(&interpreter.memory, (resource.resized(128), rules), operands, (bytes, site.guard))
        };
        if form == BufferForm::Scalar {
            // The hardware ignores the low bits of its address.
            for start in (0..ty.store_bytes()).step_by(4) {
                let bytes = ty.store_bytes().min(4);
                for (when, place) in locate(self, start, bytes as u32).1 {
                    self.assume(site.guard, when.implies(is_aligned(place.address(), bytes)));
                }
            }
        }
        let promises = Promises { is_invariant: form == BufferForm::Scalar, ..Promises::default() };
        self.transfer(
            site,
            transfer,
            (ty, 0),
            Reach { locate: &locate, most_bytes: 4, guard: site.guard, promises },
        )
    }

    /// The target is first.
    pub(super) fn copy_memory(
        &mut self,
        [to, from]: [Pointer; 2],
        bytes: u64,
        site: &Site,
    ) -> Result<(), String> {
        (bytes <= MOST_COPIED_BYTES).then_some(()).ok_or("so long a copy of memory")?;
        let places = if bytes == 0 { Vec::new() } else { self.locate(from, (bytes, false), 1, site.guard)? };
        let promises = Promises { volatile: None, ..self.promises(site, from) };
        let values = Vec::from_iter(
            (0..bytes).map(|it| self.memory.load(&shifted(&places, it).1, site.guard, 1, promises)),
        );
        self.fill(to, &values, site)
    }

    fn fill(&mut self, to: Pointer, bytes: &[Value], site: &Site) -> Result<(), String> {
        let places = if bytes.is_empty() {
            Vec::new()
        } else {
            self.locate(to, (bytes.len() as u64, true), 1, site.guard)?
        };
        let promises = Promises { volatile: None, ..self.promises(site, to) };
        (0..).zip(bytes).for_each(|(offset, &it)| {
            self.memory.store(&shifted(&places, offset).1, site.guard, it, promises)
        });
        Ok(())
    }
}

impl Value {
    /// With undefined bits on top.
    fn padded_to(self, width: u32) -> Value {
        let more = Some(width - self.bits.width()).filter(|&it| it > 0);
        more.map_or(self, |it| Value::concat(&[self, Value::undefined(it)]))
    }
}
