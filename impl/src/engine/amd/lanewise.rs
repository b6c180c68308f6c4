//! Turns a one-lane function into a loop over lanes.
//!
//! The loop is written once, in [`Loop::lanes`]. It is compiled anew for each function and each width of vector.

use std::marker::PhantomData;

use wavecheck_amd::exec::step::{Source, Storage};
use wavecheck_amd::function::{Inputs, LaneFunction, Meaning, Operand, Visitor};
use wavecheck_core::lanes::LaneMask;
use wavecheck_core::value::Value;

use super::monitored::Latitude;
use super::registers::Row;
use crate::engine::blocks::{for_blocks_of, sweep};
use crate::engine::vectorised::vectorised;

/// An operand of up to 64 bits in each lane.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Column {
    pub(super) low: Row,
    /// Meaningless for an operand of 32 bits or fewer.
    pub(super) high: Row,
}

/// The same, wherever its halves are.
#[derive(Clone, Copy)]
pub(super) struct View<'a> {
    pub(super) low: &'a Row,
    pub(super) high: &'a Row,
}

impl View<'_> {
    #[inline(always)]
    pub(super) fn get(self, lane: usize, width: u32) -> u64 {
        u64::from(self.low[lane]) | if width > 32 { u64::from(self.high[lane]) << 32 } else { 0 }
    }
}

impl Column {
    #[inline(always)]
    pub(super) fn view(&self) -> View<'_> {
        View { low: &self.low, high: &self.high }
    }

    #[inline(always)]
    pub(super) fn get(&self, lane: usize, width: u32) -> u64 {
        self.view().get(lane, width)
    }

    #[inline(always)]
    pub(super) fn set(&mut self, lane: usize, width: u32, bits: u64) {
        self.low[lane] = bits as u32;
        if width > 32 {
            self.high[lane] = (bits >> 32) as u32;
        }
    }

    /// Changes `lanes`, and perhaps others.
    #[inline(always)]
    pub(super) fn map(&mut self, lanes: LaneMask, width: u32, f: impl Fn(u64) -> u64) {
        if width > 32 {
            for_blocks_of(
                lanes,
                #[inline(always)]
                |lane| self.set(lane, 64, f(self.get(lane, 64))),
            );
        } else {
            for_blocks_of(
                lanes,
                #[inline(always)]
                |lane| self.set(lane, 32, f(self.get(lane, 32))),
            );
        }
    }
}

pub(super) trait Loop: Send + Sync {
    fn lane(&self, sources: [u64; 3], flag: bool) -> (u64, bool);
    /// Applies the function in `lanes`, and perhaps in others. Returns the flags, and whether it gave a NaN.
    fn lanes(
        &self,
        sources: &[View; 3],
        lanes: LaneMask,
        flags: LaneMask,
        result: &mut Column,
    ) -> (LaneMask, bool);
}

struct Typed<F, R>(F, PhantomData<fn() -> R>);

impl<F: LaneFunction<u64>, R: Operand> Typed<F, R> {
    #[inline(always)]
    fn sweep(
        &self,
        [a, b, c]: [View; 3],
        lanes: LaneMask,
        flags: LaneMask,
        result: &mut Column,
    ) -> (LaneMask, bool) {
        let mut has_nan = false;
        let flags = sweep(
            lanes,
            flags,
            #[inline(always)]
            |lane, flag| {
                // The function cuts each source to its width, so the compiler drops the loads that it does not need.
                let (bits, flag) = self.lane([a.get(lane, 64), b.get(lane, 64), c.get(lane, 64)], flag);
                result.set(lane, R::KIND.width, bits);
                has_nan |= R::has_nan(bits);
                flag
            },
        );
        (flags, has_nan)
    }
}

impl<F: LaneFunction<u64>, R: Operand> Loop for Typed<F, R> {
    #[inline(always)]
    fn lane(&self, sources: [u64; 3], flag: bool) -> (u64, bool) {
        self.0(Inputs { sources, flag })
    }

    fn lanes(
        &self,
        sources: &[View; 3],
        lanes: LaneMask,
        flags: LaneMask,
        result: &mut Column,
    ) -> (LaneMask, bool) {
        vectorised(
            result,
            #[inline(always)]
            move |result| self.sweep(*sources, lanes, flags, result),
        )
    }
}

struct MakeLoop;

impl Visitor<u64> for MakeLoop {
    type Output = Box<dyn Loop>;
    fn visit<R: Operand>(self, _: Meaning, function: impl LaneFunction<u64>) -> Box<dyn Loop> {
        Box::new(Typed::<_, R>(function, PhantomData))
    }
}

/// The loop of a function.
pub(super) fn code_of(meaning: &Meaning) -> Box<dyn Loop> {
    meaning.function.visit(MakeLoop)
}

/// How a source is got at. All but the last are whole registers or constants.
#[derive(Clone, Copy)]
#[repr(u8)]
pub(super) enum Feed {
    Absent,
    Vector(usize),
    /// Two, from this one on.
    Vectors(usize),
    Scalar(usize),
    Scalars(usize),
    Word(u32),
    Words(u64),
    /// It takes [`Source::select`].
    Modified(Source),
}

impl Feed {
    #[inline(always)]
    pub(super) fn of(source: &Source) -> Feed {
        match (source.storage, source.width) {
            (_, 0) => Feed::Absent,
            (Storage::Constant(bits), width) => {
                let held = Value::new(bits);
                let bits = if source.is_plain() { held.field(0, width) } else { source.select(held) }.bits;
                if width > 32 { Feed::Words(bits) } else { Feed::Word(bits as u32) }
            }
            _ if !source.is_plain() => Feed::Modified(*source),
            (Storage::Vector(register), 32) => Feed::Vector(register),
            (Storage::Vector(first), _) => Feed::Vectors(first),
            (Storage::Scalar(register), 32) => Feed::Scalar(register),
            (Storage::Scalar(first), 64) => Feed::Scalars(first),
            (Storage::Scalar(_), _) => Feed::Modified(*source),
        }
    }
}

/// A function that has been looked up, once for its instruction.
pub(super) struct Resolved {
    pub(super) code: Box<dyn Loop>,
    pub(super) feeds: [Feed; 3],
    pub(super) latitude: Latitude,
}

impl Resolved {
    pub(super) fn new(meaning: &Meaning, sources: &[Source], latitude: Latitude) -> Resolved {
        let feeds = std::array::from_fn(|n| sources.get(n).map_or(Feed::Absent, Feed::of));
        Resolved { code: code_of(meaning), feeds, latitude }
    }

    /// [`Meaning::apply`], without the lookup.
    #[inline(always)]
    pub(super) fn apply(&self, meaning: &Meaning, inputs @ [a, b, c, flag]: [Value; 4]) -> [Value; 2] {
        if a.undefined | b.undefined | c.undefined | flag.undefined != 0 {
            return self.apply_to_undefined(meaning, inputs);
        }
        let (result, flag) = self.code.lane([a.bits, b.bits, c.bits], flag.bits != 0);
        [Value::new(result), Value::new(flag.into())]
    }

    #[inline(never)]
    fn apply_to_undefined(&self, meaning: &Meaning, inputs: [Value; 4]) -> [Value; 2] {
        meaning.apply_with(inputs, |Inputs { sources, flag }| self.code.lane(sources, flag))
    }
}
