//! The instructions that may still be in flight, by the rules of [`crate::scoreboard`].
//!
//! The model finishes each instruction at once. Its registers stay unusable for as long as the slowest
//! hardware could need them, which is until a wait proves that it is done. Only the general registers are
//! watched.

use std::collections::VecDeque;

use smallvec::SmallVec;
use wavecheck_launch::Cause;

use crate::isa::Inst;
use crate::scoreboard::{self, Dependence, File, Pipe, Queue, Unit};
use crate::target::Target;

/// Bytes of the general registers: for some runs of 64, the run's number and a bit for each byte.
#[derive(Clone, Default)]
pub struct ByteSet(SmallVec<[(u16, u64); 4]>);

impl ByteSet {
    /// `size` is at most 8.
    #[inline]
    pub fn add(&mut self, place: usize, size: usize) {
        let bits = ((1_u128 << size) - 1) << (place % 64);
        self.add_to_run((place / 64) as u16, bits as u64);
        if bits >> 64 != 0 {
            self.add_to_run((place / 64) as u16 + 1, (bits >> 64) as u64);
        }
    }

    #[inline]
    fn add_to_run(&mut self, run: u16, bits: u64) {
        match self.0.iter_mut().rfind(|it| it.0 == run) {
            Some((_, known)) => *known |= bits,
            None => self.0.push((run, bits)),
        }
    }

    #[inline]
    fn shared_byte(&self, other: &ByteSet) -> Option<usize> {
        self.0.iter().find_map(|&(run, ours)| {
            let (_, theirs) = other.0.iter().find(|it| it.0 == run && it.1 & ours != 0)?;
            Some(usize::from(run) * 64 + (ours & theirs).trailing_zeros() as usize)
        })
    }
}

/// What the channels that were on have touched.
#[derive(Clone, Default)]
pub struct Footprint {
    pub reads: ByteSet,
    pub writes: ByteSet,
}

struct Issued {
    address: u64,
    touched: Footprint,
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
    pub(super) fn issue(&mut self, inst: &Inst, address: u64, touched: Footprint) -> Result<(), Cause> {
        self.wait(inst);
        let unit = scoreboard::unit(self.target, inst);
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

    fn wait(&mut self, inst: &Inst) {
        for (pipe, distance) in self.pipes.iter_mut().zip(scoreboard::distance_waits(self.target, inst)) {
            distance.into_iter().for_each(|count| pipe.truncate(usize::from(count).saturating_sub(1)));
        }
        let waits = scoreboard::token_waits(inst);
        for at in 0..self.unordered.len() {
            let Unordered { queue, token, .. } = self.unordered[at];
            if waits.read & token != 0 {
                let earlier = self.unordered[..=at].iter_mut().filter(|it| it.queue == queue);
                earlier.for_each(|it| it.issued.touched.reads = ByteSet::default());
            }
        }
        self.unordered.retain(|it| waits.finished & it.finished_by == 0);
    }

    fn check(&self, unit: Unit, now: &Footprint) -> Result<(), Cause> {
        let in_order = Pipe::ALL
            .into_iter()
            .zip(&self.pipes)
            .flat_map(|(pipe, all)| all.iter().map(move |it| (Unit::InOrder(pipe), it)));
        let is_ready = |it: &Unordered| {
            unit == Unit::OutOfOrder(Queue::Systolic)
                && scoreboard::is_systolic_result_ready(self.target, it.rows)
        };
        let unordered = self
            .unordered
            .iter()
            .filter(|it| !is_ready(it))
            .map(|it| (Unit::OutOfOrder(it.queue), &it.issued));
        for (theirs, Issued { address, touched }) in in_order.chain(unordered) {
            let clashes = [
                (Dependence::ReadAfterWrite, &touched.writes, &now.reads, "writes"),
                (Dependence::WriteAfterWrite, &touched.writes, &now.writes, "writes"),
                (Dependence::WriteAfterRead, &touched.reads, &now.writes, "reads"),
            ];
            for (dependence, earlier, later, did) in clashes {
                if dependence.needs_wait(File::General, theirs, unit)
                    && let Some(byte) = earlier.shared_byte(later)
                {
                    let register = format!("r{}", byte / self.target.register_bytes() as usize);
                    return Err(Cause::NotAwaited { register, earlier: *address, did });
                }
            }
        }
        Ok(())
    }
}
