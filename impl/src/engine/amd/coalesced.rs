//! The usual load or store, by the [`Places`] of its lanes.

use std::ops::Range;

use wavecheck_amd::exec::step::{Access, Address, MemoryPart, Source, Transfer};
use wavecheck_amd::function::{BufferDescriptor, BufferRules, Location};
use wavecheck_core::lanes::LaneMask;
use wavecheck_core::value::low_bits;
use wavecheck_launch::{Order, Space, Workgroup};

use super::lanewise::{Column, Feed};
use super::wave::{Context, Wave};
use crate::engine::Port;
use crate::engine::blocks::{for_blocks_of, lanes_where};
use crate::engine::places::{Places, Staged, load_shared, store_shared};
use crate::engine::vectorised::vectorised;

/// Room for one access.
pub(super) struct Staging {
    places: Places,
    bytes: Staged,
    spare: Column,
}

impl Default for Staging {
    fn default() -> Staging {
        Staging { places: Places::default(), bytes: [0; _], spare: Column::default() }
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

    /// [`Places::in_pieces`], also for the instructions with two offsets.
    #[inline(always)]
    fn in_pieces(self, places: &Places, mut each: impl FnMut(u64, Range<usize>) -> Option<()>) -> Option<()> {
        if self.is_contiguous() {
            return places.in_pieces(self.bytes(), each);
        }
        let second = (self.0[self.0.len() / 2].offset - self.0[0].offset) as u64;
        for lane in places.lanes.iter() {
            for (half, offset) in [(0, 0), (1, second)] {
                let (address, number) = (places.of(lane).wrapping_add(offset), 2 * lane + half);
                match self.bytes() {
                    8 => each(address, 4 * number..4 * number + 4)?,
                    _ => each(address, 8 * number..8 * number + 8)?,
                }
            }
        }
        Some(())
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
        } else {
            parts.in_pieces(
                places,
                #[inline(always)]
                |address, piece| load_shared(group, address, &mut bytes[piece]),
            )?;
        }
        let exec = self.exec();
        for (n, &MemoryPart { size, signed, register, .. }) in parts.0.iter().enumerate() {
            let (row, words, halves) = (&mut spare.low, bytes.as_chunks().0, bytes.as_chunks().0);
            let word = |lane: usize, count: usize| u32::from_le_bytes(words[lane * count + n % count]);
            match (size, parts.0.len(), signed) {
                // With a count that it knows, the compiler shuffles and does not gather.
                (4, 1, _) => for_blocks_of(exec, |lane| row[lane] = word(lane, 1)),
                (4, 2, _) => for_blocks_of(exec, |lane| row[lane] = word(lane, 2)),
                (4, 4, _) => for_blocks_of(exec, |lane| row[lane] = word(lane, 4)),
                (4, ..) => for_blocks_of(exec, |lane| row[lane] = word(lane, 3)),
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
        self.locate_lanes(access, parts, places, spare)?;
        for (n, part) in parts.0.iter().enumerate() {
            let (lanes, mut tainted) = (places.lanes, LaneMask::NONE);
            let row = self.view(&Feed::of(&part.register.as_source()), spare, &mut tainted).low;
            (tainted & lanes).is_empty().then_some(())?;
            match (part.size, parts.0.len()) {
                (4, 1) => {
                    for_blocks_of(lanes, |lane| bytes.as_chunks_mut().0[lane] = row[lane].to_le_bytes())
                }
                (4, count) => {
                    let words = bytes.as_chunks_mut().0;
                    for_blocks_of(lanes, |lane| {
                        words[(lane * count + n) % words.len()] = row[lane].to_le_bytes()
                    })
                }
                (2, _) => for_blocks_of(lanes, |lane| {
                    bytes.as_chunks_mut().0[lane] = (row[lane] as u16).to_le_bytes()
                }),
                _ => for_blocks_of(lanes, |lane| bytes[lane] = row[lane] as u8),
            }
        }
        if access.space != Some(Space::Shared) {
            return memory.store_runs(places.runs(parts.bytes()), bytes);
        }
        parts.in_pieces(
            places,
            #[inline(always)]
            |address, piece| store_shared(group, address, &bytes[piece]),
        )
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
        (has_one_size && parts.bytes() <= Places::MOST_LANE_BYTES).then_some(())?;
        let (addresses, mut lanes, mut tainted) = (places.addresses(), exec, LaneMask::NONE);
        match (&access.address, access.space) {
            (_, Some(Space::Scratch)) | (Address::ByLane(_), _) => return None,
            (_, space) if space != Some(Space::Shared) && !parts.is_contiguous() => return None,
            (Address::Sum(terms), _) => {
                for_blocks_of(exec, |lane| addresses[lane] = offset as u64);
                for term in terms.iter().filter(|term| term.width > 0) {
                    let view = self.view(&Feed::of(term), spare, &mut tainted);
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
                let feed = if own.width == 0 { Feed::Word(0) } else { Feed::of(own) };
                let offsets = self.view(&feed, spare, &mut tainted).low;
                let first = |lane: usize| u64::from(offsets[lane].wrapping_add(offset as u32));
                let end = |lane: usize| first(lane) + parts.bytes() as u64;
                lanes = lanes_where(exec, |lane| end(lane) <= limit);
                // Each part is checked by itself, so a lane at the end of the buffer may have some that are in.
                let is_split = |lane: usize| (first(lane) < limit) | (end(lane) > 1 << 32);
                lanes_where(exec - lanes, is_split).is_empty().then_some(())?;
                for_blocks_of(exec, |lane| addresses[lane] = start + first(lane));
            }
        }
        places.lanes = lanes;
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
