//! Which NaN an instruction gives: that of its first source that has one, or else the negative quiet one.

use half::{bf16, f16};
use wavecheck_core::float::Float;
use wavecheck_core::value::low_bits;

use super::{
    Conversion, Extreme, FloatOp, Function, Kind, Meaning, MixedOp, Mode, NanRule, Operand, Precision,
    numerics,
};
use crate::target::Feature;

impl Mode {
    /// In place of the NaN `result`.
    pub(super) fn nan(self, meaning: &Meaning, sources: [u64; 3], result: u64) -> u64 {
        use {FloatOp::*, MixedOp::*};
        let kind = meaning.result;
        let value = |n: usize| meaning.sources[n].decode(sources[n]);
        let candidates: &[usize] = match meaning.function {
            _ if self.has_canonical_nans => return kind.infinity() | kind.quiet_bit(),
            Function::FloatExtreme(op, rule, ty) => return self.extreme_nan(kind, (op, rule, ty), sources),
            Function::MixedFloat(CubeS | CubeT) => return result | kind.quiet_bit(),
            Function::MixedFloat(CubeMajor) => {
                return sources[numerics::major_axis(sources.map(f32::decode))] & 0xffff_ffff
                    | kind.quiet_bit();
            }
            Function::Float(SubRev, _) => &[1, 0],
            Function::Float(DivFixup, _) => &[2, 1],
            Function::Float(DivScale, _) if value(1) == 0.0 || value(2) == 0.0 => &[],
            Function::Float(FmaDx9Zero | MadDx9Zero, _) if value(0) == 0.0 || value(1) == 0.0 => &[2],
            // Zero times infinity comes before a NaN in the addend.
            Function::Float(Fma | Mad | DivFmas, _)
            | Function::MixedFloat(FmaToF16 | MadToF16 | TruncatedFma | TruncatedFmaToF16)
                if (value(0) * value(1)).is_nan() =>
            {
                &[0, 1]
            }
            _ => &[0, 1, 2],
        };
        let has_nan = |&&n: &&usize| meaning.sources[n].float && meaning.sources[n].is_nan(sources[n]);
        let Some(&n) = candidates.iter().find(has_nan) else {
            return kind.sign_bit() | kind.infinity() | kind.quiet_bit();
        };
        let from = meaning.sources[n];
        let quiets = self.is_ieee()
            || from.width > kind.width
            || matches!(meaning.function, Function::Float(DivFmas | DivFixup, _));
        converted(from, kind, sources[n]) | if quiets { kind.quiet_bit() } else { 0 }
    }

    /// One half of a packed result, whose source is a NaN.
    pub(super) fn packed_nan(self, function: Function, source: u64) -> u64 {
        match (function, self.has_canonical_nans) {
            (Function::Convert(Conversion::PackedBf16F32), true) => bf16::NAN_BITS,
            (Function::Convert(Conversion::PackedBf16F32), false) => source >> 16 | bf16::QUIET_BIT,
            (Function::Convert(_), true) => f16::NAN_BITS,
            (Function::Convert(_), false) => converted(f32::KIND, f16::KIND, source) | f16::QUIET_BIT,
            // Other builds pack with integer instructions.
            (_, true) => source,
            (_, false) => source | if self.is_ieee() { f16::QUIET_BIT } else { 0 },
        }
    }

    fn extreme_nan(
        self,
        kind: Kind,
        (op, rule, ty): (Extreme, NanRule, Precision),
        sources: [u64; 3],
    ) -> u64 {
        let [a, b, c] = sources.map(|it| it & low_bits(kind.width));
        let of_first_two = |op| self.evaluate(Function::FloatExtreme(op, rule, ty), [a, b, 0]);
        let pair = match op {
            Extreme::Min | Extreme::Max => [a, b],
            Extreme::Min3 | Extreme::MinMax | Extreme::Med3 => [of_first_two(Extreme::Min), c],
            Extreme::Max3 | Extreme::MaxMin => [of_first_two(Extreme::Max), c],
        };
        let is_quieted = |&x: &u64| {
            kind.is_nan(x) && (rule != NanRule::Signalling || self.is_ieee() && x & kind.quiet_bit() == 0)
        };
        let unquieted = pair[usize::from(!self.target.has(Feature::FirstQuietNanWins))];
        pair.into_iter().find(is_quieted).map_or(unquieted, |x| x | kind.quiet_bit())
    }
}

/// A NaN with the same sign, and as much of the payload as fits.
fn converted(from: Kind, to: Kind, x: u64) -> u64 {
    let payload = x << (64 - from.fraction_bits()) >> (64 - to.fraction_bits());
    payload | to.infinity() | if x & from.sign_bit() != 0 { to.sign_bit() } else { 0 }
}
