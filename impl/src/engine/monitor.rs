//! Watches a run for what languages leave open, and can perturb its rounding.
//!
//! Compilers may contract, reorder and approximate float arithmetic. To learn how far that can move a
//! result, each rounded result is moved by some units in its last place, as in Monte Carlo arithmetic.
//! The move depends only on the seed and the value, so lanes that compute equal values still agree.

use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use wavecheck_core::seeded::mix;
use wavecheck_core::value::low_bits;

use super::Scalar;

#[derive(Clone, Copy, Debug)]
pub enum Event {
    Atomic,
    /// An atomic operation returned the old value.
    AtomicRead,
    /// A sum, a product or a left shift did not fit as a signed number. Machine code does not say if it was one.
    SignedOverflow,
    DivisionByZero,
    /// Float arithmetic whose result another build may round otherwise.
    Rounding,
    /// Finite operands gave an infinity, which a fused or reordered operation may avoid.
    FloatOverflow,
    /// A load went to the padding or the code that follows the kernel's constant data.
    LoadPastConstants,
}

#[derive(Debug, Default)]
pub struct Monitor {
    events: AtomicU8,
    perturbation: Option<u64>,
}

/// Whether the result is the sum, difference or product of two operands, with nothing rounded off. A build
/// that gets there by steps that do round is perturbed in those.
fn is_exact(result: f64, operands: &[f64]) -> bool {
    let is_sum = |a: f64, b: f64| a + b == result && result - a == b && result - b == a;
    match *operands {
        [a, b] => is_sum(a, b) || is_sum(a, -b) || result.is_normal() && a.mul_add(b, -result) == 0.0,
        _ => false,
    }
}

impl Monitor {
    pub fn perturbing(seed: u64) -> Monitor {
        Monitor { perturbation: Some(mix(seed)), ..Monitor::default() }
    }

    pub fn note(&self, event: Event) {
        if !self.has_seen(event) {
            self.events.fetch_or(1 << event as u8, Relaxed);
        }
    }

    pub fn has_seen(&self, event: Event) -> bool {
        self.events.load(Relaxed) >> event as u8 & 1 == 1
    }

    pub fn note_atomic(&self, is_read: bool) {
        self.note(Event::Atomic);
        if is_read {
            self.note(Event::AtomicRead);
        }
    }

    /// `exact` is the result of an integer operation before it is cut to `width` bits.
    pub fn note_integer(&self, exact: i128, width: u32) {
        if !matches!(exact >> (width - 1), -1 | 0) {
            self.note(Event::SignedOverflow);
        }
    }

    /// As [`Monitor::rounded`], for a sum of many terms. Another build may round each partial sum, and
    /// so lose digits of the largest term, however small the whole is.
    pub fn rounded_sum(&self, format: Scalar, bits: u64, terms: &[f64]) -> u64 {
        let size = format.encode(terms.iter().map(|term| term.abs()).sum());
        let error = format.decode(self.rounded(format, size, terms)) - format.decode(size);
        match format.decode(bits) + error {
            moved if error != 0.0 && moved.is_finite() => format.encode(moved),
            _ => self.rounded(format, bits, terms),
        }
    }

    /// What an operation that rounds is to give, in place of `bits`.
    pub fn rounded(&self, format: Scalar, bits: u64, operands: &[f64]) -> u64 {
        let (result, fraction) = (format.decode(bits), format.fraction_bits());
        let is_whole = |it: &f64| it.fract() == 0.0 && it.abs() < (2_u64 << fraction) as f64;
        // Whole numbers that the format holds add and multiply exactly, in any order.
        if is_whole(&result) && operands.iter().all(is_whole) {
            return bits;
        }
        // So do denormals, in a sum. Their product is zero.
        let is_denormal = |it: &f64| it.abs() < format.decode(1 << fraction);
        if result != 0.0 && is_denormal(&result) && operands.iter().all(is_denormal) {
            return bits;
        }
        self.note(Event::Rounding);
        if result.is_infinite() && operands.iter().all(|it| it.is_finite() && *it != 0.0) {
            self.note(Event::FloatOverflow);
        }
        let Some(seed) = self.perturbation else { return bits };
        let (noise, sign) = (mix(seed ^ bits), 1 << (format.width() - 1));
        if result.is_nan() {
            // No language fixes the sign or the payload.
            return bits ^ noise & (sign | low_bits(fraction - 1));
        }
        if result.is_infinite() || result == 0.0 && operands.contains(&0.0) {
            return bits;
        }
        // Results are compared by words, and only the range of a whole word tells how far its parts can move.
        if format == Scalar::Float(4) && is_exact(result, operands) {
            return bits;
        }
        // Far more than any compiler's error, so that a few runs straddle each threshold that it can cross.
        let reach = if format.bytes() == 2 { 8 } else { 64 };
        let size = (bits & !sign) as i64 + (noise % (2 * reach + 1)) as i64 - reach as i64;
        (bits & sign ^ if size < 0 { sign } else { 0 })
            | size.unsigned_abs().min(format.encode(f64::INFINITY))
    }
}
