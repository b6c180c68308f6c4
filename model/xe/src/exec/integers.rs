//! What the operations on integers give in one channel.
//!
//! The sources come as the numbers that their types and modifiers make them. The result is exact, and is
//! then cut or saturated to the destination's type.

use wavecheck_core::number::Number;
use wavecheck_core::value::Spread;

use super::wide::Wide;
use crate::isa::{Detail, Inst, MathFn, Op, Options, Type};
use crate::target::{Feature, Target};

/// The third source of `mac`, `mach` and `macl` is the accumulator.
#[derive(Clone, Copy)]
pub(super) struct Operation {
    pub(super) op: Op,
    detail: Detail,
    /// How many bits the first source has.
    source_bits: u32,
    /// 64 if the destination or the first source has so many, and otherwise 32.
    pub(super) shift_bits: u32,
    is_signed: bool,
    /// Whether the second and the third source have a sign.
    has_signed_factors: [bool; 2],
}

impl Operation {
    /// `None` if the model lacks it. `source` and `result` are the types of the first source and the destination.
    pub(super) fn of(target: Target, inst: &Inst, source: Type, result: Type) -> Option<Operation> {
        let gives_low = !target.has(Feature::Macl) && !inst.options.contains(Options::ACC_WRITE);
        let op = if inst.op == Op::Mach && gives_low { Op::Macl } else { inst.op };
        let (source_bits, is_signed) = (source.bits(), result == Type::D);
        let shift_bits = source_bits.max(result.bits()).max(32);
        let has_signed_factors = [1, 2].map(|n| inst.src[n].ty().is_some_and(Type::is_signed));
        let operation =
            Operation { op, detail: inst.detail, source_bits, shift_bits, is_signed, has_signed_factors };
        let has_long_source = inst.src.iter().any(|it| it.ty().is_some_and(|ty| ty.bits() > 32));
        let is_too_long = has_long_source && matches!(op, Op::Mach | Op::Macl);
        operation.apply([Wide::<u64>::constant(0); 3]).filter(|_| !is_too_long).map(|_| operation)
    }

    pub(super) fn spread(self) -> Spread {
        use Op::*;
        match self.op {
            Add | Addc | Subb | Add3 | Mul | Mad | Mac | Macl => Spread::Upward,
            Not | And | Or | Xor | Bfn | Shl | Shr | Asr | Rol | Ror | Bfrev => Spread::Bitwise,
            _ => Spread::Everywhere,
        }
    }

    /// `None` for every input, or for none.
    #[inline]
    pub(super) fn apply<B: Number>(self, sources @ [a, b, c]: [Wide<B>; 3]) -> Option<Wide<B>> {
        let (amount, minus_one) = (b.low.masked(self.shift_bits - 1), Wide::constant(-1));
        Some(match (self.op, self.detail) {
            (Op::Add | Op::Addc, _) => a + b,
            (Op::Subb, _) => a - b,
            (Op::Add3, _) => a + b + c,
            (Op::Avg, _) => (a + b + Wide::constant(1)).shift_right(1.into()),
            (Op::Mul, _) => a * b,
            (Op::Mad, _) => b * c + a,
            (Op::Dp4a, _) => (0..4).fold(a, |sum, n| sum + self.byte(0, b, n) * self.byte(1, c, n)),
            (Op::Mac, _) => a * b + c,
            (Op::Mach, _) => whole_product(sources).shift_right(32.into()),
            (Op::Macl, _) => whole_product(sources),
            (Op::Not, _) => !a,
            (Op::And, _) => a & b,
            (Op::Or, _) => a | b,
            (Op::Xor, _) => a ^ b,
            (Op::Bfn, Detail::Bfn(table)) => bit_function(table, sources),
            (Op::Shl, _) => a.shift_left(amount),
            (Op::Shr, _) => Wide::unsigned(a.low.low(self.source_bits.max(32)).shift_right(amount)),
            (Op::Asr, _) => a.shift_right(amount),
            (Op::Rol, _) => rotated_left(a.low, b.low, self.source_bits),
            (Op::Ror, _) => rotated_left(a.low, (-b).low, self.source_bits),
            (Op::Bfrev, _) => Wide::unsigned(a.low.reverse_bits() >> 32),
            (Op::Cbit, _) => Wide::unsigned(a.low.low(self.source_bits).count_ones()),
            (Op::Lzd, _) => leading_zeros(a.low),
            (Op::Fbl, _) => Wide::select(a.low.is(0), minus_one, Wide::unsigned(a.low.trailing_zeros())),
            (Op::Fbh, _) => {
                let unlike_sign = Wide::select(a.is_negative(), !a, a).low;
                Wide::select(unlike_sign.is(0), minus_one, leading_zeros(unlike_sign))
            }
            (Op::Bfe, _) => bit_field(a.low, c.shift_right(b.low.masked(31)).low, self.is_signed),
            (Op::Bfi1, _) => Wide::unsigned(ones(a.low).shift_left(b.low.masked(31))),
            (Op::Bfi2, _) => b.shift_left(a.low.low(32).trailing_zeros().masked(31)) & a | c & !a,
            (_, Detail::Math(MathFn::IntQuotient | MathFn::IntDiv)) => {
                divided("quotient", a, b, i128::checked_div)
            }
            (_, Detail::Math(MathFn::IntRemainder)) => divided("remainder", a, b, i128::checked_rem),
            _ => return None,
        })
    }

