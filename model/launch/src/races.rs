//! Finds races on LDS: two waves touch one byte with no barrier between, and one changes it.
//!
//! Atomic operations race only with loads and stores, and a compare-and-swap with no load, since the loop around one
//! starts with that. They also order waves: one that reads an atomic's result is taken to follow all that have done one.
//!
//! A barrier orders what a wave has finished when it signals. So a store that is then in flight counts as made
//! after the barrier too, as does any access between the signal and the wait of a split barrier.

use std::ops::Range;

use smallvec::SmallVec;
use wavecheck_core::lanes::LaneMask;
use wavecheck_core::value::{Value, low_bits};

use crate::{Cause, Progress, Returns};

/// A set of the waves of a workgroup.
pub(crate) type Waves = u64;

/// Places in each of a wave's two queues to LDS: that whose operations end in order, and the other.
type InFlight = [Range<u64>; 2];

/// What one wave has done to a [`Line`], with a bit for each byte.
#[derive(Clone, Copy, Default)]
struct Uses {
    wave: Waves,
    read: u64,
    /// Where it wrote the value which the byte has now.
    written: u64,
    /// Where it has made an atomic change.
    updated: u64,
}

/// The uses of [`Races::MOST_BYTES`] aligned bytes since one barrier.
#[derive(Clone, Default)]
struct Line {
    /// The number of barriers before them.
    interval: u32,
    /// The bytes that any of them has written or updated.
    changed: u64,
    uses: SmallVec<[Uses; 4]>,
}

/// The bytes of an access that lie in one line.
#[derive(Clone, Copy)]
struct Part {
    line: usize,
    bytes: u64,
    /// Those that it changes.
    changed: u64,
}

/// Its default watches nothing, as for a workgroup of one wave.
#[derive(Default)]
pub struct Races {
    lines: Vec<Line>,
    /// For each byte, that of the last store which changed it.
    tickets: Vec<u32>,
    interval: u32,
    wave: Waves,
    /// The waves that have done an atomic operation since the last barrier.
    released: Waves,
    /// Whether the last was a compare-and-swap.
    compares: bool,
    /// For each wave, those that it is known to follow, and itself.
    followed: Vec<Waves>,
    signalled: Waves,
    /// The accesses between a signal and a wait.
    late: Vec<(Waves, Part)>,
    /// The queue and the place of the store that is being made, as a number. It is 0 if that ends at once.
    ticket: u32,
    /// For each wave, the places that were in flight at its signal of the last barrier, and of the next.
    in_flight: Vec<[InFlight; 2]>,
}

impl Races {
    /// The most that one access may have.
    pub const MOST_BYTES: usize = u64::BITS as usize;

    /// For a workgroup of so many waves, with so many bytes of LDS.
    pub(crate) fn new(waves: usize, bytes: usize) -> Races {
        if waves == 1 {
            return Races::default();
        }
        Races {
            lines: vec![Line::default(); bytes.div_ceil(Races::MOST_BYTES)],
            tickets: vec![0; bytes.next_multiple_of(Races::MOST_BYTES)],
            in_flight: vec![Default::default(); waves],
            ..Races::default()
        }
    }

    #[inline]
    pub(crate) fn followed(&self) -> Waves {
        self.wave | self.followed.get(self.wave.trailing_zeros() as usize).unwrap_or(&0)
    }

    pub(crate) fn pass_barrier(&mut self) {
        (self.interval, self.released) = (self.interval.wrapping_add(1), 0);
        self.followed.clear();
        self.signalled = 0;
        self.in_flight.iter_mut().for_each(|[last, next]| *last = std::mem::take(next));
        for (wave, Part { line, bytes, changed }) in std::mem::take(&mut self.late) {
            let Some(line) = self.current(line) else { continue };
            line.add(Uses { wave, read: bytes & !changed, written: changed, updated: 0 });
        }
    }

    #[inline]
    pub(crate) fn has_signalled(&self) -> bool {
        self.signalled & self.wave != 0
    }

