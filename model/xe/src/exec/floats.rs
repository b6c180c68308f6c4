//! Floating point, in the modes of `cr0`.
//!
//! An operation gives its nearest `f64` and on which side of that the true result lies. That is enough to
//! round once, in any direction, to any of the formats. To a solver, whatever rounds is an uninterpreted function.

use half::{bf16, f16};
use wavecheck_core::float::{Exact, fused, product, round_to_bfloat, round_to_half, sum};
use wavecheck_core::minifloat::Minifloat;
use wavecheck_core::number::Number;

use super::wide::Wide;
use crate::isa::{MathFn, Named, Op, Type};

/// `cr0.0`.
#[derive(Clone, Copy)]
pub(super) struct Mode(pub(super) u32);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Rounding {
    Nearest,
    Up,
    Down,
    TowardZero,
}

/// The bits of both halves of an [`Exact`].
pub(super) type Unrounded<B> = [B; 2];

fn packed(Exact { nearest, rest }: Exact) -> Unrounded<u64> {
    [nearest.to_bits(), rest.to_bits()]
}

#[inline]
pub(super) fn of_integer<B: Number>(Wide { low, high }: Wide<B>) -> Unrounded<B> {
    B::uninterpreted(&["xe", "of_integer"], [low, high], |[low, high]| {
        packed(Wide { low, high }.get().into())
    })
}

/// Of an `f64`: toward zero, and 0 for a NaN.
#[inline]
pub(super) fn to_integer<B: Number>(float: B) -> Wide<B> {
    let [low, high] = B::uninterpreted(&["xe", "to_integer"], [float], |[bits]| {
        let Wide { low, high } = Wide::constant(f64::from_bits(bits) as i128);
        [low, high]
    });
    Wide { low, high }
}

/// The bits of an `f32` that a `tf32` lacks, and an `f16` too.
const SHORT_FRACTION: u32 = (1 << 13) - 1;

pub(super) fn value(ty: Type, bits: u64) -> f64 {
    match ty {
        Type::Bf => bf16::from_bits(bits as u16).to_f64_const(),
        Type::Bf8 => Minifloat::E5M2.decode(bits & 0xff),
        Type::Tf32 => f32::from_bits(bits as u32 & !SHORT_FRACTION).into(),
        Type::Hf => f16::from_bits(bits as u16).to_f64_const(),
        Type::Df => f64::from_bits(bits),
        _ => f32::from_bits(bits as u32).into(),
    }
}

/// `srnd`: adds the low bits of `noise` to those that `ty` has no room for, and then cuts them off.
pub(super) fn stochastically_rounded<B: Number>(ty: Type, bits: B, noise: B) -> B {
    B::uninterpreted(&["xe", "srnd", ty.name()], [bits, noise], move |[bits, noise]| {
        let (source, lost) =
            if ty == Type::Bf8 { (Type::Hf, 0xff) } else { (Type::F, SHORT_FRACTION.into()) };
        let noisy = value(source, if value(source, bits).is_finite() { bits + (noise & lost) } else { bits });
        let mode = if noisy.abs() < 65536.0 { Mode::TOWARD_ZERO } else { Mode::IEEE };
        [mode.rounded(ty, noisy.into())]
    })[0]
}

impl Mode {
    /// Rounds to nearest, and keeps all denormals.
    pub(super) const IEEE: Mode = Mode(0x4c0);
    const TOWARD_ZERO: Mode = Mode(0x4f0);
    /// The bits of `cr0.0` that have a meaning here.
    pub(super) const KNOWN_BITS: u64 = 0x4f0;

    pub(super) fn rounds_to_nearest(self) -> bool {
        self.rounding() == Rounding::Nearest
    }

    fn rounding(self) -> Rounding {
        [Rounding::Nearest, Rounding::Up, Rounding::Down, Rounding::TowardZero][self.0 as usize >> 4 & 3]
    }

