//! One element of a matrix product. It is summed in `f64` and rounded once, where hardware rounds along the way.

use half::{bf16, f16};
use wavecheck_core::float::Float;
use wavecheck_core::number::Number;

use crate::exec::step::Element;

impl Element {
    #[inline]
    pub fn decode(self, bits: u64) -> f64 {
        match self {
            Element::F16 => f16::decode(bits).wide(),
            Element::Bf16 => bf16::decode(bits).wide(),
            Element::F32 => f32::decode(bits).wide(),
            Element::F64 => f64::decode(bits),
            Element::Integer { width, signed: true } => bits.sign_extend(width) as i64 as f64,
            Element::Integer { signed: false, .. } => bits as f64,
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
        match self {
            Element::F16 => f16::narrow(sum).encode(),
            Element::Bf16 => bf16::narrow(sum).encode(),
            Element::F32 => f32::narrow(sum).encode(),
            Element::F64 => sum.encode(),
            Element::Integer { .. } if saturates => (sum as i32 as u32).into(),
            Element::Integer { .. } => (sum as i64 as u32).into(),
        }
    }
}
