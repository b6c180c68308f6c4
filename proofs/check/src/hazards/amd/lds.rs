//! Accesses to LDS that are still in flight when another needs their bytes.
//!
//! A load into LDS writes at some time before `vmcnt` shows it done. Any access that is in flight at a barrier is not
//! ordered by it, and other waves may meet it until its own wave has waited and passed another barrier. All waves are
//! taken to run the same code, so what one has in flight at some point, any may have.

use std::ops::Range;

use rustc_hash::FxHashMap;
use wavecheck_amd::descriptor::Setting;
use wavecheck_amd::isa::{Modifier, Port, Role};
use wavecheck_amd::op::{Counter, Data, Direction, Segment, Unit};
use wavecheck_amd::target::Feature;

use super::analysis::{About, Fix, Flow, Found, Reporter, Site, join_lists};
use super::code::{Code, Line};
use super::counters::InFlight;
use super::unfold::{Address, Addresses};

const LOAD_IN_FLIGHT: &str = "lds-load-in-flight";
const STORE_AT_BARRIER: &str = "lds-store-at-barrier";
const READ_AT_BARRIER: &str = "lds-read-at-barrier";
pub(super) const RULES: [&str; 3] = [LOAD_IN_FLIGHT, STORE_AT_BARRIER, READ_AT_BARRIER];
const OTHER_BYTES: &str = "unless the two are at different addresses";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Effect {
    Read,
    Store,
    Atomic,
    /// From global memory, through no register.
    Load,
}

/// What an instruction may do to LDS.
pub(super) fn effect(line: &Line) -> Option<Effect> {
    let access = line.op().memory()?;
    match (access.direction, access.segment) {
        _ if line.facts.goes_to_gds(&line.inst) => None,
        (Direction::WithLds, _) if access.data.is_none() => Some(Effect::Read),
        (Direction::WithLds, _) => Some(Effect::Load),
        _ if line.inst.modifier(Modifier::Lds) != 0 => Some(Effect::Load),
        (Direction::Load, Segment::Lds | Segment::Flat) => Some(Effect::Read),
        (Direction::Store, Segment::Lds | Segment::Flat) => Some(Effect::Store),
        (Direction::Atomic, Segment::Lds | Segment::Flat) => Some(Effect::Atomic),
        _ => None,
    }
}

/// The bytes that an access reaches, in every wave.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Footprint {
    address: Address,
    /// What is added to each lane's address. The two are the same, unless it has two elements.
    offsets: [u32; 2],
    bytes: u32,
    /// What is added for each lane below.
    stride: u32,
}

fn footprint(code: &Code, line: &Line, address: Address) -> Option<Footprint> {
    let (inst, access) = (&line.inst, line.op().memory()?);
    let whole = |bytes, stride| Footprint {
        address,
        offsets: [inst.modifier(Modifier::Offset) as u32; 2],
        bytes,
        stride,
    };
    Some(match access.data? {
        // Less than a dword is padded to one, and three to four.
        Data::Bytes { count, .. } if line.op().unit == Unit::VectorMemory => {
            whole(u32::from(count).max(4), u32::from(count).max(4).next_power_of_two())
        }
        Data::Bytes { count, .. } | Data::Transposed { count, .. } => whole(count.into(), 0),
        Data::Two { count, stride } => {
            let offset = |modifier| inst.modifier(modifier) as u32 * u32::from(count) * u32::from(stride);
            Footprint {
                offsets: [Modifier::Offset0, Modifier::Offset1].map(offset),
                ..whole(count.into(), 0)
            }
        }
        Data::Updated(_) => {
            let data =
                code.touches(line).iter().find(|it| it.port == Port::Data0 && it.role == Role::Read)?;
            whole(4 * data.halves.codes().len() as u32, 0)
        }
        _ => return None,
    })
}

/// Which waves two footprints meet in.
#[derive(Clone, Copy, Default)]
struct Overlap {
    in_a_wave: bool,
    across_waves: bool,
    /// The same, among the first two waves of each path, which every workgroup that needs a barrier has.
    in_first_wave: bool,
    across_first_waves: bool,
}

/// Works out and remembers which bytes footprints have, and where they meet.
struct Footprints<'a> {
    addresses: &'a Addresses,
    /// Sorted ranges, each with its wave.
    ranges: FxHashMap<Footprint, Vec<(Range<u32>, u8)>>,
    overlaps: FxHashMap<[Footprint; 2], Overlap>,
}

