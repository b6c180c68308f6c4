//! The usual load or store, in runs of lanes whose bytes lie side by side. A run has one check and one copy.
//!
//! An access that has an undefined bit or a fault is left to the lanes' own turns. Some of it may have been done to LDS
//! by then, but doing that again changes nothing, so they find the fault where the reference does.

use std::ops::Range;

use wavecheck_amd::exec::step::{Access, Address, MemoryPart, Source, Transfer};
use wavecheck_amd::function::{BufferDescriptor, BufferRules, Location};
use wavecheck_core::lanes::LaneMask;
use wavecheck_core::value::{Value, low_bits};
use wavecheck_launch::{Order, Space, Workgroup};

use super::lanewise::{Column, Feed};
use super::registers::{for_blocks_of, lanes_where};
use super::wave::{Context, Wave};
use crate::engine::Port;
use crate::engine::vectorised::vectorised;

const MOST_LANE_BYTES: usize = 16;

/// Where each lane's first part is.
pub(super) struct Places {
    /// The lanes that reach memory. A buffer's descriptor may forbid that to other active ones.
    lanes: LaneMask,
    /// With one more at the start, so that each lane can be compared with the one before.
    addresses: [u64; 65],
}

/// Room for one access.
pub(super) struct Staging {
    places: Places,
    /// The parts of one lane after those of another.
    bytes: [u8; 64 * MOST_LANE_BYTES],
    spare: Column,
}

impl Default for Staging {
    fn default() -> Staging {
        Staging {
            places: Places { lanes: LaneMask::NONE, addresses: [0; 65] },
            bytes: [0; _],
            spare: Column::default(),
        }
    }
}

/// The parts of an access, which all have one size.
#[derive(Clone, Copy)]
struct Parts<'a>(&'a [MemoryPart]);

impl<'a> Parts<'a> {
    fn bytes(self) -> usize {
        self.0.len() * self.0[0].size
    }

    fn is_contiguous(self) -> bool {
        self.0.windows(2).all(|pair| pair[1].offset == pair[0].offset + pair[0].size as i64)
    }
}

impl Places {
    #[inline(always)]
    fn of(&self, lane: usize) -> u64 {
        self.addresses[lane + 1]
    }

    /// The address of each run, and its place among the staged bytes.
    #[inline(always)]
    fn runs(&self, lane_bytes: usize) -> impl Iterator<Item = (u64, Range<usize>)> + Clone {
        let follows = |lane: usize| self.of(lane).wrapping_sub(self.addresses[lane]) == lane_bytes as u64;
        let joined = lanes_where(self.lanes, follows) & LaneMask(self.lanes.0 << 1);
        let (mut starts, mut ends) = ((self.lanes - joined).0, self.lanes.0 & !(joined.0 >> 1));
        std::iter::from_fn(move || {
            let (start, end) = (LaneMask(starts).lowest()?, ends.trailing_zeros() as usize + 1);
            (starts, ends) = (starts & (starts - 1), ends & (ends - 1));
            Some((self.of(start), start * lane_bytes..end * lane_bytes))
        })
    }
}

impl Wave {
    #[inline]
    pub(super) fn access_in_runs(
        &mut self,
        access: &Access,
        context: &mut Context,
        group: &mut Workgroup,
    ) -> Option<()> {
        let Context { dispatch, memory, staging, lds_lanes, .. } = context;
        (dispatch.launch.order == Order::Ascending).then_some(())?;
        *lds_lanes = if access.space == Some(Space::Shared) { self.exec() } else { LaneMask::NONE };
        vectorised(
            &mut **staging,
            #[inline(always)]
            move |staging| match &access.transfer {
                Transfer::Load(parts) => self.load_runs(access, Parts(parts), staging, memory, group),
                Transfer::Store(parts) => self.store_runs(access, Parts(parts), staging, memory, group),
                Transfer::Atomic { .. } | Transfer::Rare(_) => None,
            },
        )
    }

