//! Turns a plain function of one lane into an operation on a wave.
//!
//! The loop over lanes is written once, in [`Function::block`]. It is compiled anew for each operation,
//! with a fixed trip count and no branch, which is what lets the compiler vectorise it.

use std::marker::PhantomData;

use half::f16;
use wavecheck_core::registers::{BLOCK_LANES, Block};
use wavecheck_core::value::{Spread, Value, low_bits};

use super::form::Form;
use super::monitored::Latitude;

/// How an operation understands the bits of an operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Kind {
    /// 0 for an operand that is not there.
    pub(super) width: u32,
    pub(super) float: bool,
}

/// A Rust type that an operand can have.
pub(super) trait Operand: Copy + 'static {
    const KIND: Kind;
    fn decode(bits: u64) -> Self;
    fn encode(self) -> u64;
}

impl Operand for () {
    const KIND: Kind = Kind { width: 0, float: false };
    fn decode(_: u64) {}
    fn encode(self) -> u64 {
        0
    }
}

macro_rules! integer_operands {
    ($($integer:ty as $unsigned:ty),*) => {$(
        impl Operand for $integer {
            const KIND: Kind = Kind { width: <$integer>::BITS, float: false };
            #[inline]
            fn decode(bits: u64) -> Self {
                bits as $integer
            }
            #[inline]
            fn encode(self) -> u64 {
                (self as $unsigned).into()
            }
        }
    )*};
}
integer_operands!(u16 as u16, i16 as u16, u32 as u32, i32 as u32, u64 as u64, i64 as u64);

macro_rules! float_operands {
    ($($float:ty as $unsigned:ty, $nan:literal);*) => {$(
        impl Operand for $float {
            const KIND: Kind = Kind { width: <$unsigned>::BITS, float: true };
            #[inline]
            fn decode(bits: u64) -> Self {
                <$float>::from_bits(bits as $unsigned)
            }
            /// Every NaN becomes the same one, so that no result depends on the host's choice of payload.
            #[inline]
            fn encode(self) -> u64 {
                let bits: $unsigned = if self.is_nan() { $nan } else { self.to_bits() };
                bits.into()
            }
        }
    )*};
}
float_operands!(f16 as u16, 0x7e00; f32 as u32, 0x7fc0_0000; f64 as u64, 0x7ff8_0000_0000_0000);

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

/// A function from three operands and a flag to a result and a flag. A flag is a carry, a condition or
/// the outcome of a comparison: one bit of a lane mask for a vector operation, and SCC for a scalar one.
pub(super) trait Function: Send + Sync {
    fn lane(&self, inputs: [u64; 4]) -> [u64; 2];
    /// Applies the function in every lane, whether it is on or not, and returns the flags.
    fn block(&self, sources: &[Column; 3], flags: u32, result: &mut Column) -> u32;
}

struct Typed<F, A, B, C, R>(F, PhantomData<fn(A, B, C) -> R>);

impl<F, A: Operand, B: Operand, C: Operand, R: Operand> Function for Typed<F, A, B, C, R>
where
    F: Fn(A, B, C, bool) -> (R, bool) + Send + Sync,
{
    #[inline]
    fn lane(&self, [a, b, c, flag]: [u64; 4]) -> [u64; 2] {
        let (result, flag) = self.0(A::decode(a), B::decode(b), C::decode(c), flag != 0);
        [result.encode(), flag.into()]
    }

    fn block(&self, [a, b, c]: &[Column; 3], flags: u32, result: &mut Column) -> u32 {
        let mut new_flags = 0;
        for lane in 0..BLOCK_LANES {
            let (a, b, c) =
                (a.get(lane, A::KIND.width), b.get(lane, B::KIND.width), c.get(lane, C::KIND.width));
            let [bits, flag] = self.lane([a, b, c, (flags & 1 << lane).into()]);
            result.set(lane, R::KIND.width, bits);
            new_flags |= (flag as u32) << lane;
        }
        new_flags
    }
}

/// What an arithmetic operation does, on any target and in any encoding.
pub struct Meaning {
    pub(super) function: Box<dyn Function>,
    pub(super) sources: [Kind; 3],
    pub(super) result: Kind,
    pub(super) reads_flag: bool,
    pub(super) writes_flag: bool,
    /// For an operation that can also be applied to unknowns.
    pub(super) form: Option<Form>,
    pub(super) latitude: Latitude,
    spread: Spread,
    /// The bits of each source that say where others go, as a shift's amount does.
    steering: [u32; 3],
}

impl Meaning {
    /// Each bit of the result depends on at most one bit of each operand, once shifts are known.
    pub(super) fn bitwise(self) -> Meaning {
        Meaning { spread: Spread::Bitwise, ..self }
    }