impl Footprints<'_> {
    fn bounds(&self, it: Footprint) -> Option<Range<u32>> {
        let (least, most) = self.addresses.bounds(it.address);
        let last_lane = it.stride * (self.addresses.lanes() as u32 - 1);
        let [low, high] = [it.offsets[0].min(it.offsets[1]), it.offsets[0].max(it.offsets[1])];
        Some(least.checked_add(low)?..most.checked_add(high)?.checked_add(last_lane + it.bytes)?)
    }

    fn overlap(&mut self, pair: [Footprint; 2]) -> Overlap {
        if let [Some(a), Some(b)] = pair.map(|it| self.bounds(it))
            && (a.end <= b.start || b.end <= a.start)
        {
            return Overlap::default();
        }
        if let Some(&known) = self.overlaps.get(&pair) {
            return known;
        }
        for it in pair {
            self.ranges.entry(it).or_insert_with(|| ranges(self.addresses, it));
        }
        let (mut overlap, [ours, theirs]) = (Overlap::default(), pair.map(|it| &self.ranges[&it]));
        let longest = theirs.iter().map(|(range, _)| range.len() as u32).max().unwrap_or(0);
        for (range, wave) in ours {
            let near =
                &theirs[theirs.partition_point(|(it, _)| it.start.saturating_add(longest) <= range.start)..];
            for (_, other) in
                near.iter().take_while(|(it, _)| it.start < range.end).filter(|(it, _)| it.end > range.start)
            {
                overlap.in_a_wave |= wave == other;
                overlap.across_waves |= wave != other;
                let ranks = [pair[0].address.rank(*wave), pair[1].address.rank(*other)];
                overlap.in_first_wave |= wave == other && ranks.contains(&0);
                overlap.across_first_waves |= wave != other && ranks[0] | ranks[1] <= 1;
            }
        }
        self.overlaps.insert(pair, overlap);
        overlap
    }
}

fn ranges(addresses: &Addresses, it: Footprint) -> Vec<(Range<u32>, u8)> {
    let mut ranges = Vec::<(Range<u32>, u8)>::new();
    for &offset in &it.offsets[usize::from(it.offsets[0] == it.offsets[1])..] {
        for (item, address) in addresses.of_each_item(it.address) {
            let (wave, lane) = ((item / addresses.lanes()) as u8, (item % addresses.lanes()) as u32);
            let start = address.wrapping_add(offset).wrapping_add(lane * it.stride);
            let end = start.saturating_add(it.bytes);
            match ranges.last_mut() {
                Some((last, of)) if *of == wave && (last.start..=last.end).contains(&start) => {
                    last.end = last.end.max(end)
                }
                _ => ranges.push((start..end, wave)),
            }
        }
    }
    ranges.sort_unstable_by_key(|(range, _)| range.start);
    ranges
}

#[derive(Clone, Copy)]
struct Access {
    by: usize,
    effect: Effect,
    footprint: Option<Footprint>,
    /// None once its own wave has waited for it.
    flight: Option<InFlight>,
    /// The last barrier at which it was in flight, with the wait that would have ended it there.
    barrier: Option<(usize, InFlight)>,
}

impl Access {
    fn key(&self) -> impl PartialEq + use<> {
        (self.effect, self.footprint, self.flight.is_some(), self.barrier.is_some())
    }
}

#[derive(Clone, Default)]
struct State(Vec<Access>);

struct Check<'a> {
    code: &'a Code<'a>,
    footprints: Footprints<'a>,
    /// Whether the accesses of a workgroup's waves can pass each other on their way to LDS.
    are_unordered: bool,
    has_several_waves: bool,
    /// What any wave has in flight at a barrier that waves come to by different paths.
    meetings: FxHashMap<usize, State>,
    has_learnt: bool,
    has_open_barrier: bool,
}

pub(super) fn check(reporter: &mut Reporter) {
    let (code, addresses) = (reporter.code, &reporter.paths.addresses);
    let has_several_waves = code.function.max_group.is_none_or(|items| items as usize > code.wave.lanes());
    // On RDNA the waves of one compute unit share one queue to LDS.
    let shares_a_queue =
        code.has(Feature::WgpMode) && code.function.descriptor.is_some_and(|it| !it.has(Setting::WGP_MODE));
    let are_unordered =
        has_several_waves && !shares_a_queue && code.lines.iter().any(|it| it.op().signals_barrier());
    let loads = || code.lines.iter().any(|it| effect(it) == Some(Effect::Load));
    if are_unordered && code.has_unit(Unit::Lds) || !code.has(Feature::SeparateWaits) && loads() {
        let footprints =
            Footprints { addresses, ranges: FxHashMap::default(), overlaps: FxHashMap::default() };
        let mut check = Check {
            code,
            footprints,
            are_unordered,
            has_several_waves,
            meetings: FxHashMap::default(),
            has_learnt: true,
            has_open_barrier: false,
        };
        while std::mem::take(&mut check.has_learnt) {
            reporter.analyse(|state: &mut State, site, report| check.step(state, site, report));
        }
        reporter.has_open_barrier =
            check.has_open_barrier && has_several_waves && code.paths.graph.blocks.len() > 1;
    }
}

