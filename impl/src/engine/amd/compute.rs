//! Vector arithmetic: gather the sources of a block of lanes, apply the meaning, and write under exec.
//!
//! Values are computed for a whole block at once. Undefined bits are followed afterwards, and only in
//! the lanes whose sources have any.

use wavecheck_amd::exec::step::{Compute, Destination, Source, Storage};
use wavecheck_amd::function::{FloatMode, flush_denormal, modify_output};
use wavecheck_core::lanes::LaneMask;
use wavecheck_core::launch::Stop;
use wavecheck_core::value::Value;

use super::lanewise::{Column, Resolved};
use super::registers::BLOCK_LANES;
use super::wave::Wave;
use crate::engine::Monitor;

/// Room for the operands of one instruction, kept so that no step has to clear any.
#[derive(Default)]
pub(super) struct Workspace {
    sources: [Column; 3],
    /// For each block, those of the two parts.
    outcomes: [[Outcome; 2]; 2],
}

#[derive(Default)]
struct Outcome {
    values: Column,
    written: LaneMask,
    /// The written lanes for which `undefined` is filled in.
    tainted: LaneMask,
    undefined: Column,
    flags: Value,
}

impl Wave {
    /// All blocks are read before any is written, since DPP reaches from one into the other.
    #[inline]
    pub(super) fn compute<const N: usize>(
        &mut self,
        parts: &[Compute; N],
        functions: &[Resolved],
        Workspace { sources, outcomes }: &mut Workspace,
        monitor: Option<&Monitor>,
    ) -> Result<(), Stop> {
        if self.mode != FloatMode::IEEE || parts[0].scale.is_some() {
            parts.iter().try_for_each(|part| self.mode.check(&part.meaning, part.scale.is_some()))?;
        }
        let (exec, functions) = (self.exec(), &functions[..N]);
        let blocks = usize::from(exec.in_block(0) == 0)..1 + usize::from(exec.in_block(1) != 0);
        for block in blocks.clone() {
            for n in 0..N {
                self.evaluate(&parts[n], &functions[n], block, sources, &mut outcomes[block][n], monitor);
            }
        }
        let mut flags = Value::default();
        for block in blocks {
            for (part, outcome) in parts.iter().zip(&outcomes[block]) {
                part.result.into_iter().for_each(|to| self.commit(to, block, outcome));
            }
            flags.bits |= outcomes[block][0].flags.bits;
            flags.undefined |= outcomes[block][0].flags.undefined;
        }
        if parts[0].flags_to.is_none() {
            Ok(())
        } else {
            self.write_scalar(parts[0].flags_to, self.mask_width(), flags)
        }
    }

    #[inline(always)]
    fn evaluate(
        &self,
        part: &Compute,
        function: &Resolved,
        block: usize,
        columns: &mut [Column; 3],
        outcome: &mut Outcome,
        monitor: Option<&Monitor>,
    ) {
        let Compute { meaning, sources, .. } = part;
        let flags = if meaning.reads_flag { self.read_uniform(&part.flags_from) } else { Value::default() };
        let mut written = self.exec() & LaneMask::from_block(block, u32::MAX);
        let mut tainted = LaneMask(flags.undefined);
        for (source, column) in sources.iter().zip(columns.iter_mut()).filter(|(source, _)| source.width > 0)
        {
            tainted = tainted | self.gather(source, block, column);
        }
        if let Some(shuffle) = &part.shuffle {
            written = written & self.shuffle_writes(shuffle);
            tainted = written;
            for lane in written.iter() {
                let value = self.shuffled(shuffle, &sources[0], lane);
                columns[0].set(lane % BLOCK_LANES, sources[0].width, value.bits);
            }
        }
        if self.mode != FloatMode::IEEE {
            for (column, kind) in
                columns.iter_mut().zip(meaning.sources).filter(|it| self.mode.flushes_input(it.1))
            {
                map_column(column, kind.width, |bits| flush_denormal(kind, bits));
            }
        }

        let new_flags =
            function.code.block(columns, LaneMask(flags.bits).in_block(block), &mut outcome.values);
        outcome.flags = Value::new((LaneMask::from_block(block, new_flags) & written).0);
        (outcome.written, outcome.tainted) = (written, tainted & written);
        let kind = meaning.result;
        if let Some(monitor) = monitor {
            for lane in written.iter().map(|lane| lane % BLOCK_LANES) {
                let sources = [0, 1, 2].map(|n| columns[n].get(lane, meaning.sources[n].width));
                let result = outcome.values.get(lane, kind.width);
                outcome.values.set(
                    lane,
                    kind.width,
                    function.latitude.monitored(meaning, monitor, sources, result),
                );
            }
        }
        if part.clamp || part.scale.is_some() {
            map_column(&mut outcome.values, kind.width, |bits| {
                modify_output(kind, part.scale, part.clamp, bits)
            });
        }
        if self.mode != FloatMode::IEEE && self.mode.flushes_output(kind) {
            map_column(&mut outcome.values, kind.width, |bits| flush_denormal(kind, bits));
        }
        if !outcome.tainted.is_empty() {
            self.follow_undefined(part, function, flags, outcome);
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
        let mut tainted = self.vectors[register].tainted();
        column.low = *self.vectors[register].block(block);
        if source.width > 32 {
            tainted = tainted | self.vectors[register + 1].tainted();
            column.high = *self.vectors[register + 1].block(block);
        }
        if !source.is_plain() {
            map_column(column, source.width, |bits| source.select(Value::new(bits)).bits);
        }
        tainted
    }

    fn follow_undefined(&self, part: &Compute, function: &Resolved, flags: Value, outcome: &mut Outcome) {
        let [a, b, c] = &part.sources;
        for lane in outcome.tainted.iter() {
            let a = part.shuffle.as_ref().map_or_else(|| self.read(a, lane), |by| self.shuffled(by, a, lane));
            let inputs = [a, self.read(b, lane), self.read(c, lane), flags.field(lane as u32, 1)];
            let [result, flag] = function.apply(&part.meaning, inputs);
            outcome.undefined.set(lane % BLOCK_LANES, part.meaning.result.width, result.undefined);
            outcome.flags.undefined |= flag.undefined << lane;
        }
    }

    #[inline(always)]
    fn commit(&mut self, to: Destination, block: usize, outcome: &Outcome) {
        if to.width >= 32 {
            self.vectors[to.register].set_block(block, outcome.written, &outcome.values.low);
        }
        if to.width > 32 {
            self.vectors[to.register + 1].set_block(block, outcome.written, &outcome.values.high);
        }
        let singly = if to.width < 32 { outcome.written } else { outcome.tainted };
        for lane in singly.iter() {
            let get = |column: &Column| column.get(lane % BLOCK_LANES, to.width);
            let undefined = if outcome.tainted.contains(lane) { get(&outcome.undefined) } else { 0 };
            self.write(to, lane, Value { bits: get(&outcome.values), undefined });
        }
    }
}

#[inline]
fn map_column(column: &mut Column, width: u32, f: impl Fn(u64) -> u64) {
    (0..BLOCK_LANES).for_each(|lane| column.set(lane, width, f(column.get(lane, width))));
}