    #[inline(always)]
    fn load_runs(
        &mut self,
        access: &Access,
        parts: Parts,
        Staging { places, bytes, spare }: &mut Staging,
        memory: &Port,
        group: &mut Workgroup,
    ) -> Option<()> {
        self.locate_lanes(access, parts, places, spare)?;
        let lane_bytes = parts.bytes();
        if places.lanes != self.exec() {
            bytes.fill(0);
        }
        if access.space != Some(Space::Shared) {
            memory.load_runs(places.runs(lane_bytes), bytes)?;
        } else if parts.is_contiguous() {
            places
                .runs(lane_bytes)
                .try_for_each(|(address, run)| load_shared(group, address, &mut bytes[run]))?;
        } else {
            // These are the instructions with two offsets.
            let second = (parts.0[parts.0.len() / 2].offset - parts.0[0].offset) as u64;
            for lane in places.lanes.iter() {
                let (low, high) = bytes[lane * lane_bytes..][..lane_bytes].split_at_mut(lane_bytes / 2);
                load_shared(group, places.of(lane), low)?;
                load_shared(group, places.of(lane).wrapping_add(second), high)?;
            }
        }
        let exec = self.exec();
        for (n, &MemoryPart { size, signed, register, .. }) in parts.0.iter().enumerate() {
            let (row, words, halves) = (&mut spare.low, bytes.as_chunks().0, bytes.as_chunks().0);
            match (size, parts.0.len(), signed) {
                (4, 1, _) => for_blocks_of(exec, |lane| row[lane] = u32::from_le_bytes(words[lane])),
                (4, count, _) => for_blocks_of(exec, |lane| {
                    row[lane] = u32::from_le_bytes(words[(lane * count + n) % words.len()])
                }),
                (2, _, false) => {
                    for_blocks_of(exec, |lane| row[lane] = u16::from_le_bytes(halves[lane]).into())
                }
                (2, _, true) => {
                    for_blocks_of(exec, |lane| row[lane] = i16::from_le_bytes(halves[lane]) as u32)
                }
                (_, _, false) => for_blocks_of(exec, |lane| row[lane] = bytes[lane].into()),
                (_, _, true) => for_blocks_of(exec, |lane| row[lane] = bytes[lane] as i8 as u32),
            }
            self.write_lanes(&register, exec, spare.view());
        }
        Some(())
    }

    #[inline(always)]
    fn store_runs(
        &mut self,
        access: &Access,
        parts: Parts,
        Staging { places, bytes, spare }: &mut Staging,
        memory: &Port,
        group: &mut Workgroup,
    ) -> Option<()> {
        let (size, count) = (parts.0.first()?.size, parts.0.len());
        (size == 4 || access.space == Some(Space::Shared)).then_some(())?;
        self.locate_lanes(access, parts, places, spare)?;
        let words = bytes.as_chunks_mut().0;
        for (n, part) in parts.0.iter().enumerate() {
            let (source, mut tainted) = (part.register.as_source(), LaneMask::NONE);
            let row = self.view(Feed::of(&source), &source, spare, &mut tainted).low;
            (tainted & places.lanes).is_empty().then_some(())?;
            match count {
                1 => for_blocks_of(places.lanes, |lane| words[lane] = row[lane].to_le_bytes()),
                _ => for_blocks_of(places.lanes, |lane| {
                    words[(lane * count + n) % words.len()] = row[lane].to_le_bytes()
                }),
            }
        }
        if access.space != Some(Space::Shared) {
            return memory.store_runs(places.runs(parts.bytes()), bytes);
        }
        for lane in places.lanes.iter() {
            for (part, &word) in parts.0.iter().zip(&words[lane * count..]) {
                let address = places.of(lane).wrapping_add_signed(part.offset - parts.0[0].offset);
                let value = Value::new(u32::from_le_bytes(word).into());
                // A size that is known lets the loops over bytes be unrolled.
                if size == 4 {
                    store_shared(group, address, 4, value)?
                } else {
                    store_shared(group, address, size, value)?
                }
            }
        }
        Some(())
    }

