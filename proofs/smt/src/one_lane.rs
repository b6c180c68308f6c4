//! Runs machine code for one arbitrary lane, on numbers or on a solver's terms.
//!
//! The steps and the one-lane functions are those that every run uses. Scalars and masks are
//! whole, vector registers and memory are the one lane's, and what other lanes compute is unknown.

use wavecheck_amd::descriptor::Descriptor;
use wavecheck_amd::exec::prepare;
use wavecheck_amd::exec::step::{
    Access, Action, Address, Compute, Cross, Destination, EXEC, Rest, Route, SCALARS, SCC, SCRATCH_APERTURE,
    Scalar, Source, Step, Storage, Transfer,
};
use wavecheck_amd::function::{Inputs, Logic, Meaning, Mode, OutputModifiers};
use wavecheck_amd::object::CodeObject;
use wavecheck_core::bits::Truth;
use wavecheck_core::number::Number;
use wavecheck_core::value::low_bits;
use wavecheck_launch::{Cause, Space};

const VECTORS: usize = 512;

/// A part of the state. Each holds at most 32 bits of a 64-bit vector.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cell {
    /// By its number in the scalar bank.
    Scalar(usize),
    Vector(usize),
    /// Not zero once the lane has touched memory that is no [`Cell::Word`].
    Strayed,
    /// By its place among the addresses that were given.
    Word(usize),
}

impl Cell {
    pub(crate) const EXEC: Cell = Cell::Scalar(EXEC);
    /// With every register in use, the AGPRs are the vector cells from this one on.
    pub(crate) const FIRST_AGPR: usize = VECTORS / 2;
    pub(crate) const SCC: Cell = Cell::Scalar(SCC);

    pub(crate) fn all(words: usize) -> impl Iterator<Item = Cell> {
        let registers = (0..SCALARS).map(Cell::Scalar).chain((0..VECTORS).map(Cell::Vector));
        registers.chain([Cell::Strayed]).chain((0..words).map(Cell::Word))
    }

    /// Its place in [`Cell::all`].
    pub(crate) fn index(self) -> usize {
        match self {
            Cell::Scalar(register) => register,
            Cell::Vector(register) => SCALARS + register,
            Cell::Strayed => SCALARS + VECTORS,
            Cell::Word(word) => SCALARS + VECTORS + 1 + word,
        }
    }
}

pub(crate) struct OneLane<'a, B> {
    /// Each with its address.
    steps: Vec<(u64, Step)>,
    lanes: u32,
    mode: Mode,
    /// The mask that has only this lane.
    lane: B,
    addresses: &'a [u64],
}

fn unsupported<T>() -> Result<T, Cause> {
    Err(Cause::Unsupported("this instruction, on unknown values".to_owned()))
}

impl<'a, B: Number> OneLane<'a, B> {
    /// Where the lane's scratch memory is among the addresses.
    pub(crate) const SCRATCH: u64 = SCRATCH_APERTURE;

    /// `B` must have 64 bits. Memory is one word at each of `addresses`.
    pub(crate) fn new(
        object: &CodeObject,
        descriptor: &Descriptor,
        lane: B,
        addresses: &'a [u64],
    ) -> Result<Self, Cause> {
        let (mut steps, mut address) = (Vec::new(), object.code.start);
        while address < object.code.end {
            let step = prepare::step_at(object, descriptor, address)?;
            steps.push((std::mem::replace(&mut address, step.next), step));
        }
        let mode = Mode::new(object.target, descriptor, true);
        Ok(OneLane { steps, mode, lanes: descriptor.wave().lanes() as u32, lane, addresses })
    }

    /// For each step, those that can follow it: a branch's target first. The end comes after the last.
    pub(crate) fn successors(&self) -> Vec<Vec<usize>> {
        let of = |(at, (_, step)): (usize, &(u64, Step))| match step.action {
            Action::End => vec![self.steps.len()],
            Action::Branch { to, .. } => {
                vec![self.steps.partition_point(|(address, _)| *address < to), at + 1]
            }
            _ => vec![at + 1],
        };
        self.steps.iter().enumerate().map(of).collect()
    }

