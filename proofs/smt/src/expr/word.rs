//! Terms as the [`Number`]s that the model's one-lane functions compute with.
//!
//! What rounds is an uninterpreted function. Signs are taken out of products and conversions, so that it makes no
//! difference where a compiler puts a negation. That holds up to the choice of a NaN, which no proof follows.

use std::ops::{BitAnd, BitOr, BitXor, Not, Shl, Shr};
use std::rc::Rc;

use wavecheck_core::bits::BitVec;
use wavecheck_core::float::Float;
use wavecheck_core::number::{Number, rounded};
use wavecheck_ir::bits::Bits;

use super::{Expr, Function, Op, Sign};

/// A term of 64 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Word(pub(crate) Expr);

pub(crate) use wavecheck_ir::with_format;

impl Expr {
    pub(crate) fn word(self) -> Word {
        Word(self.resized(64))
    }

    /// These four take a float of the term's own width.
    pub(crate) fn magnitude(self) -> Expr {
        self.extract(0, self.width() - 1)
    }

    pub(crate) fn with_sign(self, sign: Expr) -> Expr {
        Expr::concat([self.magnitude(), sign])
    }

    pub(crate) fn negative(self) -> Expr {
        self.with_sign(!self.top_bit())
    }

    pub(crate) fn absolute(self) -> Expr {
        self.with_sign(false.into())
    }
}

/// The operands that commute come in order.
pub(super) fn applied(function: Function, operands: &[Expr]) -> Expr {
    let mut operands = operands.to_vec();
    if function.commutes() {
        operands[..2].sort_unstable();
    }
    Expr::plain(Op::Apply(function), 64, &operands)
}

impl Function {
    /// Whether its first two operands do.
    pub(crate) fn commutes(self) -> bool {
        matches!(&self.definition().name[0][..], "add" | "mul" | "signed_fma")
    }
}

impl Word {
    pub(crate) fn cut(self, width: u32) -> Expr {
        self.0.extract(0, width)
    }

    /// Its sign, and the float without that.
    fn split<F: Float>(self) -> (Expr, Word) {
        (self.0.bit(F::WIDTH - 1), self.cut(F::WIDTH - 1).word())
    }

    fn signed<F: Float>(self, sign: Expr) -> Word {
        self.cut(F::WIDTH).with_sign(sign).word()
    }
}

impl From<u32> for Word {
    fn from(bits: u32) -> Word {
        Word::wide(bits.into())
    }
}

macro_rules! operators {
    ($($operator:ident $method:ident;)*) => {$(
        impl $operator for Word {
            type Output = Word;
            fn $method(self, other: Word) -> Word {
                Word(self.0.$method(other.0))
            }
        }
    )*};
}

operators! { BitAnd bitand; BitOr bitor; BitXor bitxor; }

impl Not for Word {
    type Output = Word;
    fn not(self) -> Word {
        Word(!self.0)
    }
}

impl Shl<u32> for Word {
    type Output = Word;
    fn shl(self, by: u32) -> Word {
        self.shift_left(by.into())
    }
}

impl Shr<u32> for Word {
    type Output = Word;
    fn shr(self, by: u32) -> Word {
        self.shift_right(by.into())
    }
}

impl BitVec for Word {
    type Truth = Expr;

    fn wrapping_add(self, other: Word) -> Word {
        Word(self.0.plus(other.0))
    }

    fn wrapping_sub(self, other: Word) -> Word {
        Word(self.0.minus(other.0))
    }

    fn equals(self, other: Word) -> Expr {
        self.0.equals(other.0)
    }

    fn below(self, other: Word) -> Expr {
        self.0.below(other.0)
    }

    fn select(condition: Expr, then: Word, otherwise: Word) -> Word {
        Word(condition.select(then.0, otherwise.0))
    }

    fn wide(bits: u64) -> Word {
        Word(Expr::constant(64, bits.into()))
    }

    fn known(self) -> Option<u64> {
        self.0.value().map(|it| it as u64)
    }
}

impl Number for Word {
    const BITS: u32 = 64;

    fn wrapping_mul(self, other: Word) -> Word {
        Word(self.0.times(other.0))
    }

    fn shift_left(self, by: Word) -> Word {
        Word(self.0.shifted_left(by.0))
    }

    fn shift_right(self, by: Word) -> Word {
        Word(self.0.shifted_right(Sign::Unsigned, by.0))
    }

    fn shift_right_signed(self, by: Word) -> Word {
        Word(self.0.shifted_right(Sign::Signed, by.0))
    }

