//! What must hold if one side's memory is to refine the other's.

use rustc_hash::{FxHashMap, FxHashSet};
use wavecheck_core::bits::Truth;
use wavecheck_launch::Space;

use super::Budget;
use super::memory::{Access, Kind, Memory, Place, Promises};
use super::value::Value;
use crate::expr::evaluate::Valuation;
use crate::expr::{Expr, Op};

/// Past so many, accesses that are promised to be apart are not assumed to be.
const MOST_SEPARATIONS: usize = 40_000;
/// A load may be widened by so many bytes.
const WIDENING: u64 = 64;
/// No frame is larger.
const MOST_FRAME_BYTES: u64 = 1 << 24;

#[derive(Clone)]
pub(super) struct Claim {
    /// What is not shown if it fails, to follow "that".
    pub(super) what: String,
    pub(super) premise: Expr,
    pub(super) conclusion: Expr,
    /// What the conclusion compares: the specification's term, and the code's.
    pub(super) sides: [Expr; 2],
}

impl Claim {
    pub(super) fn that(what: &str, premise: Expr, conclusion: Expr) -> Claim {
        Claim { what: what.to_owned(), premise, conclusion, sides: [premise, conclusion] }
    }

    pub(super) fn refines(what: &str, premise: Expr, wanted: Value, found: Expr) -> Claim {
        Claim {
            sides: [wanted.bits, found],
            ..Claim::that(what, premise & !wanted.is_poison, wanted.admits(found))
        }
    }

    pub(super) fn is_plain(&self) -> bool {
        self.premise.is_false() || self.conclusion.is_true()
    }
}

/// The memories of a specification and of the code that is held against it.
pub(super) struct Memories<'a> {
    pub(super) wanted: &'a Memory<'a>,
    pub(super) found: &'a Memory<'a>,
    /// Scratch memory from here on is dead at the end.
    pub(super) stack_pointer: Expr,
}

fn bytes_of(access: &Access) -> impl Iterator<Item = Place> + use<> {
    let place = access.place;
    (0..access.bytes()).map(move |it| place.plus(it.into()))
}

