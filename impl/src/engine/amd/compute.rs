//! Vector arithmetic: find the sources, apply the meaning to whole blocks of lanes, and write under exec.
//!
//! Undefined bits are followed afterwards, and only in the lanes whose sources have any.

use wavecheck_amd::exec::step::{Compute, Destination, Rest, Shuffle, Source, Storage};
use wavecheck_amd::function::{Inputs, Meaning, Mode, OutputModifiers, flush_denormal};
use wavecheck_core::lanes::LaneMask;
use wavecheck_core::value::{Value, low_bits};
use wavecheck_launch::Stop;

use super::lanewise::{Column, Feed, Resolved, View};
use super::registers::Row;
use super::wave::Wave;
use crate::engine::Monitor;
use crate::engine::blocks::lanes_where;
use crate::engine::vectorised::vectorised;

/// Room for the operands of one instruction, kept so that no step has to clear any.
#[derive(Default)]
pub(super) struct Workspace {
    pub(super) sources: [Column; 3],
    /// Those of the two parts.
    pub(super) outcomes: [Outcome; 2],
}

#[derive(Default)]
pub(super) struct Outcome {
    pub(super) values: Column,
    written: LaneMask,
    /// The written lanes for which `undefined` is filled in.
    tainted: LaneMask,
    undefined: Column,
    flags: Value,
}

