//! Values of which some bits may be undefined, and how that spreads through an operation.

/// Up to 64 bits, each of which is 0, 1 or undefined.
///
/// Definedness is kept for each bit, because compilers pack flags and small integers into
/// registers whose other bits they never wrote.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Value {
    /// Meaningless wherever `undefined` is set.
    pub bits: u64,
    pub undefined: u64,
}

/// The lowest `count` bits.
#[inline]
pub const fn low_bits(count: u32) -> u64 {
    if count >= 64 { u64::MAX } else { (1 << count) - 1 }
}

impl Value {
    pub const UNDEFINED: Value = Value { bits: 0, undefined: u64::MAX };

    #[inline]
    pub const fn new(bits: u64) -> Value {
        Value { bits, undefined: 0 }
    }

    /// The bits, if all are defined.
    #[inline]
    pub fn defined(self) -> Option<u64> {
        (self.undefined == 0).then_some(self.bits)
    }

    /// Applies a function that only moves, copies and clears bits.
    #[inline]
    pub fn rearrange(self, f: impl Fn(u64) -> u64) -> Value {
        Value { bits: f(self.bits), undefined: f(self.undefined) }
    }

    /// `width` bits from bit `start` on.
    #[inline]
    pub fn field(self, start: u32, width: u32) -> Value {
        self.rearrange(|bits| bits >> start & low_bits(width))
    }

    /// This value, with `width` bits from bit `start` on replaced by the low bits of `part`.
    #[inline]
    pub fn with_field(self, start: u32, width: u32, part: Value) -> Value {
        let mask = low_bits(width) << start;
        let merge = |old: u64, new: u64| old & !mask | new << start & mask;
        Value { bits: merge(self.bits, part.bits), undefined: merge(self.undefined, part.undefined) }
    }

    #[inline]
    pub fn sign_extend(self, width: u32) -> Value {
        self.rearrange(|bits| ((bits << (64 - width)) as i64 >> (64 - width)) as u64)
    }
}

/// Which bits of an operation's result are undefined when some bits of its inputs are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Spread {
    /// All of them.
    Everywhere,
    /// Those that change when the undefined bits of each input are set to all zeros or all ones.
    /// This is exact for logic, selection and shifts by a defined amount.
    Bitwise,
    /// The lowest bit that [`Spread::Bitwise`] finds, and all above it, as in a sum or a product.
    Upward,
}

impl Spread {
    /// The undefined bits of each result of `operation` on `inputs`.
    #[inline]
    pub fn undefined<const INPUTS: usize, const RESULTS: usize>(
        self,
        inputs: [Value; INPUTS],
        operation: impl Fn([u64; INPUTS]) -> [u64; RESULTS],
    ) -> [u64; RESULTS] {
        let doubtful = (0..INPUTS).fold(0_u32, |set, n| set | u32::from(inputs[n].undefined != 0) << n);
        if doubtful == 0 {
            return [0; RESULTS];
        }
        if self == Spread::Everywhere {
            return [u64::MAX; RESULTS];
        }
        let corner = |ones: u32| {
            operation(std::array::from_fn(|n| {
                let Value { bits, undefined } = inputs[n];
                if ones >> n & 1 == 1 { bits | undefined } else { bits & !undefined }
            }))
        };
        let first = corner(0);
        let mut changed = [0; RESULTS];
        for other in (1..=doubtful).filter(|ones| ones & !doubtful == 0).map(corner) {
            changed = std::array::from_fn(|n| changed[n] | first[n] ^ other[n]);
        }
        if self == Spread::Upward { changed.map(|bits| bits | bits.wrapping_neg()) } else { changed }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The bits of the result that depend on an undefined bit, by trying every filling of 4-bit inputs.
    fn truly_undefined([a, b]: [Value; 2], operation: fn(u64, u64) -> u64) -> u64 {
        let fill = |value: Value, with: u64| value.bits & !value.undefined | with & value.undefined;
        let result = |with: u64| operation(fill(a, with), fill(b, with >> 4));
        (0..256).fold(0, |changed, with| changed | result(with) ^ result(0))
    }

    fn nibbles(bits: u16) -> [Value; 2] {
        let nibble = |n: u16| u64::from(bits >> (4 * n) & 15);
        [0, 2].map(|n| Value { bits: nibble(n), undefined: nibble(n + 1) })
    }

    #[test]
    fn bitwise_spread_is_exact_for_logic() {
        let operations: [fn(u64, u64) -> u64; 3] = [|a, b| a & b, |a, b| a | !b, |a, b| a ^ b];
        for (inputs, operation) in (0..=u16::MAX).step_by(7).map(nibbles).zip(operations.iter().cycle()) {
            let [found] = Spread::Bitwise.undefined(inputs, |[a, b]| [operation(a, b)]);
            assert_eq!(found, truly_undefined(inputs, *operation), "{inputs:?}");
        }
    }

    #[test]
    fn upward_spread_misses_no_bit_of_a_sum_or_product() {
        let operations = [u64::wrapping_add, u64::wrapping_sub, u64::wrapping_mul];
        for (inputs, operation) in (0..=u16::MAX).step_by(7).map(nibbles).zip(operations.iter().cycle()) {
            let [found] = Spread::Upward.undefined(inputs, |[a, b]| [operation(a, b)]);
            assert_eq!(truly_undefined(inputs, *operation) & !found, 0, "{inputs:?}");
        }
    }
}
