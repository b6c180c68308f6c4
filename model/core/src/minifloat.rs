//! Floats of 8, 6 and 4 bits: those of the Open Compute Project's OFP8 and Microscaling specifications, and the
//! "fnuz" pair of AMD's CDNA 3.

use crate::value::low_bits;

/// Each is named by its bits of exponent and of fraction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Minifloat {
    /// AMD's `fp8`. It has no infinity, and a NaN of each sign.
    E4M3,
    /// AMD's `bf8`, the high byte of an `f16`.
    E5M2,
    /// `fp8` on CDNA 3. It has no infinity, and its only NaN is where -0 would be.
    E4M3Fnuz,
    /// `bf8` on CDNA 3, with the same NaN.
    E5M2Fnuz,
    /// `fp6`. This and the next two have only numbers.
    E2M3,
    /// `bf6`.
    E3M2,
    /// `fp4`.
    E2M1,
}

use Minifloat::*;

impl Minifloat {
    pub const ALL: [Minifloat; 7] = [E4M3, E5M2, E4M3Fnuz, E5M2Fnuz, E2M3, E3M2, E2M1];

    pub const fn width(self) -> u32 {
        match self {
            E4M3 | E5M2 | E4M3Fnuz | E5M2Fnuz => 8,
            E2M3 | E3M2 => 6,
            E2M1 => 4,
        }
    }

    pub const fn fraction_bits(self) -> u32 {
        match self {
            E4M3 | E4M3Fnuz | E2M3 => 3,
            E5M2 | E5M2Fnuz | E3M2 => 2,
            E2M1 => 1,
        }
    }

    const fn is_fnuz(self) -> bool {
        matches!(self, E4M3Fnuz | E5M2Fnuz)
    }

    const fn bias(self) -> i32 {
        (1 << (self.width() - self.fraction_bits() - 2)) - 1 + self.is_fnuz() as i32
    }

    const fn sign_bit(self) -> u64 {
        1 << (self.width() - 1)
    }

    /// The bits of the greatest number.
    const fn greatest(self) -> u64 {
        match self {
            E4M3 => 0x7e,
            E5M2 => 0x7b,
            _ => self.sign_bit() - 1,
        }
    }

    /// The value of the low [`Minifloat::width`] bits.
    pub fn decode(self, bits: u64) -> f64 {
        let (size, is_negative) = (bits & (self.sign_bit() - 1), bits & self.sign_bit() != 0);
        let (field, fraction) = (size >> self.fraction_bits(), size & low_bits(self.fraction_bits()));
        let magnitude = match self {
            _ if self.is_fnuz() && is_negative && size == 0 => f64::NAN,
            E5M2 if size == self.greatest() + 1 => f64::INFINITY,
            _ if size > self.greatest() => f64::NAN,
            _ => (fraction | field.min(1) << self.fraction_bits()) as f64 * self.unit(field.max(1) as i32),
        };
        magnitude.copysign(if is_negative { -1.0 } else { 1.0 })
    }

    /// Rounds to nearest, and ties to even. A number that is too large becomes the greatest if it `saturates` or
    /// the format has only numbers. Otherwise it becomes an infinity, or failing that a NaN.
    pub fn encode(self, x: f64, saturates: bool) -> u64 {
        self.encode_by(x, saturates, f64::round_ties_even)
    }

    /// Stochastic rounding: adds `noise`, a fraction of a unit in the last place, and then truncates.
    pub fn encode_with_noise(self, x: f64, saturates: bool, noise: f64) -> u64 {
        self.encode_by(x, saturates, |units| (units + noise).floor())
    }

    /// `round` gets the magnitude in units of the last place.
    fn encode_by(self, x: f64, saturates: bool, round: impl Fn(f64) -> f64) -> u64 {
        let field = ((x.abs().to_bits() >> 52) as i32 - 1023 + self.bias()).clamp(1, 64);
        let units = round(x.abs() / self.unit(field)).min(f64::from(u16::MAX)) as u64;
        let size = match ((field as u64 - 1) << self.fraction_bits()) + units {
            size if size <= self.greatest() => size,
            _ if self.width() < 8 || saturates && x.is_finite() => self.greatest(),
            _ if self.is_fnuz() => return self.sign_bit(),
            _ => self.greatest() + 1 + 2 * u64::from(self == E5M2 && x.is_nan()),
        };
        let has_sign = x.is_sign_negative() && !(self.is_fnuz() && size == 0);
        size | if has_sign { self.sign_bit() } else { 0 }
    }

    /// A unit in the last place of the normal numbers that have this exponent field.
    fn unit(self, field: i32) -> f64 {
        f64::from_bits(((1023 + field - self.bias() - self.fraction_bits() as i32) as u64) << 52)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_ranges_are_those_of_the_specifications() {
        for (format, least, greatest) in [
            (E4M3, 1.0 / 512.0, 448.0),
            (E5M2, 1.0 / 65536.0, 57344.0),
            (E4M3Fnuz, 1.0 / 1024.0, 240.0),
            (E5M2Fnuz, 1.0 / 131072.0, 57344.0),
            (E2M3, 0.125, 7.5),
            (E3M2, 0.0625, 28.0),
            (E2M1, 0.5, 6.0),
        ] {
            assert_eq!(
                [1, format.greatest()].map(|bits| format.decode(bits)),
                [least, greatest],
                "{format:?}"
            );
        }
    }

    #[test]
    fn every_tie_goes_to_the_even_side_and_noise_moves_it() {
        for (format, below) in
            Minifloat::ALL.into_iter().flat_map(|it| (0..it.greatest()).map(move |n| (it, n)))
        {
            let tie = (format.decode(below) + format.decode(below + 1)) / 2.0;
            let rounded = [tie.next_down(), tie, tie.next_up()].map(|x| format.encode(x, false));
            assert_eq!(rounded, [below, below.next_multiple_of(2), below + 1], "{format:?} {tie}");
            assert_eq!(
                [0.49, 0.5].map(|noise| format.encode_with_noise(tie, false, noise)),
                [below, below + 1]
            );
        }
    }

    #[test]
    fn what_is_out_of_range() {
        // -1e9, the same saturated, an infinity saturated, a NaN, and -0.
        for (format, expected) in [
            (E4M3, [0xff, 0xfe, 0x7f, 0x7f, 0x80]),
            (E5M2, [0xfc, 0xfb, 0x7c, 0x7e, 0x80]),
            (E4M3Fnuz, [0x80, 0xff, 0x80, 0x80, 0]),
            (E2M1, [0xf, 0xf, 7, 7, 8]),
        ] {
            let cases = [(-1e9, false), (-1e9, true), (f64::INFINITY, true), (f64::NAN, true), (-0.0, false)];
            assert_eq!(cases.map(|(x, saturates)| format.encode(x, saturates)), expected, "{format:?}");
        }
    }
}
