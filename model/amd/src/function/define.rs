//! The forms in which functions are defined, and the ways to use a definition.
//!
//! In `map2::<X, Y, R>(f)`, `X` and `Y` are the types of the sources and `R` is the result's. `f` gets each
//! source extended to 64 bits, and its result is cut to `R`.

use std::marker::PhantomData;

use wavecheck_core::number::Number;
use wavecheck_core::value::Spread;

use super::operand::IntegerOperand;
use super::{Function, Meaning, Operand};

/// All that a function depends on. [`Mode`](super::Mode) says what becomes of its result in other modes.
#[derive(Clone, Copy)]
pub struct Inputs<B: Number> {
    pub sources: [B; 3],
    pub flag: B::Truth,
}

/// Gives the result and the flag.
pub trait LaneFunction<B: Number>: Fn(Inputs<B>) -> (B, B::Truth) + Send + Sync + 'static {}
impl<B: Number, F: Fn(Inputs<B>) -> (B, B::Truth) + Send + Sync + 'static> LaneFunction<B> for F {}

/// Something to do with a definition. Each has a type of its own, so a loop over lanes is compiled for each.
pub trait Visitor<B: Number> {
    type Output;
    /// `R` is the type of the result.
    fn visit<R: Operand>(self, meaning: Meaning, function: impl LaneFunction<B>) -> Self::Output;
}

/// Applies the function to these inputs.
impl<B: Number> Visitor<B> for Inputs<B> {
    type Output = (B, B::Truth);
    fn visit<R: Operand>(self, _: Meaning, function: impl LaneFunction<B>) -> Self::Output {
        function(self)
    }
}

pub(super) struct Describe;

impl Visitor<u64> for Describe {
    type Output = Meaning;
    fn visit<R: Operand>(self, meaning: Meaning, _: impl LaneFunction<u64>) -> Meaning {
        meaning
    }
}

/// A closure that can be kept.
pub(super) trait Plain: Copy + Send + Sync + 'static {}
impl<T: Copy + Send + Sync + 'static> Plain for T {}

/// A definition that is being made, for the visitor `V`.
pub(super) struct Define<B, V> {
    function: Function,
    visitor: V,
    spread: Spread,
    steering: [u32; 3],
    unflushed: [bool; 4],
    pub(super) saturates: bool,
    values: PhantomData<B>,
}

/// Whether a function reads a flag, and whether it writes one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Flag {
    None,
    In,
    Out,
    InOut,
}

impl<B: Number, V: Visitor<B>> Define<B, V> {
    pub(super) fn new(function: Function, visitor: V) -> Self {
        let (spread, steering, unflushed) = (Spread::Everywhere, [0; 3], [false; 4]);
        Define { function, visitor, spread, steering, unflushed, saturates: false, values: PhantomData }
    }

    /// The form with `clamp`, whose integer result does not wrap.
    pub(super) fn saturating(self) -> Self {
        Define { saturates: true, ..self }
    }

    /// No mode flushes these of the sources and the result.
    pub(super) fn unflushed(self, unflushed: [bool; 4]) -> Self {
        Define { unflushed, ..self }
    }

    /// Each bit of the result depends on at most one bit of each source.
    pub(super) fn bitwise(self) -> Self {
        Define { spread: Spread::Bitwise, ..self }
    }

    /// Bitwise, once these bits of the sources are known.
    pub(super) fn steered_by(self, steering: [u32; 3]) -> Self {
        Define { steering, ..self.bitwise() }
    }

    /// No bit of the result depends on a higher bit of a source.
    pub(super) fn upward(self) -> Self {
        Define { spread: Spread::Upward, ..self }
    }

    pub(super) fn flagged<X: Operand, Y: Operand, Z: Operand, R: Operand>(
        self,
        flag: Flag,
        f: impl Fn(B, B, B, B::Truth) -> (B, B::Truth) + Plain,
    ) -> V::Output {
        let meaning = Meaning {
            function: self.function,
            sources: [X::KIND, Y::KIND, Z::KIND],
            result: R::KIND,
            reads_flag: matches!(flag, Flag::In | Flag::InOut),
            writes_flag: matches!(flag, Flag::Out | Flag::InOut),
            spread: if self.saturates { Spread::Everywhere } else { self.spread },
            steering: self.steering,
            has_floats: X::KIND.float || R::KIND.float || matches!(self.function, Function::Recode(_)),
            unflushed: self.unflushed,
        };
        self.visitor.visit::<R>(meaning, move |Inputs { sources: [a, b, c], flag }| {
            let (result, flag) = f(X::extend(a), Y::extend(b), Z::extend(c), flag);
            (result.low(R::KIND.width), flag)
        })
    }

    pub(super) fn map3<X: Operand, Y: Operand, Z: Operand, R: Operand>(
        self,
        f: impl Fn(B, B, B) -> B + Plain,
    ) -> V::Output {
        self.flagged::<X, Y, Z, R>(Flag::None, move |a, b, c, _| (f(a, b, c), false.into()))
    }

    /// `f` gives the exact result as a signed number, which then wraps or saturates.
    pub(super) fn exact<X: Operand, Y: Operand, Z: Operand, R: IntegerOperand>(
        self,
        f: impl Fn(B, B, B) -> B + Plain,
    ) -> V::Output {
        if self.saturates {
            self.map3::<X, Y, Z, R>(move |a, b, c| R::saturate(f(a, b, c)))
        } else {
            self.map3::<X, Y, Z, R>(f)
        }
    }

    pub(super) fn map2<X: Operand, Y: Operand, R: Operand>(self, f: impl Fn(B, B) -> B + Plain) -> V::Output {
        self.map3::<X, Y, (), R>(move |a, b, _| f(a, b))
    }

    pub(super) fn map1<X: Operand, R: Operand>(self, f: impl Fn(B) -> B + Plain) -> V::Output {
        self.map3::<X, (), (), R>(move |a, _, _| f(a))
    }

    pub(super) fn binary<T: Operand>(self, f: impl Fn(B, B) -> B + Plain) -> V::Output {
        self.map2::<T, T, T>(f)
    }

    pub(super) fn ternary<T: Operand>(self, f: impl Fn(B, B, B) -> B + Plain) -> V::Output {
        self.map3::<T, T, T, T>(f)
    }

    /// A function of two sources that also writes a flag.
    pub(super) fn flagging<T: Operand>(self, f: impl Fn(B, B) -> (B, B::Truth) + Plain) -> V::Output {
        self.flagged::<T, T, (), T>(Flag::Out, move |a, b, _, _| f(a, b))
    }

    /// The flag says that the result is not zero.
    pub(super) fn nonzero<X: Operand, Y: Operand, R: Operand>(
        self,
        f: impl Fn(B, B) -> B + Plain,
    ) -> V::Output {
        self.flagged::<X, Y, (), R>(Flag::Out, move |a, b, _, _| {
            let result = f(a, b).low(R::KIND.width);
            (result, !result.is(0))
        })
    }

    /// A function whose only result is a flag.
    pub(super) fn test<X: Operand, Y: Operand>(self, f: impl Fn(B, B) -> B::Truth + Plain) -> V::Output {
        self.flagged::<X, Y, (), ()>(Flag::Out, move |a, b, _, _| (0.into(), f(a, b)))
    }
}
