//! Functions of floats, and conversions.

use half::{bf16, f16};
use wavecheck_core::float::{Float, sum};
use wavecheck_core::number::Number;

use super::compare::is_in_class;
use super::define::{Define, Flag, Plain, Visitor};
use super::integers::pack;
use super::operand::{FloatOperand, Halves, IntegerOperand, Operand};
use super::rounding::Rounding;
use super::{Conversion, FloatOp, MixedOp, numerics};

impl<B: Number, V: Visitor<B>> Define<B, V> {
    pub(super) fn float<F: FloatOperand>(self, op: FloatOp) -> V::Output {
        use FloatOp::*;
        let has_zero = |a: B, b: B| F::equal(a, 0.into()) | F::equal(b, 0.into());
        // A zero times anything is +0. These sums flush in every mode.
        let dx9 = move |[a, b, c]: [B; 3], fma: fn(B, B, B) -> B| {
            let [a, b, c] = [a, b, c].map(B::flush_denormal::<F>);
            let [a, b] = [a, b].map(|factor| B::select(has_zero(a, b), 0.into(), factor));
            fma(a, b, c).flush_denormal::<F>()
        };
        match op {
            Add => self.binary::<F>(B::float_add::<F>),
            Sub => self.binary::<F>(B::float_sub::<F>),
            SubRev => self.binary::<F>(|a, b| b.float_sub::<F>(a)),
            Mul => self.binary::<F>(B::float_mul::<F>),
            MulDx9Zero => {
                self.binary::<F>(move |a, b| B::select(has_zero(a, b), 0.into(), a.float_mul::<F>(b)))
            }
            Fma => self.ternary::<F>(B::float_fma::<F>),
            FmaDx9Zero => self.ternary::<F>(move |a, b, c| dx9([a, b, c], B::float_fma::<F>)),
            Mad => self.ternary::<F>(unfused::<F, B>),
            MadDx9Zero => self.ternary::<F>(move |a, b, c| dx9([a, b, c], unfused::<F, B>)),
            Floor => self.map1::<F, F>(floor::<F, B>),
            Ceil => self.map1::<F, F>(|a| rounded::<F, B>("ceil", a, f64::ceil)),
            Trunc => self.map1::<F, F>(|a| rounded::<F, B>("trunc", a, f64::trunc)),
            RoundEven => self.map1::<F, F>(|a| rounded::<F, B>("round_even", a, f64::round_ties_even)),
            Fract => self.map1::<F, F>(|a| B::float_function("fract", [a], |[a]| numerics::fract::<F>(a))),
            Ldexp => self.map2::<F, F::Integer, F>(|a, b| {
                opaque::<F, B, 2>("ldexp", [a, b], |[a, b]| numerics::ldexp(F::decode(a), b as i32).encode())
            }),
            FrexpMant => self.map1::<F, F>(|a| rounded::<F, B>("frexp_mant", a, |a| numerics::frexp(a).0)),
            FrexpExp => self.map1::<F, F::Integer>(|a| {
                opaque::<F, B, 1>("frexp_exp", [a], |[a]| numerics::frexp(F::decode(a).wide()).1 as u64)
            }),
            Rcp | RcpIflag => self.approximated::<F>("rcp", f64::recip),
            Rsq => self.approximated::<F>("rsq", |a| a.sqrt().recip()),
            Sqrt => self.approximated::<F>("sqrt", f64::sqrt),
            Exp => self.approximated::<F>("exp2", libm::exp2),
            Log => self.approximated::<F>("log2", libm::log2),
            Sin => self.map1::<F, F>(|a| rounded::<F, B>("sin_of_turns", a, numerics::sin_of_turns)),
            Cos => self.map1::<F, F>(|a| rounded::<F, B>("cos_of_turns", a, numerics::cos_of_turns)),
            DivScale => self.flagged::<F, F, F, F>(Flag::Out, |a, b, c, _| {
                let [scaled, flag] = B::uninterpreted(&["div_scale", F::NAME], [a, b, c], |bits| {
                    let (scaled, flag) = numerics::div_scale(bits.map(F::decode));
                    [scaled.encode(), flag.into()]
                });
                (scaled, flag.bit(0))
            }),
            DivFmas => {
                self.unflushed([true, true, true, false]).flagged::<F, F, F, F>(Flag::In, |a, b, c, flag| {
                    let exact = |[a, b, c, flag]: [u64; 4]| {
                        numerics::div_fmas::<F>([a, b, c].map(F::decode), flag != 0).encode()
                    };
                    (opaque::<F, B, 4>("div_fmas", [a, b, c, B::from_truth(flag)], exact), false.into())
                })
            }
            DivFixup => self
                .unflushed([true, false, false, true])
                .ternary::<F>(|a, b, c| B::float_function("div_fixup", [a, b, c], numerics::div_fixup::<F>)),
            Class => self.unflushed([true; 4]).test::<F, F::Integer>(is_in_class::<F, B>),
        }
    }

