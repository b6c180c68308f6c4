//! One element of a matrix product. It is summed in `f64` and rounded once, where hardware rounds along the way.

use half::{bf16, f16};
use wavecheck_core::float::Float;
use wavecheck_core::minifloat::Minifloat;
use wavecheck_core::number::Number;

use crate::op::Element;

/// How the elements of a factor are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    Plain(Element),
    Mini(Minifloat),
}

impl Encoding {
    pub fn width(self) -> u32 {
        match self {
            Encoding::Plain(element) => element.width(),
            Encoding::Mini(format) => format.width(),
        }
    }

    #[inline]
    pub fn decode(self, bits: u64) -> f64 {
        match self {
            Encoding::Plain(element) => element.decode(bits),
            Encoding::Mini(format) => format.decode(bits),
        }
    }
}

/// The power of two that a block's E8M0 scale stands for.
pub fn block_scale(bits: u64) -> f64 {
    if bits == 0xff { f64::NAN } else { f64::from_bits((bits + 1023 - 127) << 52) }
}

impl Element {
    #[inline]
    pub fn decode(self, bits: u64) -> f64 {
        match self {
            Element::F16 => f16::decode(bits).wide(),
            Element::Bf16 => bf16::decode(bits).wide(),
            Element::F32 => f32::decode(bits).wide(),
            Element::Xf32 => f32::decode(bits & !0x1fff).wide(),
            Element::F64 => f64::decode(bits),
            Element::Integer { width, signed: true } => bits.sign_extend(width) as i64 as f64,
            Element::Integer { signed: false, .. } => bits as f64,
        }
    }

    /// The same bits, or a zero if they are a denormal.
    #[inline]
    pub fn flushed(self, bits: u64) -> u64 {
        match self {
            Element::F16 => bits.flush_denormal::<f16>(),
            Element::Bf16 => bits.flush_denormal::<bf16>(),
            Element::F32 | Element::Xf32 => bits.flush_denormal::<f32>(),
            Element::F64 => bits.flush_denormal::<f64>(),
            Element::Integer { .. } => bits,
        }
    }

    /// `addend` plus the products of a row and a column, as an element of this type.
    #[inline]
    pub fn sum_of_products(self, row: &[f64], column: &[f64], addend: f64, saturates: bool) -> u64 {
        let pairs = row.iter().zip(column);
        // Only the product of two `f64`s is not exact.
        let sum = match self {
            Element::F64 => pairs.fold(addend, |sum, (a, b)| a.mul_add(*b, sum)),
            _ => pairs.fold(addend, |sum, (a, b)| sum + a * b),
        };
        self.rounded_sum(sum, saturates)
    }

    #[inline]
    pub fn rounded_sum(self, sum: f64, saturates: bool) -> u64 {
        match self {
            Element::F16 => f16::narrow(sum).encode(),
            Element::Bf16 => bf16::narrow(sum).encode(),
            Element::F32 | Element::Xf32 => f32::narrow(sum).encode(),
            Element::F64 => sum.encode(),
            Element::Integer { .. } if saturates => (sum as i32 as u32).into(),
            Element::Integer { .. } => (sum as i64 as u32).into(),
        }
    }
}
