//! Pointers, loads, stores and atomic operations.

use std::ops::Range;

use super::control::inexact;
use super::{GLOBAL_MEMORY, Local, Reason, Stopped, Turn, Workgroup};
use crate::cast::{self, PRIVATE_APERTURE, SHARED_APERTURE, bitcast};
use crate::memory::{Access, Memory, Place, Race, Region};
use crate::{
    AddressSpace, Elementwise, Flags, Initial, Instruction, Leaf, Operation, Scalar, Transfer, Type, Update,
    low_bits,
};

/// More would overflow the stack that a launch provides, or take too long to copy.
const MAX_LOCAL_BYTES: u64 = 1 << 16;
const MAX_COUNTED_LOCAL_BYTES: u64 = 1 << 10;
const OUT_OF_BOUNDS: Reason = Reason::Undefined("an access out of bounds");

impl From<Race> for Reason {
    fn from(_: Race) -> Reason {
        Reason::Race
    }
}

/// What an instruction asks of the memory that a pointer leads to.
#[derive(Clone, Copy)]
pub(super) struct Need {
    pub(super) bytes: u64,
    pub(super) align: u64,
    pub(super) writes: bool,
}

/// One work item's turn at an instruction.
#[derive(Clone, Copy)]
pub(super) struct Lane<'i> {
    pub(super) instruction: &'i Instruction,
    pub(super) lane: usize,
    pub(super) is_invariant: bool,
}

fn holds(range: &Range<u64>, address: u64, bytes: u64) -> bool {
    range.start <= address && address.checked_add(bytes).is_some_and(|end| end <= range.end)
}

impl Workgroup<'_> {
    /// Lends memory, with the means to learn what it holds before the run.
    #[inline]
    fn with_memory<T>(
        &mut self,
        item: u32,
        work: impl FnOnce(&mut Memory, crate::memory::Initial) -> T,
    ) -> T {
        let (module, host) = (self.program.module, &mut *self.host);
        work(&mut self.run.memory, &mut |place, leaf| {
            let variable =
                if let Region::Object(object) = place.region { Some(module.variable(object)) } else { None };
            match variable.map(|it| it.map(|it| (it.space, &it.initial))) {
                None
                | Some(Some((
                    AddressSpace::Global | AddressSpace::Constant | AddressSpace::Flat,
                    Initial::External,
                ))) => (place, leaf, Scalar::Exact(host.input(place, leaf, item) & low_bits(leaf.width()))),
                Some(Some((_, Initial::Values(values)))) => {
                    let last = values[..values.partition_point(|it| it.0 <= place.address)].last();
                    let found = last.filter(|(start, leaf, _)| place.address < start + leaf.bytes());
                    found.map_or((place, Leaf::Integer(8), Scalar::ZERO), |&(address, leaf, value)| {
                        (Place { address, ..place }, leaf, value)
                    })
                }
                Some(_) => (place, leaf, Scalar::Unknown),
            }
        })
    }

    /// The place of an address that is a number, if so many bytes there belong to the program.
    #[inline]
    fn numbered_place(&self, space: AddressSpace, address: u64, item: u32, need: Need) -> Option<Place> {
        let (launch, low) = (self.launch, address & u64::from(u32::MAX));
        let (space, address) = match (space, address - low) {
            (AddressSpace::Flat, SHARED_APERTURE) => (AddressSpace::Shared, low),
            (AddressSpace::Flat, PRIVATE_APERTURE) => (AddressSpace::Private, low),
            _ => (space, address),
        };
        let is_in = |range| holds(range, address, need.bytes);
        let region = match space {
            AddressSpace::Shared => {
                (is_in(&launch.shared) && self.program.dynamic_shared.is_none()).then_some(Region::Shared)
            }
            AddressSpace::Private => launch.private.iter().any(is_in).then_some(Region::Private(item)),
            // Only here is null no address. What lies just above it has come of null.
            AddressSpace::Flat if address < 1 << 32 => None,
            AddressSpace::BufferResource => None,
            _ => (is_in(&GLOBAL_MEMORY) || !need.writes && launch.read_only.iter().any(is_in))
                .then_some(Region::Global),
        };
        region.map(|region| Place { region, address })
    }

    #[inline]
    pub(super) fn place(
        &self,
        (pointer, leaf): (Scalar, Leaf),
        item: u32,
        need: Need,
    ) -> Result<Place, Reason> {
        let Leaf::Pointer(space) = leaf else { return Err(OUT_OF_BOUNDS) };
        let (place, known_align) = match pointer {
            _ if need.writes && matches!(space, AddressSpace::Constant | AddressSpace::Constant32) => {
                return Err(Reason::Undefined("a store to constant memory"));
            }
            Scalar::Exact(address) => {
                (self.numbered_place(space, address as u64, item, need).ok_or(OUT_OF_BOUNDS)?, u64::MAX)
            }
            Scalar::Address { object, offset } => self.place_in(object, offset as u64, space, item, need)?,
            _ => return Err(inexact(pointer, "an access through poison", "an address")),
        };
        let is_aligned = place.address.is_multiple_of(need.align) && need.align <= known_align;
        is_aligned.then_some(place).ok_or(Reason::Undefined("an access that lacks its alignment"))
    }

    /// Also gives the variable's alignment.
    fn place_in(
        &self,
        object: u32,
        address: u64,
        through: AddressSpace,
        item: u32,
        need: Need,
    ) -> Result<(Place, u64), Reason> {
        let module = self.program.module;
        let (space, bytes, align) =
            self.extent(object).ok_or_else(|| Reason::Unsupported("a variable of this kind".into()))?;
        let is_segment = |it| matches!(it, AddressSpace::Shared | AddressSpace::Private);
        let is_usable = match (object as usize).checked_sub(module.symbols.len()) {
            Some(local) => self.locals[local].is_live && self.locals[local].owner == item,
            None => {
                space != AddressSpace::Private
                    && !(need.writes && module.variable(object).is_some_and(|it| it.is_constant))
            }
        };
        let is_reached =
            through == space || through == AddressSpace::Flat || !is_segment(through) && !is_segment(space);
        let is_dynamic =
            module.variable(object).is_some_and(|it| it.space == AddressSpace::Shared && it.bytes == 0);
        let region = Region::Object(self.program.dynamic_shared.filter(|_| is_dynamic).unwrap_or(object));
        (is_usable && is_reached && holds(&(0..bytes), address, need.bytes))
            .then_some((Place { region, address }, align))
            .ok_or(OUT_OF_BOUNDS)
    }

    /// Whether `inbounds` holds of a pointer.
    #[inline]
    fn is_in_bounds(&self, pointer: Scalar, space: AddressSpace, item: u32) -> bool {
        match pointer {
            Scalar::Exact(address) => self
                .numbered_place(space, address as u64, item, Need { bytes: 0, align: 1, writes: false })
                .is_some(),
            Scalar::Address { object, offset } => self.extent(object).is_none_or(|it| offset as u64 <= it.1),
            _ => true,
        }
    }
}

