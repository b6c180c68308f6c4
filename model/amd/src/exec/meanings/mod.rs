//! What each arithmetic operation does to one lane, by its name in the instruction tables.
//!
//! A name means the same on every target and in every encoding.

mod atomic;
mod compare;
mod floats;
mod integers;
mod latitude;
mod scalar;

pub(super) use atomic::atomic;
pub(super) use integers::{dot_product, of_truth_table, saturating};
pub(super) use scalar::logic;

use self::latitude::latitude;
use super::lanewise::Meaning;

/// The meaning of a vector operation, without its `v_`.
pub(super) fn vector(name: &str) -> Option<Meaning> {
    match name.strip_prefix("cmp_").or(name.strip_prefix("cmpx_")) {
        Some(comparison) => compare::compare(comparison),
        None => Some(integers::integer(name).or_else(|| floats::float(name))?.with_latitude(latitude(name))),
    }
}

/// The meaning of a scalar operation, without its `s_`.
pub(super) fn scalar(name: &str) -> Option<Meaning> {
    Some(scalar::scalar(name)?.with_latitude(latitude(name)))
}

/// `width` bits of `value` from bit `start` on, extended by the sign if the type has one.
macro_rules! extract {
    ($ty:ty, $value:expr, $start:expr, $width:expr) => {{
        let (shifted, spare) = ($value >> ($start % <$ty>::BITS), <$ty>::BITS.saturating_sub($width));
        if spare == <$ty>::BITS { 0 } else { shifted << spare >> spare }
    }};
}
use extract;

/// A count of bits, or all ones if the bit that was looked for is not there.
fn found(count: u32, bits: u32) -> u32 {
    if count == bits { u32::MAX } else { count }
}