    /// A function that the hardware only approximates. The model gives the exact result, rounded. As in
    /// the hardware, an `f32` denormal counts as zero on the way in and on the way out.
    fn approximated<F: FloatOperand>(
        self,
        name: &'static str,
        exact: impl Fn(f64) -> f64 + Plain,
    ) -> V::Output {
        let flushed = |x: B| if F::WIDTH == 32 { x.flush_denormal::<F>() } else { x };
        self.map1::<F, F>(move |a| flushed(rounded::<F, B>(name, flushed(a), exact)))
    }

    pub(super) fn mixed_float(self, op: MixedOp) -> V::Output {
        match op {
            MixedOp::MadToF16 => self
                .map3::<f32, f32, f32, f16>(|a, b, c| unfused::<f32, B>(a, b, c).float_convert::<f32, f16>()),
            MixedOp::FmaToF16 => self.map3::<f32, f32, f32, f16>(|a, b, c| {
                let exact = |[a, b, c]: [f32; 3]| f16::narrow(sum(a.wide() * b.wide(), c.wide()).to_odd());
                B::float_function("fma", [a, b, c], exact)
            }),
            MixedOp::TruncatedFma => self.truncated_fma::<f32>(),
            MixedOp::TruncatedFmaToF16 => self.truncated_fma::<f16>(),
            MixedOp::CubeFace => self.cube("cube_face", 0),
            MixedOp::CubeS => self.cube("cube_s", 1),
            MixedOp::CubeT => self.cube("cube_t", 2),
            MixedOp::CubeMajor => self.cube("cube_major", 3),
            MixedOp::MulLit => {
                self.ternary::<f32>(|a, b, c| B::float_function("mul_lit", [a, b, c], numerics::mul_lit))
            }
            MixedOp::TrigPreop => self.map2::<f64, u32, f64>(|a, b| {
                let exact =
                    |[a, b]: [u64; 2]| numerics::segment_of_two_over_pi(f64::decode(a), b as u32).encode();
                opaque::<f64, B, 2>("trig_preop", [a, b], exact)
            }),
            MixedOp::PackedAddF16 => self.binary::<u32>(|a, b| {
                pack(16, [0, 16].map(|at| a.field(at, 16).float_add::<f16>(b.field(at, 16))))
            }),
        }
    }

    fn truncated_fma<R: FloatOperand>(self) -> V::Output {
        let exact = |all: [f32; 3]| R::decode(Rounding::TOWARD_ZERO.fma(R::KIND, all.map(f64::from), 0));
        self.map3::<f32, f32, f32, R>(move |a, b, c| B::float_function("truncated_fma", [a, b, c], exact))
    }

    /// Result `n` of [`numerics::cube`].
    fn cube(self, name: &'static str, n: usize) -> V::Output {
        let exact = move |vector: [u64; 3]| numerics::cube(vector.map(f32::decode))[n].to_bits().into();
        self.unflushed([true; 4]).ternary::<f32>(move |a, b, c| opaque::<f32, B, 3>(name, [a, b, c], exact))
    }

