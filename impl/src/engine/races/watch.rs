//! What one attempt at a launch records of global memory.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use wavecheck_launch::{
    Access, Cause, Conflict, Effect, Fence, GlobalRace, HappensBefore, Launch, Line, Marking, Site,
    Unordered, Workgroup,
};

use super::footprint::{Footprint, Touch};
use crate::engine::memory::locked;
use crate::engine::{Memory, Snapshot};

/// An address, and what it held before the launch.
type Saved = (u64, Snapshot);

const PAGE_BYTES: u64 = 4096;
const PAGE_LINES: usize = (PAGE_BYTES / Line::BYTES) as usize;
/// After so many buffers were guessed wrongly, no more is.
const MOST_WRONG_GUESSES: usize = 3;

/// Which guesses an attempt does without.
#[derive(Clone, Default)]
pub(super) struct Plan {
    pub(super) is_serial: bool,
    sees_all_loads: bool,
    /// The windows of the buffers that are known to be both loaded from and stored to.
    updated: Vec<usize>,
}

impl Plan {
    pub(super) fn without_guesses() -> Plan {
        Plan { is_serial: true, sees_all_loads: true, updated: Vec::new() }
    }
}

/// Its first access decides.
enum Buffer {
    OnlyLoaded,
    OfHost(Pages),
    Watched(Pages),
}

const CHUNK_WINDOWS: usize = 128;

type Chunk = [OnceLock<Box<Buffer>>; CHUNK_WINDOWS];

struct Pages {
    start: u64,
    size: u64,
    pages: Box<[OnceLock<Box<Page>>]>,
}

struct Page {
    /// What it held before the attempt's first store to it. Zeros take no room.
    saved: OnceLock<Snapshot>,
    lines: Mutex<[Line; PAGE_LINES]>,
}

impl Pages {
    #[inline]
    fn at(&self, address: u64) -> Option<&Page> {
        let new = || {
            Box::new(Page { saved: OnceLock::new(), lines: std::array::from_fn(|_| Line::default()).into() })
        };
        Some(self.pages.get((address.wrapping_sub(self.start) / PAGE_BYTES) as usize)?.get_or_init(new))
    }

    /// The address and the size of the page with this index.
    fn extent(&self, index: u64) -> (u64, usize) {
        (self.start + index * PAGE_BYTES, PAGE_BYTES.min(self.size - index * PAGE_BYTES) as usize)
    }
}

pub(in crate::engine) struct Watch<'a> {
    launch: &'a Launch,
    memory: &'a Memory,
    plan: Plan,
    of_host: &'a [u64],
    /// By their windows, in chunks that are made when needed: a long run has many windows, and a launch uses few.
    buffers: Box<[OnceLock<Box<Chunk>>]>,
    /// Only a serial attempt has one.
    order: Option<Mutex<HappensBefore>>,
    has_failed: AtomicBool,
    next_plan: Mutex<Plan>,
    /// What was overwritten in buffers that have no pages, the oldest first.
    strays: Mutex<Vec<Saved>>,
}

