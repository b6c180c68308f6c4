//! Shows a run to the launch's [`Monitor`].

use std::ops::Range;

use wavecheck_core::launch::{Event, Monitor, Scalar};

use super::lanewise::Meaning;
use crate::object::CodeObject;

/// What languages leave open about an operation.
#[derive(Clone, Copy)]
pub(super) enum Latitude {
    None,
    /// A float result that another build may round otherwise.
    Rounding,
    /// Gives the exact result, for operands of 32 bits with signs.
    Overflow(fn([i128; 3]) -> i128),
    /// The same for 64 bits.
    WideOverflow(fn([i128; 3]) -> i128),
    /// The reciprocal that an integer division starts with.
    IntegerReciprocal,
}

/// LLVM divides integers by scaling a float reciprocal with these: just under 2^32 and 2^64, then 2^32 and
/// 2^-32 between the halves. The sequence is exact, and only as long as nothing in it is perturbed.
const DIVISION_SCALES: [u32; 4] = [0x4f7f_fffe, 0x5f7f_fffc, 0x4f80_0000, 0x2f80_0000];

/// The linker puts constants before the code, with a page of zeros between. A table may end in some zeros of its own.
pub(super) fn past_constants(object: &CodeObject) -> Range<u64> {
    const OWN_ZEROS: u64 = 64;
    let last = object.image.iter().take(object.code.start as usize).rposition(|&byte| byte != 0);
    last.map_or(0..0, |last| last as u64 + OWN_ZEROS..object.code.end)
}

impl Meaning {
    /// The result to go on with, in place of `result`.
    pub(super) fn monitored(&self, monitor: &Monitor, sources: [u64; 3], result: u64) -> u64 {
        match self.latitude {
            Latitude::None => {}
            Latitude::Overflow(exact) => {
                monitor.note_integer(exact(sources.map(|it| (it as i32).into())), 32)
            }
            Latitude::WideOverflow(exact) => {
                monitor.note_integer(exact(sources.map(|it| (it as i64).into())), 64)
            }
            Latitude::IntegerReciprocal if sources[0] == 0 => monitor.note(Event::DivisionByZero),
            Latitude::IntegerReciprocal => {}
            Latitude::Rounding => return self.rounded(monitor, sources, result),
        }
        result
    }

    fn rounded(&self, monitor: &Monitor, sources: [u64; 3], result: u64) -> u64 {
        let format = |width: u32| Scalar::Float(width as u8 / 8);
        let (mut operands, mut count) = ([0.0; 3], 0);
        for (kind, bits) in self.sources.iter().zip(sources).filter(|(kind, _)| kind.float) {
            operands[count] = format(kind.width).decode(bits);
            count += 1;
        }
        let has = |scale: &u32| operands.iter().any(|it| it.abs() == f32::from_bits(*scale).into());
        if self.result.width != 32 || !DIVISION_SCALES.iter().any(has) {
            return monitor.rounded(format(self.result.width), result, &operands[..count]);
        }
        if DIVISION_SCALES[..2].iter().any(has) && operands.contains(&f64::INFINITY) {
            monitor.note(Event::DivisionByZero);
        }
        result
    }
}
