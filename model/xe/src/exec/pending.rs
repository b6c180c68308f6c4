//! The instructions that may still be in flight, by the rules of [`crate::scoreboard`].
//!
//! The model finishes each instruction at once. Its registers stay unusable for as long as the slowest
//! hardware could need them, which is until a wait proves that it is done. Only the general registers are
//! watched.

use std::collections::VecDeque;
use std::sync::Arc;

use smallvec::SmallVec;
use wavecheck_launch::Cause;

use crate::isa::Inst;
use crate::scoreboard::{self, Dependence, File, Pipe, Queue, TokenWaits, Unit};
use crate::target::Target;

/// Bytes of the general registers.
#[derive(Clone, Default)]
pub struct ByteSet {
    /// For some runs of 64, the run's number and a bit for each byte.
    runs: SmallVec<[(u16, u64); 6]>,
    /// Those numbers modulo 64, which tells most sets apart.
    summary: u64,
}

impl ByteSet {
    /// `bytes` has a bit for each, from `place` on.
    #[inline]
    pub fn add(&mut self, place: usize, bytes: u64) {
        let bytes = u128::from(bytes) << (place % 64);
        for (run, bytes) in [(place / 64, bytes as u64), (place / 64 + 1, (bytes >> 64) as u64)] {
            match self.runs.iter_mut().rfind(|it| usize::from(it.0) == run) {
                _ if bytes == 0 => continue,
                Some((_, known)) => *known |= bytes,
                None => self.runs.push((run as u16, bytes)),
            }
            self.summary |= 1 << (run % 64);
        }
    }

    fn first_shared_byte(&self, other: &ByteSet) -> Option<usize> {
        let shared = |&(run, ours): &(u16, u64)| {
            let (_, theirs) = other.runs.iter().find(|it| it.0 == run && it.1 & ours != 0)?;
            Some(usize::from(run) * 64 + (ours & theirs).trailing_zeros() as usize)
        };
        self.runs.iter().filter_map(shared).min()
    }
}

/// What the channels that were on have touched.
#[derive(Clone, Default)]
pub struct Footprint {
    pub reads: ByteSet,
    pub writes: ByteSet,
}

impl Footprint {
    #[inline]
    pub fn clear(&mut self) {
        for ByteSet { runs, summary } in [&mut self.reads, &mut self.writes] {
            runs.clear();
            *summary = 0;
        }
    }

    #[inline]
    fn may_depend_on(&self, Footprint { reads, writes }: &Footprint) -> bool {
        self.reads.summary & writes.summary | self.writes.summary & (reads.summary | writes.summary) != 0
    }
}

/// Where an instruction runs, and what it waits for.
pub struct Timing {
    unit: Unit,
    distances: [Option<u8>; 4],
    tokens: TokenWaits,
}

impl Timing {
    pub fn of(target: Target, inst: &Inst) -> Timing {
        let (unit, distances) = (scoreboard::unit(target, inst), scoreboard::distance_waits(target, inst));
        Timing { unit, distances, tokens: scoreboard::token_waits(inst) }
    }
}

struct Issued {
    address: u64,
    touched: Arc<Footprint>,
}

struct Unordered {
    issued: Issued,
    queue: Queue,
    /// As a mask. Nothing can wait for an instruction that has none.
    token: u32,
    /// The tokens that show that it has finished: its own, and those of a chain.
    finished_by: u32,
    /// Whether the next instruction of its queue adds its token to those.
    is_chained: bool,
    /// How many rows have entered the systolic array from this instruction on.
    rows: u8,
}

pub(super) struct Pending {
    target: Target,
    /// For each of [`Pipe::ALL`], the latest first.
    pipes: [VecDeque<Issued>; 4],
    /// The oldest first.
    unordered: Vec<Unordered>,
}

impl Pending {
    pub(super) fn new(target: Target) -> Pending {
        Pending { target, pipes: Default::default(), unordered: Vec::new() }
    }

