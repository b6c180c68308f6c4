//! The types of the numbers that kernels take.

use std::fmt;

use half::{bf16, f16};
use wavecheck_core::float::{round_to_bfloat, round_to_half};
use wavecheck_core::minifloat::Minifloat;
use wavecheck_core::value::low_bits;

/// Each with its size in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scalar {
    Signed(u8),
    Unsigned(u8),
    Float(u8),
    BFloat,
    /// A float of at most 8 bits, in a byte of its own.
    Mini(Minifloat),
}

impl Scalar {
    pub fn all() -> impl Iterator<Item = Scalar> {
        let integers = [Scalar::Signed, Scalar::Unsigned].into_iter().flat_map(|kind| [1, 2, 4, 8].map(kind));
        let bytes = Minifloat::ALL.into_iter().filter(|it| it.width() == 8).map(Scalar::Mini);
        integers.chain([2, 4, 8].map(Scalar::Float)).chain([Scalar::BFloat]).chain(bytes)
    }

    /// The element and the length of an OpenCL C type such as `uint` or `float4`. A struct or a typedef has none.
    pub fn of_opencl(name: &str) -> Option<(Scalar, usize)> {
        let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
        let length = match &name[stem.len()..] {
            "" => 1,
            digits => digits.parse().ok().filter(|length| [2, 3, 4, 8, 16].contains(length))?,
        };
        let scalar = match stem {
            "char" => Scalar::Signed(1),
            "short" => Scalar::Signed(2),
            "int" => Scalar::Signed(4),
            "long" => Scalar::Signed(8),
            "uchar" => Scalar::Unsigned(1),
            "ushort" => Scalar::Unsigned(2),
            "uint" => Scalar::Unsigned(4),
            "ulong" => Scalar::Unsigned(8),
            "half" => Scalar::Float(2),
            "float" => Scalar::Float(4),
            "double" => Scalar::Float(8),
            _ => return None,
        };
        Some((scalar, length))
    }

    pub fn bytes(self) -> usize {
        match self {
            Scalar::Signed(bytes) | Scalar::Unsigned(bytes) | Scalar::Float(bytes) => bytes.into(),
            Scalar::BFloat => 2,
            Scalar::Mini(_) => 1,
        }
    }

    pub fn width(self) -> u32 {
        8 * self.bytes() as u32
    }

    pub fn is_float(self) -> bool {
        matches!(self, Scalar::Float(_) | Scalar::BFloat | Scalar::Mini(_))
    }

    /// The bits of a float's significand that are stored. An integer has none.
    pub fn fraction_bits(self) -> u32 {
        match self {
            Scalar::Signed(_) | Scalar::Unsigned(_) => 0,
            Scalar::Mini(format) => format.fraction_bits(),
            Scalar::BFloat => bf16::MANTISSA_DIGITS - 1,
            Scalar::Float(2) => f16::MANTISSA_DIGITS - 1,
            Scalar::Float(4) => f32::MANTISSA_DIGITS - 1,
            Scalar::Float(_) => f64::MANTISSA_DIGITS - 1,
        }
    }

    /// The bits of the nearest float, or of the integer part, wrapped.
    pub fn encode(self, number: f64) -> u64 {
        match self {
            Scalar::Signed(_) | Scalar::Unsigned(_) => number as i64 as u64 & low_bits(self.width()),
            Scalar::Mini(format) => format.encode(number, false),
            Scalar::BFloat => round_to_bfloat(number).to_bits().into(),
            Scalar::Float(2) => round_to_half(number).to_bits().into(),
            Scalar::Float(4) => (number as f32).to_bits().into(),
            Scalar::Float(_) => number.to_bits(),
        }
    }

    /// Exact, but for integers beyond 2^53.
    pub fn decode(self, bits: u64) -> f64 {
        let spare = 64 - self.width();
        match self {
            Scalar::Signed(_) => ((bits << spare) as i64 >> spare) as f64,
            Scalar::Unsigned(_) => (bits << spare >> spare) as f64,
            Scalar::Mini(format) => format.decode(bits),
            Scalar::BFloat => bf16::from_bits(bits as u16).into(),
            Scalar::Float(2) => f16::from_bits(bits as u16).into(),
            Scalar::Float(4) => f32::from_bits(bits as u32).into(),
            Scalar::Float(_) => f64::from_bits(bits),
        }
    }

    /// The bits of each element that `bytes` hold.
    pub fn elements(self, bytes: &[u8]) -> impl Iterator<Item = u64> {
        let bits = |bytes: &[u8]| bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
        bytes.chunks_exact(self.bytes()).map(bits)
    }
}

/// As the command line names it.
impl fmt::Display for Scalar {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let prefix = match self {
            Scalar::Signed(_) => "i",
            Scalar::Unsigned(_) => "u",
            Scalar::Float(_) => "f",
            Scalar::BFloat => "bf",
            Scalar::Mini(format) => {
                return write!(out, "f{}{}", format.width(), format!("{format:?}").to_lowercase());
            }
        };
        write!(out, "{prefix}{}", self.width())
    }
}