    /// Runs one step, and says whether the first of its successors follows. `others` gives the bits
    /// that come from other lanes.
    pub(crate) fn step(
        &self,
        at: usize,
        state: &mut [B],
        others: &mut dyn FnMut() -> B,
    ) -> Result<B::Truth, Cause> {
        let exec = self.read(state, &Source::new(Storage::Scalar(EXEC), self.lanes))?;
        let on = !(exec & self.lane).is(0);
        match &self.steps[at].1.action {
            Action::Nothing | Action::Wait(_) | Action::End | Action::Branch { when: None, .. } => {}
            Action::Branch { when: Some(condition), .. } => {
                let is_zero = self.read(state, &condition.register)?.is(0);
                return Ok(if condition.zero { is_zero } else { !is_zero });
            }
            Action::Scalar(scalar) => self.scalar(scalar, state)?,
            Action::SaveExec { save, then } => {
                self.scalar(then, state)?;
                write_scalar(state, *save, self.lanes, exec);
            }
            Action::Vector(compute) => self.vector(std::slice::from_ref(compute), state, exec, others)?,
            Action::Pair(pair) => self.vector(&pair[..], state, exec, others)?,
            Action::Cross(Cross::ReadLane { from, lane: Some(lane), to }) => {
                let value =
                    B::select(self.is_lane(state, lane)?, self.read(state, from)?, others().masked(u32::MAX));
                write_scalar(state, *to, 32, value);
            }
            Action::Cross(Cross::WriteLane { from, lane, to }) => {
                write_vector(
                    state,
                    Destination::whole(*to),
                    self.is_lane(state, lane)?,
                    self.read(state, from)?,
                );
            }
            Action::Access(access) => self.access(access, state, on)?,
            Action::ScalarLoad { address, into, words, narrow: None } => {
                let start = self.sum(true.into(), state, address)?;
                for word in 0..*words {
                    let value =
                        self.exchange(state, start.wrapping_add(B::from(4 * word as u32)), true.into(), None);
                    write_scalar(state, Some(into + word), 32, value);
                }
            }
            _ => return unsupported(),
        }
        Ok(true.into())
    }

    /// Runs code that has no branch in every lane, each with a state of its own.
    pub(crate) fn run_in_all_lanes(mut self, mut states: Vec<Vec<B>>) -> Result<Vec<Vec<B>>, Cause> {
        for at in 0..self.steps.len() {
            if self.cross(at, &mut states)? {
                continue;
            }
            for (lane, state) in (0..).zip(&mut states) {
                let mut is_whole = true;
                self.lane = B::from(1) << lane;
                self.step(at, state, &mut || {
                    is_whole = false;
                    0.into()
                })?;
                if !is_whole || matches!(self.steps[at].1.action, Action::Branch { .. }) {
                    return unsupported();
                }
            }
        }
        Ok(states)
    }

    /// Runs a step if it is one that reads fixed other lanes, and says whether it is.
    fn cross(&self, at: usize, states: &mut [Vec<B>]) -> Result<bool, Cause> {
        let (source, shuffle, to) = match &self.steps[at].1.action {
            Action::Vector(Compute { shuffles, sources: [from, ..], result: Some(to), meaning, .. })
                if meaning.function.logic() == Some(Logic::Move) && !shuffles.is_empty() =>
            {
                (from, &shuffles[0].1, *to)
            }
            Action::Cross(Cross::Gather { from, route: Route::Fixed(shuffle), to, .. }) => {
                (from, &**shuffle, Destination::whole(*to))
            }
            Action::Cross(Cross::ReadLane { from, lane: Some(lane), to }) => {
                let Some(lane) = self.read(&states[0], lane)?.known() else { return unsupported() };
                let value = self.read(&states[lane as usize % states.len()], from)?;
                states.iter_mut().for_each(|state| write_scalar(state, *to, 32, value));
                return Ok(true);
            }
            _ => return Ok(false),
        };
        let exec = self.read(&states[0], &Source::new(Storage::Scalar(EXEC), self.lanes))?;
        let is_on = |lane: usize| !(exec >> lane as u32).masked(1).is(0);
        let values = states.iter().map(|state| self.read(state, source)).collect::<Result<Vec<B>, _>>()?;
        for (lane, state) in states.iter_mut().enumerate().filter(|(lane, _)| shuffle.enabled.contains(*lane))
        {
            let from = shuffle.from[lane].map(usize::from).filter(|&from| from < values.len());
            let can_read = from.map_or(false.into(), |from| is_on(from) | shuffle.read_inactive.into());
            let value = B::select(can_read, values[from.unwrap_or(0)], 0.into());
            write_vector(state, to, is_on(lane) & (can_read | shuffle.zero_fill.into()), value);
        }
        Ok(true)
    }

    fn read(&self, state: &[B], source: &Source) -> Result<B, Cause> {
        self.read_where(true.into(), state, source)
    }

    /// For a use that has no effect unless `on` holds.
    fn read_where(&self, on: B::Truth, state: &[B], source: &Source) -> Result<B, Cause> {
        let first = match source.storage {
            _ if source.abs || source.neg || source.widen || source.part.is_some() => return unsupported(),
            Storage::Constant(bits) => return Ok(B::wide(bits >> source.start & low_bits(source.width))),
            Storage::Scalar(register) => Cell::Scalar(register).index(),
            Storage::Vector(register) => Cell::Vector(register).index(),
        };
        let dword =
            |n: usize| state[first + n].given(on | matches!(source.storage, Storage::Scalar(_)).into());
        Ok(match source.width {
            33.. => dword(0) | dword(1) << 32,
            32 => dword(0),
            width => (dword(0) >> source.start) & B::wide(low_bits(width)),
        })
    }

    fn sum(&self, on: B::Truth, state: &[B], terms: &[Source]) -> Result<B, Cause> {
        terms.iter().try_fold(B::from(0), |sum, term| Ok(sum.wrapping_add(self.read_where(on, state, term)?)))
    }

