//! What a buffer holds before a kernel stores to it.

use std::fmt;
use std::sync::Arc;

use wavecheck_core::seeded::mix;
use wavecheck_core::value::low_bits;

use crate::engine::Scalar;

#[derive(Clone, Debug, PartialEq)]
pub enum Contents {
    /// Elements without end, in both directions.
    Endless { element: Scalar, values: Values, seed: u64 },
    /// An access outside them is out of bounds, if it `is_bounded`. If not, they repeat.
    Bytes { bytes: Arc<[u8]>, is_bounded: bool },
}

/// What elements are drawn from. Each is drawn by itself, so that every lane gets another.
#[derive(Clone, Debug, PartialEq)]
pub enum Values {
    /// Whole numbers, with both ends included.
    Between(i32, i32),
    /// Element `n` is one of the so many whole numbers from `n` times as many on: offsets of rows, or sorted keys.
    Rising(u32),
    /// Floats with magnitudes from 1/16 to 16.
    Reals {
        are_signed: bool,
    },
    /// Bit patterns. There must be some.
    Among(Arc<[u64]>),
    Noise,
}

impl Values {
    /// The bits of the element at `index`.
    pub fn draw(&self, element: Scalar, seed: u64, index: u64) -> u64 {
        let noise = mix(seed ^ index);
        let below = |count: u64| ((noise >> 32) * count) >> 32;
        let bits = match *self {
            Values::Between(least, most) => {
                element.encode(f64::from(least) + below(u64::from(most.abs_diff(least)) + 1) as f64)
            }
            Values::Rising(step) => {
                element.encode(f64::from(index as u16) * f64::from(step) + below(step.into()) as f64)
            }
            Values::Reals { are_signed } => {
                let sign = u64::from(are_signed) << (element.width() - 1);
                element.encode(1.0 / 16.0) + (noise & (sign | low_bits(element.fraction_bits() + 3)))
            }
            Values::Among(ref patterns) => patterns[below(patterns.len() as u64) as usize],
            Values::Noise => noise,
        };
        bits & low_bits(element.width())
    }
}

impl Contents {
    /// The word at `offset`, a multiple of 4.
    pub(super) fn word(&self, offset: u64) -> u32 {
        match self {
            Contents::Endless { element, values, seed } => {
                let (size, first) = (element.bytes() as u64, offset >> element.bytes().trailing_zeros());
                let draw = |n: u64| values.draw(*element, *seed, first + n);
                match size {
                    4.. => (draw(0) >> (8 * (offset & (size - 1)))) as u32,
                    _ => (0..4 / size).fold(0, |word, n| word | draw(n) << (8 * size * n)) as u32,
                }
            }
            Contents::Bytes { bytes, .. } => u32::from_le_bytes(std::array::from_fn(|n| {
                (offset as usize + n).checked_rem(bytes.len()).map_or(0, |at| bytes[at])
            })),
        }
    }

    /// How many bytes may be accessed, if not all.
    pub fn bound(&self) -> Option<u64> {
        if let Contents::Bytes { bytes, is_bounded: true } = self { Some(bytes.len() as u64) } else { None }
    }
}

impl fmt::Display for Contents {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Contents::Endless { element, values, .. } = self else {
            return out.write_str("what was given");
        };
        match values {
            Values::Between(least, most) => write!(out, "{element} from {least} to {most}"),
            Values::Rising(step) => write!(out, "{element} rising by about {step}"),
            Values::Reals { are_signed: true } => write!(out, "{element} from -16 to 16"),
            Values::Reals { are_signed: false } => write!(out, "{element} from 1/16 to 16"),
            Values::Among(patterns) => {
                let each = patterns.iter().map(|bits| format!("{:#x}", bits & low_bits(element.width())));
                write!(out, "{element} among {}", Vec::from_iter(each).join(", "))
            }
            Values::Noise => write!(out, "{element} of random bits"),
        }
    }
}
