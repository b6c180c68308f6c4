//! Vector arithmetic: gather the sources of a block of lanes, apply the meaning, and write under exec.
//!
//! Values are computed for a whole block at once. Undefined bits are followed afterwards, and only in
//! the lanes whose sources have any.

use wavecheck_amd::exec::step::{Compute, Destination, Shuffle, Source, Storage};
use wavecheck_amd::function::{Inputs, Meaning, Mode, OutputModifiers, flush_denormal};
use wavecheck_core::lanes::LaneMask;
use wavecheck_core::value::Value;
use wavecheck_launch::Stop;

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
        if !self.mode.is_usual() {
            parts.iter().try_for_each(|part| self.mode.check(&part.meaning))?;
        }
        let (exec, functions) = (self.exec(), &functions[..N]);
        for (block, outcomes) in outcomes.iter_mut().enumerate().filter(|it| exec.in_block(it.0) != 0) {
            let active = exec & LaneMask::from_block(block, u32::MAX);
            for ((part, function), outcome) in parts.iter().zip(functions).zip(outcomes) {
                outcome.written = active;
                self.evaluate(part, function, block, sources, outcome, monitor);
            }
        }
        let mut flags = Value::default();
        for (block, outcomes) in outcomes.iter().enumerate().filter(|it| exec.in_block(it.0) != 0) {
            for (part, outcome) in parts.iter().zip(outcomes) {
                part.result.iter().for_each(|to| self.commit(to, block, outcome));
            }
            flags.bits |= outcomes[0].flags.bits;
            flags.undefined |= outcomes[0].flags.undefined;
        }
        parts[0].flags_to.map_or(Ok(()), |to| self.write_scalar(Some(to), self.mask_width(), flags))
    }

    #[inline(never)]
    pub(super) fn compute_several(
        &mut self,
        parts: &[Compute],
        functions: &[Resolved],
        Workspace { sources, .. }: &mut Workspace,
    ) -> Result<(), Stop> {
        let (exec, mut outcomes) = (self.exec(), Vec::with_capacity(2 * parts.len()));
        for (part, function) in parts.iter().zip(functions) {
            self.mode.check(&part.meaning)?;
            for block in (0..2).filter(|&block| exec.in_block(block) != 0) {
                let mut outcome =
                    Outcome { written: exec & LaneMask::from_block(block, u32::MAX), ..Outcome::default() };
                self.evaluate(part, function, block, sources, &mut outcome, None);
                outcomes.extend(part.result.map(|to| (to, block, outcome)));
            }
        }
        outcomes.iter().for_each(|(to, block, outcome)| self.commit(to, *block, outcome));
        Ok(())
    }

    /// `outcome.written` comes with the block's active lanes. Whatever few instructions need is kept out of
    /// line, since the compiler would otherwise prepare for it in all of them.
    #[inline(never)]
    fn evaluate(
        &self,
        part: &Compute,
        function: &Resolved,
        block: usize,
        columns: &mut [Column; 3],
        outcome: &mut Outcome,
        monitor: Option<&Monitor>,
    ) {
        let flags =
            if part.meaning.reads_flag { self.read_uniform(&part.flags_from) } else { Value::default() };
        let mut tainted = LaneMask(flags.undefined);
        for (source, column) in part.sources.iter().zip(columns.iter_mut()).filter(|it| it.0.width > 0) {
            tainted = tainted | self.gather(source, block, column);
        }
        for &(n, ref shuffle) in &part.shuffles {
            outcome.written =
                self.shuffle_column(shuffle, &part.sources[n], outcome.written, &mut columns[n]);
            tainted = outcome.written;
        }
        let is_unusual = !self.mode.is_usual() && part.meaning.has_floats;
        if is_unusual {
            flush_sources(self.mode, &part.meaning, columns);
        }

        let old_flags = LaneMask(flags.bits).in_block(block);
        let (new_flags, has_nan) = function.code.block(columns, old_flags, &mut outcome.values);
        outcome.flags = Value::new((LaneMask::from_block(block, new_flags) & outcome.written).0);
        outcome.tainted = tainted & outcome.written;
        if has_nan || is_unusual && needs_correction(self.mode, &part.meaning, &outcome.values) {
            correct(self.mode, &part.meaning, columns, old_flags, outcome);
        }
        if let Some(monitor) = monitor {
            show(monitor, &part.meaning, function, columns, outcome);
        }
        if is_unusual || part.modifiers != OutputModifiers::NONE {
            finish_floats(self.mode, part, &mut outcome.values);
        }
        if !outcome.tainted.is_empty() {
            self.follow_undefined(part, function, flags, outcome);
        }
    }

    /// Fills `column` through DPP, and returns those of the `active` lanes that are to be written.
    #[inline(never)]
    fn shuffle_column(
        &self,
        shuffle: &Shuffle,
        source: &Source,
        active: LaneMask,
        column: &mut Column,
    ) -> LaneMask {
        let written = active & self.shuffle_writes(shuffle);
        for lane in written.iter() {
            column.set(lane % BLOCK_LANES, source.width, self.shuffled(shuffle, source, lane).bits);
        }
        written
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

    #[inline(never)]
    fn follow_undefined(&self, part: &Compute, function: &Resolved, flags: Value, outcome: &mut Outcome) {
        for lane in outcome.tainted.iter() {
            let [a, b, c] = part.sources.map(|source| self.read(&source, lane));
            let mut inputs = [a, b, c, flags.field(lane as u32, 1)];
            for &(n, ref shuffle) in &part.shuffles {
                inputs[n] = self.shuffled(shuffle, &part.sources[n], lane);
            }
            let [result, flag] = function.apply(&part.meaning, inputs);
            outcome.undefined.set(lane % BLOCK_LANES, part.meaning.result.width, result.undefined);
            outcome.flags.undefined |= flag.undefined << lane;
        }
    }

    #[inline]
    fn commit(&mut self, to: &Destination, block: usize, outcome: &Outcome) {
        if to.width >= 32 {
            self.vectors[to.register].set_block(block, outcome.written, &outcome.values.low);
        }
        if to.width > 32 {
            self.vectors[to.register + 1].set_block(block, outcome.written, &outcome.values.high);
        }
        let singly = if to.width < 32 { outcome.written } else { outcome.tainted };
        if !singly.is_empty() {
            self.commit_singly(to, singly, outcome);
        }
    }

    #[inline(never)]
    fn commit_singly(&mut self, to: &Destination, lanes: LaneMask, outcome: &Outcome) {
        for lane in lanes.iter() {
            let get = |column: &Column| column.get(lane % BLOCK_LANES, to.width);
            let undefined = if outcome.tainted.contains(lane) { get(&outcome.undefined) } else { 0 };
            self.write(*to, lane, Value { bits: get(&outcome.values), undefined });
        }
    }
}

