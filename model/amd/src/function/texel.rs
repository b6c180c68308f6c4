//! The formats of typed buffers, and how one channel is converted between memory and a register.
//!
//! The sources are "Buffer Data" and "D16 Instructions" in AMD's ISA guides. What they leave open has no value here.

use half::f16;
use wavecheck_core::float::Float;
use wavecheck_core::number::Number;
use wavecheck_core::value::low_bits;

/// How a target numbers the formats.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FormatCodes {
    /// Four bits for the channels, and three above them for the kind of number.
    Split,
    /// The pairs that exist are counted from 1.
    Unified,
    /// The same, with fewer of the packed formats.
    Short,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Numeric {
    Unorm = 0,
    Snorm = 1,
    Uscaled = 2,
    Sscaled = 3,
    Uint = 4,
    Sint = 5,
    Float = 7,
}

use Numeric::{Sint, Snorm, Sscaled, Uint, Unorm, Uscaled};

const ANY: &[Numeric] = &[Unorm, Snorm, Uscaled, Sscaled, Uint, Sint, Numeric::Float];
const FIXED: &[Numeric] = &[Unorm, Snorm, Uscaled, Sscaled, Uint, Sint];
const WHOLE: &[Numeric] = &[Uint, Sint, Numeric::Float];

/// From code 1 on: the widths of the channels from X up, their kinds, and those among the short codes.
const LAYOUTS: [(&[u32], &[Numeric], &[Numeric]); 14] = [
    (&[8], FIXED, FIXED),
    (&[16], ANY, ANY),
    (&[8; 2], FIXED, FIXED),
    (&[32], WHOLE, WHOLE),
    (&[16; 2], ANY, ANY),
    (&[11, 11, 10], ANY, &[Numeric::Float]),
    (&[10, 11, 11], ANY, &[Numeric::Float]),
    (&[2, 10, 10, 10], FIXED, &[Unorm, Snorm, Uint, Sint]),
    (&[10, 10, 10, 2], FIXED, FIXED),
    (&[8; 4], FIXED, FIXED),
    (&[32; 2], WHOLE, WHOLE),
    (&[16; 4], ANY, ANY),
    (&[32; 3], WHOLE, WHOLE),
    (&[32; 4], WHOLE, WHOLE),
];

/// The format of a typed buffer's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Texel {
    /// Of the channels, from the lowest bits up.
    pub widths: &'static [u32],
    numeric: Numeric,
}

impl Texel {
    pub fn numbered(codes: FormatCodes, code: u64) -> Option<Texel> {
        let mut all = LAYOUTS.iter().zip(1..).flat_map(|(&(widths, full, short), layout)| {
            let kinds = if codes == FormatCodes::Short { short } else { full };
            kinds.iter().map(move |&numeric| (layout | (numeric as u64) << 4, Texel { widths, numeric }))
        });
        let found = match codes {
            FormatCodes::Split => all.find(|it| it.0 == code),
            _ => all.nth(code.checked_sub(1)? as usize),
        };
        found.map(|it| it.1)
    }

    pub fn bytes(self) -> usize {
        self.widths.iter().sum::<u32>() as usize / 8
    }

    /// The constant 1 in a register of 16 or 32 bits.
    pub fn one(self, register_bits: u32) -> u64 {
        if matches!(self.numeric, Uint | Sint) { 1 } else { float_bits(1.0, register_bits) }
    }

    /// From a channel of `width` bits to a register of 16 or 32.
    pub fn unpack(self, bits: u64, width: u32, register_bits: u32) -> u64 {
        let signed = bits.sign_extend(width);
        let number = match self.numeric {
            Uint => return bits & low_bits(register_bits),
            Sint => return signed & low_bits(register_bits),
            Numeric::Float if width == register_bits => return bits,
            Numeric::Float if width == 32 => return truncated_to_half(f32::decode(bits).wide()),
            // The floats of 10 and 11 bits are an `f16` with no sign and a shorter fraction.
            Numeric::Float => f16::decode(bits << 15_u32.saturating_sub(width)).wide(),
            Unorm => bits as f64 / low_bits(width) as f64,
            Snorm => (signed as i64 as f64 / low_bits(width - 1) as f64).max(-1.0),
            Uscaled => bits as f64,
            Sscaled => signed as i64 as f64,
        };
        float_bits(number, register_bits)
    }

