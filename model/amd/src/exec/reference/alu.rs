//! Arithmetic, scalar and vector, and moves whose registers are indexed.

use wavecheck_core::launch::{Cause, Sink, Stop};
use wavecheck_core::registers::{File, RegisterBytes};
use wavecheck_core::value::Value;

use super::Instruction;
use super::wave::{Wave, require};
use crate::exec::step::{Compute, Destination, M0, SCC, Scalar, Source, Storage, VCC};
use crate::function::{Logic, Meaning, modify_output};

impl Wave {
    /// The result and the flag, after the mode has had its say on the sources.
    fn apply(&self, meaning: &Meaning, sources: [Value; 3], flag: Value) -> [Value; 2] {
        let input =
            |n: usize| Value { bits: self.mode.input(meaning.sources[n], sources[n].bits), ..sources[n] };
        meaning.apply([input(0), input(1), input(2), if meaning.reads_flag { flag } else { Value::new(0) }])
    }

    pub(super) fn scalar(&mut self, Scalar { meaning, sources, result }: &Scalar) -> Result<(), Stop> {
        self.mode.check(meaning, false)?;
        let sources = sources.map(|source| self.read(&source, 0));
        let [mut value, scc] = self.apply(meaning, sources, self.scalars.get(SCC, 1));
        value.bits = self.mode.output(meaning.result, value.bits);
        self.write_scalar(meaning.writes_flag.then_some(SCC), 1, scc)?;
        self.write_scalar(*result, meaning.result.width, value)
    }

    pub(super) fn vector(&mut self, parts: &[Compute]) -> Result<(), Stop> {
        let mut outcomes = Vec::new();
        for part in parts {
            self.mode.check(&part.meaning, part.scale.is_some())?;
            outcomes.push(Vec::from_iter(
                self.exec().iter().filter_map(|lane| Some((lane, self.in_lane(part, lane)?))),
            ));
        }
        for (part, outcome) in parts.iter().zip(outcomes) {
            // A lane that is not written has 0 in a mask.
            let mut mask = Value::new(0);
            for (lane, [value, flag]) in outcome {
                part.result.into_iter().for_each(|to| self.write(to, lane, value));
                mask = mask.with_field(lane as u32, 1, flag);
            }
            self.write_scalar(part.flags_to, self.size.lanes() as u32, mask)?;
        }
        Ok(())
    }

    /// The result and the flag of an active lane, unless DPP leaves it alone.
    fn in_lane(&self, part: &Compute, lane: usize) -> Option<[Value; 2]> {
        let mut sources = part.sources.map(|source| self.read(&source, lane));
        if let Some(shuffle) = &part.shuffle {
            sources[0] = self.shuffled(shuffle, &part.sources[0], lane)?;
        }
        let flag = self.read(&part.flags_from, lane).field(lane as u32, 1);
        let ([mut value, flag], kind) = (self.apply(&part.meaning, sources, flag), part.meaning.result);
        value.bits = self.mode.output(kind, modify_output(kind, part.scale, part.clamp, value.bits));
        Some([value, flag])
    }
}

impl Instruction<'_> {
    pub(super) fn in_index_mode(&mut self, compute: &Compute) -> Result<(), Stop> {
        let is_move = compute.meaning.function.logic() == Some(Logic::Move) && compute.shuffle.is_none();
        let Some(to) = compute.result.filter(|to| is_move && to.width == 32) else {
            return Err(Cause::Unsupported("indexing of anything but a move".into()).into());
        };
        let indexed = [1, 8].map(|bit| self.wave.index_mode & bit != 0);
        self.indexed_move(compute.sources[0], to.register, self.wave.scalars.get(M0, 8), indexed)
    }

    pub(super) fn indexed_move(
        &mut self,
        mut from: Source,
        mut to: usize,
        index: Value,
        [index_from, index_to]: [bool; 2],
    ) -> Result<(), Stop> {
        let exec = self.wave.exec();
        if exec.is_empty() {
            return Ok(());
        }
        let index = require(index, Sink::Address, None)? as u32;
        if let Storage::Vector(register) = &mut from.storage {
            self.add_index(File::Vector, register, 1, if index_from { index } else { 0 })?;
        }
        self.add_index(File::Vector, &mut to, 1, if index_to { index } else { 0 })?;
        for lane in exec.iter() {
            self.wave.write(Destination::whole(to), lane, self.wave.read(&from, lane));
        }
        Ok(())
    }

    pub(super) fn indexed_scalar_move(
        &mut self,
        mut from: Source,
        mut to: usize,
        index_to: bool,
    ) -> Result<(), Stop> {
        let index = require(self.wave.scalars.get(M0, 32), Sink::Address, None)? as u32;
        let register = match &mut from.storage {
            Storage::Scalar(register) if !index_to => register,
            _ => &mut to,
        };
        self.add_index(File::Scalar, register, from.width as usize / 32, index)?;
        self.wave.write_scalar(Some(to), from.width, self.wave.read(&from, 0))
    }

    /// Moves on the first of `count` registers. Those that it comes to must exist, and await no load.
    fn add_index(&self, file: File, first: &mut usize, count: usize, index: u32) -> Result<(), Stop> {
        *first = index.wrapping_add(*first as u32) as usize;
        let (letter, given) = if file == File::Vector { ('v', self.wave.vectors.len()) } else { ('s', VCC) };
        if *first + count > given {
            return Err(Cause::NoSuchRegister { register: format!("{letter}{first}"), given }.into());
        }
        self.check_arrived(
            &RegisterBytes { file, bytes: 4 * *first..4 * (*first + count) },
            self.wave.exec(),
            None,
        )
    }
}
