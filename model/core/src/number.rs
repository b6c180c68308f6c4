//! The values that one-lane functions compute with: machine integers in the executors, z3's terms in the proofs.
//!
//! A narrower integer lies in the low bits, extended by its sign if it has one. A float is its bits, with
//! zeros above. Whatever rounds goes through [`Number::uninterpreted`], so a solver knows of it only that
//! equal operands give equal results, unless it overrides the method with a theory of floats.

use crate::bits::BitVec;
use crate::float::Float;
use crate::value::low_bits;

/// A [`BitVec`] with all of an ALU's arithmetic. Shifts are by less than the width.
pub trait Number: BitVec + 'static {
    const BITS: u32;

    fn wrapping_mul(self, other: Self) -> Self;
    fn shift_left(self, by: Self) -> Self;
    fn shift_right(self, by: Self) -> Self;
    fn shift_right_signed(self, by: Self) -> Self;
    fn less_signed(self, other: Self) -> Self::Truth;
    fn count_ones(self) -> Self;
    fn leading_zeros(self) -> Self;
    fn trailing_zeros(self) -> Self;
    fn reverse_bits(self) -> Self;
    /// IEEE 754's `<` and `==`: false for a NaN, and the two zeros are equal.
    fn float_less<F: Float>(self, other: Self) -> Self::Truth;
    fn float_equal<F: Float>(self, other: Self) -> Self::Truth;

    /// The results of `exact`. The words of `name` stand for it, so no other function may have them.
    fn uninterpreted<const OPERANDS: usize, const RESULTS: usize>(
        name: &[&str],
        operands: [Self; OPERANDS],
        exact: impl Fn([u64; OPERANDS]) -> [u64; RESULTS] + 'static,
    ) -> [Self; RESULTS];

    /// 1 or 0.
    #[inline]
    fn from_truth(truth: Self::Truth) -> Self {
        Self::select(truth, 1.into(), 0.into())
    }

    #[inline]
    fn low(self, width: u32) -> Self {
        self & Self::wide(low_bits(width))
    }

    #[inline]
    fn field(self, start: u32, width: u32) -> Self {
        (self >> start).low(width)
    }

    #[inline]
    fn bit(self, index: u32) -> Self::Truth {
        !(self & Self::wide(1 << index)).is(0)
    }

    #[inline]
    fn sign_extend(self, width: u32) -> Self {
        (self << (Self::BITS - width)).shift_right_signed((Self::BITS - width).into())
    }

    /// An uninterpreted function from floats of the format `F` to one of the format `R`.
    #[inline]
    fn float_function<F: Float, R: Float, const OPERANDS: usize>(
        name: &str,
        operands: [Self; OPERANDS],
        exact: impl Fn([F; OPERANDS]) -> R + 'static,
    ) -> Self {
        let on_bits =
            move |bits: [u64; OPERANDS]| [exact(std::array::from_fn(|n| F::decode(bits[n]))).encode()];
        Self::uninterpreted(&[name, F::NAME, R::NAME], operands, on_bits)[0].low(R::WIDTH)
    }

    // An `f64` has over twice the bits of the shorter formats, so one operation in it and then one
    // rounding give the correctly rounded result.

    #[inline]
    fn float_add<F: Float>(self, other: Self) -> Self {
        Self::float_function("add", [self, other], |[a, b]: [F; 2]| F::narrow(a.wide() + b.wide()))
    }

    #[inline]
    fn float_sub<F: Float>(self, other: Self) -> Self {
        Self::float_function("sub", [self, other], |[a, b]: [F; 2]| F::narrow(a.wide() - b.wide()))
    }

    #[inline]
    fn float_mul<F: Float>(self, other: Self) -> Self {
        Self::float_function("mul", [self, other], rounded::product::<F>)
    }

    #[inline]
    fn float_fma<F: Float>(self, factor: Self, addend: Self) -> Self {
        Self::float_function("fma", [self, factor, addend], |[a, b, c]| F::fma(a, b, c))
    }

    #[inline]
    fn float_convert<F: Float, R: Float>(self) -> Self {
        Self::float_function("convert", [self], rounded::converted::<F, R>)
    }

    /// Of a signed integer that an `f64` holds exactly.
    #[inline]
    fn float_from_integer<R: Float>(self) -> Self {
        let exact = |[a]: [u64; 1]| [R::narrow(a as i64 as f64).encode()];
        Self::uninterpreted(&["from_integer", R::NAME], [self], exact)[0].low(R::WIDTH)
    }

    /// Rounds toward zero, and saturates as an `i64`. A NaN gives 0.
    #[inline]
    fn float_to_integer<F: Float>(self) -> Self {
        Self::uninterpreted(&["to_integer", F::NAME], [self], |[a]| [F::decode(a).wide() as i64 as u64])[0]
    }

    #[inline]
    fn is_nan<F: Float>(self) -> Self::Truth {
        !self.float_equal::<F>(self)
    }

    /// A denormal becomes zero, and keeps its sign.
    #[inline]
    fn flush_denormal<F: Float>(self) -> Self {
        Self::select((self & Self::wide(F::INFINITY_BITS)).is(0), self & Self::wide(F::SIGN_BIT), self)
    }
}

/// What the functions `mul` and `convert` give, for a [`Number`] that applies them in a way of its own.
pub mod rounded {
    use crate::float::Float;

    #[inline]
    pub fn product<F: Float>([a, b]: [F; 2]) -> F {
        F::narrow(a.wide() * b.wide())
    }

    #[inline]
    pub fn converted<F: Float, R: Float>([a]: [F; 1]) -> R {
        R::narrow(a.wide())
    }
}

macro_rules! machine_integers {
    ($($integer:ty as $signed:ty),*) => {$(
        impl Number for $integer {
            const BITS: u32 = <$integer>::BITS;

            #[inline]
            fn wrapping_mul(self, other: Self) -> Self {
                self.wrapping_mul(other)
            }

            #[inline]
            fn shift_left(self, by: Self) -> Self {
                self << by
            }

            #[inline]
            fn shift_right(self, by: Self) -> Self {
                self >> by
            }

            #[inline]
            fn shift_right_signed(self, by: Self) -> Self {
                (self as $signed >> by) as Self
            }

            #[inline]
            fn less_signed(self, other: Self) -> bool {
                (self as $signed) < other as $signed
            }

            #[inline]
            fn count_ones(self) -> Self {
                self.count_ones().into()
            }

            #[inline]
            fn leading_zeros(self) -> Self {
                self.leading_zeros().into()
            }

            #[inline]
            fn trailing_zeros(self) -> Self {
                self.trailing_zeros().into()
            }

            #[inline]
            fn reverse_bits(self) -> Self {
                self.reverse_bits()
            }

            #[inline]
            fn float_less<F: Float>(self, other: Self) -> bool {
                F::decode(self.into()) < F::decode(other.into())
            }

            #[inline]
            fn float_equal<F: Float>(self, other: Self) -> bool {
                F::decode(self.into()) == F::decode(other.into())
            }

            #[inline]
            fn uninterpreted<const OPERANDS: usize, const RESULTS: usize>(
                _: &[&str],
                operands: [Self; OPERANDS],
                exact: impl Fn([u64; OPERANDS]) -> [u64; RESULTS],
            ) -> [Self; RESULTS] {
                let results = exact(std::array::from_fn(|n| operands[n].into()));
                std::array::from_fn(|n| results[n] as Self)
            }
        }
    )*};
}

machine_integers!(u32 as i32, u64 as i64);
