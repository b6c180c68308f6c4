//! Comparisons, minima and maxima, of integers and of floats.

use wavecheck_core::bits::Truth;
use wavecheck_core::number::Number;

use super::define::{Define, Plain, Visitor};
use super::operand::{FloatOperand, IntegerOperand, Operand};
use super::{Extreme, NanRule, Relation, Test};

impl<B: Number, V: Visitor<B>> Define<B, V> {
    pub(super) fn compare<T: Operand>(self, test: Test) -> V::Output {
        let (Test::Is(relation) | Test::IsNot(relation)) = test;
        let outcome = move |holds: B::Truth| holds.xor(matches!(test, Test::IsNot(_)).into());
        // Integers are always ordered, so one test serves.
        let at_most =
            |a: B, b: B| if T::KIND.float { T::less(a, b) | T::equal(a, b) } else { !T::less(b, a) };
        let differ = |a: B, b: B| if T::KIND.float { T::less(a, b) | T::less(b, a) } else { !T::equal(a, b) };
        match relation {
            Relation::Never => self.test::<T, T>(move |_, _| outcome(false.into())),
            Relation::Less => self.test::<T, T>(move |a, b| outcome(T::less(a, b))),
            Relation::Equal => self.test::<T, T>(move |a, b| outcome(T::equal(a, b))),
            Relation::LessOrEqual => self.test::<T, T>(move |a, b| outcome(at_most(a, b))),
            Relation::Greater => self.test::<T, T>(move |a, b| outcome(T::less(b, a))),
            Relation::LessOrGreater => self.test::<T, T>(move |a, b| outcome(differ(a, b))),
            Relation::GreaterOrEqual => self.test::<T, T>(move |a, b| outcome(at_most(b, a))),
            Relation::Ordered => self.test::<T, T>(move |a, b| outcome(T::equal(a, a) & T::equal(b, b))),
        }
    }

    pub(super) fn integer_extreme<T: IntegerOperand>(self, op: Extreme) -> V::Output {
        self.extreme::<T>(op, T::least, T::greatest)
    }

    /// -0 is less than 0.
    pub(super) fn float_extreme<F: FloatOperand>(self, op: Extreme, rule: NanRule) -> V::Output {
        let precedes = |a: B, b: B| F::less(a, b) | F::equal(a, b) & a.bit(F::WIDTH - 1);
        let pick = move |a: B, b: B, a_wins: B::Truth| {
            let number = B::select(a_wins | b.is_nan::<F>(), a, b);
            let gives_nan = number.is_nan::<F>() | wins::<F, B>(rule, a) | wins::<F, B>(rule, b);
            B::select(gives_nan, B::wide(F::NAN_BITS), number)
        };
        self.extreme::<F>(op, move |a, b| pick(a, b, precedes(a, b)), move |a, b| pick(a, b, precedes(b, a)))
    }

    fn extreme<T: Operand>(
        self,
        op: Extreme,
        min: impl Fn(B, B) -> B + Plain,
        max: impl Fn(B, B) -> B + Plain,
    ) -> V::Output {
        match op {
            Extreme::Min => self.binary::<T>(min),
            Extreme::Max => self.binary::<T>(max),
            Extreme::Min3 => self.ternary::<T>(move |a, b, c| min(min(a, b), c)),
            Extreme::Max3 => self.ternary::<T>(move |a, b, c| max(max(a, b), c)),
            Extreme::MinMax => self.ternary::<T>(move |a, b, c| max(min(a, b), c)),
            Extreme::MaxMin => self.ternary::<T>(move |a, b, c| min(max(a, b), c)),
            Extreme::Med3 => self.ternary::<T>(move |a, b, c| {
                let has_no_nan = T::equal(a, a) & T::equal(b, b) & T::equal(c, c);
                // The first source that equals the greatest is left out, which settles the sign of a zero.
                let is_greatest = |x: B| T::equal(x, max(max(a, b), c));
                let median = B::select(is_greatest(a), max(b, c), max(a, B::select(is_greatest(b), c, b)));
                B::select(has_no_nan, median, min(min(a, b), c))
            }),
        }
    }
}

/// Whether `x` is a NaN that wins against a number.
#[inline]
fn wins<F: FloatOperand, B: Number>(rule: NanRule, x: B) -> B::Truth {
    let is_signalling = !x.bit(F::FRACTION_BITS - 1);
    x.is_nan::<F>()
        & (is_signalling & (rule == NanRule::Signalling).into() | (rule == NanRule::Always).into())
}

/// Whether `x` is in one of the classes that `mask` has a bit for.
#[inline]
pub(super) fn is_in_class<F: FloatOperand, B: Number>(x: B, mask: B) -> B::Truth {
    let reaches = |least: u64| B::from_truth(!x.low(F::WIDTH - 1).below(B::wide(least)));
    // 0 for a zero, 1 for a denormal, 2 for a normal number and 3 for an infinity.
    let size =
        reaches(1).wrapping_add(reaches(1 << F::FRACTION_BITS)).wrapping_add(reaches(F::INFINITY_BITS));
    let of_number =
        B::select(x.bit(F::WIDTH - 1), B::from(5).wrapping_sub(size), size.wrapping_add(6.into()));
    mask.shift_right(B::select(x.is_nan::<F>(), x.field(F::FRACTION_BITS - 1, 1), of_number)).bit(0)
}