    /// The wave whose turn it is signals the barrier, while these places are in flight. Says
    /// whether it is the first to do so.
    pub fn signal(&mut self, in_flight: InFlight) -> Result<bool, Cause> {
        // A wave that is alone has no barrier.
        let Some([_, next]) = self.in_flight.get_mut(self.wave.trailing_zeros() as usize) else {
            return Ok(true);
        };
        *next = in_flight;
        if self.has_signalled() {
            return Err(Cause::Unsupported("a second signal of a barrier, with no wait between".into()));
        }
        self.signalled |= self.wave;
        Ok(self.signalled == self.wave)
    }

    /// The wave whose turn it is waits at the barrier.
    pub fn wait(&self) -> Result<Progress, Cause> {
        (self.in_flight.is_empty() || self.has_signalled())
            .then_some(Progress::AtBarrier)
            .ok_or(Cause::Unsignalled)
    }

    /// The stores that follow have this queue and place. With none they end at once.
    #[inline]
    pub fn count_stores_at(&mut self, place: Option<(usize, u64)>) {
        self.ticket =
            place.and_then(|(queue, place)| u32::try_from(2 * place + queue as u64 + 1).ok()).unwrap_or(0);
    }

    pub(crate) fn start_turn(&mut self, wave: usize) {
        self.wave = 1 << wave;
    }

    pub fn note_atomic(&mut self, returns: Returns) {
        (self.released, self.compares) = (self.released | self.wave, returns == Returns::Comparison);
        if returns != Returns::Nothing {
            self.follow(self.released);
        }
    }

    pub(crate) fn follow(&mut self, waves: Waves) {
        self.followed.resize(self.in_flight.len(), 0);
        if let Some(followed) = self.followed.get_mut(self.wave.trailing_zeros() as usize) {
            *followed |= waves;
        }
    }

    #[inline(always)]
    pub fn note_load(&mut self, address: u64, size: usize) -> Result<(), Cause> {
        let (wave, followed) = (self.wave, self.followed());
        for part @ Part { bytes, .. } in Part::all(address, size, 0) {
            let Some(line) = self.current(part.line) else { break };
            if line.changed & bytes != 0 {
                let seen = line.written_by(followed);
                self.check(part, |it| bytes & (it.updated | it.written & !seen))?;
            }
            self.lines[part.line].add(Uses { wave, read: bytes, ..Uses::default() });
            self.note_if_late(part);
        }
        Ok(())
    }

    #[inline]
    pub fn note_store(&mut self, address: u64, size: usize, old: Value, new: Value) -> Result<(), Cause> {
        // Bits that stay undefined are no change: nothing may depend on them.
        let changed =
            (old.bits ^ new.bits) & !(old.undefined & new.undefined) | old.undefined ^ new.undefined;
        let bytes = changed.to_le_bytes().into_iter().rev().fold(0, |all, it| all << 1 | u64::from(it != 0));
        self.note_changes(address, size, bytes)
    }

    /// A store, with a bit for each of its bytes that it changes.
    #[inline(always)]
    pub fn note_changes(&mut self, address: u64, size: usize, changed: u64) -> Result<(), Cause> {
        for part @ Part { bytes, changed, .. } in Part::all(address, size, changed) {
            if self.current(part.line).is_none() {
                break;
            }
            self.check(part, |it| changed & (it.read | it.written | it.updated))?;
            let line = &mut self.lines[part.line];
            let written = changed | bytes & line.written_by(Waves::MAX);
            line.uses.iter_mut().for_each(|it| it.written &= !changed);
            line.add(Uses { wave: self.wave, written, ..Uses::default() });
            let tickets = &mut self.tickets[part.line * Races::MOST_BYTES..][..Races::MOST_BYTES];
            LaneMask(changed).iter().for_each(|byte| tickets[byte] = self.ticket);
            self.note_if_late(part);
        }
        Ok(())
    }

    /// For one lane of the atomic operation that was last noted.
    #[inline]
    pub fn note_update(&mut self, address: u64, size: usize, old: Value, new: Value) -> Result<(), Cause> {
        let (wave, followed) = (self.wave, self.followed());
        let meets_loads = !self.compares && (old != new || old.undefined != 0);
        for part @ Part { bytes, changed, .. } in
            Part::all(address, size, if meets_loads { u64::MAX } else { 0 })
        {
            let Some(line) = self.current(part.line) else { break };
            let seen = line.written_by(followed);
            self.check(part, |it| changed & it.read | bytes & it.written & !seen)?;
            self.lines[part.line].add(Uses { wave, updated: changed, ..Uses::default() });
        }
        Ok(())
    }

