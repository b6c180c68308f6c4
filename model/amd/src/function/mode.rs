//! What the float mode and the output modifiers do around a function.

use half::f16;
use wavecheck_core::float::Float;
use wavecheck_core::launch::Cause;
use wavecheck_core::number::Number;
use wavecheck_core::value::Value;

use super::{Kind, Meaning};

/// The low byte of the MODE register: two bits each for the rounding of f32, the rounding of f16 and f64,
/// and the denormals of the same two.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FloatMode(pub u64);

impl FloatMode {
    /// Round to nearest, and keep denormals.
    pub const IEEE: FloatMode = FloatMode(0xf0);

    pub fn with_field(self, start: u32, width: u32, bits: u64) -> FloatMode {
        FloatMode(Value::new(self.0).with_field(start, width, Value::new(bits)).bits)
    }

    pub fn flushes_input(self, kind: Kind) -> bool {
        kind.float && self.denormals(kind) & 1 == 0
    }

    pub fn flushes_output(self, kind: Kind) -> bool {
        kind.float && self.denormals(kind) & 2 == 0
    }

    /// A source, as the function gets it.
    #[inline]
    pub fn input<B: Number>(self, kind: Kind, x: B) -> B {
        if self.flushes_input(kind) { flush_denormal(kind, x) } else { x }
    }

    /// A result, as it is written.
    #[inline]
    pub fn output<B: Number>(self, kind: Kind, x: B) -> B {
        if self.flushes_output(kind) { flush_denormal(kind, x) } else { x }
    }

    fn denormals(self, kind: Kind) -> u64 {
        self.0 >> if kind.width == 32 { 4 } else { 6 }
    }

    /// Fails unless the model knows what the function does in this mode, with `omod` if it `is_scaled`.
    pub fn check(self, meaning: &Meaning, is_scaled: bool) -> Result<(), Cause> {
        if meaning.result.float && self.0 & 0xf != 0 {
            return Err(Cause::Unsupported("rounding other than to nearest".into()));
        }
        if is_scaled && !self.flushes_output(meaning.result) {
            return Err(Cause::Unsupported("an output modifier while denormals are kept".into()));
        }
        Ok(())
    }
}

/// For a float of this kind.
#[inline]
pub fn flush_denormal<B: Number>(kind: Kind, x: B) -> B {
    match kind.width {
        16 => x.flush_denormal::<f16>(),
        32 => x.flush_denormal::<f32>(),
        _ => x.flush_denormal::<f64>(),
    }
}

/// Multiplies a float by `omod`'s scale, and then perhaps clamps it to 0..=1.
#[inline]
pub fn modify_output<B: Number>(kind: Kind, scale: Option<f64>, clamp: bool, x: B) -> B {
    match kind.width {
        _ if scale.is_none() && !clamp => x,
        16 => modified::<f16, B>(scale, clamp, x),
        32 => modified::<f32, B>(scale, clamp, x),
        _ => modified::<f64, B>(scale, clamp, x),
    }
}

/// A clamp turns a NaN into zero, as it does under the `DX10_CLAMP` that compilers always set.
#[inline]
fn modified<F: Float, B: Number>(scale: Option<f64>, clamp: bool, x: B) -> B {
    let constant = |value: f64| B::wide(F::narrow(value).encode());
    let (x, one) = (scale.map_or(x, |scale| x.float_mul::<F>(constant(scale))), constant(1.0));
    let clamped =
        B::select(B::from(0).float_less::<F>(x), B::select(x.float_less::<F>(one), x, one), 0.into());
    if clamp { clamped } else { x }
}
