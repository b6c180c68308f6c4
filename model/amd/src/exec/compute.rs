//! Vector arithmetic: gather the sources of a block of lanes, apply the meaning, and write under exec.
//!
//! Values are computed for a whole block at once. Undefined bits are followed afterwards, and only in
//! the lanes whose sources have any.

use wavecheck_core::lanes::LaneMask;
use wavecheck_core::launch::{Cause, Stop};
use wavecheck_core::registers::BLOCK_LANES;
use wavecheck_core::value::Value;

use super::lanewise::Column;
use super::step::{Compute, Destination, Source, Storage};
use super::wave::Wave;
use crate::function::{FloatMode, Inputs, Meaning, modify_output};

impl FloatMode {
    pub(super) fn set(&mut self, start: u32, width: u32, bits: u64) {
        self.0 = Value::new(self.0).with_field(start, width, Value::new(bits)).bits;
    }

    pub(super) fn apply(self, meaning: &Meaning, mut inputs: [Value; 4]) -> Result<[Value; 2], Cause> {
        self.check(meaning, false)?;
        inputs.iter_mut().zip(meaning.sources).for_each(|(it, kind)| it.bits = self.input(kind, it.bits));
        let mut outputs = meaning.apply(inputs);
        outputs[0].bits = self.output(meaning.result, outputs[0].bits);
        Ok(outputs)
    }
}

/// Room for the operands of one instruction, kept so that no step has to clear any.
#[derive(Default)]
pub(super) struct Workspace {
    sources: [Column; 3],
    outcomes: [Outcome; 2],
}

#[derive(Default)]
struct Outcome {
    values: Column,
    written: LaneMask,
    /// The written lanes for which `undefined` is filled in.
    doubtful: LaneMask,
    undefined: Column,
    flags: Value,
}

impl Wave {
    #[inline]
    pub(super) fn compute<const N: usize>(
        &mut self,
        parts: &[Compute; N],
        room: &mut Workspace,
    ) -> Result<(), Stop> {
        if self.mode != FloatMode::IEEE || parts[0].scale.is_some() {
            parts.iter().try_for_each(|part| self.mode.check(&part.meaning, part.scale.is_some()))?;
        }
        let exec = self.exec();
        room.outcomes[0].flags = Value::default();
        for block in (0..2).filter(|&block| exec.in_block(block) != 0) {
            for (part, outcome) in parts.iter().zip(&mut room.outcomes) {
                self.evaluate(part, block, &mut room.sources, outcome);
            }
            for (part, outcome) in parts.iter().zip(&room.outcomes) {
                part.result.into_iter().for_each(|to| self.commit(to, block, outcome));
            }
        }
        self.write_scalar(parts[0].flags_to, self.mask_width(), room.outcomes[0].flags)
    }