    fn less_signed(self, other: Word) -> Expr {
        self.0.less(Sign::Signed, other.0)
    }

    fn count_ones(self) -> Word {
        Word(Bits::count_ones(self.0))
    }

    fn leading_zeros(self) -> Word {
        Word(Bits::leading_zeros(self.0))
    }

    fn trailing_zeros(self) -> Word {
        self.reverse_bits().leading_zeros()
    }

    fn reverse_bits(self) -> Word {
        Word(self.0.reversed(1))
    }

    fn low(self, width: u32) -> Word {
        if width == 0 { 0.into() } else { self.cut(width).word() }
    }

    fn bit(self, index: u32) -> Expr {
        self.0.bit(index)
    }

    fn is_nan<F: Float>(self) -> Expr {
        Word::wide(F::INFINITY_BITS).below(self.split::<F>().1)
    }

    fn float_less<F: Float>(self, other: Word) -> Expr {
        let [(is_negative, a), (is_other_negative, b)] = [self, other].map(Word::split::<F>);
        let by_sign = is_negative.select(
            is_other_negative.select(b.below(a), !(a.is(0) & b.is(0))),
            !is_other_negative & a.below(b),
        );
        !self.is_nan::<F>() & !other.is_nan::<F>() & by_sign
    }

    fn float_equal<F: Float>(self, other: Word) -> Expr {
        let [a, b] = [self, other].map(|it| it.split::<F>().1);
        let (is_same, are_zeros) = (self.cut(F::WIDTH).equals(other.cut(F::WIDTH)), a.is(0) & b.is(0));
        if a.0.is_false() || b.0.is_false() {
            return are_zeros;
        }
        !self.is_nan::<F>() & !other.is_nan::<F>() & (is_same | are_zeros)
    }

    fn flush_denormal<F: Float>(self) -> Word {
        let (sign, size) = self.split::<F>();
        let is_small = size.0.extract(F::FRACTION_BITS, F::WIDTH - 1 - F::FRACTION_BITS).is(0);
        let fraction = is_small.select(Expr::zero(F::FRACTION_BITS), size.cut(F::FRACTION_BITS));
        // Only the fraction changes, so flushing twice plainly gives what flushing once does.
        Word(size.0.with_part(0, fraction)).signed::<F>(sign)
    }

    fn uninterpreted<const OPERANDS: usize, const RESULTS: usize>(
        name: &[&str],
        operands: [Word; OPERANDS],
        exact: impl Fn([u64; OPERANDS]) -> [u64; RESULTS] + 'static,
    ) -> [Word; RESULTS] {
        let exact = Rc::new(exact);
        std::array::from_fn(|result| {
            let exact = exact.clone();
            let function =
                Function::named(name, result, move |it| exact(std::array::from_fn(|n| it[n]))[result]);
            Word(applied(function, &operands.map(|it| it.0)))
        })
    }

    fn float_sub<F: Float>(self, other: Word) -> Word {
        self.float_add::<F>(other.cut(F::WIDTH).negative().word())
    }

    fn float_mul<F: Float>(self, other: Word) -> Word {
        let [(sign, a), (other_sign, b)] = [self, other].map(Word::split::<F>);
        let two = Some(F::narrow(2.0).encode());
        let size = match (a.known(), b.known()) {
            (_, known) if known == two => return self.signed::<F>(sign ^ other_sign).doubled::<F>(),
            (known, _) if known == two => return other.signed::<F>(sign ^ other_sign).doubled::<F>(),
            _ => Word::float_function("mul", [a, b], rounded::product::<F>),
        };
        size.signed::<F>(sign ^ other_sign)
    }

    fn float_fma<F: Float>(self, factor: Word, addend: Word) -> Word {
        let [(sign, a), (other_sign, b)] = [self, factor].map(Word::split::<F>);
        let operands = [a, b, addend.low(F::WIDTH), (sign ^ other_sign).word()];
        let exact = |[a, b, c, sign]: [u64; 4]| [(a | (sign * F::SIGN_BIT)).float_fma::<F>(b, c)];
        Word::uninterpreted(&["signed_fma", F::NAME, F::NAME], operands, exact)[0].low(F::WIDTH)
    }

    fn float_convert<F: Float, R: Float>(self) -> Word {
        let (sign, size) = self.split::<F>();
        Word::float_function("convert", [size], rounded::converted::<F, R>).signed::<R>(sign)
    }
}

impl Word {
    fn doubled<F: Float>(self) -> Word {
        self.float_add::<F>(self)
    }
}