impl Memories<'_> {
    /// Those about a lane that runs, and those about one that does not.
    pub(super) fn claims(
        &self,
        budget: &Budget,
        samples: &mut [Valuation],
    ) -> Result<[Vec<Claim>; 2], String> {
        let Memories { wanted, found, .. } = self;
        let mut all = vec![
            Claim::refines("it passes as many barriers", true.into(), wanted.epoch.into(), found.epoch),
            Claim::refines(
                "it makes as many atomic operations",
                true.into(),
                wanted.atomic_count.into(),
                found.atomic_count,
            ),
        ];
        all.extend(
            wanted.atomics.iter().map(|&(index, count)| self.same_atomic(&wanted.accesses[index], count)),
        );
        let first_of_stores = all.len();
        for (index, store) in wanted.writes().filter(|it| !self.is_seen(it.1.place).is_false()) {
            budget.check()?;
            all.push(self.same_store(index, store));
        }
        for (_, store) in found.writes().filter(|it| !self.is_seen(it.1.place).is_false()) {
            budget.check()?;
            all.push(self.no_stray_store(store));
        }
        // Code can turn on a lane that has no work item, or that its caller has parked.
        let (in_any_lane, mut seen) = (all[first_of_stores..].to_vec(), FxHashSet::default());
        for load in
            found.accesses.iter().filter(|it| it.kind == Kind::Load && seen.insert((it.guard, it.place)))
        {
            budget.check()?;
            all.extend(self.no_stray_load(load));
        }
        // The first sample has small numbers, on which no address wraps.
        self.volatile_order(&mut all, &mut |truth| samples[0].holds(truth));
        Ok([all, in_any_lane])
    }

    /// Whether anything can see what is left there.
    fn is_seen(&self, place: Place) -> Expr {
        let stack = self.found.place(Space::Scratch, self.stack_pointer, true.into());
        match place.space {
            Space::Global | Space::Shared => true.into(),
            _ if stack.distance_to(place).is_some_and(|it| (0..MOST_FRAME_BYTES as i64).contains(&it)) => {
                false.into()
            }
            Space::Scratch => place.address().below(self.stack_pointer),
        }
    }

    fn same_store(&self, index: usize, store: &Access) -> Claim {
        let (guard, what) = (store.guard, "it leaves the right value in memory");
        let premise = guard & self.is_seen(store.place);
        let later = self.wanted.writes().filter(|it| it.0 > index).map(|it| it.1);
        let later =
            Vec::from_iter(later.filter(|it| store.place.may_overlap(store.bytes(), it.place, it.bytes())));
        if later.is_empty() {
            let found = self.found.read(store.place, store.bytes(), guard, &FxHashSet::default());
            return Claim::refines(what, premise, store.value.given(guard), found.bits);
        }
        // A byte that is overwritten is another store's concern.
        let (overwritten, found): (Vec<_>, Vec<_>) = bytes_of(store)
            .map(|place| {
                let surely_made = later.iter().filter(|it| guard.plainly_implies(it.guard));
                let excluded = surely_made.flat_map(|it| it.bytes_at(place)).map(|it| it.1).collect();
                let is_overwritten = Expr::one_of(later.iter().map(|it| it.covers(place, guard)));
                (is_overwritten.fill(8), self.found.read(place, 1, guard, &excluded).bits)
            })
            .unzip();
        let value = store.value.given(guard);
        Claim::refines(
            what,
            premise,
            Value { undefined: value.undefined | Expr::concat(overwritten), ..value },
            Expr::concat(found),
        )
    }

    /// Even a store of what is there already could undo another lane's.
    fn no_stray_store(&self, store: &Access) -> Claim {
        let is_stored = |place: Place| {
            let (near, far): (Vec<_>, Vec<_>) =
                self.wanted.writes().map(|it| it.1).partition(|it| it.place.base == place.base);
            let covered =
                |all: Vec<&Access>| Expr::one_of(all.into_iter().map(|it| it.covers(place, store.guard)));
            let nearby = covered(near);
            if nearby.is_true() { nearby } else { nearby | covered(far) }
        };
        Claim::that(
            "it stores nowhere else",
            store.guard & self.is_seen(store.place),
            Expr::all(bytes_of(store).map(is_stored)),
        )
    }

    /// Even a load whose value is not used can fault. None if it plainly does not, or if another claim is about that.
    fn no_stray_load(&self, Access { guard, place, .. }: &Access) -> Option<Claim> {
        let is_near =
            |it: &Access| it.place.distance_to(*place).is_some_and(|it| it.unsigned_abs() <= WIDENING);
        let is_checked_by_descriptor = matches!(place.base.node().op, Op::Apply(_));
        let others = || self.wanted.accesses.iter().filter(|it| it.place.space == place.space);
        if place.space == Space::Scratch
            || self.found.is_in_image_or_runtime(*place)
            || is_checked_by_descriptor
            || others().any(is_near)
        {
            return None;
        }
        let is_near = |it: &Access| {
            let distance = place.address().minus(it.place.address());
            it.guard
                & distance.plus(distance.like(WIDENING.into())).below(distance.like((2 * WIDENING).into()))
        };
        Some(Claim::that("it loads nowhere else", *guard, Expr::one_of(others().map(is_near))))
    }

    fn same_atomic(&self, wanted: &Access, count: Expr) -> Claim {
        let alike = self.found.atomics.iter().map(|&(index, count)| (&self.found.accesses[index], count));
        let alike =
            alike.filter(|it| it.0.bytes() == wanted.bytes() && it.0.place.space == wanted.place.space);
        let ways =
            Vec::from_iter(alike.map(|(it, own)| {
                (it.guard & own.equals(count) & it.place.meets(wanted.place), it.value.bits)
            }));
        let found = ways.iter().fold(wanted.value.bits.like(0), |rest, it| it.0.select(it.1, rest));
        let mut claim = Claim::refines(
            "it makes the same atomic operations",
            wanted.guard,
            Value { is_poison: false.into(), ..wanted.value },
            found,
        );
        claim.conclusion =
            Expr::one_of(ways.iter().map(|it| it.0)) & (wanted.value.is_poison | claim.conclusion);
        claim
    }

    /// Finds for each byte of each volatile access one of the code's that comes after those of the earlier ones, and claims
    /// that it is the same. One to the function's own stack has a place that only the compiler knows.
    fn volatile_order(&self, claims: &mut Vec<Claim>, likely: &mut dyn FnMut(Expr) -> bool) {
        const WHAT: &str = "it makes each volatile access, in their order";
        let volatile = self
            .wanted
            .accesses
            .iter()
            .filter(|it| it.promises.volatile.is_some() && it.kind != Kind::Atomic);
        let mut matched = Vec::<(&Access, usize)>::new();
        for wanted in volatile.filter(|it| !self.is_seen(it.place).is_false()) {
            // The parts of one access may be made in any order.
            let comes_before = |it: &Access| {
                it.promises.volatile != wanted.promises.volatile && !wanted.guard.plainly_implies(!it.guard)
            };
            let first = matched.iter().filter(|it| comes_before(it.0)).map(|it| it.1 + 1).max().unwrap_or(0);
            let (mut are_made, mut found) = (Expr::from(true), Vec::new());
            for place in bytes_of(wanted) {
                let later = || {
                    self.found.accesses.iter().enumerate().skip(first).filter(|it| it.1.kind == wanted.kind)
                };
                let could_be = |it: &Access| !it.covers(place, wanted.guard).is_false();
                let near = later().find(|it| it.1.place.base == place.base && could_be(it.1));
                let mut is_alike = |it: &Access| it.bytes_at(place).iter().any(|it| likely(it.1));
                let Some((index, access)) =
                    near.or_else(|| later().find(|it| could_be(it.1) && is_alike(it.1)))
                else {
                    return claims.push(Claim::that(WHAT, wanted.guard & self.is_seen(place), false.into()));
                };
                let bytes = access.bytes_at(place).into_iter();
                found.push(bytes.fold(Expr::zero(8), |rest, (n, meets)| {
                    meets.select(access.value.bits.extract(8 * n, 8), rest)
                }));
                are_made = are_made & access.covers(place, wanted.guard);
                matched.push((wanted, index));
            }
            let premise = wanted.guard & self.is_seen(wanted.place);
            claims.push(Claim::that(WHAT, premise, are_made));
            claims.extend(
                (wanted.kind == Kind::Store)
                    .then(|| Claim::refines(WHAT, premise, wanted.value, Expr::concat(found))),
            );
        }
    }
}