impl Wave {
    /// All parts read before any writes.
    #[inline(always)]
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
        for n in 0..N {
            self.evaluate(&parts[n], &functions[n], sources, &mut outcomes[n], monitor);
        }
        for (part, outcome) in parts.iter().zip(&*outcomes) {
            if let Some(to) = &part.result {
                self.commit(to, outcome);
            }
        }
        self.write_scalar(parts[0].flags_to, self.mask_width(), outcomes[0].flags)
    }

    #[inline(never)]
    pub(super) fn compute_several(
        &mut self,
        parts: &[Compute],
        functions: &[Resolved],
        Workspace { sources, .. }: &mut Workspace,
    ) -> Result<(), Stop> {
        let mut outcomes = Vec::with_capacity(parts.len());
        for (part, function) in parts.iter().zip(functions) {
            self.mode.check(&part.meaning)?;
            self.evaluate(part, function, sources, outcomes.push_mut(Outcome::default()), None);
        }
        for (part, outcome) in parts.iter().zip(&outcomes) {
            part.result.iter().for_each(|to| self.commit(to, outcome));
        }
        Ok(())
    }

    /// Whatever few instructions need is kept out of line, since the compiler would otherwise prepare for it in all of them.
    #[inline(always)]
    fn evaluate(
        &self,
        part: &Compute,
        function: &Resolved,
        columns: &mut [Column; 3],
        outcome: &mut Outcome,
        monitor: Option<&Monitor>,
    ) {
        let flags =
            if part.meaning.reads_flag { self.read_uniform(&part.flags_from) } else { Value::default() };
        let (is_unusual, exec) = (!self.mode.is_usual() && part.meaning.has_floats, self.exec());
        let mut tainted = LaneMask(flags.undefined);
        let (sources, written) = if is_unusual || !part.shuffles.is_empty() {
            let written = self.stage_all(part, is_unusual, columns, &mut tainted);
            (columns.each_ref().map(Column::view), written)
        } else {
            let ([a, b, c], feeds) = (&mut *columns, &function.feeds);
            let (a, b) = (self.view(&feeds[0], a, &mut tainted), self.view(&feeds[1], b, &mut tainted));
            ([a, b, self.view(&feeds[2], c, &mut tainted)], exec)
        };

        let old_flags = LaneMask(flags.bits);
        let (new_flags, has_nan) = function.code.lanes(&sources, written, old_flags, &mut outcome.values);
        (outcome.written, outcome.tainted) = (written, tainted & written);
        outcome.flags = Value::new((new_flags & written).0);
        if has_nan || is_unusual && needs_correction(self.mode, &part.meaning, outcome) {
            correct(self.mode, &part.meaning, &sources, old_flags, outcome);
        }
        if let Some(monitor) = monitor {
            show(monitor, &part.meaning, function, &sources, outcome);
        }
        if is_unusual || part.modifiers != OutputModifiers::NONE {
            finish_floats(self.mode, part, outcome);
        }
        if !outcome.tainted.is_empty() {
            self.follow_undefined(part, function, flags, outcome);
        }
    }

    /// A source in each lane: in its registers, or else in `spare`. Adds the lanes in which it may have undefined bits.
    #[inline(always)]
    pub(super) fn view<'a>(&'a self, feed: &Feed, spare: &'a mut Column, tainted: &mut LaneMask) -> View<'a> {
        let mut repeat = |value: Value, is_wide: bool| {
            spare.low = Row([value.bits as u32; 64]);
            if is_wide {
                spare.high = Row([(value.bits >> 32) as u32; 64]);
            }
            if value.undefined == 0 { LaneMask::NONE } else { LaneMask::first(64) }
        };
        let own = match *feed {
            Feed::Absent => LaneMask::NONE,
            Feed::Vector(register) => {
                let register = &self.vectors[register];
                *tainted = *tainted | register.tainted();
                return View { low: &register.bits, high: &register.bits };
            }
            Feed::Vectors(first) => {
                let (low, high) = (&self.vectors[first], &self.vectors[first + 1]);
                *tainted = *tainted | low.tainted() | high.tainted();
                return View { low: &low.bits, high: &high.bits };
            }
            Feed::Scalar(register) => repeat(self.scalars.get(register, 32), false),
            Feed::Word(bits) => repeat(Value::new(bits.into()), false),
            Feed::Modified(ref source) if let Storage::Vector(register) = source.storage => {
                self.stage_modified(source, register, spare)
            }
            Feed::Scalars(_) | Feed::Words(_) | Feed::Modified(_) => repeat(self.uniform(feed), true),
        };
        *tainted = *tainted | own;
        spare.view()
    }

    /// Returns the lanes in which the source may have undefined bits.
    #[inline(never)]
    fn stage_modified(&self, &source: &Source, register: usize, column: &mut Column) -> LaneMask {
        let (low, high) = (&self.vectors[register], &self.vectors[register + usize::from(source.width > 32)]);
        vectorised(
            column,
            #[inline(always)]
            move |column| {
                column.low = low.bits;
                if source.width > 32 {
                    column.high = high.bits;
                }
                column.map(
                    self.size.all(),
                    source.width,
                    #[inline(always)]
                    |bits| source.select(Value::new(bits)).bits,
                );
                let width = source.part.map_or(source.width, |(width, _)| width.into());
                let beyond = if source.width > 32 { high.tainted() } else { LaneMask::NONE };
                low.tainted_in((low_bits(width) << source.start) as u32) | beyond
            },
        )
    }

    /// Puts each source into its column, as DPP and the mode make it. Returns the lanes that are to be written.
    #[inline(never)]
    fn stage_all(
        &self,
        part: &Compute,
        flushes: bool,
        columns: &mut [Column; 3],
        tainted: &mut LaneMask,
    ) -> LaneMask {
        let (mut written, mut spare, meaning) = (self.exec(), Column::default(), &part.meaning);
        for (n, (source, column)) in
            part.sources.iter().zip(columns).enumerate().filter(|it| it.1.0.width > 0)
        {
            let mut own = LaneMask::NONE;
            let view = self.view(&Feed::of(source), &mut spare, &mut own);
            match part.shuffles.iter().find(|it| it.0 == n) {
                Some((_, shuffle)) => {
                    written = written & self.shuffle_column(shuffle, source, view, column);
                    own = if (own & self.size.all()).is_empty() { own } else { self.size.all() };
                }
                None => (column.low, column.high) = (*view.low, *view.high),
            }
            *tainted = *tainted | own;
            let kind = meaning.sources[n];
            if flushes && self.mode.flushes_input(kind) && !meaning.unflushed[n] {
                column.map(self.exec(), kind.width, |bits| flush_denormal(kind, bits));
            }
        }
        written
    }

    /// Fills `column` through DPP, and returns the lanes that are to be written if they are active.
    fn shuffle_column(&self, shuffle: &Shuffle, source: &Source, own: View, column: &mut Column) -> LaneMask {
        let (readable, zero) = (self.readable_by(shuffle), source.select(Value::default()).bits);
        let mut written = LaneMask::NONE;
        for (lane, from) in shuffle.from.iter().enumerate().take(self.size.lanes()) {
            let from = from.map(|from| usize::from(from % 64)).filter(|&from| readable.contains(from));
            column.set(lane, source.width, from.map_or(zero, |from| own.get(from, source.width)));
            written.0 |= u64::from(shuffle.zero_fill || from.is_some()) << lane;
        }
        written & shuffle.enabled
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
            outcome.undefined.set(lane, part.meaning.result.width, result.undefined);
            outcome.flags.undefined |= flag.undefined << lane;
        }
    }

    #[inline(always)]
    fn commit(&mut self, to: &Destination, outcome: &Outcome) {
        self.write_lanes(to, outcome.written, outcome.values.view());
        if !outcome.tainted.is_empty() {
            self.commit_tainted(to, outcome);
        }
    }

    #[inline(never)]
    fn commit_tainted(&mut self, to: &Destination, Outcome { values, undefined, tainted, .. }: &Outcome) {
        for lane in tainted.iter() {
            self.write(
                *to,
                lane,
                Value { bits: values.get(lane, to.width), undefined: undefined.get(lane, to.width) },
            );
        }
    }

    /// [`Wave::write`] in many lanes, of values that are defined.
    #[inline(always)]
    pub(super) fn write_lanes(&mut self, to: &Destination, lanes: LaneMask, values: View) {
        if to.width < 32 {
            return self.write_parts(*to, lanes, values.low);
        }
        self.vectors[to.register].set_row(lanes, values.low);
        if to.width > 32 {
            self.vectors[to.register + 1].set_row(lanes, values.high);
        }
    }

    #[inline(never)]
    fn write_parts(&mut self, to: Destination, lanes: LaneMask, values: &Row) {
        if to.start + to.width > 32 {
            return lanes.iter().for_each(|lane| self.write(to, lane, Value::new(values[lane].into())));
        }
        let (register, field, above) =
            (&mut self.vectors[to.register], low_bits(to.width) as u32, 32 - to.width);
        vectorised(
            register,
            #[inline(always)]
            move |register| match to.rest {
                Rest::Kept => register.set_field(lanes, field << to.start, |lane| values[lane] << to.start),
                Rest::Zero => register.set_lanes(lanes, |lane| (values[lane] & field) << to.start),
                Rest::Sign => register
                    .set_lanes(lanes, |lane| (((values[lane] << above) as i32 >> above) as u32) << to.start),
            },
        )
    }
}