impl Turn<'_, '_> {
    pub(super) fn access(&mut self, instruction: &Instruction) -> Result<(), Stopped> {
        let typed = |turn: &Turn, n: usize, lane| {
            instruction
                .operands
                .get(n)
                .map_or((Scalar::Unknown, Leaf::Integer(8)), |it| (turn.frame.get(it, 0, lane), it.leaf))
        };
        let length = |turn: &Turn, n, lane| {
            let length = typed(turn, n, lane).0.exact().ok_or(Reason::Open("a size"))?;
            u64::try_from(length).ok().filter(|&it| it <= MAX_LOCAL_BYTES).ok_or(Reason::StepLimit)
        };
        match &instruction.operation {
            Operation::Offset { strides } => self.offset(instruction, strides),
            Operation::Allocate { element, align } => self.each_lane(|turn, lane| {
                let bytes = element.stride().saturating_mul(length(turn, 0, lane)?);
                let is_fixed =
                    turn.frame.block == 0 && !instruction.operands.iter().any(|it| it.constants().is_empty());
                if !is_fixed && bytes > MAX_COUNTED_LOCAL_BYTES {
                    return Err(Reason::StepLimit);
                }
                turn.allocate(bytes, *align, lane)
                    .map(|pointer| turn.frame.define_lane(instruction, lane, [pointer]))
            }),
            &Operation::Access { transfer, align } => {
                let ty = instruction
                    .operands
                    .get(1)
                    .filter(|_| transfer != Transfer::Load)
                    .map_or(&instruction.ty, |it| &it.ty);
                let need = Need { bytes: ty.store_bytes(), align, writes: transfer != Transfer::Load };
                self.transfer(instruction, transfer, ty, 1, |turn, lane| {
                    let pointer = typed(turn, 0, lane);
                    let place = turn.group.place(pointer, turn.item(lane), need)?;
                    let is_private = match place.region {
                        Region::Object(object) => object as usize >= turn.group.program.module.symbols.len(),
                        region => matches!(region, Region::Private(_)),
                    };
                    // The hardware has no atomics there, and LLVM guards only some flat ones against it.
                    let is_flat_atomic = pointer.1 == Leaf::Pointer(AddressSpace::Flat)
                        && !matches!(transfer, Transfer::Load | Transfer::Store);
                    if is_private && (is_flat_atomic || instruction.flags.contains(Flags::NOT_PRIVATE)) {
                        return Err(Reason::Open("a flat atomic operation on scratch memory"));
                    }
                    Ok(Some(place))
                })
            }
            Operation::MaskedLoad | Operation::MaskedStore => {
                self.each_lane(|turn, lane| turn.masked(instruction, lane))
            }
            Operation::CopyMemory { may_overlap } => self.each_lane(|turn, lane| {
                let (pointers, bytes) = ([0, 1].map(|n| typed(turn, n, lane)), length(turn, 2, lane)?);
                let need = Need { bytes, align: 1, writes: false };
                if let [Ok(to), Ok(from)] = pointers.map(|it| turn.group.place(it, turn.item(lane), need))
                    && !may_overlap
                    && to.region == from.region
                    && (1..bytes).contains(&to.address.abs_diff(from.address))
                {
                    return Err(Reason::Undefined("a `memcpy` between ranges that overlap"));
                }
                turn.copy_memory(pointers, bytes, instruction, lane)
            }),
            Operation::SetMemory => self.each_lane(|turn, lane| {
                let (bytes, value) = (length(turn, 2, lane)?, typed(turn, 1, lane).0);
                let need = Need { bytes, align: 1, writes: true };
                let start = turn.group.place(typed(turn, 0, lane), turn.item(lane), need)?;
                turn.group.run.steps += bytes / 256;
                let at = Lane { instruction, lane, is_invariant: false };
                (0..bytes).try_for_each(|n| turn.store(at, start.plus(n), Leaf::Integer(8), value))
            }),
            Operation::Lifetime => self.each_lane(|turn, lane| {
                if let Scalar::Address { object, .. } =
                    typed(turn, instruction.operands.len().saturating_sub(1), lane).0
                    && let Some((AddressSpace::Private, bytes, _)) = turn.group.extent(object)
                {
                    turn.group.run.memory.forget(object, bytes);
                }
                Ok(())
            }),
            other => Err((Reason::Unsupported(format!("{other:?}")), self.frame.exec)),
        }
    }

