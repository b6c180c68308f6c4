//! Terms as the integers of LLVM IR.

use wavecheck_ir::bits::Bits;

use super::{Expr, Sign};

impl Bits for Expr {
    type Truth = Expr;

    fn constant(width: u32, bits: u128) -> Expr {
        Expr::constant(width, bits)
    }

    fn width(self) -> u32 {
        self.width()
    }

    fn extended(self, sign: Sign, width: u32) -> Expr {
        self.extended(sign, width)
    }

    fn plus(self, other: Expr) -> Expr {
        self.plus(other)
    }

    fn minus(self, other: Expr) -> Expr {
        self.minus(other)
    }

    fn times(self, other: Expr) -> Expr {
        self.times(other)
    }

    fn product_overflows(self, sign: Sign, other: Expr) -> Expr {
        let (width, product) = (self.width(), self.times(other));
        if width <= 64 {
            let [a, b, product] = [self, other, product].map(|it| it.extended(sign, 2 * width));
            return !a.times(b).extract(width, width).equals(product.extract(width, width));
        }
        let is_negated_least =
            self.is(1 << (width - 1)) & other.is(u128::MAX) & (sign == Sign::Signed).into();
        !other.is(0) & !product.quotient(sign, other).equals(self) | is_negated_least
    }

    fn quotient(self, sign: Sign, divisor: Expr) -> Expr {
        self.quotient(sign, divisor)
    }

    fn remainder(self, sign: Sign, divisor: Expr) -> Expr {
        self.remainder(sign, divisor)
    }

    fn shifted_left(self, by: Expr) -> Expr {
        self.shifted_left(by)
    }

    fn shifted_right(self, sign: Sign, by: Expr) -> Expr {
        self.shifted_right(sign, by)
    }

    fn funnel_right(self, low: Expr, by: Expr) -> Expr {
        match self.width() {
            width @ ..=64 => Expr::concat([low, self]).shifted_right(Sign::Unsigned, by).extract(0, width),
            width => {
                self.shifted_left(by.like(width.into()).minus(by)) | low.shifted_right(Sign::Unsigned, by)
            }
        }
    }

    fn equals(self, other: Expr) -> Expr {
        self.equals(other)
    }

    fn less(self, sign: Sign, other: Expr) -> Expr {
        self.less(sign, other)
    }

    fn select(condition: Expr, then: Expr, otherwise: Expr) -> Expr {
        condition.select(then, otherwise)
    }

    fn count_ones(self) -> Expr {
        Expr::sum(self.width(), (0..self.width()).map(|it| (self.bit(it), 1)), 0)
    }

    fn leading_zeros(self) -> Expr {
        let (width, count) = (self.width(), |zeros: u32| Expr::constant(8, zeros.into()));
        (0..width)
            .fold(count(width), |lower, it| self.bit(it).select(count(width - 1 - it), lower))
            .resized(width)
    }

    fn reversed(self, unit: u32) -> Expr {
        Expr::concat((0..self.width() / unit).rev().map(|it| self.extract(it * unit, unit)))
    }
}