    fn rounding_name(self) -> &'static str {
        ["nearest", "up", "down", "toward_zero"][self.rounding() as usize]
    }

    /// Makes a denormal zero, unless the mode keeps those of this type.
    #[inline]
    pub(super) fn flushed<B: Number>(self, ty: Type, bits: B) -> B {
        let (keeps, flushed) = match ty {
            Type::Hf => (1 << 10, bits.flush_denormal::<f16>()),
            Type::Bf | Type::Bf8 => return bits,
            Type::Tf32 => (0, bits.flush_denormal::<f32>()),
            Type::Df => (1 << 6, bits.flush_denormal::<f64>()),
            _ => (1 << 7, bits.flush_denormal::<f32>()),
        };
        if self.0 & keeps == 0 { flushed } else { bits }
    }

    /// The same number as an `f64`. A NaN keeps its payload.
    #[inline]
    pub(super) fn decode<B: Number>(self, ty: Type, bits: B) -> B {
        let bits = self.flushed(ty, bits.low(ty.bits()));
        if ty == Type::Df {
            return bits;
        }
        B::uninterpreted(&["xe", "widen", ty.name()], [bits], move |[bits]| [value(ty, bits).to_bits()])[0]
    }

    #[inline]
    pub(super) fn encode<B: Number>(self, ty: Type, unrounded: Unrounded<B>, saturates: bool) -> B {
        let name = ["xe", if saturates { "saturate" } else { "round" }, ty.name(), self.rounding_name()];
        let [bits] = B::uninterpreted(&name, unrounded, move |[nearest, rest]| {
            let exact = Exact { nearest: f64::from_bits(nearest), rest: f64::from_bits(rest) };
            [self.rounded(ty, if saturates { exact.saturated() } else { exact })]
        });
        self.flushed(ty, bits.low(ty.bits()))
    }

    /// An operation of [`arithmetic`], on `f64`s.
    #[inline]
    pub(super) fn apply<B: Number>(self, operation: Operation, sources: [B; 3]) -> Unrounded<B> {
        let name = ["xe", operation.name, self.rounding_name()];
        B::uninterpreted(&name, sources, move |bits| packed(self.exact(operation, bits.map(f64::from_bits))))
    }

    /// `bf` and `tf32` are only ever rounded to nearest.
    pub(super) fn rounded(self, ty: Type, exact: Exact) -> u64 {
        let nearest = match ty {
            Type::Bf => return round_to_bfloat(exact.to_odd()).to_bits().into(),
            Type::Tf32 => return round_to_tf32(exact.nearest as f32).into(),
            Type::Bf8 => Minifloat::E5M2.encode(exact.to_odd(), false),
            Type::Hf => round_to_half(exact.to_odd()).to_bits().into(),
            Type::Df => exact.nearest.to_bits(),
            _ => (exact.to_odd() as f32).to_bits().into(),
        };
        let (rounded, is_negative) = (value(ty, nearest), nearest >> (ty.bits() - 1) == 1);
        let lost = if rounded == exact.nearest { exact.rest } else { exact.nearest - rounded };
        let goes_up = match self.rounding() {
            Rounding::Nearest => return nearest,
            Rounding::Up => true,
            Rounding::Down => false,
            Rounding::TowardZero => is_negative,
        };
        let is_on_wrong_side = if goes_up { lost > 0.0 } else { lost < 0.0 };
        let step = if goes_up == is_negative { -1 } else { 1 };
        nearest.wrapping_add_signed(if is_on_wrong_side { step } else { 0 })
    }

    /// A NaN among the sources is passed on, made quiet.
    fn exact(self, operation: Operation, sources: [f64; 3]) -> Exact {
        const QUIET: u64 = 1 << 51;
        let exact = (operation.apply)(sources);
        match exact.nearest {
            nearest if nearest.is_nan() => {
                let first = sources.into_iter().find(|it| it.is_nan()).unwrap_or(f64::NAN);
                f64::from_bits(first.to_bits() | QUIET).into()
            }
            // An overflow lies short of infinity.
            nearest
                if nearest.is_infinite()
                    && operation.is_sum_or_product
                    && sources.iter().all(|it| it.is_finite()) =>
            {
                Exact { nearest, rest: -nearest }
            }
            // Terms that cancel give -0 when rounding down, so only a sum of +0s is +0.
            0.0 if operation.is_sum && exact.rest == 0.0 && self.rounding() == Rounding::Down => {
                let [a, b, c] = sources;
                (-(operation.apply)([-a, -b, c]).nearest).into()
            }
            _ => exact,
        }
    }
}

fn round_to_tf32(x: f32) -> u32 {
    let bits = x.to_bits();
    (if x.is_nan() { bits | 1 << 22 } else { bits + SHORT_FRACTION / 2 + (bits >> 13 & 1) }) & !SHORT_FRACTION
}

