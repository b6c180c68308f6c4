//! The values that are worth trying for each type.

use fastrand::Rng;
use wavecheck_ir::{Format, Leaf, Scalar, low_bits, signed};

use super::subject::Subject;

/// What kind of values an input is made of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Theme {
    /// They serve as counts and indices, and floats are exact in any order.
    Tiny,
    Small,
    /// Edges of the type, and the function's own constants.
    Telling,
    Noise,
}

/// The constants of a function and of its callees.
#[derive(Default)]
pub(super) struct Constants {
    /// With their signs extended.
    integers: Vec<i128>,
    floats: Vec<f64>,
}

impl Constants {
    pub(super) fn of(subject: &Subject) -> Constants {
        let mut found = Constants::default();
        for function in &subject.functions {
            for operand in function.operands() {
                for bits in operand.constants().iter().copied().filter_map(Scalar::exact) {
                    match operand.leaf {
                        Leaf::Integer(width) => found.integers.push(signed(bits, width)),
                        Leaf::Float(format) => found.floats.push(format.decode(bits as u64)),
                        Leaf::Pointer(_) => {}
                    }
                }
            }
            for block in &function.blocks {
                if let wavecheck_ir::Exit::Switch { cases, .. } = &block.terminator.exit {
                    found.integers.extend(cases.iter().map(|it| it.0 as i128));
                }
            }
        }
        found.integers.sort_unstable();
        found.integers.dedup();
        found.floats.sort_by(f64::total_cmp);
        found.floats.dedup();
        found
    }

    pub(super) fn integer(&self, width: u32, theme: Theme, dice: &mut Rng) -> u128 {
        let (least, near) = (1_i128 << (width - 1), [0, 0, 1, -1][dice.usize(..4)]);
        let number = match (theme, dice.u8(..12)) {
            (Theme::Tiny, _) | (Theme::Telling, 0..2) => dice.i128(0..5),
            (Theme::Small, 0..9) | (Theme::Telling, 2) => dice.i128(0..70),
            (Theme::Small, _) => self
                .integers
                .get(dice.usize(..=self.integers.len()))
                .map_or(1, |it| it.wrapping_add(near).rem_euclid(1 << 10)),
            (Theme::Telling, 3..6) => [-1, least, least.wrapping_sub(1), -2, 0][dice.usize(..5)],
            (Theme::Telling, 6..9) if !self.integers.is_empty() => {
                let own = self.integers[dice.usize(..self.integers.len())];
                // It may be a shift's amount or a mask.
                [own, own, own, own.wrapping_neg(), 1 << (own as u32 % width)][dice.usize(..5)]
                    .wrapping_add(near)
            }
            (Theme::Telling, 6..10) => {
                (1_i128 << dice.u32(..width)).wrapping_add(near).wrapping_mul([1, 1, -1][dice.usize(..3)])
            }
            // Code often reads an integer as a float.
            (Theme::Telling, 10) if matches!(width, 16 | 32 | 64) => self
                .float(
                    [Format::Half, Format::Single, Format::Double][width as usize / 32],
                    Theme::Telling,
                    dice,
                )
                .into(),
            (_, 0..3) => dice.i128(..) << (128 - width) >> (128 - width) >> dice.u32(..width),
            _ => dice.i128(..),
        };
        number as u128 & low_bits(width)
    }

    pub(super) fn float(&self, format: Format, theme: Theme, dice: &mut Rng) -> u64 {
        let (infinity, least_normal, sign) =
            (format.infinity(), 1 << format.fraction_bits(), if dice.bool() { format.sign_bit() } else { 0 });
        match (theme, dice.u8(..12)) {
            (Theme::Tiny, _) | (Theme::Telling, 0) => format.encode(dice.i8(-4..=4).into()),
            (Theme::Small, 0..3) => format.encode(f64::from(dice.i8(-32..=32)) / 4.0),
            (Theme::Small, _) | (Theme::Telling, 1..3) => format.encode(dice.f64() * 4.0) | sign,
            (Theme::Telling, 3..7) => {
                let quiet = infinity | least_normal >> 1;
                [0, 0, 1, least_normal - 1, least_normal, infinity - 1, infinity, quiet, infinity | 1]
                    [dice.usize(..9)]
                    | sign
            }
            (Theme::Telling, 7..10) if !self.floats.is_empty() => {
                let own = format.encode(self.floats[dice.usize(..self.floats.len())]);
                [own, own, own ^ sign, own.wrapping_add(1), own.wrapping_sub(1)][dice.usize(..5)]
                    & low_bits(format.width()) as u64
            }
            (Theme::Telling, _) => {
                let power = format
                    .encode(2_f64.powi([-1, 0, 7, 8, 15, 16, 23, 24, 31, 32, 63, 64][dice.usize(..12)]));
                [power, power - 1, power + (least_normal >> 1)][dice.usize(..3)].min(infinity) | sign
            }
            (_, 0..6) => format.encode((dice.f64() + 1.0) * 2_f64.powi(dice.i32(-14..14))) | sign,
            _ => dice.u64(..) & low_bits(format.width()) as u64,
        }
    }
}