    /// The other way. It is not known for scaled numbers, nor for integers and floats that do not fit.
    pub fn pack(self, bits: u64, width: u32, register_bits: u32) -> Option<u64> {
        let number = if register_bits == 16 { f16::decode(bits).wide() } else { f32::decode(bits).wide() };
        let normalized =
            |least: f64, steps: u64| (number.clamp(least, 1.0) * steps as f64).round_ties_even() as i64;
        let signed = bits.sign_extend(register_bits);
        let packed = match self.numeric {
            Uint => Some(bits).filter(|bits| bits >> width == 0)?,
            Sint => Some(signed).filter(|it| it.sign_extend(width) == *it)?,
            Numeric::Float if width == register_bits => bits,
            Numeric::Float if width == 32 => float_bits(number, 32),
            Numeric::Float if width == 16 => truncated_to_half(number),
            Numeric::Float if number >= 0.0 => truncated_to_half(number.abs()) >> (15 - width),
            Unorm => normalized(0.0, low_bits(width)) as u64,
            Snorm => normalized(-1.0, low_bits(width - 1)) as u64,
            Numeric::Float | Uscaled | Sscaled => return None,
        };
        Some(packed & low_bits(width))
    }
}

fn float_bits(number: f64, width: u32) -> u64 {
    if width == 16 { f16::narrow(number).encode() } else { f32::narrow(number).encode() }
}

fn truncated_to_half(number: f64) -> u64 {
    let nearest = f16::narrow(number);
    nearest.encode() - u64::from(nearest.wide().abs() > number.abs())
}

#[cfg(test)]
mod tests {
    use super::FormatCodes::*;
    use super::*;

    #[test]
    fn each_family_has_its_own_numbers_for_a_format() {
        for (widths, numeric, codes) in [
            (&[8][..], Unorm, [0x01, 1, 1]),
            (&[32], Numeric::Float, [0x74, 22, 22]),
            (&[11, 11, 10], Numeric::Float, [0x76, 36, 30]),
            (&[8; 4], Uint, [0x4a, 60, 46]),
            (&[32; 4], Numeric::Float, [0x7e, 77, 63]),
        ] {
            for (family, code) in [Split, Unified, Short].into_iter().zip(codes) {
                assert_eq!(Texel::numbered(family, code), Some(Texel { widths, numeric }));
            }
        }
        assert_eq!(
            [(Split, 0x71), (Unified, 0), (Unified, 78)].map(|it| Texel::numbered(it.0, it.1)),
            [None; 3]
        );
    }

    #[test]
    fn a_channel_converts_both_ways() {
        for (numeric, width, stored, register_bits, loaded) in [
            (Unorm, 8, 0x33, 32, 0.2_f32.to_bits()),
            (Snorm, 10, 0x201, 32, (-1.0_f32).to_bits()),
            (Sint, 8, 0x80, 16, 0xff80),
            (Numeric::Float, 11, 0x3e0, 32, 1.5_f32.to_bits()),
            (Numeric::Float, 32, 0x3fc0_0000, 16, 0x3e00),
        ] {
            let texel = Texel { widths: &[], numeric };
            assert_eq!(texel.unpack(stored, width, register_bits), loaded.into());
            assert_eq!(texel.pack(loaded.into(), width, register_bits), Some(stored));
        }
        let float = Texel { widths: &[], numeric: Numeric::Float };
        assert_eq!(float.unpack(0x3f80_1fff, 32, 16), 0x3c00, "f32 is truncated");
        assert_eq!(Texel { numeric: Uint, ..float }.pack(256, 8, 32), None);
    }
}
