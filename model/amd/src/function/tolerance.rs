//! How far the hardware may be from the model, where it only approximates. The model gives the exact result, rounded.

use super::{FloatOp, Function, Precision};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tolerance {
    /// So many units in the last place of the result.
    Ulps(u32),
    /// So many units in the last place of the sum of the terms' magnitudes, since partial sums are rounded.
    UlpsOfTerms(u32),
    /// At most this much, however small the result is.
    Absolute(f64),
}

impl Function {
    /// None if the hardware gives the very bits that the model does. docs/errata.md has the source of each bound.
    pub fn tolerance(self) -> Option<Tolerance> {
        Some(match self {
            Function::FloatDot(dot) => Tolerance::UlpsOfTerms(32 / dot.factors[0].width()),
            _ if !self.is_transcendental() => return None,
            Function::Float(FloatOp::Sin | FloatOp::Cos, _) => Tolerance::Absolute(1.0 / 2048.0),
            Function::Float(_, Precision::F64) => Tolerance::Ulps(1 << 29),
            _ => Tolerance::Ulps(1),
        })
    }

    pub(super) fn is_transcendental(self) -> bool {
        use FloatOp::*;
        matches!(self, Function::Float(Rcp | RcpIflag | Rsq | Sqrt | Exp | Log | Sin | Cos, _))
    }
}
