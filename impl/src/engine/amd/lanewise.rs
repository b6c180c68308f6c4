//! Turns a one-lane function into a loop over lanes.
//!
//! The loop is written once, in [`Loop::block`]. It is compiled anew for each function, with a fixed trip
//! count and no branch, which is what lets the compiler vectorise it.

use std::marker::PhantomData;

use wavecheck_amd::function::{Inputs, LaneFunction, Meaning, Operand, Visitor};
use wavecheck_core::value::Value;

use super::monitored::Latitude;
use super::registers::{BLOCK_LANES, Block};

/// An operand of up to 64 bits in a block of lanes.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Column {
    pub(super) low: Block,
    /// Meaningless for an operand of 32 bits or fewer.
    pub(super) high: Block,
}

impl Column {
    #[inline]
    pub(super) fn get(&self, lane: usize, width: u32) -> u64 {
        u64::from(self.low[lane]) | if width > 32 { u64::from(self.high[lane]) << 32 } else { 0 }
    }

    #[inline]
    pub(super) fn set(&mut self, lane: usize, width: u32, bits: u64) {
        self.low[lane] = bits as u32;
        if width > 32 {
            self.high[lane] = (bits >> 32) as u32;
        }
    }
}

pub(super) trait Loop: Send + Sync {
    fn lane(&self, sources: [u64; 3], flag: bool) -> (u64, bool);
    /// Applies the function in every lane, whether it is active or not, and returns the flags and whether it gave a NaN.
    fn block(&self, sources: &[Column; 3], flags: u32, result: &mut Column) -> (u32, bool);
}

struct Typed<F, R>(F, PhantomData<fn() -> R>);

impl<F: LaneFunction<u64>, R: Operand> Loop for Typed<F, R> {
    #[inline]
    fn lane(&self, sources: [u64; 3], flag: bool) -> (u64, bool) {
        self.0(Inputs { sources, flag })
    }

    fn block(&self, [a, b, c]: &[Column; 3], flags: u32, result: &mut Column) -> (u32, bool) {
        let (mut new_flags, mut nans) = (0, 0_u32);
        for lane in 0..BLOCK_LANES {
            // The function cuts each source to its width, so the compiler drops the loads that it does not need.
            let (bits, flag) =
                self.lane([a.get(lane, 64), b.get(lane, 64), c.get(lane, 64)], flags & 1 << lane != 0);
            result.set(lane, R::KIND.width, bits);
            new_flags |= u32::from(flag) << lane;
            nans |= u32::from(R::has_nan(bits));
        }
        (new_flags, nans != 0)
    }
}

struct MakeLoop;

impl Visitor<u64> for MakeLoop {
    type Output = Box<dyn Loop>;
    fn visit<R: Operand>(self, _: Meaning, function: impl LaneFunction<u64>) -> Box<dyn Loop> {
        Box::new(Typed::<_, R>(function, PhantomData))
    }
}

/// A function that has been looked up, once for its instruction.
pub(super) struct Resolved {
    pub(super) code: Box<dyn Loop>,
    pub(super) latitude: Latitude,
}

impl Resolved {
    pub(super) fn new(meaning: &Meaning, latitude: Latitude) -> Resolved {
        Resolved { code: meaning.function.visit(MakeLoop), latitude }
    }

    /// [`Meaning::apply`], without the lookup.
    #[inline]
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