    /// No bit of the result depends on a higher bit of an operand.
    pub(super) fn upward(self) -> Meaning {
        Meaning { spread: Spread::Upward, ..self }
    }

    /// Bitwise, once these bits of the sources are defined.
    pub(super) fn steered_by(self, steering: [u32; 3]) -> Meaning {
        Meaning { steering, ..self.bitwise() }
    }

    /// The second source is an amount to shift by.
    pub(super) fn shifting(self) -> Meaning {
        let amount = self.sources[0].width - 1;
        self.steered_by([0, amount, 0])
    }

    /// The second source has the place and the width of a field.
    pub(super) fn extracting(self) -> Meaning {
        let place = self.sources[0].width - 1;
        self.steered_by([0, 0x7f << 16 | place, 0])
    }

    pub(super) fn shifting_first(self) -> Meaning {
        let amount = self.sources[1].width - 1;
        self.steered_by([amount, 0, 0])
    }

    pub(super) fn with_latitude(self, latitude: Latitude) -> Meaning {
        Meaning { latitude, ..self }
    }

    pub(super) fn without_flag_in(self) -> Meaning {
        Meaning { reads_flag: false, ..self }
    }

    pub(super) fn with_flag_out(self) -> Meaning {
        Meaning { writes_flag: true, ..self }
    }

    pub(super) fn without_flag_out(self) -> Meaning {
        Meaning { writes_flag: false, ..self }
    }

    /// The result and the flag in one lane, with their undefined bits.
    #[inline]
    pub(super) fn apply(&self, inputs: [Value; 4]) -> [Value; 2] {
        let [result, flag] = self.function.lane(inputs.map(|input| input.bits));
        let is_adrift =
            inputs.iter().zip(self.steering).any(|(input, bits)| input.undefined & u64::from(bits) != 0);
        let spread = if is_adrift { Spread::Everywhere } else { self.spread };
        let undefined = spread.undefined(inputs, |inputs| self.function.lane(inputs));
        [
            Value { bits: result, undefined: undefined[0] & low_bits(self.result.width) },
            Value { bits: flag, undefined: undefined[1] & 1 },
        ]
    }
}

/// An operation that reads a flag and writes one.
pub(super) fn flagged<A: Operand, B: Operand, C: Operand, R: Operand>(
    f: impl Fn(A, B, C, bool) -> (R, bool) + Send + Sync + 'static,
) -> Meaning {
    Meaning {
        function: Box::new(Typed(f, PhantomData)),
        sources: [A::KIND, B::KIND, C::KIND],
        result: R::KIND,
        reads_flag: true,
        writes_flag: true,
        form: None,
        latitude: Latitude::None,
        spread: Spread::Everywhere,
        steering: [0; 3],
    }
}

/// `form` gives a constant, so that the loop over the lanes is compiled for that one alone.
pub(super) fn formed<A: Operand, B: Operand, R: Operand>(
    form: impl Fn() -> Form + Send + Sync + 'static,
) -> Meaning {
    let (own, tests) = (form(), R::KIND.width == 0);
    let meaning = flagged(move |a: A, b: B, (), flag| {
        let (bits, flag) = form().apply(a.encode(), b.encode(), flag, low_bits(A::KIND.width));
        (R::decode(bits), flag)
    });
    Meaning {
        form: Some(own),
        reads_flag: matches!(own, Form::FirstIfFlag | Form::SecondIfFlag),
        writes_flag: tests,
        ..meaning
    }
}

pub(super) fn map3<A: Operand, B: Operand, C: Operand, R: Operand>(
    f: impl Fn(A, B, C) -> R + Send + Sync + 'static,
) -> Meaning {
    flagged(move |a, b, c, _| (f(a, b, c), false)).without_flag_in().without_flag_out()
}

pub(super) fn map2<A: Operand, B: Operand, R: Operand>(
    f: impl Fn(A, B) -> R + Send + Sync + 'static,
) -> Meaning {
    map3(move |a, b, ()| f(a, b))
}

pub(super) fn map1<A: Operand, R: Operand>(f: impl Fn(A) -> R + Send + Sync + 'static) -> Meaning {
    map2(move |a, ()| f(a))
}

/// An operation of two operands that also writes a flag.
pub(super) fn flagging<A: Operand, B: Operand, R: Operand>(
    f: impl Fn(A, B) -> (R, bool) + Send + Sync + 'static,
) -> Meaning {
    flagged(move |a, b, (), _| f(a, b)).without_flag_in()
}

/// An operation whose only result is a flag.
pub(super) fn test<A: Operand, B: Operand>(f: impl Fn(A, B) -> bool + Send + Sync + 'static) -> Meaning {
    flagging(move |a, b| ((), f(a, b)))
}
