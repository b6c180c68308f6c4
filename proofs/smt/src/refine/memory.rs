//! Memory as one lane sees it: unknown bytes, and its own stores over them.
//!
//! If the specification has no race, no other lane changes a byte that this one needs between two barriers. So each
//! such stretch, an epoch, starts with unknown bytes of its own. Only an atomic operation meets other lanes' work.

use std::ops::Range;

use rustc_hash::FxHashSet;
use wavecheck_ir::low_bits;
use wavecheck_launch::Space;

use super::value::{Origin, Value};
use crate::expr::{Expr, Source, SourceKind};

/// A table of constants is indexed over at most so many bytes.
const MOST_TABLE_BYTES: u128 = 4096;
const COUNT_BITS: u32 = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Place {
    pub(super) space: Space,
    pub(super) base: Expr,
    pub(super) offset: u64,
    pub(super) epoch: Expr,
}

/// The places that an access may go to, each with when it does. A flat one has several.
pub(super) type Places = Vec<(Expr, Place)>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Load,
    Store,
    Atomic,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Access {
    pub(super) kind: Kind,
    pub(super) guard: Expr,
    pub(super) place: Place,
    /// What it loads, or leaves there. It is whole bytes.
    pub(super) value: Value,
    pub(super) promises: Promises,
}

/// What the IR says of an access.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Promises {
    pub(super) origin: Origin,
    /// If it is volatile, a number that only the other parts of the same access have.
    pub(super) volatile: Option<usize>,
    pub(super) is_invariant: bool,
}

pub(super) struct Memory<'a> {
    /// In their order.
    pub(super) accesses: Vec<Access>,
    /// The indices of those that write.
    writes: Vec<usize>,
    /// For each atomic one, its index and how many the lane had made before.
    pub(super) atomics: Vec<(usize, Expr)>,
    pub(super) atomic_count: Expr,
    pub(super) epoch: Expr,
    /// Parts of global memory whose bytes are known, each with its address.
    constants: Vec<(u64, &'a [u8])>,
    /// The runtime's blocks, which nothing writes.
    read_only: Range<u64>,
    /// The part of scratch memory that starts as `undef`.
    pub(super) undefined: Range<u64>,
}

pub(super) fn source_of(space: Space) -> Source {
    match space {
        Space::Global => Source::named("global memory", SourceKind::Plain),
        Space::Shared => Source::named("LDS", SourceKind::Plain),
        Space::Scratch => Source::named("scratch", SourceKind::PerLane),
    }
}

impl Place {
    pub(super) fn plus(self, bytes: u64) -> Place {
        Place { offset: self.offset.wrapping_add(bytes) & low_bits(self.base.width()) as u64, ..self }
    }

    pub(super) fn address(self) -> Expr {
        self.base.plus(self.base.like(self.offset.into()))
    }

    /// How far `other` is past it, if that is a constant.
    pub(super) fn distance_to(self, other: Place) -> Option<i64> {
        let distance = wavecheck_ir::signed(other.offset.wrapping_sub(self.offset).into(), self.base.width());
        (self.space == other.space && self.base == other.base).then_some(distance as i64)
    }

    /// Whether they have one address, in whatever epoch.
    pub(super) fn meets(self, other: Place) -> Expr {
        match self.distance_to(other) {
            _ if self.space != other.space => false.into(),
            Some(distance) => (distance == 0).into(),
            None => self.base.minus(other.base).is(other.offset.wrapping_sub(self.offset).into()),
        }
    }

    /// False if so many bytes here and so many there are plainly apart.
    pub(super) fn may_overlap(self, bytes: u32, other: Place, other_bytes: u32) -> bool {
        self.space == other.space
            && self.distance_to(other).is_none_or(|it| -i64::from(other_bytes) < it && it < bytes.into())
            && !self.epoch.equals(other.epoch).is_false()
    }

    /// What is there before any store of its epoch.
    pub(super) fn initial(self, bytes: u32) -> Expr {
        let key = if self.space == Space::Scratch { Expr::lane() } else { self.epoch };
        source_of(self.space).read(key, self.base, 8 * u128::from(self.offset), 8 * bytes)
    }
}

impl Access {
    pub(super) fn bytes(&self) -> u32 {
        self.value.bits.width() / 8
    }

    /// Each of its bytes that may be the one at `place`, by its number and with when it is, if the access is made.
    pub(super) fn bytes_at(&self, place: Place) -> Vec<(u32, Expr)> {
        let count = if place.may_overlap(1, self.place, self.bytes()) { self.bytes() } else { 0 };
        let meets = |n: u32| place.meets(self.place.plus(n.into())) & place.epoch.equals(self.place.epoch);
        (0..count).map(|n| (n, meets(n))).filter(|it| !it.1.is_false()).collect()
    }

    /// Whether it is made, and has the byte at `place`.
    pub(super) fn covers(&self, place: Place, guard: Expr) -> Expr {
        let meets = Expr::one_of(self.bytes_at(place).into_iter().map(|it| it.1));
        if meets.is_false() { meets } else { meets & self.guard.simplest(guard) }
    }
}