    fn offset(&mut self, instruction: &Instruction, strides: &[u64]) -> Result<(), Stopped> {
        let Leaf::Pointer(space) = instruction.ty.first_leaf() else {
            return Err((OUT_OF_BOUNDS, self.frame.exec));
        };
        let flags = self.frame.rules(instruction).flags;
        let checks_bounds = flags.contains(Flags::INBOUNDS);
        let exec = self.frame.exec;
        for (leaf, lane) in
            (0..instruction.ty.leaf_count()).flat_map(|leaf| exec.iter().map(move |lane| (leaf, lane)))
        {
            let is_outside =
                |pointer| checks_bounds && !self.group.is_in_bounds(pointer, space, self.item(lane));
            let mut pointer = self.frame.operand(instruction, 0, leaf, lane);
            for (index, &stride) in instruction.operands.iter().skip(1).zip(strides) {
                let index = (self.frame.get(index, leaf, lane), index.leaf.width());
                if index.0 != Scalar::ZERO {
                    let moved = cast::offset(pointer, space.width(), index, stride, flags);
                    pointer = if is_outside(pointer) || is_outside(moved) { Scalar::Poison } else { moved };
                }
            }
            self.frame.set(instruction.slot + leaf, lane, pointer);
        }
        Ok(())
    }

    pub(super) fn allocate(&mut self, bytes: u64, align: u64, lane: usize) -> Result<Scalar, Reason> {
        let (index, owner) = (self.group.locals.len(), self.item(lane));
        if bytes > MAX_LOCAL_BYTES {
            return Err(Reason::Unsupported("a private variable of over 64 KiB".into()));
        }
        self.group.locals.push(Local { owner, bytes, align, is_live: true });
        self.frame.locals.push(index);
        Ok(Scalar::Address { object: (self.group.program.module.symbols.len() + index) as u32, offset: 0 })
    }

    #[inline]
    fn access_at(&self, Lane { instruction, lane, is_invariant }: Lane, place: Place, leaf: Leaf) -> Access {
        Access { place, leaf, item: self.item(lane), span: instruction.span, is_invariant }
    }

    #[inline]
    fn load(&mut self, at: Lane, place: Place, leaf: Leaf) -> Result<Scalar, Reason> {
        let access = self.access_at(at, place, leaf);
        Ok(self.group.with_memory(access.item, |memory, initial| memory.load(access, initial))?)
    }