impl Check<'_> {
    #[inline]
    fn step(&mut self, state: &mut State, site: Site, report: &mut dyn FnMut(Found)) {
        let (code, line) = (self.code, &self.code.lines[site.at]);
        if line.op().unit == Unit::Vector {
            return;
        }
        if let Some(waits) = code.waits(line) {
            state.end(|flight| flight.is_ended_by(waits));
        } else if line.op().signals_barrier() {
            state.0.retain(|it| it.flight.is_some());
            state.0.iter_mut().for_each(|it| it.barrier = it.flight.map(|flight| (site.at, flight)));
            self.has_open_barrier |= !state.0.is_empty();
            let ours = State(state.0.iter().map(|&it| Access { flight: None, ..it }).collect());
            for &meeting in self.footprints.addresses.meetings(site) {
                let theirs = self.meetings.entry(meeting).or_default();
                self.has_learnt |= theirs.join(&ours);
                state.join(theirs);
            }
        }
        let new = effect(line).map(|effect| {
            let address = self.footprints.addresses.at(site);
            Access {
                by: site.at,
                effect,
                footprint: address.and_then(|it| footprint(code, line, it)),
                flight: None,
                barrier: None,
            }
        });
        if let Some(new) = &new {
            state.0.retain(|earlier| self.race(earlier, new).map(&mut *report).is_none());
        }
        for ticket in
            line.facts.tickets(&line.inst).filter(|it| matches!(it.counter, Counter::Load | Counter::Lds))
        {
            let (later, capacity) = (InFlight::new(line, ticket), ticket.counter.capacity(code.target));
            state.end(|flight| !flight.outlasts(later, capacity));
            if let Some(new) = new.filter(|it| {
                it.effect == Effect::Load || self.are_unordered && ticket.counter == Counter::Lds
            }) {
                let new = Access { flight: Some(later), ..new };
                state.0.retain(|it| it.key() != new.key());
                state.0.push(new);
            }
        }
    }

    fn race(&mut self, earlier: &Access, later: &Access) -> Option<Found> {
        // A wave's loads into LDS arrive in order.
        let within =
            earlier.effect == Effect::Load && earlier.flight.is_some() && later.effect != Effect::Load;
        let commute = earlier.effect == later.effect && matches!(later.effect, Effect::Read | Effect::Atomic);
        let across = earlier.barrier.is_some() && self.has_several_waves && !commute;
        let rule = match earlier.effect {
            Effect::Load => LOAD_IN_FLIGHT,
            Effect::Read => READ_AT_BARRIER,
            Effect::Store | Effect::Atomic => STORE_AT_BARRIER,
        };
        if !(within || across) || !self.code.rules.has(rule) {
            return None;
        }
        let (is_across, is_certain) = match earlier.footprint.zip(later.footprint) {
            None => (across, false),
            Some((ours, theirs)) => {
                let overlap = self.footprints.overlap([ours, theirs]);
                let is_across = across && overlap.across_waves;
                (is_across || within && overlap.in_a_wave).then_some(())?;
                let is_met = within && overlap.in_first_wave || across && overlap.across_first_waves;
                (is_across, is_met && ours.address.has_every_lane && theirs.address.has_every_lane)
            }
        };
        let (fix_at, flight, first) = match earlier.barrier.filter(|_| is_across) {
            Some((barrier, flight)) => (Some(barrier), flight, "this is outstanding at a barrier"),
            None => (None, earlier.flight?, "this load into LDS is outstanding"),
        };
        let second = match (later.effect, is_across) {
            (Effect::Read, true) => "another wave reads its bytes here",
            (Effect::Read, false) => "its bytes are read here",
            (_, true) => "another wave writes its bytes here",
            (_, false) => "its bytes are written here",
        };
        let found =
            Found::new(rule, earlier.by, About::Pair([first, second]), Fix::Waits(flight.least_wait()));
        Some(Found { fix_at, doubt: (!is_certain).then_some(OTHER_BYTES), ..found })
    }
}

impl State {
    /// An access that ends is forgotten, unless a barrier has let other waves go past it.
    fn end(&mut self, mut has_ended: impl FnMut(&mut InFlight) -> bool) {
        self.0.retain_mut(|access| {
            access.flight.take_if(&mut has_ended);
            access.flight.is_some() || access.barrier.is_some()
        });
    }
}

impl Flow for State {
    fn join(&mut self, other: &State) -> bool {
        let ages = |it: &Access| {
            [it.flight, it.barrier.map(|(_, flight)| flight)].map(|it| it.map_or(0, |it| it.younger))
        };
        join_lists(&mut self.0, &other.0, Access::key, |known, new| {
            let is_later = ages(new) < ages(known);
            *known = if is_later { *new } else { *known };
            is_later
        })
    }

    fn has(&self, by: usize) -> bool {
        self.0.iter().any(|it| it.by == by)
    }
}