    /// Byte `n` of one of the two factors of `dp4a`.
    fn byte<B: Number>(self, factor: usize, packed: Wide<B>, n: u32) -> Wide<B> {
        let byte = packed.low.field(8 * n, 8);
        Wide::signed(if self.has_signed_factors[factor] { byte.sign_extend(8) } else { byte })
    }

    /// Whether it writes the accumulator even without `AccWrEn`.
    pub(super) fn accumulates(self) -> bool {
        matches!(self.op, Op::Addc | Op::Subb | Op::Mach)
    }

    /// What the accumulator gets, or the remainder of `math.idiv`. `exact` is the result.
    #[inline]
    pub(super) fn accumulated<B: Number>(self, sources @ [a, b, _]: [Wide<B>; 3], exact: Wide<B>) -> B {
        match self.op {
            Op::Addc => a.low.low(32).wrapping_add(b.low.low(32)) >> 32,
            Op::Subb => B::from_truth(a.low.low(32).below(b.low.low(32))),
            Op::Mach => whole_product(sources).low,
            Op::Math if self.detail == Detail::Math(MathFn::IntDiv) => (a - exact * b).low,
            _ => exact.low,
        }
    }
}

/// A `mul` has left the product with the low word of `b` in the accumulator.
fn whole_product<B: Number>([a, b, accumulated]: [Wide<B>; 3]) -> Wide<B> {
    accumulated + a * (b & Wide::constant(!0xffff))
}

fn bit_function<B: Number>(table: u8, sources: [Wide<B>; 3]) -> Wide<B> {
    let literal = |row: u8, n: usize| if row >> n & 1 == 1 { sources[n] } else { !sources[n] };
    let rows = (0..8).filter(|row| table >> row & 1 == 1);
    rows.fold(Wide::constant(0), |any, row| any | literal(row, 0) & literal(row, 1) & literal(row, 2))
}

fn rotated_left<B: Number>(number: B, amount: B, bits: u32) -> Wide<B> {
    let shifted = Wide::unsigned(number.low(bits)).shift_left(amount.masked(bits - 1));
    shifted | shifted.shift_right((bits - 1).into()).shift_right(1.into())
}

/// Of the low dword.
fn leading_zeros<B: Number>(number: B) -> Wide<B> {
    Wide::unsigned(number.low(32).leading_zeros().wrapping_sub(32.into()))
}

/// As many as the low five bits of `count` say.
fn ones<B: Number>(count: B) -> B {
    B::from(1).shift_left(count.masked(31)).wrapping_sub(1.into())
}

fn bit_field<B: Number>(width: B, shifted: B, is_signed: bool) -> Wide<B> {
    let sign = if is_signed { ones(width) ^ ones(width) >> 1 } else { 0.into() };
    Wide::signed((shifted & ones(width) ^ sign).wrapping_sub(sign))
}

/// By zero it gives zero, which [`super::Alu::channel`] marks as undefined.
fn divided<B: Number>(name: &str, a: Wide<B>, b: Wide<B>, divide: fn(i128, i128) -> Option<i128>) -> Wide<B> {
    let [low, high] =
        B::uninterpreted(&["xe", name], [a.low, a.high, b.low, b.high], move |[a0, a1, b0, b1]| {
            let result =
                divide(Wide { low: a0, high: a1 }.get(), Wide { low: b0, high: b1 }.get()).unwrap_or(0);
            [result as u64, (result >> 64) as u64]
        });
    Wide { low, high }
}
