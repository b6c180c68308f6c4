//! Rounding in any direction, on `rustc_apfloat`.
//!
//! A result is first made in quadruple precision, where every product is exact. A sum is rounded to odd there,
//! so that rounding it again gives what rounding once would (Boldo and Melquiond, 2008).

use rustc_apfloat::ieee::{Double, Half, Quad, Single};
use rustc_apfloat::{Float, FloatConvert, Round, Status};
use wavecheck_core::number::Number;

use super::{Conversion, FloatOp, Function, Inputs, Kind, Meaning, MixedOp, flush_denormal, numerics};

/// Two to this power lies beyond every format, and well within a `Quad`.
const FAR: i32 = 4000;

#[derive(Clone, Copy)]
pub(super) struct Rounding {
    pub(super) direction: Round,
    /// A result is zero if it would be less than the least normal number even with all its digits.
    pub(super) flushes: bool,
}

fn quad(x: f64) -> Quad {
    Double::from_bits(x.to_bits().into()).convert(&mut false).value
}

impl Rounding {
    pub(super) const NEAREST: Rounding = Rounding { direction: Round::NearestTiesToEven, flushes: false };
    pub(super) const TOWARD_ZERO: Rounding = Rounding { direction: Round::TowardZero, flushes: false };

    /// Whether it takes a number of this sign toward zero.
    pub(super) fn truncates(self, is_negative: bool) -> bool {
        let inward = if is_negative { Round::TowardPositive } else { Round::TowardNegative };
        self.direction == Round::TowardZero || self.direction == inward
    }

    /// An `f32`, rounded to a whole number.
    pub(super) fn to_whole(self, x: u64) -> u64 {
        Single::from_bits((x as u32).into()).round_to_integral(self.direction).value.to_bits() as u64
    }

    /// The bits of `(a * b + c) * 2^scale`.
    pub(super) fn fma(self, kind: Kind, [a, b, c]: [f64; 3], scale: i32) -> u64 {
        let product = (quad(a) * quad(b)).value;
        // The direction gives an exact zero its sign.
        let sum = product.add_r(quad(c), self.direction);
        let to_odd = || Quad::from_bits(product.add_r(quad(c), Round::TowardZero).value.to_bits() | 1);
        self.round(
            kind,
            if sum.status.contains(Status::INEXACT) { to_odd() } else { sum.value }.scalbn(scale),
        )
    }

    fn round(self, kind: Kind, exact: Quad) -> u64 {
        let convert = |x: Quad| match kind.width {
            16 => FloatConvert::<Half>::convert_r(x, self.direction, &mut false).value.to_bits() as u64,
            32 => FloatConvert::<Single>::convert_r(x, self.direction, &mut false).value.to_bits() as u64,
            _ => FloatConvert::<Double>::convert_r(x, self.direction, &mut false).value.to_bits() as u64,
        };
        let is_tiny = self.flushes && kind.magnitude(convert(exact.scalbn(1))) < 2 * kind.least_normal();
        convert(exact) & if is_tiny { kind.sign_bit() } else { u64::MAX }
    }

    /// The result of a function that gave the number `usual`. Approximations and dot products ignore the mode.
    pub(super) fn redo(self, meaning: &Meaning, inputs: Inputs<u64>, usual: u64) -> u64 {
        use Conversion::*;
        let (kind, Inputs { sources, flag }) = (meaning.result, inputs);
        let may_be_tiny = self.flushes && kind.magnitude(usual) == kind.least_normal();
        if self.direction == Round::NearestTiesToEven && !may_be_tiny {
            return usual;
        }
        let values = [0, 1, 2]
            .map(|n| if meaning.sources[n].float { meaning.sources[n].decode(sources[n]) } else { 0.0 });
        let integer = |n: usize| sources[n].sign_extend(meaning.sources[n].width) as i64;
        match meaning.function {
            Function::Float(FloatOp::Ldexp, _) => {
                self.round(kind, quad(values[0]).scalbn((integer(1) as i32).clamp(-FAR, FAR)))
            }
            Function::Float(op, _) => self.arithmetic(op, kind, values, flag).unwrap_or(usual),
            Function::MixedFloat(MixedOp::FmaToF16) => self.fma(kind, values, 0),
            Function::MixedFloat(MixedOp::MulLit) if numerics::is_lit(values) => {
                self.arithmetic(FloatOp::MulDx9Zero, kind, values, flag).unwrap_or(usual)
            }
            Function::Convert(F16F32 | F32F64) => self.round(kind, quad(values[0])),
            Function::Convert(F32I32 | F16I16) => self.round(kind, quad(integer(0) as f64)),
            Function::Convert(F32U32 | F16U16) => {
                self.round(kind, quad(sources[0].low(meaning.sources[0].width) as f64))
            }
            _ => usual,
        }
    }

    /// None where the mode changes nothing.
    fn arithmetic(self, op: FloatOp, kind: Kind, [a, b, c]: [f64; 3], flag: bool) -> Option<u64> {
        use FloatOp::*;
        let product = |rounding: Rounding, a: f64, b: f64| rounding.round(kind, (quad(a) * quad(b)).value);
        // The oldest operations flush in every mode.
        let flushing = Rounding { flushes: true, ..self };
        let [x, y, z] =
            [a, b, c].map(|it| kind.decode(flush_denormal(kind, Rounding::NEAREST.round(kind, quad(it)))));
        let is_ordinary = |x: f64| x.is_finite() && x != 0.0;
        let beyond = |scale| self.round(kind, quad(b.signum() * c.signum()).scalbn(scale));
        Some(match op {
            Add => self.fma(kind, [a, 1.0, b], 0),
            Sub => self.fma(kind, [b, -1.0, a], 0),
            SubRev => self.fma(kind, [a, -1.0, b], 0),
            MulDx9Zero if a == 0.0 || b == 0.0 => return None,
            Mul | MulDx9Zero => product(self, a, b),
            Fma => self.fma(kind, [a, b, c], 0),
            FmaDx9Zero | MadDx9Zero if x == 0.0 || y == 0.0 => self.fma(kind, [0.0, 0.0, z], 0),
            FmaDx9Zero => flushing.fma(kind, [x, y, z], 0),
            Mad | MadDx9Zero => flushing.fma(kind, [kind.decode(product(flushing, x, y)), 1.0, z], 0),
            Fract if a != a.floor() => self.fma(kind, [a.floor(), -1.0, a], 0).min(kind.one() - 1),
            DivFmas => {
                self.fma(kind, [a, b, c], if flag { numerics::scale_of_quotient(kind.width, c) } else { 0 })
            }
            DivFixup if is_ordinary(b) && is_ordinary(c) && numerics::underflows(kind, b, c) => beyond(-FAR),
            DivFixup if is_ordinary(b) && is_ordinary(c) && !a.is_finite() => beyond(FAR),
            _ => return None,
        })
    }
}