    #[inline]
    fn store(&mut self, at: Lane, place: Place, leaf: Leaf, value: Scalar) -> Result<(), Reason> {
        let access = self.access_at(at, place, leaf);
        Ok(self.group.run.memory.store(access, value)?)
    }

    /// Moves a value of the type `ty` in each lane. `data` is the number of the first operand that is a value for memory.
    /// Where `locate` gives no place, nothing is stored and zero is loaded.
    pub(super) fn transfer(
        &mut self,
        instruction: &Instruction,
        transfer: Transfer,
        ty: &Type,
        data: usize,
        locate: impl Fn(&Turn, usize) -> Result<Option<Place>, Reason>,
    ) -> Result<(), Stopped> {
        let mut places = [None; 64];
        self.each_lane(|turn, lane| locate(turn, lane).map(|place| places[lane] = place))?;
        let is_constant = |it: &crate::Operand| {
            matches!(it.leaf, Leaf::Pointer(AddressSpace::Constant | AddressSpace::Constant32))
        };
        let is_invariant = instruction.flags.contains(Flags::INVARIANT)
            || matches!(instruction.operation, Operation::Buffer(_, crate::BufferForm::Scalar))
            || instruction.operands.first().is_some_and(is_constant);
        let parts = ty.parts();
        self.each_lane(|turn, lane| {
            let at = Lane { instruction, lane, is_invariant };
            let Some(place) = places[lane] else {
                turn.frame.define_lane(
                    instruction,
                    lane,
                    std::iter::repeat(if transfer == Transfer::Load {
                        Scalar::ZERO
                    } else {
                        Scalar::Unknown
                    }),
                );
                return Ok(());
            };
            let mut first = 0;
            for (offset, part) in &parts {
                match transfer {
                    Transfer::Load => turn.load_part(at, place.plus(*offset), part, first)?,
                    Transfer::Store => turn.store_part(at, place.plus(*offset), part, (data, first))?,
                    _ => turn.atomic(
                        at,
                        transfer,
                        place,
                        part,
                        data,
                        places.iter().filter(|it| **it == Some(place)).count() > 1,
                    )?,
                }
                first += part.leaf_count();
            }
            Ok(())
        })
    }

    /// Loads a scalar or a vector into the result, from its leaf `first` on.
    #[inline]
    fn load_part(&mut self, at: Lane, place: Place, part: &Type, first: usize) -> Result<(), Reason> {
        let (leaf, count, slot) = (part.first_leaf(), part.leaf_count(), at.instruction.slot + first);
        if part.is_bit_packed() {
            let whole = bit_packed(part)?;
            let bits = [self.load(at, place, whole)?];
            bitcast(whole, &bits, leaf, count)
                .zip(slot..)
                .for_each(|(value, slot)| self.frame.set(slot, at.lane, value));
            return Ok(());
        }
        (0..count).try_for_each(|n| {
            self.load(at, place.plus(n as u64 * leaf.bytes()), leaf)
                .map(|it| self.frame.set(slot + n, at.lane, it))
        })
    }

    #[inline]
    fn store_part(
        &mut self,
        at: Lane,
        place: Place,
        part: &Type,
        (data, first): (usize, usize),
    ) -> Result<(), Reason> {
        let (leaf, count) = (part.first_leaf(), part.leaf_count());
        let element = |turn: &Turn, n| turn.frame.operand(at.instruction, data, first + n, at.lane);
        if part.is_bit_packed() {
            let (whole, elements) = (bit_packed(part)?, Vec::from_iter((0..count).map(|n| element(self, n))));
            return bitcast(leaf, &elements, whole, 1)
                .try_for_each(|value| self.store(at, place, whole, value));
        }
        (0..count)
            .try_for_each(|n| self.store(at, place.plus(n as u64 * leaf.bytes()), leaf, element(self, n)))
    }