/// A value's bits, and for each bit whether it is undefined and whether it is poison.
type Planes = [Expr; 3];

fn planes(value: Value, start: u32, bytes: u32) -> Planes {
    let [bits, undefined] = [value.bits, value.undefined].map(|it| it.extract(8 * start, 8 * bytes));
    [bits, undefined, value.is_poison.fill(8 * bytes)]
}

impl<'a> Memory<'a> {
    pub(super) fn new(constants: Vec<(u64, &'a [u8])>, read_only: Range<u64>) -> Memory<'a> {
        let (zero, (accesses, writes, atomics)) = (Expr::zero(COUNT_BITS), Default::default());
        Memory {
            accesses,
            writes,
            atomics,
            atomic_count: zero,
            epoch: zero,
            constants,
            read_only,
            undefined: 0..0,
        }
    }

    pub(super) fn add_constants(&mut self, address: u64, bytes: &'a [u8]) {
        self.constants.push((address, bytes));
    }

    /// For a lane of which `guard` holds.
    pub(super) fn place(&self, space: Space, address: Expr, guard: Expr) -> Place {
        let (base, offset) = address.resized(if space == Space::Global { 64 } else { 32 }).base_and_offset();
        let place = Place { space, base, offset: offset as u64, epoch: Expr::zero(COUNT_BITS) };
        if space == Space::Scratch || self.is_fixed(place) {
            place
        } else {
            Place { epoch: self.epoch.given(guard), ..place }
        }
    }

    /// The three places that a flat address may mean. `apertures` has the address that chooses among them.
    pub(super) fn flat_places(&self, apertures: Expr, address: Expr, guard: Expr) -> Places {
        use wavecheck_amd::exec::step::{SCRATCH_APERTURE, SHARED_APERTURE};
        let [is_shared, is_scratch] =
            [SHARED_APERTURE, SCRATCH_APERTURE].map(|it| apertures.extract(32, 32).is((it >> 32).into()));
        let ways = [
            (!is_shared & !is_scratch, Space::Global),
            (is_shared, Space::Shared),
            (is_scratch, Space::Scratch),
        ];
        ways.into_iter()
            .filter(|it| !it.0.is_false())
            .map(|(when, space)| (when, self.place(space, address, guard)))
            .collect()
    }

    fn constant_block(&self, place: Place) -> Option<&'a [u8]> {
        let rest = |&(start, bytes): &(u64, &'a [u8])| {
            bytes.get(usize::try_from(place.offset.checked_sub(start)?).ok()?..)
        };
        self.constants
            .iter()
            .filter(|_| place.space == Space::Global)
            .filter_map(rest)
            .find(|it| !it.is_empty())
    }

    /// Whether it is at a fixed distance from the code, a variable or one of the runtime's blocks.
    pub(super) fn is_in_image_or_runtime(&self, place: Place) -> bool {
        let (starts, ends) =
            (self.constants.iter().map(|it| it.0), self.constants.iter().map(|it| it.0 + it.1.len() as u64));
        let image = starts.min().unwrap_or(0)..ends.max().unwrap_or(0);
        place.space == Space::Global
            && (self.read_only.contains(&place.offset) || image.contains(&place.offset))
    }

    /// Whether it is plainly where a store would be a fault.
    fn is_fixed(&self, place: Place) -> bool {
        let is_read_only = self.read_only.contains(&place.offset) || self.constant_block(place).is_some();
        place.space == Space::Global && place.base.is_false() && is_read_only
    }

    /// Half of a barrier: its signal, or the wait for it.
    pub(super) fn pass_half_barrier(&mut self, guard: Expr) {
        self.epoch = guard.merge(self.epoch.given(guard).plus(self.epoch.like(1)), self.epoch);
    }

    pub(super) fn writes(&self) -> impl DoubleEndedIterator<Item = (usize, &Access)> {
        self.writes.iter().map(|&index| (index, &self.accesses[index]))
    }

    fn push(&mut self, access: Access) {
        self.writes.extend((access.kind != Kind::Load).then_some(self.accesses.len()));
        self.accesses.push(access);
    }

    fn record(&mut self, kind: Kind, places: &Places, guard: Expr, value: Value, promises: Promises) {
        for &(when, place) in places {
            self.push(Access { kind, guard: (guard & when).canonical(), place, value, promises });
        }
    }

    fn read_any(&self, places: &Places, guard: Expr, bytes: u32) -> Value {
        let values = places.iter().map(|&(when, place)| {
            (when, self.read(place, bytes, (guard & when).canonical(), &FxHashSet::default()))
        });
        let all = values
            .rev()
            .reduce(|(_, rest), (when, own)| (when, own.combined(rest, |a, b| when.select(a, b))));
        all.map_or(Value::undefined(8 * bytes), |it| it.1)
    }

    pub(super) fn load(&mut self, places: &Places, guard: Expr, bytes: u32, promises: Promises) -> Value {
        let value = self.read_any(places, guard, bytes);
        self.record(Kind::Load, places, guard, value, promises);
        value
    }

    pub(super) fn store(&mut self, places: &Places, guard: Expr, value: Value, promises: Promises) {
        self.record(Kind::Store, places, guard, value, promises);
    }

    /// What the lane's next atomic operation finds. Other lanes may have changed it in any way.
    pub(super) fn contended(&self, places: &Places, guard: Expr, bytes: u32) -> Value {
        let (count, own) = (self.atomic_count.given(guard), self.read_any(places, guard, bytes));
        let others = Source::named("other lanes' atomics", SourceKind::Disturbance);
        let change = others.read(Expr::concat([Expr::lane(), count]), Expr::zero(32), 0, 8 * bytes);
        Value { is_poison: own.is_poison, ..(own.bits ^ change).into() }
    }

    /// The rest of that operation.
    pub(super) fn update(&mut self, places: &Places, guard: Expr, new: Value, promises: Promises) {
        let count = self.atomic_count.given(guard);
        self.atomics.extend((0..places.len()).map(|it| (self.accesses.len() + it, count)));
        self.record(Kind::Atomic, places, guard, new, promises);
        self.atomic_count = guard.merge(count.plus(count.like(1)), self.atomic_count);
    }

    fn initial(&self, place: Place, bytes: u32) -> Planes {
        let (unknown, none) = (place.initial(bytes), Expr::zero(8 * bytes));
        let is_undefined = place.space == Space::Scratch && !self.undefined.is_empty();
        if let Some(block) = self.constant_block(place).filter(|it| it.len() >= bytes as usize) {
            let count = (block.len() as u128 + 1 - u128::from(bytes))
                .min(place.base.most().saturating_add(1))
                .min(MOST_TABLE_BYTES);
            let index = place.base.resized(count.next_power_of_two().ilog2().max(1));
            let word = |start: usize| {
                let size = (bytes as usize - start).min(4);
                let entry = |at: usize| {
                    block[at + start..][..size].iter().rfold(0, |all, &it| all << 8 | u64::from(it))
                };
                index.look_up(&Vec::from_iter((0..count as usize).map(entry)), 8 * size as u32)
            };
            let known = Expr::concat((0..bytes as usize).step_by(4).map(word));
            return [place.base.below(place.base.like(count)).select(known, unknown), none, none];
        }
        if !is_undefined {
            return [unknown, none, none];
        }
        let is_local = !place.address().below(Expr::constant(32, self.undefined.start.into()));
        [is_local.select(none, unknown), is_local.fill(8 * bytes), none]
    }

    /// What a lane of which `guard` holds finds now. None of the truths in `excluded` holds.
    pub(super) fn read(&self, place: Place, bytes: u32, guard: Expr, excluded: &FxHashSet<Expr>) -> Value {
        let (mut layers, mut bottom) = (Vec::new(), None);
        let writes = self.writes().rev().map(|it| it.1).filter(|_| !self.is_fixed(place));
        for store in writes.filter(|it| place.may_overlap(bytes, it.place, it.bytes())) {
            let when = store.guard.simplest(guard) & place.epoch.equals(store.place.epoch);
            let start = store
                .place
                .distance_to(place)
                .filter(|&it| it >= 0 && it + i64::from(bytes) <= store.bytes().into());
            match start.filter(|_| when.is_true()) {
                Some(_) if layers.is_empty() && bytes == store.bytes() => return store.value.given(guard),
                Some(start) => bottom = Some(planes(store.value, start as u32, bytes)),
                None => layers.extend((!when.is_false()).then_some((when, store))),
            }
            if bottom.is_some() {
                break;
            }
        }
        let mut all = bottom.unwrap_or_else(|| self.initial(place, bytes));
        for (when, store) in layers.into_iter().rev() {
            let mut cover = |start: u32, when: Expr, new: Planes, choose: fn(Expr, Expr, Expr) -> Expr| {
                for (old, new) in all.iter_mut().zip(new) {
                    *old = old.with_part(8 * start, choose(when, new, old.extract(8 * start, new.width())));
                }
            };
            if let Some(distance) = place.distance_to(store.place) {
                let (from, to) = (distance.max(0), (distance + i64::from(store.bytes())).min(bytes.into()));
                cover(
                    from as u32,
                    when,
                    planes(store.value, (from - distance) as u32, (to - from) as u32),
                    Expr::merge,
                );
                continue;
            }
            for byte in 0..bytes {
                for (n, meets) in
                    store.bytes_at(place.plus(byte.into())).into_iter().filter(|it| !excluded.contains(&it.1))
                {
                    cover(byte, when & meets, planes(store.value, n, 1), Expr::select);
                }
            }
        }
        let [bits, undefined, poison] = all.map(|it| it.given(guard));
        Value { is_poison: !poison.is(0), undefined, ..bits.into() }
    }
}