    #[inline(always)]
    fn locate_lanes(
        &self,
        access: &Access,
        parts: Parts,
        places: &mut Places,
        spare: &mut Column,
    ) -> Option<()> {
        let (&MemoryPart { offset, size, .. }, exec) = (parts.0.first()?, self.exec());
        let has_one_size =
            if parts.0.len() == 1 { size.is_power_of_two() } else { parts.0.iter().all(|it| it.size == 4) };
        (has_one_size && parts.bytes() <= MOST_LANE_BYTES).then_some(())?;
        let (addresses, mut tainted) = (places.addresses.last_chunk_mut::<64>()?, LaneMask::NONE);
        places.lanes = exec;
        match (&access.address, access.space) {
            (_, Some(Space::Scratch)) | (Address::ByLane(_), _) => return None,
            (_, space) if space != Some(Space::Shared) && !parts.is_contiguous() => return None,
            (Address::Sum(terms), _) => {
                for_blocks_of(exec, |lane| addresses[lane] = offset as u64);
                for term in terms.iter().filter(|term| term.width > 0) {
                    let view = self.view(Feed::of(term), term, spare, &mut tainted);
                    let mut add = |lane: usize, width| {
                        addresses[lane] = addresses[lane].wrapping_add(view.get(lane, width))
                    };
                    if term.width > 32 {
                        for_blocks_of(exec, |lane| add(lane, 64))
                    } else {
                        for_blocks_of(exec, |lane| add(lane, 32))
                    }
                }
            }
            (Address::Buffer { descriptor, rules, index, offset: own, scalar_offset }, _) => {
                let (start, limit) =
                    self.raw_buffer(*descriptor, *rules, scalar_offset).filter(|_| index.width == 0)?;
                let feed = if own.width == 0 { Feed::Constant(0) } else { Feed::of(own) };
                let offsets = self.view(feed, own, spare, &mut tainted).low;
                let first = |lane: usize| u64::from(offsets[lane].wrapping_add(offset as u32));
                let end = |lane: usize| first(lane) + parts.bytes() as u64;
                places.lanes = lanes_where(exec, |lane| end(lane) <= limit);
                // Each part is checked by itself, so a lane at the end of the buffer may have some that are in.
                let is_split = |lane: usize| (first(lane) < limit) | (end(lane) > 1 << 32);
                lanes_where(exec - places.lanes, is_split).is_empty().then_some(())?;
                for_blocks_of(exec, |lane| addresses[lane] = start + first(lane));
            }
        }
        (tainted & exec).is_empty().then_some(())
    }

    /// The address from which a lane's offset counts, and the offset at which the buffer ends.
    fn raw_buffer(&self, first: usize, rules: BufferRules, scalar_offset: &Source) -> Option<(u64, u64)> {
        let descriptor = BufferDescriptor([0, 2].map(|half| self.scalars.get(first + half, 64)));
        descriptor.is_raw(rules).ok().filter(|&is_raw| is_raw)?;
        let (base, records) =
            (descriptor.0[0].defined()? & low_bits(48), descriptor.0[1].defined()? & low_bits(32));
        let scalar_offset = self.read_uniform(scalar_offset).defined()?;
        Some((base + scalar_offset, Location::raw_limit(records, scalar_offset)))
    }
}

#[inline(always)]
fn load_shared(group: &mut Workgroup, address: u64, into: &mut [u8]) -> Option<()> {
    into.copy_from_slice(group.lds.defined(address, into.len())?);
    group.arrivals.check(address, into.len()).ok()?;
    group.races.note_load(address, into.len()).ok()
}

#[inline(always)]
fn store_shared(group: &mut Workgroup, address: u64, size: usize, value: Value) -> Option<()> {
    let old = group.lds.load(address, size)?;
    group.arrivals.check(address, size).ok()?;
    group.races.note_store(address, size, old, value).ok()?;
    group.lds.store(address, size, value)
}
