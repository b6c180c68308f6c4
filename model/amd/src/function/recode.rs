//! Conversions to and from the floats of 8, 6 and 4 bits, stochastic rounding, and dot products of floats.

use half::{bf16, f16};
use wavecheck_core::float::Float;
use wavecheck_core::minifloat::Minifloat;
use wavecheck_core::number::Number;

use super::define::{Define, Visitor};
use super::integers::{next_random, pack};
use super::{FloatDot, Format, Operand, Recoding, Saturation};

impl Format {
    fn minifloat(self) -> Option<Minifloat> {
        Some(match self {
            Format::F32 | Format::F16 | Format::Bf16 => return None,
            Format::Fp8 => Minifloat::E4M3,
            Format::Bf8 => Minifloat::E5M2,
            Format::Fp8Fnuz => Minifloat::E4M3Fnuz,
            Format::Bf8Fnuz => Minifloat::E5M2Fnuz,
            Format::Fp6 => Minifloat::E2M3,
            Format::Bf6 => Minifloat::E3M2,
            Format::Fp4 => Minifloat::E2M1,
        })
    }

    fn fraction_bits(self) -> u32 {
        match (self.minifloat(), self) {
            (Some(format), _) => format.fraction_bits(),
            (_, Format::F16) => f16::FRACTION_BITS,
            (_, Format::Bf16) => bf16::FRACTION_BITS,
            _ => f32::FRACTION_BITS,
        }
    }

    fn decode(self, bits: u64) -> f64 {
        match (self.minifloat(), self) {
            (Some(format), _) => format.decode(bits),
            (_, Format::F16) => f16::decode(bits).wide(),
            (_, Format::Bf16) => bf16::decode(bits).wide(),
            _ => f32::decode(bits).wide(),
        }
    }

    /// Rounds to nearest, or else adds `noise` to the last place and truncates.
    fn encode(self, x: f64, saturates: bool, noise: Option<f64>) -> u64 {
        // The hardware's NaN is negative. A format that has none keeps the sign.
        let x = if x.is_nan() && self.width() >= 8 { x.copysign(-1.0) } else { x };
        match (self.minifloat(), noise, self) {
            (Some(format), Some(noise), _) => format.encode_with_noise(x, saturates, noise),
            (Some(format), None, _) => format.encode(x, saturates),
            (.., Format::F16) => encode::<f16>(x, saturates, noise),
            (.., Format::Bf16) => encode::<bf16>(x, false, noise),
            _ => encode::<f32>(x, false, noise),
        }
    }
}

fn encode<F: Float>(x: f64, saturates: bool, noise: Option<f64>) -> u64 {
    let truncated = |noise: f64| {
        let exponent = (libm::frexp(x).1 - 1).max(1 - F::TOP_EXPONENT / 2);
        let unit = libm::ldexp(1.0, exponent - F::FRACTION_BITS as i32);
        ((x.abs() / unit + noise).floor() * unit).copysign(x)
    };
    let rounded = F::narrow(noise.map_or(x, truncated));
    rounded.encode() - u64::from(saturates && x.is_finite() && rounded.wide().is_infinite())
}

impl Recoding {
    /// Only the exponent of `scale` counts. A small float stands for itself times the scale.
    fn convert(self, element: u64, seed: u64, scale: u64) -> u64 {
        let Recoding { from, to, is_scaled, draws, saturation } = self;
        let (x, exponent) = (from.decode(element), f32::decode(scale).exponent());
        let x = match (is_scaled, to.minifloat()) {
            (false, _) => x,
            _ if exponent == f32::TOP_EXPONENT => f64::NAN.copysign(x),
            (_, Some(_)) => libm::ldexp(x, 127 - exponent),
            (_, None) => libm::ldexp(x, exponent - 127),
        };
        let x = if saturation == Saturation::All { x.clamp(f32::MIN.into(), f32::MAX.into()) } else { x };
        // The seed's top bits are added to those of the fraction that are dropped.
        let noise = draws.map(|draws| {
            let dropped = from.fraction_bits().saturating_sub(to.fraction_bits());
            let random = (0..draws).fold(seed, |seed, _| next_random(seed));
            libm::ldexp((random >> (32 - dropped)) as f64, -(dropped as i32))
        });
        to.encode(x, saturation != Saturation::None, noise)
    }
}

impl FloatDot {
    /// Sums in an `f64`, and rounds at the end.
    fn sum(self, words: [u64; 2], addend: u64) -> u64 {
        // With a `bf16` result, denormals count as zero.
        let flushed =
            |bits: u64| if self.sum == Format::Bf16 { bits.low(16).flush_denormal::<bf16>() } else { bits };
        let product =
            |at: u32| [0, 1].map(|n| self.factors[n].decode(flushed(words[n] >> at))).into_iter().product();
        let products = (0..32).step_by(self.factors[0].width() as usize).map(product);
        let sum = products.fold(-0.0, |sum, product: f64| sum + product) + self.sum.decode(flushed(addend));
        flushed(self.sum.encode(sum, false, None))
    }

    /// Source `n`, after its modifiers.
    fn arranged<B: Number>(self, n: u32, word: B) -> B {
        let half = |at: u32| {
            let [is_swapped, is_absolute, is_negated] =
                [self.swapped, self.absolute, self.negated].map(|bits| u32::from(bits) >> (2 * n + at) & 1);
            word.field(16 * (at ^ is_swapped), 16 - is_absolute) ^ (is_negated << 15).into()
        };
        pack(16, [half(0), half(1)])
    }
}

/// What tells one function of a family from another, for a solver.
fn name(family: &'static str, parts: [u8; 5]) -> [&'static str; 6] {
    const DIGITS: &str = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
    let [a, b, c, d, e] = parts.map(|it| &DIGITS[it.into()..=it.into()]);
    [family, a, b, c, d, e]
}

impl<B: Number, V: Visitor<B>> Define<B, V> {
    /// The sources are an element, a seed and a scale.
    pub(super) fn recode(self, it: Recoding) -> V::Output {
        match (it.from, it.to) {
            (Format::F32, Format::F16) => self.recode_as::<f32, f16>(it),
            (Format::F32, _) => self.recode_as::<f32, u16>(it),
            (Format::F16, _) => self.recode_as::<f16, u16>(it),
            (_, Format::F32) => self.recode_as::<u16, f32>(it),
            (_, Format::F16) => self.recode_as::<u16, f16>(it),
            _ => self.recode_as::<u16, u16>(it),
        }
    }

    fn recode_as<X: Operand, R: Operand>(self, it: Recoding) -> V::Output {
        let draws = it.draws.map_or(0, |draws| draws + 1);
        let name =
            name("recode", [it.from as u8, it.to as u8, it.is_scaled.into(), draws, it.saturation as u8]);
        self.map3::<X, u32, u32, R>(move |a, b, c| {
            B::uninterpreted(&name, [a, b, c], move |[a, b, c]| [it.convert(a, b, c)])[0]
        })
    }

    pub(super) fn float_dot(self, it: FloatDot) -> V::Output {
        let name = name("dot", [it.factors[0] as u8, it.factors[1] as u8, it.sum as u8, 0, 0]);
        let dot = move |a, b, c| {
            let operands = [it.arranged(0, a), it.arranged(1, b), c];
            B::uninterpreted(&name, operands, move |[a, b, c]| [it.sum([a, b], c)])[0]
        };
        match it.sum {
            Format::F16 => self.map3::<u32, u32, f16, f16>(dot),
            Format::Bf16 => self.map3::<u32, u32, u16, u16>(dot),
            _ => self.map3::<u32, u32, f32, f32>(dot),
        }
    }
}
