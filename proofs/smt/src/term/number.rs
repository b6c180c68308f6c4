//! Terms as [`Number`]s. Integer operations and float comparisons are exact. What rounds is uninterpreted.

use wavecheck_core::bits::BitVec;
use wavecheck_core::float::Float;
use wavecheck_core::number::Number;
use z3::ast::{Ast, BV};
use z3::{FuncDecl, Sort};

use super::{Fact, HAS_FUNCTIONS, Term};

impl<const BITS: u32> Term<BITS> {
    const SIGN: Self = Term::Known(1 << (BITS - 1));

    /// The lower half of each run of `2 * width` bits.
    fn lower_halves(width: u32) -> Self {
        Self::wide(u64::MAX / ((1 << width) + 1))
    }

    fn powers_of_two() -> impl Iterator<Item = u32> {
        (0..BITS.ilog2()).map(|exponent| 1 << exponent)
    }

    /// Whether neither float is a NaN, and for each an integer that is ordered as the floats are.
    fn ranks<F: Float>(floats: [Self; 2]) -> (Fact, [Self; 2]) {
        let size = |float: Self| float.low(F::WIDTH - 1);
        let [a, b] = floats.map(|it| !Self::wide(F::INFINITY_BITS).below(size(it)));
        let rank =
            |it: Self| Self::select(it.bit(F::WIDTH - 1), Self::from(0).wrapping_sub(size(it)), size(it));
        (a & b, floats.map(rank))
    }
}

impl<const BITS: u32> Number for Term<BITS> {
    const BITS: u32 = BITS;

    fn wrapping_mul(self, other: Self) -> Self {
        let (a, b) = self.ordered(other);
        a.apply(b, 1, u64::wrapping_mul, |a, b| a.bvmul(b))
    }

    fn shift_left(self, by: Self) -> Self {
        self.apply(by, 0, u64::shift_left, |a, b| a.bvshl(b))
    }

    fn shift_right(self, by: Self) -> Self {
        self.apply(by, 0, u64::shift_right, |a, b| a.bvlshr(b))
    }

    fn shift_right_signed(self, by: Self) -> Self {
        self.apply(by, 0, |a, by| a.sign_extend(BITS).shift_right_signed(by), |a, b| a.bvashr(b))
    }

    fn less_signed(self, other: Self) -> Fact {
        (self ^ Self::SIGN).below(other ^ Self::SIGN)
    }

    fn count_ones(self) -> Self {
        Self::powers_of_two().fold(self, |counts, width| {
            let lower = Self::lower_halves(width);
            (counts & lower).wrapping_add(counts >> width & lower)
        })
    }

    fn leading_zeros(self) -> Self {
        (!Self::powers_of_two().fold(self, |smeared, by| smeared | smeared >> by)).count_ones()
    }

    fn trailing_zeros(self) -> Self {
        (!self & self.wrapping_sub(1.into())).count_ones()
    }

    fn reverse_bits(self) -> Self {
        Self::powers_of_two().fold(self, |bits, width| {
            let lower = Self::lower_halves(width);
            (bits & lower) << width | bits >> width & lower
        })
    }

    fn float_less<F: Float>(self, other: Self) -> Fact {
        let (are_numbers, [a, b]) = Self::ranks::<F>([self, other]);
        are_numbers & a.less_signed(b)
    }

    fn float_equal<F: Float>(self, other: Self) -> Fact {
        let (are_numbers, [a, b]) = Self::ranks::<F>([self, other]);
        are_numbers & a.equals(b)
    }

    fn uninterpreted<const OPERANDS: usize, const RESULTS: usize>(
        name: &[&str],
        operands: [Self; OPERANDS],
        exact: impl Fn([u64; OPERANDS]) -> [u64; RESULTS],
    ) -> [Self; RESULTS] {
        // The tests hide constants from this module, so that z3 does the arithmetic around the function.
        #[cfg(test)]
        let operands = operands.map(|it| Self::new_or_known(it.node().simplify()));
        if operands.iter().all(|it| it.known().is_some()) {
            return exact(operands.map(|it| it.known().unwrap_or_default())).map(Self::wide);
        }
        HAS_FUNCTIONS.set(true);
        let (sort, nodes) = (Sort::bitvector(BITS), operands.map(Self::node));
        std::array::from_fn(|result| {
            let function = FuncDecl::new(format!("{}.{result}", name.join(".")), &[&sort; OPERANDS], &sort);
            let node = function.apply(&nodes.each_ref().map(|node: &BV| node as &dyn Ast));
            Term::new(node.as_bv().expect("the function's range is a bit vector"))
        })
    }
}