    fn is_lane(&self, state: &[B], number: &Source) -> Result<B::Truth, Cause> {
        let Some(number) = self.read(state, number)?.known() else { return unsupported() };
        Ok(self.lane.equals(B::from(1) << (number as u32 % self.lanes)))
    }

    fn apply(
        &self,
        meaning: &Meaning,
        sources: &[Source; 3],
        [flag, on]: [B::Truth; 2],
        state: &[B],
    ) -> Result<(B, B::Truth), Cause> {
        if self.mode.changes(meaning) {
            return unsupported();
        }
        let read =
            |n: usize| self.read_where(on, state, &sources[n]).map(|it| self.mode.source(meaning, n, it));
        let (result, flag) = meaning.function.apply(Inputs { sources: [read(0)?, read(1)?, read(2)?], flag });
        Ok((self.mode.result(meaning, result), flag))
    }

    fn scalar(&self, scalar: &Scalar, state: &mut [B]) -> Result<(), Cause> {
        let Scalar { meaning, sources, result, modifiers: OutputModifiers::NONE } = scalar else {
            return unsupported();
        };
        let (value, flag) = self.apply(meaning, sources, [!state[SCC].is(0), true.into()], state)?;
        write_scalar(state, meaning.writes_flag.then_some(SCC), 32, B::from_truth(flag));
        write_scalar(state, *result, meaning.result.width, value);
        Ok(())
    }

    fn vector(
        &self,
        parts: &[Compute],
        state: &mut [B],
        exec: B,
        others: &mut dyn FnMut() -> B,
    ) -> Result<(), Cause> {
        let on = !(exec & self.lane).is(0);
        let outcome = |part: &Compute| match part {
            Compute { shuffles, modifiers: OutputModifiers::NONE, result, .. }
                if shuffles.is_empty() && result.is_none_or(|it| it.rest == Rest::Kept) =>
            {
                self.apply(
                    &part.meaning,
                    &part.sources,
                    [!(self.read(state, &part.flags_from)? & self.lane).is(0), on],
                    state,
                )
            }
            _ => unsupported(),
        };
        for (part, (value, flag)) in
            parts.iter().zip(parts.iter().map(outcome).collect::<Result<Vec<_>, _>>()?)
        {
            part.result.into_iter().for_each(|to| write_vector(state, to, on, value));
            if part.flags_to.is_some() {
                let flags = others() & !self.lane | B::select(flag, self.lane, 0.into());
                write_scalar(state, part.flags_to, self.lanes, flags & exec);
            }
        }
        Ok(())
    }

    fn access(&self, access: &Access, state: &mut [B], on: B::Truth) -> Result<(), Cause> {
        let (Address::Sum(terms), Transfer::Load(parts) | Transfer::Store(parts)) =
            (&access.address, &access.transfer)
        else {
            return unsupported();
        };
        let start = match access.space {
            Some(Space::Global) => self.sum(on, state, terms)?,
            Some(Space::Scratch) => self.sum(on, state, terms)? | B::wide(Self::SCRATCH),
            _ => return unsupported(),
        };
        for part in parts {
            let address = start.wrapping_add(B::wide(part.offset as u64));
            match access.transfer {
                _ if part.size != 4 => return unsupported(),
                Transfer::Load(_) => {
                    let value = self.exchange(state, address, on, None);
                    write_vector(state, part.register, on, value);
                }
                _ => {
                    _ = self.exchange(
                        state,
                        address,
                        on,
                        Some(self.read_where(on, state, &part.register.as_source())?),
                    )
                }
            }
        }
        Ok(())
    }

    /// The word at `address`. If the lane is active, `new` takes its place.
    fn exchange(&self, state: &mut [B], address: B, on: B::Truth, new: Option<B>) -> B {
        let (mut old, mut is_found) = (B::from(0), B::Truth::from(false));
        for (word, &own) in state[Cell::Word(0).index()..].iter_mut().zip(self.addresses) {
            let is_here = address.equals(B::wide(own));
            (old, is_found) = (B::select(is_here, *word, old), is_found | is_here);
            *word = B::select(on & is_here, new.unwrap_or(*word), *word);
        }
        state[Cell::Strayed.index()] =
            B::select(on.implies(is_found), state[Cell::Strayed.index()], 1.into());
        old
    }
}

fn write_scalar<B: Number>(state: &mut [B], register: Option<usize>, width: u32, value: B) {
    let dwords = register.into_iter().flat_map(|first| first..first + width.div_ceil(32) as usize);
    dwords.zip([0, 32]).for_each(|(register, start)| state[register] = (value >> start).masked(u32::MAX));
}

fn write_vector<B: Number>(state: &mut [B], to: Destination, on: B::Truth, value: B) {
    let written = (low_bits(to.width.min(32)) << to.start) as u32;
    for (old, start) in state[Cell::Vector(to.register).index()..].iter_mut().zip((0..to.width).step_by(32)) {
        let new = if to.width == 32 {
            value
        } else {
            old.masked(!written) | (value >> start << to.start).masked(written)
        };
        *old = B::select(on, new, *old);
    }
}
