//! Rounds an `f64` to the formats of 16 bits: once, to nearest, and ties to even.

use half::{bf16, f16};

#[inline]
pub fn round_to_half(x: f64) -> f16 {
    f16::from_f64_const(with_sticky_bit(x))
}

#[inline]
pub fn round_to_bfloat(x: f64) -> bf16 {
    bf16::from_f64_const(with_sticky_bit(x))
}

/// `half` looks only at the upper 32 bits, and so would take a number just past a tie for the tie.
#[inline]
fn with_sticky_bit(x: f64) -> f64 {
    let bits = x.to_bits();
    f64::from_bits(bits | u64::from(bits as u32 != 0) << 32)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check_every_tie(largest: u16, value: fn(u16) -> f64, round: fn(f64) -> u16) {
        for below in 0..largest {
            let tie = (value(below) + value(below + 1)) / 2.0;
            let rounded = [tie.next_down(), tie, tie.next_up()].map(round);
            assert_eq!(rounded, [below, below.next_multiple_of(2), below + 1], "{tie:e}");
        }
    }

    #[test]
    fn the_last_bit_breaks_a_tie() {
        check_every_tie(0x7bff, |bits| f16::from_bits(bits).into(), |x| round_to_half(x).to_bits());
        check_every_tie(0x7f7f, |bits| bf16::from_bits(bits).into(), |x| round_to_bfloat(x).to_bits());
    }
}