    #[inline]
    fn evaluate(&self, part: &Compute, block: usize, columns: &mut [Column; 3], outcome: &mut Outcome) {
        let Compute { meaning, sources, .. } = part;
        let flags = if meaning.reads_flag { self.read_uniform(&part.flags_from) } else { Value::default() };
        let mut written = self.exec() & LaneMask::from_block(block, u32::MAX);
        let mut doubtful = LaneMask(flags.undefined);
        for (source, column) in sources.iter().zip(columns.iter_mut()).filter(|(source, _)| source.width > 0)
        {
            doubtful = doubtful | self.gather(source, block, column);
        }
        if let Some(shuffle) = &part.shuffle {
            written = written & self.shuffle_writes(shuffle);
            doubtful = written;
            for lane in written.iter() {
                let value = self.shuffled(shuffle, &sources[0], lane);
                columns[0].set(lane % BLOCK_LANES, sources[0].width, value.bits);
            }
        }
        if self.mode != FloatMode::IEEE {
            for (column, kind) in columns.iter_mut().zip(meaning.sources) {
                map_column(column, kind.width, |bits| self.mode.input(kind, bits));
            }
        }

        let mut new_flags = 0;
        for lane in written.iter() {
            let sources = [0, 1, 2].map(|n| columns[n].get(lane % BLOCK_LANES, 64));
            let (bits, flag) =
                meaning.function.apply(Inputs { sources, flag: LaneMask(flags.bits).contains(lane) });
            outcome.values.set(lane % BLOCK_LANES, 64, bits);
            new_flags |= u32::from(flag) << (lane % BLOCK_LANES);
        }
        outcome.flags.bits |= (LaneMask::from_block(block, new_flags) & written).0;
        (outcome.written, outcome.doubtful) = (written, doubtful & written);
        if let Some(monitor) = &self.monitor {
            let width = meaning.result.width;
            for lane in written.iter().map(|lane| lane % BLOCK_LANES) {
                let sources = [0, 1, 2].map(|n| columns[n].get(lane, meaning.sources[n].width));
                outcome.values.set(
                    lane,
                    width,
                    meaning.monitored(false, monitor, sources, outcome.values.get(lane, width)),
                );
            }
        }
        if part.clamp || part.scale.is_some() {
            map_column(&mut outcome.values, meaning.result.width, |bits| {
                modify_output(meaning.result, part.scale, part.clamp, bits)
            });
        }
        if self.mode != FloatMode::IEEE {
            map_column(&mut outcome.values, meaning.result.width, |bits| {
                self.mode.output(meaning.result, bits)
            });
        }
        if !outcome.doubtful.is_empty() {
            self.follow_undefined(part, flags, outcome);
        }
    }

    /// Fills `column`, and returns the lanes in which the source may have undefined bits.
    #[inline]
    pub(super) fn gather(&self, source: &Source, block: usize, column: &mut Column) -> LaneMask {
        let Storage::Vector(register) = source.storage else {
            let value = self.read_uniform(source);
            column.low.fill(value.bits as u32);
            if source.width > 32 {
                column.high.fill((value.bits >> 32) as u32);
            }
            return if value.undefined == 0 { LaneMask::NONE } else { self.size.all() };
        };
        let mut doubtful = self.vectors[register].doubtful();
        column.low = *self.vectors[register].block(block);
        if source.width > 32 {
            doubtful = doubtful | self.vectors[register + 1].doubtful();
            column.high = *self.vectors[register + 1].block(block);
        }
        if !source.is_plain() {
            map_column(column, source.width, |bits| source.select(Value::new(bits)).bits);
        }
        doubtful
    }

    fn follow_undefined(&self, part: &Compute, flags: Value, outcome: &mut Outcome) {
        let [a, b, c] = &part.sources;
        for lane in outcome.doubtful.iter() {
            let a = part.shuffle.as_ref().map_or_else(|| self.read(a, lane), |by| self.shuffled(by, a, lane));
            let inputs = [a, self.read(b, lane), self.read(c, lane), flags.field(lane as u32, 1)];
            let [result, flag] = part.meaning.apply(inputs);
            outcome.undefined.set(lane % BLOCK_LANES, part.meaning.result.width, result.undefined);
            outcome.flags.undefined |= flag.undefined << lane;
        }
    }

    #[inline]
    fn commit(&mut self, to: Destination, block: usize, outcome: &Outcome) {
        if to.width >= 32 {
            self.vectors[to.register].set_block(block, outcome.written, &outcome.values.low);
        }
        if to.width > 32 {
            self.vectors[to.register + 1].set_block(block, outcome.written, &outcome.values.high);
        }
        let singly = if to.width < 32 { outcome.written } else { outcome.doubtful };
        for lane in singly.iter() {
            let get = |column: &Column| column.get(lane % BLOCK_LANES, to.width);
            let undefined = if outcome.doubtful.contains(lane) { get(&outcome.undefined) } else { 0 };
            self.write(to, lane, Value { bits: get(&outcome.values), undefined });
        }
    }
}

#[inline]
fn map_column(column: &mut Column, width: u32, f: impl Fn(u64) -> u64) {
    (0..BLOCK_LANES).for_each(|lane| column.set(lane, width, f(column.get(lane, width))));
}
