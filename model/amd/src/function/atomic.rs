//! Denormals and NaNs in float atomics, by "Float Memory Atomics" in the ISA guides. They always round to nearest.

use half::{bf16, f16};
use wavecheck_core::float::Float;
use wavecheck_core::number::Number;
use wavecheck_launch::Space;

use super::integers::pack;
use super::{AtomicOp, FloatOp, Function, Inputs, Kind, Meaning, MixedOp, Mode, Operand, Precision};
use crate::target::Feature;

/// Whether the denormals of the sources are flushed, and that of the result.
type Flushes = [bool; 2];

const KEPT: Flushes = [false; 2];

impl Mode {
    /// What an atomic operation leaves in `space`, where its function gave `usual`. The first source is the old value.
    #[inline]
    pub fn correct_atomic(self, meaning: &Meaning, space: Space, sources: [u64; 3], usual: u64) -> u64 {
        let [a, b, _] = sources;
        let in_lds = |kind| {
            [self.flushes_input(kind), self.flushes_output(kind)].map(|it| it && space == Space::Shared)
        };
        let halves =
            |sum: &dyn Fn(u64, u64) -> u64| pack(16, [0, 16].map(|at| sum(a.field(at, 16), b.field(at, 16))));
        match meaning.function {
            Function::Float(FloatOp::Add, Precision::F64) => self.sum::<f64>(a, b, KEPT),
            Function::Float(FloatOp::Add, _) if space != Space::Shared => {
                self.sum::<f32>(a, b, [self.target.has(Feature::AtomicAddFlushes); 2])
            }
            Function::Float(FloatOp::Add, _) => self.sum::<f32>(a, b, in_lds(f32::KIND)),
            Function::MixedFloat(MixedOp::PackedAddF16) => {
                halves(&|a, b| self.sum::<f16>(a, b, in_lds(f16::KIND)))
            }
            Function::Atomic(AtomicOp::PackedAddBf16, _) => halves(&|a, b| self.sum::<bf16>(a, b, KEPT)),
            Function::Atomic(AtomicOp::CompareFloatsSwap | AtomicOp::CompareFloatsFirstSwap, _) => {
                let sources = sources.map(|it| self.input(Kind { float: true, ..meaning.result }, it));
                meaning.function.apply(Inputs { sources, flag: false }).0
            }
            // A signalling NaN wins, and is made quiet.
            Function::FloatExtreme(..) if meaning.result.is_nan(usual) && !self.has_canonical_nans => {
                let (kind, quiet) = (meaning.result, meaning.result.quiet_bit());
                [a, b].into_iter().find(|&it| kind.is_nan(it) && it & quiet == 0).unwrap_or(a) | quiet
            }
            _ => usual,
        }
    }

    #[inline]
    fn sum<F: Float>(self, a: u64, b: u64, [flushes_sources, flushes_result]: Flushes) -> u64 {
        let flushed = |x: u64, flushes: bool| if flushes { x.flush_denormal::<F>() } else { x };
        let sum = flushed(a, flushes_sources).float_add::<F>(flushed(b, flushes_sources));
        if !sum.is_nan::<F>() || self.has_canonical_nans {
            return flushed(sum, flushes_result);
        }
        [a, b].into_iter().find(|it| it.is_nan::<F>()).unwrap_or(F::SIGN_BIT) | F::NAN_BITS
    }
}