    #[inline(always)]
    fn note_if_late(&mut self, part: Part) {
        if self.has_signalled() {
            self.late.push((self.wave, part));
        }
    }

    /// `clashes` gives the bytes on which the access races with a wave that it does not follow.
    #[inline(always)]
    fn check(&self, part: Part, clashes: impl Fn(&Uses) -> u64) -> Result<(), Cause> {
        let (line, followed) = (&self.lines[part.line], self.followed());
        let others = || line.uses.iter().filter(|it| it.wave & followed == 0);
        let Some(at) = LaneMask(others().fold(0, |all, it| all | clashes(it))).lowest() else {
            return Ok(());
        };
        let rivals = others().filter(|it| clashes(it) >> at & 1 == 1).fold(0, |all, it| all | it.wave);
        let (byte, wave) = ((part.line * Races::MOST_BYTES + at) as u64, rivals.trailing_zeros());
        let is_unawaited = rivals.is_power_of_two() && self.unawaited(part.line, rivals) >> at & 1 == 1;
        Err(if is_unawaited { Cause::UnawaitedStore { byte, wave } } else { Cause::Race { byte, wave } })
    }

    /// A line, if it is watched, without what the barriers have ordered.
    #[inline(always)]
    fn current(&mut self, line: usize) -> Option<&mut Line> {
        if self.lines.get(line)?.interval != self.interval {
            self.renew(line);
        }
        self.lines.get_mut(line)
    }

    fn renew(&mut self, number: usize) {
        let mut line = Line { interval: self.interval, ..Line::default() };
        for &Uses { wave, .. } in self.lines[number].uses.iter().filter(|it| it.written != 0) {
            if let written @ 1.. = self.unawaited(number, wave) {
                line.add(Uses { wave, written, ..Uses::default() });
            }
        }
        self.lines[number] = line;
    }

    /// The bytes of a line that only this wave has written, by a store that was in flight at its last signal.
    fn unawaited(&self, number: usize, wave: Waves) -> u64 {
        let (line, [places, _]) = (&self.lines[number], &self.in_flight[wave.trailing_zeros() as usize]);
        if places.iter().all(Range::is_empty) {
            return 0;
        }
        let was_in_flight = |&byte: &usize| {
            let ticket = u64::from(self.tickets[number * Races::MOST_BYTES + byte]).checked_sub(1);
            ticket.is_some_and(|it| places[it as usize % 2].contains(&(it / 2)))
        };
        LaneMask(line.written_by(wave) & !line.written_by(!wave))
            .iter()
            .filter(was_in_flight)
            .collect::<LaneMask>()
            .0
    }
}

impl Part {
    /// Those of an access. `changed` has a bit for each of its bytes.
    #[inline(always)]
    fn all(address: u64, size: usize, changed: u64) -> impl Iterator<Item = Part> {
        let (line, start) = (address as usize / Races::MOST_BYTES, address as usize % Races::MOST_BYTES);
        let [bytes, changed] = [u64::MAX, changed].map(|it| u128::from(it & low_bits(size as u32)) << start);
        let part = move |n: usize| Part {
            line: line + n,
            bytes: (bytes >> (64 * n)) as u64,
            changed: (changed >> (64 * n)) as u64,
        };
        (0..1 + usize::from(start + size > Races::MOST_BYTES)).map(part)
    }
}

impl Line {
    #[inline(always)]
    fn written_by(&self, waves: Waves) -> u64 {
        self.uses.iter().filter(|it| it.wave & waves != 0).fold(0, |all, it| all | it.written)
    }

    #[inline(always)]
    fn add(&mut self, new: Uses) {
        self.changed |= new.written | new.updated;
        let Some(own) = self.uses.iter_mut().rfind(|it| it.wave == new.wave) else {
            return self.uses.push(new);
        };
        (own.read, own.written, own.updated) =
            (own.read | new.read, own.written | new.written, own.updated | new.updated);
    }
}