#[derive(Clone, Copy)]
pub(super) struct Operation {
    name: &'static str,
    apply: fn([f64; 3]) -> Exact,
    is_sum: bool,
    is_sum_or_product: bool,
}

/// `mac` has the accumulator as its third source. What hardware approximates is exact here, then rounded.
pub(super) fn arithmetic(op: Op, function: Option<MathFn>) -> Option<Operation> {
    let apply: fn([f64; 3]) -> Exact = match (op, function) {
        (Op::Add, _) => |[a, b, _]| sum(a, b),
        (Op::Mul, _) => |[a, b, _]| product(a, b),
        (Op::Mad | Op::Madm, _) => |[a, b, c]| fused(b, c, a),
        (Op::Mac, _) => |[a, b, c]| fused(a, b, c),
        (Op::Frc, _) => |[a, ..]| sum(a, -a.floor()),
        (Op::Rndd, _) => |[a, ..]| a.floor().into(),
        (Op::Rndu, _) => |[a, ..]| a.ceil().into(),
        (Op::Rnde, _) => |[a, ..]| a.round_ties_even().into(),
        (Op::Rndz, _) => |[a, ..]| a.trunc().into(),
        (_, Some(MathFn::Inv)) => |[a, ..]| a.recip().into(),
        (_, Some(MathFn::Log)) => |[a, ..]| libm::log2(a).into(),
        (_, Some(MathFn::Exp)) => |[a, ..]| libm::exp2(a).into(),
        (_, Some(MathFn::Sqrt | MathFn::RsqrtMacro)) => |[a, ..]| a.sqrt().into(),
        (_, Some(MathFn::Rsqrt)) => |[a, ..]| a.sqrt().recip().into(),
        (_, Some(MathFn::Sin)) => |[a, ..]| libm::sin(a).into(),
        (_, Some(MathFn::Cos)) => |[a, ..]| libm::cos(a).into(),
        (_, Some(MathFn::InvMacro)) => {
            |[a, b, _]| Exact { nearest: a / b, rest: (-(a / b)).mul_add(b, a) / b }
        }
        _ => return None,
    };
    let is_sum = matches!(op, Op::Add | Op::Mad | Op::Madm);
    let name = function.map_or(op.name(), MathFn::name);
    Some(Operation { name, apply, is_sum, is_sum_or_product: is_sum || matches!(op, Op::Mul | Op::Mac) })
}

#[cfg(test)]
mod tests {
    use super::*;

    const KEEPS_DENORMALS: u32 = 0x4c0;

    fn in_each_direction(ty: Type, op: Op, sources: [f64; 3]) -> [f64; 4] {
        [0, 1, 2, 3].map(|rounding| {
            let mode = Mode(KEEPS_DENORMALS | rounding << 4);
            value(
                ty,
                mode.encode(ty, mode.apply(arithmetic(op, None).unwrap(), sources.map(f64::to_bits)), false),
            )
        })
    }

    #[test]
    fn a_result_is_rounded_once_in_the_direction_of_the_mode() {
        for (ty, epsilon) in
            [(Type::Hf, f16::EPSILON.to_f64()), (Type::F, f32::EPSILON.into()), (Type::Df, f64::EPSILON)]
        {
            let (above, below) = (1.0 + epsilon, 1.0 - epsilon / 2.0);
            assert_eq!(in_each_direction(ty, Op::Add, [1.0, 1e-30, 0.0]), [1.0, above, 1.0, 1.0]);
            assert_eq!(in_each_direction(ty, Op::Mad, [-1.0, 1e-20, 1e-20]), [-1.0, -below, -1.0, -below]);
        }
        let most = f64::from(f32::MAX);
        assert_eq!(
            in_each_direction(Type::F, Op::Mul, [most, 2.0, 0.0]),
            [f64::INFINITY, f64::INFINITY, most, most]
        );
        assert_eq!(
            in_each_direction(Type::F, Op::Add, [1.0, -1.0, 0.0]).map(f64::is_sign_negative),
            [false, false, true, false]
        );
    }

    #[test]
    fn denormals_are_zero_unless_the_mode_keeps_them() {
        assert_eq!(
            [0, KEEPS_DENORMALS].map(|mode| Mode(mode).encode(Type::F, packed((-1e-45).into()), false)),
            [1 << 31, 1 << 31 | 1]
        );
    }
}