#[inline(never)]
fn flush_sources(mode: Mode, meaning: &Meaning, columns: &mut [Column; 3]) {
    for (n, (column, kind)) in columns.iter_mut().zip(meaning.sources).enumerate() {
        if mode.flushes_input(kind) && !meaning.unflushed[n] {
            map_column(column, kind.width, |bits| flush_denormal(kind, bits));
        }
    }
}

/// Where denormals are flushed, a result may have been rounded up out of them.
#[inline(never)]
fn needs_correction(mode: Mode, meaning: &Meaning, values: &Column) -> bool {
    let kind = meaning.result;
    let is_least = |lane| kind.magnitude(values.get(lane, kind.width)) == kind.least_normal();
    mode.changes(meaning)
        || mode.flushes_output(kind) && (0..BLOCK_LANES).fold(false, |any, lane| any | is_least(lane))
}

#[inline(never)]
fn correct(mode: Mode, meaning: &Meaning, columns: &[Column; 3], flags: u32, outcome: &mut Outcome) {
    let width = meaning.result.width;
    for lane in outcome.written.iter().map(|lane| lane % BLOCK_LANES) {
        let sources = [0, 1, 2].map(|n| columns[n].get(lane, meaning.sources[n].width));
        let inputs = Inputs { sources, flag: flags >> lane & 1 == 1 };
        outcome.values.set(lane, width, mode.correct(meaning, inputs, outcome.values.get(lane, width)));
    }
}

/// Applies the mode, and then the output modifiers.
#[inline(never)]
fn finish_floats(mode: Mode, Compute { meaning, modifiers, .. }: &Compute, values: &mut Column) {
    let kind = meaning.result;
    if mode.flushes_output(kind) && !meaning.unflushed[3] {
        map_column(values, kind.width, |bits| flush_denormal(kind, bits));
    }
    if *modifiers != OutputModifiers::NONE {
        map_column(values, kind.width, |bits| mode.modify(meaning, *modifiers, bits));
    }
}

/// Shows each lane's result to the monitor, which may perturb it.
#[inline(never)]
fn show(
    monitor: &Monitor,
    meaning: &Meaning,
    function: &Resolved,
    columns: &[Column; 3],
    outcome: &mut Outcome,
) {
    let width = meaning.result.width;
    for lane in outcome.written.iter().map(|lane| lane % BLOCK_LANES) {
        let sources = [0, 1, 2].map(|n| columns[n].get(lane, meaning.sources[n].width));
        let result = function.latitude.monitored(meaning, monitor, sources, outcome.values.get(lane, width));
        outcome.values.set(lane, width, result);
    }
}

#[inline]
fn map_column(column: &mut Column, width: u32, f: impl Fn(u64) -> u64) {
    (0..BLOCK_LANES).for_each(|lane| column.set(lane, width, f(column.get(lane, width))));
}
