//! Floating-point operations that take more than a line.

use half::f16;

pub(super) fn round_to_half(x: f64) -> f16 {
    f16::from_f64_const(x)
}