/// That the accesses of which `are_apart` says so have no byte in common, if one of them writes.
pub(super) fn separations(accesses: &[Access], are_apart: impl Fn(Promises, Promises) -> bool) -> Vec<Expr> {
    let mut groups = FxHashMap::<_, (Place, Vec<u64>)>::default();
    for access in accesses {
        let key = (
            access.guard,
            access.place.space,
            access.place.base,
            access.kind != Kind::Load,
            Promises { volatile: None, ..access.promises },
        );
        let group = groups.entry(key).or_insert((Place { offset: 0, ..access.place }, Vec::new()));
        group.1.extend(bytes_of(access).map(|it| it.offset));
    }
    let mut all = Vec::new();
    for ((&(guard, _, _, _, promises), (store, ours)), (&(other_guard, .., others), (other, theirs))) in
        groups.iter().filter(|it| it.0.3).flat_map(|store| groups.iter().map(move |other| (store, other)))
    {
        if store.space == other.space && are_apart(promises, others) && all.len() < MOST_SEPARATIONS {
            let distances = FxHashSet::from_iter(
                ours.iter().flat_map(|a| theirs.iter().map(move |b| b.wrapping_sub(*a))),
            );
            all.extend(
                distances.into_iter().map(|it| (guard & other_guard).implies(!store.meets(other.plus(it)))),
            );
        }
    }
    all
}