    /// Does the waits of `inst`, sees that they are enough for what it has touched, and puts it in flight.
    #[inline]
    pub(super) fn issue(
        &mut self,
        inst: &Inst,
        timing @ &Timing { unit, .. }: &Timing,
        address: u64,
        touched: Arc<Footprint>,
    ) -> Result<(), Cause> {
        self.wait(timing);
        self.check(unit, &touched)?;
        let issued = Issued { address, touched };
        match unit {
            Unit::InOrder(pipe) => {
                self.pipes[pipe as usize].truncate(usize::from(pipe.depth(self.target)) - 1);
                self.pipes[pipe as usize].push_front(issued);
            }
            Unit::OutOfOrder(queue) => {
                let token = scoreboard::owned_token(inst).map_or(0, |token| 1 << (token & 31));
                // Or else a loop could pile up instructions without a token for ever.
                self.unordered.retain(|it| it.issued.address != address);
                let (is_chained, rows) =
                    (scoreboard::finishes_before_next(inst), scoreboard::systolic_rows(inst));
                for earlier in self.unordered.iter_mut().filter(|it| it.queue == queue && it.is_chained) {
                    earlier.finished_by |= token;
                    earlier.is_chained = queue == Queue::Systolic || token == 0;
                    earlier.rows = earlier.rows.saturating_add(rows);
                }
                self.unordered.push(Unordered { issued, queue, token, finished_by: token, is_chained, rows });
            }
            Unit::None => {}
        }
        Ok(())
    }

    pub(super) fn note_jump(&mut self) {
        let emptied = Pipe::ALL.into_iter().filter(|&pipe| !Unit::InOrder(pipe).outlasts_jump());
        emptied.for_each(|pipe| self.pipes[pipe as usize].clear());
    }

    #[inline]
    fn wait(&mut self, &Timing { distances, tokens: waits, .. }: &Timing) {
        for (pipe, distance) in self.pipes.iter_mut().zip(distances) {
            distance.into_iter().for_each(|count| pipe.truncate(usize::from(count).saturating_sub(1)));
        }
        if self.unordered.iter().all(|it| waits.read & it.finished_by == 0) {
            return;
        }
        for at in 0..self.unordered.len() {
            let Unordered { queue, token, .. } = self.unordered[at];
            if waits.read & token != 0 {
                let earlier = self.unordered[..=at].iter_mut().filter(|it| it.queue == queue);
                earlier.for_each(|it| Arc::make_mut(&mut it.issued.touched).reads = ByteSet::default());
            }
        }
        self.unordered.retain(|it| waits.finished & it.finished_by == 0);
    }

    #[inline]
    fn check(&self, unit: Unit, now: &Footprint) -> Result<(), Cause> {
        for (pipe, all) in Pipe::ALL.into_iter().zip(&self.pipes) {
            for issued in all.iter().filter(|it| now.may_depend_on(&it.touched)) {
                self.check_pair((Unit::InOrder(pipe), issued), unit, now)?;
            }
        }
        let is_ready = |it: &Unordered| {
            unit == Unit::OutOfOrder(Queue::Systolic)
                && scoreboard::is_systolic_result_ready(self.target, it.rows)
        };
        for it in self.unordered.iter().filter(|it| now.may_depend_on(&it.issued.touched) && !is_ready(it)) {
            self.check_pair((Unit::OutOfOrder(it.queue), &it.issued), unit, now)?;
        }
        Ok(())
    }

    fn check_pair(
        &self,
        (theirs, Issued { address, touched }): (Unit, &Issued),
        unit: Unit,
        now: &Footprint,
    ) -> Result<(), Cause> {
        let clashes = [
            (Dependence::ReadAfterWrite, &touched.writes, &now.reads, "writes"),
            (Dependence::WriteAfterWrite, &touched.writes, &now.writes, "writes"),
            (Dependence::WriteAfterRead, &touched.reads, &now.writes, "reads"),
        ];
        for (dependence, earlier, later, did) in clashes {
            if dependence.needs_wait(File::General, theirs, unit)
                && let Some(byte) = earlier.first_shared_byte(later)
            {
                let register = format!("r{}", byte / self.target.register_bytes() as usize);
                return Err(Cause::NotAwaited { register, earlier: *address, did });
            }
        }
        Ok(())
    }
}