impl<'a> Watch<'a> {
    pub(super) fn new(launch: &'a Launch, memory: &'a Memory, plan: Plan, of_host: &'a [u64]) -> Watch<'a> {
        Watch {
            launch,
            memory,
            of_host,
            buffers: (0..memory.windows().div_ceil(CHUNK_WINDOWS)).map(|_| OnceLock::new()).collect(),
            order: plan.is_serial.then(Mutex::default),
            has_failed: false.into(),
            next_plan: plan.clone().into(),
            strays: Mutex::default(),
            plan,
        }
    }

    #[inline]
    fn buffer(&self, address: u64, is_store: bool) -> Option<&Buffer> {
        let (window, offset) = Memory::locate(address);
        let classify = || {
            let Plan { sees_all_loads, updated, .. } = &self.plan;
            let start = address.wrapping_sub(offset);
            let pages = |size: u64| Pages {
                start,
                size,
                pages: (0..size.div_ceil(PAGE_BYTES)).map(|_| OnceLock::new()).collect(),
            };
            Box::new(match self.memory.writable_size(address) {
                Some(size) if self.of_host.contains(&start) => {
                    self.require_serial();
                    Buffer::OfHost(pages(size))
                }
                Some(size) if is_store || *sees_all_loads || updated.contains(&window) => {
                    Buffer::Watched(pages(size))
                }
                _ => Buffer::OnlyLoaded,
            })
        };
        let new = || Box::new([const { OnceLock::new() }; CHUNK_WINDOWS]);
        Some(
            self.buffers.get(window / CHUNK_WINDOWS)?.get_or_init(new)[window % CHUNK_WINDOWS]
                .get_or_init(classify),
        )
    }

    fn fail(&self, amend: impl FnOnce(&mut Plan)) {
        amend(&mut locked(&self.next_plan));
        self.has_failed.store(true, Relaxed);
    }

    fn require_serial(&self) {
        if !self.plan.is_serial {
            self.fail(|plan| plan.is_serial = true);
        }
    }

    #[inline]
    pub(in crate::engine) fn sees_loads(&self, address: u64) -> bool {
        matches!(self.buffer(address, false), Some(Buffer::Watched(_)))
    }

    /// Saves what the store would destroy. Says whether the rest of its page is safe too.
    #[inline]
    pub(in crate::engine) fn before_store(&self, address: u64, size: usize) -> bool {
        let Some(buffer) = self.buffer(address, true) else { return false };
        let (Buffer::Watched(pages) | Buffer::OfHost(pages)) = buffer else {
            self.misjudged(address, size);
            return false;
        };
        if self.plan.is_serial && self.plan.sees_all_loads && self.memory.trial.is_none() {
            return true;
        }
        for address in [address, address.wrapping_add(size as u64 - 1)] {
            let Some(page) = pages.at(address) else { continue };
            page.saved.get_or_init(|| {
                let (start, size) = pages.extent((address - pages.start) / PAGE_BYTES);
                let saved = self.memory.snapshot(start, size).unwrap_or_default();
                let is_zero = saved.bytes.iter().fold(0, |all, byte| all | byte) == 0;
                if is_zero { Snapshot { bytes: Vec::new(), ..saved } } else { saved }
            });
        }
        true
    }

    /// The same for one of many stores. `saved` are addresses that earlier calls have seen to.
    #[inline]
    pub(in crate::engine) fn before_store_outside(&self, saved: &mut Range<u64>, address: u64, size: usize) {
        if address < saved.start || address + size as u64 > saved.end {
            let page = address - address % PAGE_BYTES;
            *saved = if self.before_store(address, size) { page..page + PAGE_BYTES } else { 0..0 };
        }
    }

    /// For a store to a buffer that was taken to be only loaded from.
    #[cold]
    fn misjudged(&self, address: u64, size: usize) {
        if self.memory.writable_size(address).is_none() {
            return;
        }
        let (window, _) = Memory::locate(address);
        let mut strays = locked(&self.strays);
        strays.extend(self.memory.snapshot(address, size).map(|saved| (address, saved)));
        self.fail(|plan| {
            plan.updated.extend(Some(window).filter(|it| !plan.updated.contains(it)));
            plan.sees_all_loads |= plan.updated.len() > MOST_WRONG_GUESSES;
        });
    }

    #[inline]
    pub(in crate::engine) fn fence(&self, group: &Workgroup, fence: Fence) {
        self.order.iter().for_each(|order| locked(order).fence(group, fence));
    }

    /// Empties the footprint of an instruction by the wave whose turn it is. It also fails once a guess has.
    #[inline]
    pub(in crate::engine) fn check(
        &self,
        footprint: &mut Footprint,
        group: &mut Workgroup,
        instruction: u64,
        marking: Marking,
    ) -> Result<(), Cause> {
        let checked = if footprint.0.is_empty() {
            Ok(())
        } else {
            self.record(&footprint.0, group, instruction, marking)
        };
        footprint.0.clear();
        if self.has_failed.load(Relaxed) {
            return Err(Cause::Unsupported("an attempt that is to be repeated".into()));
        }
        checked
    }

    fn record(
        &self,
        touches: &[Touch],
        group: &mut Workgroup,
        instruction: u64,
        marking: Marking,
    ) -> Result<(), Cause> {
        let (mut order, mut outcome) = (self.order.as_ref().map(locked), Ok(()));
        for touches in touches.chunk_by(|a, b| a.line / PAGE_BYTES == b.line / PAGE_BYTES) {
            let Some(mut lines) = self.lines(touches[0].line) else { continue };
            for &Touch { line: address, effect, bytes, changed } in touches {
                let line = &mut lines[(address / Line::BYTES) as usize % PAGE_LINES];
                for (changes, bytes) in
                    [(true, changed), (false, bytes & !changed)].into_iter().filter(|it| it.1 != 0)
                {
                    let access = Access::new(group, instruction, marking, (effect, changes), bytes);
                    match line.note(access, group, order.as_deref_mut()) {
                        Err(Conflict::Shared) => self.require_serial(),
                        Err(Conflict::Race { byte, earlier, lacks }) if outcome.is_ok() => {
                            // Other workgroups may have seen this access, which is now in no record.
                            self.require_serial();
                            let trial = self.memory.trial.as_ref().filter(|_| earlier.group == access.group);
                            if !trial.is_some_and(|trial| trial.lets_pass([effect, earlier.effect])) {
                                outcome = Err(self.race(address + u64::from(byte), effect, earlier, lacks));
                            }
                        }
                        _ => {}
                    }
                }
            }
        }
        outcome
    }

    fn lines(&self, address: u64) -> Option<MutexGuard<'_, [Line; PAGE_LINES]>> {
        let Buffer::Watched(pages) = self.buffer(address, true)? else { return None };
        Some(locked(&pages.at(address)?.lines))
    }

    /// The scheduler adds the text of the earlier instruction.
    #[cold]
    fn race(&self, address: u64, effect: Effect, earlier: Access, lacks: Unordered) -> Cause {
        let site = Site {
            address: earlier.instruction.into(),
            instruction: String::new(),
            group: self.launch.group_id(earlier.group.into()).unwrap_or_default(),
            wave: earlier.wave.into(),
        };
        let (place, effects) = (self.memory.describe(address), [effect, earlier.effect]);
        Cause::GlobalRace(Box::new(GlobalRace { place, effects, lacks, earlier: site }))
    }

    /// The plan for the next attempt, if a guess has failed.
    pub(super) fn next_plan(&self) -> Option<Plan> {
        self.has_failed.load(Relaxed).then(|| locked(&self.next_plan).clone())
    }

    /// What to write back, in order, to undo the attempt.
    pub(super) fn into_undo(self) -> Vec<Saved> {
        let mut saved = self.strays.into_inner().unwrap_or_else(PoisonError::into_inner);
        saved.reverse();
        for buffer in self
            .buffers
            .iter()
            .filter_map(OnceLock::get)
            .flat_map(|chunk| chunk.iter())
            .filter_map(OnceLock::get)
        {
            let (Buffer::Watched(pages) | Buffer::OfHost(pages)) = &**buffer else { continue };
            for (index, page) in (0..).zip(&pages.pages) {
                let Some(mut held) = page.get().and_then(|page| page.saved.get()).cloned() else { continue };
                let (address, size) = pages.extent(index);
                held.bytes.resize(size, 0);
                saved.push((address, held));
            }
        }
        saved
    }
}