    pub(super) fn convert(self, op: Conversion) -> V::Output {
        use Conversion::*;
        match op {
            F32I32 => self.map1::<i32, f32>(B::float_from_integer::<f32>),
            F32U32 => self.map1::<u32, f32>(B::float_from_integer::<f32>),
            F64I32 => self.map1::<i32, f64>(B::float_from_integer::<f64>),
            F64U32 => self.map1::<u32, f64>(B::float_from_integer::<f64>),
            F16I16 => self.map1::<i16, f16>(B::float_from_integer::<f16>),
            F16U16 => self.map1::<u16, f16>(B::float_from_integer::<f16>),
            I32F32 => self.map1::<f32, i32>(truncated::<f32, i32, B>),
            U32F32 => self.map1::<f32, u32>(truncated::<f32, u32, B>),
            I32F64 => self.map1::<f64, i32>(truncated::<f64, i32, B>),
            U32F64 => self.map1::<f64, u32>(truncated::<f64, u32, B>),
            I16F16 => self.map1::<f16, i16>(truncated::<f16, i16, B>),
            U16F16 => self.map1::<f16, u16>(truncated::<f16, u16, B>),
            FloorI32F32 => self.map1::<f32, i32>(|a| truncated::<f32, i32, B>(floor::<f32, B>(unbounded(a)))),
            NearestI32F32 => self.map1::<f32, i32>(|a| {
                let raised =
                    unbounded(a).float_convert::<f32, f64>().float_add::<f64>(B::wide(0.5_f64.encode()));
                truncated::<f64, i32, B>(floor::<f64, B>(raised))
            }),
            F32F16 => self.map1::<f16, f32>(B::float_convert::<f16, f32>),
            F32HighF16 => self.map1::<u32, f32>(|a| (a >> 16).float_convert::<f16, f32>()),
            F16F32 => self.map1::<f32, f16>(B::float_convert::<f32, f16>),
            F32F64 => self.map1::<f64, f32>(B::float_convert::<f64, f32>),
            F64F32 => self.map1::<f32, f64>(B::float_convert::<f32, f64>),
            F32Bf16 => self.bitwise().map1::<u16, u32>(|a| a << 16),
            F32Byte0 => self.byte_to_float(0),
            F32Byte1 => self.byte_to_float(8),
            F32Byte2 => self.byte_to_float(16),
            F32Byte3 => self.byte_to_float(24),
            OffsetF32I4 => self.map1::<u32, f32>(|a| {
                a.sign_extend(4).float_from_integer::<f32>().float_mul::<f32>(B::wide(0.0625_f32.encode()))
            }),
            U32U16 => self.bitwise().map1::<u16, u32>(|a| a),
            I32I16 => self.bitwise().map1::<i16, i32>(|a| a),
            PackedRtzF16F32 => self.packed::<f32, Halves<f16>>(|a| {
                B::float_function("truncate", [a], numerics::truncate_to_half)
            }),
            PackedF16F32 => self.packed::<f32, Halves<f16>>(B::float_convert::<f32, f16>),
            PackedBf16F32 => self.packed::<f32, Halves<bf16>>(B::float_convert::<f32, bf16>),
            PackedU16U32 => self.packed::<u32, u32>(u16::saturate),
            PackedI16I32 => self.packed::<i32, u32>(i16::saturate),
            PackedU16F32 => self.packed::<f32, u32>(truncated::<f32, u16, B>),
            PackedI16F32 => self.packed::<f32, u32>(truncated::<f32, i16, B>),
            PackedU8F32 => self.steered_by([u32::MAX, 3, 0]).map3::<f32, u32, u32, u32>(|a, which, word| {
                let whole =
                    truncated::<f32, u16, B>(rounded::<f32, B>("round_even", a, f64::round_ties_even));
                let at = which.low(2) << 3;
                word & !B::from(0xff).shift_left(at) | u16::least(whole, 0xff.into()).shift_left(at)
            }),
            NormU16F16 => self.map1::<f16, u16>(normalized::<f16, u16, B>),
            NormI16F16 => self.map1::<f16, i16>(normalized::<f16, i16, B>),
            PackedNormU16F16 => self.packed::<f16, u32>(normalized::<f16, u16, B>),
            PackedNormI16F16 => self.packed::<f16, u32>(normalized::<f16, i16, B>),
            PackedNormU16F32 => self.packed::<f32, u32>(normalized::<f32, u16, B>),
            PackedNormI16F32 => self.packed::<f32, u32>(normalized::<f32, i16, B>),
        }
    }

    fn byte_to_float(self, start: u32) -> V::Output {
        self.steered_by([0xff << start, 0, 0])
            .map1::<u32, f32>(move |a| a.field(start, 8).float_from_integer::<f32>())
    }

    /// Each of two sources gives half of the result.
    fn packed<T: Operand, R: Operand>(self, half: impl Fn(B) -> B + Plain) -> V::Output {
        self.map2::<T, T, R>(move |a, b| pack(16, [half(a), half(b)]))
    }
}

/// An uninterpreted function that has one result, for the format `F`.
fn opaque<F: Float, B: Number, const N: usize>(
    name: &str,
    operands: [B; N],
    exact: impl Fn([u64; N]) -> u64 + 'static,
) -> B {
    B::uninterpreted(&[name, F::NAME], operands, move |bits| [exact(bits)])[0]
}

/// A function that is computed as an `f64`, and rounded to `F`.
fn rounded<F: Float, B: Number>(name: &str, a: B, exact: impl Fn(f64) -> f64 + 'static) -> B {
    B::float_function(name, [a], move |[a]: [F; 1]| F::narrow(exact(a.wide())))
}

fn floor<F: Float, B: Number>(a: B) -> B {
    rounded::<F, B>("floor", a, f64::floor)
}

/// Rounds toward zero and saturates. A NaN gives 0.
fn truncated<F: Float, T: IntegerOperand, B: Number>(a: B) -> B {
    T::saturate(a.float_to_integer::<F>())
}

/// `a * b + c` with two roundings. It takes every denormal for zero, whatever the mode.
fn unfused<F: Float, B: Number>(a: B, b: B, c: B) -> B {
    let flushed = B::flush_denormal::<F>;
    flushed(flushed(flushed(a).float_mul::<F>(flushed(b))).float_add::<F>(flushed(c)))
}

/// An `f32`, with a NaN taken for the infinity of its sign.
fn unbounded<B: Number>(a: B) -> B {
    B::select(a.is_nan::<f32>(), a & B::wide(f32::SIGN_BIT | f32::INFINITY_BITS), a)
}

/// The nearest integer on a scale where the greatest stands for 1. A NaN gives 0.
fn normalized<F: Float, T: IntegerOperand, B: Number>(a: B) -> B {
    let (name, least) = if T::SIGNED { ("snorm", -1.0) } else { ("unorm", 0.0) };
    let exact = move |x: f64| (x.clamp(least, 1.0) * T::GREATEST as f64).round_ties_even() as i64 as u64;
    opaque::<F, B, 1>(name, [a], move |[a]| exact(F::decode(a).wide()))
}