/// Where denormals are flushed, a result may have been rounded up out of them.
#[inline(never)]
fn needs_correction(mode: Mode, meaning: &Meaning, Outcome { values, written, .. }: &Outcome) -> bool {
    let kind = meaning.result;
    let is_least = |lane| kind.magnitude(values.get(lane, kind.width)) == kind.least_normal();
    mode.changes(meaning) || mode.flushes_output(kind) && !lanes_where(*written, is_least).is_empty()
}

fn sources_in(lane: usize, meaning: &Meaning, sources: &[View; 3]) -> [u64; 3] {
    [0, 1, 2].map(|n| sources[n].get(lane, meaning.sources[n].width))
}

#[inline(never)]
fn correct(mode: Mode, meaning: &Meaning, sources: &[View; 3], flags: LaneMask, outcome: &mut Outcome) {
    let width = meaning.result.width;
    for lane in outcome.written.iter() {
        let inputs = Inputs { sources: sources_in(lane, meaning, sources), flag: flags.contains(lane) };
        outcome.values.set(lane, width, mode.correct(meaning, inputs, outcome.values.get(lane, width)));
    }
}

/// Applies the mode, and then the output modifiers.
#[inline(never)]
fn finish_floats(
    mode: Mode,
    Compute { meaning, modifiers, .. }: &Compute,
    Outcome { values, written, .. }: &mut Outcome,
) {
    let kind = meaning.result;
    if mode.flushes_output(kind) && !meaning.unflushed[3] {
        values.map(*written, kind.width, |bits| flush_denormal(kind, bits));
    }
    if *modifiers != OutputModifiers::NONE {
        values.map(*written, kind.width, |bits| mode.modify(meaning, *modifiers, bits));
    }
}

/// Shows each lane's result to the monitor, which may perturb it.
#[inline(never)]
fn show(
    monitor: &Monitor,
    meaning: &Meaning,
    function: &Resolved,
    sources: &[View; 3],
    outcome: &mut Outcome,
) {
    let width = meaning.result.width;
    for lane in outcome.written.iter() {
        let (sources, usual) = (sources_in(lane, meaning, sources), outcome.values.get(lane, width));
        outcome.values.set(lane, width, function.latitude.monitored(meaning, monitor, sources, usual));
    }
}
