//! Concrete inputs, which show the terms that may be equal.

use std::hash::{Hash, Hasher};

use rustc_hash::FxHasher;
use wavecheck_core::seeded::mix;
use wavecheck_ir::Format;

use crate::expr::evaluate::{Cell, Filler, Valuation};
use crate::expr::{Expr, lanes};

const COUNT: u64 = 36;
const THEMES: u64 = 9;

/// For what a model leaves open. Zeros read best, and ordinary floats make terms differ that can.
pub(super) const FILLERS_OF_MODELS: [(Filler, u64); 2] = [(|_, _| 0, 0), (filler, 2)];

fn float(format: Format, is_special: bool, dice: u64) -> u64 {
    let (least_normal, quiet) = (1 << format.fraction_bits(), 1 << (format.fraction_bits() - 1));
    let (infinity, fraction) = (format.infinity(), dice >> 8 & (least_normal - 1));
    let ordinary = format.encode(0.25) + (dice >> 1 & 3) * least_normal + fraction;
    let specials =
        [0, fraction, least_normal, format.encode(1.0), infinity, infinity | 1, infinity | quiet, ordinary];
    (if is_special { specials[dice as usize >> 1 & 7] } else { ordinary }) | ((dice & 1) * format.sign_bit())
}

/// The seed chooses what kind of numbers all inputs are.
fn filler(seed: u64, (source, key, address): Cell) -> u64 {
    let dice = mix(mix(mix(seed ^ u64::from(source.number()) << 32) ^ key as u64) ^ address);
    let parts = |width: u32, part: &dyn Fn(u64) -> u64| {
        (0..64).step_by(width as usize).fold(0, |all, start| all | part(mix(dice ^ start)) << start)
    };
    match seed % THEMES {
        0 => parts(32, &|it| it % 4),
        theme @ 1..=6 => {
            let format = [Format::Single, Format::Half, Format::Double][(theme as usize - 1) / 2];
            parts(format.width(), &|it| float(format, theme % 2 == 1, it))
        }
        7 => parts(32, &|it| (it % 80).wrapping_sub(16) & u64::from(u32::MAX)),
        _ => dice,
    }
}

/// Each has the `typical` values, which keep pointers valid.
pub(crate) fn samples(typical: &[(Expr, u128)]) -> Vec<Valuation> {
    let sample = |seed: u64| {
        let mut valuation = Valuation::new(mix(seed) as u32 % lanes(), filler, seed);
        typical.iter().for_each(|&(input, bits)| valuation.choose_input(input, bits));
        valuation
    };
    (0..COUNT).map(sample).collect()
}

/// Equal terms have the same.
pub(crate) fn signature(term: Expr, samples: &mut [Valuation]) -> u64 {
    let mut hasher = FxHasher::default();
    term.width().hash(&mut hasher);
    samples.iter_mut().for_each(|it| it.value(term).hash(&mut hasher));
    hasher.finish()
}