    fn atomic(
        &mut self,
        at: Lane,
        transfer: Transfer,
        place: Place,
        part: &Type,
        data: usize,
        is_contended: bool,
    ) -> Result<(), Reason> {
        let (Lane { instruction, lane, .. }, leaf) = (at, part.first_leaf());
        let is_observed = !is_contended && self.frame.plan.used_slots.contains(&instruction.slot);
        // Whether an atomic operation flushes denormals depends on the GPU and on the memory, and not on the mode.
        let rules = crate::float::Rules {
            flushes: [!self.frame.plan.is_definite; 2],
            ..self.frame.rules(instruction)
        };
        let mut results = Vec::new();
        for n in 0..part.leaf_count() {
            let [value, second] =
                [data, data + 1].map(|operand| self.frame.operand(instruction, operand, n, lane));
            // A buffer intrinsic has the new value first, and `cmpxchg` the expected one.
            let (expected, replacement) = if data == 0 { (second, value) } else { (value, second) };
            let matches = |old: Scalar| match (old.exact(), expected.exact()) {
                (Some(old), Some(expected))
                    if old != expected || rules.is_definite || !instruction.flags.contains(Flags::WEAK) =>
                {
                    (old == expected).into()
                }
                _ => Scalar::Unknown,
            };
            let apply = |function: Elementwise, operands| function.apply([leaf; 3], rules, operands);
            let new = |old| match transfer {
                Transfer::Update(Update::Integer(op)) => {
                    apply(Elementwise::Integer(op), [old, value, Scalar::ZERO])
                }
                Transfer::Update(Update::Float(op)) => {
                    apply(Elementwise::Float(op), [old, value, Scalar::ZERO])
                }
                Transfer::CompareExchange => apply(Elementwise::Select, [matches(old), replacement, old]),
                _ => value,
            };
            let kind = if let Transfer::Update(update) = transfer { update } else { Update::Exchange };
            let access = self.access_at(at, place.plus(n as u64 * leaf.bytes()), leaf);
            let old = self.group.with_memory(access.item, |memory, initial| {
                memory.update(access, (kind, is_observed), new, initial)
            })?;
            results.push(old);
            results.extend((transfer == Transfer::CompareExchange).then(|| matches(old)));
        }
        self.frame.define_lane(instruction, lane, results);
        Ok(())
    }

    /// The mask is the last operand of a store, and the last but one of a load. Older versions have an alignment too.
    fn masked(&mut self, instruction: &Instruction, lane: usize) -> Result<(), Reason> {
        let (writes, at) = (
            instruction.operation == Operation::MaskedStore,
            Lane { instruction, lane, is_invariant: false },
        );
        let (([data, pointer, .., mask], true) | ([pointer, .., mask, data], false)) =
            (&instruction.operands[..], writes)
        else {
            return Err(Reason::Unsupported("this form of masked access".into()));
        };
        let need = Need { bytes: data.leaf.bytes(), align: data.leaf.bytes(), writes };
        for n in 0..data.count {
            let mut value = self.frame.get(data, n, lane);
            if self.frame.get(mask, n, lane).exact().ok_or(Reason::Open("a mask"))? != 0 {
                let index = (Scalar::Exact(n as u128), 32);
                let address = cast::offset(
                    self.frame.get(pointer, 0, lane),
                    pointer.leaf.width(),
                    index,
                    need.bytes,
                    Flags::empty(),
                );
                let place = self.group.place((address, pointer.leaf), self.item(lane), need)?;
                if writes {
                    self.store(at, place, data.leaf, value)?
                } else {
                    value = self.load(at, place, data.leaf)?
                }
            }
            if n < instruction.ty.leaf_count() {
                self.frame.set(instruction.slot + n, lane, value);
            }
        }
        Ok(())
    }

    /// Copies value by value, so that pointers and sets of floats stay what they are. The target is first.
    pub(super) fn copy_memory(
        &mut self,
        [to, from]: [(Scalar, Leaf); 2],
        bytes: u64,
        instruction: &Instruction,
        lane: usize,
    ) -> Result<(), Reason> {
        if bytes == 0 {
            return Ok(());
        }
        let place =
            |pointer, writes| self.group.place(pointer, self.item(lane), Need { bytes, align: 1, writes });
        let (to, from, at) =
            (place(to, true)?, place(from, false)?, Lane { instruction, lane, is_invariant: false });
        let (mut values, mut done) = (Vec::new(), 0);
        while done < bytes {
            let leaf = self.group.run.memory.leaf_at(from.plus(done), bytes - done);
            values.push((done, leaf, self.load(at, from.plus(done), leaf)?));
            done += leaf.bytes();
        }
        self.group.run.steps += bytes / 256;
        values.into_iter().try_for_each(|(offset, leaf, value)| self.store(at, to.plus(offset), leaf, value))
    }
}

/// The integer as which a vector of parts of bytes lies in memory.
fn bit_packed(vector: &Type) -> Result<Leaf, Reason> {
    let width = vector.leaf_count() as u32 * vector.first_leaf().width();
    (width <= 128)
        .then_some(Leaf::Integer(width))
        .ok_or_else(|| Reason::Unsupported("a long vector of parts of bytes in memory".into()))
}
